"""Preference learning: latent scores from pairwise comparisons, which may be tied or mistaken."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Comparison
from labeler.core.models.comparison_graph import ComparisonGraph
from labeler.core.models.features import FeatureSet
from labeler.core.models.gaussian_process import MIN_VARIANCE, Posterior, compute_inverse_cholesky
from labeler.core.models.kernel import Kernel
from labeler.core.models.normal import compute_log_cdf
from labeler.core.space import Space


class ProbitLikelihood(NamedTuple):
    """The noise model of a comparison."""

    flip_probability: float
    """The probability that a comparison is reversed, whatever the difference between the scores."""
    noise_deviation: float
    """The standard deviation of the noise in a perceived difference."""
    nugget_factor: float
    """The factor on the nugget variance. The larger it is, the more a row's own comparisons count."""


# The likelihoods that are assumed before the first contradiction, and after it.
CONSISTENT_LIKELIHOOD = ProbitLikelihood(flip_probability=0.005, noise_deviation=0.12, nugget_factor=0.7)
INCONSISTENT_LIKELIHOOD = ProbitLikelihood(flip_probability=0.1, noise_deviation=0.25, nugget_factor=9.0)
# A tie is an observation, with this noise variance, that the difference is 0.
TIE_VARIANCE = 0.1
# Comparisons are too uninformative to fit a kernel to, so these factors scale the prior's hyperparameters.
VARIANCE_FACTORS = (3.2, 1.25, 5.6)
ARD_WEIGHT_FACTOR = 0.5
# A comparison reduces the variance of its perceived difference by at least this fraction. Otherwise an
# improbable result would get a negative site precision.
MIN_VARIANCE_REDUCTION = 0.08
# Expectation propagation (EP) stops when no cavity mean changes by `EP_TOLERANCE` or more.
MAX_EP_ITERATIONS = 12
EP_DAMPING = 0.65
EP_TOLERANCE = 0.02
# The Gaussian process holds at most this many comparisons, because its cost is cubic in their number.
MAX_COMPARISON_COUNT = 100


@dataclass(frozen=True)
class PreferenceModel:
    """A posterior over the rows' latent scores, where lower is better.

    The kernel's noise is a nugget effect: a part of each row's score that only its own comparisons reveal.
    """

    features: FeatureSet
    posterior: Posterior
    training_rows: IntArray
    """The rows of the posterior's first points."""
    likelihood: ProbitLikelihood
    compared_rows: IntArray
    """All the compared rows, including those that were left out of the posterior."""
    mean_scores: FloatArray
    """The score of each of `compared_rows`."""

    def with_fantasies(self, rows: IntArray) -> PreferenceModel:
        """Return the model conditioned on its own mean scores for `rows`."""
        return replace(self, posterior=self.posterior.with_fantasies(self.features.encode_rows(rows)))

    def predict_joint(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the means and the covariance matrix of the scores of a few `rows`."""
        kernel = self.posterior.kernel
        points = self.features.encode_rows(rows)
        cross_covariances = self._compute_cross_covariances(rows)
        whitened_covariances = self.posterior.inverse_cholesky @ cross_covariances
        nuggets = kernel.noise_variance * (rows[:, np.newaxis] == rows)
        prior_covariances = kernel.compute_covariance(points, points) + nuggets
        means = self.posterior.weights[0] @ cross_covariances
        return means, prior_covariances - whitened_covariances.T @ whitened_covariances

    def predict_improvements(self, reference_row: int, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the means and standard deviations of the improvements of `rows` over `reference_row`.

        None of `rows` may have been compared.
        """
        posterior = self.posterior
        reference_rows = np.array([reference_row])
        points = self.features.encode_rows(rows)
        whitened_covariances = posterior.inverse_cholesky @ self._compute_cross_covariances(reference_rows)
        kriging_weights = whitened_covariances.T @ posterior.inverse_cholesky
        augmented_posterior = replace(posterior, weights=np.vstack([posterior.weights, kriging_weights]))
        (means, explained_covariances), deviations = augmented_posterior.predict(points)
        reference_point = self.features.encode_rows(reference_rows)
        covariances = posterior.kernel.compute_covariance(reference_point, points)[0] - explained_covariances
        reference_mean, reference_variance = self.predict_joint(reference_rows)
        variances = deviations**2 + posterior.kernel.noise_variance + reference_variance[0] - 2 * covariances
        return reference_mean - means, np.sqrt(np.maximum(variances, MIN_VARIANCE))

    def _compute_cross_covariances(self, rows: IntArray) -> FloatArray:
        """Return the prior covariances between the posterior's points and `rows`, including the nugget."""
        kernel = self.posterior.kernel
        points = self.features.encode_rows(rows)
        covariances = kernel.compute_covariance(self.posterior.points, points).astype(np.float64)
        is_same_row = self.training_rows[:, np.newaxis] == rows
        covariances[: len(self.training_rows)] += kernel.noise_variance * is_same_row
        return covariances


def fit_preferences(space: Space, comparisons: Sequence[Comparison]) -> PreferenceModel:
    """Fit a Gaussian process to `comparisons`, under a probit likelihood with label flips.

    The result does not depend on the order of `comparisons`.
    """
    graph = ComparisonGraph.from_comparisons(comparisons)
    likelihood = CONSISTENT_LIKELIHOOD if graph.is_acyclic else INCONSISTENT_LIKELIHOOD
    subgraph = graph.subsample_comparisons(MAX_COMPARISON_COUNT)
    features, posterior = _fit_posterior(space, subgraph, likelihood)
    scores = posterior.predict_means(features.encode_rows(graph.rows))[0]
    nugget_means = posterior.kernel.noise_variance * posterior.weights[0]
    scores[np.searchsorted(graph.rows, subgraph.rows)] += nugget_means
    if subgraph is not graph:
        scores = graph.fit_bradley_terry(scores)
    scores = graph.apply_order_constraints(scores)
    return PreferenceModel(features, posterior, subgraph.rows, likelihood, graph.rows, scores)


def compute_win_probability_and_slope(
    means: FloatArray, variances: FloatArray, likelihood: ProbitLikelihood
) -> tuple[FloatArray, FloatArray]:
    """Return the probabilities that normal differences are judged positive, and their slopes in `means`."""
    deviations = np.sqrt(variances + likelihood.noise_deviation**2)
    probability_range = 1 - 2 * likelihood.flip_probability
    z = means / deviations
    probabilities = likelihood.flip_probability + probability_range * np.exp(compute_log_cdf(z))
    slopes = probability_range * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / deviations
    return probabilities, slopes


def _fit_posterior(
    space: Space, graph: ComparisonGraph, likelihood: ProbitLikelihood
) -> tuple[FeatureSet, Posterior]:
    """Return the selected features, and the posterior over the scores given the comparisons in `graph`."""
    winners = graph.winner_indices
    losers = graph.loser_indices
    comparison_count = len(graph.tie_mask)
    # Each row of `contrasts` maps the scores to one comparison's difference: loser minus winner.
    contrasts = np.zeros((comparison_count, len(graph.rows)))
    contrasts[np.arange(comparison_count), winners] = -1
    contrasts[np.arange(comparison_count), losers] = 1
    features = FeatureSet.from_rows(space, graph.rows, ~graph.tie_mask @ contrasts)
    ard_factors = [ARD_WEIGHT_FACTOR] * len(features.column_indices)
    kernel = Kernel(
        features.categorical_mask, np.log([*VARIANCE_FACTORS, likelihood.nugget_factor, *ard_factors])
    )
    points = features.encode_rows(graph.rows)
    covariances = kernel.compute_covariance(points, points) + kernel.noise_variance * np.eye(len(graph.rows))
    cross_covariances = covariances[losers] - covariances[winners]
    difference_covariances = cross_covariances[:, losers] - cross_covariances[:, winners]
    site_means, site_variances = _run_expectation_propagation(
        difference_covariances, graph.tie_mask, likelihood
    )
    inverse_cholesky = compute_inverse_cholesky(difference_covariances, site_variances)
    weights = inverse_cholesky @ site_means @ inverse_cholesky @ contrasts
    return features, Posterior(kernel, points, weights[np.newaxis], inverse_cholesky @ contrasts)


def _run_expectation_propagation(
    covariances: FloatArray, tie_mask: BoolArray, likelihood: ProbitLikelihood
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and variance of the Gaussian site that approximates each comparison's likelihood.

    `covariances` is the prior covariance matrix of the comparisons' differences. The sites of ties are fixed.
    """
    site_precisions = np.where(tie_mask, 1 / TIE_VARIANCE, 1e-3)
    site_natural_means = np.zeros(len(tie_mask))
    previous_cavity_means = np.full(len(tie_mask), np.inf)
    for _ in range(MAX_EP_ITERATIONS):
        precision = np.linalg.inv(covariances + np.diag(1 / site_precisions))
        site_means = site_natural_means / site_precisions
        # The cavity distribution of a difference is its posterior given all the other comparisons.
        cavity_means = site_means - precision @ site_means / precision.diagonal()
        cavity_variances = np.maximum(1 / precision.diagonal() - 1 / site_precisions, MIN_VARIANCE)
        if np.abs(cavity_means - previous_cavity_means).max() < EP_TOLERANCE:
            break
        previous_cavity_means = cavity_means

        # Moment matching uses the first two derivatives of the log probability by the cavity mean.
        probabilities, slopes = compute_win_probability_and_slope(cavity_means, cavity_variances, likelihood)
        gradients = slopes / probabilities
        total_variances = cavity_variances + likelihood.noise_deviation**2
        variance_reductions = gradients * (gradients * total_variances + cavity_means)
        curvatures = np.clip(variance_reductions, MIN_VARIANCE_REDUCTION, 0.95) / total_variances
        matched_precisions = 1 / (1 / curvatures - cavity_variances)
        matched_natural_means = matched_precisions * (cavity_means + gradients / curvatures)
        site_precisions += EP_DAMPING * ~tie_mask * (matched_precisions - site_precisions)
        site_natural_means += EP_DAMPING * ~tie_mask * (matched_natural_means - site_natural_means)
    return site_natural_means / site_precisions, 1 / site_precisions
