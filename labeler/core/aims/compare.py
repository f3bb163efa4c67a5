"""The aim `compare`: the best row, from pairwise comparisons (preferential Bayesian optimization)."""

from typing import ClassVar, override

import numpy as np

from labeler.core.aims.acquisition.pairwise import (
    PairwiseInitialDesign,
    PairwiseLogEI,
    fit_pairwise_failure_model,
    fit_preference_model,
    has_single_comparison,
    predict_utility_differences,
)
from labeler.core.aims.base import Acquisition, Aim, AimCaptions, Problem, StoppingAdvice
from labeler.core.aims.gaussian_acquisition import TOP_ROW_COUNT
from labeler.core.aims.incumbent import find_incumbent, get_allowed_mask
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.models.normal import compute_log_cdf
from labeler.core.models.preferences import CONSISTENT_LIKELIHOOD
from labeler.core.threads import limit_blas_threads

# The number of comparisons in the initial design.
INITIAL_PAIR_COUNT = 4
# The stopping rule does not trust the posterior with fewer comparisons than this.
MIN_COMPARISON_COUNT = 15
# A row is clearly better if it improves on the incumbent by this fraction of its lead over an average row.
MIN_IMPROVEMENT_FRACTION = 0.1
# The study can stop when the expected number of clearly better rows is within this fraction or this count.
MAX_BETTER_ROW_FRACTION = 0.0004
MAX_BETTER_ROW_COUNT = 0.1
# The number of uncompared rows that the stopping rule evaluates.
MAX_SAMPLE_SIZE = 1500


class CompareAim(Aim):
    """Finds the best row of a study that has no goals, by asking which of two rows is better."""

    goal_keywords: ClassVar[dict[str, str]] = {}
    arity = 2
    captions = AimCaptions(labelled_participle="compared", empty_ranking_message="No row has a label yet.")

    @override
    def compute_scores(self, problem: Problem) -> FloatArray:
        if not problem.evidence.comparisons:
            return np.zeros(len(problem.feasible_rows))
        model = problem.get_or_compute(fit_preference_model)
        means = model.mean_scores
        scores: FloatArray = (means - means.min()) / (np.ptp(means) or 1.0)
        return scores[np.isin(model.compared_rows, problem.feasible_rows)]

    @override
    def build_acquisition(self, problem: Problem) -> Acquisition | None:
        if problem.get_or_compute(fit_pairwise_failure_model):
            return PairwiseLogEI(problem) if len(problem.feasible_rows) else PairwiseInitialDesign(problem)
        return PairwiseLogEI(problem) if len(problem.evidence.comparisons) >= INITIAL_PAIR_COUNT else None

    @override
    def evaluate_stopping(self, problem: Problem) -> StoppingAdvice:
        """Return the advice on stopping, which does not depend on the order of the comparisons."""
        if not len(problem.feasible_rows):
            return StoppingAdvice()
        if _has_no_useful_comparison_left(problem):
            return StoppingAdvice(
                "No row that could win is left to compare, so you could stop.", can_stop=True
            )
        if len(problem.evidence.comparisons) < MIN_COMPARISON_COUNT:
            return StoppingAdvice(
                "It is too early to tell what is left to gain: more comparisons may still help."
            )
        if has_single_comparison(problem, find_incumbent(problem)):
            return StoppingAdvice("The leader has been compared only once: more comparisons may still help.")
        with limit_blas_threads():
            better_row_count = _estimate_better_row_count(problem)
        if better_row_count > max(MAX_BETTER_ROW_FRACTION * len(problem.space), MAX_BETTER_ROW_COUNT):
            return StoppingAdvice("A clearly better row may be left: more comparisons may still help.")
        return StoppingAdvice(
            "A clearly better row is unlikely to be left, so you could stop.", can_stop=True
        )


def _get_challengers(problem: Problem) -> IntArray:
    """Return the compared rows that are allowed, best first, without the incumbent."""
    rows = problem.ranking[: len(problem.feasible_rows)]
    return rows[get_allowed_mask(problem, rows)][1:]


def _has_no_useful_comparison_left(problem: Problem) -> bool:
    """Return whether no candidate is left, and no challenger remains to compare with the incumbent.

    If the comparisons are consistent, a challenger that has lost is ruled out by transitivity.
    """
    if problem.is_candidate.any():
        return False
    incumbent = find_incumbent(problem)
    challengers = _get_challengers(problem).tolist()
    if problem.get_or_compute(fit_preference_model).likelihood is CONSISTENT_LIKELIHOOD:
        allowed_rows = {incumbent, *challengers}
        losers = {
            comparison.worse
            for comparison in problem.evidence.comparisons
            if not comparison.tie and comparison.better in allowed_rows
        }
        challengers = [row for row in challengers if row not in losers]
    return not any(problem.is_new_pair(incumbent, row) for row in challengers)


def _estimate_better_row_count(problem: Problem) -> float:
    """Return the expected number of rows, compared or not, that are clearly better than the incumbent."""
    model = problem.get_or_compute(fit_preference_model)
    incumbent = find_incumbent(problem)
    rows, sample_weight = _sample_uncompared_rows(problem)
    gains, deviations = model.predict_improvements(incumbent, rows)
    challengers = _get_challengers(problem)[: TOP_ROW_COUNT - 1]
    challenger_gains, challenger_deviations = predict_utility_differences(model, incumbent, challengers)

    all_gains = np.append(gains, challenger_gains)
    mean_lead = -float(all_gains.sum()) / max(len(all_gains), 1)
    margin = MIN_IMPROVEMENT_FRACTION * max(mean_lead, 0.1)

    log_probabilities = compute_log_cdf((gains - margin) / deviations)
    if failure_model := problem.get_or_compute(fit_pairwise_failure_model):
        log_probabilities += failure_model.compute_log_success_probability(rows)
    uncompared_count = sample_weight * np.exp(log_probabilities).sum()
    compared_count = np.exp(compute_log_cdf((challenger_gains - margin) / challenger_deviations)).sum()
    return float(uncompared_count + compared_count)


def _sample_uncompared_rows(problem: Problem) -> tuple[IntArray, float]:
    """Return a fixed sample of the rows that were never compared, and how many rows each represents."""
    rows = np.flatnonzero(problem.is_candidate)
    if len(rows) <= MAX_SAMPLE_SIZE:
        return rows, 1.0
    return np.random.default_rng(0).choice(rows, MAX_SAMPLE_SIZE, replace=False), len(rows) / MAX_SAMPLE_SIZE
