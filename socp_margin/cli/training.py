"""Fit, cross-validate and certify on rows that are read a batch at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array
from socp_margin.cli.options import Question
from socp_margin.data.tables.dataset import Dataset
from socp_margin.errors import InfeasibleError, InputError, SolverError
from socp_margin.learn.certified import CertifiedClassifier
from socp_margin.learn.classifier import MarginClassifier
from socp_margin.learn.validation import sorted_classes
from socp_margin.margin.classes import Classes
from socp_margin.moments.summary import Summary, combine, summarise
from socp_margin.report.fit import Validation

_ENOUGH_HELD_OUT = 100_000  # of each class: more would hardly tighten the bounds


@dataclass(frozen=True)
class Part:
    """The rows whose place lies in their class's range, or with ``rest``, outside it.

    A row's place is its rank in its class times a stride near the golden section, modulo the
    class's size. So any range is spread evenly through a sorted file, and no list is kept.
    """

    data: Dataset
    ranges: tuple[range, range] = (range(0), range(0))  # negative, positive
    rest: bool = True

    def others(self) -> "Part":
        return Part(self.data, self.ranges, not self.rest)

    @property
    def rows(self) -> int:
        inside = sum(map(len, self.ranges))
        return self.data.rows - inside if self.rest else inside

    def batches(self) -> Iterator[tuple[Array, NDArray[np.bool_]]]:
        """The rows, and which are positive."""
        seen, strides = [0, 0], [_stride(count) for count in self.data.counts]
        for X, positive in self.data.batches():
            chosen = np.empty(len(X), dtype=bool)
            for side, (count, wanted) in enumerate(zip(self.data.counts, self.ranges, strict=True)):
                size = int((members := positive == side).sum())
                places = (
                    seen[side] * strides[side] % count + np.arange(size) * strides[side]
                ) % count
                chosen[members] = ((wanted.start <= places) & (places < wanted.stop)) != self.rest
                seen[side] += size
            if chosen.any():
                yield X[chosen], positive[chosen]

    def whole(self) -> tuple[Array, NDArray[np.bool_]]:
        """All the batches together."""
        n = len(self.data.columns)
        work = f"Holding {self.rows:,} rows of {n:,} features for a kernel"
        require_memory(3 * self.rows * n, work, "Use the linear kernel, or fewer rows.")
        X, positive = zip(*self.batches(), strict=True)
        return np.concatenate(X), np.concatenate(positive)


def _stride(count: int) -> int:
    return next(s for s in range(int(0.618034 * count), 2 * count) if math.gcd(s, count) == 1)


class Estimate(NamedTuple):
    """The classes of some rows, and the classifier that ``solve`` fits to them."""

    scaler: Any
    deviations: Array
    classifier: MarginClassifier
    classes: Classes

    @property
    def model(self) -> Any:
        """What takes rows in the file's own units."""
        return make_pipeline(self.scaler, self.classifier) if self.scaler else self.classifier

    def scaled(self, X: Array) -> Array:
        return _scaled(self.scaler, X)


def _scaled(scaler: Any, X: Array) -> Array:
    return X if scaler is None else np.asarray(scaler.transform(X))


def estimate(part: Part, question: Question, backend: str = "native") -> Estimate:
    """Standardise the rows and take their moments, in constant memory unless there is a kernel."""
    data, scaler = part.data, StandardScaler()
    with np.errstate(all="ignore"):
        for X, _ in part.batches():
            scaler.partial_fit(X)
    if not np.isfinite(deviations := np.sqrt(scaler.var_)).all():
        name = data.names[np.isfinite(deviations).argmin()]
        raise InputError(
            f"The numbers in {name!r} are so large that their squares overflow. Rescale them."
        )
    scaler = None if question.scale == "none" else scaler

    classifier = MarginClassifier(
        question.max_fnr,
        question.max_fpr,
        kernel=question.kernel,
        gamma=question.gamma,
        degree=question.degree,
        coef0=question.coef0,
        n_landmarks=question.landmarks or "auto",
        bound=question.bound or "chebyshev",
        shrinkage={None: "default", "none": None}.get(question.shrinkage, question.shrinkage),
        pos_label=data.classes[1].item(),
        backend=backend,
    )
    classifier.classes_ = sorted_classes(data.classes.tolist())
    classifier.n_features_in_ = len(data.columns)
    recipe, features = classifier._recipe(part.rows), None
    summary: Summary = {}
    if question.kernel == "linear":
        for X, positive in part.batches():
            labels = data.classes[positive.astype(int)]
            summary = combine(summary, summarise(_scaled(scaler, X), labels, None))
    else:
        X, positive = part.whole()
        summary, features = recipe.summarise(
            _scaled(scaler, X), data.classes[positive.astype(int)], None
        )
    return Estimate(
        scaler, deviations, classifier, recipe.classes(summary, features, tuple(data.names))
    )


def cross_validate(
    data: Dataset, question: Question, backend: str, folds: int, advance: Callable[[float], None]
) -> Validation:
    """Repeat the whole fit without each fold, and count its errors on that fold."""
    result = Validation(folds)
    for k in range(folds):
        advance(k / folds)
        first, second = (
            range(k * count // folds, (k + 1) * count // folds) for count in data.counts
        )
        training = Part(data, (first, second))
        fitted = estimate(training, question, backend)
        try:
            fitted.classifier._solve(fitted.classes)
        except (InfeasibleError, SolverError) as error:
            result.failed[k + 1] = (
                "infeasible" if isinstance(error, InfeasibleError) else "not solved"
            )
            continue
        result.n_negative += len(first)
        result.n_positive += len(second)
        for X, positive in training.others().batches():
            alarm = fitted.model.predict(X) == data.classes[1]
            result.false_negatives += int((positive & ~alarm).sum())
            result.false_positives += int((~positive & alarm).sum())
    return result


def hold_out(data: Dataset, certifier: CertifiedClassifier) -> Part:
    """The rows on which to set a certified threshold."""
    sizes = zip(
        certifier._held_out(*data.counts[::-1]), certifier._targets().rows_needed(), strict=True
    )
    positives, negatives = (
        min(size, max(_ENOUGH_HELD_OUT, 100 * needed)) for size, needed in sizes
    )
    return Part(data, (range(negatives), range(positives)), rest=False)


def certify(certifier: CertifiedClassifier, model: Any, held: Part) -> None:
    """Fit the certifier to a model that has not seen these rows."""
    scored = [(model.decision_function(X), positive) for X, positive in held.batches()]
    certifier.estimator, certifier.estimator_ = clone(model), model
    certifier.classes_, certifier.pos_label_ = model.classes_, certifier.pos_label
    certifier._certify(*(np.concatenate(parts) for parts in zip(*scored, strict=True)))
