"""Pairwise comparisons as a directed graph: its cycles, its partial order, and Bradley-Terry scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import chain

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Comparison

NEWTON_STEP_COUNT = 20
# The slope of the logistic likelihood, and the variance of a score about its prior mean.
LOGISTIC_SLOPE = 1.5
PRIOR_SCORE_VARIANCE = 0.5
# The minimum amount by which a loser's score exceeds its winner's.
ORDER_MARGIN = 0.01


@dataclass(frozen=True)
class ComparisonGraph:
    """A node for each compared row and an edge for each comparison. A lower score is better."""

    rows: IntArray
    """The compared rows, ascending."""
    winner_indices: IntArray
    """For each comparison, an index into `rows`."""
    loser_indices: IntArray
    tie_mask: BoolArray

    @classmethod
    def from_comparisons(cls, comparisons: Sequence[Comparison]) -> ComparisonGraph:
        """Return the graph of `comparisons`, sorted canonically so that their order has no effect."""
        records = np.fromiter(chain.from_iterable(comparisons), np.int64).reshape(-1, 3)
        tie_mask = records[:, 2] == 1
        pairs = np.where(tie_mask[:, np.newaxis], np.sort(records[:, :2], axis=1), records[:, :2])
        order = np.lexsort((tie_mask, *pairs.T))
        return cls._from_pairs(pairs[order], tie_mask[order])

    @classmethod
    def _from_pairs(cls, pairs: IntArray, tie_mask: BoolArray) -> ComparisonGraph:
        """Return the graph of `pairs`, each of which is a winning and a losing row."""
        rows, indices = np.unique(pairs, return_inverse=True)
        winner_indices, loser_indices = indices.reshape(-1, 2).T
        return cls(rows, winner_indices, loser_indices, tie_mask)

    @property
    def is_acyclic(self) -> bool:
        """Whether the comparisons other than ties form no cycle."""
        return self._sorted_inner_edges is not None

    def apply_order_constraints(self, scores: FloatArray) -> FloatArray:
        """Return `scores` with each loser's score increased to at least its winner's plus `ORDER_MARGIN`.

        If the graph has a cycle, `scores` is returned unchanged.
        """
        if self._sorted_inner_edges is None:
            return scores
        raised_scores = scores.tolist()
        for winner, loser in self._sorted_inner_edges:
            raised_scores[loser] = max(raised_scores[loser], raised_scores[winner] + ORDER_MARGIN)
        scores = np.array(raised_scores)
        is_win = ~self.tie_mask
        np.maximum.at(scores, self.loser_indices[is_win], scores[self.winner_indices[is_win]] + ORDER_MARGIN)
        return scores

    def fit_bradley_terry(self, prior_means: FloatArray) -> FloatArray:
        """Return Bradley-Terry scores for normal priors at `prior_means`, by damped diagonal Newton steps."""
        winners = self.winner_indices
        losers = self.loser_indices
        row_count = len(self.rows)
        outcomes = np.where(self.tie_mask, 0.5, 1.0)
        scores = prior_means.copy()
        for _ in range(NEWTON_STEP_COUNT):
            probabilities = 0.5 + 0.5 * np.tanh(LOGISTIC_SLOPE / 2 * (scores[losers] - scores[winners]))
            residuals = LOGISTIC_SLOPE * (outcomes - probabilities)
            information = LOGISTIC_SLOPE**2 * probabilities * (1 - probabilities)
            data_gradient = np.bincount(losers, residuals, row_count) - np.bincount(
                winners, residuals, row_count
            )
            curvatures = np.bincount(losers, information, row_count) + np.bincount(
                winners, information, row_count
            )
            gradient = data_gradient + (prior_means - scores) / PRIOR_SCORE_VARIANCE
            scores += np.clip(gradient / (1.5 * curvatures + 1 / PRIOR_SCORE_VARIANCE), -1.0, 1.0)
        return scores

    def subsample_comparisons(self, max_count: int) -> ComparisonGraph:
        """Return a graph of at most `max_count` comparisons, or `self` if it has no more than that.

        Half of them are those between the best rows, and the others are evenly spaced among the remainder.
        """
        if len(self.tie_mask) <= max_count:
            return self
        scores = self.fit_bradley_terry(np.zeros(len(self.rows)))
        order = np.argsort(np.maximum(scores[self.winner_indices], scores[self.loser_indices]), kind="stable")
        top_count = max_count // 2
        spaced_ranks = np.linspace(top_count, len(order) - 1, max_count - top_count).astype(np.int64)
        indices = np.append(order[:top_count], order[spaced_ranks])
        edges = np.column_stack([self.winner_indices, self.loser_indices])[indices]
        return self._from_pairs(self.rows[edges], self.tie_mask[indices])

    @cached_property
    def _sorted_inner_edges(self) -> list[tuple[int, int]] | None:
        """The (winner, loser) edges whose loser has a win, in topological order. None if there is a cycle."""
        # Most rows never win. They are in no cycle, so the Python loop can skip them.
        is_inner = ~self.tie_mask & np.isin(self.loser_indices, self.winner_indices[~self.tie_mask])
        edges = zip(
            self.winner_indices[is_inner].tolist(), self.loser_indices[is_inner].tolist(), strict=True
        )
        winners_by_loser: dict[int, list[int]] = {}
        for winner, loser in edges:
            winners_by_loser.setdefault(loser, []).append(winner)
        try:
            order = list(TopologicalSorter(winners_by_loser).static_order())
        except CycleError:
            return None
        return [(winner, loser) for loser in order for winner in winners_by_loser.get(loser, ())]
