"""``MarginClassifierCV``, with the record of its search."""

from typing import Any, Self

import numpy as np
from msgspec import Struct, structs

from socp_margin._util.types import is_count
from socp_margin.estimators.cv.classifier import MarginClassifierCV
from socp_margin.saving.arrays import Array, Cells, Count, Finite, Label, Scalar, plain
from socp_margin.saving.kinds import Kind, Parameters, Stored, encode, stores
from socp_margin.saving.own.classifiers import decode_inner, restore_classes


class _MarginCVParameters(Parameters):
    max_fnr: Finite | None
    max_fpr: Finite | None
    confidence: Finite
    cv: Count | None  # None stands for a splitter or a list of splits
    kernels: str | tuple[str, ...]
    pos_label: Label | None
    random_state: Scalar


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

    @classmethod
    def of(cls, model: Any) -> Self:
        results = dict(model.cv_results_)
        return cls(
            parameters=_MarginCVParameters.of(
                model, cv=plain(model.cv) if is_count(model.cv) else None
            ),
            classes=Array.of(model.classes_),
            pos_label=model.pos_label_,
            threshold=model.threshold_,
            best_params=_StoredCandidate(**model.best_params_),
            candidates=[_StoredCandidate(**each) for each in results.pop("params")],
            results={name: Cells.of(np.asarray(values)) for name, values in results.items()},
            estimator=encode(model.estimator_, "classifier"),
        )

    def build(self) -> Any:
        model = self.parameters.set_on(MarginClassifierCV())
        restore_classes(model, self.classes, self.pos_label)
        model.estimator_ = decode_inner(self.estimator, model)
        model.threshold_ = self.threshold
        model.best_params_ = structs.asdict(self.best_params)
        model.cv_results_ = {
            name: cells.read(f"results.{name}", len(self.candidates))
            for name, cells in self.results.items()
        }
        model.cv_results_["params"] = [structs.asdict(each) for each in self.candidates]
        return model
