"""A quick part of the calibration benchmark, which counts the draws that break a promise."""

import numpy as np
import pytest

import socp_margin as sm
from benchmarks import calibration
from benchmarks.calibration import PROMISES, SOURCES, Cell, Promise


@pytest.mark.parametrize(
    ("source", "promise"),
    [
        ("mixed", "tuned, one rate"),
        ("binary", "tuned, two rates"),
        ("repeated subjects", "certified, one rate"),
        ("categorical", "certified, two rates"),
        ("binary", "tuned, grey zone"),
        ("repeated subjects", "certified, grey zone"),
    ],
)
def test_a_promise_is_made_and_kept(source, promise):
    cell = calibration.measure(SOURCES[source], PROMISES[promise], draws=6)
    assert cell.refused < cell.draws / 2
    assert cell.p_value > 0.05


class FirstAnswer:
    """A rule that misses the 12% of the binary positives who say no to the first question."""

    def fit(self, X, y, groups):
        return self

    def triage(self, X):
        return np.where(X["first"] == 1, "positive", "negative")


def test_a_broken_promise_is_caught():
    source = SOURCES["binary"]
    rates = calibration.true_rates(FirstAnswer(), source)
    np.testing.assert_allclose(rates, [0.12, 0.15], atol=1e-3)
    cell = calibration.measure(source, Promise(lambda *_, **__: FirstAnswer(), both=False), 3)
    assert cell == Cell(draws=3, refused=0, broken=3)
    assert cell.p_value == pytest.approx(0.05**3)


def test_a_certified_zone_refers_little_more_than_the_true_model():
    shares = [calibration.share_referred(sm.CertifiedClassifier, seed) for seed in range(10)]
    assert 0.547 < np.mean(shares) < 0.66


def test_parts_are_chosen_by_their_words():
    assert calibration.parts_named(["zone"]) == ["tuned, grey zone", "certified, grey zone"]
    with pytest.raises(SystemExit, match="No part is named 'tunde'"):
        calibration.parts_named(["tunde"])
