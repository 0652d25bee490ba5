"""The columns that a user says may only raise the score, or only lower it."""

from collections.abc import Sequence

from socp_margin.errors import InputError
from socp_margin.notes import Message, Setting
from socp_margin.tables.dataset.dense import Dataset


def column_signs(data: Dataset, raises: Sequence[str], lowers: Sequence[str]) -> dict[str, int]:
    """+1 or −1 by the name of each of these columns, which are given by name or by position."""
    signs: dict[str, int] = {}
    for setting, sign, columns in (("raises", 1, raises), ("lowers", -1, lowers)):
        for column in columns:
            name = _column_of_numbers(data, column, setting)
            if signs.setdefault(name, sign) != sign:
                raise InputError(
                    Message(
                        "{raises} and {lowers} both name {name!r}. Leave one of them out.",
                        raises=Setting("raises"),
                        lowers=Setting("lowers"),
                        name=name,
                    )
                )
    return signs


def _column_of_numbers(data: Dataset, column: str, setting: str) -> str:
    """The column's name, once it is known to be a feature that can have a sign."""
    table = data.table
    # No name finds an ignored column, which would then be called unknown.
    is_ignored = column in data.roles.ignore
    j = None if is_ignored else table.find(column, setting)
    if j is None or j not in data.columns:
        problem = "is not a feature. Name a column of numbers that the model uses"
    elif data.schema and data.schema[data.columns.index(j)].levels:
        problem = "holds categories, which have no order. Code them as numbers, or leave it out"
    else:
        return table.names[j]
    raise InputError(
        Message(
            "{setting} names {name!r}, which {problem}.",
            setting=Setting(setting),
            name=column if j is None else table.names[j],
            problem=problem,
        )
    )
