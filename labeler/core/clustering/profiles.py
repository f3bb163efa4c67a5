"""Descriptions of any cluster assignment: representative rows, silhouette score, rules and centers.

Large clusters are sampled with a fixed seed, so a stored assignment always gets the same description.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.clustering.embedding import Embedding, compute_squared_distances
from labeler.core.clustering.partition import ClusterAssigner, list_cluster_members, sample_rows
from labeler.core.space import Space
from labeler.core.tree.conditions import Conjunction, match_conditions, walk_tree
from labeler.core.tree.nodes import MIN_LEAF_SIZE, compute_mean_or_mode, grow_tree

SAMPLE_SIZE = 2000
SILHOUETTE_SAMPLE_SIZE = 1000
RULE_SAMPLE_SIZE = 500
MAX_RULE_DEPTH = 3
MAX_RULE_CATEGORY_COUNT = 12
# A rule's score is its true positive rate minus its false positive rate, minus this per condition.
CONDITION_PENALTY = 0.03


class ClusterRule(NamedTuple):
    """A conjunction that distinguishes a cluster's rows from the other rows."""

    conditions: Conjunction
    true_positive_rate: float
    """The fraction of the cluster's rows that satisfy `conditions`."""
    false_positive_rate: float
    """The fraction of the other rows that satisfy `conditions`."""


def find_representative_rows(space: Space, assignment: IntArray) -> IntArray:
    """Return, for each cluster in `assignment`, the index of the row nearest to its mean."""
    embedding = Embedding(space.sample_values, space.symbolic)
    rng = np.random.default_rng(0)
    representative_rows = []
    for members in list_cluster_members(assignment):
        rows = sample_rows(members, SAMPLE_SIZE, rng)
        vectors = embedding(space.values[rows])
        # Missing values are imputed with the mean, so penalize them to keep such rows from being selected.
        missing_counts = np.isnan(space.values[rows]).sum(axis=1)
        distances = compute_squared_distances(vectors, vectors.mean(axis=0))
        representative_rows.append(rows[np.argmin(distances + missing_counts)])
    return np.array(representative_rows)


def compute_silhouette_score(space: Space, assignment: IntArray) -> float:
    """Return the mean silhouette of `assignment`: near 1 for separated clusters, near 0 for adjacent ones."""
    rows = sample_rows(np.arange(len(assignment)), SILHOUETTE_SAMPLE_SIZE, np.random.default_rng(0))
    # Importing scikit-learn takes a second, and `select_initial_rows` does not need it.
    from sklearn.metrics import silhouette_score

    if not 1 < len(np.unique(assignment[rows])) < len(rows):
        return 0.0
    embedding = Embedding(space.sample_values, space.symbolic)
    return float(silhouette_score(embedding(space.values[rows]), assignment[rows]))


def find_cluster_rules(space: Space, assignment: IntArray) -> list[ClusterRule]:
    """Return, for each cluster in `assignment`, the short rule that best separates it from the others."""
    rng = np.random.default_rng(0)
    background = sample_rows(np.arange(len(assignment)), 10 * RULE_SAMPLE_SIZE, rng)
    return [
        _fit_cluster_rule(
            space,
            sample_rows(members, RULE_SAMPLE_SIZE, rng),
            sample_rows(background[assignment[background] != cluster_index], 2 * RULE_SAMPLE_SIZE, rng),
        )
        for cluster_index, members in enumerate(list_cluster_members(assignment))
    ]


def _fit_cluster_rule(space: Space, members: IntArray, nonmembers: IntArray) -> ClusterRule:
    """Return the best-scoring rule from a shallow tree that separates `members` from `nonmembers`."""
    if not len(nonmembers):
        return ClusterRule((), true_positive_rate=1.0, false_positive_rate=1.0)
    rows = np.concatenate([members, nonmembers])
    values = space.values[rows]
    is_member = np.arange(len(rows)) < len(members)
    min_leaf_size = min(MIN_LEAF_SIZE, len(members), len(nonmembers))
    tree = grow_tree(
        space,
        rows,
        is_member.astype(float),
        is_classification=True,
        min_leaf_size=min_leaf_size,
        max_depth=MAX_RULE_DEPTH,
    )
    gains = np.where(is_member, 1 / len(members), -1 / len(nonmembers))

    def score_rule(rule: Conjunction) -> float:
        return float(gains[match_conditions(rule, values)].sum()) - CONDITION_PENALTY * len(rule)

    rules = [conditions for _, conditions in walk_tree(tree)]
    best_rule = max(
        [*rules, *(_expand_categorical_conditions(rule, values, gains) for rule in rules)], key=score_rule
    )
    is_match = match_conditions(best_rule, values)
    return ClusterRule(best_rule, float(is_match[is_member].mean()), float(is_match[~is_member].mean()))


def _expand_categorical_conditions(rule: Conjunction, values: FloatArray, gains: FloatArray) -> Conjunction:
    """Extend each categorical condition of `rule` to all categories whose rows have positive total `gains`.

    A tree split selects one category, but a cluster may contain several.
    """
    for index, condition in enumerate(rule):
        if condition.required_code is None:
            continue
        cells = values[:, condition.column]
        codes = np.unique(cells[~np.isnan(cells)])
        if len(codes) > MAX_RULE_CATEGORY_COUNT:
            continue
        matches_others = match_conditions(rule[:index] + rule[index + 1 :], values)
        excluded_codes = tuple(
            code for code in codes.tolist() if gains[matches_others & (cells == code)].sum() <= 0
        )
        if 0 < len(excluded_codes) < len(codes) - 1:
            new_condition = replace(condition, required_code=None, excluded_codes=excluded_codes)
            rule = (*rule[:index], new_condition, *rule[index + 1 :])
    return rule


def build_nearest_neighbor_assigner(space: Space, assignment: IntArray) -> ClusterAssigner:
    """Return a function that assigns new rows by their nearest neighbor in a sample of `assignment`."""
    embedding = Embedding(space.sample_values, space.symbolic)
    rng = np.random.default_rng(0)
    clusters = list_cluster_members(assignment)
    sampling_fraction = SAMPLE_SIZE / len(assignment)
    rows = np.concatenate(
        [sample_rows(members, max(round(sampling_fraction * len(members)), 10), rng) for members in clusters]
    )
    anchors = embedding(space.values[rows])

    def assign_rows(values: FloatArray) -> IntArray:
        cluster_indices: IntArray = assignment[rows[embedding.assign_to_anchors(values, anchors)]]
        return cluster_indices

    return assign_rows


def extend_assignment(space: Space, assignment: IntArray) -> IntArray:
    """Extend `assignment`, which covers the first rows of `space`, to the rows appended since."""
    if len(assignment) == len(space):
        return assignment
    assign_rows = build_nearest_neighbor_assigner(space, assignment)
    return np.concatenate([assignment, assign_rows(space.values[len(assignment) :])])


def compute_cluster_centers(space: Space, assignment: IntArray) -> FloatArray:
    """Return one row of raw values per cluster: the numeric columns' means and the categorical modes."""
    centers = []
    for members in list_cluster_members(assignment):
        columns = zip(space.values[members].T, space.symbolic, strict=True)
        centers.append(
            [
                compute_mean_or_mode(cells[~np.isnan(cells)], is_categorical)
                for cells, is_categorical in columns
            ]
        )
    return np.array(centers)
