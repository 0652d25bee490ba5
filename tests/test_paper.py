"""The published figures that do reproduce."""

import pytest

from benchmarks import paper

LINEAR_CANCER, RBF_CANCER, LINEAR_RING, _ = paper.PUBLISHED


@pytest.mark.parametrize("key", [LINEAR_CANCER, RBF_CANCER], ids=lambda key: key[1])
def test_breast_cancer_is_within_a_point(key):
    ours, published = paper.column(key, shuffles=3), paper.PUBLISHED[key]
    assert [cell is None for cell in ours] == [cell is None for cell in published]
    assert paper.mean_difference(ours, published) < 1


def test_ring_norm_is_infeasible_for_the_linear_model():
    assert paper.column(LINEAR_RING, shuffles=1) == [None] * 5
