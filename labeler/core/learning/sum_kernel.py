"""A sum of kernels with automatic relevance determination (ARD), and the fit of its hyperparameters."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.learning.anchor_graph import compute_squared_norms
from labeler.core.learning.feature_encoder import EncodedRows, FeatureEncoder

BIAS_VARIANCE = 0.3
# The noise floor, as a fraction of the signal variance. Less would be lost to single-precision rounding.
MIN_RELATIVE_NOISE = 1e-3
RELATIVE_JITTER = 1e-5
# This fraction of the text variance is added to the noise, to avoid overfitting as many labels as there are
# terms.
TEXT_NOISE_FRACTION = 0.25
BLOCK_ROWS = 64
# Rprop's first step, in prior standard deviations.
INITIAL_STEP_SIZE = 0.4
# With few labels, text is indistinguishable from noise, so its variance needs a narrow prior.
TEXT_VARIANCE_LOG_STD = 0.3
# `Hyperprior.variance_log_std` is reduced by this fraction of itself, times the text fraction.
TEXT_PRIOR_NARROWING = 0.8


class KernelVariances(NamedTuple):
    """The variance of each term of a `SumKernel`."""

    matern: float
    additive: float
    linear: float
    graph: float
    text: float
    noise: float


class Hyperprior(NamedTuple):
    """Log-normal priors on the hyperparameters of a `SumKernel`, and the number of Rprop steps in a fit.

    `variances` and `scale` are the medians. An ARD weight has one factor for its input and one for its
    feature.
    """

    variances: KernelVariances
    variance_log_std: float
    noise_log_std: float
    scale_log_std: float
    input_log_std: float
    feature_log_std: float
    step_count: int
    scale: float = 1.0

    def with_text_fraction(self, text_fraction: float) -> Hyperprior:
        """Return the prior for a table in which `text_fraction` of the inputs represent free text.

        The prior is narrower, because a fit to few labels would overweight the text's latent components.
        """
        text_variance = text_fraction * self.variances.text
        noise_variance = self.variances.noise + TEXT_NOISE_FRACTION * text_variance
        return self._replace(
            variances=self.variances._replace(text=text_variance, noise=noise_variance),
            variance_log_std=(1 - TEXT_PRIOR_NARROWING * text_fraction) * self.variance_log_std,
        )


@dataclass(frozen=True)
class SumKernel:
    """Matérn 3/2 and additive kernels on the thermometer features, plus linear kernels on the others."""

    variances: KernelVariances
    ard_weights: FloatArray
    """A weight for each thermometer feature, normalized so that the table's weighted variance is 1."""
    scale: float = 1.0
    """The inverse squared length scale."""

    @property
    def noise_variance(self) -> float:
        return self.variances.noise + MIN_RELATIVE_NOISE * (sum(self.variances[:4]) + BIAS_VARIANCE)

    def compute_covariance(self, points: EncodedRows, other_points: EncodedRows) -> Float32Array:
        """Return the covariances, with a row for each of `points` and a column for each of `other_points`.

        `other_points` should be the smaller set. The text kernel is included only if both have text features.
        """
        variances = self.variances
        products, squared_distances = self.compute_products_and_distances(points, other_points)
        covariances = _compute_matern_and_decay(squared_distances)[0]
        covariances *= variances.matern
        covariances += variances.additive * products + BIAS_VARIANCE
        covariances += points.whitened_components @ (variances.linear * other_points.whitened_components.T)
        covariances += points.diffusion_coordinates @ (variances.graph * other_points.diffusion_coordinates.T)
        if points.text_features is not None and other_points.text_features is not None:
            covariances += variances.text * _compute_text_similarities(points, other_points)
        return covariances

    def compute_diagonal(self, points: EncodedRows) -> FloatArray:
        """Return the prior variance at each of `points`, without the noise."""
        variances = self.variances
        constant_variance = variances.matern + BIAS_VARIANCE
        if points.text_features is not None:
            constant_variance += variances.text
        diagonal: FloatArray = constant_variance + variances.additive * self._compute_weighted_squared_norms(
            points
        ).astype(float)
        diagonal += variances.linear * compute_squared_norms(points.whitened_components)
        return diagonal + variances.graph * compute_squared_norms(points.diffusion_coordinates)

    def compute_products_and_distances(
        self, points: EncodedRows, other_points: EncodedRows
    ) -> tuple[Float32Array, Float32Array]:
        """Return the ARD-weighted inner products and squared distances between `points` and `other_points`.

        Both use the thermometer features only. The distances are in length scales.
        """
        weights = self.ard_weights.astype(np.float32)
        products = points.thermometer_features @ (other_points.thermometer_features * weights).T
        squared_distances = self._compute_weighted_squared_norms(points)[:, np.newaxis] - 2 * products
        squared_distances += self._compute_weighted_squared_norms(other_points)
        squared_distances *= self.scale
        return products, np.maximum(squared_distances, 0, out=squared_distances)

    def with_ard_weights(self, ard_weights: FloatArray, encoder: FeatureEncoder) -> SumKernel:
        """Return this kernel with `ard_weights`, normalized by the feature variances of `encoder`."""
        return replace(self, ard_weights=ard_weights / (ard_weights @ encoder.feature_variances or 1.0))

    def _compute_weighted_squared_norms(self, points: EncodedRows) -> Float32Array:
        """Return the ARD-weighted squared norm of the thermometer features of each of `points`."""
        squared_norms: Float32Array = np.square(points.thermometer_features) @ self.ard_weights.astype(
            np.float32
        )
        return squared_norms


def compute_correlation_ratios(
    points: EncodedRows, memberships: FloatArray, feature_columns: IntArray
) -> FloatArray:
    """Return, for each thermometer feature, the fraction of its input's variance that lies between classes.

    `memberships` has a row for each of `points` and a column for each class. `feature_columns` maps each
    feature to its input.
    """
    centered_features = points.thermometer_features - points.thermometer_features.mean(axis=0)
    class_sizes = memberships.sum(axis=0) + 1e-9
    between_squares = (1 / class_sizes) @ (memberships.T.astype(np.float32) @ centered_features) ** 2
    total_squares = np.bincount(feature_columns, compute_squared_norms(centered_features.T))
    ratios: FloatArray = (np.bincount(feature_columns, between_squares) / (total_squares + 1e-9))[
        feature_columns
    ]
    return ratios.clip(0, 1)


def fit_sum_kernel(
    initial_kernel: SumKernel,
    prior: Hyperprior,
    encoder: FeatureEncoder,
    points: EncodedRows,
    targets: FloatArray,
) -> SumKernel:
    """Return an approximate maximum a posteriori kernel for `targets`, by Rprop from `initial_kernel`."""
    likelihood = _MarginalLikelihood(points, targets)
    feature_columns = encoder.feature_columns
    input_count = int(feature_columns.max(initial=-1)) + 1
    # The parameters are log factors on: each variance, the scale, each input and each feature.
    global_stds = [
        *[prior.variance_log_std] * 4,
        TEXT_VARIANCE_LOG_STD,
        prior.noise_log_std,
        prior.scale_log_std,
    ]
    input_stds = np.full(input_count, prior.input_log_std)
    feature_stds = np.full(len(feature_columns), prior.feature_log_std)
    prior_stds = np.concatenate([global_stds, input_stds, feature_stds])
    split_indices = np.cumsum([len(global_stds) - 1, 1, input_count])

    kernel = initial_kernel
    log_factors = np.zeros(len(prior_stds))
    step_sizes = INITIAL_STEP_SIZE * prior_stds
    previous_signs = np.zeros(len(prior_stds))
    for _ in range(prior.step_count):
        global_gradient, feature_gradient = likelihood.compute_gradient(kernel)
        # This is the chain rule through the normalization in `with_ard_weights`.
        feature_gradient -= feature_gradient.sum() * kernel.ard_weights * encoder.feature_variances
        gradient = np.concatenate(
            [global_gradient, np.bincount(feature_columns, feature_gradient), feature_gradient]
        )
        signs = np.sign(gradient - log_factors / prior_stds**2)
        step_sizes *= np.where(signs * previous_signs < 0, 0.5, 1.1)
        log_factors = log_factors + step_sizes * signs
        previous_signs = signs

        variance_factors, scale_factor, input_factors, feature_factors = np.split(
            np.exp(log_factors), split_indices
        )
        variances = KernelVariances(*(variance_factors * initial_kernel.variances).tolist())
        ard_weights = initial_kernel.ard_weights * input_factors[feature_columns] * feature_factors
        kernel = SumKernel(
            variances, initial_kernel.ard_weights, initial_kernel.scale * float(scale_factor[0])
        )
        kernel = kernel.with_ard_weights(ard_weights, encoder)
    return kernel


class _MarginalLikelihood:
    """The log marginal likelihood of targets that share one kernel, with the output scale profiled out."""

    def __init__(self, points: EncodedRows, targets: FloatArray) -> None:
        self.points = points
        self.targets = targets - targets.mean(axis=0)
        identity = np.eye(len(points), dtype=np.float32)
        text_gram = (
            0 * identity if points.text_features is None else _compute_text_similarities(points, points)
        )
        self.fixed_gram_matrices = [
            points.whitened_components @ points.whitened_components.T,
            points.diffusion_coordinates @ points.diffusion_coordinates.T,
            text_gram,
            identity,
        ]

    def compute_gradient(self, kernel: SumKernel) -> tuple[FloatArray, FloatArray]:
        """Return the gradients at `kernel` by its log variances and log scale, and by its log ARD weights."""
        variances = kernel.variances
        products, squared_distances = kernel.compute_products_and_distances(self.points, self.points)
        matern, decay = _compute_matern_and_decay(squared_distances)
        gram_matrices = np.array([matern, products, *self.fixed_gram_matrices], dtype=float)
        jitter = (
            kernel.noise_variance - variances.noise + RELATIVE_JITTER * variances.additive * products.max()
        )
        covariances = np.tensordot(variances, gram_matrices, 1) + BIAS_VARIANCE + jitter * gram_matrices[-1]

        matrix_gradient = self._compute_matrix_gradient(covariances)
        distance_gradient = -1.5 * variances.matern * matrix_gradient * decay
        variance_gradient = np.tensordot(gram_matrices, matrix_gradient) * variances
        global_gradient = np.append(variance_gradient, (distance_gradient * squared_distances).sum())
        distance_gradient *= 2 * kernel.scale
        product_gradient = (
            variances.additive * matrix_gradient - distance_gradient + np.diag(distance_gradient.sum(axis=1))
        ).astype(np.float32)
        features = self.points.thermometer_features
        return global_gradient, kernel.ard_weights * np.einsum(
            "ij,ij->j", product_gradient @ features, features
        )

    def _compute_matrix_gradient(self, covariances: FloatArray) -> FloatArray:
        """Return the gradient with respect to the matrix `covariances`."""
        label_count, target_count = self.targets.shape
        precision = np.linalg.inv(covariances)
        weights = precision @ self.targets
        output_scale = (weights * self.targets).sum() / label_count + 1e-12
        gradient: FloatArray = (weights @ weights.T / output_scale - precision) * max(target_count - 1, 1) / 2
        return gradient


def _compute_matern_and_decay(squared_distances: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the Matérn 3/2 kernel `(1 + r) * exp(-r)` and `exp(-r)`, for `r**2 = 3 * squared_distances`."""
    # One array holds r and then the correlations, to save memory.
    values = np.sqrt(3 * squared_distances)
    decay = np.exp(-values)
    values += 1
    values *= decay
    return values, decay


def _compute_text_similarities(points: EncodedRows, other_points: EncodedRows) -> Float32Array:
    """Return the cosine similarities between the TF-IDF vectors of `points` and of `other_points`."""
    assert points.text_features is not None
    assert other_points.text_features is not None
    similarity_blocks = []
    # Most documents share a common term, so a dense product is faster than a sparse one.
    for start in range(0, len(other_points), BLOCK_ROWS):
        block = other_points.text_features[start : start + BLOCK_ROWS]
        term_indices = np.flatnonzero(np.bincount(block.indices))
        similarity_blocks.append(
            points.text_features[:, term_indices] @ block[:, term_indices].T.toarray(order="C")
        )
    return np.hstack(similarity_blocks)
