"""The acquisition function of the aim `best`: log expected improvement (LogEI)."""

from typing import override

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.aims.gaussian_acquisition import TOP_ROW_COUNT, GaussianAcquisition
from labeler.core.aims.incumbent import find_incumbent
from labeler.core.aims.surrogate import Surrogate, fit_failure_model
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Query
from labeler.core.models.normal import compute_log_expected_improvement
from labeler.core.scalarization import compute_costs
from labeler.core.space import compute_logistic

# Expected improvement's exploration margin, ξ, in standard deviations of the score.
EXPLORATION_MARGIN = 0.22
# The fraction of the noise variance that is a row's own effect, not error, so that a label can gain from it.
NUGGET_FRACTION = 0.45
# A goal's optimistic confidence bound lies this many standard deviations, κ, from its mean.
CONFIDENCE_BOUND_DEVIATIONS = 2.0
# The weight of the score's model in the geometric mean. The goals' models have the remaining weight.
SCORE_WEIGHT = 0.7

# With n labels, the posterior standard deviation is scaled by (26 / min(n, 50)) ** 0.7.
ANNEALING_PIVOT_LABEL_COUNT = 26
MAX_ANNEALING_LABEL_COUNT = 50
ANNEALING_EXPONENT = 0.7
# A background row that agrees with the labels counts as this fraction of a label in n.
BACKGROUND_LABEL_WEIGHT = 0.3
# An open space scales the deviation by this too, as it always has an unexplored corner.
OPEN_SPACE_DEVIATION_SCALE = 0.7

# A pending row is fantasized at its posterior mean plus this, which spreads a batch (kriging believer).
PENDING_FANTASY_SHIFT = 0.2
# A row in a failure region is fantasized too, or its uncertainty would attract picks indefinitely.
FAILURE_FANTASY_SHIFT = 0.7
# The exponent of the probability that a row is within the limits.
FEASIBILITY_EXPONENT = 1.4
# The exponent of the probability that a row is outside the failure regions.
SUCCESS_EXPONENT = 2.0
# LogEI is compressed below this, or a certain failure would beat the safe rows once they promise little.
LOG_EI_SOFT_FLOOR = -8.0

# From this many labels on, a leave-one-out error above the tolerance, a fraction of the variance, adds Gumbel
# noise with a scale of `GUMBEL_SCALE` times the excess.
MIN_LOO_LABEL_COUNT = 25
LOO_TOLERANCE = 0.7
GUMBEL_SCALE = 4.0

# Above this posterior standard deviation, the reason for a pick mentions the uncertainty.
LARGE_DEVIATION = 0.8


class LogEI(GaussianAcquisition):
    """The log expected improvement on the incumbent, weighted by the probability of feasibility."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        model = problem.get_or_compute(Surrogate)
        self._model = model
        self.features = model.features
        self.posterior = model.posterior

        failed_rows = np.arange(0)
        if failure_model := problem.get_or_compute(fit_failure_model):
            failed_rows = failure_model.failed_rows_in_region[-TOP_ROW_COUNT // 2 :]
        failed_points = model.features.encode_rows(failed_rows)
        self._posterior_with_failures = model.posterior.with_fantasies(failed_points, FAILURE_FANTASY_SHIFT)

        self._excess_loo_error = 0.0
        if len(model.rows) >= MIN_LOO_LABEL_COUNT and not model.known_goal_samples:
            self._excess_loo_error = float(np.clip(model.loo_error - LOO_TOLERANCE, 0.0, 1.0))

    @override
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        values = self._compute_log_ei(rows, self.recent_pending_rows)
        if failure_model := self.problem.get_or_compute(fit_failure_model):
            shortfalls = np.maximum(LOG_EI_SOFT_FLOOR - values, 0)
            values = np.maximum(values, LOG_EI_SOFT_FLOOR) - np.log1p(shortfalls)
            values += SUCCESS_EXPONENT * failure_model.compute_log_success_probability(rows)
        if not self._excess_loo_error:
            return values
        # A model fitted to noise always favors the same outliers. Sampling keeps it no worse than random.
        noise = self.problem.create_rng("luck", self.problem.question_index).gumbel(size=len(rows))
        return values + GUMBEL_SCALE * self._excess_loo_error * noise

    @override
    def select_query(self, rows: IntArray) -> Query:
        row = super().select_query(rows).row
        return Query(row, self._explain_pick(row), forecasts=self._model.predict_goals(row))

    def _compute_log_ei(self, rows: IntArray, pending_rows: IntArray) -> FloatArray:
        """Return the constrained LogEI of `rows`, with fantasized labels for `pending_rows`."""
        model = self._model
        is_open_space = self.problem.space.is_open
        all_rows = np.append(pending_rows, rows)
        pending_points = self.features.encode_rows(pending_rows)
        posterior = self._posterior_with_failures.with_fantasies(pending_points, PENDING_FANTASY_SHIFT)
        means, deviations = model.predict(all_rows, posterior)
        deviations = np.sqrt(deviations**2 + NUGGET_FRACTION * self.posterior.kernel.noise_variance)
        log_feasibility = model.compute_log_feasibility(all_rows, means, deviations)
        # A pending row that is probably feasible may become the incumbent.
        contender_indices = np.flatnonzero(log_feasibility[: len(pending_rows)] > np.log(0.5))

        deviations *= self._compute_annealing_factor()
        if is_open_space:
            deviations *= OPEN_SPACE_DEVIATION_SCALE
        distance_means, distance_deviations = self._predict_squared_distances(all_rows, means, deviations)
        best_distance = self._get_incumbent_value(model.distances**2, distance_means[contender_indices])
        log_ei = compute_log_expected_improvement(best_distance - distance_means, distance_deviations)

        # The score's model would have to predict outcomes that are known in advance.
        if not model.known_goal_samples:
            gains = self._get_incumbent_value(model.scores, means[0, contender_indices]) - means[0]
            # An open space has rows right beside the incumbent, whose gains are small but reliable.
            if not is_open_space:
                gains -= EXPLORATION_MARGIN
            score_log_ei = compute_log_expected_improvement(gains, deviations)
            log_ei = SCORE_WEIGHT * score_log_ei + (1 - SCORE_WEIGHT) * log_ei
        return (log_ei + FEASIBILITY_EXPONENT * log_feasibility)[len(pending_rows) :]

    def _compute_annealing_factor(self) -> float:
        """Return the multiplier of the posterior standard deviation, which falls as labels accumulate."""
        label_count = len(self._model.scores)
        background_count = len(self.posterior.inverse_cholesky) - label_count
        effective_count = label_count + BACKGROUND_LABEL_WEIGHT * background_count
        ratio = ANNEALING_PIVOT_LABEL_COUNT / min(effective_count, MAX_ANNEALING_LABEL_COUNT)
        return float(ratio**ANNEALING_EXPONENT)

    def _explain_pick(self, row: int) -> str:
        """Return the reason for picking `row`, as the user sees it."""
        problem = self.problem
        best_row = problem.ranking[0]
        cells, best_cells = problem.space.values[[row, best_row]]
        change_count = np.count_nonzero((cells != best_cells) & ~(np.isnan(cells) & np.isnan(best_cells)))
        is_incumbent = best_row in problem.feasible_rows and best_row == find_incumbent(problem)
        if change_count == 1 and len(problem.space.varying_columns) > 1 and is_incumbent:
            return "The best row so far, with one input changed"
        _, deviations = self.posterior.predict(self.features.encode_rows(np.array([row])))
        if deviations[0] > LARGE_DEVIATION:
            return "Little is known about rows like this one, and it could be good"
        return "Like the better rows so far, in the inputs that seem to matter"

    def _get_incumbent_value(self, label_values: FloatArray, pending_values: FloatArray) -> float:
        """Return the value to improve on: the lowest of the eligible `label_values` and `pending_values`.

        The result is at most the maximum of `label_values`, which is the default if no label is eligible.
        """
        values = np.append(label_values[self._model.eligible_mask], pending_values)
        return float(values.min(initial=label_values.max()))

    def _predict_squared_distances(
        self, rows: IntArray, means: FloatArray, deviations: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the squared distance to ideal of `rows` and its deviation, from the goals' predictions."""
        squared_sums = np.zeros(len(rows))
        variances = np.full(len(rows), 1e-12)
        total_weight = 0.0
        for goal_index, goal in enumerate(self._model.goals):
            if goal.keyword != "limit":
                mean, deviation = self._model.scales[goal_index]
                z_scores = (self._predict_costs(goal_index, rows, means, deviations) - mean) / deviation
                central_terms, optimistic_terms = goal.weight * compute_logistic(z_scores) ** 2
                squared_sums += central_terms
                variances += ((central_terms - optimistic_terms) / CONFIDENCE_BOUND_DEVIATIONS) ** 2
                total_weight += goal.weight
        total_weight = total_weight or 1.0
        return squared_sums / total_weight, np.sqrt(variances) / total_weight

    def _predict_costs(
        self, goal_index: int, rows: IntArray, means: FloatArray, deviations: FloatArray
    ) -> FloatArray:
        """Return the central and the optimistic costs of `rows` for `goal_index`, with shape (2, rows)."""
        goal = self._model.goals[goal_index]
        mean_cost, _ = self._model.scales[goal_index]
        costs = np.full((2, len(rows)), mean_cost)
        if warp := self._model.warps.get(goal_index):
            goal_means = means[self._model.output_index_by_goal[goal_index]]
            radii = CONFIDENCE_BOUND_DEVIATIONS * deviations
            best_extreme = np.inf if goal.keyword == "max" else -np.inf
            ideal_target = warp.transform_value(float(np.mean(goal.target or best_extreme)))
            optimistic_bounds = np.clip(ideal_target, goal_means - radii, goal_means + radii)
            costs = compute_costs(goal, warp.invert_targets(np.array([goal_means, optimistic_bounds])))
        known_outcomes = self._model.get_known_outcomes(goal_index, rows)
        return np.where(np.isnan(known_outcomes), costs, compute_costs(goal, known_outcomes))
