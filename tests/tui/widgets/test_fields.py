"""Pasting multiline text into input fields."""

import pytest
from textual.events import Paste

pytestmark = pytest.mark.slow


async def paste_text(screen, text):
    screen.app.post_message(Paste(text))
    await screen.wait_until_idle()


async def test_pasted_note_preserves_every_line(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        await screen.press("ctrl+o")
        await screen.press("a")
        await paste_text(screen, "first line\r\n\r\nsecond line\n")
        await screen.press("enter")
        await screen.submit_text("5")
    assert study.best().notes == ("first line second line",)


@pytest.mark.parametrize(("text", "expected"), [("12\n", "12"), ("12\n345", "12, 345")])
async def test_pasted_digit_lines_are_not_concatenated(create_study, open_screen, text, expected):
    async with open_screen(create_study()) as screen:
        await paste_text(screen, text)
        assert screen.app.focused.value == expected
