"""Classification by regression on one-hot class indicators, with the scores calibrated to probabilities."""

from functools import cached_property
from typing import override

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Forecast, Prediction
from labeler.core.learning.calibration import (
    Calibration,
    build_prequential_record,
    compute_softmax,
    fit_calibration,
)
from labeler.core.learning.feature_encoder import EncodedRows
from labeler.core.learning.learner import KERNEL_FIT_LABEL_COUNT, Learner, select_evenly_spaced_indices
from labeler.core.learning.sparse_gaussian_process import KernelView, SparseGaussianProcess
from labeler.core.learning.sum_kernel import (
    Hyperprior,
    KernelVariances,
    SumKernel,
    compute_correlation_ratios,
)

# For an input with correlation ratio r, the initial ARD weight is
# `r / (1 - ARD_ODDS_FACTOR * r) + MIN_ARD_WEIGHT`.
ARD_ODDS_FACTOR = 0.7
MIN_ARD_WEIGHT = 0.02
# With few labels, correlation ratios are also computed from soft pseudo-labels of this many rows.
PSEUDO_LABEL_COUNT = 500
PSEUDO_LABEL_INVERSE_TEMPERATURE = 10.0
# The logistic slope with which uncertainty falls as the margin between the two highest scores grows.
UNCERTAINTY_SLOPE = 5.0
# A row is also uncertain if it fits no known class, that is, if its highest score is below
# `NOVELTY_THRESHOLD`.
# Novelty weight = `NOVELTY_GAIN` times the fraction of labels in singleton classes.
NOVELTY_THRESHOLD = 0.3
NOVELTY_GAIN = 2.0
MAX_NOVELTY_WEIGHT = 0.8
# The calibration uses at most this many prequential scores, and this many leave-one-out scores.
MAX_PREQUENTIAL_LABELS = 256
MAX_LOO_LABELS = 750
# The calibration is tested against the error rate that it implies for this many unlabelled rows.
CALIBRATION_SAMPLE_SIZE = 200


class Classifier(Learner):
    """The learner for a goal whose answers are classes."""

    hyperprior = Hyperprior(
        KernelVariances(matern=1.0, additive=0.05, linear=0.1, graph=0.25, text=4.0, noise=0.08),
        variance_log_std=1.5,
        noise_log_std=0.5,
        scale_log_std=0.5,
        input_log_std=0.3,
        feature_log_std=0.4,
        step_count=5,
    )

    @cached_property
    def classes(self) -> FloatArray:
        """The classes that have a label, in order of first appearance, so that their codes have no effect."""
        return self.answers[self._first_label_indices]

    @cached_property
    @override
    def targets(self) -> FloatArray:
        indicators: FloatArray = (self.answers[:, np.newaxis] == self.classes).astype(float)
        return indicators

    @override
    def estimate_ard_weights(
        self, initial_kernel: SumKernel, points: EncodedRows, targets: FloatArray
    ) -> FloatArray:
        """Return weights from the correlation ratios of `points` with the classes in `targets`.

        With few labels, return their geometric mean with the ratios of a pseudo-labelled sample of the table.
        """
        encoder = self.encoder
        ratios = compute_correlation_ratios(points, targets, encoder.feature_columns)
        supervised_weights = ratios / (1 - ARD_ODDS_FACTOR * ratios) + MIN_ARD_WEIGHT
        if len(points) > KERNEL_FIT_LABEL_COUNT:
            return supervised_weights
        kernel = initial_kernel.with_ard_weights(supervised_weights, encoder)
        process = SparseGaussianProcess.from_kernel(kernel).with_observations(points, targets)
        sample = encoder.encoded_sample[
            select_evenly_spaced_indices(len(encoder.sample_rows), PSEUDO_LABEL_COUNT)
        ]
        scores = process.predict_means(process.build_view(sample))
        pseudo_labels = compute_softmax(PSEUDO_LABEL_INVERSE_TEMPERATURE * scores)
        sample_ratios = compute_correlation_ratios(sample, pseudo_labels, encoder.feature_columns)
        sample_weights = sample_ratios + MIN_ARD_WEIGHT * sample_ratios.max() + 1e-9
        weights: FloatArray = np.sqrt(supervised_weights * sample_weights)
        return weights

    def predict_classes(self, view: KernelView) -> FloatArray:
        """Return the predicted class of each row of `view`, without the cost of the calibration."""
        return self.classes[self.process.predict_means(view).argmax(axis=1)]

    @override
    def predict_view(self, view: KernelView) -> Prediction:
        scores = self.process.predict_means(view)
        return Prediction(
            self.classes[scores.argmax(axis=1)], confidence=self._calibration.compute_confidence(scores)
        )

    @override
    def predict_leave_one_out(self) -> Prediction:
        """Predict each of `rows` from the other labels.

        `confidence` is the probability that the row's label is correct.
        """
        scores = self._compute_loo_scores(np.arange(len(self.rows)))
        return Prediction(
            self.classes[scores.argmax(axis=1)],
            confidence=self._calibration.compute_correct_label_probabilities(scores, self.targets),
        )

    @override
    def compute_uncertainty(self, view: KernelView) -> FloatArray:
        """Return a blend of margin uncertainty and novelty for `view`, or variances if there is one class."""
        if len(self.classes) < 2:
            return self.process.predict_variances(view)
        second_scores, top_scores = np.partition(self.process.predict_means(view), -2, axis=1)[:, -2:].T
        novelty_weight = min(NOVELTY_GAIN * float(self._is_singleton.mean()), MAX_NOVELTY_WEIGHT)
        margins = top_scores - second_scores
        certainties = (1 - novelty_weight) * margins + novelty_weight * (top_scores - NOVELTY_THRESHOLD)
        uncertainties: FloatArray = 1 / (1 + np.exp(UNCERTAINTY_SLOPE * certainties))
        return uncertainties

    @override
    def estimate_error(self, view: KernelView, unlabelled_count: int) -> Forecast:
        row_count = min(unlabelled_count, len(view.points))
        return self._calibration.estimate_error_rate(
            self.process.predict_means(view), len(self.rows), row_count
        )

    @cached_property
    def _is_singleton(self) -> BoolArray:
        """Whether each label is its class's only one. The mean is the Good-Turing estimate of unseen mass."""
        _, codes, class_sizes = np.unique(self.answers, return_inverse=True, return_counts=True)
        is_singleton: BoolArray = class_sizes[codes] == 1
        return is_singleton

    @cached_property
    def _first_label_indices(self) -> IntArray:
        """The index of each class's first label, ascending."""
        return np.sort(np.unique(self.answers, return_index=True)[1])

    def _compute_loo_scores(self, label_indices: IntArray) -> FloatArray:
        """Return the leave-one-out class scores of the labels at `label_indices`."""
        residuals, _ = self.process.compute_loo_residuals(label_indices)
        return self.targets[label_indices] - residuals

    @cached_property
    def _calibration(self) -> Calibration:
        """The calibration, fitted to the latest labels' prequential scores."""
        label_count = len(self.rows)
        prequential_count = min(self.process.exact_label_count, MAX_PREQUENTIAL_LABELS)
        prequential_indices = np.arange(label_count - prequential_count, label_count)
        prequential_scores = self.targets[prequential_indices] - self.process.compute_innovations(
            prequential_count
        )
        # A projected process has no prequential scores for the labels that it approximates.
        loo_indices = select_evenly_spaced_indices(
            label_count - self.process.exact_label_count, MAX_LOO_LABELS
        )
        scores = np.vstack([self._compute_loo_scores(loo_indices), prequential_scores])
        codes = self.targets.argmax(axis=1)
        record = build_prequential_record(codes, np.append(loo_indices, prequential_indices), scores)
        unlabelled_rows = self.pool_rows[~np.isin(self.pool_rows, self.rows)]
        view = self.build_view(
            unlabelled_rows[select_evenly_spaced_indices(len(unlabelled_rows), CALIBRATION_SAMPLE_SIZE)]
        )
        return fit_calibration(codes, record, self.process.predict_means(view))
