"""The surrogate model of the aim `best`: one Gaussian process for the score and for every goal."""

from functools import cached_property

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.aims.estimates import get_outcomes_for_ranking
from labeler.core.aims.incumbent import get_allowed_mask
from labeler.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from labeler.core.evidence import Forecast
from labeler.core.models.failure_model import FailureModel
from labeler.core.models.features import FeatureSet
from labeler.core.models.forecasts import compute_forecast
from labeler.core.models.gaussian_process import (
    Posterior,
    ReplicateStatistics,
    compute_posterior,
    fit_kernel_and_noise,
)
from labeler.core.models.goal_model import GoalMeasurements, compute_log_probability_within_limits
from labeler.core.models.transfer_learning import get_or_fit_source_task
from labeler.core.models.warp import RANK_WEIGHT, ArcsinhWarp, RankWarp
from labeler.core.scalarization import (
    compute_distance_ignoring_limits,
    compute_goal_scale,
    compute_penalty_mask,
    is_within_limits,
)

# With more labels than this, the model trains on the best, the latest, and an even sample of the rest.
MAX_TRAINING_SIZE = 128
# The number of rows sampled to estimate the scale of a goal that is known in advance.
KNOWN_OUTCOME_SAMPLE_SIZE = 2000
# Each goal's deviation is multiplied by this, since the logistic function saturates where the best rows are.
SCALE_INFLATION = 4.5
# The weight of the ranks in the targets for an open space. A search concentrates its rows around the
# incumbent, and their ranks would make a smooth outcome look rough.
OPEN_SPACE_RANK_WEIGHT = 0.15
# The same for a study with a limit, which confines the best rows to a narrow band that ranks spread out.
CONSTRAINED_RANK_WEIGHT = 0.9


def get_success_mask(problem: Problem) -> BoolArray:
    """Return a mask of the evidence's rows that have no penalty, or of all rows if every row has one.

    A penalty is a failure, whatever its magnitude.
    """
    is_success = ~compute_penalty_mask(problem.evidence.goals, problem.evidence.outcomes)
    return is_success if is_success.any() else ~is_success


def fit_failure_model(problem: Problem) -> FailureModel | None:
    """Return a model of the failed, infeasible and penalized rows of `problem`, or None if there are none."""
    evidence = problem.evidence
    is_success = problem.get_or_compute(get_success_mask)
    # A row that failed and then succeeded counts as both, which is evidence that failures are random.
    failed_rows = np.concatenate([evidence.failed, evidence.infeasible, evidence.rows[~is_success]])
    if not len(failed_rows):
        return None
    return FailureModel(problem.space, evidence.rows[is_success], failed_rows.astype(np.int64))


class Surrogate:
    """A multi-output Gaussian process. Output 0 is the score, and the measured goals follow."""

    def __init__(self, problem: Problem, sort_by_row: bool = False) -> None:
        """Fit the model to `problem`. With `sort_by_row`, the fit is independent of the labels' order."""
        evidence = problem.evidence
        self.goals = evidence.goals
        self._known_outcomes = evidence.known_outcomes

        indices = np.flatnonzero(problem.get_or_compute(get_success_mask))
        if sort_by_row:
            indices = indices[np.argsort(evidence.rows[indices])]
        allowed_mask = get_allowed_mask(problem, evidence.rows)
        indices = indices[_subsample_label_indices(problem.scores[indices], allowed_mask[indices])]
        self.label_indices = indices
        """The index of each of `rows` among the evidence's rows."""
        self.rows = evidence.rows[indices]
        outcomes = evidence.outcomes[indices]
        measurements = [
            GoalMeasurements.from_evidence(evidence, goal_index).select_rows(indices)
            for goal_index in range(len(self.goals))
        ]
        self.known_goal_samples = self._sample_known_outcomes_by_goal()

        ranked_scores = RankWarp(problem.scores[indices]).targets
        self.features = FeatureSet.from_rows(problem.space, self.rows, ranked_scores)
        points = self.features.encode_rows(self.rows)
        self.representation_weights = self.features.compute_density_weights(points)
        self.scales = [
            self._compute_scale(goal_index, values) for goal_index, values in enumerate(outcomes.T)
        ]

        self._rank_weight = self._select_rank_weight(problem.space.is_open)
        self.warps = {
            goal_index: goal_measurements.fit_warp(self._rank_weight)
            for goal_index, goal_measurements in enumerate(measurements)
            if not np.isnan(goal_measurements.means).all()
        }
        self.output_index_by_goal = {
            goal_index: output_index for output_index, goal_index in enumerate(self.warps, start=1)
        }
        self._replicates = self._average_replicates(measurements)
        score_targets = self._warp_distances(
            compute_distance_ignoring_limits(self.goals, outcomes.T, self.scales)
        )
        targets = np.array([score_targets, *(warp.targets for warp in self.warps.values())])

        self.posterior = self._fit_posterior(points, targets)
        if source_task := get_or_fit_source_task(problem.space, evidence):
            source_outputs = [0, *(goal_index + 1 for goal_index in self.warps)]
            transfer_posterior = source_task.compute_transfer_posterior(
                self.posterior, self.rows, targets, source_outputs
            )
            if transfer_posterior:
                self.features = source_task.features
                self.posterior = transfer_posterior

        self.outcomes = get_outcomes_for_ranking(problem)[indices]
        self.allowed_mask = allowed_mask[indices]
        """A mask of the `rows` that the request allows."""
        self.eligible_mask = self.allowed_mask & is_within_limits(self.goals, self.outcomes)
        """A mask of the `rows` that can be the incumbent: allowed, and measured within the limits."""
        self.distances = compute_distance_ignoring_limits(self.goals, self.outcomes.T, self.scales)
        noise_variances = self.posterior.row_measurement_variances
        self.scores = score_targets - noise_variances * self.posterior.weights[0, : len(noise_variances)]
        """The posterior mean of the noise-free score of each of `rows`, in the units of output 0."""
        self.variances = np.maximum(noise_variances - noise_variances**2 * self.posterior.loo_precisions, 0.0)
        """The posterior variance of each of `scores`."""

    def predict(self, rows: IntArray, posterior: Posterior | None = None) -> tuple[FloatArray, FloatArray]:
        """Return the means for `rows`, with shape (outputs, rows), and the standard deviations."""
        return (posterior or self.posterior).predict(self.features.encode_rows(rows))

    def get_known_outcomes(self, goal_index: int, rows: IntArray) -> FloatArray:
        """Return the outcomes of `rows` for `goal_index` that are known in advance, and NaN elsewhere."""
        if self._known_outcomes is None:
            return np.full(len(rows), np.nan)
        known_outcomes: FloatArray = self._known_outcomes[rows, goal_index]
        return known_outcomes

    def compute_log_feasibility(
        self, rows: IntArray, means: FloatArray, deviations: FloatArray
    ) -> FloatArray:
        """Return the log probability that each of `rows` is within the limits on its unknown outcomes."""
        log_feasibility = np.zeros(len(rows))
        for goal_index, warp in self.warps.items():
            goal_means = means[self.output_index_by_goal[goal_index]]
            log_probabilities = compute_log_probability_within_limits(
                self.goals[goal_index], warp, goal_means, deviations
            )
            log_feasibility += np.isnan(self.get_known_outcomes(goal_index, rows)) * log_probabilities
        return log_feasibility

    def predict_goals(self, row: int) -> dict[str, Forecast]:
        """Return the forecasts for `row` by goal name, without the outcomes that are known in advance."""
        rows = np.array([row])
        means, deviations = self.predict(rows)
        forecasts = {}
        for goal_index, warp in self.warps.items():
            goal = self.goals[goal_index]
            output_index = self.output_index_by_goal[goal_index]
            mean = means[output_index, 0]
            forecast = compute_forecast(goal, warp, self.posterior, output_index, mean, deviations)
            if forecast and np.isnan(self.get_known_outcomes(goal_index, rows)[0]):
                forecasts[goal.name] = forecast
        return forecasts

    @cached_property
    def loo_error(self) -> float:
        """The leave-one-out mean squared error, as a fraction of the labels' variance."""
        return float(np.mean(self.posterior.loo_residuals**2))

    def _sample_known_outcomes_by_goal(self) -> dict[int, FloatArray]:
        """Return a sample of the values of each goal known in advance for most rows, by goal index."""
        if self._known_outcomes is None:
            return {}
        rows = np.random.default_rng(0).integers(len(self._known_outcomes), size=KNOWN_OUTCOME_SAMPLE_SIZE)
        return {
            goal_index: values
            for goal_index, values in enumerate(self._known_outcomes[rows].T)
            if np.isnan(values).mean() < 0.5
        }

    def _compute_scale(self, goal_index: int, values: FloatArray) -> tuple[float, float]:
        """Return the mean and the inflated deviation of the costs of `goal_index`, given label `values`."""
        goal = self.goals[goal_index]
        if goal_index in self.known_goal_samples:
            mean, deviation = compute_goal_scale(goal, self.known_goal_samples[goal_index])
        else:
            # Labels concentrate in good regions, so those that represent more of the table weigh more.
            mean, deviation = compute_goal_scale(goal, values, np.sqrt(self.representation_weights))
        return mean, deviation * SCALE_INFLATION

    def _select_rank_weight(self, is_open_space: bool) -> float:
        """Return the weight of the ranks in the warped targets."""
        if is_open_space:
            return OPEN_SPACE_RANK_WEIGHT
        has_measured_limit = any(
            goal.has_limits and goal_index not in self.known_goal_samples
            for goal_index, goal in enumerate(self.goals)
        )
        return CONSTRAINED_RANK_WEIGHT if has_measured_limit else RANK_WEIGHT

    def _average_replicates(self, measurements: list[GoalMeasurements]) -> ReplicateStatistics | None:
        """Return the replicate statistics of `measurements`, averaged over the noisy goals, if there are any.

        The outputs share one kernel, and therefore one noise variance.
        """
        noisy_warps = {index: warp for index, warp in self.warps.items() if isinstance(warp, ArcsinhWarp)}
        if not noisy_warps:
            return None
        statistics = [warp.replicate_statistics for warp in noisy_warps.values()]
        sum_of_squares, degrees_of_freedom = np.mean(statistics, axis=0).tolist()
        counts = np.mean([measurements[index].counts for index in noisy_warps], axis=0)
        return ReplicateStatistics(counts, sum_of_squares, degrees_of_freedom)

    def _warp_distances(self, distances: FloatArray) -> FloatArray:
        """Return the training targets of output 0 for `distances` to the ideal point."""
        objective_indices = [index for index in self.warps if self.goals[index].keyword != "limit"]
        if not any(isinstance(self.warps[index], ArcsinhWarp) for index in objective_indices):
            return RankWarp(distances, None, self._rank_weight).targets
        if len(objective_indices) == 1:
            goal_index = objective_indices[0]
            if sign := self.goals[goal_index].cost_sign:
                return sign * np.nan_to_num(self.warps[goal_index].targets)
        return ArcsinhWarp(distances, np.ones(len(distances)), np.zeros(len(distances))).targets

    def _fit_posterior(self, points: Float32Array, targets: FloatArray) -> Posterior:
        """Return the posterior given `targets` at `points`.

        The hyperparameters are fitted to the outputs that have no missing value and are not known in advance.
        """
        training_outputs = [
            output_index
            for goal_index, output_index in self.output_index_by_goal.items()
            if goal_index not in self.known_goal_samples and not np.isnan(targets[output_index]).any()
        ]
        if not self.known_goal_samples or not training_outputs:
            training_outputs = [0, *training_outputs]
        is_smooth = self.features.space.is_open
        kernel, noise_variance = fit_kernel_and_noise(
            self.features.categorical_mask, points, targets[training_outputs], self._replicates, is_smooth
        )
        replicate_counts = self._replicates.counts if self._replicates else 1.0
        return compute_posterior(kernel, points, targets, noise_variance, replicate_counts)


def _subsample_label_indices(scores: FloatArray, allowed_mask: BoolArray) -> IntArray:
    """Return the indices of the labels to train on, including the best `scores` within `allowed_mask`."""
    all_indices = np.arange(len(scores))
    if len(scores) <= MAX_TRAINING_SIZE:
        return all_indices
    order = np.lexsort((scores, ~allowed_mask))
    quarter_size = MAX_TRAINING_SIZE // 4
    priority_indices = np.union1d(order[:quarter_size], all_indices[-quarter_size:])
    other_indices = order[~np.isin(order, priority_indices)]
    positions = np.linspace(0, len(other_indices) - 1, MAX_TRAINING_SIZE - len(priority_indices))
    return np.union1d(priority_indices, other_indices[positions.astype(np.int64)])
