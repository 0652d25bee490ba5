"""What a fit found for each subgroup of each class."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from socp_margin._util.text import some_of
from socp_margin.conic.status import Status
from socp_margin.data.groups import subgroup_order
from socp_margin.margin.members import Member
from socp_margin.margin.problem import classes_of, rates_of
from socp_margin.margin.solution import Solution, binding_members, worst_cases
from socp_margin.metrics.counts import Tally
from socp_margin.report.wording import as_flags
from socp_margin.workflows.conflict import Conflict

if TYPE_CHECKING:
    from socp_margin.workflows.fit import TableFit


class SubgroupRate(NamedTuple):
    """One subgroup of the positive (0) or negative (1) ``side``. What is unknown is None.

    ``bound`` is the worst case or the certified one. ``binds`` says that it holds the margin in, or
    is part of a conflict. ``errors`` are among ``tested`` rows that were not trained on.
    """

    subgroup: str
    side: int
    rows: int
    tolerated: float | None
    bound: float | None = None
    binds: bool | None = None
    sensitivity: float | None = None
    errors: int | None = None
    tested: int | None = None


def subgroup_rates(fit: "TableFit") -> list[SubgroupRate]:
    """A record for each subgroup of each class, the positives first."""
    rows, asked = fit.data.rows, (fit.classifier.max_fnr, fit.classifier.max_fpr)
    if rows.subgroups is None:
        return []
    (tally := Tally()).add(rows.positive, rows.positive, rows.subgroups.codes)
    found = {
        (name, side): SubgroupRate(name, side, counts[side], asked[side] if counts[side] else None)
        for side in (0, 1)
        for name, counts in tally.named(rows.subgroups.names).items()
    }

    def note(name: str, side: int, **facts: Any) -> None:
        if found[name, side].rows:
            found[name, side] = found[name, side]._replace(**facts)

    if (certificate := getattr(fit.model, "certificate_", None)) is not None:
        for name, rate, tested, errors, bound in certificate.subgroups:
            note(name, int(rate == "fpr"), bound=bound, errors=errors, tested=tested)
    elif fit.solution is not None:
        for member, facts in _at_worst(fit.solution):
            note(member.subgroup, member.side, **facts)
    elif fit.conflict is not None:
        conflicting = {(member.subgroup, member.side) for member in fit.conflict.members}
        for key in found:
            note(*key, binds=key in conflicting)
    for name, counts in fit.validation.subgroups.items() if fit.validation else ():
        for side in (0, 1):
            if counts[side]:
                note(name, side, tested=counts[side], errors=counts[2 + side])
    return list(found.values())


def _at_worst(solution: Solution) -> list[tuple[Member, dict[str, Any]]]:
    tight = {(member.subgroup, member.side) for member in binding_members(solution)}
    slopes = solution.sensitivity if solution.status == Status.OPTIMAL else None
    members, rates = classes_of(solution.problem).members, rates_of(solution.problem)
    found = []
    for m, rate, worst in zip(members, rates, worst_cases(solution), strict=True):
        facts = {"tolerated": rate, "bound": worst, "binds": (m.subgroup, m.side) in tight}
        found.append((m, facts | {"sensitivity": slopes and slopes[m.side][m.subgroup]}))
    return found


def refusal(conflict: Conflict, asked: Sequence[float | None], column: str, tune: str) -> str:
    """Which subgroups conflict, and the flags that would work. ``tune`` is a command to paste."""
    first, second = (
        some_of(
            [
                repr(name)
                for name in sorted(
                    (m.subgroup for m in conflict.members if m.side == side), key=subgroup_order
                )
            ]
        )
        for side in (0, 1)
    )
    rates = as_flags(asked) or "any rates"
    found = (
        f"No classifier meets {rates} for every {column!r} in the worst case. The positives of "
        f"{first} conflict with the negatives of {second}."
    )
    if conflict.remedies:
        found += f" What would work: {'; or '.join(map(as_flags, conflict.remedies))}."
    else:
        found += (
            " No rates would work, as no plane parts their means with room to spare. Merge those "
            "subgroups, or try a kernel."
        )
    if not any(asked):
        return found
    way_out = "Only the worst case is ruled out. To certify rates on held-out rows, run:"
    return f"{found} {way_out}\n  {tune}"
