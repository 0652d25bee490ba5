"""The splits on which MarginClassifierCV scores its candidates."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from socp_margin._util.types import Data, Indices, Mask, is_count, is_number
from socp_margin.data.groups import assign_folds
from socp_margin.errors import InputError
from socp_margin.estimators.cv.candidates import Split
from socp_margin.estimators.inputs import as_input_errors
from socp_margin.notes import Message, Setting


def own_splits(folds: int, positive: Mask, subjects: Indices, rng: Any) -> list[Split]:
    """Shuffled folds with the classes in proportion, and each subject in one of them."""
    fold = assign_folds(subjects, positive, folds, rng)
    splits = (Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds))
    return usable(splits, positive)


def given_splits(cv: Any, X: Data, y: NDArray[Any], groups: Data, subjects: Indices) -> list[Split]:
    """The splits of a user's splitter or list, which must keep training and test rows apart."""
    with as_input_errors():
        pairs = list(check_cv(cv, y, classifier=True).split(X, y, groups))
    every = np.arange(len(y))
    splits = [Split(every[train], every[test]) for train, test in pairs]
    if any(np.isin(subjects[test], subjects[train]).any() for train, test in splits):
        raise InputError(
            "cv puts a row in both the training and the test part of a split. Keep them apart."
            if groups is None
            else "cv puts rows of one group on both sides of a split. Use a splitter that keeps "
            "groups whole, such as StratifiedGroupKFold, or give cv a number of folds."
        )
    return splits


def is_fold_count(cv: Any) -> bool:
    """Whether ``cv`` is a number of folds, and not a splitter or a list of splits."""
    if not (is_number(cv) or isinstance(cv, str)):
        return False
    if not (is_count(cv) and cv >= 2):
        raise InputError(
            Message(
                "{cv} must be 2 or more folds, a splitter or a list of splits, not {given!r}.",
                cv=Setting("cv"),
                given=cv,
            )
        )
    return True


def usable(splits: Iterable[Split], positive: Mask, kept: Mask | None = None) -> list[Split]:
    """The splits that train on both classes, with only the ``kept`` rows."""
    found = []
    for train, test in splits:
        split = Split(train, test) if kept is None else Split(train[kept[train]], test[kept[test]])
        if len(split.test) and _has_both_classes(positive[split.train]):
            found.append(split)
    if not (found and _has_both_classes(positive[tested_rows(found)])):
        raise InputError(
            Message(
                "Cross-validation needs splits that train on both classes, and that between them "
                "test both. Give at least 2 samples of each class, from different groups, or "
                "another {cv}.",
                cv=Setting("cv"),
            )
        )
    return found


def _has_both_classes(positive: Mask) -> bool:
    return bool(positive.any() and not positive.all())


def tested_rows(splits: list[Split]) -> Indices:
    """The test rows of each split in turn, which is the order of their scores."""
    return np.concatenate([split.test for split in splits])


def sample(positive: Mask, sizes: tuple[int, int], rng: Any) -> Mask:
    """A random choice of at most so many positive and negative rows."""
    kept = np.zeros(len(positive), dtype=bool)
    for members, size in zip((positive, ~positive), sizes, strict=True):
        kept[rng.permutation(np.flatnonzero(members))[:size]] = True
    return kept
