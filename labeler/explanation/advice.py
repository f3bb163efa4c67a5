"""Counterfactual advice: the input changes that move one row to a better leaf."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.space import Space, sort_by_distance
from labeler.core.tree.conditions import list_unmet_conditions
from labeler.explanation.branches import Branch, count_score_decimals
from labeler.explanation.outcome_summaries import choose_verb_and_titles, count_distinguishing_digits
from labeler.explanation.rule_refinement import narrow_conditions_to_allowed_rows
from labeler.explanation.target import TreeTarget
from labeler.utils.formatting import format_count, format_list
from labeler.utils.text_layout import format_paragraph


@dataclass(frozen=True)
class InputChange:
    """An input's current value, and the condition that it would have to meet."""

    column: str
    current_value: str
    required_condition: str

    def to_dict(self) -> dict[str, Any]:
        return {"column": self.column, "now": self.current_value, "needed": self.required_condition}


@dataclass(frozen=True)
class Counterfactual:
    """The changes that take a row to one better leaf."""

    changes: list[InputChange]
    expected_outcomes: str
    """The formatted mean outcomes of that leaf's labelled rows."""
    support: int
    has_low_support: bool
    nearest_row: int
    """The number of the allowed row in that leaf that is most similar to the advised row."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "changes": [change.to_dict() for change in self.changes],
            "expected": self.expected_outcomes,
            "support": self.support,
            "thin": self.has_low_support,
            "nearest": self.nearest_row,
        }


@dataclass(frozen=True)
class Advice:
    """A row's path through the tree, and the changes that would move it to better leaves."""

    row: int
    path: list[str]
    """The tests that the row passes, from the root down."""
    expected_outcomes: str
    support: int
    moves: list[Counterfactual]
    """The fewest changes first. Each later move needs more, and reaches a still better leaf."""
    unseen_category: str = ""
    """`name = value` if the row's path ends above a leaf because no labelled row there has that value."""
    verb: str = field(default="average", repr=False)
    has_ranking: bool = field(default=True, repr=False)
    """Whether one leaf can be better than another."""
    allowed: bool = True
    """Whether the study's restrictions allow the row now."""

    def text(self, width: int = 80) -> str:
        """Return the advice as plain text, wrapped to `width` columns."""
        if self.allowed and not self.path and not self.unseen_category:
            return format_paragraph(
                f"The tree has no branches yet, so it has no advice for row {self.row}.", width
            )
        lines = self._describe_path(width) if self.allowed else [f"Row {self.row} is not allowed now."]
        for move in self.moves:
            lines += ["", *self._describe_move(move, width)]
        if self.allowed and self.has_ranking and not self.moves:
            lines.append("No leaf is better.")
        return "\n".join(lines)

    def _describe_move(self, move: Counterfactual, width: int) -> list[str]:
        """Return the paragraphs that describe `move`, wrapped to `width` columns."""
        support_text = format_count(move.support, "labelled row")
        if move.has_low_support:
            support_text = f"only {support_text}"
        change_count_text = format_count(len(move.changes), "change")
        heading = (
            f"With {change_count_text}, it joins {support_text} that {self.verb} {move.expected_outcomes}:"
        )
        lines = [format_paragraph(heading, width)]
        for change in move.changes:
            lines.append(
                format_paragraph(f"{change.required_condition} (now {change.current_value})", width, "  - ")
            )
        lines.append(format_paragraph(f"The most similar row there is row {move.nearest_row}.", width))
        return lines

    def _describe_path(self, width: int) -> list[str]:
        """Return the paragraphs that describe the row's path, wrapped to `width` columns."""
        lines = [f"Row {self.row} takes this path:"] if self.path else []
        lines += [format_paragraph(test, width, "  - ") for test in self.path]
        location = " there" if self.path else ""
        support_text = format_count(self.support, "labelled row")
        summary = f"The {support_text}{location} {self.verb} {self.expected_outcomes}."
        lines.append(format_paragraph(summary, width))
        if self.unseen_category:
            lines.append(
                format_paragraph(
                    f"None of them has {self.unseen_category}, so row {self.row} is in no leaf.", width
                )
            )
        return lines

    def __str__(self) -> str:
        return self.text()

    def to_dict(self) -> dict[str, Any]:
        return {
            "row": self.row,
            "path": list(self.path),
            "expected": self.expected_outcomes,
            "support": self.support,
            "moves": [move.to_dict() for move in self.moves],
            "untried": self.unseen_category,
            "allowed": self.allowed,
        }


class _LeafRoute(NamedTuple):
    """A destination leaf, the changes that reach it, and the index of its nearest candidate."""

    leaf: Branch
    changes: list[InputChange]
    nearest_index: int


def build_advice(root: Branch, row: int) -> Advice:
    """Return the advice for the row with the number `row`, from the tree at `root`."""
    builder = root.builder
    target = builder.target
    index = builder.candidates.get_candidate_index(row)
    values = builder.inputs.build_space(np.array([index])).values[0]
    is_allowed = not target.has_best_row or bool(target.allowed_candidate_mask[index])
    root = root.get_allowed_root()
    path = [branch for branch in root.iter_subtree() if not list_unmet_conditions(branch.conditions, values)]
    current_branch = path[-1]
    routes = []
    if target.has_best_row and root.children:
        leaves = [leaf for leaf in root.list_leaves() if not is_allowed or leaf.rank < current_branch.rank]
        routes = _select_pareto_routes([_find_route(leaf, index, values) for leaf in leaves])
    verb, (expected, *route_figures) = _format_expected_outcomes(
        target, [current_branch, *(route.leaf for route in routes)]
    )
    moves = [
        Counterfactual(
            changes, figures, leaf.count, leaf.thin, int(builder.candidates.row_numbers[nearest_index])
        )
        for (leaf, changes, nearest_index), figures in zip(routes, route_figures, strict=True)
    ]
    unseen_category = ""
    if split := current_branch.node.split:
        name = builder.formatter.format_name(split.column)
        value = builder.formatter.format_value(split.column, values[split.column])
        unseen_category = f"{name} = {value}"
    return Advice(
        row=row,
        path=[branch.test for branch in path[1:]],
        expected_outcomes=expected,
        support=current_branch.count,
        moves=moves,
        unseen_category=unseen_category,
        verb=verb,
        has_ranking=target.has_best_row,
        allowed=is_allowed,
    )


def _select_pareto_routes(routes: list[_LeafRoute]) -> list[_LeafRoute]:
    """Return the Pareto front of `routes` in change count and leaf rank, the fewest changes first."""
    selected: list[_LeafRoute] = []
    for route in sorted(routes, key=lambda route: (len(route.changes), route.leaf.rank)):
        if not selected or route.leaf.rank < selected[-1].leaf.rank:
            selected.append(route)
    return selected


def _find_route(leaf: Branch, index: int, values: FloatArray) -> _LeafRoute:
    """Return the route that takes the candidate `index`, which has `values`, to an allowed row of `leaf`."""
    builder = leaf.builder
    formatter = builder.formatter
    allowed = builder.target.allowed_candidate_mask
    conditions = narrow_conditions_to_allowed_rows(builder, leaf.conditions)
    leaf_rows = np.flatnonzero(
        builder.inputs.match_conditions(conditions)[: builder.candidates.materialized_count]
    )
    nearest_index = int(sort_by_distance(builder.candidates.space, leaf_rows[allowed[leaf_rows]], index)[0])
    required_conditions = {
        condition.column: formatter.format_condition(condition)
        for condition in list_unmet_conditions(conditions, values)
    }
    other_columns = [
        column for column in range(builder.inputs.input_column_count) if column not in required_conditions
    ]
    space = builder.candidates.tabular_space
    if (
        not allowed[leaf_rows].all()
        and not allowed[_filter_rows_equal_in_columns(space, leaf_rows, index, other_columns)].all()
    ):
        # The leaf's conditions alone could lead to a forbidden row, so name the nearest row's values.
        required_conditions = {
            column: f"{formatter.format_name(column)} = {formatter.format_value(column, value)}"
            for column, value in enumerate(space.values[nearest_index].tolist())
            if not np.array_equal(value, values[column], equal_nan=True)
        } or required_conditions
    changes = [
        InputChange(formatter.format_name(column), formatter.format_value(column, values[column]), text)
        for column, text in required_conditions.items()
    ]
    return _LeafRoute(leaf, changes, nearest_index)


def _filter_rows_equal_in_columns(space: Space, rows: IntArray, index: int, columns: list[int]) -> IntArray:
    """Return those of `rows` that equal the row `index` in all of `columns`."""
    for column in columns:
        cells = space.values[rows, column]
        value = space.values[index, column]
        rows = rows[np.isnan(cells) if np.isnan(value) else cells == value]
    return rows


def _format_expected_outcomes(target: TreeTarget, leaves: list[Branch]) -> tuple[str, list[str]]:
    """Return a verb and the outcomes of each of `leaves`, with digits that distinguish consecutive leaves."""
    builder = leaves[0].builder
    pairs = list(pairwise(leaves))
    verb, titles = choose_verb_and_titles(builder.root_summaries)
    score_pairs = [(first.score, second.score) for first, second in pairs]
    decimals = max(builder.score_decimals, count_score_decimals(score_pairs))
    score_title = "score" if verb == "average" else "mean score"
    leaf_phrases = [
        [f"{score_title} {leaf.score:.{decimals}f}"] if target.should_show_score else [] for leaf in leaves
    ]
    for (name, min_digits), title in zip(builder.outcome_digits.items(), titles, strict=True):
        summary_pairs = ((first.summaries[name], second.summaries[name]) for first, second in pairs)
        digits = max(min_digits, count_distinguishing_digits(summary_pairs))
        for leaf, phrases in zip(leaves, leaf_phrases, strict=True):
            if summary := leaf.summaries[name]:
                phrases.append(f"{title} {summary.format_phrase(digits)}")
    return verb, [format_list(phrases) or "no outcome" for phrases in leaf_phrases]
