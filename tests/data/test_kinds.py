import pytest

from socp_margin.data.kinds import ColumnKind, kind_of

PERIODS = "Jan-2018|Jan 2018|January-18|18-Jan|2018-01|01/2018|2018-Jan|2018M01|2018Q1|Q1 2018"


@pytest.mark.parametrize("cell", [*PERIODS.split("|"), "2018-W05"])
def test_a_period_is_a_date(cell):
    assert kind_of({cell: 9}) == ColumnKind.DATE


@pytest.mark.parametrize("cell", ["Market 2018", "10-14", "jan", "Q1", "2018-19", "#1"])
def test_what_only_resembles_a_period_or_an_error_is_a_category(cell):
    assert kind_of({cell: 9}) == ColumnKind.CATEGORY


@pytest.mark.parametrize(
    ("counts", "kind"),
    [
        ({"#REF!": 9}, ColumnKind.ERRORS),
        ({"#VALUE!": 5, "#DIV/0!": 4, "1.5": 2}, ColumnKind.ERRORS),
        ({"#N/A": 9, "1.5": 2}, ColumnKind.NUMBER),
        ({"#NAME?": 1, "north": 9}, ColumnKind.CATEGORY),
    ],
)
def test_spreadsheet_errors(counts, kind):
    assert kind_of(counts) == kind
