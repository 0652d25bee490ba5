"""Two classes' moments from a JSON file."""

from typing import Any, NamedTuple

from msgspec import Struct

from socp_margin._util.json import FieldError, convert, read_object
from socp_margin.errors import InputError
from socp_margin.moments.moments import Moments
from socp_margin.tables.source import Source

_HOW_TO_WRITE = (
    'Write {"positive": {"mean": [...], "covariance": [[...]]}, "negative": {...}}. A class may '
    "have a factor in place of its covariance, and a count. The file may have max_fnr, max_fpr and "
    "bound. Use 'description' for a comment."
)
_SETTINGS = ("max_fnr", "max_fpr", "bound")


class _Commented(Struct, kw_only=True, forbid_unknown_fields=True):
    """An object with set keys for comments, so that a misspelt setting cannot pass for one."""

    name: Any = None
    description: Any = None
    features: Any = None


class _ByCovariance(_Commented):
    """A class's mean and covariance. ``Moments`` checks the numbers."""

    mean: Any
    covariance: Any
    count: Any = None


class _ByFactor(_Commented):
    """A class's mean, and a factor of its covariance."""

    mean: Any
    factor: Any
    count: Any = None


class _MomentsFile(_Commented):
    """The top of a file."""

    positive: dict[str, Any]
    negative: dict[str, Any]
    max_fnr: Any = None
    max_fpr: Any = None
    bound: Any = None


class MomentsFile(NamedTuple):
    """The moments, and any of max_fnr, max_fpr and bound that the file states."""

    positive: Moments
    negative: Moments
    settings: dict[str, Any]


def read_moments(source: Source) -> MomentsFile:
    """The file's contents, checked."""
    with source.reading():
        content = read_object(source.rewound(), source.name, "a file of moments")
    stated = _checked(content, _MomentsFile, source.name)
    settings = {name: getattr(stated, name) for name in _SETTINGS}
    return MomentsFile(
        _moments(stated.positive, f"{source.name}, 'positive'"),
        _moments(stated.negative, f"{source.name}, 'negative'"),
        {name: value for name, value in settings.items() if value is not None},
    )


def _moments(content: dict[str, Any], place: str) -> Moments:
    stated = _checked(content, _ByFactor if "factor" in content else _ByCovariance, place)
    try:
        if isinstance(stated, _ByFactor):
            return Moments.from_factor(stated.mean, stated.factor, count=stated.count)
        return Moments(stated.mean, stated.covariance, count=stated.count)
    except (InputError, OverflowError) as error:
        raise InputError(f"{place}: {error}") from error


def _checked(content: Any, declared: type[Struct], place: str) -> Any:
    try:
        return convert(content, declared)
    except FieldError as error:
        key = f", {error.place!r}" if error.place else ""
        raise InputError(f"{place}{key} {error.problem}. {_HOW_TO_WRITE}") from error
