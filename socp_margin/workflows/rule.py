"""A short linear classifier as a rule that someone can apply by hand."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array, Indices, Mask
from socp_margin.evaluation.decisions import CLEARED, FLAGGED, decisions
from socp_margin.workflows.fit import TableFit
from socp_margin.workflows.weights import Weight

# A rule is short if it has few lines, or few columns and not too many categories.
_FEW_LINES = 25
_FEW_COLUMNS = 10
_MOST_LINES = 1000
# Rounding may move a total, or a threshold, by this share of the totals' standard deviation.
_ROUNDING = 1e-3
# A line that adds less than this share of that allowance is the solver's rounding error.
_NOISE = 1e-9
# The last is enough to write any float exactly.
_DIGITS = range(3, 18)
# A median may be the mean of two cells, and the last digits of that are rounding error.
_MEDIAN_DIGITS = 15
# The rule is tried on as many rows as hold this many of its terms, which keeps memory constant.
_MOST_TERMS = 2**20


class Rule(NamedTuple):
    """The ``lines``, with rounded weights, and the ``thresholds`` that their total must exceed.

    There are two thresholds if rows between them are referred. The rule was tried on so many
    ``rows``, and gave another answer than the model on ``differing`` of them. ``medians`` stand
    in for missing numbers in the columns that had none in training, if the model fills gaps.
    """

    lines: list[Weight]
    thresholds: list[float]
    rows: int
    differing: int
    medians: dict[str, float]


def is_short(weights: Sequence[Weight]) -> bool:
    """Whether these weights are few enough to be applied by hand."""
    columns = {each.column for each in weights}
    return 0 < len(weights) <= (_MOST_LINES if len(columns) <= _FEW_COLUMNS else _FEW_LINES)


def rule_of(fit: TableFit, weights: Sequence[Weight], thresholds: Sequence[float]) -> Rule:
    """The rule with the fewest digits that decide the table's rows as the model does.

    The ``weights`` and ``thresholds`` are exact, and in the file's units. No fixed number of digits
    would do: a column may vary only in its last ones, and a threshold often lies beside a row.
    """
    lines = _strongest_first(weights)
    terms, decided = _tried(fit, lines)
    above = [decided != CLEARED, decided == FLAGGED][: len(thresholds)]
    exact = terms @ [each.weight for each in lines]
    slack = _ROUNDING * float(exact.std())
    # A line that no sampled row has may still be true of others, so its term is taken to be 1.
    sizes = np.where(terms.any(axis=0), np.abs(terms).max(axis=0), 1.0)
    matters = sizes * [abs(each.weight) for each in lines] >= _NOISE * slack
    lines, terms = list(compress(lines, matters)), terms[:, matters]
    for digits in _DIGITS:
        rounded = [each._replace(weight=_rounded(each.weight, digits)) for each in lines]
        totals = terms @ [each.weight for each in rounded]
        cuts = [
            _threshold_near(threshold, slack, totals, mask)
            for threshold, mask in zip(thresholds, above, strict=True)
        ]
        differing = int((np.less.outer(cuts, totals) != above).any(axis=0).sum())
        if not differing and np.abs(totals - exact).max() <= slack:
            break
    return Rule(rounded, cuts, len(totals), differing, _medians(fit, lines))


def _strongest_first(weights: Sequence[Weight]) -> list[Weight]:
    """The weights, with those of each column together."""
    strength = dict.fromkeys((each.column for each in weights), 0.0)
    for each in weights:
        strength[each.column] += each.effect**2
    return sorted(weights, key=lambda each: (-strength[each.column], each.column))


def _medians(fit: TableFit, lines: Sequence[Weight]) -> dict[str, float]:
    """What the model puts for a missing number, in the columns that have no line for one."""
    encoder = fit.trained.encoder if fit.trained else None
    if encoder is None or encoder.imputer_ is None:
        return {}
    numbers = [column for column in encoder.columns_ if column.kind == "number"]
    medians = zip(numbers, encoder.imputer_.statistics_.tolist(), strict=True)
    fills = {column.name: median for column, median in medians if not column.gaps}
    used = (each.column for each in lines if each.column in fills)
    return {name: _rounded(fills[name], _MEDIAN_DIGITS) for name in used}


def _tried(fit: TableFit, lines: Sequence[Weight]) -> tuple[Array, Indices]:
    """For some rows, what each weight multiplies, and what the model decides."""
    rows = fit.data.rows.sample(_MOST_TERMS // len(lines))
    places = [fit.data.names.index(each.column) for each in lines]
    terms, decided = [], []
    for X, _ in rows.read():
        cells = np.asarray(dense(X[:, places]), dtype=float)
        for k, (each, place) in enumerate(zip(lines, places, strict=True)):
            levels = rows.schema[place].levels if rows.schema else ()
            cells[:, k] = _term(cells[:, k], each.value, levels)
        terms.append(cells)
        decided.append(decisions(fit.model, fit.model.decision_function(X)))
    return np.concatenate(terms), np.concatenate(decided)


def _term(cells: Array, value: str | None, levels: Sequence[str]) -> Any:
    if value is None:
        return np.nan_to_num(cells)
    return cells == levels.index(value) if levels else np.isnan(cells)


def _threshold_near(exact: float, slack: float, totals: Array, above: Mask) -> float:
    """A short number near the exact threshold that parts these totals, with room on each side."""
    low = float(totals[~above].max(initial=exact - slack))
    high = float(totals[above].min(initial=exact + slack))
    middle, room = (low + high) / 2, (high - low) / 4
    candidates = (_rounded(middle, digits) for digits in _DIGITS)
    return next((each for each in candidates if abs(each - middle) < room), exact)


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
