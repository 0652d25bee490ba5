"""Fit a table of any length: encode it, fit it, and measure or certify the rates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import clone

from socp_margin._util.progress import Progress, silent
from socp_margin._util.wrappers import first_step
from socp_margin.data.profile import Profile, profile_of
from socp_margin.errors import InfeasibleError, MarginError, SolverError
from socp_margin.estimators.certified.classifier import CertifiedClassifier, certify_batches
from socp_margin.estimators.certified.rows import RowsInBatches
from socp_margin.estimators.cv.classifier import MarginClassifierCV, fit_batches
from socp_margin.estimators.cv.limits import feature_signs
from socp_margin.estimators.cv.selection import Tuning
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.fitted import (
    TrainingLayout,
    remember_layout,
    remember_profile,
    remember_writing,
)
from socp_margin.estimators.margin import MarginClassifier
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.margin.classes import Classes
from socp_margin.margin.solution import Solution
from socp_margin.metrics.held_out import HeldOut, weakness_warning
from socp_margin.moments.summary import combine
from socp_margin.notes import Note
from socp_margin.tables.dataset.dense import Dataset
from socp_margin.workflows.chosen import chosen_inputs
from socp_margin.workflows.conflict import Conflict, find_conflict
from socp_margin.workflows.cross_validation import CrossValidation, cross_validate


@dataclass
class TableFit:
    """A classifier for a table: what is asked of it and, after ``run``, what was found.

    ``classifier`` has the rates, and the settings unless they are tuned over ``kernels``, and over
    any ``scales``. With a ``confidence`` the threshold is certified. With ``refer``, a tuned or
    certified model may have a grey zone. ``signs`` has +1 or −1 for the name of each column that
    may only raise or lower the score.

    ``model`` takes rows in the file's units. If there is none, ``error`` says why, and so does
    ``conflict`` if the moments of subgroups rule it out.
    ``held`` has scores of rows that were not trained on, and ``profile`` is what the rows are like.
    """

    data: Dataset
    classifier: MarginClassifier
    scale: str = "standard"
    confidence: float | None = None
    kernels: Sequence[str] | None = None
    scales: Sequence[str] | None = None
    refer: bool = False
    signs: dict[str, int] = field(default_factory=dict)
    model: Any = None
    trained: Trained | None = None
    tuning: Tuning | None = None
    validation: CrossValidation | None = None
    held: HeldOut | None = None
    error: MarginError | None = None
    conflict: Conflict | None = None
    profile: Profile = ()

    @property
    def solution(self) -> Solution | None:
        return self.trained.solution if self.trained else None

    @property
    def chosen(self) -> list[str] | None:
        """The names of the columns that the model uses, if there was a limit on them."""
        inputs = None if self.model is None else chosen_inputs(self.model)
        return None if inputs is None else [self.data.names[k] for k in inputs]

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
            self.error = error
            self.model = None
            self.trained = None
        if self.model is not None and self.data.schema:
            self.profile = profile_of(self.data.schema, self.data.rows.read())
        infeasible = isinstance(self.error, InfeasibleError)
        asked = self.classifier
        # Under signs or a limit on the columns, the subgroups alone may not conflict at all.
        moments_decide = self.confidence is None and asked.max_features is None and not self.signs
        if infeasible and self.data.rows.subgroups and moments_decide:
            with progress("Seeking rates that work") as advance:
                advance(0.0)
                rates = asked.max_fnr, asked.max_fpr
                self.conflict = find_conflict(self.classes(), asked.bound, rates)

    def classes(self) -> Classes:
        """The two classes of all the rows, as the classifier estimates them."""
        return self._trainer().classes(self.data.rows)

    def labelled_model(self) -> Any:
        """The model, with what it needs to find, read and check its columns in another file."""
        data = self.data
        table, roles = data.table, data.roles
        layout = TrainingLayout(
            width=table.columns[-1] + 1,
            features=[column + 1 for column in data.columns],
            label=table.names[data.label],
            positives=list(roles.positives) if roles.one_vs_rest else None,
            subgroup=None if data.subgroup is None else table.names[data.subgroup],
        )
        remember_layout(self.model, layout, data.names if table.has_header else None)
        first = first_step(self.model)
        remember_writing(first, table.writing.of_columns(data.columns))
        if self.profile:
            remember_profile(first, self.profile)
        return self.model

    def _encoder(self) -> ColumnEncoder:
        return ColumnEncoder(self.scale, self.data.roles.impute)

    def _trainer(self) -> Trainer:
        return Trainer(self._encoder(), self._signed_classifier())

    def _signed_classifier(self) -> Any:
        signs = feature_signs(self._signs_by_position(), self.data.rows.schema)
        return clone(self.classifier).set_params(signs=signs)

    def _tuned_classifier(self, kernels: Sequence[str], folds: int) -> MarginClassifierCV:
        asked = self.classifier
        tuned = MarginClassifierCV(
            asked.max_fnr,
            asked.max_fpr,
            cv=folds,
            kernels=kernels,
            pos_label=asked.pos_label,
            random_state=0,
            refer=self.refer,
            max_features=asked.max_features,
            signs=self._signs_by_position(),
        )
        if self.scales:
            tuned.set_params(scales=self.scales)
        return tuned

    def _signs_by_position(self) -> dict[int, int] | None:
        # Positions serve as well when the model is fitted again to rows without names.
        return {self.data.names.index(name): sign for name, sign in self.signs.items()} or None

    def _keep_tuning(self, tuning: Tuning) -> None:
        self.tuning = tuning

    def _notify(self, note: Note) -> None:
        self.data.table.note(note.message, is_warning=note.is_warning)

    def _warn_if_guessing(self) -> None:
        if self.held is not None and (warning := weakness_warning(self.held.counts)):
            self._notify(Note(warning, is_warning=True))

    def _fit(self, folds: int, progress: Progress) -> None:
        rows, trainer = self.data.rows, self._trainer()
        usable_folds = min(folds, *rows.counts)
        with progress("Fitting") as advance:
            advance(0.0)
            summaries = trainer.summarise_folds(rows, usable_folds) if usable_folds > 1 else None
            self.trained = trainer.train(rows, combine(*summaries) if summaries else None, advance)
            self.model = self.trained.model
        if usable_folds > 1:
            with progress("Cross-validating") as advance:
                self.validation, self.held = cross_validate(
                    trainer, rows, usable_folds, summaries, advance
                )
            self._warn_if_guessing()
        elif folds:
            self._notify(Note("A class has only one row, so there is no cross-validation."))

    def _tune(self, kernels: Sequence[str], folds: int, progress: Progress) -> None:
        self.model = self._tuned_classifier(kernels, folds)
        self.tuning = fit_batches(self.model, self.data.rows, progress)
        self.trained = self.tuning.trained
        self.held = self.tuning.held
        self.validation = CrossValidation(folds, self.held.counts)
        for note in self.tuning.notes:
            self._notify(note)
        self._warn_if_guessing()

    def _certify(self, confidence: float, folds: int, progress: Progress) -> None:
        asked = self.classifier
        if self.kernels:
            scorer = self._tuned_classifier(self.kernels, folds)
        else:
            # The rates bind only the threshold. Moments often rule out rates that rows can certify.
            scorer = self._signed_classifier().set_params(max_fnr=None, max_fpr=None)
        self.model = CertifiedClassifier(
            scorer,
            max_fnr=asked.max_fnr,
            max_fpr=asked.max_fpr,
            confidence=confidence,
            pos_label=asked.pos_label,
            refer=self.refer,
        )
        rows = RowsInBatches(self.data.rows, self._encoder(), progress, self._keep_tuning)
        certification = certify_batches(self.model, rows, self._notify)
        # With the encoder in its estimator, the model can be fitted again to raw rows in Python.
        self.model.set_params(estimator=clone(certification.scorer.model))
        self.trained = certification.scorer.trained
        self.held = certification.held
        if rows.subjects is not None:
            self._notify(
                Note(
                    "Each held-out subject gave one random row of each of its classes. The bounds "
                    "are for a random row of a new subject."
                )
            )
