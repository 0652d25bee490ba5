"""Refuse to share weights between problems whose features mean different things.

With a kernel, w weighs a basis that is made from the training rows. The same numbers over another
problem's basis are another function, and a solver would report nothing wrong.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from socp_margin._util.linalg import dense
from socp_margin.errors import InputError
from socp_margin.kernels.features import FeatureMap

# The basis that each variable weighs, where None stands for the data's own columns. The keys are
# identities, because both languages overload == on their variables.
_bases: dict[int, FeatureMap | None] = {}


def claim_weights(variables: Sequence[Any], basis: FeatureMap | None) -> None:
    """Record that these variables weigh this basis, unless one weighs another already."""
    for known in {_bases[id(each)] for each in variables if id(each) in _bases}:
        if not _same_basis(known, basis):
            raise InputError(
                "This w belongs to a problem with another kernel or other rows, so it would give "
                "the two problems different functions. Give each its own w. To share a function, "
                "map all the rows through one Nystroem and use the linear kernel, or build one "
                "problem with subgroups."
            )
    for variable in variables:
        if id(variable) not in _bases:
            _bases[id(variable)] = basis
            weakref.finalize(variable, _bases.pop, id(variable))


def _same_basis(first: FeatureMap | None, second: FeatureMap | None) -> bool:
    if first is None or second is None or first is second:
        return first is second
    return (
        first.kernel == second.kernel
        and np.array_equal(first.lower, second.lower)
        and np.array_equal(dense(first.landmarks), dense(second.landmarks))
    )
