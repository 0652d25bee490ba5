"""Embedding in Pyomo."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin.conic import ConicProgram
from socp_margin.embedding.entries import entries_of
from socp_margin.embedding.handle import Constraints, Embedding, no_result
from socp_margin.embedding.sharing import claim_weights
from socp_margin.errors import InputError
from socp_margin.margin.formulation import formulate
from socp_margin.margin.problem import MarginProblem, require_problem
from socp_margin.margin.solve.scaling import Scaling
from socp_margin.models.reading import program_of


def register_pyomo_solver() -> None:
    """Make Clarabel a Pyomo solver, under the name ``socp_margin_clarabel``.

    It solves any continuous model of linear terms, squares and norms, and verifies the answer. The
    library's functions that build Pyomo components register it too. A second call does nothing.

    See Also
    --------
    solve : Solve a Pyomo model on any backend.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> import socp_margin as sm
    >>> sm.register_pyomo_solver()
    >>> model = pyo.ConcreteModel()
    >>> model.x, model.y = pyo.Var(), pyo.Var()
    >>> model.disc = pyo.Constraint(expr=model.x**2 + model.y**2 <= 25)
    >>> model.gain = pyo.Objective(expr=3 * model.x + 4 * model.y, sense=pyo.maximize)
    >>> results = pyo.SolverFactory("socp_margin_clarabel").solve(model)
    >>> print(results.solver.termination_condition, f"{model.x.value:.3f} {model.y.value:.3f}")
    optimal 3.000 4.000
    """
    from socp_margin_backends.pyomo import plugin

    plugin.register()


def to_pyomo(problem: Any, cone: str = "squared") -> Any:
    """Write a problem, a program or a model as a new Pyomo model.

    Parameters
    ----------
    problem : MarginProblem, ConicProgram, cvxpy.Problem or Pyomo model
        What to convert.
    cone : {"squared", "sqrt"}, default "squared"
        How each cone is written: "squared" for conic and mixed-integer solvers, or "sqrt" for
        nonlinear ones such as Ipopt.

    Returns
    -------
    pyomo.environ.ConcreteModel
        A model with the same optimum. It has an ``objective``, and a component for each variable
        and each block. A margin problem's variables are t, w and b.

    Raises
    ------
    InputError
        If a model is no second-order cone program, or ``cone`` is unknown.

    See Also
    --------
    embed_pyomo : Put a margin problem's constraints in a model of your own.
    from_pyomo : The other direction.

    Examples
    --------
    >>> import socp_margin as sm
    >>> positive, negative = sm.Moments([6.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(positive, negative, max_fnr=0.2, max_fpr=0.2)
    >>> model = sm.to_pyomo(problem)
    >>> print(sm.solve(model).status, f"{model.w[0].value:.3f} {model.b.value:.3f}")
    optimal 1.000 3.000
    """
    from socp_margin_backends.pyomo.emitter import emit_model

    register_pyomo_solver()
    return emit_model(program_of(problem), cone).block


def embed_pyomo(
    block: Any, problem: MarginProblem, w: Any = None, b: Any = None, cone: str = "squared"
) -> Embedding:
    """Add a margin problem's constraints to your own Pyomo model.

    Use it when the classifier is one part of a larger decision. The objective is yours to write.

    Parameters
    ----------
    block : Pyomo model or block
        Where the constraints go. They are in a new sub-block: ``margin``, then ``margin_2``, and so
        on.
    problem : MarginProblem
        The classes and the rates.
    w : indexed Pyomo component, sequence or None, default None
        Your own variables or linear expressions for the weights. A component that is indexed by the
        columns' names is matched by name. By default, the embedding makes scaled variables, and
        shows them in the data's units.
    b : Pyomo variable, linear expression or None, default None
        Your own offset. Leave it out if the data lies far from the origin.
    cone : {"squared", "sqrt"}, default "squared"
        How each cone is written: "squared" for conic and mixed-integer solvers, or "sqrt" for
        nonlinear ones such as Ipopt.

    Returns
    -------
    Embedding
        The variables and the constraints, which are in the model already.

    Raises
    ------
    InputError
        If ``block`` is not a single block, ``cone`` is unknown, w or b has the wrong entries, or w
        already belongs to a problem with another kernel basis.

    See Also
    --------
    embed_cvxpy : The same for CVXPY.
    to_pyomo : The problem as a complete model.

    Examples
    --------
    Find the widest margin whose weight is at least 2.

    >>> import pyomo.environ as pyo
    >>> import socp_margin as sm
    >>> positive, negative = sm.Moments([6.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(positive, negative, max_fnr=0.2, max_fpr=0.2)
    >>> model = pyo.ConcreteModel()
    >>> embedding = sm.embed_pyomo(model, problem)
    >>> model.steep = pyo.Constraint(expr=embedding.w[0] >= 2)
    >>> model.objective = pyo.Objective(expr=embedding.t)
    >>> print(sm.solve(model).status, embedding.solution().w.round(3))
    optimal [2.]
    """
    register_pyomo_solver()
    return _PyomoEmbedding(block, require_problem(problem), w, b, cone)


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
        from socp_margin_backends.pyomo.results import sentinels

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

        # A value in the sentinel shows that the model holds a result. It is the head of a rate's
        # cone, because the user may deactivate the norm's.
        self._sentinel = self._emitted.cones[classes.members[0].name].head
        self._sentinel.set_value(None)
        sentinels[self._block] = self._sentinel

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
        self._sentinel.set_value(None)

    def _values(self) -> dict[str, Any]:
        from socp_margin_backends.pyomo.results import first_broken

        if not self._block.active:
            raise no_result("the embedding's block is deactivated")
        if not self._sentinel.parent_block().active:
            raise no_result(f"'{self._sentinel.parent_block().name}' is deactivated")
        if self._sentinel.value is None:
            raise no_result()
        # Only our own solver clears the sentinel, and the others leave old values behind. But a
        # model that has become infeasible must have a constraint that those values break.
        if (broken := first_broken(self._block.model())) is not None:
            raise no_result(
                f"its variables break '{broken.name}', so they are from an earlier solve"
            )
        parts = self.variables | {"t": self.t, "w": self._w_entries, "b": self._b_entry}
        return {name: _value_of(part) for name, part in parts.items()}
