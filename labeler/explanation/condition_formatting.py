"""Formatting of conditions and values, in the user's names and units."""

from collections.abc import Iterable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.tree.conditions import Conjunction, TreeCondition
from labeler.core.tree.splits import TreeSplit
from labeler.explanation.inputs import KeywordFeature
from labeler.search_space.candidates import Candidates
from labeler.tables.cells import format_epoch_days
from labeler.tables.columns import Column
from labeler.utils.formatting import format_exact, format_list, format_rounded, truncate_middle

# "Not X" lists the remaining categories when there are at most this many.
MAX_LISTED_CATEGORIES = 4
# The maximum length in characters of such a list in a line of the tree, which is shorter than a rule.
MAX_LIST_LENGTH = 40
# Two names of this length and the words between them fit a deep line of the tree in 80 columns.
MAX_ABBREVIATION_LENGTH = 20
CURRENCY_SYMBOLS = "$€£¥"
# Listing a column's categories reads every cell, and the screen formats a new tree after every answer.
_CATEGORY_CACHE: WeakKeyDictionary[Candidates, dict[int, tuple[str, ...]]] = WeakKeyDictionary()


def format_column_value(value: float, column: Column) -> str:
    """Return `value`, a cell of `column`, with all its digits and its unit."""
    return format_epoch_days(value) if column.is_date else _attach_unit(format_exact(value), column)


def format_mean(value: float, column: Column, digits: int) -> str:
    """Return the mean `value` of `column` with `digits` significant digits, or an empty string for NaN."""
    if np.isnan(value):
        return ""
    if column.is_date:
        return format_epoch_days(round(value))
    return _attach_unit(format_rounded(value, digits), column)


def _attach_unit(number: str, column: Column) -> str:
    """Return `number` with the unit of `column`: before it for a currency, otherwise after it."""
    return column.unit + number if column.unit in CURRENCY_SYMBOLS else number + column.unit


class ConditionFormatter:
    """Formats names, values and conditions of the tabular columns and the `keywords` that follow them."""

    def __init__(
        self, candidates: Candidates, keywords: tuple[KeywordFeature, ...] = (), *, abbreviate: bool = False
    ) -> None:
        self._candidates = candidates
        self._should_abbreviate = abbreviate
        self._keywords = dict(enumerate(keywords, len(candidates.tabular_columns)))

    def format_name(self, column_index: int) -> str:
        """Return the name of the input at `column_index`."""
        feature = self._keywords.get(column_index)
        name = feature.column if feature else self._candidates.tabular_columns[column_index].name
        other_names = (column.name for column in self._candidates.columns)
        return _truncate_uniquely(name, other_names) if self._should_abbreviate else name

    def format_value(self, column_index: int, value: float) -> str:
        """Return the raw `value` of the input at `column_index` as text."""
        if np.isnan(value):
            return "blank"
        if column_index in self._keywords:
            return "mentioned" if value else "not mentioned"
        if self._candidates.tabular_space.symbolic[column_index]:
            categories = self._get_categories(column_index)
            category = categories[int(value)]
            return _truncate_uniquely(category, categories) if self._should_abbreviate else category
        return format_column_value(value, self._candidates.tabular_columns[column_index])

    def format_condition(self, condition: TreeCondition, list_matches: bool = True) -> str:
        """Return `condition` as text, such as `40 < temperature <= 60` or `ligand is not XPhos`.

        With `list_matches`, a categorical condition lists its matches, if few: `base = KOAc or CsOAc`.
        """
        column_index = condition.column
        name = self.format_name(column_index)
        if feature := self._keywords.get(column_index):
            return f"{name} {'lacks' if condition.upper_bound < 1 else 'mentions'} '{feature.keyword}'"
        if self._candidates.tabular_space.symbolic[column_index]:
            text = self._format_categorical_condition(condition, list_matches)
        elif condition.lower_bound == -np.inf:
            text = f"{name} <= {self.format_value(column_index, condition.upper_bound)}"
        elif condition.upper_bound == np.inf:
            text = f"{name} > {self.format_value(column_index, condition.lower_bound)}"
        else:
            low = self.format_value(column_index, condition.lower_bound)
            high = self.format_value(column_index, condition.upper_bound)
            text = f"{low} < {name} <= {high}"
        has_blanks = (
            self._candidates.cells[self._candidates.tabular_columns[column_index].name].null_count() > 0
        )
        return f"{text} or blank" if condition.accepts_missing and has_blanks else text

    def format_conditions(self, conditions: Iterable[TreeCondition]) -> list[str]:
        return [self.format_condition(condition) for condition in conditions]

    def format_split(self, split: TreeSplit, is_true_branch: bool, path_conditions: Conjunction) -> str:
        """Return the text for one branch of `split`, whose rows meet `path_conditions`."""
        merged_condition = next(
            condition for condition in path_conditions if condition.column == split.column
        )
        matching_categories = self._list_matching_categories(merged_condition) if split.is_categorical else []
        if len(matching_categories) == 1 or 0 < len(format_list(matching_categories)) <= MAX_LIST_LENGTH:
            return self.format_condition(merged_condition)
        return self.format_condition(
            TreeCondition(split.column, accepts_missing=merged_condition.accepts_missing).with_split(
                split, is_true_branch
            ),
            list_matches=False,
        )

    def _get_categories(self, column_index: int) -> tuple[str, ...]:
        """Return the cached categories of the input at `column_index`."""
        cache = _CATEGORY_CACHE.setdefault(self._candidates, {})
        if column_index not in cache:
            cache[column_index] = self._candidates.get_categories(column_index)
        return cache[column_index]

    def _format_categorical_condition(self, condition: TreeCondition, list_matches: bool) -> str:
        """Return `condition` as a list of its matching or of its excluded categories."""
        name = self.format_name(condition.column)
        matching_categories = self._list_matching_categories(condition) if list_matches else []
        if matching_categories:
            return f"{name} = {format_list(matching_categories, 'or')}"
        excluded = [self.format_value(condition.column, code) for code in condition.excluded_codes]
        return f"{name} is not {format_list(excluded, 'or')}"

    def _list_matching_categories(self, condition: TreeCondition) -> list[str]:
        """Return the categories that meet `condition`, or an empty list if they are too many."""
        categories = self._get_categories(condition.column)
        if condition.required_code is not None:
            return [self.format_value(condition.column, condition.required_code)]
        if condition.allowed_codes:
            return [self.format_value(condition.column, code) for code in condition.allowed_codes]
        if len(categories) - len(condition.excluded_codes) > MAX_LISTED_CATEGORIES:
            return []
        return [
            self.format_value(condition.column, code)
            for code in range(len(categories))
            if code not in condition.excluded_codes
        ]


def _truncate_uniquely(name: str, other_names: Iterable[str]) -> str:
    """Return an abbreviation of `name` that distinguishes it from `other_names`.

    The abbreviation keeps both ends of `name` or, after a collision, its start and the part that differs.
    If that collides too, return `name` unchanged.
    """
    abbreviation = truncate_middle(name, MAX_ABBREVIATION_LENGTH)
    if len(name) <= MAX_ABBREVIATION_LENGTH:
        return abbreviation
    collisions = {
        other
        for other in other_names
        if other != name and truncate_middle(other, MAX_ABBREVIATION_LENGTH) == abbreviation
    }
    if not collisions:
        return abbreviation
    differing_indices = (
        index
        for index in range(len(name))
        if any(other[index : index + 1] != name[index] for other in collisions)
    )
    start = next(differing_indices, len(name)) - 2
    window = slice(start, start + MAX_ABBREVIATION_LENGTH // 2)
    if name[window] in {other[window] for other in collisions}:
        return name
    return f"{name[: MAX_ABBREVIATION_LENGTH // 3]}…{name[window]}…"


def restrict_to_observed_categories(condition: TreeCondition, cells: FloatArray) -> TreeCondition:
    """Return a "not X" `condition` narrowed to the categories in `cells`, if they are few enough to list."""
    if not condition.excluded_codes:
        return condition
    codes = np.unique(cells[~np.isnan(cells)])
    return (
        replace(condition, allowed_codes=tuple(codes.tolist()))
        if len(codes) <= MAX_LISTED_CATEGORIES
        else condition
    )


def format_conjunction(conditions: list[str]) -> str:
    """Return `conditions` joined by "and", punctuated so that an "or" within one stays unambiguous."""
    if len(conditions) == 2 and not any(" or " in condition for condition in conditions):
        return " and ".join(conditions)
    separator = "; " if any(", " in condition for condition in conditions) else ", "
    return f"{separator}and ".join(filter(None, [separator.join(conditions[:-1]), conditions[-1]]))
