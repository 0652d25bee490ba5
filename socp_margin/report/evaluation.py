"""An evaluation as text, as JSON and as a page."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from socp_margin._util.versions import versions
from socp_margin.evaluation import result as evaluation
from socp_margin.evaluation.result import ErrorCounts
from socp_margin.report.page import Picture, Table, picture, render
from socp_margin.report.wording import members, sentence
from socp_margin.workflows.evaluate import TableEvaluation

_FATES = ("missed", "given a false alarm")
_COUNTS = ("n_positive", "n_negative", "false_negatives", "false_positives")


def to_text(found: TableEvaluation) -> str:
    """The answer in people, then the rates and the verdict."""
    return "\n".join([*_in_people(found), "", str(found.result)])


def to_json(found: TableEvaluation) -> str:
    """One object, with the same keys whatever the outcome. What is unknown is null."""
    result = found.result
    tests = evaluation.flagged(result) + evaluation.stated_tests(result)
    above = {(test.subgroup, test.side) for test in tests if test.exceeded and test.divided}
    content = {
        "broken": result.broken,
        "message": " ".join([evaluation.verdict(result), *evaluation.remarks(result)]),
        "rows": result.n_positive + result.n_negative,
        "dropped_rows": found.dropped,
        "positive": found.labels[0],
        "negative": found.labels[1],
        "confidence": result.confidence,
        "max_fnr": result.max_fnr,
        "max_fpr": result.max_fpr,
        **_figures(result),
        "subgroups": [
            {"subgroup": name, **_figures(counts)}
            | {"fnr_exceeded": (name, 0) in above, "fpr_exceeded": (name, 1) in above}
            for name, counts in result.subgroups.items()
        ],
    }
    return json.dumps(content, indent=2, allow_nan=False)


def to_html(found: TableEvaluation, name: str, notes: Sequence[str], command: str) -> str:
    """A page for a reviewer, on the table of this ``name``."""
    result = found.result
    method = (
        "The intervals are exact (Clopper-Pearson), and take the rows to be independent and new to "
        "the model. Precision is the share of alarms that were right, and changes with how common "
        "the positives are."
    )
    tables = [Table("Rates", evaluation.rate_rows(result), [method])]
    if result.subgroups:
        caution = (
            "Each interval holds on its own. A subgroup is said to be above a stated rate only "
            "after allowing for how many were tested."
        )
        tables.append(Table("By subgroup", evaluation.subgroup_rows(result), [caution]))
    data = [["", "label", "rows"]]
    for side, label, (_, rows) in zip(
        ("positive", "negative"), found.labels, evaluation.sides_of(result), strict=True
    ):
        data.append([side, str(label), f"{rows:,}"])
    warnings = [note for note in notes if note.startswith("Warning")]
    done = [note for note in notes if note not in warnings]
    whole = [] if found.dropped else ["No row was dropped for a missing cell."]
    tables.append(Table("What was done to the data", data, done + whole))
    return render(
        f"The model, checked on {name}",
        " ".join([*_in_people(found), evaluation.verdict(result)]),
        not result.broken,
        [*warnings, *evaluation.remarks(result)],
        tables,
        [],
        versions(["scikit-learn"]),
        command,
        leading=list(_pictures(found)),
    )


def _in_people(found: TableEvaluation) -> Iterator[str]:
    """Each measured rate as a count in 1,000, or in more if it is small."""
    result = found.result
    for side, (errors, rows) in enumerate(evaluation.sides_of(result)):
        if rows:
            low, high = evaluation.interval(errors, rows, result.confidence)
            base = 10 ** max(3, math.ceil(math.log10(5 / (errors / rows or high))))
            count = f"{round(base * errors / rows):,}" if errors else "none"
            yield sentence(
                f"of every {base:,} {members(found.labels[side])}, {count} were "
                f"{_FATES[side]}; the true number is between {math.floor(base * low):,} and "
                f"{math.ceil(base * high):,}, with {result.confidence:.0%} confidence"
            )


def _pictures(found: TableEvaluation) -> Iterator[Picture]:
    from socp_margin.plots.charts import scores
    from socp_margin.plots.tradeoff import tradeoff

    result, held = found.result, found.held
    if not (result.n_positive and result.n_negative):
        return
    drawn = sum(map(len, held))
    some = f" From a sample of {drawn:,} rows." * (drawn < result.n_positive + result.n_negative)
    draw = partial(tradeoff, confidence=result.confidence, stated=(result.max_fnr, result.max_fpr))
    yield picture(f"What each threshold would give on these rows.{some}", draw, held)
    caption = f"Scores: a row right of the line is called positive.{some}"
    yield picture(caption, scores, held, found.labels)


def _figures(counts: ErrorCounts) -> dict[str, Any]:
    figures = {name: getattr(counts, name) for name in _COUNTS}
    for name in ("fnr", "fpr", "precision"):
        figures[name] = None if math.isnan(rate := getattr(counts, name)) else rate
    figures["fnr_interval"] = counts.fnr_interval if counts.n_positive else None
    figures["fpr_interval"] = counts.fpr_interval if counts.n_negative else None
    return figures
