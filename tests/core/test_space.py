"""Coordinates, distances and ranks of the rows of a `Space`."""

import numpy as np
import pytest

from labeler.core.space import Space, compute_logistic

NAN = np.nan


def make_space(rows, is_categorical):
    return Space(np.array(rows, dtype=float), np.array(is_categorical))


def compute_distance(space, first_row, second_row):
    points = space.points(np.array([first_row, second_row]))
    return space.distances(points[:1], points[1])[0]


def compute_expected_coordinate(z_score):
    return 1 / (1 + np.exp(-1.7 * z_score))


def test_numeric_coordinate_is_logistic_of_z_score():
    space = make_space([[10], [20], [30]], [False])
    assert space.points(np.arange(3))[:, 0] == pytest.approx(
        compute_expected_coordinate(np.array([-1, 0, 1]))
    )


def test_logistic_saturates_without_overflow():
    assert compute_logistic(np.array([-1e300, 0, 1e300])).tolist() == [0, 0.5, 1]


def test_distance_is_root_mean_square_with_categorical_mismatch_of_1():
    space = make_space([[10, 0], [20, 0], [30, 7]], [False, True])
    low, middle, high = compute_expected_coordinate(np.array([-1, 0, 1]))
    assert compute_distance(space, 0, 1) == pytest.approx(np.sqrt((middle - low) ** 2 / 2))
    assert compute_distance(space, 0, 2) == pytest.approx(np.sqrt(((high - low) ** 2 + 1) / 2))


def test_missing_value_has_maximum_distance():
    numeric_space = make_space([[10], [20], [30], [NAN], [NAN]], [False])
    expected = [compute_expected_coordinate(1), 0.5, compute_expected_coordinate(1), 1]
    assert [compute_distance(numeric_space, 3, row) for row in (0, 1, 2, 4)] == pytest.approx(expected)
    categorical_space = make_space([[0], [1], [NAN], [NAN]], [True])
    assert [compute_distance(categorical_space, 2, row) for row in (0, 1, 3)] == [1, 1, 1]


def test_constant_and_empty_columns_do_not_affect_distance():
    space = make_space([[1], [2], [4]], [False])
    padded_space = make_space([[1, 5, 0, NAN], [2, 5, 0, NAN], [4, 5, 0, NAN]], [False, False, True, False])
    assert compute_distance(padded_space, 0, 2) == compute_distance(space, 0, 2)


def test_row_ranks_impute_median_for_missing_number():
    space = make_space([[1, 3], [1000, 0], [10, NAN], [10, 3], [NAN, 1]], [False, True])
    ranks = space.compute_row_ranks(np.arange(5), np.arange(2))
    assert ranks.tolist() == [[0, 1, 0.5, 0.5, 0.5], [3, 0, -1, 3, 1]]
