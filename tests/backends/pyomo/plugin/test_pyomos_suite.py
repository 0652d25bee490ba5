"""The tests that Pyomo holds its own solvers to, run on ours from the installed package."""

import sys
from importlib import import_module
from types import ModuleType

import pyomo.environ as pyo
import pytest

from socp_margin_backends.pyomo import plugin
from socp_margin_backends.pyomo.plugin.solver import ClarabelSolver

# These are Pyomo's lists of the solvers that can do what ours can.
KINDS = ("all_solvers", "dual_solvers", "qp_solvers", "qcp_solvers")
CLASSES = ("TestDualSignConvention", "TestSolvers", "TestLegacySolverInterface")


class Unexpanded:
    """A stand-in for ``parameterized``, which notes the solvers that a test is meant for."""

    @staticmethod
    def expand(input):
        def note(test):
            test.solvers = {row[1] for row in input}
            return test

        return note


def pyomos_tests():
    stand_in = ModuleType("parameterized")
    stand_in.parameterized = Unexpanded
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "parameterized", stand_in)
        suite = vars(import_module("pyomo.contrib.solver.tests.solvers.test_solvers"))
    kinds = [{solver for _, solver in suite[kind]} for kind in KINDS]
    # Some tests look at duals only for the solvers in this list.
    suite["dual_solvers"].append((plugin.NAME, ClarabelSolver))
    for case in (suite[name] for name in CLASSES):
        for name, test in vars(case).items():
            if getattr(test, "solvers", None) in kinds:
                yield pytest.param(case, name, id=f"{case.__name__}.{name}")


TESTS = list(pyomos_tests())


def test_none_is_lost():
    assert len(TESTS) >= 44


@pytest.mark.parametrize(("case", "name"), TESTS)
def test_the_plugin_passes(case, name, monkeypatch):
    plugin.register()
    # Pyomo's own solvers have a second name in the older interface, and ours keeps its first.
    legacy = pyo.SolverFactory
    monkeypatch.setattr(pyo, "SolverFactory", lambda name: legacy(name.removesuffix("_v2")))
    test = getattr(case(name), name)
    presolve = {"use_presolve": None} if "use_presolve" in test.__code__.co_varnames else {}
    test(plugin.NAME, ClarabelSolver, **presolve)
