"""Encoding columns of cells as numbers, and finding duplicate rows."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.number_parsing import is_numeric_text, parse_number
from labeler.parsing.outcomes import MAX_OUTCOME_MAGNITUDE, from_stored_outcome, parse_outcome
from labeler.tables.cells import is_missing_marker, quote_cell
from labeler.tables.columns import Column
from labeler.tables.dates import parse_iso_datetimes
from labeler.utils.option_names import format_option

# Column-major order is the fastest to fill, but a wider matrix than this is mostly read by rows.
_MAX_COLUMN_MAJOR_WIDTH = 64
# Below this row count, a fast path costs more than it saves.
_MIN_FAST_PATH_ROW_COUNT = 50_000
# A column is deduplicated if a sample of its first rows has fewer distinct cells than the limit.
_DEDUPLICATION_SAMPLE_SIZE = 20_000
_DEDUPLICATION_DISTINCT_LIMIT = 14_000


def get_distinct_cells(cells: pl.Series) -> pl.Series:
    """Return the distinct non-null `cells`, in order of appearance."""
    # Comparing hashes takes a third of the time that `unique` does.
    return cells.gather(cells.hash().arg_unique()).drop_nulls()


def deduplicate_cells_by_column(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """Return the cells of `frame` by column name. Only long, repetitive columns are deduplicated."""
    if frame.height < _MIN_FAST_PATH_ROW_COUNT:
        return frame.to_dict()
    distinct_counts = frame.head(_DEDUPLICATION_SAMPLE_SIZE).select(pl.all().hash().n_unique())
    repetitive_columns = [
        pl.col(count.name) for count in distinct_counts if count[0] < _DEDUPLICATION_DISTINCT_LIMIT
    ]
    distinct_lists = frame.select(
        column.gather(column.hash().arg_unique()).implode() for column in repetitive_columns
    )
    return frame.to_dict() | {series.name: series[0].alias(series.name) for series in distinct_lists}


def to_numbers(column: Column, cells: pl.Series) -> pl.Series:
    """Return the normalized `cells` of `column` as floats, or null. A date becomes days since 1970."""
    if column.is_date:
        return parse_iso_datetimes(cells).dt.epoch("us") / 86_400e6
    # Integers parse twice as fast as floats.
    if len(cells) > _MIN_FAST_PATH_ROW_COUNT and (cells[0] or "").isdecimal():
        integers = cells.cast(pl.Int32, strict=False)
        if integers.null_count() == cells.null_count():
            return integers.cast(pl.Float64)
    return cells.cast(pl.Float64, strict=False)


def to_category_keys(cells: pl.Series) -> pl.Series:
    """Return `to_category_key` of each of `cells`."""
    if not cells.str.contains(r"\.0+$|^(?i:true|false)$").any():
        return cells
    keys = cells.str.replace(r"^(-?[0-9]+)\.0+$", "$1")
    return keys.str.replace(r"^(?i:true)$", "true").str.replace(r"^(?i:false)$", "false")


def list_categories(cells: pl.Series) -> pl.Series:
    """Return the first spelling of each category in `cells`.

    They are in order of appearance, so that appending rows changes no category code.
    """
    spellings = get_distinct_cells(cells)
    return spellings.filter(to_category_keys(spellings).is_first_distinct())


def to_category_codes(cells: pl.Series) -> pl.Series:
    """Return the index of each of `cells` in `list_categories(cells)`, as a float."""
    spellings = get_distinct_cells(cells)
    code_by_key: dict[str, int] = {}
    codes = pl.Series(
        [code_by_key.setdefault(key, len(code_by_key)) for key in to_category_keys(spellings).to_list()],
        dtype=pl.Float64,
    )
    return cells.hash().replace_strict(spellings.hash(), codes, default=None, return_dtype=pl.Float64)


def encode_column(column: Column, cells: pl.Series) -> pl.Series:
    """Return the `cells` of `column` as floats that are equal where the cells mean the same."""
    return to_numbers(column, cells) if column.type == "number" else to_category_codes(cells)


def build_matrix(columns: Iterable[pl.Series], row_count: int, column_count: int) -> FloatArray:
    """Return `columns` as a matrix of shape `(row_count, column_count)`."""
    matrix = np.empty(
        (row_count, column_count), order="F" if column_count <= _MAX_COLUMN_MAJOR_WIDTH else "C"
    )
    for column_index, column in enumerate(columns):
        matrix[:, column_index] = column.to_numpy()
    return matrix


def parse_outcome_cells(goal: Goal, cells: pl.Series, *, is_stored: bool = False) -> pl.Series:
    """Return `cells` as outcomes of `goal`, with null for a missing value.

    With `is_stored`, the study has already accepted `cells`, so they are parsed by `from_stored_outcome`.
    """
    values = cells.cast(pl.Float64, strict=False)
    if (
        not goal.is_categorical
        and values.null_count() == cells.null_count()
        and (values.abs() <= MAX_OUTCOME_MAGNITUDE).all()
    ):
        return values
    reject_mixed_percentages_and_fractions(goal.name, cells)
    spellings = get_distinct_cells(cells)
    outcomes = [_parse_outcome_cell(goal, cell, cells, is_stored) for cell in spellings]
    return cells.replace_strict(spellings, outcomes, default=None, return_dtype=pl.Float64).fill_nan(None)


def reject_mixed_percentages_and_fractions(name: str, cells: pl.Series) -> None:
    """Raise `LabelerError` if the `cells` of the column `name` mix percentages with numbers in (0, 1]."""
    numbers = cells.cast(pl.Float64, strict=False)
    fractions = cells.filter((numbers > 0) & (numbers <= 1))
    percentages = cells.filter(cells.str.ends_with("%"))
    if len(fractions) and len(percentages):
        raise LabelerError(
            f"{name} has both {percentages[0]} and {fractions[0]}, which may be a fraction; write them alike."
        )


def _parse_outcome_cell(goal: Goal, cell: str, cells: pl.Series, is_stored: bool) -> float:
    """Return `cell` as an outcome of `goal`, or NaN if it is missing. An error names its row in `cells`."""
    try:
        return from_stored_outcome(goal, cell) if is_stored else parse_outcome(goal, cell)
    except LabelerError:
        if is_missing_marker(cell):
            return math.nan
    row_number = ((cells == cell).arg_max() or 0) + 1
    number = parse_number(cell)
    if goal.words:
        remedy = f"write one of {', '.join(goal.words)}"
    elif number and abs(float(number.to_plain_notation())) > MAX_OUTCOME_MAGNITUDE:
        remedy = f"write a penalty below {MAX_OUTCOME_MAGNITUDE:g}"
    elif any(map(is_numeric_text, cells.drop_nulls().head(100))):
        remedy = "write one plain number"
    else:
        remedy = f"order its words as in {format_option('goal', goal.name + ':bad<ok<good')}"
    raise LabelerError(
        f"Row {row_number:,} has {goal.name} = {quote_cell(cell)}; {remedy}, or leave the cell blank."
    )


def find_canonical_rows(cells: pl.DataFrame, columns: Sequence[Column]) -> IntArray:
    """Return, for each row of `cells`, the index of the first row that equals it in all of `columns`.

    Rows are compared by a 64-bit hash. Among a million rows, two collide once in 30 million tables.
    """
    canonical_rows = np.arange(cells.height)
    # The rows that may still have a duplicate, and their hashes over the columns so far.
    row_indices = np.arange(cells.height)
    hashes = pl.zeros(cells.height, pl.UInt64, eager=True)
    # Hash growing batches of columns, the most varied first, as most rows soon prove unique.
    columns = sorted(columns, key=lambda column: (column.type != "number", column.value_type != "fractional"))
    start = 0
    batch_size = 2
    while start < len(columns) and len(row_indices):
        batch_columns = columns[start : start + batch_size]
        batch = pl.DataFrame([cells[column.name] for column in batch_columns])
        if len(row_indices) != cells.height:
            batch = batch[row_indices]
        hash_inputs = [hashes, *map(encode_column, batch_columns, batch, strict=True)]
        hashes = pl.DataFrame({str(index): series for index, series in enumerate(hash_inputs)}).hash_rows()
        is_duplicate = _compute_duplicate_mask(hashes)
        row_indices = row_indices[is_duplicate.to_numpy()]
        hashes = hashes.filter(is_duplicate)
        start += batch_size
        batch_size *= 4
    first_rows = pl.DataFrame({"row": row_indices, "key": hashes}).select(pl.col("row").min().over("key"))
    canonical_rows[row_indices] = first_rows.to_series().to_numpy()
    return canonical_rows


def _compute_duplicate_mask(hashes: pl.Series) -> pl.Series:
    """Return `hashes.is_duplicated()`, computed several times faster."""
    sorted_hashes = np.sort(hashes.to_numpy())
    duplicates = sorted_hashes[1:][sorted_hashes[1:] == sorted_hashes[:-1]]
    return hashes.is_in(pl.Series(duplicates).unique().implode())
