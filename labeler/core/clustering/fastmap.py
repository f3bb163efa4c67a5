"""FastMap: a two-dimensional projection of the rows onto axes between poles."""

from dataclasses import dataclass

import numpy as np

from labeler.core import poles
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.clustering.partition import sample_rows
from labeler.core.space import Space

# The second axis is degenerate if its squared length is at most this.
MIN_SQUARED_AXIS_LENGTH = 1e-12


@dataclass(frozen=True)
class FastMapProjection:
    """A callable that maps row indices to coordinates of shape `(row_count, 2)`."""

    space: Space
    x_poles: FloatArray
    """The two poles of the first axis, as points."""
    y_poles: FloatArray

    def __call__(self, rows: IntArray) -> FloatArray:
        points = self.space.points(rows)
        x, (start_residuals, end_residuals) = _compute_coordinates_and_residuals(
            self.space, self.x_poles, points, self.y_poles
        )
        _, pole_residuals = _compute_coordinates_and_residuals(
            self.space, self.x_poles, self.y_poles[:1], self.y_poles[1:]
        )
        squared_length = pole_residuals[0][0]
        if squared_length > MIN_SQUARED_AXIS_LENGTH:
            y = (start_residuals + squared_length - end_residuals) / (2 * np.sqrt(squared_length))
        else:
            y = np.zeros(len(rows))
        return np.column_stack([x, y])


def fit_fastmap(space: Space, seed: int) -> FastMapProjection:
    """Return a projection of `space`, fitted to a sample of its rows.

    The first axis joins two poles. The second joins the pair with the largest residual distance.
    """
    rng = np.random.default_rng(seed)
    points = space.points(sample_rows(np.arange(len(space)), poles.POLE_SAMPLE_SIZE, rng))
    x_poles = points[list(poles.find_poles(space, points, rng))]
    residuals = np.array(_compute_coordinates_and_residuals(space, x_poles, points, points)[1])
    # A row with missing values has a nonzero distance to itself.
    np.fill_diagonal(residuals, 0.0)
    y_poles = points[list(np.unravel_index(residuals.argmax(), residuals.shape))]
    return FastMapProjection(space, x_poles, y_poles)


def _compute_coordinates_and_residuals(
    space: Space, axis: FloatArray, points: FloatArray, references: FloatArray
) -> tuple[FloatArray, list[FloatArray]]:
    """Return the coordinates of `points` on `axis`, and their residuals to each of `references`.

    A residual is the part of a squared distance that is orthogonal to `axis`.
    """
    coordinates = poles.project_onto_axis(space, points, axis[0], axis[1])
    reference_coordinates = poles.project_onto_axis(space, references, axis[0], axis[1])
    residuals = [
        space.distances(points, reference) ** 2 - (coordinates - reference_coordinate) ** 2
        for reference, reference_coordinate in zip(references, reference_coordinates, strict=True)
    ]
    return coordinates, residuals
