"""The outcome of a fit as text, JSON and a page."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socp_margin._util.text import as_text
from socp_margin._util.versions import versions
from socp_margin.errors import SolverError
from socp_margin.learn.parts import sign_of
from socp_margin.learn.weights import Weight, weights_of
from socp_margin.margin.problem import classes_of
from socp_margin.margin.solution import Solution
from socp_margin.report import page
from socp_margin.report.wording import at_most, percent, with_flags

if TYPE_CHECKING:
    from socp_margin.learn.tables import TableFit

_SCOPES = {
    "chebyshev": "any distribution",
    "unimodal": "any distribution with unimodal scores",
    "gaussian": "any distribution with normal scores",
}
_MOST_WEIGHTS = 60


class FitReport:
    """The claims to be made of a table's fit. w and b are in the file's units."""

    def __init__(self, fit: "TableFit", tune_command: str) -> None:
        data, asked, solution = fit.data, fit.classifier, fit.solution
        self.source, self.names, self.dropped = Path(data.table.name).name, data.names, data.dropped
        self.labels, self.counts = data.rows.labels.tolist(), data.rows.counts
        self.asked, self.kernel = (asked.max_fnr, asked.max_fpr), asked.kernel
        self.solution, self.validation = solution, fit.validation
        self.certificate = getattr(fit.model, "certificate_", None)
        self.refusal = with_flags(str(fit.error), tune_command)
        self.weights: list[Weight] = []
        self.scale = fit.scale
        self.b: float | None = None
        if solution is None:
            self.status = "not certified" if fit.confidence else "infeasible"
            if isinstance(fit.error, SolverError):
                self.status = "failed"
            return
        self.status = solution.status.value
        self.b = solution.b
        if fit.trained is not None and fit.trained.classifier.kernel == "linear":
            self.weights, self.b = weights_of(fit.trained)
        self.b += sign_of(fit.model) * getattr(fit.model, "threshold_", 0.0)

    @property
    def w(self) -> list[float] | None:
        """A weight for each column, if the score is linear in the file's own numbers."""
        plain = self.scale != "quantile" and all(each.value is None for each in self.weights)
        return [each.weight for each in self.weights] or None if plain else None

    @property
    def verdict(self) -> str:
        """The outcome in a sentence."""
        if self.solution is None:
            return self.refusal
        positive, negative = self.labels
        fnr, fpr = map(at_most, self.bounds)
        claim = (
            f"misses at most {fnr} of class {positive!r} and alarms on at most {fpr} of class "
            f"{negative!r}"
        )
        if self.certificate is not None:
            confidence = f"{100 * self.certificate.confidence:g}%"
            return (
                f"Certified: with {confidence} confidence, on new rows from the same source, the "
                f"classifier {claim}."
            )
        problem = self.solution.problem
        moments = "shrunk " * any(classes_of(problem).shrinkage) + "means and covariances"
        return (
            f"The classifier {claim}, for {_SCOPES[problem.bound]} that has these rows' {moments}"
            + ("." if self.kernel == "linear" else " under the kernel.")
        )

    @property
    def bounds(self) -> tuple[float, float]:
        """The rates that are claimed."""
        assert self.solution is not None
        if self.certificate is not None:
            return self.certificate.fnr_bound, self.certificate.fpr_bound
        return self.solution.worst_case_fnr, self.solution.worst_case_fpr

    @property
    def exceeded(self) -> bool:
        """Whether cross-validation measured more errors than the rates tolerate."""
        if self.solution is None or not (self.validation and (rates := self.validation.rates)):
            return False
        return rates[0] > self.solution.problem.max_fnr or rates[1] > self.solution.problem.max_fpr


def to_text(fit: FitReport) -> str:
    """The verdict, then the tables."""
    tables = ("\n".join([as_text(table.rows), *table.notes]) for table in _tables(fit))
    return "\n\n".join(["\n".join([fit.verdict, *_remarks(fit)]), *tables])


def to_json(fit: FitReport) -> str:
    """One object, with the same keys whatever the outcome."""
    solution, validation = fit.solution, fit.validation
    rates = _tolerated(solution) if solution and not fit.certificate else fit.asked
    worst = fit.bounds if solution and not fit.certificate else (None, None)
    measured = dict(
        zip(("fnr", "fpr"), (validation and validation.rates) or (None, None), strict=True)
    )
    content = {
        "status": fit.status,
        "message": fit.verdict,
        "rows": sum(fit.counts),
        "dropped_rows": fit.dropped,
        "features": len(fit.names),
        "feature_names": list(fit.names),
        "positive": fit.labels[0],
        "negative": fit.labels[1],
        "max_fnr": rates[0],
        "max_fpr": rates[1],
        "t": solution and solution.t,
        "w": fit.w,
        "weights": [{"column": w.column, "value": w.value, "weight": w.weight} for w in fit.weights]
        or None,
        "b": fit.b,
        "worst_case_fnr": worst[0],
        "worst_case_fpr": worst[1],
        "cross_validation": validation and asdict(validation) | measured,
        "certificate": fit.certificate and asdict(fit.certificate),
    }
    return json.dumps(content, indent=2, allow_nan=False)


def to_html(
    fit: FitReport, notes: Sequence[str], pictures: Sequence[page.Picture], command: str
) -> str:
    """One self-contained page. ``notes`` say what reading the file passed over."""
    tables = list(_tables(fit))
    tables[-1].notes.extend(notes)
    good = fit.solution is not None and not fit.exceeded
    software = versions(["scikit-learn"])
    title = f"Margin classifier: {fit.source}"
    return page.render(
        title, fit.verdict, good, list(_remarks(fit)), tables, pictures, software, command
    )


def _tolerated(solution: Solution) -> tuple[float, float]:
    return solution.problem.max_fnr, solution.problem.max_fpr


def _remarks(fit: FitReport) -> Iterator[str]:
    if fit.solution is None:
        return
    if fit.certificate is not None:
        if None in fit.asked:
            yield "Each of the two bounds holds with that confidence on its own."
        return
    if fit.exceeded:
        yield "Warning: cross-validation measured more errors than are tolerated."
    yield "New rows have other moments. For rates that hold on them, fit with --confidence 95%."


def _tables(fit: FitReport) -> Iterator[page.Table]:
    if fit.solution is not None:
        yield _rates(fit, fit.solution)
    if fit.weights:
        yield _weights(fit)
    rows = [
        ["status", fit.status],
        ["rows", f"{sum(fit.counts):,}"],
        [f"positive: {fit.labels[0]}", f"{fit.counts[0]:,}"],
        [f"negative: {fit.labels[1]}", f"{fit.counts[1]:,}"],
        ["features", f"{len(fit.names):,}"],
        ["kernel", fit.kernel],
    ]
    if fit.solution is not None:
        rows += [["backend", fit.solution.backend], ["t", f"{fit.solution.t:.9g}"]]
    yield page.Table("The fit", rows, [])


def _rates(fit: FitReport, solution: Solution) -> page.Table:
    columns = [["error", "false negatives", "false positives"]]
    notes = []
    counted: Any = fit.certificate or fit.validation
    if fit.certificate is not None:
        columns.append(["tolerated", *("any" if r is None else percent(r) for r in fit.asked)])
        notes.append("The held-out rows set the threshold, and the others set the weights.")
    else:
        columns.append(["tolerated", *map(percent, _tolerated(solution))])
        if None in fit.asked:
            notes.append("A rate that was not given is set a little inside what is feasible.")
    columns.append(["certified" if fit.certificate else "worst case", *map(at_most, fit.bounds)])
    if counted is not None and counted.n_positive:
        errors = (
            (counted.false_negatives, counted.n_positive),
            (counted.false_positives, counted.n_negative),
        )
        title = "held out" if fit.certificate else f"cross-validated, {counted.folds} folds"
        columns.append([title, *(f"{percent(e / m)} ({e:,}/{m:,})" for e, m in errors)])
    if fit.validation is not None and (failed := fit.validation.failed):
        listed = ", ".join(f"fold {number} was {why}" for number, why in failed.items())
        notes.append(f"Left out of the cross-validation: {listed}.")
    return page.Table("Error rates", list(zip(*columns, strict=True)), notes)


def _weights(fit: FitReport) -> page.Table:
    strongest = set(sorted(fit.weights, key=lambda each: -abs(each.effect))[:_MOST_WEIGHTS])
    rows = [[w.name, f"{w.weight:.9g}", f"{w.effect:+.3g}"] for w in fit.weights if w in strongest]
    units = "as normal scores" if fit.scale == "quantile" else "in the file's own units"
    notes = [f"A row is of class {fit.labels[0]!r} when w·x > b = {fit.b!r}, with x {units}."]
    if any(each.value is not None for each in fit.weights):
        notes.append(
            "Where a line with '=' or 'is missing' is true, its x is 1 and any missing number 0."
        )
    if len(rows) < len(fit.weights):
        notes.append(
            f"These are the {len(rows)} strongest of {len(fit.weights):,} weights. --json has all."
        )
    return page.Table("Weights", [["feature", "w", "per standard deviation"], *rows], notes)
