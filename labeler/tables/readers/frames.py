"""Reading Parquet files, and polars and pandas frames."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from labeler.errors import LabelerError
from labeler.tables.cells import to_cell_text
from labeler.tables.dates import format_iso_datetimes
from labeler.tables.readers.panics import PanicError, convert_panics
from labeler.tables.readers.raw_table import RawTable, build_line_numbers, validate_shape


def read_parquet(data: bytes) -> RawTable:
    """Parse the Parquet file `data`, after checking its shape against the limits."""
    with _convert_parquet_errors():
        scan = pl.scan_parquet(io.BytesIO(data))
        validate_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return replace(read_frame(scan.collect()), string_columns=frozenset())


def read_parquet_batches(path: Path, batch_size: int | None) -> Iterator[pl.DataFrame]:
    """Yield the Parquet file at `path` in frames of `batch_size` rows, or of polars' default size."""
    with _convert_parquet_errors():
        batches = pl.scan_parquet(path, glob=False).collect_batches(chunk_size=batch_size)
    while True:
        # The caller's code runs outside the block, with stderr restored.
        with _convert_parquet_errors():
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


@contextmanager
def _convert_parquet_errors() -> Iterator[None]:
    """Raise `LabelerError` for a polars error, a panic or an `OSError` in the block."""
    try:
        with convert_panics():
            yield
    except pl.exceptions.PolarsError, PanicError, OSError:
        raise LabelerError("The Parquet file is damaged or cut short; export it again.") from None


def read_frame(frame: Any) -> RawTable:
    """Convert the polars or pandas `frame` to text cells, recording which columns were numeric or text."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame) and not (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        raise LabelerError(
            f"A {type(frame).__name__} is not a table; give a file's path, or a polars or pandas frame."
        )
    validate_shape(*frame.shape)
    columns = frame.get_columns() if isinstance(frame, pl.DataFrame) else _convert_pandas_columns(frame)
    cells = pl.DataFrame({str(index): to_text_series(column) for index, column in enumerate(columns)})
    dtypes = {str(index): column.dtype for index, column in enumerate(columns)}
    return RawTable(
        [column.name for column in columns],
        cells,
        build_line_numbers(1, cells.height),
        line_noun="row",
        typed_columns=frozenset(
            key for key, dtype in dtypes.items() if dtype.is_numeric() or dtype == pl.Time
        ),
        string_columns={
            key for key, dtype in dtypes.items() if dtype in (pl.String, pl.Categorical, pl.Enum)
        },
    )


def to_text_series(column: pl.Series) -> pl.Series:
    """Return `column` as the text of CSV cells. Raise `LabelerError` for a nested or binary dtype."""
    dtype = column.dtype
    if dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()
    if isinstance(dtype, pl.Datetime):
        return format_iso_datetimes(column.dt.convert_time_zone("UTC") if dtype.time_zone else column)
    if dtype in (pl.Duration, pl.Time, pl.Object):
        return pl.Series(column.name, [to_cell_text(value) for value in column], dtype=pl.String)
    if dtype.is_nested() or dtype == pl.Binary:
        raise LabelerError(f"The column {column.name} holds more than one value a cell; split it or drop it.")
    if dtype.is_float():
        column = column.fill_nan(None)
    return column.cast(pl.String)


def _convert_pandas_columns(frame: Any) -> list[pl.Series]:
    """Return the columns of the pandas `frame`, with any named index. `pl.from_pandas` would need pyarrow."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for key, column in frame.items():
        name = " ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(name, column.to_numpy()))
        else:
            cells = [
                None if is_missing else value for value, is_missing in zip(column, column.isna(), strict=True)
            ]
            is_text = all(isinstance(cell, str | None) for cell in cells)
            columns.append(pl.Series(name, cells, dtype=pl.String if is_text else pl.Object))
    return columns
