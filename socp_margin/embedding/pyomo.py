"""Embedding in Pyomo."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from socp_margin.conic import ConicProgram
from socp_margin.embedding.handle import Constraints, Embedding, no_result
from socp_margin.embedding.sharing import claim
from socp_margin.errors import InputError
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import (
    MarginProblem,
    classes_of,
    conditions_of,
    kappas_of,
    program_of,
    require_problem,
)
from socp_margin.margin.solve.scaling import Scaling


def register_pyomo_solver() -> None:
    """Make ``pyo.SolverFactory("socp_margin_clarabel")`` work. Our other Pyomo calls do so too."""
    from socp_margin_backends.pyomo import plugin

    plugin.register()


def to_pyomo(problem: MarginProblem | ConicProgram, cone: str = "squared") -> Any:
    """A program, or a problem's with variables t, w and b, as a ``ConcreteModel``."""
    from socp_margin_backends.pyomo.emitter import emit_model

    register_pyomo_solver()
    return emit_model(program_of(problem), cone).block


def embed_pyomo(
    block: Any, problem: MarginProblem, w: Any = None, b: Any = None, cone: str = "squared"
) -> Embedding:
    """Add the problem's constraints to a model or block, in a new sub-block named ``margin``.

    Parameters
    ----------
    w, b
        The user's own variables or linear expressions. w is an indexed component or a sequence.
        Where one is left out, the embedding owns a scaled one, shown in the user's units.
    cone
        ``"squared"`` for conic and mixed-integer solvers, or ``"sqrt"`` for nonlinear ones.
    """
    register_pyomo_solver()
    return _PyomoEmbedding(block, require_problem(problem), w, b, cone)


def entries_of(given: Any, name: str, size: int, columns: Sequence[str] | None = None) -> list[Any]:
    """The entries of a component, mapping or sequence, in the order of the features."""
    if hasattr(given, "keys"):
        entries = [given[key] for key in _in_order(list(given.keys()), name, columns)]
    else:
        entries = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
    if len(entries) != size:
        raise InputError(f"{name} has {len(entries)} entries, but it needs {size}.")
    for entry in entries:
        if not (math.isfinite(entry) if isinstance(entry, Real) else hasattr(entry, "__neg__")):
            raise InputError(
                f"{name} holds {entry!r}. Give variables, linear expressions or finite numbers."
            )
    return entries


def _in_order(keys: list[Any], name: str, columns: Sequence[str] | None) -> list[Any]:
    if columns is not None and set(keys) & set(columns):
        if missing := [column for column in columns if column not in keys]:
            raise InputError(
                f"{name} is indexed by feature names, but lacks {missing}. Spell them as in the "
                "data, or pass a list."
            )
        return list(columns)
    return sorted(keys) if all(isinstance(key, Integral) for key in keys) else keys


def require_block(parent: Any, cone: str) -> None:
    """Raise unless cones of this form can be added to the parent."""
    from pyomo.core.base.block import BlockData

    from socp_margin_backends.pyomo.emitter import require_form

    if not isinstance(parent, BlockData):
        raise InputError(
            f"Expected a Pyomo model or a single block, not {type(parent).__name__}. For an "
            "indexed block, pass one member, such as model.site[0]."
        )
    require_form(cone)


def new_block(parent: Any, stem: str) -> Any:
    """An empty sub-block named ``stem``, or if that is taken ``stem_2``, and so on."""
    import pyomo.environ as pyo

    name, count = stem, 1
    while hasattr(parent, name):
        count += 1
        name = f"{stem}_{count}"
    parent.add_component(name, block := pyo.Block(concrete=True))
    return block


def _variables_in(entries: Sequence[Any]) -> list[Any]:
    from pyomo.core.expr import identify_variables

    return [variable for entry in entries for variable in identify_variables(entry)]


class _PyomoEmbedding(Embedding):
    _language = "pyomo"

    def __init__(self, parent: Any, problem: MarginProblem, w: Any, b: Any, cone: str) -> None:
        import pyomo.environ as pyo

        from socp_margin_backends.pyomo import plugin
        from socp_margin_backends.pyomo.emitter import EmittedBlock

        require_block(parent, cone)
        self.problem = problem
        classes, n = classes_of(problem), problem.n_features
        given = {}
        if w is not None:
            given["w"] = entries_of(w, "w", n, None if classes.features else classes.columns)
        if b is not None:
            given["b"] = entries_of(b, "b", 1)
        claim(_variables_in(given.get("w", ())), classes.features)
        scaling = None
        program = formulate(classes, kappas_of(problem), conditions_of(problem), centred=b is None)
        if w is None:
            # Each weight stays a multiple of one variable, so that solvers still recognise the
            # bounds and cones that the user puts on it.
            scaling = Scaling.for_embedding(classes, kappas_of(problem), whiten=False)
            program = scaling.apply(program)

        block = self._block = new_block(parent, "margin")
        block.scaled = pyo.Block(concrete=True)
        self._emitted = EmittedBlock(block.scaled, program, cone, given)
        (t,), self._w, (offset,) = (self._emitted.variables[key] for key in "twb")
        # The norm's cone may be deactivated, so it is a rate's that tells of a result.
        self._witness = plugin.witnesses[block] = self._emitted.cones[classes.members[0].name].head
        self._witness.set_value(None)
        length = scaling.length if scaling else 1.0
        if scaling:
            claim(self._w, classes.features)
            units = scaling.matrix.diagonal().tolist()
            block.w = pyo.Expression(range(n), rule={j: units[j] * self._w[j] for j in range(n)})
            self._w = list(block.w.values())
        block.t = pyo.Expression(expr=t / length)
        block.cost = pyo.Expression(expr=next(self._emitted.rows(program.objective)) / length)
        if b is None:
            shift = zip(classes.centre.tolist(), self._w, strict=True)
            block.b = pyo.Expression(expr=offset + sum(value * entry for value, entry in shift))
        self.w, self.b, self.t = block.w if w is None else w, block.b if b is None else b, block.t
        self._b = block.b if b is None else offset
        self.objective, found = block.cost, self._emitted.variables
        self.variables = {
            name: found[name] if size else found[name][0]
            for name, size in conditions_of(problem).variables.items()
        }
        named = self._emitted.cones | self._emitted.linear
        self.constraints = Constraints(block.component_objects(pyo.Constraint), named)

    def _reset(self, weights: dict[str, float]) -> None:
        for name, weight in weights.items():
            self._emitted.cones[name].weight.set_value(weight)
        self._witness.set_value(None)

    def _values(self) -> dict[str, Any]:
        import pyomo.environ as pyo

        from socp_margin_backends.pyomo.results import first_broken

        if not self._block.active:
            raise no_result("the embedding's block is deactivated")
        if not self._witness.parent_block().active:
            raise no_result(f"'{self._witness.parent_block().name}' is deactivated")
        if self._witness.value is None:
            raise no_result()
        # Other solvers leave the old values behind too. But a model that has become infeasible
        # must have a constraint that those values break.
        if (broken := first_broken(self._block.model())) is not None:
            raise no_result(
                f"its variables break '{broken.name}', so they are from an earlier solve"
            )

        def value(part: Any) -> Any:
            if isinstance(part, list):
                return np.array(list(map(value, part)))
            # No solver sets a variable that appears in no constraint, and any value will do for it.
            return pyo.value(part, exception=False) or 0.0

        parts = self.variables | {"t": self.t, "w": self._w, "b": self._b}
        return {name: value(part) for name, part in parts.items()}
