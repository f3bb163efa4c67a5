"""The replay of one study on a fully labelled table, with an oracle as the labeller."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from labeler.core.aims import score_labelled_rows
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.evidence import PickRequest
from labeler.core.strategies import resolve_strategy
from labeler.core.strategies.harness import pick_batch
from labeler.core.strategies.strategy import Strategy
from labeler.core.strategies.sway import compute_tree_validation_label_count, rank_by_tree
from labeler.errors import LabelerError
from labeler.simulation import metrics
from labeler.simulation.baselines import BASELINES
from labeler.simulation.faults import NO_FAULTS, Troubles
from labeler.simulation.labelled_table import LabelledTable
from labeler.simulation.oracle import Oracle


class ReplayResult(NamedTuple):
    """The metrics of one replay."""

    curve: dict[int, float]
    """The metric by label count."""
    secondary_metrics: dict[str, float]


def replay(
    table: LabelledTable,
    strategy: str | Strategy,
    budget: int,
    seed: int,
    *,
    batch: int = 1,
    initial_rows: tuple[int, ...] = (),
    unspent: int = 0,
    troubles: Troubles = NO_FAULTS,
) -> IntArray:
    """Return the row indices that a study evaluates, in order, until `unspent` labels of `budget` remain."""
    oracle = run_study(Oracle(table, seed, troubles), strategy, budget, batch, initial_rows, unspent)
    return np.array(oracle.evaluated_rows, dtype=np.int64)


def run_study(
    oracle: Oracle,
    strategy: str | Strategy,
    budget: int,
    batch: int,
    initial_rows: tuple[int, ...] = (),
    unspent: int = 0,
) -> Oracle:
    """Run a study with `strategy` against `oracle`, and return `oracle` with the runs recorded."""
    resolved_strategy = resolve_strategy(strategy, BASELINES)
    state = None
    while (pick_count := min(batch, budget - unspent - len(oracle.evaluated_rows))) > 0:
        deferred_rows = oracle.deferred_rows
        request = PickRequest(
            oracle.seed,
            budget,
            oracle.label_count,
            pick_count,
            blocked_rows=deferred_rows,
            initial_rows=initial_rows,
            state=state,
        )
        picks = pick_batch(resolved_strategy, oracle.table.space, oracle.build_evidence(), request)
        # As in a study, a failed row is retried before its backoff ends if no other row is left.
        rows = [*(pick.row for pick in picks), *deferred_rows][:pick_count]
        if not rows:
            break
        for row in rows:
            oracle.evaluate_row(row)
        if picks:
            state = picks[-1].state
    if not oracle.evaluated_rows:
        raise LabelerError(
            f"The strategy {resolved_strategy.name} asked for no row, so it has no result; make it pick one."
        )
    return oracle


def compute_holdout_regrets(
    table: LabelledTable, strategy: str | Strategy, budget: int, seed: int, *, batch: int = 1
) -> FloatArray:
    """Run a study on half of `table`, and return the regrets of the best-ranked rows in the other half.

    A tree fitted to the study's labels ranks the rows. Part of `budget` is reserved to label them, and the
    result has one regret for each reserved label.
    """
    train_rows, test_rows = _split_train_test_rows(table, seed)
    check_count = max(compute_tree_validation_label_count(budget), 1)
    picked_indices = replay(
        table.select_rows(train_rows), strategy, budget, seed, batch=batch, unspent=check_count
    )
    evidence = table.build_evidence(train_rows[picked_indices])
    ranking = rank_by_tree(table.space, *score_labelled_rows(table.space, evidence), test_rows)
    regrets = table.select_rows(test_rows).regrets[np.searchsorted(test_rows, ranking[:check_count])]
    return np.pad(regrets, (0, check_count - len(regrets)), mode="edge")


def evaluate_strategy(
    table: LabelledTable,
    strategy: Strategy,
    budget: int,
    seed: int,
    holdout: bool,
    batch: int,
    troubles: Troubles,
) -> ReplayResult:
    """Replay `strategy` once on `table`, and return its metrics, on an unseen half if `holdout`."""
    # A worker process gets a copy. Copying here makes a stateful strategy behave the same without workers.
    strategy = deepcopy(strategy)
    if not holdout:
        oracle = run_study(Oracle(table, seed, troubles), strategy, budget, batch)
        return ReplayResult(
            metrics.compute_metric_curve(oracle, budget), metrics.compute_secondary_metrics(oracle)
        )
    if metrics.select_metric(table.goals) is metrics.REGRET:
        regrets = compute_holdout_regrets(table, strategy, budget, seed, batch=batch)
        best_regrets = metrics.compute_running_minimum_percent(regrets, len(regrets)).tolist()
        return ReplayResult(dict(enumerate(best_regrets, budget - len(best_regrets) + 1)), {})
    train_table, test_table = map(table.select_rows, _split_train_test_rows(table, seed))
    oracle = run_study(Oracle(train_table, seed, troubles), strategy, budget, batch)
    problems = {
        label_count: metrics.build_problem(oracle, label_count)
        for label_count in metrics.list_evaluation_label_counts(budget)
    }
    curve = {
        label_count: metrics.compute_prediction_error(problem, test_table, is_training_table=False)
        for label_count, problem in problems.items()
    }
    return ReplayResult(curve, {})


def _split_train_test_rows(table: LabelledTable, seed: int) -> tuple[IntArray, IntArray]:
    """Return the sorted row indices of two random halves of `table`."""
    shuffled_rows = np.random.default_rng(seed % 2**64).permutation(len(table.space))
    train_rows, test_rows = np.array_split(shuffled_rows, 2)
    return np.sort(train_rows), np.sort(test_rows)
