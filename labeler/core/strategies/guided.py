"""The guided descent: each level ranks the whole table by the aim's acquisition function."""

from typing import override

import numpy as np

from labeler.core.arrays import IntArray
from labeler.core.evidence import Query
from labeler.core.open_space import OpenSpace
from labeler.core.strategies.blocks import select_balanced_query
from labeler.core.strategies.descent import ORDERED_PREFIX_LENGTH, Descent, DescentLevel, merge_unique_rows
from labeler.core.strategies.local_search import maximize_acquisition
from labeler.core.strategies.strategy import Context

# A pool that the acquisition function has ranked keeps at most this many rows.
MAX_RANKED_POOL_SIZE = 2000


def propose_replicate_query(context: Context) -> Query | None:
    """Return the aim's proposal of a labelled row to measure again, if any, and set `context.stage`."""
    if not any(goal.is_noisy for goal in context.evidence.goals):
        return None
    query = context.aim.propose_replicate(context)
    if query:
        context.stage = "measuring again"
    return query


def _is_under_half_of_rows_allowed(context: Context) -> bool:
    """Return whether under half of the rows are allowed, so that a descent's pool might hold none of them."""
    allowed_mask = context.request.allowed_mask
    return allowed_mask is not None and 2 * int(allowed_mask.sum()) < len(allowed_mask)


class GuidedDescent(Descent):
    """The default strategy, which maximizes the aim's acquisition function."""

    name = "guided"
    description = "ranks the rows with a model of all your labels (the default)"
    survival_fraction = 0.75
    labels_per_level = 4
    should_resample = True
    searches = True
    """Whether an open space must give this strategy scratch rows."""

    @override
    def choose(self, context: Context) -> Query | None:
        if query := propose_replicate_query(context):
            return query
        if isinstance(context.space, OpenSpace) and context.space.scratch_rows:
            return maximize_acquisition(context, context.space)
        uses_descent = context.aim.uses_descent
        if uses_descent and not _is_under_half_of_rows_allowed(context):
            return super().choose(context)
        acquisition = context.get_or_compute(context.aim.build_acquisition)
        if acquisition is None:
            query = select_balanced_query(context) if uses_descent else None
            return query or context.select_fallback_query()
        rows = context.askable
        if uses_descent:
            rows = acquisition.subsample_candidates(rows)
        return acquisition.select_query(rows)

    @override
    def propose_query(self, context: Context, level: DescentLevel) -> Query | None:
        rows = level.pool[context.is_candidate[level.pool]]
        acquisition = context.get_or_compute(context.aim.build_acquisition)
        if acquisition is None:
            if context.question_index:
                return context.select_maximin_query(rows)
            return context.select_central_query(rows)
        if not len(rows) or context.is_labelled[list(level.assigned_rows)].sum() >= self.labels_per_level:
            return None
        return context.complete_pair(acquisition.select_query(acquisition.subsample_candidates(rows)))

    @override
    def rank_pool(self, context: Context, level: DescentLevel) -> IntArray | None:
        """Return the best candidates of the whole table, so that rows an early model dropped can return."""
        acquisition = context.get_or_compute(context.aim.build_acquisition)
        if acquisition is None:
            return None
        level_rows = self.sample_level_rows(context, level.descent_number, level.depth + 1)
        sampled_rows = acquisition.subsample_candidates(level_rows)
        rows = merge_unique_rows(level.pool[:ORDERED_PREFIX_LENGTH], sampled_rows)
        if len(sampled_rows) < len(context.space):
            rows = merge_unique_rows(rows, acquisition.find_incumbent_neighbors())
        rows = rows[context.is_candidate[rows]]
        return rows[np.argsort(-acquisition.evaluate_rows(rows), kind="stable")[:MAX_RANKED_POOL_SIZE]]
