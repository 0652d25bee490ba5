"""Array aliases, and tests for the kinds of number that arguments must be."""

import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# A two-dimensional NumPy array or SciPy sparse array. They have no typed common base.
Matrix: TypeAlias = Any

# Whatever a user passes as data: nested lists, an array, a sparse matrix or a data frame.
Data: TypeAlias = Any


def is_number(value: object) -> bool:
    """Whether the value is a real number. True and False are not."""
    return type(value) is float or (isinstance(value, numbers.Real) and not isinstance(value, bool))


def is_count(value: object) -> bool:
    """Whether the value is a whole number of at least 1."""
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1
