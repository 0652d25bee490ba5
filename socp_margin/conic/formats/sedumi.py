"""SeDuMi's MATLAB format: minimise cᵀx subject to Ax = b and x in K."""

from typing import Any, BinaryIO

import numpy as np
from scipy import sparse

from socp_margin._util.types import Array
from socp_margin.conic.formats import matlab
from socp_margin.conic.formats.listing import ONLY, Domain, Listing, Run
from socp_margin.conic.formats.packing import allowance
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError

_DOMAINS: dict[str, Domain] = {"f": "F", "l": "L+", "q": "Q", "r": "QR"}  # in the order of x
_OTHER_CONES = {
    "s": "semidefinite (PSD) cones",
    "e": "exponential cones",
    "ep": "exponential cones",
    "p": "power cones",
    **dict.fromkeys(["xcomplex", "ycomplex", "scomplex"], "complex variables"),
}


def write(program: StandardForm, stream: BinaryIO) -> None:
    """x is the program's variables, which are free, then a slack for each row of each cone.

    The format has no place for a constant in the objective, so that is saved beside it as c0.
    Nor has it a sense: an objective to maximise is negated, and maximise = 1 is saved to say so.
    """
    from scipy.io import savemat

    sizes = {
        kind: [len(s.rows) for s in program.segments if s.kind == kind]
        for kind in ("zero", "nonnegative", "cone")
    }
    slacks = sparse.eye_array(len(program.h), format="csc")[:, sum(sizes["zero"]) :]
    cones = {
        "f": float(len(program.columns)),
        "l": float(sum(sizes["nonnegative"])),
        "q": np.array([sizes["cone"]], dtype=float),
    }
    content = {
        "A": sparse.csc_matrix(sparse.hstack([program.G, -slacks])),
        "b": -program.h,
        "c": np.r_[program.c, np.zeros(slacks.shape[1])],
        "c0": program.offset,
        "K": cones,
    }
    savemat(stream, content | ({"maximise": 1.0} if program.maximise else {}), oned_as="column")


def read(content: bytes, name: str) -> Listing:
    """The program in a file's content. ``name`` is for messages."""
    found = matlab.load(content, name, ("A", "At", "b", "c", "K", "c0", "maximise"))
    key = "A" if "A" in found or "At" not in found else "At"
    if absent := [each for each in (key, "b", "c", "K") if each not in found]:
        raise InputError(
            f"{name} has no {' or '.join(absent)}. A SeDuMi file holds A (or At), b, c and K."
        )
    runs = _runs(found.pop("K"), name)
    n, most = sum(size for _, size in runs), allowance(len(content)) // 32
    for label, array in found.items():
        _require_numbers(array, f"{label} in {name}", most)
    if not 0 < n <= most:
        raise InputError(f"K in {name} declares {n:,} variables, which it cannot hold. Correct K.")
    A = sparse.csr_array(found[key].T if key == "At" else found[key], dtype=float)
    A = sparse.csr_array((0, n)) if A.shape == (0, 0) else A if A.shape[1] == n else A.T
    if A.shape[1] != n:
        raise InputError(
            f"{key} in {name} is {'×'.join(map(str, found[key].shape))}, but K declares {n:,} "
            "variables. Correct one of them."
        )
    m = A.shape[0]
    b, c, c0, maximise = (
        _vector(found.get(label, np.zeros((1, 1))), size, f"{label} in {name}")
        for label, size in (("b", m), ("c", n), ("c0", 1), ("maximise", 1))
    )
    sign = -1.0 if maximise[0] else 1.0
    return Listing(sign * c, sign * float(c0[0]), bool(maximise[0]), A, -b, runs, [("L=", m)])


def _runs(K: Any, name: str) -> list[Run]:
    if not K.dtype.names:
        raise InputError(f"K in {name} must be a struct with some of the fields f, l, q and r.")
    sizes = {}
    for field in K.dtype.names:
        _require_numbers(array := K[field].item(), f"K.{field} in {name}", 2**24)
        given = array.data if sparse.issparse(array) else array.ravel()
        sizes[field] = given = given[given != 0].astype(float)
        if len(given) and field not in _DOMAINS:
            cones = _OTHER_CONES.get(field, "cones of an unknown kind")
            raise InputError(f"{name} has {cones} (K.{field}). {ONLY}.")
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
