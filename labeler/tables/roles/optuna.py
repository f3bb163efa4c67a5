"""Recognizing the trials that Optuna or its dashboard exports, in which only the parameters are inputs."""

import re

import polars as pl

from labeler.parsing.column_names import RESERVED_PREFIX
from labeler.tables.columns import ColumnRole

_STATE_PATTERN = "(?i)^(?:TrialState.)?(?:COMPLETE|PRUNED|FAIL|RUNNING|WAITING)$"
_PARAMETER_NAME_PATTERN = "params_|Param "
_OUTCOME_NAME_PATTERN = "[vV]alue|user_attrs_|Objective |UserAttribute "
# The columns before and after the objectives: in the dashboard's CSV, and in `trials_dataframe()`.
_METRIC_BOUNDS = {"State": "Param ", "number": "datetime_start$"}


def find_trial_states(cells: pl.DataFrame) -> pl.Series | None:
    """Return the state column if `cells` is an Optuna export, even with renamed parameters, else None."""
    states = next((cells[name] for name in ("state", "State") if name in cells), pl.Series())
    if not states.count() or not states.str.contains(_STATE_PATTERN).all():
        return None
    has_parameter_names = any(re.match(_PARAMETER_NAME_PATTERN, name) for name in cells.columns)
    return states if has_parameter_names or states.str.ends_with("PRUNED").any() else None


def find_custom_objective_names(cells: pl.DataFrame) -> list[str]:
    """Return the objective columns of `cells` with custom names, which only their position identifies."""
    names = cells.columns
    for preceding_name, following_pattern in _METRIC_BOUNDS.items():
        if preceding_name in names and find_trial_states(cells) is not None:
            start = names.index(preceding_name) + 1
            for stop in range(start, len(names)):
                if re.match(following_pattern, names[stop]):
                    return [name for name in names[start:stop] if infer_column_role(name) is None]
    return []


def mask_unfinished_outcomes(cells: pl.DataFrame) -> list[pl.Series]:
    """Return the outcome columns of `cells` that have values of unfinished trials, with those set to null."""
    states = find_trial_states(cells)
    if states is None:
        return []
    is_unfinished = ~states.str.contains("(?i)COMPLETE")
    # In a labeler export, an unfinished trial may have been labelled later, so its outcomes are kept.
    export_state_name = f"{RESERVED_PREFIX}state"
    if export_state_name in cells:
        is_unfinished &= ~cells[export_state_name].is_in(["labelled", "partial"])
    metric_names = find_custom_objective_names(cells)
    outcome_columns = (
        column
        for column in cells
        if re.match(_OUTCOME_NAME_PATTERN, column.name) or column.name in metric_names
    )
    return [
        column.set(is_unfinished.fill_null(False), None)
        for column in outcome_columns
        if column.filter(is_unfinished).count()
    ]


def infer_column_role(name: str) -> ColumnRole | None:
    """Return the role of the column `name` in an Optuna export, or None if the name implies none."""
    if re.match(f"{_OUTCOME_NAME_PATTERN}|system_attrs_|intermediate_values_|[sS]tate$|duration$", name):
        return "ignored"
    return "input" if re.match(_PARAMETER_NAME_PATTERN, name) else None
