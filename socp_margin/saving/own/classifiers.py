"""This library's classifiers."""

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
from socp_margin.estimators.certified.base_estimator import is_fitted
from socp_margin.estimators.certified.classifier import (
    CertifiedClassifier,
    kernel_columns,
    restore_kernel_columns,
)
from socp_margin.estimators.margin import MarginClassifier, kernel_of, restore_kernel
from socp_margin.estimators.wrapped import Layout, layout_of, remember_layout
from socp_margin.kernels.functions import NAMES, Kernel
from socp_margin.margin.rates import ByRate
from socp_margin.saving.arrays import (
    Array,
    Count,
    Finite,
    Label,
    Pairs,
    Scalar,
    as_given,
    as_stored,
    of_matrix,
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

_FIGURES = ("max_fnr", "max_fpr", "worst_case_fnr", "worst_case_fpr", "distance")
_Rows = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Table(Struct, omit_defaults=True):
    """The ``Layout`` of the file that a classifier was trained on."""

    width: Count
    features: list[Count]
    label: str | None = None
    positives: Annotated[list[str], Meta(min_length=1)] | None = None

    @classmethod
    def of(cls, layout: Layout) -> Self:
        return cls(layout.width, layout.features, layout.label, layout.positives)

    def build(self) -> Layout:
        require("table.features", max(self.features, default=0) <= self.width, "within the width")
        return Layout(self.width, self.features, self.label, self.positives)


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
    signs: list[Literal[-1, 0, 1]] | Pairs | None = None
    mean_radius: Finite = 0.0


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
    table: Table | UnsetType | None = UNSET
    binding: tuple[list[Label], list[Label]] | UnsetType = UNSET

    @classmethod
    def of(cls, model: Any) -> Self:
        stored = cls(
            **inputs_of(model),
            parameters=_MarginParameters.of(model, **_rates(model), signs=_signs(model.signs)),
            classes=Array.of(model.classes_),
            pos_label=model.pos_label_,
            **{name: as_stored(getattr(model, f"{name}_")) for name in _FIGURES},
            shrinkage=tuple(model.shrinkage_),
            intercept=Array.of(model.intercept_),
            table=Table.of(layout) if (layout := layout_of(model)) else UNSET,
            binding=tuple(model.binding_) if hasattr(model, "binding_") else UNSET,
        )
        linear = hasattr(model, "coef_")
        if not (model.kernel == "linear" if linear else _stated_kernel(model) == kernel_of(model)):
            raise InputError("The kernel's settings have changed since fit. Fit again before save.")
        if linear:
            stored.coef = Array.of(model.coef_)
        else:
            stored.gamma, stored.dual_coef = model.gamma_, Array.of(model.dual_coef_)
            stored.support = Array.of(model.support_)
            stored.support_vectors = of_matrix(model.support_vectors_)
        return stored

    def build(self) -> Any:
        model = self.restore_inputs(self.parameters.given_to(MarginClassifier()))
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
        if isinstance(self.table, Table):
            remember_layout(model, self.table.build())
        return model

    def _restore_kernel(self, model: Any) -> None:
        model.gamma_ = self._needed("gamma")
        model.dual_coef_ = self._needed("dual_coef").floats("dual_coef", 1, None)
        try:
            restore_kernel(model, _stated_kernel(model))
        except InputError as error:
            raise FieldError("parameters", f"is not usable ({error})") from error
        k, n = model.dual_coef_.size, self.n_features
        end, width = (n, 0) if model.kernel == "precomputed" else (np.inf, n)
        model.support_ = self._needed("support").indices("support", k, end)
        vectors = self._needed("support_vectors")
        model.support_vectors_ = read_matrix("support_vectors", vectors, k, width)

    def _needed(self, name: str) -> Any:
        if getattr(self, name) is UNSET:
            raise FieldError("", f"has no {name!r}")
        return getattr(self, name)


class _CertifiedParameters(Parameters):
    max_fnr: Scalar | Pairs
    max_fpr: Scalar | Pairs
    confidence: Scalar
    calibration_size: Scalar
    pos_label: Label | None
    random_state: Scalar


class _Certificate(Struct, omit_defaults=True):
    """A ``RateCertificate``, field for field. One that is added needs a default, for old files."""

    confidence: Finite
    n_positive: _Rows
    n_negative: _Rows
    false_negatives: _Rows
    false_positives: _Rows
    fnr_bound: Finite
    fpr_bound: Finite
    subgroups: tuple[tuple[Label, Literal["fnr", "fpr"], _Rows, _Rows, Finite], ...] = ()


@stores(CertifiedClassifier, "classifier")
class Certified(Kind, tag="certified"):
    """A ``CertifiedClassifier``."""

    parameters: _CertifiedParameters
    classes: Array
    pos_label: Label
    threshold: Finite
    certificate: _Certificate
    kernel_columns: Array | None
    estimator_given: Literal["default", "unfitted", "fitted", "frozen"]
    estimator: Stored

    @classmethod
    def of(cls, model: Any) -> Self:
        inner, columns = model.estimator_, kernel_columns(model)
        given: Any = "default" if model.estimator is None else "unfitted"
        if isinstance(inner, FrozenEstimator):
            inner, given = inner.estimator, "frozen"
        elif model.estimator is not None and is_fitted(model.estimator):
            given = "fitted"
        found = asdict(model.certificate_)
        found["subgroups"] = tuple(map(tuple, found["subgroups"]))
        return cls(
            parameters=_CertifiedParameters.of(model, **_rates(model)),
            classes=Array.of(model.classes_),
            pos_label=model.pos_label_,
            threshold=model.threshold_,
            certificate=_Certificate(**found),
            kernel_columns=None if columns is None else Array.of(columns),
            estimator_given=given,
            estimator=encode(inner, "classifier"),
        )

    def build(self) -> Any:
        model, given = self.parameters.given_to(CertifiedClassifier()), self.estimator_given
        restore_classes(model, self.classes, self.pos_label)
        model.threshold_ = self.threshold
        fields = msgspec.structs.asdict(self.certificate)
        fields["subgroups"] = tuple(SubgroupBound(*each) for each in fields["subgroups"])
        model.certificate_ = RateCertificate(**fields)
        inner = decode(self.estimator, "classifier", "estimator")
        require("classes", np.array_equal(inner.classes_, model.classes_), "the estimator's")
        model.estimator_ = FrozenEstimator(inner) if given == "frozen" else inner
        if given != "default":
            model.estimator = clone(inner) if given == "unfitted" else deepcopy(model.estimator_)
        if self.kernel_columns is not None:
            columns = self.kernel_columns.indices("kernel_columns", inner.n_features_in_, np.inf)
            restore_kernel_columns(model, columns)
        return model


def _rates(model: Any) -> dict[str, Any]:
    return {name: as_stored(getattr(model, name)) for name in ByRate._fields}


def _signs(signs: Any) -> Any:
    return as_stored(signs) if signs is None or hasattr(signs, "keys") else list(map(int, signs))


def _stated_kernel(model: Any) -> Kernel:
    return Kernel.resolve(model.kernel, model.gamma_, model.degree, model.coef0, None, None)


def restore_classes(model: Any, classes: Array, pos_label: Any) -> None:
    """Give a classifier its two classes, and the positive one."""
    model.classes_, model.pos_label_ = classes.labels("classes", 2), pos_label
    require_among("pos_label", pos_label, model.classes_.tolist())
