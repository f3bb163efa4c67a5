"""Reading a table in chunks, from a file of any length or an unbounded stream."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import IOBase
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from labeler.errors import LabelerError
from labeler.tables.cells import clean_cell
from labeler.tables.columns import FileOptions
from labeler.tables.loading import parse_raw_table, read_raw_table, read_table
from labeler.tables.readers.csv import describe_encoding, detect_encoding, read_csv
from labeler.tables.readers.file_types import SAMPLE_BYTES, UTF16_BOMS, detect_file_type
from labeler.tables.readers.frames import read_frame, read_parquet_batches
from labeler.tables.readers.header import HEADER_SCAN_ROW_COUNT, deduplicate_names
from labeler.tables.readers.json_records import is_json_lines, read_json
from labeler.tables.readers.non_data_rows import drop_subheaders
from labeler.tables.readers.raw_table import RawTable
from labeler.tables.table import Table

EMPTY_STREAM_MESSAGE = "The stream is empty; send it a header line and then a row for each candidate."
FIRST_CHUNK_LINE_COUNT = 5000
MAX_CHUNK_CELLS = 500_000
# A quote that stays open for more lines than this is malformed input, not a cell with line breaks.
MAX_QUOTED_LINES = 1000
_STREAM_NAME = "The stream"


class TableChunk(NamedTuple):
    """Consecutive rows of a table, as text cells."""

    cells: pl.DataFrame
    line_numbers: pl.Series | None = None
    """The line number of each row in the source text."""
    separator: str = ""
    notes: tuple[str, ...] = ()
    """Messages about what was skipped or assumed while parsing."""

    def to_table(self, options: FileOptions) -> Table:
        """Parse the chunk with `options`, inferring the column types from the text as for a file."""
        raw_table = replace(read_frame(self.cells), separator=self.separator, string_columns=frozenset())
        return parse_raw_table(raw_table, replace(options, skip_lines=None))


def read_file_chunks(path: Path, options: FileOptions, row_interval: int | None) -> Iterator[TableChunk]:
    """Yield the chunks of the file at `path`. A format that cannot be split gives a single chunk."""
    path = path.expanduser()
    try:
        with path.open("rb") as file:
            prefix = file.peek(SAMPLE_BYTES)
            if detect_file_type(prefix, str(path), options) == "parquet":
                yield from map(TableChunk, read_parquet_batches(path, row_interval))
            elif _is_line_based(prefix, str(path), options):
                yield from read_text_chunks(file, options, row_interval)
            else:
                yield _convert_to_chunk(read_table(path, options))
    except OSError as error:
        raise LabelerError(
            f"{path} cannot be read ({error.strerror}); check its name and directory."
        ) from None


def read_text_chunks(file: IOBase, options: FileOptions, row_interval: int | None) -> Iterator[TableChunk]:
    """Yield the chunks of `file`. If it is line-based, a chunk ends at each multiple of `row_interval` rows.

    On `KeyboardInterrupt`, the lines already read are yielded before the exception propagates.
    """
    reader = _ChunkReader(options, row_interval)
    lines: list[bytes] = []
    # A file opened in text mode exposes its binary stream as `buffer`.
    file = getattr(file, "buffer", file)
    while True:
        try:
            _append_lines_from_file(
                lines, file, reader.get_next_chunk_line_count(), reader.allows_line_breaks
            )
        except KeyboardInterrupt:
            yield from reader.parse_lines(lines)
            raise
        if not lines:
            return
        if not reader.has_started and not _is_line_based(b"".join(lines), _STREAM_NAME, options):
            raw_table = read_raw_table(b"".join(lines) + file.read(), _STREAM_NAME, options)
            yield _convert_to_chunk(parse_raw_table(raw_table, options))
            return
        yield from reader.parse_lines(lines)
        lines.clear()


def _is_line_based(prefix: bytes, name: str, options: FileOptions) -> bool:
    """Return whether the file that begins with `prefix` can be split at line feeds."""
    file_type = detect_file_type(prefix, name, options)
    if prefix.startswith(UTF16_BOMS) or options.sheet is not None:
        return False
    return file_type == "csv" or (file_type == "json" and is_json_lines(prefix))


def _convert_to_chunk(table: Table) -> TableChunk:
    """Return all of `table` as a single chunk."""
    return TableChunk(table.raw_cells, notes=table.notes)


@contextmanager
def translate_error_positions(unit: str, numbers: pl.Series | range, new_unit: str) -> Iterator[None]:
    """Convert a chunk-relative position in a `LabelerError` to a position in the whole stream.

    The first "`unit` n" in the message becomes "`new_unit` m", where `m = numbers[n - 1]`.
    """

    def translate_match(match: re.Match[str]) -> str:
        name = new_unit.capitalize() if match[0][0].isupper() else new_unit
        index = int(match[1].replace(",", "")) - 1
        return f"{name} {numbers[index]:,}"

    try:
        yield
    except LabelerError as error:
        raise LabelerError(
            re.sub(rf"(?i)\b{unit} ([0-9]+(?:,[0-9]{{3}})*)", translate_match, str(error), count=1)
        ) from None


def _append_lines_from_file(
    lines: list[bytes], file: IOBase, line_count: int, allows_line_breaks: bool
) -> None:
    """Append `line_count` lines of `file` to `lines`, and more to close a quote if `allows_line_breaks`.

    `lines` is modified in place, so that the caller has the lines read before a `KeyboardInterrupt`.
    """
    lines.extend(islice(file, line_count))
    quote_count = b"".join(lines).count(b'"')
    while allows_line_breaks and quote_count % 2 and len(lines) < line_count + MAX_QUOTED_LINES:
        line = file.readline()
        if not line:
            break
        lines.append(line)
        quote_count += line.count(b'"')


def _rename_columns(raw_table: RawTable, names: list[str]) -> pl.DataFrame:
    """Return the cells of `raw_table` with the column names `names`."""
    return raw_table.cells.rename(dict(zip(raw_table.cells.columns, names, strict=True)))


class _ChunkReader:
    """A parser that detects the format from the first chunk, and reuses its separator and column names."""

    def __init__(self, options: FileOptions, row_interval: int | None) -> None:
        self._options = options
        self._row_interval = row_interval
        self._column_names: list[str] = []
        self._separator = ""
        self._line_count = 0
        self._row_count = 0
        self._is_json = False
        self._has_quoted_header = False

    @property
    def has_started(self) -> bool:
        return bool(self._column_names)

    @property
    def allows_line_breaks(self) -> bool:
        """Whether a quoted cell may continue on the next line."""
        return not self._is_json

    def get_next_chunk_line_count(self) -> int:
        """Return the number of lines to read for the next chunk, including any header lines."""
        if self.has_started:
            max_row_count = max(MAX_CHUNK_CELLS // max(len(self._column_names), 10), 100)
            header_line_count = 0
        else:
            max_row_count = FIRST_CHUNK_LINE_COUNT
            header_line_count = self._options.header_line or 1
        if self._row_interval is None:
            return max_row_count
        remaining_row_count = self._row_interval - self._row_count % self._row_interval
        return header_line_count + min(max_row_count, remaining_row_count)

    def parse_lines(self, lines: list[bytes]) -> Iterator[TableChunk]:
        """Yield the chunk parsed from `lines`, or nothing if they are blank."""
        data = b"".join(lines)
        if data.strip():
            notes = self._detect_encoding_once(data)
            if not self.has_started:
                self._is_json = detect_file_type(data, _STREAM_NAME, self._options) == "json"
            chunk = self._read_json(data) if self._is_json else self._read_csv(data)
            self._row_count += chunk.cells.height
            yield chunk._replace(notes=(*notes, *chunk.notes))
        self._line_count += len(lines)

    def _detect_encoding_once(self, data: bytes) -> list[str]:
        """Detect the encoding of the first non-ASCII `data`, store it for later chunks, and return notes."""
        if self._options.encoding or data.isascii():
            return []
        encoding = detect_encoding(data)
        self._options = replace(self._options, encoding=encoding)
        return describe_encoding(data, encoding)

    def _read_json(self, data: bytes) -> TableChunk:
        """Parse `data` as JSON Lines, with a column for every key seen so far."""
        with translate_error_positions("line", range(self._line_count + 1, 2**62), "line"):
            raw_table = read_json(data, self._options, is_partial=True)
        names = deduplicate_names(raw_table.header)[0]
        self._column_names = list(dict.fromkeys([*self._column_names, *names]))
        # A key that no record of this chunk has is a blank column.
        schema = pl.DataFrame(schema=dict.fromkeys(self._column_names, pl.String))
        return TableChunk(pl.concat([schema, _rename_columns(raw_table, names)], how="diagonal"))

    def _read_csv(self, data: bytes) -> TableChunk:
        """Parse `data` as delimited text, dropping subheaders before the first data row."""
        raw_table = self._read_later_chunk(data) if self.has_started else self._read_first_chunk(data)
        if not self._row_count:
            raw_table = self._drop_subheaders(raw_table)
        return TableChunk(
            _rename_columns(raw_table, self._column_names),
            raw_table.line_numbers,
            raw_table.separator,
            tuple(raw_table.notes),
        )

    def _drop_subheaders(self, raw_table: RawTable) -> RawTable:
        """Return `raw_table` without the subheaders among its first rows."""
        head = raw_table.cells.head(HEADER_SCAN_ROW_COUNT)
        cells = pl.DataFrame([pl.Series(column.name, map(clean_cell, column), pl.String) for column in head])
        cleaned_head = replace(
            raw_table,
            header=[*self._column_names],
            cells=cells,
            line_numbers=raw_table.line_numbers.head(HEADER_SCAN_ROW_COUNT),
        )
        data_rows = drop_subheaders(cleaned_head, self._options.keep_lines or ())
        dropped_lines = cleaned_head.line_numbers.filter(
            ~cleaned_head.line_numbers.is_in(data_rows.line_numbers.implode())
        )
        is_retained = ~raw_table.line_numbers.is_in(dropped_lines.implode())
        return replace(raw_table.filter_rows(is_retained), notes=data_rows.notes)

    def _read_first_chunk(self, data: bytes) -> RawTable:
        """Parse `data`, and store its column names, separator and header quoting."""
        raw_table = read_csv(data, self._options)
        self._column_names = deduplicate_names(raw_table.header)[0]
        self._separator = raw_table.separator
        self._has_quoted_header = b'"' in data.partition(b"\n")[0]
        return raw_table

    def _read_later_chunk(self, data: bytes) -> RawTable:
        """Parse `data` below a synthetic two-line header, numbering lines within the whole stream."""
        # A one-column table has an unprintable separator, which `sep=` cannot declare. A tab is equivalent.
        directive = (
            f"sep={self._separator}" if self._separator.isprintable() or self._separator == "\t" else ""
        )
        # In TSV, a quoted header shows that quotes are syntax.
        placeholder = '"x"' if self._has_quoted_header else "x"
        header = f"{directive}\n{self._separator.join([placeholder] * len(self._column_names))}\n"
        skip_lines = tuple(
            line - self._line_count + 2 for line in self._options.skip_lines or () if line > self._line_count
        )
        options = FileOptions(
            header_line=2, separator="tab", encoding=self._options.encoding, skip_lines=skip_lines
        )
        with translate_error_positions("line", range(self._line_count - 1, 2**62), "line"):
            raw_table = read_csv(header.encode() + data, options)
        return replace(raw_table, line_numbers=raw_table.line_numbers.cast(pl.Int64) + (self._line_count - 2))
