"""The worksheet format: building a table of open questions, and parsing and validating a completed one."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from string import ascii_uppercase

import polars as pl

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.column_names import RESERVED_PREFIX
from labeler.study.event_log.events import QuestionAsked
from labeler.study.metadata_columns import format_mean, with_metadata_columns
from labeler.study.questions.open_questions import get_raw_input_cells
from labeler.study.records import Question
from labeler.study.results.exports import ExportTable
from labeler.study.sessions.session import Session
from labeler.tables.columns import Column
from labeler.tables.export_columns import ROW_COLUMN, find_export_column
from labeler.tables.matching import compute_unchanged_mask, match_columns, parse_matching_column
from labeler.tables.table import Table
from labeler.tables.values import encode_column, reject_mixed_percentages_and_fractions
from labeler.utils.option_names import format_command, select_by_interface

# The (rows, columns) of the standard microplates, in ascending size.
PLATE_SHAPES = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24))
NOTE_COLUMN = "note"
TICKET_COLUMN = "ticket"
"""The column that identifies the study and the question that a worksheet row belongs to."""
MARK_COLUMN_BY_ARITY = {1: "status", 2: "better"}
"""The column that takes a status or a preference, by the number of rows in a question."""


@dataclass(frozen=True)
class WorksheetRow:
    """A row of a completed worksheet, whose ticket and inputs have been validated."""

    question: QuestionAsked
    row: int
    """The row number in the study."""
    outcomes: dict[str, str]
    mark: str
    note: str
    extra_cells: dict[str, str]
    """The non-empty cells of the columns that the study ignores or lacks."""
    changed_inputs: dict[str, str | None]
    """The inputs that were edited in the worksheet, with the values that were actually used."""


def build_worksheet(
    session: Session, questions: list[Question], *, include_wells: bool = False
) -> ExportTable:
    """Return the worksheet for `questions`. A comparison takes two consecutive rows."""
    settings = session.settings
    row_questions = [
        (row, question) for question in questions for row in (question.row, question.other) if row is not None
    ]
    rows = [row for row, _ in row_questions]
    outcome_cells = [_format_known_outcomes(settings.goals, question) for _, question in row_questions]
    input_names = [column.name for column in settings.displayed_columns]
    schema = dict.fromkeys([*input_names, *outcome_cells[0]], pl.String)

    def build_frame(input_cells: Iterable[Mapping[str, str | None]]) -> pl.DataFrame:
        records = [
            {**outcomes, **inputs} for outcomes, inputs in zip(outcome_cells, input_cells, strict=True)
        ]
        return pl.DataFrame(records, schema=schema)

    raw_cells = build_frame(get_raw_input_cells(session, row) for row in rows)
    cells = build_frame(session.get_row_copy(row).inputs for row in rows)

    metadata = {ROW_COLUMN: pl.Series(rows)}
    if include_wells:
        metadata["well"] = pl.Series(list_well_names(len(rows)))
    if len(rows) > len(questions):
        metadata["pair"] = pl.Series([index // 2 + 1 for index in range(len(rows))])
    empty_column = pl.Series([None] * len(rows), dtype=pl.String)
    metadata[MARK_COLUMN_BY_ARITY[settings.arity]] = empty_column
    metadata[NOTE_COLUMN] = empty_column
    metadata[TICKET_COLUMN] = pl.Series([_format_ticket(session, question) for _, question in row_questions])
    return ExportTable(with_metadata_columns(raw_cells, metadata), cells)


def list_well_names(count: int) -> list[str]:
    """Return `count` well names in row-major order, on the smallest standard plate that has enough wells.

    If no plate has, several of the largest are used, and each name starts with its plate's number.
    """
    row_count, column_count = next(
        (shape for shape in PLATE_SHAPES if shape[0] * shape[1] >= count), PLATE_SHAPES[-1]
    )
    names = [
        f"{letter}{column}" for letter in ascii_uppercase[:row_count] for column in range(1, column_count + 1)
    ]
    if count <= len(names):
        return names[:count]
    return [f"{index // len(names) + 1}-{names[index % len(names)]}" for index in range(count)]


def parse_worksheet(session: Session, table: Table) -> list[WorksheetRow]:
    """Return the rows of the completed worksheet `table`, or raise if it does not match the study."""
    settings = session.settings
    # Tickets are validated before columns, since they give the clearest error for another study's worksheet.
    question_rows = _parse_tickets(session, table)
    mark_column = MARK_COLUMN_BY_ARITY[settings.arity]
    marks = find_export_column(table.raw_cells, mark_column)
    notes = find_export_column(table.raw_cells, NOTE_COLUMN)
    matches = match_columns([column.name for column in settings.columns], table)
    sheet_names = {name: column.name for name, column in matches.items()}
    changed_inputs = _find_changed_inputs(session, table, question_rows, sheet_names)

    goal_columns = [column for column in settings.columns if column.role == "goal"]
    outcome_columns = {
        column.name: _read_outcome_cells(column, table) for column in goal_columns if column.name in matches
    }
    if goal_columns and not outcome_columns:
        raise _create_missing_column_error(goal_columns[0].name)
    if not goal_columns and marks is None:
        raise _create_missing_column_error(RESERVED_PREFIX + mark_column)
    extra_columns = _select_extra_columns(session, table, sheet_names)
    return [
        WorksheetRow(
            question=question,
            row=row,
            outcomes=_get_nonempty_cells(outcome_columns, index),
            mark=_get_cell_text(marks, index),
            note=_get_cell_text(notes, index),
            extra_cells=_get_nonempty_cells(extra_columns, index),
            changed_inputs=changed_inputs[index],
        )
        for index, (question, row) in enumerate(question_rows)
    ]


def _format_known_outcomes(goals: Iterable[Goal], question: Question) -> dict[str, str | None]:
    """Return, by goal name, the formatted outcome in `question.known`, or None if it has none."""
    return {
        goal.name: format_mean(goal, question.known[goal.name]) if goal.name in question.known else None
        for goal in goals
    }


def _format_ticket(session: Session, question: Question) -> str:
    """Return the ticket of the open `question`: `t<study id>-<event id>`."""
    event = session.state.open_questions[frozenset((question.row, question.other or question.row))]
    return f"t{session.settings.study_id}-{event.id}"


def _parse_tickets(session: Session, table: Table) -> list[tuple[QuestionAsked, int]]:
    """Return the question and the row number of each row of `table`."""
    row_cells = find_export_column(table.raw_cells, ROW_COLUMN)
    tickets = find_export_column(table.raw_cells, TICKET_COLUMN)
    if row_cells is None or tickets is None:
        missing_name = ROW_COLUMN if row_cells is None else TICKET_COLUMN
        writer = select_by_interface("`labeler ask --out`", "write_sheet()")
        raise LabelerError(
            f"This is not a worksheet, as it lacks the column {RESERVED_PREFIX}{missing_name}; send the "
            f"sheet that {writer} wrote, or bring other results in with {format_command('add')}."
        )
    return [
        _parse_ticket(session, ticket, row_cell) for ticket, row_cell in zip(tickets, row_cells, strict=True)
    ]


def _parse_ticket(session: Session, ticket: str | None, row_cell: str | None) -> tuple[QuestionAsked, int]:
    """Return the question that `ticket` identifies, and the one of its rows that `row_cell` names."""
    match = re.fullmatch(r"t([0-9a-f]+)-([0-9]+)", (ticket or "").lower())
    if not match:
        raise LabelerError(
            f"The sheet's line for row {row_cell or '(blank)'} has no ticket of ours; restore its "
            f"{RESERVED_PREFIX}{TICKET_COLUMN} cell, or delete the line and bring it in with "
            f"{format_command('add')}."
        )
    study_id, event_id = match.groups()
    if study_id != session.settings.study_id:
        raise LabelerError("This worksheet belongs to another study; send it to the study that wrote it.")
    question = session.log.events.get(int(event_id))
    if isinstance(question, QuestionAsked):
        for row in question.subject:
            # A spreadsheet may have added decimal zeros or thousands separators.
            if re.fullmatch(rf"{row}([.,]0*)?|{row:,}", row_cell or ""):
                return question, row
    raise LabelerError(
        f"The ticket {ticket} was not handed out for row {row_cell} by this copy of the study; "
        "check that whole lines were sorted, not single columns."
    )


def _read_outcome_cells(goal_column: Column, table: Table) -> pl.Series:
    """Return the cells of `table` for `goal_column`.

    Categories, and numbers in another unit, are returned unparsed, so that 5 mg is never read as 5 g.
    """
    sheet_column = match_columns([goal_column.name], table)[goal_column.name]
    if goal_column.type == "number" and sheet_column.unit in ("", "%", goal_column.unit):
        cells = parse_matching_column(goal_column, table)
    else:
        cells = table.raw_cells[sheet_column.name]
    reject_mixed_percentages_and_fractions(goal_column.name, cells)
    return cells


def _select_extra_columns(
    session: Session, table: Table, sheet_names: dict[str, str]
) -> dict[str, pl.Series]:
    """Return the columns of `table` that the study ignores or lacks, under the study's name if it has one.

    `sheet_names` maps the study's column names to those of `table`.
    """
    ignored_names = {column.name for column in session.settings.columns if column.role == "ignored"}
    study_names = {name: name for name in table.raw_cells.columns}
    study_names |= {sheet_name: study_name for study_name, sheet_name in sheet_names.items()}
    return {
        study_name: table.raw_cells[sheet_name]
        for sheet_name, study_name in study_names.items()
        if (study_name in ignored_names or study_name not in sheet_names)
        and not sheet_name.lower().startswith(RESERVED_PREFIX)
    }


def _get_nonempty_cells(columns: dict[str, pl.Series], index: int) -> dict[str, str]:
    """Return the non-empty cells of `columns` at `index`, by column name."""
    return {name: cells[index] for name, cells in columns.items() if cells[index]}


def _get_cell_text(cells: pl.Series | None, index: int) -> str:
    """Return `cells[index]`, or an empty string if the column or the cell is missing."""
    if cells is None:
        return ""
    return cells[index] or ""


def _find_changed_inputs(
    session: Session,
    table: Table,
    question_rows: list[tuple[QuestionAsked, int]],
    sheet_names: dict[str, str],
) -> list[dict[str, str | None]]:
    """Return the inputs that were edited in each row of `table`.

    Only a study of factors that asks about single rows accepts edits. In any other, an edit is an error.
    """
    settings = session.settings
    rows = [row for _, row in question_rows]
    changed_inputs: list[dict[str, str | None]] = [{} for _ in rows]
    for column in settings.displayed_columns:
        name = column.name
        cells = pl.Series([session.get_row_copy(row).inputs[name] for row in rows], dtype=pl.String)
        raw_cells = pl.Series([get_raw_input_cells(session, row)[name] for row in rows], dtype=pl.String)
        if name not in sheet_names:
            # The factor may have been added after the worksheet was written.
            is_outdated_sheet = bool(settings.factor_texts) and all(
                question.id < session.state.last_goal_change_id for question, _ in question_rows
            )
            if is_outdated_sheet or raw_cells.is_null().all():
                continue
            raise _create_missing_column_error(name)
        is_changed = ~compute_unchanged_mask(column, cells, raw_cells, table)
        changed_indices = is_changed.arg_true().to_list()
        if not changed_indices:
            continue
        if not settings.factor_texts or settings.arity == 2:
            index = changed_indices[0]
            sheet_cell = table.raw_cells[sheet_names[name]][index]
            raise LabelerError(
                f"Row {rows[index]}'s {name} is {sheet_cell or 'blank'} in the sheet but "
                f"{raw_cells[index] or 'blank'} in the study; restore it, or delete the line and "
                f"bring what you ran in with {format_command('add')}."
            )
        sheet_cells = parse_matching_column(column, table)
        if _is_permutation(column, cells[changed_indices], sheet_cells[changed_indices]):
            raise LabelerError(
                f"The sheet has the values of {name} in another order; check that whole lines were sorted, "
                f"or give what was run with {format_command('tell')}, a row at a time."
            )
        for index in changed_indices:
            changed_inputs[index][name] = sheet_cells[index]
    return changed_inputs


def _is_permutation(column: Column, study_cells: pl.Series, sheet_cells: pl.Series) -> bool:
    """Return whether `sheet_cells` and `study_cells` hold the same values of `column`, in any order."""
    values = encode_column(column, pl.concat([study_cells, sheet_cells.alias(study_cells.name)]))
    count = len(study_cells)
    return values[:count].sort().equals(values[count:].sort())


def _create_missing_column_error(name: str) -> LabelerError:
    return LabelerError(f"The sheet has no column {name}; put that column back.")
