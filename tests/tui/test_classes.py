"""Labelling classes in the terminal interface: keys, completion, review and class editing."""

import random
import sqlite3
from contextlib import closing

import pytest

from labeler.goal_text import parse_goal
from labeler.parsing.class_names import with_added_classes
from labeler.storage import sqlite_connection
from labeler.tui import key_queue
from labeler.tui.key_queue import REPEAT_INTERVAL_SECONDS
from labeler.tui.widgets.category_keys import MAX_LETTER_KEY_CLASS_COUNT, assign_category_keys

pytestmark = pytest.mark.slow


def get_labelled_classes(study):
    return [entry.outcomes["kind"] for entry in study.history() if entry.kind == "label" and not entry.status]


def label_by_temperature(study, label_count):
    for _ in range(label_count):
        (question,) = study.ask()
        study.tell(question.row, {"kind": "hot" if question.inputs["temperature"] > 60 else "cold"})


@pytest.mark.parametrize("aim", ["class", "class=oak,olive"])
def test_adding_class_preserves_key_assignments(aim):
    for seed in range(50):
        rng = random.Random(seed)
        goal = parse_goal(f"kind:{aim}")
        while len(goal.words) < MAX_LETTER_KEY_CLASS_COUNT:
            previous_keys = assign_category_keys(goal)
            goal = with_added_classes(goal, ["".join(rng.choices("aAbeoé", k=rng.randint(1, 4)))])
            assert previous_keys.items() <= assign_category_keys(goal).items()
        expected_key_count = 9 if goal.allows_new_classes else MAX_LETTER_KEY_CLASS_COUNT
        assert len(assign_category_keys(goal)) == expected_key_count


async def test_class_key_submits_label_and_no_best_row_is_shown(create_study, open_screen):
    study = create_study(goals=["kind:class=oak,ash,olive"])
    async with open_screen(study) as screen:
        await screen.wait_for_text("o oak  a ash  3 olive")
        await screen.press(*"oa3O")
        await screen.wait_for_text("oak   2")
        assert "Best so far" not in screen.text
    assert get_labelled_classes(study) == ["oak", "ash", "olive", "oak"]


async def test_typing_filters_200_classes(create_study, open_screen):
    names = [f"{tree} {index}" for tree in ("oak", "ash", "elm", "fir") for index in range(50)]
    study = create_study(goals=[f"kind:class={','.join(names)}"])
    async with open_screen(study) as screen:
        await screen.press(*"el 4")
        await screen.wait_for_text("▸elm 4  elm 14")
        await screen.press("down", "enter")
        await screen.submit_text("fir 4")
        await screen.submit_text("yew")
        await screen.wait_for_text("cannot be 'yew'")
    assert get_labelled_classes(study) == ["elm 14", "fir 4"]


async def test_new_class_is_created_and_similar_name_needs_confirmation(create_study, open_screen):
    study = create_study(goals=["kind:class"])
    async with open_screen(study) as screen:
        await screen.submit_text("birch")
        await screen.wait_for_text("1 birch")
        await screen.submit_text("beech")
        await screen.submit_text("brich")
        await screen.wait_for_text("brich is no class yet")
        assert study.spent == 2
        await screen.press("1")
        await screen.submit_text("bee")
        await screen.press("+")
        await screen.press("2")
        await screen.submit_text("+1st")
        await screen.submit_text("BIRCH")
    assert get_labelled_classes(study) == ["birch", "beech", "birch", "bee", "beech", "1st", "birch"]


async def test_held_key_answers_once_despite_initial_repeat_delay(create_study, open_screen, monkeypatch):
    study = create_study(goals=["kind:find"])
    clock = [1e9]
    async with open_screen(study) as screen:
        monkeypatch.setattr(key_queue, "REPEAT_INTERVAL_SECONDS", REPEAT_INTERVAL_SECONDS)
        monkeypatch.setattr(key_queue, "monotonic", lambda: clock[0])
        for interval in (0.3, 0.3, 0.3, 0.5, *[1 / 30] * 4):
            clock[0] += interval
            await screen.press("n")
        await screen.press("enter")
        clock[0] += 0.3
        await screen.press("y")
    assert get_labelled_classes(study) == ["no", "no", "no", "yes"]


@pytest.mark.parametrize("retry_key", ["enter", "a"])
async def test_unsaved_class_stays_in_field_and_can_be_resubmitted(
    create_study, open_screen, monkeypatch, retry_key
):
    monkeypatch.setattr(sqlite_connection, "LOCK_TIMEOUT_SECONDS", 0.05)
    study = create_study(goals=["kind:class=oak,ash"])
    async with open_screen(study) as screen:
        with closing(sqlite3.connect(study.path, isolation_level=None)) as other_connection:
            other_connection.execute("BEGIN IMMEDIATE")
            await screen.press("a")
            await screen.wait_for_text("locked")
            assert "kind ash" in screen.text
        await screen.press(retry_key)
    assert get_labelled_classes(study) == ["ash"]


async def test_review_hides_open_questions_prediction_and_offers_random_check(create_study, open_screen):
    study = create_study(goals=["kind:class=hot,cold"])
    label_by_temperature(study, 20)
    async with open_screen(study) as screen:
        await screen.wait_for_text("likely wrong")
        assert "% sure" not in screen.text
        await screen.press("f5")
        await screen.wait_for_text("% sure")
        assert study.ask()[0].row not in screen.app.screen.query_one("ResultTable").row_numbers
        await screen.press("r")
        await screen.submit_text("2")
        await screen.wait_for_text("random check")
        await screen.press("h", "c")
        await screen.wait_for_text("of 2 right")
        await screen.press("f5")
        await screen.press("enter")
        await screen.wait_for_text("Label this row")


async def test_settings_add_rename_and_merge_classes(create_study, open_screen):
    study = create_study(goals=["kind:class=hot,cold"])
    label_by_temperature(study, 6)
    async with open_screen(study) as screen:
        for key, names in (
            ("a", ["mild"]),
            ("r", ["cold", "cool"]),
            ("m", ["hot", "mild"]),
            ("r", ["cool", "mild"]),
        ):
            for menu_key in ("f8", "c", key):
                await screen.press(menu_key)
            for name in names:
                await screen.submit_text(name)
        await screen.wait_for_text("mild is a class already")
    assert set(study.settings.goals[0].words) == {"cool", "mild"}
    assert sum(study.get_class_counts().values()) == 6
