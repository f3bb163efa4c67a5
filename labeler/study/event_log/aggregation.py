"""Aggregation of a row's measurements (replicates, opinions and settlements) into one label."""

import math
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from labeler.core.goals import Goal
from labeler.parsing.outcomes import aggregate_replicates, from_stored_outcome, to_stored_outcome
from labeler.storage import StoredOutcomes

type AggregateState = Literal["labelled", "partial", "infeasible", "disputed"]


@dataclass(frozen=True, slots=True)
class Measurement:
    """One observation of a row, with its amendments applied."""

    outcomes: StoredOutcomes
    uses_budget: bool = False
    is_infeasible: bool = False
    kind: str = "prior"
    """The `kind` of the event that recorded it."""
    author: str = ""
    is_strategy_pick: bool = False
    """Whether a strategy picked the row from all rows, without a restriction."""
    question_id: int = 0
    """The id of the question that it answers or, without one, the id of its own event."""


@dataclass(frozen=True, slots=True)
class RowAggregate:
    """The summary of all current measurements of a row."""

    state: AggregateState | None
    """None if the row has no measurements."""
    values_by_goal: dict[str, list[float]]
    means: tuple[float, ...]
    """The aggregated value of each goal, in goal order, with NaN where it is missing."""
    outcomes: StoredOutcomes
    replicate_count: int
    infeasible_count: int
    is_answered: bool
    """Whether the row needs no question: it has its outcomes, or budget was spent on some of them."""
    opinions: dict[str, StoredOutcomes]
    """By author, the latest feasible answer that used budget."""
    is_strategy_pick: bool
    question_id: int
    """The smallest `question_id` of the measurements other than settlements, or 0 if there are none."""

    @property
    def is_answered_without_usable_label(self) -> bool:
        """Whether the row yields no label, because it is disputed or has outcomes for former goals only."""
        if self.state == "disputed":
            return True
        return self.is_answered and self.state == "partial" and not self.outcomes

    @property
    def standard_deviations(self) -> dict[str, float]:
        """By goal name, the sample standard deviation of each numeric outcome that has replicates."""
        return {
            goal_name: statistics.stdev(values)
            for goal_name, values in self.values_by_goal.items()
            if len(values) > 1 and isinstance(self.outcomes.get(goal_name), float)
        }


def aggregate_measurements(goals: Sequence[Goal], measurements: Collection[Measurement]) -> RowAggregate:
    """Return the aggregate of one row's `measurements` for `goals`.

    The latest settlement of a goal overrides its other values. Without a settlement, a row is infeasible if
    at least half of its attempts are, not counting the feasible priors of an incomplete row. Otherwise the
    row is disputed if the vote on a goal is tied.
    """
    settlements = [measurement for measurement in measurements if measurement.kind == "settlement"]
    attempts = [measurement for measurement in measurements if measurement.kind != "settlement"]
    values_by_goal = {goal.name: values for goal in goals if (values := _get_goal_values(goal, attempts))}
    means = tuple(
        _aggregate_goal(goal, values_by_goal.get(goal.name, []), attempts, settlements) for goal in goals
    )
    outcomes = {
        goal.name: to_stored_outcome(goal, mean)
        for goal, mean in zip(goals, means, strict=True)
        if not math.isnan(mean)
    }

    feasible_attempts = [attempt for attempt in attempts if not attempt.is_infeasible]
    infeasible_count = len(attempts) - len(feasible_attempts)
    is_complete = len(values_by_goal | outcomes) == len(goals)
    # An outcome that is known in advance, such as a price, is no evidence that the row is feasible.
    success_count = sum(is_complete or attempt.uses_budget for attempt in feasible_attempts)
    state: AggregateState | None = None
    if infeasible_count and infeasible_count >= success_count and not settlements:
        state = "infeasible"
    elif values_by_goal.keys() - outcomes.keys():
        state = "disputed"
    elif feasible_attempts or settlements:
        state = "labelled" if is_complete else "partial"
    is_answered = state not in (None, "partial") or any(attempt.uses_budget for attempt in attempts)

    return RowAggregate(
        state=state,
        values_by_goal=values_by_goal,
        means=means,
        outcomes=outcomes,
        replicate_count=success_count if is_answered else 0,
        infeasible_count=infeasible_count,
        is_answered=is_answered,
        opinions={attempt.author: attempt.outcomes for attempt in feasible_attempts if attempt.uses_budget},
        is_strategy_pick=any(attempt.is_strategy_pick for attempt in attempts),
        question_id=min((attempt.question_id for attempt in attempts), default=0),
    )


def _get_goal_values(goal: Goal, measurements: Collection[Measurement]) -> list[float]:
    """Return the numeric values of `goal` in those `measurements` that have one."""
    return [
        from_stored_outcome(goal, measurement.outcomes[goal.name])
        for measurement in measurements
        if goal.name in measurement.outcomes
    ]


def _aggregate_goal(
    goal: Goal, values: list[float], attempts: list[Measurement], settlements: list[Measurement]
) -> float:
    """Return the aggregated value of `goal`, or NaN if it has no value or its vote is tied.

    `values` are the goal's values in `attempts`. Classes are decided by a vote, and so are other categories
    if the row has a second opinion.
    """
    if settled_values := _get_goal_values(goal, settlements):
        return settled_values[-1]
    if len(values) < 2:
        return values[0] if values else math.nan
    if goal.is_nominal or (goal.words and any(attempt.kind == "opinion" for attempt in attempts)):
        return _find_plurality_value(goal, values, attempts)
    return aggregate_replicates(goal, values)


def _find_plurality_value(goal: Goal, values: list[float], attempts: list[Measurement]) -> float:
    """Return the value of `goal` that has the most votes in `attempts`, or NaN for a tie.

    Each author has one vote, and so has each prior. With a single voter, all `values` count as votes.
    """
    attempts_by_voter = {
        attempt.author if attempt.uses_budget else index: attempt
        for index, attempt in enumerate(attempts)
        if goal.name in attempt.outcomes
    }
    votes = _get_goal_values(goal, attempts_by_voter.values()) if len(attempts_by_voter) > 1 else values
    (winner, vote_count), *runners_up = Counter(votes).most_common(2)
    is_tied = any(count == vote_count for _, count in runners_up)
    return math.nan if is_tied else winner
