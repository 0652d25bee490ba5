"""scikit-learn's scalers and ``QuantileTransformer``, whose fitted state is all public."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from msgspec import UNSET
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from socp_margin._util.json import require
from socp_margin.estimators import familiar
from socp_margin.saving.arrays import (
    FLOATS,
    Array,
    Cells,
    Count,
    Finite,
    Scalar,
    Whole,
    require_among,
    require_length,
)
from socp_margin.saving.kinds import Parameters, Transformer, inputs_of, stores

_Interval = tuple[Whole | Finite, Whole | Finite]


class _Scaler(Transformer):
    """A scaler, whose fitted attributes are vectors with an entry for each feature."""

    scaler: ClassVar[type]
    settings: ClassVar[type[Parameters]]
    # Each fitted vector, and the parameter that switches it on. None means that it is always there.
    vectors: ClassVar[dict[str, str | None]]

    parameters: Any
    n_samples_seen: Finite | list[Finite] | None

    @classmethod
    def of(cls, model: Any) -> Self:
        seen = getattr(model, "n_samples_seen_", None)
        vectors = {name: getattr(model, f"{name}_") for name in cls.vectors}
        fields: dict[str, Any] = inputs_of(model) | {
            name: None if vector is None else Array.of(vector) for name, vector in vectors.items()
        }
        return cls(
            **fields,
            parameters=cls.settings.of(model),
            n_samples_seen=None if seen is None else np.asarray(seen, dtype=float).tolist(),
        )

    def build(self) -> Any:
        scaler = self.restore_inputs(self.parameters.set_on(self._unfitted()))
        for name, switch in self.vectors.items():
            stored = getattr(self, name)
            is_needed = switch is None or getattr(scaler, switch)
            require(name, stored is not None or not is_needed, "an array")
            vector = None if stored is None else stored.floats(name, self.n_features)
            setattr(scaler, f"{name}_", vector)
        require("scale", scaler.scale_ is None or (scaler.scale_ > 0).all(), "positive")
        if isinstance(self.n_samples_seen, list):
            require_length("n_samples_seen", self.n_samples_seen, self.n_features)
        if self.n_samples_seen is not None:
            scaler.n_samples_seen_ = np.array(self.n_samples_seen)[()]
        return scaler

    def _unfitted(self) -> Any:
        return self.scaler()


class _StandardParameters(Parameters):
    with_mean: Scalar
    with_std: Scalar


@stores(StandardScaler, "transformer")
@stores(familiar.StandardScaler, "transformer")
class Standard(_Scaler, tag="standard_scaler"):
    """A ``StandardScaler``."""

    scaler = StandardScaler
    settings = _StandardParameters
    vectors: ClassVar = {"mean": "with_mean", "scale": "with_std", "var": "with_std"}

    parameters: _StandardParameters
    mean: Array | None
    scale: Array | None
    var: Array | None

    def _unfitted(self) -> Any:
        return StandardScaler() if self.profile is UNSET else familiar.StandardScaler()


class _RobustParameters(Parameters):
    with_centering: Scalar
    with_scaling: Scalar
    quantile_range: _Interval
    unit_variance: Scalar


@stores(RobustScaler, "transformer")
class Robust(_Scaler, tag="robust_scaler"):
    """A ``RobustScaler``."""

    scaler = RobustScaler
    settings = _RobustParameters
    vectors: ClassVar = {"center": "with_centering", "scale": "with_scaling"}

    parameters: _RobustParameters
    center: Array | None
    scale: Array | None


class _MinMaxParameters(Parameters):
    feature_range: _Interval
    clip: Scalar


@stores(MinMaxScaler, "transformer")
class MinMax(_Scaler, tag="min_max_scaler"):
    """A ``MinMaxScaler``."""

    scaler = MinMaxScaler
    settings = _MinMaxParameters
    vectors: ClassVar = dict.fromkeys(["min", "scale", "data_min", "data_max", "data_range"])

    parameters: _MinMaxParameters
    min: Array
    scale: Array
    data_min: Array
    data_max: Array
    data_range: Array


class _MaxAbsParameters(Parameters):
    clip: Scalar


@stores(MaxAbsScaler, "transformer")
class MaxAbs(_Scaler, tag="max_abs_scaler"):
    """A ``MaxAbsScaler``."""

    scaler = MaxAbsScaler
    settings = _MaxAbsParameters
    vectors: ClassVar = dict.fromkeys(["scale", "max_abs"])

    parameters: _MaxAbsParameters
    scale: Array
    max_abs: Array


class _QuantileParameters(Parameters):
    n_quantiles: Count
    output_distribution: Literal["uniform", "normal"]
    ignore_implicit_zeros: bool
    subsample: Whole | None
    random_state: Whole | None


@stores(QuantileTransformer, "transformer")
class Quantile(Transformer, tag="quantile_transformer"):
    """A ``QuantileTransformer``. It has a vector of ``quantiles`` for each feature."""

    parameters: _QuantileParameters
    references: Array
    quantiles: list[Cells]

    @classmethod
    def of(cls, model: Any) -> Self:
        return cls(
            **inputs_of(model),
            parameters=_QuantileParameters.of(model),
            references=Array.of(model.references_),
            quantiles=[Cells.of(column) for column in model.quantiles_.T],
        )

    def build(self) -> Any:
        model = self.restore_inputs(self.parameters.set_on(QuantileTransformer()))
        levels = self.references.floats("references", None)
        model.references_ = levels
        model.n_quantiles_ = len(levels)
        rising = len(levels) > 0 and (np.diff(levels, prepend=0, append=1) >= 0).all()
        require("references", rising, "rising from 0 to 1")
        require_length("quantiles", self.quantiles, self.n_features)
        columns = []
        for j, stored in enumerate(self.quantiles):
            require_among(f"quantiles[{j}].dtype", stored.dtype, FLOATS)
            column = stored.read(f"quantiles[{j}]", len(levels))
            usable = np.isnan(column).all() or not np.isnan(column).any()
            require(f"quantiles[{j}]", usable, "either whole or all missing")
            columns.append(column)
        model.quantiles_ = np.transpose(columns)
        return model
