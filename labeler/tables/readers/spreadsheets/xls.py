"""Cell metadata of Excel 97-2003 workbooks."""

import io
from collections.abc import Iterator

import xlrd

from labeler.tables.readers.spreadsheets.metadata import CellMetadata


def read_xls_cell_metadata(data: bytes, sheet_name: str) -> Iterator[CellMetadata]:
    """Yield the metadata of each number or date cell of `sheet_name` in the workbook `data`."""
    workbook = xlrd.open_workbook(
        file_contents=data,
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        # Instruments write containers with inconsistent sector tables, which Excel and calamine accept.
        ignore_workbook_corruption=True,
        # The default is standard output.
        logfile=io.StringIO(),
    )
    format_codes = {key: number_format.format_str for key, number_format in workbook.format_map.items()}
    number_formats = {style.xf_index: format_codes.get(style.format_key) for style in workbook.xf_list}
    for row_index, row in enumerate(workbook.sheet_by_name(sheet_name).get_rows()):
        for column_index, cell in enumerate(row):
            if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                number_format = number_formats.get(cell.xf_index) or "General"
                yield CellMetadata(row_index, column_index, number_format, cell.value)
