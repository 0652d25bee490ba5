import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest, norm

from socp_margin.metrics.held_out import HeldOut
from socp_margin.plots.tradeoff import tradeoff


def test_the_curve_of_two_normal_classes_and_the_band_at_its_point():
    scores = norm.ppf((np.arange(1000) + 0.5) / 1000)
    held = HeldOut(scores + 1.5, scores - 0.5)
    ax = tradeoff(held, confidence=0.9, stated=(0.1, None), ax=Figure().subplots())
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    fnr, fpr = lines["measured"][lines["measured"][:, 0] > 0.05].T
    np.testing.assert_allclose(fpr, norm.sf(norm.ppf(fnr) + 2), atol=0.005)
    np.testing.assert_allclose(lines["this classifier"], [[0.067, 0.309]])  # Φ(−1.5) and Φ(−0.5)
    assert lines["stated"][0, 0] == 0.1
    for corner in np.transpose([binomtest(e, 1000).proportion_ci(0.9) for e in (67, 309)]):
        assert np.abs(ax.patches[0].get_xy() - corner).sum(axis=1).min() < 1e-9
