"""Warn a Python user of rows that are unlike a model's training rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import preprocessing

from socp_margin._util.types import Array, Data
from socp_margin._util.wrappers import first_step, innermost, is_encoder, is_pipeline, layers
from socp_margin.data.partitions import is_dask
from socp_margin.data.profile import Profile, RowCheck, Usual
from socp_margin.data.ranges import Range, Spread
from socp_margin.data.schema import Coded, Column
from socp_margin.estimators.fitted import forget_rows, ranges_of, remembered_profile
from socp_margin.notes import warn


class StandardScaler(preprocessing.StandardScaler):
    """scikit-learn's scaler, which also checks new rows if it remembers its training rows.

    It starts a model that was fitted to a file of plain numbers. It has its parent's name because
    a pipeline names its steps after their classes.
    """

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn from more rows. ``fit`` calls this too."""
        forget_rows(self)
        super().partial_fit(X, y, sample_weight)
        return self

    def transform(self, X: Data, copy: bool | None = None) -> Any:
        """The standardised rows. Warns of any that are unlike the training rows."""
        check_remembered(self, X)
        return super().transform(X, copy)


def warn_of_unfamiliar_rows(model: Any, X: Data) -> None:
    """Check the rows for a model whose first step does not do so itself as it predicts."""
    step = first_step(model)
    if hasattr(step, "n_features_in_") and not (remembered_profile(step) or is_encoder(step)):
        _check_numbers(step, _profile_by_moments(model) or training_profile(step), X)


def check_remembered(step: Any, X: Data) -> None:
    """Check the rows that a step of plain numbers is given, if it remembers its training rows."""
    # Rows that came coded were checked by whoever coded them.
    if remembered_profile(step) and not isinstance(X, Coded):
        _check_numbers(step, training_profile(step), X)


def check_coded(columns: Sequence[Column], profile: Profile, coded: Array) -> None:
    """Warn of each way in which these rows differ from the profile."""
    check = RowCheck(columns, profile)
    check.add(coded)
    for note in check.notes():
        if note.is_warning:
            warn(note.message)


def training_profile(step: Any) -> Profile:
    """What the training rows of a model's first step were like, as far as the step can tell."""
    if profile := remembered_profile(step):
        return profile
    if is_encoder(step):
        return _profile_of_older_encoder(step)
    if hasattr(step, "statistics_"):
        # An imputer shows only which columns had some value.
        return [[Usual(0)] if fill == fill else [] for fill in step.statistics_.tolist()]
    return [[Usual(0, range=known)] if known else [] for known in _pooled_ranges(step)]


def _profile_of_older_encoder(encoder: Any) -> Profile:
    """Files before version 5 hold no counts, but they show which columns had no gap."""
    rows = 0 if encoder.scaler_ is None else int(np.max(encoder.scaler_.n_samples_seen_ or 0))
    profile = []
    for column, known in zip(encoder.columns_, _pooled_ranges(encoder), strict=True):
        had_gaps = column.gaps or "" in column.levels
        gaps = 0 if rows and not had_gaps else None
        # At the very most, each level was that of a single row.
        lone = min(len(column.levels), rows) if rows else None
        profile.append([Usual(rows, gaps, lone, known)])
    return profile


def _profile_by_moments(model: Any) -> Profile | None:
    """Each class's spread, if a scaler leads straight to a classifier that holds its moments."""
    pipelines = [layer for layer in layers(model) if is_pipeline(layer)]
    if len(pipelines) != 1 or len(pipelines[0]) != 2:
        return None
    scaler = pipelines[0][0]
    if not isinstance(scaler, preprocessing.StandardScaler) or not scaler.with_std:
        return None
    shift = scaler.mean_ if scaler.with_mean else 0.0
    classes = []
    for each in getattr(innermost(model), "training_statistics", ()):
        means = each.mean * scaler.scale_ + shift
        deviations = each.covariance.deviations * scaler.scale_
        spreads = map(Spread, means.tolist(), deviations.tolist())
        classes.append([Usual(int(each.count or 0), range=spread) for spread in spreads])
    return list(zip(*classes, strict=True))


def _pooled_ranges(step: Any) -> Sequence[Range | Spread | None]:
    """Where each input lay in the training rows of both classes together."""
    if ranges := ranges_of(step):
        return ranges
    found: list[Range | Spread | None] = [None] * step.n_features_in_
    if is_encoder(step) and (inner := step.quantiles_ or step.scaler_):
        numeric = [j for j, column in enumerate(step.columns_) if column.kind == "number"]
        for j, known in zip(numeric, _pooled_ranges(inner), strict=True):
            found[j] = known
    elif isinstance(step, preprocessing.QuantileTransformer):
        found = [Range.of(quantiles) for quantiles in step.quantiles_.T]
    elif isinstance(step, preprocessing.StandardScaler) and step.with_std:
        found = list(map(Spread, step.mean_.tolist(), np.sqrt(step.var_).tolist()))
    return found


def _check_numbers(step: Any, profile: Profile, X: Data) -> None:
    if not any(profile) or sparse.issparse(X) or is_dask(X):
        return
    try:
        rows = X.to_numpy(float, na_value=np.nan) if hasattr(X, "iloc") else np.asarray(X, float)
    except (TypeError, ValueError):
        # The step itself takes or refuses rows that are not numbers.
        return
    if rows.shape[1:] == (len(profile),):
        names = getattr(step, "feature_names_in_", [f"column {j + 1}" for j in range(len(profile))])
        check_coded([Column(name) for name in names], profile, rows)
