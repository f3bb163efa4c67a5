"""Console output. Results go to standard output and messages to standard error, always as plain text."""

import errno
import json
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from labeler.utils.formatting import ProgressCallback, discard_progress, to_printable

# The columns and lines that are assumed when standard output is not a terminal.
FALLBACK_TERMINAL_SIZE = (100, 24)


def print_message(message: str) -> None:
    """Print `message` to standard error. A write error is ignored, so that it does not abort the command."""
    try:
        _print_sanitized(message, sys.stderr)
    except OSError:
        discard_output(sys.stderr)


def print_result(text: str) -> None:
    """Print `text` to standard output, and raise `BrokenPipeError` if the reader has closed the pipe."""
    try:
        _print_sanitized(text, sys.stdout)
    except OSError as error:
        # Windows reports a pipe without a reader as EINVAL.
        if error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        raise


def print_json(value: object) -> None:
    """Print `value` as indented JSON in ASCII, which is independent of the pipe's encoding."""
    print_result(json.dumps(value, indent=2, allow_nan=False))


def discard_output(stream: TextIO) -> None:
    """Redirect the broken `stream` to the null device, so that Python's flush at exit does not fail again."""
    with open(os.devnull, "wb") as null_device:
        os.dup2(null_device.fileno(), stream.fileno())


def _print_sanitized(text: str, stream: TextIO) -> None:
    """Print `text` to `stream` with the unprintable characters of each line replaced, and flush."""
    print("\n".join(to_printable(line) for line in text.split("\n")), file=stream, flush=True)


def restore_sigint_handler() -> None:
    """Restore Python's SIGINT handler. With the one that polars installs, Ctrl-C cannot interrupt a read."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def get_terminal_width() -> int:
    """Return the terminal's width in columns, or that of `FALLBACK_TERMINAL_SIZE` if it is unknown."""
    return shutil.get_terminal_size(FALLBACK_TERMINAL_SIZE).columns


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar, or does nothing if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield discard_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress_bar:
        task_id = progress_bar.add_task("", total=1)
        yield lambda step, fraction: progress_bar.update(task_id, description=step, completed=fraction)
