"""Functions of the normal distribution in log space, implemented here to avoid SciPy's import time."""

import math
from functools import cache

import numpy as np

from labeler.core.arrays import FloatArray

# The lookup tables have `KNOT_COUNT` evenly spaced z-scores from `-MAX_Z_SCORE` to `MAX_Z_SCORE`.
MAX_Z_SCORE = 12.0
KNOT_COUNT = 1201


def compute_log_expected_improvement(improvements: FloatArray, deviations: FloatArray) -> FloatArray:
    """Return `log E[max(X, 0)]` for normal X with means `improvements` and standard `deviations`.

    The logarithm still ranks rows where the expected improvement itself underflows.
    """
    z = np.clip(improvements / deviations, -1e100, 1e100)
    table = _build_log_improvement_table()
    clipped_z = np.clip(z, -MAX_Z_SCORE, MAX_Z_SCORE)
    positions = (clipped_z + MAX_Z_SCORE) * ((KNOT_COUNT - 1) / (2 * MAX_Z_SCORE))
    indices = np.minimum(positions.astype(np.int64), KNOT_COUNT - 2)
    interpolated_logs = table[indices] + (positions - indices) * (table[indices + 1] - table[indices])
    tail_corrections = np.where(z < 0, (clipped_z**2 - z**2) / 2, np.log(np.maximum(z / MAX_Z_SCORE, 1)))
    log_improvements: FloatArray = np.log(deviations) + interpolated_logs + tail_corrections
    return log_improvements


def compute_log_cdf(z: FloatArray) -> FloatArray:
    """Return the log of the standard normal CDF at `z`, by Page's approximation (1977)."""
    z = np.clip(z, -1e50, 1e50)
    return -np.logaddexp(0.0, -z * (1.5976 + 0.070566 * z * z))


def compute_log_survival(z: FloatArray) -> FloatArray:
    """Return the log probability that a standard normal variable exceeds `z`.

    Unlike `compute_log_cdf`, it is accurate in the tails, up to `MAX_Z_SCORE`.
    """
    knots, cdf = _build_cdf_table()
    log_probabilities: FloatArray = np.interp(-z, knots, np.log(cdf))
    return log_probabilities


def compute_log_density(offsets: FloatArray, variances: FloatArray | float) -> FloatArray:
    """Return the log density at `offsets` of zero-mean normal distributions with `variances`."""
    log_densities: FloatArray = -(offsets**2 / variances + np.log(2 * math.pi * variances)) / 2
    return log_densities


@cache
def _build_cdf_table() -> tuple[FloatArray, FloatArray]:
    """Return the knots and the standard normal CDF at each."""
    z = np.linspace(-MAX_Z_SCORE, MAX_Z_SCORE, KNOT_COUNT)
    return z, np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in z.tolist()])


@cache
def _build_log_improvement_table() -> FloatArray:
    """Return `log(pdf(z) + z * cdf(z))` at each knot z."""
    z, cdf = _build_cdf_table()
    table: FloatArray = np.log(np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) + z * cdf)
    return table
