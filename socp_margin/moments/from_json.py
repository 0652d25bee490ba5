"""Two classes' moments from a JSON file."""

from typing import Any, NamedTuple

from socp_margin._util.json import read_object
from socp_margin.data.tables.source import Source
from socp_margin.errors import InputError
from socp_margin.moments.moments import Moments

_SHAPE = 'Write {"positive": {"mean": [...], "covariance": [[...]]}, "negative": {...}}.'
_SETTINGS = ("max_fnr", "max_fpr", "bound")


class MomentsFile(NamedTuple):
    """The moments, and any of max_fnr, max_fpr and bound that the file states."""

    positive: Moments
    negative: Moments
    settings: dict[str, Any]


def read_moments(source: Source) -> MomentsFile:
    """The file's contents, checked."""
    with source.reading():
        content = read_object(source.rewound(), source.name, "a file of moments")
    _require_keys(content, source.name, ["positive", "negative"], _SETTINGS)
    positive, negative = (
        _moments(content[k], f"{source.name}, {k!r}") for k in ("positive", "negative")
    )
    return MomentsFile(
        positive, negative, {k: content[k] for k in _SETTINGS if content.get(k) is not None}
    )


def _moments(content: Any, place: str) -> Moments:
    spread = "factor" if isinstance(content, dict) and "factor" in content else "covariance"
    _require_keys(content, place, ["mean", spread], ("count",))
    build = Moments.from_factor if spread == "factor" else Moments
    try:
        return build(content["mean"], content[spread], count=content.get("count"))
    except (InputError, OverflowError) as error:
        raise InputError(f"{place}: {error}") from error


def _require_keys(content: Any, place: str, needed: list[str], optional: tuple[str, ...]) -> None:
    for key in needed:
        if not isinstance(content, dict) or key not in content:
            raise InputError(f"{place} has no {key!r}. {_SHAPE}")
    # A misspelt rate or bound must not pass for a comment.
    for key in content.keys() - {*needed, *optional, "name", "description", "features"}:
        raise InputError(
            f"{place} has the unknown key {key!r}. Use {', '.join([*needed, *optional])}, and "
            "'description' for a comment."
        )
