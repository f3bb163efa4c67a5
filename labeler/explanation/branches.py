"""The tree for display: branches with formatted tests, the better child first."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.goals import Goal
from labeler.core.tree.conditions import Conjunction, merge_path_conditions, walk_tree
from labeler.core.tree.nodes import PathStep, TreeNode, compute_mean_or_mode
from labeler.explanation.condition_formatting import ConditionFormatter, restrict_to_observed_categories
from labeler.explanation.inputs import TreeInputs
from labeler.explanation.outcome_summaries import (
    OutcomeSummary,
    build_outcome_columns,
    count_distinguishing_digits,
)
from labeler.explanation.ranking import BranchRank, BranchRanker
from labeler.explanation.target import TreeTarget

# A leaf with fewer labelled rows than this is flagged.
MIN_LEAF_SUPPORT = 5
TOP_ROW_COUNT = 10
ROOT_TEST = "all labelled rows"
ALLOWED_TEST = "allowed now"
DISALLOWED_TEST = "not allowed now"
# Scores that need more decimals than this to differ are as good as equal.
MAX_SCORE_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Branch:
    """A tree node with its formatted test and the statistics of its labelled rows."""

    test: str
    short_test: str
    """The test with its long names and categories shortened."""
    count: int
    """The number of labelled rows in this branch."""
    score: float
    """The mean of a target column without penalties, the code of its mode if it is categorical, or NaN.

    If the target is the study's score, this is `BranchRanker.compute_score`.
    """
    prediction: str
    """The formatted mean or counts of the target, or of the study's only goal in place of the score."""
    means: dict[str, str]
    """Each goal's mean or counts as printed: empty if no row here has that outcome."""
    children: tuple[Branch, ...]
    best: bool
    """Whether this is the best leaf or, with a positive class, the branch where positives concentrate."""
    thin: bool
    """Whether this is a leaf with fewer than `MIN_LEAF_SUPPORT` labelled rows."""
    rank: BranchRank = field(repr=False)
    """The sort key among branches, where lower is better."""
    conditions: Conjunction = field(repr=False)
    summaries: dict[str, OutcomeSummary] = field(repr=False)
    """The summary of each goal, and of a target column that is not a goal, by name."""
    node: TreeNode = field(repr=False)
    builder: BranchBuilder = field(repr=False)

    @cached_property
    def row_indices(self) -> IntArray:
        """The candidate indices of its labelled rows, best first."""
        target = self.builder.target
        member_indices = self.node.member_indices
        if target.costs is not None:
            member_indices = member_indices[np.argsort(target.costs[member_indices], kind="stable")]
        return target.rows[member_indices]

    @cached_property
    def rows(self) -> list[int]:
        """The numbers of its labelled rows, best first."""
        row_numbers: list[int] = self.builder.candidates.row_numbers[self.row_indices].tolist()
        return row_numbers

    def iter_subtree(self) -> Iterator[Branch]:
        """Yield this branch and its descendants, in display order."""
        yield self
        for child in self.children:
            yield from child.iter_subtree()

    def get_allowed_root(self) -> Branch:
        """Return this root's child with the allowed labelled rows, or the root if all are allowed."""
        return self if self.builder.target.allowed_mask.all() else self.children[0]

    def list_leaves(self) -> list[Branch]:
        """Return the leaves of this subtree, in display order."""
        return [branch for branch in self.iter_subtree() if not branch.children]

    def to_dict(self) -> dict[str, Any]:
        """Return this subtree as JSON-serializable data."""
        return {
            "test": self.test,
            "count": self.count,
            **self._serialize_score(),
            "means": {name: self.summaries[name].to_json() for name in self.means},
            "penalties": {
                name: len(summary.penalties) for name, summary in self.summaries.items() if summary.penalties
            },
            "best": self.best,
            "thin": self.thin,
            "top_rows": self.builder.candidates.row_numbers[self.row_indices[:TOP_ROW_COUNT]].tolist(),
            "children": [child.to_dict() for child in self.children],
        }

    def _serialize_score(self) -> dict[str, Any]:
        """Return the `score` entry of `to_dict` and, for a categorical target, the `counts` entry."""
        target = self.builder.target
        summary = self.summaries.get(target.name) if target.column else None
        entries: dict[str, Any] = {}
        if target.categories and self.count:
            entries["score"] = target.categories[int(self.score) - 1]
        elif summary:
            entries["score"] = summary.to_json()
        else:
            entries["score"] = self.score if np.isfinite(self.score) else None
        if summary and target.categories:
            entries["counts"] = summary.counts
        return entries


class BranchBuilder:
    """Converts the nodes of a grown tree to `Branch` objects."""

    def __init__(
        self, inputs: TreeInputs, goals: tuple[Goal, ...], target: TreeTarget, tree: TreeNode
    ) -> None:
        self.inputs = inputs
        self.candidates = inputs.candidates
        self.target = target
        self.formatter = ConditionFormatter(inputs.candidates, inputs.keywords)
        self._goals = goals
        self._tree = tree
        self._short_formatter = ConditionFormatter(inputs.candidates, inputs.keywords, abbreviate=True)
        self._ranker = BranchRanker(target)
        self._best_node = self._find_best_node() if target.costs is not None and tree.children else None
        nodes = [node for node, _ in walk_tree(tree)]
        # If some labelled rows are not allowed, the tree and a leaf of those rows get a common root.
        self._disallowed_node = TreeNode(np.flatnonzero(~target.allowed_mask), np.nan)
        self._root = TreeNode(np.arange(len(target.rows)), np.nan)
        self._outcome_columns = build_outcome_columns(self.candidates, goals, target)
        self._node_summaries = {
            node: self.summarize_outcomes(node.member_indices)
            for node in (*nodes, self._disallowed_node, self._root)
        }
        self.root_summaries = self._node_summaries[tree]
        # What a reader compares: the two sides of a split, any two leaves, and the best leaf with the whole.
        pairs = [(node.children[0], node.children[1]) for node in nodes if node.children]
        pairs += [(self._best_node, node) for node in (tree, *tree.list_leaves()) if self._best_node]
        self.score_decimals = count_score_decimals([(first.value, second.value) for first, second in pairs])
        pairs += combinations([*tree.list_leaves(), self._disallowed_node], 2)
        self.outcome_digits = {
            name: self._count_significant_digits(name, pairs) for name in self._outcome_columns
        }

    def build_root(self) -> Branch:
        """Return the root branch. If any labelled row is disallowed, the root splits on that first."""
        if self.target.allowed_mask.all():
            return self._build_branch(self._tree, ROOT_TEST, ROOT_TEST, ())
        children = (
            self._build_branch(self._tree, ALLOWED_TEST, ALLOWED_TEST, ()),
            self._build_branch(self._disallowed_node, DISALLOWED_TEST, DISALLOWED_TEST, ()),
        )
        return replace(self._build_branch(self._root, ROOT_TEST, ROOT_TEST, ()), children=children)

    def _count_significant_digits(self, name: str, pairs: list[tuple[TreeNode, TreeNode]]) -> int:
        """Return the significant digits for the means of the outcome `name`."""
        pair_digits = count_distinguishing_digits(
            (self._node_summaries[first][name], self._node_summaries[second][name]) for first, second in pairs
        )
        return max(pair_digits, self._outcome_columns[name].count_range_digits())

    def summarize_outcomes(self, member_indices: IntArray) -> dict[str, OutcomeSummary]:
        """Return a summary of each outcome over the target rows at `member_indices`."""
        return {
            name: outcome.summarize_rows(member_indices) for name, outcome in self._outcome_columns.items()
        }

    def restrict_conditions(self, node: TreeNode, conditions: Conjunction) -> Conjunction:
        """Return `conditions` with each "not X" narrowed to the categories in `node`, if they are few."""
        return tuple(
            restrict_to_observed_categories(condition, self._get_node_column_values(node, condition.column))
            for condition in conditions
        )

    def _get_node_column_values(self, node: TreeNode, column: int) -> FloatArray:
        """Return the values of `column` in the labelled rows of `node`."""
        return self.inputs.get_column_values(self.target.rows[node.member_indices], column)

    def _find_best_node(self) -> TreeNode:
        """Return the best-ranked leaf. In a tie, the leaf with `target.best_index` wins.

        With a positive class, return the node with the highest F1 score for that class instead.
        """
        leaves = self._tree.list_leaves()
        target = self.target
        if target.positive_class:
            enriched_nodes = [
                node for node, _ in walk_tree(self._tree) if node.value < self._tree.value
            ] or leaves
            return max(enriched_nodes, key=lambda node: compute_f1_score(target.training_values == 0, node))
        return min(
            leaves,
            key=lambda leaf: (
                self._ranker.compute_rank(leaf.member_indices),
                target.best_index not in leaf.member_indices,
            ),
        )

    def _iter_children(self, node: TreeNode, parent_conditions: Conjunction) -> Iterator[Branch]:
        """Yield a branch for each child of `node`, which is reached by `parent_conditions`."""
        split = node.split
        if split is None:
            return
        for child, is_true_branch in zip(node.children, (True, False), strict=True):
            conditions = tuple(
                restrict_to_observed_categories(condition, self._get_node_column_values(child, split.column))
                if condition.column == split.column
                else condition
                for condition in merge_path_conditions((PathStep(split, is_true_branch),), parent_conditions)
            )
            test = self.formatter.format_split(split, is_true_branch, conditions)
            short_test = self._short_formatter.format_split(split, is_true_branch, conditions)
            yield self._build_branch(child, test, short_test, conditions)

    def _compute_score_and_prediction_text(self, node: TreeNode) -> tuple[float, str]:
        """Return the `Branch.score` and the `Branch.prediction` of `node`."""
        target = self.target
        if not len(node.member_indices):
            return np.nan, ""
        if target.column is None:
            score = self._ranker.compute_score(node.member_indices)
            if goal := target.sole_goal:
                return score, self._node_summaries[node][goal.name].format_cell(
                    self.outcome_digits[goal.name]
                )
            return score, f"{score:.{self.score_decimals}f}"
        summary = self._node_summaries[node][target.name]
        score = (
            compute_mean_or_mode(target.values[node.member_indices], is_categorical=True)
            if target.is_categorical
            else summary.mean
        )
        return score, summary.format_cell(self.outcome_digits[target.name])

    def _build_branch(self, node: TreeNode, test: str, short_test: str, conditions: Conjunction) -> Branch:
        """Return the branch for `node`, with its subtree."""
        summaries = self._node_summaries[node]
        score, prediction = self._compute_score_and_prediction_text(node)
        return Branch(
            test=test,
            short_test=short_test,
            count=len(node.member_indices),
            score=score,
            prediction=prediction,
            means={
                goal.name: summaries[goal.name].format_cell(self.outcome_digits[goal.name])
                for goal in self._goals
            },
            children=tuple(sorted(self._iter_children(node, conditions), key=lambda child: child.rank)),
            best=node is self._best_node,
            thin=not node.children and bool(conditions) and len(node.member_indices) < MIN_LEAF_SUPPORT,
            rank=self._ranker.compute_rank(node.member_indices, is_disallowed=node is self._disallowed_node),
            conditions=conditions,
            summaries=summaries,
            node=node,
            builder=self,
        )


def compute_f1_score(class_mask: BoolArray, node: TreeNode) -> float:
    """Return the F1 score of membership in `node` as a predictor of `class_mask`."""
    return float(2 * class_mask[node.member_indices].sum() / (len(node.member_indices) + class_mask.sum()))


def count_score_decimals(pairs: list[tuple[float, float]]) -> int:
    """Return the fewest decimals, from 2 to `MAX_SCORE_DECIMALS`, that distinguish the scores in `pairs`."""
    unequal_pairs = [
        (first, second) for first, second in pairs if abs(first - second) >= 10**-MAX_SCORE_DECIMALS
    ]
    for decimals in range(2, MAX_SCORE_DECIMALS):
        if all(round(first, decimals) != round(second, decimals) for first, second in unequal_pairs):
            return decimals
    return MAX_SCORE_DECIMALS
