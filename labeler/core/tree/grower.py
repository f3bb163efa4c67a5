"""Growth of the displayed tree, whose path to the best leaf accounts for the unlabelled rows it covers.

A study's labels concentrate in good regions. An input that is nearly always set well there looks
unimportant, so the lowest-impurity splits omit it, and their best leaf includes poor untried rows. A model
of the labels predicts such rows, and a beam search selects the few splits that together exclude them and
retain the winner.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.models.features import FeatureSet
from labeler.core.models.gaussian_process import compute_posterior, fit_kernel
from labeler.core.space import Space
from labeler.core.threads import limit_blas_threads
from labeler.core.tree.nodes import MIN_LEAF_SIZE, PathStep, TreeNode, compute_mean_or_mode, grow_tree
from labeler.core.tree.splits import (
    IMPURITY_TOLERANCE,
    CandidateSplits,
    compute_impurity,
    find_candidate_splits,
    standardize_targets,
)

# With more labels than this, or than half the rows, the unlabelled rows need no predictions.
MAX_BEAM_SEARCH_LABELS = 200
# The lead over the path's leaf that another leaf needs, in standard deviations of the costs.
MIN_LEAD_DEVIATIONS = 0.5
MAX_SAMPLE_ROWS = 1500
MAX_KERNEL_FIT_ROWS = 64
BEAM_WIDTH = 6
# A split's relative impurity may exceed the lowest by this much, so that an obvious pattern comes first.
IMPURITY_SLACK = 0.4
# The same among the thresholds of one numeric column.
THRESHOLD_IMPURITY_SLACK = 0.03
# The weight of the model's predictions in a leaf's loss. Its labelled rows have the rest.
MODEL_WEIGHT = 0.8
# A leaf's loss falls by `COVERAGE_WEIGHT * sqrt(min(covered fraction, MAX_REWARDED_COVERAGE))`.
COVERAGE_WEIGHT = 0.45
MAX_REWARDED_COVERAGE = 0.2
# Added to the loss of a leaf that covers no unlabelled row.
NO_NEW_ROWS_PENALTY = 0.05
# The path to the best leaf may be longer than the others, but each step must gain `STEP_PENALTY`.
MAX_PATH_LENGTH = 6
STEP_PENALTY = 0.005


@dataclass(frozen=True, eq=False)
class TreeGrower:
    """Grows trees on rows of `space`."""

    space: Space
    is_classification: bool = False
    """Whether the target is categorical."""
    excluded_columns: tuple[int, ...] = ()
    """Columns that may not be split."""
    allowed_mask: BoolArray | None = None
    """Which rows of `space` may be in the tree. The other labelled rows only train the model."""

    def __call__(self, rows: IntArray, targets: FloatArray, costs: FloatArray | None) -> TreeNode:
        """Return a tree that predicts `targets`, one for each of `rows`.

        `costs` rank the rows, lower being better. They are None for a target with no preferred direction.
        """
        space = self.space
        allowed = np.ones(len(space), dtype=bool) if self.allowed_mask is None else self.allowed_mask
        member_indices = np.flatnonzero(allowed[rows])
        has_few_labels = len(member_indices) <= min(MAX_BEAM_SEARCH_LABELS, int(allowed.sum()) // 2)
        with limit_blas_threads():
            path = find_best_path(space, rows, costs, allowed) if has_few_labels and costs is not None else ()
        member_costs = None if costs is None else costs[member_indices]
        tree = self._grow_along_path(path, rows[member_indices], targets[member_indices], member_costs)
        return _reindex_members(tree, member_indices)

    def _grow_along_path(
        self, path: tuple[PathStep, ...], rows: IntArray, targets: FloatArray, costs: FloatArray | None
    ) -> TreeNode:
        """Return a pruned tree that follows `path`, without trailing steps that do not lower `costs`."""
        space = self.space
        columns = np.delete(np.arange(space.values.shape[1]), self.excluded_columns)
        while costs is not None and path and not _is_last_step_improvement(space.values[rows], costs, path):
            path = path[:-1]
        tree = grow_tree(
            space, rows, targets, is_classification=self.is_classification, columns=columns, fixed_path=path
        )
        if self.is_classification:
            return _merge_equal_leaves(tree)
        return _prune_near_ties(tree, path, costs) if path and costs is not None else tree

    def predict(
        self, rows: IntArray, targets: FloatArray, costs: FloatArray | None, test_rows: IntArray
    ) -> FloatArray:
        """Return the predictions for `test_rows` of a tree grown on `rows`."""
        return self(rows, targets, costs).predict(self.space.values[test_rows])


def sample_allowed_rows(allowed: BoolArray) -> IntArray:
    """Return a sample of the `allowed` rows. The seed is fixed, so the same labels give the same tree."""
    rows = np.flatnonzero(allowed)
    return np.random.default_rng(0).choice(rows, min(len(rows), MAX_SAMPLE_ROWS), replace=False)


def _reindex_members(node: TreeNode, indices: IntArray) -> TreeNode:
    """Return the tree with each member `i` replaced by `indices[i]`."""
    children = tuple(_reindex_members(child, indices) for child in node.children)
    return replace(node, member_indices=indices[node.member_indices], children=children)


def _merge_equal_leaves(node: TreeNode) -> TreeNode:
    """Return `node` without the splits whose two leaves predict the same class."""
    children = tuple(map(_merge_equal_leaves, node.children))
    if all(not child.children and child.value == node.value for child in children):
        return TreeNode(node.member_indices, node.value)
    return replace(node, children=children)


def _is_last_step_improvement(values: FloatArray, costs: FloatArray, path: tuple[PathStep, ...]) -> bool:
    """Return whether the last step of `path` lowers the mean of `costs`.

    If it does not, the sibling would be marked as the best leaf.
    """
    masks = np.array(
        [step.split.match_cells(values[:, step.split.column]) == step.is_true_branch for step in path]
    )
    leaf_cost = compute_mean_or_mode(costs[masks.all(axis=0)])
    parent_cost = compute_mean_or_mode(costs[masks[:-1].all(axis=0)])
    return leaf_cost < parent_cost


def _prune_near_ties(tree: TreeNode, path: tuple[PathStep, ...], costs: FloatArray) -> TreeNode:
    """Return `tree` without the splits off `path` whose leaves tie with or barely beat the leaf of `path`.

    A lead under `MIN_LEAD_DEVIATIONS` is mostly noise, and the beam search has evaluated the unlabelled rows
    of only the leaf of `path`.
    """
    path_leaf = tree
    for step in path:
        path_leaf = path_leaf.children[0 if step.is_true_branch else 1]
    path_cost = compute_mean_or_mode(costs[path_leaf.member_indices])
    margin = compute_impurity(costs) * MIN_LEAD_DEVIATIONS

    def prune_node(node: TreeNode) -> TreeNode:
        children = tuple(map(prune_node, node.children))
        leads = [
            path_cost - compute_mean_or_mode(costs[child.member_indices])
            for child in children
            if not child.children
        ]
        has_near_tie = any(-IMPURITY_TOLERANCE * margin <= lead < margin for lead in leads)
        if has_near_tie and path_leaf.member_indices[0] not in node.member_indices:
            return TreeNode(node.member_indices, node.value)
        return replace(node, children=children) if children else node

    return prune_node(tree)


class _BeamLeaf(NamedTuple):
    """A candidate for the best leaf in the beam search."""

    loss: float
    path: tuple[PathStep, ...]
    row_mask: BoolArray
    """Membership of the labelled rows, followed by that of the sampled rows."""


def find_best_path(
    space: Space, rows: IntArray, costs: FloatArray, allowed: BoolArray
) -> tuple[PathStep, ...]:
    """Return the path to the lowest-loss leaf that contains the best `allowed` row, by beam search.

    Lower `costs` are better. The path is empty if there are too few labels or no split lowers the impurity.
    """
    allowed_costs = costs[allowed[rows]]
    if len(allowed_costs) < 2 * MIN_LEAF_SIZE or not np.ptp(allowed_costs) or not len(space.varying_columns):
        return ()
    search = _PathSearch(space, rows, standardize_targets(costs), allowed)
    beam = [_BeamLeaf(np.inf, (), np.ones(len(search.values), dtype=bool))]
    best_per_depth = []
    for _ in range(MAX_PATH_LENGTH):
        children = sorted(
            (child for leaf in beam for child in search.expand_leaf(leaf)), key=lambda leaf: leaf.loss
        )
        # The same steps in another order are the same leaf.
        distinct_leaves = {leaf.row_mask.tobytes(): leaf for leaf in reversed(children)}
        beam = sorted(distinct_leaves.values(), key=lambda leaf: leaf.loss)[:BEAM_WIDTH]
        best_per_depth += beam[:1]
    path = min(best_per_depth, key=lambda leaf: leaf.loss).path if best_per_depth else ()
    minimal_path = tuple(
        step
        for index, step in enumerate(path)
        if not any(_is_implied_by(step, later) for later in path[index + 1 :])
    )
    values = space.values[rows[allowed[rows]]]
    return (
        _sort_by_impurity(path, values, search.costs)
        or _sort_by_impurity(minimal_path, values, search.costs)
        or path
    )


def _is_implied_by(earlier: PathStep, later: PathStep) -> bool:
    """Return whether the step `later` makes the step `earlier` redundant."""
    if later.split.column != earlier.split.column:
        return False
    if later.split.is_categorical:
        return later.is_true_branch
    return later.is_true_branch == earlier.is_true_branch


def _sort_by_impurity(
    path: tuple[PathStep, ...], values: FloatArray, costs: FloatArray
) -> tuple[PathStep, ...] | None:
    """Return the steps of `path` ordered greedily by impurity, or None if a step then has no gain."""
    if not path:
        return ()
    step_masks = {
        step: step.split.match_cells(values[:, step.split.column]) == step.is_true_branch for step in path
    }
    impurities = {
        step: sum(side.sum() * compute_impurity(costs[side]) for side in (mask, ~mask)) / len(costs)
        for step, mask in step_masks.items()
        if MIN_LEAF_SIZE <= mask.sum() <= len(costs) - MIN_LEAF_SIZE
    }
    first_step = min(impurities, key=impurities.__getitem__, default=None)
    if first_step is None or impurities[first_step] >= compute_impurity(costs):
        return None
    mask = step_masks[first_step]
    remaining_steps = _sort_by_impurity(
        tuple(step for step in path if step != first_step), values[mask], costs[mask]
    )
    return None if remaining_steps is None else (first_step, *remaining_steps)


def _predict_upper_bounds(
    features: FeatureSet, rows: IntArray, costs: FloatArray, sample: IntArray
) -> FloatArray:
    """Return the predicted cost plus one standard deviation for `sample`, to keep a rule near the labels."""
    points = features.encode_rows(rows)
    targets = costs[np.newaxis]
    stride = -(-len(rows) // MAX_KERNEL_FIT_ROWS)
    kernel = fit_kernel(features.categorical_mask, points[:, ::stride], targets[:, ::stride])
    means, deviations = compute_posterior(kernel, points, targets).predict(features.encode_rows(sample))
    bounds: FloatArray = means[0] + deviations
    return bounds


class _PathSearch:
    """Expands and scores beam leaves, on the allowed labelled rows and a sample of all allowed rows."""

    def __init__(self, space: Space, rows: IntArray, costs: FloatArray, allowed: BoolArray) -> None:
        sample = sample_allowed_rows(allowed)
        # Rows that are not allowed train the model too, as far as its cubic cost permits.
        training_indices = np.sort(np.argsort(~allowed[rows], kind="stable")[:MAX_BEAM_SEARCH_LABELS])
        features = FeatureSet.from_rows(space, rows[training_indices], costs[training_indices])
        bounds = _predict_upper_bounds(features, rows[training_indices], costs[training_indices], sample)
        costs = costs[allowed[rows]]
        rows = rows[allowed[rows]]
        self.values = space.values[np.append(rows, sample)[:, np.newaxis], features.column_indices]
        self._columns = features.column_indices
        self._categorical_mask = features.categorical_mask
        self.costs = costs
        # In these units, as with regret, the best row is 0 and an average row is about 1.
        regrets = (np.append(costs, bounds) - costs.min()) / (max(bounds.mean(), costs.mean()) - costs.min())
        is_labelled = np.arange(len(regrets)) < len(rows)
        is_new = ~np.isin(np.append(rows, sample), rows)
        self._terms: FloatArray = np.array(
            [is_labelled, is_labelled * regrets, ~is_labelled, ~is_labelled * regrets, is_new]
        )
        self._sample_size = len(sample)

    def expand_leaf(self, leaf: _BeamLeaf) -> list[_BeamLeaf]:
        """Return the best `BEAM_WIDTH` children of `leaf` that contain the best labelled row."""
        labelled_indices = np.flatnonzero(leaf.row_mask[: len(self.costs)])
        splits = self._filter_splits(
            find_candidate_splits(
                self.values[labelled_indices], self._categorical_mask, self.costs[labelled_indices]
            )
        )
        cells = self.values[leaf.row_mask][:, splits.columns]
        terms = self._terms[:, leaf.row_mask]
        matches = ~(
            (cells > splits.values) | (self._categorical_mask[splits.columns] & (cells < splits.values))
        )
        true_sums = terms @ matches
        totals = terms.sum(axis=1, keepdims=True)
        best_row_matches = matches[np.count_nonzero(leaf.row_mask[: self.costs.argmin()])]
        losses = self._compute_losses(np.where(best_row_matches, true_sums, totals - true_sums))
        children = []
        for index in losses.argsort(kind="stable")[:BEAM_WIDTH].tolist():
            split = splits.get_split(index, self._categorical_mask)
            row_mask = leaf.row_mask.copy()
            row_mask[leaf.row_mask] = matches[:, index] == best_row_matches[index]
            step = PathStep(
                split._replace(column=int(self._columns[split.column])), bool(best_row_matches[index])
            )
            loss = float(losses[index]) + STEP_PENALTY * len(leaf.path)
            children.append(_BeamLeaf(loss, (*leaf.path, step), row_mask))
        return children

    def _filter_splits(self, splits: CandidateSplits) -> CandidateSplits:
        """Return the `splits` whose impurity on the labels is near the lowest.

        The labels nearly determine a numeric threshold, because the model smooths every discontinuity.
        """
        minima = splits.compute_column_minima(len(self._categorical_mask))
        is_competitive = self._categorical_mask[splits.columns] | (
            splits.relative_impurities <= minima[splits.columns] + THRESHOLD_IMPURITY_SLACK
        )
        is_competitive &= splits.relative_impurities <= minima.min() + IMPURITY_SLACK
        return CandidateSplits._make(array[is_competitive] for array in splits)

    def _compute_losses(self, sums: FloatArray) -> FloatArray:
        """Return the loss of each leaf, given a column of `sums` of `_terms` over its rows."""
        labelled_count, measured_sum, sampled_count, predicted_sum, new_count = sums
        measured_mean = measured_sum / labelled_count
        # The labelled mean is the fallback where the sample has no row.
        regret = (
            MODEL_WEIGHT * (predicted_sum + measured_mean) / (sampled_count + 1)
            + (1 - MODEL_WEIGHT) * measured_mean
        )
        losses: FloatArray = regret - COVERAGE_WEIGHT * np.sqrt(
            np.minimum(sampled_count / self._sample_size, MAX_REWARDED_COVERAGE)
        )
        losses[new_count == 0] += NO_NEW_ROWS_PENALTY
        return losses
