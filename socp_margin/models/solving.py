"""Solve a model's program, and hold the answer to the constraints as the user wrote them."""

from collections import Counter
from dataclasses import replace

from socp_margin._util.text import some_of
from socp_margin.conic.attempts import TIGHTER
from socp_margin.conic.calling import Calls
from socp_margin.conic.rays import blocks_in_ray
from socp_margin.conic.solution import ProgramSolution
from socp_margin.conic.standard import StandardForm
from socp_margin.conic.status import WITH_A_FEASIBLE_POINT, Status
from socp_margin.models.base import Reading


def solve_reading(reading: Reading, calls: Calls) -> ProgramSolution:
    """The checked answer to a model, which is left as it is."""
    tol = calls.program_tol
    answer = reading.solve(calls, tol)
    if answer.status == Status.INFEASIBLE:
        return _with_the_users_names(answer, reading)
    if answer.status not in WITH_A_FEASIBLE_POINT:
        return answer
    if not (broken := reading.broken(answer, tol)):
        return answer

    # A cone can magnify an error, as it does for a square, so the second try asks for more digits.
    closer = reading.solve(calls, TIGHTER * tol)
    if closer.status == answer.status and not reading.broken(closer, tol):
        return closer
    worst = max(broken, key=lambda name: broken[name])
    return replace(
        calls.with_totals(answer),
        status=Status.INACCURATE,
        message=(
            f"{calls.name} solved the model's cones, but {worst!r}, as it was written, is off by "
            f"{broken[worst]:.1e}. Rescale the model, loosen tol, or try another backend."
        ),
    )


def _with_the_users_names(answer: ProgramSolution, reading: Reading) -> ProgramSolution:
    """An infeasible answer whose message names constraints, and not the blocks that they became."""
    form = StandardForm.of(answer.program)
    if (z := form.multipliers(answer.duals)) is None:
        return answer
    # A shared block does not show which of its constraints takes part.
    uses = Counter(block for blocks in reading.constraints.values() for block in blocks)
    owners = {block: name for name, blocks in reading.constraints.items() for block in blocks}
    names = dict.fromkeys(owners[block] for block in blocks_in_ray(form, z) if uses[block] == 1)
    if not names:
        return answer
    message = (
        f"No point meets the constraints. These take part: {some_of([*map(repr, names)])}. "
        "conflict(model) finds a set with none to spare."
    )
    return replace(answer, message=message)
