"""The outcome of a fit as a short document for the terminal, a full one for a page, and JSON."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from socp_margin._util.versions import versions
from socp_margin._util.wrappers import innermost
from socp_margin.data.labels import Side
from socp_margin.estimators.cv.ranking import PassedOver
from socp_margin.notes import Note, Wording
from socp_margin.report import fit_tables
from socp_margin.report.document import Document, Gallery, Picture, Remarks, Section
from socp_margin.report.outcome import FitReport
from socp_margin.report.practice import Practice
from socp_margin.report.subgroups import SubgroupRate
from socp_margin.report.verdict import caveat, choice, in_practice, is_good, remarks, verdict

# The short document should fit on a screen or two.
_WEIGHTS_IN_BRIEF = 8
_SUBGROUPS_IN_BRIEF = 20
_RULE_IN_BRIEF = 120
_WEIGHTS_IN_FULL = 25
# One row of pictures stands above the tables, and the rest follow them.
_LEADING_PICTURES = 2


def brief(report: FitReport) -> Document:
    """The verdict of a fit that gave a classifier, its rates, and the strongest weights."""
    tables = [fit_tables.rates(report), *fit_tables.subgroups(report, _SUBGROUPS_IN_BRIEF)]
    if report.rule is not None and len(report.rule.lines) <= _RULE_IN_BRIEF:
        tables.append(fit_tables.whole_rule(report, report.rule))
    elif report.weights:
        tables.append(fit_tables.weights(report, _WEIGHTS_IN_BRIEF))
    rates, *others = (replace(table, title="") for table in tables)
    meaning = Remarks([*in_practice(report), Note(caveat(report))])
    closing = Remarks([*choice(report), Note(fit_tables.summary(report)), *remarks(report)])
    return Document(
        title=_title(report),
        verdict=verdict(report, separator="\n"),
        is_good=is_good(report),
        sections=[rates, meaning, *others, closing],
    )


def full(
    report: FitReport, notes: Sequence[Note], pictures: Sequence[Picture], command: str
) -> Document:
    """Everything about a fit. Of the ``notes`` on the run, the warnings follow the verdict."""
    warnings = [note for note in notes if note.is_warning]
    steps = [note.message for note in notes if not note.is_warning]
    sections: list[Section] = [
        Remarks([*warnings, *in_practice(report), *choice(report), *remarks(report)]),
        Gallery(pictures[:_LEADING_PICTURES]),
    ]
    if report.solution is not None:
        sections.append(fit_tables.rates(report))
    sections += fit_tables.subgroups(report)
    sections.append(fit_tables.data(report, steps))
    if report.tuning is not None:
        sections.append(fit_tables.candidates(report))
    if report.rule is not None:
        sections.append(fit_tables.whole_rule(report, report.rule))
    elif report.weights:
        sections.append(fit_tables.weights(report, _WEIGHTS_IN_FULL))
    sections.append(Gallery(pictures[_LEADING_PICTURES:], title="More pictures"))
    return Document(
        title=_title(report),
        verdict=verdict(report),
        is_good=is_good(report),
        sections=sections,
        versions=versions(["scikit-learn"]),
        command=command,
        caveat=caveat(report),
    )


def saving_notes(model: Any, name: str) -> list[Note]:
    """What to know before sharing the file of this ``name``, in which the model is saved."""
    kept = getattr(innermost(model), "support_vectors_", None)
    if kept is None or 0 in kept.shape:
        return []
    return [
        Note(
            f"{name} holds {kept.shape[0]:,} of the training rows, which a kernel needs to score "
            "new ones. Guard it as you would the data."
        )
    ]


def _title(report: FitReport) -> str:
    return f"Margin classifier: {report.source}"


def to_json(report: FitReport, wording: Wording) -> str:
    """One object, with the same keys whatever the outcome."""
    worst_case = report.bounds if report.promise == "worst case" else (None, None)
    weights = [
        {"column": each.column, "value": each.value, "weight": each.weight}
        for each in report.weights
    ]
    content = {
        "status": report.status,
        "promise": report.promise,
        "message": verdict(report).words(wording),
        "rows": sum(report.class_sizes),
        "dropped_rows": report.fit.data.dropped,
        "features": len(report.names),
        "feature_names": list(report.names),
        "max_features": report.max_features,
        "chosen": report.chosen,
        "gap": None if report.solution is None else report.solution.gap,
        "positive": report.labels[Side.POSITIVE],
        "negative": report.labels[Side.NEGATIVE],
        "max_fnr": report.tolerated[Side.POSITIVE],
        "max_fpr": report.tolerated[Side.NEGATIVE],
        "t": None if report.solution is None else report.solution.t,
        "w": report.w,
        "weights": weights or None,
        "b": report.b,
        "thresholds": None if report.b is None else [report.b, report.b + report.zone_width],
        "worst_case_fnr": worst_case[Side.POSITIVE],
        "worst_case_fpr": worst_case[Side.NEGATIVE],
        **(report.practice._asdict() if report.practice else dict.fromkeys(Practice._fields)),
        "cross_validation": _cross_validation(report),
        "certificate": _certificate(report),
        "tuning": _tuning(report),
        "subgroups": _subgroups(report),
    }
    return json.dumps(content, indent=2, allow_nan=False)


def _cross_validation(report: FitReport) -> dict[str, Any] | None:
    validation = report.validation
    if validation is None:
        return None
    measured = report.measured
    return {
        "folds": validation.folds,
        **asdict(validation.counts),
        "failed": validation.failed,
        "fnr": None if measured is None else measured.fnr,
        "fpr": None if measured is None else measured.fpr,
    }


def _certificate(report: FitReport) -> dict[str, Any] | None:
    if report.certificate is None:
        return None
    content = asdict(report.certificate)
    del content["subgroups"]  # They are listed with each subgroup's other figures.
    return content


def _tuning(report: FitReport) -> dict[str, Any] | None:
    if report.tuning is None:
        return None
    return {
        "best_params": report.tuning.best._asdict(),
        "candidates": report.candidates,
        "passed_over": _passed_over(report.tuning.passed_over),
        "rows": int(report.tuning.results["n_rows"][0]),
    }


def _passed_over(best: PassedOver | None) -> dict[str, Any] | None:
    if best is None:
        return None
    return {"params": best.candidate._asdict(), "gain": best.gain, "standard_error": best.noise}


def _subgroups(report: FitReport) -> dict[str, Any] | None:
    if report.subgroup is None:
        return None
    remedies = report.conflict.remedies if report.conflict else []
    return {
        "column": report.subgroup,
        "fnr": _subgroup_figures(report.subgroups, Side.POSITIVE),
        "fpr": _subgroup_figures(report.subgroups, Side.NEGATIVE),
        "would_work": [{"max_fnr": fnr, "max_fpr": fpr} for fnr, fpr in remedies],
    }


def _subgroup_figures(records: Sequence[SubgroupRate], side: Side) -> list[dict[str, Any]]:
    return [
        {
            "subgroup": each.stratum.subgroup,
            "rows": each.rows,
            "tolerated": each.tolerated,
            "bound": each.bound,
            "binds": each.binds,
            "sensitivity": each.sensitivity,
            "errors": each.errors,
            "tested": each.tested,
        }
        for each in records
        if each.stratum.side == side
    ]
