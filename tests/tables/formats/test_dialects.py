"""A table in any dialect is read right, and a damaged one is read right or refused."""

import csv
import gzip
import io
import random
from contextlib import ExitStack

import numpy as np
import pytest

from socp_margin.errors import InputError
from socp_margin.tables.features import Features
from socp_margin.tables.formats import bulk, delimited
from socp_margin.tables.formats.readers import Format
from socp_margin.tables.source import Source
from socp_margin.tables.table import Table
from socp_margin.tables.writer import ScoreWriter

NAMES = ["dose", "ward", "count", "level", "remark"]
REMARKS = ["fine", "see me", "a, b", "x;y", 'said "no"', " padded", "größe", "two\r\nlines"]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "_FIRST_CHUNK", 100)
    monkeypatch.setattr(delimited, "_CHUNK", 300)
    monkeypatch.setattr(bulk, "_PIECE", 100)


def written(rng):
    """Rows, and their lines in a random dialect."""
    delimiter, decimal = rng.choice(",;\t| "), rng.choice("..,")
    gap = rng.choice(["?", "NA"] + [""] * (delimiter != " "))
    padding, always = " " * (rng.random() < 0.3), rng.random() < 0.3
    remarks, style = REMARKS[: rng.randint(1, len(REMARKS))], rng.choice([".2f", ".3e", "g"])

    def field(cell):
        if isinstance(cell, float):
            cell = gap if np.isnan(cell) else format(cell, style).replace(".", decimal)
            return f'"{cell}"' if delimiter in cell else cell
        plain = not always and cell[0] != " " and not {delimiter, '"', "\n"} & set(cell)
        return cell if plain else '"' + cell.replace('"', '""') + '"'

    rows = [
        [
            rng.randint(-999, 999) / 100,
            rng.choice(["north", "south"]),
            float(rng.randint(0, 500)),
            rng.randint(0, 999) / 100 if rng.random() < 0.9 else np.nan,
            rng.choice(remarks),
        ]
        for _ in range(60)
    ]
    lines = [(delimiter + padding).join(map(field, row)) for row in [NAMES, *rows]]
    return rows, lines, delimiter


def damage(rng, lines, delimiter):
    i, j = sorted(rng.sample(range(2, len(lines)), 2))
    kind = rng.randrange(6)
    if kind == 0:  # two stray quotes
        lines[i] = '"' + lines[i]
        lines[j] += '"'
    elif kind == 1:  # ditto marks, of which the second closes the first
        for k in (i, j):
            lines[k] = lines[k].removesuffix("fine") + '"' * lines[k].endswith("fine")
    elif kind == 2:
        lines[-1] += delimiter + '"cut'
    elif kind == 3:
        lines[i] = "1" + delimiter + lines[i]
    elif kind == 4:
        lines[i] = "x" + lines[i]
    else:
        lines[i : i + 2] = [delimiter.join(lines[i : i + 2])]


def read(path, to_copy=False):
    """The lines, numbers and texts of the rows, the notes, and the copy."""
    notes, copy = [], io.BytesIO()
    with ExitStack() as stack:
        table = Table(Source(path, stack), Format(), ["ward"], notes.append)
        assert table.names == NAMES
        writer, found = ScoreWriter(table, copy, [0, 2, 3], "ab"), []
        for rows in Features(table, [0, 2, 3], [1, 4]).read(to_copy=to_copy):
            texts = ([text.values[k] for k in text.codes] for text in rows.texts)
            numbers = np.nan_to_num(rows.numbers, nan=-1e9).tolist()
            found += zip(rows.lines.tolist(), numbers, *texts, strict=True)
            if to_copy:
                ones = np.ones(len(rows.lines), int)
                writer.write(rows, ones > 0, ones / 2, ones)
    return found, [note.words() for note in notes], copy.getvalue()


def outcome(path, to_copy):
    try:
        return read(path, to_copy)
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(80))
def test_the_clean_result_or_a_refusal(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    rows, lines, delimiter = written(rng)
    if damaged := seed % 2:
        damage(rng, lines, delimiter)
    starts, kept = [], []
    for line in lines:
        if len(starts) > 1 and rng.random() < 0.04:
            kept.append(rng.choice(["", "-----", lines[0], delimiter * 4]))
        starts.append(1 + len(kept) + "".join(kept).count("\n"))
        kept.append(line)
    end = rng.choice(["\n", "\r\n", "\r"])
    content = (end.join(kept) + end * rng.randrange(2)).encode(rng.choice(["utf-8", "utf-16"]))
    (path := tmp_path / "table").write_bytes(gzip.compress(content) if seed % 3 else content)

    found = outcome(path, to_copy := rng.random() < 0.5)
    if isinstance(found, str):
        assert damaged
        assert ", line " in found
    else:
        numbers = np.nan_to_num([[row[0], *row[2:4]] for row in rows], nan=-1e9).tolist()
        assert [row[:3] for row in found[0]] == [
            (line, values, row[1])
            for line, values, row in zip(starts[1:], numbers, rows, strict=True)
        ]
        if to_copy and not damaged:
            copied = list(csv.reader(io.StringIO(found[2].decode(), newline="")))[1:]
            assert [row[4:] for row in copied] == [[row[4], "0.5", "b"] for row in rows]

    monkeypatch.setattr(bulk.BulkParser, "parse", lambda *_: None)
    assert outcome(path, to_copy) == found


@pytest.mark.parametrize(
    "row",
    [
        "1.5,a,2,3,b\n",
        '1.5,"a, b",?,,"say ""b"""\r\n',
        "1.5, a, ?, 3, b\n",
        '1.5, "a,b", 2, 3, "b"\n',
        "1,5;a;2;NA;b c\n",
        '1.5 "a b" 2 3 b\n',
        " 1.5   a  2 3 b \n",
    ],
)
def test_ordinary_rows_are_parsed_in_bulk(row, tmp_path):
    delimiter = next(mark for mark in ";, " if mark in row)
    (path := tmp_path / "table").write_bytes((delimiter.join(NAMES) + "\n" + row * 99).encode())
    with ExitStack() as stack:
        table = Table(Source(path, stack), Format(), [], print)
        _, *later = Features(table, [0, 2, 3]).read()
    assert len(later) > 2
    assert all(rows.block.verbatim and (rows.numbers[:, 0] == 1.5).all() for rows in later)
