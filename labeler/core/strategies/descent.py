"""The descent that the built-in strategies share: label a few rows of a pool, rank it, and keep the best."""

import struct
import zlib
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.arrays import IntArray
from labeler.core.evidence import Query
from labeler.core.strategies.strategy import Context
from labeler.utils.formatting import format_count

# A descent ends when its pool has at most this many rows.
TERMINAL_POOL_SIZE = 6
# A larger table is descended on a sample, which keeps each question fast and the state small.
MAX_POOL_ROWS = 10_000
MAX_POOL_CELLS = 400_000
# The number of pool rows whose order the state stores, and of labelled rows that are added to a sample.
ORDERED_PREFIX_LENGTH = 64
STATE_FORMAT_VERSION = 1
# The version, descent number, depth, row count and three list lengths. Format 0001 has the strategy's name
# in the eight padding bytes.
STATE_HEADER = struct.Struct("<B8x6I")


class DescentLevel(NamedTuple):
    """The state of a descent at one depth. `descent_number` and `depth` count from 1."""

    descent_number: int
    depth: int
    pool: IntArray
    """The surviving rows. The first `ORDERED_PREFIX_LENGTH` are in order, best first."""
    assigned_rows: tuple[int, ...] = ()
    """The rows that this level has picked, or plans to pick."""


class Descent(ABC):
    """A strategy that shrinks a pool level by level. A subclass defines `propose_query` and `rank_pool`."""

    stop_reason = ""
    survival_fraction = 0.66
    """The size of the next level's pool, as a fraction of this level's."""
    should_restart = True
    """Whether a new descent starts when one ends."""
    should_resample = False
    """Whether each level draws a new, smaller sample of a huge table."""

    @abstractmethod
    def propose_query(self, context: Context, level: DescentLevel) -> Query | None:
        """Return the next question of `level`, or None if it has no more."""

    @abstractmethod
    def rank_pool(self, context: Context, level: DescentLevel) -> IntArray | None:
        """Return the pool of `level`, best first, or None while the level waits for its answers."""

    def prepare_level(self, context: Context, level: DescentLevel) -> DescentLevel:
        """Return `level` without the assigned rows that were released: neither labelled nor pending."""
        rows = (row for row in level.assigned_rows if context.is_labelled[row] or row in context.pending)
        return level._replace(assigned_rows=tuple(rows))

    def choose(self, context: Context) -> Query | None:
        """Return the next question, resuming from `context.state` and updating it."""
        level, query = self.advance_level(context, self.load_level(context))
        self.save_level(context, level)
        return query

    def advance_level(self, context: Context, level: DescentLevel) -> tuple[DescentLevel, Query | None]:
        """Descend from `level`, restarting as needed, and return the level reached and its question."""
        max_descent_number = level.descent_number + 2
        while True:
            if _is_terminal(context, level):
                if not self.should_restart:
                    is_waiting = any(row in context.pending for row in level.assigned_rows)
                    return level, context.select_maximin_query(level.pool) if is_waiting else None
                if level.descent_number == max_descent_number:
                    return level, context.select_fallback_query()
                level = self._start_descent(context, level.descent_number + 1)
            level = self.prepare_level(context, level)
            if query := self.propose_query(context, level):
                assigned_rows = tuple(dict.fromkeys([*level.assigned_rows, query.row]))
                return level._replace(assigned_rows=assigned_rows), query
            ranked_rows = self.rank_pool(context, level)
            if ranked_rows is None:
                return level, context.select_maximin_query(level.pool) or context.select_fallback_query()
            survivors = ranked_rows[: int(len(level.pool) * self.survival_fraction)]
            pending_rows = tuple(row for row in level.assigned_rows if row in context.pending)
            level = DescentLevel(
                level.descent_number, level.depth + 1, _sort_pool_after_prefix(survivors), pending_rows
            )

    def sample_level_rows(self, context: Context, descent_number: int, depth: int) -> IntArray:
        """Return the rows that the level at `depth` considers: all of them, unless the table is huge."""
        row_count, input_count = context.space.values.shape
        max_count = min(max(MAX_POOL_CELLS // max(input_count, 1), 1000), MAX_POOL_ROWS)
        if row_count <= max_count:
            return np.arange(row_count)
        if self.should_resample:
            return context.get_or_compute(_sample_rows, descent_number, depth, max_count // 2)
        return context.get_or_compute(_sample_rows, descent_number, 1, max_count)

    def save_level(self, context: Context, level: DescentLevel) -> None:
        """Serialize `level` to `context.state`, and describe it in `context.stage`.

        The state is a header, three short lists of rows, and a bitmap of the pool over the level's sample.
        The lists are the assigned rows, the pool's ordered prefix, and its other rows outside the sample.
        """
        sample = self.sample_level_rows(context, level.descent_number, level.depth)
        row_count = len(context.space)
        is_member = np.zeros(row_count, dtype=bool)
        is_member[level.pool[ORDERED_PREFIX_LENGTH:]] = True
        bitmap = np.packbits(is_member[sample])
        is_member[sample] = False
        extra_rows = np.flatnonzero(is_member)
        row_lists = [np.array(level.assigned_rows), level.pool[:ORDERED_PREFIX_LENGTH], extra_rows]
        header = STATE_HEADER.pack(
            STATE_FORMAT_VERSION, level.descent_number, level.depth, row_count, *map(len, row_lists)
        )
        row_bytes = np.concatenate(row_lists).astype("<u4").tobytes()
        context.state = zlib.compress(header + row_bytes + bitmap.tobytes(), level=1)
        pool_size_text = format_count(len(level.pool), "row")
        context.stage = f"descent {level.descent_number}, level {level.depth}: {pool_size_text} left"

    def load_level(self, context: Context) -> DescentLevel:
        """Return the level in `context.state`, or a new descent if the state is invalid for this table."""
        try:
            data = zlib.decompress(context.state)
            version, descent_number, depth, row_count, *list_lengths = STATE_HEADER.unpack_from(data)
        except zlib.error, struct.error:
            return self._start_descent(context, descent_number=1)
        if version != STATE_FORMAT_VERSION:
            return self._start_descent(context, descent_number=1)
        sample = self.sample_level_rows(context, descent_number, depth)
        bitmap_offset = STATE_HEADER.size + 4 * sum(list_lengths)
        if row_count != len(context.space) or len(data) != bitmap_offset + (len(sample) + 7) // 8:
            return self._start_descent(context, descent_number + 1)
        rows = np.frombuffer(data[STATE_HEADER.size : bitmap_offset], dtype="<u4").astype(np.int64)
        bitmap = np.frombuffer(data[bitmap_offset:], dtype=np.uint8)
        is_member = np.unpackbits(bitmap, count=len(sample)).astype(bool)
        assigned_count = list_lengths[0]
        pool = _sort_pool_after_prefix(np.append(rows[assigned_count:], sample[is_member]))
        return DescentLevel(descent_number, depth, pool, tuple(rows[:assigned_count].tolist()))

    def _start_descent(self, context: Context, descent_number: int) -> DescentLevel:
        """Return a first level whose shuffled pool is the table, or a sample and the best labelled rows."""
        pool = self.sample_level_rows(context, descent_number, depth=1)
        if len(pool) < len(context.space):
            pool = merge_unique_rows(pool, context.ranking[:ORDERED_PREFIX_LENGTH])
        pool = context.create_rng("shuffle", descent_number).permutation(pool)
        return DescentLevel(descent_number, depth=1, pool=_sort_pool_after_prefix(pool))


def merge_unique_rows(*row_arrays: IntArray) -> IntArray:
    """Return the sorted union of `row_arrays`. NumPy's union uses hashing, which is many times slower."""
    rows = np.sort(np.concatenate(row_arrays))
    return rows[np.diff(rows, prepend=-1) > 0]


def _is_terminal(context: Context, level: DescentLevel) -> bool:
    """Return whether `level` ends its descent: it is not the first, and its pool is tiny or exhausted."""
    if level.depth <= 1:
        return False
    return len(level.pool) <= TERMINAL_POOL_SIZE or not context.is_candidate[level.pool].any()


def _sample_rows(problem: Problem, descent_number: int, draw_index: int, count: int) -> IntArray:
    """Return a sorted sample of `count` rows, seeded by `descent_number` and `draw_index`."""
    rng = problem.create_rng("sample", descent_number, draw_index)
    return np.sort(rng.choice(len(problem.space), count, replace=False))


def _sort_pool_after_prefix(pool: IntArray) -> IntArray:
    """Return `pool` with the rows after the first `ORDERED_PREFIX_LENGTH` in ascending order.

    The state stores only the order of that prefix, so this gives a resumed run the same picks.
    """
    return np.append(pool[:ORDERED_PREFIX_LENGTH], np.sort(pool[ORDERED_PREFIX_LENGTH:]))
