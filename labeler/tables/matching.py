"""Matching the columns and rows of another table to those of a study."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from labeler.core.arrays import IntArray
from labeler.errors import LabelerError
from labeler.parsing.column_names import find_column, format_column_names
from labeler.parsing.number_parsing import parse_number
from labeler.tables.cells import (
    MISSING_VALUE_MARKERS,
    clean_cell,
    is_missing_marker,
    is_same_cell,
    is_same_number_after_rounding,
    quote_cell,
)
from labeler.tables.columns import Column
from labeler.tables.dates import DATE_ORDERS, format_iso_datetimes, parse_datetimes
from labeler.tables.table import Table
from labeler.tables.unresolved import UnresolvedColumn, UnresolvedColumnsError, collect_unresolved_columns
from labeler.tables.values import find_canonical_rows, to_numbers

# A number of at most this many characters shows neither a spreadsheet's rounding nor floating-point error.
_MAX_EXACT_LENGTH = 10


def align_columns(columns: Sequence[Column], table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the normalized and the raw cells of `table` under a study's `columns`.

    `table` must have every input column. Any other column that it lacks is null.
    """
    table_columns = match_columns([column.name for column in columns], table)
    missing_names = [
        column.name for column in columns if column.role == "input" and column.name not in table_columns
    ]
    if missing_names:
        raise LabelerError(
            f"The table lacks the {format_column_names(missing_names)}; give it all the study's inputs."
        )
    null_cells = pl.Series(dtype=pl.String).extend_constant(None, table.cells.height)
    cells = dict.fromkeys((column.name for column in columns), null_cells)
    unresolved_columns: list[UnresolvedColumn] = []
    for column in columns:
        if column.name in table_columns:
            with collect_unresolved_columns(unresolved_columns):
                cells[column.name] = _parse_cells_as_study_column(column, table_columns[column.name], table)
    if unresolved_columns:
        raise UnresolvedColumnsError(unresolved_columns)
    raw_cells = {
        name: table.raw_cells[table_columns[name].name] if name in table_columns else null_cells
        for name in cells
    }
    return pl.DataFrame(cells), pl.DataFrame(raw_cells)


def parse_matching_column(column: Column, table: Table) -> pl.Series:
    """Return the column of `table` named like a study's `column`, normalized with `column` as evidence."""
    table_column = match_columns([column.name], table)[column.name]
    return _parse_cells_as_study_column(column, table_column, table)


def compute_unchanged_mask(column: Column, cells: pl.Series, raw_cells: pl.Series, table: Table) -> pl.Series:
    """Return a mask of the cells of `column` in the worksheet `table` that may equal the issued cells.

    `cells` and `raw_cells` are the issued cells, normalized and as written.
    """
    table_column = match_columns([column.name], table)[column.name]
    returned_cells = table.get_categorical_cells(table_column.name)
    date_orders = [column.date_order] if column.date_order else DATE_ORDERS
    returned_dates = [
        format_iso_datetimes(parse_datetimes(returned_cells, order, allow_short_years=True))
        for order in date_orders
    ]
    rows = zip(cells, map(clean_cell, raw_cells), returned_cells, *returned_dates, strict=True)
    return pl.Series([_is_unchanged(column, *row) for row in rows], dtype=pl.Boolean)


def _is_unchanged(
    column: Column, cell: str | None, raw_cell: str | None, returned_cell: str | None, *returned_dates: str
) -> bool:
    """Return whether `returned_cell` can mean the issued `cell`, which was written as `raw_cell`.

    `returned_dates` holds `returned_cell` in ISO form for each possible order of day and month.
    """
    if not returned_cell:
        return not cell
    if returned_cell == raw_cell:
        return True
    is_numeric = column.type == "number"
    if not cell:
        return is_numeric and is_missing_marker(returned_cell)
    if is_same_cell(column, cell, returned_cell):
        return True
    if column.is_date:
        return any(is_same_cell(column, cell, date) for date in returned_dates)
    stored_number = parse_number(raw_cell if is_numeric and raw_cell else cell)
    returned_number = parse_number(returned_cell)
    if not stored_number or not returned_number:
        return False
    if returned_number.unit not in (stored_number.unit, column.unit, ""):
        return False
    if not is_numeric and returned_number.unit == stored_number.unit:
        cell = stored_number.to_plain_notation()
    interpretations = (returned_number.if_decimal_point, returned_number.if_decimal_comma)
    return any(is_same_cell(column, cell, interpretation) for interpretation in interpretations)


def match_columns(names: Sequence[str], table: Table) -> dict[str, Column]:
    """Return the column of `table` for each of `names` that it has. Exact matches take precedence."""
    unmatched_columns = {column.name: column for column in table.columns}
    matches = {name: unmatched_columns.pop(name) for name in names if name in unmatched_columns}
    for name in names:
        if name not in matches and (table_name := find_column(name, unmatched_columns)):
            matches[name] = unmatched_columns.pop(table_name)
    return matches


def match_rows(known_cells: pl.DataFrame, cells: pl.DataFrame, columns: Sequence[Column]) -> IntArray:
    """Return, for each row of `cells`, the first row of `known_cells` that equals it in `columns`, or -1."""
    known_count = known_cells.height
    matches = find_canonical_rows(pl.concat([known_cells, cells]), columns)[known_count:]
    unmatched_indices = np.flatnonzero(matches >= known_count)
    if len(unmatched_indices):
        unmatched_rows = cells[unmatched_indices]
        restored_rows = unmatched_rows.with_columns(
            _restore_rounded_numbers(column, known_cells[column.name], unmatched_rows[column.name])
            for column in columns
            if column.type == "number" and not column.is_date
        )
        if not restored_rows.equals(unmatched_rows):
            canonical_rows = find_canonical_rows(pl.concat([known_cells, restored_rows]), columns)
            matches[unmatched_indices] = canonical_rows[known_count:]
    return np.where(matches < known_count, matches, -1)


def validate_unique_matches(matches: IntArray, canonical_rows: IntArray, missing_names: list[str]) -> None:
    """Raise `LabelerError` if one of `matches` is ambiguous without the columns `missing_names`.

    `canonical_rows` has, for each candidate, the first row that differs from it in those columns at most.
    """
    duplicated_rows = np.flatnonzero(np.bincount(canonical_rows) > 1)
    ambiguous_indices = np.flatnonzero(np.isin(matches, duplicated_rows))
    if len(ambiguous_indices):
        raise LabelerError(
            f"Row {ambiguous_indices[0] + 1:,} of the table matches several of the study's rows; "
            f"add the {format_column_names(missing_names)} to say which."
        )


def _parse_cells_as_study_column(column: Column, table_column: Column, table: Table) -> pl.Series:
    """Return the cells of `table_column`, normalized for the type of a study's `column`.

    Raise `LabelerError` if the units differ, or if a numeric input or identifier has an invalid cell.
    """
    if column.type != "number":
        return table.get_categorical_cells(table_column.name)
    if column.role == "ignored" or not table.cells[table_column.name].count():
        return table.cells[table_column.name]
    parsed_column, cells = table.parse_column_as(table_column, column)
    if column.unit and parsed_column.unit and column.unit != parsed_column.unit:
        raise LabelerError(
            f"The table has {column.name} in {parsed_column.unit} and the study in {column.unit}; "
            "convert it first."
        )
    if parsed_column.type == column.type and parsed_column.is_date == column.is_date:
        return cells
    is_missing = cells.str.to_lowercase().is_in(MISSING_VALUE_MARKERS).fill_null(False)
    cells = cells.set(is_missing, None)
    is_invalid = cells.is_not_null() & ~to_numbers(column, cells).is_finite().fill_null(False)
    if column.role != "goal" and is_invalid.any():
        row_index = is_invalid.arg_max() or 0
        expected_type = "a date, such as 2026-01-31" if column.is_date else "a number"
        raise LabelerError(
            f"Row {row_index + 1:,} has {column.name} = {quote_cell(cells[row_index])}; "
            f"write {expected_type}."
        )
    return cells


def _restore_rounded_numbers(column: Column, known_cells: pl.Series, cells: pl.Series) -> pl.Series:
    """Replace each of `cells` by the number in `known_cells` that it was rounded from, if that is unique."""
    if not any((series.str.len_bytes() > _MAX_EXACT_LENGTH).any() for series in (known_cells, cells)):
        return cells
    levels = np.unique(to_numbers(column, known_cells).drop_nulls())
    distinct_cells = cells.drop_nulls().unique()
    numbers = to_numbers(column, distinct_cells).fill_null(np.nan)
    insertion_indices = np.searchsorted(levels, numbers).tolist()
    # Arithmetic leaves 5.6e-17 for 0, and a 32-bit float 0.30000001192092896 for 0.3.
    tolerance = 1e-12 * min(np.diff(levels), default=0)
    replacements = {}
    for cell, number, index in zip(distinct_cells, numbers, insertion_indices, strict=True):
        # If several levels match, two of the four nearest do.
        matching_levels = [
            level
            for level in levels[max(index - 2, 0) : index + 2].tolist()
            if is_same_number_after_rounding(level, number)
            or abs(level - number) <= tolerance
            or (abs(level) < 2**20 and math.isclose(float(np.float32(level)), number, rel_tol=1e-14))
        ]
        if len(matching_levels) == 1:
            replacements[cell] = repr(matching_levels[0])
    return cells.replace(replacements)
