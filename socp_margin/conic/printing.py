"""Write a program's expressions and variables as mathematics."""

from collections.abc import Mapping

from socp_margin._util.linalg import dense
from socp_margin._util.types import Array, Mask, Matrix

# Only so many variables and entries of a vector are shown, so that a program fits on a screen.
_VARIABLES_SHOWN = 12
_ENTRIES_SHOWN = 4


def affine_text(terms: Mapping[str, Matrix], constant: Array) -> str:
    """A sum of terms and a constant, such as "[3, 4]·x - y + 10"."""
    used = [name for name, matrix in terms.items() if abs(matrix).sum()]
    parts = [_term(terms[name], name) for name in used[:_VARIABLES_SHOWN]]
    if len(used) > len(parts):
        parts.append("…")
    if constant.any() or not parts:
        parts.append(f"{constant[0]:.6g}" if len(constant) == 1 else _vector(constant))
    return " + ".join(parts).replace("+ -", "- ")


def variables_text(variables: Mapping[str, int | None], integers: Mapping[str, Mask]) -> str:
    """The variables with their domains, such as "t, w ∈ R^3, z ∈ Z"."""
    shown = list(variables.items())[:_VARIABLES_SHOWN]
    text = ", ".join(_domain(name, size, integers.get(name)) for name, size in shown)
    if len(variables) > len(shown):
        text += f" and {len(variables) - len(shown):,} more variables"
    return text


def _domain(name: str, size: int | None, integers: Mask | None) -> str:
    if integers is None:
        return name if size is None else f"{name} ∈ R^{size}"
    if integers.all():
        return f"{name} ∈ Z" if size is None else f"{name} ∈ Z^{size}"
    return f"{name} ∈ R^{size} ({integers.sum():,} in Z)"


def _vector(values: Array) -> str:
    shown = [f"{value:.4g}" for value in values[:_ENTRIES_SHOWN]]
    if len(values) > len(shown):
        shown.append("…")
    return f"[{', '.join(shown)}]"


def _term(matrix: Matrix, name: str) -> str:
    """A matrix times a variable, as it is printed."""
    rows, columns = matrix.shape
    if rows == columns == 1:
        value = float(dense(matrix)[0, 0])
        if abs(value) == 1:
            return name if value > 0 else f"-{name}"
        return f"{value:.6g} {name}"
    if rows == 1:
        return f"{_vector(dense(matrix)[0])}·{name}"
    is_identity = rows == columns == (matrix != 0).sum() and (matrix.diagonal() == 1).all()
    return name if is_identity else f"[{rows}×{columns}] {name}"
