"""Fit a table of any length: encode it, fit it, and measure or certify the rates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from socp_margin._util.progress import Progress, silent
from socp_margin.data.batches import Batches
from socp_margin.errors import InfeasibleError, MarginError, SolverError
from socp_margin.estimators.certified.base_estimator import for_ranking
from socp_margin.estimators.certified.classifier import CertifiedClassifier, calibration_of
from socp_margin.estimators.cv.classifier import MarginClassifierCV, fit_batches
from socp_margin.estimators.cv.selection import Tuning
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.margin import MarginClassifier
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.estimators.wrapped import (
    Layout,
    first_step,
    remember_layout,
    remember_ranges,
    sign_of,
)
from socp_margin.margin.classes import Classes
from socp_margin.margin.solution import Solution
from socp_margin.metrics.held_out import SAMPLED, HeldOut, guessing_warning
from socp_margin.metrics.repeats import streamed_repeats_warning
from socp_margin.moments.summary import combine
from socp_margin.tables.dataset.dense import Dataset
from socp_margin.workflows.conflict import Conflict, find_conflict
from socp_margin.workflows.cross_validation import CrossValidation, cross_validate


@dataclass
class TableFit:
    """A classifier for a table: what is asked of it and, after ``run``, what was found.

    ``classifier`` has the rates, and the settings unless they are tuned over ``kernels``. With a
    ``confidence`` the threshold is certified. ``model`` takes rows in the file's units. If there is
    none, ``error`` says why, and so does ``conflict`` if the moments of subgroups rule it out.
    ``held`` has scores of rows that were not trained on.
    """

    data: Dataset
    classifier: MarginClassifier
    scale: str = "standard"
    confidence: float | None = None
    kernels: Sequence[str] | None = None
    model: Any = None
    trained: Trained | None = None
    tuning: Tuning | None = None
    validation: CrossValidation | None = None
    held: HeldOut | None = None
    error: MarginError | None = None
    conflict: Conflict | None = None

    @property
    def solution(self) -> Solution | None:
        return self.trained.solution if self.trained else None

    def run(self, folds: int = 5, progress: Progress = silent) -> None:
        """Fit, and measure or certify the rates. Notes and warnings go to the table's ``note``."""
        try:
            if self.confidence is not None:
                self._certify(self.confidence, folds, progress)
            elif self.kernels:
                self._tune(self.kernels, folds, progress)
            else:
                self._fit(folds, progress)
        except (InfeasibleError, SolverError) as error:
            self.error, self.model, self.trained = error, None, None
        if (
            isinstance(self.error, InfeasibleError)
            and self.data.rows.subgroups
            and self.confidence is None
        ):
            asked = self.classifier
            with progress("Seeking rates that work") as advance:
                advance(0.0)
                rates = asked.max_fnr, asked.max_fpr
                self.conflict = find_conflict(self.classes(), asked.bound, rates)
        if self.held is not None and (warning := guessing_warning(*self.held.rates)):
            self.data.table.note(f"Warning: {warning}")

    def classes(self) -> Classes:
        """The two classes of all the rows, as the classifier estimates them."""
        return self._trainer(self.classifier).classes(self.data.rows)

    def labelled_model(self) -> Any:
        """The model, with what it needs to find its columns in another file."""
        data, table, roles = self.data, self.data.table, self.data.roles
        layout = Layout(
            table.columns[-1] + 1,
            [j + 1 for j in data.columns],
            table.names[data.label],
            list(roles.positives) if roles.one_vs_rest else None,
        )
        remember_layout(self.model, layout, data.names if table.has_header else None)
        remember_ranges(first_step(self.model), [column.range for column in data.schema])
        return self.model

    def _trainer(self, classifier: MarginClassifier) -> Trainer:
        return Trainer(ColumnEncoder(self.scale, self.data.roles.impute), classifier)

    def _fit(self, folds: int, progress: Progress) -> None:
        rows, trainer = self.data.rows, self._trainer(self.classifier)
        usable = min(folds, *rows.counts)
        with progress("Fitting") as advance:
            advance(0.0)
            summaries = trainer.summarise_folds(rows, usable) if usable > 1 else None
            self.trained = trainer.train(rows, combine(*summaries) if summaries else None)
            self.model = self.trained.model
        if usable > 1:
            with progress("Cross-validating") as advance:
                self.validation, self.held = cross_validate(
                    trainer, rows, usable, summaries, advance
                )
        elif folds:
            self.data.table.note("A class has only one row, so there is no cross-validation.")

    def _tune(self, kernels: Sequence[str], folds: int, progress: Progress) -> None:
        asked = self.classifier
        self.model = MarginClassifierCV(asked.max_fnr, asked.max_fpr, cv=folds, kernels=kernels)
        self.held = held = self._search(self.model, self.data.rows, progress).held
        self.validation = CrossValidation(
            folds, len(held.positives), len(held.negatives), *held.errors
        )

    def _search(self, model: MarginClassifierCV, rows: Batches, progress: Progress) -> Tuning:
        model.set_params(pos_label=self.classifier.pos_label, random_state=0)
        self.tuning = tuning = fit_batches(model, replace(rows, subgroups=None), progress)
        self.trained = tuning.trained
        for note in tuning.notes + [f"Warning: {tuning.repeats}"] * bool(tuning.repeats):
            self.data.table.note(note)
        return tuning

    def _certify(self, confidence: float, folds: int, progress: Progress) -> None:
        fnr, fpr, label = (
            self.classifier.max_fnr,
            self.classifier.max_fpr,
            self.classifier.pos_label,
        )
        certifier = CertifiedClassifier(
            max_fnr=fnr, max_fpr=fpr, confidence=confidence, pos_label=label
        )
        calibration = calibration_of(certifier)
        held, training = calibration.hold_out(self.data.rows)
        if self.kernels:
            tuned = MarginClassifierCV(cv=folds, kernels=self.kernels)
            self._search(
                scorer := for_ranking(tuned, calibration.targets, label), training, progress
            )
        else:
            # The rates bind the threshold. Moments often rule out rates that rows can certify.
            open_rates = clone(self.classifier).set_params(max_fnr=None, max_fpr=None)
            with progress("Fitting") as advance:
                advance(0.0)
                self.trained = self._trainer(open_rates).train(replace(training, subgroups=None))
            scorer = self.trained.model
        warned = self.tuning is not None and self.tuning.repeats
        if not warned and (repeats := streamed_repeats_warning(training, held)):
            self.data.table.note(f"Warning: {repeats}")
        if held.groups is not None:
            self.data.table.note(
                "Each held-out subject gave one random row of each of its classes. The bounds are "
                "for a random row of a new subject."
            )
        certifier.set_params(estimator=scorer).fit(held, None)
        self.model = certifier.set_params(estimator=clone(scorer))
        parts = held.at_most((SAMPLED, SAMPLED)).read()
        scored = [(certifier.decision_function(X), positive) for X, positive in parts]
        scores, positive = (np.concatenate(each) for each in zip(*scored, strict=True))
        self.held = HeldOut(*(sign_of(certifier) * scores[own] for own in (positive, ~positive)))
