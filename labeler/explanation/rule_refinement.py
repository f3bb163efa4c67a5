"""A leaf's conditions, narrowed so that they do not recommend forbidden rows or rare bad settings."""

from collections.abc import Iterator

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.tree.conditions import Conjunction, match_conditions, merge_path_conditions
from labeler.core.tree.exclusions import find_rare_bad_setting_step
from labeler.core.tree.nodes import PathStep, compute_mean_or_mode, round_threshold
from labeler.core.tree.splits import TreeSplit
from labeler.explanation.branches import Branch, BranchBuilder
from labeler.explanation.condition_formatting import restrict_to_observed_categories

MAX_EXTRA_TESTS = 3


def narrow_conditions_by_cost(leaf: Branch, conditions: Conjunction) -> Conjunction:
    """Return `conditions` with further tests that remove rows of high cost.

    They are unchanged if no row of `leaf` costs more than the mean of the allowed labelled rows.
    """
    target = leaf.builder.target
    if target.costs is None:
        return conditions
    costs = target.costs[target.allowed_mask]
    if target.costs[leaf.node.member_indices].max() <= costs.mean():
        return conditions
    space = leaf.builder.inputs.build_space(target.rows[target.allowed_mask])
    while step := find_rare_bad_setting_step(space, costs, match_conditions(conditions, space.values)):
        conditions = merge_path_conditions((step,), conditions)
        in_rule = match_conditions(conditions, space.values)
        conditions = tuple(
            restrict_to_observed_categories(condition, space.values[in_rule, condition.column])
            for condition in conditions
        )
    return conditions


def narrow_conditions_to_allowed_rows(builder: BranchBuilder, conditions: Conjunction) -> Conjunction:
    """Return `conditions` with further tests that remove disallowed rows but no allowed row.

    Each of at most `MAX_EXTRA_TESTS` tests removes as many covered, disallowed rows as possible.
    """
    allowed = builder.target.allowed_candidate_mask
    if allowed.all():
        return conditions
    space = builder.candidates.tabular_space
    covered = builder.inputs.match_conditions(conditions)
    allowed_values = space.values[covered & allowed]
    disallowed_values = space.values[covered & ~allowed]
    for _ in range(MAX_EXTRA_TESTS):
        pass_masks = {
            step: step.split.match_cells(disallowed_values[:, column]) == step.is_true_branch
            for column, is_categorical in enumerate(space.symbolic.tolist())
            for step in _iter_bounding_steps(
                column, is_categorical, allowed_values[:, column], disallowed_values[:, column]
            )
        }
        best_step = min(pass_masks, key=lambda step: np.count_nonzero(pass_masks[step]), default=None)
        if best_step is None or pass_masks[best_step].all():
            break
        conditions = merge_path_conditions((best_step,), conditions)
        conditions = tuple(
            restrict_to_observed_categories(condition, allowed_values[:, condition.column])
            if condition.column == best_step.split.column
            else condition
            for condition in conditions
        )
        disallowed_values = disallowed_values[pass_masks[best_step]]
    return conditions


def _iter_bounding_steps(
    column: int, is_categorical: bool, allowed_cells: FloatArray, disallowed_cells: FloatArray
) -> Iterator[PathStep]:
    """Yield the tightest steps on `column` that all `allowed_cells` pass."""
    if np.isnan(allowed_cells).any():
        return
    if is_categorical:
        allowed_codes = np.unique(allowed_cells)
        if len(allowed_codes) == 1:
            yield PathStep(TreeSplit(column, float(allowed_codes[0]), True), True)
        is_excludable = ~np.isnan(disallowed_cells) & ~np.isin(disallowed_cells, allowed_codes)
        if is_excludable.any():
            mode_code = compute_mean_or_mode(disallowed_cells[is_excludable], is_categorical=True)
            yield PathStep(TreeSplit(column, mode_code, True), False)
        return
    low = float(allowed_cells.min())
    high = float(allowed_cells.max())
    higher = disallowed_cells[disallowed_cells > high]
    if len(higher):
        yield PathStep(round_threshold(TreeSplit(column, high, False), float(higher.min())), True)
    lower = disallowed_cells[disallowed_cells < low]
    if len(lower):
        yield PathStep(round_threshold(TreeSplit(column, float(lower.max()), False), low), False)
