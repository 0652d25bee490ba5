import gzip
from contextlib import ExitStack
from pathlib import Path

import pytest

from socp_margin.data.kinds import ColumnKind
from socp_margin.errors import InputError
from socp_margin.tables.formats.readers import Format, open_reader
from socp_margin.tables.source import Source
from tests.patients import HEADER, QUESTION, ROWS, assert_expected

HEAD = """% It's a comment
@RELATION 'a test'
@attribute size REAL % in cm
@Attribute 'the kind'\t{ 2, "b, c", 'it\\'s'}

@attribute note string
@attribute seen date "yyyy-MM-dd HH:mm"
@data
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (path := tmp_path / "table").write_text(content, encoding="utf-8")
        with ExitStack() as stack:
            reader = open_reader(Source(path, stack), Format(), (), print)
            return list(reader.records()), reader.declared

    return read


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("1.250, 2, a b, 2020", [1.25, "2", "a b", "2020"]),
        ("-1e2\t2 x y", [-100, "2", "x", "y"]),
        ("?,?,?,?", ["?"] * 4),
        ("9007199254740993,2,,y,", [2**53 + 1, "2", "?", "y"]),
        ("'3','b, c',\"5% {x}\",O'Neil % it's so", [3, "b, c", "5% {x}", "O'Neil"]),
        (r"""1,"it's",'a\n\\\'\u00e9','C:\dir'""", [1, "it's", "a\n\\'é", r"C:\dir"]),
        ("1,2,x,red%note, or more", [1, "2", "x", "red"]),
        ("1 2,x,y", [1, "2", "x", "y"]),
        ("1 2,x,y,", [1, "2", "x", "y"]),
        ("1 'b, c',x\ty%", [1, "b, c", "x", "y"]),
        ("1,,2,x,y", [1, "2", "x", "y"]),
        ("1,2,5%,y", [1, "2", "5%", "y"]),
        ("{}", [0, "2", "?", "?"]),
        ("{1 'b, c', 0 .5} % sparse", [0.5, "b, c", "?", "?"]),
        ("{1 ?, 2 '}'}", [0, "?", "}", "?"]),
    ],
)
def test_rows(line, row, read):
    names = ["size", "the kind", "note", "seen"]
    records, declared = read(f"{HEAD}% rows\n\n{line}\n")
    assert (records, declared.names) == ([(11, row)], names)
    assert declared.kinds == {1: ColumnKind.CATEGORY, 3: ColumnKind.DATE}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "1,2,x", "line 9: the row has 3 values"),
        (HEAD + "1,5,2,x,y", "line 9: the row has 5 values"),
        (HEAD + "1,3,x,y", "line 9: '3' is not a declared value of 'the kind'"),
        (HEAD + "1_0,2,x,y", "line 9: 'size' is declared numeric"),
        (HEAD + "120 130,2,x,y", "line 9: 'size' is declared numeric"),
        (HEAD + "1e999,2,x,y", "line 9: 'size' is declared numeric"),
        (HEAD + "1,2,'x,y", "line 9: a quote"),
        (HEAD + "1,2,'x'z,y", "line 9: a value goes on"),
        (HEAD + "1,2,x,y,{5}", "line 9: the row has an instance weight"),
        (HEAD + "{0 1}, {5}", "line 9: the row has an instance weight"),
        (HEAD + "{0 1, 0 2}", "line 9: index 0 is repeated"),
        (HEAD + "{4 1}", "line 9: index 4 is too high"),
        (HEAD + "{-1 1}", "line 9: '-1 1' is not an index"),
        (HEAD + "{0 1, 1 2", "line 9: what starts with"),
        (HEAD.replace("string", "relational"), "line 6: 'note' is a relational attribute"),
        (HEAD.replace("note", "a note"), "line 6: 'a' has the unknown type"),
        (HEAD.replace("@data", "@data 1,2,x,y"), "line 8: there is text after"),
        (HEAD.replace("@data", "1,2,x,y"), "line 8: '1,2,x,y' is out of place"),
        (HEAD.replace("@data", ""), "ends before @data"),
    ],
)
def test_refusals(content, message, read):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("declaration", "value", "cell"),
    [
        ("numeric {0.5}", "7", 7),
        ("numeric%cm", "7", 7),
        ("{a,b} {2}", "b", "b"),
        ("{a}{2}", "a", "a"),
        ("{2}", "2", "2"),
        ("{a b,c}", "b", "b"),
        ("{a b,c}", "a b", "a b"),
        ("{5%,10%}", "10%", "10%"),
        ("date {2}", "2020", "2020"),
    ],
)
def test_declarations(declaration, value, cell, read, capsys):
    records, _ = read(f"@attribute x real\n@attribute k {declaration}\n@data\n1,{value}\n")
    assert records == [(4, [1, cell])]
    has_weight = declaration.endswith(("{2}", "{0.5}")) and declaration != "{2}"
    assert ("attribute weights of k" in capsys.readouterr().out) == has_weight


@pytest.mark.parametrize("sparse", [False, True])
def test_the_fit_is_that_of_the_same_table(sparse, run):
    lines = ["@relation patients", *(f"@attribute '{name}' numeric" for name in HEADER[:3])]
    lines += ["@attribute diagnosis {'not sick', sick}", "@data"]
    for *numbers, label in ROWS:
        values = [*numbers, repr(label)]
        entries = [f"{j} {value}" for j, value in enumerate(values) if value != "'not sick'"]
        lines.append("{" + ",".join(entries) + "}" if sparse else ",".join(values))
    Path("data").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    assert_expected(run(f"fit data --json {QUESTION}").json)
