"""The initial design of a study that has failures or background data, but too few labels for a surrogate."""

from typing import override

import numpy as np

from labeler.core.aims.base import Acquisition, Problem
from labeler.core.aims.surrogate import fit_failure_model
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Query
from labeler.core.models.transfer_learning import get_or_fit_source_task

# The design chooses from a small random sample, so that outliers do not always win.
CANDIDATE_COUNT = 64
# With background data, it can choose from a larger one.
TRANSFER_CANDIDATE_COUNT = 2000
# Distances are measured to at most this many of the tried and pending rows.
MAX_REFERENCE_ROW_COUNT = 32
# The weight of one standard deviation of the background's score, relative to the log distance.
SOURCE_SCORE_WEIGHT = 3.0


class InitialDesign(Acquisition):
    """Maximin distance from the tried rows, weighted by the probability of success and by the background."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._tried_rows = np.union1d(problem.evidence.failed, problem.labelled).astype(np.int64)
        self._source_task = get_or_fit_source_task(problem.space, problem.evidence)

    @override
    def subsample_candidates(self, rows: IntArray) -> IntArray:
        rng = self.problem.create_rng("opening", len(self._tried_rows), len(self.problem.pending))
        sample_size = TRANSFER_CANDIDATE_COUNT if self._source_task else CANDIDATE_COUNT
        return rng.choice(rows, min(len(rows), sample_size), replace=False)

    @override
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        space = self.problem.space
        points = space.points(rows)
        reference_rows = np.append(self._tried_rows, self.problem.pending).astype(np.int64)
        min_distances = np.ones(len(rows))
        for point in space.points(reference_rows[-MAX_REFERENCE_ROW_COUNT:]):
            min_distances = np.minimum(min_distances, space.distances(points, point))
        values = np.log(min_distances + 1e-3)
        if failure_model := self.problem.get_or_compute(fit_failure_model):
            values += failure_model.compute_log_success_probability(rows)
        if self._source_task:
            values -= SOURCE_SCORE_WEIGHT * self._source_task.predict_scores(rows)
        return values

    @override
    def select_query(self, rows: IntArray) -> Query:
        row = super().select_query(rows).row
        if self._source_task:
            return Query(row, "Like the better rows of the background")
        return Query(row, "Unlike the rows that went wrong")
