"""Decide whether a description of today's interface keeps all that a released one promised."""

import inspect
from inspect import Parameter

_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
# "auto" runs native on every problem that native took, so callers see no change.
_SAME_DEFAULTS = [("backend", "native", "auto")]


def breaks(released, current, place=""):
    """A sentence for each promise that is broken.

    A dict may gain keys, a list may gain items but keeps its order, and a signature, which is a
    string in brackets, must take every call that it took. None promises only that it exists.
    """
    if isinstance(released, dict) and isinstance(current, dict):
        return [
            fault
            for key, value in released.items()
            for fault in (
                breaks(value, current[key], f"{place} {key}".strip())
                if key in current
                else [f"{place} {key} is gone".strip()]
            )
        ]
    if isinstance(released, list) and isinstance(current, list):
        kept = [item for item in current if item in released] == released
    elif _is_signature(released) and _is_signature(current):
        kept = _takes_every_call(_parameters(released), _parameters(current))
    else:
        kept = released is None or released == current
    return [] if kept else [f"{place} was {released} and is {current}"]


def _is_signature(value):
    return isinstance(value, str) and value.startswith("(")


def _parameters(signature):
    return inspect.signature(eval(f"lambda {signature[1:-1]}: None")).parameters


def _takes_every_call(old, new):
    named = [name for name, each in old.items() if each.kind not in _VARIADIC]
    if [name for name in new if name in named] != named:
        return False
    before, after = ([p.name for p in ps.values() if p.kind in _BY_POSITION] for ps in (old, new))
    old_kinds, new_kinds = ({p.kind for p in ps.values()} & set(_VARIADIC) for ps in (old, new))
    if Parameter.VAR_POSITIONAL not in old_kinds:
        after = after[: len(before)]
    added = [p for name, p in new.items() if name not in named and p.kind not in _VARIADIC]
    return (
        before == after
        and old_kinds <= new_kinds
        and all(each.default is not each.empty for each in added)
        and all(_same_argument(old[name], new[name]) for name in named)
    )


def _same_argument(old, new):
    if old.kind in _BY_NAME and new.kind not in _BY_NAME:
        return False
    return (
        old.default in (old.empty, new.default)
        or (old.name, old.default, new.default) in _SAME_DEFAULTS
    )
