"""Reading RIS files, which reference managers and literature databases export."""

import re

import polars as pl
import rispy

from labeler.errors import LabelerError
from labeler.tables.columns import FileOptions, Roles
from labeler.tables.readers.csv import convert_to_utf8
from labeler.tables.readers.raw_table import RawTable, build_line_numbers, build_text_schema

# The RIS tags of each column, in order of precedence.
_TAGS_BY_COLUMN = {
    "title": ("TI", "T1", "CT"),
    "abstract": ("AB", "N2"),
    "keywords": ("KW",),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1", "DA"),
    "journal": ("JF", "T2", "JO", "JA"),
    "doi": ("DO",),
    "link": ("UR", "L2", "L1"),
    "id": ("ID", "AN"),
}
_TEXT_COLUMNS = ("title", "abstract", "keywords")
_LIST_COLUMNS = ("keywords", "authors")


def read_ris(data: bytes, options: FileOptions) -> RawTable:
    """Return a row for each record in `data`, with default roles for the columns."""
    data, notes = convert_to_utf8(data, options.encoding)
    text = re.sub("\r\n?", "\n", data.decode()).replace("\ufeff", "")
    tags = re.findall("^([A-Z][A-Z0-9])  -", text, re.MULTILINE)
    _validate_record_tag_pairs([tag for tag in tags if tag in ("TY", "ER")])
    # As a list tag, a field keeps its repetitions and continuation lines.
    mapping = {tag: tag for tag in ("TY", "UK", *tags)}
    records = rispy.loads(text, mapping=mapping, list_tags=[*mapping], delimiter_tags_mapping={}, ignore=[])
    # Any other field is kept for the export, in a column named after its tag.
    standard_tags = {"TY", "ER"}.union(*_TAGS_BY_COLUMN.values())
    other_tags = [tag for tag in dict.fromkeys(tags) if tag not in standard_tags]
    names = [*_TAGS_BY_COLUMN, *other_tags]
    columns = [[_extract_cell(name, record) for record in records] for name in names]
    cells = pl.DataFrame(columns, build_text_schema(len(names)), orient="col")
    nonempty_names = [name for name, column in zip(_TAGS_BY_COLUMN, cells, strict=False) if column.count()]
    roles = Roles(
        text=tuple(name for name in nonempty_names if name in _TEXT_COLUMNS),
        identifiers=tuple(name for name in nonempty_names if name not in _TEXT_COLUMNS),
        ignore=tuple(other_tags),
    )
    line_numbers = build_line_numbers(1, len(records))
    return RawTable([*names], cells, line_numbers, line_noun="row", notes=notes, default_roles=roles)


def _validate_record_tag_pairs(delimiter_tags: list[str]) -> None:
    """Raise `LabelerError` unless `delimiter_tags` are pairs of `TY` and `ER`.

    rispy would drop a truncated record, or join it to the next.
    """
    for index, tag in enumerate([*delimiter_tags, "TY"]):
        expected_tag = "ER" if index % 2 else "TY"
        if tag != expected_tag:
            raise LabelerError(
                f"Record {index // 2 + 1:,} of the RIS file has no line '{expected_tag}  - '; "
                "export the file again, or add that line."
            )


def _extract_cell(name: str, record: dict[str, list[str]]) -> str | None:
    """Return the cell of the column `name`, from the first of its tags that has a value in `record`."""
    for tag in _TAGS_BY_COLUMN.get(name, [name]):
        if lines := [line for line in record.get(tag, ()) if line]:
            return _join_lines(name, lines)
    return None


def _join_lines(name: str, lines: list[str]) -> str:
    """Return the `lines` of a field as one cell of the column `name`."""
    if name == "year":
        year_match = re.search("[0-9]{4}", lines[0])
        return year_match[0] if year_match else lines[0]
    if name in ("doi", "link"):
        return lines[0]
    is_list = name in _LIST_COLUMNS or name not in _TAGS_BY_COLUMN
    separator = "; " if is_list else " "
    return separator.join(lines)
