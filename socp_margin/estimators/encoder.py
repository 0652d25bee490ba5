"""Turn a table's columns into features: scale the numbers, fill their gaps, expand categories."""

import warnings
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
from socp_margin.estimators.inputs import forget
from socp_margin.estimators.wrapped import ranges_of, remember_ranges

# An indicator is divided by the most that one can deviate. Its own deviation would blow up a rare
# level.
_INDICATOR_UNIT = 0.5


class Feature(NamedTuple):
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
        if coded is not X:  # whoever coded the rows has looked at them
            names, sample = [c.name for c in self.columns_], coded[sampled_rows(*coded.shape)]
            unseen = unseen_note(self.columns_, count_unseen(self.columns_, coded))
            for note in filter(None, (unseen, far_warning(names, training_ranges(self), sample))):
                warnings.warn(note, stacklevel=2)
        features = expand(self, coded)
        if self.scale == "none":
            return features
        shift, unit = units(self)
        return np.asarray((features - shift) / unit)

    def as_affine(self) -> tuple[Array, Array] | None:
        """The scale and the centre, if a row without gaps just becomes scale·(x − centre)."""
        if self.quantiles_ is not None or len(_numeric(self.columns_)) < (n := len(self.columns_)):
            return None
        shift, unit = units(self)
        return 1 / unit[:n], shift[:n]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Names such as "age", "age is missing" and "job = clerk"."""
        names = [feature_name(self.columns_, feature) for feature in features_of(self.columns_)]
        return np.array(names, dtype=object)


def fit_coded(encoder: ColumnEncoder, columns: Sequence[Column], coded: Array) -> ColumnEncoder:
    """Fit to rows that are coded under a schema already."""
    numbers = numbers_of(prepare(encoder, columns, coded), coded)
    standardise(encoder, numbers.mean(axis=0), numbers.std(axis=0), len(numbers))
    return encoder


def prepare(encoder: ColumnEncoder, columns: Sequence[Column], sample: Array) -> ColumnEncoder:
    """The first half of a fit: take a schema, and learn quantiles and medians from coded rows."""
    encoder.columns_ = tuple(column._replace(range=None) for column in columns)
    encoder.n_features_in_ = len(columns)
    found = zip(columns, np.asarray(sample)[sampled_rows(*sample.shape)].T, strict=True)
    remember_ranges(
        encoder, [c.range or Range.of(v) if c.kind == "number" else None for c, v in found]
    )
    encoder.quantiles_ = encoder.imputer_ = encoder.scaler_ = None
    if not (numbers := np.asarray(sample)[:, _numeric(columns)]).size:
        return encoder
    numbers[:, np.isnan(numbers).all(axis=0)] = 0.0  # any fill will do where nothing is known
    if encoder.scale == "quantile":
        points = min(1000, len(numbers))
        encoder.quantiles_ = QuantileTransformer(
            n_quantiles=points, output_distribution="normal", subsample=None
        ).fit(numbers)
        # Interpolation leaves tied quantiles a rounding apart, so each becomes a value of the data.
        shares = encoder.quantiles_.references_
        encoder.quantiles_.quantiles_ = np.nanquantile(numbers, shares, axis=0, method="nearest")
        numbers = _normal_scores(encoder.quantiles_, numbers)
    if encoder.impute:
        from sklearn.impute import SimpleImputer

        encoder.imputer_ = SimpleImputer(strategy="median").fit(numbers)
    return encoder


def standardise(encoder: ColumnEncoder, mean: Array, deviations: Array, rows: float) -> None:
    """The second half of a fit, from the moments of so many rows of ``numbers_of``."""
    if encoder.scale != "none" and len(mean):
        # Two points have these moments too. Around zero, they keep every digit of the deviations.
        spread = np.where(deviations > rows * EPS * np.abs(mean), deviations, 0.0)
        encoder.scaler_ = StandardScaler().fit([spread, -spread], sample_weight=[rows / 2] * 2)
        encoder.scaler_.mean_ = mean
        if (
            encoder.scale == "standard"
            and not encoder.impute
            and len(mean) == encoder.n_features_in_
        ):
            remember_ranges(encoder.scaler_, ranges_of(encoder) or ())  # it may stand alone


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
    if not (gaps := np.isnan(numbers)).any():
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
    columns, numbers = encoder.columns_, numbers_of(encoder, coded)
    m, n = len(coded), expanded_width(columns)
    if n == (start := numbers.shape[1]):
        return numbers
    require_memory(2 * m * n, f"Expanding {m:,} rows to {n:,} features", "Use fewer rows at once.")
    features = np.zeros((m, n))
    features[:, :start] = numbers
    gappy = [j for j, column in enumerate(columns) if column.gaps]
    features[:, start : (start := start + len(gappy))] = np.isnan(coded[:, gappy])
    for j, column in enumerate(columns):
        if column.levels:
            seen = np.flatnonzero(coded[:, j] != UNSEEN)
            features[seen, start + coded[seen, j].astype(int)] = 1.0
            start += len(column.levels)
    return features


def units(encoder: ColumnEncoder) -> tuple[Array, Array]:
    """What is subtracted from each expanded feature, and what it is then divided by."""
    n, scaler = expanded_width(encoder.columns_), encoder.scaler_
    shift, unit = np.zeros(n), np.full(n, 1.0 if encoder.scale == "none" else _INDICATOR_UNIT)
    if scaler is not None:
        shift[: len(scaler.mean_)], unit[: len(scaler.mean_)] = scaler.mean_, scaler.scale_
    return shift, unit


def features_of(columns: Sequence[Column]) -> list[Feature]:
    """The origin of each feature, in order."""
    return [
        *map(Feature, _numeric(columns)),
        *(Feature(j, "") for j, column in enumerate(columns) if column.gaps),
        *(Feature(j, level) for j, column in enumerate(columns) for level in column.levels),
    ]


def feature_name(columns: Sequence[Column], feature: Feature) -> str:
    """A feature in words."""
    name = columns[feature.column].name
    return {None: name, "": f"{name} is missing"}.get(feature.level, f"{name} = {feature.level}")


def count_unseen(columns: Sequence[Column], coded: Coded) -> NDArray[Any]:
    """For each column, how many of these rows hold a level that it does not have."""
    return np.array(
        [(coded[:, j] == UNSEEN).sum() if c.levels else 0 for j, c in enumerate(columns)]
    )


def unseen_note(columns: Sequence[Column], counts: NDArray[Any]) -> str:
    """What to tell a user of those counts, or "" if there is nothing."""
    listed = ", ".join(f"{n:,} in {c.name!r}" for c, n in zip(columns, counts, strict=True) if n)
    return listed and f"Unseen categories were scored as none of the known ones: {listed}."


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
