"""Collecting a goal's classes from a column, and rejecting probable typos and lists of labels."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import (
    find_category_number,
    find_similar_class,
    find_stored_category_number,
    with_added_classes,
)
from labeler.tables.cells import quote_cell
from labeler.tables.export_columns import STATE_COLUMN, find_export_column
from labeler.tables.values import get_distinct_cells
from labeler.utils.option_names import format_option

# Other missing-value markers, such as `-` and `running`, are the names of real classes.
_MISSING_CLASS_MARKERS = ("?", "na", "n/a", "nan", "null", "<na>", "#n/a")
_LIST_SEPARATOR_PATTERN = r"\s*[#|;,]\s*"
_ANY_SEPARATOR_PATTERN = r"\s*[#|;,/+&]\s*"
_JSON_LIST = re.compile(r"""\[\s*(["'].*["']|[0-9]+(\s*,\s*[0-9]+)+)\s*\]""")
# A spelling is a suspected typo only if the similar class is this many times as frequent.
MIN_FREQUENCY_RATIO = 10
# Shorter words differ by one letter on purpose, as in `stage II` and `stage III`.
MIN_TYPO_WORD_LENGTH = 5


def add_table_classes(goal: Goal, cells: pl.Series, frame: pl.DataFrame) -> Goal:
    """Return `goal` with the classes in `cells` added, or unchanged unless `goal.allows_new_classes`.

    `frame` is the table of `cells`. If `frame` is a labeler export, the cells of its labelled rows are
    accepted unvalidated. Raise `LabelerError` if any other new class looks like a list of labels or a typo.
    """
    if not goal.allows_new_classes:
        return goal
    states = find_export_column(frame, STATE_COLUMN)
    exported_names: set[str] = set()
    if states is not None:
        exported_names.update(get_distinct_cells(cells.filter(states.eq_missing("labelled"))))
    names = [
        name
        for name in get_distinct_cells(cells)
        if name in exported_names or name.lower() not in _MISSING_CLASS_MARKERS
    ]
    extended_goal = with_added_classes(goal, names)
    new_names = [name for name in extended_goal.words[len(goal.words) :] if name not in exported_names]
    if new_names:
        _validate_single_labels(extended_goal, new_names)
        _validate_spellings(extended_goal, new_names, _count_classes(extended_goal, cells))
    return extended_goal


def _validate_single_labels(goal: Goal, new_names: list[str]) -> None:
    """Raise `LabelerError` if one of `new_names` is a list of labels."""
    if (name := _find_label_list(goal, new_names)) is not None:
        raise LabelerError(
            f"The cells of {goal.name} hold several labels, such as {quote_cell(name)}, and a row takes one "
            f"class; keep one label in each cell or, if these are single classes, {_format_remedy(goal)}."
        )


def _find_label_list(goal: Goal, new_names: list[str]) -> str | None:
    """Return the first of `new_names` that is a JSON list, a list of classes, or a permutation of a class."""
    first_orders: dict[frozenset[str], list[str]] = {}
    for name in goal.words:
        parts = re.split(_ANY_SEPARATOR_PATTERN, name)
        if not all(parts):
            continue
        is_permutation = first_orders.setdefault(frozenset(parts), parts) != parts
        items = re.split(_LIST_SEPARATOR_PATTERN, name)
        is_class_list = len(items) > 1 and all(find_category_number(goal, item) for item in items)
        # `1,5` is a number, whatever the other classes are.
        if name not in new_names or re.fullmatch(r"[0-9]+,[0-9]+", name):
            continue
        if is_permutation or is_class_list or _JSON_LIST.fullmatch(name):
            return name
    return None


def _validate_spellings(goal: Goal, new_names: list[str], class_counts: Mapping[str, int]) -> None:
    """Raise `LabelerError` if one of `new_names` is a probable typo for another class of `goal`."""
    if near_duplicate := _find_typo_and_intended_class(goal, new_names, class_counts):
        name, similar_name = near_duplicate
        raise LabelerError(
            f"In {goal.name}, {quote_cell(name)} is close to the class {quote_cell(similar_name)}; "
            f"spell it the same or, if they are different classes, {_format_remedy(goal)}."
        )


def _find_typo_and_intended_class(
    goal: Goal, new_names: list[str], class_counts: Mapping[str, int]
) -> tuple[str, str] | None:
    """Return one of `new_names` and the class of `goal` that it probably misspells, if there is one."""
    first_spellings: dict[str, str] = {}
    for name in goal.words:
        # A sign can be the whole difference, as in `A+`, `C#` and `-1`, so only separators are ignored.
        key = re.sub(r"(?<=[^\W\d])[ _-]+(?=\w)|(?<=\w)[.,;:]$", "", name)
        first_spelling = first_spellings.setdefault(key, name)
        if name in new_names and first_spelling != name:
            return name, first_spelling
    for name in new_names:
        min_count = MIN_FREQUENCY_RATIO * class_counts[name]
        frequent_names = tuple(
            other_name for other_name in goal.words if class_counts.get(other_name, 0) >= min_count
        )
        similar_name = find_similar_class(replace(goal, words=frequent_names), name)
        if similar_name and _has_different_long_word(name, similar_name):
            return name, similar_name
    return None


def _has_different_long_word(name: str, other_name: str) -> bool:
    """Return whether `other_name` has a word of at least `MIN_TYPO_WORD_LENGTH` that `name` lacks."""
    words, other_words = (set(re.findall(r"[^\W_]+", text.casefold())) for text in (name, other_name))
    return any(len(word) >= MIN_TYPO_WORD_LENGTH for word in other_words - words)


def _count_classes(goal: Goal, cells: pl.Series) -> dict[str, int]:
    """Return the number of `cells` in each class of `goal`."""
    class_counts = dict.fromkeys(goal.words, 0)
    for cell, count in cells.drop_nulls().alias("cell").value_counts().rows():
        if category_number := find_stored_category_number(goal, cell):
            class_counts[goal.words[category_number - 1]] += count
    return class_counts


def _format_remedy(goal: Goal) -> str:
    """Return the advice to list the classes of `goal` explicitly."""
    return f"name every class with {format_option('goal', f'{goal.name}:class=A,B')}"
