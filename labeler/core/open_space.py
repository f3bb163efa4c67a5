"""A search space with too many rows to enumerate, whose rows are generated on demand."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Protocol, override

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from labeler.core.space import Space


class RowGenerator(Protocol):
    """A source of rows that may be asked. It may return fewer rows than were requested."""

    def to_unit_interval(self, values: FloatArray, column: int) -> FloatArray:
        """Return the positions of `values` in the range of the numeric `column`, from 0 to 1."""

    def from_unit_cube(self, positions: FloatArray, rng: np.random.Generator, /) -> FloatArray:
        """Return the rows nearest to `positions` in the unit cube."""

    def perturb_rows(self, values: FloatArray, steps: FloatArray, rng: np.random.Generator, /) -> FloatArray:
        """Return rows near `values`. `steps` has each cell's step size as a fraction of its range, or 0."""


class OpenSpace(Space):
    """A uniform sample, then the `scratch_rows` that a search overwrites, then the study's other rows."""

    is_open = True

    def __init__(
        self, values: FloatArray, symbolic: BoolArray, generator: RowGenerator, scratch_rows: range
    ) -> None:
        super().__init__(values, symbolic)
        self.generator = generator
        self.scratch_rows = scratch_rows
        self.sample_values = values[: scratch_rows.start]
        self.known_outcomes: FloatArray | None = None
        """The evidence's `known_outcomes`, which is updated for the goals that are also inputs."""
        self.input_column_by_goal: Mapping[int, int] = {}
        """The input column of each such goal, by goal index."""
        self.excluded_row_hashes = np.arange(0)
        """The result of `hash_rows` for the rows that must not be generated again."""
        self._written_count = 0

    def write_scratch_rows(self, values: FloatArray) -> IntArray:
        """Write the rows of `values` to the next unused scratch rows, and return their indices.

        Duplicates, excluded rows, and rows beyond the remaining capacity are dropped.
        """
        hashes, first_indices = np.unique(hash_rows(values), return_index=True)
        unused_rows = np.array(self.scratch_rows[self._written_count :], dtype=np.int64)
        new_indices = np.sort(first_indices[~np.isin(hashes, self.excluded_row_hashes)])
        new_values = values[new_indices][: len(unused_rows)]
        rows = unused_rows[: len(new_values)]
        self._written_count += len(new_values)
        self.values[rows] = new_values
        if self.known_outcomes is not None:
            goal_indices = list(self.input_column_by_goal)
            input_columns = list(self.input_column_by_goal.values())
            self.known_outcomes[rows[:, np.newaxis], goal_indices] = new_values[:, input_columns]
        return rows

    @override
    def scale_values(self, values: FloatArray) -> FloatArray:
        ranks = self.compute_value_ranks(values[:, self.varying_columns], self.varying_columns)
        return ranks.T.astype(np.float64)

    @override
    def compute_row_ranks(self, rows: IntArray, columns: IntArray) -> Float32Array:
        return self.compute_value_ranks(self.values[rows[:, np.newaxis], columns], columns)

    @override
    def compute_value_ranks(self, values: FloatArray, columns: IntArray) -> Float32Array:
        """Return the position of each number in its range, which is exact, unlike a rank in a sample."""
        # Only codes are copied, as a number may not fit in 32 bits.
        is_code = self.symbolic[columns, np.newaxis] & ~np.isnan(values.T)
        ranks = np.where(is_code, values.T, -1).astype(np.float32)
        if not len(values):
            return ranks
        for index in np.flatnonzero(~self.symbolic[columns]).tolist():
            low, width = self._column_extents[columns[index]]
            positions = (self.generator.to_unit_interval(values[:, index], columns[index]) - low) / width
            ranks[index] = np.where(np.isnan(positions), 0.5, positions)
        return ranks

    @cached_property
    def _column_extents(self) -> list[tuple[float, float]]:
        """The `(low, width)` of each column's unit interval, extended to hold the rows run outside it."""
        extents = []
        for column, cells in enumerate(self.values[self.scratch_rows.stop :].T):
            positions = self.generator.to_unit_interval(cells, column)
            low = np.fmin.reduce(positions, initial=0.0)
            high = np.fmax.reduce(positions, initial=1.0)
            extents.append((float(low), float(high - low)))
        return extents


def hash_rows(values: FloatArray) -> IntArray:
    """Return a 64-bit hash of each row of `values`."""
    # NaN has many bit patterns, and adding 0.0 turns -0.0 into 0.0.
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    hashes = (bits * _get_hash_multipliers(values.shape[1])).sum(axis=1, dtype=np.uint64)
    return np.asarray(hashes.view(np.int64))


@cache
def _get_hash_multipliers(column_count: int) -> np.typing.NDArray[np.uint64]:
    """Return a fixed, odd, pseudorandom multiplier for each of `column_count` columns."""
    return np.random.default_rng(0).integers(2**64, size=column_count, dtype=np.uint64) | np.uint64(1)
