"""FastMap: two distant points, the poles, and the projection of other points onto the axis between them.

The functions take points as `Space.points` returns them, and their indices refer to that array.
"""

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.space import Space

POLE_SAMPLE_SIZE = 128


def find_poles(
    space: Space, points: FloatArray, rng: np.random.Generator, sample_size: int = POLE_SAMPLE_SIZE
) -> tuple[int, int]:
    """Return the indices of two distant `points`, from a sample of at most `sample_size`.

    The first is the farthest from a random point, and the second is the farthest from the first. They differ
    whenever there are two points, even at distance zero.
    """
    sample_indices = rng.choice(len(points), min(sample_size, len(points)), replace=False)
    first_index = _find_farthest_point(space, points[sample_indices], origin_index=0)
    second_index = _find_farthest_point(space, points[sample_indices], origin_index=first_index)
    return int(sample_indices[first_index]), int(sample_indices[second_index])


def project_onto_axis(
    space: Space, points: FloatArray, first_pole: FloatArray, second_pole: FloatArray
) -> FloatArray:
    """Return the position of each of `points` on the axis from `first_pole`, at 0, to `second_pole`."""
    axis_length = float(space.distances(first_pole[np.newaxis], second_pole)[0])
    first_distances = space.distances(points, first_pole)
    if axis_length == 0:
        return first_distances
    second_distances = space.distances(points, second_pole)
    return (first_distances**2 + axis_length**2 - second_distances**2) / (2 * axis_length)


def bisect_points(
    space: Space, points: FloatArray, first_pole: FloatArray, second_pole: FloatArray
) -> tuple[IntArray, IntArray]:
    """Return the indices of the half of `points` nearer `first_pole`, and of the rest, in axis order."""
    order = np.argsort(project_onto_axis(space, points, first_pole, second_pole), kind="stable")
    return order[: len(order) // 2], order[len(order) // 2 :]


def _find_farthest_point(space: Space, points: FloatArray, origin_index: int) -> int:
    """Return the index of the point that is farthest from `points[origin_index]`."""
    distances = space.distances(points, points[origin_index])
    # A point with missing values has a positive distance even from itself.
    distances[origin_index] = -1.0
    return int(np.argmax(distances))
