"""What stands in the way of a fit, and one refusal that says it all."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from socp_margin.errors import InputError
from socp_margin.notes import Joined, Message, Setting, Text
from socp_margin.tables.table import Table

_LISTED = 20  # More faults than these are only counted, but their settings are still given.


class Fault(NamedTuple):
    """Something wrong with a table, and the ``settings`` that get past it, if any do."""

    text: Text
    settings: Sequence[Setting] = ()


def refusal(table: Table, faults: Sequence[Fault]) -> InputError:
    """An error with a line for each fault. Its last line has all their settings, ready to paste."""
    lines = [fault.text for fault in faults[:_LISTED]]
    if len(faults) > _LISTED:
        lines.append(f"There are {len(faults) - _LISTED:,} more.")
    if len(faults) > 1:
        heading = f"{table.name} cannot be used as it is."
        lines = [heading, *(Message("- {line}", line=line) for line in lines)]
    if settings := dict.fromkeys(setting for fault in faults for setting in fault.settings):
        is_enough = all(fault.settings for fault in faults)
        opening = "To go on, add:" if is_enough else "For the rest, add:"
        lines.append(Joined([opening, *settings]))
    return InputError(Joined(lines, "\n"))


def for_each_column(table: Table, setting: str, columns: Collection[int]) -> list[Setting]:
    """The setting for each column, by its name where that is safe to paste, or its position."""
    uses = Counter(table.names)
    settings = []
    for j in columns:
        name = table.names[j]
        by_name = table.has_header and uses[name] == 1 and name.isprintable() and name[0] != "-"
        settings.append(Setting(setting, name if by_name else j + 1))
    return settings
