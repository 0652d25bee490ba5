"""Numbers, labels and matrices as they are stored."""

import math
import sys
from importlib import import_module
from importlib.util import find_spec
from types import NoneType
from typing import Annotated, Any, Literal, Self

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray
from scipy import sparse

from socp_margin._util.json import FieldError, convert, require, within
from socp_margin._util.types import Matrix
from socp_margin.errors import InputError

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, Meta(ge=1, lt=2**31)]
Index = Annotated[int, Meta(ge=0, lt=2**31)]
Label = str | int | Finite | bool
Scalar = str | Whole | Finite | bool | None

FLOATS = ("float16", "float32", "float64")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
# For each type of array, the JSON values that it may hold.
_VALUE_TYPES: dict[str, Any] = {
    **dict.fromkeys(FLOATS, Finite),
    **dict.fromkeys(INTEGERS, int),
    "bool": bool,
    "str": str,
    "object": Label,
}


def plain(value: Any) -> Any:
    """A value, or nested sequences of them, with Python's types in place of NumPy's."""
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(entry) for entry in value]
    return value.item() if isinstance(value, np.generic) else value


class Pairs(Struct):
    """A mapping to numbers. A JSON object would turn the key 1 into "1"."""

    keys: list[Label]
    values: list[Finite]


def as_stored(value: Any) -> Any:
    """A mapping as ``Pairs``, and any other value as it is."""
    if not hasattr(value, "keys"):
        return plain(value)
    given = dict(value.items())
    return Pairs(plain(list(given)), [float(each) for each in given.values()])


def as_given(value: Any) -> Any:
    """The value that ``as_stored`` was given."""
    if not isinstance(value, Pairs):
        return value
    require_length("values", value.values, len(value.keys))
    return dict(zip(value.keys, value.values, strict=True))


def require_package(name: str, use: str) -> None:
    """Raise unless a package that the model uses, and that this library does not, is installed."""
    if find_spec(name) is None:
        raise InputError(f"This model uses {name} for {use}. Run: pip install {name}")


def require_length(place: str, values: Any, length: int) -> None:
    """Raise unless the field has this many entries."""
    require(place, len(values) == length, f"of length {length}")


def require_among(place: str, value: Any, options: Any) -> None:
    """Raise unless the field has one of these values."""
    require(place, value in list(options), f"one of {', '.join(map(repr, options))}")


class Gap(Struct, frozen=True):
    """A missing value that JSON has no word for: NaN, or pandas' NA."""

    missing: Literal["nan", "NA"]


Cell = Label | Gap | None


def as_cell(value: Any) -> Any:
    """A value that may be missing, as a ``Cell``."""
    value = plain(value)
    if isinstance(value, float) and math.isnan(value):
        return Gap("nan")
    return Gap("NA") if type(value).__name__ == "NAType" else value


def read_cell(cell: Cell) -> Any:
    """The value that ``as_cell`` described."""
    if not isinstance(cell, Gap):
        return cell
    if cell.missing == "nan":
        return np.nan
    require_package("pandas", "its missing values")
    return import_module("pandas").NA


class Cells(Struct):
    """A vector that may have gaps."""

    dtype: str
    values: list[Cell]

    @classmethod
    def of(cls, vector: NDArray[Any]) -> Self:
        return cls(_dtype_of(vector), [as_cell(value) for value in vector])

    def read(self, place: str, size: int | None = None) -> NDArray[Any]:
        """The vector, of this length if one is given."""
        gaps = {i: v for i, v in enumerate(self.values) if v is None or isinstance(v, Gap)}
        only_nans = all(gap == Gap("nan") for gap in gaps.values())
        holds_gaps = self.dtype == "object" or (self.dtype in FLOATS and only_nans)
        require(place, not gaps or holds_gaps, "of a type that can have such gaps")
        filled = [0 if i in gaps else value for i, value in enumerate(self.values)]
        vector = Array(self.dtype, filled).read(place, size)
        for i, gap in gaps.items():
            vector[i] = read_cell(gap)
        return vector


class Array(Struct):
    """A dense array, as nested lists. Each reader takes the field's name, for its errors."""

    dtype: str
    values: list[Any]

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        dtype = _dtype_of(array)
        return cls(dtype, plain(array) if dtype == "object" else array.tolist())

    def floats(self, place: str, *shape: int | None) -> NDArray[Any]:
        """Finite numbers."""
        require_among(f"{place}.dtype", self.dtype, FLOATS)
        return self.read(place, *shape)

    def indices(self, place: str, size: int, end: float) -> NDArray[Any]:
        """Positions, each below ``end``."""
        indices = Array("int64", self.values).read(place, size)
        require(place, ((indices >= 0) & (indices < end)).all(), "within range")
        return indices

    def labels(self, place: str, size: int) -> NDArray[Any]:
        """Distinct values of any type."""
        array = self.read(place, size)
        require(place, len(set(array.tolist())) == len(array), "free of repeats")
        return array

    def read(self, place: str, *shape: int | None) -> NDArray[Any]:
        """Values of any type. None in ``shape`` allows any length."""
        require_among(f"{place}.dtype", self.dtype, _VALUE_TYPES)
        # msgspec checks the shape too, if it is declared as nested lists of fixed lengths.
        declared = _VALUE_TYPES[self.dtype]
        for size in reversed(shape):
            declared = Annotated[list[declared], Meta(min_length=size, max_length=size)]  # type: ignore[valid-type]
        with within(f"{place}.values"):
            values = convert(self.values, declared)
            try:
                with np.errstate(over="raise"):
                    return np.array(values, dtype=self.dtype)
            except (OverflowError, FloatingPointError) as error:
                raise FieldError("", f"is not within the range of {self.dtype}") from error


class Csr(Struct, tag_field="layout", tag="csr"):
    """A sparse matrix, by rows."""

    values: list[Finite]
    indices: list[Index]
    indptr: list[Index]


def as_stored_matrix(matrix: Matrix) -> Any:
    """A dense or sparse matrix as an ``Array`` or a ``Csr``."""
    rows: Any = matrix
    if sparse.issparse(rows):
        return Csr(rows.data.tolist(), rows.indices.tolist(), rows.indptr.tolist())
    return Array.of(rows)


def read_matrix(place: str, content: Any, rows: int, columns: int) -> Matrix:
    """The matrix that ``as_stored_matrix`` described."""
    with within(place):
        is_sparse = isinstance(content, dict) and "layout" in content
        stored = convert(content, Csr if is_sparse else Array)
    if isinstance(stored, Array):
        return stored.floats(place, rows, columns)
    require_length(f"{place}.indices", stored.indices, len(stored.values))
    require_length(f"{place}.indptr", stored.indptr, rows + 1)
    indices = np.array(stored.indices, np.int32)
    starts = np.array(stored.indptr, np.int32)
    ordered = starts[0] == 0 and starts[-1] == len(indices) and (np.diff(starts) >= 0).all()
    require(place, ordered and (indices < columns).all(), "a CSR matrix")
    return sparse.csr_array((np.array(stored.values), indices, starts), shape=(rows, columns))


def _dtype_of(array: NDArray[Any]) -> str:
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    if dtype not in _VALUE_TYPES:
        raise InputError(f"Cannot save {dtype} values. Use numbers, text or booleans.")
    if dtype == "object":
        for value in array:
            kind = type(as_cell(value))
            if kind not in (str, int, float, bool, Gap, NoneType):
                raise InputError(
                    f"Cannot save {kind.__name__} values. Use numbers, text or booleans."
                )
    return dtype
