"""The preference for a linear candidate, on scores whose quality is known."""

from functools import partial

import numpy as np
import pytest

from socp_margin.estimators.cv.candidates import Candidate
from socp_margin.estimators.cv.ranking import rank, ranking_loss
from socp_margin.estimators.thresholds import Targets

LINEAR = Candidate("standard", "linear", None, 0.02)
KERNEL = Candidate("standard", "rbf", 0.4, 0.1)
LOSS = partial(ranking_loss, targets=Targets(0.1, None, 0.95))
POSITIVE = np.arange(400) < 200
ROWS = np.arange(400)


def scores(seed, lead=0.0):
    """Two correlated scores, of which the second puts the classes further apart by the lead."""
    noise = np.random.default_rng(seed).standard_normal((3, 400))
    return noise[0] + 0.5 * noise[1:] + np.outer([1.5, 1.5 + lead], POSITIVE)


def test_an_equal_kernel_wins_only_beyond_one_standard_error():
    found = [rank([LINEAR, KERNEL], scores(seed), POSITIVE, ROWS, LOSS) for seed in range(100)]
    # A normal variable exceeds its deviation in 16% of draws.
    assert 8 <= sum(each.preferred[0] == KERNEL for each in found) <= 24
    spread = np.std([each.losses[0] - each.losses[1] for each in found])
    noises = [each.passed_over.noise for each in found if each.passed_over]
    assert np.mean(noises) == pytest.approx(spread, rel=0.2)


def test_a_clear_lead_wins():
    ranking = rank([LINEAR, KERNEL], scores(0, lead=1), POSITIVE, ROWS, LOSS)
    assert (ranking.preferred, ranking.passed_over) == ([KERNEL, LINEAR], None)


def test_copies_of_a_subject_are_no_further_evidence():
    def kernel_wins(rows, subjects):
        pairs = (scores(seed)[:, rows] for seed in range(20))
        found = (rank([LINEAR, KERNEL], pair, POSITIVE[rows], subjects, LOSS) for pair in pairs)
        return [each.preferred[0] == KERNEL for each in found]

    copies = np.tile(ROWS, 9)
    assert kernel_wins(copies, copies) == kernel_wins(ROWS, ROWS)
    assert sum(kernel_wins(copies, np.arange(len(copies)))) > sum(kernel_wins(ROWS, ROWS))


def test_a_candidate_that_failed_is_never_preferred():
    pair = scores(0)
    pair[0, 0] = np.nan
    assert rank([LINEAR, KERNEL], pair, POSITIVE, ROWS, LOSS).preferred == [KERNEL, LINEAR]


def test_the_first_rank_follows_the_candidate_that_could_be_fitted():
    ranking = rank([LINEAR, KERNEL], scores(0, lead=1), POSITIVE, ROWS, LOSS).led_by(LINEAR)
    assert ranking.results(400)["rank_test_score"].tolist() == [1, 2]
