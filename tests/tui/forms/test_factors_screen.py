"""Entering and editing factors, and recording the actual inputs of a run."""

from pathlib import Path

import pytest

from labeler import Factors, Study
from labeler.cli.commands.start import _load_study_or_builder_factory
from labeler.cli.options import DEFAULT_ROLE_FLAGS, DEFAULT_STUDY_FLAGS

pytestmark = pytest.mark.slow


async def submit_form(screen, key, *field_values):
    """Open a form with `key`, and replace the content of its fields with `field_values`."""
    await screen.press(key)
    for text in field_values:
        await screen.press("ctrl+u")
        await screen.submit_text(text)


async def test_factors_are_entered_and_counted_before_study_starts(open_screen):
    Path("factors.labels.db").touch()
    async with open_screen(
        lambda: _load_study_or_builder_factory(DEFAULT_STUDY_FLAGS, DEFAULT_ROLE_FLAGS, None)
    ) as screen:
        await submit_form(screen, "f", "base", "KOAc, [b]KOPiv", "")
        await submit_form(screen, "f", "temp", "120..90:10", "")
        await screen.wait_for_text("is reversed")
        await screen.press("escape")
        await submit_form(screen, "f", "temp", "90..120:10", "")
        await screen.wait_for_text("8 combinations")
        await submit_form(screen, "m", "ni, fe", "100", "50")
        await submit_form(screen, "x", "base=KOAc and temp>110")
        await screen.wait_for_text("21 combinations")
        await screen.press("down", "d")
        await screen.wait_for_text("✗")
        for key in ("enter", "enter", "b"):
            await screen.press(key)
        await screen.submit_text("yield")
        for key in ("h", "n", "enter"):
            await screen.press(key)
        await screen.wait_for_text("0 of 50 labels")
    with Study.open("factors_2.labels.db") as study:
        assert study.factors.size == 21


async def test_actual_inputs_are_recorded_and_corrected(create_study, open_screen):
    study = create_study(Factors({"temp": "90..120:5", "ratio": "0..1"}))
    async with open_screen(study) as screen:
        await screen.press("6", "ctrl+o")
        await screen.press("r")
        await screen.submit_text("108")
        await screen.press("enter")
        await screen.wait_for_text("108 (asked: ")
        await screen.submit_text("1")
        assert study.best().inputs["temp"] == 108
        assert study.best().outcomes == {"yield": 61}
        assert "asked:" not in screen.text
        for key in ("f2", "enter", "i"):
            await screen.press(key)
        await screen.submit_text("107")
        await screen.press("enter")
    assert [(result.inputs["temp"], result.outcomes) for result in study.ranking()] == [(107, {"yield": 61})]


async def test_editing_factors_preserves_labels(create_study, open_screen):
    study = create_study(Factors({"base": ["KOAc", "KOPiv"], "temp": "90..120:10"}))
    async with open_screen(study) as screen:
        await screen.submit_text("61")
        await screen.press("f8")
        await screen.press("f")
        await submit_form(screen, "e", "base", "KOAc,KOPiv,CsOAc", "")
        await submit_form(screen, "f", "stir", "300,600", "")
        await screen.press("enter")
        await screen.submit_text("300")
        await screen.wait_for_text("✓ Changed")
    assert study.factors.size == 24
    assert study.best().inputs["stir"] == 300
    assert study.spent == 1
