"""Reading CSV and TSV files."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import batched, islice

import chardet
import numpy as np
import polars as pl
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from labeler.errors import LabelerError
from labeler.tables.cells import quote_cell
from labeler.tables.columns import FileOptions
from labeler.tables.readers.header import HEADER_SCAN_ROW_COUNT, find_header_line
from labeler.tables.readers.non_data_rows import is_footnote
from labeler.tables.readers.raw_table import (
    RawTable,
    build_line_numbers,
    build_long_cell_error,
    build_text_schema,
    describe_skipped_lines,
    validate_shape,
)
from labeler.tables.readers.tsv import has_literal_quotes
from labeler.utils.formatting import format_count
from labeler.utils.option_names import format_option

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}
# The separator of a table with one column: a control character that no cell contains.
NO_SEPARATOR = "\x1f"
# The encodings that spreadsheets write. More make chardet less accurate: see tests/bench/text_encodings.py.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "mac_roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp437"),
    *("koi8-r", "gb18030", "cp932", "euc_jp", "cp949", "big5"),
)
# The slow path converts this many cells to a frame at a time.
_BATCH_CELL_COUNT = 1_000_000
# The size of the sample from which the separator or the encoding is detected.
_SAMPLE_LINE_COUNT = 30
_SAMPLE_BYTES = 100_000
# `_count_byte` compares this many bytes at a time.
_BLOCK_BYTES = 2**18

type _CsvRecord = tuple[int, list[str]]
"""The number of the line on which a record starts, and its cells."""


def read_csv(data: bytes, options: FileOptions) -> RawTable:
    """Parse the delimited text `data`, detecting the encoding, separator and header that `options` omits."""
    data, encoding_notes = convert_to_utf8(data, options.encoding)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if options.skip_lines:
        data = _clear_lines(data, options.skip_lines)
    if declaration := re.match(rb'"?sep=([ -~\t])"?[,;\t]*(?=\n)', data):
        separator = declaration[1].decode()
        data = data[declaration.end() :]
    else:
        separator = SEPARATORS.get(options.separator or "") or _detect_separator(
            data, options.header_line or 1
        )
    if separator == "\t" and has_literal_quotes(data):
        data = _quote_tsv_cells_with_quotes(data)
    else:
        data = _strip_quote_padding(data, separator.encode())

    scan_row_count = (options.header_line or 0) + HEADER_SCAN_ROW_COUNT
    leading_rows = dict(islice(_iter_records(data, separator), scan_row_count))
    header_line, header_notes = find_header_line(leading_rows, options, "line")
    header = leading_rows[header_line]
    notes = encoding_notes + header_notes
    body_line_count = _count_byte(data, b"\n") - header_line
    if not data.endswith(b"\n"):
        body_line_count += 1
    # A quoted line break does not end a row, so with quotes the row count is not yet known.
    validate_shape(0 if b'"' in data else body_line_count, len(header))

    cells = _parse_body_with_polars(data, separator, header_line, body_line_count, len(header))
    if cells is not None:
        line_numbers = build_line_numbers(header_line + 1, body_line_count)
    else:
        records = (record for record in _iter_records(data, separator) if record[0] > header_line)
        cells, line_numbers = _collect_records(_align_records(records, header, separator, notes), len(header))
    return RawTable([*header], cells, line_numbers, line_noun="line", separator=separator, notes=notes)


def detect_encoding(data: bytes) -> str:
    """Return the most probable of `ENCODINGS` for `data`."""
    sample = data[:_SAMPLE_BYTES] if b"\0" in data[:1000] else b" ".join(_sample_non_ascii_words(data))
    return chardet.detect(sample, include_encodings=ENCODINGS)["encoding"] or "utf-8"


def describe_encoding(data: bytes, encoding: str) -> list[str]:
    """Return a note with a word of `data` decoded as `encoding`, or no notes for a UTF encoding."""
    if encoding.lower().startswith("utf"):
        return []
    example = quote_cell(b"".join(_sample_non_ascii_words(data)[:1]).decode(encoding, "replace"))
    return [f"Read the file as {encoding}; if {example} is garbled, give {format_option('encoding')}."]


def convert_to_utf8(data: bytes, declared_encoding: str | None) -> tuple[bytes, list[str]]:
    """Return `data` in UTF-8, and notes on the detected encoding if there is no `declared_encoding`."""
    if data.isascii() and b"\0" not in data[:1000] and not declared_encoding:
        return data, []
    encoding = declared_encoding or detect_encoding(data)
    try:
        utf8_data = data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError, LookupError:
        raise LabelerError(
            f"The file is not a table in {declared_encoding or 'a known encoding'}; "
            "save it as CSV (UTF-8) or Excel, "
            f"or name its encoding, as in {format_option('encoding', 'cp1252')}."
        ) from None
    notes = [] if declared_encoding else describe_encoding(data, encoding)
    return utf8_data, notes


def _sample_non_ascii_words(data: bytes) -> list[bytes]:
    """Return the distinct non-ASCII words in the first 2,000 lines of `data` that have any.

    Digits and ASCII words are the same in every encoding, and would dominate chardet's statistics.
    """
    lines = islice((line for line in io.BytesIO(data) if not line.isascii()), 2000)
    words = (word for line in lines for word in re.split(rb"[,;\s]", line))
    return list(dict.fromkeys(word for word in words if not word.isascii()))


def _clear_lines(data: bytes, line_numbers: tuple[int, ...]) -> bytes:
    """Return `data` with the lines at `line_numbers` empty, so that the others keep their numbers."""
    lines = data.split(b"\n", min(max(line_numbers), len(data)))
    return b"\n".join(
        b"" if line_number in line_numbers else line for line_number, line in enumerate(lines, 1)
    )


def _detect_separator(data: bytes, first_line: int) -> str:
    """Return the separator that splits the lines of `data` from `first_line` on most consistently."""
    lines = islice(io.BytesIO(data), first_line - 1, first_line - 1 + _SAMPLE_LINE_COUNT)
    sample = b"".join(lines).replace(b"\0", b"")[:_SAMPLE_BYTES].decode(errors="ignore")
    dialects = [
        SimpleDialect(separator, quotechar='"', escapechar="")
        for separator in (NO_SEPARATOR, *SEPARATORS.values())
    ]
    # The last line of the sample may be truncated.
    if has_literal_quotes(sample.rpartition("\n")[0].encode()) or has_literal_quotes(sample.encode()):
        dialects.append(SimpleDialect("\t", quotechar="", escapechar=""))
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    best_dialect = max(dialects, key=lambda dialect: (scores[dialect].Q or 0, scores[dialect].P))
    return best_dialect.delimiter or NO_SEPARATOR


def _quote_tsv_cells_with_quotes(data: bytes) -> bytes:
    """Apply CSV quoting to each tab-separated cell of `data` that contains a quote."""
    return re.sub(
        rb'(?<![^\t\n])[^\t\n"]*+"[^\t\n]*+', lambda cell: b'"%b"' % cell[0].replace(b'"', b'""'), data
    )


def _strip_quote_padding(data: bytes, separator: bytes) -> bytes:
    """Return `data` without the spaces between a quoted cell and `separator`."""
    if b'"' not in data or not any(padding in data for padding in (separator + b' "', b'  "', b'" ')):
        return data
    separator = re.escape(separator)
    pattern = rb'(?m)(?:^|(?<=%b)) *+("(?:[^"]++|"")*+")(?: +(?=%b|$))?' % (separator, separator)
    return re.sub(pattern, rb"\1", data)


def _iter_records(data: bytes, separator: str) -> Iterator[_CsvRecord]:
    """Yield each record of `data` with the number of the line on which it starts."""
    reader = csv.reader(map(bytes.decode, io.BytesIO(data)), delimiter=separator, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise build_long_cell_error(f"line {line_number:,}") from None
        raise LabelerError(
            f'Line {line_number:,} has an unclosed quote ("); close it at the end of its cell or remove it, '
            f"or give {format_option('separator')} if the quotes are right."
        ) from None


def _count_byte(data: bytes, byte: bytes, start: int = 0) -> int:
    """Return `data.count(byte, start)`, computed several times faster."""
    blocks = np.split(np.frombuffer(data, np.uint8)[start:], range(_BLOCK_BYTES, len(data), _BLOCK_BYTES))
    return sum(int(np.count_nonzero(block == byte[0])) for block in blocks)


def _parse_body_with_polars(
    data: bytes, separator: str, header_line: int, row_count: int, column_count: int
) -> pl.DataFrame | None:
    """Parse the lines of `data` below `header_line` with polars, which is the fast path.

    Return None unless each of the `row_count` lines is blank, or is one row of `column_count` cells.
    """
    body_offset = sum(map(len, islice(io.BytesIO(data), header_line)))
    if data.count(b'"', 0, body_offset) % 2:
        return None
    try:
        schema = build_text_schema(column_count)
        cells = pl.read_csv(
            data, has_header=False, separator=separator, skip_lines=header_line, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    # polars pads a short row with nulls, so every separator has to be accounted for.
    excess_count = _count_byte(data, separator.encode(), body_offset) - row_count * (column_count - 1)
    # Quoted separators can offset those that a short row lacks, so an excess of 0 alone proves nothing.
    may_have_short_row = cells.to_series(-1).has_nulls()
    if (excess_count or may_have_short_row) and b'"' in data:
        quoted_counts = cells.select(pl.all().str.count_matches(separator, literal=True).sum())
        excess_count -= sum(quoted_counts.row(0))
    if excess_count:
        blank_line_count = len(re.findall(rb"\n(?=\n)", data[body_offset - 1 :]))
        excess_count += blank_line_count * (column_count - 1)
    return cells if cells.height == row_count and not excess_count else None


def _collect_records(records: Iterator[_CsvRecord], column_count: int) -> tuple[pl.DataFrame, pl.Series]:
    """Return the cells of `records` as a frame of `column_count` columns, and their line numbers."""
    schema = build_text_schema(column_count)
    frames = [pl.DataFrame(schema=schema)]
    line_numbers: list[int] = []
    for batch in batched(records, _BATCH_CELL_COUNT // column_count, strict=False):
        frames.append(pl.DataFrame([cells for _, cells in batch], schema=schema, orient="row"))
        line_numbers += [line_number for line_number, _ in batch]
        validate_shape(len(line_numbers), column_count)
    return pl.concat(frames), pl.Series(line_numbers, dtype=pl.UInt32)


def _align_records(
    records: Iterator[_CsvRecord], header: list[str], separator: str, notes: list[str]
) -> Iterator[_CsvRecord]:
    """Yield `records` at the width of `header`, without blank lines and footnotes.

    Append a note on any footnotes to `notes`. Raise `LabelerError` for any other record with too few or too
    many cells, as its cells could be in the wrong columns.
    """
    column_count = len(header)
    min_cell_count = max(column_number for column_number, name in enumerate(header, 1) if name.strip())
    last_blank_line = 0
    footnotes: dict[int, str] = {}
    for line_number, cells in records:
        is_short = len(cells) < min_cell_count
        follows_blank_line = last_blank_line == line_number - 1 or line_number - 1 in footnotes
        if not any(map(str.strip, cells)):
            last_blank_line = line_number
        elif is_short and is_footnote(cells, follows_blank_line):
            footnotes[line_number] = next(filter(str.strip, cells))
        elif is_short or any(map(str.strip, cells[column_count:])):
            remedy = (
                "leave a blank for each missing value"
                if is_short
                else f"quote a cell that holds {separator!r}"
            )
            raise LabelerError(
                f"Line {line_number:,} has {format_count(len(cells), 'cell')} "
                f"but the header has {column_count:,}; {remedy}, or give {format_option('skip-line')}, "
                f"{format_option('header-line')} or {format_option('separator')}."
            )
        else:
            yield line_number, cells[:column_count] + [""] * (column_count - len(cells))
    if footnotes:
        first_footnote = next(iter(footnotes.values()))
        notes.append(describe_skipped_lines("line", list(footnotes), "a remark", first_footnote))
