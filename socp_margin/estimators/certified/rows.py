"""The rows that are certified on, whether they are in memory or are read in batches.

The ``Certifier`` makes every statistical decision. The classes here only know how to divide
their kind of rows, train on them and score them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, get_tags

from socp_margin._util.progress import Progress
from socp_margin._util.types import Data, Indices, Mask
from socp_margin._util.wrappers import score_sign
from socp_margin.data import inputs
from socp_margin.data.batches import Batches
from socp_margin.data.groups import Groups
from socp_margin.estimators.certified.calibration import Calibration
from socp_margin.estimators.certified.routing import group_arguments, subgroup_arguments
from socp_margin.estimators.cv.classifier import MarginClassifierCV, fit_batches
from socp_margin.estimators.cv.selection import Tuning
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.strata import stratify
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.metrics.repeats import repeats_warning, streamed_repeats_warning
from socp_margin.notes import Message


class FittedScorer(NamedTuple):
    """A fitted ``model``, and whatever else its training found.

    With a precomputed kernel, ``kernel_columns`` are those of the rows that it was trained on.
    """

    model: Any
    kernel_columns: Indices | None = None
    trained: Trained | None = None
    tuning: Tuning | None = None

    def scores(self, X: Data) -> NDArray[Any]:
        """A score for each row, which is high for ``classes_[1]``."""
        if self.kernel_columns is not None:
            X = inputs.as_rows(X)[:, self.kernel_columns]
        if hasattr(self.model, "decision_function"):
            scores = np.ravel(self.model.decision_function(X))
        else:
            scores = np.asarray(self.model.predict_proba(X))[:, 1]
        inputs.require_finite(scores, "The estimator's score")
        return scores if score_sign(self.model) > 0 else -scores


class CertifiableRows(Protocol):
    """What certifying needs of its rows."""

    @property
    def positive(self) -> Mask:
        """Which rows are of the class that max_fnr binds."""

    @property
    def subjects(self) -> Indices | None:
        """Each row's subject, if groups were given."""

    @property
    def subgroups(self) -> Groups | None:
        """Each row's part of the population, if subgroups were given."""

    @property
    def counts(self) -> tuple[int, int]:
        """The number of positive rows, and of negative ones."""

    def splits(self, calibration: Calibration) -> Iterator[tuple[Self, Self]]:
        """The rows to train on and those to hold out, for each split that is worth trying."""

    def train(self, scorer: Any, subgroups: Groups | None = None) -> FittedScorer:
        """Fit the scorer. With ``subgroups``, its margin classifier gets an ellipsoid for each."""

    def scores(self, scorer: FittedScorer) -> NDArray[Any]:
        """The score of each row."""

    def repeats_warning(self, training: Self) -> Message | None:
        """What to tell the user if many of these rows repeat training rows."""


@dataclass(frozen=True, eq=False)
class RowsInMemory:
    """A user's arguments to ``fit``, or the ``chosen`` rows of them. Any scorer can take these."""

    X: Data
    y: NDArray[Any]
    pos_label: Any
    groups: Data
    all_subjects: Indices | None
    all_subgroups: Groups | None
    rng: Any
    chosen: Indices | None = None

    @property
    def indices(self) -> Indices:
        return np.arange(len(self.y)) if self.chosen is None else self.chosen

    @property
    def positive(self) -> Mask:
        return np.asarray(self.y[self.indices] == self.pos_label)

    @property
    def subjects(self) -> Indices | None:
        return None if self.all_subjects is None else self.all_subjects[self.indices]

    @property
    def subgroups(self) -> Groups | None:
        if self.all_subgroups is None:
            return None
        return Groups(self.all_subgroups.codes[self.indices], self.all_subgroups.names)

    @property
    def counts(self) -> tuple[int, int]:
        positive = self.positive
        return int(positive.sum()), int((~positive).sum())

    def splits(self, calibration: Calibration) -> Iterator[tuple[Self, Self]]:
        strata = stratify(calibration.rates, self.positive, self.subgroups)
        for train, held in calibration.splits(strata, self.subjects, self.rng):
            yield replace(self, chosen=train), replace(self, chosen=held)

    def train(self, scorer: Any, subgroups: Groups | None = None) -> FittedScorer:
        X, kernel_columns = self._features(), None
        if get_tags(scorer).input_tags.pairwise:
            kernel_columns = self.indices
            X = inputs.as_rows(X)[:, kernel_columns]
        arguments: dict[str, Any] = {}
        if self.groups is not None:
            arguments |= group_arguments(scorer, np.ravel(self.groups)[self.indices])
        if subgroups is not None:
            names = np.fromiter(subgroups.names, dtype=object)
            arguments |= subgroup_arguments(scorer, names[subgroups.codes])
        return FittedScorer(scorer.fit(X, self.y[self.indices], **arguments), kernel_columns)

    def scores(self, scorer: FittedScorer) -> NDArray[Any]:
        return scorer.scores(self._features())

    def repeats_warning(self, training: Self) -> Message | None:
        return repeats_warning(self.X, training.indices, self.indices, self.y == self.pos_label)

    def _features(self) -> Data:
        return self.X if self.chosen is None else _safe_indexing(self.X, self.chosen)


@dataclass(frozen=True, eq=False)
class RowsInBatches:
    """A table's rows, whose features are never all in memory unless a kernel needs them.

    The scorer is a ``MarginClassifier``, which is trained behind the ``encoder``, or a
    ``MarginClassifierCV``, which chooses an encoder of its own. ``on_tuned`` is given the search,
    which is worth reporting even if no threshold can then be certified.
    """

    batches: Batches
    encoder: ColumnEncoder
    progress: Progress
    on_tuned: Callable[[Tuning], None]

    @property
    def positive(self) -> Mask:
        return self.batches.positive

    @property
    def subjects(self) -> Indices | None:
        return self.batches.groups

    @property
    def subgroups(self) -> Groups | None:
        return self.batches.subgroups

    @property
    def counts(self) -> tuple[int, int]:
        return self.batches.counts

    def splits(self, calibration: Calibration) -> Iterator[tuple[Self, Self]]:
        for train, held in calibration.batch_splits(self.batches):
            yield replace(self, batches=train), replace(self, batches=held)

    def train(self, scorer: Any, subgroups: Groups | None = None) -> FittedScorer:
        batches = replace(self.batches, subgroups=subgroups)
        if isinstance(scorer, MarginClassifierCV):
            tuning = fit_batches(scorer, batches, self.progress)
            self.on_tuned(tuning)
            return FittedScorer(scorer, trained=tuning.trained, tuning=tuning)
        with self.progress("Fitting" if subgroups is None else "Fitting by subgroup") as advance:
            advance(0.0)
            trained = Trainer(self.encoder, scorer).train(batches, advance=advance)
        return FittedScorer(trained.model, trained=trained)

    def scores(self, scorer: FittedScorer) -> NDArray[Any]:
        return np.concatenate([scorer.scores(X) for X, _ in self.batches.read()])

    def repeats_warning(self, training: Self) -> Message | None:
        return streamed_repeats_warning(training.batches, self.batches)
