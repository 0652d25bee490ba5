"""One run of ``fit``: the model, what to report of it, and its pictures."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from socp_margin.cli import training
from socp_margin.cli.console import progress, with_flags
from socp_margin.cli.options import Question
from socp_margin.data.tables.dataset import Dataset
from socp_margin.embedding.expression import linear_form
from socp_margin.errors import InfeasibleError, MarginError, SolverError
from socp_margin.learn.certified import CertifiedClassifier
from socp_margin.margin.frontier import Frontier
from socp_margin.margin.problem import MarginProblem, problem_for
from socp_margin.report.fit import Fit
from socp_margin.report.page import Picture, picture
from socp_margin.saving import save

_PICTURED = 1500  # rows of each class


class Fitting:
    """``error`` is why there is no model, if there is none. ``result`` describes either outcome."""

    def __init__(
        self, data: Dataset, question: Question, backend: str, confidence: float | None, folds: int
    ) -> None:
        self._data, self._question, self._certifying = data, question, confidence is not None
        self.error: MarginError | None = None
        self.result = result = Fit(
            Path(data.table.name).name,
            data.classes.tolist(),
            data.counts,
            data.dropped,
            data.names,
            (question.max_fnr, question.max_fpr),
            question.kernel,
        )
        try:
            with progress("Fitting") as advance:
                advance(0.0)
                self._fit(backend, confidence)
        except (InfeasibleError, SolverError) as error:
            self.error, result.refusal = error, with_flags(str(error))
            result.status = "not certified" if self._certifying else "infeasible"
            if isinstance(error, SolverError):
                result.status = "failed"
            return
        if folds and not self._certifying:
            if (folds := min(folds, *data.counts)) < 2:
                data.table.note("A class has only one row, so there is no cross-validation.")
                return
            with progress("Cross-validating") as advance:
                result.validation = training.cross_validate(data, question, backend, folds, advance)

    def save(self, path: Path) -> None:
        """Write the model, with what ``predict`` needs to find its columns again."""
        fitted, table = self._fitted, self._data.table
        if table.has_header:
            (fitted.scaler or fitted.classifier).feature_names_in_ = np.array(
                self._data.names, dtype=object
            )
        fitted.classifier._table_ = {
            "width": table.columns[-1] + 1,
            "features": [j + 1 for j in self._data.columns],
        }
        save(self._model, path)

    def pictures(self) -> Iterator[Picture]:
        """The pictures that are true of this outcome."""
        from socp_margin import plots
        from socp_margin.plots.charts import scores

        data, solution, question = self._data, self.result.solution, self._question
        if solution is not None:
            first, second = (range(min(count, _PICTURED)) for count in data.counts)
            X, positive = training.Part(data, (first, second), rest=False).whole()
            y, values = (
                data.classes[positive.astype(int)],
                self._sign * self._model.decision_function(X),
            )
            some = f"Up to {_PICTURED:,} rows of each class." if len(X) < data.rows else "All rows."
            caption = f"Scores: a row right of the line is called positive. {some}"
            yield picture(caption, scores, (values[~positive], values[positive]), data.classes)
            if X.shape[1] == 2 and (self._certifying or question.kernel != "linear"):

                def boundary(ax: Any) -> None:
                    plots.boundary(self._model, X, y, ax=ax)
                    ax.set_xlabel(data.names[0], parse_math=False)
                    ax.set_ylabel(data.names[1], parse_math=False)

                yield picture("The decision boundary.", boundary)
            elif not self._certifying:
                caption = (
                    "Each class's ellipsoid grows as its rate tightens. The margin is the gap."
                )
                caption += " Units are standardised." * (question.scale != "none")
                yield picture(caption, plots.ellipsoids, solution, self._fitted.scaled(X), y)
        if (
            not self._certifying
        ):  # the frontier is that of the moments, and no limit on a certificate
            classes, bound = self._fitted.classes, self._fitted.classifier.bound
            marked: MarginProblem | Frontier = (
                solution.problem if solution else Frontier(classes, bound)
            )
            if question.max_fnr is not None and question.max_fpr is not None:
                marked = problem_for(classes, question.max_fnr, question.max_fpr, bound)
            yield picture("The pairs of rates that these moments allow.", plots.frontier, marked)

    @property
    def _sign(self) -> int:
        """What turns scikit-learn's score into one that is high for the positive class."""
        return 1 if self._model.classes_[1] == self._data.classes[1] else -1

    def _fit(self, backend: str, confidence: float | None) -> None:
        question, part, result = self._question, training.Part(self._data), self.result
        if confidence is not None:
            certifier = CertifiedClassifier(
                max_fnr=question.max_fnr,
                max_fpr=question.max_fpr,
                confidence=confidence,
                pos_label=result.labels[1],
            )
            part = training.hold_out(self._data, certifier).others()
            # The rates bind the threshold. Moments often rule out rates that rows can certify.
            question = replace(question, max_fnr=None, max_fpr=None)
        self._fitted = fitted = training.estimate(part, question, backend)
        solution = fitted.classifier._solve(fitted.classes)
        self._model = fitted.model
        if confidence is not None:
            training.certify(certifier, self._model, part.others())
            self._model, result.certificate = certifier, certifier.certificate_
        result.solution, result.status = solution, solution.status.value
        result.b = solution.b + self._sign * getattr(self._model, "threshold_", 0.0)
        if question.kernel == "linear":
            w, b = linear_form(self._model)
            result.w, result.b, result.deviations = (
                self._sign * w + 0.0,
                self._sign * b,
                fitted.deviations,
            )
