"""The tables of a report, whatever its format."""

from collections.abc import Sequence

from socp_margin._util.text import count_of, some_of
from socp_margin.comparison.setup import Setup
from socp_margin.comparison.summary import (
    PENALTY,
    SHIFT,
    declined_problems,
    shown_time,
    summarise,
    summary_cells,
)
from socp_margin.comparison.verdict import (
    ABSTAINING,
    VERIFIED,
    Row,
    answer_of,
    answers_in,
    backends_that_ran,
    by_problem,
    is_claimed,
    reference,
)
from socp_margin.report.document import TableSection

# Up to this many problems get a table each. More would be too long to read, and share one table.
_FEW_PROBLEMS = 3
# The heading and the format of each field of a row. Times have a format of their own.
_COLUMNS = {
    "backend": ("backend", ""),
    "status": ("status", ""),
    "claim": ("claim", ""),
    "t": ("t", ".10g"),
    "w_difference": ("w diff", ".0e"),
    "b_difference": ("b diff", ".0e"),
    "objective": ("objective", ".10g"),
    "objective_difference": ("diff", ".0e"),
    "bound": ("bound", ".10g"),
    "violation": ("violation", ".0e"),
    "gap": ("gap", ".0e"),
    "iterations": ("iterations", ""),
    "seconds": ("seconds", ""),
    "solver_seconds": ("solver", ""),
    "modelling_seconds": ("model", ""),
    "checking_seconds": ("check", ""),
}
_OF_CLASSIFIERS = ("t", "w_difference", "b_difference")
_OF_PROGRAMS = ("objective", "objective_difference")
_OF_INTEGERS = ("claim", "bound")
_UNVERIFIED = "The claim and the bound are the solver's own, and are not verified."
KEY = (
    "A margin problem's objective t is ‖w‖. With an L1 norm, blocks or max_features, w need not "
    "be unique, and only the objective is compared. Differences are relative, from the "
    "answer with the smallest gap. The gap is the objective's relative error, by a check that does "
    "not trust the solver. The violation is how far a constraint is missed. The seconds are spent "
    "in the solver, in building its model, and in conditioning and checking."
)


def is_long(rows: Sequence[Row]) -> bool:
    """Whether the ``overview`` should stand in for the ``details``."""
    return len(by_problem(rows)) > _FEW_PROBLEMS


def summary_table(rows: Sequence[Row], setup: Setup) -> TableSection:
    """Each backend's standing, and how it is reckoned."""
    runs = "one run" if setup.repeats == 1 else f"the median of {setup.repeats} runs"
    notes = [
        "Refused counts the problems where the check refused the solver's first claim. A retry "
        "may then be verified.",
        f"Seconds, and the solver's own part, are geometric means shifted by {SHIFT:g} s, of "
        f"{runs} on each problem.",
    ]
    if declined := declined_problems(rows):
        shared = len(by_problem(rows)) - len(declined)
        timed = (
            f"Times are compared on the {count_of(shared, 'problem')} that no backend declined."
            if shared
            else "Some backend declined each problem, so none has times to compare."
        )
        notes.append(f"Verified is a share of the problems that the backend took. {timed}")
    summary = summarise(rows, setup.time_limit)
    if any(each.claimed for each in summary.values()):
        notes.append(
            "Claimed is the share that an integer solver says it finished. Its points are checked, "
            "but its word that there is no better one, or none at all, is not. Those runs are "
            "timed as verified ones are."
        )
    if any(0 < round(each.verified + each.claimed, 9) < 1 for each in summary.values()):
        limit = f", the limit of {setup.time_limit:g} s," if setup.time_limit else ""
        notes.append(
            f"An unverified run counts as the longest of its own time{limit} and {PENALTY} times "
            "the problem's slowest verified run."
        )
    for label, setting in setup.settings.items():
        if setting.startswith(f"{label} with "):
            notes.append(f"{label} has {setting.removeprefix(f'{label} with ')}.")
        else:
            notes.append(f"{label} is {setting}.")
    title = f"Summary of {count_of(len(by_problem(rows)), 'problem')}"
    return TableSection(title, summary_cells(summary), notes)


def overview(rows: Sequence[Row]) -> TableSection:
    """A line for each problem: its answer, and each backend's time or why it has none."""
    ran = backends_that_ran(rows)
    shown = [row for row in rows if row.backend in ran] or rows
    labels = list(dict.fromkeys(row.backend for row in shown))
    cells = [["problem", "answer", *labels]]
    for name, group in by_problem(shown).items():
        times = {
            row.backend: shown_time(row.seconds) if answer_of(row) else row.status for row in group
        }
        # In a joined comparison, a backend may have no row for this problem.
        cells.append([name, _answer(group), *(times.get(label, "-") for label in labels)])
    answer = "an answer" if any(map(is_claimed, rows)) else "a verified answer"
    return TableSection(f"Seconds to {answer}", cells, _grouped_notes(rows, len(cells) - 1))


def details(rows: Sequence[Row]) -> list[TableSection]:
    """A table of all the figures for each problem."""
    any_planes = any(row.w_difference is not None for row in rows)
    tables = []
    for name, group in by_problem(rows).items():
        # A problem with no answer at all takes the columns of the classifiers, if there are any.
        by_objective = any(row.objective is not None and row.w_difference is None for row in group)
        unused = _OF_PROGRAMS if any_planes and not by_objective else _OF_CLASSIFIERS
        notes = [row.note for row in group if row.note]
        fields = [field for field in _COLUMNS if field not in unused]
        if any(row.integer for row in group):
            notes.insert(0, _UNVERIFIED)
        else:
            fields = [field for field in fields if field not in _OF_INTEGERS]
        cells = [[_COLUMNS[field][0] for field in fields]]
        cells += [[_cell(row, field) for field in fields] for row in group]
        tables.append(TableSection(name, cells, notes))
    return tables


def _grouped_notes(rows: Sequence[Row], problems: int) -> list[str]:
    """One note for each backend and way of ending without an answer, with failures first."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(rows, key=lambda row: row.status in ABSTAINING):
        if row.note:
            groups.setdefault((row.backend, row.status), []).append(row)
    notes = []
    for first, *others in groups.values():
        if all(row.note == first.note for row in others):
            names = [row.problem for row in (first, *others)]
            where = "Every problem" if len(names) == problems else some_of(names)
        else:
            where = f"{first.problem}, and likewise {len(others)} more"
        notes.append(f"{where}: {first.note}")
    return notes


def _answer(rows: list[Row]) -> str:
    answers = answers_in(rows)
    if len(answers) != 1:
        return "conflicting" if answers else "unknown"
    answer = answers.pop()
    if answer == "optimal" and (best := reference([row for row in rows if answer_of(row)])):
        answer = f"{best.objective:.7g}"
    return answer if any(row.status in VERIFIED for row in rows) else f"{answer} (claimed)"


def _cell(row: Row, field: str) -> str:
    value = getattr(row, field)
    if value is None:
        return "-"
    if field.endswith("seconds"):
        return shown_time(value)
    _, number_format = _COLUMNS[field]
    return "0" if value == 0 else format(value, number_format)
