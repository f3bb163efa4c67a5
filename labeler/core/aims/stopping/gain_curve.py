"""An estimate of the remaining positives from the gain curve: a Poisson process, on a grid of rate functions.

The probability of a positive at pick t is `peak / (1 + (t / knee) ** steepness)`, plus a tail of positives
that the ranking barely separates from the negatives. The counts are negative binomial, since positives come
in bursts.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import scipy

from labeler.core.arrays import BoolArray, FloatArray, IntArray

# The parameter grid of the rate function.
PEAK_RATES = np.geomspace(0.004, 1.0, 12)
KNEE_COUNT = 16
STEEPNESSES = np.array([0.4, 1.7, 2.5, 4.0, 8.0])
# The tail's size, as a fraction of the other positives plus `TAIL_PSEUDOCOUNT`, as any table may have one.
TAIL_FRACTIONS = np.array([0.001, 0.008, 0.04, 0.15])
TAIL_PSEUDOCOUNT = 15
# The prior weight of a peak rate is the rate to this power.
PEAK_PRIOR_EXPONENT = 0.7
# The negative binomial's shape parameter for one interval of picks, and for all the remaining rows.
INTERVAL_SHAPE = 4.0
FUTURE_SHAPE = 4.0
# The prior on the log prevalence is flat up to `RARE_PREVALENCE`, and has a normal tail above it.
RARE_PREVALENCE = 0.08
LOG_PREVALENCE_DEVIATION = 0.9
# The picks are counted in this many geometrically growing intervals.
INTERVAL_COUNT = 24
# Mixture components are merged in this many bins for each factor of e in their means.
BINS_PER_LOG_UNIT = 4


@dataclass(frozen=True)
class RemainingPositivesPosterior:
    """The posterior predictive count of positives in `unlabelled_count` rows: a negative binomial mixture."""

    unlabelled_count: int
    component_means: FloatArray
    component_weights: FloatArray

    def compute_cdf(self, count: int) -> float:
        """Return the probability that at most `count` positives remain."""
        if count >= self.unlabelled_count:
            return 1.0
        success_probabilities = FUTURE_SHAPE / (FUTURE_SHAPE + self.component_means)
        component_cdfs = scipy.special.betainc(FUTURE_SHAPE, count + 1, success_probabilities)
        return float(self.component_weights @ component_cdfs)

    def compute_quantile(self, probability: float) -> int:
        """Return the smallest count whose CDF is at least `probability`."""
        return bisect_left(range(self.unlabelled_count + 1), probability, key=self.compute_cdf)

    def compute_log_moments(self) -> tuple[float, float]:
        """Return the mean and the variance of the logarithm of the expected count."""
        log_means = np.log(self.component_means)
        mean = float(self.component_weights @ log_means)
        return mean, float(self.component_weights @ (log_means - mean) ** 2)


def estimate_remaining_positives(
    is_positive: BoolArray, unread_count: int, *, is_rare: bool = True
) -> RemainingPositivesPosterior:
    """Return the posterior of the number of positives in `unread_count` rows.

    `is_positive` marks the positives among the picks, in order. `is_rare` applies the prevalence prior.
    """
    read_count = len(is_positive)
    row_count = read_count + max(unread_count, 1)
    geometric_edges = np.geomspace(3, row_count + 3, INTERVAL_COUNT + 1).round().astype(int) - 3
    edges = np.union1d(geometric_edges, [read_count])
    past_interval_count = int(np.searchsorted(edges, read_count))
    observed_counts = np.diff(np.append(0, is_positive.cumsum())[edges[: past_interval_count + 1]])
    expected_counts = _compute_expected_counts(edges)
    past_means = expected_counts[..., :past_interval_count]
    future_means = expected_counts[..., past_interval_count:].sum(axis=-1).ravel()

    # The negative binomial log likelihood, up to a constant, plus the log priors.
    log_weights = np.log(past_means) @ observed_counts
    log_weights -= np.log(past_means + INTERVAL_SHAPE) @ (observed_counts + INTERVAL_SHAPE)
    log_weights += PEAK_PRIOR_EXPONENT * np.log(PEAK_RATES)[:, None, None, None]
    if is_rare:
        prevalences = expected_counts.sum(axis=-1) / row_count
        log_excess = np.log(np.maximum(prevalences / RARE_PREVALENCE, 1))
        log_weights -= log_excess**2 / (2 * LOG_PREVALENCE_DEVIATION**2)
    weights = np.exp(log_weights - log_weights.max()).ravel() + 1e-30

    bin_indices = (BINS_PER_LOG_UNIT * np.log(future_means / future_means.min())).astype(int)
    bin_weights = np.bincount(bin_indices, weights)
    weighted_sums = np.bincount(bin_indices, weights * future_means)
    is_occupied = bin_weights > 0
    return RemainingPositivesPosterior(
        unlabelled_count=unread_count,
        component_means=weighted_sums[is_occupied] / bin_weights[is_occupied],
        component_weights=bin_weights[is_occupied] / bin_weights.sum(),
    )


def _compute_expected_counts(edges: IntArray) -> FloatArray:
    """Return the expected positives between `edges`, with shape (peak, tail, knee, steepness, interval)."""
    row_count = edges[-1]
    widths = np.diff(edges)
    midpoints = (edges[1:] + edges[:-1]) / 2
    knees = np.geomspace(2, 2 * row_count + 2, KNEE_COUNT)[:, None, None]
    unit_peak_counts = widths / (1 + (midpoints / knees) ** STEEPNESSES[:, None])
    main_counts = np.multiply.outer(PEAK_RATES, unit_peak_counts)[:, None]
    main_totals = main_counts.sum(axis=-1, keepdims=True)
    tail_distribution = np.diff(np.sqrt(edges / row_count))
    tail_counts = TAIL_FRACTIONS[:, None, None, None] * (main_totals + TAIL_PSEUDOCOUNT) * tail_distribution
    expected_counts: FloatArray = np.minimum(main_counts + tail_counts, widths)
    return expected_counts
