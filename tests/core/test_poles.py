"""Pole selection, projection onto the axis between two poles, and bisection."""

import numpy as np
import pytest

from labeler.core.poles import bisect_points, find_poles, project_onto_axis
from labeler.core.space import Space


def make_points(values, is_categorical=False):
    values = np.array(values, dtype=float).reshape(len(values), -1)
    space = Space(values, np.full(values.shape[1], is_categorical))
    return space, space.points(np.arange(len(values)))


@pytest.mark.parametrize("seed", range(5))
def test_poles_of_single_input_are_its_extremes(seed):
    space, points = make_points([5, 9, 1, 4, 7, 3])
    assert set(find_poles(space, points, np.random.default_rng(seed))) == {1, 2}


def test_poles_are_chosen_from_sample():
    space, points = make_points(np.arange(10_000))
    poles = [sorted(find_poles(space, points, np.random.default_rng(seed))) for seed in range(5)]
    for low_pole, high_pole in poles:
        assert 0 < low_pole < 1000
        assert 9000 < high_pole < 9999


def test_poles_are_distinct_when_all_rows_are_equal():
    space, points = make_points([2, 2, 2])
    first, second = find_poles(space, points, np.random.default_rng(0))
    assert first != second
    assert project_onto_axis(space, points, points[first], points[second]).tolist() == [0, 0, 0]


def test_projection_follows_cosine_rule():
    # The poles differ in all 4 inputs. Row 2 differs from the first pole in 1, and from the second in 4.
    space, points = make_points([[0, 0, 0, 0], [1, 1, 1, 1], [2, 0, 0, 0]], is_categorical=True)
    first_distance = 0.5
    second_distance = 1.0
    axis_length = 1.0
    projection = (first_distance**2 + axis_length**2 - second_distance**2) / (2 * axis_length)
    expected = [0, axis_length, projection]
    assert project_onto_axis(space, points, points[0], points[1]) == pytest.approx(expected)


def test_bisect_points_splits_at_median_with_first_pole_first():
    space, points = make_points([5, 900, 1, 4, 7, 3])
    near_half, far_half = bisect_points(space, points, points[1], points[2])
    assert near_half.tolist() == [1, 4, 0]
    assert far_half.tolist() == [3, 5, 2]
