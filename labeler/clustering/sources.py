"""Conversion of the supported row sources to tables and frames."""

from collections.abc import Mapping
from dataclasses import replace
from io import IOBase
from typing import Any

import polars as pl

from labeler.clustering.chunk_reader import EMPTY_STREAM_MESSAGE, TableChunk, read_text_chunks
from labeler.errors import LabelerError
from labeler.tables.cells import to_cell_text
from labeler.tables.columns import FileOptions
from labeler.tables.loading import read_table
from labeler.tables.table import Table


def as_table(rows: Any, options: FileOptions) -> Table:
    """Convert `rows` to a `Table`. `rows` is a `Table`, an open file, a path, a frame or dicts."""
    if isinstance(rows, IOBase):
        chunks = list(read_text_chunks(rows, options, None))
        if not chunks:
            raise LabelerError(EMPTY_STREAM_MESSAGE)
        cells = pl.concat([chunk.cells for chunk in chunks], how="diagonal")
        table = TableChunk(cells, None, chunks[0].separator).to_table(options)
        chunk_notes = [note for chunk in chunks for note in chunk.notes]
        return replace(table, notes=(*chunk_notes, *table.notes))
    source = as_source(rows)
    if source is not rows:
        return TableChunk(source).to_table(options)
    return rows if isinstance(rows, Table) else read_table(rows, options)


def as_source(rows: Any) -> Any:
    """Convert `rows` to a frame if it is a dict or a list of dicts. Return other sources unchanged."""
    rows = [rows] if isinstance(rows, Mapping) else rows
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
        return rows
    names = dict.fromkeys(name for row in rows for name in row)
    return pl.DataFrame(
        [pl.Series(name, [to_cell_text(row.get(name)) for row in rows], pl.String) for name in names]
    )
