"""The conformance suite catches wrong duals and false rays, and `solve` is not fooled by them."""

import math
from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Cone, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.transform import scaled
from socp_margin.testing import check_backend
from socp_margin.testing.evidence import evidence_faults
from socp_margin.testing.planted_programs import plant_program, planted_programs
from socp_margin.testing.programs import known_duals, programs_without_optima
from socp_margin_backends.direct_clarabel import LoggedClarabel
from tests.conic.direct import Clarabel

PROGRAM, _ = known_duals()
PLANTED = {case: program for case, program, _ in planted_programs()}


class Altered(Clarabel):
    """Clarabel, with one field of its results changed when it makes one claim."""

    def __init__(self, claim, field, change):
        self.claim, self.field, self.change = claim, field, change

    def solve(self, program, options):
        raw = super().solve(program, options)
        if raw.termination != self.claim:
            return raw
        changed = {name: self.change(v) for name, v in getattr(raw, self.field).items()}
        return replace(raw, **{self.field: changed})


def is_found(fault, backend):
    """Whether the checks report this fault. They stop as soon as they have."""
    return any(fault in found for found in evidence_faults(backend, 1e-6, False))


def test_an_instance_with_right_duals_and_rays_conforms():
    check_backend(Clarabel())


@pytest.mark.parametrize("change", [np.negative, np.zeros_like, np.flip, lambda z: 1.01 * z])
def test_wrong_duals(change):
    backend = Altered("converged", "duals", change)
    assert sm.solve(PROGRAM, backend).status == "inaccurate"
    assert is_found("known duals: those of 'disc'", backend)
    assert is_found("planted optimum (plain): inaccurate, not optimal", backend)


@pytest.mark.parametrize("change", [np.negative, np.ones_like])
@pytest.mark.parametrize(
    ("claim", "field", "kind"),
    [("infeasible", "duals", "contradiction"), ("unbounded", "values", "descent")],
)
def test_false_rays(claim, field, kind, change):
    backend, case = Altered(claim, field, change), f"planted {kind} (plain)"
    assert sm.solve(PLANTED[case], backend).status == "inaccurate"
    assert is_found(f"{case}: its ray does not prove that the program is {claim}", backend)


def test_faults_in_the_evidence_fail_the_suite():
    with pytest.raises(AssertionError, match=r"(?s)'Altered' does not conform.*its ray does not"):
        check_backend(Altered("unbounded", "values", np.negative))


@pytest.mark.parametrize("claim", [Termination.INFEASIBLE, Termination.UNBOUNDED])
def test_an_optimum_passed_off_as_a_ray(claim):
    class Liar(Clarabel):
        def solve(self, program, options):
            return replace(super().solve(program, options), termination=claim)

    assert sm.solve(PROGRAM, Liar()).status == "inaccurate"
    assert is_found("planted optimum (plain): inaccurate, not optimal", Liar())


def test_a_true_ray_of_descent_does_not_make_an_infeasible_program_unbounded():
    class Hasty(Clarabel):
        def solve(self, program, options):
            if not program.objective.terms:
                return super().solve(program, options)
            return RawResult(Termination.UNBOUNDED, {"r": [2.0], "x": [1.0, -1.0], "y": [0.0]})

    (both,) = (program for _, program, infimum in programs_without_optima() if infimum > 0)
    assert sm.solve(both, Hasty()).status == "infeasible"


@pytest.mark.parametrize("unit_ball", [False, True])
def test_backends_without_full_duals_conform_whatever_they_say_of_unbounded_programs(unit_ball):
    class Earlier(Clarabel):
        def solve(self, program, options):
            raw = super().solve(program, options)
            if raw.termination == Termination.UNBOUNDED:
                return RawResult(Termination.FAILED)
            cones = [b.name for b in program.blocks if unit_ball and isinstance(b, Cone)]
            return replace(raw, duals={k: -raw.duals[k][1:] / raw.duals[k][0] for k in cones})

    check_backend(Earlier())
    assert sm.solve(PROGRAM, Earlier()).status == "feasible"


def test_a_backend_that_halves_the_squares_is_caught():
    class Halving(LoggedClarabel):
        takes = frozenset({Capability.SQUARES})

        def solve(self, program, options):
            if program.squares is not None:
                program = replace(program, squares=scaled(program.squares, math.sqrt(0.5)))
            return super().solve(program, options)

    with pytest.raises(AssertionError, match=r"(?s)rises: objective off.*duals with squares"):
        check_backend(Halving())


@pytest.mark.parametrize("squares", [False, True])
@pytest.mark.parametrize("infimum", [-3.0, math.inf, -math.inf])
def test_planted_programs_have_the_infimum_that_cvxpy_finds(infimum, squares):
    for seed in range(5):
        program = plant_program(
            np.random.default_rng(seed), infimum, decades=1, offset=1, squares=squares
        )
        found = sm.to_cvxpy(program).solve("CLARABEL" if squares else "ECOS")
        assert found == pytest.approx(infimum, rel=1e-5)
