"""Turn a table's columns into features: scale the numbers, fill their gaps, expand categories."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.utils.validation import check_is_fitted

from socp_margin._util.linalg import EPS
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Data
from socp_margin.data.frames import code_rows, frame_names, learn_schema
from socp_margin.data.ranges import Range, Ranges, Spread, far_warning, sampled_rows
from socp_margin.data.schema import UNSEEN, Coded, Column, expanded_width
from socp_margin.errors import InputError
from socp_margin.estimators.fitted import ranges_of, remember_ranges
from socp_margin.estimators.inputs import forget
from socp_margin.notes import warn

# An indicator is divided by the most that one can deviate. Its own deviation would blow up a rare
# level.
_INDICATOR_UNIT = 0.5
# So many quantiles place a number's rank to a tenth of a percent.
_MOST_QUANTILES = 1000


class FeatureOrigin(NamedTuple):
    """The origin of a feature: a column's number, or with a ``level``, whether it has that value.

    The level "" is a gap.
    """

    column: int
    level: str | None = None


class ColumnEncoder(TransformerMixin, BaseEstimator):
    """A transformer from a table with text and gaps to features.

    The features are the numbers, then an indicator for each of their columns that had gaps in
    training, then one for each level of each category. An unseen level sets none of them.

    Parameters
    ----------
    scale
        "standard", "none", or "quantile", which maps numbers to normal scores and standardises
        those.
    impute
        Whether a gap among numbers is filled with the median. If not, it is an error.

    Attributes
    ----------
    columns_
        The schema: a ``Column`` for each of the ``n_features_in_`` inputs. ``feature_names_in_``
        is set if their names are the user's.
    quantiles_, imputer_, scaler_
        The ``QuantileTransformer``, ``SimpleImputer`` and ``StandardScaler`` that hold what was
        learnt of the numbers, in the order of use. Each is None if it is not used.
    """

    def __init__(self, scale: str = "standard", impute: bool = True) -> None:
        self.scale = scale
        self.impute = impute

    def fit(self, X: Data, y: Data = None) -> Self:
        """Learn what each column holds, and how to fill and scale its numbers."""
        forget(self)
        columns, coded = learn_schema(X)
        if names := frame_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        fit_coded(self, columns, coded)
        return self

    def transform(self, X: Data) -> Array:
        """The features of each row. Warns of unseen categories and far-off columns."""
        check_is_fitted(self)
        coded = code_rows(X, self.columns_, by_name=hasattr(self, "feature_names_in_"))
        # Rows that came coded were checked by whoever coded them.
        if coded is not X:
            _warn_of_unfamiliar_rows(self, coded)
        features = expand(self, coded)
        if self.scale == "none":
            return features
        shift, unit = units(self)
        return np.asarray((features - shift) / unit)

    def as_affine(self) -> tuple[Array, Array] | None:
        """The scale and the centre, if a row without gaps just becomes scale·(x − centre)."""
        n = len(self.columns_)
        if self.quantiles_ is not None or len(_numeric(self.columns_)) < n:
            return None
        shift, unit = units(self)
        return 1 / unit[:n], shift[:n]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Names such as "age", "age is missing" and "job = clerk"."""
        names = [feature_name(self.columns_, feature) for feature in features_of(self.columns_)]
        return np.array(names, dtype=object)


def _warn_of_unfamiliar_rows(encoder: ColumnEncoder, coded: Coded) -> None:
    columns = encoder.columns_
    if unseen := unseen_note(columns, count_unseen(columns, coded)):
        warn(unseen)
    names = [column.name for column in columns]
    if far := far_warning(names, training_ranges(encoder), coded[sampled_rows(*coded.shape)]):
        warn(far)


def fit_coded(encoder: ColumnEncoder, columns: Sequence[Column], coded: Array) -> ColumnEncoder:
    """Fit to rows that are coded under a schema already."""
    numbers = numbers_of(prepare(encoder, columns, coded), coded)
    standardise(encoder, numbers.mean(axis=0), numbers.std(axis=0), len(numbers))
    return encoder


def prepare(encoder: ColumnEncoder, columns: Sequence[Column], sample: Array) -> ColumnEncoder:
    """The first half of a fit: take a schema, and learn quantiles and medians from coded rows."""
    encoder.columns_ = tuple(column._replace(range=None) for column in columns)
    encoder.n_features_in_ = len(columns)
    remember_ranges(encoder, _ranges(columns, np.asarray(sample)[sampled_rows(*sample.shape)]))
    encoder.quantiles_ = encoder.imputer_ = encoder.scaler_ = None
    numbers = np.asarray(sample)[:, _numeric(columns)]
    if not numbers.size:
        return encoder
    # Any fill will do for a column that holds nothing but gaps.
    numbers[:, np.isnan(numbers).all(axis=0)] = 0.0
    if encoder.scale == "quantile":
        encoder.quantiles_ = _fit_quantiles(numbers)
        numbers = _normal_scores(encoder.quantiles_, numbers)
    if encoder.impute:
        from sklearn.impute import SimpleImputer

        encoder.imputer_ = SimpleImputer(strategy="median").fit(numbers)
    return encoder


def _ranges(columns: Sequence[Column], sample: Array) -> list[Range | None]:
    """The range of each column of numbers: the schema's if it has one, or else the sample's."""
    return [
        (column.range or Range.of(values)) if column.kind == "number" else None
        for column, values in zip(columns, sample.T, strict=True)
    ]


def _fit_quantiles(numbers: Array) -> Any:
    transformer = QuantileTransformer(
        n_quantiles=min(_MOST_QUANTILES, len(numbers)), output_distribution="normal", subsample=None
    ).fit(numbers)
    # Interpolation leaves tied quantiles a rounding apart, so each becomes a value of the data.
    shares = transformer.references_
    transformer.quantiles_ = np.nanquantile(numbers, shares, axis=0, method="nearest")
    return transformer


def standardise(encoder: ColumnEncoder, mean: Array, deviations: Array, rows: float) -> None:
    """The second half of a fit, from the moments of so many rows of ``numbers_of``."""
    if encoder.scale == "none" or not len(mean):
        return
    # A deviation within the rounding error of the mean is that of a constant column.
    spread = np.where(deviations > rows * EPS * np.abs(mean), deviations, 0.0)
    # StandardScaler cannot be given moments, so it is fitted to two points with these deviations.
    # They lie around zero, where they keep every digit, and the mean is set afterwards.
    encoder.scaler_ = StandardScaler().fit([spread, -spread], sample_weight=[rows / 2] * 2)
    encoder.scaler_.mean_ = mean
    only_numbers = len(mean) == encoder.n_features_in_
    if only_numbers and encoder.scale == "standard" and not encoder.impute:
        # The scaler may then be used without the encoder, so it needs the ranges too.
        remember_ranges(encoder.scaler_, ranges_of(encoder) or ())


def training_ranges(step: Any) -> Ranges:
    """Where each input of a model's first step lay in training, as far as the step can tell."""
    if ranges := ranges_of(step):
        return ranges
    found: list[Range | Spread | None] = [None] * step.n_features_in_
    if isinstance(step, ColumnEncoder) and (inner := step.quantiles_ or step.scaler_):
        for j, known in zip(_numeric(step.columns_), training_ranges(inner), strict=True):
            found[j] = known
    elif isinstance(step, QuantileTransformer):
        found = [Range.of(quantiles) for quantiles in step.quantiles_.T]
    elif isinstance(step, StandardScaler) and step.var_ is not None and step.mean_ is not None:
        found = list(map(Spread, step.mean_.tolist(), np.sqrt(step.var_).tolist()))
    return found


def numbers_of(encoder: ColumnEncoder, coded: Array) -> Array:
    """The columns of numbers, mapped and filled but not yet standardised."""
    places = _numeric(encoder.columns_)
    numbers = np.asarray(coded if len(places) == coded.shape[1] else coded[:, places])
    if encoder.quantiles_ is not None:
        numbers = _normal_scores(encoder.quantiles_, numbers)
    gaps = np.isnan(numbers)
    if not gaps.any():
        return numbers
    if encoder.imputer_ is None:
        i, k = np.argwhere(gaps)[0]
        raise InputError(
            f"X has a gap at row {i} (counted from 0) of {encoder.columns_[places[k]].name!r}, and "
            "the model was fitted without imputation. Fill or drop such rows."
        )
    return np.where(gaps, encoder.imputer_.statistics_, numbers)


def expand(encoder: ColumnEncoder, coded: Array) -> Array:
    """The features of coded rows, before they are divided by their ``units``."""
    columns = encoder.columns_
    numbers = numbers_of(encoder, coded)
    m, n = len(coded), expanded_width(columns)
    start = numbers.shape[1]
    if start == n:
        return numbers
    require_memory(2 * m * n, f"Expanding {m:,} rows to {n:,} features", "Use fewer rows at once.")
    features = np.zeros((m, n))
    features[:, :start] = numbers
    with_gaps = [j for j, column in enumerate(columns) if column.gaps]
    features[:, start : start + len(with_gaps)] = np.isnan(coded[:, with_gaps])
    start += len(with_gaps)
    for j, column in enumerate(columns):
        if column.levels:
            seen = np.flatnonzero(coded[:, j] != UNSEEN)
            features[seen, start + coded[seen, j].astype(int)] = 1.0
            start += len(column.levels)
    return features


def units(encoder: ColumnEncoder) -> tuple[Array, Array]:
    """What is subtracted from each expanded feature, and what it is then divided by."""
    n = expanded_width(encoder.columns_)
    shift = np.zeros(n)
    unit = np.full(n, 1.0 if encoder.scale == "none" else _INDICATOR_UNIT)
    if (scaler := encoder.scaler_) is not None:
        numbers = len(scaler.mean_)
        shift[:numbers] = scaler.mean_
        unit[:numbers] = scaler.scale_
    return shift, unit


def features_of(columns: Sequence[Column]) -> list[FeatureOrigin]:
    """The origin of each feature, in order."""
    return [
        *map(FeatureOrigin, _numeric(columns)),
        *(FeatureOrigin(j, "") for j, column in enumerate(columns) if column.gaps),
        *(FeatureOrigin(j, level) for j, column in enumerate(columns) for level in column.levels),
    ]


def feature_name(columns: Sequence[Column], feature: FeatureOrigin) -> str:
    """A feature in words."""
    name = columns[feature.column].name
    if feature.level is None:
        return name
    if feature.level == "":
        return f"{name} is missing"
    return f"{name} = {feature.level}"


def count_unseen(columns: Sequence[Column], coded: Coded) -> NDArray[Any]:
    """For each column, how many of these rows hold a level that it does not have."""
    return np.array(
        [(coded[:, j] == UNSEEN).sum() if c.levels else 0 for j, c in enumerate(columns)]
    )


def unseen_note(columns: Sequence[Column], counts: NDArray[Any]) -> str:
    """What to tell a user of those counts, or "" if there is nothing."""
    listed = ", ".join(f"{n:,} in {c.name!r}" for c, n in zip(columns, counts, strict=True) if n)
    if not listed:
        return ""
    return f"Unseen categories were scored as none of the known ones: {listed}."


def _normal_scores(fitted: Any, numbers: Array) -> Array:
    """Φ⁻¹ of each number's mid-rank among the quantiles.

    The transformer's own mapping sends the smallest and the largest value to ∓5.2, however common
    they are. A column that is mostly zeros then says little but whether it is zero.
    """
    scores = np.empty_like(numbers)
    for j, quantiles in enumerate(fitted.quantiles_.T):
        values, ties = np.unique(quantiles, return_counts=True)
        ranks = (np.cumsum(ties) - ties / 2) / len(quantiles)
        scores[:, j] = np.interp(numbers[:, j], values, ndtri(ranks))
    return np.where(np.isnan(numbers), np.nan, scores)


def _numeric(columns: Sequence[Column]) -> list[int]:
    return [j for j, column in enumerate(columns) if column.kind == "number"]
