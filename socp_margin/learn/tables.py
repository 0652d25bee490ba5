"""Fit a table of any length: encode it, fit it, and measure or certify the rates."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from socp_margin._util.progress import Progress, silent
from socp_margin.data.tables.dataset import Dataset
from socp_margin.errors import InfeasibleError, MarginError, SolverError
from socp_margin.learn.certified import CertifiedClassifier, hold_out
from socp_margin.learn.classifier import MarginClassifier
from socp_margin.learn.cross_validation import CrossValidation, cross_validate
from socp_margin.learn.encoding import ColumnEncoder
from socp_margin.learn.parts import Layout, remember_layout
from socp_margin.learn.training import Trained, Trainer
from socp_margin.margin.classes import Classes
from socp_margin.margin.solution import Solution
from socp_margin.moments.summary import combine


@dataclass
class TableFit:
    """A classifier for a table: what is asked of it and, after ``run``, what was found.

    ``model`` takes rows in the file's units. If there is none, ``error`` says why.
    """

    data: Dataset
    classifier: MarginClassifier
    scale: str = "standard"
    confidence: float | None = None
    model: Any = None
    trained: Trained | None = None
    validation: CrossValidation | None = None
    error: MarginError | None = None

    @property
    def solution(self) -> Solution | None:
        return self.trained.solution if self.trained else None

    def run(self, folds: int = 5, progress: Progress = silent) -> None:
        """Fit, and then certify the rates if there is a confidence, or cross-validate if not."""
        rows, trainer, summaries = self.data.rows, self._trainer(self.classifier), None
        usable = min(folds, *rows.counts)
        try:
            with progress("Fitting") as advance:
                advance(0.0)
                if self.confidence is not None:
                    self._certify(self.confidence)
                    return
                summaries = trainer.summarise_folds(rows, usable) if usable > 1 else None
                self.trained = trainer.train(rows, combine(*summaries) if summaries else None)
                self.model = self.trained.model
        except (InfeasibleError, SolverError) as error:
            self.error = error
            return
        if usable > 1:
            with progress("Cross-validating") as advance:
                self.validation = cross_validate(trainer, rows, usable, summaries, advance)
        elif folds:
            self.data.table.note("A class has only one row, so there is no cross-validation.")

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
        return self.model

    def _trainer(self, classifier: MarginClassifier) -> Trainer:
        encoder = ColumnEncoder(self.scale, self.data.roles.impute)
        return Trainer(self.data.schema, encoder, classifier)

    def _certify(self, confidence: float) -> None:
        asked = self.classifier
        certifier = CertifiedClassifier(
            max_fnr=asked.max_fnr,
            max_fpr=asked.max_fpr,
            confidence=confidence,
            pos_label=asked.pos_label,
        )
        held, training = hold_out(certifier, self.data.rows)
        # The rates bind the threshold. Moments often rule out rates that rows can certify.
        trained = self._trainer(clone(asked).set_params(max_fnr=None, max_fpr=None)).train(training)
        certifier.set_params(estimator=(scorer := trained.model)).fit(held, None)
        self.trained, self.model = trained, certifier.set_params(estimator=clone(scorer))
