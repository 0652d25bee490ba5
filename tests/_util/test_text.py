import pytest

from socp_margin._util.text import count_of, plural


@pytest.mark.parametrize(("count", "text"), [(0, "0 rows"), (1, "1 row"), (2500, "2,500 rows")])
def test_a_count_agrees_with_its_noun(count, text):
    assert count_of(count, "row") == text


def test_an_irregular_plural_can_be_given():
    assert plural(1, "class", "classes") == "class"
    assert count_of(2, "class", "classes") == "2 classes"
