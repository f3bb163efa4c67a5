"""CPU time per question on large tables: `python -m tests.bench.pick_speed`."""

from time import process_time

import numpy as np

from labeler.core.evidence import PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.core.strategies import resolve_strategy
from labeler.core.strategies.harness import pick_batch
from labeler.simulation import LabelledTable
from labeler.utils.text_layout import format_columns

BUDGET = 50
# The numbers of rows, inputs and prior labels.
CASES = (
    (1000, 20, 0),
    (100_000, 20, 0),
    (1_000_000, 20, 0),
    (10_000, 1000, 0),
    (100_000, 20, 500),
    (100_000, 20, 5000),
)


def make_synthetic_table(row_count: int, input_count: int) -> LabelledTable:
    """Return a random table with two goals, whose first two inputs are categorical."""
    values = np.random.default_rng(0).random((input_count, row_count)).T
    values[:, :2] = np.floor(values[:, :2] * 6)
    costs = (values[:, 2] - 0.3) ** 2 + values[:, 3]
    yields = values[:, 4] * values[:, 5] + (values[:, 0] == 2)
    space = Space(values, np.arange(input_count) < 2)
    goals = Goal("cost", "min"), Goal("yield", "max")
    return LabelledTable("synthetic", space, goals, np.column_stack([costs, yields]))


def measure_pick_times(table: LabelledTable, strategy: str, prior_count: int) -> list[float]:
    """Return the CPU milliseconds of each of `BUDGET` picks, after `prior_count` prior labels."""
    rows = list(range(prior_count))
    state = None
    milliseconds = []
    for spent_budget in range(BUDGET):
        evidence = table.build_evidence(rows)
        start_time = process_time()
        request = PickRequest(1, BUDGET, spent_budget, state=state)
        [pick] = pick_batch(resolve_strategy(strategy), table.space, evidence, request)
        milliseconds.append(1000 * (process_time() - start_time))
        rows.append(pick.row)
        state = pick.state
    return milliseconds


def main() -> None:
    """Print the mean, 95th percentile and maximum time for each of `CASES` and each strategy."""
    lines = [["rows x inputs", "priors", "strategy", "mean ms", "95th percentile", "slowest"]]
    for row_count, input_count, prior_count in CASES:
        for strategy in ("guided", "sway3"):
            table = make_synthetic_table(row_count, input_count)
            milliseconds = measure_pick_times(table, strategy, prior_count)
            statistics = np.mean(milliseconds), np.percentile(milliseconds, 95), max(milliseconds)
            cells = [f"{statistic:.0f}" for statistic in statistics]
            lines.append([f"{row_count:,} x {input_count:,}", str(prior_count), strategy, *cells])
    print(*format_columns(lines), sep="\n")


if __name__ == "__main__":
    main()
