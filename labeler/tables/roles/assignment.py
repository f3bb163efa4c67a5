"""Assigning each column its role: goal, input, identifier or ignored."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.goal_text import reject_aim_in_column_name
from labeler.parsing.column_names import (
    RESERVED_PREFIX,
    find_column,
    find_similar_name,
    get_goal_suffix,
    require_column,
)
from labeler.tables.columns import Column, ColumnRole, Roles, get_key_columns
from labeler.tables.dates import compute_date_mask
from labeler.tables.free_text import (
    is_file_path_column,
    is_free_text_column,
    is_link_column,
    is_short_answer_column,
)
from labeler.tables.roles import optuna
from labeler.tables.roles.class_columns import add_table_classes
from labeler.tables.table import Table
from labeler.tables.type_inference import is_version_column, validate_cell_types
from labeler.tables.unresolved import UnresolvedColumn, UnresolvedColumnsError, collect_unresolved_columns
from labeler.tables.values import find_canonical_rows, parse_outcome_cells, to_category_keys
from labeler.utils.option_names import format_option

_ROW_NOUNS = "row|run|sample|trial|experiment|exp|case|record|item|lot|recipe|candidate|reaction|rxn|test|job"
_ID_NAME_PATTERN = (
    r"(.* )?(id|uid|uuid|identifier|serial|rowid|unnamed|nr|#)|id .*|number"
    rf"|(?:{_ROW_NOUNS}|batch|serial|entry|cat|catalog|catalogue|cas|part) ?(no|nr|num|number)"
)
# These may also name a quantity, as `sample`, `melt index` and `Reynolds No` do.
_COUNTER_NAME_PATTERN = rf"{_ROW_NOUNS}|num|iteration|(run|std|standard) ?order|(.* )?(index|idx|entry|no)"
_TIMESTAMP_NAME_PATTERN = (
    r"\b(start|begin|end|stop|finish|complete|completion|created?|submit|timestamp|time stamp)"
)
# Values of `Column.role_reason` that are tested for.
_LINKS_REASON = "it holds links"
_PATHS_REASON = "it holds file names"
_ALL_DISTINCT_REASON = "every value differs"


def assign_roles(table: Table, roles: Roles) -> tuple[tuple[Column, ...], tuple[Goal, ...]]:
    """Return the columns of `table` with their roles, and the goals.

    `roles` holds the user's choices, and the rest is inferred. A goal that `table` lacks gets a new column.
    """
    names = [column.name for column in table.columns]
    roles = _merge_default_roles(roles, table.default_roles, names)
    explicit_roles = _resolve_explicit_roles(roles, names)
    categorical_names = {require_column(name, names) for name in roles.symbolic}
    text_names = {require_column(name, names) for name in roles.text}
    if conflicts := categorical_names & text_names:
        raise LabelerError(f"The column {min(conflicts)} cannot be both symbolic and text; choose one.")
    goals = _resolve_goals(table, roles, explicit_roles)
    _validate_goals(goals, table, explicit_roles, categorical_names)
    goals_by_name = {goal.name: goal for goal in goals}
    uses_suffixes = any(get_goal_suffix(name) for name in names if not roles.goals or name in goals_by_name)
    if conflicts := text_names & goals_by_name.keys():
        raise LabelerError(f"The column {min(conflicts)} cannot be both a goal and text; choose one.")

    columns = [
        _apply_declared_type(column, table, goals_by_name.get(column.name), categorical_names)
        for column in table.columns
    ]
    unresolved_columns: list[UnresolvedColumn] = []
    outcomes = _parse_outcomes(columns, table, goals_by_name, unresolved_columns)
    labelled_mask = _compute_labelled_mask(list(outcomes.values()))
    # These are categorical only because no other type fits.
    untyped_names = {column.name for column in columns if column.type == "symbol"}
    untyped_names -= categorical_names | goals_by_name.keys()
    for index, column in enumerate(columns):
        name = column.name
        may_be_text = name in untyped_names and explicit_roles.get(name, "input") == "input"
        if name in text_names or (may_be_text and is_free_text_column(table.cells[name])):
            column = Column(name, "text", value_type="text")
        if name in explicit_roles:
            column = replace(column, role=explicit_roles[name])
        elif name not in goals_by_name:
            column = _assign_inferred_role(column, table, uses_suffixes, labelled_mask)
        if name in untyped_names and explicit_roles.get(name) != "identifier":
            with collect_unresolved_columns(unresolved_columns):
                _validate_fallback_categorical(column, table)
        columns[index] = column
    if unresolved_columns:
        raise UnresolvedColumnsError(unresolved_columns)

    if _is_prediction_task(goals):
        columns = _convert_short_answers_to_text(columns, table, untyped_names)
    columns += [_create_goal_column(goal) for goal in goals if goal.name not in names]
    columns = _use_identifiers_as_fallback_inputs(columns, table, explicit_roles, goals)
    has_new_goals = any(goal.name not in names for goal in goals)
    return _mark_goals_as_inputs(columns, table, outcomes, has_new_goals), goals


def _merge_default_roles(roles: Roles, default_roles: Roles, names: list[str]) -> Roles:
    """Return `roles` plus the `default_roles` of those columns in `names` that `roles` does not mention."""
    mentions = [*roles.inputs, *roles.ignore, *roles.symbolic, *roles.identifiers, *roles.text]
    mentions += [goal.name for goal in roles.goals]
    mentioned_names = {find_column(name, names) for name in mentions}

    def exclude_mentioned(default_names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in default_names if name not in mentioned_names)

    return replace(
        roles,
        ignore=(*roles.ignore, *exclude_mentioned(default_roles.ignore)),
        text=(*roles.text, *exclude_mentioned(default_roles.text)),
        identifiers=(*roles.identifiers, *exclude_mentioned(default_roles.identifiers)),
    )


def _apply_declared_type(
    column: Column, table: Table, goal: Goal | None, categorical_names: set[str]
) -> Column:
    """Return `column` with the type that `categorical_names` or its `goal` requires, and a goal's role."""
    if column.name in categorical_names or (goal and goal.words):
        column = table.parse_column_as(column, Column(column.name, "symbol"))[0]
    elif goal and not goal.is_categorical and is_version_column(column.name, table.cells[column.name]):
        column = table.parse_column_as(column, Column(column.name, "number"))[0]
    if not goal:
        return column
    return replace(column, role="goal", type="symbol" if goal.is_categorical else "number")


def _create_goal_column(goal: Goal) -> Column:
    return Column(goal.name, "symbol" if goal.is_categorical else "number", role="goal")


def _parse_outcomes(
    columns: list[Column],
    table: Table,
    goals_by_name: dict[str, Goal],
    unresolved_columns: list[UnresolvedColumn],
) -> dict[Goal, pl.Series]:
    """Return the outcomes of each goal in `table`. Append ambiguous columns to `unresolved_columns`."""
    outcomes: dict[Goal, pl.Series] = {}
    for table_column, column in zip(table.columns, columns, strict=True):
        if goal := goals_by_name.get(column.name):
            with collect_unresolved_columns(unresolved_columns):
                _, cells = table.parse_column_as(table_column, column)
                outcomes[goal] = parse_outcome_cells(goal, cells)
    return outcomes


def _validate_fallback_categorical(column: Column, table: Table) -> None:
    """Raise `UnresolvedColumnsError` if `column` is used, and is categorical only because parsing failed."""
    if column.type != "symbol" or not get_key_columns([column]) or _is_timestamp_column(column, table):
        return
    if column.name in table.ambiguous_columns and table.parser:
        # Parsing again raises the `AmbiguousColumnError` that loading deferred.
        table.parser.parse_column(column.name)
    if not _is_identifier_name(column.name):
        validate_cell_types(table.cells[column.name], is_identifier=column.role == "identifier")


def _resolve_explicit_roles(roles: Roles, names: list[str]) -> dict[str, ColumnRole]:
    """Return the role that `roles` gives to each column in `names` that it lists. Reject conflicts."""
    requested_names_by_role: dict[ColumnRole, tuple[str, ...]] = {
        "input": roles.inputs + roles.text,
        "ignored": roles.ignore,
        "identifier": roles.identifiers,
    }
    explicit_roles: dict[str, ColumnRole] = {}
    for role, requested_names in requested_names_by_role.items():
        for requested_name in requested_names:
            name = require_column(requested_name, names)
            first_role = explicit_roles.setdefault(name, role)
            if first_role != role:
                raise LabelerError(f"The column {name} cannot be both {first_role} and {role}; choose one.")
    return explicit_roles


def _resolve_goals(table: Table, roles: Roles, explicit_roles: dict[str, ColumnRole]) -> tuple[Goal, ...]:
    """Return the goals in `roles`, or else those that the header marks, with their classes in `table`."""
    names = [column.name for column in table.columns if not column.name.startswith(RESERVED_PREFIX)]
    unassigned_names = [name for name in names if name not in explicit_roles]
    if roles.goals:
        goal_names = {find_column(goal.name, names) for goal in roles.goals}
        other_names = [name for name in unassigned_names if name not in goal_names]
        goals = [replace(goal, name=resolve_goal_name(goal.name, names, other_names)) for goal in roles.goals]
    else:
        goals = _infer_goals_from_suffixes(unassigned_names)
    return tuple(
        add_table_classes(goal, table.get_categorical_cells(goal.name), table.raw_cells)
        if goal.name in names
        else goal
        for goal in goals
    )


def _infer_goals_from_suffixes(names: list[str]) -> list[Goal]:
    """Return a goal for each of `names` that is marked `+` or `-`, or else for the only one marked `!`."""
    goals = [
        Goal(name, "max" if get_goal_suffix(name) == "+" else "min")
        for name in names
        if get_goal_suffix(name) in ("+", "-")
    ]
    class_names = [name for name in names if get_goal_suffix(name) == "!"]
    if not goals and len(class_names) == 1:
        return [Goal(class_names[0], "class", allows_new_classes=True)]
    return goals


def _validate_goals(
    goals: tuple[Goal, ...], table: Table, explicit_roles: dict[str, ColumnRole], categorical_names: set[str]
) -> None:
    """Raise `LabelerError` if one of `goals` is repeated, or conflicts with its column's role or type."""
    goal_names = [goal.name for goal in goals]
    date_names = {column.name for column in table.columns if column.is_date}
    for goal in goals:
        name = goal.name
        role = explicit_roles.get(name)
        if goal_names.count(name) > 1:
            raise LabelerError(f"Two of the goals name the column {name}; give it once.")
        if role == "input" and table.cells[name].has_nulls():
            raise LabelerError(f"The goal {name} can be an input only if every row has it; fill it in.")
        if role not in (None, "input"):
            raise LabelerError(f"The column {name} cannot be both a goal and {role}; choose one.")
        if (name in date_names or name in categorical_names) and not goal.is_categorical:
            raise LabelerError(
                f"The goal {name} needs numbers or ordered words, as in "
                f"{format_option('goal', name + ':bad<ok<good')}."
            )
    for new_name, name in table.original_names.items():
        if name in goal_names and new_name not in goal_names and new_name not in explicit_roles:
            raise LabelerError(
                f"Two columns are named {name}; rename one, or give {format_option('ignore', new_name)} "
                "to use the first."
            )


def resolve_goal_name(name: str, names: list[str], other_names: list[str]) -> str:
    """Return the column in `names` that the goal `name` refers to, or `name` itself for a new column.

    Raise `LabelerError` if `name` is reserved, or looks like a typo for one of `other_names`.
    """
    column_name = find_column(name, names)
    if not column_name:
        reject_aim_in_column_name(name)
    if name.startswith(RESERVED_PREFIX):
        raise LabelerError(f"Names that begin with {RESERVED_PREFIX} are kept for exports; rename the goal.")
    if column_name:
        return column_name
    if similar_name := find_similar_name(name, other_names):
        raise LabelerError(
            f"The table has no column '{name}' but has '{similar_name}'; name that as the goal, "
            f"or add an empty column '{name}' if it is another outcome."
        )
    return name


def _compute_labelled_mask(outcomes: list[pl.Series]) -> pl.Series | None:
    """Return a mask of the rows with a value in any series of `outcomes` that has nulls.

    Return None if no series has nulls, or if the mask is all true or all false.
    """
    masks = [values.is_not_null() for values in outcomes if values.has_nulls()]
    if not masks:
        return None
    is_labelled = pl.select(pl.any_horizontal(masks)).to_series()
    return is_labelled if is_labelled.any() and not is_labelled.all() else None


def _assign_inferred_role(
    column: Column, table: Table, uses_suffixes: bool, labelled_mask: pl.Series | None
) -> Column:
    """Return `column` with the role that its name and cells imply, and the reason.

    `uses_suffixes` is whether the header marks goals with suffixes such as `+`.
    """
    name = column.name
    cells = table.cells[name]
    if name.startswith(RESERVED_PREFIX):
        return replace(column, role="ignored", role_reason="added by an export")
    optuna_role = optuna.infer_column_role(name)
    if optuna_role and optuna.find_trial_states(table.cells) is not None:
        reason = "an outcome of the trial" if optuna_role == "ignored" else ""
        return replace(column, role=optuna_role, role_reason=reason)
    if uses_suffixes and get_goal_suffix(name):
        return replace(column, role="ignored", role_reason=f"{get_goal_suffix(name)} marks an outcome")
    if uses_suffixes and len(name) > 1 and name.endswith("X"):
        return replace(column, role="ignored", role_reason="its name ends in X")
    if cells.null_count() == len(cells):
        return replace(column, role="ignored", role_reason="it is empty")
    if labelled_mask is not None and cells.has_nulls() and not (cells.is_not_null() & ~labelled_mask).any():
        return replace(column, role="ignored", role_reason="filled only where the goals are")
    if column.type == "text":
        return column
    if column.type == "symbol" and is_link_column(cells):
        return replace(column, role="identifier", role_reason=_LINKS_REASON)
    if column.type == "symbol" and is_file_path_column(cells):
        return replace(column, role="identifier", role_reason=_PATHS_REASON)
    if _is_timestamp_column(column, table):
        return replace(column, role="identifier", role_reason="it says when a row was run")
    if (column.type == "symbol" or _is_integer_identifier_column(column, table)) and _has_unique_cells(cells):
        return replace(column, role="identifier", role_reason=_ALL_DISTINCT_REASON)
    return column


def _is_timestamp_column(column: Column, table: Table) -> bool:
    """Return whether `column` is named like a start or end, and holds times, Unix times or unique dates."""
    if not re.search(_TIMESTAMP_NAME_PATTERN, _to_lowercase_words(column.name)):
        return False
    cells = table.cells[column.name]
    if column.is_date or (column.name in table.ambiguous_columns and compute_date_mask(cells).any()):
        return cells.str.contains(":").any() or _has_unique_cells(cells)
    is_numeric_time = column.type == "number" and "time" in column.name.lower()
    return is_numeric_time and cells.cast(pl.Float64).is_between(1e9, 3e9).all()


def _is_integer_identifier_column(column: Column, table: Table) -> bool:
    """Return whether `column` holds integers, and is named like an identifier or is an unnamed first column.

    A name that can also be a quantity, such as `melt index`, requires mostly consecutive integers.
    """
    is_unnamed_index = table.original_names.get(column.name) == "" and column == table.columns[0]
    if not (is_unnamed_index or _is_identifier_name(column.name)) or column.is_date:
        return False
    numbers = table.cells[column.name].cast(pl.Float64)
    if not (numbers % 1 == 0).all():
        return False
    if is_unnamed_index or re.fullmatch(_ID_NAME_PATTERN, _to_lowercase_words(column.name)):
        return True
    return bool(numbers.sort().diff().median() == 1)


def _to_lowercase_words(name: str) -> str:
    """Return the words of `name`, also in camel case, in lowercase and separated by spaces."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[a-z]+|#", spaced_name.lower()))


def _is_identifier_name(name: str) -> bool:
    """Return whether `name` suggests an identifier or a counter."""
    return bool(re.fullmatch(f"{_ID_NAME_PATTERN}|{_COUNTER_NAME_PATTERN}", _to_lowercase_words(name)))


def _has_unique_cells(cells: pl.Series) -> bool:
    """Return whether at least 90% of `cells` are non-null, and those are distinct and not booleans."""
    values = cells.drop_nulls()
    if len(values) < max(2, 0.9 * len(cells)) or values.head(1000).is_duplicated().any():
        return False
    if values.n_unique() != len(values):
        return False
    return not to_category_keys(values.head(3)).is_in(["true", "false"]).all()


def _is_prediction_task(goals: tuple[Goal, ...]) -> bool:
    """Return whether any of `goals` is nominal or a `learn` goal, so that the result is a prediction."""
    return any(goal.is_nominal or goal.keyword == "learn" for goal in goals)


def _has_varying_input(columns: Iterable[Column], table: Table) -> bool:
    """Return whether an input among `columns` has two different values in `table`."""
    inputs = (table.cells[column.name] for column in columns if column.role == "input")
    return any((cells != cells.drop_nulls().first()).any() for cells in inputs if cells.count())


def _convert_short_answers_to_text(
    columns: list[Column], table: Table, untyped_names: set[str]
) -> list[Column]:
    """Return `columns`, with those of `untyped_names` that hold answers of a few words as text inputs."""
    eligible_names = [
        column.name
        for column in columns
        if column.name in untyped_names
        and (column.role == "input" or column.role_reason == _ALL_DISTINCT_REASON)
        and not _is_identifier_name(column.name)
    ]
    answer_names = [
        name
        for name in eligible_names
        if not re.search(r"\bnames?$", _to_lowercase_words(name))
        and is_short_answer_column(table.cells[name], is_only_input=False)
    ]
    if not answer_names:
        answer_names = [
            name
            for name in eligible_names
            if not _has_varying_input((column for column in columns if column.name != name), table)
            and is_short_answer_column(table.cells[name], is_only_input=True)
        ]
    return [
        Column(column.name, "text", value_type="text") if column.name in answer_names else column
        for column in columns
    ]


def get_path_and_link_columns(columns: Iterable[Column]) -> list[Column]:
    """Return the `columns` that were inferred to be identifiers because they hold file paths or links."""
    return [column for column in columns if column.role_reason in (_PATHS_REASON, _LINKS_REASON)]


def _use_identifiers_as_fallback_inputs(
    columns: list[Column], table: Table, explicit_roles: dict[str, ColumnRole], goals: tuple[Goal, ...]
) -> list[Column]:
    """Return `columns`, with inferred identifiers as inputs if no input varies.

    Those named like an identifier are used only if there are no others. If one holds paths or links,
    `columns` is unchanged unless `goals` seek the best row.
    """
    inferred_identifiers = [
        column for column in columns if column.role == "identifier" and column.name not in explicit_roles
    ]
    if not inferred_identifiers or _has_varying_input(columns, table):
        return columns
    # A search for the best row can try each path, but a model cannot generalize from one path to another.
    seeks_best_row = bool(goals) and not _is_prediction_task(goals)
    if get_path_and_link_columns(inferred_identifiers) and not seeks_best_row:
        return columns
    descriptive_columns = [column for column in inferred_identifiers if not _is_identifier_name(column.name)]
    new_inputs = descriptive_columns or inferred_identifiers
    return [
        replace(column, role="input", role_reason="") if column in new_inputs else column
        for column in columns
    ]


def _mark_goals_as_inputs(
    columns: list[Column], table: Table, outcomes: dict[Goal, pl.Series], has_new_goals: bool
) -> tuple[Column, ...]:
    """Return `columns`, with the role `input` for each goal whose values are needed to distinguish rows."""
    setting_names = [
        goal.name for goal in outcomes if _is_goal_also_input(goal, outcomes, has_new_goals, columns, table)
    ]
    return tuple(
        replace(column, role="input") if column.name in setting_names else column for column in columns
    )


def _is_goal_also_input(
    goal: Goal, outcomes: dict[Goal, pl.Series], has_new_goals: bool, columns: list[Column], table: Table
) -> bool:
    """Return whether `goal` has no nulls, and distinguishes rows with equal inputs that must not merge."""
    values = outcomes[goal]
    if values.has_nulls() or get_goal_suffix(goal.name):
        return False
    # Fully measured rows may be replicates, unless they differ in a limit goal with discrete levels.
    must_stay_distinct = np.any([series.is_null().to_numpy() for series in outcomes.values()], axis=0)
    must_stay_distinct |= has_new_goals
    if goal.keyword == "limit":
        must_stay_distinct |= (
            must_stay_distinct.any() or (values % 1 == 0).all() or 2 * values.n_unique() <= len(values)
        )
    if not must_stay_distinct.any():
        return False
    canonical_rows = find_canonical_rows(
        table.cells, [column for column in columns if column.role == "input"]
    )
    varying_groups = canonical_rows[(values != values[canonical_rows]).to_numpy()]
    return bool(np.isin(canonical_rows[must_stay_distinct], varying_groups).any())
