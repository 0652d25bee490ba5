"""Parse JSON that may be damaged or hand-written."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import msgspec

from socp_margin.errors import InputError

MAX_BYTES = 2**30


class FieldError(Exception):
    """The error for a field that is absent or wrong: where it lies, and what is the matter."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"{place} {problem}".lstrip())
        self.place = place
        self.problem = problem


def read_object(stream: BinaryIO, name: str, expected: str) -> dict[str, Any]:
    """The one object in a stream. ``expected`` says what it should be, for the message."""
    content = stream.read(4096)
    if not starts_an_object(content):
        raise InputError(
            f"{name} is not {expected}: it does not start with a JSON object. Check that it is the "
            "right file, and remove any comment or code fence around the JSON."
        )
    if stream.seekable():
        position = stream.tell()
        size = stream.seek(0, os.SEEK_END)
        stream.seek(position)
        _require_size(size, name)
    while block := stream.read(2**24):
        content += block
        _require_size(len(content), name)
    try:
        found: dict[str, Any] = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is damaged, or is not valid JSON: {error}. Restore or correct it."
        ) from error
    return found


def convert(content: Any, declared: Any) -> Any:
    """JSON values as the declared type. Raises ``FieldError`` at the first that does not fit."""
    try:
        return msgspec.convert(content, declared)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        if key := re.fullmatch(r"Object (missing required|contains unknown) field `(.*)`", problem):
            has = "has no" if key[1] == "missing required" else "has the unknown key"
            problem = f"{has} {key[2]!r}"
        else:
            problem = f"is wrong ({problem[0].lower()}{problem[1:]})"
        raise FieldError(place.strip(".`"), problem) from error
    except SystemError as error:
        # This is how msgspec 0.19 fails on an integer that is too large for a float.
        if not isinstance(error.__cause__, OverflowError):
            raise
        raise FieldError("", "holds a number that is out of range") from error


def require(place: str, holds: object, what: str) -> None:
    """Raise ``FieldError`` unless a condition on the field holds."""
    if not holds:
        raise FieldError(place, f"is not {what}")


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put this place in front of the one that a ``FieldError`` names."""
    try:
        yield
    except FieldError as error:
        dot = "." if error.place[:1] not in ("", "[") else ""
        raise FieldError(place + dot + error.place, error.problem) from error


def starts_an_object(start: bytes) -> bool:
    """Whether these first bytes of a file, in any Unicode encoding, open a JSON object."""
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe\x00 \t\r\n").startswith(b"{")


def _require_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} is over the limit of 1 GB for JSON. Check that it is the right file."
        )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice in one object")
        found[key] = value
    return found
