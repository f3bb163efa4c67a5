"""The covariance function for a table's rows, and the fit of its hyperparameters to the labels.

A `points` array has the shape (input count, row count), as `Space.compute_row_ranks` returns it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray

# Log-normal priors on the variances of the Matérn term, the linear terms, the main effects and the noise.
PRIOR_VARIANCES = np.array([1.1, 0.3, 0.7, 0.055])
VARIANCE_LOG_STDS = np.array([1.4, 0.7, 1.2, 2.5])
# The log-normal prior on an input's ARD (automatic relevance determination) weight, which is its inverse
# squared length scale. The median is `ARD_PRIOR_SCALE / input_count ** ARD_PRIOR_EXPONENT`.
ARD_PRIOR_SCALE = 2.2
ARD_PRIOR_EXPONENT = 1.12
ARD_LOG_STD = 2.8
# The variances of an input's linear term and main effect grow with this power of its ARD weight.
ARD_COUPLING_EXPONENT = 0.65
# The weight of the unsquared distance in the squared radius, so that adjacent settings can differ abruptly.
ROUGHNESS = 0.55
BIAS_VARIANCE = 1.0
MIN_NOISE_VARIANCE = 1e-3
RPROP_STEP_COUNT = 10
# In prior standard deviations.
INITIAL_STEP_SIZE = 0.4

type LikelihoodGradient = Callable[[FloatArray, float], FloatArray]
"""Maps a covariance matrix and a noise variance to the log likelihood's gradient by that matrix."""


@dataclass(frozen=True)
class Kernel:
    """The sum of a Matérn 5/2 kernel, a linear term and a main effect for each input, a bias and noise."""

    categorical_mask: BoolArray
    log_hyperparameters: FloatArray
    """The log ratios to their prior medians of the four variances, and then of the inputs' ARD weights."""

    @classmethod
    def from_prior(cls, categorical_mask: BoolArray, variance_factors: FloatArray | float = 1.0) -> Kernel:
        """Return the kernel at the prior medians, with its variances multiplied by `variance_factors`."""
        log_factors = np.log(variance_factors) * np.ones(len(PRIOR_VARIANCES))
        return cls(categorical_mask, np.append(log_factors, np.zeros(len(categorical_mask))))

    @cached_property
    def variances(self) -> FloatArray:
        """The variances of the Matérn term, the linear terms, the main effects and the noise."""
        variances: FloatArray = PRIOR_VARIANCES * np.exp(self.log_hyperparameters[: len(PRIOR_VARIANCES)])
        return variances

    @property
    def noise_variance(self) -> float:
        return float(self.variances[3]) + MIN_NOISE_VARIANCE

    @cached_property
    def ard_weights(self) -> FloatArray:
        """Each input's inverse squared length scale."""
        prior_median: float = ARD_PRIOR_SCALE / max(len(self.categorical_mask), 1) ** ARD_PRIOR_EXPONENT
        return prior_median * np.exp(self.log_hyperparameters[len(PRIOR_VARIANCES) :])

    @cached_property
    def additive_weights(self) -> FloatArray:
        """Each input's weight in the linear terms and the main effects."""
        log_ratios = self.log_hyperparameters[len(PRIOR_VARIANCES) :]
        return np.exp(ARD_COUPLING_EXPONENT * log_ratios) / max(len(self.categorical_mask), 1)

    @cached_property
    def _term_weights(self) -> Float32Array:
        """The weights of each input's distance, main effect, squared distance and linear term: four rows."""
        linear_weights = self.variances[1] * self.additive_weights
        effect_weights = self.variances[2] * self.additive_weights
        # Categories have no order, so a categorical input's linear term is a second main effect.
        effect_weights = (effect_weights + linear_weights * self.categorical_mask) / 2
        linear_weights = linear_weights * ~self.categorical_mask
        rough_weights = 5 * ROUGHNESS * self.ard_weights
        smooth_weights = 5 * (1 - ROUGHNESS) * self.ard_weights
        return np.array([rough_weights, effect_weights, smooth_weights, linear_weights], dtype=np.float32)

    def compute_covariance(self, points: Float32Array, other_points: Float32Array) -> Float32Array:
        """Return the covariances, with a row for each of `points` and a column for each of `other_points`."""
        weights = self._term_weights
        distances = compute_input_distances(self.categorical_mask, points, other_points)
        squared_radii, effect_distances = weights[:2] @ distances
        squared_radii += weights[2] @ np.square(distances, out=distances)
        radii = np.sqrt(squared_radii)
        matern = (squared_radii / 3 + radii + 1) * np.exp(float(np.log(self.variances[0])) - radii)
        linear = ((points.T - 0.5) * weights[3]) @ (other_points - 0.5)
        stationary = matern - effect_distances + (BIAS_VARIANCE + weights[1].sum())
        covariances: Float32Array = stationary.reshape(linear.shape) + linear
        return covariances

    def compute_diagonal(self, points: Float32Array) -> FloatArray:
        """Return the prior variance at each of `points`, without the noise."""
        stationary_variance = self.variances[0] + BIAS_VARIANCE + self._term_weights[1].sum()
        linear_variances = (self._term_weights[3] @ (points - 0.5) ** 2).astype(np.float64)
        variances: FloatArray = stationary_variance + linear_variances
        return variances


def fit_kernel_hyperparameters(
    categorical_mask: BoolArray, points: Float32Array, compute_likelihood_gradient: LikelihoodGradient
) -> Kernel:
    """Return an approximate maximum a posteriori kernel for `points`, a few Rprop steps from the prior."""
    terms = _PairwiseTerms(categorical_mask, points)
    prior_stds = np.append(VARIANCE_LOG_STDS, np.full(len(categorical_mask), ARD_LOG_STD))

    def compute_gradient(log_hyperparameters: FloatArray) -> FloatArray:
        kernel = Kernel(categorical_mask, log_hyperparameters)
        return terms.compute_gradient(kernel, compute_likelihood_gradient)

    return Kernel(categorical_mask, maximize_rprop(compute_gradient, prior_stds, RPROP_STEP_COUNT))


def maximize_rprop(
    compute_gradient: Callable[[FloatArray], FloatArray], prior_stds: FloatArray, step_count: int
) -> FloatArray:
    """Return the parameters after `step_count` steps of Rprop (resilient gradient ascent), starting from 0.

    The objective is the log likelihood, whose gradient `compute_gradient` returns, plus the log density of
    zero-mean normal priors with the standard deviations `prior_stds`.
    """
    step_sizes = INITIAL_STEP_SIZE * prior_stds
    parameters = np.zeros(len(prior_stds))
    previous_signs = np.zeros(len(prior_stds))
    for _ in range(step_count):
        signs = np.sign(compute_gradient(parameters) - parameters / prior_stds**2)
        step_sizes = step_sizes * np.where(signs * previous_signs < 0, 0.5, 1.1)
        parameters = parameters + step_sizes * signs
        previous_signs = signs
    return parameters


class _PairwiseTerms:
    """Each input's unweighted kernel terms for each pair of training points, computed once for a fit."""

    def __init__(self, categorical_mask: BoolArray, points: Float32Array) -> None:
        self.row_count = points.shape[1]
        distances = compute_input_distances(categorical_mask, points, points).astype(np.float64)
        self.squared_distances = distances * (5 * ROUGHNESS + 5 * (1 - ROUGHNESS) * distances)
        self.main_effects = (1 - distances) / 2
        centered = points.astype(np.float64) - 0.5
        self.linear_terms = (centered[:, :, np.newaxis] * centered[:, np.newaxis, :]).reshape(distances.shape)
        self.linear_terms[categorical_mask] = self.main_effects[categorical_mask]

    def compute_gradient(self, kernel: Kernel, compute_likelihood_gradient: LikelihoodGradient) -> FloatArray:
        """Return the log likelihood's gradient with respect to `kernel.log_hyperparameters`."""
        matern_variance, linear_variance, effect_variance, noise_variance = kernel.variances.tolist()
        linear_weights = linear_variance * kernel.additive_weights
        effect_weights = effect_variance * kernel.additive_weights
        squared_radii = kernel.ard_weights @ self.squared_distances
        radii = np.sqrt(squared_radii)
        decay = matern_variance * np.exp(-radii)
        # The derivative of `matern` with respect to `squared_radii` is `-radial_factor / 6`.
        radial_factor = (1 + radii) * decay
        matern = radial_factor + squared_radii * decay / 3
        additive = linear_weights @ self.linear_terms + effect_weights @ self.main_effects
        covariances = (matern + additive + BIAS_VARIANCE).reshape(self.row_count, -1)

        pair_gradient = compute_likelihood_gradient(covariances, kernel.noise_variance).ravel()
        linear_gradient = linear_weights * (self.linear_terms @ pair_gradient)
        effect_gradient = effect_weights * (self.main_effects @ pair_gradient)
        radial_gradient = -kernel.ard_weights * (self.squared_distances @ (pair_gradient * radial_factor)) / 6
        ard_gradient = ARD_COUPLING_EXPONENT * (linear_gradient + effect_gradient) + radial_gradient
        variance_gradient = (
            pair_gradient @ matern,
            linear_gradient.sum(),
            effect_gradient.sum(),
            noise_variance * pair_gradient[:: self.row_count + 1].sum(),
        )
        return np.concatenate([variance_gradient, ard_gradient])


def compute_input_distances(
    categorical_mask: BoolArray, points: Float32Array, other_points: Float32Array
) -> Float32Array:
    """Return the distances between `points` and `other_points`, of shape (input count, pair count).

    The distance between different categories is 1.
    """
    distances = points[:, :, np.newaxis] - other_points[:, np.newaxis, :]
    np.abs(distances, out=distances)
    for input_index in np.flatnonzero(categorical_mask):
        distances[input_index] = distances[input_index] > 0
    return distances.reshape(len(categorical_mask), points.shape[1] * other_points.shape[1])
