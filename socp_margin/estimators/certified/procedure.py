"""The steps of certifying, for arrays and files alike: divide, train, score and set a threshold."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from socp_margin.estimators.certificate import RateCertificate
from socp_margin.estimators.certified.base_estimator import (
    label_solution,
    own_copy,
    require_classes,
    require_right_way_round,
    unfitted_scorer,
)
from socp_margin.estimators.certified.calibration import Calibration, one_row_each
from socp_margin.estimators.certified.rows import CertifiableRows, FittedScorer
from socp_margin.estimators.certified.subgroups import train_for_subgroups
from socp_margin.estimators.strata import Strata, stratify
from socp_margin.estimators.thresholds import set_thresholds
from socp_margin.metrics.held_out import HeldOut, weakness_warning
from socp_margin.notes import Note, Notify

Rows = TypeVar("Rows", bound=CertifiableRows)


class Certification(NamedTuple):
    """A scorer, its thresholds and their certificate. Higher scores predict ``classes_[1]``.

    ``held`` has each held-out score signed to be high for positives, less the lower threshold.
    """

    scorer: FittedScorer
    thresholds: tuple[float, float]
    certificate: RateCertificate
    held: HeldOut


class Certifier(NamedTuple):
    """The rates to certify and the class that is positive. ``notify`` receives the warnings."""

    calibration: Calibration
    classes: NDArray[Any]
    pos_label: Any
    notify: Notify

    @property
    def sign(self) -> int:
        """What turns scikit-learn's score into one that is high for the positive class."""
        return 1 if self.pos_label == self.classes[1] else -1

    def train_and_certify(self, estimator: Any, rows: Rows) -> Certification:
        """Train a copy of the estimator on some of the rows, and certify it on the others."""
        *preferred, last = rows.splits(self.calibration)
        for training, held in preferred:
            try:
                scorer, scores = self._train_and_score(estimator, training, held)
                break
            except ValueError:
                # This includes InfeasibleError. The next split leaves more rows to learn from.
                continue
        else:
            training, held = last
            scorer, scores = self._train_and_score(estimator, training, held)

        for note in scorer.tuning.notes if scorer.tuning else ():
            self.notify(note)
        warned_of_repeats = scorer.tuning is not None and scorer.tuning.found_repeats
        if not warned_of_repeats and (repeats := held.repeats_warning(training)):
            self.notify(Note(repeats, is_warning=True))
        # A split holds out rows of every stratum, so none is missing here.
        return self._certify(scorer, scores, self._strata(held), rows)

    def certify_fitted(self, estimator: Any, rows: CertifiableRows, rng: Any) -> Certification:
        """Certify a copy of an estimator that was trained on none of these rows."""
        strata = self._strata(rows)
        require_classes(estimator, self.classes)
        scorer = FittedScorer(own_copy(estimator))
        label_solution(scorer.model, self.classes, self.pos_label)
        scores, subjects = rows.scores(scorer), rows.subjects
        if subjects is not None:
            kept = one_row_each(np.arange(len(scores)), strata.positive, subjects, rng)
            scores, strata = scores[kept], strata.take(kept)
        return self._certify(scorer, scores, strata, rows)

    def _strata(self, rows: CertifiableRows) -> Strata:
        return stratify(self.calibration.rates, rows.positive, rows.subgroups)

    def _train_and_score(
        self, estimator: Any, training: CertifiableRows, held: CertifiableRows
    ) -> tuple[FittedScorer, NDArray[Any]]:
        unfitted = unfitted_scorer(estimator, self.calibration.targets, self.pos_label)
        if training.subgroups is None:
            scorer = training.train(unfitted)
        else:
            scorer = train_for_subgroups(
                unfitted, training, training.subgroups, self._strata(training), self.sign
            )
        require_classes(scorer.model, self.classes)
        return scorer, held.scores(scorer)

    def _certify(
        self, scorer: FittedScorer, scores: NDArray[Any], strata: Strata, whole: CertifiableRows
    ) -> Certification:
        """Set the thresholds on held-out scores, which were drawn from the ``whole`` table."""
        scores = self.sign * scores
        require_right_way_round(
            scorer.model, HeldOut(scores[strata.positive], scores[~strata.positive])
        )
        totals = whole.counts if whole.subgroups is None else self._strata(whole).counts
        (lower, upper), certificate = set_thresholds(
            scores, strata, self.calibration.targets, totals, grouped=whole.subjects is not None
        )
        margins = scores.astype(float) - lower
        held_out = HeldOut(margins[strata.positive], margins[~strata.positive], width=upper - lower)
        if guessing := weakness_warning(held_out.counts):
            self.notify(Note(guessing, is_warning=True))
        return Certification(scorer, (self.sign * lower, self.sign * upper), certificate, held_out)
