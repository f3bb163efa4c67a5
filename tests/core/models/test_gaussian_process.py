"""The Gaussian process and its numerical helpers, compared with reference formulas."""

import numpy as np
import pytest
from scipy.stats import norm

from labeler.core.evidence import Comparison
from labeler.core.models.gaussian_process import compute_posterior, fit_kernel
from labeler.core.models.kernel import Kernel, _PairwiseTerms
from labeler.core.models.normal import compute_log_cdf, compute_log_expected_improvement
from labeler.core.models.preferences import fit_preferences
from labeler.core.models.warp import RankWarp
from labeler.core.space import Space

RNG = np.random.default_rng(0)
IS_CATEGORICAL = np.array([False, False, True])
POINTS = np.vstack([RNG.random((2, 30)), RNG.integers(0, 3, 30)]).astype(np.float32)
TRAIN_POINTS = POINTS[:, :20]
TEST_POINTS = POINTS[:, 20:]
TARGETS = RNG.normal(size=(1, 20))
KERNEL = Kernel(IS_CATEGORICAL, RNG.normal(0, 0.5, 7))


def compute_noisy_covariance(kernel):
    return kernel.compute_covariance(TRAIN_POINTS, TRAIN_POINTS) + kernel.noise_variance * np.eye(20)


def test_likelihood_gradient_matches_finite_differences():
    def compute_log_likelihood(log_hyperparameters):
        covariance = compute_noisy_covariance(Kernel(IS_CATEGORICAL, log_hyperparameters))
        quadratic_form = TARGETS[0] @ np.linalg.solve(covariance, TARGETS[0])
        return -(quadratic_form + np.linalg.slogdet(covariance).logabsdet) / 2

    def compute_covariance_gradient(covariance, noise_variance):
        inverse = np.linalg.inv(covariance + noise_variance * np.eye(20))
        return (inverse @ TARGETS.T @ TARGETS @ inverse - inverse) / 2

    center = KERNEL.log_hyperparameters
    expected = [
        (compute_log_likelihood(center + step) - compute_log_likelihood(center - step)) / 0.04
        for step in 0.02 * np.eye(7)
    ]
    terms = _PairwiseTerms(IS_CATEGORICAL, TRAIN_POINTS)
    gradient = terms.compute_gradient(KERNEL, compute_covariance_gradient)
    assert gradient == pytest.approx(expected, rel=0.01, abs=0.02)


def test_posterior_and_differences_match_closed_form():
    cross_covariance = KERNEL.compute_covariance(TRAIN_POINTS, TEST_POINTS)
    weights = np.linalg.solve(compute_noisy_covariance(KERNEL), cross_covariance)
    means = TARGETS[0] @ weights
    explained_covariance = KERNEL.compute_covariance(TEST_POINTS, TRAIN_POINTS) @ weights
    covariance = KERNEL.compute_covariance(TEST_POINTS, TEST_POINTS) - explained_covariance
    variances = covariance.diagonal()

    posterior = compute_posterior(KERNEL, TRAIN_POINTS, TARGETS)
    expected = np.array([means, variances**0.5])
    assert np.vstack(posterior.predict(TEST_POINTS)) == pytest.approx(expected, abs=0.01)

    differences = posterior.predict_differences(TEST_POINTS[:, :1], TEST_POINTS)
    expected = np.array([means - means[0], np.sqrt(np.abs(variances + variances[0] - 2 * covariance[0]))])
    assert np.array(differences) == pytest.approx(expected, abs=0.01)


def test_fantasies_equal_observations_at_posterior_mean():
    posterior = compute_posterior(KERNEL, TRAIN_POINTS, TARGETS)
    targets = np.hstack([TARGETS, posterior.predict_means(TEST_POINTS[:, :3])])
    expected = compute_posterior(KERNEL, POINTS[:, :23], targets).predict(TEST_POINTS)
    actual = posterior.with_fantasies(TEST_POINTS[:, :3]).predict(TEST_POINTS)
    assert np.vstack(actual) == pytest.approx(np.vstack(expected), abs=0.01)


def test_fit_kernel_gives_largest_weight_to_relevant_input():
    targets = RankWarp(np.sin(6.0 * POINTS[1])).targets[np.newaxis]
    weights = fit_kernel(IS_CATEGORICAL, POINTS, targets).ard_weights
    assert weights[1] > 10 * max(weights[0], weights[2])


def test_normal_functions_match_scipy_and_improvement_is_monotonic():
    z_scores = np.linspace(-3, 6, 50)
    expected = np.log(2 * (norm.pdf(z_scores) + z_scores * norm.cdf(z_scores)))
    assert compute_log_expected_improvement(2 * z_scores, np.full(50, 2.0)) == pytest.approx(
        expected, abs=1e-3
    )
    assert np.exp(compute_log_cdf(z_scores)) == pytest.approx(norm.cdf(z_scores), abs=1e-3)
    log_improvements = compute_log_expected_improvement(np.linspace(-100, 100, 999), np.ones(999))
    assert (np.diff(log_improvements) > 0).all()


def test_rank_warp_preserves_order_and_is_invertible():
    values = np.array([3, 1, np.nan, 1e9, 2, 2])
    warp = RankWarp(values)
    assert warp.targets[1] < warp.targets[4] < warp.targets[0] < warp.targets[3]
    assert warp.targets[4] == warp.targets[5]
    assert warp.invert_targets(warp.targets) == pytest.approx(values, nan_ok=True)


def test_preference_scores_order_chain_and_are_equal_for_cycle_or_tie():
    space = Space(np.arange(3.0)[:, np.newaxis], np.array([True]))
    chain = [Comparison(1, 0), Comparison(0, 2)]
    assert fit_preferences(space, chain).mean_scores.argsort().tolist() == [1, 0, 2]
    assert np.ptp(fit_preferences(space, [*chain, Comparison(2, 1)]).mean_scores) < 1e-3
    assert np.ptp(fit_preferences(space, [Comparison(0, 1, tie=True)]).mean_scores) < 1e-3
