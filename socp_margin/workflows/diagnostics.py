"""The further solves and refits that explain a table's fit. Its report draws them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from socp_margin.errors import SolverError
from socp_margin.estimators.encoder import ColumnEncoder
from socp_margin.estimators.fitted import sign_of
from socp_margin.estimators.training import Trained, Trainer
from socp_margin.margin.frontier import Frontier
from socp_margin.margin.problem import MarginProblem, problem_for
from socp_margin.margin.solution import Solution
from socp_margin.metrics.held_out import HeldOut
from socp_margin.solving import solve
from socp_margin.workflows.cross_validation import cross_validate
from socp_margin.workflows.fit import TableFit
from socp_margin.workflows.importance import Importance, permutation_importance

# The most rows of each class to use. A picture with more dots than this shows nothing more.
_SAMPLE_SIZES = (1500, 1500)
# The usual number of folds, because the user's own may have been 0.
_FOLDS = 5


@dataclass(frozen=True)
class RowSample:
    """Some training rows, as they are in the file and as the classifier saw them."""

    X: Any
    encoded: Any
    y: Any


@dataclass
class Diagnostics:
    """What was found out about a fit. Whatever does not apply to its outcome is None.

    Attributes
    ----------
    frontier
        The rates that the moments allow. Subgroups have no such curve.
    requested
        The problem whose rates are to be marked on the frontier, if both are known.
    conflict
        The solution that shows the conflict between subgroups.
    attainable
        After a refusal, the held-out scores of a classifier whose rates were left open.
    importance
        The AUC that each column's shuffling loses, and the held-out rows it was measured on.
    training_scores
        The scores of the ``sample``, if no rows were held out.
    """

    frontier: Frontier | None = None
    requested: MarginProblem | None = None
    conflict: Solution | None = None
    attainable: HeldOut | None = None
    importance: Importance | None = None
    sample: RowSample | None = None
    training_scores: HeldOut | None = None


def diagnose(fit: TableFit) -> Diagnostics:
    """Examine a fit that has been run, whether or not it gave a classifier."""
    found = Diagnostics()
    is_worst_case = fit.confidence is None and not fit.kernels
    if fit.conflict is not None:
        found.conflict = solve(fit.conflict.problem)
    # The moments do not explain the refusal of rates that are measured.
    elif fit.data.subgroup is None and (is_worst_case or fit.trained is not None):
        _add_frontier(found, fit, is_worst_case)
    if fit.trained is None:
        found.attainable = _attainable_scores(fit)
        return found
    # A sparse table has no schema. Among so many columns, no single one moves the AUC.
    if fit.data.schema:
        found.importance = permutation_importance(fit.trained, fit.data.rows)
    _add_sample(found, fit, fit.trained, is_worst_case)
    return found


def _add_frontier(found: Diagnostics, fit: TableFit, is_worst_case: bool) -> None:
    # Signs rule out some of the rates that the moments allow, and have no curve of their own.
    if fit.signs:
        return
    asked = fit.classifier
    classes = fit.solution.problem.classes if fit.solution else fit.classes()
    if asked.max_features is not None:
        # Only the frontier of the chosen columns says what this model can reach.
        if fit.solution is None:
            return
        classes = classes.restricted(np.flatnonzero(fit.solution.w))
    if not classes.has_frontier:
        return
    found.frontier = Frontier(classes, asked.bound)
    if not is_worst_case:
        return
    rates: Any = asked if fit.solution is None else fit.solution.problem
    if rates.max_fnr is not None and rates.max_fpr is not None:
        found.requested = problem_for(classes, rates.max_fnr, rates.max_fpr, asked.bound)


def _attainable_scores(fit: TableFit) -> HeldOut | None:
    if fit.tuning is not None:
        return fit.tuning.held
    rows = replace(fit.data.rows, subgroups=None).at_most(_SAMPLE_SIZES)
    folds = min(_FOLDS, *rows.counts)
    if isinstance(fit.error, SolverError) or folds < 2:
        return None
    classifier = clone(fit.classifier).set_params(max_fnr=None, max_fpr=None)
    trainer = Trainer(ColumnEncoder(fit.scale, fit.data.roles.impute), classifier)
    _, held = cross_validate(trainer, rows, folds, summaries=None, advance=lambda _: None)
    return held


def _add_sample(found: Diagnostics, fit: TableFit, trained: Trained, is_worst_case: bool) -> None:
    rows = fit.data.rows
    X, positive = rows.at_most(_SAMPLE_SIZES).whole()
    # Only the worst case has ellipsoids to draw the encoded rows among.
    encoded = None
    if is_worst_case:
        encoded = X if trained.encoder is None else trained.encoder.transform(X)
    found.sample = RowSample(X=X, encoded=encoded, y=rows.y(positive))
    if fit.held is None:
        scores = sign_of(fit.model) * fit.model.decision_function(X)
        found.training_scores = HeldOut(scores[positive], scores[~positive])
