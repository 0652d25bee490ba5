"""The facts of a table's fit, from which its text, JSON and page are all written."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from socp_margin.errors import SolverError
from socp_margin.estimators.wrapped import sign_of
from socp_margin.report.subgroups import SubgroupRate, refusal, subgroup_rates
from socp_margin.report.wording import with_flags
from socp_margin.workflows.weights import Weight, weights_of

if TYPE_CHECKING:
    from socp_margin.workflows.fit import TableFit

Promise = Literal["worst case", "cross-validated", "certified"]

ERRORS = ("false negatives", "false positives")
_REFUSED = {"worst case": "infeasible", "cross-validated": "not met", "certified": "not certified"}


class FitReport:
    """The claims to be made of a table's fit. w and b are in the file's units.

    Unless the ``promise`` is the worst case, the ``solution`` lends only its direction: its rates
    and its plane are not the model's. ``tune_command`` repeats the fit with --tune.
    """

    def __init__(self, fit: "TableFit", tune_command: str) -> None:
        data, asked, solution = fit.data, fit.classifier, fit.solution
        self.source, self.names, self.dropped = Path(data.table.name).name, data.names, data.dropped
        self.labels, self.counts = data.rows.labels.tolist(), data.rows.counts
        self.group = None if data.group is None else data.table.names[data.group]
        self.subgroup = None if data.subgroup is None else data.table.names[data.subgroup]
        self.subgroups, self.conflict = subgroup_rates(fit), fit.conflict
        self.asked, self.tuned = (asked.max_fnr, asked.max_fpr), bool(fit.kernels)
        self.solution, self.validation, self.tuning = solution, fit.validation, fit.tuning
        self.certificate = getattr(fit.model, "certificate_", None)
        self.promise: Promise = "cross-validated" if self.tuned else "worst case"
        if fit.confidence is not None:
            self.promise = "certified"
        self.kernel = fit.tuning.best.kernel if fit.tuning else asked.kernel
        self.scale = fit.tuning.best.scale if fit.tuning else fit.scale
        self.tune_command, self.refusal = tune_command, with_flags(str(fit.error), tune_command)
        if self.promise == "cross-validated":  # no flag sets its confidence
            self.refusal = self.refusal.replace(" lower the confidence,", "")
        if fit.conflict is not None:
            self.refusal = refusal(fit.conflict, self.asked, self.subgroup or "", tune_command)
        self.weights: list[Weight] = []
        self.b: float | None = None
        if solution is None:
            self.status = "failed" if isinstance(fit.error, SolverError) else _REFUSED[self.promise]
            return
        self.status, self.b = solution.status.value, solution.b
        if fit.trained is not None and self.kernel == "linear":
            self.weights, self.b = weights_of(fit.trained, data.names)
        self.b += sign_of(fit.model) * _threshold(fit.model)

    @property
    def w(self) -> list[float] | None:
        """A weight for each column, if the score is linear in the file's own numbers."""
        plain = self.scale != "quantile" and all(each.value is None for each in self.weights)
        return [each.weight for each in self.weights] or None if plain else None

    @property
    def tolerated(self) -> tuple[float | None, float | None]:
        """The rates that were asked for. A worst-case fit fills in any that were not."""
        if self.solution is None or self.promise != "worst case":
            return self.asked
        return self.solution.problem.max_fnr, self.solution.problem.max_fpr

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """The most that each rate is promised to be."""
        if self.solution is None:
            return None, None
        if self.certificate is not None:
            return self.certificate.fnr_bound, self.certificate.fpr_bound
        if self.promise == "cross-validated":
            return self.asked
        return self.solution.worst_case_fnr, self.solution.worst_case_fpr

    @property
    def errors(self) -> list[tuple[int, int]]:
        """Each class's errors among rows that were not trained on, and those rows. It may be []."""
        found = self.certificate or self.validation
        if found is None or not (found.n_positive and found.n_negative):
            return []
        return [
            (found.false_negatives, found.n_positive),
            (found.false_positives, found.n_negative),
        ]

    @property
    def contradicted(self) -> list[int]:
        """The classes in which cross-validation measured more errors than the worst case."""
        return [
            side
            for side, (errors, rows) in enumerate(self.errors)
            if self.promise == "worst case" and errors / rows > (self.bounds[side] or 0.0)
        ]

    @property
    def contradicted_subgroups(self) -> list[SubgroupRate]:
        """The subgroups in which it measured more errors than the worst case of any."""
        return [
            each
            for each in self.subgroups
            if self.promise == "worst case"
            and each.errors
            and each.errors / (each.tested or 1) > (self.bounds[each.side] or 0.0)
        ]

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """What tuning tried, best first. A candidate that failed in a fold has no figures."""
        if self.tuning is None:
            return []
        keys = "params", "rank_test_score", "mean_test_score", "roc_auc"
        tried = [
            {"params": params, "rank": int(rank), "score": _known(score), "roc_auc": _known(area)}
            for params, rank, score, area in zip(*map(self.tuning.results.get, keys), strict=True)
        ]
        return sorted(tried, key=lambda each: each["rank"])


def _threshold(model: Any) -> float:
    """The sum of the thresholds that are wrapped around a margin classifier's own score."""
    return model.threshold_ + _threshold(model.estimator_) if hasattr(model, "threshold_") else 0.0


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
