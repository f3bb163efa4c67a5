"""The stopping rule of the aim `best`, by the expected number of rows that improve on the incumbent."""

import numpy as np

from labeler.core.aims.base import Problem, StoppingAdvice
from labeler.core.aims.estimates import compute_limit_probabilities
from labeler.core.aims.gaussian_acquisition import compute_max_candidate_count, find_neighbors_by_ard_weight
from labeler.core.aims.surrogate import SCALE_INFLATION, Surrogate, fit_failure_model, get_success_mask
from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.models.normal import compute_log_cdf
from labeler.core.scalarization import compute_distance_ignoring_limits

# The posterior is not trusted with fewer labelled rows than this.
MIN_LABEL_COUNT = 20
# A row is clearly better if it improves on the incumbent by this fraction of its lead over an average row.
MIN_IMPROVEMENT_FRACTION = 0.02
# The limit on the expected number of such unlabelled rows. It is small because the model is overconfident.
MAX_BETTER_UNLABELLED_COUNT = 0.012
# The limit with the labelled rows included. It is higher because near ties among noisy rows cost little.
MAX_BETTER_TOTAL_COUNT = 0.2
# In a large table, the rule evaluates a random sample and the incumbent's neighbors.
MAX_SAMPLE_SIZE = 3000
NEIGHBOR_COUNT = 200
# The step sizes for perturbing the incumbent in an open space, as fractions of each input's range.
MIN_STEP_SIZE = 0.02
MAX_STEP_SIZE = 0.2


def evaluate_stopping_rule(problem: Problem) -> StoppingAdvice:
    """Return the advice on stopping for `problem`, which does not depend on the order of the labels."""
    label_count = int(problem.get_or_compute(get_success_mask).sum())
    has_candidates = bool(problem.is_candidate.any())
    if not has_candidates and not any(goal.is_noisy for goal in problem.evidence.goals):
        return StoppingAdvice("No row that could win is left to label, so you could stop.", can_stop=True)
    if label_count < (MIN_LABEL_COUNT if has_candidates else 2):
        return StoppingAdvice("It is too early to tell what is left to gain: more labels may still help.")
    model = Surrogate(problem, sort_by_row=True)
    if not model.allowed_mask.any():
        return StoppingAdvice("No labelled row is allowed now: more labels may still help.")
    if not model.eligible_mask.any():
        return StoppingAdvice("No row keeps the limits yet: more labels may still help.")
    incumbent_index = int(np.where(model.eligible_mask, model.scores, np.inf).argmin())
    threshold = model.scores[incumbent_index] - _compute_min_score_improvement(model)
    unlabelled_count = _estimate_better_unlabelled_count(problem, model, incumbent_index, threshold)
    if unlabelled_count > MAX_BETTER_UNLABELLED_COUNT or (has_candidates and not np.ptp(model.distances)):
        return StoppingAdvice("A clearly better row may be left: more labels may still help.")
    labelled_count = _estimate_better_labelled_count(problem, model, incumbent_index, threshold)
    if unlabelled_count + labelled_count > MAX_BETTER_TOTAL_COUNT:
        return StoppingAdvice(
            "The leading rows are too close to tell apart: measuring them again may still help."
        )
    return StoppingAdvice("A clearly better row is unlikely to be left, so you could stop.", can_stop=True)


def _compute_min_score_improvement(model: Surrogate) -> float:
    """Return the decrease in `model.scores` that makes a row clearly better than the incumbent.

    `MIN_IMPROVEMENT_FRACTION` is converted by the slope of the scores in the best third of the allowed rows.
    """
    scales = [(mean, deviation / SCALE_INFLATION) for mean, deviation in model.scales]
    regrets = compute_distance_ignoring_limits(model.goals, model.outcomes[model.allowed_mask].T, scales)
    regrets -= regrets.min()
    scores = np.sort(model.scores[model.allowed_mask])
    tercile_index = len(regrets) // 3
    mean_regret = float(np.average(regrets, weights=model.representation_weights[model.allowed_mask]))
    relative_regrets = np.sort(regrets) / (mean_regret or 1.0)
    # The two small terms keep ties from giving a slope of 0 / 0.
    score_difference = scores[tercile_index] - scores[0] + 0.02
    regret_difference = relative_regrets[tercile_index] + 0.005
    return float(MIN_IMPROVEMENT_FRACTION * score_difference / regret_difference)


def _estimate_better_unlabelled_count(
    problem: Problem, model: Surrogate, incumbent_index: int, threshold: float
) -> float:
    """Return the expected number of sampled candidates that are feasible and score below `threshold`."""
    rows = _sample_candidates(problem, model, incumbent_index)
    points = model.features.encode_rows(rows)
    # Perturbations cannot be checked against a restriction, and would enter the region that it excludes.
    if problem.space.is_open and model.allowed_mask.all():
        # The sample of an open space is too sparse to show what small steps could still gain.
        rows = np.append(rows, np.full(NEIGHBOR_COUNT, model.rows[incumbent_index]))
        points = np.hstack([points, _perturb_incumbent(model, incumbent_index)])
    means, deviations = model.posterior.predict(points)
    deviations = np.sqrt(deviations**2 + model.posterior.kernel.noise_variance)
    difference_deviations = np.sqrt(deviations**2 + model.variances[incumbent_index])
    log_probabilities = compute_log_cdf((threshold - means[0]) / difference_deviations)
    log_probabilities += model.compute_log_feasibility(rows, means, deviations)
    if failure_model := problem.get_or_compute(fit_failure_model):
        log_probabilities += failure_model.compute_log_success_probability(rows)
    return float(np.exp(log_probabilities).sum())


def _estimate_better_labelled_count(
    problem: Problem, model: Surrogate, incumbent_index: int, threshold: float
) -> float:
    """Return the expected number of labelled rows that truly score below `threshold`: 0 without noise."""
    deviations = np.sqrt(model.variances + model.variances[incumbent_index] + 1e-12)
    z_scores = (threshold - model.scores) / deviations
    probabilities: FloatArray = np.exp(compute_log_cdf(z_scores)) * model.allowed_mask
    # A replicate can bring a row within the limits.
    limit_probabilities = compute_limit_probabilities(problem)[model.label_indices]
    probabilities *= np.where(model.eligible_mask, 1.0, limit_probabilities)
    return float(np.delete(probabilities, incumbent_index).sum())


def _perturb_incumbent(model: Surrogate, incumbent_index: int) -> Float32Array:
    """Return `NEIGHBOR_COUNT` copies of the point at `incumbent_index`, with noise in the numeric inputs."""
    rng = np.random.default_rng(0)
    is_numeric = ~model.features.categorical_mask
    points = np.repeat(model.posterior.points[:, [incumbent_index]], NEIGHBOR_COUNT, axis=1)
    steps = rng.normal(size=points.shape) * np.geomspace(MIN_STEP_SIZE, MAX_STEP_SIZE, NEIGHBOR_COUNT)
    points[is_numeric] = np.clip(points + steps, 0, 1)[is_numeric]
    return points


def _sample_candidates(problem: Problem, model: Surrogate, incumbent_index: int) -> IntArray:
    """Return all candidates or, in a large table, a fixed sample of them and those near the incumbent."""
    sample_size = min(MAX_SAMPLE_SIZE, compute_max_candidate_count(model.posterior) // 2)
    if np.count_nonzero(problem.is_candidate) <= sample_size:
        return np.flatnonzero(problem.is_candidate)
    rng = np.random.default_rng(0)
    rows = rng.choice(np.flatnonzero(problem.is_candidate), sample_size, replace=False)
    incumbent = int(model.rows[incumbent_index])
    neighbors = find_neighbors_by_ard_weight(model.features, model.posterior, incumbent, NEIGHBOR_COUNT, rng)
    return np.union1d(rows, neighbors[problem.is_candidate[neighbors]])
