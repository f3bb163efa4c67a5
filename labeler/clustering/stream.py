"""Clustering of the latest rows of a stream, in memory that does not grow with the stream's length."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from labeler.clustering.chunk_reader import (
    EMPTY_STREAM_MESSAGE,
    TableChunk,
    read_file_chunks,
    read_text_chunks,
    translate_error_positions,
)
from labeler.clustering.grouping import Grouping
from labeler.clustering.settings import (
    DEFAULT_K,
    create_too_many_groups_error,
    validate_count,
    validate_settings,
)
from labeler.clustering.sources import as_source
from labeler.clustering.stream_summary import StreamSummary
from labeler.core.clustering.sliding_window import UNBOUNDED_LENGTH
from labeler.errors import LabelerError
from labeler.tables.columns import FileOptions, Roles
from labeler.tables.readers.frames import read_frame
from labeler.tables.readers.header import deduplicate_names
from labeler.utils.signals import InterruptGuard

# The columns' types, scales and categories are fixed after this many rows.
WARMUP_ROW_COUNT = 2000
DEFAULT_RETAINED_ROW_COUNT = 1000
FRAME_CHUNK_ROW_COUNT = 50_000
_NO_ROLES = Roles()
_NO_OPTIONS = FileOptions()


class Stream:
    """An incremental clusterer that stores a summary of the last `window` rows and about `keep` real rows.

    If `window` is None, the summary covers all rows.
    """

    def __init__(
        self,
        k: int | None = None,
        window: int | None = None,
        seed: int = 1,
        *,
        keep: int | None = None,
        roles: Roles = _NO_ROLES,
        options: FileOptions = _NO_OPTIONS,
    ) -> None:
        validate_settings("stream", {"window": window, "keep": keep})
        validate_count("k", DEFAULT_K if k is None else k)
        validate_count("seed", seed, minimum=0)
        self._k = k
        self._window = window
        self._seed = seed
        self._retained_row_count = keep or DEFAULT_RETAINED_ROW_COUNT
        self._roles = roles
        self._options = options
        self._warmup_chunks: list[TableChunk] = []
        self._summary: StreamSummary | None = None
        self.seen_count = 0
        """The number of rows consumed."""
        self.notes: list[str] = []
        """Messages about what was skipped or assumed while parsing, such as the encoding."""

    def add(self, source: Any) -> None:
        """Consume all rows of `source`: a path, an open file, a frame, a dict or a list of dicts."""
        for _ in self.consume_source(source):
            pass

    def consume_source(self, source: Any, every: int | None = None) -> Iterator[int]:
        """Consume `source` like `add`, yielding `seen_count` after each `every` rows.

        If `every` is None, `seen_count` is yielded after each chunk.
        """
        for chunk in self._read_chunks(source, every):
            previous_row_count = self.seen_count
            # Defer Ctrl-C until the whole chunk is added, so that the stream can still be queried.
            with InterruptGuard() as interrupts:
                self._add_chunk(chunk)
                with interrupts.enable_interrupts():
                    pass
            if every is None or self.seen_count // every > previous_row_count // every:
                yield self.seen_count

    def groups(self, last: int | None = None, k: int | None = None) -> Grouping:
        """Return the groups of the `last` rows, or of the whole window. `k` may be less than the stream's."""
        validate_settings("stream", {"window": self._window, "last": last})
        k = self._k if k is None else k
        validate_count("k", DEFAULT_K if k is None else k)
        if not self.seen_count:
            raise LabelerError(EMPTY_STREAM_MESSAGE)
        summary = self._summary or self._build_summary()
        grouping = summary.build_grouping(last or UNBOUNDED_LENGTH, k)
        group_count = int(grouping.assignment.max()) + 1
        if k is not None and group_count < k:
            raise create_too_many_groups_error(k, group_count)
        return grouping

    def _read_chunks(self, source: Any, every: int | None) -> Iterator[TableChunk]:
        """Return an iterator over the chunks of `source`, of at most `every` rows where it can be split."""
        if isinstance(source, str | PathLike):
            return read_file_chunks(Path(source), self._options, every)
        if isinstance(source, IOBase):
            return read_text_chunks(source, self._options, every)
        raw_table = read_frame(as_source(source))
        names = deduplicate_names(raw_table.header)[0]
        cells = raw_table.cells.rename(dict(zip(raw_table.cells.columns, names, strict=True)))
        return map(TableChunk, cells.iter_slices(every or FRAME_CHUNK_ROW_COUNT))

    def _add_chunk(self, chunk: TableChunk) -> None:
        """Add `chunk` to the summary, or buffer it until `WARMUP_ROW_COUNT` rows have been read."""
        self.notes += chunk.notes
        row_count = chunk.cells.height
        if not row_count:
            return
        if self._summary is not None:
            with _translate_chunk_errors(chunk, self.seen_count):
                self._summary.add_table(chunk.to_table(self._options))
        else:
            self._warmup_chunks.append(chunk)
            if self.seen_count + row_count >= WARMUP_ROW_COUNT:
                self._summary = self._build_summary()
                self._warmup_chunks = []
        self.seen_count += row_count

    def _build_summary(self) -> StreamSummary:
        """Return a summary initialized with the buffered warm-up chunks."""
        cells = pl.concat([chunk.cells for chunk in self._warmup_chunks], how="diagonal_relaxed")
        line_numbers = [
            chunk.line_numbers.cast(pl.Int64)
            for chunk in self._warmup_chunks
            if chunk.line_numbers is not None
        ]
        combined_chunk = TableChunk(
            cells,
            pl.concat(line_numbers) if len(line_numbers) == len(self._warmup_chunks) else None,
            self._warmup_chunks[0].separator,
        )
        with _translate_chunk_errors(combined_chunk, previous_row_count=0):
            table = combined_chunk.to_table(self._options)
            return StreamSummary(
                table,
                self._roles,
                self._k or DEFAULT_K,
                self._window or UNBOUNDED_LENGTH,
                self._retained_row_count,
                self._seed,
            )


def _translate_chunk_errors(chunk: TableChunk, previous_row_count: int) -> AbstractContextManager[None]:
    """Return a context that converts row numbers of `chunk` in errors to positions in the stream."""
    if chunk.line_numbers is None:
        return translate_error_positions("row", range(previous_row_count + 1, UNBOUNDED_LENGTH), "row")
    return translate_error_positions("row", chunk.line_numbers, "line")
