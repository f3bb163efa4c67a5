"""The accuracy of a tree on held-out labels."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from labeler.core.aims import score_labelled_rows
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.space import Space
from labeler.core.tree.nodes import compute_mean_or_mode

MIN_VALIDATION_ROWS = 10
MAX_VALIDATION_ROWS = 5000
FOLD_COUNT = 5
# With few labels, cross-validation is repeated until about this many predictions have been made.
TARGET_PREDICTION_COUNT = 200
# A reliable tree beats the baseline by this many standard errors, and by this fraction of its error rate.
Z_THRESHOLD = 1.65
MIN_ERROR_REDUCTION = 0.1
PREQUENTIAL_STAGE_COUNT = 15


class TreePredictor(Protocol):
    """A tree learner that can be validated."""

    @property
    def is_classification(self) -> bool: ...

    def predict(
        self, rows: IntArray, targets: FloatArray, costs: FloatArray | None, test_rows: IntArray
    ) -> FloatArray:
        """Return the predictions for `test_rows` of a tree grown on `rows`."""


class ValidationResult(NamedTuple):
    """A tree's held-out accuracy, and the baseline that it must beat."""

    accuracy: float
    """The fraction of correct predictions. A tied prediction counts as half correct."""
    baseline_accuracy: float
    standard_error: float
    """The standard error of `accuracy` under the null hypothesis that labels are independent of inputs."""

    @property
    def is_reliable(self) -> bool:
        return self.accuracy - self.baseline_accuracy > max(
            Z_THRESHOLD * self.standard_error, MIN_ERROR_REDUCTION * (1 - self.baseline_accuracy)
        )


def cross_validate(
    grower: TreePredictor, rows: IntArray, targets: FloatArray, costs: FloatArray | None
) -> ValidationResult | None:
    """Return the cross-validated accuracy of `grower`, or None with too few `rows` or constant `targets`.

    Accuracy is the fraction of correctly classified rows for a categorical target, and otherwise the fraction
    of concordant pairs.
    """
    if len(rows) < MIN_VALIDATION_ROWS or targets.min() == targets.max():
        return None
    # The seed is fixed, so that the same labels always give the same result.
    rng = np.random.default_rng(0)
    sample = rng.choice(len(rows), min(len(rows), MAX_VALIDATION_ROWS), replace=False)
    row_count = len(sample)
    count_correct = _count_correct_classes if grower.is_classification else _count_concordant_pairs
    correct_count = 0.0
    total_count = 0
    repeat_count = -(-TARGET_PREDICTION_COUNT // max(row_count, 40))
    for _ in range(repeat_count):
        folds = rng.permutation(row_count) % FOLD_COUNT
        for fold in range(FOLD_COUNT):
            train_indices = sample[folds != fold]
            test_indices = sample[folds == fold]
            train_costs = None if costs is None else costs[train_indices]
            predictions = grower.predict(
                rows[train_indices], targets[train_indices], train_costs, rows[test_indices]
            )
            fold_correct_count, fold_total_count = count_correct(predictions, targets[test_indices])
            correct_count += fold_correct_count
            total_count += fold_total_count
    accuracy = correct_count / total_count if total_count else 0.5
    mode_fraction = float(
        np.mean(targets[sample] == compute_mean_or_mode(targets[sample], is_categorical=True))
    )
    if grower.is_classification:
        return ValidationResult(
            accuracy, mode_fraction, float(np.sqrt(mode_fraction * (1 - mode_fraction) / row_count))
        )
    # The standard error is half the standard deviation of Kendall's tau between independent orders.
    variance = (2 * row_count + 5) / (18 * row_count * (row_count - 1))
    if 0.5 <= mode_fraction < 1:
        # Most rows tie, so the variance is nearer to that of the Mann-Whitney statistic.
        variance = max(variance, (row_count + 1) / (12 * row_count**2 * mode_fraction * (1 - mode_fraction)))
    return ValidationResult(accuracy, 0.5, float(np.sqrt(variance)))


def evaluate_prequentially(
    grower: TreePredictor, space: Space, evidence: Evidence
) -> ValidationResult | None:
    """Return the accuracy of predicting the comparisons in `evidence` from earlier ones, or None if too few.

    The scores come from a smooth model, so a tree would fit held-out scores even for random comparisons.
    """
    comparisons = evidence.comparisons
    if len(comparisons) < MIN_VALIDATION_ROWS:
        return None
    signs: list[float] = []
    stages = np.unique(
        np.linspace(MIN_VALIDATION_ROWS // 2, len(comparisons), PREQUENTIAL_STAGE_COUNT + 1).astype(int)
    )
    for start, end in pairwise(stages.tolist()):
        rows, costs = score_labelled_rows(space, replace(evidence, comparisons=comparisons[:start]))
        pairs = [
            (comparison.better, comparison.worse)
            for comparison in comparisons[start:end]
            if not comparison.tie
        ]
        test_rows = np.array(pairs, dtype=np.int64).ravel()
        better, worse = grower.predict(rows, costs, costs, test_rows).reshape(-1, 2).T
        signs += np.sign(worse - better).tolist()
    if not signs:
        return None
    return ValidationResult(
        0.5 + float(np.mean(signs)) / 2, 0.5, float(np.linalg.norm(signs)) / 2 / len(signs)
    )


def _count_correct_classes(predicted: FloatArray, actual: FloatArray) -> tuple[float, int]:
    """Return `(correct_count, total_count)` for the `predicted` classes against the `actual` ones."""
    return float(np.sum(predicted == actual)), len(actual)


def _count_concordant_pairs(predicted: FloatArray, actual: FloatArray) -> tuple[float, int]:
    """Return `(correct_count, total_count)` over the pairs whose `actual` values differ.

    A pair is correct if `predicted` has it in the same order, and half correct if `predicted` ties it.
    """
    is_lower = actual[:, np.newaxis] < actual
    signs = np.sign(predicted - predicted[:, np.newaxis])[is_lower]
    return float(signs.sum() + len(signs)) / 2, len(signs)
