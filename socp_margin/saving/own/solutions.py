"""A ``Solution`` is saved as the classifier that predicts alike."""

import numpy as np

from socp_margin.data.labels import Side
from socp_margin.errors import InputError
from socp_margin.estimators.inputs import sorted_classes
from socp_margin.estimators.margin import MarginClassifier, adopt_solution
from socp_margin.margin.outcome import keeps_its_rates
from socp_margin.margin.solution import Solution, explain
from socp_margin.notes import Message


def classifier_of(solution: Solution) -> MarginClassifier:
    """The estimator that predicts as a solution does, with its problem's settings."""
    problem = solution.problem
    classes, conditions = problem.classes, problem.conditions
    if not keeps_its_rates(solution):
        raise InputError(Message("This classifier breaks its rates. {why}", why=explain(solution)))
    positive_amount, negative_amount = classes.shrinkage
    # Only the automatic estimate gives each class an amount of its own.
    shrinkage = (positive_amount or None) if positive_amount == negative_amount else "auto"
    model = MarginClassifier(
        problem.max_fnr,
        problem.max_fpr,
        bound=problem.bound,
        shrinkage=shrinkage,
        pos_label=classes.labels[Side.POSITIVE],
        l1_ratio=conditions.l1_ratio,
        signs=conditions.signs,
        mean_radius=conditions.mean_radius,
        max_features=conditions.max_features,
    )
    model.n_features_in_ = problem.n_features
    if (features := classes.features) is not None:
        model.n_features_in_ = features.shape[1]
        kernel = features.kernel
        model.set_params(
            kernel=kernel.kind, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0
        )
    if classes.columns:
        model.feature_names_in_ = np.array(classes.columns, dtype=object)
    model.classes_ = sorted_classes(list(classes.labels))
    adopt_solution(model, solution)
    return model
