"""A message is data until it is worded, for Python or for the command line."""

import pickle

import pytest

import socp_margin as sm
from socp_margin.cli.app import wording_for
from socp_margin.notes import Joined, Message, Note, Rate, Remedies, Setting, warn

FLAGS = wording_for("fit")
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


def test_a_setting_is_spelt_only_as_a_flag_that_the_command_has():
    settings = Joined([Setting("cv", 3), Setting("header", False), Setting("tol", 0.1), Rate(0.25)])
    assert str(settings) == "cv=3 header=False tol=0.1 0.25"
    assert settings.words(FLAGS) == "--folds 3 --no-header tol=0.1 25%"
    assert settings.words(wording_for("frontier")) == "cv=3 --no-header tol=0.1 25%"


def test_remedies_that_need_python_are_left_out_on_the_command_line():
    remedies = Remedies(
        "add rows",
        Message("lower the confidence", by=Setting("confidence", has_flag=False)),
        Message("raise {size}", size=Setting("calibration_size")),
        Message("loosen {rate}", rate=Setting("max_fnr")),
        capitalised=True,
    )
    in_python = "Add rows, lower the confidence, raise calibration_size, or loosen max_fnr"
    assert str(remedies) == in_python
    assert remedies.words(FLAGS) == "Add rows, or loosen --max-fnr"


def test_an_error_keeps_its_message_as_data_across_processes():
    error = pickle.loads(pickle.dumps(sm.InputError(ADVICE)))
    assert error.args == (IN_PYTHON,)
    assert error.phrase.words(FLAGS) == WITH_FLAGS


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(sm.MarginWarning) as caught:
        warn(ADVICE)
    assert str(caught[0].message) == IN_PYTHON
    assert caught[0].filename == __file__
