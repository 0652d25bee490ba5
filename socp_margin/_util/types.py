"""Array aliases."""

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
