"""What the picks of `find` imply for the unread rows: the stopping test, and the positives that remain."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.aims.stopping.gain_curve import RemainingPositivesPosterior, estimate_remaining_positives
from labeler.core.aims.stopping.recall_test import (
    SIGNIFICANCE_LEVEL,
    compute_null_hypothesis_count,
    compute_p_value,
)
from labeler.core.arrays import BoolArray
from labeler.core.evidence import Forecast

# Each cohort costs one fit of the gain curve, so older additions share a cohort.
MAX_COHORTS = 3
# The median, and the ends of the 80% interval, in the order of `Forecast`.
QUANTILES = 0.5, 0.1, 0.9


def get_positive_mask(problem: Problem) -> BoolArray:
    """Return a mask of the evidence's rows that have the positive class."""
    is_positive: BoolArray = problem.evidence.outcomes[:, 0] == problem.evidence.goals[0].positive_code
    return is_positive


class ScreeningStatistics:
    """The picks as a sample of the allowed rows. A pick is evidence only about the rows it was drawn from."""

    def __init__(self, problem: Problem) -> None:
        evidence = problem.evidence
        self._row_count = len(problem.space)
        is_allowed = problem.request.allowed_mask
        if is_allowed is None:
            is_allowed = np.ones(self._row_count, dtype=bool)
        is_positive = get_positive_mask(problem)
        self.null_positive_count = compute_null_hypothesis_count(
            int((is_positive & is_allowed[evidence.rows]).sum())
        )
        """The fewest unread positives with which the recall among the allowed rows misses its target."""

        is_unread = is_allowed & ~problem.is_labelled
        self.unread_count = int(is_unread.sum())
        self.excluded_count = int((~is_allowed & ~problem.is_labelled).sum())
        is_unread[evidence.unresolved_rows] = False
        self.pool_rows = np.flatnonzero(is_unread)
        """The unread rows that a pick can draw, in ascending order."""
        self.unresolved_count = self.unread_count - len(self.pool_rows)

        population_sizes = evidence.population_sizes
        if population_sizes is None:
            population_sizes = np.full(len(is_positive), self._row_count)
        # Before the first positive there is no ranking, and space-filling picks can be worse than random.
        is_ranked = np.logical_or.accumulate(is_positive) & ~np.isin(evidence.rows, evidence.unpicked_rows)
        pick_indices = np.flatnonzero(is_ranked & is_allowed[evidence.rows] & (population_sizes > 0))
        if evidence.question_ids is not None:
            # A batch that is answered positives first would otherwise end in a run of negatives.
            pick_indices = pick_indices[np.argsort(evidence.question_ids[pick_indices], kind="stable")]
        self._rows = evidence.rows[pick_indices]
        self._is_positive = is_positive[pick_indices]
        self._population_sizes = population_sizes[pick_indices]

    @property
    def added_count(self) -> int:
        """The number of `pool_rows` that were added after the first pick."""
        first_size = int(self._population_sizes.min(initial=self._row_count))
        return self._count_pool_rows(first_size, self._row_count)

    @cached_property
    def p_value(self) -> float:
        """The lowest p-value of the recall test over the populations that the picks were drawn from.

        Each test assumes that all unread rows outside its population are positive.
        """
        if self.unread_count < self.null_positive_count:
            return 0.0
        sizes = np.unique(self._population_sizes)
        # Of the populations with the same unread rows, the smallest has the longest run of picks.
        covered_counts, indices = np.unique(np.searchsorted(self.pool_rows, sizes), return_index=True)
        p_values = [1.0]
        for size, covered_count in zip(sizes[indices].tolist(), covered_counts.tolist(), strict=True):
            null_count = self.null_positive_count - (self.unread_count - covered_count)
            if null_count > 0:
                is_draw = (self._population_sizes >= size) & (self._rows < size)
                p_values.append(compute_p_value(self._is_positive[is_draw], covered_count, null_count))
        return min(p_values)

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL

    @cached_property
    def cohorts(self) -> list[RemainingPositivesPosterior]:
        """The positives that remain in `pool_rows`: among the original rows, and then in each addition."""
        sizes = np.unique(np.append(self._population_sizes, self._row_count)).tolist()
        boundaries = [0, sizes[0], *sizes[1:][1 - MAX_COHORTS :]]
        return [
            estimate_remaining_positives(
                self._is_positive[(start <= self._rows) & (self._rows < end)],
                self._count_pool_rows(start, end),
                # Added rows may have been selected for their relevance.
                is_rare=start == 0,
            )
            for start, end in pairwise(boundaries)
        ]

    def estimate_remaining(self) -> Forecast:
        """Return the estimated number of unread positives, with an interval that agrees with the test.

        The interval's `high` is below `null_positive_count` if and only if `is_significant`.
        """
        value, low, high = (
            sum(cohort.compute_quantile(level) for cohort in self.cohorts) for level in QUANTILES
        )
        # No pick is evidence about the unresolved rows, or about those that were added after the last pick.
        value += (self.unresolved_count + 1) // 2
        if len(self._rows):
            high = max(high, self._count_pool_rows(int(self._population_sizes.max()), self._row_count))
        high += self.unresolved_count
        if self.is_significant:
            high = min(high, self.null_positive_count - 1)
        else:
            high = max(high, self.null_positive_count)
        return Forecast(min(value, high), min(low, high), high)

    def _count_pool_rows(self, start: int, end: int) -> int:
        """Return the number of `pool_rows` in `range(start, end)`."""
        return int(np.searchsorted(self.pool_rows, end) - np.searchsorted(self.pool_rows, start))
