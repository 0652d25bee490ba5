"""The Maros–Mészáros and Netlib programs in the folder that DATA names, written as CVXPY models."""

import json
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.io import loadmat

from benchmarks.datasets import public_file

# The files write 1e20 for no bound, and rounding has left some of those a little smaller.
NO_BOUND = 1e19


def optima(collection: str) -> dict[Path, float | str]:
    """The files of "quadratic" or "linear", each with its optimum or the word "infeasible"."""
    listing = public_file("optima.json")
    if listing is None:
        return {}
    known = json.loads(listing.read_text())
    paths = sorted((listing.parent / collection).glob("*.mat"))
    return {path: known[f"{collection}/{path.name}"] for path in paths}


def model(path: Path) -> cp.Problem:
    """A new model of the program in a file of either collection."""
    data = loadmat(path, simplify_cells=True)
    data = data.get("Problem", data)
    return _quadratic(data) if "P" in data else _linear(data | data.get("aux", {}))


def _quadratic(data: dict[str, Any]) -> cp.Problem:
    """Minimise ½xᵀPx + qᵀx + r with l ≤ Ax ≤ u."""
    P, A = (sparse.csr_array(data[key], dtype=float) for key in "PA")
    q, lower, upper = (_vector(data[key]) for key in "qlu")
    x = cp.Variable(len(q), name="x")
    objective = cp.quad_form(x, P, assume_PSD=True) / 2 + q @ x + float(data["r"])
    return cp.Problem(cp.Minimize(objective), _between(lower, A, x, upper))


def _linear(data: dict[str, Any]) -> cp.Problem:
    """Minimise cᵀx with Ax = b and lo ≤ x ≤ hi. The known optima leave out the constant z0."""
    A = sparse.csr_array(data["A"], dtype=float)
    b, c, lower, upper = (_vector(data[key]) for key in ("b", "c", "lo", "hi"))
    x = cp.Variable(len(c), name="x")
    bounds = _between(lower, sparse.eye_array(len(c), format="csr"), x, upper)
    return cp.Problem(cp.Minimize(c @ x), [A @ x == b, *bounds])


def _between(lower: Any, A: Any, x: cp.Variable, upper: Any) -> list[cp.Constraint]:
    """Lower ≤ Ax ≤ upper, without the absent bounds, and as equations where the two are equal."""
    equal = lower == upper
    below = ~equal & (lower > -NO_BOUND)
    above = ~equal & (upper < NO_BOUND)
    constraints = []
    if equal.any():
        constraints.append(A[equal] @ x == upper[equal])
    if below.any():
        constraints.append(A[below] @ x >= lower[below])
    if above.any():
        constraints.append(A[above] @ x <= upper[above])
    return constraints


def _vector(array: Any) -> Any:
    """Floats, since MATLAB stores whole numbers in types that overflow when they are negated."""
    return np.ravel(array.toarray() if sparse.issparse(array) else array).astype(float)
