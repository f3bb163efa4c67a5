"""Acquisition of pairs: a challenger for the incumbent or, at the end, a playoff among the best rows."""

from typing import override

import numpy as np

from labeler.core.aims.acquisition.initial_design import InitialDesign
from labeler.core.aims.base import Problem
from labeler.core.aims.gaussian_acquisition import TOP_ROW_COUNT, GaussianAcquisition
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Query
from labeler.core.models.failure_model import FailureModel
from labeler.core.models.gaussian_process import MIN_VARIANCE
from labeler.core.models.normal import compute_log_expected_improvement
from labeler.core.models.preferences import (
    INCONSISTENT_LIKELIHOOD,
    PreferenceModel,
    compute_win_probability_and_slope,
    fit_preferences,
)

# From this many comparisons on, a new incumbent is retested. Before, later challengers correct an error.
MIN_COMPARISONS_FOR_RETEST = 15
# Expected improvement's exploration margin, ξ.
EXPLORATION_MARGIN = 0.1
# The exponent of the failure model's probability of success.
SUCCESS_EXPONENT = 3.0
# The number of playoffs at the end of the budget, for consistent and for inconsistent comparisons.
PLAYOFF_COUNT = 1
INCONSISTENT_PLAYOFF_COUNT = 6
MAX_PLAYOFF_BUDGET_FRACTION = 0.2
# The number of best rows that a playoff pair is chosen from.
FINALIST_COUNT = 8


def fit_preference_model(problem: Problem) -> PreferenceModel:
    """Return the preference model for the comparisons of `problem`."""
    return fit_preferences(problem.space, problem.evidence.comparisons)


def fit_pairwise_failure_model(problem: Problem) -> FailureModel | None:
    """Return a model of the failed and infeasible rows, or None. A compared row counts as a success."""
    evidence = problem.evidence
    failed_rows = np.union1d(np.setdiff1d(evidence.failed, problem.feasible_rows), evidence.infeasible)
    if not len(failed_rows):
        return None
    return FailureModel(problem.space, problem.feasible_rows, failed_rows.astype(np.int64))


def has_single_comparison(problem: Problem, row: int) -> bool:
    """Return whether `row` has been compared exactly once.

    One wrong answer can rank a poor row first. A second comparison may then reveal the contradiction.
    """
    return sum(row in comparison[:2] for comparison in problem.evidence.comparisons) == 1


def predict_utility_differences(
    model: PreferenceModel, row: int, challengers: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and standard deviation of the improvement on `row` of a few compared `challengers`."""
    means, covariances = model.predict_joint(np.append(row, challengers).astype(np.int64))
    variances = covariances[0, 0] + covariances.diagonal()[1:] - 2 * covariances[0, 1:]
    return means[0] - means[1:], np.sqrt(np.maximum(variances, MIN_VARIANCE))


class PairwiseLogEI(GaussianAcquisition):
    """The logarithm of a row's expected improvement on the incumbent."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._model = problem.get_or_compute(fit_preference_model)
        self.features = self._model.features
        self.posterior = self._model.posterior

    @override
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        fantasy_model = self._model.with_fantasies(self.recent_pending_rows)
        # A comparison shows only a difference, so the deviations are those of the difference.
        gains, deviations = fantasy_model.predict_improvements(self._find_available_incumbent(), rows)
        values = compute_log_expected_improvement(gains - EXPLORATION_MARGIN, deviations)
        if failure_model := self.problem.get_or_compute(fit_pairwise_failure_model):
            return values + SUCCESS_EXPONENT * failure_model.compute_log_success_probability(rows)
        return values

    @override
    def select_query(self, rows: IntArray) -> Query:
        """Return a playoff if one is due, or else the incumbent's best new challenger.

        The challenger is one of `rows`, or a compared row that has not been paired with the incumbent.
        """
        if playoff := self._select_playoff():
            return playoff
        problem = self.problem
        incumbent = self._find_available_incumbent()
        top_rows = problem.ranking[:TOP_ROW_COUNT].tolist()
        compared_rows = [row for row in top_rows if problem.is_new_pair(row, incumbent)]
        if (
            compared_rows
            and len(problem.evidence.comparisons) >= MIN_COMPARISONS_FOR_RETEST
            and has_single_comparison(problem, incumbent)
        ):
            return Query(compared_rows[0], "A second test for a row that has won only once", incumbent)
        gains, deviations = predict_utility_differences(self._model, incumbent, np.array(compared_rows))
        compared_values = compute_log_expected_improvement(gains - EXPLORATION_MARGIN, deviations)
        values = np.append(self.evaluate_rows(rows), compared_values)
        challenger = int(np.append(rows, compared_rows)[np.argmax(values)])
        other_row = incumbent if challenger in compared_rows else None
        return Query(challenger, "The best row so far, and its most promising rival", other_row)

    def _find_available_incumbent(self) -> int:
        """Return the best row that is available, or the best row if none is."""
        ranking = self.problem.ranking
        return int(ranking[np.argmax(self.problem.is_available[ranking])])

    def _select_playoff(self) -> Query | None:
        """Return a comparison of two finalists if the budget is nearly spent, or else None.

        A new row that won so late could not be retested, so the end of the budget goes to the best rows.
        """
        problem = self.problem
        request = problem.request
        is_inconsistent = self._model.likelihood is INCONSISTENT_LIKELIHOOD
        playoff_count = INCONSISTENT_PLAYOFF_COUNT if is_inconsistent else PLAYOFF_COUNT
        remaining_budget = request.budget - request.spent_budget - len(problem.pending) // 2
        if not 0 < remaining_budget <= min(playoff_count, MAX_PLAYOFF_BUDGET_FRACTION * request.budget):
            return None
        finalists = problem.ranking[: min(FINALIST_COUNT, len(problem.feasible_rows))]
        all_pairs = zip(*np.triu_indices(len(finalists), 1), strict=True)
        pairs = np.array([pair for pair in all_pairs if problem.is_new_pair(*finalists[list(pair)].tolist())])
        if not len(pairs):
            return None
        best_pair = pairs[np.argmin(_compute_expected_best_scores(self._model, finalists, pairs))]
        row, other_row = finalists[best_pair].tolist()
        return Query(row, "A play-off between two of the leading rows", other_row)


class PairwiseInitialDesign(InitialDesign):
    """The initial design before any comparison: both rows of a pair avoid the rows that failed."""

    @override
    def select_query(self, rows: IntArray) -> Query:
        query = super().select_query(rows)
        other_rows = rows[rows != query.row]
        if not len(other_rows):
            return query
        space = self.problem.space
        distances = space.distances(space.points(other_rows), space.points(np.array([query.row]))[0])
        values = self.evaluate_rows(other_rows) + np.log(distances + 1e-3)
        return query._replace(other=int(other_rows[np.argmax(values)]))


def _compute_expected_best_scores(model: PreferenceModel, rows: IntArray, pairs: IntArray) -> FloatArray:
    """Return the expected best posterior mean of `rows` after comparing each of `pairs` (knowledge gradient).

    `pairs` holds indices into `rows`. Lower is better.
    """
    means, covariances = model.predict_joint(rows)
    first, second = pairs.T
    # The covariance of each row's score with each pair's difference.
    cross_covariances = covariances[:, second] - covariances[:, first]
    pair_indices = np.arange(len(pairs))
    variances = cross_covariances[second, pair_indices] - cross_covariances[first, pair_indices]
    probabilities, slopes = compute_win_probability_and_slope(
        means[second] - means[first], np.maximum(variances, MIN_VARIANCE), model.likelihood
    )
    win_terms = (means[:, np.newaxis] * probabilities + cross_covariances * slopes).min(axis=0)
    loss_terms = (means[:, np.newaxis] * (1 - probabilities) - cross_covariances * slopes).min(axis=0)
    # Often no single answer could change the incumbent. The last term then prefers the better pair.
    expected_scores: FloatArray = win_terms + loss_terms + 1e-3 * (means[first] + means[second])
    return expected_scores
