"""Transfer learning from background data, by a two-task Gaussian process (Bonilla and others, 2008).

The source task is a related campaign, and the target task is the study. Both use the source task's kernel.
The labels select the correlation between the tasks, or reject the transfer.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.models.features import FeatureSet
from labeler.core.models.gaussian_process import (
    Posterior,
    compute_inverse_cholesky,
    compute_posterior,
    fit_kernel_and_noise,
    solve_weights_and_inverse_cholesky,
)
from labeler.core.models.kernel import PRIOR_VARIANCES
from labeler.core.models.warp import RankWarp
from labeler.core.scalarization import compute_distance_to_ideal
from labeler.core.space import Space

MIN_SOURCE_ROWS = 8
MAX_SOURCE_ROWS = 128
# A source task is used only if its leave-one-out R² exceeds this.
MIN_SKILL = 0.15
# The grid of correlations between the tasks. Their log prior is `CORRELATION_PRIOR_SLOPE * correlation`.
CORRELATIONS = (0.3, 0.6, 0.85, 0.95)
CORRELATION_PRIOR_SLOPE = 2.0
# The grid of ratios of the source's standard deviation to the labels', which concentrate in good regions.
SCALE_FACTORS = 0.7, 1.0, 1.4, 2.0, 2.8
# The single-task kernel was fitted to the labels, which inflates its log likelihood by about this many nats.
OVERFITTING_PENALTY = 6.0
# The prior variance of the difference between the two tasks' means.
OFFSET_VARIANCE = 1.0


class SourceTask:
    """A Gaussian process fitted to the background data. Target 0 is the score, and the goals follow it."""

    def __init__(self, space: Space, evidence: Evidence, values: FloatArray, outcomes: FloatArray) -> None:
        indices = np.sort(np.random.default_rng(0).permutation(len(values))[:MAX_SOURCE_ROWS])
        values = values[indices]
        outcomes = outcomes[indices]
        targets = np.full((1 + len(evidence.goals), len(indices)), np.nan)
        targets[0] = RankWarp(compute_distance_to_ideal(evidence.goals, outcomes)).targets
        for goal_targets, goal, goal_outcomes in zip(targets[1:], evidence.goals, outcomes.T, strict=True):
            if not np.isnan(goal_outcomes).all():
                goal_targets[:] = RankWarp(goal_outcomes, goal).targets
        self._targets = targets
        self.features = FeatureSet.from_values(space, values, targets[0])
        points = self.features.encode_values(values)
        complete_targets = targets[~np.isnan(targets).any(axis=1)]
        kernel, _ = fit_kernel_and_noise(
            self.features.categorical_mask, points, complete_targets, replicates=None, smooth=space.is_open
        )
        self._posterior = compute_posterior(kernel, points, targets)
        self.skill = 1 - float(np.mean(self._posterior.loo_residuals**2)) if targets[0].any() else 0.0
        """The leave-one-out R² of the score."""

    def predict_scores(self, rows: IntArray) -> FloatArray:
        """Return the source task's mean score for each of `rows`."""
        scores: FloatArray = self._posterior.predict_means(self.features.encode_rows(rows))[0]
        return scores

    def compute_transfer_posterior(
        self, single_task_posterior: Posterior, rows: IntArray, targets: FloatArray, target_indices: list[int]
    ) -> Posterior | None:
        """Return the posterior given both the `targets` of `rows` and the background data.

        `target_indices` has the index of the matching source target for each row of `targets`. Return None if
        `single_task_posterior` explains `targets[0]` better.
        """
        points = self.features.encode_rows(rows)
        source_means = self._posterior.predict_means(points)[target_indices]
        inverse_choleskys = self._compute_inverse_choleskys(
            points, single_task_posterior.row_measurement_variances
        )
        log_posteriors: dict[tuple[float, float], float] = {}
        for correlation, scale in product(CORRELATIONS, SCALE_FACTORS):
            residuals = targets[0] - scale * correlation * source_means[0]
            log_likelihood = _compute_log_likelihood(inverse_choleskys[correlation] / scale, residuals)
            log_posteriors[correlation, scale] = log_likelihood + CORRELATION_PRIOR_SLOPE * correlation
        correlation, scale = max(log_posteriors, key=log_posteriors.__getitem__)
        baseline_log_likelihood = _compute_log_likelihood(single_task_posterior.inverse_cholesky, targets[0])
        if log_posteriors[correlation, scale] < baseline_log_likelihood - OVERFITTING_PENALTY:
            return None
        # Each task is centered on its own mean, so the source is shifted by the generalized least squares
        # offset.
        inverse_cholesky = inverse_choleskys[correlation]
        weights = (inverse_cholesky.T @ inverse_cholesky).sum(axis=0)
        offsets = np.nan_to_num(targets - scale * correlation * source_means) @ weights / weights.sum()
        source_targets = scale * self._targets[target_indices] + offsets[:, np.newaxis] / correlation
        joint_targets = np.hstack([targets, source_targets])
        return self._compute_joint_posterior(single_task_posterior, rows, joint_targets, correlation, scale)

    def _compute_inverse_choleskys(
        self, points: Float32Array, measurement_variances: FloatArray
    ) -> dict[float, FloatArray]:
        """Map each correlation to the inverse Cholesky factor at `points`, conditional on the source task."""
        source = self._posterior
        kernel = source.kernel
        prior_covariances = kernel.compute_covariance(points, points) + OFFSET_VARIANCE
        whitened_covariances = source.inverse_cholesky @ kernel.compute_covariance(source.points, points)
        return {
            correlation: compute_inverse_cholesky(
                prior_covariances - correlation**2 * whitened_covariances.T @ whitened_covariances,
                kernel.noise_variance + measurement_variances,
            )
            for correlation in CORRELATIONS
        }

    def _compute_joint_posterior(
        self,
        single_task_posterior: Posterior,
        rows: IntArray,
        targets: FloatArray,
        correlation: float,
        scale: float,
    ) -> Posterior:
        """Return the target task's posterior, given `targets` at `rows` and then at the source's points."""
        log_hyperparameters = self._posterior.kernel.log_hyperparameters.copy()
        log_hyperparameters[: len(PRIOR_VARIANCES)] += 2 * np.log(scale)
        kernel = replace(self._posterior.kernel, log_hyperparameters=log_hyperparameters)
        points = np.hstack([self.features.encode_rows(rows), self._posterior.points])
        is_labelled = np.arange(points.shape[1]) < len(rows)
        covariances = kernel.compute_covariance(points, points).astype(np.float64)
        covariances[is_labelled[:, np.newaxis] != is_labelled] *= correlation
        row_variances = single_task_posterior.row_measurement_variances
        noise_variances = kernel.noise_variance + np.pad(row_variances, (0, len(is_labelled) - len(rows)))
        weights, inverse_cholesky = solve_weights_and_inverse_cholesky(covariances, noise_variances, targets)
        # A candidate's covariances with the source's points are the kernel's, times the correlation.
        task_correlations = np.where(is_labelled, 1.0, correlation)
        return Posterior(
            kernel,
            points,
            weights * task_correlations,
            inverse_cholesky * task_correlations,
            single_task_posterior.measurement_variance,
            row_variances,
        )


def get_or_fit_source_task(space: Space, evidence: Evidence) -> SourceTask | None:
    """Return the model of `evidence.background`, or None if that is absent, too small or unpredictable.

    The model is cached in `space`, and refitted only when the background data or the goals change.
    """
    if evidence.background is None:
        return None
    has_outcome = ~np.isnan(evidence.background.outcomes).all(axis=1)
    values = evidence.background.values[has_outcome]
    outcomes = evidence.background.outcomes[has_outcome]
    if len(values) < MIN_SOURCE_ROWS:
        return None
    key = evidence.goals, values.tobytes(), outcomes.tobytes()
    if SourceTask not in space.cache or space.cache[SourceTask][0] != key:
        space.cache[SourceTask] = key, SourceTask(space, evidence, values, outcomes)
    task: SourceTask = space.cache[SourceTask][1]
    return task if task.skill > MIN_SKILL else None


def _compute_log_likelihood(inverse_cholesky: FloatArray, residuals: FloatArray) -> float:
    """Return the log density of `residuals`, up to a constant, under the normal with `inverse_cholesky`."""
    return float(np.log(inverse_cholesky.diagonal()).sum() - np.sum((inverse_cholesky @ residuals) ** 2) / 2)
