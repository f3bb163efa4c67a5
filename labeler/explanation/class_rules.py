"""One rule for each class of a categorical target."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from labeler.core.arrays import BoolArray
from labeler.core.tree.conditions import walk_tree
from labeler.core.tree.nodes import MIN_LEAF_SIZE, TreeNode, grow_tree
from labeler.explanation.branches import BranchBuilder, compute_f1_score
from labeler.explanation.condition_formatting import format_conjunction
from labeler.utils.formatting import format_count, format_list

MAX_DISPLAYED_CLASSES = 12
# The depth of the one-vs-rest tree for a class that is the majority in no branch of the main tree.
ONE_VS_REST_DEPTH = 3


@dataclass(frozen=True)
class ClassRule:
    """The conditions that best separate one class from the others."""

    name: str
    labels: int
    """How many labelled rows are of the class."""
    conditions: list[str]
    """Empty if no rule separates the class yet."""
    support: int = 0
    """How many labelled rows meet `conditions`."""
    right: int = 0
    """How many of the `support` rows are of the class."""

    @property
    def text(self) -> str:
        """The `conditions` joined by "and". There must be at least one."""
        return format_conjunction(self.conditions)

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.text} ({self.right:,} of the {self.support:,} such rows; "
            f"{format_count(self.labels, 'is', 'are')} {self.name} in all)."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "labels": self.labels,
            "conditions": list(self.conditions),
            "support": self.support,
            "right": self.right,
        }


def iter_class_rules(builder: BranchBuilder, tree: TreeNode) -> Iterator[ClassRule]:
    """Yield a rule for each class that has labels, the most frequent class first.

    A rule comes from `tree` or, failing that, from a one-vs-rest tree. Its `conditions` may be empty.
    """
    target = builder.target
    space = builder.inputs.build_space(target.rows)
    columns = [
        column
        for column in range(space.values.shape[1])
        if builder.formatter.format_name(column) != target.name
    ]
    counts = builder.root_summaries[target.name].counts
    for name, count in counts.items():
        class_mask = target.values == target.categories.index(name) + 1
        rule = ClassRule(name, count, conditions=[])
        if len(counts) > 1:
            rule = _find_best_rule(builder, tree, name, class_mask) or rule
            if not rule.conditions and count >= MIN_LEAF_SIZE:
                one_vs_rest_tree = grow_tree(
                    space,
                    np.arange(len(class_mask)),
                    class_mask.astype(float),
                    is_classification=True,
                    max_depth=ONE_VS_REST_DEPTH,
                    columns=np.array(columns, dtype=np.int64),
                )
                rule = _find_best_rule(builder, one_vs_rest_tree, name, class_mask) or rule
        yield rule


def describe_class_rules(builder: BranchBuilder, tree: TreeNode) -> Iterator[str]:
    """Yield sentences with the rules of the `MAX_DISPLAYED_CLASSES` most frequent classes in `tree`.

    The other rules are not computed, because the screen blocks on this function.
    """
    names = list(builder.root_summaries[builder.target.name].counts)
    if len(names) == 1:
        yield f"Every labelled row is {names[0]}, so there is nothing to tell apart yet."
        return
    rules = list(islice(iter_class_rules(builder, tree), MAX_DISPLAYED_CLASSES))
    yield from (str(rule) for rule in rules if rule.conditions)
    if names_without_rule := [rule.name for rule in rules if not rule.conditions]:
        yield f"No rule yet for {format_list(names_without_rule)}."
    if omitted_names := names[MAX_DISPLAYED_CLASSES:]:
        omitted_text = format_count(len(omitted_names), "rarer class", "rarer classes")
        yield f"The report and the JSON also cover {omitted_text}."


def _find_best_rule(
    builder: BranchBuilder, tree: TreeNode, name: str, class_mask: BoolArray
) -> ClassRule | None:
    """Return the rule of the node of `tree` with the highest F1 score for `class_mask`, or None.

    Only nodes in which the class is the majority, and more frequent than overall, qualify.
    """
    branches = [
        (node, conditions)
        for node, conditions in walk_tree(tree)
        if conditions and class_mask[node.member_indices].mean() > max(0.5, class_mask.mean())
    ]
    if not branches:
        return None
    node, conditions = max(branches, key=lambda branch: compute_f1_score(class_mask, branch[0]))
    condition_texts = builder.formatter.format_conditions(builder.restrict_conditions(node, conditions))
    return ClassRule(
        name,
        int(class_mask.sum()),
        condition_texts,
        len(node.member_indices),
        int(class_mask[node.member_indices].sum()),
    )
