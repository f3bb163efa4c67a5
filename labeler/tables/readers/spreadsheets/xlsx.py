"""Cell metadata of .xlsx workbooks.

openpyxl's loader validates fonts, fills and namespaces, and so rejects valid output of instruments and
Strict Open XML. This module reads only the elements that affect a value, in any namespace.
"""

import posixpath
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import coordinate_to_tuple

from labeler.tables.readers.spreadsheets.metadata import CellMetadata

_GENERAL = "General"


def read_xlsx_cell_metadata(archive: ZipFile, sheet_name: str) -> Iterator[CellMetadata]:
    """Yield the metadata of each cell of `sheet_name` with a formula or a format other than General."""
    workbook_path = _find_related_part_path(archive, "", "officeDocument") or "xl/workbook.xml"
    workbook = _parse_part(archive, workbook_path)
    number_formats = _read_number_formats(archive, workbook_path)
    # A library that writes formulas sets this flag, and stores 0 as a placeholder for each result.
    has_placeholders = any(
        settings.get("fullCalcOnLoad") in ("1", "true") for settings in workbook.iterfind("{*}calcPr")
    )
    with _open_part(archive, _get_sheet_path(archive, workbook_path, workbook, sheet_name)) as sheet:
        for row_index, column_index, cell in _iterate_cells(sheet):
            number_format = number_formats.get(int(cell.get("s") or 0), _GENERAL)
            namespace = cell.tag.removesuffix("c")
            has_formula = cell.find(f"{namespace}f") is not None
            if number_format == _GENERAL and not has_formula:
                continue
            stored_text = cell.findtext(f"{namespace}v")
            is_numeric = cell.get("t", "n") == "n"
            number = float(stored_text) if is_numeric and stored_text else None
            has_only_formula = stored_text is None and len(cell) == 1
            lacks_result = not stored_text if is_numeric else has_only_formula
            is_uncomputed = has_formula and (lacks_result or (has_placeholders and number == 0))
            yield CellMetadata(row_index, column_index, number_format, number, is_uncomputed)


def _iterate_cells(sheet: IO[bytes]) -> Iterator[tuple[int, int, Element]]:
    """Yield each cell with its row and column index. The `r` attributes that state them are optional."""
    row_index = -1
    for _, element in ElementTree.iterparse(sheet):
        namespace, separator, tag = element.tag.rpartition("}")
        if tag != "row":
            continue
        row_index = int(element.get("r") or row_index + 2) - 1
        column_index = -1
        for cell in element.findall(f"{namespace}{separator}c"):
            column_index += 1
            if reference := cell.get("r"):
                row_number, column_number = coordinate_to_tuple(reference)
                row_index = row_number - 1
                column_index = column_number - 1
            yield row_index, column_index, cell
        element.clear()


def _read_number_formats(archive: ZipFile, workbook_path: str) -> dict[int, str]:
    """Return the number format of each style index."""
    try:
        styles = _parse_part(
            archive, _find_related_part_path(archive, workbook_path, "styles") or "xl/styles.xml"
        )
    except KeyError:
        # The styles part is optional.
        return {}
    format_codes = dict(BUILTIN_FORMATS)
    for element in styles.iterfind("{*}numFmts/{*}numFmt"):
        format_codes[int(element.attrib["numFmtId"])] = element.get("formatCode", _GENERAL)
    return {
        index: format_codes.get(int(style.get("numFmtId") or 0), _GENERAL)
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    }


def _get_sheet_path(archive: ZipFile, workbook_path: str, workbook: Element, sheet_name: str) -> str:
    """Return the path in `archive` of the part that holds `sheet_name`."""
    (sheet,) = (sheet for sheet in workbook.iterfind("{*}sheets/{*}sheet") if sheet.get("name") == sheet_name)
    (relationship_id,) = (value for name, value in sheet.items() if name.endswith("}id"))
    paths = {element.get("Id"): path for element, path in _read_relationships(archive, workbook_path)}
    return paths[relationship_id]


def _find_related_part_path(archive: ZipFile, source_path: str, relationship_type: str) -> str | None:
    """Return the path of the first part that `source_path` refers to by `relationship_type`, if any."""
    for element, path in _read_relationships(archive, source_path):
        if element.get("Type", "").endswith(f"/{relationship_type}"):
            return path
    return None


def _read_relationships(archive: ZipFile, source_path: str) -> list[tuple[Element, str]]:
    """Return each relationship of the part at `source_path`, with the archive path of its target."""
    directory, name = posixpath.split(source_path)
    try:
        relationships = _parse_part(archive, posixpath.join(directory, "_rels", f"{name}.rels"))
    except KeyError:
        return []
    return [(element, posixpath.join(directory, element.get("Target", ""))) for element in relationships]


def _parse_part(archive: ZipFile, path: str) -> Element:
    """Return the root element of the XML part at `path`."""
    with _open_part(archive, path) as part:
        return ElementTree.parse(part).getroot()


def _open_part(archive: ZipFile, path: str) -> IO[bytes]:
    """Open the part at `path` in `archive`, or raise `KeyError` if there is none."""
    members = {_normalize_path(name): name for name in archive.namelist()}
    return archive.open(members[_normalize_path(path)])


def _normalize_path(path: str) -> str:
    """Return `path` in canonical form: part names ignore case, and some writers use backslashes."""
    return posixpath.normpath(path.replace("\\", "/")).lstrip("/").lower()
