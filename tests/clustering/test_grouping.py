"""Tests of `cluster`, `tidiness` and the descriptions of groups."""

import json

import numpy as np
import polars as pl
import pytest

from labeler.clustering import build_grouping, cluster, tidiness
from labeler.core.clustering import CLUSTERING_METHODS
from labeler.errors import LabelerError
from labeler.search_space.candidates import load_candidates

FRUIT = pl.DataFrame(
    {"fruit": list("ABCDEF"), "weight": [150, 170, 140, 180, 165, 190], "bumpiness": [2, 3, 1, 7, 8, 9]}
)


def unscale_centers(*centers):
    """Convert `centers` from the unit square to the units of `FRUIT`."""
    return [(140 + 50 * weight, 1 + 8 * bumpiness) for weight, bumpiness in centers]


def list_group_members(grouping):
    """Return the names of each group's fruit, concatenated."""
    return [
        "".join(FRUIT["fruit"].filter(grouping.assignment == index)) for index in range(len(grouping.groups))
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("centers", "expected_groups"),
    [
        ([(0, 0), (1, 1)], ["ABC", "DEF"]),
        ([(0, 0), (0.2, 0.13)], ["AC", "BDEF"]),
        ([(0, 0), (0.5, 0.5), (1, 1)], ["AC", "BE", "DF"]),
    ],
)
def test_kmeans_matches_worked_example(centers, expected_groups):
    assert list_group_members(cluster(FRUIT, "kmeans", centres=unscale_centers(*centers))) == expected_groups


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_kmeans_restarts_escape_local_minimum(seed):
    grouping = cluster(FRUIT, "kmeans", 2, seed)
    assert sorted(list_group_members(grouping)) == ["ABC", "DEF"]
    centers = sorted(list(group.centre.values()) for group in grouping.groups)
    assert (np.array(centers) - (140, 1)) / (50, 8) == pytest.approx(
        np.array([(0.27, 0.12), (0.77, 0.88)]), abs=0.006
    )


@pytest.mark.parametrize("method", CLUSTERING_METHODS)
def test_grouping_describes_groups_and_assigns_new_rows(method):
    grouping = cluster(FRUIT, method, 2)
    smooth, bumpy = sorted(grouping.groups, key=lambda group: group.typical_row)
    assert smooth.size == 3
    assert smooth.typical_row == 1
    assert smooth.inputs == {"fruit": "A", "weight": 150, "bumpiness": 2}
    assert smooth.rule == "bumpiness <= 3"
    assert smooth.inside_coverage == 1
    assert smooth.outside_coverage == 0
    assert grouping.place({"weight": 185, "bumpiness": 8}) == [bumpy.number]
    assert grouping.place([{"weight": 141, "bumpiness": None}]) == [smooth.number]
    assert json.loads(json.dumps(grouping.to_dict(), allow_nan=False))["rows"] == 6
    assert max(map(len, grouping.text(40).splitlines())) <= 40


def test_stored_grouping_includes_names_labels_and_duplicate_rows():
    candidates = load_candidates(pl.concat([FRUIT, FRUIT[:1]]))
    grouping = build_grouping(
        candidates,
        np.arange(6) // 3,
        "poles",
        names={1: "apples"},
        rows=np.array([0, 2]),
        scores=np.array([0.2, 0.6]),
    )
    assert "Group 1 (apples): 4 rows, 57%; 2 labels, mean score 0.40" in grouping.text()
    assert grouping.groups[1].mean_score is None
    assert grouping.table()["labeler_group"].to_list() == [*["apples"] * 3, *"222", "apples"]
    assert grouping.place(FRUIT) == [1, 1, 1, 2, 2, 2]


def test_rule_can_include_several_categories():
    candidates = load_candidates(pl.DataFrame({"base": list("abcd") * 10, "step": np.arange(40) // 4}))
    rules = [group.rule for group in build_grouping(candidates, np.arange(40) % 4 // 2, "kmeans").groups]
    assert rules == ["base = a or b", "base = c or d"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["kmeans", "cure", "stream"])
def test_true_k_has_highest_silhouette_score(method):
    points = np.random.default_rng(0).normal(10 * np.eye(3)[np.arange(300) % 3])
    scores = tidiness(pl.DataFrame(points, schema=["a", "b", "c"]), method, range(2, 6))
    assert list(scores) == [2, 3, 4, 5]
    assert max(scores, key=scores.get) == 3


@pytest.mark.parametrize("method", CLUSTERING_METHODS)
def test_cluster_rejects_k_above_distinct_row_count(method):
    duplicated_rows = pl.concat([FRUIT.drop("fruit")[:3]] * 20)
    with pytest.raises(LabelerError, match="3 distinct rows cannot make 4 groups; give -k 3 or less"):
        cluster(duplicated_rows, method, 4)
    assert len(cluster(duplicated_rows, method).groups) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "ward"}, "no method 'ward'"),
        ({"k": 0}, "-k cannot be 0"),
        ({"k": 2.5}, "whole number"),
        ({"seed": -1}, "--seed cannot be -1"),
        ({"shrink": 0.1}, "belongs to method='cure'"),
        ({"colour": 1}, "no setting 'colour'"),
        ({"method": "cure", "shrink": 2}, "from 0 to 1"),
        ({"method": "stream", "window": 5, "last": 6}, "beyond the window"),
        ({"method": "kmeans", "centres": [(1, 2, 3)]}, "needs 2 values"),
        ({"method": "kmeans", "centres": [(1, 2)], "k": 2}, "leave out -k"),
    ],
)
def test_cluster_rejects_invalid_arguments(arguments, message):
    with pytest.raises(LabelerError, match=message):
        cluster(FRUIT, **arguments)
