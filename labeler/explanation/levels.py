"""The levels of an input (its values, or ranges of them), and those that no labelled row has."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.explanation.condition_formatting import ConditionFormatter
from labeler.search_space.candidates import Candidates
from labeler.utils.formatting import format_count, format_list, truncate_middle

# A numeric column with more distinct values than this is binned.
MAX_NUMERIC_LEVELS = 12
BIN_COUNT = 5
# A column with more categories than this holds identifiers, which nobody expects to try exhaustively.
MAX_CATEGORICAL_LEVELS = 200
MAX_LISTED_ITEMS = 3
MAX_VALUE_LENGTH = 24


class LevelAssignment(NamedTuple):
    """The levels of a column, and the level of each of some cells."""

    names: list[str]
    level_indices: IntArray
    """For each cell, the index of its level in `names`."""


def find_untried_values(
    candidates: Candidates, labelled_rows: IntArray | Sequence[int], allowed_mask: BoolArray | None = None
) -> dict[str, list[str]]:
    """Return, by input, the categories and discrete numeric values that none of `labelled_rows` has.

    With `allowed_mask`, only values that an allowed candidate has are listed.
    """
    formatter = ConditionFormatter(candidates)
    untried_by_name = {}
    for column, cells in enumerate(candidates.tabular_space.values[labelled_rows].T):
        values = _get_discrete_levels(candidates, column)
        untried_values = values[~np.isin(values, cells)]
        if allowed_mask is not None and len(untried_values):
            untried_values = untried_values[
                np.isin(untried_values, candidates.tabular_space.values[allowed_mask, column])
            ]
        if len(values) > 1 and len(untried_values):
            untried_by_name[formatter.format_name(column)] = [
                formatter.format_value(column, value) for value in untried_values.tolist()
            ]
    return untried_by_name


def describe_untried_values(
    candidates: Candidates, labelled_rows: IntArray, allowed_mask: BoolArray | None = None
) -> str:
    """Return a short sentence on the values that none of `labelled_rows` has, or an empty string."""
    clauses = []
    for name, values in find_untried_values(candidates, labelled_rows, allowed_mask).items():
        short_values = (truncate_middle(value, MAX_VALUE_LENGTH) for value in values)
        clauses.append(f"{name} = {format_list(short_values, 'or', MAX_LISTED_ITEMS + 1)}")
    if not clauses:
        return ""
    omitted_count = len(clauses) - MAX_LISTED_ITEMS
    if omitted_count > 0:
        clauses[MAX_LISTED_ITEMS:] = [f"values of {format_count(omitted_count, 'more input')}"]
    return f"Never tried: {'; '.join(clauses)}."


def assign_levels(candidates: Candidates, column: int, cells: FloatArray) -> LevelAssignment:
    """Return the levels of `column` and the level of each of `cells`. Missing cells get a level `blank`."""
    formatter = ConditionFormatter(candidates)
    values = _get_discrete_levels(candidates, column)
    is_missing = np.isnan(cells)
    if not len(values) and candidates.tabular_space.symbolic[column]:
        values = np.unique(cells[~is_missing])
    if len(values) or candidates.tabular_space.symbolic[column]:
        names = [formatter.format_value(column, value) for value in values.tolist()]
    else:
        values = _compute_bin_edges(candidates.tabular_space.sample_values[:, column])
        names = _format_bin_names([formatter.format_value(column, value) for value in values.tolist()])
    level_indices = np.where(is_missing, len(names), np.searchsorted(values, cells))
    if is_missing.any():
        names.append("blank")
    return LevelAssignment(names, level_indices)


def _get_discrete_levels(candidates: Candidates, column: int) -> FloatArray:
    """Return the distinct values of `column`, or an empty array if they are too many.

    The result is cached, because the screen requests it after every answer.
    """
    space = candidates.tabular_space
    if (_get_discrete_levels, column) not in space.cache:
        max_level_count = MAX_CATEGORICAL_LEVELS if space.symbolic[column] else MAX_NUMERIC_LEVELS
        values = _find_unique_values(space.sample_values[:, column])
        if len(values) <= max_level_count and len(space.sample_values) < len(space):
            values = _find_unique_values(space.values[:, column])
        space.cache[_get_discrete_levels, column] = values if len(values) <= max_level_count else values[:0]
    distinct_values: FloatArray = space.cache[_get_discrete_levels, column]
    return distinct_values


def _find_unique_values(cells: FloatArray) -> FloatArray:
    """Return the sorted distinct values of `cells`, without NaN."""
    return np.unique(cells[~np.isnan(cells)])


def _compute_bin_edges(cells: FloatArray) -> FloatArray:
    """Return rounded edges that divide `cells` into bins of about equal size."""
    known_values = cells[~np.isnan(cells)]
    if not len(known_values):
        return known_values
    edges = np.unique(np.quantile(known_values, np.arange(1, BIN_COUNT) / BIN_COUNT, method="lower"))
    min_gap = (
        np.diff(np.unique([known_values.min(), *edges, known_values.max()])).min(initial=np.ptp(known_values))
        or 1.0
    )
    edges = np.unique(edges.round(1 - int(np.floor(np.log10(min_gap)))))
    inner_edges: FloatArray = edges[edges < known_values.max()]
    return inner_edges


def _format_bin_names(edges: list[str]) -> list[str]:
    """Return the name of each bin that `edges` delimit."""
    if not edges:
        return ["any"]
    return [f"<= {edges[0]}", *(f"> {low} to {high}" for low, high in pairwise(edges)), f"> {edges[-1]}"]
