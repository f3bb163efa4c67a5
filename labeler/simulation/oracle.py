"""The simulated labeller, which answers from a labelled table and records what the study has received."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import Evidence, compute_backoff_label_count
from labeler.core.goals import Goal
from labeler.core.scalarization import compute_costs
from labeler.simulation.faults import NO_FAULTS, Troubles, sample_crash_mask
from labeler.simulation.labelled_table import LabelledTable

PENALTY_VALUE = 2147483647.0
# Keys of the independent random streams.
CRASH_STREAM, NOISE_STREAM, FLAKY_STREAM = range(3)


class Oracle:
    """A labeller that answers from `table`, with `faults` injected.

    The result of a row's nth attempt depends only on `seed`, so all strategies get the same random draws.
    """

    def __init__(self, table: LabelledTable, seed: int, faults: Troubles = NO_FAULTS) -> None:
        self.table = table
        self.seed = seed
        self.faults = faults
        goals = (Goal("regret", "min"),) if faults.one_goal else table.goals
        if faults.noise:
            goals = tuple(replace(goal, is_noisy=goal.keyword != "learn") for goal in goals)
        self.goals = goals
        self.true_outcomes = 100 * table.regrets[:, np.newaxis] if faults.one_goal else table.outcomes
        self.crash_mask = sample_crash_mask(table.space, faults.crash / 100, self._create_rng(CRASH_STREAM))
        self.evaluated_rows: list[int] = []
        """The row of each run that counts against the budget: all but the flaky ones."""
        self.label_count = 0
        """The number of labels that a study would count, which excludes failed runs."""
        self._measurements = np.empty((0, len(goals)))
        self._failures: list[tuple[int, int]] = []
        """For each failed run, the smallest run count whose evidence includes it, and its row."""
        self._attempt_counts = Counter[int]()
        self._retry_label_counts: dict[int, int] = {}
        """For each failed row, the label count at which its backoff ends."""

    @cached_property
    def noise_scales(self) -> FloatArray:
        """The unit of noise for each goal: the gap between its best and mean values."""
        return np.array(
            [
                _compute_noise_scale(goal, values)
                for goal, values in zip(self.goals, self.true_outcomes.T, strict=True)
            ]
        )

    @cached_property
    def regrets(self) -> FloatArray:
        """Each row's regret. With crashes, it is relative to the rows that do not crash, and at most 1."""
        regrets = self.table.regrets
        if not self.crash_mask.any():
            return regrets
        gaps = regrets - regrets[~self.crash_mask].min()
        return np.where(
            self.crash_mask, 1.0, np.clip(gaps / (gaps[~self.crash_mask].mean() or 1.0), 0.0, 1.0)
        )

    @property
    def deferred_rows(self) -> tuple[int, ...]:
        """The failed rows that are still in backoff, earliest failure first."""
        return tuple(
            row
            for row, retry_label_count in self._retry_label_counts.items()
            if self.label_count < retry_label_count
        )

    def evaluate_row(self, row: int) -> None:
        """Simulate one run of `row`, and record its measurement or its failure."""
        self._attempt_counts[row] += 1
        flaky = self.faults.flaky
        if flaky and self._create_rng(FLAKY_STREAM, row, self._attempt_counts[row]).random() < flaky / 100:
            self._record_failure(row, len(self.evaluated_rows) + 1)
            return
        self.evaluated_rows.append(row)
        self._measurements = np.vstack([self._measurements, self._measure_row(row)])
        if self.crash_mask[row] and self.faults.crash_as == "failed":
            self._record_failure(row, len(self.evaluated_rows))
        else:
            self.label_count += 1
            self._retry_label_counts.pop(row, None)

    def build_evidence(self, run_count: int | None = None) -> Evidence:
        """Return the study's evidence after `run_count` runs, by default after all of them."""
        rows = np.array(self.evaluated_rows[:run_count], dtype=np.int64)
        measurements = self._measurements[:run_count]
        is_measured = ~np.isnan(measurements[:, 0])
        return replace(
            _aggregate_replicates(self.goals, rows[is_measured], measurements[is_measured]),
            infeasible=rows[~is_measured & (self.faults.crash_as == "infeasible")],
            failed=np.array(
                [
                    row
                    for failure_run_count, row in self._failures
                    if run_count is None or failure_run_count <= run_count
                ],
                dtype=np.int64,
            ),
        )

    def _measure_row(self, row: int) -> FloatArray:
        """Return the outcomes of `row` with any noise added, or a penalty or NaN if it crashes."""
        if self.crash_mask[row]:
            penalties = np.array([_get_penalty(goal) for goal in self.goals])
            return penalties if self.faults.crash_as == "penalty" else np.full(len(penalties), np.nan)
        true_values: FloatArray = self.true_outcomes[row]
        if not self.faults.noise:
            return true_values
        rng = self._create_rng(NOISE_STREAM, row, self._attempt_counts[row])
        return rng.normal(true_values, self.faults.noise / 100 * self.noise_scales)

    def _record_failure(self, row: int, failure_run_count: int) -> None:
        """Record that `row` failed at `failure_run_count`, and restart its backoff."""
        self._failures.append((failure_run_count, row))
        self._retry_label_counts.pop(row, None)
        failure_count = sum(row == failed_row for _, failed_row in self._failures)
        self._retry_label_counts[row] = self.label_count + compute_backoff_label_count(failure_count)

    def _create_rng(self, *stream_key: int) -> np.random.Generator:
        """Return a generator determined by the seed, the table size and `stream_key`."""
        return np.random.default_rng([self.seed % 2**64, len(self.table.space), *stream_key])


def _compute_noise_scale(goal: Goal, values: FloatArray) -> float:
    """Return the gap between the best and mean `values`.

    For a `learn` or `limit` goal, return their standard deviation instead.
    """
    if goal.keyword in ("learn", "limit"):
        return float(values.std())
    costs = compute_costs(goal, values)
    return float(costs.mean() - costs.min())


def _get_penalty(goal: Goal) -> float:
    """Return `PENALTY_VALUE` with the sign that is worst for `goal`."""
    higher_is_better = goal.keyword == "max" or (goal.keyword == "limit" and goal.at_most is None)
    return -PENALTY_VALUE if higher_is_better else PENALTY_VALUE


def _aggregate_replicates(goals: tuple[Goal, ...], rows: IntArray, measurements: FloatArray) -> Evidence:
    """Return evidence with each of `rows` once, in order of first measurement.

    Replicates are reduced to their mean, count and sum of squared deviations.
    """
    distinct_rows, first_indices, inverse_indices = np.unique(rows, return_index=True, return_inverse=True)
    if len(distinct_rows) == len(rows):
        return Evidence(goals, rows, measurements)
    counts, means, squares = np.zeros((3, len(distinct_rows), len(goals)))
    np.add.at(counts, inverse_indices, 1.0)
    np.add.at(means, inverse_indices, measurements)
    means /= counts
    np.add.at(squares, inverse_indices, (measurements - means[inverse_indices]) ** 2)
    order = np.argsort(first_indices)
    return Evidence(goals, distinct_rows[order], means[order], counts=counts[order], squares=squares[order])
