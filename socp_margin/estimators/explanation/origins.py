"""Trace each feature back through a pipeline's transformers to the column that it came from."""

import re
from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.frozen import FrozenEstimator

from socp_margin._util.types import Indices
from socp_margin._util.wrappers import is_pipeline
from socp_margin.data.inputs import column_positions
from socp_margin.errors import InputError
from socp_margin.estimators.encoder import ColumnEncoder, feature_columns

# A transformer builds its features' names from those of its inputs. Inputs that are named with this
# mark, which no category's text will hold, can be found again in them.
_MARK = "\ufdd0{}\ufdd0"
_MARKED = re.compile(_MARK.format(r"(\d+)"))


def trace(steps: Sequence[Any], columns: Indices) -> Indices:
    """The column of each feature that leaves the steps, given that of each one that enters."""
    for step in steps:
        columns = _through(step, columns)
    return columns


def _through(step: Any, columns: Indices) -> Indices:
    if step in (None, "passthrough"):
        return columns
    if isinstance(step, FrozenEstimator):
        return _through(step.estimator, columns)
    if is_pipeline(step):
        return trace([inner for _, inner in step.steps], columns)
    if isinstance(step, ColumnEncoder):
        return columns[feature_columns(step)]
    if isinstance(step, OneToOneFeatureMixin):
        return columns
    if hasattr(step, "transformers_"):
        return _through_parts(step, columns)
    return _by_names(step, columns)


def _through_parts(step: Any, columns: Indices) -> Indices:
    """A ``ColumnTransformer`` sets its parts' features side by side."""
    names = getattr(step, "feature_names_in_", ())
    found = []
    for name, part, chosen in step.transformers_:
        output = step.output_indices_[name]
        if width := output.stop - output.start:
            given = columns[column_positions(chosen, names, step.n_features_in_)]
            # Whatever is made of a single column belongs to it, such as the words of a text.
            alone = len(set(given.tolist())) == 1
            found.append(np.full(width, given[0]) if alone else _through(part, given))
    return np.concatenate(found)


def _by_names(step: Any, columns: Indices) -> Indices:
    if not hasattr(step, "get_feature_names_out"):
        raise _untraceable(
            step,
            "does not say which column each of its features comes from. Give it "
            "get_feature_names_out, as feature_names_out='one-to-one' does for a function",
        )
    # A step that knows its inputs' names accepts no others.
    nameless = copy(step)
    vars(nameless).pop("feature_names_in_", None)
    marks = [_MARK.format(column) for column in columns.tolist()]
    sources = [set(_MARKED.findall(name)) for name in nameless.get_feature_names_out(marks)]
    if any(len(source) != 1 for source in sources):
        raise _untraceable(step, "mixes the columns, so its features belong to none. Leave it out")
    return np.array([int(source.pop()) for source in sources])


def _untraceable(step: Any, why: str) -> InputError:
    return InputError(
        f"Cannot explain this model, as its {type(step).__name__} {why}. Or explain the "
        "classifier's own features, with explain(pipeline[-1], pipeline[:-1].transform(X))."
    )
