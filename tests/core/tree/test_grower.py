"""`TreeGrower`, the merged conditions of its nodes, and the validation of its trees."""

from itertools import product

import numpy as np
import pytest

from labeler.core.evidence import Comparison, Evidence
from labeler.core.space import Space, sort_by_distance
from labeler.core.tree.conditions import TreeCondition, match_conditions, walk_tree
from labeler.core.tree.grower import TreeGrower
from labeler.core.tree.nodes import PathStep, grow_tree
from labeler.core.tree.splits import TreeSplit
from labeler.core.tree.validation import cross_validate, evaluate_prequentially


def sample_mixed_space(rng, row_count=400, missing_fraction=0.0):
    """Return a space with three numeric and two categorical inputs."""
    values = np.column_stack([rng.random((row_count, 3)), rng.integers(0, 4, (row_count, 2))])
    values[rng.random(values.shape) < missing_fraction] = np.nan
    return Space(values, np.arange(5) >= 3)


def list_splits(tree):
    return [node.split for node, _ in walk_tree(tree)]


@pytest.mark.parametrize("seed", range(10))
def test_merged_conditions_match_exactly_the_rows_of_their_node(seed):
    rng = np.random.default_rng(seed)
    space = sample_mixed_space(rng, missing_fraction=0.1)
    costs = rng.random(60)
    tree = TreeGrower(space)(np.arange(60), costs, costs)
    leaves = tree.list_leaves()
    leaf_indices = tree.find_leaf_indices(space.values)
    for node, conditions in walk_tree(tree):
        assert len({condition.column for condition in conditions}) == len(conditions)
        matching_rows = np.flatnonzero(match_conditions(conditions, space.values[:60]))
        assert matching_rows.tolist() == node.member_indices.tolist()
        if node in leaves:
            assert np.array_equal(
                match_conditions(conditions, space.values), leaf_indices == leaves.index(node)
            )
            assert len(node.member_indices) >= 3


def test_splits_on_same_numeric_column_merge_into_range():
    inputs = np.arange(0.0, 100, 5)
    costs = np.where((inputs > 40) & (inputs <= 60), 0.0, 1.0)
    tree = grow_tree(Space(inputs[:, None], np.array([False])), np.arange(20), costs)
    _, conditions = min(walk_tree(tree), key=lambda entry: entry[0].value)
    assert conditions == (TreeCondition(0, lower_bound=40, upper_bound=60, accepts_missing=False),)


@pytest.mark.slow
def test_lookahead_gives_better_best_leaf_than_greedy_tree_on_biased_sample():
    space = Space(np.array(list(product(range(3), repeat=6)), dtype=float), np.zeros(6, dtype=bool))
    true_costs = space.values @ [3, 3, 1, 1, 1, 1]
    sampling_weights = np.exp(-true_costs / 1.3) + 0.002

    def compute_best_leaf_cost(tree):
        predictions = tree.predict(space.values)
        return true_costs[predictions == predictions.min()].mean()

    greedy_costs = []
    lookahead_costs = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rows = rng.choice(len(space), 50, replace=False, p=sampling_weights / sampling_weights.sum())
        costs = true_costs[rows] + rng.normal(0, 1, 50)
        greedy_costs.append(compute_best_leaf_cost(grow_tree(space, rows, costs)))
        lookahead_costs.append(compute_best_leaf_cost(TreeGrower(space)(rows, costs, costs)))
    assert np.mean(lookahead_costs) < 0.9 * np.mean(greedy_costs)


@pytest.mark.parametrize("seed", range(10))
def test_root_splits_at_step_in_costs(seed):
    rng = np.random.default_rng(seed)
    space = sample_mixed_space(rng)
    costs = (space.values[:40, 1] > 0.5) + rng.normal(0, 0.1, 40)
    tree = TreeGrower(space)(np.arange(40), costs, costs)
    assert np.array_equal(tree.children[0].member_indices, np.flatnonzero(space.values[:40, 1] <= 0.5))


@pytest.mark.parametrize(("side_cost", "expected_leaf_count"), [(0.9, 2), (-6.0, 3)])
def test_side_branch_becomes_best_leaf_only_by_clear_margin(side_cost, expected_leaf_count, monkeypatch):
    path = (PathStep(TreeSplit(0, 2.0, False), True),)
    monkeypatch.setattr("labeler.core.tree.grower.find_best_path", lambda *_: path)
    space = Space(np.arange(30.0)[:, None], np.array([False]))
    costs = np.repeat([1.0, 9.0, side_cost], 3)
    assert len(TreeGrower(space)(np.arange(9), costs, costs).list_leaves()) == expected_leaf_count


def test_fully_labelled_table_gets_greedy_tree():
    rng = np.random.default_rng(0)
    space = sample_mixed_space(rng, row_count=80)
    rows = np.arange(80)
    costs = rng.random(80)
    assert list_splits(TreeGrower(space)(rows, costs, costs)) == list_splits(grow_tree(space, rows, costs))


def test_threshold_is_rounded_without_changing_partition():
    for next_value, expected in [(0.9, 0.1235), (0.12346, 0.123457)]:
        values = np.array([0, 0.1, 0.123456789, next_value, 1, 2])[:, None]
        tree = grow_tree(Space(values, np.array([False])), np.arange(6), np.array([0.0, 0, 0, 1, 1, 1]))
        assert tree.split.value == expected


def test_sort_by_distance_returns_nearest_row_first():
    space = Space(np.array([[0.0], [9], [4], [6]]), np.array([False]))
    assert sort_by_distance(space, np.array([0, 2, 3]), 1).tolist() == [3, 2, 0]


@pytest.mark.slow
def test_cross_validation_accepts_signal_and_rejects_permuted_costs():
    def is_reliable(space, costs):
        return cross_validate(TreeGrower(space), np.arange(50), costs, costs).is_reliable

    false_positive_count = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        space = sample_mixed_space(rng, row_count=50)
        costs = space.values[:, 0] + (space.values[:, 3] == 1) + rng.normal(0, 0.2, 50)
        assert is_reliable(space, costs)
        if is_reliable(space, rng.permutation(costs)):
            false_positive_count += 1
    assert false_positive_count <= 1


def test_classification_tree_is_reliable_only_above_majority_baseline():
    rng = np.random.default_rng(0)
    space = sample_mixed_space(rng)
    grower = TreeGrower(space, is_classification=True)
    rows = np.arange(400)
    assert cross_validate(grower, rows, (space.values[:, 0] > 0.8).astype(float), None).is_reliable
    validation = cross_validate(grower, rows, (rng.random(400) > 0.9).astype(float), None)
    assert validation.accuracy > 0.8
    assert not validation.is_reliable


@pytest.mark.slow
def test_prequential_validation_accepts_consistent_and_rejects_random_comparisons():
    def is_reliable(space, pairs):
        comparisons = tuple(Comparison(*pair) for pair in pairs)
        evidence = Evidence((), np.arange(0), np.empty((0, 0)), comparisons=comparisons)
        return evaluate_prequentially(TreeGrower(space), space, evidence).is_reliable

    false_positive_count = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        space = sample_mixed_space(rng, row_count=100)
        random_pairs = [rng.choice(100, 2, replace=False).tolist() for _ in range(50)]
        consistent_pairs = [sorted(pair, key=lambda row: space.values[row, 0]) for pair in random_pairs]
        assert is_reliable(space, consistent_pairs)
        if is_reliable(space, random_pairs):
            false_positive_count += 1
    assert false_positive_count <= 1
