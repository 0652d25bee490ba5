"""Notes and the text of errors, kept as data until someone reads them.

A remedy is spelt ``max_fnr=0.1`` in Python and ``--max-fnr 10%`` on the command line. So the
library never writes a setting into a sentence. It makes a ``Message`` whose fields hold the
settings, and whoever shows the message supplies the ``Wording``.
"""

import inspect
import traceback
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_NO_VALUE: Any = ...
# A warning from one of our context managers has a frame of contextlib above it.
_PACKAGES = ("socp_margin", "socp_margin_backends", "contextlib")


class MarginWarning(UserWarning):
    """The work goes on, but its result is in doubt.

    Every warning of the library has this class, so one filter silences them or makes them errors.
    It is a ``UserWarning``.
    """


class Wording:
    """How a Python user gives settings. The command line has a subclass that writes flags."""

    def setting(self, setting: "Setting") -> str:
        return f"{setting.name}={setting.value!r}" if setting.has_value else setting.name

    def rate(self, rate: float) -> str:
        """A rate as the reader would type it."""
        return f"{rate:.10g}"

    def tuning(self, settings: Sequence["Setting"]) -> str:
        """The end of a sentence that tells the reader to tune a classifier with these settings."""
        arguments = ", ".join(map(self.setting, settings))
        return f"use sm.MarginClassifierCV({arguments})."

    def adding(self, setting: "Setting") -> str:
        """The end of a sentence that tells the reader to fit again with one more setting."""
        return f"fit again with {self.setting(setting)}."

    def offers(self, setting: "Setting") -> bool:
        """Whether the reader has a way to give this setting."""
        return True


ARGUMENTS = Wording()


class Phrase(ABC):
    """Words that depend on who reads them. ``str`` gives them for a Python user."""

    @abstractmethod
    def words(self, wording: Wording) -> str: ...

    def is_offered(self, wording: Wording) -> bool:
        """Whether the reader can give every setting that this names."""
        return True

    def __str__(self) -> str:
        return self.words(ARGUMENTS)


Text = str | Phrase


def worded(text: Text, wording: Wording) -> str:
    """The words of a phrase. A string is already in words."""
    return text.words(wording) if isinstance(text, Phrase) else text


@dataclass(frozen=True)
class Setting(Phrase):
    """An argument or its flag, by its name in Python, and perhaps a value to give it.

    ``has_flag=False`` is for an argument whose namesake on the command line sets something else.
    """

    name: str
    value: Any = _NO_VALUE
    has_flag: bool = True

    @property
    def has_value(self) -> bool:
        return self.value is not _NO_VALUE

    def words(self, wording: Wording) -> str:
        return wording.setting(self)

    def is_offered(self, wording: Wording) -> bool:
        return wording.offers(self)


@dataclass(frozen=True)
class Rate(Phrase):
    """A rate that the reader may want to type in: 0.05, or 5% on the command line."""

    value: float

    def words(self, wording: Wording) -> str:
        return wording.rate(self.value)


@dataclass(frozen=True)
class Again(Phrase):
    """The advice to fit again with one more setting. It ends a message, as it may be a command."""

    setting: Setting

    def words(self, wording: Wording) -> str:
        return wording.adding(self.setting)


class Message(Phrase):
    """A template for ``str.format``, and its fields. A field may be another phrase.

    Text from a user belongs in a field. In the template, its braces would be read as fields.
    """

    def __init__(self, template: str, /, **fields: Any) -> None:
        self.template = template
        self.fields = fields

    def words(self, wording: Wording) -> str:
        fields = {name: worded(value, wording) for name, value in self.fields.items()}
        return self.template.format(**fields)

    def is_offered(self, wording: Wording) -> bool:
        phrases = [value for value in self.fields.values() if isinstance(value, Phrase)]
        return all(phrase.is_offered(wording) for phrase in phrases)


class Joined(Phrase):
    """Several pieces of text, such as sentences, with a separator between them."""

    def __init__(self, parts: Iterable[Text], separator: str = " ") -> None:
        self.parts = tuple(parts)
        self.separator = separator

    def words(self, wording: Wording) -> str:
        return self.separator.join(worded(part, wording) for part in self.parts)


class Remedies(Phrase):
    """Alternatives, as in "a, b, or c", without those whose settings the reader cannot give.

    A remedy may rest on a setting that it does not spell out, by holding it in an unused field:
    ``Message("hold out more rows", by=Setting("calibration_size"))``.
    """

    def __init__(self, *remedies: Text, capitalised: bool = False) -> None:
        self.remedies = tuple(map(as_phrase, remedies))
        self.capitalised = capitalised

    def words(self, wording: Wording) -> str:
        offered = [remedy for remedy in self.remedies if remedy.is_offered(wording)]
        # A remedy that needs Python is better than none.
        *others, last = [remedy.words(wording) for remedy in offered or self.remedies]
        text = f"{', '.join(others)}, or {last}" if others else last
        return text[:1].upper() + text[1:] if self.capitalised else text


def as_phrase(text: Text) -> Phrase:
    """A phrase as it is, or one for a sentence that names no setting."""
    return text if isinstance(text, Phrase) else Message("{text}", text=text)


@dataclass(frozen=True)
class Note:
    """Something that a user should know of work that went on. A warning casts doubt on it."""

    message: Text
    is_warning: bool = False

    def words(self, wording: Wording = ARGUMENTS) -> str:
        text = worded(self.message, wording)
        return f"Warning: {text}" if self.is_warning else text


Notify = Callable[[Note], None]


def warn(message: Text, category: type[MarginWarning] = MarginWarning) -> None:
    """Warn at the user's own line. The warning's first argument keeps the message as data."""
    level = 1
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _PACKAGES:
            break
        level += 1
    warnings.warn(category(message), stacklevel=level)
