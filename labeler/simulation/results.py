"""Simulation results: means with confidence intervals, and significance tests between strategies."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.errors import LabelerError
from labeler.simulation.faults import NO_FAULTS, Troubles
from labeler.simulation.metrics import MISCLASSIFICATION_RATE, MISS_RATE, REGRET, SimulationMetric

CONFIDENCE = 0.95


class MeanEstimate(NamedTuple):
    """A mean over the repeats and its 95% confidence interval. One repeat gives no interval."""

    mean: float
    low: float | None
    high: float | None

    def to_dict(self) -> dict[str, Any]:
        return {"mean": self.mean, "low": self.low, "high": self.high}


class PairedDifference(NamedTuple):
    """The difference between two strategies at one budget, paired by seed."""

    budget: int
    better: str
    worse: str
    gap: MeanEstimate
    """The worse strategy's metric minus the better one's, with a Bonferroni-corrected interval."""
    real: bool
    """Whether the difference is statistically significant."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "budget": self.budget,
            "better": self.better,
            "worse": self.worse,
            "gap": self.gap.to_dict(),
            "real": self.real,
        }


@dataclass(frozen=True)
class Simulation:
    """The results of `simulate`. All values are of `metric`, in percent, and lower is better."""

    tables: tuple[str, ...]
    strategies: tuple[str, ...]
    budgets: tuple[int, ...]
    seeds: tuple[int, ...]
    holdout: bool
    batch: int
    curves: dict[tuple[str, int], FloatArray]
    """By strategy and budget: the metric, indexed by table, repeat and evaluation point."""
    label_counts: tuple[int, ...] = ()
    """The label count at each evaluation point of the largest budget."""
    metric: SimulationMetric = REGRET
    faults: Troubles = NO_FAULTS
    sides: dict[tuple[str, int], dict[str, float]] = field(default_factory=dict)
    """By strategy and budget: the secondary metrics `crashed`, `bias` and `range_holds`, where they apply."""

    def regret(self, strategy: str, budget: int | None = None, table: str | None = None) -> MeanEstimate:
        """Return `figure` for a search for the best row, and raise `LabelerError` for other aims."""
        if self.metric != REGRET:
            raise LabelerError(f"A study that {self.metric.aim_description} has no regret; use figure().")
        return self.figure(strategy, budget, table)

    def figure(self, strategy: str, budget: int | None = None, table: str | None = None) -> MeanEstimate:
        """Return the final metric of `strategy` at `budget`, by default the largest.

        The metric is that of `table`, or the mean over all tables if `table` is None.
        """
        final_values = self.curves[strategy, budget or self.budgets[-1]][:, :, -1]
        mean, low, high = estimate_mean(
            final_values.mean(axis=0) if table is None else final_values[self.tables.index(table)]
        )
        maximum = 100.0 if self.metric in (MISCLASSIFICATION_RATE, MISS_RATE) else np.inf
        return MeanEstimate(mean, low and max(low, 0.0), high and min(high, maximum))

    def compute_mean_curve(self, strategy: str) -> dict[int, float]:
        """Return the mean metric of `strategy` by label count, at the largest budget."""
        means = self.curves[strategy, self.budgets[-1]].mean(axis=(0, 1)).tolist()
        return dict(zip(self.label_counts, means, strict=True))

    def differences(self) -> list[PairedDifference]:
        """Return the seed-paired difference for each pair of strategies at each budget."""
        pair_count = len(self.strategies) * (len(self.strategies) - 1) // 2
        differences = []
        for budget in self.budgets:
            final_values = {
                name: self.curves[name, budget][:, :, -1].mean(axis=0) for name in self.strategies
            }
            for better, worse in combinations(
                sorted(final_values, key=lambda name: final_values[name].mean()), 2
            ):
                gap = estimate_mean(
                    final_values[worse] - final_values[better], 1 - (1 - CONFIDENCE) / pair_count
                )
                is_significant = gap.low is not None and gap.low > 0
                differences.append(PairedDifference(budget, better, worse, gap, is_significant))
        return differences

    def as_json(self) -> dict[str, Any]:
        """Return the settings and the results as a JSON-serializable dict."""
        return {
            "tables": list(self.tables),
            "seeds": list(self.seeds),
            "holdout": self.holdout,
            "batch": self.batch,
            **self.faults.to_dict(),
            "measure": self.metric.json_key,
            "results": [
                self._serialize_result(name, budget) for budget in self.budgets for name in self.strategies
            ],
            "differences": [difference.to_dict() for difference in self.differences()],
            "curves": {
                name: [
                    {"labels": label_count, self.metric.json_key: mean}
                    for label_count, mean in self.compute_mean_curve(name).items()
                ]
                for name in self.strategies
            },
        }

    def _serialize_result(self, strategy: str, budget: int) -> dict[str, Any]:
        """Return the results of `strategy` at `budget`, overall and by table."""
        runs = self.curves[strategy, budget][:, :, -1].tolist()
        return {
            "strategy": strategy,
            "budget": budget,
            self.metric.json_key: self.figure(strategy, budget).to_dict(),
            **self.sides.get((strategy, budget), {}),
            "tables": {
                table: self.figure(strategy, budget, table).to_dict() | {"runs": run_values}
                for table, run_values in zip(self.tables, runs, strict=True)
            },
        }


def estimate_mean(values: FloatArray, confidence: float = CONFIDENCE) -> MeanEstimate:
    """Return the mean of `values` with its Student's t interval at `confidence`."""
    from scipy.special import stdtrit

    mean = float(values.mean())
    count = len(values)
    if count < 2:
        return MeanEstimate(mean, None, None)
    half_width = float(stdtrit(count - 1, (1 + confidence) / 2) * values.std(ddof=1) / np.sqrt(count))
    return MeanEstimate(mean, mean - half_width, mean + half_width)
