"""A solution's status in a sentence, with the remedy if one is needed."""

from socp_margin.conic.status import Status
from socp_margin.margin import loosening
from socp_margin.margin.feasible import FeasibleRates, way_out
from socp_margin.margin.problem import classes_of, conditions_of
from socp_margin.margin.rates import in_words
from socp_margin.margin.solution import Solution, keeps_its_rates, plane_of


def message(solution: Solution, error: float) -> str:
    """The sentence. ``error`` is how far rounding moves a kernel's scores."""
    problem = solution.problem
    classes, conditions = classes_of(problem), conditions_of(problem)
    rates = in_words(problem.max_fnr, problem.max_fpr)
    if solution.status == Status.OPTIMAL:
        best = "The objective is the least" if conditions.l1_ratio else "The margin is the widest"
        return f"{best} at {rates}, verified to a gap of {solution.gap:.0e}."
    if solution.status == Status.INFEASIBLE:
        refusal = f"No classifier meets {rates} for these moments."
        if classes.subgroups or not conditions.for_feasibility.geometric:
            return f"{refusal} {loosening.advice(problem)}"
        instead = way_out(problem.max_fnr, problem.max_fpr, classes.labels[0])
        if not classes.has_frontier:
            return f"{refusal} {instead}"
        region = FeasibleRates(classes, problem.bound, conditions.mean_radius)
        return f"{refusal} {region.advice(problem.max_fnr, problem.max_fpr)} {instead}"
    if solution.status == Status.FEASIBLE:
        return f"The classifier meets {rates} for these moments. Its margin may not be the widest."
    if plane_of(solution) and solution.gap is None:
        if keeps_its_rates(solution):
            return (
                f"The model's result meets {rates}, but breaks a sign or an added block. Give the "
                "model all the constraints, or tighten the solver's tolerances."
            )
        return (
            f"The model's result misses the constraints for {rates} by {solution.violation:.1e}. "
            "Tighten the solver's tolerances, or use another solver."
        )
    if error > 1e-6:
        outcome = (
            "meets the rates, but its margin is not verified" if plane_of(solution) else "is lost"
        )
        return (
            f"The kernel matrix is so nearly singular that rounding moves the scores by "
            f"{error:.1g}, where the margin is 1. The classifier {outcome}. Use "
            "shrinkage='auto', or looser rates, or for rbf a larger gamma."
        )
    lower, upper = solution.distance_bounds
    remedy = {
        Status.INACCURATE: "Loosen tol or try another backend.",
        Status.LIMIT: "Raise max_iter or time_limit, or try another backend.",
        Status.FAILED: "Try another backend.",
    }[solution.status]
    if not classes.has_frontier:
        remedy = "Without shrinkage, so many sparse columns are nearly singular. Use shrinkage=0.5."
    return (
        f"{solution.backend} stopped without a verified answer ({solution.solver_status}). "
        f"The widest margin lies between {lower:.9g} and {upper:.9g}. {remedy}"
    )
