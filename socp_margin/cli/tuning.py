"""The flags that ``fit --tune`` replaces, and the way to it from a fit that is infeasible."""

import shlex
from collections.abc import Sequence

from socp_margin._util.numbers import at_most
from socp_margin.cli.options import ModelFlags
from socp_margin.errors import InputError
from socp_margin.margin.solution import Solution

_CHOSEN_BY_TUNING = ("shrinkage", "gamma", "degree", "coef0", "landmarks", "bound")


def check(
    flags: ModelFlags, *, backend: str, folds: int, subgroup: str | None, confidence: float | None
) -> None:
    """Refuse the flags that do not go with --tune."""
    if subgroup is not None and confidence is None:
        raise InputError(
            "--tune alone sets its threshold for all rows together, so it promises nothing for "
            "a subgroup. Add --confidence 95% to certify each subgroup's rate on held-out "
            "rows, or leave out --tune for each one's worst case."
        )
    defaults = ModelFlags()
    given = [name for name in _CHOSEN_BY_TUNING if getattr(flags, name) != getattr(defaults, name)]
    if backend.lower() not in ("auto", "native"):
        given.append("backend")
    if given:
        raise InputError(
            f"--tune chooses for itself what --{given[0]} sets. Leave one of them out."
        )
    if not folds:
        raise InputError("--tune needs cross-validation. Give --folds 2 or more.")


def to_certify(flags: ModelFlags, solution: Solution | None) -> list[str]:
    """The flags that make a fit certified: a confidence, and a rate to certify."""
    if solution is None or flags.max_fnr or flags.max_fpr:
        return ["--confidence", "95%"]
    return ["--max-fnr", at_most(solution.problem.max_fnr), "--confidence", "95%"]


def command(arguments: Sequence[str], more: Sequence[str]) -> str:
    """The same ``fit``, with ``more`` flags. If --tune is one, it drops those that --tune sets."""
    dropped = {f"--{name}" for name in (*_CHOSEN_BY_TUNING, "backend", "folds", "kernel")}
    if "--tune" not in more:
        dropped.clear()
    kept = []
    words = iter(arguments)
    for word in words:
        if word in dropped:
            next(words, None)  # The next word is the flag's value.
        elif word.partition("=")[0] not in dropped:
            kept.append(word)
    # After "--", a word would be read as a file's name.
    end = kept.index("--") if "--" in kept else len(kept)
    return shlex.join(["socp-margin", *kept[:end], *more, *kept[end:]])
