"""What the library needs from a user's model, in either language."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from socp_margin.conic import ConicProgram
from socp_margin.conic.calling import Calls
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.solving import solve_program


class Reading(ABC):
    """A model as it stood when it was read. Only ``load`` and ``clear`` change the model.

    Attributes
    ----------
    program
        The model as a program, in its own sense and with its own names.
    constraints
        The blocks that each constraint or bound became, by its name. Constraints may share a
        block. One that none of them lists belongs to the objective.
    """

    program: ConicProgram
    constraints: Mapping[str, Sequence[str]]

    def solve(self, calls: Calls, tol: float) -> ProgramSolution:
        """The checked answer to the program, or to a better conditioned form of it."""
        return solve_program(self.program, calls, tol)

    @abstractmethod
    def broken(self, answer: ProgramSolution, tol: float) -> dict[str, float]:
        """The violation of each constraint that, as the user wrote it, misses by more than tol.

        The answer has a point, and ``tol`` is relative.
        """

    @abstractmethod
    def load(self, answer: ProgramSolution) -> None:
        """Leave an answer of any status in the cleared model, as its own solver would."""

    @abstractmethod
    def clear(self) -> None:
        """Remove all that an earlier solve left in the model."""
