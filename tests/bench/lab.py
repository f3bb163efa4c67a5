"""Stopping, limits, prediction intervals and background data: `python -m tests.bench.lab [PART...]`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.evidence import BackgroundData
from labeler.core.goals import Goal
from labeler.core.scalarization import compute_costs
from labeler.simulation import LabelledTable, load_table, replay
from tests.bench.benchmark_tables import TABLES_DIRECTORY, load_tables
from tests.bench.confidence_intervals import report_metrics
from tests.support.trials import get_trial_rows, make_problem, run_trials


def make_labelled_problem(table: LabelledTable, rows: np.ndarray) -> Problem:
    """Return the problem in which `rows` of `table` are labelled."""
    return make_problem(table.space, table.goals, [(row, table.outcomes[row]) for row in rows])


def find_stopping_point(table: LabelledTable, seed: int) -> tuple[float, float]:
    """Return the label count and the regret when `can_stop` is first true, or NaNs if not within 50."""
    rows = replay(table, "guided", 50, seed)
    for label_count in range(1, 51):
        problem = make_labelled_problem(table, rows[:label_count])
        if problem.aim.evaluate_stopping(problem).can_stop:
            return label_count, table.regrets[rows[:label_count]].min()
    return np.nan, np.nan


def report_stopping(directory: str | Path, seed_count: int) -> None:
    """Print how often and when stopping is advised, and how often the regret then exceeds 2%."""
    seeds = range(1, seed_count + 1)
    runs = np.array([find_stopping_point(table, seed) for table in load_tables(directory) for seed in seeds])
    label_counts, regrets = runs[~np.isnan(runs[:, 0])].T
    print(
        f"advised within 50 labels: {len(label_counts) / len(runs):.0%} of studies, "
        f"after {label_counts.mean():.0f} labels"
    )
    print(f"of those, with a regret over 2: {np.mean(regrets > 0.02):.0%}")


def measure_constrained_regret(table: LabelledTable, seed: int) -> list[float]:
    """Return the first goal's regret after 30 labels, where a limit on the second allows 15% of the rows.

    The regret is 0 for the best feasible row, and 1 for the mean of the feasible rows.
    """
    objective_costs = compute_costs(table.goals[0], table.outcomes[:, 0])
    constraint_costs = compute_costs(table.goals[1], table.outcomes[:, 1])
    upper_limit = float(np.quantile(constraint_costs, 0.15, method="lower"))
    is_feasible = constraint_costs <= upper_limit
    goals = Goal("main", "min"), Goal("side", "limit", at_most=upper_limit)
    outcomes = np.column_stack([objective_costs, constraint_costs])
    rows = replay(LabelledTable("", table.space, goals, outcomes), "guided", 30, seed)
    regrets = replace(table, goals=goals[:1], outcomes=objective_costs[:, np.newaxis]).regrets
    regrets = regrets - regrets[is_feasible].min()
    mean_regret = regrets[is_feasible].mean()
    return [regrets[rows[is_feasible[rows]]].min(initial=mean_regret) / (mean_regret or 1)]


def report_limits(directory: str | Path, seed_count: int) -> None:
    """Print the constrained regret on the tables with several goals."""
    tables = [table for table in load_tables(directory) if len(table.goals) > 1]
    title = "30 labels, where a limit allows 15% of the rows"
    report_metrics(title, tables, seed_count, measure_constrained_regret)


def measure_coverage(table: LabelledTable, seed: int) -> list[float]:
    """Return the coverage of the prediction intervals after 10 picks, 30 picks and 100 random labels."""
    picked_rows = replay(table, "guided", 30, seed)
    rng = np.random.default_rng(seed)
    test_table = table.select_rows(rng.choice(np.delete(np.arange(len(table.space)), picked_rows), 140))
    coverages = []
    for labelled_rows in picked_rows[:10], picked_rows, rng.choice(len(table.space), 100, replace=False):
        problem = make_labelled_problem(table, labelled_rows)
        predictions = problem.aim.predict(problem, test_table.space).values()
        is_covered = [
            (prediction.low <= true_values) & (true_values <= prediction.high)
            for prediction, true_values in zip(predictions, test_table.outcomes.T, strict=True)
        ]
        coverages.append(np.mean(is_covered))
    return coverages


def report_predictions(directory: str | Path, seed_count: int) -> None:
    """Print the coverage of the prediction intervals."""
    title = "ranges that hold: 10 and 30 picks, 100 random labels"
    report_metrics(title, load_tables(directory), seed_count, measure_coverage)


def measure_transfer_regrets(table_pair: tuple[LabelledTable, LabelledTable], seed: int) -> list[float]:
    """Return the regret on the first table after 15 labels, with three kinds of background data.

    These are none, 60 rows of the second table, and the same rows with their outcomes shuffled.
    """
    table, source_table = table_pair
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(source_table.space), 60, replace=False)
    true_background = BackgroundData(source_table.space.values[rows], source_table.outcomes[rows])
    shuffled_background = BackgroundData(true_background.values, source_table.outcomes[rng.permutation(rows)])
    regrets = []
    for background in None, true_background, shuffled_background:
        trials = run_trials(
            table.space, table.goals, table.outcomes.__getitem__, 15, seed, background=background
        )
        regrets.append(table.regrets[get_trial_rows(trials)].min())
    return regrets


def report_background(directory: str | Path, seed_count: int) -> None:
    """Print the regret for each electrophile of the Suzuki table, with each other one as background data."""
    suzuki_table = load_table(Path(directory) / "suzuki.csv")
    electrophile_codes = suzuki_table.space.values[:, 0]
    tables = [suzuki_table.select_rows(np.flatnonzero(electrophile_codes == code)) for code in range(4)]
    for number, table in enumerate(tables, 1):
        table_pairs = [(table, source_table) for source_table in tables if source_table is not table]
        title = f"electrophile {number}: no background, true, shuffled"
        report_metrics(title, table_pairs, seed_count, measure_transfer_regrets)


PARTS = {
    "stopping": report_stopping,
    "limits": report_limits,
    "predictions": report_predictions,
    "background": report_background,
}


def main() -> None:
    """Run the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--folder", default=TABLES_DIRECTORY)
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.folder, options.seeds)


if __name__ == "__main__":
    main()
