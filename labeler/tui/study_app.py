"""The app's base class, which owns the study and runs all calls to it in one thread, in order."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from textual import events
from textual.app import App

from labeler.errors import LabelerError
from labeler.tui.key_queue import KeyQueue

if TYPE_CHECKING:
    from labeler.study.settings import Settings
    from labeler.study.study import Study


class StudyApp(App[None]):
    """The state that all screens share: the study, the study thread and the key queue."""

    settings: Settings
    """The study's settings, as of the latest question."""

    def __init__(self) -> None:
        super().__init__()
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="study")
        self.key_queue = KeyQueue(self, super().on_event)
        self.study: Study | None = None
        self.load_error: LabelerError | None = None
        self.exit_message_factory: Callable[[int], str] | None = None
        """Builds the text to print on exit, given the terminal width."""
        self.unsaved_answer = ""
        """An answer that was submitted but is not known to be committed."""
        self.unsubmitted_answer = ""
        """An answer that was typed into the fields but not submitted."""
        self.animation_level = "none"

    def on_mount(self) -> None:
        """Start dispatching the queued key events."""
        self._key_dispatch_task = asyncio.create_task(self.key_queue.dispatch_events())

    def on_unmount(self) -> None:
        """Stop dispatching the queued key events."""
        self._key_dispatch_task.cancel()

    async def on_event(self, event: events.Event) -> None:
        """Route `event` through the key queue if it is a new key press or paste."""
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.key_queue.enqueue(event)
        else:
            await super().on_event(event)

    async def run_in_executor[ResultT](
        self, function: Callable[[], ResultT], *, block_keys: bool = True
    ) -> ResultT:
        """Call `function` in the study thread and return its result.

        With `block_keys`, key events other than `QUIT_KEYS` are not dispatched until `function` returns.
        """
        with self.key_queue.suppress_dispatch() if block_keys else nullcontext():
            return await asyncio.wrap_future(self._executor.submit(function))

    def register_study[ResultT](self, load_result: ResultT) -> ResultT:
        """Take ownership of `load_result` if it is a `Study`, and return it unchanged.

        Call this in the study thread, so that the study is closed even if the user quits during loading.
        """
        from labeler.presentation.summary import format_exit_summary
        from labeler.study.study import Study

        if isinstance(load_result, Study):
            self.study = load_result
            self.exit_message_factory = partial(format_exit_summary, load_result)
            self.settings = load_result.settings
        return load_result

    def finish_session(self, width: int) -> str:
        """Wait for a pending save, close the study, and return the exit message for `width` columns.

        Raise `LabelerError` if loading failed, or if a submitted answer may not have been saved.
        """
        self._executor.shutdown()
        try:
            if self.load_error:
                raise self.load_error
            if self.unsaved_answer:
                raise LabelerError(
                    "This answer could not be saved for certain; give it again unless the history has it: "
                    f"{self.unsaved_answer}."
                )
            if not self.exit_message_factory:
                return ""
            exit_message = self.exit_message_factory(width)
            if self.unsubmitted_answer:
                exit_message += f"\nTyped but not saved: {self.unsubmitted_answer}."
            return exit_message
        finally:
            if self.study:
                self.study.close()
