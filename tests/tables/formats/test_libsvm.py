from contextlib import ExitStack

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from socp_margin.errors import InputError
from socp_margin.tables.formats import libsvm
from socp_margin.tables.formats.readers import Format, open_reader
from socp_margin.tables.source import Source
from tests.patients import QUESTION, SICK, X, assert_expected


@pytest.fixture
def opened(tmp_path):
    def opened(content, expected=(), note=print):
        (path := tmp_path / "table").write_text(content, encoding="utf-8")
        return open_reader(Source(path, stack), Format(), expected, note)

    with ExitStack() as stack:
        yield opened


def test_rows_comments_and_queries(opened):
    notes = []
    content = "# rows\n+1 qid:7 3:1.250  1:-2e1 # 9:9\n\n-1\n-1\t2:nan \n2:+.5\n"
    reader = opened(content, (), notes.append)
    assert reader.declared.names == ["label", "feature 1", "feature 2", "feature 3"]
    assert list(reader.records()) == [
        (2, ["+1", -20, 0, 1.25]),
        (4, ["-1", 0, 0, 0]),
        (5, ["-1", 0, "nan", 0]),
        (6, ["", 0, 0.5, 0]),
    ]
    assert "qid" in notes[0]


@pytest.mark.parametrize(
    "line",
    [
        "1 cost:2.5 1:3 2:4",
        "1 1:3 2:4 cost:2",
        "1 qid:1 sid:2 cost:.5 1:3 2:4",
        "1 1:3\tcost:1 2:4",
    ],
)
def test_a_cost_is_no_feature_wherever_it_stands(line, opened):
    notes = []
    reader = opened(f"{line}\n-1 cost:1\n", (), notes.append)
    assert list(reader.records()) == [(1, ["1", 3, 4]), (2, ["-1", 0, 0])]
    assert any("Left out cost" in note for note in notes)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("new", "row"), [("1 2:5", {2: 5}), ("1 0:4 2:5 7:6", {0: 4, 2: 5})])
def test_a_new_file_has_every_column_of_the_training_file(first, new, row, opened):
    names = opened(f"1 {first}:1 4:1").declared.names
    reader = opened(new, names[1:])
    found = reader.declared.names
    ((_, values),) = reader.records()
    wanted = [row.get(index, 0) for index in range(first, 5)]
    assert [values[found.index(name)] for name in names[1:]] == wanted


@pytest.mark.parametrize("zero_based", [False, True])
def test_wide_blocks_hold_what_scikit_learn_wrote(zero_based, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(libsvm, "_BLOCK", 2000)
    rows, y = sparse.random(50, 100_000, 2e-4, "lil", random_state=0), np.arange(50) % 2
    rows[20, 0] = rows[30, 99_999] = 1
    dump_svmlight_file(rows.tocsr(), y, str(tmp_path / "dump"), zero_based=zero_based, comment="x")
    _, labels, blocks = zip(*opened((tmp_path / "dump").read_text()).sparse.blocks(), strict=True)
    assert len(blocks) > 5
    assert np.concatenate(labels).astype(int).tolist() == y.tolist()
    assert abs(sparse.vstack(blocks) - rows).max() < 1e-15


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1:2 4000000000000000000000:1", "has an index over"),
        ("1 2:1 1:0 2:0", "'2:0' repeats an index"),
        ("1 1:1e999", "too large"),
        ("1,2 1:1", "several labels"),
        *(
            (f"1 {entry}", "not an index")
            for entry in ["1:", "-1:2", "1:1,5", "1:1_0", "1:2 0 1:3"]
        ),
    ],
)
def test_refusals(line, message, opened):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        opened(f"0 1:1\n0 2:1\n{line}\n")


@pytest.mark.parametrize("line", ["1 12:30 2.5", "12:30,1,2", "1,2,2020-01-01 12:30", "12:30;4"])
def test_times_of_day_are_no_entries(line, opened):
    assert not isinstance(opened(f"{line}\n" * 5), libsvm.Libsvm)


def test_the_fit_is_that_of_the_same_table(run):
    dump_svmlight_file(X, np.where(SICK, 1, -1), "data")
    question = QUESTION.replace("diagnosis", "1").replace("--positive sick", "")
    assert_expected(run(f"fit data --json {question}").json)
