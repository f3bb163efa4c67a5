"""A correction for outcomes that saturate at their good end, as a chemical yield does.

A Gaussian process expects no saturation, so it overestimates the best-measured of many equal rows. The true
value is therefore modeled as the process censored at an unknown floor, which lies below every row if the
measurements show no saturation.
"""

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.models.normal import compute_log_density, compute_log_survival

# The grid of floors, in standard deviations from the best row's mean.
FLOOR_OFFSETS = np.linspace(-2.0, 3.5, 12)[:, np.newaxis]
# The power of the pseudo-likelihood. Conditioning each row on all the others counts the evidence about twice.
TEMPERING_EXPONENT = 0.5
# A row that is this many standard deviations above every floor is left unchanged.
MAX_FLOOR_DISTANCE = 3.5


def compute_censored_moments(
    targets: FloatArray, measurement_variances: FloatArray, means: FloatArray, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the true targets' moments under censoring, given their uncensored `means` and `variances`.

    `targets` are the measured values, and lower is better.
    """
    means = means.copy()
    variances = variances.copy()
    best_index = means.argmin()
    floors = means[best_index] + np.sqrt(variances[best_index]) * FLOOR_OFFSETS
    is_near = means - MAX_FLOOR_DISTANCE * np.sqrt(variances) < floors.max()
    means[is_near], variances[is_near] = _compute_mixture_moments(
        floors, targets[is_near], measurement_variances[is_near], means[is_near], variances[is_near]
    )
    return means, variances


def _compute_mixture_moments(
    floors: FloatArray,
    targets: FloatArray,
    measurement_variances: FloatArray,
    means: FloatArray,
    variances: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Return the censored means and variances, averaged over the posterior of `floors`, a column vector."""
    deviations = np.sqrt(variances)
    # The cavity distribution of a row is its posterior given the other rows' measurements.
    cavity_variances = 1 / np.maximum(1 / variances - 1 / measurement_variances, 1e-6)
    cavity_means = cavity_variances * (means / variances - targets / measurement_variances)
    z = np.minimum((floors - means) / deviations, 10.0)

    # The joint log likelihoods of each measurement and of its row being above the floor, or at it.
    log_marginals = compute_log_density(targets - cavity_means, cavity_variances + measurement_variances)
    log_uncensored = log_marginals + compute_log_survival(z)
    log_censoring_priors = compute_log_survival((cavity_means - floors) / np.sqrt(cavity_variances))
    log_censored = compute_log_density(targets - floors, measurement_variances) + log_censoring_priors
    log_likelihoods = np.logaddexp(log_uncensored, log_censored)
    floor_log_likelihoods = TEMPERING_EXPONENT * log_likelihoods.sum(axis=1)
    floor_probabilities = np.exp(floor_log_likelihoods - np.logaddexp.reduce(floor_log_likelihoods))
    uncensored_weights = np.exp(log_uncensored - log_likelihoods)
    censored_weights = 1 - uncensored_weights

    # The moments about `means` of a mixture of a truncated normal and a point mass at the floor.
    hazards = np.exp(compute_log_density(z, 1.0) - compute_log_survival(z))
    offsets = floors - means
    shifts = floor_probabilities @ (uncensored_weights * deviations * hazards + censored_weights * offsets)
    second_moments = floor_probabilities @ (
        uncensored_weights * variances * (1 + z * hazards) + censored_weights * offsets**2
    )
    return means + shifts, np.maximum(second_moments - shifts**2, variances / 100)
