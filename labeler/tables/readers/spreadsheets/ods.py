"""Cell metadata of OpenDocument spreadsheets."""

import re
from collections.abc import Iterator
from itertools import product
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from labeler.tables.readers.spreadsheets.metadata import CellMetadata, CellRange, SheetMetadata

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CELL_TAGS = (f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell")
_ISO_DURATION = re.compile(r"(-?)P(?:([0-9]+)D)?T?(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9.]+)S)?")


def read_ods_metadata(archive: ZipFile, sheet_name: str) -> SheetMetadata:
    """Return the number formats, uncomputed formulas and vertically merged ranges of `sheet_name`."""
    cells: list[CellMetadata] = []
    merged_ranges: list[CellRange] = []
    for row_indices, column_indices, cell in _iterate_cells(archive, sheet_name):
        number_format, number = _infer_number_format_and_days(cell)
        # A formula whose result is the empty string has no value type, but has a paragraph.
        has_result = f"{_OFFICE}value-type" in cell.attrib or len(cell) > 0
        is_uncomputed = f"{_TABLE}formula" in cell.attrib and not has_result
        row_span = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
        if not (number_format or is_uncomputed or row_span > 1):
            continue
        for row_index, column_index in product(row_indices, column_indices):
            cells.append(CellMetadata(row_index, column_index, number_format, number, is_uncomputed))
            if row_span > 1:
                merged_ranges.append(((row_index, column_index), (row_index + row_span - 1, column_index)))
    return SheetMetadata(cells, merged_ranges)


def _iterate_cells(archive: ZipFile, sheet_name: str) -> Iterator[tuple[range, range, Element]]:
    """Yield each cell element of `sheet_name` with the row and column indices over which it repeats."""
    is_selected = False
    row_indices = range(0)
    with archive.open("content.xml") as content:
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if element.tag == f"{_TABLE}table":
                if is_selected:
                    return
                is_selected = element.get(f"{_TABLE}name") == sheet_name
            elif element.tag == f"{_TABLE}table-row" and event == "end":
                if is_selected:
                    row_indices = _advance_range(row_indices, element, "number-rows-repeated")
                    column_indices = range(0)
                    for cell in (child for child in element if child.tag in _CELL_TAGS):
                        column_indices = _advance_range(column_indices, cell, "number-columns-repeated")
                        yield row_indices, column_indices, cell
                element.clear()


def _advance_range(previous: range, element: Element, repeat_attribute: str) -> range:
    """Return the indices after `previous` that `element` covers, according to its `repeat_attribute`."""
    return range(previous.stop, previous.stop + int(element.get(_TABLE + repeat_attribute, 1)))


def _infer_number_format_and_days(cell: Element) -> tuple[str, float | None]:
    """Return the Excel format equivalent to `cell`'s (empty for General), and a time's value in days."""
    value_type = cell.get(f"{_OFFICE}value-type")
    if value_type == "percentage":
        return "0%", None
    if value_type == "time" and (duration := _ISO_DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", ""))):
        days, hours, minutes, seconds = map(float, duration.groups("0")[1:])
        total_days = days + (hours * 3600 + minutes * 60 + seconds) / 86_400
        return "h:mm:ss", -total_days if duration[1] else total_days
    # The displayed text shows the zero padding, so the styles need not be resolved.
    displayed_text = (cell.findtext("{*}p") or "").replace(",", ".")
    is_padded = value_type == "float" and re.fullmatch(r"0[0-9]+(\.[0-9]+)?|[0-9]+\.[0-9]*0", displayed_text)
    if is_padded and float(displayed_text) == float(cell.get(f"{_OFFICE}value", "nan")):
        return re.sub("[0-9]", "0", displayed_text), None
    return "", None
