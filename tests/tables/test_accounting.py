"""Each line is used or accounted for, and no cell silently becomes another."""

import csv
import io
from contextlib import ExitStack
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from socp_margin.errors import InputError
from socp_margin.tables.features import Features
from socp_margin.tables.formats.readers import Format
from socp_margin.tables.source import Source
from socp_margin.tables.table import Table
from socp_margin.tables.writer import ScoreWriter

VALUES = [[1.25, 4.5], [2.5, 0.75], [3.0, 8.5], [0.5, 1.5]]
FRAME = pd.DataFrame(VALUES, columns=["a", "b"], index=[54, 7, 19, 3])
BODY = "1.25,4.5\n2.5,0.75\n3,8.5\n0.5,1.5\n"


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:

        def opened(content, expected=()):
            data = content.encode() if isinstance(content, str) else content
            (path := tmp_path / "table").write_bytes(data)
            notes = []
            source = Source(path, stack)
            return Table(source, Format(), expected, lambda note: notes.append(note.words())), notes

        yield opened


def numbers(table, columns=None):
    return np.vstack([r.numbers for r in Features(table, columns or table.columns).read()]).tolist()


def copied(table, numeric):
    writer = ScoreWriter(table, stream := io.BytesIO(), numeric, "ab")
    for rows in Features(table, numeric).read(to_copy=True):
        ones = np.ones(len(rows.lines), int)
        writer.write(rows, ones > 0, ones / 2, ones)
    return [row[:-2] for row in csv.reader(io.StringIO(stream.getvalue().decode(), newline=""))]


def as_xlsx(frame):
    frame.to_excel(stream := io.BytesIO())
    return stream.getvalue()


INDEXED = {
    "csv": FRAME.to_csv(),
    "csv, saved twice": FRAME.rename_axis("Unnamed: 0").to_csv(),
    "xlsx": as_xlsx(FRAME),
    "parquet": FRAME.to_parquet(),
    "R": '"a" "b"\n"54" 1.25 4.5\n"7" 2.5 0.75\n"19" 3 8.5\n"3" 0.5 1.5\n',
}


@pytest.mark.parametrize("form", INDEXED)
def test_a_saved_index_is_no_feature_but_is_copied_and_can_be_named(form, opened):
    table, notes = opened(INDEXED[form])
    assert numbers(table) == numbers(table) == VALUES
    assert len(notes) == 1
    assert "saved index" in notes[0]
    index = table.named({"parquet": "__index_level_0__"}.get(form, table.titles[0] or "column 1"))
    assert numbers(table, [index]) == [[54], [7], [19], [3]]
    assert [row[index] for row in copied(table, table.columns)[1:]] == ["54", "7", "19", "3"]


@pytest.mark.parametrize(
    ("content", "values", "note"),
    [
        ("a\tb\n1.250e+00\t4.500e+01\n", [[1.25, 45]], ""),
        ("a,b\n120 130,1.5\n", [[120130, 1.5]], "'120 130' is 120130"),
        ("a;b\n2,5;1\n1.125;2\n", [[2.5, 1], [1125, 2]], "'1.125' is 1125"),
        ("a,b\n$1.25,4.5%\n-$2,1 %\n", [[1.25, 4.5], [-2, 1]], "'%' as a unit in b"),
        (f"North,\na,b\n{BODY},\nSouth,\na,b\n{BODY}", VALUES * 2, "2 lines of comments, titles"),
        (f"a,b\ncm,kg\n{BODY}", VALUES, "1 line above the rows: 2"),
        (f"a,b\n{BODY}7\n", [*VALUES, [7, np.nan]], "1 line that lacked cells"),
    ],
)
def test_what_is_not_plain_is_noted(content, values, note, opened):
    table, notes = opened(content)
    np.testing.assert_array_equal(numbers(table), values)
    assert note in "\n".join(notes)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("a;b\n2,5;1,5\n1.250E+00;2,5\n", "line 3, column 1"),
        ("a,b,note\n1,2.5,\n1,250,7.5,\n", "line 3 has 4 cells"),
        ("a,b,note\n1,250,7.5,\n", "line 2 has 4 cells"),
        ('a,b,note\n1,2,x\n3,4,"cut', "line 3: a quote"),
        ('a\tb\tnote\n1\t2\tx\n3\t4\t"\n5\t6\t"\n7\t8\tx\n', "line 3: a quote"),
        ('a,b,note\n1,2,x\n3,4,"fine\n5,6,x\n7,8,6ft 1"\n', "runs to line 5"),
        ("a,b\n$1,2\n€3,4\n", "one unit"),
        ("a,b\n5%,2\n0.05,4\n", "one unit"),
        (f"a,b\n{BODY}b,a\n{BODY}", "line 6 repeats the header in another order"),
    ],
)
def test_what_is_unclear_is_refused(content, words, opened):
    with pytest.raises(InputError, match=words):
        numbers(opened(content)[0], [0, 1])


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("delimiter", [",", ", ", "\t", ";"])
@pytest.mark.parametrize(
    "columns",
    [
        [["red", "blue", "green"], ["yes", "no"], ["sick", "well"]],
        [["a", "b"], ["sick", "well"]],
        [["age 10 to 20", "age 20 to 30"], ["low", "high", "?"], ["sick", "well"]],
        [["5more", "2", "3", "4"], ["big", "small", "tiny"], ["sick", "well"]],
        [["1.5", "2", "7"], ["big", "small"], ["sick", "well"]],
    ],
)
def test_the_header_of_a_table_of_categories(columns, delimiter, header, opened):
    names = ["first", "second", "sick"][-len(columns) :]
    rows = [[values[i % len(values)] for values in columns] for i in range(40)]
    content = "".join(delimiter.join(row) + "\n" for row in [names] * header + rows)
    table, notes = opened(content, ["sick"] * header)
    assert (table.has_header, notes) == (header, [])
    assert copied(table, [])[1:] == rows


def test_parquet_cells_are_copied_unchanged(opened):
    moment = 1_700_000_000_123_456_789
    columns = {
        "x": (pa.array([2.0]), "2.0"),
        "small": (pa.array([0.1], pa.float32()), "0.1"),
        "id": (pa.array([Decimal("9" * 38)], pa.decimal128(38, 0)), "9" * 38),
        "count": (pa.array([2**63 - 1]), "9223372036854775807"),
        "when": (pa.array([moment], pa.timestamp("ns")), "2023-11-14 22:13:20.123456789"),
        "zoned": (pa.array([0], pa.timestamp("ms", "UTC")), "1970-01-01 00:00:00Z"),
        "label": (pa.array([b"sick"]), "sick"),
        "bytes": (pa.array([b"\xff"]), "0xff"),
        "text": (pa.array([' a,"b"\r\n']).dictionary_encode(), ' a,"b"\r\n'),
        "formula": (pa.array(["=1+1"]), "'=1+1"),
        "list": (pa.array([[1, 2]]), "[1, 2]"),
        "none": (pa.array([None]), ""),
    }
    content = pa.table({name: array for name, (array, _) in columns.items()})
    parquet.write_table(content, stream := io.BytesIO())
    table, _ = opened(stream.getvalue())
    assert copied(table, [0]) == [list(columns), [text for _, text in columns.values()]]
    assert next(Features(table, [0], [6]).read()).texts[0].values == ["sick"]


def test_a_line_of_units_over_categories(opened):
    table, notes = opened("dose,ward,sick\n(mg),-,-\n" + "1.5,north,yes\n2,south,no\n" * 3)
    assert numbers(table, [0]) == [[1.5], [2]] * 3
    assert notes == ["Passed over 1 line above the rows: 2."]


def test_padding_with_nul_and_full_width_letters_change_no_name(opened):
    assert opened("ｄｏｓｅ,b\n" + BODY)[0].named("dose") == 0
    assert opened("dose\0,b\n" + BODY)[0].named("dose") == 0
