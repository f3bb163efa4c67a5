"""Reading .xlsx, .xls and .ods workbooks. calamine gives the values, and `spreadsheets` their formats."""

import io
import re
from collections.abc import Iterable
from datetime import time, timedelta
from functools import cache
from itertools import islice
from typing import Any
from zipfile import ZipFile

import polars as pl
from openpyxl.utils.cell import get_column_letter
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from labeler.errors import LabelerError
from labeler.parsing.column_names import normalize_name
from labeler.parsing.number_parsing import AMBIGUOUS_NUMBER_PATTERN
from labeler.tables.cells import to_cell_text
from labeler.tables.columns import FileOptions
from labeler.tables.readers.file_types import detect_workbook_type
from labeler.tables.readers.header import HEADER_SCAN_ROW_COUNT, find_header_line
from labeler.tables.readers.panics import convert_panics
from labeler.tables.readers.raw_table import RawTable, build_line_numbers, validate_shape
from labeler.tables.readers.spreadsheets.metadata import CellMetadata, CellRange, SheetMetadata
from labeler.tables.readers.spreadsheets.ods import read_ods_metadata
from labeler.tables.readers.spreadsheets.xls import read_xls_cell_metadata
from labeler.tables.readers.spreadsheets.xlsx import read_xlsx_cell_metadata
from labeler.utils.formatting import format_list
from labeler.utils.option_names import format_option

# calamine's limit on the cells that a sheet spans.
MAX_SHEET_CELL_COUNT = 100_000_000
# A larger number in a time format is a timestamp whose date is hidden. Day 10,000 is in 1927.
MAX_DURATION_DAYS = 10_000
# Quoted or escaped characters, colors, conditions and locales. `[h]` is elapsed time.
_FORMAT_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]', re.IGNORECASE)


class _DisplayedNumber(str):
    """The text of a numeric cell, as the sheet displays it."""


def read_workbook(data: bytes, name: str, options: FileOptions) -> RawTable:
    """Parse one sheet of `data`, the contents of the workbook file `name`."""
    try:
        workbook_type = detect_workbook_type(data, name)
        with convert_panics():
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
            sheet, notes = _select_sheet(workbook, options.sheet, load_merged_cells=workbook_type != "ods")
            validate_shape(sheet.height - 1, sheet.width)
            rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
        metadata = _read_metadata(data, workbook_type, sheet)
        _apply_formats(rows, metadata.cells)
    except LabelerError:
        raise
    except PasswordError:
        raise LabelerError(f"{name} is protected by a password; save a copy without one.") from None
    # The parsers raise errors of a dozen types on a damaged file.
    except Exception as error:
        if "Cell limit" in str(error):
            message = (
                f"The sheet spans more than the limit of {MAX_SHEET_CELL_COUNT:,} cells; save it as .csv."
            )
        else:
            message = f"{name} is damaged or is no workbook; save it again as .xlsx or .csv."
        raise LabelerError(message) from None
    _fill_merged_cells(rows, metadata.merged_ranges)
    first_row_index = sheet.start[0] if sheet.start else 0
    return _build_raw_table(rows, first_row_index, options, notes)


def _build_raw_table(
    rows: list[list[Any]], first_row_index: int, options: FileOptions, notes: list[str]
) -> RawTable:
    """Find the header of a sheet's `rows`, which are empty before `first_row_index`, and convert the rest."""
    scan_row_count = first_row_index + (options.header_line or 0) + HEADER_SCAN_ROW_COUNT
    leading_rows = {
        row_number: [_to_text(value) for value in row]
        for row_number, row in enumerate(islice(rows, scan_row_count), 1)
        if row_number not in (options.skip_lines or ())
    }
    header_line, header_notes = find_header_line(leading_rows, options, "row")
    header = leading_rows[header_line]
    columns: dict[str, pl.Series] = {}
    typed_keys = set()
    for index in range(len(header)):
        key = str(index)
        columns[key], is_typed = _convert_to_text_and_typed_flag([row[index] for row in rows[header_line:]])
        if is_typed:
            typed_keys.add(key)
    cells = pl.DataFrame(columns)
    return RawTable(
        header,
        cells,
        build_line_numbers(header_line + 1, cells.height),
        line_noun="sheet row",
        typed_columns=frozenset(typed_keys),
        notes=notes + header_notes,
    )


def _select_sheet(
    workbook: CalamineWorkbook, sheet_name: str | None, load_merged_cells: bool
) -> tuple[CalamineSheet, list[str]]:
    """Return the sheet `sheet_name`, or else the only visible one with a table, and notes on the choice."""
    worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if sheet_name is None:
        candidates = [sheet for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        candidates = [
            sheet for sheet in worksheets if normalize_name(sheet.name) == normalize_name(sheet_name)
        ]
        if not candidates:
            names = format_list((f"'{sheet.name}'" for sheet in worksheets), "or")
            raise LabelerError(
                f"The workbook has no sheet '{sheet_name}'; give {format_option('sheet')} {names}."
            )
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=load_merged_cells) for sheet in candidates
    ]
    nonempty_sheets = [sheet for sheet in sheets if sheet.height]
    if not nonempty_sheets:
        raise LabelerError("The sheet is empty; give it a header and a row for each candidate.")
    # A cover page or a page of notes has a single column or row.
    tables = [sheet for sheet in nonempty_sheets if sheet.height > 1 and sheet.width > 1] or nonempty_sheets
    if len(tables) > 1:
        names = format_list((f"'{sheet.name}'" for sheet in tables), "or")
        raise LabelerError(
            f"The workbook has several sheets; choose one with {format_option('sheet')} {names}."
        )
    notes = [f"Read the sheet '{tables[0].name}'."] if len(nonempty_sheets) > 1 else []
    return tables[0], notes


def _read_metadata(data: bytes, workbook_type: str, sheet: CalamineSheet) -> SheetMetadata:
    """Return the number formats, formulas and merged ranges of `sheet` in the workbook `data`."""
    if workbook_type == "xls":
        return SheetMetadata(read_xls_cell_metadata(data, sheet.name), sheet.merged_cell_ranges)
    archive = ZipFile(io.BytesIO(data))
    if workbook_type == "ods":
        return read_ods_metadata(archive, sheet.name)
    return SheetMetadata(read_xlsx_cell_metadata(archive, sheet.name), sheet.merged_cell_ranges)


def _apply_formats(rows: list[list[Any]], cells: Iterable[CellMetadata]) -> None:
    """Replace each number in `rows` by its displayed form, and reject uncomputed formulas in `cells`."""
    for cell in cells:
        if cell.is_uncomputed:
            raise LabelerError(
                f"The formula in cell {get_column_letter(cell.column_index + 1)}{cell.row_index + 1} was "
                "never computed; open the workbook in a spreadsheet program, "
                "recalculate it and save it first."
            )
        if cell.row_index < len(rows):
            row = rows[cell.row_index]
            if cell.column_index < len(row):
                row[cell.column_index] = _apply_format(row[cell.column_index], cell)
    # The remaining numbers have the General format.
    for row in rows:
        row[:] = [_format_number(value) if type(value) in (int, float) else value for value in row]


def _apply_format(value: Any, cell: CellMetadata) -> Any:
    """Return `value` as a duration or a displayed number, if the format of `cell` makes it one."""
    if cell.number is not None and _is_time_format(cell.number_format):
        # calamine returns 1.25 days in the format h:mm as a date in January 1900.
        is_time_of_day = isinstance(value, time) and 0 <= cell.number < 1
        if not is_time_of_day and abs(cell.number) < MAX_DURATION_DAYS:
            return timedelta(milliseconds=round(cell.number * 86_400_000))
    if type(value) in (int, float):
        return _format_number(value, *_parse_percent_flag_and_padding(cell.number_format))
    return value


@cache
def _is_time_format(number_format: str) -> bool:
    """Return whether `number_format` shows hours or seconds, and no day or year."""
    tokens = _FORMAT_DECORATION.sub("", number_format).lower()
    return bool(re.search("[hs]", tokens) and re.fullmatch(r"(?:am/pm|a/p|[^a-gi-ln-rt-z])*", tokens))


@cache
def _parse_percent_flag_and_padding(number_format: str) -> tuple[bool, int, int]:
    """Return whether `number_format` is a percentage, and its minimum digits before and after the point."""
    is_percentage = "%" in _FORMAT_DECORATION.sub("", number_format)
    padding = re.fullmatch(r"(0+)(?:\.(0+))?", number_format)
    if not padding:
        return is_percentage, 0, 0
    return is_percentage, len(padding[1]), len(padding[2] or "")


def _format_number(
    value: float, is_percentage: bool = False, integer_digits: int = 0, decimal_digits: int = 0
) -> _DisplayedNumber:
    """Return `value` as a percentage, or zero-padded (007, 1.50) unless the padding would round it.

    Digits beyond the 15th are dropped, as they are only a formula's floating-point error.
    """
    text = f"{value * 100 if is_percentage else value:.15g}"
    if integer_digits:
        width = integer_digits + 1 + decimal_digits if decimal_digits else integer_digits
        padded_text = f"{value:0{width}.{decimal_digits}f}"
        if float(padded_text) == float(text):
            text = padded_text
    return _DisplayedNumber(f"{text}%" if is_percentage else text)


def _fill_merged_cells(rows: list[list[Any]], merged_ranges: Iterable[CellRange]) -> None:
    """Copy the top-left cell of each of `merged_ranges` down its column in `rows`, skipping empty rows."""
    for (first_row_index, column_index), (last_row_index, _) in merged_ranges:
        for row in rows[first_row_index + 1 : last_row_index + 1]:
            if column_index < len(row) and any(cell is not None for cell in row):
                row[column_index] = rows[first_row_index][column_index]


def _to_text(value: object) -> str | None:
    """Return a cell's `value` as text. An error becomes its code, such as `#N/A`."""
    return value.value if isinstance(value, CellError) else to_cell_text(value)


def _convert_to_text_and_typed_flag(values: list[Any]) -> tuple[pl.Series, bool]:
    """Return `values` as text, and whether they include typed numbers or times and no ambiguous text."""
    has_ambiguous_text = any(
        type(value) is str and re.search(rf"[0-9],[0-9]|\b{AMBIGUOUS_NUMBER_PATTERN}\b", value)
        for value in values
    )
    if has_ambiguous_text:
        # Among numbers stored as text, a typed 1.125 becomes 1.1250 so that it is not parsed as 1125.
        values = [
            re.sub(rf"^-?{AMBIGUOUS_NUMBER_PATTERN}\b", r"\g<0>0", value)
            if type(value) is _DisplayedNumber
            else value
            for value in values
        ]
    is_typed = not has_ambiguous_text and any(
        isinstance(value, _DisplayedNumber | time | timedelta) for value in values
    )
    return pl.Series(map(_to_text, values), dtype=pl.String), is_typed
