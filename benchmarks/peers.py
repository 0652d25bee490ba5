"""The model as people write it by hand, and the problems to time it on."""

from typing import Any, NamedTuple

import clarabel
import cvxpy as cp
import numpy as np
import scs
from scipy import sparse
from scipy.linalg import cholesky

import socp_margin as sm
from socp_margin.testing.planted import plant, random_factor


class Instance(NamedTuple):
    """Dense covariances and their Cholesky factors, with a planted optimum t."""

    means: tuple[Any, Any]
    covariances: tuple[Any, Any]
    factors: tuple[Any, Any]
    t: float
    rates: tuple[float, float] = (0.3, 0.2)

    @classmethod
    def planted(cls, n: int, condition: float) -> "Instance":
        rng = np.random.default_rng(n)
        factors = random_factor(rng, n, condition), random_factor(rng, n, condition)
        problem, w = plant(factors, rng.standard_normal(n), 0.5)
        sides = problem.positive, problem.negative
        return cls(
            tuple(side.mean for side in sides),
            tuple(side.covariance for side in sides),
            tuple(np.linalg.cholesky(side.covariance) for side in sides),
            float(np.linalg.norm(w)),
        )

    def problem(self) -> tuple[sm.MarginProblem]:
        """A new problem each time, so that nothing is cached from an earlier solve."""
        sides = map(sm.Moments, self.means, self.covariances)
        return (sm.MarginProblem(*sides, *self.rates),)

    def factorised(self) -> "Instance":
        """The instance for a peer that starts from the covariances."""
        return self._replace(factors=tuple(cholesky(c, lower=True) for c in self.covariances))

    @property
    def kappas(self) -> list[float]:
        return [kappa(rate) for rate in self.rates]


def kappa(rate: float) -> float:
    return float(np.sqrt((1 - rate) / rate))


def cvxpy_model(instance: Instance, kappas: Any) -> cp.Problem:
    (mean1, mean2), (factor1, factor2) = instance.means, instance.factors
    w, b = cp.Variable(len(mean1)), cp.Variable()
    constraints = [
        mean1 @ w - b - 1 >= kappas[0] * cp.norm(factor1.T @ w),
        b - mean2 @ w - 1 >= kappas[1] * cp.norm(factor2.T @ w),
    ]
    return cp.Problem(cp.Minimize(cp.norm(w)), constraints)


def by_cvxpy(instance: Instance, solver: str) -> float:
    return float(cvxpy_model(instance, instance.kappas).solve(solver))


def cone_data(instance: Instance) -> tuple[Any, Any, Any, list[int]]:
    """c, A, h and the cone sizes, for x = (t, w, b) and h − Ax in the cones."""
    n = len(instance.means[0])
    blocks, h = [sparse.eye_array(n + 1, n + 2)], np.zeros(3 * (n + 1))
    for sign, mean, factor, k in zip(
        (1, -1), instance.means, instance.factors, instance.kappas, strict=True
    ):
        head, tail = np.r_[0, sign * mean, -sign], np.pad(k * factor.T, ((0, 0), (1, 1)))
        blocks.append(sparse.csr_array(np.vstack([head, tail])))
    h[[n + 1, 2 * n + 2]] = -1
    return np.eye(n + 2)[0], sparse.csc_matrix(-sparse.vstack(blocks)), h, [n + 1] * 3


def by_clarabel(c: Any, A: Any, h: Any, sizes: list[int]) -> float:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.SecondOrderConeT(size) for size in sizes]
    P = sparse.csc_matrix((len(c), len(c)))
    return float(clarabel.DefaultSolver(P, c, A, h, cones, settings).solve().x[0])


def by_scs(c: Any, A: Any, h: Any, sizes: list[int]) -> float:
    return float(scs.solve({"A": A, "b": h, "c": c}, {"q": sizes}, verbose=False)["x"][0])
