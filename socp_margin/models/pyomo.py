"""Read a Pyomo model, and leave an answer in it. Our solver for Pyomo does both through this."""

from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from socp_margin._util.types import Array
from socp_margin.conic import ConicProgram
from socp_margin.conic.calling import Calls
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.status import Status
from socp_margin.models.base import Reading
from socp_margin_backends.pyomo.balancing import solve_balanced
from socp_margin_backends.pyomo.loader import AnswerLoader
from socp_margin_backends.pyomo.reader.formulation import Formulation
from socp_margin_backends.pyomo.reader.model import ParsedModel
from socp_margin_backends.pyomo.results import mark_as_unsolved

# The values of each model's latest answer, which tell them from any that its user has set since.
_answers: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class PyomoReading(Reading):
    """A ``ConcreteModel``, a block or a kernel block. A solve sets the ``used`` variables."""

    def __init__(self, model: Any) -> None:
        self.model = model
        parsed = ParsedModel(model)
        self.used = parsed.used
        self.formulation = Formulation(parsed)
        self.program = self.formulation.program()
        self.constraints = self.formulation.names.constraints

    def solve(self, calls: Calls, tol: float) -> ProgramSolution:
        if self.formulation.has_rotated_cones:
            return solve_balanced(self.formulation, calls, tol)
        return super().solve(calls, tol)

    def broken(self, answer: ProgramSolution, tol: float) -> dict[str, float]:
        x = self.formulation.point(answer.values)
        return {} if x is None else self.formulation.broken(x, tol)

    def loader(
        self, program: ConicProgram, values: Mapping[str, Any], duals: Mapping[str, Array]
    ) -> AnswerLoader:
        """Pyomo's view of the values and duals of this model's program, under any balance."""
        formulation = self.formulation
        if (x := formulation.point(values)) is None:
            return AnswerLoader(self.model)
        multipliers = formulation.multipliers(program, x, duals)
        _answers[self.model] = formulation.values(x)
        return AnswerLoader(self.model, _answers[self.model], multipliers)

    def load(self, answer: ProgramSolution) -> None:
        # A Pyomo model keeps no status, so any value in it would pass for a solution.
        if answer.status in (Status.OPTIMAL, Status.FEASIBLE):
            self.loader(answer.program, answer.values, answer.duals).load_solution()

    def clear(self) -> None:
        _clear(self.model, self.used)


def read(model: Any) -> Reading:
    """The model at the present values of its parameters and fixed variables."""
    return PyomoReading(model)


def clear_unread(model: Any) -> None:
    """Remove our earlier answer from a model that can no longer be read.

    Other values stay, as they may be the start that the user wants for another solver.
    """
    if (answer := _answers.pop(model, None)) is not None:
        ours = [each for each, value in answer.items() if each.value == value and not each.fixed]
        _clear(model, ours)


def _clear(model: Any, variables: Iterable[Any]) -> None:
    mark_as_unsolved(model)
    for variable in variables:
        variable.set_value(None)
    AnswerLoader(model).load_import_suffixes()
