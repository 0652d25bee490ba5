"""Files as people save them give the clean file's result, or a message that says what to do."""

import gzip
import io
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from socp_margin.tables import limits
from socp_margin.tables.formats import delimited
from socp_margin.tables.formats import workbook as xlsx
from tests.patients import HEADER, QUESTION, ROWS, SICK, X, assert_expected, text

FRAME = pd.DataFrame(X, columns=HEADER[:3]).assign(diagnosis=[row[3] for row in ROWS])
HEAD, *LINES = text().splitlines(keepends=True)
BODY = "".join(LINES)


def numbers(thousands, decimal, quote=""):
    def cell(value):
        if "sick" in value:
            return value
        marks = {ord(","): thousands, ord("."): decimal}
        return quote + f"{float(value):,.2f}".translate(marks) + quote

    return cell


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def changed(row, column, value):
    rows = [list(cells) for cells in ROWS]
    rows[row][column] = value
    return rows


def quoted(value):
    return f'"{value}"'


TYPED = [HEADER, *FRAME.to_numpy().tolist()]
SPELLINGS = [str.upper, str.title, " {} ".format, lambda s: s.replace(" ", "\xa0 "), "'{}'".format]
FORMS = {
    "clean": text(),
    "semicolons": text(delimiter=";"),
    "tabs": text(delimiter="\t"),
    "bars": text(delimiter="|"),
    "spaces": text(header=list(map(quoted, HEADER)), delimiter="   ", cell=quoted),
    "decimal commas": text(delimiter=";", cell=numbers("", ",")),
    "decimal commas, tabs": text(delimiter="\t", cell=numbers(".", ",")),
    "decimal commas, quoted": text(cell=numbers(".", ",", '"')),
    "thousands": text(cell=numbers(",", ".", '"')),
    "french": text(delimiter=";", cell=numbers("\u202f", ",")),
    "swiss": text(delimiter=";", cell=numbers("’", ".")),
    "minus signs": text().replace("-", "−"),
    "brackets": text(cell=lambda c: f"({c[1:]})" if c[0] == "-" else c),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text(delimiter="\t", end="\r\n").encode("utf-16"),
    "utf-16, no bom": text().encode("utf-16-be"),
    "windows-1252": text().encode("cp1252"),
    "old mac": text(end="\r"),
    "doubled line ends": text(end="\r\r\n"),
    "no last line end": text().rstrip(),
    "padding": text(delimiter=" , ", cell=quoted),
    "titles": f"Ward 7, spring\nlabel,diagnosis\nExported,2024-01-05,,\n\n{text()}",
    "sep line": "sep=;\n" + text(delimiter=";"),
    "units": f"{HEAD}cm,EUR,mg,\n{BODY}",
    "numpy header": "# " + text(),
    "blank rows": text(end="\n,,,\n\n"),
    "trailing columns": text(end=",,,\n"),
    "leading column": "".join("," + line for line in [HEAD, *LINES]),
    "footer": text() + "\nSource: the ward's records,,,\n",
    "two files joined": "".join(["\ufeff", HEAD, *LINES[:20], "\ufeff", HEAD, *LINES[20:]]),
    "label spellings": text([[*r[:3], SPELLINGS[i % 5](r[3])] for i, r in enumerate(ROWS)]),
    "gzip": gzip.compress(text().encode()),
    "xlsx": workbook(notes=[["About"]], data=[["Ward 7"], [], *TYPED]),
    "xlsx, numbers as text": workbook(
        data=[*TYPED[:30], *([*map(numbers("", ","), r)] for r in ROWS[29:])]
    ),
    "parquet": FRAME.to_parquet(),
    "parquet, gzipped": gzip.compress(FRAME.astype({"diagnosis": "category"}).to_parquet()),
}


def fit(run, content, flags=QUESTION):
    Path("data").write_bytes(content.encode() if isinstance(content, str) else content)
    return run(f"fit data --json --folds 0 {flags}")


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form, run):
    result = fit(run, FORMS[form]).json
    assert_expected(result)
    assert result["feature_names"] == HEADER[:3]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_with_the_label_by_position(form, run):
    position = 5 if form == "leading column" else 4
    assert_expected(fit(run, FORMS[form], QUESTION.replace("diagnosis", str(position))).json)


@pytest.mark.parametrize("form", ["clean", "gzip", "xlsx", "parquet", "utf-16"])
def test_standard_input(form, run, monkeypatch):
    content = FORMS[form]
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert_expected(run(f"fit - --json {QUESTION}").json)


@pytest.mark.parametrize("delimiter", [",", ";", " ", "\t"])
@pytest.mark.parametrize("labels", [("'-1'", "'1'"), ("0.0", "1"), ("FALSE", "True")])
def test_no_header_and_labels_that_need_no_positive(delimiter, labels, run):
    rows = [[*row[:3], labels[int(sick)]] for row, sick in zip(ROWS, SICK, strict=True)]
    flags = "--label 4 --max-fnr 0.3 --max-fpr 0.4"
    assert_expected(fit(run, text(rows, None, delimiter), flags).json)


WHOLE = [[f"{i % 7 + 3 * (i % 2)}", f"{i % 5 + 1}.{101 + 7 * i}", "ab"[i % 2]] for i in range(30)]
BY_POSITION = "--label 4 --positive sick"
REFUSALS = {
    "gap": (
        text(changed(4, 1, "?")),
        QUESTION,
        "line 6, column 2 ('income') is missing",
        "--drop-missing",
    ),
    "word": (
        text(changed(4, 2, "12 mg")),
        QUESTION + " --drop-missing",
        "line 6, column 3",
        "'12 mg'",
    ),
    "underscore": (text(changed(4, 2, "1_0")), QUESTION, "line 6, column 3", "not a finite"),
    "infinity": (text(changed(4, 2, "1e999")), QUESTION, "line 6, column 3", "not a finite"),
    "overflow": (text(changed(4, 2, "1e300")), QUESTION, "'dose mg'", "Rescale"),
    "mixed marks": (text(changed(0, 0, "1,5"), delimiter=";"), QUESTION, "line 2", "--decimal"),
    "no label": (text(changed(9, 3, "")), QUESTION, "line 11, column 4", "missing"),
    "third class": (text(changed(9, 3, "sik")), QUESTION, "line 11", "third class, 'sik'"),
    "one class": (text(ROWS[::3]), QUESTION, "Every row", "both classes"),
    "long row": (text(changed(2, 0, "1,5")), QUESTION, "line 4 has 5 cells", "Quote"),
    "open quote": (text(changed(2, 3, '"sick')), QUESTION, "line 4", "not closed"),
    "doubtful mark": (text(WHOLE, ["a", "b", "c"], ";"), "--label c", "'1.101'", "--decimal"),
    "doubtful header": (text(changed(0, 1, "x"), None), BY_POSITION, "line 1", "--no-header"),
    "counting header": (text(header=list("0123")), BY_POSITION, "line 1", "--header"),
    "repeated name": (
        text(header=["a", "a", "b", "diagnosis"]),
        QUESTION,
        "columns 1 and 2",
        "--ignore",
    ),
    "misspelt label": (text(), "--label diagnosys", "no such column", "Did you mean 'diagnosis'"),
    "value for label": (text(header=None), "--label sick", "no such column", "from 1 to 4"),
    "no --label": (text(), "", "--label", "'diagnosis'"),
    "no --positive": (text(), "--label 4", "'sick' and 'not sick'", "--positive"),
    "wrong --positive": (text(), "--label 4 --positive ill", "ill is not a class", "'sick'"),
    "two sheets": (workbook(a=TYPED, b=TYPED), QUESTION, "several sheets", "--sheet"),
    "cut gzip": (FORMS["gzip"][:300], QUESTION, "damaged gzip", "again"),
    "cut xlsx": (FORMS["xlsx"][:900], QUESTION, "damaged", "CSV"),
    "cut parquet": (FORMS["parquet"][:900], QUESTION, "damaged", "CSV"),
    "xls": (b"\xd0\xcf\x11\xe0" + bytes(99), QUESTION, "old or password", "Save it as"),
    "binary": (bytes(range(256)) * 9, QUESTION, "binary", "CSV"),
    "empty": ("", QUESTION, "empty", "Give a table"),
    "blank": ("\n \n", QUESTION, "empty", "Give a table"),
    "header alone": (HEAD, QUESTION, "no rows", "Add"),
    "encoding": (text(), QUESTION + " --encoding klingon", "klingon", "utf-8"),
    "wrong encoding": (
        FORMS["windows-1252"],
        QUESTION + " --encoding utf-8",
        "not valid",
        "--encoding",
    ),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals_name_the_cause_and_the_remedy(case, run):
    content, flags, cause, remedy = REFUSALS[case]
    status, out, err = fit(run, content, flags)
    assert (status, out) == (2, "")
    assert cause in err
    assert remedy in err


def test_the_flags_settle_what_is_doubtful(run):
    point, comma = (
        fit(run, REFUSALS["doubtful mark"][0], f"--label c --positive a --decimal {mark}").json["w"]
        for mark in ("point", "comma")
    )
    np.testing.assert_allclose(point, np.multiply(comma, [1, 1000]))
    assert_expected(fit(run, workbook(a=TYPED[:9], b=TYPED), QUESTION + " --sheet 2").json)
    assert_expected(fit(run, text(delimiter="~"), QUESTION + " --delimiter ~").json)
    assert_expected(fit(run, text().encode("cp850"), QUESTION + " --encoding cp850").json)
    by_position = QUESTION.replace("diagnosis", "4")
    assert_expected(fit(run, text(header=list("0123")), by_position + " --header").json)
    assert_expected(fit(run, "1,2,3,4\n" + BODY, by_position + " --skip-lines 1").json)


def test_a_decimal_mark_that_first_shows_in_a_later_block(run, monkeypatch):
    rows = [[str(i % 9 + 9 * (i % 2)), "ab"[i % 2]] for i in range(100)]
    rows[40][0], rows[90][0] = "1,250", "2,5"
    monkeypatch.setattr(delimited, "_FIRST_CHUNK", 16)
    monkeypatch.setattr(delimited, "_CHUNK", 64)
    flags = "--label 2 --positive a"
    result = fit(run, text(rows, None, ";"), flags).json
    assert result == fit(run, text(rows, None, ";").replace(",", "."), flags).json
    assert result["rows"] == 100


def test_nothing_is_dropped_silently(run):
    rows = [["1", "NA", "2", "sick"], *ROWS, ["1", "2", "3", "?"], ["1", "2"]]
    rows = [[str(1000 + i), *row] for i, row in enumerate(rows)]
    content = "Ward 7\n" + text(rows, ["case", *HEADER])
    assert "'case' looks like a row id" in fit(run, content, QUESTION + " --drop-missing").err
    ran = fit(run, content, QUESTION + " --drop-missing --ignore case")
    assert_expected(ran.json)
    for note in ("Passed over 1 line", "Ignored 1 column: case", "Dropped 3 of 63 rows"):
        assert note in ran.err
    assert "row id" not in ran.err


def test_lines_are_counted_through_cells_of_several_lines(run):
    rows = [[*row, '"two\nlines"'] for row in changed(2, 0, "")]
    assert (
        "line 6, column 1" in fit(run, text(rows, [*HEADER, "note"]), QUESTION + " --ignore 5").err
    )


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (limits, "MAX_LINE", "1," * 100),
        (limits, "MAX_COLUMNS", "1," * 100),
        (limits, "MAX_BLANK_ROWS", gzip.compress(text().encode() + b"\n" * 100)),
        (xlsx, "MAX_OTHER_PART", FORMS["xlsx"]),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isupper() else "",
)
def test_limits(module, limit, content, run, monkeypatch):
    monkeypatch.setattr(module, limit, 50)
    status, _, err = fit(run, content)
    assert status == 2
    assert "the limit" in err


def test_a_zip_that_is_no_workbook(run):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("data.csv", text())
    assert "is not an xlsx workbook" in fit(run, stream.getvalue()).err
