"""Measured statistics of subsets of the rows that a study has attempted."""

from itertools import pairwise
from typing import Any

import numpy as np

from labeler.core.arrays import IntArray
from labeler.core.evidence import Evidence
from labeler.explanation.condition_formatting import format_mean
from labeler.explanation.failures import get_attempted_rows_and_failed_mask
from labeler.explanation.outcome_summaries import build_outcome_columns
from labeler.explanation.target import TreeTarget
from labeler.search_space.candidates import Candidates
from labeler.utils.text_layout import compute_distinguishing_digits

MIN_BEST_DIGITS = 4


class LevelAggregator:
    """Summarizes the outcomes of groups of attempted rows, such as the levels of an input."""

    def __init__(self, candidates: Candidates, evidence: Evidence, target: TreeTarget) -> None:
        self.attempted_rows, self._failed_mask = get_attempted_rows_and_failed_mask(evidence, target.rows)
        """The target's rows, and then those with only failed runs."""
        self._feasible_mask = np.isin(self.attempted_rows, target.rows) & ~np.isin(
            self.attempted_rows, evidence.infeasible
        )
        self._outcome_columns = build_outcome_columns(candidates, evidence.goals, target)
        self._scores = target.values if not self._outcome_columns else None
        self.headings = ["tries"]
        if self._failed_mask.any():
            self.headings.append("failed")
        if self._scores is not None:
            self.headings += ["mean score", "best score"]
        for name, outcome in self._outcome_columns.items():
            self.headings.append(name if outcome.is_categorical else f"mean {name}")
            if outcome.has_best_value:
                self.headings.append(f"best {name}")

    def count_digits_by_outcome(self, groups: list[IntArray]) -> dict[str, int]:
        """Return, by outcome name, the significant digits that distinguish the means of `groups`."""
        groups = [member_indices[self._feasible_mask[member_indices]] for member_indices in groups]
        digits = {}
        for name, outcome in self._outcome_columns.items():
            means = np.unique([outcome.summarize_rows(member_indices).mean for member_indices in groups])
            digits[name] = compute_distinguishing_digits(
                pairwise(means.tolist()), outcome.count_range_digits()
            )
        return digits

    def summarize_rows(
        self, member_indices: IntArray, digits: dict[str, int]
    ) -> tuple[int, int, dict[str, Any], list[str]]:
        """Return the row count, failure count, outcome data and formatted cells of a group of rows.

        `member_indices` index `attempted_rows`, and `digits` is the result of `count_digits_by_outcome`.
        """
        failed_count = int(self._failed_mask[member_indices].sum())
        feasible_indices = member_indices[self._feasible_mask[member_indices]]
        cells = [f"{len(member_indices):,}"]
        if self._failed_mask.any():
            cells.append(f"{failed_count:,}")
        outcomes: dict[str, Any] = {}
        if self._scores is not None:
            scores = self._scores[feasible_indices]
            statistics = {"mean": float(scores.mean()), "best": float(scores.min())} if len(scores) else {}
            cells += [f"{value:.2f}" for value in statistics.values()] or ["", ""]
            outcomes["score"] = statistics
        for name, outcome in self._outcome_columns.items():
            summary = outcome.summarize_rows(feasible_indices)
            cells.append(summary.format_cell(digits[name]))
            outcomes[name] = {"counts" if outcome.is_categorical else "mean": summary.to_json()}
            if outcome.has_best_value:
                best_digits = max(digits[name], MIN_BEST_DIGITS)
                best_value = outcome.find_best_value(feasible_indices)
                outcomes[name]["best"] = best_value
                cells.append(
                    "" if best_value is None else format_mean(best_value, summary.column, best_digits)
                )
        return len(member_indices), failed_count, outcomes, cells
