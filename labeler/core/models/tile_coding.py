"""Random tile coding: inputs as sparse indicators, with which a linear model can fit nonlinear functions."""

import numpy as np
import scipy

from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.space import Space

# There are as many tilings as give `MAX_ENTRY_COUNT` nonzero entries, within these limits.
MIN_TILING_COUNT = 32
MAX_TILING_COUNT = 300
MAX_ENTRY_COUNT = 15_000_000
# The number of bins in the tiling of a single numeric input.
BIN_COUNT = 6
# The limits of a random tiling: its number of inputs, and the number of thresholds on each numeric one.
MAX_CROSSED_INPUTS = 4
MAX_THRESHOLD_COUNT = 3
# If a tiling has more combinations than this, they are hashed to shared tiles.
TILES_PER_TILING = 1021
BLOCK_ROWS = 50_000


def encode_tiles(space: Space, values: FloatArray) -> scipy.sparse.csr_array | None:
    """Return the tile indicators of rows of raw `values`, or None if no input of `space` varies.

    Each row has one nonzero entry for each tiling, and unit norm.
    """
    columns = space.varying_columns[space.varying_columns < space.input_column_count]
    if not len(columns):
        return None
    tiling_count = min(max(MAX_ENTRY_COUNT // len(space), MIN_TILING_COUNT), MAX_TILING_COUNT)
    feature_indices = np.empty((len(values), tiling_count), dtype=np.int32)
    for start in range(0, len(values), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        ranks = space.compute_value_ranks(values[block, columns], columns)
        for tiling_index in range(tiling_count):
            tile_indices = _compute_tile_indices(ranks, space, columns, tiling_index)
            feature_indices[block, tiling_index] = tiling_index * TILES_PER_TILING + tile_indices
    entries = np.full(feature_indices.size, tiling_count**-0.5, np.float32)
    row_offsets = np.arange(len(values) + 1, dtype=np.int32) * tiling_count
    shape = (len(values), tiling_count * TILES_PER_TILING)
    return scipy.sparse.csr_array((entries, feature_indices.ravel(), row_offsets), shape=shape)


def _compute_tile_indices(
    ranks: Float32Array, space: Space, columns: IntArray, tiling_index: int
) -> IntArray:
    """Return the tile of each column of `ranks` in the tiling `tiling_index`.

    The first `len(columns)` tilings have one input each. The later ones cycle through the inputs, and cross
    each with random others.
    """
    if tiling_index < len(columns):
        if space.symbolic[columns[tiling_index]]:
            bins = ranks[tiling_index] + 1
        else:
            bins = (ranks[tiling_index] * BIN_COUNT).clip(max=BIN_COUNT - 1)
        return np.asarray(bins % TILES_PER_TILING, dtype=np.int64)
    # The seed is fixed, so that another table's rows get the same tiles.
    rng = np.random.default_rng(tiling_index)
    crossed_inputs = rng.integers(len(columns), size=rng.integers(MAX_CROSSED_INPUTS))
    tile_indices = np.zeros(ranks.shape[1], dtype=np.int64)
    for input_index in (tiling_index % len(columns), *crossed_inputs):
        if space.symbolic[columns[input_index]]:
            tile_indices = tile_indices * 31 + ranks[input_index].astype(np.int64) + 1
        else:
            tile_indices *= MAX_THRESHOLD_COUNT + 1
            for threshold in rng.random(rng.integers(MAX_THRESHOLD_COUNT) + 1).tolist():
                tile_indices += ranks[input_index] > threshold
    return tile_indices % TILES_PER_TILING
