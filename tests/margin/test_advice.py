"""An infeasible solution says what would work, as data, and only when it is asked."""

import pickle

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Linear
from socp_margin.margin import advice
from socp_margin.margin.refusal import Rates, TuneInstead
from socp_margin.margin.solution import explain
from socp_margin.notes import Wording


def at(mean):
    return sm.Moments([mean], [[1.0]])


# Unit variances two apart touch when κ₁ + κ₂ = 2, and the rate of a κ is 1/(1 + κ²).
PLAIN = sm.MarginProblem(at(2.0), at(0.0), 0.4, 0.4)
DIVIDED = sm.MarginProblem({"near": at(2.0), "far": at(50.0)}, at(0.0), 0.4, 0.4)


def test_a_refusal_holds_the_rates_asked_those_that_work_and_the_remedy():
    with pytest.raises(sm.InfeasibleError) as raised:
        sm.solve(PLAIN).predict([[1.0]])
    refusal = raised.value.phrase
    assert refusal.asked == Rates(0.4, 0.4)
    assert refusal.remedy == TuneInstead(0.4, 0.4)
    least = 1 / (1 + (2 - 1.5**0.5) ** 2)
    expected = [(least, 0.4), (0.4, least), (0.5, 0.5)]
    for rates, limits in zip(refusal.alternatives, expected, strict=True):
        assert (rates.max_fnr, rates.max_fpr) == pytest.approx(limits, abs=2e-4)
        assert sm.solve(PLAIN.with_rates(rates.max_fnr, rates.max_fpr)).status == "optimal"


def test_every_setting_and_rate_in_a_refusal_is_left_to_the_wording():
    class Marked(Wording):
        def setting(self, setting):
            return "SETTING"

        def rate(self, rate):
            return "RATE"

        def tuning(self, settings):
            return "TUNE"

    words = explain(sm.solve(PLAIN)).words(Marked())
    assert words.endswith("TUNE")
    assert "max_f" not in words
    assert not any(character.isdigit() for character in words)


def test_advice_solves_nothing_until_it_is_read_and_survives_pickling(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(advice, "last_feasible")
        solution = pickle.loads(pickle.dumps(sm.solve(DIVIDED)))
        assert solution.status == "infeasible"
    assert solution.binding.max_fnr == ["near"]
    assert "The positives of 'near' conflict with the negatives" in solution.message
    assert pickle.loads(pickle.dumps(solution)).message == solution.message


def test_the_message_names_the_conditions_that_take_part():
    discs = sm.Moments([3, 0], np.eye(2)), sm.Moments([-3, 0], np.eye(2))
    problem = sm.MarginProblem(*discs, 0.5, 0.5, signs=[0, 1])  # It needs w₀ ≥ 1/2.
    cap = Linear("cap", Affine({"w": [-1, 0]}, 0.4))
    spare = Linear("spare", Affine({"w": [0, -1]}, 5.0))
    capped = problem.with_blocks(spare, cap)
    message = sm.solve(capped).message
    assert "moments under the block 'cap'. The rates alone can be met. What would work" in message
    assert "under" not in sm.solve(capped.with_rates(0.05, 0.05)).message

    negative = problem.with_blocks(spare, Linear("below", Affine({"w": [0, -1]}, -1.0)))
    assert "the signs and the block 'below', whatever the rates" in sm.solve(negative).message


@pytest.mark.parametrize("rate", [1e-8, 1e-200])
def test_a_very_strict_rate_is_not_taken_for_means_that_no_plane_parts(rate):
    (workable,) = explain(sm.solve(DIVIDED.with_rates(rate, 0.4))).alternatives
    assert sm.solve(DIVIDED.with_rates(workable.max_fnr, workable.max_fpr)).status == "optimal"


def test_a_rate_next_to_one_gets_advice_and_no_error():
    problem = sm.MarginProblem(at(2.0), at(0.0), 1 - 1e-13, 0.4, signs=[-1])
    assert "No rates would work" in sm.solve(problem).message


@pytest.mark.parametrize("max_features", [None, 1])
def test_signs_that_rule_out_every_plane_are_blamed_and_no_rate_is_quoted(max_features):
    X = np.array([[1.0, 1.0], [2.0, 3.0], [3.0, 2.0]])
    model = sm.MarginClassifier(signs=[-1, -1], max_features=max_features)
    with pytest.raises(sm.InfeasibleError, match="parts the means under the signs") as raised:
        model.fit(np.vstack([X, -X]), [1, 1, 1, 0, 0, 0])
    assert not any(character.isdigit() for character in str(raised.value))
