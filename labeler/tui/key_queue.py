"""A queue that dispatches key events one at a time, in the order typed.

Textual gives each widget its own message queue, so in a fast burst Enter can be handled before the digits
that preceded it. Here an event is dispatched only after the previous one has been fully processed.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from textual.app import App
from textual.events import Key, Paste

QUIT_KEYS = ("ctrl+q", "ctrl+c")
# A key that waits longer than this for the study is dropped: it was typed without seeing its question.
KEY_TIMEOUT_SECONDS = 0.5
# After a character is dropped, the following keys are dropped too until typing pauses for this long.
TYPING_PAUSE_SECONDS = 0.7
# Two presses of the same key within this interval are the keyboard's auto-repeat.
REPEAT_INTERVAL_SECONDS = 0.06
# A keyboard starts to repeat a held key within this time.
MAX_REPEAT_DELAY_SECONDS = 1.0
# How long to wait for one widget to process its pending messages.
FLUSH_TIMEOUT_SECONDS = 0.1
# One pass each for the key event, the message that it causes, and any screen that this opens.
FLUSH_PASS_COUNT = 3


class KeyQueue:
    """Serializes key and paste events, drops stale ones, and detects auto-repeat."""

    def __init__(self, app: App[None], handle_event: Callable[[Key | Paste], Awaitable[None]]) -> None:
        self._app = app
        self._handle_event = handle_event
        self._queue: asyncio.Queue[tuple[Key | Paste, float]] = asyncio.Queue()
        self._dispatch_allowed = asyncio.Event()
        self._dispatch_allowed.set()
        self._suppression_count = 0
        self._input_start_time = float("inf")
        """Events that arrived before this time are dropped."""
        self._dropped_value_end_time = 0.0
        """Events that arrive before this time continue a value whose first characters were dropped."""
        self._previous_key = ""
        self._previous_arrival_time = 0.0
        self._previous_interval = float("inf")
        self.is_auto_repeat = False
        """Whether the current key is the keyboard's auto-repeat of the previous one."""
        self.was_previous_auto_repeat = False
        """Whether the previous key was the first auto-repeat, which is detected only at the second one."""

    def enqueue(self, event: Key | Paste) -> None:
        """Queue `event` with its arrival time."""
        self._queue.put_nowait((event, monotonic()))

    def enable_input(self) -> None:
        """Start accepting events. Events that arrived before the first call are dropped."""
        self._input_start_time = min(self._input_start_time, monotonic())

    @contextmanager
    def suppress_dispatch(self) -> Iterator[None]:
        """Defer events during the `with` block, and drop them if the block exceeds `KEY_TIMEOUT_SECONDS`."""
        start_time = monotonic()
        self._suppression_count += 1
        self._dispatch_allowed.clear()
        try:
            yield
        finally:
            self._suppression_count -= 1
            if monotonic() - start_time > KEY_TIMEOUT_SECONDS:
                self._input_start_time = max(self._input_start_time, monotonic())
            if not self._suppression_count:
                self._dispatch_allowed.set()

    async def wait_until_empty(self) -> None:
        """Wait until every queued event has been dispatched or dropped."""
        await self._queue.join()

    async def dispatch_events(self) -> None:
        """Dispatch the queued events until cancelled. `QUIT_KEYS` are never held back or dropped."""
        while True:
            event, arrival_time = await self._queue.get()
            key = event.key if isinstance(event, Key) else ""
            self._update_auto_repeat_state(key, arrival_time)
            if key in QUIT_KEYS or await self._wait_for_dispatch_decision(event, arrival_time):
                await self._handle_event(event)
                await self._flush_messages()
            self._queue.task_done()

    def _update_auto_repeat_state(self, key: str, arrival_time: float) -> None:
        """Update `is_auto_repeat` and `was_previous_auto_repeat` for a press of `key` at `arrival_time`."""
        interval = arrival_time - self._previous_arrival_time if key == self._previous_key else float("inf")
        self.is_auto_repeat = interval < REPEAT_INTERVAL_SECONDS
        follows_repeat_delay = REPEAT_INTERVAL_SECONDS <= self._previous_interval < MAX_REPEAT_DELAY_SECONDS
        self.was_previous_auto_repeat = self.is_auto_repeat and follows_repeat_delay
        self._previous_key = key
        self._previous_arrival_time = arrival_time
        self._previous_interval = interval

    async def _wait_for_dispatch_decision(self, event: Key | Paste, arrival_time: float) -> bool:
        """Wait until dispatch is allowed or `event` times out, and return whether to dispatch it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(arrival_time + KEY_TIMEOUT_SECONDS - monotonic()):
                while self._suppression_count:
                    await self._dispatch_allowed.wait()
        cutoff_time = max(self._input_start_time, self._dropped_value_end_time)
        if not self._suppression_count and arrival_time >= cutoff_time:
            return True
        if isinstance(event, Key) and event.is_printable:
            # Drop the rest of the value too, or 12.5 would be saved as 0.5.
            self._dropped_value_end_time = arrival_time + TYPING_PAUSE_SECONDS
        else:
            self._dropped_value_end_time = 0.0
        return False

    async def _flush_messages(self) -> None:
        """Wait until the focused widget and its ancestors have processed their pending messages."""
        for _ in range(FLUSH_PASS_COUNT):
            if not self._app.screen_stack:
                return
            for node in (self._app.focused or self._app.screen).ancestors_with_self:
                flush_event = asyncio.Event()
                if node.call_later(flush_event.set):
                    # A widget that is being removed never runs the callback.
                    with suppress(TimeoutError):
                        await asyncio.wait_for(flush_event.wait(), FLUSH_TIMEOUT_SECONDS)
