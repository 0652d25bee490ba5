"""Messages that name the settings for reading a table."""

from string import Formatter
from typing import Any

from socp_margin.notes import Message, Setting

_SETTINGS = {
    "CATEGORICAL": Setting("categorical"),
    "DECIMAL": Setting("decimal"),
    "DELIMITER": Setting("delimiter"),
    "DROP_MISSING": Setting("drop_missing", True),
    "ENCODING": Setting("encoding"),
    "GROUP": Setting("groups"),
    "HEADER": Setting("header", True),
    "IGNORE": Setting("ignore"),
    "IMPUTE": Setting("impute", True),
    "LABEL": Setting("label"),
    "NO_HEADER": Setting("header", False),
    "ONE_VS_REST": Setting("one_vs_rest", True),
    "POSITIVE": Setting("pos_label"),
    "SHEET": Setting("sheet"),
    "SKIP_LINES": Setting("skip_lines"),
    "SUBGROUP": Setting("subgroups"),
}


def message(template: str, /, **fields: Any) -> Message:
    """A message in which a field in capitals, such as ``{IGNORE}``, is that setting of a table."""
    names = (name for _, name, _, _ in Formatter().parse(template) if name)
    settings = {name: _SETTINGS[name] for name in names if name in _SETTINGS}
    return Message(template, **settings, **fields)
