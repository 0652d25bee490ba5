"""Parse JSON that may be damaged or hand-written."""

import json
from typing import Any, BinaryIO

from socp_margin.errors import InputError

MAX_BYTES = 2**30


def read_object(stream: BinaryIO, name: str, expected: str) -> dict[str, Any]:
    """The one object in a stream. ``expected`` says what it should be, for the message."""
    content = stream.read(4096)
    if not starts_an_object(content):
        raise InputError(
            f"{name} is not {expected}: it does not start with a JSON object. Check that it is the "
            "right file, and remove any comment or code fence around the JSON."
        )
    if stream.seekable():
        position, size = stream.tell(), stream.seek(0, 2)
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
