"""Simulated studies that use `labeler.core` without a store. Trials may be noisy and may fail."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem
from labeler.core.evidence import Evidence, PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.core.strategies.guided import GuidedDescent
from labeler.core.strategies.harness import pick_batch

type Trial = tuple[int, ArrayLike | None]
"""A row index and its measured outcomes, which are None if the trial failed."""


def make_evidence(
    goals: Sequence[Goal],
    trials: Sequence[Trial],
    failure_field: Literal["failed", "infeasible"] = "failed",
    **evidence_fields,
) -> Evidence:
    """Return evidence with the mean outcomes of each row. Failed trials are listed in `failure_field`."""
    measurements_by_row = {}
    failed_rows = []
    for row, outcomes in trials:
        if outcomes is None:
            failed_rows.append(row)
        else:
            measurements_by_row.setdefault(row, []).append(np.atleast_1d(outcomes))

    shape = (len(measurements_by_row), len(goals))
    means = np.empty(shape)
    counts = np.empty(shape)
    squared_deviations = np.empty(shape)
    for index, measurements in enumerate(measurements_by_row.values()):
        means[index] = np.mean(measurements, axis=0)
        counts[index] = len(measurements)
        squared_deviations[index] = np.var(measurements, axis=0) * len(measurements)

    if (counts > 1).any():
        evidence_fields |= {"counts": counts, "squares": squared_deviations}
    evidence_fields[failure_field] = np.array(failed_rows, dtype=np.int64)
    measured_rows = np.array(list(measurements_by_row), dtype=np.int64)
    return Evidence(tuple(goals), measured_rows, means, **evidence_fields)


def make_problem(space: Space, goals: Sequence[Goal], trials: Sequence[Trial], **evidence_options) -> Problem:
    """Return the problem after `trials`. `evidence_options` are passed to `make_evidence`."""
    evidence = make_evidence(goals, trials, **evidence_options)
    return Problem(resolve_aim(goals), space, evidence, PickRequest())


def run_trials(
    space: Space,
    goals: Sequence[Goal],
    measure_row: Callable[[int], ArrayLike | None],
    trial_count: int,
    seed: int = 1,
    batch_size: int = 1,
    **evidence_options,
) -> list[Trial]:
    """Return up to `trial_count` trials of the guided strategy. `measure_row` returns None for a failure."""
    trials = []
    state = None
    while len(trials) < trial_count:
        evidence = make_evidence(goals, trials, **evidence_options)
        failed_rows = tuple(evidence.failed.tolist())
        spent_budget = len(trials) - len(failed_rows)
        query_count = min(batch_size, trial_count - len(trials))
        request = PickRequest(
            seed, trial_count, spent_budget, query_count, blocked_rows=failed_rows, state=state
        )
        queries = pick_batch(GuidedDescent(), space, evidence, request)
        if not queries:
            break
        trials += [(query.row, measure_row(query.row)) for query in queries]
        state = queries[-1].state
    return trials


def get_trial_rows(trials: Sequence[Trial]) -> np.ndarray:
    """Return the row index of each trial."""
    return np.array([row for row, _ in trials])
