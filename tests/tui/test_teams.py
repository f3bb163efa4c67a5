"""Second opinions, disputes, instructions and other authors' progress in the terminal interface."""

from pathlib import Path

import pytest

from labeler import Study
from labeler.presentation.summary import format_study_result
from labeler.tui.screens import label_screen
from tests.support.reactions import label_rows

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("goal", "hidden_value"), [("y:max", "4321"), ("y:learn", "4321"), ("y:class", "zebra")]
)
async def test_first_opinion_is_hidden_in_every_view(create_study, open_screen, goal, hidden_value):
    study = create_study(goals=[goal], overlap=1)
    study.tell(7, {"y": hidden_value}, by="ana", note="whisper")
    async with open_screen(study, (130, 40)) as screen:
        await screen.wait_for_text("Row 7 · second opinion")
        for key in ("f2", "f3", "f5", "f6", "f7", "f9", "f10", "escape", "f8", "escape", "f4", "7", "enter"):
            assert hidden_value not in screen.text, key
            assert "whisper" not in screen.text, key
            await screen.press(key)
        await screen.wait_for_text("Give a second opinion")
        assert hidden_value not in screen.text


async def test_hidden_answers_are_reported_as_pending(create_study, open_screen):
    study = create_study(goals=["y:max"], overlap=1)
    study.tell(7, {"y": 1}, by="ana")
    assert "until second opinions are in" in format_study_result(study, 80)
    async with open_screen(study) as screen:
        await screen.press("f2")
        await screen.wait_for_text("Left out, until another author")


async def test_hidden_class_does_not_affect_key_assignments(create_study, open_screen):
    study = create_study(goals=["kind:class"], overlap=1)
    study.tell(7, {"kind": "zebra"}, by="ana")
    study.tell(8, {"kind": "horse"})
    async with open_screen(study) as screen:
        await screen.wait_for_text("1 horse")
        await screen.press("1")
        await screen.wait_for_text("1 horse  2 zebra")
    assert study.result(7).opinions[study.author] == {"kind": "horse"}


async def test_third_author_settles_disputed_row(create_study, open_screen):
    study = create_study(goals=["kind:class=oak,ash,elm"], overlap=1)
    for row in (7, 8):
        study.tell(row, {"kind": "oak"}, by="ana")
        study.tell(row, {"kind": "ash"}, by="ben")
    async with open_screen(study) as screen:
        await screen.press("f2")
        await screen.press("a")
        await screen.wait_for_text("ana said oak; ben said ash")
        await screen.press("enter")
        await screen.press("2")
        await screen.wait_for_text("Saved row 7")
        await screen.press("enter")
        await screen.press("o")
        await screen.submit_text("elm")
    assert [study.result(row).outcomes["kind"] for row in (7, 8)] == ["ash", "elm"]


async def test_instructions_and_overlap_are_set_and_instructions_are_shown(create_study, open_screen):
    study = create_study()
    Path("guide.txt").write_text("Weigh it dry.\n  [b]Twice.")
    async with open_screen(study) as screen:
        await screen.press("4", "f8")
        await screen.press("i")
        await screen.submit_text("gide.txt")
        await screen.wait_for_text("cannot be read")
        await screen.press("ctrl+u")
        await screen.submit_text("guide.txt")
        await screen.press("ctrl+g")
        await screen.wait_for_text("  [b]Twice.")
        for key in ("escape", "f8", "o"):
            await screen.press(key)
        await screen.submit_text("20%")
        await screen.submit_text("2")
    assert study.settings.plan.overlap == 0.2
    assert study.best().outcomes == {"yield": 42}


async def test_polling_shows_other_authors_progress_and_preserves_question(
    create_study, open_screen, monkeypatch
):
    monkeypatch.setattr(label_screen, "POLL_INTERVAL_SECONDS", 0.05)
    study = create_study()
    async with open_screen(study) as screen:
        (question,) = study.ask()
        await screen.press("4")
        with Study.open(study.path, by="ben") as colleague_study:
            (colleague_question,) = label_rows(colleague_study, 1)
        await screen.wait_for_text(f"ben, row {colleague_question.row}")
        await screen.wait_for_text("1 of 50 labels")
        await screen.submit_text("2")
    assert study.result(question.row).outcomes == {"yield": 42}
