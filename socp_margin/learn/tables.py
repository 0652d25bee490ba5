"""Fit a table of any length: standardise it, fit it, and measure or certify the rates."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from socp_margin._util.progress import Advance, Progress, silent
from socp_margin._util.types import Array
from socp_margin.data.batches import Batches
from socp_margin.data.tables.dataset import Dataset
from socp_margin.errors import InfeasibleError, InputError, MarginError, SolverError
from socp_margin.learn.certified import CertifiedClassifier, hold_out
from socp_margin.learn.classifier import MarginClassifier, fit_and_solve
from socp_margin.learn.defaults import moment_estimator
from socp_margin.learn.parts import Layout, remember_layout
from socp_margin.margin.classes import Classes
from socp_margin.margin.solution import Solution


@dataclass
class CrossValidation:
    """The errors on held-out folds, and why each fold that gave no classifier gave none."""

    folds: int
    n_positive: int = 0
    n_negative: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    failed: dict[int, str] = field(default_factory=dict)

    @property
    def rates(self) -> tuple[float, float] | None:
        if not self.n_positive:
            return None
        return self.false_negatives / self.n_positive, self.false_positives / self.n_negative


@dataclass
class TableFit:
    """A classifier for a table: what is asked of it and, after ``run``, what was found.

    ``model`` takes rows in the file's units. If there is none, ``error`` says why.
    """

    data: Dataset
    classifier: MarginClassifier
    standardise: bool = True
    confidence: float | None = None
    model: Any = None
    scaler: Any = None
    solution: Solution | None = None
    validation: CrossValidation | None = None
    error: MarginError | None = None

    def run(self, folds: int = 5, progress: Progress = silent) -> None:
        """Fit, and then certify the rates if there is a confidence, or cross-validate if not."""
        try:
            with progress("Fitting") as advance:
                advance(0.0)
                self._fit()
        except (InfeasibleError, SolverError) as error:
            self.error, self.model, self.solution = error, None, None
            return
        if folds and self.confidence is None:
            if (folds := min(folds, *self.data.rows.counts)) < 2:
                self.data.table.note("A class has only one row, so there is no cross-validation.")
                return
            with progress("Cross-validating") as advance:
                self.validation = self._cross_validate(folds, advance)

    def classes(self) -> Classes:
        """The two classes of all the rows, as the classifier estimates them."""
        rows = self._scaled(self.data.rows)[1]
        estimator = moment_estimator(self.classifier, rows.labels[0].item(), rows.shape[0])
        return estimator.classes(*estimator.summarise(rows, None, None), tuple(self.data.names))

    def scaled(self, X: Array) -> Array:
        """Rows in the units that were solved in."""
        return np.asarray(self.scaler.transform(X)) if self.standardise else X

    def labelled_model(self) -> Any:
        """The model, with what it needs to find its columns in another file."""
        data, table = self.data, self.data.table
        layout = Layout(table.columns[-1] + 1, [j + 1 for j in data.columns])
        remember_layout(self.model, layout, data.names if table.has_header else None)
        return self.model

    def _fit(self) -> None:
        rows, asked = self.data.rows, self.classifier
        if self.confidence is None:
            self.model, self.scaler, self.solution = self._trained(rows, asked)
            return
        certifier = CertifiedClassifier(
            max_fnr=asked.max_fnr,
            max_fpr=asked.max_fpr,
            confidence=self.confidence,
            pos_label=asked.pos_label,
        )
        held, training = hold_out(certifier, rows)
        # The rates bind the threshold. Moments often rule out rates that rows can certify.
        scorer = clone(asked).set_params(max_fnr=None, max_fpr=None)
        scorer, self.scaler, self.solution = self._trained(training, scorer)
        certifier.set_params(estimator=scorer).fit(held, None)
        self.model = certifier.set_params(estimator=clone(scorer))

    def _scaled(self, rows: Batches) -> tuple[Any, Batches]:
        """A scaler fitted to the rows, and the rows as the classifier is to see them."""
        scaler = StandardScaler()
        with np.errstate(all="ignore"):
            for X, _ in rows.read():
                scaler.partial_fit(X)
        if not (finite := np.isfinite(scaler.var_)).all():
            raise InputError(
                f"The numbers in {self.data.names[finite.argmin()]!r} are so large that their "
                "squares overflow. Rescale them."
            )
        return scaler, rows.map(scaler.transform) if self.standardise else rows

    def _trained(self, rows: Batches, like: MarginClassifier) -> tuple[Any, Any, Solution]:
        scaler, scaled = self._scaled(rows)
        solution = fit_and_solve(classifier := clone(like), scaled, tuple(self.data.names))
        return (
            make_pipeline(scaler, classifier) if self.standardise else classifier,
            scaler,
            solution,
        )

    def _cross_validate(self, folds: int, advance: Advance) -> CrossValidation:
        """Repeat the whole fit without each fold, and count its errors on that fold."""
        result, rows = CrossValidation(folds), self.data.rows
        for k in range(folds):
            advance(k / folds)
            first, second = (range(k * m // folds, (k + 1) * m // folds) for m in rows.counts)
            held, training = rows.split((first, second))
            try:
                model = self._trained(training, self.classifier)[0]
            except (InfeasibleError, SolverError) as error:
                infeasible = isinstance(error, InfeasibleError)
                result.failed[k + 1] = "infeasible" if infeasible else "not solved"
                continue
            result.n_positive += len(first)
            result.n_negative += len(second)
            for X, positive in held.read():
                alarm = model.predict(X) == rows.labels[0]
                result.false_negatives += int((positive & ~alarm).sum())
                result.false_positives += int((~positive & alarm).sum())
        return result
