"""Embedding in Pyomo."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from socp_margin.conic import ConicProgram
from socp_margin.embedding.handle import Constraints, Embedding, no_result
from socp_margin.embedding.sharing import claim_weights
from socp_margin.errors import InputError
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem, require_problem
from socp_margin.margin.solve.scaling import Scaling
from socp_margin.models.reading import program_of


def register_pyomo_solver() -> None:
    """Make ``pyo.SolverFactory("socp_margin_clarabel")`` work. Our other Pyomo calls do so too."""
    from socp_margin_backends.pyomo import plugin

    plugin.register()


def to_pyomo(problem: Any, cone: str = "squared") -> Any:
    """A problem, a program or a model of either language, as a new ``ConcreteModel``.

    A margin problem's variables are t, w and b.
    """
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
        entries = [given[key] for key in in_order(list(given.keys()), name, columns)]
    else:
        entries = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
    if len(entries) != size:
        raise InputError(f"{name} has {len(entries)} entries, but it needs {size}.")
    for entry in entries:
        if not is_usable(entry):
            raise InputError(
                f"{name} holds {entry!r}. Give variables, linear expressions or finite numbers."
            )
    return entries


def is_usable(entry: Any) -> bool:
    """Whether this is a finite number, or else something that takes part in arithmetic."""
    if isinstance(entry, Real):
        return math.isfinite(entry)
    return hasattr(entry, "__neg__")


def in_order(keys: list[Any], name: str, columns: Sequence[str] | None) -> list[Any]:
    """Feature names in the data's order, whole numbers sorted, and other keys as they are."""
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

    name = stem
    count = 1
    while hasattr(parent, name):
        count += 1
        name = f"{stem}_{count}"
    block = pyo.Block(concrete=True)
    parent.add_component(name, block)
    return block


def _variables_in(entries: Sequence[Any]) -> list[Any]:
    from pyomo.core.expr import identify_variables

    return [variable for entry in entries for variable in identify_variables(entry)]


def _given_entries(problem: MarginProblem, w: Any, b: Any) -> dict[str, list[Any]]:
    """The entries of whichever of w and b the user gave."""
    given = {}
    if w is not None:
        # With a kernel, w weighs a basis, so the names of the data's columns do not apply.
        columns = None if problem.classes.features else problem.classes.columns
        given["w"] = entries_of(w, "w", problem.n_features, columns)
    if b is not None:
        given["b"] = entries_of(b, "b", 1)
    return given


def _value_of(part: Any) -> Any:
    """The number of a variable or expression, or the array of a list of them."""
    import pyomo.environ as pyo

    if isinstance(part, list):
        return np.array([_value_of(entry) for entry in part])
    # No solver sets a variable that appears in no constraint, and any value will do for it.
    return pyo.value(part, exception=False) or 0.0


class _PyomoEmbedding(Embedding):
    _language = "pyomo"

    def __init__(self, parent: Any, problem: MarginProblem, w: Any, b: Any, cone: str) -> None:
        import pyomo.environ as pyo

        from socp_margin_backends.pyomo.emitter import EmittedBlock
        from socp_margin_backends.pyomo.results import witnesses

        require_block(parent, cone)
        self.problem = problem
        classes = problem.classes
        given = _given_entries(problem, w, b)
        claim_weights(_variables_in(given.get("w", ())), classes.features)
        program = formulate(
            classes, problem.kappas, problem.conditions, centred=b is None, own_objective=False
        )
        scaling = None
        if w is None:
            # Each weight stays a multiple of one variable, so that solvers still recognise the
            # bounds and cones that the user puts on it.
            scaling = Scaling.for_embedding(classes, problem.kappas, whiten=False)
            program = scaling.apply(program)

        self._block = new_block(parent, "margin")
        self._block.scaled = pyo.Block(concrete=True)
        self._emitted = EmittedBlock(self._block.scaled, program, cone, given)
        self._show_in_users_units(program, scaling, centred=b is None)
        self.w = self._block.w if w is None else w
        self.b = self._block.b if b is None else b
        self.t = self._block.t
        self.objective = self._block.cost
        entries = self._emitted.variables
        self.variables = {
            name: entries[name] if program.variables[name] else entries[name][0]
            for name in problem.conditions.shown_variables
        }
        named = self._emitted.cones | self._emitted.linear
        self.constraints = Constraints(self._block.component_objects(pyo.Constraint), named)

        # A value in the witness shows that the model holds a result. It is the head of a rate's
        # cone, because the user may deactivate the norm's.
        self._witness = self._emitted.cones[classes.members[0].name].head
        self._witness.set_value(None)
        witnesses[self._block] = self._witness

    def _show_in_users_units(
        self, program: ConicProgram, scaling: Scaling | None, *, centred: bool
    ) -> None:
        """Give the block expressions for t, the cost, and whichever of w and b it owns."""
        import pyomo.environ as pyo

        block = self._block
        classes = self.problem.classes
        entries = self._emitted.variables
        self._w_entries = entries["w"]
        length = 1.0
        if scaling is not None:
            claim_weights(entries["w"], classes.features)
            units = scaling.matrix.diagonal().tolist()
            weights = {j: unit * entries["w"][j] for j, unit in enumerate(units)}
            block.w = pyo.Expression(range(len(units)), rule=weights)
            self._w_entries = list(block.w.values())
            length = scaling.length
        block.t = pyo.Expression(expr=entries["t"][0] / length)
        block.cost = pyo.Expression(expr=next(self._emitted.rows(program.objective)) / length)
        self._b_entry = entries["b"][0]
        if centred:
            pairs = zip(classes.centre.tolist(), self._w_entries, strict=True)
            score_of_centre = sum(value * weight for value, weight in pairs)
            block.b = pyo.Expression(expr=self._b_entry + score_of_centre)
            self._b_entry = block.b

    def _reset(self, weights: dict[str, float]) -> None:
        for name, weight in weights.items():
            self._emitted.cones[name].weight.set_value(weight)
        self._witness.set_value(None)

    def _values(self) -> dict[str, Any]:
        from socp_margin_backends.pyomo.results import first_broken

        if not self._block.active:
            raise no_result("the embedding's block is deactivated")
        if not self._witness.parent_block().active:
            raise no_result(f"'{self._witness.parent_block().name}' is deactivated")
        if self._witness.value is None:
            raise no_result()
        # Only our own solver clears the witness, and the others leave old values behind. But a
        # model that has become infeasible must have a constraint that those values break.
        if (broken := first_broken(self._block.model())) is not None:
            raise no_result(
                f"its variables break '{broken.name}', so they are from an earlier solve"
            )
        parts = self.variables | {"t": self.t, "w": self._w_entries, "b": self._b_entry}
        return {name: _value_of(part) for name, part in parts.items()}
