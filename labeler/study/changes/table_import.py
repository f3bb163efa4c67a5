"""Adding a table to an existing study, as candidates, prior measurements or background rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from labeler.core.arrays import IntArray
from labeler.errors import LabelerError
from labeler.parsing.column_names import RESERVED_PREFIX, format_column_names, require_column
from labeler.search_space.candidates import Candidates, build_candidates
from labeler.storage import StoredOutcomes
from labeler.study.candidates.background_rows import select_new_background_rows
from labeler.study.candidates.stored_table import StoredTable, to_stored_outcomes
from labeler.study.changes.run_import import convert_optuna_export, match_and_align_factor_rows
from labeler.study.changes.settings_changes import FORMER_GOAL_REASON
from labeler.study.event_log.events import BackgroundAdded, PriorRecorded, TableAdded
from labeler.study.labels.answers import fill_known_outcomes, record_extra_cells
from labeler.study.labels.class_changes import register_new_classes
from labeler.study.labels.label_versions import collect_label_versions, pop_matching_label_id
from labeler.study.labels.priors import record_exported_states, record_priors, validate_prior_count
from labeler.study.metadata_columns import (
    compute_repeated_label_mask,
    is_exported_mean,
    parse_exported_replicates,
)
from labeler.study.records import TableImportSummary
from labeler.study.sessions.session import Session
from labeler.tables.cells import is_same_cell
from labeler.tables.columns import Column, Roles, get_key_columns
from labeler.tables.matching import match_columns
from labeler.tables.roles.class_columns import add_table_classes
from labeler.tables.table import Table
from labeler.tables.unresolved import format_list_option
from labeler.tables.values import parse_outcome_cells
from labeler.utils.formatting import format_count
from labeler.utils.option_names import format_command, format_option


def add_table(
    session: Session, table: Table, roles: Roles, author: str, *, distinct: bool
) -> TableImportSummary:
    """Add the new rows and columns of `table` to the study, and record its outcomes as prior labels.

    `roles` gives the roles of the new columns. Unless `distinct`, a category that differs from one of the
    study's only in case or spacing is an error.
    """
    if session.settings.plan.practice:
        raise LabelerError("A practice study keeps to its own table; start a real study to add rows.")
    if roles.inputs and session.settings.factor_texts:
        raise LabelerError(f"This study's inputs are its factors; add one with {format_command('set')}.")
    table, roles = convert_optuna_export(session.settings, table, roles)
    _register_table_classes(session, table, author)
    old_settings = session.settings
    last_event_id = session.log.last_event_id

    stored_table = _add_columns(session.table, table, roles)
    matches, cells, raw_cells = _match_and_align_rows(stored_table, table)
    is_existing = matches >= 0
    has_new_rows = not is_existing.all()
    rows = np.zeros(len(matches), dtype=np.int64)
    rows[is_existing] = stored_table.candidates.row_numbers[matches[is_existing]]
    if has_new_rows:
        is_new = ~is_existing
        stored_table = _add_rows(
            stored_table, cells.filter(is_new), raw_cells.filter(is_new), distinct=distinct
        )
        rows[is_new] = stored_table.candidates.canonical_row_indices[old_settings.row_count :] + 1
    if stored_table.settings != old_settings:
        _save_table(session, stored_table, author, has_new_rows=has_new_rows)

    metadata = table.raw_cells.select(
        name for name in table.raw_cells.columns if name.startswith(RESERVED_PREFIX)
    )
    if metadata.width:
        cells = cells.with_columns(metadata)
    label_count = _update_existing_rows(
        session, rows[is_existing], cells.filter(is_existing), raw_cells.filter(is_existing), author
    )
    label_count += record_priors(session, author, after_row=old_settings.row_count)
    record_exported_states(session, table.raw_cells, rows, author)
    if session.settings == old_settings and session.log.last_event_id != last_event_id:
        # An undo does not reach past this event.
        summary = f"added {format_count(label_count, 'earlier measurement')}"
        session.record_events(TableAdded(summary=summary, author=author))
    new_candidate_count = session.settings.candidate_count - old_settings.candidate_count
    existing_count = len(np.unique(matches[is_existing]))
    return TableImportSummary(new_candidate_count, existing_count, label_count)


def add_background(session: Session, table: Table, author: str, *, distinct: bool) -> TableImportSummary:
    """Record the rows of `table` that are new as background rows. `distinct` is as in `add_table`."""
    table, _ = convert_optuna_export(session.settings, table, Roles())
    candidates = session.table.extended_table.candidates
    new_rows, existing_count = select_new_background_rows(candidates, session.state.background_events, table)
    if not distinct:
        cells, _ = candidates.align_table(table)
        _validate_spellings(candidates, cells)
    if new_rows.height:
        rows = [list(row) for row in new_rows.rows()]
        session.record_events(BackgroundAdded(column_names=new_rows.columns, rows=rows, author=author))
    return TableImportSummary(new_rows.height, existing_count, 0, is_background=True)


def _register_table_classes(session: Session, table: Table, author: str) -> None:
    """Register the new classes in the goal columns of `table`, and validate its categorical outcomes."""
    for goal in session.settings.goals:
        for column in match_columns([goal.name], table).values():
            outcome_cells = table.get_categorical_cells(column.name)
            categories = add_table_classes(goal, outcome_cells, table.raw_cells).words
            goal = register_new_classes(session, goal, categories, author)
            if goal.is_categorical:
                # Stored cells are read case-insensitively, so these are validated before they are stored.
                parse_outcome_cells(goal, outcome_cells)


def _add_columns(stored_table: StoredTable, table: Table, roles: Roles) -> StoredTable:
    """Return `stored_table` with the new columns of `table`.

    A new column with values must have a role in `roles`, since it might distinguish otherwise equal rows.
    """
    names = table.raw_cells.columns
    columns = {column.name: column for column in stored_table.settings.columns}
    study_columns = {match.name: columns[name] for name, match in match_columns(list(columns), table).items()}
    input_names = [require_column(name, names) for name in roles.inputs]
    ignored_names = [require_column(name, names) for name in roles.ignore]
    inferred_columns: dict[str, Column] = {}
    if input_names:
        other_names = tuple(name for name in names if name not in input_names)
        candidates = build_candidates(table, Roles(inputs=tuple(input_names), ignore=other_names))
        inferred_columns = {column.name: column for column in candidates.columns}
    unknown_names = []
    for name in names:
        study_column = study_columns.get(name)
        study_name = study_column.name if study_column else name
        if study_column and not _is_ignored_as_empty(stored_table, study_column):
            role = study_column.role
            if (name in input_names and role != "input") or (name in ignored_names and role != "ignored"):
                raise LabelerError(
                    f"The study has the column {name} already, as {role}; leave out its option."
                )
        elif name in input_names:
            columns[study_name] = replace(inferred_columns[name], name=study_name)
        elif name in ignored_names:
            columns[study_name] = Column(study_name, "symbol", "ignored")
        elif not name.startswith(RESERVED_PREFIX) and table.raw_cells[name].is_not_null().any():
            unknown_names.append(name)
    if unknown_names:
        raise _create_unknown_columns_error(stored_table, unknown_names)
    settings = replace(stored_table.settings, columns=tuple(columns.values()))
    return stored_table if settings == stored_table.settings else stored_table.with_settings(settings)


def _create_unknown_columns_error(stored_table: StoredTable, names: list[str]) -> LabelerError:
    """Return the error for the new columns `names`, which were given no role."""
    input_options = format_list_option("input", names)
    ignore_options = format_list_option("ignore", names)
    if stored_table.factors:
        return LabelerError(
            f"The study has no factor or goal for the table's {format_column_names(names)}; add one "
            f"with {format_command('set')}, or give {ignore_options} only for the export."
        )
    return LabelerError(
        f"The study does not use the table's {format_column_names(names)}; give {input_options} "
        f"to tell rows apart, {ignore_options} only for the export, or add a goal first."
    )


def _is_ignored_as_empty(stored_table: StoredTable, column: Column) -> bool:
    """Return whether `column` is empty and was ignored by inference, so that it may take a new role."""
    cells = stored_table.candidates.raw_cells[column.name]
    is_inferred = column.role == "ignored" and column.role_reason not in ("", FORMER_GOAL_REASON)
    return is_inferred and cells.null_count() == len(cells) and not column.name.startswith(RESERVED_PREFIX)


def _match_and_align_rows(
    stored_table: StoredTable, table: Table
) -> tuple[IntArray, pl.DataFrame, pl.DataFrame]:
    """Return the candidate index of each row of `table` (-1 if new), and its aligned cells and raw cells."""
    candidates = stored_table.candidates
    if stored_table.factors:
        return match_and_align_factor_rows(stored_table.factors, candidates, table)
    matches = candidates.match_rows(table)
    cells, raw_cells = candidates.align_table(table)
    return matches, cells, raw_cells


def _add_rows(
    stored_table: StoredTable, cells: pl.DataFrame, raw_cells: pl.DataFrame, *, distinct: bool
) -> StoredTable:
    """Return `stored_table` with the new rows that `cells` and `raw_cells` hold."""
    candidates = stored_table.candidates
    if not distinct and not stored_table.factors:
        _validate_spellings(candidates, cells)
    merged_table = stored_table.with_merged_rows(cells, raw_cells)
    if not merged_table.factors:
        return merged_table
    # An added 93.5 must not change the type that programs get for the level 90.
    return merged_table.with_settings(replace(merged_table.settings, columns=candidates.columns))


def _save_table(session: Session, stored_table: StoredTable, author: str, *, has_new_rows: bool) -> None:
    """Store `stored_table`, an extension of the session's table, and record the change of settings."""
    old_settings = session.settings
    new_settings = stored_table.settings
    has_new_columns = len(new_settings.columns) > len(old_settings.columns)
    # New rows change the term weights of all free text, and created rows are in no chunk yet.
    needs_rewrite = has_new_columns or bool(stored_table.candidates.text_columns or session.log.row_creations)
    start_index = 0 if needs_rewrite else old_settings.row_count
    session.store.add_chunks(stored_table.to_chunks(start_index), replace=needs_rewrite)
    if has_new_rows:
        summary = f"added rows {old_settings.row_count + 1} to {new_settings.row_count}"
    else:
        summary = "added columns"
    event = TableAdded(summary=summary, previous_candidate_count=old_settings.candidate_count, author=author)
    session.record_settings_change(new_settings, stored_table, event)


def _validate_spellings(candidates: Candidates, cells: pl.DataFrame) -> None:
    """Raise if a new category in `cells` equals one in `candidates` after `_normalize_spellings`.

    `VINYL` is probably the study's `vinyl`, but `CO` is not its `Co`, and only the user knows which.
    """
    for column in get_key_columns(candidates.columns):
        if column.type != "symbol":
            continue
        study_categories = candidates.cells[column.name].drop_nulls().unique()
        table_categories = cells[column.name].drop_nulls().unique(maintain_order=True)
        new_categories = table_categories.filter(~table_categories.is_in(study_categories.implode()))
        new_keys = _normalize_spellings(new_categories)
        similar_categories = study_categories.filter(
            _normalize_spellings(study_categories).is_in(new_keys.implode())
        )
        spellings = dict(zip(_normalize_spellings(similar_categories), similar_categories, strict=True))
        for category, key in zip(new_categories, new_keys, strict=True):
            if key in spellings and not is_same_cell(column, category, spellings[key]):
                raise LabelerError(
                    f"The table has {column.name} = '{category}' where the study has '{spellings[key]}'; "
                    f"spell it the same, or give {format_option('distinct', True)} "
                    "if they are different things."
                )


def _normalize_spellings(categories: pl.Series) -> pl.Series:
    """Return `categories` in NFKC form and lower case, without whitespace or a trailing period."""
    return categories.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+|\.$", "")


def _update_existing_rows(
    session: Session, rows: IntArray, cells: pl.DataFrame, raw_cells: pl.DataFrame, author: str
) -> int:
    """Record the new outcomes and extra cells of the existing `rows`, and return the number of new labels."""
    settings = session.settings
    stored_table = session.table
    goals = settings.goals
    table_indices = stored_table.get_indices(rows)
    outcomes = Candidates(cells, np.arange(len(rows)), settings.columns, goals).row_outcomes
    is_new = ~np.isnan(outcomes)
    if stored_table.known_outcomes is not None:
        is_new &= outcomes != stored_table.known_outcomes[table_indices]
    indices = np.flatnonzero(is_new.any(axis=1) & ~compute_repeated_label_mask(cells, goals, rows, outcomes))
    validate_prior_count(len(indices))
    stored_outcomes = [to_stored_outcomes(goals, values) for values in outcomes[indices].tolist()]
    label_versions = collect_label_versions(session)
    replicate_lists = parse_exported_replicates(cells[indices], goals, stored_outcomes)

    label_ids: dict[int, int] = {}
    label_count = 0
    for index, row_outcomes, replicates in zip(
        indices.tolist(), stored_outcomes, replicate_lists, strict=True
    ):
        row = int(rows[index])
        if _is_replicate_mean(session, row, row_outcomes):
            continue
        for replicate in replicates:
            label_id = pop_matching_label_id(label_versions[row], replicate)
            if label_id is None:
                label_id = _record_prior(session, row, replicate, author)
                label_count += 1
            label_ids[index] = label_id
    for index, extra_cells in _find_changed_extra_cells(
        stored_table, settings.columns, rows, raw_cells
    ).items():
        record_extra_cells(session, int(rows[index]), label_ids.get(index), extra_cells, {"author": author})
    return label_count


def _find_changed_extra_cells(
    stored_table: StoredTable, columns: Iterable[Column], rows: IntArray, raw_cells: pl.DataFrame
) -> dict[int, dict[str, str]]:
    """Return the `raw_cells` of ignored `columns` that differ from `stored_table`, by index into `rows`."""
    extra_cells: dict[int, dict[str, str]] = {}
    for column in columns:
        if column.role != "ignored" or column.name.startswith(RESERVED_PREFIX):
            continue
        new_cells = raw_cells[column.name]
        old_cells = stored_table.candidates.raw_cells[column.name][rows - 1]
        is_changed = new_cells.ne_missing(old_cells) & new_cells.is_not_null()
        for index in is_changed.arg_true():
            extra_cells.setdefault(index, {})[column.name] = new_cells[index]
    return extra_cells


def _is_replicate_mean(session: Session, row: int, outcomes: StoredOutcomes) -> bool:
    """Return whether `outcomes` are the exported mean of the replicates of `row`, not a new measurement."""
    aggregate = session.state.get_aggregate(row)
    return aggregate.replicate_count > 1 and all(
        is_exported_mean(session.settings.get_goal(name), aggregate.outcomes.get(name), value)
        for name, value in outcomes.items()
    )


def _record_prior(session: Session, row: int, outcomes: StoredOutcomes, author: str) -> int:
    """Record `outcomes` as a prior label of `row`, and return the event's ID."""
    event = fill_known_outcomes(session, PriorRecorded(row=row, outcomes=outcomes, author=author))
    combined_outcomes = session.state.get_aggregate(row).outcomes | event.outcomes
    event.is_partial = len(combined_outcomes) < len(session.settings.goals)
    session.record_events(event)
    return event.id
