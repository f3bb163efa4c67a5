"""Batches, initial rows and forecasts: `python -m tests.bench.picking [PART...]`."""

import argparse

import numpy as np

from labeler.core.clustering import select_initial_rows
from labeler.core.evidence import PickRequest
from labeler.core.strategies.guided import GuidedDescent
from labeler.core.strategies.harness import pick_batch
from labeler.simulation import LabelledTable, replay
from tests.bench.benchmark_tables import TABLES_DIRECTORY, load_tables
from tests.bench.confidence_intervals import report_metrics


def measure_batch_regret(table: LabelledTable, seed: int, batch_size: int) -> list[float]:
    """Return the regret after 48 labels in batches of `batch_size`."""
    rows = replay(table, "guided", 48, seed, batch=batch_size)
    return [table.regrets[rows].min()]


def report_batches(tables: list[LabelledTable], seed_count: int) -> None:
    """Print the regret for each batch size."""
    for batch_size in (4, 8):
        title = f"48 labels in batches of {batch_size}"
        report_metrics(title, tables, seed_count, measure_batch_regret, batch_size)


def measure_initial_design(table: LabelledTable, seed: int, method: str | None) -> list[float]:
    """Return the regrets after 10, 20 and 30 labels, with 4 initial rows from `method` unless it is None."""
    initial_rows = tuple(select_initial_rows(table.space, method, 4, seed).tolist()) if method else ()
    rows = replay(table, "guided", 30, seed, initial_rows=initial_rows)
    return np.minimum.accumulate(table.regrets[rows])[9::10].tolist()


def report_initial_designs(tables: list[LabelledTable], seed_count: int) -> None:
    """Print the regrets for each method of selecting the initial rows."""
    for method in (None, "poles", "kmeans", "cure"):
        title = f"10, 20 and 30 labels, start {method}"
        report_metrics(title, tables, seed_count, measure_initial_design, method)


def measure_forecast_coverage(table: LabelledTable, seed: int) -> list[float]:
    """Return the fraction of the outcomes of 50 picks that are within their forecast intervals."""
    goal_names = [goal.name for goal in table.goals]
    rows = []
    state = None
    is_covered = []
    for spent_budget in range(50):
        request = PickRequest(seed, 50, spent_budget, state=state)
        [pick] = pick_batch(GuidedDescent(), table.space, table.build_evidence(rows), request)
        rows.append(pick.row)
        state = pick.state
        outcomes = dict(zip(goal_names, table.outcomes[pick.row], strict=True))
        for name, forecast in pick.forecasts.items():
            is_covered.append(forecast.low <= outcomes[name] <= forecast.high)
    return [np.mean(is_covered)]


def report_forecasts(tables: list[LabelledTable], seed_count: int) -> None:
    """Print the coverage of the forecast intervals."""
    report_metrics("outcomes within the forecast's range", tables, seed_count, measure_forecast_coverage)


PARTS = {"batches": report_batches, "starts": report_initial_designs, "forecasts": report_forecasts}


def main() -> None:
    """Run the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--folder", default=TABLES_DIRECTORY)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    tables = load_tables(options.folder)
    for part in options.parts:
        PARTS[part](tables, options.seeds)


if __name__ == "__main__":
    main()
