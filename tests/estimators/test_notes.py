"""The classifier's refusals and warnings are data that a program can act on."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from socp_margin import InfeasibleError, MarginClassifier
from socp_margin.notes import MarginWarning

X, y = make_blobs(400, centers=[[0, 0], [1.5, 1.5]], random_state=0)


@pytest.mark.parametrize("max_fpr", [0.01, None])
def test_a_refusal_carries_rates_that_work(max_fpr):
    with pytest.raises(InfeasibleError) as raised:
        MarginClassifier(0.01, max_fpr).fit(X, y)
    refusal = raised.value.phrase
    assert (refusal.asked.max_fnr, refusal.asked.max_fpr) == (0.01, max_fpr)
    assert (refusal.remedy.max_fnr, refusal.remedy.max_fpr) == (0.01, max_fpr)
    assert refusal.alternatives
    for rates in refusal.alternatives:
        model = MarginClassifier(rates.max_fnr, rates.max_fpr).fit(X, y)
        assert model.worst_case_fnr_ <= rates.max_fnr


def test_the_refusal_of_partial_fit_survives_pickling():
    model = pickle.loads(pickle.dumps(MarginClassifier(0.01, 0.01).partial_fit(X, y)))
    with pytest.raises(InfeasibleError, match="With the rows so far") as raised:
        model.predict(X)
    assert raised.value.phrase.fields["reason"].asked.max_fnr == 0.01


def test_a_guessed_positive_class_is_a_margin_warning_at_the_users_line():
    with pytest.warns(MarginWarning, match="Taking 'well' as the positive") as caught:
        MarginClassifier(0.6, 0.7).fit(X, np.array(["ill", "well"])[y])
    assert caught[0].filename == __file__
