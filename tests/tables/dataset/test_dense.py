import shlex
from contextlib import ExitStack

import numpy as np
import pytest

from socp_margin.cli.app import wording_for
from socp_margin.errors import InputError
from socp_margin.tables.dataset.dense import Dataset
from socp_margin.tables.dataset.roles import Roles
from socp_margin.tables.formats.readers import Format
from socp_margin.tables.source import Source
from socp_margin.tables.table import Table

TEXT = "dose,ward,state\n1.5,north,sick\n,south,well\n2.5,south,Well\n4.5,north,well\n"


@pytest.fixture
def read(tmp_path):
    with ExitStack() as stack:

        def read(content, roles):
            path = tmp_path / "table"
            path.write_text(content, encoding="utf-8")
            notes = []
            table = Table(Source(path, stack), Format(), [roles.label], notes.append)
            return Dataset(table, stack, roles, lambda share: None), notes

        yield read


def test_rows_are_coded_and_counted(read):
    data, _ = read(TEXT, Roles("state", ["sick"], drop_missing=True))
    X, positive = data.rows.whole()
    np.testing.assert_array_equal(X, [[1.5, 0], [2.5, 1], [4.5, 0]])
    assert positive.tolist() == [True, False, False]
    assert (data.rows.counts, data.dropped) == ((1, 2), 1)
    assert data.schema[1].levels == ("north", "south")


@pytest.mark.parametrize(
    ("roles", "argument", "flag"),
    [
        (Roles("state", ["sick"]), "drop_missing=True", "--drop-missing"),
        (Roles("state", impute=True), "with pos_label", "with --positive"),
        (Roles("state", group="state"), "groups names", "--group names"),
        (Roles("status"), "label status:", "--label status:"),
    ],
)
def test_a_refusal_names_arguments_in_python_and_flags_in_a_shell(roles, argument, flag, read):
    with pytest.raises(InputError) as caught:
        read(TEXT, roles)
    assert argument in str(caught.value)
    assert flag in caught.value.phrase.words(wording_for("fit"))


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("case id", lambda i: i * 7919 % 1000, "looks like a row id"),
        ("MarriedID", lambda i: i % 3 % 2, None),
        ("status", lambda i: ["open", "closed"][i % 2], "alone gives the class away"),
        ("paid", lambda i: ["", i / 7][i % 2], "its gaps tell"),
    ],
)
def test_ids_and_leaks_give_a_warning_with_its_remedy(name, cell, words, read):
    content = f"x,{name},y\n" + "".join(f"{i % 7}.5,{cell(i)},{i % 2}\n" for i in range(80))
    _, notes = read(content, Roles("y", impute=True))
    warnings = [note.words(wording_for("fit")) for note in notes if note.is_warning]
    assert len(warnings) == (words is not None)
    for warning in warnings:
        assert warning.startswith(f"Warning: {name!r}")
        assert words in warning
        assert warning.endswith(f"leave it out with --ignore {shlex.quote(name)}.")


def test_levels_that_look_alike_are_named(read):
    wards = ["north", "north.", "ｎｏｒｔｈ", "A+", "A-"] * 4
    _, notes = read("ward,y\n" + "".join(f"{w},{i % 2}\n" for i, w in enumerate(wards)), Roles("y"))
    pairs = "'north' and 'north.' in ward, 'north' and 'ｎｏｒｔｈ' in ward."
    assert f"alike: {pairs}" in notes[-1].words()
