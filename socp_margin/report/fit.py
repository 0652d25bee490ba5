"""The outcome of a fit as text, JSON and a page."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from socp_margin._util.text import as_text
from socp_margin._util.versions import versions
from socp_margin.report import fit_tables, page
from socp_margin.report.outcome import FitReport
from socp_margin.report.verdict import is_good, remarks, verdict

_WEIGHTS_IN_TEXT, _WEIGHTS_ON_A_PAGE = 8, 25
_SUBGROUPS_IN_TEXT, _LEADING_PICTURES = 20, 2


def to_text(fit: FitReport) -> str:
    """The verdict of a fit that gave a classifier, its rates, and the strongest weights."""
    tables = [fit_tables.rates(fit), *fit_tables.subgroups(fit, _SUBGROUPS_IN_TEXT)]
    if fit.weights:
        tables.append(fit_tables.weights(fit, _WEIGHTS_IN_TEXT))
    shown = ("\n".join([as_text(table.rows), *table.notes]) for table in tables)
    answer = verdict(fit).replace(". This is ", ".\nThis is ", 1)
    closing = "\n".join([fit_tables.summary(fit), *remarks(fit)])
    return "\n\n".join([answer, *shown, closing])


def to_json(fit: FitReport) -> str:
    """One object, with the same keys whatever the outcome."""
    validation = fit.validation
    worst = fit.bounds if fit.promise == "worst case" else (None, None)
    measured = dict(
        zip(("fnr", "fpr"), (validation and validation.rates) or (None, None), strict=True)
    )
    counts = asdict(validation) if validation else {}
    counts.pop("subgroups", None)  # they are listed with each subgroup's other figures
    content = {
        "status": fit.status,
        "promise": fit.promise,
        "message": verdict(fit),
        "rows": sum(fit.counts),
        "dropped_rows": fit.dropped,
        "features": len(fit.names),
        "feature_names": list(fit.names),
        "positive": fit.labels[0],
        "negative": fit.labels[1],
        "max_fnr": fit.tolerated[0],
        "max_fpr": fit.tolerated[1],
        "t": fit.solution and fit.solution.t,
        "w": fit.w,
        "weights": [{"column": w.column, "value": w.value, "weight": w.weight} for w in fit.weights]
        or None,
        "b": fit.b,
        "worst_case_fnr": worst[0],
        "worst_case_fpr": worst[1],
        "cross_validation": validation and counts | measured,
        "certificate": _certificate(fit),
        "tuning": _tuning(fit),
        "subgroups": _subgroups(fit),
    }
    return json.dumps(content, indent=2, allow_nan=False)


def to_html(
    fit: FitReport, notes: Sequence[str], pictures: Sequence[page.Picture], command: str
) -> str:
    """One self-contained page. Of the ``notes`` on the run, the warnings follow the verdict."""
    warnings = [note for note in notes if note.startswith("Warning: ")]
    tables = [fit_tables.rates(fit)] if fit.solution is not None else []
    tables += fit_tables.subgroups(fit)
    tables.append(fit_tables.data(fit, [note for note in notes if note not in warnings]))
    if fit.tuning is not None:
        tables.append(fit_tables.candidates(fit))
    if fit.weights:
        tables.append(fit_tables.weights(fit, _WEIGHTS_ON_A_PAGE))
    return page.render(
        f"Margin classifier: {fit.source}",
        verdict(fit),
        is_good(fit),
        [*warnings, *remarks(fit)],
        tables,
        pictures[_LEADING_PICTURES:],
        versions(["scikit-learn"]),
        command,
        leading=pictures[:_LEADING_PICTURES],
    )


def _certificate(fit: FitReport) -> dict[str, Any] | None:
    if fit.certificate is None:
        return None
    return {key: value for key, value in asdict(fit.certificate).items() if key != "subgroups"}


def _subgroups(fit: FitReport) -> dict[str, Any] | None:
    if fit.subgroup is None:
        return None
    content: dict[str, Any] = {"column": fit.subgroup, "fnr": [], "fpr": []}
    for each in fit.subgroups:
        record = each._asdict()
        content[("fnr", "fpr")[record.pop("side")]].append(record)
    remedies = fit.conflict.remedies if fit.conflict else []
    return content | {"would_work": [{"max_fnr": fnr, "max_fpr": fpr} for fnr, fpr in remedies]}


def _tuning(fit: FitReport) -> dict[str, Any] | None:
    if fit.tuning is None:
        return None
    return {
        "best_params": fit.tuning.best._asdict(),
        "candidates": fit.candidates,
        "rows": int(fit.tuning.results["n_rows"][0]),
    }
