"""Estimates of the true outcomes behind noisy measurements, from a separate model for each goal."""

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.arrays import FloatArray
from labeler.core.evidence import Prediction
from labeler.core.models.features import MAX_FEATURE_COUNT
from labeler.core.models.forecasts import estimate_noise_free_outcomes
from labeler.core.models.goal_model import GoalMeasurements, GoalModel, select_training_indices
from labeler.core.scalarization import clip_to_limits, is_within_limits

# Every answer waits for the estimates, whose cost is about label count * training size * input count.
MAX_ESTIMATION_COST = 4_000_000
# The bounds on the training size that the cost limit implies.
MIN_TRAINING_SIZE = 24
MAX_TRAINING_SIZE = 200


def fit_noisy_goal_models(problem: Problem) -> dict[int, GoalModel]:
    """Return a model of each noisy goal that has enough measurements, by goal index."""
    evidence = problem.evidence
    input_count = min(len(problem.space.varying_columns), MAX_FEATURE_COUNT)
    noisy_goal_indices = [
        goal_index
        for goal_index in range(len(evidence.goals))
        if GoalMeasurements.from_evidence(evidence, goal_index).is_noisy
    ]
    cost_per_row = max(len(noisy_goal_indices) * len(evidence.rows) * (input_count + 10), 1)
    training_size = int(np.clip(MAX_ESTIMATION_COST // cost_per_row, MIN_TRAINING_SIZE, MAX_TRAINING_SIZE))
    return {
        goal_index: GoalModel(problem.space, evidence, goal_index, training_size)
        for goal_index in noisy_goal_indices
        if len(select_training_indices(evidence, goal_index))
    }


def estimate_noisy_goals(problem: Problem) -> dict[int, Prediction]:
    """Return the estimates of each noisy goal for the evidence's rows, by goal index.

    A row with a penalty, or with no measurement of the goal, has NaN.
    """
    estimates = {}
    for goal_index, model in problem.get_or_compute(fit_noisy_goal_models).items():
        prediction_fields = np.full((4, len(problem.evidence.rows)), np.nan)
        prediction_fields[:, model.evidence_indices] = estimate_noise_free_outcomes(model)
        estimates[goal_index] = Prediction(*prediction_fields)
    return estimates


def get_estimated_outcomes(problem: Problem) -> FloatArray:
    """Return the evidence's outcomes, with each noisy mean replaced by its estimate."""
    outcomes = problem.evidence.outcomes.copy()
    for goal_index, estimate in problem.get_or_compute(estimate_noisy_goals).items():
        np.copyto(outcomes[:, goal_index], estimate.value, where=~np.isnan(estimate.value))
    return outcomes


def get_outcomes_for_ranking(problem: Problem) -> FloatArray:
    """Return the outcomes that rows are ranked by, which replace each noisy mean with its estimate.

    If the measured mean is within the goal's limits, the estimate is clipped to them. Otherwise the mean is
    returned unchanged. An estimate therefore never changes whether a row satisfies a limit.
    """
    outcomes = get_estimated_outcomes(problem)
    for goal_index in problem.get_or_compute(estimate_noisy_goals):
        goal = problem.evidence.goals[goal_index]
        means = problem.evidence.outcomes[:, goal_index]
        is_within = is_within_limits([goal], means[:, np.newaxis])
        outcomes[:, goal_index] = np.where(is_within, clip_to_limits(goal, outcomes[:, goal_index]), means)
    return outcomes


def compute_limit_probabilities(problem: Problem) -> FloatArray:
    """Return, for each of the evidence's rows, the probability that its true outcomes satisfy every limit."""
    evidence = problem.evidence
    probabilities = np.ones(len(evidence.rows))
    for goal_index, goal in enumerate(evidence.goals):
        goal_probabilities = is_within_limits([goal], evidence.outcomes[:, [goal_index]]).astype(float)
        estimate = problem.get_or_compute(estimate_noisy_goals).get(goal_index)
        if estimate is not None and estimate.confidence is not None:
            np.copyto(goal_probabilities, estimate.confidence, where=~np.isnan(estimate.confidence))
        probabilities *= goal_probabilities
    return probabilities
