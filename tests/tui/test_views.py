"""The setup screen, the dashboard, the views and the settings."""

from pathlib import Path

import polars as pl
import pytest

from labeler import Study
from labeler.core.strategies.sway import Sway3
from tests.support.reactions import compute_outcomes, label_rows, make_reactions

pytestmark = pytest.mark.slow

VIEW_KEYS = ["f2", "f3", "f4", "f5", "f6", "f7"]


async def test_setup_screen_sets_goals_roles_and_budget(open_screen):
    async with open_screen("reactions.csv") as screen:
        await screen.wait_for_text("180 candidates")
        await screen.press("down", "y", "down", "x")
        await screen.wait_for_text("30 candidates")
        await screen.press("enter")
        await screen.press("b")
        await screen.submit_text("purity")
        await screen.press("t")
        await screen.submit_text("95..99")
        await screen.wait_for_text("Would a repeat give another purity?")
        await screen.press("y")
        await screen.press("b")
        await screen.submit_text("7")
        assert not Path("new.labels.db").exists()
        await screen.press("enter")
        await screen.wait_for_text("0 of 7 labels")
        await screen.wait_for_text("best between 95 and 99")
    with Study.open("new.labels.db") as study:
        columns = [(column.type, column.role) for column in study.settings.columns]
        (study_goal,) = study.settings.goals
    assert columns == [("symbol", "input"), ("symbol", "input"), ("number", "ignored"), ("number", "goal")]
    assert study_goal.is_noisy


async def test_setup_screen_configures_find_goal_search_and_team(open_screen):
    async with open_screen("reactions.csv") as screen:
        await screen.press("t", "enter")
        await screen.wait_for_text("All the rows of a rare kind")
        await screen.press("f")
        await screen.submit_text("works")
        await screen.press("y")
        await screen.submit_text("toluene")
        await screen.press("o")
        await screen.submit_text("10%")
        await screen.press("r")
        await screen.submit_text("Say yes if in doubt.")
        await screen.press("enter")
        await screen.wait_for_text("y yes  n no")
    with Study.open("new.labels.db") as study:
        plan = study.settings.plan
        column = study.settings.columns[0]
    assert plan.search == "toluene"
    assert plan.overlap == 0.1
    assert plan.instructions == "Say yes if in doubt."
    assert column.type == "text"


async def test_dashboard_shows_best_row_and_stage_only_for_sway(create_study, open_screen):
    study = create_study(goals=["yield:max:noisy"])
    label_rows(study, 6)
    async with open_screen(study) as screen:
        await screen.wait_for_text(f"best: row {study.best().row}")
        await screen.wait_for_text("true yield ~")
        assert "descent" not in screen.text
        await screen.press("f9")
        await screen.wait_for_text("temperature")
    async with open_screen(create_study(path="sway.labels.db", strategy="sway2")) as screen:
        await screen.wait_for_text("descent 1")


async def test_recent_answers_omit_outcomes_known_in_advance(create_study, open_screen):
    table = make_reactions().with_columns(price=pl.int_range(700, 880))
    study = create_study(table, goals=["price:min", "yield:max"])
    async with open_screen(study) as screen:
        (question,) = study.ask()
        await screen.submit_text("12.5")
        await screen.wait_for_text(f"│ row {question.row}: 12.5 ")
        await screen.wait_for_text("measured once")


async def test_fully_labelled_table_offers_tree_and_practice(open_screen):
    table = make_reactions().with_columns(
        pl.Series("Yield+", [compute_outcomes(row)["yield"] for row in make_reactions().to_dicts()])
    )
    async with open_screen(table) as screen:
        await screen.press("enter")
        await screen.wait_for_text("has its outcomes already")
        await screen.press("t")
        await screen.wait_for_text("▲")
        await screen.press("escape")
        await screen.press("enter")
        await screen.press("p")
        await screen.wait_for_text("Space fills in")


async def test_history_view_fixes_voids_and_annotates(create_study, open_screen):
    study = create_study()
    study.tell(1, {"yield": 41})
    study.tell(2, {"yield": 5})
    async with open_screen(study) as screen:
        await screen.press("f2")
        await screen.press("v")
        await screen.submit_text("spilt")
        await screen.press("down", "down", "f")
        await screen.submit_text("x")
        await screen.wait_for_text("needs a finite number")
        await screen.press("backspace")
        await screen.submit_text("14")
        await screen.wait_for_text("was yield = 41")
        await screen.press("n")
        await screen.submit_text("why?")
    assert [(result.row, result.outcomes, result.notes) for result in study.ranking()] == [
        (1, {"yield": 14}, ("why?",))
    ]


async def test_tree_view_opens_leaf_rows_and_row_path(create_study, open_screen):
    study = create_study(budget=25)
    label_rows(study)
    worst_leaf = list(study.tree().root.iter_subtree())[-1]
    async with open_screen(study) as screen:
        await screen.press("f3")
        await screen.press(*["down"] * 30, "enter")
        await screen.press("enter")
        await screen.wait_for_text(f"Row {worst_leaf.rows[0]} takes this path")


async def test_groups_view_names_group_and_labels_typical_row(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        await screen.press("f7")
        await screen.wait_for_text("Typical")
        await screen.press("down", "n")
        await screen.submit_text("the hot ones")
        await screen.press("enter")
        typical_row = study.groups().groups[1].typical_row
        await screen.wait_for_text(f"Row {typical_row} · the hot ones")
        await screen.submit_text("9")
    assert study.best().row == typical_row


async def test_settings_change_goals(create_study, open_screen):
    study = create_study()
    async with open_screen(study) as screen:
        await screen.press("f8")
        await screen.press("g")
        await screen.press("enter")
        await screen.submit_text("cost:min")
        await screen.wait_for_text("lower is better")
    assert [goal.name for goal in study.settings.goals] == ["yield", "cost"]


@pytest.mark.parametrize(("compare", "label_count"), [(False, 0), (False, 14), (True, 14)])
async def test_views_do_not_interpret_markup_in_user_text(create_study, open_screen, compare, label_count):
    table = make_reactions().select(pl.format("[/b]{}", "solvent").alias("m [kg]"), "temperature", "catalyst")
    goal_options = {} if compare else {"goals": ["[/y]:max", "[b]c:min"]}
    study = create_study(table, compare=compare, **goal_options)
    for _ in range(label_count):
        (question,) = study.ask()
        if compare:
            study.prefer(max(question.row, question.other), min(question.row, question.other), note="[/n]")
        else:
            study.tell(question.row, {"[/y]": question.row, "[b]c": question.row % 7}, note="[/n]")
    async with open_screen(study, (130, 40)) as screen:
        assert "m [kg]" in screen.text
        assert "[/b]" in screen.text
        for key in VIEW_KEYS:
            await screen.press(key)
            await screen.wait_for_text("F2 History")
            if label_count:
                await screen.wait_for_text({"f2": "[/n]", "f6": "labels spent", "f7": "Map"}.get(key, "[/b]"))
        await screen.press("escape")
        await screen.wait_for_text("Last answers")


async def test_missing_strategy_is_reported_and_replaceable(open_screen, create_study):
    class CustomStrategy(Sway3):
        name = "custom"

    async with open_screen(create_study(strategy=CustomStrategy())) as screen:
        await screen.wait_for_text("'custom' is not installed")
        await screen.press("f8")
        await screen.press("s")
        await screen.wait_for_text("sway2: halves the rows")
        await screen.press("1")
        await screen.wait_for_text("A middling row")


async def test_best_row_outside_target_range_is_flagged(create_study, open_screen):
    study = create_study(goals=["ph:6.5..7.5", "visc:min:weight=50"])
    for row, (ph, visc) in enumerate([(7.0, 12), (7.6, 10), (9, 30)], 1):
        study.tell(row, {"ph": ph, "visc": visc})
    async with open_screen(study) as screen:
        await screen.wait_for_text("best: row 2 (outside the range)")
        await screen.press("f5")
        await screen.wait_for_text("Row 2's ph 7.6 is outside the range")


async def test_no_best_row_is_shown_when_all_labelled_rows_are_excluded(create_study, open_screen):
    study = create_study(pl.DataFrame({"x": range(1, 9)}))
    study.tell(1, {"yield": 5})
    study.skip(never=True, where="x=1")
    async with open_screen(study) as screen:
        await screen.wait_for_text("No winner yet.")
        assert "No label yet" not in screen.text
