import pytest

from socp_margin._util.numbers import whole_percent


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.001, "1%"), (0.424, "42%"), (0.999, "99%"), (1, "100%")]
)
def test_only_none_and_all_read_as_0_and_100_percent(share, text):
    assert whole_percent(share) == text
