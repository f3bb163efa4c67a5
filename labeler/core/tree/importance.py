"""The importance of each input in a Gaussian process of the labels, and its cross-validated significance."""

from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from labeler.core.models.features import FeatureSet
from labeler.core.models.gaussian_process import Posterior, compute_posterior, fit_kernel
from labeler.core.space import Space
from labeler.core.threads import limit_blas_threads
from labeler.core.tree.validation import FOLD_COUNT, MIN_VALIDATION_ROWS

MAX_IMPORTANCE_ROWS = 200
SAMPLE_SIZE = 128
PERMUTATION_COUNT = 6
# In standard errors: for the model as a whole, and then for one input of several.
MODEL_Z_THRESHOLD = 1.65
INPUT_Z_THRESHOLD = 2.0


class FeatureImportance(NamedTuple):
    """The importance of each column of a space."""

    total_effects: FloatArray
    """By column: its total effect (Sobol, 2001) on the predictions, scaled so that all add up to 1."""
    significant_mask: BoolArray
    """By column: whether predictions of held-out labels get significantly worse when it is permuted."""


def compute_feature_importance(space: Space, rows: IntArray, targets: FloatArray) -> FeatureImportance | None:
    """Return each column's importance for `targets`, or None with too few labels or no variation.

    `targets` has one row per output, such as per class, and one column for each of `rows`.
    """
    if len(rows) < MIN_VALIDATION_ROWS or not len(space.varying_columns) or not np.ptp(targets, axis=1).any():
        return None
    # A fixed seed, so that the same labels always give the same figures.
    rng = np.random.default_rng(0)
    targets = targets - targets.mean(axis=1, keepdims=True)
    targets /= targets.std()
    with limit_blas_threads():
        effects = _estimate_total_effects(*_fit_model(space, rows, targets), rng)
        gains, error_increases = _compute_gains_and_error_increases(space, rows, targets, rng)
    return FeatureImportance(
        effects / (effects.sum() or 1.0),
        _is_significant(error_increases, INPUT_Z_THRESHOLD) & _is_significant(gains, MODEL_Z_THRESHOLD),
    )


def _fit_model(space: Space, rows: IntArray, targets: FloatArray) -> tuple[FeatureSet, Posterior]:
    """Return the features and the posterior of a Gaussian process fitted to `targets` at `rows`."""
    features = FeatureSet.from_rows(space, rows, targets[0])
    points = features.encode_rows(rows)
    return features, compute_posterior(
        fit_kernel(features.categorical_mask, points, targets), points, targets
    )


def _predict_with_replaced_feature(
    posterior: Posterior, points: Float32Array, feature_index: int, cells: Float32Array
) -> FloatArray:
    """Return the posterior means at `points` with feature `feature_index` set to `cells`."""
    modified_points = points.copy()
    modified_points[feature_index] = cells
    return posterior.predict_means(modified_points)


def _estimate_total_effects(
    features: FeatureSet, posterior: Posterior, rng: np.random.Generator
) -> FloatArray:
    """Return Jansen's estimate of each column's total effect, over all rows, labelled or not."""
    space = features.space
    points = features.encode_rows(rng.integers(len(space), size=SAMPLE_SIZE))
    donor_points = features.encode_rows(rng.integers(len(space), size=SAMPLE_SIZE))
    means = posterior.predict_means(points)
    effects = np.zeros(space.values.shape[1])
    for feature_index, column in enumerate(features.column_indices):
        effects[column] = np.mean(
            (
                _predict_with_replaced_feature(posterior, points, feature_index, donor_points[feature_index])
                - means
            )
            ** 2
        )
    return effects


def _compute_gains_and_error_increases(
    space: Space, rows: IntArray, targets: FloatArray, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the cross-validated `(gains, error_increases)` of a model of `targets`.

    `gains` has each row's reduction in absolute error, relative to predicting the mean. `error_increases` has
    the shape (columns, rows), and holds the increase in that error when the column is permuted.
    """
    folds = rng.permutation(len(rows)) % FOLD_COUNT
    gains = np.zeros(len(rows))
    error_increases = np.zeros((space.values.shape[1], len(rows)))
    for fold in range(FOLD_COUNT):
        is_held_out = folds == fold
        features, posterior = _fit_model(space, rows[~is_held_out], targets[:, ~is_held_out])
        points = features.encode_rows(rows[is_held_out])
        actual = targets[:, is_held_out]
        errors = np.abs(posterior.predict_means(points) - actual).sum(axis=0)
        gains[is_held_out] = (
            np.abs(targets[:, ~is_held_out].mean(axis=1, keepdims=True) - actual).sum(axis=0) - errors
        )
        points = np.tile(points, PERMUTATION_COUNT)
        actual = np.tile(actual, PERMUTATION_COUNT)
        donor_points = features.encode_rows(rng.choice(rows, points.shape[1]))
        for feature_index, column in enumerate(features.column_indices):
            permuted_errors = np.abs(
                _predict_with_replaced_feature(posterior, points, feature_index, donor_points[feature_index])
                - actual
            ).sum(axis=0)
            error_increases[column, is_held_out] = (
                permuted_errors.reshape(PERMUTATION_COUNT, -1).mean(axis=0) - errors
            )
    return gains, error_increases


def _is_significant(gains: FloatArray, z_threshold: float) -> BoolArray:
    """Return whether the mean of `gains` along the last axis exceeds `z_threshold` standard errors."""
    return np.asarray(gains.mean(axis=-1) > z_threshold * gains.std(axis=-1) / np.sqrt(gains.shape[-1] - 1))
