"""Regression on a variance-stabilized scale, with prediction intervals from the leave-one-out residuals."""

from functools import cached_property
from typing import override

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.evidence import Forecast, Prediction
from labeler.core.learning.feature_encoder import EncodedRows
from labeler.core.learning.learner import KERNEL_FIT_LABEL_COUNT, Learner
from labeler.core.learning.sparse_gaussian_process import KernelView
from labeler.core.learning.sum_kernel import (
    Hyperprior,
    KernelVariances,
    SumKernel,
    compute_correlation_ratios,
)
from labeler.core.models.warp import ArcsinhWarp

# Added to an input's correlation ratio to give its initial ARD weight.
MIN_ARD_WEIGHT = 0.03
# A row's uncertainty is this power of the inverse warp's relative slope at its prediction.
SLOPE_EXPONENT = 0.7
# A prediction lies outside the targets' range by at most this fraction of that range.
MAX_EXTRAPOLATION_FRACTION = 0.25
# Leave-one-out residuals are inflated by the first times the fraction of labels that the kernel was fitted
# to, and by the second divided by the label count.
LOO_INFLATION = 0.14
SMALL_SAMPLE_INFLATION = 2.0
# The half-width of the interval for the log mean absolute error has a constant term, and one that is divided
# by the square root of the label count.
LOG_ERROR_HALF_WIDTH = 0.22
SMALL_SAMPLE_HALF_WIDTH = 1.9


class Regressor(Learner):
    """The learner for a numeric goal."""

    hyperprior = Hyperprior(
        KernelVariances(matern=1.0, additive=0.5, linear=0.1, graph=0.03, text=1.0, noise=0.05),
        variance_log_std=1.0,
        noise_log_std=1.5,
        scale_log_std=1.0,
        input_log_std=1.3,
        feature_log_std=0.7,
        step_count=8,
        scale=0.5,
    )
    min_label_count = 4

    @cached_property
    @override
    def targets(self) -> FloatArray:
        if not len(self.rows):
            return np.zeros((0, 1))
        return self._warp.transform_values(self.answers)[:, np.newaxis]

    @override
    def estimate_ard_weights(
        self, initial_kernel: SumKernel, points: EncodedRows, targets: FloatArray
    ) -> FloatArray:
        """Return the correlation ratios of `points` with soft classes of low, middle and high `targets`."""
        quantiles = np.searchsorted(np.sort(targets[:, 0]), targets[:, 0]) / len(targets)
        memberships = (1 - np.abs(2 * quantiles[:, np.newaxis] - np.arange(3))).clip(0)
        return compute_correlation_ratios(points, memberships, self.encoder.feature_columns) + MIN_ARD_WEIGHT

    @override
    def predict_view(self, view: KernelView) -> Prediction:
        return self._build_prediction(
            self.process.predict_means(view)[:, 0], self.process.predict_variances(view)
        )

    @override
    def predict_leave_one_out(self) -> Prediction:
        residuals, variances = self.process.compute_loo_residuals(np.arange(len(self.rows)))
        return self._build_prediction((self.targets - residuals)[:, 0], variances)

    @override
    def compute_uncertainty(self, view: KernelView) -> FloatArray:
        """Return a weight for each row of `view` that grows with the inverse warp's slope at its prediction.

        On a logarithmic scale, the same variance is a larger error at larger values.
        """
        if not self.can_predict:
            return np.ones(len(view.points))
        means = self.process.predict_means(view)[:, 0]
        slopes = self._convert_targets_to_outcomes(means + 0.5) - self._convert_targets_to_outcomes(
            means - 0.5
        )
        uncertainties: FloatArray = (slopes / (slopes.max() or 1.0) + 1e-6) ** SLOPE_EXPONENT
        return uncertainties

    @override
    def estimate_error(self, view: KernelView, unlabelled_count: int) -> Forecast:
        """Return the mean absolute error, if errors in `view` are distributed as the leave-one-out errors."""
        means = self.process.predict_means(view)
        deviations = np.sqrt(self.process.predict_variances(view))
        quantiles = np.quantile(self._standardized_errors, (np.arange(20) + 0.5) / 20)
        outcomes = self._convert_targets_to_outcomes(
            means + deviations[:, np.newaxis] * np.append(quantiles, -quantiles)
        )
        error = float(np.abs(outcomes - self._convert_targets_to_outcomes(means)).mean())
        log_half_width = np.sqrt(
            LOG_ERROR_HALF_WIDTH**2 + SMALL_SAMPLE_HALF_WIDTH**2 / len(self.rows) + 1 / unlabelled_count
        )
        factor = float(np.exp(log_half_width))
        return Forecast(error, error / factor, error * factor)

    @cached_property
    def _warp(self) -> ArcsinhWarp:
        """The warp, fitted to the answers up to the checkpoint."""
        answers = self.answers[: self.checkpoint_label_count]
        return ArcsinhWarp(answers, counts=np.ones(len(answers)), sums_of_squares=np.zeros(len(answers)))

    @cached_property
    def _standardized_errors(self) -> FloatArray:
        """The absolute standardized leave-one-out residuals, inflated to offset the kernel's fit to them."""
        residuals, variances = self.process.compute_loo_residuals(np.arange(len(self.rows)))
        errors: FloatArray = np.abs(residuals[:, 0]) / np.sqrt(variances)
        fitted_fraction = min(KERNEL_FIT_LABEL_COUNT / len(errors), 1)
        return errors * (1 + LOO_INFLATION * fitted_fraction + SMALL_SAMPLE_INFLATION / len(errors))

    def _build_prediction(self, means: FloatArray, variances: FloatArray) -> Prediction:
        """Return the outcomes and their 80% intervals, for targets with `means` and `variances`."""
        half_widths = np.quantile(self._standardized_errors, 0.8) * np.sqrt(variances)
        return Prediction(
            value=self._convert_targets_to_outcomes(means),
            low=self._convert_targets_to_outcomes(means - half_widths),
            high=self._convert_targets_to_outcomes(means + half_widths),
        )

    def _convert_targets_to_outcomes(self, targets: FloatArray) -> FloatArray:
        """Return `targets` in the goal's units, with extrapolation limited to `MAX_EXTRAPOLATION_FRACTION`.

        If all answers have the same sign, values of the opposite sign are clipped to 0.
        """
        margin = MAX_EXTRAPOLATION_FRACTION * np.ptp(self.targets)
        values = self._warp.invert_targets(
            targets.clip(self.targets.min() - margin, self.targets.max() + margin)
        )
        lower_bound = 0.0 if self.answers.min() >= 0 else -np.inf
        upper_bound = 0.0 if self.answers.max() < 0 else np.inf
        return values.clip(lower_bound, upper_bound)
