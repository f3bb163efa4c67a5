"""The pole descents: sway (Chen, Nair, Krishna and Menzies, 2019), sway2 and sway3."""

import math
from typing import override

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Query
from labeler.core.poles import POLE_SAMPLE_SIZE, find_poles, project_onto_axis
from labeler.core.space import Space
from labeler.core.strategies.descent import ORDERED_PREFIX_LENGTH, Descent, DescentLevel, merge_unique_rows
from labeler.core.strategies.strategy import Context
from labeler.core.tree.nodes import grow_tree

# At most this many labels at the end of the budget check the tree's ranking.
MAX_CHECK_LABEL_COUNT = 5
# The tree is trained on at most this many labels.
MAX_TREE_TRAINING_SIZE = 500


class Sway(Descent):
    """A single descent. Each level labels two poles, and keeps the half of the pool nearer the better."""

    name = "sway"
    description = "halves the rows between two far ones, once"
    stop_reason = "Plain sway has reached the bottom of its descent; another strategy can spend the rest."
    survival_fraction = 0.5
    should_restart = False

    @override
    def prepare_level(self, context: Context, level: DescentLevel) -> DescentLevel:
        """Return `level` with two poles assigned. They are chosen again if one can no longer be asked."""
        is_reusable = context.is_labelled & (context.is_available | (context.aim.arity == 1))
        is_usable = context.is_candidate | is_reusable
        is_usable[context.pending] = True
        if len(level.assigned_rows) == 2 and is_usable[list(level.assigned_rows)].all():
            return level
        return level._replace(assigned_rows=_select_poles(context, level, level.pool[is_usable[level.pool]]))

    @override
    def propose_query(self, context: Context, level: DescentLevel) -> Query | None:
        poles = level.assigned_rows
        if context.aim.arity == 2:
            is_undecided = len(poles) == 2 and context.is_new_pair(*poles)
            return Query(poles[0], "The two far ends of the rows left", poles[1]) if is_undecided else None
        reason = "One of the two far ends of the rows left"
        return next((Query(row, reason) for row in poles if context.is_candidate[row]), None)

    @override
    def rank_pool(self, context: Context, level: DescentLevel) -> IntArray | None:
        if any(row in context.pending for row in level.assigned_rows):
            return None
        return _sort_by_projection(context, level.pool, level.assigned_rows)


class TreeCheckedDescent(Descent):
    """A descent that spends the budget's last labels on the rows that a regression tree ranks first."""

    @override
    def choose(self, context: Context) -> Query | None:
        if context.aim.requires_acquisition(context):
            acquisition = context.get_or_compute(context.aim.build_acquisition)
            if acquisition is not None:
                context.stage = ""
                return acquisition.select_query(context.askable)
        return super().choose(context)

    @override
    def advance_level(self, context: Context, level: DescentLevel) -> tuple[DescentLevel, Query | None]:
        if query := self._propose_tree_validation_query(context, level):
            return level, query
        return super().advance_level(context, level)

    def _propose_tree_validation_query(self, context: Context, level: DescentLevel) -> Query | None:
        """Return the candidate that the tree ranks first if the budget is nearly spent, or else None."""
        is_due = 0 < context.labels_left <= compute_tree_validation_label_count(context.request.budget)
        if not is_due or not len(context.labelled):
            return None
        rows = merge_unique_rows(self.sample_level_rows(context, level.descent_number, depth=1), level.pool)
        rows = rows[context.is_candidate[rows]]
        if not len(rows):
            return None
        best_row = int(rank_by_tree(context.space, context.labelled, context.scores, rows)[0])
        return context.complete_pair(Query(best_row, "A check on the tree: the row that it ranks first"))


class Sway2(TreeCheckedDescent, Sway):
    """Sway with restarts. The first level of a new descent takes its two poles from the labelled rows."""

    name = "sway2"
    description = "halves the rows between two far ones, and starts again"
    stop_reason = ""
    should_restart = True

    @override
    def prepare_level(self, context: Context, level: DescentLevel) -> DescentLevel:
        if level.depth == 1 and len(context.labelled) >= 2:
            return level._replace(assigned_rows=_select_poles(context, level, context.labelled))
        return super().prepare_level(context, level)


class Sway3(TreeCheckedDescent):
    """A descent whose poles are two distant rows of the pool that are already labelled.

    Each level asks `labels_per_level` candidates from the start of the pool, sorts the pool along the axis
    from the better pole to the worse, and keeps the first `survival_fraction` of the rows.
    """

    name = "sway3"
    description = "keeps the rows nearer the better of two labelled ones"
    labels_per_level = 4

    @override
    def propose_query(self, context: Context, level: DescentLevel) -> Query | None:
        if len(level.assigned_rows) >= self.labels_per_level:
            return None
        ordered_rows = level.pool[:ORDERED_PREFIX_LENGTH]
        candidates = ordered_rows[context.is_candidate[ordered_rows]]
        if not len(candidates):
            return context.select_maximin_query(level.pool)
        reason = "A random row" if level.depth == 1 else "At the better end of the rows left"
        return context.complete_pair(Query(int(candidates[0]), reason))

    @override
    def rank_pool(self, context: Context, level: DescentLevel) -> IntArray | None:
        if any(row in context.pending for row in level.assigned_rows):
            return None
        poles = _select_poles(context, level, level.pool[context.is_labelled[level.pool]])
        return _sort_by_projection(context, level.pool, poles)


def compute_tree_validation_label_count(budget: int) -> int:
    """Return the number of labels at the end of `budget` that check the tree's ranking."""
    return min(MAX_CHECK_LABEL_COUNT, budget // 5)


def rank_by_tree(space: Space, labelled_rows: IntArray, scores: FloatArray, rows: IntArray) -> IntArray:
    """Return `rows` ranked by a tree fitted to the `scores` of `labelled_rows`, best leaf first.

    Within a leaf, the rows nearest the best labelled row come first.
    """
    stride = math.ceil(len(scores) / MAX_TREE_TRAINING_SIZE)
    training_indices = np.argsort(scores, kind="stable")[::stride]
    training_rows = labelled_rows[training_indices]
    predictions = grow_tree(space, training_rows, scores[training_indices]).predict(space.values[rows])
    distances = space.distances(space.points(rows), space.points(training_rows[:1])[0])
    return rows[np.lexsort((distances, predictions))]


def _select_poles(context: Context, level: DescentLevel, rows: IntArray) -> tuple[int, ...]:
    """Return two distant `rows`, or all of them if there are fewer than two."""
    if len(rows) < 2:
        return tuple(rows.tolist())
    rng = context.create_rng("poles", level.descent_number, level.depth)
    sample = rows[rng.choice(len(rows), min(len(rows), POLE_SAMPLE_SIZE), replace=False)]
    pole_indices = find_poles(context.space, context.space.points(sample), rng)
    return tuple(sample[list(pole_indices)].tolist())


def _sort_by_projection(context: Context, pool: IntArray, poles: tuple[int, ...]) -> IntArray:
    """Return `pool` sorted along the axis from the better of `poles` to the worse."""
    if len(poles) < 2:
        return pool
    ranked_poles = context.ranking[np.isin(context.ranking, poles)]
    for comparison in context.evidence.comparisons:
        # A direct comparison of the poles overrides the model's ranking.
        if {comparison.better, comparison.worse} == set(poles):
            ranked_poles = np.array([comparison.better, comparison.worse])
    space = context.space
    better_pole, worse_pole = space.points(ranked_poles)
    positions = project_onto_axis(space, space.points(pool), better_pole, worse_pole)
    return pool[np.argsort(positions, kind="stable")]
