"""Clarabel and SCS called directly on the standard form, so that only the check is under test."""

import itertools

import clarabel
import numpy as np
import scs
from scipy import sparse

from socp_margin.conic import Affine, Backend, Linear, RawResult, Termination
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.standard import StandardForm


def result(form, words, x, z):
    claims = {
        "primalinfeasible": "infeasible",
        "dualinfeasible": "unbounded",
        "solved": "converged",
    }
    words = words.lower().removeprefix("almost").partition(" ")[0]
    claim = Termination(claims.get(words, words if words in list(Termination) else "failed"))
    return RawResult(claim, form.values(np.array(x)), words, duals=form.duals(np.array(z)))


class Clarabel(Backend):
    def solve(self, program, options):
        form, settings = StandardForm.of(program), clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = options.inner_tol
        cones = [
            clarabel.ZeroConeT(form.cones.zero),
            clarabel.NonnegativeConeT(form.cones.nonnegative),
            *map(clarabel.SecondOrderConeT, form.cones.sizes.tolist()),
        ]
        P, A = sparse.csc_matrix((len(form.c),) * 2), sparse.csc_matrix(-form.G)
        found = clarabel.DefaultSolver(P, form.c, A, form.h, cones, settings).solve()
        return result(form, str(found.status), found.x, found.z)


class Scs(Backend):
    def solve(self, program, options):
        form = StandardForm.of(program)
        data = {"A": sparse.csc_matrix(-form.G), "b": form.h.copy(), "c": form.c.copy()}
        cones = {"z": form.cones.zero, "l": form.cones.nonnegative, "q": form.cones.sizes.tolist()}
        settings = dict.fromkeys(["eps_abs", "eps_rel"], options.inner_tol)
        found = scs.solve(data, cones, verbose=False, max_iters=20_000, **settings)
        return result(form, found["info"]["status"], found["x"], found["y"])


class Enumerator(Backend):
    """An integer solver that tries all values near the relaxation's, each on Clarabel."""

    takes = frozenset({Capability.INTEGERS})

    def solve(self, program, options):
        form, best = StandardForm.of(program), RawResult(Termination.INFEASIBLE)
        relaxed = Clarabel().solve(program, options)
        if not form.has_integers or relaxed.termination != Termination.CONVERGED:
            return relaxed
        nearest = np.rint(form.point(relaxed.values)[form.integers])
        rows = np.eye(len(form.c))[form.integers]
        terms = {name: rows[:, span] for name, span in form.spans.items()}
        for steps in itertools.product([-1, 0, 1], repeat=len(rows)):
            fixed = Linear("whole", Affine(terms, -nearest - steps), equality=True)
            raw = Clarabel().solve(program.with_blocks(fixed), options)
            if raw.termination == Termination.CONVERGED:
                value = program.objective_at(raw.values)
                if best.bound is None or value < best.bound:
                    best = RawResult(raw.termination, raw.values, bound=value)
        return best
