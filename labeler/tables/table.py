"""A user's table, with its cells normalized and its column types inferred."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from labeler.tables.columns import Column, Roles
from labeler.tables.type_inference import ColumnParser


@dataclass(frozen=True, eq=False)
class Table:
    """The result of `read_table`."""

    cells: pl.DataFrame
    """The normalized cells, all text: null for a blank, numbers in plain notation, and dates in ISO form."""
    raw_cells: pl.DataFrame
    """The same cells as the user wrote them, without their padding."""
    columns: tuple[Column, ...]
    notes: tuple[str, ...] = ()
    """Sentences that tell the user what the reader assumed, skipped or renamed."""
    original_names: Mapping[str, str] = field(default_factory=dict)
    """The header cell of each column that was renamed because its name was blank or a duplicate."""
    ambiguous_columns: frozenset[str] = frozenset()
    """The columns that can be parsed in two ways. `columns` and `cells` have them as categorical."""
    parser: ColumnParser | None = None
    default_roles: Roles = field(default_factory=Roles)
    """The roles that the file format implies. The user's roles override them."""

    def get_categorical_cells(self, name: str) -> pl.Series:
        """Return the cells of the column `name` without normalizing numbers or dates."""
        return self.cells[name] if self.parser is None else self.parser.parse_as_categorical(name)[1]

    def parse_column_as(self, column: Column, study_column: Column) -> tuple[Column, pl.Series]:
        """Return this table's `column` and its normalized cells, parsed as `study_column` was.

        Raise `AmbiguousColumnError` if the cells can still be parsed in two ways.
        """
        is_unambiguous = column.name not in self.ambiguous_columns and study_column.thousands_separator != "."
        if self.parser is None or (is_unambiguous and column.type == study_column.type):
            return column, self.cells[column.name]
        if study_column.type != "number":
            return self.parser.parse_as_categorical(column.name)
        return self.parser.parse_column(column.name, study_column)
