"""Turn a table's columns into features: scale the numbers, fill their gaps, expand categories."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import QuantileTransformer
from sklearn.utils.validation import check_is_fitted

from socp_margin._util.linalg import EPS
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Data
from socp_margin.data.frames import code_rows, frame_names, learn_schema, learn_writing
from socp_margin.data.profile import profile_of
from socp_margin.data.schema import UNSEEN, Column, expanded_width
from socp_margin.errors import InputError
from socp_margin.estimators.columns import HAS_LEVEL, IS_MISSING, Encoded
from socp_margin.estimators.familiar import StandardScaler, check_coded, training_profile
from socp_margin.estimators.fitted import remember_profile, remember_writing, writing_of
from socp_margin.estimators.inputs import forget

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
    A classifier's ``max_features`` counts all the features of a column as one.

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
        """Learn what each column holds, and how to fill and scale its numbers.

        ``y`` serves only to tell what is usual in each class, for the check of new rows.
        """
        forget(self)
        columns, coded = learn_schema(X)
        if names := frame_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        fit_coded(self, columns, coded)
        remember_profile(self, profile_of(columns, [(coded, _classes(y, len(coded)))]))
        remember_writing(self, learn_writing(X, columns))
        return self

    def transform(self, X: Data) -> Array:
        """The features of each row. Warns of other units, and of more gaps or unseen values."""
        check_is_fitted(self)
        by_name = hasattr(self, "feature_names_in_")
        coded = code_rows(X, self.columns_, by_name=by_name, writing=writing_of(self))
        # Rows that came coded were checked by whoever coded them.
        if coded is not X:
            check_coded(self.columns_, training_profile(self), coded)
        features = expand(self, coded)
        if self.scale != "none":
            shift, unit = units(self)
            features = (features - shift) / unit
        columns = feature_columns(self)
        return features if len(set(columns)) == len(columns) else Encoded.of(features, columns)

    def expansion(self) -> tuple[list[FeatureOrigin], Array, Array]:
        """Each feature's origin, what is subtracted from it, and what it is then divided by."""
        return features_of(self.columns_), *units(self)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Names such as "age", "age is missing" and "job = clerk".

        ``input_features`` names the columns, and must agree with any names that ``fit`` saw.
        """
        check_is_fitted(self)
        columns = self.columns_
        if input_features is not None:
            given = list(input_features)
            if given != list(getattr(self, "feature_names_in_", given)):
                raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
            if len(given) != len(columns):
                raise InputError(
                    f"input_features should have length equal to number of features "
                    f"({len(columns)}), got {len(given)}. Give a name for each column."
                )
            columns = tuple(c._replace(name=str(n)) for c, n in zip(columns, given, strict=True))
        names = [feature_name(columns, feature) for feature in features_of(columns)]
        return np.array(names, dtype=object)


def _classes(y: Data, rows: int) -> NDArray[Any]:
    """Which rows are of the first row's class. None is, unless y is a label of two classes."""
    labels = np.ravel(y).tolist()
    if len(labels) != rows or len(set(labels)) != 2:
        return np.zeros(rows, dtype=bool)
    first = {labels[0]}
    return np.array([label in first for label in labels])


def fit_coded(encoder: ColumnEncoder, columns: Sequence[Column], coded: Array) -> ColumnEncoder:
    """Fit to rows that are coded under a schema already."""
    numbers = numbers_of(prepare(encoder, columns, coded), coded)
    standardise(encoder, numbers.mean(axis=0), numbers.std(axis=0), len(numbers))
    return encoder


def prepare(encoder: ColumnEncoder, columns: Sequence[Column], sample: Array) -> ColumnEncoder:
    """The first half of a fit: take a schema, and learn quantiles and medians from coded rows."""
    encoder.columns_ = tuple(columns)
    encoder.n_features_in_ = len(columns)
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


def feature_columns(encoder: ColumnEncoder) -> list[int]:
    """The position of each feature's column."""
    return [feature.column for feature in features_of(encoder.columns_)]


def feature_name(columns: Sequence[Column], feature: FeatureOrigin) -> str:
    """A feature in words."""
    name = columns[feature.column].name
    if feature.level is None:
        return name
    if feature.level == "":
        return name + IS_MISSING
    return name + HAS_LEVEL + feature.level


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
