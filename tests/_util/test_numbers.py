import pytest

from socp_margin._util.numbers import whole_percent, worst_case


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.001, "1%"), (0.424, "42%"), (0.999, "99%"), (1, "100%")]
)
def test_only_none_and_all_read_as_0_and_100_percent(share, text):
    assert whole_percent(share) == text


@pytest.mark.parametrize(
    ("rate", "tolerated", "text"),
    [
        (6.74e-32, 0.1, "below 0.0001%"),
        (6.74e-32, None, "below 0.0001%"),
        (0.0, 0.1, "0%"),
        (1e-6, 0.1, "0.0001%"),
        (0.04991, 0.1, "5%"),
        (5e-8, 1e-7, "5e-06%"),
    ],
)
def test_a_negligible_worst_case_is_shown_without_its_digits(rate, tolerated, text):
    assert worst_case(rate, tolerated) == text
