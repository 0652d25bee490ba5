"""Notes and the text of errors, kept as data until someone reads them.

A remedy is spelt ``max_fnr=0.1`` in Python and ``--max-fnr 10%`` on the command line. So the
library never writes a setting into a sentence. It makes a ``Message`` whose fields hold the
settings, and whoever shows the message supplies the ``Wording``.
"""

import inspect
import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_NO_VALUE: Any = ...
_PACKAGES = ("socp_margin", "socp_margin_backends")


class MarginWarning(UserWarning):
    """The class of every warning that socp-margin raises."""


class Wording:
    """How a Python user gives settings. The command line has a subclass that writes flags."""

    def setting(self, setting: "Setting") -> str:
        return f"{setting.name}={setting.value!r}" if setting.has_value else setting.name


ARGUMENTS = Wording()


class Phrase(ABC):
    """Words that depend on who reads them. ``str`` gives them for a Python user."""

    @abstractmethod
    def words(self, wording: Wording) -> str: ...

    def __str__(self) -> str:
        return self.words(ARGUMENTS)


@dataclass(frozen=True)
class Setting(Phrase):
    """An argument or its flag, by its name in Python, and perhaps a value to give it."""

    name: str
    value: Any = _NO_VALUE

    @property
    def has_value(self) -> bool:
        return self.value is not _NO_VALUE

    def words(self, wording: Wording) -> str:
        return wording.setting(self)


class Message(Phrase):
    """A template for ``str.format``, and its fields. A field may be another phrase.

    Text from a user belongs in a field. In the template, its braces would be read as fields.
    """

    def __init__(self, template: str, /, **fields: Any) -> None:
        self.template = template
        self.fields = fields

    def words(self, wording: Wording) -> str:
        fields = {
            name: value.words(wording) if isinstance(value, Phrase) else value
            for name, value in self.fields.items()
        }
        return self.template.format(**fields)


def as_phrase(text: str | Phrase) -> Phrase:
    """A phrase as it is, or one for a sentence that names no setting."""
    return text if isinstance(text, Phrase) else Message("{text}", text=text)


@dataclass(frozen=True)
class Note:
    """Something that a user should know of work that went on. A warning casts doubt on it."""

    message: str | Phrase
    is_warning: bool = False

    def words(self, wording: Wording = ARGUMENTS) -> str:
        text = as_phrase(self.message).words(wording)
        return f"Warning: {text}" if self.is_warning else text


Notify = Callable[[Note], None]


def warn(message: str | Phrase, category: type[MarginWarning] = MarginWarning) -> None:
    """Warn at the user's own line. The warning's first argument keeps the message as data."""
    level = 1
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _PACKAGES:
            break
        level += 1
    warnings.warn(category(message), stacklevel=level)
