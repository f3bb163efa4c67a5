"""Changing a study's factors and rules. Every row is kept, but those outside the new space are not asked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from labeler.core.open_space import hash_rows
from labeler.errors import LabelerError
from labeler.parsing.column_names import find_column, find_similar_name, normalize_name
from labeler.search_space.factors.factor_types import CategoricalFactor, Factor, NumericListFactor
from labeler.search_space.factors.factors import Factors, FactorsInput, TextLines, normalize_lines
from labeler.search_space.factors.grammar import FactorDefinition
from labeler.search_space.factors.inputs import format_input_cell
from labeler.search_space.factors.levels import FactorLevel, with_level_literals
from labeler.study.candidates.stored_table import StoredTable
from labeler.study.event_log.events import EventUndone, SettingsChanged
from labeler.study.questions.restrictions import release_disallowed_questions
from labeler.study.sessions.session import Session
from labeler.tables.cells import parse_cell, quote_cell, to_category_key
from labeler.tables.columns import Column
from labeler.utils.formatting import format_list
from labeler.utils.option_names import format_command, format_option, select_by_interface


def change_search_space(
    session: Session,
    factors: FactorsInput | Factors,
    mix: TextLines,
    forbid: TextLines,
    allow: TextLines,
    so_far: Mapping[str, object],
    author: str,
) -> list[str]:
    """Apply the changes to the study's search space, and return a description of each.

    `allow` lists the rules to remove. `so_far` gives the value that each new factor had in the earlier rows.
    """
    removed_rules = _undo_exclusions(session, normalize_lines(allow), author)
    changes = [f"the rules, without '{condition}'" for condition in normalize_lines(allow)]
    if not (factors or mix or forbid or removed_rules or so_far):
        return changes
    old_factors = session.table.factors
    if not old_factors:
        raise LabelerError(
            f"This study has a table, not factors; bring rows in with {format_command('add')}, "
            f"or rule some out with {format_command('skip')}."
        )
    new_factors = old_factors.with_changes(factors, mix, forbid, removed_rules)
    return changes + _change_factors(session, old_factors, new_factors, so_far, author)


def _undo_exclusions(session: Session, conditions: Iterable[str], author: str) -> list[str]:
    """Undo the exclusions by `skip` that match `conditions`, and return the `forbid` rules that match.

    A condition that matches neither is an error.
    """
    forbid_rules = session.settings.factor_texts[-1] if session.settings.factor_texts else ()
    removed_rules = []
    for condition in conditions:
        key = _normalize_condition(condition)
        exclusions = session.state.exclusion_rules
        matching_exclusions = [event for event in exclusions if _normalize_condition(event.condition) == key]
        matching_rules = [rule for rule in forbid_rules if _normalize_condition(rule) == key]
        if not matching_exclusions and not matching_rules:
            choices = [f"'{rule}'" for rule in (*forbid_rules, *(event.condition for event in exclusions))]
            remedy = (
                f"give {format_list(choices, 'or')}" if choices else f"leave out {format_option('allow')}"
            )
            raise LabelerError(f"The study has no rule '{condition}'; {remedy}.")
        session.record_events(
            *(EventUndone(row=0, target_id=event.id, author=author) for event in matching_exclusions)
        )
        removed_rules += matching_rules
    return removed_rules


def _change_factors(
    session: Session, old_factors: Factors, new_factors: Factors, so_far: Mapping[str, object], author: str
) -> list[str]:
    """Replace `old_factors` with `new_factors` in the study, and return a description of each change."""
    added_factors = [factor for factor in new_factors if factor.name not in old_factors.factors_by_name]
    backfill_texts = {}
    for key, value in so_far.items():
        name = find_column(key, [factor.name for factor in added_factors])
        if name is None:
            raise LabelerError(
                f"{format_option('so-far')} is for a new factor; give that too, "
                f"with {format_option('factor')}."
            )
        backfill_texts[name] = format_input_cell(new_factors.factors_by_name[name], value) or str(value)
    if new_factors.texts == old_factors.texts:
        return []
    _validate_columns(session, new_factors, added_factors, backfill_texts)
    table = _migrate_table(session, new_factors, added_factors, backfill_texts)
    if new_factors.is_enumerated:
        values = new_factors.grid.list_rows()
        is_new = ~np.isin(hash_rows(values), hash_rows(table.factor_values))
        table = table.with_new_rows(new_factors.decode_values(values[is_new]))
    changes = list(_describe_changes(old_factors, new_factors)) or ["the factors"]
    session.store.add_chunks(table.to_chunks(), replace=True)
    session.record_settings_change(
        table.settings, table, SettingsChanged(summary="; ".join(changes), author=author)
    )
    release_disallowed_questions(session, author)
    return changes


def _validate_columns(
    session: Session, new_factors: Factors, added_factors: list[Factor], backfill_texts: Mapping[str, str]
) -> None:
    """Raise if one of `new_factors` conflicts with a column of the study, or seems to misspell its name."""
    cells = session.table.candidates.cells
    column_names = [column.name for column in session.settings.columns]
    for factor in new_factors:
        if factor in added_factors:
            if existing_name := find_column(factor.name, column_names):
                raise LabelerError(
                    f"The study has a column {existing_name} already; give the factor another name."
                )
        elif factor.is_ordered and not _is_numeric(cells[factor.name]):
            raise LabelerError(f"{factor.name} has had names as its levels; keep one of those among them.")
    for factor in added_factors:
        if factor.name in backfill_texts:
            continue
        if similar_name := find_similar_name(factor.name, column_names):
            raise LabelerError(f"The study has no factor {factor.name}; did you mean {similar_name}?")


def _migrate_table(
    session: Session, new_factors: Factors, added_factors: list[Factor], backfill_texts: Mapping[str, str]
) -> StoredTable:
    """Return the study's table with the same rows, and with the columns and settings of `new_factors`."""
    settings = session.settings
    candidates = session.table.candidates
    columns = {column.name: column for column in settings.columns}
    cells = candidates.cells
    raw_cells = candidates.raw_cells
    # An unchanged list keeps its stored column, and so the types that its programs have been getting.
    unchanged_definitions = [
        FactorDefinition.from_line(line)
        for line in new_factors.definition_lines
        if line in settings.factor_texts[0]
    ]
    unchanged_names = {definition.name for definition in unchanged_definitions if not definition.is_range}
    for factor in new_factors:
        if factor.name in unchanged_names:
            continue
        if factor in added_factors or not isinstance(factor, CategoricalFactor):
            columns[factor.name] = factor.column
            continue
        columns[factor.name], replacements = _migrate_levels(columns[factor.name], factor, cells[factor.name])
        cells = cells.with_columns(pl.col(factor.name).replace(replacements))
        raw_cells = raw_cells.with_columns(pl.col(factor.name).replace(replacements))
    cells = _backfill_columns(session, cells, new_factors, added_factors, backfill_texts)
    raw_cells = raw_cells.with_columns(cells[factor.name] for factor in added_factors)
    settings = replace(
        settings,
        columns=tuple(columns.values()),
        factor_texts=new_factors.texts,
        is_searched=not new_factors.is_enumerated,
        dropped_levels=(*settings.dropped_levels, *_find_dropped_levels(session.table.factors, new_factors)),
    )
    return StoredTable.from_cells(cells, raw_cells, candidates.canonical_row_indices, settings)


def _backfill_columns(
    session: Session,
    cells: pl.DataFrame,
    new_factors: Factors,
    added_factors: list[Factor],
    backfill_texts: Mapping[str, str],
) -> pl.DataFrame:
    """Return `cells` with a constant column for each of `added_factors`, null where the factor is inactive.

    A factor that is active in a started row must have its value in `backfill_texts`.
    """
    row_count = cells.height
    cells = cells.with_columns(
        pl.Series(
            factor.name,
            [_format_backfill_cell(factor, backfill_texts.get(factor.name))] * row_count,
            pl.String,
        )
        for factor in added_factors
    )
    values = new_factors.grid.mask_inactive_factors(new_factors.encode_cells(cells))
    for factor in added_factors:
        is_active = ~np.isnan(values[:, new_factors.grid.column_index_by_name[factor.name]])
        if factor.name not in backfill_texts:
            started_indices = session.table.get_indices(_get_run_or_running_rows(session))
            if is_active[started_indices].any():
                option = select_by_interface(
                    f"--so-far {factor.name}=VALUE", f"so_far={{{factor.name!r}: VALUE}}"
                )
                raise LabelerError(f"The rows so far have no {factor.name}; say what it was with {option}.")
        cells = cells.with_columns(cells[factor.name].set(pl.Series(~is_active), None))
    return cells


def _find_dropped_levels(old_factors: Factors | None, new_factors: Factors) -> Iterator[tuple[str, float]]:
    """Yield `(factor name, level)` for each level removed from a factor that remains a list of numbers."""
    for old_factor in old_factors or ():
        if not isinstance(old_factor, NumericListFactor):
            continue
        new_factor = new_factors.factors_by_name[old_factor.name]
        if isinstance(new_factor, NumericListFactor):
            for level in np.setdiff1d(old_factor.sorted_values, new_factor.sorted_values).tolist():
                yield old_factor.name, level


def _migrate_levels(
    old_column: Column, factor: CategoricalFactor, cells: pl.Series
) -> tuple[Column, dict[str, str]]:
    """Return the column for `factor`, and a map from each of `cells` to `factor`'s cell of equal value.

    A cell that is no longer a level of `factor` keeps its value as a literal of the returned column.
    """
    replacements = {}
    dropped_levels = []
    for cell in cells.drop_nulls().unique(maintain_order=True):
        value = parse_cell(old_column, cell)
        if new_cell := factor.find_cell(value):
            replacements[cell] = new_cell
        elif to_category_key(cell) not in factor.code_by_key:
            dropped_levels.append(FactorLevel(cell, value))
    return with_level_literals(factor.column, dropped_levels), replacements


def _get_run_or_running_rows(session: Session) -> set[int]:
    """Return the rows that have been run, or that are in an open batch and so may be running."""
    state = session.state
    rows = {*state.measurements, *state.failed_rows}
    for question in state.open_questions.values():
        if question.is_batch:
            rows.update(question.subject)
    for comparison in state.comparisons.values():
        rows.update((comparison.better_row, comparison.worse_row))
    return rows


def _format_backfill_cell(factor: Factor, text: str | None) -> str:
    """Return the cell for the value `text` of `factor`, or for its first value if `text` is None."""
    value = factor.get_values_at(np.arange(1))[0] if text is None else factor.parse_value(text)
    if value is None:
        remedy = "give a number" if factor.is_ordered else f"give {factor.description}, or make it a level"
        raise LabelerError(f"{factor.name} cannot have been {quote_cell(text)}; {remedy}.")
    return factor.format_value(value)


def _is_numeric(cells: pl.Series) -> bool:
    """Return whether all non-null `cells` are numbers."""
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _describe_changes(old_factors: Factors, new_factors: Factors) -> Iterator[str]:
    """Yield a description of each changed factor, each added rule, and any change of size."""
    for factor in new_factors:
        old_factor = old_factors.factors_by_name.get(factor.name)
        old_description = "new" if old_factor is None else old_factor.description
        if old_description != factor.description:
            yield f"{factor.name} {old_description} → {factor.description}"
    for rule in new_factors.forbid:
        if rule not in old_factors.forbid:
            yield f"the rules, with '{rule}'"
    if old_factors.size != new_factors.size:
        yield f"{old_factors.size_text} → {new_factors.size_text}"


def _normalize_condition(condition: str) -> str:
    """Return a key for `condition` that ignores case and spaces."""
    return normalize_name(condition).replace(" ", "")
