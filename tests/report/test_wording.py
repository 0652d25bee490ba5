import pytest

from socp_margin._util.numbers import number
from socp_margin.report.wording import natural_frequency


@pytest.mark.parametrize(
    ("rate", "side", "label", "bound", "words"),
    [
        (0.1, 0, "sick", True, "of 1,000 sick, at most 100 are missed"),
        (0.07, 0, "sick", True, "of 1,000 sick, at most 70 are missed"),
        (0.1001, 1, "not sick", True, "of 1,000 not sick, at most 101 get a false alarm"),
        (0.1004, 1, "well", False, "of 1,000 well, about 100 get a false alarm"),
        (0.001, 0, 1, True, "of 1,000 rows labelled 1, at most 1 is missed"),
        (0.00012, 0, True, True, "of 100,000 rows labelled True, at most 12 are missed"),
        (0.0, 0, ">50K", False, "of 1,000 rows labelled '>50K', none are missed"),
        (0.5, 0, "a_b or " * 9, True, "of 1,000 positives, at most 500 are missed"),
        (0.5, 0, "yes", True, "of 1,000 rows labelled 'yes', at most 500 are missed"),
    ],
)
def test_a_rate_as_a_natural_frequency(rate, side, label, bound, words):
    assert natural_frequency(rate, side, [label, label], bound=bound) == words


def test_sensible_digits():
    values = [0.000123456, -1.23456, 999.7, 123456.7, -0.0, 1e20]
    assert list(map(number, values)) == ["0.000123", "-1.23", "1,000", "123,457", "0", "1e+20"]
