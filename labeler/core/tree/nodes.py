"""A decision tree: a few splits on the inputs that separate good rows from bad (Quinlan, 1986)."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.space import Space
from labeler.core.tree.splits import TreeSplit, find_best_split, find_candidate_splits

MIN_LEAF_SIZE = 3
DEFAULT_MAX_DEPTH = 4
MAX_UNROUNDED_DIGITS = 6
# A larger node chooses its split on a sample of this many rows.
MAX_SPLIT_SAMPLE_ROWS = 4096
# A large table with very many columns is split only on those that do best at the root, on a smaller sample.
SHORTLIST_CELL_THRESHOLD = 40_000
SHORTLIST_SIZE = 64
MAX_SHORTLIST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class TreeNode:
    """A node of a binary decision tree, with its subtree."""

    member_indices: IntArray
    """The training rows in this node, as indices into the rows that the tree was grown on."""
    value: float
    """Their mean target, or the mode of a categorical target. NaN when there are no rows."""
    split: TreeSplit | None = None
    children: tuple[TreeNode, ...] = ()
    """The true branch, then the false branch. A leaf has none."""

    def list_leaves(self) -> list[TreeNode]:
        """Return the leaves of this subtree, true branches first."""
        return [leaf for child in self.children for leaf in child.list_leaves()] or [self]

    def find_leaf_indices(self, values: FloatArray) -> IntArray:
        """Return, for each row of raw `values`, the index of its leaf in `list_leaves()`."""
        leaf_indices = np.empty(len(values), dtype=np.int64)
        for leaf_index, rows in enumerate(self._iter_leaf_rows(values, np.arange(len(values)))):
            leaf_indices[rows] = leaf_index
        return leaf_indices

    def predict(self, values: FloatArray) -> FloatArray:
        """Return the leaf value for each row of raw `values`."""
        return np.array([leaf.value for leaf in self.list_leaves()])[self.find_leaf_indices(values)]

    def _iter_leaf_rows(self, values: FloatArray, rows: IntArray) -> Iterator[IntArray]:
        """Yield, for each leaf in order, those of `rows` whose `values` reach it."""
        if self.split is None:
            yield rows
            return
        true_mask = self.split.match_cells(values[rows, self.split.column])
        for child, side in zip(self.children, (true_mask, ~true_mask), strict=True):
            yield from child._iter_leaf_rows(values, rows[side])


class PathStep(NamedTuple):
    """A split and the branch of it that a path takes."""

    split: TreeSplit
    is_true_branch: bool


def grow_tree(
    space: Space,
    rows: IntArray,
    targets: FloatArray,
    *,
    is_classification: bool = False,
    min_leaf_size: int = MIN_LEAF_SIZE,
    max_depth: int = DEFAULT_MAX_DEPTH,
    columns: IntArray | None = None,
    fixed_path: tuple[PathStep, ...] = (),
) -> TreeNode:
    """Return a tree that predicts `targets`, one for each of `rows`.

    Only `columns` are split, if they are given. `fixed_path` fixes the path from the root to one leaf.
    """
    allowed_columns = np.arange(space.values.shape[1]) if columns is None else columns
    if (
        len(allowed_columns) > 2 * SHORTLIST_SIZE
        and len(allowed_columns) * len(rows) > SHORTLIST_CELL_THRESHOLD
    ):
        allowed_columns = _select_best_columns(
            space, rows, targets, is_classification, min_leaf_size, allowed_columns
        )
    categorical_mask = space.symbolic[allowed_columns]

    def choose_split(member_indices: IntArray) -> TreeSplit | None:
        sample_indices = _subsample_indices(member_indices, MAX_SPLIT_SAMPLE_ROWS)
        values = space.values[rows[sample_indices, np.newaxis], allowed_columns]
        split = find_best_split(
            values,
            categorical_mask,
            targets[sample_indices],
            is_classification=is_classification,
            min_leaf_size=min_leaf_size,
        )
        if split is None:
            return None
        return split._replace(column=int(allowed_columns[split.column]))

    def grow_node(member_indices: IntArray, remaining_depth: int, steps: tuple[PathStep, ...]) -> TreeNode:
        value = compute_mean_or_mode(targets[member_indices], is_classification)
        split: TreeSplit | None = None
        if steps:
            split = steps[0].split
        elif remaining_depth > 0:
            split = choose_split(member_indices)
        if split is None:
            return TreeNode(member_indices, value)
        cells = space.values[rows[member_indices], split.column]
        true_mask = split.match_cells(cells)
        children = []
        for is_true_branch in (True, False):
            child_indices = member_indices[true_mask == is_true_branch]
            if steps and steps[0].is_true_branch == is_true_branch:
                children.append(grow_node(child_indices, remaining_depth - 1 if steps[1:] else 0, steps[1:]))
            else:
                children.append(grow_node(child_indices, remaining_depth - 1, ()))
        return TreeNode(
            member_indices, value, round_threshold(split, float(cells[~true_mask].min())), tuple(children)
        )

    return grow_node(np.arange(len(rows)), max_depth, fixed_path)


def _select_best_columns(
    space: Space,
    rows: IntArray,
    targets: FloatArray,
    is_classification: bool,
    min_leaf_size: int,
    columns: IntArray,
) -> IntArray:
    """Return the `SHORTLIST_SIZE` `columns` with the best root splits, in their original order."""
    sample_indices = _subsample_indices(np.arange(len(rows)), MAX_SHORTLIST_ROWS)
    values = space.values[rows[sample_indices]].take(columns, axis=1)
    splits = find_candidate_splits(
        values,
        space.symbolic[columns],
        targets[sample_indices],
        is_classification=is_classification,
        min_leaf_size=min_leaf_size,
    )
    return columns[
        np.sort(np.argsort(splits.compute_column_minima(len(columns)), kind="stable")[:SHORTLIST_SIZE])
    ]


def round_threshold(split: TreeSplit, next_value: float) -> TreeSplit:
    """Return `split` with a long fractional threshold rounded up, if that stays below `next_value`."""
    decimal_value = Decimal(repr(split.value))
    if split.value.is_integer() or len(decimal_value.as_tuple().digits) <= MAX_UNROUNDED_DIGITS:
        return split
    rounded_values = (float(Context(digits, ROUND_CEILING).plus(decimal_value)) for digits in range(4, 16))
    return split._replace(value=next((value for value in rounded_values if value < next_value), split.value))


def compute_mean_or_mode(targets: FloatArray, is_categorical: bool = False) -> float:
    """Return the mean of `targets`, their mode if `is_categorical`, or NaN if they are empty."""
    if not len(targets):
        return np.nan
    if is_categorical:
        codes, counts = np.unique(targets, return_counts=True)
        return float(codes[counts.argmax()])
    return float(targets.sum()) / len(targets)


def _subsample_indices(member_indices: IntArray, max_count: int) -> IntArray:
    """Return at most `max_count` of `member_indices`, sampled without replacement."""
    if len(member_indices) <= max_count:
        return member_indices
    # A fixed seed, so that the same labels always give the same tree.
    return member_indices[np.random.default_rng(0).choice(len(member_indices), max_count, replace=False)]
