"""A fitted linear classifier as an expression over the user's variables."""

from numbers import Integral
from typing import Any

import numpy as np

from socp_margin._util.text import some_of
from socp_margin._util.wrappers import innermost
from socp_margin.data.frames import code_rows
from socp_margin.data.labels import is_missing
from socp_margin.data.schema import UNSEEN, Column
from socp_margin.data.writing import Writing
from socp_margin.embedding.entries import in_order, is_usable
from socp_margin.embedding.linear_form import LinearForm, linear_form
from socp_margin.embedding.pyomo import register_pyomo_solver
from socp_margin.errors import InputError
from socp_margin.margin.solution import Solution
from socp_margin.notes import warn


def decision_expression(fitted: Any, x: Any) -> Any:
    """Write a fitted linear classifier's score as an expression over your variables.

    Use it to ask what would change a decision, or to design something that the classifier accepts.

    Parameters
    ----------
    fitted : Solution or fitted estimator
        A linear classifier of two classes, which may be tuned, certified or loaded. It may be in a
        search, and behind scalers and imputers in any nesting of ``Pipeline`` and
        ``ColumnTransformer``.
    x : mapping, sequence, CVXPY expression or indexed Pyomo component
        An entry for each column, in the data's own units, by the columns' names or in their order.
        A CVXPY matrix has a row for each case. With ``max_features``, the chosen columns will do.

        A number's entry is an expression, a fixed number, or None if it is missing. A category's is
        a fixed value, or a mapping from its values to expressions, each 1 if the row has that value
        and 0 if not.

    Returns
    -------
    CVXPY expression, Pyomo expression or float
        What ``fitted.decision_function`` gives for x. It is a number if every entry is fixed.

    Raises
    ------
    InputError
        If the classifier is not fitted or not linear, as with a kernel or normal scores, or if x
        does not match its columns.

    Warns
    -----
    MarginWarning
        If a category has a value that the model never saw. That value adds nothing to the score.

    See Also
    --------
    explain : Split the scores of given rows among their columns.

    Examples
    --------
    This classifier's score is x − 3. Find the least x whose score reaches 1.

    >>> import cvxpy as cp
    >>> import socp_margin as sm
    >>> positive, negative = sm.Moments([6.0], [[1.0]]), sm.Moments([0.0], [[1.0]])
    >>> problem = sm.MarginProblem(positive, negative, max_fnr=0.2, max_fpr=0.2)
    >>> x = cp.Variable()
    >>> score = sm.decision_expression(sm.solve(problem), x)
    >>> answer = sm.solve(cp.Problem(cp.Minimize(x), [score >= 1]))
    >>> print(f"{answer.objective:.3f}")
    4.000
    """
    form = linear_form(fitted)
    needed = list(range(len(form.w)))
    if _has_few_features(fitted):
        needed = list(filter(form.uses, needed))
    if _language_of(x) == "cvxpy":
        return _cvxpy_product(form, x, needed) - form.b
    terms = [
        term for j, entry in _entries(form, x, needed).items() for term in _terms(form, j, entry)
    ]
    if any(_language_of(factor) == "pyomo" for _, factor in terms):
        register_pyomo_solver()
    return sum(weight * factor for weight, factor in terms) - form.b


def _has_few_features(fitted: Any) -> bool:
    classifier = innermost(fitted)
    settings = classifier.problem.conditions if isinstance(classifier, Solution) else classifier
    return getattr(settings, "max_features", None) is not None


def _cvxpy_product(form: LinearForm, x: Any, needed: list[int]) -> Any:
    """wᵀx, where a scalar will do for the vector of a single feature."""
    if categories := [form.label(j) for j in form.levels if form.uses(j)]:
        raise InputError(
            f"A vector cannot hold the model's categories: {some_of(categories)}. Give x as a "
            "dictionary or a list, in which each is a fixed value, or a mapping from its values "
            "to your expressions."
        )
    size = x.shape[-1] if x.shape else 1
    w = form.w[_positions(form, size, needed, f"shape {x.shape}")]
    return x @ w if x.shape else w[0] * x


def _positions(form: LinearForm, size: int, needed: list[int], given: str) -> list[int]:
    """The columns that so many entries stand for: all of them, or just those that are needed."""
    n = len(form.w)
    if size == n:
        return list(range(n))
    if size == len(needed):
        return needed
    remedy = "Give an entry for each"
    if len(needed) < n:
        remedy += f", or for the {len(needed)} that it chose: {_listed(form, needed)}"
    raise InputError(f"x has {given}, but the classifier has {n} features. {remedy}.")


def _entries(form: LinearForm, x: Any, needed: list[int]) -> dict[int, Any]:
    """The entries of a component, mapping or sequence, by their columns' positions."""
    keys = list(x.keys()) if hasattr(x, "keys") else None
    if keys is None:
        entries = list(x) if isinstance(x, list | tuple | np.ndarray) else [x]
    elif form.names and set(keys) & set(form.names):
        return _named_entries(form, form.names, x)
    else:
        keys = in_order(keys)
        entries = [x[key] for key in keys]
    positions = _positions(form, len(entries), needed, f"{len(entries)} entries")
    # Keys that name other columns must not pass for the chosen ones, just by being as many.
    if keys and len(keys) < len(form.w) and keys != positions and not _only_count(keys):
        raise InputError(
            f"x has the keys {some_of([repr(key) for key in keys])}, but the classifier chose "
            f"{_listed(form, needed)}. Use those, or pass a list."
        )
    return dict(zip(positions, entries, strict=True))


def _named_entries(form: LinearForm, names: list[str], x: Any) -> dict[int, Any]:
    keys = set(x.keys())
    if missing := [name for j, name in enumerate(names) if name not in keys and form.uses(j)]:
        raise InputError(
            f"x is indexed by feature names, but lacks {missing}. Spell them as in the data, or "
            "pass a list."
        )
    return {j: x[name] for j, name in enumerate(names) if name in keys}


def _only_count(keys: list[Any]) -> bool:
    """Whether keys count from 0 or from 1, or are the one key of a Pyomo scalar."""
    if keys == [None]:
        return True
    is_whole = all(isinstance(key, Integral) for key in keys)
    return is_whole and keys[0] in (0, 1) and keys[-1] - keys[0] == len(keys) - 1


def _terms(form: LinearForm, j: int, entry: Any) -> list[tuple[float, Any]]:
    """One column's part of the score, as weights and what each multiplies."""
    is_fixed = _language_of(entry) is None and not hasattr(entry, "keys") and np.ndim(entry) == 0
    if is_fixed and not form.uses(j):
        return []
    if j in form.levels:
        shares = {entry: 1} if is_fixed else _shares(form, j, entry)
        terms = list(zip(_level_weights(form, j, list(shares)), shares.values(), strict=True))
    elif is_fixed and j in form.gaps and is_missing(entry):
        terms = [(form.gaps[j], 1)]
    else:
        terms = [(float(form.w[j]), entry)]
    for _, factor in terms:
        if not is_usable(factor):
            raise InputError(
                f"x holds {factor!r} for {form.label(j)}. Give variables, linear expressions or "
                "finite numbers."
            )
    return terms


def _shares(form: LinearForm, j: int, entry: Any) -> dict[Any, Any]:
    """A mapping or an indexed Pyomo component as a dictionary."""
    # A Pyomo scalar has keys too, and its key None would be read as a gap.
    is_scalar = _language_of(entry) == "pyomo" and not entry.is_indexed()
    if is_scalar or not hasattr(entry, "keys"):
        raise InputError(
            f"The column {form.label(j)} is a category. Give one of its values, or a mapping from "
            f"its values to your expressions. They are {_values(form, j)}."
        )
    return dict(entry.items())


def _level_weights(form: LinearForm, j: int, values: list[Any]) -> list[float]:
    """The weight of each value of a category, which may be spelt in any way that a row may."""
    if not values:
        return []
    column = Column(form.label(j), "category", tuple(form.levels[j]))
    rows = np.fromiter(values, dtype=object)[:, None]
    codes = code_rows(rows, [column], by_name=False, writing=Writing())[:, 0].tolist()
    # A rare value of the user's own table may have been held out, so this is no error.
    if unseen := [repr(value) for value, code in zip(values, codes, strict=True) if code == UNSEEN]:
        warn(
            f"The model never saw {some_of(unseen)} in {form.label(j)}, and gives no weight to "
            f"such a value. Check the spelling: it knows {_values(form, j)}."
        )
    return [0.0 if code == UNSEEN else form.levels[j][column.levels[int(code)]] for code in codes]


def _values(form: LinearForm, j: int) -> str:
    return some_of([repr(level) if level else "None (a gap)" for level in form.levels[j]])


def _listed(form: LinearForm, columns: list[int]) -> str:
    return ", ".join(map(form.label, columns))


def _language_of(value: object) -> str | None:
    """The modelling language that a value comes from, found without importing either."""
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((name for name in ("cvxpy", "pyomo") if name in packages), None)
