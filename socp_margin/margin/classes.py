"""Everything about a problem that does not depend on its rates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from socp_margin._util.caching import cached
from socp_margin._util.linalg import EPS, dot, norm
from socp_margin._util.memory import require_memory
from socp_margin._util.types import Array, Data, Indices, Matrix
from socp_margin.data import inputs
from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.geometry.bounds import TOUCHING
from socp_margin.geometry.ellipsoids import Ellipsoid, Pair, Plane
from socp_margin.geometry.hulls.bounds import Hulls
from socp_margin.geometry.pair.matrix_free import touching_span
from socp_margin.geometry.pair.tangency import Tangency
from socp_margin.kernels.features import FeatureMap
from socp_margin.kernels.training import TrainingRows
from socp_margin.margin.members import Member, as_members, pooled
from socp_margin.margin.span import Span
from socp_margin.margin.strata import WHOLE_CLASSES
from socp_margin.moments.covariance import Covariance
from socp_margin.moments.sparse_rows import SparseCovariance
from socp_margin.moments.statistics import Statistics, fit_densely
from socp_margin.moments.summary import Part

# The iterations form fourth powers of lengths, which are safe for data of ordinary size.
_ORDINARY = 1e30
# Beyond these sizes, a covariance cannot be held in double precision.
_SMALLEST = 1e-154
_LARGEST = 1e154
# A difference of means within so many roundings of the means themselves may be only noise.
_NOISE_ROUNDINGS = 4
# The n × n matrices that a solve holds at once: some for its own work, and some for each member.
_WORK_MATRICES = 4
_MATRICES_PER_MEMBER = 2


class Scores(NamedTuple):
    """The mean and the standard deviation of wᵀx in one member."""

    mean: float
    spread: float


@dataclass(frozen=True, eq=False)
class Classes:
    """Two classes without rates.

    Problems that differ only in their rates share one, so what it caches is computed once. Like
    every pair in the library, ``labels`` and ``shrinkage`` are in the order (positive, negative).

    For a class with subgroups, ``positive`` or ``negative`` is their mixture, which only sets the
    origin and the scale.
    """

    positive: Statistics
    negative: Statistics
    labels: tuple[Any, Any] = (1, 0)
    columns: tuple[str, ...] | None = None
    training: TrainingRows | None = None  # with a kernel, whose moments are those of φ(x)
    shrinkage: tuple[float, float] = (0.0, 0.0)
    subgroups: tuple[Member, ...] = ()  # every member, if either class is divided

    @classmethod
    def of(cls, positive: Any, negative: Any) -> Self:
        """The classes with a user's moments, or mappings from subgroups to moments."""
        members = as_members(positive, negative)
        named = next((m.statistics for m in members if m.statistics.columns), members[0].statistics)
        for member in members:
            named.shared_columns(member.statistics)  # This raises if their names differ.
        return cls.of_members(members, labels=(1, 0), columns=named.columns, training=None)

    @classmethod
    def of_members(
        cls,
        members: Sequence[Member],
        labels: tuple[Any, Any],
        columns: tuple[str, ...] | None,
        training: TrainingRows | None,
    ) -> Self:
        """The classes that these members make up."""
        positives = [member for member in members if member.side == Side.POSITIVE]
        negatives = [member for member in members if member.side == Side.NEGATIVE]
        divided = any(member.divided for member in members)
        return cls(
            positive=pooled([member.statistics for member in positives]),
            negative=pooled([member.statistics for member in negatives]),
            labels=labels,
            columns=columns,
            training=training,
            shrinkage=(
                max(member.shrinkage for member in positives),
                max(member.shrinkage for member in negatives),
            ),
            subgroups=(*positives, *negatives) if divided else (),
        )

    @cached
    def members(self) -> tuple[Member, ...]:
        """What gets an ellipsoid: the positive class or its subgroups, and then the negative."""
        if self.subgroups:
            return self.subgroups
        return tuple(map(Member, WHOLE_CLASSES, (self.positive, self.negative), self.shrinkage))

    @property
    def centred_means(self) -> list[Array]:
        """Each member's mean, measured from ``centre``."""
        halves = self.d / 2, self.d / -2
        if not self.subgroups:
            return list(halves)
        subgroups = zip(self.subgroups, self._offsets, strict=True)
        return [halves[member.side] + offset for member, offset in subgroups]

    @cached
    def _offsets(self) -> list[Array]:
        """Each subgroup's mean, measured from its class's."""
        wholes = self.positive, self.negative
        return [self._denoised(m.statistics.minus(wholes[m.side])) for m in self.subgroups]

    @property
    def features(self) -> FeatureMap | None:
        """The kernel's feature map φ, if there is a kernel."""
        return self.training.features if self.training else None

    @cached
    def d(self) -> Array:
        """μ₁ − μ₂, with zero in any column that is one constant but for rounding."""
        return self._denoised(self.positive.minus(self.negative))

    def _denoised(self, d: Array) -> Array:
        """A difference of means, set to zero where neither it nor the spread exceeds rounding.

        Left in, such a difference would separate the classes perfectly.
        """
        noise = _NOISE_ROUNDINGS * EPS * np.abs(self.positive.origin)
        doubtful = np.abs(d) <= noise
        if np.count_nonzero(doubtful):
            spread = np.maximum(
                self.positive.covariance.deviations, self.negative.covariance.deviations
            )
            d[doubtful & (spread <= noise)] = 0.0
        return d

    @property
    def centre(self) -> Array:
        """The midpoint of the means."""
        return self.negative.origin + (self.negative.offset + self.d / 2)

    @cached
    def span(self) -> Span | None:
        """The subspace that holds w, if the features far outnumber its dimensions."""
        return Span.of(self.d, self.positive, self.negative)

    @cached
    def reduced(self) -> "Classes | None":
        """The same classes in the coordinates of ``span``."""
        span = self.span
        if span is None:
            return None
        return self._transformed(span.positive, span.negative, span.restrict, span.covariance)

    @cached
    def unit(self) -> float:
        """The length to solve in: 1, or a power of two near the size of extreme data."""
        if 1 / _ORDINARY < norm(self.d) < _ORDINARY:
            return 1.0
        first, second = self.positive.covariance, self.negative.covariance
        size = max(float(np.abs(self.d).max()), first.largest, second.largest)
        if size == 0 or 1 / _ORDINARY < size < _ORDINARY:
            return 1.0
        if not _SMALLEST < size < _LARGEST:
            fate = "overflow" if size > 1 else "underflow"
            raise InputError(
                f"The data varies by about {size:.0e}, so its squares {fate}. Rescale it."
            )
        # Dividing by a power of two adds no rounding.
        return 2.0 ** round(math.log2(size))

    @property
    def working(self) -> "Classes":
        """The classes as they are solved: in the coordinates of ``span``, and in ``unit``."""
        return (self.reduced or self) if self.unit == 1 else self._in_unit

    @cached
    def _in_unit(self) -> "Classes":
        classes, unit = self.reduced or self, self.unit
        zero = np.zeros_like(classes.d)
        first = Statistics(classes.d / unit, zero, classes.positive.covariance.divided(unit))
        second = Statistics(zero, zero, classes.negative.covariance.divided(unit))
        return classes._transformed(first, second, lambda v: v / unit, lambda c: c.divided(unit))  # noqa: SLF001

    def restricted(self, features: Indices) -> "Classes":
        """The classes as they are seen in these features alone."""

        def covariance(whole: Covariance) -> Covariance:
            return Covariance.of(whole.root[features], whole.ridge)

        zero = np.zeros(len(features))
        first = Statistics(self.d[features], zero, covariance(self.positive.covariance))
        second = Statistics(zero, zero, covariance(self.negative.covariance))
        return self._transformed(first, second, lambda vector: vector[features], covariance)

    def _transformed(
        self,
        positive: Statistics,
        negative: Statistics,
        vector: Callable[[Array], Array],
        covariance: Callable[[Covariance], Covariance],
    ) -> "Classes":
        """The classes in other coordinates, given how those change a subgroup's moments."""
        parts = []
        for member, offset in zip(self.subgroups, self._offsets, strict=True):
            whole = (positive, negative)[member.side]
            spread = covariance(member.statistics.covariance)
            moved = Statistics(whole.origin, vector(offset), spread)
            parts.append(member._replace(statistics=moved))
        return Classes(positive, negative, subgroups=tuple(parts))

    @cached
    def tangency(self) -> Tangency | None:
        """The sizes at which the ellipsoids touch, or None if they never do."""
        operators = self.operators((1.0, 1.0))
        shrunk = self.positive.covariance.ridge and self.negative.covariance.ridge
        if operators is not None and shrunk and operators.d.any():
            return Tangency.of(touching_span(operators))
        return Tangency.of(self.working.pair((1.0, 1.0)))

    def pair(self, kappas: Sequence[float]) -> Pair:
        """The two ellipsoids."""
        self._require_matrices(members=2)
        first, second = self.positive.covariance, self.negative.covariance
        return Pair(self.d, Ellipsoid(first.shape, kappas[0]), Ellipsoid(second.shape, kappas[1]))

    def operators(self, kappas: Sequence[float]) -> Pair | None:
        """The two ellipsoids as products with their sparse rows, if that is how they are held."""
        first, second = self.positive.covariance, self.negative.covariance
        if not (isinstance(first, SparseCovariance) and isinstance(second, SparseCovariance)):
            return None
        sides = Ellipsoid(first.operator, kappas[0]), Ellipsoid(second.operator, kappas[1])
        return None if self.subgroups or self.unit != 1 else Pair(self.d, *sides)

    @property
    def fits_densely(self) -> bool:
        """Whether there is memory for the dense factors, and for solving with them."""
        return fit_densely([member.statistics for member in self.members])

    @property
    def has_frontier(self) -> bool:
        """Whether ``tangency`` fits in memory. For unshrunk sparse rows it needs dense factors."""
        return not self.positive.from_sparse or all(self.shrinkage) or self.fits_densely

    def hulls(self, kappas: Sequence[float]) -> Hulls:
        """The ellipsoids of all the members."""
        members = self.members
        self._require_matrices(len(members))
        means = [
            member.sign * mean for member, mean in zip(members, self.centred_means, strict=True)
        ]
        ellipsoids = [
            Ellipsoid(member.statistics.covariance.shape, kappa)
            for member, kappa in zip(members, kappas, strict=True)
        ]
        positives = sum(member.side == Side.POSITIVE for member in members)
        return Hulls(self.d, np.array(means), ellipsoids, positives)

    def bodies(self, kappas: Sequence[float]) -> Pair | Hulls:
        """The two convex bodies whose distance is the widest margin."""
        return self.hulls(kappas) if self.subgroups else self.pair(kappas)

    def _require_matrices(self, members: int) -> None:
        count = _WORK_MATRICES + _MATRICES_PER_MEMBER * members
        n = len(self.d)
        require_memory(
            count * n * n, f"Solving in {n:,} dimensions", "Select or project the features first."
        )

    def reaches(self, u: Array, kappas: Sequence[float]) -> tuple[float, float]:
        """How far each class's ellipsoids reach from its mean along u, towards the other class."""
        furthest = [-math.inf, -math.inf]
        for index, (member, kappa) in enumerate(zip(self.members, kappas, strict=True)):
            reach = kappa * member.statistics.covariance.spread(u)
            if self.subgroups:  # A subgroup's mean may lie behind that of its class, or ahead.
                reach -= member.sign * float(u @ self._offsets[index])
            furthest[member.side] = max(furthest[member.side], reach)
        return furthest[Side.POSITIVE], furthest[Side.NEGATIVE]

    def plane_along(self, w: Array, kappas: Sequence[float]) -> Plane | None:
        """The plane in the direction of w whose margin is exact, if that direction separates."""
        u = w / (norm(w) or 1.0)
        positive, negative = self.reaches(u, kappas)
        margin = dot(u, self.d) - positive - negative
        if not margin > TOUCHING * (dot(np.abs(u), np.abs(self.d)) + abs(positive) + abs(negative)):
            return None
        return Plane.along(u, margin, self.positive.mean, positive)

    def scores(self, w: Array, *, measured: bool = True) -> list[Scores]:
        """Each member's scores along w.

        With a kernel they are ``measured`` on the training rows, through the function that
        predicts. Otherwise they follow from the moments.
        """
        if self.training is None or not measured:
            parts = (member.statistics for member in self.members)
            return [Scores(dot(w, part.mean), part.covariance.spread(w)) for part in parts]
        by_part = self.training.measure(w)
        scores = []
        for member in self.members:
            label = self.labels[member.side]
            mean, spread = by_part[Part(label, member.subgroup) if member.divided else label]
            # Shrinkage scales down the rows' own variance, and adds that of the ridge.
            own = math.sqrt(1 - member.shrinkage) * spread
            ridge = math.sqrt(member.statistics.covariance.ridge) * norm(w)
            scores.append(Scores(mean, math.hypot(own, ridge)))
        return scores

    def rows(self, X: Data) -> Matrix:
        """New cases as finite rows, with a data frame's columns matched by name."""
        names = inputs.column_names(X)
        if self.columns and names and names != self.columns:
            if missing := [name for name in self.columns if name not in names]:
                raise InputError(f"X lacks the columns {missing}, which the problem was built on.")
            X = X[list(self.columns)]
        rows = inputs.as_rows(X)
        expected = self.features.shape[1] if self.features else len(self.d)
        if rows.shape[1] != expected:
            raise InputError(f"X has {rows.shape[1]} columns, but the problem has {expected}.")
        inputs.require_finite(rows, "X", self.columns)
        return rows
