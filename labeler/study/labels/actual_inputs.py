"""Resolution of the inputs that were actually run, which may differ from those asked, to a row."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from labeler.errors import LabelerError
from labeler.parsing.column_names import require_column
from labeler.search_space.candidates import Candidates
from labeler.search_space.factors.factor_types import EnumeratedFactor
from labeler.search_space.factors.inputs import (
    apply_input_overrides,
    format_input_cell,
    reject_missing_inputs,
    validate_near_range,
    validate_plausible_inputs,
)
from labeler.search_space.row_search import ColumnDomain
from labeler.storage import StoredOutcomes
from labeler.study.event_log.events import EventMetadata, RowCreated
from labeler.study.labels.answers import redirect_question
from labeler.study.labels.corrections import get_label_to_fix, void_label
from labeler.study.sessions.session import Session
from labeler.tables.cells import quote_cell
from labeler.tables.columns import Column
from labeler.tables.matching import match_rows
from labeler.utils.formatting import format_exact
from labeler.utils.option_names import format_command


def redirect_to_actual_row(
    session: Session,
    asked_row: int | None,
    inputs: Mapping[str, object],
    metadata: EventMetadata,
    *,
    fix: bool = False,
    entry_id: int | None = None,
) -> tuple[int, dict[str, object]]:
    """Return the row that was run with `inputs` instead of `asked_row`, and the outcomes to move to it.

    If the rows differ, an open question on `asked_row` is redirected. With `fix`, the label that a
    correction would change is also voided, and its measured outcomes are the ones returned.
    """
    actual_row = _find_or_create_row(session, asked_row, inputs, metadata["author"])
    moved_outcomes: dict[str, object] = {}
    if asked_row and actual_row != asked_row:
        if fix:
            moved_outcomes.update(_void_label_and_get_outcomes(session, asked_row, entry_id, metadata))
        redirect_question(session, asked_row, actual_row, metadata["author"])
    return actual_row, moved_outcomes


def _void_label_and_get_outcomes(
    session: Session, row: int, entry_id: int | None, metadata: EventMetadata
) -> StoredOutcomes:
    """Void the label that `get_label_to_fix` selects, and return its outcomes not known in advance."""
    label = get_label_to_fix(session, row, entry_id, metadata["author"])
    known_outcomes = session.get_row_copy(row).known
    measurement = session.state.measurements.get(row, {}).get(label.id)
    outcomes = measurement.outcomes if measurement else {}
    void_label(session, label, metadata)
    return {name: value for name, value in outcomes.items() if name not in known_outcomes}


def _find_or_create_row(
    session: Session, base_row: int | None, inputs: Mapping[str, object], author: str
) -> int:
    """Return the row that has `inputs` and otherwise the cells of `base_row`, creating it if necessary."""
    candidates = session.table.candidates
    if candidates.text_columns or session.settings.plan.practice:
        raise LabelerError(
            f"This study accepts only the rows of its table; add other rows with {format_command('add')}."
        )
    columns = {column.name: column for column in candidates.tabular_columns}
    factors = session.table.factors
    input_texts = {}
    for key, value in inputs.items():
        name = require_column(str(key), columns)
        input_texts[name] = format_input_cell(factors.factors_by_name[name] if factors else None, value)
    base_cells = {name: session.get_row_copy(base_row).inputs[name] if base_row else None for name in columns}
    if factors:
        cells = apply_input_overrides(factors, base_cells, input_texts)
    else:
        cells = base_cells | {
            name: _parse_table_cell(candidates, columns[name], text) if text else text
            for name, text in input_texts.items()
        }
        if not base_row:
            reject_missing_inputs([name for name in columns if name not in input_texts])

    base_index, matched_index = _find_row_indices(candidates, [base_cells, cells])
    if base_row and base_index == matched_index:
        return base_row
    if matched_index >= 0:
        return int(candidates.canonical_row_indices[matched_index]) + 1

    changed_names = [name for name in input_texts if cells[name] != base_cells[name]]
    if factors:
        validate_plausible_inputs(factors, cells, changed_names)
    else:
        for name in changed_names:
            _validate_table_range(columns[name], candidates.cells[name], cells[name])
    event = RowCreated.from_cells(session.settings.row_count + 1, cells, author)
    session.record_events(event)
    return event.row


def _find_row_indices(candidates: Candidates, row_cells: list[dict[str, str | None]]) -> list[int]:
    """Return the index of the table row that matches each of `row_cells`. It is negative for no match."""
    columns = candidates.tabular_columns
    schema = dict.fromkeys((column.name for column in columns), pl.String)
    query_cells = pl.concat(pl.DataFrame([cells], schema) for cells in row_cells)
    indices: list[int] = match_rows(candidates.cells.select(list(schema)), query_cells, columns).tolist()
    return indices


def _parse_table_cell(candidates: Candidates, column: Column, text: str) -> str:
    """Return the cell for `text` in a table's `column`. A number may be new, but a category must exist."""
    domain = ColumnDomain(column, candidates.cells[column.name])
    value = domain.parse_value(text)
    if value is None:
        if domain.is_ordered:
            remedy = "a number"
        else:
            remedy = f"{domain.description}, or first bring it in with {format_command('add')}"
        raise LabelerError(f"{column.name} cannot be {quote_cell(text)}; give {remedy}.")
    if column.is_date:
        return text
    return format_exact(value) if domain.is_ordered else domain.get_category(value)


def _validate_table_range(column: Column, existing_cells: pl.Series, cell: str | None) -> None:
    """Raise `LabelerError` if `cell` of a numeric `column` is far outside the range of `existing_cells`."""
    if not cell or column.type != "number" or column.is_date or not existing_cells.count():
        return
    values = ColumnDomain(column, existing_cells).values
    existing_range = EnumeratedFactor(column.name, [np.nanmin(values), np.nanmax(values)])
    validate_near_range(existing_range, cell, f"bring the row in with {format_command('add')}")
