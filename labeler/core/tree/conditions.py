"""The splits on the path to a node, merged into one condition per column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.tree.nodes import PathStep, TreeNode
from labeler.core.tree.splits import TreeSplit


@dataclass(frozen=True)
class TreeCondition:
    """A condition on one column.

    A numeric value must satisfy `lower_bound < x <= upper_bound`. A categorical value must equal
    `required_code`, if that is set, and be none of `excluded_codes`.
    """

    column: int
    lower_bound: float = -np.inf
    upper_bound: float = np.inf
    required_code: float | None = None
    excluded_codes: tuple[float, ...] = ()
    allowed_codes: tuple[float, ...] = ()
    """If not empty, a categorical value must also be one of these codes."""
    accepts_missing: bool = True
    """Whether NaN matches. It does until the path takes the false branch of a split."""

    def with_split(self, split: TreeSplit, is_true_branch: bool) -> TreeCondition:
        """Return this condition narrowed to the true or false branch of `split`."""
        if is_true_branch and split.is_categorical:
            return replace(self, required_code=split.value, excluded_codes=(), allowed_codes=())
        if is_true_branch:
            return replace(self, upper_bound=min(self.upper_bound, split.value))
        if split.is_categorical:
            return replace(self, excluded_codes=(*self.excluded_codes, split.value), accepts_missing=False)
        return replace(self, lower_bound=max(self.lower_bound, split.value), accepts_missing=False)

    def match_cells(self, cells: FloatArray) -> BoolArray:
        """Return a mask of the `cells`, taken from `column`, that satisfy the condition."""
        is_match = (
            (cells > self.lower_bound) & (cells <= self.upper_bound) & ~np.isin(cells, self.excluded_codes)
        )
        if self.required_code is not None:
            is_match &= cells == self.required_code
        if self.allowed_codes:
            is_match &= np.isin(cells, self.allowed_codes)
        return np.where(np.isnan(cells), self.accepts_missing, is_match)


type Conjunction = tuple[TreeCondition, ...]
"""Conditions that must all hold, each on a different column."""


def walk_tree(tree: TreeNode, parent_conditions: Conjunction = ()) -> Iterator[tuple[TreeNode, Conjunction]]:
    """Yield each node of `tree` in preorder, with the conditions that lead to it, in path order."""
    yield tree, parent_conditions
    if tree.split is None:
        return
    for child, is_true_branch in zip(tree.children, (True, False), strict=True):
        yield from walk_tree(
            child, merge_path_conditions((PathStep(tree.split, is_true_branch),), parent_conditions)
        )


def merge_path_conditions(steps: tuple[PathStep, ...], parent_conditions: Conjunction = ()) -> Conjunction:
    """Return `parent_conditions` narrowed by each of `steps`."""
    merged = {condition.column: condition for condition in parent_conditions}
    for split, is_true_branch in steps:
        condition = merged.get(split.column, TreeCondition(split.column))
        merged[split.column] = condition.with_split(split, is_true_branch)
    return tuple(merged.values())


def list_unmet_conditions(conditions: Conjunction, row: FloatArray) -> list[TreeCondition]:
    """Return the `conditions` that `row`, a vector of raw values, does not satisfy."""
    return [condition for condition in conditions if not condition.match_cells(row[[condition.column]])[0]]


def match_conditions(conditions: Conjunction, values: FloatArray) -> BoolArray:
    """Return a mask of the rows of raw `values` that satisfy all `conditions`."""
    is_match = np.ones(len(values), dtype=bool)
    for condition in conditions:
        is_match[is_match] = condition.match_cells(values[is_match, condition.column])
    return is_match
