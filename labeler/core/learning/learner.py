"""The base of the classifier and the regressor: a full fit at checkpoints, and incremental updates between.

The checkpoint is a function of the label count alone, so reusing a cached fit never changes a result.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Forecast, Prediction
from labeler.core.goals import Goal
from labeler.core.learning.feature_encoder import EncodedRows, FeatureEncoder
from labeler.core.learning.sparse_gaussian_process import (
    KernelView,
    SparseGaussianProcess,
    fit_projected_process,
)
from labeler.core.learning.sum_kernel import Hyperprior, SumKernel, fit_sum_kernel
from labeler.core.space import Space

# Checkpoints are at most an eighth of the label count apart, and never more than this many labels.
MAX_CHECKPOINT_INTERVAL = 64
# The kernel is fitted to at most this many labels, or twice as many from `MAX_EXACT_LABEL_COUNT` on.
KERNEL_FIT_LABEL_COUNT = 128
# A checkpoint with more labels than this uses the projected process approximation.
MAX_EXACT_LABEL_COUNT = 512
BLOCK_ROWS = 1000


class LearnerCheckpoint(NamedTuple):
    """The result of a full fit, which later learners reuse until the next checkpoint."""

    process: SparseGaussianProcess
    pool_rows: IntArray
    """The rows that picks and estimates consider: the whole table, or a new sample at each checkpoint."""
    pool_view: KernelView


class Learner(ABC):
    """A model of one goal, fitted to the `answers` of `rows`.

    It reuses the checkpoint of `previous_learner` if that was fitted to the same labels.
    """

    hyperprior: Hyperprior
    min_label_count = 1

    def __init__(
        self, space: Space, goal: Goal, rows: IntArray, answers: FloatArray, previous_learner: Learner | None
    ) -> None:
        self.space = space
        self.goal = goal
        self.rows = rows
        self.answers = answers
        self.encoder = FeatureEncoder.from_space(space)
        self.checkpoint_label_count: int = _round_down_to_checkpoint(len(rows))
        self._checkpoint: LearnerCheckpoint
        if (
            previous_learner is not None
            and previous_learner.checkpoint_label_count == self.checkpoint_label_count
            and previous_learner.has_same_label_prefix(rows, answers, self.checkpoint_label_count)
        ):
            self._checkpoint = previous_learner._checkpoint
        else:
            self._checkpoint = self._fit_checkpoint()
        new_points = self.encode_rows(rows[self.checkpoint_label_count :])
        new_targets = self.targets[self.checkpoint_label_count :]
        self.process = self._checkpoint.process.with_observations(new_points, new_targets)
        self.pool_rows = self._checkpoint.pool_rows

    @property
    @abstractmethod
    def targets(self) -> FloatArray:
        """The regression targets, with a row for each label.

        Between checkpoints, a new label may add a column but changes no earlier row.
        """

    @abstractmethod
    def estimate_ard_weights(
        self, initial_kernel: SumKernel, points: EncodedRows, targets: FloatArray
    ) -> FloatArray:
        """Return an initial ARD weight for each thermometer feature, given `targets` at `points`."""

    @abstractmethod
    def predict_view(self, view: KernelView) -> Prediction:
        """Predict the answer for each row of `view`."""

    @abstractmethod
    def predict_leave_one_out(self) -> Prediction:
        """Predict the answer for each of `rows` from the other labels."""

    @abstractmethod
    def compute_uncertainty(self, view: KernelView) -> FloatArray:
        """Return a weight for each row of `view`: how much its prediction would gain from more labels."""

    @abstractmethod
    def estimate_error(self, view: KernelView, unlabelled_count: int) -> Forecast:
        """Return the prediction error over `unlabelled_count` rows, of which `view` is a sample."""

    @property
    def can_predict(self) -> bool:
        return len(self.rows) >= self.min_label_count

    def has_same_label_prefix(self, rows: IntArray, answers: FloatArray, label_count: int) -> bool:
        """Return whether the first `label_count` of `rows` and `answers` equal this learner's."""
        has_same_rows = np.array_equal(self.rows[:label_count], rows[:label_count])
        return has_same_rows and np.array_equal(self.answers[:label_count], answers[:label_count])

    def encode_rows(self, rows: IntArray) -> EncodedRows:
        """Return the features of `rows` of the learner's space."""
        return self.encoder.encode_rows(self.space, rows)

    def build_view(self, rows: IntArray) -> KernelView:
        """Return the view of `rows`, from the cached kernel values if all of them are in the pool."""
        pool_indices = np.searchsorted(self.pool_rows, rows).clip(max=len(self.pool_rows) - 1)
        if np.array_equal(self.pool_rows[pool_indices], rows):
            return self._pool_view.select_rows(pool_indices)
        return self.process.build_view(self.encode_rows(rows))

    def predict(self, space: Space) -> Prediction:
        """Predict the answer for every row of `space`, in blocks of at most `BLOCK_ROWS` rows."""
        row_blocks = np.array_split(np.arange(len(space)), len(space) // BLOCK_ROWS + 1)
        predictions = [
            self.predict_view(self.process.build_view(self.encoder.encode_rows(space, rows)))
            for rows in row_blocks
        ]
        value_blocks, *optional_fields = zip(*predictions, strict=True)
        optional_arrays = [
            None if blocks[0] is None else np.concatenate(blocks) for blocks in optional_fields
        ]
        return Prediction(np.concatenate(value_blocks), *optional_arrays)

    @cached_property
    def _pool_view(self) -> KernelView:
        """The checkpoint's view of the pool, extended to the labels after the checkpoint."""
        return self.process.build_view(self._checkpoint.pool_view.points, self._checkpoint.pool_view)

    def _fit_checkpoint(self) -> LearnerCheckpoint:
        """Fit a kernel and a process to the first `checkpoint_label_count` labels, and sample the pool."""
        label_count = self.checkpoint_label_count
        points = self.encode_rows(self.rows[:label_count])
        targets = self.targets[:label_count]
        # Columns that only later labels introduce must not affect the checkpoint.
        target_count = np.flatnonzero(targets.any(axis=0)).max(initial=0) + 1
        targets = targets[:, :target_count]
        kernel = self._fit_kernel(points, targets)
        if label_count <= MAX_EXACT_LABEL_COUNT:
            process = SparseGaussianProcess.from_kernel(kernel).with_observations(points, targets)
        else:
            process = fit_projected_process(
                kernel, points, targets, _select_inducing_indices(kernel, points, targets)
            )
        rng = np.random.default_rng(label_count)
        pool_rows = np.sort(rng.choice(len(self.space), len(self.encoder.sample_rows), replace=False))
        return LearnerCheckpoint(process, pool_rows, process.build_view(self.encode_rows(pool_rows)))

    def _fit_kernel(self, points: EncodedRows, targets: FloatArray) -> SumKernel:
        """Return a kernel fitted to `targets` at `points`, or the prior kernel if either is constant."""
        prior = self.hyperprior.with_text_fraction(self.encoder.text_fraction)
        kernel = SumKernel(prior.variances, np.ones(len(self.encoder.feature_columns)), prior.scale)
        if not len(targets) or not np.ptp(targets, axis=0).any() or not len(kernel.ard_weights):
            return kernel
        kernel = kernel.with_ard_weights(self.estimate_ard_weights(kernel, points, targets), self.encoder)
        max_label_count = KERNEL_FIT_LABEL_COUNT
        if len(points) >= MAX_EXACT_LABEL_COUNT:
            max_label_count *= 2
        indices = select_evenly_spaced_indices(len(points), max_label_count)
        return fit_sum_kernel(kernel, prior, self.encoder, points[indices], targets[indices])


def select_evenly_spaced_indices(length: int, max_count: int) -> IntArray:
    """Return at most `max_count` evenly spaced indices into a sequence of `length` items."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.int64)


def _select_inducing_indices(kernel: SumKernel, points: EncodedRows, targets: FloatArray) -> IntArray:
    """Return indices into `points`: an evenly spaced subset, then an equal number of other points.

    The other points are those with the largest errors under a process conditioned on the subset.
    """
    points = replace(points, text_features=None)
    spaced_indices = select_evenly_spaced_indices(len(points), MAX_EXACT_LABEL_COUNT // 2)
    process = SparseGaussianProcess.from_kernel(kernel).with_observations(
        points[spaced_indices], targets[spaced_indices]
    )
    squared_errors = ((targets - process.predict_means(process.build_view(points))) ** 2).sum(axis=1)
    squared_errors[spaced_indices] = -1
    return np.append(spaced_indices, np.argsort(-squared_errors, kind="stable")[: len(spaced_indices)])


def _round_down_to_checkpoint(label_count: int) -> int:
    """Return the largest checkpoint that does not exceed `label_count`."""
    interval = min(1 << max(label_count.bit_length() - 4, 0), MAX_CHECKPOINT_INTERVAL)
    return label_count - label_count % interval
