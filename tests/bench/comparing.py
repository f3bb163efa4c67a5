"""Regret and speed of pairwise comparison studies: `python -m tests.bench.comparing [PART...]`."""

import argparse
from collections.abc import Callable, Sequence
from time import process_time
from typing import Literal

import numpy as np

from labeler.core.aims import score_labelled_rows
from labeler.core.evidence import Evidence, PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.core.strategies import BUILT_IN_STRATEGIES, resolve_strategy
from labeler.core.strategies.harness import pick_batch
from labeler.core.strategies.strategy import Context
from labeler.simulation import LabelledTable, Troubles
from labeler.simulation.oracle import Oracle
from tests.bench.benchmark_tables import TABLES_DIRECTORY, load_tables, select_held_out
from tests.bench.confidence_intervals import report_metrics
from tests.support.comparisons import (
    ComparisonOracle,
    make_comparison_evidence,
    make_comparison_oracle,
    replay_comparisons,
    replay_crashes,
)

COMPARISON_COUNT = 30
# The probabilities with which the oracle reverses an answer.
ERROR_RATES = 0, 0.1


def report_guided_regret(tables: Sequence[LabelledTable], seed_count: int) -> None:
    """Print the regret of the guided strategy's winner."""
    title = "guided: true answers, 1 in 10 reversed"
    report_metrics(title, tables, seed_count, compute_regrets, run_strategy, "guided")


def report_baseline_regret(tables: Sequence[LabelledTable], seed_count: int) -> None:
    """Print the regret of the other strategies' winners, and of two elimination tournaments' winners."""
    for strategy in [*BUILT_IN_STRATEGIES][1:]:
        title = f"{strategy}: true answers, 1 in 10 reversed"
        report_metrics(title, tables, seed_count, compute_regrets, run_strategy, strategy)
    for title, has_rounds in ("knock-out, winner stays on", False), ("knock-out in rounds", True):
        report_metrics(
            f"{title}: the same", tables, 10 * seed_count, compute_regrets, run_tournament, has_rounds
        )


def compute_regrets(
    table: LabelledTable, seed: int, select_winner: Callable[..., int], option: str | bool
) -> list[float]:
    """Return the regret of `select_winner(table, seed, oracle, option)` at each of `ERROR_RATES`."""
    oracles = [make_comparison_oracle(table, seed, error_rate) for error_rate in ERROR_RATES]
    return [table.regrets[select_winner(table, seed, oracle, option)] for oracle in oracles]


def run_strategy(table: LabelledTable, seed: int, oracle: ComparisonOracle, strategy: str) -> int:
    """Return the winning row after `COMPARISON_COUNT` comparisons that `strategy` picks."""
    return find_winner(table, replay_comparisons(table, strategy, COMPARISON_COUNT, seed, oracle))


def find_winner(table: LabelledTable, evidence: Evidence) -> int:
    """Return the row with the best score under `evidence`."""
    rows, scores = score_labelled_rows(table.space, evidence)
    return rows[scores.argmin()]


def run_tournament(table: LabelledTable, seed: int, oracle: ComparisonOracle, has_rounds: bool) -> int:
    """Return the winner of a single-elimination tournament among random rows.

    Without `has_rounds`, the winner of each comparison is also in the next one.
    """
    rows = np.random.default_rng(seed).choice(len(table.space), COMPARISON_COUNT + 1, replace=False).tolist()
    while len(rows) > 1:
        winner = oracle(rows.pop(), rows.pop()).better
        rows.insert(0 if has_rounds else len(rows), winner)
    return rows[0]


def report_stopping(tables: Sequence[LabelledTable], seed_count: int) -> None:
    """Print how often and when stopping is advised, and the regret at that point."""
    seeds = range(1, seed_count + 1)
    for error_rate in ERROR_RATES:
        runs = [find_stopping_point(table, seed, error_rate) for table in tables for seed in seeds]
        if not any(runs):
            print(f"{error_rate:.0%} reversed: advised in none of {len(runs)}")
            continue
        comparison_counts, regrets = np.array([run for run in runs if run]).T
        print(
            f"{error_rate:.0%} reversed: advised in {len(regrets)} of {len(runs)}, "
            f"after {comparison_counts.mean():.0f}; regret {regrets.mean():.1%}, "
            f"over 2% in {np.sum(regrets > 0.02)}, over 5% in {np.sum(regrets > 0.05)}"
        )


def find_stopping_point(table: LabelledTable, seed: int, error_rate: float) -> tuple[int, float] | None:
    """Return the comparison count and the regret when `can_stop` is first true, or None if not within 50."""
    oracle = make_comparison_oracle(table, seed, error_rate)
    comparisons = replay_comparisons(table, "guided", 50, seed, oracle).comparisons
    for count in range(1, len(comparisons) + 1):
        context = Context(table.space, make_comparison_evidence(comparisons[:count]), PickRequest(seed))
        if context.aim.evaluate_stopping(context).can_stop:
            return count, table.regrets[context.ranking[0]]
    return None


def measure_crashes(
    table: LabelledTable, seed: int, failure_field: Literal["failed", "infeasible"]
) -> list[float]:
    """Return the winner's regret and the fraction of questions with a crash, when 40% of the rows crash."""
    oracle = Oracle(table, seed, Troubles(crash=40))
    evidence, asked_pairs = replay_crashes(table, oracle.crash_mask, failure_field, COMPARISON_COUNT, seed)
    regret = oracle.regrets[find_winner(table, evidence)] if evidence.comparisons else 1.0
    return [regret, oracle.crash_mask[asked_pairs].any(axis=1).mean()]


def report_crashes(tables: Sequence[LabelledTable], seed_count: int) -> None:
    """Print the metrics of `measure_crashes`, with crashes recorded as failed and as infeasible."""
    for failure_field in ("failed", "infeasible"):
        title = f"{failure_field}: regret, questions with a crash"
        report_metrics(title, tables, seed_count, measure_crashes, failure_field)


def report_speed(_tables: Sequence[LabelledTable], _seed_count: int) -> None:
    """Print the time of a question after 100 and 2,000 comparisons, each with the previous winner."""
    for row_count, input_count in ((2500, 3), (10_000, 20), (100_000, 20)):
        values = np.random.default_rng(0).random((row_count, input_count))
        space = Space(values, np.zeros(input_count, dtype=bool))
        outcomes = values[:, :3].sum(axis=1, keepdims=True)
        table = LabelledTable("synthetic", space, (Goal("y", "min"),), outcomes)
        for error_rate in ERROR_RATES:
            oracle = make_comparison_oracle(table, 1, error_rate)
            comparisons = []
            winner = 0
            for row in range(1, 2001):
                comparisons.append(oracle(winner, row))
                winner = comparisons[-1].better
            early_milliseconds = measure_question_time(space, make_comparison_evidence(comparisons[:100]))
            late_milliseconds = measure_question_time(space, make_comparison_evidence(comparisons))
            print(
                f"{row_count:,} x {input_count}, {error_rate:.0%} reversed: "
                f"{early_milliseconds:.0f} ms at 100, {late_milliseconds:.0f} ms at 2,000"
            )


def measure_question_time(space: Space, evidence: Evidence) -> float:
    """Return the median CPU milliseconds of a pick together with the scores and the stopping advice."""
    state = None
    seconds = []
    for _ in range(9):
        start_time = process_time()
        request = PickRequest(1, 5000, len(evidence.comparisons), state=state)
        state = pick_batch(resolve_strategy("guided"), space, evidence, request)[0].state
        context = Context(space, evidence, request)
        context.aim.evaluate_stopping(context)
        seconds.append(process_time() - start_time)
    return 1000 * np.median(seconds)


PARTS = {
    "winners": report_guided_regret,
    "rivals": report_baseline_regret,
    "stopping": report_stopping,
    "crashes": report_crashes,
    "speed": report_speed,
}


def main() -> None:
    """Run the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--folder", default=TABLES_DIRECTORY)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--held-aside", action="store_true", help="only the tables that nothing was tuned on")
    options = parser.parse_args()
    tables = load_tables(options.folder)
    if options.held_aside:
        tables = select_held_out(tables)
    for part in options.parts:
        PARTS[part](tables, options.seeds)


if __name__ == "__main__":
    main()
