"""A fit's answer in words: what is promised, how far that goes, and what to do next."""

from collections.abc import Iterator

from socp_margin._util.numbers import at_most, counted
from socp_margin._util.text import some_of
from socp_margin.margin.problem import classes_of
from socp_margin.metrics.held_out import guessing_warning
from socp_margin.report.outcome import ERRORS, FitReport
from socp_margin.report.wording import in_people, sentence

_SCOPES = {
    "chebyshev": "any distribution",
    "unimodal": "any distribution with unimodal scores",
    "gaussian": "any distribution with normal scores",
}


def verdict(fit: FitReport) -> str:
    """The outcome, in people."""
    if fit.solution is None:
        return fit.refusal
    claims = "; ".join(_claim(fit, side) for side in (0, 1))
    if fit.subgroup is not None:
        claims = _for_subgroups(fit)
    new = f"{'for a new subject' if fit.group else 'on new rows'} from the same source"
    if fit.certificate is not None:
        confidence = f"{100 * fit.certificate.confidence:.12g}%"
        return f"{sentence(claims)} This is certified with {confidence} confidence, {new}."
    if fit.promise == "cross-validated":
        return f"{sentence(claims)} This is cross-validated: it holds approximately, {new}."
    problem = fit.solution.problem
    moments = "shrunk " * any(classes_of(problem).shrinkage) + "means and covariances"
    return (
        f"{sentence(claims)} This is the worst case, for {_SCOPES[problem.bound]} that has these "
        f"rows' {moments}{'' if fit.kernel == 'linear' else ' under the kernel'}."
    )


def is_good(fit: FitReport) -> bool:
    """Whether there is a classifier, and the held-out rows say nothing against it."""
    guessing = fit.errors and guessing_warning(*(errors / rows for errors, rows in fit.errors))
    return fit.solution is not None and not (_contradictions(fit) or guessing)


def remarks(fit: FitReport) -> Iterator[str]:
    """The verdict's limits, and the next step. A command to paste has a line of its own."""
    if fit.solution is None:
        if fit.status == "not certified" and not fit.tuned and fit.subgroup is not None:
            yield "With --tune, the classifier may separate the classes better."
        elif fit.status == "not certified" and not fit.tuned:
            yield (
                "A tuned classifier may separate the classes better, and --tune without "
                "--confidence holds out no rows, for an approximate promise."
            )
    elif fit.promise == "certified":
        if None in fit.asked and fit.subgroup is not None:
            yield "The subgroups' bounds hold together, and the other rate's holds on its own."
        elif None in fit.asked:
            yield "Each of the two bounds holds with that confidence on its own."
    elif fit.promise == "cross-validated":
        if fit.asked == (None, None):
            yield "The threshold balances the two errors. To bound the misses, add --max-fnr."
        else:
            yield "For an exact promise, from rows that are held out, add --confidence 95%."
    elif found := _contradictions(fit):
        yield (
            f"Warning: cross-validation contradicts the worst case, with {found}. New rows have "
            f"other moments than these. For rates that hold on them, run:\n  {fit.tune_command}"
        )
    else:
        if fit.errors:
            yield f"In cross-validation: {'; '.join(_measured(fit, side) for side in (0, 1))}."
        tune = "--tune (approximate) or " * (fit.subgroup is None)
        yield (
            f"New rows have other moments. For rates that hold on them, fit with {tune}"
            "--confidence 95% (exact)."
        )


def _contradictions(fit: FitReport) -> str:
    """The cross-validated rates that are above the worst case, in words."""
    found = [(side, fit.errors[side], "") for side in fit.contradicted]
    found += [
        (each.side, (each.errors or 0, each.tested or 0), f" in {each.subgroup!r}")
        for each in fit.contradicted_subgroups
    ]
    words = [
        f"{counted(*errors)} {ERRORS[side]}{where} against at most {at_most(fit.bounds[side] or 0)}"
        for side, errors, where in found
    ]
    return some_of(words, " and " if len(words) == 2 else ", ")


def _for_subgroups(fit: FitReport) -> str:
    """The two claims. A certificate bounds a rate that was not asked for only over all rows."""
    each = [fit.certificate is None or rate is not None for rate in fit.asked]
    if all(each):
        return f"for every {fit.subgroup!r}: {_claim(fit, 0)}; {_claim(fit, 1)}"
    scopes = (f"for every {fit.subgroup!r}" if own else "over all rows" for own in each)
    return "; ".join(f"{scope}, {_claim(fit, side)}" for side, scope in enumerate(scopes))


def _claim(fit: FitReport, side: int) -> str:
    if (bound := fit.bounds[side]) is not None:
        return in_people(bound, side, fit.labels)
    return _measured(fit, side)


def _measured(fit: FitReport, side: int) -> str:
    errors, rows = fit.errors[side]
    return in_people(errors / rows, side, fit.labels, bound=False)
