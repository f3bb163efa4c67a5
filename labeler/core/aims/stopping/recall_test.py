"""The hypergeometric stopping test of Callaghan and Müller-Hansen (2020).

The null hypothesis is a recall under `RECALL_PERCENT`. The test assumes that the picks are no worse than
random draws from the unread rows.
"""

import numpy as np
import scipy

from labeler.core.arrays import BoolArray

RECALL_PERCENT = 95
SIGNIFICANCE_LEVEL = 0.1


def compute_null_hypothesis_count(positive_count: int) -> int:
    """Return the fewest unread positives for a recall under `RECALL_PERCENT`, with `positive_count` found."""
    return positive_count * (100 - RECALL_PERCENT) // RECALL_PERCENT + 1


def compute_p_value(hits: BoolArray, unread_count: int, null_count: int) -> float:
    """Return the p-value of the hypothesis that `null_count` of `unread_count` rows are positive.

    `hits` marks the positives among the picks, in order. For a suffix of n picks with k hits, the p-value is
    the probability of at most k hits in n draws from `unread_count + n` rows with `null_count + k` positives.
    The result is the minimum over all suffixes.
    """
    if null_count > unread_count:
        return 0.0
    # Among the suffixes with k hits, the longest has the lowest p-value.
    lengths = np.flatnonzero(np.append(hits[::-1], True))
    hit_counts = np.arange(len(lengths))
    has_miss = lengths > hit_counts
    # The hypergeometric tail equals P(Y >= null_count) for Y ~ BetaBinomial(unread_count, k + 1, n - k).
    # Its complement has `null_count` terms for every suffix, where the direct sum has k + 1.
    alpha = hit_counts[has_miss] + 1.0
    beta = (lengths - hit_counts)[has_miss]
    mass = np.exp(scipy.special.betaln(alpha, beta + unread_count) - scipy.special.betaln(alpha, beta))
    cdf = np.zeros(len(mass))
    for count in range(null_count):
        cdf += mass
        remaining_count = unread_count - count
        mass *= remaining_count / (count + 1) * (alpha + count) / (beta + (remaining_count - 1))
    return max(1.0 - float(cdf.max(initial=0.0)), 0.0)
