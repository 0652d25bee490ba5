"""Any scoring classifier, with a threshold whose error rates hold on new data."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_random_state, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, column_or_1d

from socp_margin._util.types import Array, Data, Indices
from socp_margin._util.wrappers import innermost
from socp_margin.data.frames import learn_schema
from socp_margin.data.giveaways import checking_columns
from socp_margin.data.groups import as_groups
from socp_margin.data.labels import Side, as_labels, distinct_labels
from socp_margin.data.partitions import is_dask, require_paired
from socp_margin.errors import InputError
from socp_margin.estimators.base import Thresholded
from socp_margin.estimators.certificate import RateCertificate
from socp_margin.estimators.certified.base_estimator import named_labels, require_score
from socp_margin.estimators.certified.calibration import Calibration
from socp_margin.estimators.certified.procedure import Certification, Certifier
from socp_margin.estimators.certified.rows import FittedScorer, RowsInBatches, RowsInMemory
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.fitted import is_fitted
from socp_margin.estimators.inputs import as_input_errors, forget, positive_label, sorted_classes
from socp_margin.estimators.margin import MarginClassifier
from socp_margin.margin.problem import Rate
from socp_margin.notes import Note, Notify, warn


class CertifiedClassifier(Thresholded, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Any classifier, with a threshold whose error rates hold on new data.

    It trains the estimator on some of the rows, and sets the threshold on the others by an exact
    binomial rule. Nothing is assumed of the distribution. But the rows, or with ``groups`` the
    subjects, must be independent draws from the one that the new data comes from.

    Parameters
    ----------
    estimator : classifier or Solution, default None
        Anything with ``decision_function`` or ``predict_proba``. None means a ``MarginClassifier``,
        behind an encoder for a frame with categories or gaps. One that is fitted already is copied,
        and every row given to ``fit`` is then held out: **none of them may have been used to train
        it**. To keep it fitted through ``clone``, wrap it in scikit-learn's ``FrozenEstimator``.
    max_fnr : float or mapping, default None
        The largest share of new positive rows that may be missed. With subgroups, a number holds in
        each of them, and a mapping gives each its own.
    max_fpr : float or mapping, default None
        The largest share of new negative rows that may raise a false alarm, in the same forms. Give
        one of the two rates, or both.
    confidence : float, default 0.95
        The probability, over the draw of the held-out rows, that the rates hold.
    calibration_size : float, int or "auto", default "auto"
        The share of each class to hold out, or the total number of rows; with groups, of subjects.
        "auto" takes 40% for two rates. For one it takes up to 65% of that class, and less of the
        other. With ``refer`` it takes up to 65% of each. A class gives up to 70% if its rate needs
        that many.
    pos_label : label, default None
        The positive class, to which ``max_fnr`` applies. None means the ``pos_label`` that is named
        anywhere inside the estimator, or ``classes_[1]`` if none is.
    random_state : int or RandomState, default None
        Seeds the split. Trying seeds until one certifies voids the confidence.
    refer : bool, default False
        If no one threshold certifies both rates, give each its own, and let ``triage`` refer the
        rows between them to a person.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The two labels, sorted.
    pos_label_ : label
        The positive class.
    estimator_ : classifier or Solution
        The fitted copy of ``estimator``.
    threshold_ : float
        The score of ``estimator_`` above which ``classes_[1]`` is predicted. A score that is high
        for ``classes_[0]``, as a ``Solution``'s may be, is negated first.

    See Also
    --------
    MarginClassifierCV : An approximate promise that holds no rows out, and a good ``estimator``.
    evaluate : Checks the rates on fresh rows.

    Examples
    --------
    >>> import numpy as np
    >>> import socp_margin as sm
    >>> y = np.repeat([0, 1], 500)
    >>> X = np.random.RandomState(0).normal(size=(1000, 2)) + 2 * y[:, None]
    >>> model = sm.CertifiedClassifier(max_fnr=0.1, max_fpr=0.2, random_state=0).fit(X, y)
    >>> print(model.certificate_)
    With 95% confidence, on new data from the same source:
    false negatives at most 9.63% of class 1 (11 of 200 held-out positives),
    false positives at most 19.6% of class 0 (23 of 200 held-out negatives).
    >>> model.predict([[0, 0], [2, 2]]).tolist()
    [0, 1]
    """

    # With a precomputed kernel, the columns of the rows that were trained on.
    _columns: Indices | None = None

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
        refer: bool = False,
    ) -> None:
        self.estimator = estimator
        self.max_fnr: Any = max_fnr
        self.max_fpr: Any = max_fpr
        self.confidence = confidence
        self.calibration_size = calibration_size
        self.pos_label = pos_label
        self.random_state = random_state
        self.refer = refer

    def fit(
        self, X: Data, y: Data, groups: Data = None, subgroups: Data = None, **refused: Any
    ) -> Self:
        """Train on some of the rows, and certify a threshold on the rest.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            The rows, in memory, in any form that the estimator takes.
        y : array-like of shape (n_rows,)
            The class of each row. There must be two classes.
        groups : array-like of shape (n_rows,), default None
            The subject of each row, such as its patient. The rates then hold for a random row of a
            new subject, so subjects count equally however many rows they have.
        subgroups : array-like of shape (n_rows,), default None
            The part of the population that each row is from, such as its hospital. The rates then
            hold in every part at once, with one threshold.
        **refused : dict
            No other argument is taken. ``sample_weight`` is refused, because the exact bound counts
            the held-out rows as equal.

        Returns
        -------
        CertifiedClassifier
            This classifier, fitted.

        Raises
        ------
        InputError
            If the rows or a setting cannot be used, or the estimator gives no score.
        InfeasibleError
            If no threshold certifies both rates, or too few rows can be held out for a rate. The
            message says what would work.

        Warns
        -----
        MarginWarning
            If the model is hardly better than guessing, if many held-out rows are copies of
            training rows, if a column gives the class away or looks like a row id, or if the
            positive class matters and had to be guessed.
        """
        forget(self)
        _refuse_arguments(refused)
        calibration = _calibration(self)
        require_paired(X, y=y, groups=groups, subgroups=subgroups)
        X, labels = _labelled_rows(X, y)
        count = len(labels)
        subjects = None if groups is None else as_groups(groups, count).codes
        parts = None if subgroups is None else as_groups(subgroups, count, "subgroups")
        classes = sorted_classes(distinct_labels(labels), labels.dtype)
        matters = calibration.rates.max_fnr != calibration.rates.max_fpr or self.refer
        pos_label = positive_label(classes, self._named_label(classes, matters), matters=matters)
        with as_input_errors():
            rng = check_random_state(self.random_state)
        rows = RowsInMemory(
            X, labels, pos_label, groups, all_subjects=subjects, all_subgroups=parts, rng=rng
        )

        estimator = self.estimator
        if estimator is None:
            estimator = _default_scorer(X, pos_label)
        require_score(estimator)
        notes: list[Note] = []
        certifier = Certifier(calibration, classes, pos_label, notify=notes.append)
        with checking_columns(None if self.__sklearn_tags__().input_tags.pairwise else X, labels):
            if is_fitted(estimator):
                certification = certifier.certify_fitted(estimator, rows, rng)
            else:
                certification = certifier.train_and_certify(estimator, rows)
        _adopt(self, certifier, certification)
        for note in notes:
            if note.is_warning:
                warn(note.message)
        return self

    def _scores(self, X: Data) -> Array:
        check_is_fitted(self)
        return FittedScorer(self.estimator_, self._columns).scores(X).astype(float)

    @property
    def certificate_(self) -> RateCertificate:
        """The bound on each rate, and the held-out counts that it rests on.

        It is a ``RateCertificate``, which prints as a sentence.
        """
        if not hasattr(self, "_certificate_"):
            raise AttributeError("There is no certificate_ until fit succeeds.")
        first, second = self.classes_.tolist()
        labels = (first, second) if first == self.pos_label_ else (second, first)
        together = self.max_fnr is not None and self.max_fpr is not None
        return replace(self._certificate_, _labels=labels, _together=together)

    @certificate_.setter
    def certificate_(self, certificate: RateCertificate) -> None:
        self._certificate_ = certificate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        inner = MarginClassifier() if self.estimator is None else self.estimator
        if hasattr(innermost(inner), "__sklearn_tags__"):
            tags.input_tags = get_tags(inner).input_tags
        return tags

    def _named_label(self, classes: NDArray[Any], matters: bool) -> Any:
        """The class that the user called positive, here or else inside the estimator."""
        if self.pos_label is not None:
            return self.pos_label
        named = named_labels(self.estimator, classes.tolist())
        if len(named) > 1 and matters:
            raise InputError(
                f"The estimator names both {named[0]!r} and {named[1]!r} as pos_label. Give "
                "CertifiedClassifier its own pos_label, to say which class max_fnr binds."
            )
        return named[0] if named else None


def certify_batches(
    model: CertifiedClassifier, rows: RowsInBatches, notify: Notify
) -> Certification:
    """``model.fit`` for a table's rows, which gives all that was found on the way."""
    labels = rows.batches.labels
    certifier = Certifier(
        _calibration(model), np.sort(labels), labels.tolist()[Side.POSITIVE], notify
    )
    certification = certifier.train_and_certify(model.estimator, rows)
    _adopt(model, certifier, certification)
    return certification


def kernel_columns(model: CertifiedClassifier) -> Indices | None:
    """The columns of a precomputed kernel that belong to the rows which were trained on."""
    return model._columns  # noqa: SLF001


def restore_kernel_columns(model: CertifiedClassifier, columns: Indices | None) -> None:
    """Give a model that is being loaded its ``kernel_columns``."""
    model._columns = columns  # noqa: SLF001


def _adopt(model: CertifiedClassifier, certifier: Certifier, found: Certification) -> None:
    """Give the model its fitted state."""
    model.classes_ = certifier.classes
    model.pos_label_ = certifier.pos_label
    model.estimator_ = found.scorer.model
    restore_kernel_columns(model, found.scorer.kernel_columns)
    model.certificate_ = found.certificate
    model.thresholds_ = found.thresholds


def _default_scorer(X: Data, pos_label: Any) -> Any:
    """A margin classifier, behind an encoder if X is a frame that holds more than numbers."""
    columns = learn_schema(X)[0] if hasattr(X, "columns") else ()
    if all(column.kind == "number" and not column.gaps for column in columns):
        return MarginClassifier(pos_label=pos_label)
    # A rare level hardly varies within a class, and the plane would lean on it without shrinkage.
    return make_pipeline(ColumnEncoder(), MarginClassifier(shrinkage="auto", pos_label=pos_label))


def _refuse_arguments(arguments: dict[str, Any]) -> None:
    """Raise for any further argument of ``fit``, with the reason if it is weights."""
    if arguments.pop("sample_weight", None) is not None:
        raise InputError(
            "sample_weight cannot be certified: the exact bound counts held-out rows as equal, "
            "independent draws. Fit the estimator with weights first, and pass it here with other, "
            "unweighted rows."
        )
    for name in arguments:
        raise TypeError(f"CertifiedClassifier.fit() got an unexpected keyword argument {name!r}")


def _labelled_rows(X: Data, y: Data) -> tuple[Data, NDArray[Any]]:
    """Rows that can be indexed, and their labels."""
    if is_dask(X):
        raise InputError(
            "Certifying needs rows in memory. Fit the estimator on the Dask data first, and "
            "pass it here with some other rows."
        )
    if y is None:
        raise InputError("CertifiedClassifier requires y to be passed, but the target y is None.")
    with as_input_errors():
        (X,) = indexable(X)
        shape = X.shape if hasattr(X, "shape") else (len(X),)
        if 0 in shape:
            raise InputError(
                f"X has 0 {'feature' if shape[0] else 'sample'}(s) (shape={shape}) while a minimum "
                "of 1 is required. Give it rows and columns."
            )
        labels = as_labels(y, shape[0])
        if np.asarray(y).ndim == 2 or labels.dtype.kind == "c":
            # scikit-learn's checks expect its own words for a column, and for complex labels.
            column_or_1d(np.asarray(y), warn=True)
    return X, labels


def _calibration(model: CertifiedClassifier) -> Calibration:
    """The model's rates, checked, and its rule for holding rows out."""
    return Calibration.checked(
        model.max_fnr, model.max_fpr, model.confidence, model.calibration_size, model.refer
    )
