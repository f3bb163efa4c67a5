"""The `Strategy` protocol, and the `Context` that a strategy receives."""

from itertools import combinations
from typing import Protocol

import numpy as np

from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Evidence, PickRequest, Query
from labeler.core.poles import POLE_SAMPLE_SIZE
from labeler.core.space import Space

# Maximin selection considers only this many of the latest labels, so thousands of prior labels cost nothing.
RECENT_LABEL_COUNT = 16


class Strategy(Protocol):
    """A policy that chooses the next question.

    It may also have a one-line `description`, and a `stop_reason` to show when it stops early.
    """

    name: str

    def choose(self, context: Context) -> int | Query | None:
        """Return the next row, one of `context.askable`, or None to stop. A `Query` adds a reason."""


class Context(Problem):
    """The `Problem` as a strategy receives it. A row is a candidate's index in `space.values`."""

    def __init__(self, space: Space, evidence: Evidence, request: PickRequest) -> None:
        super().__init__(resolve_aim(evidence.goals), space, evidence, request)
        self.state = request.state or b""
        """The strategy's private state. It is stored with the question, and restored for the next."""
        self.stage = ""
        """A description of the strategy's progress for the user, which the strategy may set."""
        self._rng: np.random.Generator | None = None

    @property
    def askable(self) -> IntArray:
        """The candidates or, if there are none, the other available rows. Never empty during `choose`."""
        return np.flatnonzero(self.is_candidate if self.is_candidate.any() else self.is_available)

    @property
    def rng(self) -> np.random.Generator:
        """A random generator, seeded by the study's seed and `question_index`."""
        if self._rng is None:
            self._rng = self.create_rng("row", self.question_index)
        return self._rng

    @property
    def labels_left(self) -> int:
        """The budget that is neither spent nor reserved by open questions."""
        return self.request.budget - self.request.spent_budget - len(self.pending) // self.aim.arity

    def mark_pending(self, rows: list[int]) -> None:
        """Record that `rows` are in an open question, and reset `rng` for the next."""
        self.pending += rows
        self.is_candidate[rows] = False
        self.is_available[rows] = False
        self._rng = None

    def complete_pair(self, query: Query) -> Query | None:
        """Return `query` with a second row if the aim needs one, or None if no row can be paired with it.

        The second row is the best labelled row that makes a new pair, or else a distant candidate.
        """
        if self.aim.arity == 1 or query.other is not None:
            return query
        for other_row in self.ranking.tolist():
            if self.is_new_pair(query.row, other_row):
                return query._replace(other=other_row)
        candidates = np.flatnonzero(self.is_candidate)
        candidates = candidates[candidates != query.row]
        if not len(candidates):
            return None
        return query._replace(other=self._select_maximin_row(candidates, [*self.pending, query.row]))

    def select_maximin_query(self, rows: IntArray) -> Query | None:
        """Return a candidate among `rows` that is far from the pending and latest labelled rows, if any."""
        candidates = rows[self.is_candidate[rows]]
        if not len(candidates):
            return None
        reference_rows = [*self.labelled[-RECENT_LABEL_COUNT:].tolist(), *self.pending]
        reason = "Unlike the rows asked so far" if reference_rows else "A random row to start from"
        return self.complete_pair(Query(self._select_maximin_row(candidates, reference_rows), reason))

    def select_central_query(self, rows: IntArray) -> Query | None:
        """Return a candidate among `rows` whose numeric inputs are near the center, if there is any."""
        candidates = rows[self.is_candidate[rows]]
        if not len(candidates):
            return None
        sample = self._sample_rows(candidates, draw_index=0)
        is_numeric = ~self.space.symbolic[self.space.varying_columns]
        offsets = np.nan_to_num(self.space.points(sample)[:, is_numeric]) - 0.5
        row = int(sample[np.argmin((offsets**2).sum(axis=1))])
        return self.complete_pair(Query(row, "A middling row to start from"))

    def select_fallback_query(self) -> Query | None:
        """Return a question from anywhere in the table, or None if none is left."""
        if query := self.select_maximin_query(np.flatnonzero(self.is_candidate)):
            return query
        reason = "One of the last that are left to ask"
        rows = np.flatnonzero(self.is_available)
        if self.aim.arity == 1:
            return Query(self._select_maximin_row(rows, self.pending), reason) if len(rows) else None
        ranked_rows = self.ranking[self.is_available[self.ranking]]
        ordered_rows = np.append(ranked_rows, rows[~self.is_labelled[rows]]).tolist()
        for row, other_row in combinations(ordered_rows, 2):
            if self.is_new_pair(row, other_row):
                return Query(row, reason, other_row)
        return None

    def _sample_rows(self, rows: IntArray, draw_index: int) -> IntArray:
        """Return a small random sample of `rows` to choose from, so that outliers do not always win."""
        rng = self.create_rng("spread", self.question_index, draw_index)
        return rng.choice(rows, min(len(rows), POLE_SAMPLE_SIZE // 4), replace=False)

    def _select_maximin_row(self, rows: IntArray, reference_rows: list[int]) -> int:
        """Return the row of a sample of `rows` that is farthest from the latest `reference_rows`."""
        sample = self._sample_rows(rows, draw_index=len(reference_rows))
        points = self.space.points(sample)
        recent_rows = np.array(reference_rows[-2 * RECENT_LABEL_COUNT :], dtype=np.int64)
        min_distances: FloatArray = np.full(len(sample), np.inf)
        for point in self.space.points(recent_rows):
            min_distances = np.minimum(min_distances, self.space.distances(points, point))
        return int(sample[np.argmax(min_distances)])
