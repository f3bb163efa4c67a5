"""The tables that a study exports: its own rows, and its predictions for another table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.goals import Goal
from labeler.parsing.class_names import find_category_number
from labeler.parsing.column_names import DECIMAL_COMMAS_COLUMN
from labeler.parsing.number_parsing import format_with_example_unit, is_size_list_column, parse_number
from labeler.parsing.outcomes import from_stored_outcome, to_stored_outcome
from labeler.study.metadata_columns import (
    VALUE_SEPARATOR,
    format_mean,
    format_replicates,
    get_replicates_column_name,
    with_metadata_columns,
)
from labeler.study.results.prediction_columns import (
    build_prediction_columns,
    format_outcome_cells,
    validate_category_spellings,
)
from labeler.study.results.row_predictions import compute_positive_probability
from labeler.study.results.study_results import StudyResults
from labeler.study.sessions.author_view import AuthorView
from labeler.tables.columns import Column
from labeler.tables.export_columns import ROW_COLUMN, STATE_COLUMN
from labeler.tables.table import Table
from labeler.tables.type_inference import has_only_plain_numbers, infer_value_type
from labeler.tables.values import get_distinct_cells
from labeler.utils.formatting import format_stored_outcome

# The numbers of cells that are inspected to detect a column's decimal mark and its unit.
DECIMAL_MARK_SAMPLE_SIZE = 1000
UNIT_SAMPLE_SIZE = 100


class ExportTable(NamedTuple):
    """An export, in the table's own spelling and in normalized form."""

    written_cells: pl.DataFrame
    plain_cells: pl.DataFrame
    """The user's columns, normalized."""
    number_columns: tuple[Column, ...] = ()
    """The extra columns from worksheets and programs that hold only numbers."""

    def to_typed_frame(self, columns: Iterable[Column]) -> pl.DataFrame:
        """Return the normalized cells, casting the numeric `columns` to floats where all cells parse."""
        frame = self.written_cells.with_columns(self.plain_cells)
        float_columns = []
        for column in columns:
            if column.type == "number" and not column.is_date:
                cells = frame[column.name]
                numbers = cells.cast(pl.Float64, strict=False)
                if numbers.null_count() == cells.null_count():
                    float_columns.append(numbers)
        return frame.with_columns(float_columns)


def build_export(results: StudyResults, groups: pl.Series | None, *, include_authors: bool) -> ExportTable:
    """Return a table with a row for each candidate or, if the aim has no winner, for each source row.

    `groups` holds each candidate's group. `include_authors` adds a column for each goal and author. A goal's
    own column holds only measurements, never predictions.
    """
    view = results.view
    candidates = results.candidates
    extra_cells = _collect_extra_cells(view)
    written_cells, plain_cells = _build_candidate_cells(results, extra_cells)

    metadata = _build_base_metadata_columns(results)
    if groups is not None:
        metadata["group"] = groups
    if include_authors:
        metadata |= _build_author_columns(view)
    is_unmeasured = ~metadata[STATE_COLUMN].is_in(["labelled", "compared", "infeasible"])
    metadata |= _build_unmeasured_predictions(results, plain_cells, is_unmeasured)

    if not view.settings.aim.has_winner and len(candidates) < candidates.cells.height:
        candidate_indices = np.searchsorted(candidates.row_numbers, candidates.canonical_row_indices + 1)
        answer_names = [*extra_cells, *(goal.name for goal in view.settings.goals)]
        written_cells = _expand_to_rows(written_cells, candidates.raw_cells, candidate_indices, answer_names)
        plain_cells = _expand_to_rows(plain_cells, candidates.cells, candidate_indices, answer_names)
        metadata = {name: cells[candidate_indices] for name, cells in metadata.items()}
        metadata[ROW_COLUMN] = pl.Series(np.arange(len(candidate_indices)) + 1)

    number_columns = _infer_number_columns(view, plain_cells, extra_cells)
    written_cells = _with_decimal_commas_column(with_metadata_columns(written_cells, metadata), plain_cells)
    return ExportTable(written_cells, plain_cells, number_columns)


def build_outcome_and_extra_columns(results: StudyResults) -> pl.DataFrame:
    """Return each candidate's extra cells and outcomes, for searching."""
    view = results.view
    columns = {
        name: _build_candidate_column(view, cells) for name, cells in _collect_extra_cells(view).items()
    }
    for goal in view.settings.goals:
        _, columns[goal.name] = _build_written_and_plain_goal_columns(results, goal)
    return pl.DataFrame(columns)


def build_prediction_export(results: StudyResults, table: Table, *, distinct: bool) -> ExportTable:
    """Return the cells of `table` with the predictions for each of its rows.

    Unless `distinct` is true, a category that resembles one of the study's is rejected as a misspelling.
    """
    space = results.candidates.build_space(table)
    if not distinct:
        validate_category_spellings(results, table, space)
    aligned_cells = results.candidates.align_table(table)[0]
    metadata: dict[str, pl.Series] = {}
    for columns in build_prediction_columns(results, space, aligned_cells).values():
        metadata |= columns
    return ExportTable(with_metadata_columns(table.raw_cells, metadata), table.cells)


def _build_candidate_cells(
    results: StudyResults, extra_cells: dict[str, dict[int, str]]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the candidates' written and normalized cells, with `extra_cells` and the current outcomes."""
    view = results.view
    candidates = results.candidates
    written_cells = candidates.raw_cells[candidates.row_numbers - 1]
    plain_cells = candidates.cells[candidates.row_numbers - 1]
    for name, cells_by_row in extra_cells.items():
        extra_column = _build_candidate_column(view, cells_by_row).alias(name)
        written_cells = _merge_column(written_cells, extra_column)
        plain_cells = _merge_column(plain_cells, extra_column)
    for column in view.settings.columns:
        if column.role == "goal":
            written_column, plain_column = _build_written_and_plain_goal_columns(
                results, view.settings.get_goal(column.name)
            )
            written_cells = written_cells.with_columns(written_column)
            plain_cells = plain_cells.with_columns(plain_column)
    return written_cells, plain_cells


def _merge_column(frame: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    """Return `frame` with `column`, whose nulls are filled from an existing column of the same name."""
    if column.name in frame:
        column = column.fill_null(frame[column.name])
    return frame.with_columns(column)


def _build_base_metadata_columns(results: StudyResults) -> dict[str, pl.Series]:
    """Return the columns for row number, state, replicates and notes, by name.

    If the aim has a winner, the columns for rank and score are included.
    """
    view = results.view
    columns = {
        ROW_COLUMN: pl.Series(results.candidates.row_numbers),
        STATE_COLUMN: _build_state_column(results),
    }
    if view.settings.aim.has_winner:
        ranks = {row: rank for rank, row in enumerate(results.ranking, 1)}
        scores = {row: round(results.scores_by_row[row], 4) for row in results.ranking}
        columns["rank"] = _build_candidate_column(view, ranks, pl.Int64)
        columns["score"] = _build_candidate_column(view, scores, pl.Float64)
    columns |= _build_replicate_columns(view)
    notes = {row: VALUE_SEPARATOR.join(row_notes) for row, row_notes in view.state.notes.items()}
    columns["notes"] = _build_candidate_column(view, notes)
    return columns


def _build_state_column(results: StudyResults) -> pl.Series:
    """Return each candidate's state. Only the rows that occur in the log are looked up one by one."""
    state = results.view.state
    rows = {row for subject in (*state.open_questions, *state.deferrals) for row in subject}
    rows.update(results.scores_by_row, state.measurements)
    states = _build_candidate_column(results.view, {row: results.get_row_state(row) for row in rows})
    default_states = pl.Series(["unlabelled", "never"])[results.excluded_mask.astype(np.int64)]
    return states.fill_null(default_states)


def _build_replicate_columns(view: AuthorView) -> dict[str, pl.Series]:
    """Return the replicate counts, and the standard deviations and values of each replicated goal."""
    aggregates = {row: view.state.get_aggregate(row) for row in view.state.measurements}
    counts = {row: aggregate.replicate_count for row, aggregate in aggregates.items()}
    columns = {"replicates": _build_candidate_column(view, counts, pl.Int64).fill_null(0)}
    for goal in view.settings.goals:
        deviations = {}
        replicates = {}
        for row, aggregate in aggregates.items():
            values = aggregate.values_by_goal.get(goal.name, [])
            if len(values) > 1:
                deviations[row] = aggregate.standard_deviations.get(goal.name)
                replicates[row] = format_replicates(goal, values)
        if replicates:
            columns[f"spread_{goal.name}"] = _build_candidate_column(view, deviations, pl.Float64)
            columns[get_replicates_column_name(goal)] = _build_candidate_column(view, replicates)
    return columns


def _build_author_columns(view: AuthorView) -> dict[str, pl.Series]:
    """Return a column of answers for each goal and author, sorted by name."""
    cells_by_column: dict[str, dict[int, str]] = {}
    for row in view.state.measurements:
        for author, outcomes in view.state.get_aggregate(row).opinions.items():
            for goal in view.settings.goals:
                if goal.name in outcomes:
                    outcome = to_stored_outcome(goal, from_stored_outcome(goal, outcomes[goal.name]))
                    cells_by_row = cells_by_column.setdefault(f"{goal.name}_by_{author}", {})
                    cells_by_row[row] = format_mean(goal, outcome)
    return {name: _build_candidate_column(view, cells_by_column[name]) for name in sorted(cells_by_column)}


def _build_unmeasured_predictions(
    results: StudyResults, plain_cells: pl.DataFrame, is_unmeasured: pl.Series
) -> dict[str, pl.Series]:
    """Return the prediction columns, null except where `is_unmeasured` and `plain_cells` has no outcome.

    If the aim finds positives, a rank column orders the unmeasured rows by their probability.
    """
    masked_columns = {}
    for goal_name, columns in build_prediction_columns(results, results.candidates.space).items():
        is_predicted = is_unmeasured & plain_cells[goal_name].is_null() if goal_name else is_unmeasured
        for name, cells in columns.items():
            masked_columns[name] = cells.set(~is_predicted, None)
    if results.ranking and results.view.settings.aim.finds_positives:
        goal = results.evidence.goals[0]
        probabilities = pl.Series(compute_positive_probability(goal, results.predictions[goal.name]))
        ranks = probabilities.set(~is_unmeasured, None).rank("ordinal", descending=True)
        masked_columns["rank"] = ranks.cast(pl.Int64)
    return masked_columns


def _expand_to_rows(
    candidate_cells: pl.DataFrame,
    row_cells: pl.DataFrame,
    candidate_indices: IntArray,
    answer_names: list[str],
) -> pl.DataFrame:
    """Return `row_cells` with the columns `answer_names` taken from each row's candidate."""
    answer_cells = candidate_cells.select(dict.fromkeys(answer_names).keys())
    return row_cells.with_columns(answer_cells[candidate_indices])


def _infer_number_columns(
    view: AuthorView, plain_cells: pl.DataFrame, extra_names: Iterable[str]
) -> tuple[Column, ...]:
    """Return the columns in `extra_names` that hold only numbers and are not numeric table columns."""
    numeric_names = {column.name for column in view.settings.columns if column.type == "number"}
    return tuple(
        Column(name, "number", "ignored", value_type=infer_value_type(plain_cells[name]))
        for name in extra_names
        if name not in numeric_names and has_only_plain_numbers(plain_cells[name])
    )


def _with_decimal_commas_column(written_cells: pl.DataFrame, plain_cells: pl.DataFrame) -> pl.DataFrame:
    """Return `written_cells` with a column that names the columns whose decimal comma is ambiguous.

    Without it, a new study would misread a cell such as 1.250 for 1250.
    """
    names = [
        name
        for name in plain_cells.columns
        if _has_ambiguous_decimal_comma(written_cells[name], plain_cells[name])
    ]
    if not names and DECIMAL_COMMAS_COLUMN not in written_cells:
        return written_cells
    column = pl.lit(VALUE_SEPARATOR.join(names) or None, pl.String)
    return written_cells.with_columns(column.alias(DECIMAL_COMMAS_COLUMN))


def _has_ambiguous_decimal_comma(written_column: pl.Series, plain_column: pl.Series) -> bool:
    """Return whether `written_column` was read with a decimal comma that its cells do not make evident."""
    if written_column.dtype != pl.String or written_column.equals(plain_column):
        return False
    pairs = pl.DataFrame({"written": written_column, "plain": plain_column})
    differing_pairs = pairs.filter(written_column != plain_column).head(DECIMAL_MARK_SAMPLE_SIZE)
    numbers = []
    for cell, plain_cell in differing_pairs.rows():
        number = parse_number(cell)
        if number and number.if_decimal_point != number.if_decimal_comma == plain_cell:
            numbers.append(number)
    return is_size_list_column(numbers) or any(number.is_ambiguous for number in numbers)


def _build_candidate_column(
    view: AuthorView, values_by_row: Mapping[int, object], dtype: type[pl.DataType] = pl.String
) -> pl.Series:
    """Return a cell for each candidate: its value in `values_by_row`, or null."""
    column = pl.repeat(None, view.settings.candidate_count, dtype=dtype, eager=True)
    values = pl.Series(list(values_by_row.values()), dtype=dtype)
    return column.scatter(view.table.get_indices(values_by_row), values)


def _collect_extra_cells(view: AuthorView) -> dict[str, dict[int, str]]:
    """Return the worksheets' extra cells and the outcomes of former goals, by column name and row."""
    state = view.state
    active_names = {column.name for column in view.settings.columns if column.role != "ignored"}
    texts_by_column: dict[str, dict[int, list[str]]] = {}
    for row in {*state.extra_cells, *state.measurements}:
        cells_by_label: dict[int, Mapping[str, float | str]] = dict(
            state.get_extra_cells_by_measurement_id(row)
        )
        for label_id, measurement in state.measurements.get(row, {}).items():
            cells_by_label[label_id] = {**cells_by_label.get(label_id, {}), **measurement.outcomes}
        for cells in cells_by_label.values():
            for name, cell in cells.items():
                if name not in active_names:
                    texts_by_row = texts_by_column.setdefault(name, {})
                    texts_by_row.setdefault(row, []).append(format_stored_outcome(cell))
    return {
        name: {row: VALUE_SEPARATOR.join(dict.fromkeys(texts)) for row, texts in texts_by_row.items()}
        for name, texts_by_row in texts_by_column.items()
    }


def _build_written_and_plain_goal_columns(results: StudyResults, goal: Goal) -> tuple[pl.Series, pl.Series]:
    """Return the written and the normalized column of `goal`.

    Cells whose value is unchanged keep the table's spelling, and new numbers imitate it.
    """
    candidates = results.candidates
    goal_index = results.view.settings.goals.index(goal)
    row_indices = candidates.row_numbers - 1
    values = _collect_goal_values(results, goal, goal_index)
    is_unchanged = pl.Series(
        np.isclose(values, candidates.row_outcomes[row_indices, goal_index], rtol=1e-14, atol=0)
    )
    raw_cells = candidates.raw_cells[goal.name][row_indices]
    table_cells = candidates.cells[goal.name][row_indices]
    if goal.is_nominal:
        # A former name, or a spelling that now means another class, is replaced by the current name.
        current_goal = replace(goal, aliases=())
        current_names = [
            cell for cell in get_distinct_cells(table_cells) if find_category_number(current_goal, cell)
        ]
        is_unchanged &= table_cells.is_in(current_names).fill_null(False)
    plain_cells = table_cells.zip_with(is_unchanged, format_outcome_cells(goal, values)).alias(goal.name)

    examples = raw_cells.filter(is_unchanged & (raw_cells != table_cells)).head(UNIT_SAMPLE_SIZE)
    if goal.is_categorical or examples.is_empty():
        return raw_cells.zip_with(is_unchanged, plain_cells), plain_cells
    unit_example = next((cell for cell in examples if _has_unit(cell)), "")
    column = next(column for column in candidates.columns if column.name == goal.name)
    has_decimal_comma = column.decimal_mark == "," or column.thousands_separator == "."
    new_cells = plain_cells.filter(~is_unchanged).drop_nulls().unique()
    spellings = {cell: format_with_example_unit(cell, unit_example, has_decimal_comma) for cell in new_cells}
    return raw_cells.zip_with(is_unchanged, plain_cells.replace(spellings)), plain_cells


def _collect_goal_values(results: StudyResults, goal: Goal, goal_index: int) -> FloatArray:
    """Return each candidate's measured mean of `goal`, or else its known outcome, or else NaN."""
    view = results.view
    known_outcomes = results.evidence.known_outcomes
    if known_outcomes is None:
        values = np.full(len(results.candidates), np.nan)
    else:
        values = known_outcomes[:, goal_index].copy()
    means = {}
    for row in view.state.measurements:
        mean = view.state.get_aggregate(row).outcomes.get(goal.name)
        if mean is not None:
            means[row] = from_stored_outcome(goal, format_mean(goal, mean))
    values[view.table.get_indices(means)] = list(means.values())
    return values


def _has_unit(cell: str) -> bool:
    number = parse_number(cell)
    return bool(number and number.unit)
