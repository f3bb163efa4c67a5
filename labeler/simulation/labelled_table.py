"""Fully labelled tables, and the regret of each of their rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from labeler.core.aims import resolve_aim, score_labelled_rows
from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Evidence
from labeler.core.goals import Goal
from labeler.core.scalarization import (
    OPTIMIZATION_KEYWORDS,
    compute_costs,
    compute_distance_ignoring_limits,
    compute_distance_to_ideal,
    is_within_limits,
)
from labeler.core.space import Space
from labeler.errors import LabelerError
from labeler.tables.columns import FileOptions, Roles
from labeler.utils.formatting import format_count
from labeler.utils.option_names import select_by_interface

type TableLike = Any
"""A path, a polars or pandas frame, or a `LabelledTable`."""


@dataclass(frozen=True)
class LabelledTable:
    """A table with all outcomes known. A strategy receives only the outcomes of the rows that it picks."""

    name: str
    space: Space
    goals: tuple[Goal, ...]
    outcomes: FloatArray

    @cached_property
    def regrets(self) -> FloatArray:
        """Each row's score on the whole table's scales, normalized to 0 for the best and 1 for the mean."""
        if all(goal.keyword in OPTIMIZATION_KEYWORDS for goal in self.goals):
            distances = self._compute_distances_to_ideal()
        else:
            _, distances = score_labelled_rows(self.space, self.build_evidence(np.arange(len(self.space))))
        gaps: FloatArray = distances - distances.min()
        return gaps / (gaps.mean() or 1.0)

    @cached_property
    def positive_mask(self) -> BoolArray:
        """Whether each row has the positive class of a `find` goal."""
        is_positive: BoolArray = self.outcomes[:, 0] == self.goals[0].positive_code
        return is_positive

    def _compute_distances_to_ideal(self) -> FloatArray:
        """Return each row's distance to the ideal, with costs standardized over the whole table."""
        columns = [
            compute_costs(goal, values) for goal, values in zip(self.goals, self.outcomes.T, strict=True)
        ]
        scales = [(float(cost.mean()), float(cost.std(ddof=1)) or 1.0) for cost in columns]
        distances = compute_distance_ignoring_limits(self.goals, self.outcomes.T, scales)
        is_within = is_within_limits(self.goals, self.outcomes)
        if not is_within.all():
            distances = np.where(is_within, distances, compute_distance_to_ideal(self.goals, self.outcomes))
        return distances

    def build_evidence(self, rows: Sequence[int] | IntArray) -> Evidence:
        """Return the evidence of a study that has labelled `rows`."""
        row_indices = np.array(rows, dtype=np.int64)
        return Evidence(self.goals, row_indices, self.outcomes[row_indices])

    def select_rows(self, rows: IntArray) -> LabelledTable:
        """Return the table restricted to `rows`."""
        return LabelledTable(self.name, self.space.select_rows(rows), self.goals, self.outcomes[rows])


def load_table(
    source: TableLike, roles: Roles | None = None, options: FileOptions | None = None
) -> LabelledTable:
    """Load the fully labelled table `source`, raising `LabelerError` if it cannot be simulated.

    Without `roles`, its header must mark the goals, as in `yield+` or `kind!`.
    """
    # Imported here, so that the worker processes start without the table libraries.
    from labeler.search_space.candidates import load_candidates

    candidates = load_candidates(source, roles or Roles(), options or FileOptions())
    name = Path(source).name if isinstance(source, str | PathLike) else "the table"
    if not candidates.goals:
        remedy = select_by_interface(
            "name one, as in --goal yield:max", "mark one in its header, as in yield+"
        )
        raise LabelerError(f"There is no goal in {name}: {remedy}.")
    aim = resolve_aim(candidates.goals)
    for goal, outcomes in zip(candidates.goals, candidates.known_outcomes.T, strict=True):
        missing_rows = np.flatnonzero(np.isnan(outcomes))
        if len(missing_rows):
            raise LabelerError(
                f"A simulation needs every outcome, but {name} has no {goal.name} in"
                f" {format_count(len(missing_rows), 'row')},"
                f" first in row {candidates.row_numbers[missing_rows[0]]}:"
                " fill in or remove those rows."
            )
    if len(candidates) < 4:
        raise LabelerError(f"There is too little to pick from in {name}: give at least 4 different rows.")
    table = LabelledTable(Path(name).stem, candidates.space, candidates.goals, candidates.known_outcomes)
    if aim.finds_positives and not table.positive_mask.any():
        goal = table.goals[0]
        raise LabelerError(
            f"No row of {name} has the {goal.name} {goal.positive_class}: give a table with some to find."
        )
    return table


def load_tables(sources: TableLike | Sequence[TableLike]) -> list[LabelledTable]:
    """Load one or several `sources`, appending a number to each repeated table name."""
    tables = []
    name_counts = Counter[str]()
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        table = source if isinstance(source, LabelledTable) else load_table(source)
        name_counts[table.name] += 1
        if name_counts[table.name] > 1:
            table = replace(table, name=f"{table.name} ({name_counts[table.name]})")
        tables.append(table)
    if not tables:
        raise LabelerError("There is nothing to simulate: give at least one fully labelled table.")
    return tables
