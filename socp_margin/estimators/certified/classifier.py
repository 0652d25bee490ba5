"""Any scoring classifier, with a threshold whose error rates hold on new data."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import _safe_indexing, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from socp_margin._util.types import Array, Data, Indices
from socp_margin.data import inputs
from socp_margin.data.batches import Batches
from socp_margin.data.groups import Groups, as_groups
from socp_margin.data.labels import distinct_labels
from socp_margin.errors import InfeasibleError, InputError
from socp_margin.estimators.base import Thresholded
from socp_margin.estimators.certificate import RateCertificate
from socp_margin.estimators.certified import base_estimator
from socp_margin.estimators.certified.calibration import Calibration, Division, one_row_each
from socp_margin.estimators.certified.inputs import labelled_rows, refuse_arguments, row_subgroups
from socp_margin.estimators.certified.subgroups import fit_for_subgroups
from socp_margin.estimators.inputs import as_input_errors, forget, positive_label, sorted_classes
from socp_margin.estimators.margin import MarginClassifier
from socp_margin.estimators.strata import Strata, stratify
from socp_margin.estimators.thresholds import set_threshold
from socp_margin.margin.problem import Rate
from socp_margin.metrics.held_out import guessing_warning
from socp_margin.metrics.repeats import repeats_warning


class CertifiedClassifier(Thresholded, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier whose threshold is set on held-out rows, so that its rates hold on new data.

    The rows, or with ``groups`` the subjects, must be independent draws from the distribution that
    the new data comes from.

    Parameters
    ----------
    estimator
        Any classifier with ``decision_function`` or ``predict_proba``. The default is
        ``MarginClassifier()``. One that is fitted already is copied, and every row given to
        ``fit`` is then held out: **none of them may have been used to train it**. To keep it fitted
        through ``clone``, wrap it in ``FrozenEstimator``.
    max_fnr, max_fpr
        The rates to certify: one, or both. With ``subgroups``, a number binds each of them, and a
        mapping gives each its own.
    confidence
        The probability, over the draw of the held-out rows, that the rates hold.
    calibration_size
        The share of each class to hold out, or the total number of rows; with groups, of subjects.
        "auto" takes 40% for two rates. For one it takes up to 65% of that class, at a size that
        wastes no row, and less of the other. A class gives up to 70% if its rate needs that many.
    pos_label
        The class that ``max_fnr`` binds. The default is the ``pos_label`` named anywhere inside the
        estimator, and ``classes_[1]`` if none is.
    random_state
        Seeds the split. Trying seeds until one certifies voids the confidence.

    Attributes
    ----------
    certificate_
        The held-out counts, and an exact upper bound on each rate, in each subgroup.
    estimator_, threshold_
        The fitted classifier, and the score of its own above which ``classes_[1]`` is predicted.
    """

    _columns: Indices | None = None  # of a precomputed kernel: those of the training rows

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_fnr: Rate | None = None,
        max_fpr: Rate | None = None,
        confidence: float = 0.95,
        calibration_size: float | str = "auto",
        pos_label: Any = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.max_fnr: Any = max_fnr
        self.max_fpr: Any = max_fpr
        self.confidence = confidence
        self.calibration_size = calibration_size
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(
        self, X: Data, y: Data, groups: Data = None, subgroups: Data = None, **refused: Any
    ) -> Self:
        """Fit on some rows and certify on the rest. Raises ``InfeasibleError`` if it cannot.

        ``groups`` names each row's subject. The rates then hold for a random row of a new subject,
        so that subjects count equally however many rows they have. ``subgroups`` names the part
        of the population that each row is from. The rates then hold in every part at once, with one
        threshold. ``sample_weight`` is refused.
        """
        forget(self)
        refuse_arguments(refused)
        calibration = calibration_of(self)
        X, labels = labelled_rows(X, y)
        subjects = None if groups is None else as_groups(groups, len(labels))[0]
        parts = row_subgroups(X, subgroups, len(labels))
        self.classes_ = sorted_classes(distinct_labels(labels), labels.dtype)
        matters = calibration.rates.max_fnr != calibration.rates.max_fpr
        self.pos_label_ = positive_label(self.classes_, self._named_label(matters), matters=matters)
        positive = labels == self.pos_label_
        with as_input_errors():
            rng = check_random_state(self.random_state)

        estimator = self.estimator
        if estimator is None:
            estimator = MarginClassifier(pos_label=self.pos_label_)
        if not any(hasattr(estimator, name) for name in ("decision_function", "predict_proba")):
            raise InputError(
                "The estimator has no score. It needs decision_function or predict_proba."
            )
        self._columns, repeats = None, None
        if isinstance(X, Batches):  # rows that the caller has held out, and will warn about
            self._keep(base_estimator.own_copy(estimator))
            scored = [(self._raw_scores(x), mask) for x, mask in X.read()]
            scores, positive = map(np.concatenate, zip(*scored, strict=True))
            strata = stratify(calibration.rates, positive, parts)
            self._certify(scores, strata, grouped=X.groups is not None)
            return self
        strata = stratify(calibration.rates, positive, parts)
        if not base_estimator.is_fitted(estimator):
            divisions = calibration.divisions(strata, subjects, rng)
            (train, held), scores = self._train(
                estimator, X, labels, groups, parts, strata, divisions
            )
            repeats, strata = repeats_warning(X, train, held, positive), strata.take(held)
        else:
            self._keep(base_estimator.own_copy(estimator))
            scores = self._raw_scores(X)
            if subjects is not None:
                held = one_row_each(np.arange(len(labels)), positive, subjects, rng)
                scores, strata = scores[held], strata.take(held)
        self._certify(scores, strata, grouped=groups is not None)
        found = self.certificate_
        rates = found.false_negatives / found.n_positive, found.false_positives / found.n_negative
        for warning in filter(None, (repeats, guessing_warning(*rates))):
            warnings.warn(warning, stacklevel=2)
        return self

    def decision_function(self, X: Data) -> Array:
        """The estimator's score less the threshold: positive for ``classes_[1]``."""
        check_is_fitted(self)
        return np.asarray(self._raw_scores(X).astype(float) - self.threshold_)

    @property
    def certificate_(self) -> RateCertificate:
        """The held-out counts and the bounds. As text, it names the classes."""
        if not hasattr(self, "_certificate_"):
            raise AttributeError("There is no certificate_ until fit succeeds.")
        labels = sorted(self.classes_.tolist(), key=lambda label: bool(label != self.pos_label_))
        return replace(self._certificate_, _labels=(labels[0], labels[1]))

    @certificate_.setter
    def certificate_(self, certificate: RateCertificate) -> None:
        self._certificate_ = certificate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        inner = MarginClassifier() if self.estimator is None else self.estimator
        if hasattr(inner, "__sklearn_tags__"):
            tags.input_tags = get_tags(inner).input_tags
        return tags

    def _named_label(self, matters: bool) -> Any:
        """The class that the user called positive, here or else inside the estimator."""
        if self.pos_label is not None:
            return self.pos_label
        named = base_estimator.named_labels(self.estimator, self.classes_.tolist())
        if len(named) > 1 and matters:
            raise InputError(
                f"The estimator names both {named[0]!r} and {named[1]!r} as pos_label. Give "
                "CertifiedClassifier its own pos_label, to say which class max_fnr binds."
            )
        return named[0] if named else None

    def _train(
        self,
        estimator: Any,
        X: Data,
        y: Data,
        groups: Data,
        subgroups: Groups | None,
        strata: Strata,
        divisions: list[Division],
    ) -> tuple[Division, NDArray[Any]]:
        """The first division that leaves the estimator enough to learn from, and its scores."""
        train, held = divisions[0]
        scorer = base_estimator.for_ranking(
            estimator, calibration_of(self).targets, self.pos_label_
        )
        if get_tags(scorer).input_tags.pairwise:
            self._columns = train
        more = (
            {}
            if groups is None
            else base_estimator.group_arguments(scorer, np.ravel(groups)[train])
        )
        try:
            rows = self._inputs(_safe_indexing(X, train))
            if subgroups is None:
                self._keep(scorer.fit(rows, y[train], **more))
            else:
                own = Groups(subgroups.codes[train], subgroups.names), strata.take(train)
                self._keep(fit_for_subgroups(scorer, rows, y[train], *own, **more))
            return divisions[0], self._raw_scores(_safe_indexing(X, held))
        except (ValueError, InfeasibleError):
            if len(divisions) == 1:
                raise
        return self._train(estimator, X, y, groups, subgroups, strata, divisions[1:])

    def _keep(self, fitted: Any) -> None:
        if list(getattr(fitted, "classes_", self.classes_)) != list(self.classes_):
            raise InputError(
                f"The estimator was fitted on the classes {fitted.classes_}, but y holds "
                f"{self.classes_}. Use the same labels."
            )
        self.estimator_ = fitted

    def _certify(self, scores: NDArray[Any], strata: Strata, *, grouped: bool) -> None:
        """Set the threshold from the estimator's scores for the held-out rows."""
        sign = 1 if self.pos_label_ == self.classes_[1] else -1
        threshold, self.certificate_ = set_threshold(
            sign * scores, strata, calibration_of(self).targets, grouped=grouped
        )
        self.threshold_ = sign * threshold

    def _inputs(self, X: Data) -> Data:
        """A precomputed kernel keeps only the columns of the rows that were trained on."""
        return X if self._columns is None else inputs.as_rows(X)[:, self._columns]

    def _raw_scores(self, X: Data) -> NDArray[Any]:
        if hasattr(self.estimator_, "decision_function"):
            scores = np.ravel(self.estimator_.decision_function(self._inputs(X)))
        else:
            scores = np.asarray(self.estimator_.predict_proba(self._inputs(X)))[:, 1]
        inputs.require_finite(scores, "The estimator's score")
        return scores


def kernel_columns(model: CertifiedClassifier) -> Indices | None:
    """The columns of a precomputed kernel that belong to the rows which were trained on."""
    return model._columns  # noqa: SLF001


def restore_kernel_columns(model: CertifiedClassifier, columns: Indices | None) -> None:
    """Give a model that is being loaded its ``kernel_columns``."""
    model._columns = columns  # noqa: SLF001


def calibration_of(model: CertifiedClassifier) -> Calibration:
    """The model's rates, checked, and its rule for holding rows out."""
    return Calibration.checked(
        model.max_fnr, model.max_fpr, model.confidence, model.calibration_size
    )
