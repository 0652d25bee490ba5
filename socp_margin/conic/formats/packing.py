"""Unpack compressed data, within a limit that no real program's file reaches."""

import zlib

from socp_margin._util.memory import require_memory
from socp_margin.errors import InputError

# Public programs shrink about 5 times when compressed, and mere padding about 1,000 times.
_LARGEST_RATIO = 200
# Any file may unpack to this many bytes, because a small regular program can shrink very far.
_ALWAYS_ALLOWED = 2**25
# The limits are checked again after each step of this many bytes.
_STEP_BYTES = 2**24


def allowance(packed: int) -> int:
    """The most bytes that a file of this size may unpack to."""
    return _ALWAYS_ALLOWED + _LARGEST_RATIO * packed


def require_room(size: int, name: str) -> None:
    """Refuse content whose program, at 16 bytes for each byte read, would not fit in memory."""
    require_memory(2 * size, f"Reading {name}", "Use a machine with more memory.")


def unpacked(packed: bytes, name: str, limit: int) -> bytes:
    """The content of gzip or zlib streams that lie end to end."""
    content = bytearray()
    while packed:
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # This accepts either kind of header.
        while not stream.eof:
            try:
                part = stream.decompress(packed, _STEP_BYTES)
                if not part and not stream.eof:
                    raise zlib.error("it ends too soon")
            except zlib.error as error:
                raise InputError(
                    f"{name} is damaged and cannot be unpacked ({error}). Fetch it again."
                ) from error
            content += part
            packed = stream.unconsumed_tail
            if len(content) > limit:
                raise InputError(
                    f"{name} unpacks to over {_LARGEST_RATIO} times its size. If you trust it, "
                    "store it without compression and read that."
                )
            require_room(len(content), name)
        packed = stream.unused_data.lstrip(b"\0")
    return bytes(content)
