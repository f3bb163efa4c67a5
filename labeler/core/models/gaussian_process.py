"""Exact Gaussian process regression, for small numbers of labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray
from labeler.core.models.kernel import Kernel, fit_kernel_hyperparameters
from labeler.core.models.smooth_kernel import fit_smooth_kernel

# Covariances are computed from this many distances at a time, so that they stay in the CPU cache.
BLOCK_DISTANCE_COUNT = 200_000
MIN_VARIANCE = 1e-5
# A kernel is fitted to at most this many rows, because the cost is cubic in their number.
MAX_KERNEL_FIT_ROWS = 64
# The median and the log standard deviation of the log-normal prior on a noisy measurement's variance.
PRIOR_MEASUREMENT_VARIANCE = 0.4
MEASUREMENT_VARIANCE_LOG_STD = 1.4


class ReplicateStatistics(NamedTuple):
    """The sufficient statistics of replicated measurements for their variance, in the targets' units."""

    counts: FloatArray
    """The number of measurements that each target is the mean of."""
    sum_of_squares: float
    degrees_of_freedom: float


@dataclass(frozen=True)
class Posterior:
    """The posterior of a Gaussian process, for one or more targets that share `kernel`.

    For a row whose covariances with `points` are k, the means are `weights @ k`, and the variance is the
    prior variance minus the squared norm of `inverse_cholesky @ k`.
    """

    kernel: Kernel
    points: Float32Array
    weights: FloatArray
    """Of shape (target count, point count)."""
    inverse_cholesky: FloatArray
    measurement_variance: float = 0.0
    """The variance of a measurement about its row's true value. The kernel's noise is then a nugget."""
    row_measurement_variances: FloatArray = field(default_factory=lambda: np.zeros(0))
    """The variance of the mean of each labelled row's measurements. Those rows are the first of `points`."""

    @property
    def loo_precisions(self) -> FloatArray:
        """The leave-one-out predictive precision of each labelled row's target."""
        label_count = len(self.row_measurement_variances)
        precisions: FloatArray = (self.inverse_cholesky[:, :label_count] ** 2).sum(axis=0)
        return precisions

    @property
    def loo_residuals(self) -> FloatArray:
        """The leave-one-out residual of each labelled row's first target."""
        label_count = len(self.row_measurement_variances)
        residuals: FloatArray = self.weights[0, :label_count] / self.loo_precisions
        return residuals

    def predict_means(self, points: Float32Array) -> FloatArray:
        """Return the posterior means at `points`, with a row for each target."""
        means = np.empty((len(self.weights), points.shape[1]))
        weights = self.weights.astype(np.float32)
        for block, covariances in self._iter_covariance_blocks(points):
            means[:, block] = weights @ covariances
        return means

    def predict(self, points: Float32Array) -> tuple[FloatArray, FloatArray]:
        """Return the posterior means at `points`, with a row for each target, and the standard deviations."""
        means, variances = self._compute_moments(points, self.weights)
        return means, np.sqrt(np.maximum(variances, MIN_VARIANCE))

    def predict_differences(
        self, reference_point: Float32Array, points: Float32Array
    ) -> tuple[FloatArray, FloatArray]:
        """Return the means and standard deviations of `f(points) - f(reference_point)`.

        The function f is the first target.
        """
        weights = np.vstack([self.weights[:1], self._compute_kriging_weights(reference_point)])
        (means, explained_covariances), variances = self._compute_moments(points, weights)
        reference_mean, reference_deviation = self.predict(reference_point)
        covariances = self.kernel.compute_covariance(reference_point, points)[0] - explained_covariances
        variances += reference_deviation**2 - 2 * covariances
        return means - reference_mean[0], np.sqrt(np.maximum(variances, MIN_VARIANCE))

    def with_fantasies(self, points: Float32Array, shift: float = 0.0) -> Posterior:
        """Return the posterior conditioned on its own means at `points`, plus `shift` in the first target."""
        fantasy_count = points.shape[1]
        if not fantasy_count:
            return self
        kriging_weights = self._compute_kriging_weights(points)
        explained_covariances = kriging_weights @ self.kernel.compute_covariance(self.points, points)
        covariances = self.kernel.compute_covariance(points, points) - explained_covariances
        noise_variance = self.kernel.noise_variance + self.measurement_variance
        fantasy_block = compute_inverse_cholesky(covariances, noise_variance)
        inverse_cholesky = np.block(
            [
                [self.inverse_cholesky, np.zeros((len(self.inverse_cholesky), fantasy_count))],
                [-fantasy_block @ kriging_weights, fantasy_block],
            ]
        )
        weights = np.pad(self.weights, ((0, 0), (0, fantasy_count)))
        weights[0] += shift * fantasy_block.sum(axis=1) @ inverse_cholesky[-fantasy_count:]
        all_points = np.hstack([self.points, points])
        return Posterior(self.kernel, all_points, weights, inverse_cholesky, self.measurement_variance)

    def _compute_kriging_weights(self, points: Float32Array) -> FloatArray:
        """Return a row for each of `points`: the weight of each training target in its posterior mean."""
        whitened_covariances = self.inverse_cholesky @ self.kernel.compute_covariance(self.points, points)
        weights: FloatArray = whitened_covariances.T @ self.inverse_cholesky
        return weights

    def _compute_moments(self, points: Float32Array, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the means at `points` for each row of `weights`, and the posterior variances."""
        stacked_weights = np.vstack([weights, self.inverse_cholesky]).astype(np.float32)
        target_count = len(weights)
        means = np.empty((target_count, points.shape[1]))
        variances = self.kernel.compute_diagonal(points)
        for block, covariances in self._iter_covariance_blocks(points):
            products = stacked_weights @ covariances
            means[:, block] = products[:target_count]
            variances[block] -= np.einsum("ij,ij->j", products[target_count:], products[target_count:])
        return means, variances

    def _iter_covariance_blocks(self, points: Float32Array) -> Iterator[tuple[slice, Float32Array]]:
        """Yield consecutive slices of `points`, each with its covariances with the training points."""
        block_size = max(BLOCK_DISTANCE_COUNT // max(self.points.size, 1), 64)
        for start in range(0, points.shape[1], block_size):
            block = slice(start, start + block_size)
            yield block, self.kernel.compute_covariance(self.points, points[:, block])


def fit_kernel(categorical_mask: BoolArray, points: Float32Array, targets: FloatArray) -> Kernel:
    """Return a kernel fitted to the standardized `targets`, of shape (target count, point count)."""
    return fit_kernel_and_noise(categorical_mask, points, targets, replicates=None)[0]


def fit_kernel_and_noise(
    categorical_mask: BoolArray,
    points: Float32Array,
    targets: FloatArray,
    replicates: ReplicateStatistics | None,
    smooth: bool = False,
) -> tuple[Kernel, float]:
    """Return a kernel fitted to `targets`, and the measurement variance, which is 0 without `replicates`.

    Each gradient step also applies a fixed-point update to the measurement variance (MacKay, 1992). If
    `smooth` is true, the kernel is a `SmoothKernel`.
    """
    point_count = points.shape[1]
    indices = np.linspace(0, point_count - 1, min(point_count, MAX_KERNEL_FIT_ROWS)).round().astype(np.int64)
    points = points[:, indices]
    targets = targets[:, indices]
    counts, sum_of_squares, degrees_of_freedom = replicates or (np.ones(indices[-1] + 1), 0.0, 0.0)
    inverse_counts = 1 / counts[indices]
    measurement_variance = 0.0
    if replicates:
        measurement_variance = (sum_of_squares + PRIOR_MEASUREMENT_VARIANCE) / (degrees_of_freedom + 1)

    def compute_likelihood_gradient(covariances: FloatArray, noise_variance: float) -> FloatArray:
        nonlocal measurement_variance
        precision = np.linalg.inv(
            covariances + np.diag(noise_variance + measurement_variance * inverse_counts)
        )
        weights = targets @ precision
        if replicates:
            residual_squares = measurement_variance**2 * np.mean(weights**2 @ inverse_counts)
            residual_degrees = measurement_variance * float(precision.diagonal() @ inverse_counts)
            measurement_variance = _compute_next_measurement_variance(
                measurement_variance, sum_of_squares + residual_squares, degrees_of_freedom + residual_degrees
            )
        gradient: FloatArray = (weights.T @ weights / len(targets) - precision) / 2
        return gradient

    fit_hyperparameters = fit_smooth_kernel if smooth else fit_kernel_hyperparameters
    kernel = fit_hyperparameters(categorical_mask, points, compute_likelihood_gradient)
    return kernel, measurement_variance


def _compute_next_measurement_variance(
    variance: float, sum_of_squares: float, degrees_of_freedom: float
) -> float:
    """Return the next iterate of `variance`: `sum_of_squares / degrees_of_freedom`, shrunk to the prior."""
    prior_term = 2 * np.log(variance / PRIOR_MEASUREMENT_VARIANCE) / MEASUREMENT_VARIANCE_LOG_STD**2
    numerator = sum_of_squares + variance * max(-prior_term, 0)
    denominator = degrees_of_freedom + max(prior_term, 0)
    return max(float(numerator / denominator), 1e-9)


def compute_posterior(
    kernel: Kernel,
    points: Float32Array,
    targets: FloatArray,
    measurement_variance: float = 0.0,
    counts: FloatArray | float = 1.0,
) -> Posterior:
    """Return the posterior given `targets` at `points`.

    Each target is the mean of `counts` measurements, each of which has the variance `measurement_variance`.
    """
    row_variances = np.full(points.shape[1], measurement_variance) / counts
    covariances = kernel.compute_covariance(points, points).astype(np.float64)
    noise_variances = kernel.noise_variance + row_variances
    weights, inverse_cholesky = solve_weights_and_inverse_cholesky(covariances, noise_variances, targets)
    return Posterior(kernel, points, weights, inverse_cholesky, measurement_variance, row_variances)


def solve_weights_and_inverse_cholesky(
    covariances: FloatArray, noise_variances: FloatArray, targets: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the `weights` and the `inverse_cholesky` of the posterior given `targets`.

    A row of `targets` that contains NaNs is conditioned on its other values only.
    """
    inverse_cholesky = compute_inverse_cholesky(covariances, noise_variances)
    weights = np.nan_to_num(targets) @ inverse_cholesky.T @ inverse_cholesky
    for target_index in np.flatnonzero(np.isnan(targets).any(axis=1)):
        is_observed = ~np.isnan(targets[target_index])
        observed_factor = compute_inverse_cholesky(
            covariances[np.ix_(is_observed, is_observed)], noise_variances[is_observed]
        )
        weights[target_index] = 0.0
        weights[target_index, is_observed] = (
            targets[target_index, is_observed] @ observed_factor.T @ observed_factor
        )
    return weights, inverse_cholesky


def compute_inverse_cholesky(covariances: FloatArray, noise_variance: float | FloatArray) -> FloatArray:
    """Return R such that `R.T @ R` inverts `covariances` with `noise_variance` added to its diagonal."""
    # Covariances are computed in single precision, so large ones need jitter to stay positive definite.
    jitter = 1e-5 * covariances.diagonal().max(initial=0.0)
    return np.linalg.inv(
        np.linalg.cholesky(covariances + (noise_variance + jitter) * np.eye(len(covariances)))
    )
