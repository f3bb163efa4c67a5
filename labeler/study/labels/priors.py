"""Prior labels: outcomes that are imported with a table. They are used like any label, and use no budget."""

import numpy as np
import polars as pl

from labeler.core.arrays import IntArray
from labeler.errors import LabelerError
from labeler.study.candidates.stored_table import to_stored_outcomes
from labeler.study.event_log.events import Event, NoteAdded, PriorRecorded, RowExcluded
from labeler.study.event_log.state import StudyState
from labeler.study.metadata_columns import (
    VALUE_SEPARATOR,
    compute_repeated_label_mask,
    parse_exported_replicates,
)
from labeler.study.sessions.session import Session
from labeler.tables.export_columns import STATE_COLUMN, find_export_column
from labeler.utils.option_names import format_option

MAX_PRIOR_COUNT = 200_000


def record_priors(session: Session, author: str, *, after_row: int = 0) -> int:
    """Record priors for the candidates after row `after_row` that have all their outcomes in the table.

    Skip those that already have a prior or a measurement in the log. Return the count of imported rows.
    """
    table = session.table
    if not table.complete_mask.any():
        return 0
    goals = session.settings.goals
    candidates = table.candidates
    outcomes = candidates.row_outcomes
    canonical_rows = candidates.canonical_row_indices + 1
    # A duplicate row that has only outcomes known in advance, such as its price, is not a replicate.
    is_measured_goal = np.isnan(candidates.known_outcomes).any(axis=0) | table.complete_mask.all()
    prior_rows = [event.row for event in session.log.events.values() if isinstance(event, PriorRecorded)]
    logged_rows = np.array([*prior_rows, *session.state.measurements], dtype=np.int64)
    indices = np.flatnonzero(
        np.isin(canonical_rows, candidates.row_numbers[table.complete_mask])
        & ~np.isin(canonical_rows, logged_rows)
        & ~np.isnan(outcomes[:, is_measured_goal]).all(axis=1)
        & (canonical_rows > after_row)
        & ~compute_repeated_label_mask(candidates.cells, goals, canonical_rows, outcomes)
    )
    validate_prior_count(len(indices))
    row_outcomes = [to_stored_outcomes(goals, values) for values in outcomes[indices].tolist()]
    replicates_by_row = parse_exported_replicates(candidates.cells[indices], goals, row_outcomes)
    priors = (
        PriorRecorded(row=row, outcomes=replicate, author=author)
        for row, replicates in zip(canonical_rows[indices].tolist(), replicates_by_row, strict=True)
        for replicate in replicates
    )
    session.record_events(*priors)
    return len(indices)


def record_exported_states(session: Session, cells: pl.DataFrame, rows: IntArray, author: str) -> None:
    """Record the notes and the "infeasible" and "never" states in `cells`, if that table is an export.

    `rows` holds the study's row number for each row of `cells`. A practice study imports none of them.
    """
    state_column = find_export_column(cells, STATE_COLUMN)
    notes_column = find_export_column(cells, "notes")
    if session.settings.plan.practice or state_column is None:
        return
    state = session.state
    events: list[Event] = []
    if notes_column is not None:
        events += _build_note_events(state, notes_column, rows, author)
    for row in _find_rows_in_state(state_column, rows, "infeasible"):
        if state.get_row_state(row) != "infeasible":
            events.append(PriorRecorded(row=row, is_infeasible=True, author=author))
    for row in _find_rows_in_state(state_column, rows, "never"):
        if state.get_row_state(row) != "never" and not state.get_aggregate(row).is_answered:
            events.append(RowExcluded(row=row, is_imported=True, author=author))
    session.record_events(*events)


def _build_note_events(
    state: StudyState, notes_column: pl.Series, rows: IntArray, author: str
) -> list[NoteAdded]:
    """Return an event for each note in `notes_column` that `state` lacks, from the first cell of each row."""
    events = []
    seen_rows: set[int] = set()
    rows_with_notes = rows[notes_column.is_not_null().to_numpy()].tolist()
    for row, cell in zip(rows_with_notes, notes_column.drop_nulls(), strict=True):
        if row in seen_rows:
            continue
        seen_rows.add(row)
        for note in cell.split(VALUE_SEPARATOR):
            if note not in state.notes.get(row, ()):
                events.append(NoteAdded(row=row, note=note, author=author))
    return events


def _find_rows_in_state(state_column: pl.Series, rows: IntArray, row_state: str) -> list[int]:
    """Return the distinct `rows` whose cell in `state_column` is `row_state`, in their original order."""
    return list(dict.fromkeys(rows[state_column.eq_missing(row_state).to_numpy()].tolist()))


def validate_prior_count(prior_count: int) -> None:
    """Raise `LabelerError` if `prior_count` exceeds `MAX_PRIOR_COUNT`."""
    if prior_count > MAX_PRIOR_COUNT:
        raise LabelerError(
            f"The table has {prior_count:,} labels, and a study can import at most {MAX_PRIOR_COUNT:,}; "
            f"read its tree with `labeler tree TABLE`, hide them with {format_option('practice', True)}, "
            "or keep fewer."
        )
