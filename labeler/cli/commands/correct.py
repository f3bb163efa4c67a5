"""The commands that correct and annotate a study: `undo`, `void`, `note` and `release`."""

from typing import Annotated

from cyclopts import Parameter

from labeler.cli.commands.answer import print_confirmation
from labeler.cli.options import AuthorOption, EntryOption, NoteOption, RowArgument, StudyArgument
from labeler.cli.output import print_result
from labeler.cli.study_loading import open_study
from labeler.utils.formatting import format_count


def undo(study: StudyArgument, /, *, by: AuthorOption = None) -> None:
    """Example: `labeler undo cakes.labels.db`"""
    with open_study(study, by) as active_study:
        print_confirmation(active_study, active_study.undo())


def void(
    study: StudyArgument,
    row: RowArgument,
    /,
    *,
    entry: EntryOption = None,
    note: NoteOption = "",
    by: AuthorOption = None,
) -> None:
    """Example: `labeler void cakes.labels.db 17 --note "the oven was off"`"""
    with open_study(study, by) as active_study:
        print_confirmation(active_study, active_study.void(row, entry=entry, note=note))


def note(
    study: StudyArgument,
    row: RowArgument,
    /,
    *text: Annotated[str, Parameter(help="The remark.", allow_leading_hyphen=True)],
    by: AuthorOption = None,
) -> None:
    """Example: `labeler note cakes.labels.db 17 "sank in the middle"`"""
    with open_study(study, by) as active_study:
        print_confirmation(active_study, active_study.note(row, " ".join(text)))


def release(
    study: StudyArgument,
    row: Annotated[int | None, Parameter(help="The row. Without it, all your open questions.")] = None,
    /,
    *,
    holder: Annotated[str | None, Parameter(help="Release this person's questions.")] = None,
    by: AuthorOption = None,
) -> None:
    """Example: `labeler release cakes.labels.db --holder ana`"""
    with open_study(study, by) as active_study:
        released_count = active_study.release(row, holder=holder)
        print_result(f"Released {format_count(released_count, 'question')}.")
