"""The facts of a table's fit, from which its text, JSON and page are all written."""

import math
from pathlib import Path
from typing import Any, Literal

from socp_margin._util.wrappers import total_threshold
from socp_margin.data.labels import Side
from socp_margin.errors import SolverError
from socp_margin.estimators.fitted import sign_of
from socp_margin.evaluation.decisions import zone_width
from socp_margin.metrics.counts import ErrorCounts
from socp_margin.report.practice import Practice
from socp_margin.report.subgroups import SubgroupRate, subgroup_rates
from socp_margin.workflows.conflict import RatePair
from socp_margin.workflows.fit import TableFit
from socp_margin.workflows.rule import is_short, rule_of
from socp_margin.workflows.weights import Weight, weights_of

Promise = Literal["worst case", "cross-validated", "certified"]

_STATUS_IF_REFUSED = {
    "worst case": "infeasible",
    "cross-validated": "not met",
    "certified": "not certified",
}


class FitReport:
    """The claims to be made of a table's fit. w and b are in the file's units.

    Unless the ``promise`` is the worst case, the ``solution`` lends only its direction: its rates
    and its plane are not the model's.
    """

    def __init__(self, fit: TableFit) -> None:
        data = fit.data
        self.fit = fit

        self.source = Path(data.table.name).name
        self.names = data.names
        self.labels = data.rows.labels.tolist()
        self.class_sizes = data.rows.counts
        self.group = None if data.group is None else data.table.names[data.group]
        self.subgroup = None if data.subgroup is None else data.table.names[data.subgroup]

        self.asked: RatePair = fit.classifier.max_fnr, fit.classifier.max_fpr
        self.promise = _promise(fit)
        self.kernel = fit.tuning.best.kernel if fit.tuning else fit.classifier.kernel
        self.scale = fit.tuning.best.scale if fit.tuning else fit.scale

        self.max_features: int | None = fit.classifier.max_features
        self.chosen = fit.chosen

        self.solution = fit.solution
        self.validation = fit.validation
        self.tuning = fit.tuning
        self.certificate = getattr(fit.model, "certificate_", None)
        self.conflict = fit.conflict
        self.subgroups = subgroup_rates(fit)

        self.weights: list[Weight] = []
        self.b: float | None = None
        if fit.trained is not None:
            self.b = fit.trained.solution.b
            if self.kernel == "linear":
                self.weights, self.b = weights_of(fit.trained, data.names)
            self.b += sign_of(fit.model) * total_threshold(fit.model)

        self.zone_width = 0.0 if fit.model is None else zone_width(fit.model)
        self.rule = None
        if is_short(self.used) and not self.has_normal_scores:
            self.rule = rule_of(fit, self.used, self.thresholds)

    @property
    def thresholds(self) -> list[float]:
        """What w·x is compared with: b, and then the upper end of any grey zone."""
        if self.b is None:
            return []
        return [self.b, self.b + self.zone_width] if self.zone_width else [self.b]

    @property
    def used(self) -> list[Weight]:
        """The weights of the columns that the score depends on."""
        columns = {each.column for each in self.weights if each.weight}
        return [each for each in self.weights if each.column in columns]

    @property
    def has_normal_scores(self) -> bool:
        """Whether some weight is that of a number's normal score, and not of the number."""
        return self.scale == "quantile" and any(each.value is None for each in self.used)

    @property
    def status(self) -> str:
        """The solution's status, or a word for why there is no classifier."""
        if self.solution is not None:
            return self.solution.status.value
        if isinstance(self.fit.error, SolverError):
            return "failed"
        return _STATUS_IF_REFUSED[self.promise]

    @property
    def w(self) -> list[float] | None:
        """A weight for each column, if the score is linear in the file's own numbers."""
        has_indicators = any(each.value is not None for each in self.weights)
        if not self.weights or has_indicators or self.scale == "quantile":
            return None
        return [each.weight for each in self.weights]

    @property
    def tolerated(self) -> RatePair:
        """The rates that were asked for. A worst-case fit fills in any that were not."""
        if self.solution is None or self.promise != "worst case":
            return self.asked
        return self.solution.problem.max_fnr, self.solution.problem.max_fpr

    @property
    def bounds(self) -> RatePair:
        """The most that each rate is promised to be."""
        if self.solution is None:
            return None, None
        if self.certificate is not None:
            return self.certificate.fnr_bound, self.certificate.fpr_bound
        if self.promise == "cross-validated":
            return self.asked
        return self.solution.worst_case_fnr, self.solution.worst_case_fpr

    @property
    def measured(self) -> ErrorCounts | None:
        """The errors among rows that were not trained on, if there were some of each class."""
        source = self.certificate or self.validation
        if source is None:
            return None
        counts: ErrorCounts = source.counts
        return counts if counts.n_positive and counts.n_negative else None

    @property
    def practice(self) -> Practice | None:
        """What the measured rates mean at the table's prevalence."""
        counts = self.measured
        if counts is None:
            return None
        return Practice.of(counts, self.class_sizes, has_zone=self.zone_width > 0)

    @property
    def contradicted(self) -> list[Side]:
        """The classes in which cross-validation measured more errors than the worst case."""
        counts = self.measured
        if counts is None:
            return []
        return [s for s in Side if self._exceeds_worst_case(s, counts.errors(s), counts.rows(s))]

    @property
    def contradicted_subgroups(self) -> list[SubgroupRate]:
        """The subgroups in which it measured more errors than the worst case of any."""
        return [
            each
            for each in self.subgroups
            if each.errors
            and each.tested
            and self._exceeds_worst_case(each.stratum.side, each.errors, each.tested)
        ]

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """What tuning tried, the choice first. A candidate that failed in a fold has no figures."""
        if self.tuning is None:
            return []
        results = self.tuning.results
        tried = [
            {
                "params": params,
                "rank": int(results["rank_test_score"][index]),
                "score": _known(results["mean_test_score"][index]),
                "roc_auc": _known(results["roc_auc"][index]),
            }
            for index, params in enumerate(results["params"])
        ]
        return sorted(tried, key=lambda each: each["rank"])

    def _exceeds_worst_case(self, side: Side, errors: int, rows: int) -> bool:
        return self.promise == "worst case" and errors / rows > (self.bounds[side] or 0.0)


def _promise(fit: TableFit) -> Promise:
    if fit.confidence is not None:
        return "certified"
    return "cross-validated" if fit.kernels else "worst case"


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
