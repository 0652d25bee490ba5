"""Derive the answers in tests/fixtures/hard-cases.json in 90-digit arithmetic, without the library.

``python tests/agreement/exact_answers.py`` derives them all and compares them with the file.

Each class is an ellipsoid {μ + κCu : ‖u‖ ≤ 1}. A barrier method shortens the vector z from a point
of the negative one to a point of the positive one. Their distance δ is at most ‖z‖, and at least
the gap between their shadows on the line along z, so an answer proves itself: the method stops only
when the two bounds agree to 40 digits. That holds w = 2z/δ² to about 20.
"""

import json
import sys
from pathlib import Path

from mpmath import MPContext

mp = MPContext()
mp.dps = 90
CLOSE = mp.mpf(10) ** -40
ROUNDING = 2**-53  # the most that rounding to a double moves a number, relative to itself
CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "hard-cases.json").read_text())


class Ellipsoids:
    """A case's two ellipsoids. A point of each is held as one vector u, with z = d + Gu."""

    def __init__(self, case):
        positive, negative = (
            (mp.sqrt(1 / mp.mpf(case[rate]) - 1) * mp.matrix(case[f"{side}_factor"])).tolist()
            for side, rate in (("positive", "max_fnr"), ("negative", "max_fpr"))
        )
        self.d = mp.matrix(case["positive_mean"]) - mp.matrix(case["negative_mean"])
        self.G = mp.matrix([left + right for left, right in zip(positive, negative, strict=True)])
        self.gram = self.G.T * self.G
        self.balls = range(len(positive[0])), range(len(positive[0]), self.G.cols)

    def between(self, u):
        return self.d + self.G * u

    def squares(self, u):
        return [mp.fsum(u[i] ** 2 for i in ball) for ball in self.balls]

    def gap_along(self, z):
        """A lower bound on the distance."""
        reach = mp.fsum(map(mp.sqrt, self.squares(self.G.T * z)))
        return (mp.fdot(z, self.d) - reach) / mp.norm(z)

    def barrier(self, u, weight):
        """‖z‖² − weight·Σ log(1 − ‖uᵢ‖²)."""
        slacks = [1 - square for square in self.squares(u)]
        if min(slacks) <= 0:
            return mp.inf
        return mp.norm(self.between(u)) ** 2 - weight * mp.log(mp.fprod(slacks))

    def newton(self, u, weight, curvature):
        """A step down the barrier, and its slope. ``curvature`` is the weight in the Hessian."""
        gradient, hessian = self.G.T * self.between(u), self.gram.copy()
        for ball, square in zip(self.balls, self.squares(u), strict=True):
            slack = 1 - square
            for i in ball:
                gradient[i] += weight * u[i] / slack
                for j in ball:
                    hessian[i, j] += curvature * ((i == j) + 2 * u[i] * u[j] / slack) / slack
        step = mp.lu_solve(hessian, -gradient)
        return step, 2 * mp.fdot(gradient, step)

    def centre(self, u, weight, last_weight):
        """Minimise the barrier, starting from its minimum for the last weight."""
        curvature = last_weight  # makes the first step a tangent to the path of the minima
        for _ in range(500):
            step, slope = self.newton(u, weight, curvature)
            if curvature == weight and -slope < weight / 1e6:
                return u
            height, length, curvature = self.barrier(u, weight), mp.one, weight
            while self.barrier(u + length * step, weight) > height + length * slope / 10:
                length /= 2
            u = u + length * step
        raise ArithmeticError("Newton's method did not converge.")


def exact_weights(case):
    """The optimal w, or None if the ellipsoids meet to within 1e-40 of their means' distance."""
    pair = Ellipsoids(case)
    u, weight = mp.zeros(pair.G.cols, 1), mp.norm(pair.d) ** 2
    for _ in range(50):
        distance = mp.norm(z := pair.between(u))
        if distance <= CLOSE * mp.norm(pair.d):
            return None
        if distance - pair.gap_along(z) <= CLOSE * distance:
            return 2 * z / distance**2
        u, weight = pair.centre(u, weight / 100, weight), weight / 100
    raise ArithmeticError("The bounds on the distance did not meet.")


def reproduces(case, w):
    """Whether the file holds this w, rounded to doubles, and as t the length of those doubles."""
    if w is None or not case["feasible"]:
        return w is None and not case["feasible"]
    stored = mp.matrix(case["w"])
    return (
        mp.norm(stored - w) <= ROUNDING * mp.norm(w)
        and abs(case["t"] - mp.norm(stored)) <= 2 * ROUNDING * case["t"]
    )


def main():
    differing = 0
    for case in CASES:
        same = reproduces(case, w := exact_weights(case))
        differing += not same
        answer = "infeasible" if w is None else f"t = {mp.nstr(mp.norm(w), 20)}"
        print(f"{case['name']:40} {'agrees' if same else 'DIFFERS':8} {answer}", flush=True)
        if w is not None and not same:
            print(f"  w = {[float(entry) for entry in w]}")
    return min(differing, 1)


if __name__ == "__main__":
    sys.exit(main())
