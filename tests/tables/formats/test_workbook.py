"""Workbooks give the values that their user sees, or a message."""

import io
import zipfile
from contextlib import ExitStack

import openpyxl
import pytest

from socp_margin.errors import InputError
from socp_margin.tables.formats.readers import Format, open_reader
from socp_margin.tables.formats.workbook import Workbook
from socp_margin.tables.source import Source

ROWS = [["a", "b"], [1.5, "x"], [2.5, "y"]]
MARK = b' fullCalcOnLoad="1"'


@pytest.fixture
def read(tmp_path):
    def read(sheets, edits=(), hidden=(), sheet=None, skip=0):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            made = book.create_sheet(title)
            made.sheet_state = "hidden" if title in hidden else "visible"
            for row in rows:
                made.append(row)
        book.save(saved := io.BytesIO())
        path = tmp_path / "book.xlsx"
        with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
            for name in old.namelist():
                part = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
                for before, after in edits:
                    part = part.replace(before, after)
                new.writestr(name, part)
        with ExitStack() as stack:
            return [row for _, row in Workbook(Source(path, stack), sheet, skip, print).records()]

    return read


def formula(saved, kind=b""):
    return b'<c r="A4"><f>A2</f><v></v>', b'<c r="A4"' + kind + b"><f>A2</f>" + saved


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [(MARK, b"")],
        [formula(b""), (MARK, b"")],
        [formula(b"", b' t="str"'), (MARK, b"")],
        [formula(b"<v>0</v>")],
        [formula(b"<v>0.0</v>"), (MARK, b' fullCalcOnLoad="true"')],
    ],
)
def test_a_formula_that_was_never_calculated_is_refused(edits, read):
    with pytest.raises(InputError, match=r"'data', cell A4 has a formula.*Open the workbook"):
        read({"data": [*ROWS, ["=A2"]]}, edits)


@pytest.mark.parametrize(
    ("edits", "value"),
    [
        ([formula(b"<v>1.5</v>")], 1.5),
        ([formula(b"<v>0</v>"), (MARK, b"")], 0),
        ([formula(b"<v></v>", b' t="str"'), (MARK, b"")], ""),
    ],
)
def test_a_calculated_formula_counts_as_its_value(edits, value, read):
    assert read({"data": [*ROWS, ["=A2"]]}, edits) == [*ROWS, [value]]


def test_formulas_that_are_not_read_do_no_harm(read):
    assert read({"sums": [["=1+1"]], "data": [["=TODAY()"], *ROWS]}, skip=1) == ROWS


@pytest.mark.parametrize("rows", [ROWS, ROWS[:2], [["a", "b"], ["u", "x"]]])
def test_a_hidden_sheet_is_read_only_when_named(rows, read):
    sheets = {"old": [[7], [8], [9]], "cover": [["Results"]], "new": rows}
    assert read(sheets, hidden=["old"]) == rows
    assert read(sheets, hidden=["old"], sheet="old") == sheets["old"]


def test_strict_open_xml(read):
    edits = [
        (b"schemas.openxmlformats.org/%s/2006/" % name, b"purl.oclc.org/ooxml/%s/" % name)
        for name in (b"spreadsheetml", b"officeDocument", b"drawingml")
    ]
    edits.append((b"<workbook ", b'<workbook conformance="strict" '))
    assert read({"data": ROWS}, edits) == ROWS
    with pytest.raises(InputError, match="cell A4 has a formula"):
        read({"data": [*ROWS, ["=A2"]]}, edits)


def test_only_a_bare_percent_sign_makes_a_column_of_percentages(tmp_path):
    book = openpyxl.Workbook()
    formats = ["0.0%", "General", '0.0"%"', r"0\%", "0_%", "[Red]0%"]
    book.active.append(list("abcdef"))
    book.active.append([0.283] * len(formats))
    for cell, number_format in zip(book.active[2], formats, strict=True):
        cell.number_format = number_format
    book.save(tmp_path / "book.xlsx")
    with ExitStack() as stack:
        reader = open_reader(Source(tmp_path / "book.xlsx", stack), Format(), (), print)
        assert reader.percent_columns == {0, 5}
