"""Writing a table as CSV, TSV, Excel or Parquet."""

import io
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from labeler.errors import LabelerError
from labeler.parsing.number_parsing import PLAIN_NUMBER_PATTERN
from labeler.tables.columns import Column
from labeler.tables.dates import parse_iso_datetimes
from labeler.tables.readers.frames import to_text_series
from labeler.utils.atomic_write import validate_output_path, write_atomically
from labeler.utils.formatting import format_list

OUTPUT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
# Excel's limits. The row count excludes the header, and the cell length is in UTF-16 code units.
MAX_EXCEL_ROW_COUNT = 1_048_575
MAX_EXCEL_COLUMN_COUNT = 16_384
MAX_EXCEL_CELL_LENGTH = 32_767
# In characters.
_MIN_COLUMN_WIDTH = 10
_MAX_COLUMN_WIDTH = 50
# A lone sign or a signed number starts like a formula, but needs no escaping.
_SIGNED_NUMBER_PATTERN = r"^[-+]?(?:[0-9.,]+(?:[eE][-+]?[0-9]+)?%?)?$"
_WORKBOOK_OPTIONS = {"nan_inf_to_errors": True, "constant_memory": True, "use_zip64": True}


def validate_table_path(path: Path | str, overwrite: bool = False) -> Path:
    """Return `path` with `~` expanded, or raise `LabelerError` if `write_table` would reject it.

    This lets a caller fail before it computes the table.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise LabelerError(
            f"{path.name} has no supported file extension; "
            f"end its name in {format_list(OUTPUT_SUFFIXES, 'or')}."
        )
    validate_output_path(path, overwrite)
    return path


def write_table(
    frame: pl.DataFrame,
    path: Path | str,
    *,
    columns: Sequence[Column] = (),
    normalized_cells: pl.DataFrame | None = None,
    overwrite: bool = False,
) -> None:
    """Write `frame` to `path` atomically, in the format that the suffix names.

    `frame` holds the cells as the user wrote them, and `normalized_cells` the same in plain notation.
    Excel and Parquet files store the numeric and date `columns` as such, if the two frames agree on them.
    """
    path = validate_table_path(path, overwrite)
    suffix = path.suffix.lower()
    typed_columns = {
        column.name: column
        for column in columns
        if _has_normalized_numeric_cells(column, frame, normalized_cells)
    }
    with write_atomically(path, overwrite) as file:
        if suffix == ".xlsx":
            _write_workbook(frame, typed_columns, file)
        elif suffix == ".parquet":
            _write_parquet(frame, typed_columns, file)
        else:
            _write_csv(frame, file, separator="\t" if suffix == ".tsv" else ",")


def _has_normalized_numeric_cells(
    column: Column, frame: pl.DataFrame, normalized_cells: pl.DataFrame | None
) -> bool:
    """Return whether `column` holds numbers or dates, and `frame` has its cells as normalized strings.

    A cell such as `1.250` whose entry in `normalized_cells` is `1250` makes it False, since a cast would
    change the value. Nulls are not compared, and a column that `normalized_cells` lacks counts as normalized.
    """
    name = column.name
    if column.type != "number" or name not in frame or frame[name].dtype != pl.String:
        return False
    if normalized_cells is None or name not in normalized_cells:
        return True
    return (frame[name] == normalized_cells[name]).all()


def _write_csv(frame: pl.DataFrame, file: BinaryIO, separator: str) -> None:
    """Write `frame` to `file` as delimited text, with formulas escaped."""
    names = _escape_formulas(pl.Series(frame.columns))
    columns = [
        to_text_series(cells).str.strip_suffix(".0") if cells.dtype.is_numeric() else _escape_formulas(cells)
        for cells in frame
    ]
    text_frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
    # Without a byte-order mark Excel misreads accents, but with one some scripts misread the first name.
    has_non_ascii = any(cells.str.contains(r"[^\x00-\x7f]").any() for cells in (names, *columns))
    text_frame.write_csv(file, separator=separator, include_bom=has_non_ascii)


def _escape_formulas(cells: pl.Series) -> pl.Series:
    """Return `cells` as text, with an apostrophe before each that a spreadsheet would run as a formula.

    Reading the file removes the apostrophe again.
    """
    cells = to_text_series(cells)
    is_formula = cells.str.contains("^'*[-=+@]") & ~cells.str.contains(_SIGNED_NUMBER_PATTERN)
    return ("'" + cells).zip_with(is_formula, cells) if is_formula.any() else cells


def _cast_losslessly(cells: pl.Series, column: Column | None) -> pl.Series:
    """Return `cells` as numbers or dates if those convert back to the same text, and otherwise unchanged.

    Among fractional numbers, 2 may become 2.0.
    """
    if column is None:
        return cells
    dtypes = (pl.Date, pl.Datetime) if column.is_date else (pl.Int64, pl.Float64)
    for dtype in dtypes:
        source = parse_iso_datetimes(cells) if column.is_date else cells
        values = source.cast(dtype, strict=False)
        round_trip = to_text_series(values)
        if (round_trip.eq_missing(cells) | round_trip.str.strip_suffix(".0").eq_missing(cells)).all():
            return values
    return cells


def _write_parquet(frame: pl.DataFrame, typed_columns: dict[str, Column], file: BinaryIO) -> None:
    """Write `frame` to `file` as Parquet, with `typed_columns` as numbers or dates where that is lossless."""
    # polars reports a failed write as a ComputeError without an errno, so it writes to memory.
    buffer = io.BytesIO()
    columns = [_cast_losslessly(cells, typed_columns.get(cells.name)) for cells in frame]
    pl.DataFrame(columns).write_parquet(buffer)
    file.write(buffer.getbuffer())


@contextmanager
def _create_workbook(file: BinaryIO) -> Iterator[xlsxwriter.Workbook]:
    """Yield a workbook that is written to `file` if the block succeeds. A failed write raises OSError."""
    buffer = io.BytesIO()
    # XlsxWriter spools each part to a temporary file, and leaves those files behind after an error.
    with TemporaryDirectory(ignore_cleanup_errors=True) as spool_directory:
        workbook = xlsxwriter.Workbook(buffer, _WORKBOOK_OPTIONS | {"tmpdir": spool_directory})
        try:
            yield workbook
            workbook.close()
        except FileCreateError as error:
            os_error = error.args[0]
            # Finalize XlsxWriter's unclosed ZipFile now. Once `buffer` is closed, doing so prints an error.
            traceback.clear_frames(os_error.__traceback__)
            raise os_error from None
        finally:
            for sheet in workbook.worksheets():
                # Otherwise the finalizer retries the failed flush, and prints the error.
                with suppress(OSError):
                    sheet.row_data_fh.close()
    file.write(buffer.getbuffer())


def _write_workbook(frame: pl.DataFrame, typed_columns: dict[str, Column], file: BinaryIO) -> None:
    """Write `frame` to `file` as an .xlsx workbook with one sheet."""
    _validate_excel_limits(frame)
    with _create_workbook(file) as workbook:
        sheet = workbook.add_worksheet("Rows")
        # By default, XlsxWriter turns some strings into formulas or links.
        sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
        for column_index, cells in enumerate(frame):
            # In the text format, a retyped 007 keeps its zeros. An empty column must accept any type.
            is_text = cells.dtype == pl.String and cells.count() and cells.name not in typed_columns
            column_format = workbook.add_format({"num_format": "@" if is_text else "General"})
            sheet.set_column(column_index, column_index, _compute_column_width(cells), column_format)
        header_format = workbook.add_format({"bold": True, "bottom": 1, "bg_color": "#E8EEF4"})
        sheet.write_row(0, 0, frame.columns, header_format)
        _configure_sheet(sheet, frame)
        _write_rows(workbook, sheet, frame, typed_columns)


def _configure_sheet(sheet: Worksheet, frame: pl.DataFrame) -> None:
    """Set the frozen header, the filter and the print layout of `sheet`, which holds `frame`."""
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, frame.height, frame.width - 1)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(width=1, height=0)
    sheet.hide_gridlines(0)
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})


def _write_rows(
    workbook: xlsxwriter.Workbook, sheet: Worksheet, frame: pl.DataFrame, typed_columns: dict[str, Column]
) -> None:
    """Write the rows of `frame` below the header of `sheet`."""
    cell_formats = {"": None}
    columns = [typed_columns.get(name) for name in frame.columns]
    for row_index, row in enumerate(frame.fill_nan(None).iter_rows(), 1):
        for column_index, (cell, column) in enumerate(zip(row, columns, strict=True)):
            value, number_format = _to_excel_value_and_format(cell, column) if column and cell else (cell, "")
            if number_format not in cell_formats:
                cell_formats[number_format] = workbook.add_format({"num_format": number_format})
            sheet.write(row_index, column_index, value, cell_formats[number_format])


def _to_excel_value_and_format(cell: str, column: Column) -> tuple[object, str]:
    """Return `cell` as a number or a date with the number format that displays it as written.

    If there is no such format, return the text. An empty format means the sheet column's default format.
    """
    if column.is_date:
        # Excel's calendar is wrong before March 1900, and it stores no microseconds.
        if cell < "1900-03" or not re.fullmatch(r"[0-9]{4}-[0-9-]{5}( [0-9:]{8})?", cell):
            return cell, ""
        has_time = len(cell) > 10
        return datetime.fromisoformat(cell), "yyyy-mm-dd hh:mm:ss" if has_time else "yyyy-mm-dd"
    if not re.fullmatch(PLAIN_NUMBER_PATTERN, cell):
        return cell, ""
    number = float(cell)
    if f"{number:.15g}" == cell:
        return number, ""
    decimal_count = len(cell.partition(".")[2])
    if decimal_count and len(cell) <= 16 and f"{number:.{decimal_count}f}" == cell:
        return number, "0." + "0" * decimal_count
    return cell, ""


def _validate_excel_limits(frame: pl.DataFrame) -> None:
    """Raise `LabelerError` if `frame` has more rows, more columns or a longer cell than Excel holds."""
    if frame.height > MAX_EXCEL_ROW_COUNT:
        raise _build_limit_error(MAX_EXCEL_ROW_COUNT, "rows")
    if frame.width > MAX_EXCEL_COLUMN_COUNT:
        raise _build_limit_error(MAX_EXCEL_COLUMN_COUNT, "columns")
    header = pl.Series(frame.columns, dtype=pl.String)
    for cells in (header, *frame):
        if cells.dtype == pl.String and (_count_utf16_units(cells) > MAX_EXCEL_CELL_LENGTH).any():
            raise _build_limit_error(
                MAX_EXCEL_CELL_LENGTH, "characters in a cell, with an emoji counting as two"
            )


def _build_limit_error(limit: int, unit: str) -> LabelerError:
    return LabelerError(f"Excel holds at most {limit:,} {unit}; write a .csv or .parquet file.")


def _count_utf16_units(cells: pl.Series) -> pl.Series:
    """Return the length of each of `cells` in UTF-16 code units."""
    return cells.str.len_chars() + cells.str.count_matches(r"[\x{10000}-\x{10FFFF}]")


def _compute_column_width(cells: pl.Series) -> int:
    """Return a width in characters that fits the name and the first 1,000 of `cells`, within limits."""
    max_length = max(map(len, to_text_series(cells.head(1000)).drop_nulls()), default=0)
    # The header is bold and has a filter button.
    header_width = len(cells.name) + 4
    return min(max(max_length + 2, header_width, _MIN_COLUMN_WIDTH), _MAX_COLUMN_WIDTH)
