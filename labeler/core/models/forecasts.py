"""Point predictions and 80% intervals for each goal, in the goal's own units."""

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.evidence import Evidence, Forecast, Prediction
from labeler.core.goals import Goal
from labeler.core.models.censoring import compute_censored_moments
from labeler.core.models.gaussian_process import Posterior
from labeler.core.models.goal_model import (
    MIN_LABEL_COUNT,
    GoalModel,
    compute_log_probability_within_limits,
    select_training_indices,
)
from labeler.core.models.transfer_learning import get_or_fit_source_task
from labeler.core.models.warp import ArcsinhWarp, RankWarp
from labeler.core.space import Space

BLOCK_ROWS = 50_000
# The half-width of a normal 80% interval, in standard deviations.
INTERVAL_Z_SCORE = 1.28
# This, divided by the label count, is added to `INTERVAL_Z_SCORE` to approximate Student's t.
SMALL_SAMPLE_CORRECTION = 5.0
# The multiples of the half-width that give the point prediction, the lower bound and the upper bound.
INTERVAL_SIGNS = np.array([[0], [-1], [1]])


def predict_goal(space: Space, evidence: Evidence, goal_index: int, values: FloatArray) -> Prediction:
    """Predict a measurement of the goal at `goal_index` for each row of raw `values`.

    The predictions are NaN if the goal has too few labels.
    """
    predictions = np.full((3, len(values)), np.nan)
    if not len(select_training_indices(evidence, goal_index)):
        return Prediction(*predictions)
    model = GoalModel(space, evidence, goal_index)
    features = model.features
    posterior = model.posterior
    if source := get_or_fit_source_task(space, evidence):
        rows = model.rows[model.subsample_indices]
        targets = model.warp.targets[np.newaxis, model.subsample_indices]
        if transfer_posterior := source.compute_transfer_posterior(
            posterior, rows, targets, [goal_index + 1]
        ):
            features = source.features
            posterior = transfer_posterior
    for start in range(0, len(values), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        means, deviations = posterior.predict(features.encode_values(values[block]))
        half_widths = _compute_half_widths(posterior, deviations, model.measurements.counts.sum())
        predictions[:, block] = _convert_targets_to_outcomes(
            model.goal, model.warp, means[0] + INTERVAL_SIGNS * half_widths
        )
    return Prediction(*predictions)


def estimate_noise_free_outcomes(model: GoalModel) -> FloatArray:
    """Estimate the noise-free outcomes of `model.rows`, as an array of shape (4, row count).

    Its rows are the estimate, its lower and upper bounds, and the probability of satisfying the goal's
    limits.
    """
    means, variances = model.latent_moments
    label_count = model.measurements.counts.sum()
    sign = model.goal.cost_sign
    if sign and np.ptp(model.warp.targets):
        row_variances = model.posterior.measurement_variance / model.measurements.counts
        costs, variances = compute_censored_moments(
            sign * model.warp.targets, row_variances, sign * means, variances
        )
        means = sign * costs
    half_widths = (INTERVAL_Z_SCORE + SMALL_SAMPLE_CORRECTION / label_count) * np.sqrt(variances)
    deviations = half_widths / INTERVAL_Z_SCORE
    probabilities = np.exp(compute_log_probability_within_limits(model.goal, model.warp, means, deviations))
    return np.vstack(
        [
            _convert_targets_to_outcomes(model.goal, model.warp, means + INTERVAL_SIGNS * half_widths),
            probabilities,
        ]
    )


def compute_forecast(
    goal: Goal,
    warp: RankWarp | ArcsinhWarp,
    posterior: Posterior,
    target_index: int,
    mean: float,
    deviation: FloatArray,
) -> Forecast | None:
    """Return the forecast of `goal` for one row, or None if the goal has too few labels.

    The goal is target `target_index` of `posterior`, which predicts `mean` and `deviation` for the row.
    """
    label_count = int(np.count_nonzero(~np.isnan(warp.targets)))
    if label_count < MIN_LABEL_COUNT:
        return None
    extra_point_count = len(posterior.inverse_cholesky) - len(warp.targets)
    # All goals share the kernel, so its variance is rescaled to this goal's residuals.
    whitened_targets = np.linalg.solve(posterior.inverse_cholesky.T, posterior.weights[target_index])
    variance_scale = (1 + np.sum(whitened_targets**2)) / (1 + label_count + extra_point_count)
    half_width = np.sqrt(variance_scale) * _compute_half_widths(posterior, deviation, label_count)
    return Forecast(
        *_convert_targets_to_outcomes(goal, warp, mean + INTERVAL_SIGNS * half_width).ravel().tolist()
    )


def _compute_half_widths(posterior: Posterior, deviations: FloatArray, label_count: float) -> FloatArray:
    """Return the half-widths of 80% intervals for new measurements, given the noise-free `deviations`."""
    variances = deviations**2 + posterior.kernel.noise_variance + posterior.measurement_variance
    return (INTERVAL_Z_SCORE + SMALL_SAMPLE_CORRECTION / label_count) * np.sqrt(variances)


def _convert_targets_to_outcomes(goal: Goal, warp: RankWarp | ArcsinhWarp, targets: FloatArray) -> FloatArray:
    """Return `targets` in the units of `goal`, clipped to the range of its categories or to `warp.bounds`."""
    bounds = (1, len(goal.words)) if goal.words else warp.bounds
    return np.clip(warp.invert_for_display(targets), *bounds)
