"""Selection of a labelled row to replicate, by the knowledge gradient (Frazier, Powell and Dayanik, 2009)."""

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.aims.estimates import (
    fit_noisy_goal_models,
    get_estimated_outcomes,
    get_outcomes_for_ranking,
)
from labeler.core.aims.incumbent import find_incumbent, get_allowed_mask
from labeler.core.aims.surrogate import SCALE_INFLATION
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Query
from labeler.core.models.goal_model import GoalModel, compute_log_probability_within_limits
from labeler.core.scalarization import (
    compute_distance_ignoring_limits,
    compute_distance_to_ideal,
    compute_goal_scales,
    find_inliers,
    is_within_limits,
)

# The number of best rows that are considered for a replicate.
CONTENDER_COUNT = 16
# The number of Monte Carlo draws of a replicate's result.
DRAW_COUNT = 64
# One measurement seldom changes the incumbent, so a row is valued as if it were to get this many.
LOOKAHEAD_MEASUREMENT_COUNT = 3.0
# Replicates are due throughout this final fraction of the budget.
FINAL_BUDGET_FRACTION = 0.36
# Before that, one label in `REPLICATION_PERIOD` is a replicate, once `MIN_LABEL_COUNT` rows are labelled.
REPLICATION_PERIOD = 8
MIN_LABEL_COUNT = 30
# The gain that a replicate must exceed, as a fraction of the scores' standard deviation.
MIN_KNOWLEDGE_GRADIENT = 0.002


def select_replicate(problem: Problem) -> Query | None:
    """Return a replicate if one is due and could change the incumbent, or if no candidate is left.

    A leading row whose only measurement conflicts with its estimate about a limit is replicated at once.
    """
    has_candidates = problem.is_candidate.any()
    is_due = not has_candidates or _is_replicate_due(problem)
    for row, measurement_count in problem.get_or_compute(_find_top_rows_with_limit_conflict):
        if (is_due or measurement_count == 1) and problem.repeatable(np.array([row]))[0]:
            return Query(row, "Measured before: another reading could show if it keeps the limits")
    if not is_due:
        return None
    rows, gains = problem.get_or_compute(_compute_knowledge_gradients)
    gains = gains * problem.repeatable(rows)
    if gains.max(initial=0.0) > MIN_KNOWLEDGE_GRADIENT:
        return Query(int(rows[gains.argmax()]), "Measured before: another reading could change the winner")
    repeatable_rows = problem.ranking[problem.repeatable(problem.ranking)]
    if has_candidates or not len(repeatable_rows):
        return None
    row = _select_row_by_rank_weighted_count(problem, repeatable_rows)
    return Query(row, "Measured before: another reading makes its estimate surer")


def _is_replicate_due(problem: Problem) -> bool:
    """Return whether the schedule allows a replicate as the next question."""
    request = problem.request
    committed_budget = request.spent_budget + len(problem.pending)
    if 0 < request.budget - committed_budget <= FINAL_BUDGET_FRACTION * request.budget:
        return True
    is_end_of_period = committed_budget % REPLICATION_PERIOD == REPLICATION_PERIOD - 1
    return len(problem.feasible_rows) >= MIN_LABEL_COUNT and is_end_of_period


def _find_top_rows_with_limit_conflict(problem: Problem) -> list[tuple[int, int]]:
    """Return `(row, measurement_count)` for each leading row whose mean and estimate disagree about a limit.

    The leading rows are the best row by the estimates alone, and the incumbent.
    """
    evidence = problem.evidence
    is_allowed = get_allowed_mask(problem, evidence.rows)
    estimates = get_estimated_outcomes(problem)
    is_estimate_within = is_within_limits(evidence.goals, estimates)
    has_conflict = is_estimate_within != is_within_limits(evidence.goals, evidence.outcomes)
    if not (has_conflict & is_allowed).any():
        return []
    estimated_scores = np.where(is_allowed, compute_distance_to_ideal(evidence.goals, estimates), np.inf)
    indices = [estimated_scores.argmin(), *np.flatnonzero(evidence.rows == find_incumbent(problem))]
    counts = _count_measurements(problem)
    return [(int(evidence.rows[index]), int(counts[index])) for index in indices if has_conflict[index]]


def _count_measurements(problem: Problem) -> FloatArray:
    """Return the number of measurements of each of the evidence's rows."""
    evidence = problem.evidence
    return np.ones(len(evidence.rows)) if evidence.counts is None else np.fmax.reduce(evidence.counts, axis=1)


def _select_row_by_rank_weighted_count(problem: Problem, ranked_rows: IntArray) -> int:
    """Return the row with the lowest product of measurement count and 1-based rank in `ranked_rows`.

    Over many replicates, the row of rank k is therefore measured about 1/k times as often as the best row.
    """
    measured_rows = problem.evidence.rows
    order = np.argsort(measured_rows)
    counts = _count_measurements(problem)[order[np.searchsorted(measured_rows[order], ranked_rows)]]
    return int(ranked_rows[np.argmin(counts * np.arange(1, len(ranked_rows) + 1))])


def _compute_knowledge_gradients(problem: Problem) -> tuple[IntArray, FloatArray]:
    """Return the rows to consider for a replicate, and the expected gain from replicating each.

    A gain is the improvement of the incumbent, in standard deviations of the distances to the ideal point.
    """
    models = problem.get_or_compute(fit_noisy_goal_models)
    if not models:
        return np.arange(0), np.zeros(0)
    goals = problem.evidence.goals
    outcomes = get_outcomes_for_ranking(problem)
    scales = compute_goal_scales(goals, outcomes[find_inliers(goals, outcomes)])
    scales = [(mean, SCALE_INFLATION * deviation) for mean, deviation in scales]
    distances = compute_distance_ignoring_limits(goals, outcomes.T, scales)
    indices = _select_replicate_candidate_indices(problem, distances)
    if not len(indices):
        return np.arange(0), np.zeros(0)

    # The axes are the replicated row, the draw of its measurement, and the evaluated row.
    shape = len(indices), DRAW_COUNT, len(indices)
    future_outcomes = np.empty((len(goals), *shape))
    feasibility = np.ones(shape)
    for goal_index, goal in enumerate(goals):
        if goal_index in models:
            rng = problem.create_rng("readings", goal_index)
            estimates, limit_probabilities = _simulate_estimates_after_replication(
                models[goal_index], indices, rng
            )
            future_outcomes[goal_index] = estimates
            feasibility *= limit_probabilities
        else:
            future_outcomes[goal_index] = outcomes[indices, goal_index]
            feasibility *= is_within_limits([goal], outcomes[indices, goal_index, np.newaxis])

    deviation = float(distances.std()) or 1.0
    future_distances = compute_distance_ignoring_limits(goals, future_outcomes, scales)
    utilities = feasibility * (distances.max() + deviation - future_distances)
    gains = utilities.max(axis=2).mean(axis=1) - utilities.mean(axis=1).max(axis=1)
    return problem.evidence.rows[indices], gains / deviation


def _select_replicate_candidate_indices(problem: Problem, distances: FloatArray) -> IntArray:
    """Return the indices into `evidence.rows` of the rows to consider for a replicate.

    They are the best allowed rows, and a few whose means violate a limit but whose true outcomes satisfy the
    limits with a probability above 5%. Each must be covered by the model of every noisy goal.

    `distances` has the distance to ideal of each of the evidence's rows, ignoring limits.
    """
    models = problem.get_or_compute(fit_noisy_goal_models).values()
    modeled_indices = np.concatenate([model.evidence_indices for model in models])
    model_counts = np.bincount(modeled_indices, minlength=len(distances))
    log_feasibility = np.zeros(len(distances))
    for model in models:
        means, variances = model.latent_moments
        log_feasibility[model.evidence_indices] += compute_log_probability_within_limits(
            model.goal, model.warp, means, np.sqrt(variances)
        )
    order = np.argsort(problem.scores[: len(distances)], kind="stable")
    order = order[model_counts[order] == len(models)]
    order = order[get_allowed_mask(problem, problem.evidence.rows[order])]
    is_outside = ~is_within_limits(problem.evidence.goals, problem.evidence.outcomes[order])
    borderline_indices = order[is_outside & (log_feasibility[order] > np.log(0.05))]
    borderline_indices = borderline_indices[np.argsort(distances[borderline_indices])]
    return np.union1d(order[:CONTENDER_COUNT], borderline_indices[: CONTENDER_COUNT // 4])


def _simulate_estimates_after_replication(
    model: GoalModel, evidence_indices: IntArray, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Simulate replicating each row of `evidence_indices`, and return `(estimates, limit_probabilities)`.

    These are the updated outcome estimates of all those rows, and the probabilities that their true outcomes
    are within the limits of `model.goal`. Both have the shape (replicated row, draw, evaluated row).
    """
    order = np.argsort(model.evidence_indices)
    training_indices = order[np.searchsorted(model.evidence_indices[order], evidence_indices)]
    covariances = model.compute_latent_covariance(training_indices)
    variances = covariances.diagonal()
    # Antithetic draws, scaled to unit variance.
    draws = rng.normal(size=DRAW_COUNT // 2)
    draws = np.append(draws, -draws) / np.sqrt(np.mean(draws**2))
    noise_variance = model.posterior.measurement_variance / LOOKAHEAD_MEASUREMENT_COUNT
    shifts = (covariances / np.sqrt(variances + noise_variance)[:, np.newaxis])[:, np.newaxis]
    means = model.latent_moments[0][training_indices] + shifts * draws[:, np.newaxis]
    deviations = np.sqrt(np.maximum(variances - shifts**2, 1e-12))
    limit_probabilities = np.exp(
        compute_log_probability_within_limits(model.goal, model.warp, means, deviations)
    )
    return model.warp.invert_targets(means), limit_probabilities
