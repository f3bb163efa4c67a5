"""The unit of sampling: one factor, or all the parts of a mixture."""

import math
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.search_space.factors.factor_types import Factor
from labeler.search_space.factors.mixtures import Mixture


class FactorBlock(NamedTuple):
    """A factor or a mixture, with the columns that it occupies in a matrix of values."""

    column_indices: list[int]
    source: Factor | Mixture

    def list_rows(self) -> FloatArray:
        """Return every value of `source`, with a column for each of `column_indices`."""
        if isinstance(self.source, Mixture):
            return self.source.list_rows()
        return self.source.get_values_at(np.arange(self.source.size))[:, None]

    def sample_rows(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return `count` random values of `source`, with a column for each of `column_indices`."""
        return self.source.sample(count, rng).reshape(count, len(self.column_indices))

    @property
    def column_selector(self) -> list[int] | int:
        """The NumPy index of the block's columns, which selects a matrix for a mixture and else a vector."""
        return self.column_indices if isinstance(self.source, Mixture) else self.column_indices[0]

    def select_columns(self, values: FloatArray) -> FloatArray:
        """Return the block's columns of `values`, in the shape that `source` accepts."""
        return values[:, self.column_selector]


def compute_cartesian_product(listings: list[tuple[list[int], FloatArray]], column_count: int) -> FloatArray:
    """Return the Cartesian product of the `(columns, rows)` pairs `listings`. Other columns are zero."""
    row_count = math.prod(len(rows) for _, rows in listings)
    values = np.zeros((row_count, column_count))
    indices = np.arange(row_count)
    for columns, rows in reversed(listings):
        indices, row_indices = np.divmod(indices, len(rows))
        values[:, columns] = rows[row_indices]
    return values
