"""The covariance function for a search space, whose points can be arbitrarily close together."""

from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray
from labeler.core.models.kernel import (
    BIAS_VARIANCE,
    Kernel,
    LikelihoodGradient,
    compute_input_distances,
    maximize_rprop,
)

# Log-normal priors on: the variances of the Matérn term, the trends, the main effects and the noise; the
# odds of `SmoothKernel.roughness`; and the main effects' inverse squared length scale.
PRIOR_MEDIANS = np.array([1.0, 0.85, 0.5, 0.004, 0.06, 12.0])
PRIOR_LOG_STDS = np.array([1.4, 1.2, 1.5, 2.5, 2.5, 1.0])
# The log-normal prior on an input's ARD weight. The median is `ARD_PRIOR_SCALE / input_count`.
ARD_PRIOR_SCALE = 7.0
ARD_LOG_STD = 1.3
# The variances of an input's trend and main effect grow with this power of its ARD weight.
ARD_COUPLING_EXPONENT = 0.65
# The prior correlation between the quadratic coefficients of different inputs.
CURVATURE_CORRELATION = 0.7
MIN_NOISE_VARIANCE = 1e-4
RPROP_STEP_COUNT = 9


@dataclass(frozen=True)
class SmoothKernel(Kernel):
    """A Matérn 5/2 kernel of fitted roughness, plus a quadratic trend and an RBF effect for each input."""

    @cached_property
    @override
    def variances(self) -> FloatArray:
        """The hyperparameters that have an entry in `PRIOR_MEDIANS`. Only the first four are variances."""
        return np.asarray(PRIOR_MEDIANS * np.exp(self.log_hyperparameters[: len(PRIOR_MEDIANS)]))

    @property
    @override
    def noise_variance(self) -> float:
        return float(self.variances[3]) + MIN_NOISE_VARIANCE

    @property
    def roughness(self) -> float:
        """The weight of the unsquared distance in the squared radius, between 0 and 1."""
        return float(self.variances[4] / (1 + self.variances[4]))

    @cached_property
    @override
    def ard_weights(self) -> FloatArray:
        log_ratios = self.log_hyperparameters[len(PRIOR_MEDIANS) :]
        return np.asarray(ARD_PRIOR_SCALE / len(self.categorical_mask) * np.exp(log_ratios))

    @cached_property
    @override
    def additive_weights(self) -> FloatArray:
        log_ratios = self.log_hyperparameters[len(PRIOR_MEDIANS) :]
        return np.exp(ARD_COUPLING_EXPONENT * log_ratios) / len(self.categorical_mask)

    @override
    def compute_covariance(self, points: Float32Array, other_points: Float32Array) -> Float32Array:
        matern_variance, _, effect_variance, _, _, rbf_gamma = self.variances.tolist()
        distances = compute_input_distances(self.categorical_mask, points, other_points)
        radial_weights = (5 * self.ard_weights).astype(np.float32)
        squared_radii = self.roughness * (radial_weights @ distances)
        # `distances` is the largest array, so it is squared and then exponentiated in place.
        squared_radii += (1 - self.roughness) * (radial_weights @ np.square(distances, out=distances))
        radii = np.sqrt(squared_radii)
        distances *= -rbf_gamma
        effect_weights = (effect_variance * self.additive_weights).astype(np.float32)
        effects = effect_weights @ np.exp(distances, out=distances)
        stationary = (
            matern_variance * (squared_radii / 3 + radii + 1) * np.exp(-radii) + effects + BIAS_VARIANCE
        )
        trends = self._compute_trend_features(points).T @ self._compute_trend_features(other_points)
        covariances: Float32Array = stationary.reshape(trends.shape) + trends
        return covariances

    @override
    def compute_diagonal(self, points: Float32Array) -> FloatArray:
        effect_variance = self.variances[2] * self.additive_weights.sum()
        stationary_variance = self.variances[0] + effect_variance + BIAS_VARIANCE
        trend_variances = (self._compute_trend_features(points) ** 2).sum(axis=0, dtype=np.float64)
        return np.asarray(stationary_variance + trend_variances)

    def _compute_trend_features(self, points: Float32Array) -> Float32Array:
        """Return features of `points` whose inner products are the covariances of the quadratic trends."""
        weights = np.sqrt(self.variances[1] * self.additive_weights).astype(np.float32)[:, np.newaxis]
        linear, quadratic = _compute_legendre_terms(self.categorical_mask, points) * weights
        independent_curvature = (1 - CURVATURE_CORRELATION) ** 0.5 * quadratic
        shared_curvature = CURVATURE_CORRELATION**0.5 * quadratic.sum(axis=0)
        return np.vstack([linear, independent_curvature, shared_curvature])


def fit_smooth_kernel(
    categorical_mask: BoolArray, points: Float32Array, compute_likelihood_gradient: LikelihoodGradient
) -> Kernel:
    """Return an approximate maximum a posteriori `SmoothKernel` for `points`, by Rprop from the prior."""
    terms = _SmoothPairwiseTerms(categorical_mask, points)
    prior_stds = np.append(PRIOR_LOG_STDS, np.full(len(categorical_mask), ARD_LOG_STD))

    def compute_gradient(log_hyperparameters: FloatArray) -> FloatArray:
        kernel = SmoothKernel(categorical_mask, log_hyperparameters)
        return terms.compute_gradient(kernel, compute_likelihood_gradient)

    return SmoothKernel(categorical_mask, maximize_rprop(compute_gradient, prior_stds, RPROP_STEP_COUNT))


def _compute_legendre_terms(categorical_mask: BoolArray, points: Float32Array) -> Float32Array:
    """Return the Legendre polynomials of degrees 1 and 2 at `points`. Both are 0 for a categorical input."""
    centered = 2 * points - 1
    return np.asarray(np.array([centered, 1.5 * centered**2 - 0.5]) * ~categorical_mask[:, np.newaxis])


class _SmoothPairwiseTerms:
    """The distances and polynomial terms of the training points, computed once for a fit."""

    def __init__(self, categorical_mask: BoolArray, points: Float32Array) -> None:
        self.row_count = points.shape[1]
        self.distances = compute_input_distances(categorical_mask, points, points).astype(np.float64)
        self.squared_distances = self.distances**2
        self.legendre_terms = _compute_legendre_terms(categorical_mask, points).astype(np.float64)

    def compute_gradient(
        self, kernel: SmoothKernel, compute_likelihood_gradient: LikelihoodGradient
    ) -> FloatArray:
        """Return the log likelihood's gradient with respect to `kernel.log_hyperparameters`."""
        matern_variance, trend_variance, effect_variance, noise_variance, _, rbf_gamma = (
            kernel.variances.tolist()
        )
        roughness = kernel.roughness
        radial_weights = 5 * kernel.ard_weights
        effect_weights = effect_variance * kernel.additive_weights
        trend_scales = np.sqrt(trend_variance * kernel.additive_weights)[:, np.newaxis]

        rough_terms = radial_weights @ self.distances
        smooth_terms = radial_weights @ self.squared_distances
        squared_radii = roughness * rough_terms + (1 - roughness) * smooth_terms
        radii = np.sqrt(squared_radii)
        decay = matern_variance * np.exp(-radii)
        radial_factor = (1 + radii) * decay
        matern = radial_factor + squared_radii * decay / 3
        rbf_terms = np.exp(-rbf_gamma * self.squared_distances)
        linear, quadratic = self.legendre_terms * trend_scales
        curvature = (1 - CURVATURE_CORRELATION) * quadratic + CURVATURE_CORRELATION * quadratic.sum(axis=0)
        trends = linear.T @ linear + quadratic.T @ curvature
        covariances = (matern + effect_weights @ rbf_terms + BIAS_VARIANCE).reshape(trends.shape) + trends

        matrix_gradient = compute_likelihood_gradient(covariances, kernel.noise_variance)
        pair_gradient = matrix_gradient.ravel()
        trend_terms = (linear @ matrix_gradient) * linear + (quadratic @ matrix_gradient) * curvature
        trend_gradient = trend_terms.sum(axis=1)
        effect_gradient = effect_weights * (rbf_terms @ pair_gradient)
        squared_radius_gradient = -pair_gradient * radial_factor / 6
        rough_gradient = roughness * (self.distances @ squared_radius_gradient)
        smooth_gradient = (1 - roughness) * (self.squared_distances @ squared_radius_gradient)
        radial_gradient = radial_weights * (rough_gradient + smooth_gradient)
        ard_gradient = ARD_COUPLING_EXPONENT * (trend_gradient + effect_gradient) + radial_gradient
        global_gradient = [
            pair_gradient @ matern,
            trend_gradient.sum(),
            effect_gradient.sum(),
            noise_variance * matrix_gradient.trace(),
            roughness * (1 - roughness) * (squared_radius_gradient @ (rough_terms - smooth_terms)),
            -rbf_gamma * effect_weights @ ((rbf_terms * self.squared_distances) @ pair_gradient),
        ]
        return np.concatenate([global_gradient, ard_gradient])
