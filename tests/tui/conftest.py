"""The `open_screen` fixture, which runs the terminal interface."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

import pytest

from labeler import Study
from labeler.options import Plan
from labeler.study.creation.study_draft import StudyDraft
from labeler.study_builder import StudyBuilder
from labeler.tables.columns import FileOptions, Roles
from labeler.tui import LabelerApp, key_queue, throttle
from tests.support.screen import ScreenDriver


def load_source(source: object) -> Study | StudyBuilder:
    """Return what the app opens for `source`, which is a study, a loader function or a table."""
    if isinstance(source, Study):
        return Study.open(source.path)
    if callable(source):
        return source()
    draft = StudyDraft.from_source(source, Roles(), FileOptions())
    return StudyBuilder(draft, Plan(), Path("new.labels.db"), None)


@pytest.fixture
def open_screen(
    working_directory: Path, monkeypatch: pytest.MonkeyPatch
) -> Callable[..., AbstractAsyncContextManager[ScreenDriver]]:
    """Return an async context manager that runs the app on `source` and yields a `ScreenDriver`."""
    # Key handling and refreshes must not depend on timing.
    monkeypatch.setattr(key_queue, "KEY_TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(key_queue, "REPEAT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(throttle, "COOLDOWN_RATIO", 0)

    @asynccontextmanager
    async def run_app(
        source: object, size: tuple[int, int] = (80, 24), *, wait_until_loaded: bool = True
    ) -> AsyncIterator[ScreenDriver]:
        app = LabelerApp("table", lambda report_progress: load_source(source))
        async with app.run_test(size=size) as pilot:
            driver = ScreenDriver(pilot)
            if wait_until_loaded:
                await driver.wait_for_text("Quit")
                await driver.wait_until_idle()
            yield driver
        width, _ = size
        driver.exit_message = app.finish_session(width)

    return run_app
