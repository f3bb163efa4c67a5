"""The commands that explain outcomes: `tree` and `effects`."""

from typing import Annotated

from cyclopts import Parameter

from labeler.cli.options import (
    DEFAULT_FILE_FLAGS,
    DEFAULT_ROLE_FLAGS,
    FileFlags,
    JsonOption,
    LocationArgument,
    ReaderOption,
    RoleFlags,
    StudyArgument,
)
from labeler.cli.output import get_terminal_width, print_json, print_result
from labeler.cli.study_loading import get_default_study_path, is_table_path, open_study
from labeler.errors import LabelerError
from labeler.explanation import Explanation, explain_table
from labeler.search_space.candidates import load_candidates
from labeler.storage.location import StudyLocation


def tree(
    path: Annotated[LocationArgument, Parameter(help="A study, or a table that has outcomes.")],
    /,
    *,
    target: Annotated[str | None, Parameter(help="Explain this one goal or column.")] = None,
    row: Annotated[int | None, Parameter(help="Say what would make this row better.")] = None,
    as_json: JsonOption = False,
    markdown: Annotated[bool, Parameter(help="Print Markdown.")] = False,
    by: ReaderOption = None,
    roles: RoleFlags = DEFAULT_ROLE_FLAGS,
    file: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: `labeler tree cakes.labels.db --row 17`"""
    if markdown and (as_json or row):
        raise LabelerError("--markdown prints the whole tree; leave out --json and --row.")
    explanation = _load_explanation(path, target, by, roles, file)
    output = explanation if row is None else explanation.advise(row)
    if as_json:
        print_json(output.to_dict())
    else:
        print_result(explanation.markdown() if markdown else output.text(get_terminal_width()))


def effects(study: StudyArgument, /, *, as_json: JsonOption = False, by: ReaderOption = None) -> None:
    """Example: `labeler effects cakes.labels.db`"""
    with open_study(study, by) as opened_study:
        study_effects = opened_study.effects()
    if as_json:
        print_json(study_effects.to_dict())
    else:
        print_result(study_effects.text(get_terminal_width()))


def _load_explanation(
    location: StudyLocation, target: str | None, author: str | None, roles: RoleFlags, file: FileFlags
) -> Explanation:
    """Return the tree of the study or the table at `location`, for the column `target` if one is given."""
    if not is_table_path(location):
        with open_study(location, author) as study:
            study.validate_resume_arguments(None, {}, roles.to_roles(), file.to_file_options())
            return study.tree(target)
    try:
        return explain_table(load_candidates(location, roles.to_roles(), file.to_file_options()), target)
    except LabelerError as error:
        study_path = get_default_study_path(location)
        if not study_path.exists():
            raise
        raise LabelerError(f"{error} For the tree of your own labels, name {study_path}.") from None
