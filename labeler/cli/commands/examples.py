"""The `examples` command, which copies the bundled tables and scripts to a directory."""

import shutil
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from labeler.cli.output import print_result
from labeler.errors import LabelerError
from labeler.utils.formatting import format_list
from labeler.utils.resources import get_resource_directory

DEFAULT_DIRECTORY = Path("labeler-examples")


def examples(
    output_directory: Annotated[Path, Parameter(name="FOLDER", help="A new folder.")] = DEFAULT_DIRECTORY,
    /,
) -> None:
    """Example: `labeler examples playground`"""
    try:
        shutil.copytree(
            get_resource_directory("data"),
            output_directory,
            ignore=shutil.ignore_patterns("__pycache__", "*.labels.db"),
        )
    except OSError as error:
        raise LabelerError(
            f"Cannot create the directory {output_directory} ({error.strerror}); name a new one."
        ) from None
    file_names = sorted(path.name for path in output_directory.iterdir())
    print_result(f"Copied {format_list(file_names, max_items=20)} to {output_directory}.")
