"""Blocked batches, whose rows share the values of some columns, as a plate's wells share a temperature."""

import numpy as np

from labeler.core.aims.base import Acquisition
from labeler.core.arrays import BoolArray, IntArray
from labeler.core.evidence import Query
from labeler.core.models.features import MAX_FEATURE_COUNT
from labeler.core.open_space import hash_rows
from labeler.core.strategies.strategy import Context
from labeler.core.threads import limit_blas_threads

# This many of the most promising blocks are each evaluated with up to `MAX_LOOKAHEAD_PICKS` greedy picks.
SHORTLIST_SIZE = 4
MAX_LOOKAHEAD_PICKS = 4
MAX_CANDIDATE_COUNT = 20_000
# A balanced design chooses from a sample of this size, given this many of the latest rows.
DESIGN_SAMPLE_SIZE = 512
MAX_DESIGN_ROW_COUNT = 384
# A balanced design discretizes each numeric input to this many levels.
NUMERIC_LEVEL_COUNT = 5


def select_row_of_best_block(context: Context, columns: IntArray, batch_size: int) -> int | None:
    """Return a row of the block whose first few picks have the highest total acquisition value.

    A block is the rows that are equal in `columns`. The single best row would be misleading: it can lie in a
    block whose other good rows are all labelled. Untried blocks take priority when only a few remain.

    Return None if every block is too small, or if there is no acquisition function and no block has priority.
    """
    if not context.is_available.any():
        return None
    with limit_blas_threads():
        askable_rows = context.askable
        acquisition = context.get_or_compute(context.aim.build_acquisition)
        rows = _rank_candidates(context, acquisition, askable_rows)
        row_keys = _compute_block_keys(context, rows, columns)
        block_keys, first_indices, block_sizes = np.unique(row_keys, return_index=True, return_counts=True)
        pick_count = min(batch_size, MAX_LOOKAHEAD_PICKS)
        if block_sizes.max() < pick_count:
            return None
        min_block_size = min(batch_size * len(rows) // len(askable_rows), int(block_sizes.max()))
        is_large_enough = block_sizes >= min_block_size
        tried_rows = np.append(context.labelled, context.pending).astype(np.int64)
        is_untried = is_large_enough & ~np.isin(block_keys, _compute_block_keys(context, tried_rows, columns))
        # Blocked batches confound the block with what was learned between them, so the model cannot be
        # trusted to skip the last few untried blocks.
        should_explore = 0 < is_untried.sum() <= min(context.labels_left // batch_size, SHORTLIST_SIZE)
        is_eligible = is_untried if should_explore else is_large_enough
        shortlist = np.sort(first_indices[is_eligible])[:SHORTLIST_SIZE]
        if should_explore:
            shortlist = shortlist[_compute_outermost_mask(context, rows[shortlist], columns)]
        if not acquisition:
            return int(rows[shortlist[0]]) if should_explore else None
        blocks = [rows[row_keys == row_keys[index]] for index in shortlist]
        best_block = max(blocks, key=lambda block: _evaluate_block(acquisition, block, pick_count))
        return int(best_block[0])


def select_balanced_query(context: Context) -> Query | None:
    """Return the candidate that brings the design nearest to an orthogonal array (Xu's J2, 2002).

    The design is the labelled and pending rows. Return None if it is empty or there is no candidate.
    """
    space = context.space
    candidates = np.flatnonzero(context.is_candidate)
    design_rows = np.append(context.labelled, context.pending).astype(np.int64)[-MAX_DESIGN_ROW_COUNT:]
    if not len(design_rows) or not len(candidates):
        return None
    rows = context.rng.choice(candidates, min(len(candidates), DESIGN_SAMPLE_SIZE), replace=False)
    columns = space.varying_columns[:MAX_FEATURE_COUNT]
    ranks = space.compute_row_ranks(np.append(rows, design_rows), columns)
    levels = np.where(space.symbolic[columns, np.newaxis], ranks, np.rint(ranks * (NUMERIC_LEVEL_COUNT - 1)))
    coincidences = np.zeros((len(rows), len(design_rows)))
    for column_levels in levels:
        is_same_level = column_levels[: len(rows), np.newaxis] == column_levels[len(rows) :]
        coincidences += len(np.unique(column_levels)) * is_same_level
    row = int(rows[np.argmin((coincidences**2).sum(axis=1))])
    return context.complete_pair(Query(row, "Unlike the rows asked so far"))


def _rank_candidates(context: Context, acquisition: Acquisition | None, rows: IntArray) -> IntArray:
    """Return a sample of `rows`, best first by `acquisition`, or in random order if that is None."""
    if acquisition:
        rows = acquisition.subsample_candidates(rows)
    # Shuffled, so that the table's order does not decide between blocks of which nothing is known.
    rows = context.rng.choice(rows, min(len(rows), MAX_CANDIDATE_COUNT), replace=False)
    if acquisition:
        rows = rows[np.argsort(-acquisition.evaluate_rows(rows), kind="stable")]
    return rows


def _compute_block_keys(context: Context, rows: IntArray, columns: IntArray) -> IntArray:
    """Return a hash of the values of each of `rows` in `columns`, which identifies its block."""
    return hash_rows(context.space.values[np.ix_(rows, columns)])


def _compute_outermost_mask(context: Context, rows: IntArray, columns: IntArray) -> BoolArray:
    """Return a mask of the `rows` that are farthest from the center of the numeric `columns`.

    The ends of a range are tried first, so that the last and best informed batch lies between tried blocks.
    """
    ranks = context.space.compute_row_ranks(rows, columns[~context.space.symbolic[columns]])
    distances = np.abs(ranks - 0.5).sum(axis=0).round(1)
    return np.asarray(distances == distances.max())


def _evaluate_block(acquisition: Acquisition, rows: IntArray, pick_count: int) -> float:
    """Return the log of the total expected improvement of `pick_count` greedy picks from `rows`.

    Each pick is evaluated with the earlier ones pending. The pending list is restored afterward.
    """
    pending_rows = acquisition.problem.pending
    original_length = len(pending_rows)
    log_gains = []
    for _ in range(min(pick_count, len(rows))):
        values = acquisition.evaluate_rows(rows)
        best_index = values.argmax()
        log_gains.append(values.max())
        pending_rows.append(int(rows[best_index]))
        rows = np.delete(rows, best_index)
    del pending_rows[original_length:]
    return float(np.logaddexp.reduce(log_gains))
