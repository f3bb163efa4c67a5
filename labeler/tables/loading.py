"""Reading a `Table` from a CSV, TSV, workbook, Parquet, JSON or RIS file, or from a frame."""

import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from labeler.errors import LabelerError
from labeler.tables.cells import clean_cell
from labeler.tables.columns import Column, FileOptions
from labeler.tables.readers.file_types import detect_file_type
from labeler.tables.readers.frames import read_frame, read_parquet
from labeler.tables.readers.header import deduplicate_names
from labeler.tables.readers.non_data_rows import drop_non_data_rows
from labeler.tables.readers.raw_table import (
    MAX_CELL_LENGTH,
    MAX_FILE_BYTES,
    SUBSAMPLE_HINT,
    RawTable,
    build_long_cell_error,
    validate_shape,
)
from labeler.tables.roles import optuna
from labeler.tables.table import Table
from labeler.tables.type_inference import AmbiguousColumnError, ColumnParser
from labeler.tables.values import deduplicate_cells_by_column
from labeler.utils.option_names import format_option

_DEFAULT_OPTIONS = FileOptions()
# Matches every cell that `clean_cell` could change.
_DIRTY_CELL_PATTERN = r"^$|^[ ']| $|[^ -~]"


def read_table(source: Any, options: FileOptions = _DEFAULT_OPTIONS) -> Table:
    """Return the table in `source`, which is a path, or a polars or pandas frame."""
    is_path = isinstance(source, str | PathLike)
    return parse_raw_table(_read_file(Path(source), options) if is_path else read_frame(source), options)


def parse_raw_table(raw_table: RawTable, options: FileOptions) -> Table:
    """Clean the cells of `raw_table`, drop its non-data rows, and infer the type of each column."""
    if options.skip_lines:
        raw_table = raw_table.filter_rows(~raw_table.line_numbers.is_in(options.skip_lines))
    validate_shape(*raw_table.cells.shape)
    levels = deduplicate_cells_by_column(raw_table.cells)
    dirty_cells = _find_cells_to_clean(levels, raw_table)
    clean_table = replace(raw_table, cells=_replace_cells(raw_table.cells, dirty_cells, clean_cell))
    # The rows of a frame must correspond one to one to the caller's.
    if raw_table.line_noun != "row":
        clean_table = drop_non_data_rows(clean_table, options.keep_lines or ())
    if clean_table.cells.is_empty():
        raise LabelerError("The table has no rows below its header; give it one for each candidate.")
    has_dropped_rows = clean_table.cells.height < raw_table.cells.height
    if has_dropped_rows:
        raw_table = raw_table.filter_rows(raw_table.line_numbers.is_in(clean_table.line_numbers.implode()))
    # Only in a text file that labeler wrote is an apostrophe known to escape a formula.
    has_escapes = raw_table.is_labeler_export and raw_table.line_noun == "line"
    raw_cells = _replace_cells(raw_table.cells, dirty_cells, lambda cell: _strip_padding(cell, has_escapes))
    if dirty_cells or has_dropped_rows:
        levels = deduplicate_cells_by_column(clean_table.cells)
    return _build_table(clean_table, raw_cells, levels, options)


def _read_file(path: Path, options: FileOptions) -> RawTable:
    """Read and parse the file at `path`. Raise `LabelerError` if it is too large or cannot be read."""
    try:
        path = path.expanduser()
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LabelerError(
                f"The file is larger than the limit of {MAX_FILE_BYTES // 2**30} GB; {SUBSAMPLE_HINT}."
            )
        data = path.read_bytes()
    except FileNotFoundError:
        raise LabelerError(f"There is no file {path}; check its name and directory.") from None
    except OSError as error:
        raise LabelerError(f"{path} cannot be read ({error.strerror}); name a table's file.") from None
    return read_raw_table(data, str(path), options)


def read_raw_table(data: bytes, name: str, options: FileOptions) -> RawTable:
    """Parse `data`, the contents of the file `name`, with the reader for its type."""
    # The readers are imported on demand, as each is slow to load.
    file_type = detect_file_type(data, name, options)
    if file_type == "workbook":
        from labeler.tables.readers.excel import read_workbook

        return read_workbook(data, name, options)
    if options.sheet is not None:
        raise LabelerError(
            f"{name} is not a workbook, so it has no sheets; leave out {format_option('sheet')}."
        )
    if file_type == "parquet":
        return read_parquet(data)
    if file_type == "ris":
        from labeler.tables.readers.ris import read_ris

        return read_ris(data, options)
    if file_type == "json":
        from labeler.tables.readers.json_records import read_json

        return read_json(data, options)
    from labeler.tables.readers.csv import read_csv

    return read_csv(data, options)


def _find_cells_to_clean(levels: dict[str, pl.Series], raw_table: RawTable) -> dict[str, pl.Series]:
    """Return the distinct cells that `clean_cell` could change, for each column in `levels` that has any.

    Raise `LabelerError` if a cell of `raw_table` is longer than `MAX_CELL_LENGTH`.
    """
    dirty_cells = {}
    for key, cells in levels.items():
        if (cells.str.len_bytes() > MAX_CELL_LENGTH).any():
            lengths = raw_table.cells[key].str.len_chars()
            if (lengths > MAX_CELL_LENGTH).any():
                raise build_long_cell_error(raw_table.format_location(lengths.arg_max() or 0))
        matches = cells.filter(cells.str.contains(_DIRTY_CELL_PATTERN)).unique()
        if len(matches):
            dirty_cells[key] = matches
    return dirty_cells


def _replace_cells(
    cells: pl.DataFrame, dirty_cells: dict[str, pl.Series], transform: Callable[[str], str | None]
) -> pl.DataFrame:
    """Return `cells` with `transform` applied to those that `dirty_cells` lists for their column."""
    changed_columns = []
    for key, old_cells in dirty_cells.items():
        new_cells = pl.Series(map(transform, old_cells), dtype=pl.String)
        if not old_cells.equals(new_cells):
            changed_columns.append(cells[key].replace(old_cells, new_cells))
    return cells.with_columns(changed_columns)


def _strip_padding(cell: str, has_escapes: bool) -> str | None:
    """Return `cell` without NULs and padding, and if `has_escapes`, without a formula's apostrophe."""
    cell = cell.replace("\0", "").strip().strip("\u200b\ufeff").strip()
    if has_escapes:
        cell = re.sub(r"^'(?='*[-=+@])", "", cell)
    return cell or None


def _build_table(
    clean_table: RawTable, raw_cells: pl.DataFrame, levels: dict[str, pl.Series], options: FileOptions
) -> Table:
    """Return a `Table` with the columns of `clean_table` named and parsed.

    `raw_cells` and `levels` are keyed like `clean_table.cells`.
    `levels` is from `deduplicate_cells_by_column`.
    """
    keys_by_name, original_names, renaming_notes = _assign_unique_column_names(clean_table)
    notes = [*clean_table.notes, *renaming_notes]
    cells = pl.DataFrame({name: clean_table.cells[key] for name, key in keys_by_name.items()})
    levels_by_name = {name: levels[key] for name, key in keys_by_name.items()}
    masked_outcomes = optuna.mask_unfinished_outcomes(cells)
    if masked_outcomes:
        notes.append("Took the trials that are not COMPLETE as unlabelled.")
        levels_by_name |= {outcomes.name: outcomes for outcomes in masked_outcomes}
    named_table = replace(
        clean_table,
        cells=cells.with_columns(masked_outcomes),
        typed_columns={name for name, key in keys_by_name.items() if key in clean_table.typed_columns},
        string_columns={name for name, key in keys_by_name.items() if key in clean_table.string_columns},
    )
    parser = ColumnParser(named_table, levels_by_name, options)
    parsed_columns, ambiguous_names = _parse_columns(parser, list(keys_by_name))
    roles = named_table.default_roles
    return Table(
        cells=pl.DataFrame([normalized_cells for _, normalized_cells in parsed_columns]),
        raw_cells=pl.DataFrame({name: raw_cells[key] for name, key in keys_by_name.items()}),
        columns=tuple(column for column, _ in parsed_columns),
        notes=tuple(notes),
        original_names=original_names,
        ambiguous_columns=frozenset(ambiguous_names),
        parser=parser,
        default_roles=replace(roles, ignore=(*roles.ignore, *optuna.find_custom_objective_names(cells))),
    )


def _assign_unique_column_names(raw_table: RawTable) -> tuple[dict[str, str], dict[str, str], list[str]]:
    """Give each column of `raw_table` a unique name, and omit those with neither a name nor cells.

    Return the column key for each name, the original name of each renamed column, and a note on each.
    """
    unique_names, original_names = deduplicate_names(raw_table.header)
    keys_by_name = {}
    notes = []
    for column_number, (cells, name) in enumerate(zip(raw_table.cells, unique_names, strict=True), 1):
        if original_names.get(name) == "" and not cells.count():
            del original_names[name]
            continue
        if name in original_names:
            reason = f"repeats the name {original_names[name]}" if original_names[name] else "has no name"
            notes.append(f"Column {column_number} {reason}, so it is called {name}.")
        keys_by_name[name] = cells.name
    return keys_by_name, original_names, notes


def _parse_columns(parser: ColumnParser, names: list[str]) -> tuple[list[tuple[Column, pl.Series]], set[str]]:
    """Return each column in `names` with its normalized cells, and the names of the ambiguous ones."""
    parsed_columns = []
    ambiguous_names = set()
    for name in names:
        try:
            parsed_columns.append(parser.parse_column(name))
        except AmbiguousColumnError:
            parsed_columns.append(parser.parse_as_categorical(name))
            ambiguous_names.add(name)
    return parsed_columns, ambiguous_names
