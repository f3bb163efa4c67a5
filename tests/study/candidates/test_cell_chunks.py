"""Serialization of a table's cells into Parquet chunks."""

import io

import numpy as np
import polars as pl

from labeler.study.candidates import cell_chunks
from labeler.tables.columns import Column


def test_chunks_round_trip_cells_and_canonical_row_indices(monkeypatch):
    monkeypatch.setattr(cell_chunks, "MAX_CHUNK_CELLS", 6)
    cells = pl.DataFrame(
        {"*": ["007", None, "é", "x", "007"], "^b$": [None] * 5}, schema_overrides={"^b$": pl.String}
    )
    canonical_row_indices = np.array([0, 1, 2, 3, 0])
    chunks = cell_chunks.serialize_cells(cells[:4], cells[:4], canonical_row_indices[:4])
    chunks += cell_chunks.serialize_cells(cells[4:], cells[4:], canonical_row_indices[4:])
    restored_cells, _, restored_indices = cell_chunks.deserialize_cells(chunks)
    assert len(chunks) == 3
    assert restored_cells.equals(cells)
    assert restored_indices.tolist() == canonical_row_indices.tolist()


def test_chunks_store_raw_cells_only_if_they_differ_from_normalized_cells():
    cells = pl.DataFrame({"x": ["1", "2.5"], "y": ["a", "b"]})
    raw_cells = cells.with_columns(x=pl.Series(["1", "2,5"]))
    chunks = [
        cell_chunks.serialize_cells(cells[index], raw_cells[index], np.array([index]))[0]
        for index in range(2)
    ]
    assert [pl.read_parquet(chunk).width for chunk in chunks] == [3, 4]
    restored_cells, restored_raw_cells, _ = cell_chunks.deserialize_cells(chunks)
    assert restored_cells.rows() == cells.rows()
    assert restored_raw_cells.rows() == raw_cells.rows()


def test_legacy_chunk_gets_raw_cells_with_the_column_unit():
    buffer = io.BytesIO()
    pl.DataFrame({"x": ["5", None], "": [0, 1]}).write_parquet(buffer)
    columns = [Column("x", "number", unit="mg")]
    cells, raw_cells, _ = cell_chunks.deserialize_cells([buffer.getvalue()], columns)
    assert cells["x"].to_list() == ["5", None]
    assert raw_cells["x"].to_list() == ["5 mg", None]


def test_chunks_do_not_exceed_max_chunk_bytes(monkeypatch):
    monkeypatch.setattr(cell_chunks, "MAX_CHUNK_BYTES", 5000)
    cells = pl.DataFrame({"x": [np.random.default_rng(seed).bytes(500).hex() for seed in range(40)]})
    chunks = cell_chunks.serialize_cells(cells, cells, np.arange(40))
    assert max(map(len, chunks)) <= 5000
    assert cell_chunks.deserialize_cells(chunks)[0].equals(cells)
