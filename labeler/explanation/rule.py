"""The rule of the best leaf: its sentence, the unlabelled rows that it covers, and its caveats."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.goals import Goal
from labeler.core.scalarization import is_within_limits
from labeler.core.space import sort_by_distance
from labeler.core.tree.conditions import match_conditions
from labeler.core.tree.nodes import MIN_LEAF_SIZE
from labeler.explanation.branches import MIN_LEAF_SUPPORT, Branch
from labeler.explanation.condition_formatting import format_conjunction
from labeler.explanation.failures import FailureRule
from labeler.explanation.outcome_summaries import choose_verb_and_titles
from labeler.explanation.rule_refinement import narrow_conditions_by_cost, narrow_conditions_to_allowed_rows
from labeler.search_space.candidates import Candidates
from labeler.utils.formatting import format_count, format_exact, format_list

MAX_PROMISING_ROWS = 5
MAX_LISTED_GOALS = 3


@dataclass(frozen=True)
class Rule:
    """The conditions of the best leaf, with their support, coverage and caveats."""

    sentence: str
    conditions: list[str]
    """One for each tested column, and for each limit on a goal whose values are known before labelling."""
    support: int
    """How many of the leaf's labelled rows meet `conditions`."""
    covers: int
    """How many unlabelled rows meet `conditions`."""
    promising: list[int]
    """The numbers of up to `MAX_PROMISING_ROWS` such rows, the nearest to the leaf's best row first."""
    thin: bool
    caveats: list[str]
    """A sentence each if the rule excludes the best row, or covers rows that violate a limit or may fail."""
    share: float | None
    """In a space that is too large to enumerate, the fraction of it that the rule covers."""
    _get_row_numbers: Callable[[], IntArray] = field(repr=False, compare=False)

    @cached_property
    def rows(self) -> list[int]:
        """The number of every row that meets the conditions, labelled or not."""
        rows: list[int] = self._get_row_numbers().tolist()
        return rows

    def to_dict(self) -> dict[str, Any]:
        return {
            "sentence": self.sentence,
            "conditions": list(self.conditions),
            "support": self.support,
            "covers": self.covers,
            "promising": list(self.promising),
            "thin": self.thin,
            "caveats": list(self.caveats),
            "share": self.share,
        }

    @property
    def support_text(self) -> str:
        """The support, the coverage and the caveats, as sentences."""
        qualifier = "only " if self.thin else ""
        text = f"This rests on {qualifier}{format_count(self.support, 'labelled row')}"
        if self.share is not None:
            coverage = f"about {self.share:.0%}" if self.share >= 0.01 else "under 1%"
            text += f", and covers {coverage} of the space"
        elif self.covers:
            text += f", and covers {format_count(self.covers, 'unlabelled row')}"
        if self.promising:
            predicate = "are rows" if len(self.promising) > 1 else "is row"
            text += f". The most promising {predicate} {format_list(map(str, self.promising))}"
        return " ".join([f"{text}.", *self.caveats])

    def __str__(self) -> str:
        return f"{self.sentence} {self.support_text}"


def build_rule(
    root: Branch, leaf: Branch, evidence: Evidence, labelled_rows: IntArray, failure: FailureRule | None
) -> Rule:
    """Return the rule of `leaf`, whose outcomes are compared with those of `root`."""
    builder = leaf.builder
    candidates = builder.candidates
    target = builder.target
    conditions = builder.restrict_conditions(leaf.node, leaf.conditions)
    if target.has_best_row:
        conditions = narrow_conditions_to_allowed_rows(builder, narrow_conditions_by_cost(leaf, conditions))
    condition_texts = builder.formatter.format_conditions(conditions)
    rule_mask = builder.inputs.match_conditions(conditions)
    for goal, is_within in _iter_violated_limit_masks(evidence, rule_mask, leaf):
        condition_texts.append(_format_limit(goal))
        rule_mask &= is_within
    is_restricted = False
    if target.has_best_row:
        is_restricted = (
            bool((rule_mask & ~target.allowed_candidate_mask).any()) or not target.allowed_mask.all()
        )
        rule_mask &= target.allowed_candidate_mask

    materialized_count = candidates.materialized_count
    unlabelled_mask = rule_mask.copy()
    unlabelled_mask[labelled_rows] = False
    unlabelled_mask[materialized_count:] = False
    failure_mask = _match_failure_regions(failure, candidates)
    promising_rows = _select_promising_rows(leaf, evidence, unlabelled_mask & ~failure_mask)
    caveats = list(_iter_caveats(leaf, evidence.goals, rule_mask))
    if risky_count := int((unlabelled_mask & failure_mask).sum()):
        caveats.append(
            f"It also takes in {format_count(risky_count, 'unlabelled row')} of the kind that tends to fail."
        )

    support = int(rule_mask[leaf.row_indices].sum())
    row_numbers = candidates.row_numbers[:materialized_count][rule_mask[:materialized_count]]
    has_keywords = any(condition.column >= builder.inputs.input_column_count for condition in conditions)
    sample_matches = rule_mask[materialized_count:][target.allowed_candidate_mask[materialized_count:]]
    return Rule(
        sentence=_format_sentence(
            root, leaf, condition_texts, rule_mask, has_keywords=has_keywords, is_restricted=is_restricted
        ),
        conditions=condition_texts,
        support=support,
        covers=int(unlabelled_mask.sum()),
        promising=candidates.row_numbers[promising_rows].tolist(),
        thin=support < MIN_LEAF_SUPPORT,
        caveats=caveats,
        share=float(sample_matches.mean()) if len(sample_matches) else None,
        _get_row_numbers=lambda: (
            np.flatnonzero(np.isin(candidates.canonical_row_indices + 1, row_numbers)) + 1
        ),
    )


def _match_failure_regions(failure: FailureRule | None, candidates: Candidates) -> BoolArray:
    """Return a mask of the `candidates` that are in any region of `failure`."""
    failure_mask = np.zeros(len(candidates), dtype=bool)
    if failure:
        for region in failure.regions:
            failure_mask |= match_conditions(region, candidates.tabular_space.values)
    return failure_mask


def _select_promising_rows(leaf: Branch, evidence: Evidence, eligible_mask: BoolArray) -> IntArray:
    """Return the rows in `eligible_mask` with no failed run that are nearest to the best row of `leaf`.

    There are at most `MAX_PROMISING_ROWS`, and none if the target has a positive class.
    """
    rows = np.setdiff1d(np.flatnonzero(eligible_mask), evidence.failed)
    if leaf.builder.target.positive_class:
        # The aim's own model ranks the rows far better than distance does.
        return rows[:0]
    return sort_by_distance(leaf.builder.candidates.space, rows, int(leaf.row_indices[0]))[
        :MAX_PROMISING_ROWS
    ]


def _iter_violated_limit_masks(
    evidence: Evidence, rule_mask: BoolArray, leaf: Branch
) -> Iterator[tuple[Goal, BoolArray]]:
    """Yield each goal whose limit a row in `rule_mask` violates, and a mask of the candidates within it.

    Only `evidence.known_outcomes` is checked. A limit that the best row of `leaf` violates is skipped.
    """
    if (
        evidence.known_outcomes is not None
        and len(evidence.known_outcomes) == len(rule_mask)
        and leaf.builder.target.column is None
    ):
        for goal, values in zip(evidence.goals, evidence.known_outcomes.T, strict=True):
            is_within = _compute_within_limits_mask(goal, values)
            if (rule_mask & ~is_within).any() and is_within[leaf.row_indices[0]]:
                yield goal, is_within


def _compute_within_limits_mask(goal: Goal, values: FloatArray) -> BoolArray:
    """Return a mask of the `values` that are within the limits of `goal`."""
    return is_within_limits([goal], values[:, np.newaxis])


def _format_limit(goal: Goal) -> str:
    """Return the limits of `goal` as an inequality."""
    low = _format_bound(goal, goal.at_least)
    high = _format_bound(goal, goal.at_most)
    if high is None:
        return f"{goal.name} >= {low}"
    return f"{goal.name} <= {high}" if low is None else f"{low} <= {goal.name} <= {high}"


def _format_bound(goal: Goal, bound: float | None) -> str | None:
    """Return `bound` as a category of `goal` or as a number, or None if there is no bound."""
    if bound is None:
        return None
    return goal.words[int(bound) - 1] if goal.words else format_exact(bound)


def _iter_caveats(leaf: Branch, goals: tuple[Goal, ...], rule_mask: BoolArray) -> Iterator[str]:
    """Yield a sentence if `rule_mask` excludes the best row, and one per limit that its rows violate."""
    target = leaf.builder.target
    if target.column is not None:
        return
    if target.best_index is not None:
        winner_index = target.rows[target.best_index]
        if not rule_mask[winner_index]:
            row_number = leaf.builder.candidates.row_numbers[winner_index]
            yield f"It leaves out the winner, row {row_number}, as the rows most like that one did worse."
    member_indices = leaf.node.member_indices[rule_mask[target.rows[leaf.node.member_indices]]]
    for goal, values in zip(goals, target.outcomes.T, strict=True):
        is_within = _compute_within_limits_mask(goal, values) & target.allowed_mask
        if violation_count := int((~is_within[member_indices]).sum()):
            if not (is_within & ~np.isnan(values)).any():
                yield f"No labelled row keeps the limit on {goal.name} yet; the rule shows the nearest."
                continue
            violation_text = format_count(violation_count, "breaks", "break")
            reason = (
                f"too few rows keep it to fill a leaf of {MIN_LEAF_SIZE}"
                if is_within.sum() < MIN_LEAF_SIZE
                else "the tree found no test that sets such rows apart"
            )
            yield f"Of its labelled rows, {violation_text} the limit on {goal.name}: {reason}."


def _format_sentence(
    root: Branch,
    leaf: Branch,
    conditions: list[str],
    rule_mask: BoolArray,
    *,
    has_keywords: bool,
    is_restricted: bool,
) -> str:
    """Return the sentence that states `conditions` and compares `leaf` with `root`."""
    target = leaf.builder.target
    tests = format_conjunction(conditions)
    if target.positive_class:
        leaf_count = leaf.summaries[target.name].counts[target.positive_class]
        total_count = root.summaries[target.name].counts[target.positive_class]
        return (
            f"The wanted rows gather where {tests}: {leaf_count:,} of {leaf.count:,} such rows are "
            f"{target.positive_class}, "
            f"against {total_count:,} of all {root.count:,} labelled rows."
        )
    subject = "Of the rows that are allowed now, the best" if is_restricted else "The best rows"
    verb = "are those whose" if has_keywords else "have"
    return f"{subject} {verb} {tests}{_describe_improvement(root, leaf, rule_mask)}."


def _describe_improvement(root: Branch, leaf: Branch, rule_mask: BoolArray) -> str:
    """Return a clause that compares the rows of `leaf` in `rule_mask` with `root`.

    It is empty if there is no goal to report, or more than `MAX_LISTED_GOALS`.
    """
    builder = leaf.builder
    target = builder.target
    member_indices = leaf.node.member_indices
    summaries = builder.summarize_outcomes(member_indices[rule_mask[target.rows[member_indices]]])
    names = [target.name] if target.goal else [name for name in leaf.means if summaries[name]]
    if not 0 < len(names) <= MAX_LISTED_GOALS:
        return ""
    verb, titles = choose_verb_and_titles({name: summaries[name] for name in names})
    leaf_phrases = [summaries[name].format_phrase(builder.outcome_digits[name]) for name in names]
    root_phrases = [root.summaries[name].format_phrase(builder.outcome_digits[name]) for name in names]
    leaf_text = format_list(f"{title} {phrase}" for title, phrase in zip(titles, leaf_phrases, strict=True))
    population = "all labelled rows" if target.allowed_mask.all() else "all the allowed labelled rows"
    return f": they {verb} {leaf_text}, against {format_list(root_phrases)} for {population}"
