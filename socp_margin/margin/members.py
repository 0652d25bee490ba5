"""The parts of a problem that each get an ellipsoid and a rate."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from socp_margin._util.linalg import frozen
from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.margin.strata import Stratum
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.moments import Moments, statistics_of
from socp_margin.moments.statistics import Statistics


class Member(NamedTuple):
    """A stratum with its moments, and the shrinkage that was applied to them."""

    stratum: Stratum
    statistics: Statistics
    shrinkage: float = 0.0

    @property
    def side(self) -> Side:
        return self.stratum.side

    @property
    def divided(self) -> bool:
        return self.stratum.divided

    @property
    def subgroup(self) -> Any:
        return self.stratum.subgroup

    @property
    def name(self) -> str:
        return self.stratum.name

    @property
    def sign(self) -> int:
        return self.stratum.sign


def as_members(positive: Any, negative: Any) -> list[Member]:
    """The members for a user's moments, or mappings from subgroups to moments."""
    members = []
    for side, given in ((Side.POSITIVE, positive), (Side.NEGATIVE, negative)):
        divided = hasattr(given, "items")
        parts = dict(given.items()) if divided else {None: given}
        if not (parts and all(isinstance(moments, Moments) for moments in parts.values())):
            raise InputError(
                "positive and negative must be Moments, or mappings from subgroups to Moments. For "
                "rows and labels, use MarginProblem.from_data(X, y, max_fnr, max_fpr)."
            )
        for subgroup, moments in parts.items():
            members.append(Member(Stratum(side, divided, subgroup), statistics_of(moments)))
    first = members[0]
    for other in members[1:]:
        if len(other.statistics.origin) != len(first.statistics.origin):
            raise InputError(
                f"The {first.name} class has {len(first.statistics.origin)} features but the "
                f"{other.name} class has {len(other.statistics.origin)}. Give both the same "
                "features."
            )
    return members


def pooled(parts: Sequence[Statistics]) -> Statistics:
    """The statistics of the parts' mixture, weighted by count, or equally if a count is unknown.

    The mixture's covariance is the mean of the parts' covariances plus the covariance of their
    means. Putting the roots of these side by side gives its root without a factorisation.
    """
    if len(parts) == 1:
        return parts[0]
    counts = np.array([part.count or math.nan for part in parts])
    total = None if math.isnan(counts.sum()) else float(counts.sum())
    shares = counts / total if total else np.full(len(parts), 1 / len(parts))
    means = np.array([part.minus(parts[0]) for part in parts])
    within = [
        math.sqrt(share) * part.covariance.root for share, part in zip(shares, parts, strict=True)
    ]
    between = (means - shares @ means).T * np.sqrt(shares)
    ridge = float(shares @ [part.covariance.ridge for part in parts])
    covariance = Covariance(frozen(np.hstack([*within, between])), ridge)
    offset = parts[0].offset + shares @ means
    return Statistics(parts[0].origin, offset, covariance, total, parts[0].columns)
