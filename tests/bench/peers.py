"""Regret and time per question, against other optimizers in one run: `python -m tests.bench.peers`.

A peer that `make peers` has not installed is skipped.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from time import process_time
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from labeler.core.scalarization import compute_distance_to_ideal
from labeler.simulation import LabelledTable, replay
from labeler.simulation.metrics import compute_running_minimum_percent
from labeler.simulation.results import estimate_mean
from labeler.utils.text_layout import format_columns
from tests.bench.benchmark_tables import TABLES_DIRECTORY, is_small, load_tables, select_held_out
from tests.bench.confidence_intervals import format_interval
from tests.bench.peer_adapters import replay_baybe, replay_ezr, replay_optuna
from tests.bench.peer_process import call_peer, check_installed

LABEL_COUNTS = 10, 20, 30, 50
SLOW_PEER_BUDGET = 30
STRATEGIES = "guided", "sway3", "random"


class TableResult(NamedTuple):
    """One method's result on one table. `regrets` has a row per seed and a column per label."""

    regrets: np.ndarray
    milliseconds_per_question: float


# The results by method name and then by table name.
type Results = dict[str, dict[str, TableResult]]


def replay_strategy(strategy: str, table: LabelledTable, budget: int, seed: int) -> tuple:
    """Return the rows that labeler's `strategy` labels, and the CPU seconds."""
    start_time = process_time()
    rows = replay(table, strategy, budget, seed)
    return rows, process_time() - start_time


def replay_on_levels(peer: str, function: Callable, table: LabelledTable, budget: int, seed: int) -> tuple:
    """Return the rows that `peer` labels and the CPU seconds. Each cell is encoded as its dense rank."""
    columns = table.space.varying_columns
    levels = [np.unique(table.space.values[:, column], return_inverse=True)[1] for column in columns]

    def get_scores(rows: list[int]) -> list[float]:
        """Return the distance to ideal of each of `rows`, normalized over `rows`."""
        return compute_distance_to_ideal(table.goals, table.outcomes[rows]).tolist()

    categorical_mask = table.space.symbolic[columns]
    arguments = np.column_stack(levels), categorical_mask, budget, seed
    return call_peer(peer, function, *arguments, callback=get_scores)


def replay_on_values(table: LabelledTable, budget: int, seed: int) -> tuple:
    """Return the rows that ezr labels and the CPU seconds. ezr receives the cells' values."""
    directions = [goal.keyword for goal in table.goals]
    arguments = table.space.values, table.space.symbolic, table.outcomes, directions, budget, seed
    return call_peer("ezr", replay_ezr, *arguments)


PEERS = {
    "ezr": replay_on_values,
    "optuna-tpe": partial(replay_on_levels, "optuna", partial(replay_optuna, "TPESampler")),
    "optuna-gp": partial(replay_on_levels, "optuna", partial(replay_optuna, "GPSampler")),
    "baybe": partial(replay_on_levels, "baybe", replay_baybe),
}
SLOW_PEERS = ("optuna-gp", "baybe")


def measure_method(
    adapter: Callable, tables: Sequence[LabelledTable], budget: int, seed_count: int
) -> dict[str, TableResult]:
    """Return the result of `adapter(table, budget, seed)` over the seeds, by table name."""
    # A warm-up call keeps the imports out of the timings.
    adapter(tables[0], 12, 0)
    results = {}
    with threadpool_limits(1):
        for table in tables:
            runs = [adapter(table, budget, seed) for seed in range(1, seed_count + 1)]
            regrets = np.array(
                [compute_running_minimum_percent(table.regrets[rows], budget) for rows, _ in runs]
            )
            total_seconds = sum(seconds for _, seconds in runs)
            results[table.name] = TableResult(regrets, 1000 * total_seconds / (seed_count * budget))
    return results


def print_summary(title: str, results: Results, tables: Sequence[LabelledTable]) -> None:
    """Print the mean regrets and time of each method that has a result for all of `tables`."""
    lines = [[f"{title} ({len(tables)})", *map(str, LABEL_COUNTS), "ms a question", "seeds"]]
    for method, results_by_table in results.items():
        if not all(table.name in results_by_table for table in tables):
            continue
        regrets, milliseconds = zip(*(results_by_table[table.name] for table in tables), strict=True)
        mean_regrets = np.mean(regrets, axis=0)
        seed_count, budget = mean_regrets.shape
        cells = [
            format_interval(mean_regrets[:, label_count - 1]) if label_count <= budget else ""
            for label_count in LABEL_COUNTS
        ]
        lines.append([method, *cells, f"{np.mean(milliseconds):.2f}", str(seed_count)])
    print(*format_columns(lines), "", sep="\n", flush=True)


def print_final_regrets(results: Results, tables: Sequence[LabelledTable]) -> None:
    """Print each table's final regrets, and the methods that are significantly better than guided."""
    lines = [["With 50 labels", *results, "clearly better than guided"]]
    for table in tables:
        final_regrets = {method: results[method][table.name].regrets[:, -1] for method in results}
        better_methods = [
            method
            for method, regrets in final_regrets.items()
            if (estimate_mean(final_regrets["guided"] - regrets).low or 0) > 0
        ]
        cells = [f"{regrets.mean():.2f}" for regrets in final_regrets.values()]
        lines.append([table.name, *cells, " ".join(better_methods)])
    print(*format_columns(lines), "", sep="\n", flush=True)


def main() -> None:
    """Run the fast methods on all tables, then the slow peers on the small tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", default=TABLES_DIRECTORY)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--slow-seeds", type=int, default=2)
    options = parser.parse_args()
    tables = load_tables(options.folder)
    small_tables = [table for table in tables if is_small(table)]
    peers = {name: adapter for name, adapter in PEERS.items() if check_installed(name.partition("-")[0])}
    strategies = {name: partial(replay_strategy, name) for name in STRATEGIES}
    results = {
        name: measure_method(adapter, tables, LABEL_COUNTS[-1], options.seeds)
        for name, adapter in (strategies | peers).items()
        if name not in SLOW_PEERS
    }
    print_final_regrets(results, tables)
    print_summary("All tables", results, tables)
    print_summary("Held aside", results, select_held_out(tables))
    for name in SLOW_PEERS:
        if name in peers and small_tables and options.slow_seeds:
            results[name] = measure_method(peers[name], small_tables, SLOW_PEER_BUDGET, options.slow_seeds)
            print_summary("Small tables", results, small_tables)


if __name__ == "__main__":
    main()
