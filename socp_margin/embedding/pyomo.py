"""Embedding in Pyomo."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin._types import Array
from socp_margin.embedding.handle import Embedding, no_result
from socp_margin.errors import InputError
from socp_margin.model.conditioning import Scaling
from socp_margin.model.formulation import formulate
from socp_margin.model.problem import MarginProblem, require_problem

# A solver's result meets its constraints far more closely than this, relative to their size.
_STALE = 1e-4


def register_pyomo_solver() -> None:
    """Make ``pyo.SolverFactory("socp_margin_clarabel")`` work. Our other Pyomo calls do so too."""
    from socp_margin_backends.pyomo import plugin

    plugin.register()


def to_pyomo(problem: MarginProblem, cone: str = "squared") -> Any:
    """The plain program as a ``ConcreteModel`` with variables t, w and b."""
    from socp_margin_backends.pyomo.emitter import emit_model

    register_pyomo_solver()
    return emit_model(require_problem(problem).program, cone).block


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
    """The entries of a component, mapping or sequence: by name if its keys are the columns."""
    if hasattr(given, "keys"):
        by_name = columns is not None and set(given.keys()) == set(columns)
        entries = [given[key] for key in (columns if by_name and columns else given.keys())]
    else:
        entries = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
    if len(entries) != size:
        raise InputError(f"{name} has {len(entries)} entries, but it needs {size}.")
    return entries


class _PyomoEmbedding(Embedding):
    _language = "pyomo"

    def __init__(self, parent: Any, problem: MarginProblem, w: Any, b: Any, cone: str) -> None:
        import pyomo.environ as pyo
        from pyomo.core.base.block import BlockData

        from socp_margin_backends.pyomo.emitter import Emitted, require_form

        if not isinstance(parent, BlockData):
            raise InputError(
                f"Expected a Pyomo model or a single block, not {type(parent).__name__}. For an "
                "indexed block, pass one member, such as model.site[0]."
            )
        require_form(cone)
        self.problem = problem
        classes, n = problem._classes, problem.n_features
        given = {}
        if w is not None:
            given["w"] = entries_of(w, "w", n, None if classes.features else classes.columns)
        if b is not None:
            given["b"] = entries_of(b, "b", 1)
        program = formulate(classes, problem._kappas, centred=b is None)
        if w is None:
            # Each weight stays a multiple of one variable, so that solvers still recognise the
            # bounds and cones that the user puts on it.
            scaling = Scaling.for_embedding(classes, problem._kappas, whiten=False)
            program = scaling.apply(program)

        name, count = "margin", 1
        while hasattr(parent, name):
            count += 1
            name = f"margin_{count}"
        block = self._block = pyo.Block(concrete=True)
        parent.add_component(name, block)
        block.scaled = pyo.Block(concrete=True)
        self._emitted = Emitted(block.scaled, program, cone, given)
        (self._t,), self._w, (offset,) = (self._emitted.variables[key] for key in "twb")
        if w is None:
            units = scaling.matrix.diagonal().tolist()
            block.w = pyo.Expression(range(n), rule={j: units[j] * self._w[j] for j in range(n)})
            self._w = list(block.w.values())
        block.t = pyo.Expression(expr=self._t / scaling.length if w is None else self._t)
        if b is None:
            shift = zip(classes.centre.tolist(), self._w, strict=True)
            block.b = pyo.Expression(expr=offset + sum(value * entry for value, entry in shift))
        self.w, self.b, self.t = block.w if w is None else w, block.b if b is None else b, block.t
        self._b = block.b if b is None else offset
        self.constraints = list(block.component_objects(pyo.Constraint))

    def _reset(self, weights: dict[str, float]) -> None:
        for name, weight in weights.items():
            self._emitted.cones[name].weight.set_value(weight)
        self._t.set_value(None)

    def _values(self) -> tuple[Array, float]:
        import pyomo.environ as pyo

        from socp_margin_backends.pyomo import plugin

        model = self._block.model()
        if self._t.value is None or (self._t.stale and model in plugin.unsolved):
            raise no_result()
        # Other solvers leave the old values behind too. But a model that has become infeasible
        # must have a constraint that those values break.
        if (broken := _first_broken(model)) is not None:
            raise no_result(
                f"its variables break '{broken.name}', so they are from an earlier solve"
            )
        # No solver sets a weight that appears in no constraint, and any value will do for it.
        values = [pyo.value(entry, exception=False) or 0.0 for entry in (*self._w, self._b)]
        return np.array(values[:-1]), values[-1]


def _first_broken(model: Any) -> Any:
    """The first active constraint, or variable in one, that the current values do not satisfy."""
    import pyomo.environ as pyo
    from pyomo.core.expr import identify_variables

    used = {}
    for constraint in model.component_data_objects(pyo.Constraint, active=True):
        variables = list(identify_variables(constraint.body, include_fixed=False))
        used.update({id(variable): variable for variable in variables})
        value = pyo.value(constraint.body, exception=False)
        if value is None:
            continue  # a variable whose terms cancel is never given a value
        size = max((abs(variable.value or 0.0) for variable in variables), default=0.0)
        curved = constraint.body.polynomial_degree() == 2 if variables else False
        if _outside(constraint, value, size**2 if curved else size):
            return constraint
    for variable in used.values():
        value = variable.value or 0.0
        fractional = variable.is_integer() and abs(value - round(value)) > _STALE
        if variable.value is not None and (fractional or _outside(variable, value, 0.0)):
            return variable
    return None


def _outside(limited: Any, value: float, size: float) -> bool:
    slack = _STALE * max(1.0, size, abs(value))
    lower, upper = limited.lb, limited.ub
    return (lower is not None and value < lower - slack) or (
        upper is not None and value > upper + slack
    )
