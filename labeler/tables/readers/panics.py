"""Turning a panic in a Rust library into an ordinary exception."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_STDERR_DESCRIPTOR = 2


class PanicError(Exception):
    """polars or calamine panicked, as they do on some corrupt files."""


@contextmanager
def convert_panics() -> Iterator[None]:
    """Raise `PanicError` for a panic in the block, and discard the report that Rust writes to stderr."""
    with ExitStack() as stack:
        # While a worker thread reads, the main thread may be drawing the screen on stderr.
        if threading.current_thread() is threading.main_thread():
            # stderr may be closed.
            with suppress(OSError):
                stack.enter_context(_discard_stderr())
        try:
            yield
        except BaseException as error:
            # Each PyO3 module defines its own PanicException, which derives from BaseException.
            if type(error).__name__ == "PanicException":
                raise PanicError(str(error)) from None
            raise


@contextmanager
def _discard_stderr() -> Iterator[None]:
    """Redirect the stderr file descriptor to the null device for the duration of the block."""
    saved_descriptor = os.dup(_STDERR_DESCRIPTOR)
    try:
        with open(os.devnull, "wb") as null_device:
            os.dup2(null_device.fileno(), _STDERR_DESCRIPTOR)
        yield
    finally:
        os.dup2(saved_descriptor, _STDERR_DESCRIPTOR)
        os.close(saved_descriptor)
