"""Validating that the table and options that are passed on resuming match those of the study."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from labeler.errors import LabelerError
from labeler.goal_text import format_goal
from labeler.options import PLAN_OPTIONS, Plan, iter_role_assignments
from labeler.parsing.column_names import find_column
from labeler.study.sessions.session import Session
from labeler.study.settings import Settings
from labeler.tables.columns import FileOptions, Roles
from labeler.utils.formatting import format_list, quote_for_shell, truncate_middle

CHECKSUM_BLOCK_BYTES = 2**20
MAX_QUOTED_VALUE_LENGTH = 40


def validate_resume_options(session: Session, plan_options: Mapping[str, object], roles: Roles) -> None:
    """Raise `LabelerError` if `plan_options` or `roles` contradict the study's settings.

    Both hold only what the user passed explicitly.
    """
    settings = session.settings
    quoted_location = quote_for_shell(session.store.location or "")
    _validate_plan_options(settings.plan, plan_options, quoted_location)
    _validate_goals(settings, roles, quoted_location)
    _validate_column_roles(settings, roles, quoted_location)


def _validate_plan_options(plan: Plan, plan_options: Mapping[str, object], quoted_location: str) -> None:
    for name, value in plan_options.items():
        if plan.matches_option(name, value):
            continue
        stored_value = getattr(plan, name)
        if stored_value:
            stored_text = truncate_middle(str(stored_value), MAX_QUOTED_VALUE_LENGTH)
            mismatch = f"has the {name} {stored_text}, not {value}"
        else:
            mismatch = f"was made without --{name}"
        if PLAN_OPTIONS[name].is_changeable:
            remedy = f"run `labeler set {quoted_location} --{name} {value}`"
        else:
            remedy = "name a new file with --study"
        raise LabelerError(
            f"The study {quoted_location} {mismatch}; leave out --{name} to resume it, or {remedy}."
        )


def _validate_goals(settings: Settings, roles: Roles, quoted_location: str) -> None:
    column_names = [column.name for column in settings.columns]
    requested_goals = {
        format_goal(replace(goal, name=find_column(goal.name, column_names) or goal.name))
        for goal in roles.goals
    }
    if requested_goals and settings.goals and requested_goals != set(map(format_goal, settings.goals)):
        raise LabelerError(
            f"The study {quoted_location} has the goals {format_list(map(format_goal, settings.goals))}, not "
            f"{format_list(map(format_goal, roles.goals))}; leave out --goal to resume it, "
            f"or change them with `labeler set {quoted_location} --goal ...`."
        )


def _validate_column_roles(settings: Settings, roles: Roles, quoted_location: str) -> None:
    columns_by_name = {column.name: column for column in settings.columns}
    for option, column_name in iter_role_assignments(roles):
        column = columns_by_name.get(find_column(column_name, list(columns_by_name)) or "")
        if column is None or option.assigns not in (column.role, column.type):
            raise LabelerError(
                f"The study {quoted_location} was made without --{option.flag} {column_name}; "
                "leave that out to resume it, or name a new file with --study."
            )


def validate_resume_table(session: Session, table_path: Path, file_options: FileOptions) -> None:
    """Raise `LabelerError` unless `table_path` holds the study's original rows, or those and all added ones.

    The file is read with the study's stored file options, overridden by those set in `file_options`.
    """
    origin = session.settings.origin
    overrides = {name: value for name, value in asdict(file_options).items() if value is not None}
    file_options = replace(origin.file_options, **overrides)
    can_use_checksum = file_options == origin.file_options and bool(origin.checksum)
    if can_use_checksum and compute_checksum(table_path) == origin.checksum:
        return
    from labeler.study.creation.table_diff import describe_table_difference
    from labeler.tables.loading import read_table

    table = read_table(table_path, file_options)
    stored_cells = session.table.candidates.cells.select(origin.column_names)
    difference = describe_table_difference(stored_cells[: origin.row_count], table)
    if not difference:
        return
    has_added_rows = stored_cells.height != origin.row_count
    if has_added_rows and not describe_table_difference(stored_cells, table):
        return
    quoted_location = quote_for_shell(session.store.location or "")
    raise LabelerError(
        f"{table_path} has changed since its study began ({difference}); resume on the study's own copy with "
        f"`labeler label {quoted_location}`, bring new rows in with "
        f"`labeler add {quoted_location} {quote_for_shell(table_path)}`, or start another study with --study."
    )


def compute_checksum(path: Path) -> str:
    """Return the size and CRC-32 of the file at `path`, or "" for a pipe or another special file."""
    if not path.is_file():
        return ""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(CHECKSUM_BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
        return f"{file.tell()}:{crc:08x}"
