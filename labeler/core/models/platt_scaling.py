"""Platt scaling of scores to probabilities, whose sum is also fitted to the expected number of positives."""

from dataclasses import dataclass

import numpy as np
import scipy

from labeler.core.arrays import BoolArray, FloatArray

# Normal priors on the log of the log odds' standard deviation over the table, and on the median row's log
# odds.
PRIOR_MEANS = np.array([0.3, -4.0])
PRIOR_DEVIATIONS = np.array([0.3, 1.0])
# Positives are found in clusters, so the labels count as at most this many independent ones.
MAX_EFFECTIVE_LABEL_COUNT = 100
# Log odds saturate here, so that no probability rounds to 0 or 1 and ties with another.
MAX_LOG_ODDS = 16.0


@dataclass(frozen=True)
class PlattScaler:
    """A logistic map from scores to probabilities."""

    slope: float
    intercept: float

    @classmethod
    def fit(
        cls,
        labelled_scores: FloatArray,
        is_positive: BoolArray,
        table_scores: FloatArray,
        unlabelled_scores: FloatArray,
        log_count_moments: tuple[float, float],
    ) -> PlattScaler:
        """Return the maximum a posteriori scaler, given `labelled_scores` and their classes `is_positive`.

        `table_scores` set the scale of the priors. `log_count_moments` are the mean and variance of the log
        of the number of positives among the rows with `unlabelled_scores`.
        """
        signs = np.where(is_positive, 1, -1)
        label_weight = min(MAX_EFFECTIVE_LABEL_COUNT / len(is_positive), 1)
        log_count_mean, log_count_variance = log_count_moments
        median = np.median(table_scores)
        deviation = max(table_scores.std(), 0.01)

        def build_scaler(parameters: FloatArray) -> PlattScaler:
            slope = np.exp(parameters[0]) / deviation
            return cls(slope, parameters[1] - slope * median)

        def compute_loss(parameters: FloatArray) -> float:
            scaler = build_scaler(parameters)
            loss = (
                -label_weight
                * scipy.special.log_expit(signs * scaler.compute_log_odds(labelled_scores)).sum()
            )
            if len(unlabelled_scores):
                log_count = np.log(scaler(unlabelled_scores).sum())
                loss += (log_count - log_count_mean) ** 2 / (2 * log_count_variance + 0.01)
            return float(loss + (((parameters - PRIOR_MEANS) / PRIOR_DEVIATIONS) ** 2).sum() / 2)

        solution = scipy.optimize.minimize(
            compute_loss, PRIOR_MEANS, method="L-BFGS-B", bounds=[(-4, 3), (-20, 20)], tol=1e-6
        )
        return build_scaler(solution.x)

    def compute_log_odds(self, scores: FloatArray) -> FloatArray:
        """Return the log odds for `scores`, smoothly bounded in magnitude by `MAX_LOG_ODDS`."""
        log_odds: FloatArray = self.slope * scores + self.intercept
        return log_odds / np.sqrt(1 + (log_odds / MAX_LOG_ODDS) ** 2)

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the probability that a row with each of `scores` is positive."""
        probabilities: FloatArray = scipy.special.expit(self.compute_log_odds(scores))
        return probabilities
