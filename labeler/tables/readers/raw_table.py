"""The table of text cells that every reader returns, and its size limits."""

from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from labeler.errors import LabelerError
from labeler.parsing.column_names import RESERVED_PREFIX
from labeler.tables.cells import quote_cell
from labeler.tables.columns import Roles
from labeler.utils.formatting import format_list

MAX_TABLE_ROW_COUNT = 10_000_000
MAX_TABLE_COLUMN_COUNT = 5_000
MAX_TABLE_CELL_COUNT = 250_000_000
MAX_CELL_LENGTH = 100_000
MAX_FILE_BYTES = 4 * 2**30
SUBSAMPLE_HINT = "subsample it with `labeler cluster --method stream --out`"


@dataclass(frozen=True)
class RawTable:
    """A header and rows of text cells, with the location of each row in its file."""

    header: list[str | None]
    """The column names as written, so some may be blank or duplicates."""
    cells: pl.DataFrame
    """A reader names these columns by their index: 0, 1, 2 and so on."""
    line_numbers: pl.Series
    """Each row's number in the file."""
    line_noun: str = "line"
    """What `line_numbers` count, for messages: `line`, `sheet row` or `row`."""
    separator: str = ""
    typed_columns: Set[str] = frozenset()
    """The columns that the file held as numbers or times, whose type needs no further evidence."""
    string_columns: Set[str] = frozenset()
    """The columns that a caller's frame held as text."""
    notes: list[str] = field(default_factory=list)
    default_roles: Roles = field(default_factory=Roles)
    """The roles that the file format implies."""

    @property
    def is_labeler_export(self) -> bool:
        """Whether the table is an export or a worksheet that labeler wrote."""
        return any((name or "").startswith(RESERVED_PREFIX) for name in self.header)

    def format_location(self, row_index: int) -> str:
        """Return the location in the file of the row at `row_index`, such as `line 12`."""
        return f"{self.line_noun} {self.line_numbers[row_index]:,}"

    def filter_rows(self, mask: pl.Series) -> Self:
        """Return a copy with only the rows where `mask` is true."""
        return replace(self, cells=self.cells.filter(mask), line_numbers=self.line_numbers.filter(mask))

    def drop_rows(self, row_indices: list[int], description: str) -> Self:
        """Return a copy without the rows at `row_indices`, and with a note that calls them `description`."""
        if not row_indices:
            return self
        first_cell = next(filter(None, self.cells.row(row_indices[0])))
        line_numbers = self.line_numbers.gather(row_indices).to_list()
        note = describe_skipped_lines(self.line_noun, line_numbers, description, first_cell)
        mask = pl.repeat(True, self.cells.height, eager=True).scatter(row_indices, False)
        return replace(self.filter_rows(mask), notes=[*self.notes, note])


def describe_skipped_lines(line_noun: str, line_numbers: list[int], description: str, first_cell: str) -> str:
    """Return a note that `line_numbers` were skipped as `description`, quoting their `first_cell`."""
    noun = f"{line_noun}s" if len(line_numbers) > 1 else line_noun
    number_list = format_list((f"{line_number:,}" for line_number in line_numbers), max_items=4)
    return f"Skipped {noun} {number_list} as {description} ({quote_cell(first_cell)})."


def build_text_schema(column_count: int) -> dict[str, type[pl.String]]:
    """Return a schema of `column_count` string columns, each named by its index."""
    return {str(index): pl.String for index in range(column_count)}


def build_line_numbers(first_line: int, row_count: int) -> pl.Series:
    """Return `row_count` consecutive line numbers, starting at `first_line`."""
    return pl.int_range(first_line, first_line + row_count, dtype=pl.UInt32, eager=True)


def validate_shape(row_count: int, column_count: int) -> None:
    """Raise `LabelerError` if `row_count`, `column_count` or their product exceeds its limit."""
    for count, limit, noun, remedy in (
        (column_count, MAX_TABLE_COLUMN_COUNT, "columns", "keep fewer"),
        (row_count, MAX_TABLE_ROW_COUNT, "rows", SUBSAMPLE_HINT),
        (row_count * column_count, MAX_TABLE_CELL_COUNT, "cells", SUBSAMPLE_HINT),
    ):
        if count > limit:
            raise LabelerError(f"The table has {count:,} {noun} and the limit is {limit:,}; {remedy}.")


def build_long_cell_error(location: str) -> LabelerError:
    """Return the error for a cell at `location` that is longer than `MAX_CELL_LENGTH`."""
    return LabelerError(
        f"A cell in {location} is longer than the limit of {MAX_CELL_LENGTH:,} characters; "
        "shorten it, or close a quote that was left open."
    )
