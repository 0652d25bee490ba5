"""Describe the public names in the form that the release's record holds them."""

import enum
import inspect
import pkgutil

import cvxpy as cp
import numpy as np
import pandas as pd
import pyomo.environ as pyo

import socp_margin as sm
from socp_margin import conic


class Default:
    """A default that is no literal, such as a new dict for each call."""

    def __repr__(self):
        return "..."


def describe(wanted):
    """What exists of the wanted names and their members. The rest is left out."""
    found, examples = {}, _examples()
    for name, members in wanted.items():
        try:
            owner = examples.get(name) or pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            continue
        found[name] = {}
        short = name.rpartition(".")[2]
        # A fitted attribute, or a dataclass's field, is only to be seen on an instance.
        holders = [owner, *examples.get(f"{short} instances", [])]
        for member in members:
            if member == "()":
                found[name][member] = signature(owner)
            elif member == "bases":
                found[name][member] = {base.__name__: None for base in owner.__mro__[1:]}
            elif held := [each for each in holders if hasattr(each, member)]:
                found[name][member] = _member(owner, member, getattr(held[-1], member))
    return found


def signature(function):
    """The arguments as Python spells them, with no annotations."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        plain = each.default is each.empty or isinstance(each.default, str | int | float | None)
        if each.name != "self":
            default = each.default if plain else Default()
            parameters.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(parameters))


def _member(owner, name, value):
    if isinstance(value, enum.Enum) and isinstance(owner, enum.EnumType):
        return value.value
    if not inspect.isroutine(value):
        return "attribute"
    # scikit-learn changes the arguments of its own methods between versions.
    theirs = name.endswith("_request") or name in ("get_params", "set_params", "score")
    return "method" if theirs or value.__module__.startswith("sklearn") else signature(value)


def _examples():
    y = np.arange(120) % 2
    rows = np.random.default_rng(0).normal(size=(120, 2)) + 6 * y[:, None]
    X = pd.DataFrame(rows, columns=["a", "b"])
    sites = np.repeat(["north", "south"], 60)
    problem = sm.MarginProblem.from_data(rows, y, 0.3, 0.3)
    comparison = sm.compare(problem, ["native"])
    certified = sm.CertifiedClassifier(max_fnr=0.3, random_state=0).fit(X, y)
    by_site = sm.CertifiedClassifier(max_fnr=0.3, random_state=0).fit(X, y, subgroups=sites)
    tuned = sm.MarginClassifierCV(cv=2, kernels=["linear"], random_state=0).fit(X, y)
    evaluation = sm.evaluate(certified, X, y, subgroups=sites)
    one = conic.Affine({"x": np.ones((1, 1))})
    return {
        "Comparison.rows[0]": comparison.rows[0],
        "CertifiedClassifier.certificate_": by_site.certificate_,
        "Comparison.summary[label]": comparison.summary["native"],
        "evaluate()": evaluation,
        "evaluate().subgroups[name]": evaluation.subgroups["north"],
        "MarginClassifierCV instances": [tuned],
        "ProgramSolution instances": [sm.solve(problem.program, "clarabel")],
        "Moments instances": [problem.positive],
        "MarginProblem instances": [problem],
        "Solution instances": [sm.solve(problem)],
        "Frontier instances": [sm.frontier(problem)],
        "Comparison instances": [comparison],
        "MarginClassifier instances": [
            *(sm.MarginClassifier(kernel=kernel).fit(X, y) for kernel in ("linear", "rbf")),
            sm.MarginClassifier().fit(X, y, subgroups=sites),
        ],
        "CertifiedClassifier instances": [certified],
        "Embedding instances": [
            sm.embed_cvxpy(problem, w=cp.Variable(2)),
            sm.embed_pyomo(pyo.ConcreteModel(), problem),
        ],
        "ConicProgram instances": [problem.program],
        "Affine instances": [one],
        "Cone instances": [conic.Cone("cone", one, one)],
        "Linear instances": [conic.Linear("row", one)],
        "Options instances": [conic.Options()],
        "RawResult instances": [conic.RawResult(conic.Termination.FAILED)],
    }
