"""The rule for rows that fail: their runs fail, they are infeasible, or they have a penalty."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labeler.core.arrays import BoolArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.penalties import detect_penalties
from labeler.core.scalarization import OPTIMIZATION_KEYWORDS
from labeler.core.tree.conditions import Conjunction, match_conditions, merge_path_conditions
from labeler.core.tree.failure_regions import find_failure_regions
from labeler.explanation.condition_formatting import (
    ConditionFormatter,
    format_conjunction,
    restrict_to_observed_categories,
)
from labeler.search_space.candidates import Candidates


@dataclass(frozen=True)
class FailureRule:
    """The regions in which rows fail significantly often, with the counts inside and outside them."""

    conditions: list[list[str]]
    """Rows tend to fail when they meet all the conditions of any one of these lists."""
    tried: int
    """How many attempted rows are in any of `regions`."""
    failed: int
    tried_outside_count: int
    failed_outside_count: int
    regions: list[Conjunction] = field(repr=False)

    @property
    def sentence(self) -> str:
        """The regions, with the failure counts inside and outside them, as a sentence."""
        regions_text = "; and also where ".join(map(format_conjunction, self.conditions))
        return (
            f"Rows tend to fail where {regions_text}: "
            f"{self.failed:,} of {self.tried:,} such rows did, against {self.failed_outside_count:,} of "
            f"{self.tried_outside_count:,} others."
        )

    def __str__(self) -> str:
        return self.sentence

    def to_dict(self) -> dict[str, Any]:
        return {
            "sentence": self.sentence,
            "conditions": list(self.conditions),
            "tried": self.tried,
            "failed": self.failed,
            "tried_elsewhere": self.tried_outside_count,
            "failed_elsewhere": self.failed_outside_count,
        }


def find_failure_rule(
    candidates: Candidates, evidence: Evidence, labelled_rows: IntArray
) -> FailureRule | None:
    """Return the rule for the failures in `evidence`, or None if no region has significantly many."""
    rows, failed_mask = get_attempted_rows_and_failed_mask(evidence, labelled_rows)
    if not failed_mask.any():
        return None
    space = candidates.tabular_space
    values = space.values[rows]
    in_any_region = np.zeros(len(rows), dtype=bool)
    regions = []
    for steps in find_failure_regions(values, space.symbolic, failed_mask):
        conditions = merge_path_conditions(steps)
        in_region = match_conditions(conditions, values)
        regions.append(
            tuple(
                restrict_to_observed_categories(condition, values[in_region, condition.column])
                for condition in conditions
            )
        )
        in_any_region |= in_region
    if not regions:
        return None
    formatter = ConditionFormatter(candidates)
    return FailureRule(
        conditions=[formatter.format_conditions(region) for region in regions],
        tried=int(in_any_region.sum()),
        failed=int((in_any_region & failed_mask).sum()),
        tried_outside_count=int((~in_any_region).sum()),
        failed_outside_count=int((~in_any_region & failed_mask).sum()),
        regions=regions,
    )


def get_attempted_rows_and_failed_mask(
    evidence: Evidence, labelled_rows: IntArray
) -> tuple[IntArray, BoolArray]:
    """Return `labelled_rows` followed by the rows with only failed runs, and a failure mask over them.

    A row counts as failed if it is infeasible, has a penalty, or failed in at least half of its runs.
    """
    unlabelled_failures = np.setdiff1d(evidence.failed, labelled_rows)
    failures = [_find_rows_with_half_of_runs_failed(evidence), evidence.infeasible]
    for goal, values in zip(evidence.goals, evidence.outcomes.T, strict=True):
        if goal.keyword in OPTIMIZATION_KEYWORDS:
            failures.append(evidence.rows[detect_penalties(goal, values)])
    rows = np.append(labelled_rows, unlabelled_failures).astype(np.int64)
    return rows, np.isin(rows, np.concatenate(failures))


def _find_rows_with_half_of_runs_failed(evidence: Evidence) -> IntArray:
    """Return the rows of `evidence` with at least as many failed runs as successful ones.

    A row that succeeded on a retry counts too. Only promising rows are retried, so omitting them would make
    random failures appear to concentrate among the poor rows.
    """
    success_counts = np.ones(len(evidence.rows)) if evidence.counts is None else evidence.counts.max(axis=1)
    success_count_by_row = dict(zip(evidence.rows.tolist(), success_counts.tolist(), strict=True))
    rows, counts = np.unique(evidence.failed, return_counts=True)
    return np.asarray(rows[counts >= [success_count_by_row.get(row, 0) for row in rows.tolist()]])
