"""``SimpleImputer`` and ``OneHotEncoder``, which keep part of their fitted state private.

Each is fitted on a few made-up rows that lead to that state, and then given its public attributes.
"""

from typing import Any, Literal, Self

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from socp_margin._util.json import FieldError, require
from socp_margin._util.memory import require_memory
from socp_margin.errors import InputError
from socp_margin.saving.arrays import (
    FLOATS,
    INTEGERS,
    Cell,
    Cells,
    Count,
    Finite,
    Gap,
    Index,
    Whole,
    as_cell,
    read_cell,
    require_among,
    require_length,
)
from socp_margin.saving.kinds import Parameters, Transformer, fit_stand_in, inputs_of, stores


class _ImputerParameters(Parameters):
    missing_values: Cell
    strategy: Literal["mean", "median", "most_frequent", "constant"]
    fill_value: Cell
    add_indicator: bool
    keep_empty_features: bool


@stores(SimpleImputer, "transformer")
class Imputer(Transformer, tag="simple_imputer"):
    """A ``SimpleImputer``. ``indicated`` are the features whose gaps it marks."""

    parameters: _ImputerParameters
    input_dtype: str
    statistics: Cells
    indicated: list[Index]

    @classmethod
    def of(cls, model: Any) -> Self:
        cells = {name: as_cell(getattr(model, name)) for name in ("missing_values", "fill_value")}
        return cls(
            **inputs_of(model),
            parameters=_ImputerParameters.of(model, **cells),
            # Fills are rounded to the training rows' type, which no public attribute gives.
            input_dtype=getattr(model, "_fit_dtype", model.statistics_.dtype).name,
            statistics=Cells.of(model.statistics_),
            indicated=[] if model.indicator_ is None else model.indicator_.features_.tolist(),
        )

    def build(self) -> Any:
        n = self.n_features
        statistics = self.statistics.read("statistics", n)
        require_among("input_dtype", self.input_dtype, [*FLOATS, *INTEGERS, "object"])
        numbers = all(isinstance(v, int | float) or v == Gap("nan") for v in self.statistics.values)
        require("statistics", numbers or self.input_dtype == "object", "made of numbers")
        _require_positions("indicated", self.indicated, n)
        model = self.parameters.set_on(
            SimpleImputer(),
            missing_values=read_cell(self.parameters.missing_values),
            fill_value=read_cell(self.parameters.fill_value),
        )
        fit_stand_in(model, self._stand_in_rows())
        if self.parameters.strategy == "constant":
            statistics = self._constant_fills(statistics, model.statistics_.dtype)
        model.statistics_ = statistics
        return self.restore_inputs(model)

    def _constant_fills(self, statistics: Any, dtype: Any) -> Any:
        """The fills in the type that this release of scikit-learn gives them.

        Newer releases keep them as objects, with NaN for an empty column, which they leave out.
        Older ones keep them in the rows' type, and leave out no column.
        """
        if statistics.dtype.kind != "O" or dtype.kind == "O":
            return statistics
        if Gap("nan") in self.statistics.values and not self.parameters.keep_empty_features:
            raise InputError(
                "This model's SimpleImputer leaves out an empty column, which it cannot do under "
                "this release of scikit-learn. Run: pip install --upgrade scikit-learn"
            )
        return statistics.astype(dtype)

    def _stand_in_rows(self) -> Any:
        """Two rows of the training type, with a gap in just the features whose gaps are marked."""
        gap = self.parameters.missing_values
        not_a_gap = 0 if gap == 1 else 1
        rows = np.full((2, self.n_features), not_a_gap, dtype=self.input_dtype)
        as_nan = isinstance(gap, Gap) and self.input_dtype != "object"
        try:
            for j in self.indicated:
                rows[0, j] = np.nan if as_nan else read_cell(gap)
        except (ValueError, TypeError, OverflowError) as error:
            raise FieldError("parameters.missing_values", f"is not a {rows.dtype}") from error
        return rows


class _OneHotParameters(Parameters):
    categories: Literal["auto", "given"]
    drop: Literal["first", "if_binary", "given"] | None
    sparse_output: bool
    dtype: str
    handle_unknown: Literal["error", "ignore", "infrequent_if_exist", "warn"]
    min_frequency: Whole | Finite | None
    max_categories: Count | None
    feature_name_combiner: Literal["concat"]


@stores(OneHotEncoder, "transformer")
class OneHot(Transformer, tag="one_hot_encoder"):
    """A ``OneHotEncoder``. ``infrequent`` and ``dropped`` are positions among the categories."""

    parameters: _OneHotParameters
    categories: list[Cells]
    infrequent: list[list[Index]] | None
    dropped: list[Index | None] | None

    @classmethod
    def of(cls, model: Any) -> Self:
        categories = [Cells.of(values) for values in model.categories_]
        infrequent = None
        rare = getattr(model, "infrequent_categories_", None)
        if rare is not None:
            infrequent = [_positions(*pair) for pair in zip(rare, categories, strict=True)]
        # A parameter that lists categories is stored as "given", and rebuilt from the fitted ones.
        listed = {
            name: "given"
            for name in ("categories", "drop")
            if not isinstance(getattr(model, name), str | None)
        }
        dtype = np.dtype(model.dtype).name
        if dtype not in (*FLOATS, *INTEGERS, "bool"):
            raise InputError(
                f"Cannot save the setting dtype={dtype} of a OneHotEncoder. Use float."
            )
        return cls(
            **inputs_of(model),
            parameters=_OneHotParameters.of(model, dtype=dtype, **listed),
            categories=categories,
            infrequent=infrequent,
            dropped=_dropped(model),
        )

    def build(self) -> Any:
        parameters = self.parameters
        require_among("parameters.dtype", parameters.dtype, [*FLOATS, *INTEGERS, "bool"])
        require_length("categories", self.categories, self.n_features)
        categories = [cells.read(f"categories[{j}]") for j, cells in enumerate(self.categories)]
        for j, cells in enumerate(self.categories):
            distinct = 0 < len(set(cells.values)) == len(cells.values)
            require(f"categories[{j}]", distinct, "a list without repeats")
        model = self._fitted_on_codes()
        require("dropped", _dropped(model) == self.dropped, "what the parameter drop gives")
        model.categories_ = categories
        lists: dict[str, Any] = {}
        if parameters.categories == "given":
            lists["categories"] = [values.tolist() for values in categories]
        if parameters.drop == "given":
            lists["drop"] = [v[k] for v, k in zip(categories, model.drop_idx_, strict=True)]
        return self.restore_inputs(
            parameters.set_on(model, dtype=np.dtype(parameters.dtype).type, **lists)
        )

    def _fitted_on_codes(self) -> Any:
        """Fit an encoder on the categories' positions.

        Each frequent category appears once in the made-up rows, and each infrequent one never, so
        ``min_frequency=1`` makes scikit-learn group the same categories as in training.
        """
        n = self.n_features
        sizes = [len(cells.values) for cells in self.categories]
        require_memory(max(sizes) * n, "Restoring a OneHotEncoder", "Use a larger machine.")
        infrequent = [[]] * n if self.infrequent is None else self.infrequent
        require_length("infrequent", infrequent, n)
        rows = np.full((max(sizes), n), -1)
        for j, (size, rare) in enumerate(zip(sizes, infrequent, strict=True)):
            _require_positions(f"infrequent[{j}]", rare, size)
            rows[:size, j] = np.arange(size)
            rows[rare, j] = -1
        drop: Any = self.parameters.drop
        if drop == "given":
            drop = self.dropped
            require("dropped", drop and None not in drop, "a position for each feature")
        encoder = OneHotEncoder(
            categories=[np.arange(size) for size in sizes],
            drop=drop,
            handle_unknown="ignore",
            min_frequency=None if self.infrequent is None else 1,
        )
        return fit_stand_in(encoder, rows)


def _dropped(encoder: Any) -> list[int | None] | None:
    if encoder.drop_idx_ is None:
        return None
    return [None if k is None else int(k) for k in encoder.drop_idx_]


def _positions(some: Any, among: Cells) -> list[int]:
    if some is None:
        return []
    wanted = set(map(as_cell, some))
    return [k for k, value in enumerate(among.values) if value in wanted]


def _require_positions(place: str, positions: list[int], end: int) -> None:
    rising = (np.diff([*positions, end]) > 0).all()
    require(place, rising, f"a rising list of positions below {end}")
