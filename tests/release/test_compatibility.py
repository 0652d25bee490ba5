"""The comparison with the release passes additions, and fails removals and reorderings."""

import pytest

from tests.release.commands import usage
from tests.release.compatibility import breaks

SOLVE = "(problem, backend='native', *, tol=None, **options)"
HELP = """Usage: socp-margin predict [OPTIONS] MODEL DATA

Options:
  -o, --output FILE       Write here.
  --scale standard|none   Scale, unless
                          --other is given.
  --header / --no-header  Whether there is one.
"""


@pytest.mark.parametrize(
    ("released", "current"),
    [
        (SOLVE, SOLVE),
        (SOLVE, "(problem, backend='auto', *, tol=None, **options)"),
        (SOLVE, "(problem, backend='native', seed=0, *, repeats=1, tol=None, **rest)"),
        (SOLVE, "(problem=None, backend='native', tol=None, **options)"),
        ("(path)", "(path, *more)"),
        ({"OPTIMAL": "optimal"}, {"UNBOUNDED": "unbounded", "OPTIMAL": "optimal"}),
        ({"certificate": None}, {"certificate": {"confidence": None}}),
        (["t", "gap"], ["t", "objective", "gap"]),
    ],
)
def test_additions_pass(released, current):
    assert breaks(released, current) == []


@pytest.mark.parametrize(
    ("released", "current"),
    [
        (SOLVE, "(backend='native', problem=None, *, tol=None, **options)"),
        (SOLVE, "(program, backend='native', *, tol=None, **options)"),
        (SOLVE, "(problem, seed=0, backend='native', *, tol=None, **options)"),
        (SOLVE, "(problem, *, backend='native', tol=None, **options)"),
        (SOLVE, "(problem, /, backend='native', *, tol=None, **options)"),
        (SOLVE, "(problem, backend='scs', *, tol=None, **options)"),
        (SOLVE, "(problem, backend, *, tol=None, **options)"),
        (SOLVE, "(problem, backend='native', **options)"),
        (SOLVE, "(problem, backend='native', *, tol=None)"),
        (SOLVE, "(problem, backend='native', *, seed, tol=None, **options)"),
        ("(*parts)", "(first=None, *parts)"),
        ("()", "attribute"),
        ({"OPTIMAL": "optimal"}, {"OPTIMAL": "solved"}),
        ({"certificate": {"confidence": None}}, {"certificate": {}}),
        ({"certificate": {"confidence": None}}, {"certificate": None}),
        ({"status": 3}, {"status": 1}),
        (["t", "gap"], ["gap", "t"]),
        (["t", "gap"], ["t"]),
    ],
)
def test_removals_and_reorderings_fail(released, current):
    assert len(breaks(released, current)) == 1


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("MODEL DATA", "{MODEL} {DATA}", True),
        ("DATA", "DATA...", True),
        ("standard|none", "standard|quantile|none", True),
        ("Options:", "Options:\n  --tune  Tune.", True),
        ("MODEL DATA", "DATA MODEL", False),
        ("standard|none", "standard|quantile", False),
        ("-o, ", "", False),
        (" FILE", "", False),
        (" / --no-header", "", False),
    ],
)
def test_changes_to_a_command(old, new, kept):
    assert (breaks(usage(HELP), usage(HELP.replace(old, new))) == []) == kept
