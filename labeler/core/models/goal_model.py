"""The measurements of one goal, and a Gaussian process fitted to that goal alone."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.goals import Goal
from labeler.core.models.features import FeatureSet
from labeler.core.models.gaussian_process import ReplicateStatistics, compute_posterior, fit_kernel_and_noise
from labeler.core.models.normal import compute_log_cdf
from labeler.core.models.warp import RANK_WEIGHT, ArcsinhWarp, RankWarp
from labeler.core.penalties import detect_penalties
from labeler.core.space import Space

MIN_LABEL_COUNT = 4
MAX_TRAINING_ROWS = 400


class GoalMeasurements(NamedTuple):
    """Summary statistics of one goal's measurements. Each array has an entry for each row of the evidence."""

    goal: Goal
    means: FloatArray
    counts: FloatArray
    sums_of_squares: FloatArray

    @classmethod
    def from_evidence(cls, evidence: Evidence, goal_index: int) -> GoalMeasurements:
        """Return the measurements of `evidence.goals[goal_index]`."""
        means = evidence.outcomes[:, goal_index]
        counts = (
            np.ones(len(means)) if evidence.counts is None else np.fmax(evidence.counts[:, goal_index], 1)
        )
        sums_of_squares = (
            np.zeros(len(means)) if evidence.squares is None else evidence.squares[:, goal_index]
        )
        return cls(evidence.goals[goal_index], means, counts, np.nan_to_num(sums_of_squares, posinf=0.0))

    @property
    def is_noisy(self) -> bool:
        """Whether the goal is declared noisy, or replicates differ by more than rounding error."""
        return self.goal.is_noisy or bool((np.sqrt(self.sums_of_squares) > 1e-12 * np.abs(self.means)).any())

    def select_rows(self, indices: IntArray) -> GoalMeasurements:
        """Return the entries at `indices`."""
        return GoalMeasurements(
            self.goal, self.means[indices], self.counts[indices], self.sums_of_squares[indices]
        )

    def fit_warp(self, rank_weight: float = RANK_WEIGHT) -> RankWarp | ArcsinhWarp:
        """Return an `ArcsinhWarp` for noisy measurements, and otherwise a `RankWarp` with `rank_weight`."""
        if self.is_noisy:
            return ArcsinhWarp(self.means, self.counts, self.sums_of_squares)
        return RankWarp(self.means, self.goal, rank_weight)


def select_training_indices(evidence: Evidence, goal_index: int) -> IntArray:
    """Return the indices into `evidence.rows` that the model of the goal at `goal_index` can be trained on.

    Missing outcomes are excluded, and so are penalties if the goal is noisy. The indices are sorted by row.
    The result is empty if the remaining rows have fewer than `MIN_LABEL_COUNT` measurements in total.
    """
    measurements = GoalMeasurements.from_evidence(evidence, goal_index)
    is_usable = ~np.isnan(measurements.means)
    if measurements.is_noisy:
        is_usable &= ~detect_penalties(measurements.goal, measurements.means)
    has_enough_labels = measurements.counts[is_usable].sum() >= MIN_LABEL_COUNT
    indices = np.flatnonzero(is_usable & has_enough_labels)
    return indices[np.argsort(evidence.rows[indices])]


class GoalModel:
    """A Gaussian process with its own kernel for one goal. It does not depend on the order of the labels."""

    def __init__(
        self, space: Space, evidence: Evidence, goal_index: int, max_row_count: int = MAX_TRAINING_ROWS
    ) -> None:
        self.evidence_indices = select_training_indices(evidence, goal_index)
        self.rows = evidence.rows[self.evidence_indices]
        self.measurements = GoalMeasurements.from_evidence(evidence, goal_index).select_rows(
            self.evidence_indices
        )
        self.goal = self.measurements.goal
        self.warp = self.measurements.fit_warp()
        # The subsample has a fixed seed and ignores the outcomes: the best rows alone would bias the model.
        self.subsample_indices = np.sort(np.random.default_rng(0).permutation(len(self.rows))[:max_row_count])
        training_rows = self.rows[self.subsample_indices]
        targets = self.warp.targets[np.newaxis, self.subsample_indices]
        counts = self.measurements.counts[self.subsample_indices]
        self.features = FeatureSet.from_rows(space, training_rows, targets[0])
        points = self.features.encode_rows(training_rows)
        replicates = None
        if isinstance(self.warp, ArcsinhWarp):
            replicates = ReplicateStatistics(counts, *self.warp.replicate_statistics)
        kernel, measurement_variance = fit_kernel_and_noise(
            self.features.categorical_mask, points, targets, replicates
        )
        self.posterior = compute_posterior(kernel, points, targets, measurement_variance, counts)

    @cached_property
    def latent_moments(self) -> tuple[FloatArray, FloatArray]:
        """The posterior mean and variance of the noise-free target of each of `rows`.

        The mean is the row's measured target, shrunk toward the prediction from the other rows.
        """
        posterior = self.posterior
        targets = self.warp.targets
        row_variances = posterior.measurement_variance / self.measurements.counts
        weights = np.empty(len(targets))
        weights[self.subsample_indices] = posterior.weights[0]
        precisions = np.empty(len(targets))
        precisions[self.subsample_indices] = posterior.loo_precisions
        held_out_indices = np.delete(np.arange(len(targets)), self.subsample_indices)
        if len(held_out_indices):
            means, deviations = posterior.predict(self.features.encode_rows(self.rows[held_out_indices]))
            variances = deviations**2 + posterior.kernel.noise_variance + row_variances[held_out_indices]
            precisions[held_out_indices] = 1 / variances
            weights[held_out_indices] = precisions[held_out_indices] * (targets[held_out_indices] - means[0])
        latent_means = targets - row_variances * weights
        latent_variances = np.maximum(row_variances - row_variances**2 * precisions, 1e-12)
        return latent_means, latent_variances

    def compute_latent_covariance(self, indices: IntArray) -> FloatArray:
        """Return the posterior covariance matrix of the noise-free targets of `rows[indices]`.

        Rows outside the training subsample are treated as independent.
        """
        is_in_subsample = np.isin(indices, self.subsample_indices)
        training_indices = indices[is_in_subsample]
        row_variances = self.posterior.measurement_variance / self.measurements.counts[training_indices]
        point_indices = np.searchsorted(self.subsample_indices, training_indices)
        factor = self.posterior.inverse_cholesky[:, point_indices] * row_variances
        covariances = np.zeros((len(indices), len(indices)))
        covariances[np.ix_(is_in_subsample, is_in_subsample)] = -factor.T @ factor
        _, latent_variances = self.latent_moments
        np.fill_diagonal(covariances, latent_variances[indices])
        return covariances


def compute_log_probability_within_limits(
    goal: Goal, warp: RankWarp | ArcsinhWarp, means: FloatArray, deviations: FloatArray
) -> FloatArray:
    """Return the log probability that the limits of `goal` are satisfied.

    The targets are normal with `means` and standard `deviations`, on the scale of `warp`.
    """
    log_probabilities = []
    if goal.at_most is not None:
        log_probabilities.append(compute_log_cdf((warp.transform_value(goal.at_most) - means) / deviations))
    if goal.at_least is not None:
        log_probabilities.append(compute_log_cdf((means - warp.transform_value(goal.at_least)) / deviations))
    if not log_probabilities:
        return np.zeros(means.shape)
    if len(log_probabilities) == 1:
        return log_probabilities[0]
    log_below, log_above = log_probabilities
    # The two violations are mutually exclusive, not independent, so the product needs a correction.
    correction = 1 - _compute_odds_against(log_below) * _compute_odds_against(log_above)
    log_between: FloatArray = log_below + log_above + np.log(np.maximum(correction, 1e-3))
    return log_between


def _compute_odds_against(log_probabilities: FloatArray) -> FloatArray:
    """Return the odds against, `(1 - p) / p`, for `p = exp(log_probabilities)`."""
    return np.expm1(np.minimum(-log_probabilities, 300))
