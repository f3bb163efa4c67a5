"""Experiments that replay each strategy on each table, for each budget and seed."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from joblib import Parallel, delayed

from labeler.core.strategies import BUILT_IN_STRATEGIES, list_registered_strategies, resolve_strategy
from labeler.core.strategies.strategy import Strategy
from labeler.errors import LabelerError
from labeler.simulation.baselines import BASELINES, MarginSampling
from labeler.simulation.faults import CrashMode, Troubles
from labeler.simulation.labelled_table import LabelledTable, TableLike, load_tables
from labeler.simulation.metrics import (
    MISCLASSIFICATION_RATE,
    MISS_RATE,
    REGRET,
    RELATIVE_RMSE,
    SimulationMetric,
    select_metric,
)
from labeler.simulation.replays import ReplayResult, evaluate_strategy
from labeler.simulation.results import Simulation
from labeler.utils.formatting import ProgressCallback, discard_progress
from labeler.utils.option_names import format_option

DEFAULT_BUDGET = 50
MAX_BUDGET = 100_000
# The metrics that each option supports. Options that are not listed support only `REGRET`.
METRICS_BY_OPTION = {
    "holdout": (REGRET, MISCLASSIFICATION_RATE, RELATIVE_RMSE),
    "noise": (REGRET, RELATIVE_RMSE),
}

type Strategies = str | Strategy | Sequence[str | Strategy]


def simulate(
    tables: TableLike | Sequence[TableLike],
    strategies: Strategies | None = None,
    budgets: int | Sequence[int] = DEFAULT_BUDGET,
    *,
    repeats: int = 20,
    seed: int = 1,
    holdout: bool = False,
    batch: int = 1,
    noise: float = 0.0,
    crash: float = 0.0,
    crash_as: CrashMode = "failed",
    flaky: float = 0.0,
    one_goal: bool = False,
    workers: int | None = None,
    progress: ProgressCallback = discard_progress,
) -> Simulation:
    """Replay each strategy on each table, for each budget, with the seeds `seed`, `seed + 1` and so on.

    A table is a file or frame whose header marks its goals, or what `load_table` returns. `strategies`
    defaults to the built-in, installed and baseline strategies that support the tables' aim. `noise`, `crash`
    and `flaky` are percentages. `workers` defaults to all cores, and does not affect the results.
    """
    sorted_budgets = (budgets,) if isinstance(budgets, int) else tuple(sorted(set(budgets)))
    _check_counts(
        sorted_budgets, holdout, repeats=repeats, batch=batch, workers=1 if workers is None else workers
    )
    faults = Troubles(noise, crash, crash_as, flaky, one_goal)
    labelled_tables = load_tables(tables)
    seeds = tuple(range(seed, seed + repeats))
    metric = _select_common_metric(labelled_tables)
    _check_options(labelled_tables, metric, faults, holdout)
    strategies_by_name = _resolve_strategies(strategies, metric)
    configurations = list(product(strategies_by_name, sorted_budgets))
    jobs = [
        (table, strategies_by_name[name], budget, job_seed)
        for (name, budget), table, job_seed in product(configurations, labelled_tables, seeds)
    ]
    parallel = Parallel(min(workers, len(jobs)) if workers else -1, return_as="generator")
    results = parallel(delayed(evaluate_strategy)(*job, holdout, batch, faults) for job in jobs)
    runs_by_configuration: dict[tuple[str, int], list[ReplayResult]] = {key: [] for key in configurations}
    for job_index, result in enumerate(results):
        configuration = configurations[job_index // (len(labelled_tables) * repeats)]
        runs_by_configuration[configuration].append(result)
        progress("Simulating", (job_index + 1) / len(jobs))
    curves = {
        key: np.array([[*run.curve.values()] for run in runs]).reshape(len(labelled_tables), repeats, -1)
        for key, runs in runs_by_configuration.items()
    }
    return Simulation(
        tables=tuple(table.name for table in labelled_tables),
        strategies=tuple(strategies_by_name),
        budgets=sorted_budgets,
        seeds=seeds,
        holdout=holdout,
        batch=batch,
        curves=curves,
        label_counts=tuple(runs_by_configuration[configurations[-1]][0].curve),
        metric=metric,
        faults=faults,
        sides={key: _average_secondary_metrics(runs) for key, runs in runs_by_configuration.items()},
    )


def _average_secondary_metrics(runs: list[ReplayResult]) -> dict[str, float]:
    """Return the mean of each secondary metric over those of `runs` that report it."""
    names = dict.fromkeys(name for run in runs for name in run.secondary_metrics)
    return {
        name: float(np.mean([run.secondary_metrics[name] for run in runs if name in run.secondary_metrics]))
        for name in names
    }


def _resolve_strategies(strategies: Strategies | None, metric: SimulationMetric) -> dict[str, Strategy]:
    """Return the distinct `strategies` by name, or all that support `metric` if `strategies` is None."""
    if strategies is None:
        strategies = [
            name for name in (*list_registered_strategies(), *BASELINES) if _supports_metric(name, metric)
        ]
    entries = (
        strategies if isinstance(strategies, Iterable) and not isinstance(strategies, str) else [strategies]
    )
    strategies_by_name: dict[str, Strategy] = {}
    unique_entries = {entry if isinstance(entry, str) else id(entry): entry for entry in entries}
    for entry in unique_entries.values():
        strategy = resolve_strategy(entry, BASELINES)
        if isinstance(entry, str) and not _supports_metric(entry, metric):
            raise LabelerError(
                f"The strategy {entry} cannot serve a study that {metric.aim_description}; choose guided."
            )
        if strategies_by_name.setdefault(strategy.name, strategy) is not strategy:
            raise LabelerError(f"Two strategies are called {strategy.name!r}; give each a name of its own.")
    if not strategies_by_name:
        raise LabelerError("There is nothing to simulate: give at least one strategy.")
    return strategies_by_name


def _supports_metric(name: str, metric: SimulationMetric) -> bool:
    """Return whether the strategy `name` applies to studies that `metric` evaluates.

    Margin sampling needs classes, and a descent by poles needs an ordering of the rows.
    """
    if name == MarginSampling.name:
        return metric is MISCLASSIFICATION_RATE
    return name not in BUILT_IN_STRATEGIES or name == "guided" or metric in (REGRET, MISS_RATE)


def _select_common_metric(tables: list[LabelledTable]) -> SimulationMetric:
    """Return the metric of `tables`, raising `LabelerError` if they need different ones."""
    metric = select_metric(tables[0].goals)
    for table in tables:
        table_metric = select_metric(table.goals)
        if table_metric is not metric:
            raise LabelerError(
                f"A study of {tables[0].name} {metric.aim_description}, but one of {table.name} "
                f"{table_metric.aim_description}; simulate them apart."
            )
    return metric


def _check_options(
    tables: list[LabelledTable], metric: SimulationMetric, faults: Troubles, holdout: bool
) -> None:
    """Raise `LabelerError` if `faults` or `holdout` conflict with each other, `metric` or the goals."""
    flags = ["holdout", *faults.active_flags] if holdout else faults.active_flags
    for flag in flags:
        if metric not in METRICS_BY_OPTION.get(flag, (REGRET,)):
            raise LabelerError(
                f"A study that {metric.aim_description} is not simulated with {format_option(flag)}; "
                "leave it out."
            )
    if holdout and faults.active_flags and metric is REGRET:
        raise LabelerError(
            f"A holdout's check labels are always true; leave out {format_option('holdout')} or "
            f"{format_option(faults.active_flags[0])}."
        )
    categorical_goal_names = [goal.name for table in tables for goal in table.goals if goal.words]
    if categorical_goal_names and not faults.one_goal and (faults.noise or faults.crash_as == "penalty"):
        raise LabelerError(
            f"{categorical_goal_names[0]} is answered in steps, so it takes no noise or penalty; add "
            f"{format_option('one-goal', True)}."
        )


def _check_counts(budgets: tuple[int, ...], holdout: bool, **counts: int) -> None:
    """Raise `LabelerError` if one of `budgets` is out of range or one of `counts` is less than 1."""
    if not budgets:
        raise LabelerError("There is nothing to simulate: give at least one budget.")
    min_budget = 2 if holdout else 1
    for budget in budgets:
        if not min_budget <= budget <= MAX_BUDGET:
            raise LabelerError(
                f"Cannot simulate a budget of {budget}: give {min_budget} to {MAX_BUDGET:,} labels."
            )
    for name, count in counts.items():
        if count < 1:
            raise LabelerError(f"Cannot simulate with {format_option(name, count)}: give 1 or more.")
