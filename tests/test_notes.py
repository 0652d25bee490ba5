"""A message is data until it is worded, for Python or for the command line."""

import pickle

import pytest

import socp_margin as sm
from socp_margin.cli.wording import FLAGS
from socp_margin.notes import Message, Note, Setting, warn

ADVICE = Message(
    "{name!r} is rare. Try {rate} and {label}.",
    name="{a} max_fnr",
    rate=Setting("max_fnr", 0.125),
    label=Setting("pos_label", "very ill"),
)
IN_PYTHON = "'{a} max_fnr' is rare. Try max_fnr=0.125 and pos_label='very ill'."
WITH_FLAGS = "'{a} max_fnr' is rare. Try --max-fnr 12.5% and --positive 'very ill'."


def test_settings_are_worded_for_the_reader_and_a_users_text_is_left_alone():
    assert str(ADVICE) == IN_PYTHON
    assert Note(ADVICE).words(FLAGS) == WITH_FLAGS
    assert Note(ADVICE, is_warning=True).words(FLAGS) == f"Warning: {WITH_FLAGS}"


def test_an_error_keeps_its_message_as_data_across_processes():
    error = pickle.loads(pickle.dumps(sm.InputError(ADVICE)))
    assert error.args == (IN_PYTHON,)
    assert error.phrase.words(FLAGS) == WITH_FLAGS


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(sm.MarginWarning) as caught:
        warn(ADVICE)
    assert str(caught[0].message) == IN_PYTHON
    assert caught[0].filename == __file__
