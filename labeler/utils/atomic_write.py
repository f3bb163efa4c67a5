"""Atomic writes of output files: the file is either complete or unchanged."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from labeler.errors import LabelerError
from labeler.utils.option_names import format_option
from labeler.utils.temporary_files import create_temporary_file


def validate_output_path(path: Path, overwrite: bool) -> None:
    """Raise if the directory of `path` is missing, or if `path` exists and `overwrite` is false."""
    if not path.parent.is_dir():
        raise LabelerError(f"There is no directory {path.parent}; create it, or choose another.")
    if os.path.exists(path) and not overwrite:
        option = format_option("force", True)
        raise LabelerError(f"{path} already exists; choose another name, or give {option} to replace it.")


@contextmanager
def write_atomically(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path`, and keeps its mode, if the block raises nothing."""
    validate_output_path(path, overwrite)
    # Replace the target of a symbolic link, not the link.
    target = Path(os.path.realpath(path))
    try:
        permissions_source = target if target.exists() else None
        with create_temporary_file(target, permissions_source=permissions_source) as temporary_path:
            with temporary_path.open("wb") as file:
                if target.exists():
                    # The temporary file is writable by its owner, and `target` may not be.
                    temporary_path.chmod(temporary_path.stat().st_mode & target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            validate_output_path(path, overwrite)
            temporary_path.replace(target)
    except OSError as error:
        raise LabelerError(
            f"{path} cannot be written ({error.strerror or error}); close it or choose another path."
        ) from None
