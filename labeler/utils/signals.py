"""Handling of the signals that ask a process to terminate. Each platform has only some of them."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

# Sent by `kill`, by a closed terminal, and by Ctrl-Break on Windows.
TERMINATION_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")


@contextmanager
def handle_signals(names: Iterable[str], handler: Callable[..., object]) -> Iterator[None]:
    """Install `handler` for the signals `names` within the block.

    Outside the main thread, where Python allows no handlers, this does nothing.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for name in names:
                signal_number = getattr(signal, name, None)
                if not signal_number:
                    continue
                # Under nohup, SIGHUP must stay ignored.
                if name == "SIGHUP" and signal.getsignal(signal_number) == signal.SIG_IGN:
                    continue
                previous_handler = signal.signal(signal_number, handler) or signal.SIG_DFL
                stack.callback(signal.signal, signal_number, previous_handler)
        yield


class InterruptGuard(ExitStack):
    """A context that defers signals to the next `enable_interrupts` block, as a `KeyboardInterrupt`."""

    _has_signal = False
    _is_interruptible = False

    def __enter__(self) -> Self:
        self.enter_context(handle_signals(("SIGINT", *TERMINATION_SIGNALS), self._handle_signal))
        return self

    @contextmanager
    def enable_interrupts(self) -> Iterator[None]:
        """Raise `KeyboardInterrupt` for a signal that arrived earlier, or that arrives within the block."""
        self._is_interruptible = True
        try:
            if self._has_signal:
                raise KeyboardInterrupt
            yield
        finally:
            self._is_interruptible = False

    def _handle_signal(self, *_arguments: object) -> None:
        self._has_signal = True
        if self._is_interruptible:
            self._is_interruptible = False
            raise KeyboardInterrupt
