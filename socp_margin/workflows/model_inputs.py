"""What a fitted model needs of each input column, and how it scores coded rows."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.types import Array
from socp_margin._util.wrappers import first_step, is_pipeline, layers
from socp_margin.data import cells
from socp_margin.data.inputs import column_positions
from socp_margin.data.labels import is_missing
from socp_margin.data.schema import Coded, Column, expanded_width, level_name
from socp_margin.errors import InputError, MarginError
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.familiar import training_profile
from socp_margin.estimators.fitted import writing_of
from socp_margin.workflows.chosen import chosen_inputs

# So many expanded features are scored at once, which bounds the memory that categories take.
_BLOCK = 2**21


class _Need(NamedTuple):
    """What a step takes in one column: these categories if any, and perhaps gaps."""

    categories: Sequence[Any] = ()
    gaps: bool = False


class ModelInputs:
    """The ``schema`` that a fitted model takes, and for each column whether it ``takes_gaps``.

    A column that the model never looks at has the kind "empty". ``chosen`` are the columns that
    ``max_features`` left it, if it had that limit. ``profile`` is what the training rows were like,
    and ``writing`` how their numbers were written.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        first = first_step(model)
        self.names: list[str] = list(getattr(model, "feature_names_in_", ()))
        self.profile = training_profile(first)
        self.writing = writing_of(first)
        self.chosen = chosen_inputs(model)
        self._needs: dict[int, _Need] | None = None
        if isinstance(first, ColumnEncoder):
            self.schema: Sequence[Column] = first.columns_
            self.takes_gaps = [first.imputer_ is not None] * len(self.schema)
            return
        n = model.n_features_in_
        needs = dict(_needs(model, list(range(n))))
        self._needs = needs
        names = self.names or [f"column {k + 1}" for k in range(n)]
        self.schema = [_column(name, needs.get(k)) for k, name in enumerate(names)]
        self.takes_gaps = [needs.get(k, _Need()).gaps for k in range(n)]

    @property
    def used(self) -> list[int]:
        """The positions of the columns that the score depends on."""
        return self.chosen or [k for k, column in enumerate(self.schema) if column.kind != "empty"]

    def parts(self, coded: Coded) -> Iterator[Any]:
        """Coded rows as the model's first step takes them, a bounded number at a time."""
        height = max(_BLOCK // max(expanded_width(self.schema), 1), 1)
        return (self._decoded(coded[i : i + height]) for i in range(0, len(coded), height))

    def score_parts(self, parts: Iterable[Any]) -> Array:
        """``decision_function`` of some blocks of rows, each as the model's first step takes it."""
        with scoring():
            return np.concatenate([self._model.decision_function(part) for part in parts])

    def _decoded(self, coded: Any) -> Any:
        """The rows as scikit-learn's steps saw them in training."""
        if self._needs is None:
            return coded
        rows = coded
        categories = {k: need.categories for k, need in self._needs.items() if need.categories}
        if categories:
            rows = np.asarray(coded, dtype=object)
            for k, known in categories.items():
                # A gap has the code after the known levels, and UNSEEN indexes the last entry.
                values = np.array([*known, np.nan, "(a value unseen in training)"], dtype=object)
                rows[:, k] = values[np.asarray(coded[:, k], dtype=int)]
        if not (self.names and _selects_columns(first_step(self._model))):
            return rows
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise InputError(
                "This model picks columns from a data frame by name. Install pandas to use it."
            ) from error
        return pandas.DataFrame(rows, columns=self.names).infer_objects()


@contextmanager
def scoring() -> Iterator[None]:
    """Run a model on rows whose columns are matched already, and whose scores will be checked."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        try:
            yield
        except MarginError:
            raise
        except ValueError as error:  # from one of scikit-learn's steps
            raise InputError(f"The model cannot score these rows: {error}") from error


def _column(name: str, need: _Need | None) -> Column:
    if need is None:
        return Column(name, "empty")
    if not need.categories:
        return Column(name, "number")
    levels = [
        "" if is_missing(value) else level_name(_as_declared(value)) for value in need.categories
    ]
    if "" not in levels:
        levels.append("")
    return Column(name, "category", tuple(levels))


def _as_declared(value: Any) -> str:
    """A category's text. A string that an encoder learnt is a value, even if it reads "NA"."""
    return cells.Value(value) if isinstance(value, str) else str(value)


def _needs(step: Any, places: list[int]) -> Iterator[tuple[int, _Need]]:
    """What a step needs of each input that it uses. ``places`` are its inputs among the model's."""
    step = next((layer for layer in layers(step) if is_pipeline(layer)), step)
    if is_pipeline(step):
        yield from _needs_of_pipeline(step, places)
    elif _selects_columns(step):
        names = getattr(step, "feature_names_in_", ())
        for _, inner, chosen in step.transformers_:
            if inner != "drop" and (used := column_positions(chosen, names, step.n_features_in_)):
                yield from _needs(inner, [places[k] for k in used])
    elif _encodes_categories(step):
        for k, known in zip(places, step.categories_, strict=False):
            is_text = known.dtype.kind in "OU"
            yield k, _Need(known.tolist() if is_text else (), gaps=True)
    else:
        is_imputer = hasattr(step, "statistics_")
        for k in places:
            yield k, _Need(gaps=is_imputer)


def _needs_of_pipeline(pipeline: Any, places: list[int]) -> Iterator[tuple[int, _Need]]:
    first, *later = (step for _, step in pipeline.steps if hasattr(step, "fit"))
    # Imputers and scalers pass each column on, so a later step may have more to say of it.
    later_needs = {}
    if later and not _selects_columns(first) and not _encodes_categories(first):
        later_needs = dict(_needs(pipeline[-len(later) :], places))
    for k, need in _needs(first, places):
        then = later_needs.get(k, _Need())
        yield k, _Need(need.categories or then.categories, need.gaps or then.gaps)


def _selects_columns(step: Any) -> bool:
    return hasattr(step, "transformers_")


def _encodes_categories(step: Any) -> bool:
    return hasattr(step, "categories_")
