"""The outcome of a fit as text, JSON and a page."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING, Any

from socp_margin._util.text import as_text
from socp_margin._util.types import Array
from socp_margin._util.versions import versions
from socp_margin.margin.problem import classes_of
from socp_margin.margin.solution import Solution
from socp_margin.report import page

if TYPE_CHECKING:
    from socp_margin.learn.thresholds import RateCertificate

_SCOPES = {
    "chebyshev": "any distribution",
    "unimodal": "any distribution with unimodal scores",
    "gaussian": "any distribution with normal scores",
}
_MOST_WEIGHTS = 60


@dataclass
class Validation:
    """Errors on held-out folds, and why each fold that gave no classifier gave none."""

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
class Fit:
    """What was asked and found. Pairs of classes are (negative, positive); of rates, (FN, FP).

    ``refusal`` says why there is no classifier, if there is none. w and b are in the file's units.
    """

    source: str
    labels: Sequence[Any]
    counts: tuple[int, int]
    dropped: int
    names: Sequence[str]
    asked: tuple[float | None, float | None]
    kernel: str
    status: str = "infeasible"
    refusal: str | None = None
    solution: Solution | None = None
    w: Array | None = None
    b: float | None = None
    deviations: Array | None = None
    validation: Validation | None = None
    certificate: "RateCertificate | None" = None

    @property
    def verdict(self) -> str:
        """The outcome in a sentence."""
        if self.solution is None:
            return self.refusal or ""
        negative, positive = self.labels
        fnr, fpr = map(_at_most, self.bounds)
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


def percent(rate: float) -> str:
    """A rate to three digits, which never rounds to zero."""
    return f"{100 * rate:.3g}%"


def _at_most(rate: float) -> str:
    """A bound to three digits, rounded up so that it stays true."""
    return percent(float(Context(3, ROUND_CEILING).create_decimal(f"{rate:.12g}")))


def to_text(fit: Fit) -> str:
    """The verdict, then the tables."""
    tables = ("\n".join([as_text(table.rows), *table.notes]) for table in _tables(fit))
    return "\n\n".join(["\n".join([fit.verdict, *_remarks(fit)]), *tables])


def to_json(fit: Fit) -> str:
    """One object, with the same keys whatever the outcome."""
    solution, validation = fit.solution, fit.validation
    rates = solution.problem._rates if solution and not fit.certificate else fit.asked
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
        "positive": fit.labels[1],
        "negative": fit.labels[0],
        "max_fnr": rates[0],
        "max_fpr": rates[1],
        "t": solution and solution.t,
        "w": None if fit.w is None else fit.w.tolist(),
        "b": fit.b,
        "worst_case_fnr": worst[0],
        "worst_case_fpr": worst[1],
        "cross_validation": validation and asdict(validation) | measured,
        "certificate": fit.certificate and asdict(fit.certificate),
    }
    return json.dumps(content, indent=2, allow_nan=False)


def to_html(fit: Fit, notes: Sequence[str], pictures: Sequence[page.Picture], command: str) -> str:
    """One self-contained page. ``notes`` say what reading the file passed over."""
    tables = list(_tables(fit))
    tables[-1].notes.extend(notes)
    good = fit.solution is not None and not fit.exceeded
    software = versions(["scikit-learn"])
    title = f"Margin classifier: {fit.source}"
    return page.render(
        title, fit.verdict, good, list(_remarks(fit)), tables, pictures, software, command
    )


def _remarks(fit: Fit) -> Iterator[str]:
    if fit.solution is None:
        return
    if fit.certificate is not None:
        if None in fit.asked:
            yield "Each of the two bounds holds with that confidence on its own."
        return
    if fit.exceeded:
        yield "Warning: cross-validation measured more errors than are tolerated."
    yield "New rows have other moments. For rates that hold on them, fit with --confidence 95%."


def _tables(fit: Fit) -> Iterator[page.Table]:
    if fit.solution is not None:
        yield _rates(fit, fit.solution)
    if fit.w is not None and fit.deviations is not None:
        yield _weights(fit, fit.w, fit.deviations)
    rows = [
        ["status", fit.status],
        ["rows", f"{sum(fit.counts):,}"],
        [f"positive: {fit.labels[1]}", f"{fit.counts[1]:,}"],
        [f"negative: {fit.labels[0]}", f"{fit.counts[0]:,}"],
        ["features", f"{len(fit.names):,}"],
        ["kernel", fit.kernel],
    ]
    if fit.solution is not None:
        rows += [["backend", fit.solution.backend], ["t", f"{fit.solution.t:.9g}"]]
    yield page.Table("The fit", rows, [])


def _rates(fit: Fit, solution: Solution) -> page.Table:
    columns = [["error", "false negatives", "false positives"]]
    notes = []
    counted: Any = fit.certificate or fit.validation
    if fit.certificate is not None:
        columns.append(["tolerated", *("any" if r is None else percent(r) for r in fit.asked)])
        notes.append("The held-out rows set the threshold, and the others set the weights.")
    else:
        columns.append(["tolerated", *map(percent, solution.problem._rates)])
        if None in fit.asked:
            notes.append("A rate that was not given is set a little inside what is feasible.")
    columns.append(["certified" if fit.certificate else "worst case", *map(_at_most, fit.bounds)])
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


def _weights(fit: Fit, w: Array, deviations: Array) -> page.Table:
    effects = w * deviations
    shown = sorted((-abs(effects)).argsort()[:_MOST_WEIGHTS].tolist())
    rows = [[fit.names[j], f"{w[j]:.9g}", f"{effects[j]:+.3g}"] for j in shown]
    notes = [
        f"A row is of class {fit.labels[1]!r} when w·x > b = {fit.b!r}, with x in the file's own "
        "units."
    ]
    if len(shown) < len(w):
        notes.append(
            f"These are the {len(shown)} strongest of {len(w):,} features. --json has all."
        )
    return page.Table("Weights", [["feature", "w", "per standard deviation"], *rows], notes)
