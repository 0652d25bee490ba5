"""Values as JSON, and back with every type and shape checked."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from socp_margin._util.types import Matrix
from socp_margin.data.inputs import is_count, is_number
from socp_margin.errors import InputError

# For each type of array, the JSON values that it may hold.
_DTYPES: dict[str, tuple[type, ...]] = {
    **{f"float{bits}": (int, float) for bits in (16, 32, 64)},
    **{f"{sign}int{bits}": (int,) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "bool": (bool,),
    "str": (str,),
    "object": (str, int, float, bool),
}


class DamageError(Exception):
    """The error for a field that is absent or wrong. The message names it."""


def plain(value: Any) -> Any:
    """A number, text, sequence or matrix as JSON values."""
    if sparse.issparse(value):
        parts = {"values": value.data, "indices": value.indices, "indptr": value.indptr}
        return {"layout": "csr"} | {key: part.tolist() for key, part in parts.items()}
    if isinstance(value, np.ndarray):
        dtype = "str" if value.dtype.kind == "U" else value.dtype.name
        if dtype not in _DTYPES:
            raise InputError(f"Cannot save {dtype} values. Use numbers, text or booleans.")
        return {
            "dtype": dtype,
            "values": plain(list(value)) if dtype == "object" else value.tolist(),
        }
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return value.item() if isinstance(value, np.generic) else value


class Fields:
    """A JSON object, and where it lies in the file."""

    def __init__(self, content: Any, place: str) -> None:
        if not isinstance(content, dict):
            raise DamageError(f"{place} is not an object")
        self._content, self._prefix = content, place and f"{place}."

    def __contains__(self, key: str) -> bool:
        return self._content.get(key) is not None

    def __getitem__(self, key: str) -> Any:
        if key not in self._content:
            raise DamageError(f"{self._prefix}{key} is missing")
        return self._content[key]

    def require(self, key: str, holds: object, what: str) -> None:
        """Raise unless a condition on the field holds."""
        if not holds:
            raise DamageError(f"{self._prefix}{key} is not {what}")

    def child(self, key: str) -> "Fields":
        return Fields(self[key], self._prefix + key)

    def children(self, key: str) -> list["Fields"]:
        self.require(key, isinstance(self[key], list) and self[key], "a list of objects")
        return [Fields(item, f"{self._prefix}{key}[{i}]") for i, item in enumerate(self[key])]

    def choice(self, key: str, options: Any) -> Any:
        self.require(key, self[key] in list(options), f"one of {', '.join(map(repr, options))}")
        return self[key]

    def count(self, key: str) -> int:
        self.require(key, is_count(self[key]) and self[key] < 2**31, "a count")
        return int(self[key])

    def number(self, key: str) -> float:
        value = self[key]
        self.require(key, is_number(value) and abs(value) <= sys.float_info.max, "a finite number")
        return float(value)

    def sequence(self, key: str, dtype: str, *shape: int | None) -> NDArray[Any]:
        """Nested lists as an array. None in ``shape`` allows any length."""
        cells = np.array(self[key], dtype=object)
        fits = cells.ndim == len(shape) and all(
            size in (None, found) for size, found in zip(shape, cells.shape, strict=True)
        )
        self.require(key, fits, f"of shape {' × '.join(str(size or 'k') for size in shape)}")
        self.require(key, set(map(type, cells.flat)) <= set(_DTYPES[dtype]), f"of type {dtype}")
        try:
            with np.errstate(over="ignore"):
                array = np.array(self[key], dtype=dtype)
        except OverflowError:
            array = np.array(math.inf)
        self.require(key, array.dtype.kind != "f" or np.isfinite(array).all(), "within range")
        return array

    def labels(self, key: str, size: int) -> NDArray[Any]:
        """Distinct values of any type, as ``plain`` wrote them."""
        stored = self.child(key)
        array = stored.sequence("values", stored.choice("dtype", _DTYPES), size)
        self.require(key, len(set(array.tolist())) == size, "free of repeats")
        return array

    def array(self, key: str, *shape: int | None) -> NDArray[Any]:
        """Real numbers, as ``plain`` wrote them."""
        stored = self.child(key)
        dtype = stored.choice("dtype", [name for name in _DTYPES if name.startswith("float")])
        return stored.sequence("values", dtype, *shape)

    def matrix(self, key: str, rows: int, columns: int) -> Matrix:
        """A dense or sparse matrix, as ``plain`` wrote it."""
        if "layout" not in (stored := self.child(key)):
            return self.array(key, rows, columns)
        stored.choice("layout", ["csr"])
        values = stored.sequence("values", "float64", None)
        indices = stored.sequence("indices", "int32", len(values))
        starts = stored.sequence("indptr", "int32", rows + 1)
        ordered = starts[0] == 0 and starts[-1] == len(values) and (np.diff(starts) >= 0).all()
        self.require(key, ordered and ((indices >= 0) & (indices < columns)).all(), "a CSR matrix")
        return sparse.csr_array((values, indices, starts), shape=(rows, columns))
