"""``MarginClassifierCV``, with the record of its search."""

from typing import Annotated, Any, Self

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType, structs

from socp_margin._util.types import is_count
from socp_margin.estimators.cv.classifier import MarginClassifierCV
from socp_margin.saving.arrays import Array, Cells, Count, Finite, Label, Scalar, plain
from socp_margin.saving.kinds import Kind, Parameters, Stored, encode, stores
from socp_margin.saving.own.classifiers import (
    Signs,
    Thresholds,
    decode_inner,
    restore_classes,
    restore_thresholds,
    stored_signs,
    stored_thresholds,
)

_SCALES = ("standard", "quantile")  # A file that names none was tuned over these.
_RATES = ("cv_fnr", "cv_fpr")
_Share = Annotated[float, Meta(ge=0, le=1)]


class _MarginCVParameters(Parameters, omit_defaults=True):
    max_fnr: Finite | None
    max_fpr: Finite | None
    confidence: Finite
    cv: Count | None  # None stands for a splitter or a list of splits
    kernels: str | tuple[str, ...]
    pos_label: Label | None
    random_state: Scalar
    refer: bool = False
    max_features: Count | None = None
    signs: Signs = None
    scales: str | tuple[str, ...] = _SCALES

    def __post_init__(self) -> None:
        # msgspec leaves out a default only if it is the very same object.
        if self.scales == _SCALES:
            self.scales = _SCALES


class _StoredCandidate(Struct):
    """The settings of one candidate."""

    scale: str
    kernel: str
    relative_gamma: Finite | None
    shrinkage: Finite


@stores(MarginClassifierCV, "classifier")
class MarginCV(Kind, tag="margin_cv"):
    """A ``MarginClassifierCV``. Each of its ``results`` has an entry for each candidate."""

    parameters: _MarginCVParameters
    classes: Array
    pos_label: Label
    threshold: Finite
    best_params: _StoredCandidate
    candidates: list[_StoredCandidate]
    results: dict[str, Cells]
    estimator: Stored
    thresholds: Thresholds = UNSET
    cv_fnr: _Share | UnsetType = UNSET
    cv_fpr: _Share | UnsetType = UNSET

    @classmethod
    def of(cls, model: Any) -> Self:
        results = dict(model.cv_results_)
        return cls(
            parameters=_MarginCVParameters.of(
                model,
                cv=plain(model.cv) if is_count(model.cv) else None,
                signs=stored_signs(model.signs),
            ),
            classes=Array.of(model.classes_),
            pos_label=model.pos_label_,
            threshold=model.threshold_,
            best_params=_StoredCandidate(**model.best_params_),
            candidates=[_StoredCandidate(**each) for each in results.pop("params")],
            results={name: Cells.of(np.asarray(values)) for name, values in results.items()},
            estimator=encode(model.estimator_, "classifier"),
            thresholds=stored_thresholds(model),
            cv_fnr=getattr(model, "cv_fnr_", UNSET),
            cv_fpr=getattr(model, "cv_fpr_", UNSET),
        )

    def build(self) -> Any:
        model = self.parameters.set_on(MarginClassifierCV())
        restore_classes(model, self.classes, self.pos_label)
        model.estimator_ = decode_inner(self.estimator, model)
        restore_thresholds(model, self.threshold, self.thresholds)
        for name in _RATES:
            if (rate := getattr(self, name)) is not UNSET:
                setattr(model, f"{name}_", rate)
        model.best_params_ = structs.asdict(self.best_params)
        model.cv_results_ = {
            name: cells.read(f"results.{name}", len(self.candidates))
            for name, cells in self.results.items()
        }
        model.cv_results_["params"] = [structs.asdict(each) for each in self.candidates]
        return model
