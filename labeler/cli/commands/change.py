"""The commands that change an existing study: `add`, `set` and `name`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from labeler.cli.options import (
    DEFAULT_CHANGE_FLAGS,
    DEFAULT_FACTOR_FLAGS,
    DEFAULT_FILE_FLAGS,
    AuthorOption,
    ChangeFlags,
    FactorFlags,
    FileFlags,
    StudyArgument,
)
from labeler.cli.output import print_result
from labeler.cli.study_loading import load_table_file, open_study
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import find_category_number
from labeler.parsing.column_names import split_assignment
from labeler.utils.formatting import format_count


def add(
    study: StudyArgument,
    table: Annotated[Path, Parameter(help="A table with the study's input columns.")],
    /,
    *,
    input: Annotated[tuple[str, ...], Parameter(help="Make this new column an input.")] = (),
    ignore: Annotated[tuple[str, ...], Parameter(help="Keep this new column only for the export.")] = (),
    distinct: Annotated[bool, Parameter(help="Take CO beside Co as a new value, not a slip.")] = False,
    background: Annotated[
        bool, Parameter(help="Only teach the model: never ask these, and never rank them.")
    ] = False,
    by: AuthorOption = None,
    file_flags: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: `labeler add cakes.labels.db more-cakes.csv`"""
    with open_study(study, by) as opened_study:
        summary = opened_study.add(
            load_table_file(table, file_flags),
            inputs=input,
            ignore=ignore,
            distinct=distinct,
            background=background,
        )
        if background:
            print_result(f"{summary}.")
        else:
            candidate_count = opened_study.settings.candidate_count
            print_result(f"{summary}; the study has {format_count(candidate_count, 'candidate')}.")


def set_(
    study: StudyArgument,
    /,
    *,
    flags: ChangeFlags = DEFAULT_CHANGE_FLAGS,
    factor_flags: FactorFlags = DEFAULT_FACTOR_FLAGS,
    so_far: Annotated[tuple[str, ...], Parameter(help="NAME=VALUE: what a new factor was until now.")] = (),
    allow: Annotated[
        tuple[str, ...], Parameter(help="Drop this rule of --forbid or of `skip --where`.")
    ] = (),
    by: AuthorOption = None,
    file_flags: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: `labeler set cakes.labels.db --budget 60`"""
    if flags == DEFAULT_CHANGE_FLAGS and not (factor_flags or so_far or allow):
        raise LabelerError("There is nothing to set; give --budget, --goal or another of its options.")
    _validate_assignments(flags.rename, so_far)
    plan_options: dict[str, Any] = flags.to_plan_options()
    factor_lines = factor_flags.collect_factor_lines(file_flags)
    with open_study(study, by) as opened_study:
        summary = opened_study.set(
            goals=flags.goal or None,
            classes=flags.classes,
            rename=_parse_renames(flags.rename, opened_study.settings.goals),
            factors=factor_lines,
            mix=factor_flags.mix,
            forbid=factor_flags.forbid,
            allow=allow,
            so_far=dict(assignment.split("=", 1) for assignment in so_far),
            **plan_options,
        )
        print_result(f"Changed {summary}." if summary else "The study has those settings already.")


def _validate_assignments(rename: tuple[str, ...], so_far: tuple[str, ...]) -> None:
    """Raise `LabelerError` if a value of `--rename` or `--so-far` has no `=`."""
    for assignment in rename:
        if "=" not in assignment:
            raise LabelerError(f"'{assignment}' names no new name; write --rename OLD=NEW.")
    for assignment in so_far:
        if "=" not in assignment:
            raise LabelerError(f"'{assignment}' names no factor; write --so-far NAME=VALUE.")


def _parse_renames(assignments: tuple[str, ...], goals: tuple[Goal, ...]) -> dict[str, str]:
    """Return the new class names by old name, from `assignments` of the form `OLD=NEW`.

    A class name may contain `=`, so a split after an existing class of `goals` takes precedence.
    """

    def is_class_name(text: str) -> bool:
        return any(find_category_number(goal, text) for goal in goals)

    renames: dict[str, str] = {}
    for assignment in assignments:
        old_name, new_name = split_assignment(assignment, is_class_name) or assignment.split("=", 1)
        if renames.setdefault(old_name, new_name) != new_name:
            raise LabelerError(f"The class {old_name} is given two new names; give it one.")
    return renames


def name(
    study: StudyArgument,
    group: Annotated[int, Parameter(help="The group's number, as `labeler cluster` printed it.")],
    title: Annotated[str, Parameter(help="What to call it.")],
    /,
    *,
    by: AuthorOption = None,
) -> None:
    """Example: `labeler name cakes.labels.db 2 "rich and dark"`"""
    with open_study(study, by) as opened_study:
        opened_study.name_group(group, title)
        print_result(f"Group {group} is now called {title}.")
