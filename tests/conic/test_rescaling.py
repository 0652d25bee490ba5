import numpy as np
import pytest
from scipy.optimize import nnls

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin.conic.rescaling import Rescaling
from socp_margin.conic.standard import StandardForm
from tests.conic.direct import Clarabel

DISC = Cone("disc", Affine({}, 5.0), Affine({"x": np.eye(2)}))
BOX = Linear("box", Affine({"x": np.vstack([np.eye(2), -np.eye(2)])}, 10.0))


def test_a_rescaling_takes_values_and_duals_back():
    form = StandardForm.of(ConicProgram({"x": 2}, Affine({"x": [-3, -4]}), [DISC, BOX]))
    rescaling = Rescaling.around(form, np.array([7.0, -2.0]), equilibrate=True)
    inner = sm.solve(rescaling.apply(form).program(), Clarabel())
    np.testing.assert_allclose(rescaling.point(form.point(inner.values)), [3, 4], atol=1e-4)
    multipliers = rescaling.multipliers(form.multipliers(inner.duals))
    np.testing.assert_allclose(multipliers, [0, 0, 0, 0, 5, -3, -4], atol=1e-4)


@pytest.mark.parametrize("origin", [[0.0, 0.0], [7.0, -2.0]])
def test_a_rescaling_takes_the_slopes_of_squares_back(origin):
    distance = Affine({"x": np.eye(2)}, [-6, -8])
    form = StandardForm.of(ConicProgram({"x": 2}, Affine({}), [DISC], squares=distance))
    rescaling = Rescaling.around(form, np.array(origin), equilibrate=True)
    scaled = rescaling.apply(form)
    inner = sm.solve(scaled.program(), Clarabel())
    x, z = form.point(inner.values), form.multipliers(inner.duals)
    np.testing.assert_allclose(rescaling.point(x), [3, 4], atol=1e-3)
    np.testing.assert_allclose(rescaling.multipliers(z), [10, -6, -8], atol=1e-3)
    np.testing.assert_allclose(rescaling.slopes(2 * (scaled.F @ x + scaled.f)), [-6, -8], atol=1e-3)


@pytest.mark.parametrize("backend", ["clarabel", "ecos"])
def test_squares_set_the_scale_where_no_constraint_does(backend):
    rng = np.random.default_rng(0)
    A, b = rng.standard_normal((30, 6)), rng.standard_normal(30)
    signs = Linear("signs", Affine({"x": np.eye(6)}))
    misses = Affine({"x": 1e-5 * A}, -1e5 * b)
    answer = sm.solve(ConicProgram({"x": 6}, Affine({}), [signs], squares=misses), backend)
    _, length = nnls(A, b)
    assert (answer.status, answer.objective) == ("optimal", pytest.approx((1e5 * length) ** 2))
