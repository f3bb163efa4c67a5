"""The incumbent: the best labelled row under the request's restrictions."""

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.arrays import BoolArray, IntArray


def get_allowed_mask(problem: Problem, rows: IntArray) -> BoolArray:
    """Return a mask of the `rows` that the request allows."""
    allowed_mask = problem.request.allowed_mask
    return np.ones(len(rows), dtype=bool) if allowed_mask is None else allowed_mask[rows]


def find_incumbent(problem: Problem) -> int:
    """Return the best allowed row, or the best row if no labelled row is allowed."""
    return int(problem.ranking[get_allowed_mask(problem, problem.ranking).argmax()])
