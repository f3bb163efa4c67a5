"""A tree with its rules and reliability. Only the tree is built eagerly, as the screen redraws it often."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from labeler.core.aims import score_labelled_rows
from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.errors import LabelerError
from labeler.explanation.advice import Advice, build_advice
from labeler.explanation.branches import BranchBuilder
from labeler.explanation.class_rules import ClassRule, describe_class_rules, iter_class_rules
from labeler.explanation.failures import FailureRule, find_failure_rule
from labeler.explanation.outline import (
    build_legend,
    build_tree_outline,
    escape_markdown,
    format_tree_markdown,
    format_tree_text,
    list_penalty_and_failure_notes,
)
from labeler.explanation.reliability import TreeReliability, evaluate_reliability
from labeler.explanation.rule import Rule, build_rule
from labeler.explanation.target import TreeTarget, build_target
from labeler.explanation.tree_fitter import TreeFitter
from labeler.parsing.column_names import get_goal_suffix
from labeler.search_space.candidates import Candidates
from labeler.tables.free_text import contains_word
from labeler.utils.option_names import format_option
from labeler.utils.text_layout import LayoutRow, format_paragraph

NO_LABELS_MESSAGE = "There is no tree yet, with no label to go on."


class Explanation:
    """A decision tree of one target, with its rules, failure regions, reliability and advice."""

    def __init__(
        self, candidates: Candidates, evidence: Evidence, target: TreeTarget, labelled_rows: IntArray
    ) -> None:
        self._candidates = candidates
        self._evidence = evidence
        self._labelled_rows = labelled_rows
        self._target = target
        self._fitter = TreeFitter(candidates, target)
        self._inputs = self._fitter.select_inputs(target.rows, target.training_values)
        self._tree = self._fitter.fit_tree(self._inputs, target.rows, target.training_values, target.costs)
        self.target = target.name
        self.root = BranchBuilder(self._inputs, evidence.goals, target, self._tree).build_root()

    @cached_property
    def rule(self) -> Rule | None:
        """The rule of the best leaf. None if the tree has no split or the target no preferred direction."""
        best_branch = next((leaf for leaf in self.root.iter_subtree() if leaf.best), None)
        if best_branch is None:
            return None
        return build_rule(
            self.root.get_allowed_root(), best_branch, self._evidence, self._labelled_rows, self.failure
        )

    @cached_property
    def class_rules(self) -> list[ClassRule]:
        """One rule for each labelled class. Empty unless the tree is a classifier."""
        return list(iter_class_rules(self.root.builder, self._tree)) if self._fitter.is_classification else []

    @cached_property
    def failure(self) -> FailureRule | None:
        """The rule for rows that fail, or None if there is no significant one."""
        return find_failure_rule(self._candidates, self._evidence, self._labelled_rows)

    @cached_property
    def trust(self) -> TreeReliability:
        """The reliability of the tree on held-out labels."""
        return evaluate_reliability(self._fitter, self._evidence)

    @property
    def split_column_names(self) -> frozenset[str]:
        """The names of the columns that the tree splits on."""
        conditions = (condition for leaf in self.root.list_leaves() for condition in leaf.conditions)
        return frozenset(
            self.root.builder.formatter.format_name(condition.column) for condition in conditions
        )

    @cached_property
    def summary_paragraphs(self) -> list[str]:
        """The paragraphs that follow the tree: its rules, the failure rule and its reliability."""
        class_paragraphs = (
            describe_class_rules(self.root.builder, self._tree) if self._fitter.is_classification else ()
        )
        has_single_class = (
            self._fitter.is_classification and len(self.root.summaries[self.target].counts) == 1
        )
        reliability = self.trust if self.root.count and not has_single_class else None
        return [
            str(paragraph)
            for paragraph in (self.rule, *class_paragraphs, self.failure, reliability)
            if paragraph
        ]

    def advise(self, row: int) -> Advice:
        """Return the path of the row numbered `row`, and the fewest changes that reach a better leaf."""
        return build_advice(self.root, row)

    def predict_score(self, values: FloatArray, cells: pl.DataFrame | None = None) -> FloatArray:
        """Return the `score` of the leaf of each row of raw `values`.

        `cells` holds the free text of rows from another table. Without `cells`, keywords are looked up in
        the first `len(values)` candidates.
        """
        inputs = self._inputs
        values = values[:, : inputs.input_column_count]
        if inputs.keywords:
            if cells is None:
                values = inputs.build_space(np.arange(len(values))).values
            else:
                indicators = [contains_word(cells[name], keyword) for name, keyword in inputs.keywords]
                values = np.column_stack([values, *indicators])
        score_by_node = {leaf.node: leaf.score for leaf in self.root.list_leaves()}
        leaf_scores = np.array([score_by_node[leaf] for leaf in self._tree.list_leaves()])
        return leaf_scores[self._tree.find_leaf_indices(values)]

    def build_outline(self, width: int | None = None) -> tuple[list[str], list[LayoutRow]]:
        """Return the table's headings and a row for each branch, abbreviated if `width` requires it."""
        return build_tree_outline(self.root, self._target, width)

    @property
    def notes(self) -> list[str]:
        """The outline's footnotes on penalties and failed rows."""
        return list_penalty_and_failure_notes(self.root)

    @property
    def legend(self) -> list[str]:
        """The meanings of the outline's markers, followed by `notes`."""
        return build_legend(self.root, self._target)

    def tree_text(self, width: int = 80) -> str:
        """Return the tree and its legend as plain text that fits `width` columns."""
        if not self.root.count:
            return format_paragraph(NO_LABELS_MESSAGE, width)
        return format_tree_text(self.root, self._target, width)

    def text(self, width: int = 80) -> str:
        """Return the tree and `summary_paragraphs` as plain text that fits `width` columns."""
        return "\n\n".join(
            [self.tree_text(width), *(format_paragraph(text, width) for text in self.summary_paragraphs)]
        )

    def __str__(self) -> str:
        return self.text()

    def markdown(self) -> str:
        """Return the tree and `summary_paragraphs` as Markdown."""
        tree = format_tree_markdown(self.root, self._target) if self.root.count else NO_LABELS_MESSAGE
        return "\n\n".join([tree, *map(escape_markdown, self.summary_paragraphs)])

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "tree": self.root.to_dict(),
            "rule": self.rule and self.rule.to_dict(),
            "class_rules": [rule.to_dict() for rule in self.class_rules],
            "failure": self.failure and self.failure.to_dict(),
            "trust": self.trust.to_dict(),
        }


def explain(
    candidates: Candidates,
    evidence: Evidence,
    rows: IntArray,
    scores: FloatArray,
    *,
    target: str | None = None,
    allowed_mask: BoolArray | None = None,
) -> Explanation:
    """Return the explanation of `scores`, or of the column named `target`, in a study's labelled `rows`.

    `allowed_mask` marks the candidates that the best leaf, the rule and the advice may include.
    """
    return Explanation(
        candidates, evidence, build_target(candidates, evidence, rows, scores, target, allowed_mask), rows
    )


def explain_table(candidates: Candidates, target: str | None = None) -> Explanation:
    """Return the explanation of the outcomes that `candidates` already has, or of the column `target`.

    With neither goals nor `target`, it explains the first `class!` column. Raise `LabelerError` if there is
    no such column, or if no row has all its outcomes.
    """
    goals = candidates.goals
    if target is None and not goals:
        target = next(
            (column.name for column in candidates.columns if get_goal_suffix(column.name) == "!"), None
        )
        if target is None:
            raise LabelerError(
                f"The table has nothing to explain; name a column with {format_option('goal')} or "
                f"{format_option('target')}."
            )
    rows = np.flatnonzero(~np.isnan(candidates.known_outcomes).any(axis=1))
    if not len(rows):
        raise LabelerError("No row of the table has all its outcomes; label some first.")
    evidence = Evidence(goals, rows, candidates.known_outcomes[rows])
    return explain(candidates, evidence, *score_labelled_rows(candidates.space, evidence), target=target)
