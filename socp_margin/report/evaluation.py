"""An evaluation as a short document for the terminal, a full one for a page, and JSON."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from socp_margin._util.versions import versions
from socp_margin.data.labels import Side
from socp_margin.evaluation import result as evaluation
from socp_margin.evaluation.result import MeasuredRates, RateTest
from socp_margin.margin.strata import SIDES, Stratum
from socp_margin.notes import Note, Wording
from socp_margin.report.document import Document, Gallery, Picture, Remarks, Section, TableSection
from socp_margin.report.drawing import picture
from socp_margin.report.practice import false_alarm_caveat, referred_sentence
from socp_margin.report.wording import (
    SMALLEST_ROUNDED_COUNT,
    ZONE_ON_THE_CURVE,
    how_to_read_scores,
    rows_labelled,
    sentence,
)
from socp_margin.workflows.evaluate import TableEvaluation

_FATES = ("missed", "given a false alarm")
_ON_THE_INTERVALS = (
    "The intervals are exact (Clopper-Pearson), and take the rows to be independent and new to "
    "the model. Precision is the share of alarms that were right, and changes with how common "
    "the positives are."
)
_ON_THE_SUBGROUPS = (
    "Each interval holds on its own. A subgroup is said to be above a stated rate only "
    "after allowing for how many were tested."
)


def brief(found: TableEvaluation) -> Document:
    """The answer as natural frequencies, then the rates and what they show."""
    result = found.result
    sections: list[Section] = [TableSection("", evaluation.rate_rows(result))]
    if result.subgroups:
        sections.append(TableSection("", evaluation.subgroup_rows(result)))
    sections.append(Remarks([Note(evaluation.verdict(result)), *evaluation.remarks(result)]))
    return Document(
        title="The model, checked",
        verdict="\n".join(_natural_frequencies(found)),
        is_good=not result.broken,
        sections=sections,
    )


def full(found: TableEvaluation, name: str, notes: Sequence[Note], command: str) -> Document:
    """Everything that a reviewer needs about the table of this ``name``."""
    result = found.result
    warnings = [note for note in notes if note.is_warning]
    sections: list[Section] = [
        Remarks([*warnings, *evaluation.remarks(result)]),
        Gallery(list(_pictures(found))),
        TableSection("Rates", evaluation.rate_rows(result), [_ON_THE_INTERVALS]),
    ]
    if result.subgroups:
        sections.append(
            TableSection("By subgroup", evaluation.subgroup_rows(result), [_ON_THE_SUBGROUPS])
        )
    sections.append(_data(found, notes))
    return Document(
        title=f"The model, checked on {name}",
        verdict=" ".join([*_natural_frequencies(found), evaluation.verdict(result)]),
        is_good=not result.broken,
        sections=sections,
        versions=versions(["scikit-learn"]),
        command=command,
        caveat=false_alarm_caveat(result.precision) if result.n_positive else "",
    )


def _natural_frequencies(found: TableEvaluation) -> Iterator[str]:
    """Each measured rate as a count in 1,000, or in more if it is small, and any referrals."""
    result = found.result
    for side in Side:
        errors, rows = result.errors(side), result.rows(side)
        if not rows:
            continue
        low, high = result.fnr_interval if side == Side.POSITIVE else result.fpr_interval
        scale = errors / rows if errors else high
        base = max(1000, 10 ** math.ceil(math.log10(SMALLEST_ROUNDED_COUNT / scale)))
        count = f"{round(base * errors / rows):,}" if errors else "none"
        yield sentence(
            f"of every {base:,} {rows_labelled(found.labels[side])}, {count} were "
            f"{_FATES[side]}; the true number is between {math.floor(base * low):,} and "
            f"{math.ceil(base * high):,}, with {result.confidence:.0%} confidence"
        )
    if result.has_zone and (result.n_positive or result.n_negative):
        yield referred_sentence(result.referred, result.referred_interval)


def _data(found: TableEvaluation, notes: Sequence[Note]) -> TableSection:
    rows = [["", "label", "rows"]]
    for side in Side:
        rows.append([SIDES[side], str(found.labels[side]), f"{found.result.rows(side):,}"])
    steps = [note.message for note in notes if not note.is_warning]
    if not found.dropped:
        steps.append("No row was dropped for a missing cell.")
    return TableSection("What was done to the data", rows, steps)


def _pictures(found: TableEvaluation) -> Iterator[Picture]:
    from socp_margin.plots.charts import scores
    from socp_margin.plots.tradeoff import tradeoff

    result = found.result
    if not (result.n_positive and result.n_negative):
        return
    sampled = sum(map(len, found.held))
    source = ""
    if sampled < result.n_positive + result.n_negative:
        source = f" From a sample of {sampled:,} rows."
    draw = partial(tradeoff, confidence=result.confidence, stated=(result.max_fnr, result.max_fpr))
    zone = f" {ZONE_ON_THE_CURVE}" if result.has_zone else ""
    yield picture(f"What each threshold would give on these rows.{zone}{source}", draw, found.held)
    caption = f"The scores. {how_to_read_scores(has_zone=result.has_zone)}{source}"
    yield picture(caption, scores, found.held, found.labels)


def to_json(found: TableEvaluation, wording: Wording) -> str:
    """One object, with the same keys whatever the outcome. What is unknown is null."""
    result = found.result
    tests = evaluation.flagged(result) + evaluation.stated_tests(result)
    exceeded = {test.stratum for test in tests if test.exceeded}
    subgroups = [
        {
            "subgroup": name,
            **_figures(rates),
            "fnr_exceeded": Stratum(Side.POSITIVE, divided=True, subgroup=name) in exceeded,
            "fpr_exceeded": Stratum(Side.NEGATIVE, divided=True, subgroup=name) in exceeded,
        }
        for name, rates in result.subgroups.items()
    ]
    remarks = [note.words(wording) for note in evaluation.remarks(result)]
    content = {
        "broken": result.broken,
        "message": " ".join([evaluation.verdict(result), *remarks]),
        "rows": result.n_positive + result.n_negative,
        "dropped_rows": found.dropped,
        "positive": found.labels[Side.POSITIVE],
        "negative": found.labels[Side.NEGATIVE],
        "confidence": result.confidence,
        "max_fnr": result.max_fnr,
        "max_fpr": result.max_fpr,
        **_figures(result),
        "subgroups": subgroups,
        "subgroups_checked": not any(result.unchecked),
        "tests": [_test_figures(test) for test in evaluation.stated_tests(result)],
    }
    return json.dumps(content, indent=2, allow_nan=False)


def _test_figures(test: RateTest) -> dict[str, Any]:
    """The one-sided bounds behind a verdict. The subgroup is null for a test of all the rows."""
    return {
        "rate": "fnr" if test.stratum.side == Side.POSITIVE else "fpr",
        "subgroup": test.stratum.subgroup,
        "stated": test.stated,
        "confidence": 1 - test.risk,
        "lower_bound": test.least if test.rows else None,
        "upper_bound": test.most if test.rows else None,
        "met": test.met,
        "exceeded": test.exceeded,
    }


def _figures(rates: MeasuredRates) -> dict[str, Any]:
    has_rows = rates.n_positive or rates.n_negative
    return {
        "n_positive": rates.n_positive,
        "n_negative": rates.n_negative,
        "false_negatives": rates.false_negatives,
        "false_positives": rates.false_positives,
        "fnr": rates.fnr if rates.n_positive else None,
        "fpr": rates.fpr if rates.n_negative else None,
        "precision": None if math.isnan(rates.precision) else rates.precision,
        "fnr_interval": rates.fnr_interval if rates.n_positive else None,
        "fpr_interval": rates.fpr_interval if rates.n_negative else None,
        "referred_positives": rates.referred_positives,
        "referred_negatives": rates.referred_negatives,
        "referred": rates.referred if has_rows else None,
        "referred_interval": rates.referred_interval if has_rows else None,
    }
