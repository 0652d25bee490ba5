"""A solution's status in a sentence. Advice on rates that cannot be met is in ``advice``."""

from socp_margin.conic.status import Status
from socp_margin.margin.outcome import Outcome, keeps_its_rates, largest_violation
from socp_margin.margin.problem import MarginProblem
from socp_margin.margin.refusal import Rates
from socp_margin.notes import Message, Phrase, Setting

# If rounding moves a kernel's scores by more than this, it is why the answer was not verified.
_NOTICEABLE_ROUNDING = 1e-6

_REMEDIES = {
    Status.INACCURATE: Message("Loosen {tol} or try another backend.", tol=Setting("tol")),
    Status.LIMIT: Message(
        "Raise {max_iter} or {time_limit}, or try another backend.",
        max_iter=Setting("max_iter"),
        time_limit=Setting("time_limit"),
    ),
    Status.FAILED: Message("Try another backend."),
}


def describe(outcome: Outcome) -> Message:
    """Any status but infeasible and unverified, in a sentence."""
    problem = outcome.problem
    rates = Rates(problem.max_fnr, problem.max_fpr)
    if outcome.status == Status.OPTIMAL:
        sparse = problem.conditions.l1_ratio > 0
        return Message(
            "{best} at {rates}{limit}, verified to a gap of {gap:.0e}.",
            limit=_with_limit(problem),
            best="The objective is the least" if sparse else "The margin is the widest",
            rates=rates,
            gap=outcome.certificate.gap,
        )
    if outcome.status == Status.FEASIBLE and outcome.claim is not None:
        return _describe_claim(outcome, rates)
    if outcome.status == Status.LIMIT and problem.conditions.has_integers:
        return _describe_search(outcome, rates)
    if outcome.status == Status.FEASIBLE:
        return Message(
            "The classifier meets {rates} for these moments. Its margin may not be the widest.",
            rates=rates,
        )
    # Only the result of a user's own model has a plane without bounds.
    if outcome.plane is not None and outcome.certificate.u is None:
        return _describe_embedded(outcome, rates)
    if outcome.certificate.score_error > _NOTICEABLE_ROUNDING:
        kept = "meets the rates, but its margin is not verified"
        return Message(
            "The kernel matrix is so nearly singular that rounding moves the scores by "
            "{error:.1g}, where the margin is 1. The classifier {fate}. Use {shrinkage}, or "
            "looser rates, or for rbf a larger {gamma}.",
            error=outcome.certificate.score_error,
            fate="is lost" if outcome.plane is None else kept,
            shrinkage=Setting("shrinkage", "auto"),
            gamma=Setting("gamma"),
        )
    remedy = _REMEDIES[outcome.status]
    if not problem.classes.has_frontier:
        remedy = Message(
            "Without shrinkage, so many sparse columns are nearly singular. Use {shrinkage}.",
            shrinkage=Setting("shrinkage", 0.5),
        )
    lower, upper = outcome.certificate.bounds
    return Message(
        "{backend} stopped without a verified answer ({solver_status}). The widest margin lies "
        "between {lower:.9g} and {upper:.9g}. {remedy}",
        backend=outcome.backend,
        solver_status=outcome.solver_status,
        lower=lower,
        upper=upper,
        remedy=remedy,
    )


def _with_limit(problem: MarginProblem) -> Phrase | str:
    count = problem.conditions.max_features
    return Message(" with {limit}", limit=Setting("max_features", count)) if count else ""


def _describe_claim(outcome: Outcome, rates: Rates) -> Message:
    """An integer solver's classifier, with what is verified kept apart from what is claimed."""
    if outcome.claim == "optimal":
        said = "says that it is the best, which is not verified"
    else:
        said = "stopped at a limit" if outcome.claim == "limit" else "did not find it the best"
        if outcome.bound is not None:
            said += f", and says that no objective is below {outcome.bound:.6g}"
        assert outcome.plane is not None
        said += f". This one's is {outcome.problem.conditions.objective(outcome.plane.w):.6g}"
    return Message(
        "The classifier meets {rates}{limit}. {backend} {said}.",
        rates=rates,
        limit=_with_limit(outcome.problem),
        backend=outcome.backend,
        said=said,
    )


def _describe_search(outcome: Outcome, rates: Rates) -> Message:
    """A search among integers that ran out of nodes or time."""
    found = "It found no classifier that meets {rates}{limit}, but there may be one."
    if outcome.plane is not None:
        found = "Its classifier meets {rates}{limit}, and is verified to a gap of {gap:.2g}."
    return Message(
        "{backend} stopped its search early ({solver_status}). " + found + " {remedy}",
        backend=outcome.backend,
        solver_status=outcome.solver_status,
        rates=rates,
        limit=_with_limit(outcome.problem),
        gap=outcome.certificate.gap,
        remedy=_REMEDIES[Status.LIMIT],
    )


def _describe_embedded(outcome: Outcome, rates: Rates) -> Message:
    if keeps_its_rates(outcome):
        return Message(
            "The model's result meets {rates}, but breaks a side condition. Give the "
            "model all the constraints, or tighten the solver's tolerances.",
            rates=rates,
        )
    return Message(
        "The model's result misses the constraints for {rates} by {violation:.1e}. Tighten the "
        "solver's tolerances, or use another solver.",
        rates=rates,
        violation=largest_violation(outcome),
    )
