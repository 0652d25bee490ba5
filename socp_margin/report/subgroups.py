"""What a fit found for each subgroup of each class."""

from dataclasses import dataclass

from socp_margin.conic.status import Status
from socp_margin.data.labels import Side
from socp_margin.estimators.certificate import RateCertificate
from socp_margin.margin.outcome import binding_members, worst_cases
from socp_margin.margin.solution import Solution
from socp_margin.margin.strata import Stratum
from socp_margin.metrics.counts import ErrorCounter
from socp_margin.workflows.fit import TableFit


@dataclass
class SubgroupRate:
    """The figures of one subgroup of one class. What is unknown is None.

    ``bound`` is the worst case or the certified one. ``binds`` says that it limits the margin, or
    is part of a conflict. ``errors`` are among ``tested`` rows that were not trained on.
    """

    stratum: Stratum
    rows: int
    tolerated: float | None = None
    bound: float | None = None
    binds: bool | None = None
    sensitivity: float | None = None
    errors: int | None = None
    tested: int | None = None


def subgroup_rates(fit: TableFit) -> list[SubgroupRate]:
    """A record for each subgroup of each class, the positives first."""
    rows = fit.data.rows
    if rows.subgroups is None:
        return []
    counter = ErrorCounter()
    counter.add(rows.positive, rows.positive, rows.subgroups.codes)
    sizes = counter.by_subgroup(rows.subgroups.names)
    records = [
        SubgroupRate(_stratum(side, name), counts.rows(side))
        for side in Side
        for name, counts in sizes.items()
    ]
    # A subgroup with no rows in a class is listed, but it has no figures there.
    present = {record.stratum: record for record in records if record.rows}
    asked = fit.classifier.max_fnr, fit.classifier.max_fpr
    for stratum, record in present.items():
        record.tolerated = asked[stratum.side]

    if (certificate := getattr(fit.model, "certificate_", None)) is not None:
        _add_certified_bounds(present, certificate)
    elif fit.solution is not None:
        _add_worst_cases(present, fit.solution)
    elif fit.conflict is not None:
        conflicting = {member.stratum for member in fit.conflict.members}
        for stratum, record in present.items():
            record.binds = stratum in conflicting

    if fit.validation is not None:
        for stratum, record in present.items():
            counts = fit.validation.subgroups.get(stratum.subgroup)
            if counts is not None and counts.rows(stratum.side):
                record.tested = counts.rows(stratum.side)
                record.errors = counts.errors(stratum.side)
    return records


def _stratum(side: Side, subgroup: str) -> Stratum:
    return Stratum(side, divided=True, subgroup=subgroup)


def _add_certified_bounds(
    records: dict[Stratum, SubgroupRate], certificate: RateCertificate
) -> None:
    for certified in certificate.subgroups:
        side = Side.POSITIVE if certified.rate == "fnr" else Side.NEGATIVE
        if (record := records.get(_stratum(side, certified.subgroup))) is not None:
            record.bound = certified.bound
            record.errors = certified.errors
            record.tested = certified.rows


def _add_worst_cases(records: dict[Stratum, SubgroupRate], solution: Solution) -> None:
    problem = solution.problem
    binding = {member.stratum for member in binding_members(solution)}
    sensitivity = solution.sensitivity if solution.status == Status.OPTIMAL else None
    figures = zip(problem.classes.members, problem.member_rates, worst_cases(solution), strict=True)
    for member, rate, worst_case in figures:
        record = records[member.stratum]
        record.tolerated = rate
        record.bound = worst_case
        record.binds = member.stratum in binding
        if sensitivity is not None:
            record.sensitivity = sensitivity[member.side][member.subgroup]
