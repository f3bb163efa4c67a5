"""The metrics that evaluate a simulated study for each aim. All are in percent, and lower is better."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem
from labeler.core.arrays import FloatArray
from labeler.core.evidence import PickRequest
from labeler.core.goals import Goal
from labeler.core.threads import limit_blas_threads
from labeler.simulation.labelled_table import LabelledTable
from labeler.simulation.oracle import Oracle

# A metric that requires a model fit is evaluated at no more than this many label counts.
MAX_EVALUATION_COUNT = 10


class SimulationMetric(NamedTuple):
    """The names and descriptions of a metric."""

    json_key: str
    name: str
    scale_description: str
    """A sentence that explains the metric's values."""
    aim_description: str
    """A verb phrase for the aim that the metric evaluates."""


REGRET = SimulationMetric(
    "regret", "regret", "0% is the best row and 100% an average one.", "seeks the best row"
)
MISCLASSIFICATION_RATE = SimulationMetric(
    "wrong", "share of rows predicted wrongly", "A labelled row counts as right.", "learns classes"
)
RELATIVE_RMSE = SimulationMetric(
    "error", "relative error", "100% is no better than guessing the mean.", "learns a number"
)
MISS_RATE = SimulationMetric(
    "missed", "share of the wanted rows not found", "At 0% all have been found.", "finds rows"
)


def select_metric(goals: Sequence[Goal]) -> SimulationMetric:
    """Return the metric that evaluates a study of `goals`."""
    metrics_by_keyword = {"class": MISCLASSIFICATION_RATE, "learn": RELATIVE_RMSE, "find": MISS_RATE}
    return metrics_by_keyword.get(goals[0].keyword, REGRET)


def list_evaluation_label_counts(budget: int) -> list[int]:
    """Return the label counts, up to `budget`, at which a metric that needs a model is evaluated."""
    return sorted({-(-budget * step // MAX_EVALUATION_COUNT) for step in range(1, MAX_EVALUATION_COUNT + 1)})


def compute_running_minimum_percent(regrets: FloatArray, length: int) -> FloatArray:
    """Return the running minimum of `regrets` in percent, padded to `length` with its last value."""
    running_minimum: FloatArray = np.pad(
        np.minimum.accumulate(regrets), (0, length - len(regrets)), mode="edge"
    )
    return 100 * running_minimum


def compute_metric_curve(oracle: Oracle, budget: int) -> dict[int, float]:
    """Return the metric of the finished study in `oracle`, by label count up to `budget`."""
    table = oracle.table
    metric = select_metric(table.goals)
    if metric in (MISCLASSIFICATION_RATE, RELATIVE_RMSE):
        return {
            count: compute_prediction_error(build_problem(oracle, count), table, is_training_table=True)
            for count in list_evaluation_label_counts(budget)
        }
    if oracle.faults.noise:
        return {
            count: _compute_winner_regret(oracle, count) for count in list_evaluation_label_counts(budget)
        }
    rows = oracle.evaluated_rows
    if metric is MISS_RATE:
        fractions = 1 - np.cumsum(table.positive_mask[rows]) / table.positive_mask.sum()
    else:
        fractions = oracle.regrets[rows]
    return dict(enumerate(compute_running_minimum_percent(fractions, budget).tolist(), 1))


def build_problem(oracle: Oracle, label_count: int | None = None) -> Problem:
    """Return the study's problem after `label_count` runs of `oracle`, by default after all of them."""
    return Problem(
        resolve_aim(oracle.goals),
        oracle.table.space,
        oracle.build_evidence(label_count),
        PickRequest(oracle.seed),
    )


def compute_prediction_error(problem: Problem, table: LabelledTable, is_training_table: bool) -> float:
    """Return the prediction error on `table` in percent, averaged over its goals.

    If `is_training_table`, the labelled rows of `problem` use their answers instead of predictions.
    """
    with limit_blas_threads():
        predictions = problem.aim.predict(problem, table.space)
    goal_errors = []
    for goal, true_values, answers in zip(
        table.goals, table.outcomes.T, problem.evidence.outcomes.T, strict=True
    ):
        values = predictions[goal.name].value.copy()
        if is_training_table:
            values[problem.evidence.rows] = answers
        residuals = np.where(np.isnan(values), answers.mean(), values) - true_values
        relative_rmse = np.sqrt(np.mean(residuals**2)) / (true_values.std() or 1.0)
        goal_errors.append(np.mean(values != true_values) if goal.is_nominal else relative_rmse)
    return 100 * float(np.mean(goal_errors))


def compute_secondary_metrics(oracle: Oracle) -> dict[str, float]:
    """Return the percentage of crashed runs and, under noise, the calibration of the winner's estimates."""
    metrics: dict[str, float] = {}
    if oracle.faults.crash:
        metrics["crashed"] = 100 * float(oracle.crash_mask[oracle.evaluated_rows].mean())
    if oracle.faults.noise and select_metric(oracle.goals) is REGRET:
        metrics |= _compute_winner_bias_and_coverage(oracle, build_problem(oracle))
    return metrics


def _compute_winner_regret(oracle: Oracle, label_count: int) -> float:
    """Return the winner's true regret after `label_count` runs, in percent, or 100 without a winner."""
    ranking = build_problem(oracle, label_count).ranking
    return 100 * float(oracle.regrets[ranking[0]]) if len(ranking) else 100.0


def _compute_winner_bias_and_coverage(oracle: Oracle, problem: Problem) -> dict[str, float]:
    """Return the bias and the interval coverage of the winner's estimates, in percent.

    The bias is negative if the estimates are optimistic. A goal without a direction has no bias.
    """
    if not len(problem.feasible_rows):
        return {}
    winner = problem.ranking[0]
    estimates = problem.aim.estimate_outcomes(problem)
    index = int(np.argmax(problem.feasible_rows == winner))
    biases = []
    coverage = []
    for goal, true_value, scale in zip(
        oracle.goals, oracle.true_outcomes[winner], oracle.noise_scales, strict=True
    ):
        estimate = estimates.get(goal.name)
        if not estimate or estimate.low is None or estimate.high is None:
            continue
        if not np.isfinite(estimate.value[index]):
            continue
        coverage.append(estimate.low[index] <= true_value <= estimate.high[index])
        if goal.cost_sign:
            biases.append(goal.cost_sign * (estimate.value[index] - true_value) / (scale or 1.0))
    values_by_metric = {"bias": biases, "range_holds": coverage}
    return {name: 100 * float(np.mean(values)) for name, values in values_by_metric.items() if values}
