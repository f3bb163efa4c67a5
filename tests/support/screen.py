"""A driver for the terminal interface, which the `open_screen` fixture yields."""

import asyncio

import pytest
from textual.events import Key
from textual.keys import _character_to_key
from textual.pilot import Pilot

from labeler.tui import LabelerApp

MAX_POLL_COUNT = 1500
POLL_INTERVAL_SECONDS = 0.02


class ScreenDriver:
    """Sends key events to the app and reads the rendered screen."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot = pilot
        self.app: LabelerApp = pilot.app
        self.exit_message: str | None = None
        """The text that the app prints on exit. `open_screen` sets it when its block ends."""

    @property
    def text(self) -> str:
        """The rendered screen, without styles."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def post_keys(self, *keys: str) -> None:
        """Queue an event for each character or key name in `keys`, without waiting."""
        for key in keys:
            event = Key(_character_to_key(key), key) if len(key) == 1 else Key(key, None)
            self.app.post_message(event)

    async def press(self, *keys: str) -> None:
        """Post `keys`, and wait until the app has handled them."""
        self.post_keys(*keys)
        await self.wait_until_idle()

    async def submit_text(self, text: str) -> None:
        """Type `text` and press Enter."""
        await self.press(*text, "enter")

    async def wait_until_idle(self) -> None:
        """Wait for the pending messages, key events and worker calls, and for those that they trigger."""
        for _ in range(3):
            await self.pilot.pause()
            await self.app.key_queue.wait_until_empty()
            await self.app.run_in_executor(lambda: None, block_keys=False)

    async def wait_for_text(self, expected_text: str) -> None:
        """Poll until the screen contains `expected_text`, and fail after `MAX_POLL_COUNT` polls."""
        for _ in range(MAX_POLL_COUNT):
            if expected_text in self.text:
                return
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
        pytest.fail(f"{expected_text!r} is not on the screen:\n{self.text}")
