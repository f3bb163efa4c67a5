"""Relevance feedback for the aim `find`: a ranking of the rows, and their probabilities of being positive."""

import numpy as np
import scipy

from labeler.core.aims.base import Problem
from labeler.core.aims.stopping.screening import ScreeningStatistics, get_positive_mask
from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.models.keyword_scores import compute_keyword_scores
from labeler.core.models.platt_scaling import PlattScaler
from labeler.core.models.ridge_regression import DesignMatrix, fit_ridge_weights
from labeler.core.space import Space

# The score bonus of the best match for the search terms. It decays to 0 at either of the two counts.
KEYWORD_WEIGHT = 0.6
KEYWORD_DECAY_POSITIVE_COUNT = 10
KEYWORD_DECAY_LABEL_COUNT = 200
# The number of cross-validation folds for the held-out scores.
FOLD_COUNT = 5
# The number of positives that the table is assumed to have before the first is found.
PRIOR_POSITIVE_COUNT = 5


def compute_relevance_scores(problem: Problem, space: Space | None = None) -> FloatArray:
    """Return a score for each row of `space`, by default `problem.space`. Higher is more relevant."""
    if space is None:
        space = problem.space
    is_positive = get_positive_mask(problem)
    search_terms = problem.evidence.search_terms
    if not is_positive.any():
        return compute_keyword_scores(problem.space, space, search_terms)
    design_matrix = DesignMatrix.from_space(problem.space, space)
    scores = design_matrix.compute_scores(problem.get_or_compute(_fit_weights)).astype(np.float64)
    positive_decay = max(1 - is_positive.sum() / KEYWORD_DECAY_POSITIVE_COUNT, 0)
    label_decay = max(1 - len(is_positive) / KEYWORD_DECAY_LABEL_COUNT, 0)
    decay = positive_decay * label_decay
    if decay and search_terms:
        return scores + KEYWORD_WEIGHT * decay * compute_keyword_scores(problem.space, space, search_terms)
    return scores


def predict_positive_probabilities(problem: Problem, space: Space) -> FloatArray:
    """Return the probability that each row of `space` is positive. It is monotonic in the relevance score."""
    if space is problem.space:
        scores = problem.get_or_compute(compute_relevance_scores)
    else:
        scores = compute_relevance_scores(problem, space)
    if get_positive_mask(problem).any():
        return problem.get_or_compute(_fit_platt_scaler)(scores)
    odds = PRIOR_POSITIVE_COUNT / (len(problem.space) + PRIOR_POSITIVE_COUNT * (len(problem.labelled) + 2))
    probabilities: FloatArray = scipy.special.expit(np.log(odds) + scores)
    return probabilities


def predict_held_out_probabilities(problem: Problem) -> FloatArray:
    """Return the cross-validated probability that each labelled row of `problem` is positive."""
    scaler = problem.get_or_compute(_fit_platt_scaler)
    return scaler(problem.get_or_compute(_compute_held_out_scores))


def _fit_weights(problem: Problem) -> list[Float32Array]:
    """Return the ridge regression weights for all the labels of `problem`."""
    design_matrix = DesignMatrix.from_space(problem.space, problem.space)
    return fit_ridge_weights(
        design_matrix, problem.evidence.rows, get_positive_mask(problem), _sample_unlabelled_rows(problem)
    )


def _compute_held_out_scores(problem: Problem) -> FloatArray:
    """Return the score of each labelled row under stratified cross-validation."""
    design_matrix = DesignMatrix.from_space(problem.space, problem.space)
    rows = problem.evidence.rows
    is_positive = get_positive_mask(problem)
    folds = np.where(is_positive, is_positive.cumsum(), (~is_positive).cumsum()) % FOLD_COUNT
    scores = np.zeros(len(rows))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        is_training = ~is_held_out
        # A single positive stays in every training set, which would otherwise have none.
        if is_positive.sum() == 1:
            is_training |= is_positive
        weights = fit_ridge_weights(
            design_matrix, rows[is_training], is_positive[is_training], _sample_unlabelled_rows(problem)
        )
        scores[is_held_out] = design_matrix.select_rows(rows[is_held_out]).compute_scores(weights)
    return scores


def _fit_platt_scaler(problem: Problem) -> PlattScaler:
    """Return the calibration of scores to probabilities, from the held-out scores and the gain curve."""
    scores = problem.get_or_compute(compute_relevance_scores)
    screening = problem.get_or_compute(ScreeningStatistics)
    # The gain curve constrains only the rows that it was fitted for. The others follow from their scores.
    original_cohort = screening.cohorts[0]
    original_scores = scores[screening.pool_rows[: original_cohort.unlabelled_count]]
    return PlattScaler.fit(
        problem.get_or_compute(_compute_held_out_scores),
        get_positive_mask(problem),
        scores,
        original_scores,
        original_cohort.compute_log_moments(),
    )


def _sample_unlabelled_rows(problem: Problem) -> IntArray:
    """Return a sample of at most 100 unlabelled rows of `problem`."""
    # A fixed seed, so that the ranking changes only when the labels do.
    rows = np.random.default_rng(0).integers(len(problem.space), size=100)
    return rows[~problem.is_labelled[rows]]
