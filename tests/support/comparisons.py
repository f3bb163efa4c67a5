"""Simulated comparison studies that use `labeler.core` without a store."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from labeler.core.evidence import Comparison, Evidence, PickRequest
from labeler.core.strategies import resolve_strategy
from labeler.core.strategies.harness import pick_batch
from labeler.core.strategies.strategy import Strategy
from labeler.simulation import LabelledTable
from labeler.simulation.baselines import BASELINES

type ComparisonOracle = Callable[[int, int], Comparison]


def make_comparison_evidence(comparisons: Iterable[Comparison], **evidence_fields) -> Evidence:
    """Return evidence that has `comparisons` and no measured outcomes."""
    return Evidence((), np.arange(0), np.empty((0, 0)), comparisons=tuple(comparisons), **evidence_fields)


def make_comparison_oracle(table: LabelledTable, seed: int = 0, error_rate: float = 0.0) -> ComparisonOracle:
    """Return a function that compares two rows by regret, and is wrong with probability `error_rate`."""
    rng = np.random.default_rng([seed, len(table.space)])

    def compare_rows(first_row: int, second_row: int) -> Comparison:
        is_reversed = rng.random() < error_rate
        winner, loser = sorted((first_row, second_row), key=table.regrets.__getitem__, reverse=is_reversed)
        is_tie = bool(table.regrets[winner] == table.regrets[loser])
        return Comparison(winner, loser, is_tie)

    return compare_rows


def replay_comparisons(
    table: LabelledTable, strategy: str | Strategy, budget: int, seed: int, oracle: ComparisonOracle
) -> Evidence:
    """Return the evidence after `oracle` has answered up to `budget` questions of `strategy`."""
    resolved_strategy = resolve_strategy(strategy, BASELINES)
    evidence = make_comparison_evidence(())
    state = None
    for spent_budget in range(budget):
        request = PickRequest(seed, budget, spent_budget, state=state)
        queries = pick_batch(resolved_strategy, table.space, evidence, request)
        if not queries:
            break
        query = queries[0]
        state = query.state
        comparison = oracle(query.row, query.other)
        evidence = replace(evidence, comparisons=(*evidence.comparisons, comparison))
    return evidence


def replay_crashes(
    table: LabelledTable,
    crash_mask: np.ndarray,
    failure_field: Literal["failed", "infeasible"],
    question_count: int,
    seed: int,
) -> tuple[Evidence, np.ndarray]:
    """Return the evidence and the pairs of rows that the guided strategy asked about.

    A pair with a row in `crash_mask` is not compared: that row is added to the evidence's `failure_field`.
    """
    oracle = make_comparison_oracle(table)
    evidence = make_comparison_evidence(())
    state = None
    asked_pairs = []
    for _ in range(question_count):
        spent_budget = len(evidence.comparisons) + len(evidence.infeasible)
        request = PickRequest(
            seed, question_count, spent_budget, blocked_rows=tuple(evidence.failed), state=state
        )
        [query] = pick_batch(resolve_strategy("guided"), table.space, evidence, request)
        state = query.state
        pair = [query.row, query.other]
        asked_pairs.append(pair)
        if crashed_rows := [row for row in pair if crash_mask[row]]:
            failed_rows = np.append(getattr(evidence, failure_field), crashed_rows)
            evidence = replace(evidence, **{failure_field: failed_rows})
        else:
            evidence = replace(evidence, comparisons=(*evidence.comparisons, oracle(*pair)))
    return evidence, np.array(asked_pairs)
