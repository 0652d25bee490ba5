"""The parts that a user gives a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from socp_margin._util.text import count_of, first_few
from socp_margin.errors import InputError
from socp_margin.tables.messages import message
from socp_margin.tables.table import Table

SUBGROUP_IS_LABEL = message("{SUBGROUP} names the label column. Name another, such as a site.")
_LISTED_COLUMNS = 40
_LABEL_NAMES = ("class", "label", "target", "outcome", "diagnosis", "y")


@dataclass(frozen=True)
class Roles:
    """The columns that have a part to play, each by its name or position, and the rule for gaps.

    Without a ``label``, it is the column that the file's format makes one.
    """

    label: str | None
    positives: Sequence[str] = ()
    one_vs_rest: bool = False
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    impute: bool = False
    drop_missing: bool = False
    group: str | None = None
    subgroup: str | None = None

    def lacks_label(self, table: Table) -> bool:
        """Whether neither the user nor the file says which column holds the classes."""
        return not self.label and table.default_label is None

    def find_label(self, table: Table) -> int:
        """The label's position. If it is lacking, this is a guess for the refusal to suggest."""
        if self.label:
            return table.find(self.label, "label")
        if table.default_label is not None:
            return table.default_label
        taken = {*self.ignore, *self.categorical, self.group, self.subgroup}
        free = [j for j in table.columns if taken.isdisjoint((table.names[j], str(j + 1)))]
        named = [j for j in free if table.names[j].lower() in _LABEL_NAMES]
        return (named or free or table.columns)[-1]

    def locate(self, table: Table) -> tuple[int, int | None, int | None]:
        """The positions of the label, the group and the subgroup, which must all differ."""
        label = self.find_label(table)
        group = None if self.group is None else table.find(self.group, "groups")
        if group == label:
            raise InputError(
                message("{GROUP} names the label column. Name the column of subjects.")
            )
        subgroup = None if self.subgroup is None else table.find(self.subgroup, "subgroups")
        if subgroup == label:
            raise InputError(SUBGROUP_IS_LABEL)
        if subgroup is not None and subgroup == group:
            raise InputError(
                message(
                    "{GROUP} and {SUBGROUP} name the same column. A subject stays on one side of "
                    "each split, but a subgroup needs rows on both. Leave one of the two out."
                )
            )
        return label, group, subgroup

    def leave_out_ignored(self, table: Table, label: int) -> set[int]:
        """The positions of the ignored columns, which no name finds afterwards."""
        ignored = table.leave_out(self.ignore)
        if label in ignored:
            template = "{IGNORE} names the label column, {label}. Leave that flag out."
            raise InputError(message(template, label=self.label or label + 1))
        return ignored


def note_columns(table: Table, template: str, names: Sequence[str], noun: str = "column") -> None:
    """Say what became of these columns, if there are any. The template has a place for a count."""
    if names:
        what = template.format(count_of(len(names), noun))
        table.note(f"{what}: {first_few(names, _LISTED_COLUMNS)}.")
