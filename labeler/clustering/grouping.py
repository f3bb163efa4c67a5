"""The result of clustering a table: group sizes, typical rows and distinguishing rules."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from labeler.clustering.group_formatting import CellValue, Group, format_groups
from labeler.clustering.sources import as_table
from labeler.core.arrays import FloatArray, IntArray
from labeler.core.clustering import profiles
from labeler.core.clustering.partition import ClusterAssigner
from labeler.explanation.condition_formatting import ConditionFormatter, format_conjunction
from labeler.parsing.column_names import RESERVED_PREFIX
from labeler.search_space.candidates import Candidates
from labeler.tables.cells import format_epoch_days, parse_cell
from labeler.tables.columns import FileOptions, get_key_columns
from labeler.utils.text_layout import format_paragraph

GROUP_COLUMN = f"{RESERVED_PREFIX}group"
_NO_OPTIONS = FileOptions()


class Grouping:
    """A clustering of `candidates`, whose descriptions are computed lazily.

    `assignment` holds each candidate's 0-based group index. `names` is keyed by 1-based group number.
    `labelled_scores` holds the indices of the labelled candidates and their scores.
    """

    def __init__(
        self,
        candidates: Candidates,
        assignment: IntArray,
        method: str,
        assign_rows: ClusterAssigner | None = None,
        names: Mapping[int, str] | None = None,
        labelled_scores: tuple[IntArray, FloatArray] | None = None,
        classes: Mapping[int, str] | None = None,
    ) -> None:
        self.candidates = candidates
        self.assignment = assignment
        self.method = method
        self.group_names = {number: name for number, name in (names or {}).items() if name}
        self._assign_rows = assign_rows
        self._labelled_scores = labelled_scores or (np.arange(0), np.empty(0))
        self._classes = classes or {}
        self.warning = ""
        """A warning that the groups may be unreliable, or the empty string."""

    @cached_property
    def groups(self) -> list[Group]:
        return self._build_groups()

    @cached_property
    def tidiness(self) -> float:
        """The mean silhouette: near 1 when the groups stand well apart, and near 0 when they touch."""
        return profiles.compute_silhouette_score(self.candidates.space, self.assignment)

    def place(self, rows: Any, options: FileOptions = _NO_OPTIONS) -> list[int]:
        """Return the group number of each of `rows`: a path, a frame, a dict or a list of dicts."""
        assign_rows = self._assign_rows or profiles.build_nearest_neighbor_assigner(
            self.candidates.space, self.assignment
        )
        values = self.candidates.encode_table(as_table(rows, options))
        numbers: list[int] = (assign_rows(values) + 1).tolist()
        return numbers

    def table(self, plain: bool = False) -> pl.DataFrame:
        """Return the table with a group column. The cells are as written, or normalized if `plain`."""
        cells = self.candidates.cells if plain else self.candidates.raw_cells
        return self.with_group_column(cells, self._get_table_row_group_indices() + 1)

    def with_group_column(self, cells: pl.DataFrame, numbers: IntArray | list[int]) -> pl.DataFrame:
        """Return `cells` with a column of the group `numbers`, replaced by names where groups have them."""
        column = pl.Series(GROUP_COLUMN, numbers)
        if self.group_names:
            names_by_number = {str(number): name for number, name in self.group_names.items()}
            column = column.cast(pl.String).replace(names_by_number)
        return cells.with_columns(column)

    def text(self, width: int = 80) -> str:
        """Return the description of the groups and any warning, wrapped to `width`."""
        text = format_groups(self.groups, self._format_heading(), self.tidiness, width)
        return f"{text}\n\n{format_paragraph(self.warning, width)}".rstrip()

    def __str__(self) -> str:
        return self.text()

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "k": len(self.groups),
            "rows": sum(group.size for group in self.groups),
            "tidiness": self.tidiness,
            "note": self.warning,
            "groups": [group.to_dict() for group in self.groups],
        }

    def _build_groups(self) -> list[Group]:
        """Return the description of each group, in group order."""
        space = self.candidates.space
        group_count = int(self.assignment.max()) + 1
        sizes = np.bincount(self._get_table_row_group_indices(), minlength=group_count)
        typical_rows = profiles.find_representative_rows(space, self.assignment)
        centers = profiles.compute_cluster_centers(space, self.assignment)
        formatter = ConditionFormatter(self.candidates)
        labelled_rows, scores = self._labelled_scores
        class_counts = [Counter[str]() for _ in range(group_count)]
        for row_index, class_name in self._classes.items():
            class_counts[self.assignment[row_index]][class_name] += 1
        rules = profiles.find_cluster_rules(self.candidates.tabular_space, self.assignment)
        groups = []
        for index, rule in enumerate(rules):
            group_scores = scores[self.assignment[labelled_rows] == index]
            rule_text = (
                format_conjunction(formatter.format_conditions(rule.conditions)) if rule.conditions else ""
            )
            group = Group(
                number=index + 1,
                name=self.group_names.get(index + 1),
                size=int(sizes[index]),
                typical_row=int(self.candidates.row_numbers[typical_rows[index]]),
                inputs=get_row_inputs(self.candidates, int(typical_rows[index])),
                centre=decode_centroid(self.candidates, centers[index]),
                rule=rule_text,
                inside_coverage=rule.true_positive_rate,
                outside_coverage=rule.false_positive_rate,
                label_count=len(group_scores) or class_counts[index].total(),
                mean_score=float(group_scores.mean()) if len(group_scores) else None,
                class_counts=dict(class_counts[index].most_common()),
            )
            groups.append(group)
        return groups

    def _format_heading(self) -> str:
        return f"{self.candidates.cells.height:,} rows by {self.method}"

    def _get_table_row_group_indices(self) -> IntArray:
        """Return the group index of each table row, including duplicates of a candidate."""
        return self.assignment[
            np.searchsorted(self.candidates.row_numbers, self.candidates.canonical_row_indices + 1)
        ]


def build_grouping(
    candidates: Candidates,
    assignment: IntArray,
    method: str,
    *,
    names: Mapping[int, str] | None = None,
    rows: IntArray | None = None,
    scores: FloatArray | None = None,
    classes: Mapping[int, str] | None = None,
) -> Grouping:
    """Return the grouping for a stored `assignment`. New rows are assigned by nearest neighbor.

    `rows` are the indices of the labelled candidates, and `scores` are their scores. A study of classes
    passes `classes` instead, which maps the index of each labelled candidate to its class.
    """
    labelled_scores = None if rows is None or scores is None else (rows, scores)
    return Grouping(
        candidates, assignment, method, names=names, labelled_scores=labelled_scores, classes=classes
    )


def get_row_inputs(candidates: Candidates, index: int) -> dict[str, CellValue]:
    """Return the parsed inputs and identifiers of the candidate at `index`."""
    cells = candidates.get_row_cells(index)
    return {
        column.name: parse_cell(column, cells[column.name]) for column in get_key_columns(candidates.columns)
    }


def decode_centroid(candidates: Candidates, values: FloatArray) -> dict[str, CellValue]:
    """Return the centroid `values` by column name, omitting the trailing latent components of free text."""
    formatter = ConditionFormatter(candidates)
    center: dict[str, CellValue] = {}
    for column_index, (column, value) in enumerate(
        zip(candidates.tabular_columns, values.tolist(), strict=False)
    ):
        if np.isnan(value):
            center[column.name] = None
        elif column.type == "symbol":
            center[column.name] = formatter.format_value(column_index, value)
        else:
            center[column.name] = format_epoch_days(value) if column.is_date else value
    return center
