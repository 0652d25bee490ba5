"""How an estimator searches for the best ``max_features`` columns, and says that it gave up."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from socp_margin._util.numbers import at_most
from socp_margin._util.progress import Progress, lines
from socp_margin._util.text import count_of
from socp_margin.margin.solution import Solution
from socp_margin.notes import Message, Setting

# The budget counts nodes and not seconds, so that the same rows always give the same model.
MAX_NODES = 5000


class Search(NamedTuple):
    """A label of each feature's column, if some share one, and where the search shows progress."""

    feature_columns: Sequence[Hashable] | None = None
    progress: Progress = lines


def unfinished(solution: Solution) -> Message:
    """What is known of a classifier whose columns were the best found within the budget."""
    lower, upper = solution.distance_bounds
    return Message(
        "The search for the best {columns} stopped after {nodes}. The classifier meets its rates, "
        "but other columns may give a wider margin: the gap is at most {gap}. A smaller {setting}, "
        "or fewer columns to choose from, makes the search shorter.",
        columns=count_of(solution.problem.conditions.max_features or 0, "column"),
        nodes=count_of(solution.iterations or 0, "node"),
        gap=at_most(1 - lower / upper),
        setting=Setting("max_features"),
    )
