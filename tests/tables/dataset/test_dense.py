from contextlib import ExitStack

import numpy as np
import pytest

from socp_margin.cli.wording import FLAGS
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
    assert flag in caught.value.phrase.words(FLAGS)


def test_a_row_id_gives_a_warning_with_its_remedy(read):
    _, notes = read(TEXT.replace("dose", "case id"), Roles("state", ["sick"], impute=True))
    (warning,) = (note for note in notes if note.is_warning)
    assert warning.words(FLAGS).endswith("leave it out with --ignore 1.")
