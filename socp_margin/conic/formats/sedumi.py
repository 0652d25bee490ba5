"""SeDuMi's MATLAB format: minimise cᵀx subject to Ax = b and x in K."""

from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array, Matrix
from socp_margin.conic.formats import matlab
from socp_margin.conic.formats.listing import SUPPORTED, Domain, Listing, Run
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError

# A damaged file may declare any size, so sizes are bounded before memory is taken for them. Each
# variable or row is charged this many bytes of what the file may unpack to.
_BYTES_PER_ENTRY = 32
_MOST_CONES = 2**24

# These are the fields of K, in the order of their entries in x.
_DOMAINS: dict[str, Domain] = {"f": "F", "l": "L+", "q": "Q", "r": "QR"}
_OTHER_CONES = {
    "s": "semidefinite (PSD) cones",
    "e": "exponential cones",
    "ep": "exponential cones",
    "p": "power cones",
    **dict.fromkeys(["xcomplex", "ycomplex", "scomplex"], "complex variables"),
}


def write(form: StandardForm, stream: BinaryIO) -> None:
    """x is the program's variables, which are free, then a slack for each row of each cone.

    The format has no place for a constant in the objective, so that is saved beside it as c0.
    Nor has it a sense: an objective to maximise is negated, and maximise = 1 is saved to say so.

    SeDuMi takes A or its transpose, and assumes that the longer side counts the variables. So where
    A would be square or tall, unused non-negative variables widen it. Their cost keeps them at 0.
    """
    from scipy.io import savemat

    if form.has_integers:
        name = next(name for name, span in form.spans.items() if form.integers[span].any())
        raise InputError(
            f"SeDuMi's format has no integer variables, and the program has {name!r}. Write .cbf "
            "or .mps, which keep them."
        )
    cones = form.cones
    slacks = sparse.eye_array(len(form.h), format="csc")[:, cones.zero :]
    spare = max(cones.zero + 1 - len(form.c), 0)
    unused = sparse.csc_array((len(form.h), spare))
    content = {
        "A": sparse.csc_matrix(sparse.hstack([form.G, unused, -slacks])),
        "b": -form.h,
        "c": np.concatenate([form.c, np.ones(spare), np.zeros(slacks.shape[1])]),
        "c0": form.offset,
        "K": {
            "f": float(len(form.c)),
            "l": float(spare + cones.nonnegative),
            "q": np.array([cones.sizes], dtype=float),
        },
    }
    if form.maximise:
        content["maximise"] = 1.0
    savemat(stream, content, oned_as="column")


def read(content: bytes, name: str, limit: int) -> Listing:
    """The program in a file's content, which may unpack to ``limit`` bytes."""
    found = matlab.load(content, name, ("A", "At", "b", "c", "K", "c0", "maximise"), limit)
    key = "At" if "At" in found and "A" not in found else "A"
    if absent := [each for each in (key, "b", "c", "K") if each not in found]:
        raise InputError(
            f"{name} has no {' or '.join(absent)}. A SeDuMi file holds A (or At), b, c and K."
        )
    runs = _runs(found.pop("K"), name)
    n = sum(size for _, size in runs)
    most = limit // _BYTES_PER_ENTRY
    for label, array in found.items():
        _require_numbers(array, f"{label} in {name}", most)
    if not 0 < n <= most:
        raise InputError(f"K in {name} declares {n:,} variables, which it cannot hold. Correct K.")

    def vector(label: str, size: int) -> Array:
        return _vector(found.get(label, np.zeros((1, 1))), size, f"{label} in {name}")

    A = _constraint_matrix(found[key], key, n, name)
    m = A.shape[0]
    b = vector("b", m)
    c = vector("c", n)
    offset = float(vector("c0", 1)[0])
    maximise = bool(vector("maximise", 1)[0])
    sign = -1.0 if maximise else 1.0
    return Listing(
        c=sign * c,
        offset=sign * offset,
        maximise=maximise,
        A=A,
        b=-b,
        variables=runs,
        rows=[("L=", m)],
    )


def _constraint_matrix(array: Any, key: str, n: int, name: str) -> Matrix:
    """A with a column for each of the n variables. As in SeDuMi, it may be stored either way.

    A square matrix is what its name says.
    """
    if array.shape == (0, 0):
        return sparse.csr_array((0, n))
    A = sparse.csr_array(array.T if key == "At" else array, dtype=float)
    if n not in A.shape:
        rows, columns = array.shape
        raise InputError(
            f"{key} in {name} is {rows}×{columns}, but K declares {n:,} variables. "
            "Correct one of them."
        )
    return A if A.shape[1] == n else A.T


def _runs(K: Any, name: str) -> list[Run]:
    if not K.dtype.names:
        raise InputError(f"K in {name} must be a struct with some of the fields f, l, q and r.")
    sizes = {}
    for field in K.dtype.names:
        array = K[field].item()
        _require_numbers(array, f"K.{field} in {name}", _MOST_CONES)
        given = array.data if sparse.issparse(array) else array.ravel()
        given = given[given != 0].astype(float)  # SeDuMi writes 0 for "none".
        sizes[field] = given
        if len(given) and field not in _DOMAINS:
            cones = _OTHER_CONES.get(field, "cones of an unknown kind")
            raise InputError(f"{name} has {cones} (K.{field}). {SUPPORTED}.")
        least = 2 if field == "r" else 1
        if (given % 1).any() or (given < least).any():
            raise InputError(f"K.{field} in {name} must hold whole numbers from {least} up.")
    return [(_DOMAINS[field], int(size)) for field in _DOMAINS for size in sizes.get(field, ())]


def _require_numbers(array: Any, label: str, most: int) -> None:
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise InputError(f"{label} is not a vector or a matrix of numbers. Save it as one.")
    if max(array.shape) > most:
        raise InputError(
            f"{label} declares a size of {max(array.shape):,}, far more than the file can "
            "describe. Fetch or save it again."
        )
    if sparse.issparse(array):
        rows = array.indices
        if (np.diff(array.indptr) < 0).any() or ((rows < 0) | (rows >= array.shape[0])).any():
            raise InputError(f"{label} has entries outside it. Fetch or save the file again.")
    if not np.isfinite(array.data if sparse.issparse(array) else array).all():
        raise InputError(f"{label} holds NaN or infinity. A program holds finite numbers only.")


def _vector(array: Any, size: int, label: str) -> Array:
    """A row or a column. As in SeDuMi, a single 0 stands for a vector of zeros."""
    if min(array.shape) <= 1:
        vector = np.ravel(array.toarray() if sparse.issparse(array) else array).astype(float)
        if len(vector) == size:
            return vector
        if len(vector) <= 1 and not vector.any():
            return np.zeros(size)
    rows, columns = array.shape
    raise InputError(f"{label} is {rows}×{columns}, but must be a vector of {size:,}. Correct it.")
