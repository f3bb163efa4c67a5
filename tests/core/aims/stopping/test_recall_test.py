"""The hypergeometric stopping test, against worked values and in simulation."""

import numpy as np
import pytest
from scipy.stats import hypergeom

from labeler.core.aims.stopping.p_values import format_p_value
from labeler.core.aims.stopping.recall_test import (
    SIGNIFICANCE_LEVEL,
    compute_null_hypothesis_count,
    compute_p_value,
)


@pytest.mark.parametrize(("positive_count", "expected"), [(0, 1), (18, 1), (19, 2), (38, 3), (95, 6)])
def test_null_count_is_minimum_miss_count_for_recall_below_95_percent(positive_count, expected):
    assert compute_null_hypothesis_count(positive_count) == expected


@pytest.mark.parametrize(
    ("hits", "unread_count", "null_count", "expected"),
    [
        # The probability that 90 draws from 100 rows miss the only positive.
        ([1] + [0] * 90, 10, 1, 10 / 100),
        ([1] + [0] * 60, 40, 2, (40 * 39) / (100 * 99)),
        # At most one of two positives is among 9 draws from 10 rows: 1 - (9 * 8) / (10 * 9).
        ([0] * 8 + [1], 1, 1, 0.2),
        ([], 10, 1, 1),
        ([1, 1, 1], 10, 1, 1),
        ([1, 1, 1], 2, 3, 0),
    ],
)
def test_p_value_matches_worked_values(hits, unread_count, null_count, expected):
    assert compute_p_value(np.array(hits, dtype=bool), unread_count, null_count) == pytest.approx(expected)


@pytest.mark.parametrize(("unread_count", "null_count"), [(8, 8), (50, 1), (300, 7), (5000, 40)])
def test_p_value_is_minimum_hypergeometric_tail_over_suffixes(unread_count, null_count):
    hits = np.random.default_rng(0).random(600) < 0.7 / (1 + np.arange(600) / 20)
    lengths = np.arange(1, 601)
    hit_counts = hits[::-1].cumsum()
    expected = hypergeom.cdf(hit_counts, unread_count + lengths, null_count + hit_counts, lengths).min()
    assert compute_p_value(hits, unread_count, null_count) == pytest.approx(expected, abs=1e-9)


def simulate_recall(hits):
    """Return the recall at the first significant test, with a test after every tenth pick."""
    for read_count in range(10, len(hits), 10):
        positive_count = int(hits[:read_count].sum())
        p_value = compute_p_value(
            hits[:read_count], len(hits) - read_count, compute_null_hypothesis_count(positive_count)
        )
        if p_value < SIGNIFICANCE_LEVEL:
            return positive_count / hits.sum()
    return 1


# Where the last positives come in random order, repeating the test exceeds its nominal error rate of 0.1.
@pytest.mark.slow
@pytest.mark.parametrize(("unranked_fraction", "min_coverage"), [(0, 0.95), (0.1, 0.9), (0.3, 0.8), (1, 0.8)])
def test_recall_reaches_95_percent_with_expected_coverage(unranked_fraction, min_coverage):
    rng = np.random.default_rng(0)
    recalls = []
    for _ in range(150):
        is_positive = np.arange(500) < rng.integers(10, 80)
        is_ranked = is_positive & (rng.random(500) >= unranked_fraction)
        scores = rng.normal(size=500) + 2 * is_ranked
        recalls.append(simulate_recall(is_positive[np.argsort(-scores)]))
    assert np.mean(np.array(recalls) >= 0.95) >= min_coverage


@pytest.mark.parametrize(
    ("p_value", "expected"), [(1, "p = 1.00"), (0.29, "p = 0.29"), (0.0999, "p = 0.09"), (0.004, "p < 0.01")]
)
def test_p_value_is_rounded_down(p_value, expected):
    assert format_p_value(p_value) == expected
