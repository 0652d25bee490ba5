"""The plane on which a problem is drawn."""

import numpy as np
from matplotlib.axes import Axes
from scipy import sparse

from socp_margin._util.linalg import norm
from socp_margin._util.types import Array, Data, Matrix
from socp_margin.margin.members import Member
from socp_margin.margin.problem import MarginProblem, require_problem
from socp_margin.plots import _style

# For sparse rows, the power method finds the direction of most spread. A rough one will do.
_POWER_STEPS = 50
# Spread across w that is this small beside the distance between the means is only rounding.
_NO_SPREAD = 1e-12


class View:
    """Two features as they are. More are projected onto ``direction`` and one axis across it.

    With w for the direction, the projection keeps the margin and the planes exact.
    """

    def __init__(self, problem: MarginProblem, direction: Array | None, name: str = "w") -> None:
        classes = require_problem(problem).classes
        self.classes = classes
        n = problem.n_features
        self.projected = n > 2 or classes.features is not None
        self.origin = classes.centre if self.projected else np.zeros(n)
        self.basis = np.eye(n, 2)
        # With one feature, the second axis has no title.
        names = [*map(_style.literal, classes.columns or ("feature 1", "feature 2")[:n]), ""]
        self.titles = names[:2]
        if self.projected:
            if direction is None:
                direction = classes.d if classes.d.any() else self.basis[:, 0]
                name = "μ₁ − μ₂"
            u = direction / norm(direction)
            self.basis = np.column_stack([u, self._across(u)])
            self.titles = [f"along {name}", f"across {name}, where the spread is largest"]

    def of(self, points: Matrix) -> Array:
        """Points of the problem's space, in the picture."""
        if sparse.issparse(points):
            return np.asarray(points @ self.basis - self.origin @ self.basis)
        return np.asarray((points - self.origin) @ self.basis)

    def outline(self, member: Member, kappa: float) -> Array:
        """The edge of the shadow of a member's ellipsoid."""
        moments = member.statistics
        root = moments.covariance.seen_along(self.basis)
        values, vectors = np.linalg.eigh(
            root @ root.T + moments.covariance.ridge * self.basis.T @ self.basis
        )
        angles = np.linspace(0, 2 * np.pi, 361)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        return np.asarray(
            self.of(moments.mean) + kappa * circle * np.sqrt(values.clip(0)) @ vectors.T
        )

    def rows(self, ax: Axes, X: Data, y: Data) -> None:
        """Draw the data, if there is any."""
        if X is None:
            return
        rows = self.classes.rows(X)
        features = self.classes.features
        count = rows.shape[0]
        if y is None:
            sides = np.full(count, _style.UNLABELLED)
        else:
            sides = _style.sides_of(y, count, self.classes.labels)
        chosen = _style.thinned(sides)
        points = self.of(features.transform(rows[chosen]) if features else rows[chosen])
        if self._is_flat:
            # Spread the dots, so that they can be seen.
            points[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(points))
        _style.cloud(ax, points, sides[chosen], (None, None))

    def plane(self, w: Array, level: float) -> tuple[tuple[float, float], tuple[float, float]]:
        """Two points of the line wᵀx = level, of which the first is near the classes."""
        centre = self.classes.centre
        normal = self.basis.T @ w
        point = self.of(centre) + (level - w @ centre) * normal / normal.dot(normal)
        along = np.array([-normal[1], normal[0]]) * norm(self.classes.d) / norm(normal) / 100
        return (point[0], point[1]), (point[0] + along[0], point[1] + along[1])

    def finish(self, ax: Axes, legend_columns: int = 3) -> None:
        """Name the axes, and keep right angles right unless that would flatten the picture."""
        ax.set(xlabel=self.titles[0], ylabel=self.titles[1])
        if self._is_flat:
            ax.set(yticks=[], ylim=(-2, 2))
        elif ax.dataLim.width / 3 < ax.dataLim.height < 2 * ax.dataLim.width:
            ax.set_aspect("equal", adjustable="datalim")
        _style.legend(ax, legend_columns)

    @property
    def _is_flat(self) -> bool:
        """Whether everything lies on one line, as it does with one feature."""
        return not self.basis[:, 1].any()

    def _across(self, u: Array) -> Array:
        """The unit vector at right angles to u along which the rows spread most, or zeros."""
        if (pair := self.classes.operators((1.0, 1.0))) is not None:
            v = np.random.default_rng(0).standard_normal(len(u))
            for _ in range(_POWER_STEPS):
                v = (
                    pair.first.shape.times(v)
                    + pair.second.shape.times(v)
                    + (pair.d @ v) / 4 * pair.d
                )
                v -= (u @ v) * u
                v /= norm(v) or 1.0
            return v
        spread = np.hstack(
            [self.classes.positive.covariance.root, self.classes.negative.covariance.root]
        )
        spread = np.column_stack([spread, self.classes.d / 2])
        # The second pass removes what rounding left of u.
        for _ in range(2):
            spread -= np.outer(u, u @ spread)
        left, values, _ = np.linalg.svd(spread, full_matrices=False)
        if len(u) == 1 or not values[0] > _NO_SPREAD * norm(self.classes.d):
            return np.zeros_like(u)
        # A singular vector's sign is arbitrary. Fixing it keeps the picture from flipping.
        across = left[:, 0]
        return np.asarray(across * np.sign(across[np.abs(across).argmax()]))
