"""The number formats, formulas and merged ranges of one sheet."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The zero-based (row, column) indices of a range's first and last cell."""


class CellMetadata(NamedTuple):
    """The zero-based position, number format and formula state of one cell."""

    row_index: int
    column_index: int
    number_format: str
    """In Excel's notation, such as `0.00%` or `h:mm`."""
    number: float | None = None
    """The stored number, before calamine converts it to a date or time."""
    is_uncomputed: bool = False
    """Whether the cell has a formula without a computed result."""


class SheetMetadata(NamedTuple):
    """The cell metadata and merged ranges of one sheet."""

    cells: Iterable[CellMetadata]
    """Cells with a number or a formula. A number that is omitted has the General format."""
    merged_ranges: Sequence[CellRange]
