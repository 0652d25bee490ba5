import numpy as np
import pytest
from scipy import sparse

import socp_margin as sm
from socp_margin.data.batches import Batches
from socp_margin.metrics.repeats import repeats_warning, streamed_repeats_warning
from tests.support import blobs

ROWS = np.array([[1, 0.0], [2, np.nan], [0, 1], [1, -0.0], [2, np.nan], [-1, 0], [np.nan, 2]])


def frame(rows):
    return pytest.importorskip("pandas").DataFrame(rows + 0.0).assign(text="a")


@pytest.mark.parametrize(
    "form",
    [np.array, np.asfortranarray, sparse.coo_array, frame, lambda rows: (rows + 0.0).tolist()],
)
def test_repeats_are_counted_in_any_container(form):
    warning = repeats_warning(form(ROWS), np.arange(3), np.arange(3, 7))
    assert str(warning).startswith("2 of 4 held-out")
    assert repeats_warning(form(ROWS), np.arange(3), np.arange(5, 7)) is None


def test_repeats_are_counted_in_batches():
    train, held = (
        Batches.of(X, np.arange(len(X)) < 2, np.array([1, 0]), None) for X in (ROWS[:3], ROWS[3:])
    )
    assert str(streamed_repeats_warning(train, held)).startswith("2 of 4 held-out")


def answers(columns, share):
    """Independent subjects, with so many yes/no columns and this share of yes."""
    return (np.random.default_rng(0).random((600, columns)) < share).astype(float)


def warnings_of(X):
    """The warnings for rows in memory and in batches, with every third row held out."""
    held = np.arange(len(X)) % 3 == 0
    parts = (
        Batches.of(rows, np.arange(len(rows)) % 2 == 0, np.array([1, 0]), None)
        for rows in (X[~held], X[held])
    )
    indices = np.flatnonzero(~held), np.flatnonzero(held)
    in_memory = [
        repeats_warning(form(X), *indices) for form in (np.array, frame, np.ndarray.tolist)
    ]
    return [*in_memory, streamed_repeats_warning(*parts)]


@pytest.mark.parametrize(("columns", "share"), [(3, 0.5), (10, 0.5), (20, 0.05)])
def test_repeats_that_chance_explains_are_not_warned_of(columns, share):
    assert not any(warnings_of(answers(columns, share)))


@pytest.mark.parametrize(
    "subjects",
    [answers(16, 0.5), np.c_[answers(1, 0.5), np.arange(600)], np.arange(600.0)[:, None]],
    ids=["many answers", "an answer and a number", "one number"],
)
def test_copies_are_warned_of_where_chance_gives_few_repeats(subjects):
    assert all(warnings_of(np.repeat(subjects[:200], 3, axis=0)))


def test_copies_in_a_rare_class_are_warned_of():
    X, y = blobs(rows=5000)
    rows = np.r_[np.flatnonzero(y == 0), np.repeat(np.flatnonzero(y)[:20], 3)]
    with pytest.warns(UserWarning, match="repeat a training row.*groups"):
        sm.CertifiedClassifier(max_fnr=0.1, random_state=0).fit(X[rows], y[rows])
