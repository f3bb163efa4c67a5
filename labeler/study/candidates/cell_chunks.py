"""Serialization of a study's cells as the Parquet chunks in its store."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from labeler.core.arrays import IntArray
from labeler.tables.columns import Column

MAX_CHUNK_CELLS = 25_000_000
# SQLite limits a value to 1 GB.
MAX_CHUNK_BYTES = 900_000_000

# These names cannot collide with a table's column, whose name is never blank and never starts with a space.
_CANONICAL_INDEX_COLUMN = " "
_CANONICAL_INDEX_COLUMN_0001 = ""
_RAW_COLUMN_PREFIX = " "


def serialize_cells(
    cells: pl.DataFrame, raw_cells: pl.DataFrame, canonical_row_indices: IntArray
) -> list[bytes]:
    """Return Parquet chunks that hold `cells`, `raw_cells` and `canonical_row_indices`.

    A column of `raw_cells` is stored only if it differs from its column in `cells`.
    """
    raw_columns = [column.alias(_RAW_COLUMN_PREFIX + column.name) for column in raw_cells]
    equality_flags = cells.hstack(raw_columns).select(
        pl.nth(index).eq_missing(pl.nth(index + cells.width)).all() for index in range(cells.width)
    )
    differing_columns = [
        column for column, is_equal in zip(raw_columns, equality_flags.row(0), strict=True) if not is_equal
    ]
    index_column = pl.Series(_CANONICAL_INDEX_COLUMN, canonical_row_indices, dtype=pl.UInt32)
    frame = cells.hstack([*differing_columns, index_column])
    # An empty frame has no slices, but needs a chunk for its schema.
    frame_slices = list(frame.iter_slices(MAX_CHUNK_CELLS // frame.width)) or [frame]
    return [chunk for frame_slice in frame_slices for chunk in _encode_parquet_chunks(frame_slice)]


def _encode_parquet_chunks(frame: pl.DataFrame) -> list[bytes]:
    """Return `frame` as Parquet, halving it until each chunk fits `MAX_CHUNK_BYTES` or has a single row."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression_level=1, statistics=False, row_group_size=10**6)
    midpoint = frame.height // 2
    if buffer.tell() <= MAX_CHUNK_BYTES or not midpoint:
        return [buffer.getvalue()]
    return _encode_parquet_chunks(frame[:midpoint]) + _encode_parquet_chunks(frame[midpoint:])


def deserialize_cells(
    chunks: list[bytes], columns: Sequence[Column] = ()
) -> tuple[pl.DataFrame, pl.DataFrame, IntArray]:
    """Return the cells, the raw cells and the canonical row indices in `chunks`.

    `columns` is needed only for format 0001, which stored the units there and not in the raw cells.
    """
    decoded_chunks = (_decode_chunk(chunk, columns) for chunk in chunks)
    cell_frames, raw_cell_frames, index_columns = zip(*decoded_chunks, strict=True)
    canonical_row_indices = pl.concat(index_columns).to_numpy().astype(np.int64)
    return pl.concat(cell_frames), pl.concat(raw_cell_frames), canonical_row_indices


def _decode_chunk(chunk: bytes, columns: Sequence[Column]) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
    """Return the cells, the raw cells and the canonical row indices in one Parquet `chunk`."""
    series_by_name = pl.read_parquet(chunk).to_dict()
    if _CANONICAL_INDEX_COLUMN_0001 in series_by_name:
        series_by_name[_CANONICAL_INDEX_COLUMN] = series_by_name.pop(_CANONICAL_INDEX_COLUMN_0001)
        series_by_name |= {
            _RAW_COLUMN_PREFIX + column.name: series_by_name[column.name] + f" {column.unit}"
            for column in columns
            if column.unit
        }
    cells = {
        name: series for name, series in series_by_name.items() if not name.startswith(_RAW_COLUMN_PREFIX)
    }
    raw_cells = {
        name: series_by_name.get(_RAW_COLUMN_PREFIX + name, series) for name, series in cells.items()
    }
    return pl.DataFrame(cells), pl.DataFrame(raw_cells), series_by_name[_CANONICAL_INDEX_COLUMN]
