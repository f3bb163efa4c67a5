"""Calibration of class scores to probabilities: temperature scaling, fitted to the prequential scores.

A label's prequential scores come from the labels before it. Leave-one-out scores would be optimistic, because
picks concentrate around a surprising label. The fit includes the null hypothesis of uninformative scores.
"""

from typing import NamedTuple

import numpy as np
import scipy

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Forecast

# The grid of inverse temperatures, and their log-normal prior.
INVERSE_TEMPERATURES = np.geomspace(1.5, 60, 16)
PRIOR_INVERSE_TEMPERATURE = 8.0
INVERSE_TEMPERATURE_LOG_STD = 0.4
# The prior's median is for two classes, and grows with this power of the class count.
PRIOR_CLASS_EXPONENT = 0.2
# The kernel is fitted to the labels that it then predicts, so the log inverse temperature is too high: by
# this much for two classes, falling with this power of the class count, and in proportion beyond this many
# labels.
OPTIMISM = 0.45
OPTIMISM_CLASS_EXPONENT = 0.3
OPTIMISM_LABEL_COUNT = 128
# The grid of lapse rates, and their prior weights. The lapse rate is the fraction of labels that are
# independent of their row, so the last is the null hypothesis.
LAPSE_RATES = np.array([0.002, 0.01, 0.03, 0.08, 0.16, 0.3, 0.5, 0.75, 1.0])
LAPSE_PRIOR = np.array([1, 0.7, 0.4, 0.4, 0.3, 0.3, 0.2, 0.2, 3.5])
# Added to each class's label count, in the class frequencies that an independent label follows.
PSEUDOCOUNT = 5
# The probability of an unseen class is this pseudocount, plus this weight for each singleton class, divided
# by the label count.
UNSEEN_CLASS_PSEUDOCOUNT = 0.5
SINGLETON_CLASS_WEIGHT = 0.05
# The limits on the assumed fraction of mistaken labels.
MIN_MISLABEL_RATE = 0.08
MAX_MISLABEL_RATE = 0.3
# A likelihood uses this many of the highest scores exactly, and replaces the others by their mean.
MAX_EXACT_SCORES = 8
# An error rate is tested on the predictions of greatest margin: this fraction, and at least this many.
TESTED_FRACTION = 0.1
MIN_TESTED_COUNT = 8
SIGNIFICANCE_LEVEL = 0.1
# The standard deviation of an error rate on the arcsine scale is this over the label count's fourth root.
DEVIATION_SCALE = 0.28


class Calibration(NamedTuple):
    """A fitted map from class scores, of shape (row count, class count), to probabilities."""

    inverse_temperature: float
    lapse_posterior: FloatArray
    """The probability of each of `LAPSE_RATES`."""
    class_frequencies: FloatArray
    """The classes' smoothed frequencies among the labels."""
    unseen_class_probability: float

    def compute_confidence(self, scores: FloatArray) -> FloatArray:
        """Return, for each row of `scores`, the probability that its highest-scoring class is correct."""
        return self._compute_confidence(scores, float(self.lapse_posterior @ LAPSE_RATES))

    def compute_correct_label_probabilities(self, scores: FloatArray, indicators: FloatArray) -> FloatArray:
        """Return the probability that each one-hot label in `indicators` is correct, by Bayes' rule.

        `scores` are the labelled rows' leave-one-out scores.
        """
        class_count = scores.shape[1]
        null_probability = self.lapse_posterior[-1]
        probabilities = (1 - null_probability) * compute_softmax(self.inverse_temperature * scores)
        # Uninformative scores are no evidence against a label.
        probabilities += null_probability / class_count
        label_priors = (probabilities * indicators).sum(axis=1)
        lapse_rate = float(self.lapse_posterior[:-1] @ LAPSE_RATES[:-1])
        mislabel_rate = min(max(lapse_rate, MIN_MISLABEL_RATE), MAX_MISLABEL_RATE)
        correct_weights = (1 - mislabel_rate) * label_priors
        incorrect_weights = mislabel_rate * (1 - label_priors) / max(class_count - 1, 1)
        # If a class's only label is left out, the model cannot predict that class.
        has_other_labels = indicators @ indicators.sum(axis=0) > 1
        posteriors: FloatArray = np.where(
            has_other_labels, correct_weights / (correct_weights + incorrect_weights), 1 - mislabel_rate
        )
        return posteriors

    def estimate_error_rate(self, scores: FloatArray, label_count: int, row_count: int) -> Forecast:
        """Return the fraction of wrong predictions among `row_count` rows, of which `scores` is a sample."""
        rates = self.compute_error_rate_per_lapse_rate(scores)
        mean_rate = float(self.lapse_posterior @ rates)
        # A mixture over `LAPSE_RATES` of normals on the arcsine scale, for calibration and sampling error.
        angles = np.arcsin(np.sqrt(rates))
        calibration_errors = DEVIATION_SCALE / label_count**0.25 * np.minimum(0.55 + 2 * angles, 1)
        deviations = np.hypot(calibration_errors, 0.5 / np.sqrt(row_count))
        grid = np.linspace(0, np.pi / 2, 400)
        cdf = scipy.special.ndtr((grid[:, np.newaxis] - angles) / deviations) @ self.lapse_posterior
        low, high = np.sin(np.interp([0.1, 0.9], cdf, grid)) ** 2
        return Forecast(mean_rate, min(float(low), mean_rate), max(float(high), mean_rate))

    def compute_error_rate_per_lapse_rate(self, scores: FloatArray) -> FloatArray:
        """Return the expected error rate of the rows with `scores`, under each of `LAPSE_RATES`."""
        informed_rate = 1 - float(self._compute_confidence(scores, lapse_rate=0).mean())
        uninformed_rate = 1 - float(self._compute_confidence(scores, lapse_rate=1).mean())
        rates: FloatArray = informed_rate + LAPSE_RATES * (uninformed_rate - informed_rate)
        return rates

    def _compute_confidence(self, scores: FloatArray, lapse_rate: float) -> FloatArray:
        """Return the probabilities that the highest of `scores` are correct, given `lapse_rate`."""
        top_probabilities = compute_softmax(self.inverse_temperature * scores).max(axis=1)
        base_rates = self.class_frequencies[scores.argmax(axis=1)]
        probabilities: FloatArray = (1 - lapse_rate) * top_probabilities + lapse_rate * base_rates
        return (1 - self.unseen_class_probability) * probabilities


class PrequentialRecord(NamedTuple):
    """The predictions that were made before their answers. Each array has an entry for each prediction."""

    scores: FloatArray
    class_codes: IntArray
    """The answers."""
    class_counts: IntArray
    """The number of classes that had a label before the answer."""
    base_rates: FloatArray
    """The answer's probability under the class frequencies of the earlier labels."""


def build_prequential_record(codes: IntArray, indices: IntArray, scores: FloatArray) -> PrequentialRecord:
    """Return the record of the labels at `indices`, which had the prequential `scores`.

    `codes` has each label's class, in label order. Classes are numbered in order of first appearance.
    """
    class_counts = np.append(0, np.maximum.accumulate(codes) + 1)[indices]
    # The first label of a class could not have been predicted.
    is_predictable = (codes[indices] < class_counts) & (class_counts > 1)
    indices = indices[is_predictable]
    class_counts = class_counts[is_predictable]
    earlier_counts = _count_earlier_occurrences(codes)[indices]
    base_rates = (earlier_counts + PSEUDOCOUNT) / (indices + PSEUDOCOUNT * class_counts)
    return PrequentialRecord(scores[is_predictable], codes[indices], class_counts, base_rates)


def fit_calibration(codes: IntArray, record: PrequentialRecord, unlabelled_scores: FloatArray) -> Calibration:
    """Return the calibration, given all labels' `codes`, `record`, and a sample of `unlabelled_scores`."""
    counts = np.bincount(codes)
    class_count = len(counts)
    label_count = len(codes)
    frequencies = (counts + PSEUDOCOUNT) / (counts + PSEUDOCOUNT).sum()
    if class_count == 1:
        return Calibration(
            inverse_temperature=1.0,
            lapse_posterior=LAPSE_PRIOR / LAPSE_PRIOR.sum(),
            class_frequencies=frequencies,
            unseen_class_probability=1 / (label_count + 2),
        )
    prior_median = PRIOR_INVERSE_TEMPERATURE * (class_count / 2) ** PRIOR_CLASS_EXPONENT
    log_offsets = np.log(INVERSE_TEMPERATURES / prior_median)
    log_prior = np.log(LAPSE_PRIOR)[:, np.newaxis] - (log_offsets / INVERSE_TEMPERATURE_LOG_STD) ** 2 / 2
    log_posterior = log_prior + _compute_log_likelihoods(record)
    posterior = compute_softmax(log_posterior.reshape(1, -1)).reshape(log_posterior.shape)
    # The temperature applies only to the labels that depend on their row.
    weights = (1 - LAPSE_RATES) @ posterior + np.finfo(float).tiny
    optimism = (
        OPTIMISM * (2 / class_count) ** OPTIMISM_CLASS_EXPONENT * min(OPTIMISM_LABEL_COUNT / label_count, 1)
    )
    inverse_temperature = float(np.exp(np.average(np.log(INVERSE_TEMPERATURES), weights=weights) - optimism))
    singleton_count = int((counts == 1).sum())
    unseen_probability = (UNSEEN_CLASS_PSEUDOCOUNT + SINGLETON_CLASS_WEIGHT * singleton_count) / label_count
    calibration = Calibration(inverse_temperature, posterior.sum(axis=1), frequencies, unseen_probability)
    if not len(unlabelled_scores):
        return calibration
    # The unlabelled rows can have margins that no prediction has tested, which the likelihood does not
    # constrain.
    p_values = _compute_error_rate_p_values(
        record, calibration.compute_error_rate_per_lapse_rate(unlabelled_scores)
    )
    lapse_weights = (
        calibration.lapse_posterior * np.minimum(p_values, SIGNIFICANCE_LEVEL) + np.finfo(float).tiny
    )
    return calibration._replace(lapse_posterior=lapse_weights / lapse_weights.sum())


def _compute_log_likelihoods(record: PrequentialRecord) -> FloatArray:
    """Return the log likelihood of `record` for each of `LAPSE_RATES` (rows) and `INVERSE_TEMPERATURES`."""
    # Logits are relative to the correct class, so its softmax probability is `1 / normalizers`.
    logits = record.scores - np.take_along_axis(record.scores, record.class_codes[:, np.newaxis], axis=1)
    logits[np.arange(logits.shape[1]) >= record.class_counts[:, np.newaxis]] = -np.inf
    # The upper bound keeps the exponentials finite.
    logits = np.sort(logits.clip(max=5), axis=1)
    tail_logits = logits[:, :-MAX_EXACT_SCORES]
    tail_counts = np.isfinite(tail_logits).sum(axis=1)
    tail_means = tail_logits.sum(axis=1, where=np.isfinite(tail_logits)) / np.maximum(tail_counts, 1)
    normalizers = np.exp(np.multiply.outer(INVERSE_TEMPERATURES, logits[:, -MAX_EXACT_SCORES:])).sum(axis=2)
    normalizers += tail_counts * np.exp(np.multiply.outer(INVERSE_TEMPERATURES, tail_means))
    lapse_rates = LAPSE_RATES[:, np.newaxis, np.newaxis]
    likelihoods = (1 - lapse_rates) / normalizers + lapse_rates * record.base_rates
    log_likelihoods: FloatArray = np.log(likelihoods).sum(axis=2)
    return log_likelihoods


def _compute_error_rate_p_values(record: PrequentialRecord, rates: FloatArray) -> FloatArray:
    """Return a one-sided binomial p-value for each of the error `rates`.

    Each is the probability of at least the observed error count among the largest-margin predictions in
    `record`.
    """
    top_two_scores = np.partition(record.scores, -2, axis=1)[:, -2:]
    tested_count = max(MIN_TESTED_COUNT, int(TESTED_FRACTION * len(record.class_codes)))
    indices = np.argsort(top_two_scores[:, 0] - top_two_scores[:, 1], kind="stable")[:tested_count]
    error_count = int((record.scores[indices].argmax(axis=1) != record.class_codes[indices]).sum())
    p_values: FloatArray = scipy.special.bdtrc(error_count - 1, len(indices), rates)
    return p_values


def _count_earlier_occurrences(codes: IntArray) -> IntArray:
    """Return, for each of `codes`, the number of equal codes before it."""
    order = np.argsort(codes, kind="stable")
    counts = np.empty_like(codes)
    counts[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return counts


def compute_softmax(scores: FloatArray) -> FloatArray:
    """Return the softmax of each row of `scores`."""
    probabilities: FloatArray = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities
