"""Facts of a fitted model that scikit-learn has no attribute for.

They are whether it is fitted through every wrapper, the sign of its score, where its features lay
in the training file, how their numbers were written, and what the training rows were like.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from socp_margin._util import wrappers
from socp_margin._util.types import Array
from socp_margin.data.profile import Profile
from socp_margin.data.ranges import Range
from socp_margin.data.writing import Writing

# These end in an underscore, so that a new fit forgets them with the rest of the fitted state.
_CENTRE = "_centre_"
_LAYOUT = "_table_"
_PROFILE = "_profile_"
_RANGES = "_ranges_"
_WRITING = "_writing_"


class TrainingLayout(NamedTuple):
    """A training file's number of columns, and the features' positions, counted from 1.

    ``label`` names its label column. ``positives`` are the labels that were set against all the
    others, if the fit was one against the rest. ``subgroup`` names the column whose values each
    got their own rates.
    """

    width: int
    features: list[int]
    label: str | None = None
    positives: list[str] | None = None
    subgroup: str | None = None


def is_fitted(estimator: Any) -> bool:
    """Whether an estimator can score rows as it is."""
    if not hasattr(estimator, "fit"):
        return True
    if isinstance(estimator, FrozenEstimator):
        return is_fitted(estimator.estimator)
    if wrappers.is_pipeline(estimator) and isinstance(
        wrappers.last_step(estimator), FrozenEstimator
    ):
        # scikit-learn asks only the last step, which here says nothing of the others.
        return all(is_fitted(step) for _, step in estimator.steps)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def sign_of(model: Any) -> int:
    """The factor, 1 or −1, that makes ``decision_function`` high for the positive class."""
    classifier = wrappers.deciding_classifier(model)
    return 1 if classifier.pos_label_ == classifier.classes_[1] else -1


def remember_layout(model: Any, layout: TrainingLayout, names: list[str] | None = None) -> None:
    """Note on a fitted model where its features lay, and what they were called."""
    setattr(wrappers.innermost(model), _LAYOUT, layout)
    if names is not None:
        wrappers.first_step(model).feature_names_in_ = np.array(names, dtype=object)


def layout_of(classifier: Any) -> TrainingLayout | None:
    """The layout that was noted on this very classifier, if any."""
    return getattr(classifier, _LAYOUT, None)


def remember_writing(step: Any, writing: Writing) -> None:
    """Note on a fitted step how its inputs were written, by their positions among them."""
    setattr(step, _WRITING, writing)


def writing_of(step: Any) -> Writing:
    """What was noted on this very step of how its inputs were written, which may be nothing."""
    return getattr(step, _WRITING, Writing())


def remember_profile(step: Any, profile: Profile) -> None:
    """Note on a fitted step what its training rows were like."""
    setattr(step, _PROFILE, profile)


def forget_rows(step: Any) -> None:
    """Drop what was noted of a step's training rows, as it is about to learn from others."""
    for name in (_PROFILE, _WRITING):
        vars(step).pop(name, None)


def remembered_profile(step: Any) -> Profile | None:
    """The profile that was noted on this very step, if any."""
    return getattr(step, _PROFILE, None)


def remember_ranges(step: Any, ranges: Sequence[Range | None]) -> None:
    """Note where a step's inputs lay in training, as files of versions 3 and 4 have it."""
    setattr(step, _RANGES, list(ranges) if any(ranges) else None)


def ranges_of(step: Any) -> list[Range | None] | None:
    """The ranges that were noted on this very step, if any."""
    return getattr(step, _RANGES, None)


def remember_centre(classifier: Any, centre: Array | None) -> None:
    """Note the average training row on a fitted classifier."""
    setattr(classifier, _CENTRE, centre)


def centre_of(classifier: Any) -> Array | None:
    """The average training row that was noted on this very classifier, if any."""
    return getattr(classifier, _CENTRE, None)
