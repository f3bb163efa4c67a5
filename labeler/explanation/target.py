"""The target of a tree: the score, one goal, or any other column."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labeler.core.aims import score_labelled_rows
from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.goals import Goal
from labeler.core.penalties import clip_penalties, detect_penalties
from labeler.core.scalarization import OPTIMIZATION_KEYWORDS, compute_costs, compute_penalty_mask
from labeler.errors import LabelerError
from labeler.parsing.column_names import require_column
from labeler.search_space.candidates import Candidates
from labeler.tables.columns import Column
from labeler.tables.values import encode_column, list_categories

LEARNING_KEYWORDS = ("class", "learn")


@dataclass(frozen=True)
class TreeTarget:
    """The values that a tree predicts, with the rows, outcomes and costs that go with them."""

    rows: IntArray
    """The candidates that the tree is grown on."""
    values: FloatArray
    outcomes: FloatArray
    """Shape `(len(rows), goal count)`. NaN where there is no outcome."""
    costs: FloatArray | None
    """One for each of `rows`, lower being better. None for a column with no preferred direction."""
    failed_mask: BoolArray
    """Which of `rows` are infeasible or have a penalty."""
    allowed_candidate_mask: BoolArray
    """Which candidates the study's restrictions allow now."""
    sole_goal: Goal | None = None
    """The study's only goal, if the target is the score. That goal is then shown in place of the score."""
    column: Column | None = None
    """None for the score."""
    goal: Goal | None = None
    categories: tuple[str, ...] = ()
    """The classes that the values 1, 2, 3... stand for."""

    @property
    def name(self) -> str:
        return self.column.name if self.column else "score"

    @property
    def is_categorical(self) -> bool:
        return bool(self.categories)

    @property
    def positive_class(self) -> str:
        """The class that the goal searches for, or an empty string."""
        return self.goal.positive_class if self.goal else ""

    @property
    def has_best_row(self) -> bool:
        """Whether the aim is one best row: there are `costs`, and no positive class."""
        return self.costs is not None and not self.positive_class

    @property
    def should_show_score(self) -> bool:
        """Whether the target is the score, and no `sole_goal` is shown instead."""
        return self.column is None and self.sole_goal is None

    @cached_property
    def allowed_mask(self) -> BoolArray:
        """Which of `rows` are in the tree. Restrictions apply only where a best leaf is recommended."""
        return self.allowed_candidate_mask[self.rows] | (not self.has_best_row)

    @cached_property
    def best_index(self) -> int | None:
        """The index in `rows` of the lowest-cost allowed row that has all its outcomes, or None."""
        complete_indices = np.flatnonzero(self.allowed_mask & ~np.isnan(self.outcomes).any(axis=1))
        return (
            int(complete_indices[self.costs[complete_indices].argmin()])
            if self.costs is not None and len(complete_indices)
            else None
        )

    @property
    def effective_goal(self) -> Goal | None:
        """`goal`, or a substitute for a column that has none. None for the score and for a numeric input.

        A categorical column gets a `class` goal. Any other gets a `limit` goal, so that penalties are
        detected at both ends of its range.
        """
        if self.is_categorical and not self.goal:
            return Goal(self.name, "class", words=self.categories)
        if self.goal or self.column is None or self.column.role == "input":
            return self.goal
        return Goal(self.name, "limit")

    @property
    def training_values(self) -> FloatArray:
        """The tree's training targets: `values` with penalties clipped, or `costs` for a positive class."""
        if self.positive_class and self.costs is not None:
            return self.costs
        goal = self.effective_goal
        if goal and goal.keyword in OPTIMIZATION_KEYWORDS:
            return clip_penalties(goal, self.values)
        return self.values

    def with_column(self, candidates: Candidates, goals: tuple[Goal, ...], name: str) -> TreeTarget:
        """Return the target for the column `name`, on those of `rows` that have a value in it."""
        columns = {column.name: column for column in candidates.columns}
        column = columns[require_column(name, columns)]
        if column.type == "text":
            raise LabelerError(f"{column.name} is prose, which a tree cannot explain; name another column.")
        goal = next((goal for goal in goals if goal.name == column.name), None)
        if goal is None:
            values, categories = _read_column_values(candidates, column, self.rows)
        else:
            values = self.outcomes[:, goals.index(goal)]
            categories = goal.words if goal.is_nominal else ()
        is_known = ~np.isnan(values)
        failed_mask = (
            detect_penalties(goal, values)
            if goal and goal.keyword in OPTIMIZATION_KEYWORDS
            else np.zeros_like(is_known)
        )
        return replace(
            self,
            rows=self.rows[is_known],
            values=values[is_known],
            outcomes=self.outcomes[is_known],
            costs=_compute_target_costs(candidates, goal, self.rows[is_known], values[is_known])
            if goal
            else None,
            failed_mask=failed_mask[is_known],
            sole_goal=None,
            column=column,
            goal=goal,
            categories=categories,
        )


def build_target(
    candidates: Candidates,
    evidence: Evidence,
    rows: IntArray,
    scores: FloatArray,
    name: str | None = None,
    allowed_mask: BoolArray | None = None,
) -> TreeTarget:
    """Return the target for the column `name` on `rows`.

    Without `name`, the target is the first nominal or learning goal, or else `scores`.
    """
    goals = evidence.goals
    outcomes = (
        np.full((len(rows), len(goals)), np.nan)
        if evidence.known_outcomes is None
        else evidence.known_outcomes[rows]
    )
    # The labelled rows come first. The others have what is known.
    outcomes[: len(evidence.rows)] = evidence.outcomes
    target = TreeTarget(
        rows=rows,
        values=scores,
        outcomes=outcomes,
        costs=scores,
        failed_mask=np.isin(rows, evidence.infeasible) | compute_penalty_mask(goals, outcomes),
        allowed_candidate_mask=np.ones(len(candidates), dtype=bool) if allowed_mask is None else allowed_mask,
        sole_goal=goals[0] if len(goals) == 1 and goals[0].keyword in OPTIMIZATION_KEYWORDS else None,
    )
    name = name or next(
        (goal.name for goal in goals if goal.is_nominal or goal.keyword in LEARNING_KEYWORDS), None
    )
    return target if name is None else target.with_column(candidates, goals, name)


def with_raw_scores(target: TreeTarget, candidates: Candidates, evidence: Evidence) -> TreeTarget:
    """Return `target` with the scores of the raw measurements, for use in a significance test.

    Under noise the scores come from a model that has seen every label, and that smooths even pure noise.
    """
    is_noisy = evidence.counts is not None or any(goal.is_noisy for goal in evidence.goals)
    if target.column is not None or not is_noisy:
        return target
    goals = tuple(replace(goal, is_noisy=False) for goal in evidence.goals)
    _, measured_scores = score_labelled_rows(
        candidates.space, replace(evidence, goals=goals, counts=None, squares=None)
    )
    return replace(target, values=measured_scores, costs=measured_scores)


def _compute_target_costs(
    candidates: Candidates, goal: Goal, rows: IntArray, values: FloatArray
) -> FloatArray | None:
    """Return the costs of `values` under `goal`, or None if it has no preferred direction."""
    if goal.keyword in OPTIMIZATION_KEYWORDS:
        return None if goal.keyword == "limit" else compute_costs(goal, clip_penalties(goal, values))
    if goal.positive_class:
        return np.where(values == goal.positive_code, 0.0, 1.0)
    if goal.keyword in LEARNING_KEYWORDS:
        return None
    return score_labelled_rows(candidates.space, Evidence((goal,), rows, values[:, None]))[1]


def _read_column_values(
    candidates: Candidates, column: Column, rows: IntArray
) -> tuple[FloatArray, tuple[str, ...]]:
    """Return the encoded values of `column` in `rows`, and its categories, whose codes start at 1."""
    cells = candidates.cells[column.name].gather(candidates.row_numbers[rows] - 1)
    categories = tuple(list_categories(cells)) if column.type == "symbol" else ()
    code_offset = 1 if categories else 0
    return encode_column(column, cells).to_numpy() + code_offset, categories
