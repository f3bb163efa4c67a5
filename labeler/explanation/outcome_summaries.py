"""Summaries of one outcome over a set of rows: a mean, or category counts."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.goals import Goal
from labeler.core.penalties import detect_penalties
from labeler.core.scalarization import OPTIMIZATION_KEYWORDS, compute_costs
from labeler.explanation.condition_formatting import format_column_value, format_mean
from labeler.explanation.target import TreeTarget
from labeler.parsing.outcomes import RATING_CATEGORIES
from labeler.search_space.candidates import Candidates
from labeler.tables.columns import Column
from labeler.utils.formatting import format_list, truncate_middle
from labeler.utils.text_layout import MAX_VALUE_WIDTH, compute_distinguishing_digits

PENALTY_MARKER = "!"
MAX_LISTED_CLASSES = 3


@dataclass(frozen=True)
class OutcomeSummary:
    """The mean or the category counts of one outcome over a set of rows."""

    column: Column
    mean: float
    """The mean without `penalties`, or NaN if there is no other value."""
    counts: dict[str, int] = field(default_factory=dict)
    """The count of each category. The best, the positive or else the most frequent one comes first."""
    penalties: tuple[float, ...] = ()
    category_count: int = 0
    """The number of categories that the goal has."""
    is_nominal: bool = False
    """Whether no category is better than another."""

    def __bool__(self) -> bool:
        """Return whether any of the rows has a value or a penalty."""
        return bool(self.penalties) or not np.isnan(self.mean)

    def format_cell(self, digits: int) -> str:
        """Return the summary as a table cell, with `digits` significant digits in a mean."""
        if self.counts and self.is_nominal:
            for class_count in range(MAX_LISTED_CLASSES, 0, -1):
                text = self._format_class_counts(class_count)
                if len(text) <= MAX_VALUE_WIDTH:
                    return text
            return self._format_class_counts(1, max_name_length=MAX_VALUE_WIDTH // 2)
        if self.counts:
            text = self._format_ordinal_counts(include_others=True)
            return text if len(text) <= MAX_VALUE_WIDTH else self._format_ordinal_counts(include_others=False)
        penalty_text = f"+{len(self.penalties):,}{PENALTY_MARKER}" if self.penalties else ""
        return f"{format_mean(self.mean, self.column, digits)} {penalty_text}".strip()

    def format_phrase(self, digits: int) -> str:
        """Return the summary as part of a sentence, with `digits` significant digits in a mean."""
        if self.counts and self.is_nominal:
            return self._format_class_counts(MAX_LISTED_CLASSES)
        if self.counts:
            return self._format_ordinal_counts(include_others=True)
        mean = format_mean(self.mean, self.column, digits)
        if not self.penalties:
            return mean
        penalty_texts = (format_column_value(penalty, self.column) for penalty in sorted(set(self.penalties)))
        values = format_list(penalty_texts, "or", 3)
        return f"{mean} (apart from {len(self.penalties):,} at {values})" if mean else f"{values} (a penalty)"

    def to_json(self) -> float | dict[str, int] | None:
        """Return the counts if there are any, otherwise the mean, or None if that is not finite."""
        return self.counts or (self.mean if np.isfinite(self.mean) else None)

    def _format_class_counts(self, max_class_count: int, max_name_length: int = 60) -> str:
        """Return the first `max_class_count` counts and the sum of the others: `9 oak, 2 ash, +3`."""
        parts = []
        for name, count in list(self.counts.items())[:max_class_count]:
            separator = " of " if name[0].isdigit() else " "
            parts.append(f"{count:,}{separator}{truncate_middle(name, max_name_length)}")
        remaining_count = sum(list(self.counts.values())[max_class_count:])
        if remaining_count:
            parts.append(f"+{remaining_count:,}")
        return ", ".join(parts)

    def _format_ordinal_counts(self, *, include_others: bool) -> str:
        """Return `3 of 29 yes`, or with `include_others` `2 of 9 good (4 ok, 3 bad)`."""
        entries = []
        for name, count in self.counts.items():
            verb = "is" if count == 1 else "are"
            entries.append((count, f"{verb} {name}" if name[0].isdigit() else name))
        best_count, best_name = entries[0]
        text = f"{best_count:,} of {sum(self.counts.values()):,} {best_name}"
        if include_others and self.category_count > 2 and len(entries) > 1:
            other_counts = ", ".join(f"{count:,} {name}" for count, name in entries[1:])
            text += f" ({other_counts})"
        return text


class OutcomeColumn:
    """One column's values in the rows that a tree is grown on."""

    def __init__(self, column: Column, goal: Goal | None, values: FloatArray) -> None:
        self._column = column
        self._goal = goal
        self._values = values
        self._categories = goal.words if goal and (goal.is_nominal or goal.words != RATING_CATEGORIES) else ()
        self._penalty_mask = (
            detect_penalties(goal, values)
            if goal and goal.keyword in OPTIMIZATION_KEYWORDS
            else np.isinf(values)
        )
        self.is_categorical = bool(self._categories)
        self.has_best_value = (
            goal is not None and goal.keyword in ("max", "min", "target") and not self.is_categorical
        )
        """Whether the column is numeric and its goal is `max`, `min` or `target`."""

    def summarize_rows(self, member_indices: IntArray) -> OutcomeSummary:
        """Return the summary of the values at `member_indices`."""
        goal = self._goal
        values = self._values[member_indices]
        penalty_mask = self._penalty_mask[member_indices]
        valid_values = values[~penalty_mask & ~np.isnan(values)]
        mean = float(valid_values.mean()) if len(valid_values) else np.nan
        counts = self._count_categories(valid_values)
        is_nominal = bool(goal and goal.is_nominal and not goal.positive_class)
        if is_nominal:
            counts = dict(sorted(counts.items(), key=lambda pair: -pair[1]))
        elif goal and goal.positive_class and counts:
            counts = {goal.positive_class: 0} | counts
        penalties = tuple(values[penalty_mask].tolist())
        return OutcomeSummary(self._column, mean, counts, penalties, len(self._categories), is_nominal)

    def count_range_digits(self) -> int:
        """Return the significant digits that resolve the range of the values, without penalties."""
        values = self._values[~self._penalty_mask & ~np.isnan(self._values)]
        return compute_distinguishing_digits(
            [(float(values.min()), float(values.max()))] if len(values) else []
        )

    def find_best_value(self, member_indices: IntArray) -> float | None:
        """Return the best value at `member_indices`, penalties aside, or None. See `has_best_value`."""
        values = self._values[member_indices][~self._penalty_mask[member_indices]]
        if self._goal is None or np.isnan(values).all():
            return None
        return float(values[np.nanargmin(compute_costs(self._goal, values))])

    def _count_categories(self, values: FloatArray) -> dict[str, int]:
        """Return the count of each category that occurs in `values`, the highest code first."""
        if not self._categories:
            return {}
        codes, counts = np.unique(np.floor(values).astype(int), return_counts=True)
        return {
            self._categories[code - 1]: int(count)
            for code, count in zip(codes[::-1], counts[::-1], strict=True)
        }


def build_outcome_columns(
    candidates: Candidates, goals: tuple[Goal, ...], target: TreeTarget
) -> dict[str, OutcomeColumn]:
    """Return, by name, a column for each of `goals`, and for `target` if it is another column."""
    columns = {column.name: column for column in candidates.columns}
    outcomes = {
        goal.name: OutcomeColumn(columns[goal.name], goal, values)
        for goal, values in zip(goals, target.outcomes.T, strict=True)
    }
    if target.column and not target.goal:
        outcomes[target.name] = OutcomeColumn(target.column, target.effective_goal, target.values)
    return outcomes


def count_distinguishing_digits(pairs: Iterable[tuple[OutcomeSummary, OutcomeSummary]]) -> int:
    """Return the significant digits that distinguish the two means in each of `pairs`."""
    return compute_distinguishing_digits((first.mean, second.mean) for first, second in pairs)


def choose_verb_and_titles(summaries: dict[str, OutcomeSummary]) -> tuple[str, list[str]]:
    """Return the verb for a sentence about `summaries`, and a title for each of them.

    The verb is `average`, or `have` if any has category counts. A numeric title is then `mean NAME`.
    """
    if not any(summary.counts for summary in summaries.values()):
        return "average", list(summaries)
    return "have", [name if summary.counts else f"mean {name}" for name, summary in summaries.items()]
