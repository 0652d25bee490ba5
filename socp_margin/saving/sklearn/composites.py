"""Estimators that are made of others: pipelines, and ``ColumnTransformer``."""

from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from msgspec import Meta, Struct
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from socp_margin._util.json import FieldError, require
from socp_margin._util.memory import require_memory
from socp_margin._util.wrappers import last_step
from socp_margin.data.inputs import column_positions
from socp_margin.errors import InputError
from socp_margin.saving.arrays import Finite, Whole, plain, require_length
from socp_margin.saving.kinds import (
    Kind,
    Parameters,
    Role,
    Stored,
    Transformer,
    decode,
    encode,
    fit_stand_in,
    inputs_of,
    stores,
)

# Fitting the stand-in takes about this much memory, and a damaged file may state any width.
_FLOATS_PER_COLUMN = 30


@stores(Pipeline, "classifier")
class Steps(Kind, tag="pipeline"):
    """A pipeline that ends with a classifier. Each step has a ``name`` beside its own fields."""

    last: ClassVar[Role] = "classifier"

    steps: Annotated[list[Stored], Meta(min_length=1)]

    @classmethod
    def of(cls, model: Any) -> Self:
        roles = cls._roles(len(model.steps))
        steps = [
            {"name": name} | encode(step, role, name)
            for (name, step), role in zip(model.steps, roles, strict=True)
            if role == "classifier" or step not in (None, "passthrough")
        ]
        if not steps:
            raise InputError("Cannot save a Pipeline that does nothing. Use 'passthrough' itself.")
        return cls(steps)

    def build(self) -> Any:
        roles = self._roles(len(self.steps))
        steps = [decode(step, roles[i], f"steps[{i}]") for i, step in enumerate(self.steps)]
        names = [step.get("name") for step in self.steps]
        require("steps", all(isinstance(name, str) for name in names), "named")
        for i, (before, step) in enumerate(pairwise(steps), start=1):
            fits = _width(before) == step.n_features_in_
            require(f"steps[{i}]", fits, "as wide as what the step before it gives")
        return Pipeline(list(zip(names, steps, strict=True)))

    @classmethod
    def _roles(cls, steps: int) -> list[Role]:
        return [cls.last if i == steps - 1 else "transformer" for i in range(steps)]


@stores(Pipeline, "transformer")
class TransformerSteps(Steps, tag="pipeline"):
    """A pipeline of transformers alone."""

    last: ClassVar[Role] = "transformer"


class _Slice(Struct):
    """A range of columns. One that stops at a name includes it."""

    start: str | Whole | None
    stop: str | Whole | None
    step: Whole | None


class _ColumnGroup(Struct):
    """Some columns, and what is done with them."""

    name: str
    columns: list[str | Whole | bool] | _Slice
    transformer: Literal["drop", "passthrough"] | Stored


class _ResolvedGroup(NamedTuple):
    """A part, its place in the file, and the positions of its columns."""

    place: str
    part: _ColumnGroup
    positions: list[int]


class _ColumnsParameters(Parameters):
    sparse_threshold: Finite
    transformer_weights: dict[str, Whole | Finite] | None
    verbose_feature_names_out: bool | str


@stores(ColumnTransformer, "transformer")
class ByColumn(Transformer, tag="column_transformer"):
    """A ``ColumnTransformer``, with the columns that each selector chose when it was fitted."""

    parameters: _ColumnsParameters
    parts: list[_ColumnGroup]
    remainder: Literal["drop", "passthrough"] | Stored
    sparse_output: bool

    @classmethod
    def of(cls, model: Any) -> Self:
        given = {name: step for name, step, _ in model.transformers}
        given["remainder"] = model.remainder
        if not given.keys() >= model.named_transformers_.keys():
            raise InputError("The transformers have changed since fit. Fit again before save.")

        def stored(name: str) -> Any:
            if isinstance(given[name], str):
                return given[name]
            # scikit-learn does not fit a transformer that has no columns, and it gives nothing.
            fitted = model.named_transformers_.get(name)
            output = model.output_indices_[name]
            if not hasattr(fitted, "n_features_in_") and output.start == output.stop:
                return "drop"
            return encode(fitted, "transformer", name)

        weights = model.transformer_weights
        if weights:
            weights = {name: plain(weight) for name, weight in weights.items()}
        return cls(
            **inputs_of(model),
            parameters=_ColumnsParameters.of(model, transformer_weights=weights),
            parts=[
                _ColumnGroup(name, transformer=stored(name), columns=_as_stored_columns(columns))
                for name, _, columns in model.transformers_
                if name != "remainder"
            ],
            remainder=stored("remainder"),
            sparse_output=bool(model.sparse_output_),
        )

    def build(self) -> Any:
        n = self.n_features
        require_memory(
            _FLOATS_PER_COLUMN * n, f"A ColumnTransformer of {n:,} columns", "Use a larger machine."
        )
        if self.feature_names is not None:
            require_length("feature_names", self.feature_names, n)
        parts = self._resolved_parts()
        model = self._fitted_stand_in(parts)

        fitted = []
        given = []
        start = 0
        for place, part, positions in parts:
            step = model.named_transformers_.get(part.name)
            unfitted = part.transformer
            if isinstance(part.transformer, dict):
                field = place if part.name == "remainder" else f"{place}.transformer"
                step = decode(part.transformer, "transformer", field)
                unfitted = clone(step)
            if positions and step != "drop":
                self._check_columns(
                    place, step, positions, passes=part.transformer == "passthrough"
                )
                stop = start + _width(step)
                model.output_indices_[part.name] = slice(start, stop)
                start = stop
            columns = _read_columns(part.columns)
            if part.name in model.named_transformers_:
                fitted.append((part.name, step, columns))
            given.append((part.name, unfitted, columns))
        *model.transformers, (_, model.remainder, _) = given
        model.transformers_ = fitted
        model.sparse_output_ = self.sparse_output
        return model

    def _resolved_parts(self) -> list[_ResolvedGroup]:
        """The parts with their columns' positions. The remainder comes last, as a part too."""
        parts = []
        unused = set(range(self.n_features))
        for i, part in enumerate(self.parts):
            place = f"parts[{i}]"
            positions = self._positions(place, part.columns)
            parts.append(_ResolvedGroup(place, part, positions))
            unused.difference_update(positions)
        rest = sorted(unused)
        remainder = _ColumnGroup("remainder", list(rest), self.remainder)
        return [*parts, _ResolvedGroup("remainder", remainder, rest)]

    def _fitted_stand_in(self, parts: list[_ResolvedGroup]) -> Any:
        """A ColumnTransformer that selects by position and only passes columns through.

        It can be fitted on a row of zeros, with no data frame, and that sets its private state.
        """
        *transformers, (_, remainder, _) = [
            (part.name, "drop" if part.transformer == "drop" else "passthrough", positions)
            for _, part, positions in parts
        ]
        model = ColumnTransformer(transformers, remainder=remainder)
        fit_stand_in(model, np.zeros((1, self.n_features)))
        return self.restore_inputs(self.parameters.set_on(model))

    def _check_columns(self, place: str, step: Any, positions: list[int], *, passes: bool) -> None:
        """Check that a transformer was fitted on these very columns."""
        names = self.feature_names and [self.feature_names[j] for j in positions]
        if passes and names:
            step.feature_names_in_ = np.array(names, dtype=object)
        own = plain(getattr(step, "feature_names_in_", names))
        fits = step.n_features_in_ == len(positions) and own == names
        require(place, fits, "fitted on the columns that it is given")

    def _positions(self, place: str, columns: Any) -> list[int]:
        key = _read_columns(columns)
        try:
            if not isinstance(key, slice):
                require(f"{place}.columns", len(set(map(type, key))) <= 1, "of one type")
            return column_positions(key, self.feature_names or (), self.n_features)
        except (LookupError, ValueError) as error:
            raise FieldError(f"{place}.columns", "is not among the features") from error


def _as_stored_columns(columns: Any) -> Any:
    if isinstance(columns, slice):
        return _Slice(*plain([columns.start, columns.stop, columns.step]))
    return plain(list(columns))


def _read_columns(columns: Any) -> Any:
    if isinstance(columns, _Slice):
        return slice(columns.start, columns.stop, columns.step)
    return columns


def _width(transformer: Any) -> int:
    """The number of features that a transformer gives."""
    last = last_step(transformer)
    if isinstance(last, ColumnTransformer):
        return int(max(part.stop for part in last.output_indices_.values()))
    if isinstance(last, OneToOneFeatureMixin):
        return int(last.n_features_in_)
    return len(last.get_feature_names_out())
