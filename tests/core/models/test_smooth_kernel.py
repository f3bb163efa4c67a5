"""The gradient and the fitted roughness of `SmoothKernel`."""

import numpy as np
import pytest

from labeler.core.models.gaussian_process import fit_kernel_and_noise
from labeler.core.models.smooth_kernel import PRIOR_MEDIANS, SmoothKernel, _SmoothPairwiseTerms

IS_CATEGORICAL = np.array([False, False, True])


def sample_points(rng, point_count):
    return np.vstack([rng.random((2, point_count)), rng.integers(3, size=point_count)]).astype(np.float32)


def fit_roughness(points, outcomes):
    targets = (outcomes - outcomes.mean()) / outcomes.std()
    kernel = fit_kernel_and_noise(IS_CATEGORICAL, points, targets[np.newaxis], None, True)[0]
    return kernel.roughness


def test_covariance_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    points = sample_points(rng, 9)
    center = rng.normal(0, 0.5, len(PRIOR_MEDIANS) + 3)
    weights = rng.normal(size=(9, 9))
    weights += weights.T

    def compute_weighted_sum(log_hyperparameters):
        kernel = SmoothKernel(IS_CATEGORICAL, log_hyperparameters)
        covariance = kernel.compute_covariance(points, points)
        assert kernel.compute_diagonal(points) == pytest.approx(covariance.diagonal(), rel=1e-5)
        return (weights * (covariance + kernel.noise_variance * np.eye(9))).sum()

    expected = [
        (compute_weighted_sum(center + step) - compute_weighted_sum(center - step)) / 0.02
        for step in 0.01 * np.eye(len(center))
    ]
    terms = _SmoothPairwiseTerms(IS_CATEGORICAL, points)
    gradient = terms.compute_gradient(SmoothKernel(IS_CATEGORICAL, center), lambda *_: weights)
    assert gradient == pytest.approx(expected, rel=0.01, abs=2e-3)


def test_fitted_roughness_is_higher_for_random_walk_than_for_sinusoid():
    rng = np.random.default_rng(0)
    points = sample_points(rng, 60)
    ranks = np.argsort(np.argsort(points[0]))
    sinusoid = np.sin(4 * points[0] + 3 * points[1])
    random_walk = rng.normal(size=60).cumsum()[ranks]
    assert fit_roughness(points, random_walk) > 5 * fit_roughness(points, sinusoid)
