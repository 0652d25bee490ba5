import pytest

from socp_margin._util.text import count_of, enumerated, plural, some_of


@pytest.mark.parametrize(("count", "text"), [(0, "0 rows"), (1, "1 row"), (2500, "2,500 rows")])
def test_a_count_agrees_with_its_noun(count, text):
    assert count_of(count, "row") == text


def test_an_irregular_plural_can_be_given():
    assert plural(1, "class", "classes") == "class"
    assert count_of(2, "class", "classes") == "2 classes"


def test_long_lists_end_with_a_count():
    assert some_of("abcd", "; ", most=2) == "a; b; and 2 more"
    assert some_of("abc", most=2) == "a, b, c"
    assert enumerated("a") == "a"
    assert enumerated("abc") == "a, b and c"
    assert enumerated("abcdefghij", more="others") == "a, b, c, d, e, f, g, h and 2 others"
