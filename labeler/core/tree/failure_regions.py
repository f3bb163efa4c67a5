"""Regions with significantly many failures: a permutation test of the best split (Hothorn et al., 2006)."""

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.tree.nodes import MIN_LEAF_SIZE, PathStep, round_threshold
from labeler.core.tree.splits import TreeSplit, find_candidate_splits

SIGNIFICANCE_LEVEL = 0.03
PERMUTATION_COUNT = 500
# Splits and rows beyond these counts are subsampled.
MAX_SPLIT_COUNT = 400
MAX_ROW_COUNT = 2000
MAX_STEP_COUNT = 3
MAX_REGION_COUNT = 3


def find_failure_regions(
    values: FloatArray, categorical_mask: BoolArray, failed_mask: BoolArray
) -> list[tuple[PathStep, ...]]:
    """Return the path to each region of `values` in which `failed_mask` is significantly frequent.

    Each region is searched for among the rows outside the earlier regions.
    """
    regions: list[tuple[PathStep, ...]] = []
    # The seed is fixed, so that the same labels always give the same regions.
    rng = np.random.default_rng(0)
    is_remaining = rng.permutation(len(failed_mask)) < MAX_ROW_COUNT
    while len(regions) < MAX_REGION_COUNT:
        in_region = is_remaining.copy()
        steps: list[PathStep] = []
        while len(steps) < MAX_STEP_COUNT:
            step = _find_significant_step(values[in_region], categorical_mask, failed_mask[in_region], rng)
            if step is None:
                break
            in_region &= step.split.match_cells(values[:, step.split.column]) == step.is_true_branch
            steps.append(step)
        if not steps:
            break
        regions.append(tuple(steps))
        is_remaining &= ~in_region
    return regions


def _find_significant_step(
    values: FloatArray, categorical_mask: BoolArray, failed_mask: BoolArray, rng: np.random.Generator
) -> PathStep | None:
    """Return the step to the failing side of the best split, or None if that split is not significant."""
    if failed_mask.sum() < 2 or failed_mask.all():
        return None
    row_count = len(failed_mask)
    # Row indices are the dummy target, because the tested splits must not depend on the failures.
    candidates = find_candidate_splits(
        values,
        categorical_mask,
        np.arange(row_count, dtype=float),
        min_leaf_size=MIN_LEAF_SIZE,
        require_gain=False,
    )
    split_indices = np.sort(rng.permutation(len(candidates.relative_impurities))[:MAX_SPLIT_COUNT])
    splits: list[TreeSplit] = [
        candidates.get_split(index, categorical_mask) for index in split_indices.tolist()
    ]
    if not splits:
        return None
    true_masks = np.array([split.match_cells(values[:, split.column]) for split in splits])
    permutations = rng.permuted(np.tile(failed_mask, (PERMUTATION_COUNT, 1)), axis=1)
    # One row per split. Column 0 has the observed failures, and the other columns the permutations.
    failure_counts = true_masks.astype(float) @ np.vstack([failed_mask, permutations]).T.astype(float)
    sizes: FloatArray = true_masks.sum(axis=1, keepdims=True, dtype=float)
    log_likelihoods = _compute_log_likelihood(failure_counts, sizes)
    log_likelihoods += _compute_log_likelihood(failed_mask.sum() - failure_counts, row_count - sizes)
    maxima = log_likelihoods.max(axis=0)
    p_value = np.mean(maxima >= maxima[0] - 1e-6)
    if p_value > SIGNIFICANCE_LEVEL:
        return None
    best_index = int(log_likelihoods[:, 0].argmax())
    split = splits[best_index]
    true_mask = true_masks[best_index]
    next_value = float(values[~true_mask, split.column].min())
    is_true_branch = bool(failed_mask[true_mask].mean() > failed_mask.mean())
    return PathStep(round_threshold(split, next_value), is_true_branch)


def _compute_log_likelihood(failure_counts: FloatArray, sizes: FloatArray) -> FloatArray:
    """Return the maximized Bernoulli log-likelihood of `failure_counts` in `sizes` trials."""
    counts = np.array([failure_counts, sizes - failure_counts])
    log_likelihood: FloatArray = (counts * np.log(np.maximum(counts, 1) / sizes)).sum(axis=0)
    return log_likelihood
