"""The metadata columns that exports and worksheets add to the user's table, and their parsing on import."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from labeler.core.aims import resolve_aim
from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.column_names import RESERVED_PREFIX, make_unique_name
from labeler.parsing.outcomes import from_stored_outcome, parse_outcome, to_stored_outcome
from labeler.storage import StoredOutcomes
from labeler.study.event_log.aggregation import Measurement, aggregate_measurements
from labeler.tables.export_columns import ROW_COLUMN, STATE_COLUMN, find_export_column
from labeler.utils.formatting import format_stored_outcome

# Separates the replicates in one cell. No spreadsheet parses it as part of a number or a date.
VALUE_SEPARATOR = " | "


def with_metadata_columns(frame: pl.DataFrame, columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    """Return `frame` with the metadata `columns` added, under prefixed names that `frame` does not use.

    `labeler_row` comes first, then the columns of `frame`, and then the other metadata columns.
    """
    unique_names = {name: make_unique_name(RESERVED_PREFIX + name, frame.columns) for name in columns}
    combined_frame = frame.with_columns(series.alias(unique_names[name]) for name, series in columns.items())
    leading_names = [unique_names[ROW_COLUMN]] if ROW_COLUMN in unique_names else []
    trailing_names = [name for name in combined_frame.columns if name not in leading_names]
    return combined_frame[leading_names + trailing_names]


def get_replicates_column_name(goal: Goal) -> str:
    """Return the name, without `RESERVED_PREFIX`, of the column that lists the replicates of `goal`."""
    return f"each_{goal.name}"


def format_replicates(goal: Goal, values: Sequence[float]) -> str:
    """Return the cell that lists the replicate `values` of `goal`."""
    return VALUE_SEPARATOR.join(format_stored_outcome(to_stored_outcome(goal, value)) for value in values)


def format_mean(goal: Goal, mean: float | str) -> str:
    """Return the cell for the `mean` of `goal`. A rating is rounded, so that the cell is a valid rating."""
    if goal.words and isinstance(mean, float):
        return format_stored_outcome(round(mean))
    return format_stored_outcome(mean)


def compute_repeated_label_mask(
    cells: pl.DataFrame, goals: Sequence[Goal], rows: IntArray, outcomes: FloatArray
) -> BoolArray:
    """Return a mask of the rows of the export `cells` that repeat an earlier label of the same candidate.

    `rows` and `outcomes` hold the candidate and the label of each row of `cells`. Duplicate rows are exported
    only if the aim has no winner, so the mask is all False for any other table.
    """
    if find_export_column(cells, STATE_COLUMN) is None or resolve_aim(tuple(goals)).has_winner:
        return np.zeros(len(rows), dtype=bool)
    labels = pl.DataFrame(np.column_stack([rows, outcomes]), orient="row")
    return ~labels.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()


def parse_exported_replicates(
    cells: pl.DataFrame, goals: Sequence[Goal], row_outcomes: list[StoredOutcomes]
) -> list[list[StoredOutcomes]]:
    """Return the measurements of each row of `cells`.

    They are the replicates that an export lists for the row, or else the row's entry in `row_outcomes`.
    """
    replicate_columns = {
        goal: column
        for goal in goals
        if (column := find_export_column(cells, get_replicates_column_name(goal))) is not None
    }
    measurements_by_row = []
    for index, outcomes in enumerate(row_outcomes):
        replicate_cells = {goal: column[index] for goal, column in replicate_columns.items() if column[index]}
        measurements_by_row.append(_parse_row_replicates(outcomes, replicate_cells) or [outcomes])
    return measurements_by_row


def _parse_row_replicates(outcomes: StoredOutcomes, replicate_cells: dict[Goal, str]) -> list[StoredOutcomes]:
    """Return the replicates in `replicate_cells`, or [] if a cell is invalid or contradicts `outcomes`."""
    replicates: list[StoredOutcomes] = []
    for goal, cell in replicate_cells.items():
        value_texts = cell.split(VALUE_SEPARATOR.strip())
        try:
            values = [to_stored_outcome(goal, parse_outcome(goal, text)) for text in value_texts]
        except LabelerError:
            return []
        aggregate = aggregate_measurements([goal], [Measurement({goal.name: value}) for value in values])
        # If the user edited the goal's own cell, that value takes precedence over the listed replicates.
        if not is_exported_mean(goal, aggregate.outcomes.get(goal.name), outcomes.get(goal.name)):
            return []
        while len(replicates) < len(values):
            replicates.append({})
        for replicate, value in zip(replicates, values, strict=False):
            replicate[goal.name] = value
    if replicates:
        replicates[0] = outcomes | replicates[0]
    return replicates


def is_exported_mean(goal: Goal, mean: float | str | None, cell: float | str | None) -> bool:
    """Return whether `cell` is the value that an export writes for the `mean` of `goal`."""
    if mean is None or cell is None:
        return False
    exported_value = from_stored_outcome(goal, format_mean(goal, mean))
    return math.isclose(exported_value, from_stored_outcome(goal, cell), rel_tol=1e-12)
