"""Fully labelled random tables for the tests of strategies."""

import numpy as np

from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.simulation import LabelledTable

SYNTHETIC_GOALS = (Goal("loss", "min"), Goal("gain", "max"))
MISSING_FRACTION = 0.02


def make_synthetic_table(row_count: int, seed: int = 0) -> LabelledTable:
    """Return a table with three numeric inputs, one categorical input and `SYNTHETIC_GOALS`."""
    rng = np.random.default_rng(seed)
    inputs = np.column_stack([rng.random((row_count, 3)), rng.integers(0, 4, row_count)])
    loss = inputs[:, 0] + inputs[:, 1] ** 2
    gain = inputs[:, 2] + np.where(inputs[:, 3] == 2, 1 / 3, 0)
    inputs[rng.random(inputs.shape) < MISSING_FRACTION] = np.nan
    is_categorical = np.array([False, False, False, True])
    space = Space(inputs, is_categorical)
    return LabelledTable("made up", space, SYNTHETIC_GOALS, np.column_stack([loss, gain]))


SYNTHETIC_TABLE = make_synthetic_table(400)
