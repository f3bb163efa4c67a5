"""The `copy` command, which copies a study to another file or database."""

from typing import Annotated

from cyclopts import Parameter

from labeler.cli.options import LocationArgument, StudyArgument
from labeler.cli.output import print_result
from labeler.cli.study_loading import open_study


def copy(
    study: StudyArgument,
    target: Annotated[LocationArgument, Parameter(help="A new study: a file, or a postgresql:// address.")],
    /,
) -> None:
    """The original stays as it is, and gets none of the copy's later answers.

    Example: `labeler copy cakes.labels.db 'postgresql://HOST/DATABASE?study=cakes'`
    """
    with open_study(study) as source_study:
        source_study.copy(target)
        print_result(f"Copied {source_study.path} to {target}.")
