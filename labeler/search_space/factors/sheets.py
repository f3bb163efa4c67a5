"""Factors in a sheet: a column of levels for each, or a row for each with its name, low, high and step."""

import polars as pl

from labeler.errors import LabelerError
from labeler.parsing.column_names import normalize_name
from labeler.parsing.conditions import split_outside_quotes, strip_quotes
from labeler.search_space.factors.grammar import FactorDefinition
from labeler.search_space.factors.levels import format_cells_as_levels
from labeler.tables.columns import Column, FileOptions
from labeler.tables.free_text import is_file_path_column, is_free_text_column, is_link_column
from labeler.tables.loading import read_table
from labeler.tables.table import Table

# A longer table is never detected as a sheet of factors.
MAX_SHEET_ROWS = 50
# A column that ends before the last row counts as a list of levels only up to this length.
MAX_SHORT_LIST_LENGTH = 12
# Up to this row count, one column that ends before the last row is enough to detect a sheet.
MAX_TINY_SHEET_ROWS = 3
_HEADINGS_BY_FIELD = {
    "name": ("name", "factor", "parameter", "variable"),
    "low": ("low", "min", "minimum", "lower", "from"),
    "high": ("high", "max", "maximum", "upper", "to"),
    "step": ("step", "increment"),
    "scale": ("scale",),
    "levels": ("levels", "values"),
    "if": ("if", "condition"),
    "unit": ("unit", "units"),
    "note": ("note", "notes", "comment", "description"),
}
# These columns describe a row, so they are not factors.
_METADATA_HEADINGS = ("id", "name", "title", "abstract", "comments", *_HEADINGS_BY_FIELD["note"])


def read_factor_lines(sheet: object, options: FileOptions) -> list[str]:
    """Return a `NAME=VALUES` line for each factor in `sheet`, which is a path or a data frame."""
    return [definition.line for definition in _parse_sheet(read_table(sheet, options))]


def _parse_sheet(table: Table) -> list[FactorDefinition]:
    """Return the definitions in `table`, which has a row or else a column for each factor."""
    headings = _match_row_layout_headings(table)
    if not headings:
        return [_parse_column(table, column) for column in table.columns if table.cells[column.name].count()]
    for name in table.cells.columns:
        if name not in headings.values():
            raise LabelerError(
                f"The sheet of factors has a column {name}; keep to name, low, high, step, scale, levels "
                "and if."
            )
    numeric_names = [headings[field] for field in ("low", "high", "step") if field in headings]
    cells = table.raw_cells.with_columns(table.cells.select(numeric_names)).fill_null("")
    rows = cells.rename({name: field for field, name in headings.items()}).to_dicts()
    return [_parse_row(dict.fromkeys(_HEADINGS_BY_FIELD, "") | row) for row in rows]


def is_factor_sheet(table: Table, input_names: list[str]) -> bool:
    """Return whether `table` defines factors: one per row, or one per column in `input_names`."""
    if table.cells.height > MAX_SHEET_ROWS:
        return False
    headings = _match_row_layout_headings(table)
    if headings and len(headings) == table.cells.width:
        return not table.cells[headings["name"]].is_duplicated().any()
    columns = [table.cells[name] for name in input_names]
    return all(map(_is_level_list, columns)) and _is_ragged([cells.count() for cells in columns])


def _is_level_list(cells: pl.Series) -> bool:
    """Return whether `cells` are distinct short values that start at the header and have no gap."""
    levels = cells.head(cells.count()).drop_nulls()
    if levels.n_unique() < cells.count() or normalize_name(cells.name) in _METADATA_HEADINGS:
        return False
    return not (is_free_text_column(levels) or is_link_column(levels) or is_file_path_column(levels))


def _is_ragged(lengths: list[int]) -> bool:
    """Return whether the columns' `lengths` differ more than those of a table with some blank last cells."""
    height = max(lengths, default=0)
    short_lengths = [length for length in lengths if length < height]
    if not short_lengths or max(short_lengths) > MAX_SHORT_LIST_LENGTH:
        return False
    if height <= MAX_TINY_SHEET_ROWS:
        return True
    if len(lengths) == 2:
        return height <= MAX_SHORT_LIST_LENGTH and short_lengths[0] <= max(height / 2, MAX_TINY_SHEET_ROWS)
    return len(set(short_lengths)) > 1 or 2 * len(short_lengths) > len(lengths)


def _match_row_layout_headings(table: Table) -> dict[str, str]:
    """Return the column name by field, or {} unless `table` has a name column and levels or bounds."""
    headings = {
        field: name
        for name in table.cells.columns
        for field, synonyms in _HEADINGS_BY_FIELD.items()
        if normalize_name(name) in synonyms
    }
    has_values = "levels" in headings or {"low", "high"} <= headings.keys()
    return headings if "name" in headings and has_values else {}


def _parse_column(table: Table, column: Column) -> FactorDefinition:
    """Return the definition for a `column` of levels, or for one whose only cell is a range."""
    is_numeric = column.type == "number" and not column.is_date
    frame = table.cells if is_numeric else table.raw_cells
    cells: pl.Series = frame[column.name].drop_nulls()
    name = _append_unit(column.name, column.unit)
    if len(cells) == 1 and ".." in cells[0]:
        return FactorDefinition.from_values(name, cells[0])
    return FactorDefinition.from_values(name, format_cells_as_levels(cells.to_list()))


def _parse_row(row: dict[str, str]) -> FactorDefinition:
    """Return the definition for `row`, which maps every field to its text and has either bounds or levels."""
    name = _append_unit(row["name"], row["unit"])
    bounds = [row["low"], row["high"]]
    if row["levels"] and not any(bounds):
        levels = split_outside_quotes(row["levels"], ";" if ";" in row["levels"] else ",")
        values_text = format_cells_as_levels([strip_quotes(level) for level in levels])
    elif all(bounds) and not row["levels"]:
        options = [text for text in (row["step"], row["scale"]) if normalize_name(text) not in ("", "linear")]
        values_text = ":".join(["..".join(bounds), *options])
    else:
        raise LabelerError(
            f"In the sheet, {name or 'a line'} needs either low and high, or levels; fill them in."
        )
    return FactorDefinition.from_values(name, values_text)._replace(condition_text=row["if"])


def _append_unit(name: str, unit: str) -> str:
    """Return `name (unit)`, or `name` alone if either is empty or it already contains `unit`."""
    return f"{name} ({unit})" if name and unit and unit not in name else name
