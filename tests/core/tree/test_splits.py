"""Impurity, the search for the best split, and greedy tree growth."""

import numpy as np
import pytest

from labeler.core.space import Space
from labeler.core.tree import splits
from labeler.core.tree.nodes import grow_tree
from labeler.core.tree.splits import TreeSplit, compute_impurity, find_best_split


def fit_tree(columns, targets, categorical_columns=(), **tree_options):
    values = np.array(columns, dtype=float).T
    space = Space(values, np.isin(np.arange(values.shape[1]), categorical_columns))
    return grow_tree(space, np.arange(len(values)), np.array(targets, dtype=float), **tree_options)


@pytest.mark.parametrize(("labels", "expected_bits"), [("aaaa", 0), ("ab", 1), ("abcd", 2), ("aaab", 0.81)])
def test_entropy_matches_worked_values(labels, expected_bits):
    codes = np.array([float(ord(label)) for label in labels])
    assert compute_impurity(codes, True) == pytest.approx(expected_bits, abs=0.005)


def test_numeric_impurity_is_sample_standard_deviation():
    assert compute_impurity(np.array([2.0, 4.0, 6.0])) == 2


def compute_split_impurity(split, values, targets, is_classification):
    """Return the size-weighted impurity after `split`, or the unsplit impurity if `split` is None."""
    if split is None:
        return compute_impurity(targets, is_classification)
    column = values[:, split.column]
    is_left = np.isnan(column) | (column == split.value if split.is_categorical else column <= split.value)
    if min(is_left.sum(), (~is_left).sum()) < 3:
        return np.inf
    sides = (is_left, ~is_left)
    return sum(side.mean() * compute_impurity(targets[side], is_classification) for side in sides)


@pytest.mark.slow
@pytest.mark.parametrize("is_classification", [False, True])
@pytest.mark.parametrize("max_block_cells", [1, splits.MAX_BLOCK_CELLS])
def test_find_best_split_matches_brute_force(is_classification, max_block_cells, monkeypatch):
    monkeypatch.setattr(splits, "MAX_BLOCK_CELLS", max_block_cells)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        row_count = rng.integers(4, 40)
        column_count = rng.integers(1, 6)
        values = rng.integers(0, rng.integers(1, 12, column_count), (row_count, column_count)).astype(float)
        values[rng.random(values.shape) < rng.choice([0, 0.2])] = np.nan
        is_categorical = rng.random(column_count) < 0.5
        if is_classification:
            targets = rng.integers(0, 3, row_count).astype(float)
        else:
            targets = rng.normal(1e6, 1, row_count)
        all_splits = [
            TreeSplit(index, value, is_categorical[index])
            for index in range(column_count)
            for value in np.unique(values[:, index])
        ]
        impurities = [
            compute_split_impurity(split, values, targets, is_classification)
            for split in all_splits
            if not np.isnan(split.value)
        ]
        unsplit_impurity = compute_impurity(targets, is_classification)
        split = find_best_split(values, is_categorical, targets, is_classification=is_classification)
        impurity = compute_split_impurity(split, values, targets, is_classification)
        assert impurity == pytest.approx(min([unsplit_impurity, *impurities]), abs=1e-6)


def test_leaf_predicts_mean_and_missing_value_takes_true_branch():
    tree = fit_tree([[1, 2, np.nan, 7, 8, 9]], [1, 2, 3, 10, 20, 30])
    assert tree.split == TreeSplit(0, 2, False)
    assert tree.predict(np.array([[0], [np.nan], [2.5]])).tolist() == [2, 2, 20]


def test_categorical_split_tests_equality_and_class_leaf_predicts_mode():
    tree = fit_tree(
        [[0, 0, 1, 1, 1, 1, 2, 2]], [5, 5, 7, 7, 7, 6, 5, 5], categorical_columns=[0], is_classification=True
    )
    assert tree.split == TreeSplit(0, 1, True)
    assert tree.predict(np.array([[1], [2], [9], [np.nan]])).tolist() == [7, 5, 5, 7]


def test_depth_and_leaf_size_are_limited():
    tree = fit_tree([range(200)], range(200))
    assert len(tree.list_leaves()) == 16
    skewed_tree = fit_tree([range(20)], np.arange(20) ** 4)
    assert min(len(leaf.member_indices) for leaf in skewed_tree.list_leaves()) == 3


@pytest.mark.parametrize("targets", [[], [1], [4] * 12, [0, 1] * 6])
def test_node_is_not_split_without_impurity_reduction(targets):
    assert fit_tree([np.arange(len(targets)) // 6], targets).split is None


def test_large_node_finds_split_on_sample():
    column = np.arange(50_000) % 10
    tree = fit_tree([np.arange(50_000), column], column > 6)
    assert tree.split == TreeSplit(1, 6, False)
    assert [len(leaf.member_indices) for leaf in tree.list_leaves()] == [35_000, 15_000]


def test_wide_table_is_split_on_relevant_columns():
    columns = np.random.default_rng(0).integers(0, 2, (500, 200))
    tree = fit_tree(columns, 2 * columns[444] + columns[321])
    assert tree.split.column == 444
    assert [child.split.column for child in tree.children] == [321, 321]
