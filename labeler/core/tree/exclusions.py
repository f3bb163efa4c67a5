"""Bad settings that occur in too few labelled rows for the tree to split them off."""

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.space import Space
from labeler.core.tree.nodes import MIN_LEAF_SIZE, PathStep, round_threshold
from labeler.core.tree.splits import TreeSplit


def find_rare_bad_setting_step(space: Space, costs: FloatArray, in_leaf: BoolArray) -> PathStep | None:
    """Return a step that removes a rare bad setting of the leaf's worst row, or None if it has none.

    `space` holds the labelled rows. A setting is a category or one end of a numeric range. It is rare and
    bad if fewer than `MIN_LEAF_SIZE` rows have it, and each of them costs more than the mean.
    """
    is_bad = costs > costs.mean()
    worst_index = int(np.where(in_leaf, costs, -np.inf).argmax())
    if not is_bad[worst_index]:
        return None
    best_step = None
    max_excess = 0.0
    for column, cells in enumerate(space.values.T):
        for step in _list_steps_excluding_cell(column, cells, worst_index, bool(space.symbolic[column])):
            excluded = step.split.match_cells(cells) != step.is_true_branch
            if (
                excluded.sum() >= MIN_LEAF_SIZE
                or not is_bad[excluded].all()
                or (in_leaf & ~excluded).sum() < MIN_LEAF_SIZE
            ):
                continue
            excess = float((costs[excluded] - costs.mean()).sum())
            if excess > max_excess:
                best_step = step
                max_excess = excess
    return best_step


def _list_steps_excluding_cell(
    column: int, cells: FloatArray, index: int, is_categorical: bool
) -> list[PathStep]:
    """Return the steps on `column` that exclude `cells[index]` and as few other values as possible."""
    value = float(cells[index])
    if np.isnan(value):
        return []
    if is_categorical:
        return [PathStep(TreeSplit(column, value, True), False)]
    steps = []
    lower = cells[cells < value]
    if len(lower):
        steps.append(PathStep(round_threshold(TreeSplit(column, float(lower.max()), False), value), True))
    higher = cells[cells > value]
    if len(higher):
        steps.append(PathStep(round_threshold(TreeSplit(column, value, False), float(higher.min())), False))
    return steps
