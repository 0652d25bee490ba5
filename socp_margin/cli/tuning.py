"""The flags that ``fit --tune`` replaces, and the way to it from a fit that is infeasible."""

import shlex
from collections.abc import Sequence

from socp_margin._util.numbers import at_most
from socp_margin.cli.options import ModelFlags
from socp_margin.margin.solution import Solution

_CHOSEN = ("scale", "shrinkage", "gamma", "degree", "coef0", "landmarks", "bound")


def chosen_flags(flags: ModelFlags, backend: str) -> list[str]:
    """The flags that were given, although tuning makes those choices."""
    given = [f"--{name}" for name in _CHOSEN if getattr(flags, name) != getattr(ModelFlags, name)]
    return given + ["--backend"] * (backend.lower() not in ("auto", "native"))


def for_subgroups(flags: ModelFlags, solution: Solution | None) -> list[str]:
    """What --tune needs beside --subgroup: a confidence, and a rate to certify."""
    if solution is None or flags.max_fnr or flags.max_fpr:
        return ["--confidence", "95%"]
    return ["--max-fnr", at_most(solution.problem.max_fnr), "--confidence", "95%"]


def command(arguments: Sequence[str], more: Sequence[str] = ()) -> str:
    """The same ``fit``, with --tune and without the flags that it would refuse or be limited by."""
    dropped = {f"--{name}" for name in (*_CHOSEN, "backend", "folds", "kernel")}
    kept, words = [], iter(arguments)
    for word in words:
        if word in dropped:
            next(words, None)
        elif word.partition("=")[0] not in dropped:
            kept.append(word)
    end = kept.index("--") if "--" in kept else len(kept)
    return shlex.join(["socp-margin", *kept[:end], "--tune", *more, *kept[end:]])
