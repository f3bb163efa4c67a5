"""Reading JSON Lines, and JSON lists of records.

polars' JSON readers reject the NaN that Python writes, round long integers, and report no line numbers.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from types import NoneType
from typing import Any

import polars as pl

from labeler.errors import LabelerError
from labeler.tables.cells import to_cell_text
from labeler.tables.columns import FileOptions
from labeler.tables.readers.csv import convert_to_utf8
from labeler.tables.readers.file_types import JSON_COMMENT_PATTERN
from labeler.tables.readers.raw_table import RawTable, build_line_numbers, validate_shape

# The number of records that are converted to a frame at a time.
_BATCH_SIZE = 20_000
_WHITESPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_EXPECTED_LAYOUT = 'write a list of objects, as in [{"text": "..."}], or one object on each line'


def read_json(data: bytes, options: FileOptions, is_partial: bool = False) -> RawTable:
    """Return a row for each record and a column for each key. Nested keys are joined with a period.

    With `is_partial`, `data` is some lines of a stream, so a single object is always one record.
    """
    data, notes = convert_to_utf8(data, options.encoding)
    data = re.sub(JSON_COMMENT_PATTERN, b"", data)
    frames: list[pl.DataFrame] = []
    value_types: dict[str, set[type]] = {}
    row_count = 0
    for records in batched(_parse_records(data.decode(), is_partial), _BATCH_SIZE, strict=False):
        columns: dict[str, pl.Series] = {}
        for name, values in _flatten_records(records, prefix=""):
            if name in columns:
                raise LabelerError(f"A JSON key and a nested key are both named {name}; rename one of them.")
            types = set(map(type, values))
            value_types.setdefault(name, set()).update(types)
            columns[name] = _convert_values(values, types)
        row_count += len(records)
        validate_shape(row_count, len(value_types))
        frames.append(pl.DataFrame(columns) if columns else pl.DataFrame(height=len(records)))
    cells = pl.concat(frames, how="diagonal") if value_types else pl.DataFrame()
    names = cells.columns
    cells.columns = [str(index) for index in range(cells.width)]
    typed_keys = {
        str(index) for index, name in enumerate(names) if value_types[name] <= {int, float, NoneType}
    }
    line_numbers = build_line_numbers(1, cells.height)
    return RawTable([*names], cells, line_numbers, line_noun="row", typed_columns=typed_keys, notes=notes)


def is_json_lines(start: bytes) -> bool:
    """Return whether the JSON that begins with `start` has one object on its first line, then another."""
    return bool(re.match(rb"(?:\xef\xbb\xbf)?\s*\{.*\}\s*\n\s*\{", start))


def _parse_records(text: str, is_partial: bool) -> Iterator[dict[str, Any]]:
    """Yield each object in `text` that is at the top level or in a top-level list."""
    values = _parse_values(text, is_partial)
    records = chain.from_iterable(value if isinstance(value, list) else [value] for value in values)
    for row_number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise LabelerError(f"Row {row_number:,} of the JSON is not an object; {_EXPECTED_LAYOUT}.")
        yield record


def _parse_values(text: str, is_partial: bool) -> Iterator[Any]:
    """Yield each top-level JSON value in `text`."""
    decoder = json.JSONDecoder(strict=False)
    first_offset = _skip_whitespace(text, 0)
    offset = first_offset
    while offset < len(text):
        is_first = offset == first_offset
        try:
            value, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise LabelerError(
                f"Line {error.lineno:,} is not valid JSON at character {error.colno:,} "
                f"({error.msg.removesuffix(' at')}); correct it, or export the file again."
            ) from None
        except RecursionError, ValueError:
            raise LabelerError(
                "The JSON is nested too deeply or has too long a number; shorten it."
            ) from None
        offset = _skip_whitespace(text, offset)
        if is_first and offset == len(text) and not is_partial and _is_table_object(value):
            raise LabelerError(f"The JSON is a single object, not a list of records; {_EXPECTED_LAYOUT}.")
        yield value


def _skip_whitespace(text: str, offset: int) -> int:
    """Return the offset of the first non-whitespace character of `text` at or after `offset`."""
    match = _WHITESPACE.match(text, offset)
    return match.end() if match else offset


def _is_table_object(value: Any) -> bool:
    """Return whether `value` holds a whole table, by columns or in a wrapper, and so is not one record."""
    if not isinstance(value, dict):
        return False
    fields = value.values()
    has_rows = any(
        isinstance(field, list) and field and isinstance(field[0], dict | list) for field in fields
    )
    return has_rows or all(isinstance(field, dict | list) for field in fields)


def _flatten_records(records: Sequence[dict[str, Any]], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    """Yield the name, with `prefix`, and the values of each column of `records`."""
    keys = dict.fromkeys(chain.from_iterable(records))
    validate_shape(0, len(keys))
    for key in keys:
        name = _replace_surrogates(prefix + key)
        values = [record.get(key) for record in records]
        if dict not in map(type, values):
            yield name, values
            continue
        scalars = [None if isinstance(value, dict) else value for value in values]
        if any(value is not None for value in scalars):
            yield name, scalars
        yield from _flatten_records(
            [value if isinstance(value, dict) else {} for value in values], f"{name}."
        )


def _convert_values(values: list[Any], types: set[type]) -> pl.Series:
    """Return `values`, whose Python types are `types`, as a column of text."""
    if types <= {float, NoneType}:
        return pl.Series(values, dtype=pl.Float64).fill_nan(None).cast(pl.String)
    if types == {int}:
        return pl.Series(list(map(str, values)), dtype=pl.String)
    return pl.Series([_convert_value(value) for value in values], dtype=pl.String)


def _convert_value(value: Any) -> str | None:
    """Return the JSON `value` as a cell. A list stays in JSON notation."""
    if isinstance(value, str):
        return _replace_surrogates(value)
    if isinstance(value, list):
        return _replace_surrogates(json.dumps(value, ensure_ascii=False))
    return to_cell_text(value)


def _replace_surrogates(text: str) -> str:
    """Replace unpaired surrogates in `text`, as left by a truncated emoji, which UTF-8 cannot encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
