"""Describing how a table differs from a study's stored copy of it."""

from dataclasses import replace

import numpy as np
import polars as pl

from labeler.core.arrays import IntArray
from labeler.parsing.column_names import RESERVED_PREFIX, format_column_names
from labeler.tables.cells import is_same_cell, quote_cell
from labeler.tables.columns import Column
from labeler.tables.matching import match_columns, match_rows
from labeler.tables.table import Table
from labeler.utils.formatting import format_count


def describe_table_difference(stored_cells: pl.DataFrame, table: Table) -> str | None:
    """Return a clause that describes how `table` differs from `stored_cells`, or None if it does not."""
    matched_columns = match_columns(stored_cells.columns, table)
    removed_names = [name for name in stored_cells.columns if name not in matched_columns]
    if removed_names:
        return f"it no longer has the {format_column_names(removed_names)}"
    matched_names = {column.name for column in matched_columns.values()}
    added_names = [
        name
        for name in table.cells.columns
        if name not in matched_names and not name.startswith(RESERVED_PREFIX)
    ]
    if added_names:
        return f"it has the new {format_column_names(added_names)}"
    if row_count_change := table.cells.height - stored_cells.height:
        direction = "added" if row_count_change > 0 else "removed"
        return f"{format_count(abs(row_count_change), 'row was', 'rows were')} {direction}"
    return _describe_cell_changes(stored_cells, table, matched_columns)


def _describe_cell_changes(
    stored_cells: pl.DataFrame, table: Table, matched_columns: dict[str, Column]
) -> str | None:
    """Describe the first changed cell, or a reordering, of a `table` with the shape of `stored_cells`.

    `matched_columns` maps each stored column's name to its column in `table`.
    """
    changed_indices = {}
    for name, column in matched_columns.items():
        indices = _find_changed_indices(stored_cells[name], column, table)
        if len(indices):
            changed_indices[name] = indices
    if not changed_indices:
        return None

    cells = pl.DataFrame(
        [table.cells[matched_columns[name].name].alias(name) for name in stored_cells.columns]
    )
    columns = [replace(column, name=name) for name, column in matched_columns.items()]
    if _is_permutation(stored_cells, cells, columns):
        return "its rows are in another order"

    column_name = min(changed_indices, key=lambda name: changed_indices[name][0])
    row_index = int(changed_indices[column_name][0])
    old_cell = quote_cell(stored_cells[column_name][row_index])
    new_cell = quote_cell(cells[column_name][row_index])
    description = f"{column_name} in row {row_index + 1:,} was {old_cell} and is now {new_cell}"
    if other_count := sum(map(len, changed_indices.values())) - 1:
        description += f", and {format_count(other_count, 'other cell')} changed"
    return description


def _find_changed_indices(stored_cells: pl.Series, column: Column, table: Table) -> IntArray:
    """Return the row indices at which `column` of `table` differs in value from `stored_cells`."""
    cells = table.cells[column.name]
    categorical_cells = table.get_categorical_cells(column.name)
    indices = (stored_cells.ne_missing(cells) & stored_cells.ne_missing(categorical_cells)).arg_true()
    # Different text can be the same value, so each distinct pair is compared once by value.
    pairs = list(zip(stored_cells[indices], cells[indices], strict=True))
    is_same_by_pair = {pair: is_same_cell(column, *pair) for pair in set(pairs)}
    return indices.to_numpy().astype(np.int64)[[not is_same_by_pair[pair] for pair in pairs]]


def _is_permutation(old_cells: pl.DataFrame, new_cells: pl.DataFrame, columns: list[Column]) -> bool:
    """Return whether `new_cells` has the rows of `old_cells` in any order, compared on `columns`."""
    old_matches, new_matches = np.split(match_rows(old_cells, pl.concat([old_cells, new_cells]), columns), 2)
    return np.array_equal(np.sort(old_matches), np.sort(new_matches))
