"""The stored forms of MarginClassifier and CertifiedClassifier."""

from copy import deepcopy
from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from socp_margin._util.json import FieldError, require
from socp_margin.errors import InputError
from socp_margin.estimators.certificate import RateCertificate, SubgroupBound
from socp_margin.estimators.certified.classifier import (
    CertifiedClassifier,
    kernel_columns,
    restore_kernel_columns,
)
from socp_margin.estimators.fitted import (
    TrainingLayout,
    centre_of,
    is_fitted,
    layout_of,
    remember_centre,
    remember_layout,
)
from socp_margin.estimators.margin import MarginClassifier, kernel_of, remember_kernel
from socp_margin.kernels.functions import NAMES, Kernel
from socp_margin.margin.rates import ByRate
from socp_margin.margin.solution import Solution
from socp_margin.saving.arrays import (
    Array,
    Count,
    Finite,
    Label,
    Pairs,
    Scalar,
    as_given,
    as_stored,
    as_stored_matrix,
    read_matrix,
    require_among,
)
from socp_margin.saving.kinds import (
    Kind,
    Parameters,
    Stored,
    WithInputs,
    decode,
    encode,
    inputs_of,
    stores,
)
from socp_margin.saving.own.solutions import classifier_of

_FIGURES = ("max_fnr", "max_fpr", "worst_case_fnr", "worst_case_fpr", "distance")
Signs = list[Literal[-1, 0, 1]] | Pairs | None
Thresholds = tuple[Finite, Finite] | UnsetType
_RowCount = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class StoredLayout(Struct, omit_defaults=True):
    """The ``TrainingLayout`` of the file that a classifier was trained on."""

    width: Count
    features: list[Count]
    label: str | None = None
    positives: Annotated[list[str], Meta(min_length=1)] | None = None
    subgroup: str | None = None

    @classmethod
    def of(cls, layout: TrainingLayout) -> Self:
        return cls(**layout._asdict())

    def build(self) -> TrainingLayout:
        require("table.features", max(self.features, default=0) <= self.width, "within the width")
        return TrainingLayout(**msgspec.structs.asdict(self))


class _MarginParameters(Parameters, omit_defaults=True):
    max_fnr: Scalar | Pairs
    max_fpr: Scalar | Pairs
    kernel: str
    gamma: Scalar
    degree: Scalar
    coef0: Scalar
    n_landmarks: Scalar
    bound: Scalar
    shrinkage: Scalar
    pos_label: Label | None
    backend: Scalar
    l1_ratio: Finite = 0.0
    signs: Signs = None
    mean_radius: Finite = 0.0
    max_features: Count | None = None


@stores(MarginClassifier, "classifier")
class Margin(WithInputs, tag="margin"):
    """A ``MarginClassifier``, with either ``coef`` or the four fields of a kernel."""

    parameters: _MarginParameters
    classes: Array
    pos_label: Label
    max_fnr: Finite | Pairs
    max_fpr: Finite | Pairs
    worst_case_fnr: Finite
    worst_case_fpr: Finite
    distance: Finite
    shrinkage: tuple[Finite, Finite]
    intercept: Array
    coef: Array | UnsetType = UNSET
    gamma: Finite | UnsetType = UNSET
    dual_coef: Array | UnsetType = UNSET
    support: Array | UnsetType = UNSET
    support_vectors: Any = UNSET
    table: StoredLayout | UnsetType | None = UNSET
    binding: tuple[list[Label], list[Label]] | UnsetType = UNSET
    centre: Array | UnsetType = UNSET

    @classmethod
    def of(cls, model: Any) -> Self:
        layout = layout_of(model)
        stored = cls(
            **inputs_of(model),
            parameters=_MarginParameters.of(
                model, **_rates(model), signs=stored_signs(model.signs)
            ),
            classes=Array.of(model.classes_),
            pos_label=model.pos_label_,
            **{name: as_stored(getattr(model, f"{name}_")) for name in _FIGURES},
            shrinkage=tuple(model.shrinkage_),
            intercept=Array.of(model.intercept_),
            table=StoredLayout.of(layout) if layout else UNSET,
            binding=tuple(model.binding_) if hasattr(model, "binding_") else UNSET,
        )
        if (centre := centre_of(model)) is not None:
            stored.centre = Array.of(centre)
        linear = hasattr(model, "coef_")
        if linear:
            unchanged = model.kernel == "linear"
        else:
            unchanged = _stated_kernel(model) == kernel_of(model)
        if not unchanged:
            raise InputError("The kernel's settings have changed since fit. Fit again before save.")
        if linear:
            stored.coef = Array.of(model.coef_)
        else:
            stored.gamma = model.gamma_
            stored.dual_coef = Array.of(model.dual_coef_)
            stored.support = Array.of(model.support_)
            stored.support_vectors = as_stored_matrix(model.support_vectors_)
        return stored

    def build(self) -> Any:
        model = self.restore_inputs(self.parameters.set_on(MarginClassifier()))
        restore_classes(model, self.classes, self.pos_label)
        for name in (*_FIGURES, "shrinkage"):
            setattr(model, f"{name}_", as_given(getattr(self, name)))
        if self.binding is not UNSET:
            model.binding_ = ByRate(*self.binding)
        model.intercept_ = self.intercept.floats("intercept", 1)
        require_among("parameters.kernel", model.kernel, [*NAMES, "polynomial"])
        if model.kernel == "linear":
            model.coef_ = self._needed("coef").floats("coef", 1, self.n_features)
        else:
            self._restore_kernel(model)
        if self.centre is not UNSET:
            remember_centre(model, self.centre.floats("centre", self.n_features))
        if isinstance(self.table, StoredLayout):
            remember_layout(model, self.table.build())
        return model

    def _restore_kernel(self, model: Any) -> None:
        model.gamma_ = self._needed("gamma")
        model.dual_coef_ = self._needed("dual_coef").floats("dual_coef", 1, None)
        try:
            remember_kernel(model, _stated_kernel(model))
        except InputError as error:
            raise FieldError("parameters", f"is not usable ({error})") from error
        # A precomputed kernel has a column for each training row, and keeps no vectors.
        precomputed = model.kernel == "precomputed"
        training_rows = self.n_features if precomputed else np.inf
        width = 0 if precomputed else self.n_features
        count = model.dual_coef_.size
        model.support_ = self._needed("support").indices("support", count, training_rows)
        vectors = self._needed("support_vectors")
        model.support_vectors_ = read_matrix("support_vectors", vectors, count, width)

    def _needed(self, name: str) -> Any:
        if getattr(self, name) is UNSET:
            raise FieldError("", f"has no {name!r}")
        return getattr(self, name)


class _CertifiedParameters(Parameters, omit_defaults=True):
    max_fnr: Scalar | Pairs
    max_fpr: Scalar | Pairs
    confidence: Scalar
    calibration_size: Scalar
    pos_label: Label | None
    random_state: Scalar
    refer: bool = False


class _StoredCertificate(Struct, omit_defaults=True):
    """A ``RateCertificate``. A new field needs a default, so that older files still open."""

    confidence: Finite
    n_positive: _RowCount
    n_negative: _RowCount
    false_negatives: _RowCount
    false_positives: _RowCount
    fnr_bound: Finite
    fpr_bound: Finite
    subgroups: tuple[tuple[Label, Literal["fnr", "fpr"], _RowCount, _RowCount, Finite], ...] = ()
    referred_positives: _RowCount = 0
    referred_negatives: _RowCount = 0
    referred: Finite = 0.0


@stores(CertifiedClassifier, "classifier")
class Certified(Kind, tag="certified"):
    """A ``CertifiedClassifier``."""

    parameters: _CertifiedParameters
    classes: Array
    pos_label: Label
    threshold: Finite
    certificate: _StoredCertificate
    kernel_columns: Array | None
    estimator_given: Literal["default", "unfitted", "fitted", "frozen"]
    estimator: Stored
    thresholds: Thresholds = UNSET

    @classmethod
    def of(cls, model: Any) -> Self:
        inner = model.estimator_
        columns = kernel_columns(model)
        given: Any = "default" if model.estimator is None else "unfitted"
        if isinstance(inner, FrozenEstimator):
            inner, given = inner.estimator, "frozen"
        elif model.estimator is not None and is_fitted(model.estimator):
            given = "fitted"
        if isinstance(inner, Solution):
            inner = classifier_of(inner)
        found = asdict(model.certificate_)
        found["subgroups"] = tuple(map(tuple, found["subgroups"]))
        return cls(
            parameters=_CertifiedParameters.of(model, **_rates(model)),
            classes=Array.of(model.classes_),
            pos_label=model.pos_label_,
            threshold=model.threshold_,
            certificate=_StoredCertificate(**found),
            kernel_columns=None if columns is None else Array.of(columns),
            estimator_given=given,
            estimator=encode(inner, "classifier"),
            thresholds=stored_thresholds(model),
        )

    def build(self) -> Any:
        model = self.parameters.set_on(CertifiedClassifier())
        restore_classes(model, self.classes, self.pos_label)
        restore_thresholds(model, self.threshold, self.thresholds)
        fields = msgspec.structs.asdict(self.certificate)
        fields["subgroups"] = tuple(SubgroupBound(*each) for each in fields["subgroups"])
        model.certificate_ = RateCertificate(**fields)
        inner = decode_inner(self.estimator, model)
        model.estimator_ = FrozenEstimator(inner) if self.estimator_given == "frozen" else inner
        if self.estimator_given == "unfitted":
            model.estimator = clone(inner)
        elif self.estimator_given in ("fitted", "frozen"):
            model.estimator = deepcopy(model.estimator_)
        if self.kernel_columns is not None:
            columns = self.kernel_columns.indices("kernel_columns", inner.n_features_in_, np.inf)
            restore_kernel_columns(model, columns)
        return model


def _rates(model: Any) -> dict[str, Any]:
    return {name: as_stored(getattr(model, name)) for name in ByRate._fields}


def stored_signs(signs: Any) -> Any:
    """The argument ``signs`` as plain values."""
    if signs is None or hasattr(signs, "keys"):
        return as_stored(signs)
    return [int(sign) for sign in signs]


def _stated_kernel(model: Any) -> Kernel:
    return Kernel.resolve(model.kernel, model.gamma_, model.degree, model.coef0, None, None)


def restore_classes(model: Any, classes: Array, pos_label: Any) -> None:
    """Give a classifier its two classes, and the positive one."""
    model.classes_ = classes.labels("classes", 2)
    model.pos_label_ = pos_label
    require_among("pos_label", pos_label, model.classes_.tolist())


def stored_thresholds(model: Any) -> Thresholds:
    """The ends of a classifier's grey zone, if it has one."""
    lower, upper = model.thresholds_
    return UNSET if lower == upper else (lower, upper)


def restore_thresholds(model: Any, threshold: float, thresholds: Thresholds) -> None:
    """Give a classifier, which has its classes already, its threshold and any grey zone."""
    lower, upper = (threshold, threshold) if thresholds is UNSET else thresholds
    require("thresholds", lower <= upper, "in increasing order")
    model.thresholds_ = lower, upper
    require("threshold", model.threshold_ == threshold, "the negative end of the thresholds")


def decode_inner(content: Stored, outer: Any) -> Any:
    """The classifier that another wraps. The two must have the same classes."""
    inner = decode(content, "classifier", "estimator")
    require("classes", np.array_equal(inner.classes_, outer.classes_), "the estimator's")
    return inner
