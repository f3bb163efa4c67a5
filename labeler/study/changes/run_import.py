"""Converting a table of earlier runs, such as an Optuna export, for import into a study of factors."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from labeler.core.arrays import IntArray
from labeler.errors import LabelerError
from labeler.parsing.column_names import RESERVED_PREFIX, find_column
from labeler.search_space.candidates import Candidates
from labeler.search_space.factors import Factors
from labeler.search_space.factors.inputs import apply_input_overrides, validate_plausible_inputs
from labeler.study.settings import Settings
from labeler.tables.columns import Roles
from labeler.tables.roles import optuna
from labeler.tables.table import Table

_PARAMETER_PREFIX_PATTERN = "params_|Param "
_OUTCOME_PREFIX_PATTERN = "values?_|user_attrs_|Objective |UserAttribute "


def convert_optuna_export(settings: Settings, table: Table, roles: Roles) -> tuple[Table, Roles]:
    """Return an export's complete trials under the study's column names, with its other columns ignored.

    Any other table is returned as it is.
    """
    states = optuna.find_trial_states(table.cells)
    if states is None or not settings.factor_texts or f"{RESERVED_PREFIX}state" in table.cells:
        return table, roles
    names = _map_column_names(settings, table.cells.columns)
    goal_names = [goal.name for goal in settings.goals]
    if goal_names and not any(find_column(name, names.values()) for name in goal_names):
        raise LabelerError(
            f"No column of the Optuna export is the goal {goal_names[0]}; rename the column that holds it."
        )
    is_complete = states.str.contains("(?i)COMPLETE")
    categorical_names = {column.name for column in settings.columns if column.type == "symbol"}
    cells = table.cells.with_columns(
        table.get_categorical_cells(export_name)
        for export_name, name in names.items()
        if name in categorical_names
    )
    converted_table = Table(
        cells.filter(is_complete).rename(names),
        table.raw_cells.filter(is_complete).rename(names),
        tuple(replace(column, name=names[column.name]) for column in table.columns),
    )
    study_names = [column.name for column in settings.columns]
    # A parameter that is not a factor is not ignored automatically, since the trials differ in it.
    metadata_names = [
        name
        for name in names.values()
        if not find_column(name, study_names) and not re.match(_PARAMETER_PREFIX_PATTERN, name)
    ]
    return converted_table, replace(roles, ignore=(*roles.ignore, *metadata_names))


def match_and_align_factor_rows(
    factors: Factors, candidates: Candidates, table: Table
) -> tuple[IntArray, pl.DataFrame, pl.DataFrame]:
    """Return each row's index in `candidates`, or -1, and the aligned cells and raw cells of `table`.

    The inputs of a row that matches no candidate are resolved and validated against `factors`, as in `tell`.
    """
    cells, raw_cells = candidates.align_table(table)
    names = list(factors.factors_by_name)
    rows = cells.select(names).to_dicts()
    for index in np.flatnonzero(_find_candidate_indices(candidates, cells) < 0).tolist():
        try:
            rows[index] = apply_input_overrides(factors, rows[index], rows[index])
            validate_plausible_inputs(factors, rows[index], names)
        except LabelerError as error:
            raise LabelerError(f"In row {index + 1:,} of the table: {error}") from None
    resolved_cells = pl.DataFrame(rows, dict.fromkeys(names, pl.String))
    cells = cells.with_columns(resolved_cells)
    return _find_candidate_indices(candidates, cells), cells, raw_cells.with_columns(resolved_cells)


def _find_candidate_indices(candidates: Candidates, cells: pl.DataFrame) -> IntArray:
    """Return the index in `candidates` of each row of `cells`, or -1 if it has no match."""
    if not len(candidates):
        return np.full(cells.height, -1)
    return candidates.match_rows(Table(cells, cells, candidates.columns))


def _map_column_names(settings: Settings, export_names: list[str]) -> dict[str, str]:
    """Return the name that each of `export_names` gets in the converted table."""
    input_names = [column.name for column in settings.displayed_columns]
    goal_names = [column.name for column in settings.columns if column.role == "goal"]
    new_names: dict[str, str] = {}
    for prefix, study_names in (
        (_PARAMETER_PREFIX_PATTERN, input_names),
        (_OUTCOME_PREFIX_PATTERN, goal_names),
    ):
        for name in export_names:
            match = re.fullmatch(f"(?:{prefix})(.+)", name)
            study_name = find_column(match[1], study_names) if match else None
            if study_name and study_name not in new_names.values():
                new_names[name] = study_name
    # The unnamed objective can only be the one goal that has no column.
    missing_goals = [
        name for name in goal_names if not find_column(name, [*export_names, *new_names.values()])
    ]
    if len(missing_goals) == 1 and (objective := find_column("value", export_names)):
        new_names[objective] = missing_goals[0]
    # Optuna's own `number`, `duration` or `state` may have the name of a factor.
    return {
        name: new_names.get(name, f"trial_{name}" if find_column(name, new_names.values()) else name)
        for name in export_names
    }
