"""The ``ColumnEncoder``, which holds a table's schema."""

from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from socp_margin._util.json import require
from socp_margin.data.schema import Column
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.saving.arrays import require_length
from socp_margin.saving.kinds import (
    Parameters,
    Stored,
    Transformer,
    decode,
    encode,
    inputs_of,
    stores,
)

# The steps that columns of numbers may go through, and the fitted arrays that each one applies.
_STEPS = {
    "quantiles": (QuantileTransformer, ["quantiles_"]),
    "imputer": (SimpleImputer, ["statistics_"]),
    "scaler": (StandardScaler, ["mean_", "scale_"]),
}


class _StoredColumn(Struct, omit_defaults=True):
    """A ``Column``."""

    name: str
    kind: Literal["number", "category", "empty"]
    levels: tuple[str, ...] = ()
    gaps: bool = False

    def build(self, place: str) -> Column:
        is_category = self.kind == "category"
        require(f"{place}.levels", bool(self.levels) == is_category, "given for just a category")
        require(f"{place}.levels", len(set(self.levels)) == len(self.levels), "free of repeats")
        require(f"{place}.gaps", self.kind == "number" or not self.gaps, "kept to numbers")
        return Column(self.name, self.kind, self.levels, self.gaps)


class _EncoderParameters(Parameters):
    scale: Literal["standard", "quantile", "none"]
    impute: bool


@stores(ColumnEncoder, "transformer")
class Encoder(Transformer, tag="column_encoder"):
    """A ``ColumnEncoder``."""

    parameters: _EncoderParameters
    columns: list[_StoredColumn]
    quantiles: Stored | None
    imputer: Stored | None
    scaler: Stored | None

    @classmethod
    def of(cls, model: Any) -> Self:
        fields = inputs_of(model)
        for name in _STEPS:
            step = getattr(model, f"{name}_")
            fields[name] = None if step is None else encode(step, "transformer")
        return cls(
            **fields,
            parameters=_EncoderParameters.of(model),
            columns=[
                _StoredColumn(c.name, c.kind, tuple(c.levels), bool(c.gaps)) for c in model.columns_
            ],
        )

    def build(self) -> Any:
        model = self.restore_inputs(self.parameters.set_on(ColumnEncoder()))
        require_length("columns", self.columns, self.n_features)
        model.columns_ = tuple(c.build(f"columns[{j}]") for j, c in enumerate(self.columns))
        numbers = sum(column.kind == "number" for column in self.columns)
        used = {
            "quantiles": model.scale == "quantile",
            "imputer": model.impute,
            "scaler": model.scale != "none",
        }
        for name, (expected, applied) in _STEPS.items():
            stored = getattr(self, name)
            step = None
            needed = bool(numbers and used[name])
            require(name, (stored is not None) == needed, "what the parameters call for")
            if stored is not None:
                step = decode(stored, "transformer", name)
                fits = isinstance(step, expected) and step.n_features_in_ == numbers
                require(name, fits, f"a {expected.__name__} of the {numbers} columns of numbers")
                vectors = [np.asarray(getattr(step, vector)) for vector in applied]
                finite = all(v.dtype.kind == "f" and np.isfinite(v).all() for v in vectors)
                require(name, finite, "made of finite numbers")
            setattr(model, f"{name}_", step)
        return model
