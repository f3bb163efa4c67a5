"""Answering questions on the labelling screen."""

import sqlite3
import threading
from contextlib import closing

import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.storage import sqlite_connection
from labeler.tui import key_queue
from labeler.tui.key_queue import REPEAT_INTERVAL_SECONDS
from tests.support.reactions import compute_outcomes, label_rows, make_reactions

pytestmark = pytest.mark.slow


def get_saved_outcomes(study):
    return [
        tuple(entry.outcomes.values()) for entry in study.history() if entry.outcomes and not entry.status
    ]


async def test_quit_and_resume_shows_same_question(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        (first_question,) = study.ask()
        assert f"Row {first_question.row}" in screen.text
        assert first_question.inputs["solvent"] in screen.text
        await screen.submit_text("2,5")
        await screen.wait_for_text(f"Saved row {first_question.row}: yield = 2.5")
        await screen.wait_for_text(f"Best so far: row {first_question.row}")
        (second_question,) = study.ask()
        await screen.press("7", "ctrl+q")
    assert "labeler label reactions.labels.db" in screen.exit_message
    assert f"Typed but not saved: row {second_question.row}, yield = 7." in screen.exit_message
    async with open_screen(study) as screen:
        assert f"Row {second_question.row}" in screen.text
        assert "1 of 50 labels" in screen.text


async def test_non_finite_values_are_rejected_inline(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        for text in ("nan", "inf", "1e999"):
            await screen.submit_text(text)
            await screen.wait_for_text(f"not '{text}'")
        assert study.spent == 0
        for text in ("0", "-2.5"):
            await screen.submit_text(text)
    assert get_saved_outcomes(study) == [(0,), (-2.5,)]


async def test_key_burst_and_held_enter_save_only_typed_values(create_study, open_screen):
    study = create_study(goals=["yield:max", "cost:min"])
    async with open_screen(study) as screen:
        await screen.press(
            *"81", "backspace", "0", "enter", *"0.5", *["enter"] * 20, *"70", "enter", "3", "enter"
        )
    assert get_saved_outcomes(study) == [(80, 0.5), (70, 3)]


async def test_keys_typed_before_first_question_are_discarded(create_study, open_screen, monkeypatch):
    monkeypatch.setattr(key_queue, "TYPING_PAUSE_SECONDS", 600)
    study = create_study()
    load_allowed = threading.Event()

    def load_study():
        load_allowed.wait()
        return Study.open(study.path)

    async with open_screen(load_study, wait_until_loaded=False) as screen:
        await screen.wait_for_text("Opening")
        screen.post_keys(*"42", "enter", *"12")
        await screen.pilot.pause()
        load_allowed.set()
        await screen.wait_for_text("Row ")
        await screen.submit_text(".5")
        assert study.spent == 0
        await screen.submit_text("7")
    assert get_saved_outcomes(study) == [(7,)]


async def test_undo_skip_and_answer_menu_record_entries(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        (first_question,) = study.ask()
        await screen.submit_text("5")
        await screen.press("ctrl+z")
        await screen.wait_for_text(f"Row {first_question.row} ")
        await screen.press("ctrl+s")
        for key in "nwc":
            await screen.press("ctrl+o")
            await screen.press(key)
    kinds = [entry.kind for entry in study.history()]
    assert kinds == ["label", "undo", "later", "never", "failed", "infeasible"]
    assert study.spent == 1


async def test_help_and_history_preserve_typed_value(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        await screen.press("4", "?")
        await screen.wait_for_text("Take back your last answer")
        await screen.press("escape")
        await screen.press("f2")
        await screen.press("escape")
        await screen.submit_text("2")
    assert get_saved_outcomes(study) == [(42,)]


async def test_ordinal_and_rating_goals_take_single_key(create_study, open_screen):
    study = create_study(goals=["look:bad<ok<good", "stars:rating"])
    async with open_screen(study) as screen:
        await screen.wait_for_text("1 bad  2 ok  3 good")
        await screen.press(*"3415")
    assert get_saved_outcomes(study) == [("good", 4), ("bad", 5)]


async def test_partial_label_is_saved_and_completed_later(create_study, open_screen):
    study = create_study(goals=["yield:max", "cost:min"])
    async with open_screen(study) as screen:
        (question,) = study.ask()
        await screen.press("8", "ctrl+o")
        await screen.press("p")
        assert study.result(question.row).state == "partial"
        await screen.press("f4")
        await screen.submit_text(f"{question.row}")
        await screen.wait_for_text("Give the rest")
        await screen.press("l")
        await screen.submit_text("3")
    assert study.best().outcomes == {"yield": 8, "cost": 3}
    assert study.spent == 1


async def test_spent_budget_shows_best_rows_and_offers_increase(create_study, open_screen):
    study = create_study(budget=12)
    label_rows(study, 11)
    async with open_screen(study) as screen:
        await screen.submit_text("1")
        await screen.wait_for_text("budget of 12 labels is spent")
        await screen.wait_for_text(f"row {study.best().row} ")
        await screen.press("enter", "enter", "b")
        await screen.submit_text("15")
        await screen.wait_for_text("12 of 15 labels")
        await screen.submit_text("2")
    assert study.spent == 13
    assert study.tree().tree_text(80) in screen.exit_message
    assert "not saved" not in screen.exit_message


async def test_locked_file_preserves_typed_value(create_study, open_screen, monkeypatch):
    monkeypatch.setattr(sqlite_connection, "LOCK_TIMEOUT_SECONDS", 0.05)
    study = create_study()
    async with open_screen(study) as screen:
        with closing(sqlite3.connect(study.path, isolation_level=None)) as other_connection:
            other_connection.execute("BEGIN IMMEDIATE")
            await screen.submit_text("12.5")
            await screen.wait_for_text("locked")
            assert "12.5" in screen.text
            assert "Saved" not in screen.text
        await screen.press("enter")
    assert get_saved_outcomes(study) == [(12.5,)]


async def test_quit_with_unsaved_answer_raises_error(create_study, open_screen):
    study = create_study()

    async def answer_and_quit():
        async with open_screen(study) as screen:
            study.path.unlink()
            await screen.submit_text("12.5")

    with pytest.raises(LabelerError, match=r"could not be saved.*12\.5"):
        await answer_and_quit()


async def test_concurrently_answered_row_needs_confirmation_as_replicate(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        study.tell(study.ask()[0].row, {"yield": 10}, by="ben")
        await screen.submit_text("20")
        await screen.wait_for_text("meanwhile")
        assert study.spent == 1
        await screen.press("enter")
    assert study.best().outcomes == {"yield": 15}
    assert study.best().replicates == 2


async def test_comparison_takes_single_key(create_study, open_screen):
    study = create_study(compare=True)
    async with open_screen(study) as screen:
        (pair,) = study.ask()
        assert f"← row {pair.row}" in screen.text
        assert "≠" in screen.text
        await screen.press("right", "left", "t", "c", "ctrl+z")
    history = study.history()
    assert history[0].row == pair.other
    assert history[0].other == pair.row
    assert [entry.kind for entry in history] == ["comparison", "comparison", "tie", "unsure", "undo"]


async def test_space_fills_practice_outcome(create_study, open_screen):
    table = make_reactions().hstack(
        pl.DataFrame([compute_outcomes(row) for row in make_reactions().to_dicts()])
    )
    study = create_study(table, goals=["yield:max", "cost:min"], practice=True)
    async with open_screen(study) as screen:
        await screen.press(" ", "enter")
    assert study.best().outcomes == compute_outcomes(study.best().inputs)


@pytest.mark.parametrize("color_mode", ["plain", "light"])
async def test_resize_preserves_question_and_typed_value(create_study, open_screen, monkeypatch, color_mode):
    if color_mode == "plain":
        monkeypatch.setenv("NO_COLOR", "1")
    study = create_study()
    label_rows(study, 10)
    async with open_screen(study) as screen:
        if color_mode == "light":
            screen.app.theme = "textual-light"
        await screen.press("4")
        for size in ((30, 8), (160, 50)):
            await screen.pilot.resize_terminal(*size)
            await screen.wait_until_idle()
        await screen.wait_for_text("labels spent")
        await screen.submit_text("2")
    assert get_saved_outcomes(study)[-1] == (42,)


async def test_wide_row_scrolls_with_field_visible(create_study, open_screen):
    table = pl.DataFrame({f"a rather long column name {index}": [1, 2, 3 + index] for index in range(100)})
    async with open_screen(create_study(table)) as screen:
        assert "higher is better" in screen.text
        assert "name 99" not in screen.text
        await screen.press(*["pagedown"] * 12)
        await screen.wait_for_text("name 99")


@pytest.mark.parametrize(
    ("options", "key"), [({"compare": True}, "left"), ({"goals": ["stars:rating"]}, "4")]
)
async def test_held_key_answers_once(create_study, open_screen, monkeypatch, options, key):
    study = create_study(**options)
    clock = [1e9]
    async with open_screen(study) as screen:
        monkeypatch.setattr(key_queue, "REPEAT_INTERVAL_SECONDS", REPEAT_INTERVAL_SECONDS)
        monkeypatch.setattr(key_queue, "monotonic", lambda: clock[0])
        # Key auto-repeat is about 30 Hz; fast manual key presses are about 5 Hz.
        for interval, expected_spent in ((1 / 30, 1), (1 / 5, 6)):
            for _ in range(5):
                clock[0] += interval
                await screen.press(key)
            assert study.spent == expected_spent
