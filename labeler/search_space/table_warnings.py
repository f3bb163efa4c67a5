"""Warnings about how a table was interpreted, which are shown before the first question."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from labeler.core.arrays import IntArray
from labeler.parsing.column_names import get_goal_suffix, normalize_name
from labeler.parsing.number_parsing import (
    NUMERIC_CODE_PATTERN,
    PLAIN_NUMBER_PATTERN,
    is_numeric_text,
    is_size_list_column,
    parse_number,
)
from labeler.tables.cells import quote_cell
from labeler.tables.columns import Column, get_key_columns
from labeler.tables.type_inference import is_version_column
from labeler.tables.values import list_categories, to_category_keys
from labeler.utils.formatting import format_count, format_list
from labeler.utils.option_names import format_option

_MAX_INSPECTED_ROWS = 20_000
_MAX_INSPECTED_CATEGORIES = 2_000
_MAX_CATEGORY_WARNINGS = 10


def iter_table_warnings(
    cells: pl.DataFrame, raw_cells: pl.DataFrame, canonical_row_indices: IntArray, columns: Sequence[Column]
) -> Iterator[str]:
    """Yield warnings about converted numbers, merged rows, goal-like inputs and suspicious categories."""
    yield from _iter_conversion_warnings(cells, raw_cells, columns)
    yield from _iter_duplicate_warnings(cells, canonical_row_indices, columns)
    suffixed_names = [
        column.name for column in columns if column.role == "input" and get_goal_suffix(column.name)
    ]
    if suffixed_names:
        yield (
            f"Took {format_list(suffixed_names)} as input in spite of the final sign; "
            f"{format_option('ignore')} an outcome."
        )
    category_warnings = (
        warning
        for column in get_key_columns(columns)
        if column.type == "symbol"
        for warning in _iter_category_warnings(column, cells[column.name])
    )
    yield from islice(category_warnings, _MAX_CATEGORY_WARNINGS)


def _iter_conversion_warnings(
    cells: pl.DataFrame, raw_cells: pl.DataFrame, columns: Sequence[Column]
) -> Iterator[str]:
    """Yield examples of the numeric `raw_cells` that were rewritten, and of those that became blank."""
    rewritten_examples = []
    blank_examples = []
    for column in columns:
        if column.type != "number" or column.role == "ignored":
            continue
        name = column.name
        values = cells[name]
        raw_values = raw_cells[name]
        rewritten_rows = (values[:_MAX_INSPECTED_ROWS] != raw_values[:_MAX_INSPECTED_ROWS]).arg_true()
        if len(rewritten_rows):
            row = rewritten_rows[0]
            rewritten_examples.append(f"{quote_cell(raw_values[row])} in {name} as {values[row]}")
        if blank_count := raw_values.count() - values.count():
            example = raw_values.filter(values.is_null()).drop_nulls()[0]
            blank_examples.append(f"{quote_cell(example)} in {name} ({format_count(blank_count, 'cell')})")
    if rewritten_examples:
        yield f"Read {format_list(rewritten_examples, max_items=6)}, and the like."
    if blank_examples:
        yield f"Took {format_list(blank_examples, max_items=6)} as blank."


def _iter_duplicate_warnings(
    cells: pl.DataFrame, canonical_row_indices: IntArray, columns: Sequence[Column]
) -> Iterator[str]:
    """Yield the number of merged rows, and the first merge of two spellings, such as 0.5 and 0.50."""
    duplicate_rows = np.flatnonzero(canonical_row_indices != np.arange(len(canonical_row_indices)))
    if not len(duplicate_rows):
        return
    example = f"row {duplicate_rows[0] + 1:,} into row {canonical_row_indices[duplicate_rows[0]] + 1:,}"
    if len(duplicate_rows) > 1:
        example += ", and so on"
    count_text = format_count(len(duplicate_rows), "row")
    yield f"Merged {count_text} with the same inputs as an earlier one ({example})."

    inspected_rows = duplicate_rows[:_MAX_INSPECTED_ROWS]
    duplicates = cells[inspected_rows]
    originals = cells[canonical_row_indices[inspected_rows]]
    for name in (column.name for column in get_key_columns(columns) if column.type == "number"):
        differing_rows = (to_category_keys(duplicates[name]) != to_category_keys(originals[name])).arg_true()
        if len(differing_rows):
            row = differing_rows[0]
            yield (
                f"Took {originals[name][row]} and {duplicates[name][row]} in {name} as one number; "
                f"if they differ, give {format_option('symbolic', name)}."
            )
            return


def _iter_category_warnings(column: Column, cells: pl.Series) -> Iterator[str]:
    """Yield warnings if the categories of `column` are near-duplicates, versions or mostly numbers."""
    categories = list_categories(cells.head(_MAX_INSPECTED_ROWS)).head(_MAX_INSPECTED_CATEGORIES).to_list()
    spelling_by_key: dict[str, str] = {}
    for category in categories:
        first_spelling = spelling_by_key.setdefault(normalize_name(category).rstrip("."), category)
        if first_spelling != category:
            yield (
                f"{column.name} has both {quote_cell(first_spelling)} and {quote_cell(category)}, "
                "which count as different."
            )
            break
    if is_version_column(column.name, pl.Series(categories, dtype=pl.String)):
        yield f"Took {column.name} as version numbers, which are names, so that 3.10 is not 3.1."
        return
    non_numbers = [
        category
        for category in categories
        if not re.fullmatch(PLAIN_NUMBER_PATTERN, category) or re.fullmatch(NUMERIC_CODE_PATTERN, category)
    ]
    if non_numbers and 2 * sum(map(is_numeric_text, categories)) > len(categories):
        example = next((text for text in non_numbers if not is_numeric_text(text)), non_numbers[0])
        numbers = [parse_number(category) for category in categories]
        remedy = ""
        if all(numbers) and is_size_list_column(filter(None, numbers)):
            remedy = f"; if those are fractions, give {format_option('decimal', 'comma')}"
        yield f"Took {column.name} as names, not amounts, as it holds {quote_cell(example)}{remedy}."
