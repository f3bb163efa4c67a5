"""Dialogs that change the settings, both during set-up and in a running study."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from labeler.goal_text import format_goal
from labeler.options import Plan
from labeler.study.settings import Settings
from labeler.tui.base_screen import BaseScreen
from labeler.tui.forms.study_dialogs import (
    prompt_budget_change,
    prompt_classes_change,
    prompt_strategy,
    show_changes,
)
from labeler.utils.formatting import format_count, format_list, truncate_middle

type SettingsUpdater[Result] = Callable[[dict[str, Any]], Result]
"""Applies options that are keyed as the keywords of `Study.set`. It is called in the study's thread."""

REMOVE_MARKER = "-"
# Text that looks like a file's path, whether or not the file exists.
PATH_PATTERN = r"(\S*|[~./\\].*)[/\\.]\w+|.*\.(txt|md|docx?|pdf)"


async def prompt_search_terms[Result](
    screen: BaseScreen, plan: Plan, update_settings: SettingsUpdater[Result]
) -> Result | None:
    """Ask for the search terms, and return the result of `update_settings`, or None if canceled."""
    fields = {"Words that the wanted rows are likely to hold. They are marked as you read.": plan.search}
    return await screen.prompt_form(
        "Search words", fields, lambda values: update_settings({"search": values[0]})
    )


async def prompt_overlap[Result](
    screen: BaseScreen, plan: Plan, update_settings: SettingsUpdater[Result]
) -> Result | None:
    """Ask for the overlap, and return the result of `update_settings`, or None if canceled."""
    fields = {"What share of the rows should also go to a second person?": format_overlap(plan)}
    return await screen.prompt_form(
        "Second opinions", fields, lambda values: update_settings({"overlap": values[0] or 0})
    )


async def prompt_instructions[Result](
    screen: BaseScreen, plan: Plan, update_settings: SettingsUpdater[Result]
) -> Result | None:
    """Ask for the instructions, and return the result of `update_settings`, or None if canceled."""
    prompt = "The path of a text file, or the text itself"
    if plan.instructions:
        prompt += f". Empty keeps the present ones, and {REMOVE_MARKER} removes them"
    return await screen.prompt_form(
        "Instructions",
        {prompt: ""},
        lambda values: update_settings({"instructions": _parse_instructions_field(values[0])}),
    )


def _parse_instructions_field(text: str) -> Path | str | None:
    """Return the value of the `instructions` option for the entered `text`. None keeps the current value."""
    # A `Path` must exist, so a mistyped file name cannot become the instructions.
    if re.fullmatch(PATH_PATTERN, text):
        return Path(text).expanduser()
    if text == REMOVE_MARKER:
        return ""
    return text or None


# By the key that opens each in the settings menu.
PLAN_DIALOGS = {"w": prompt_search_terms, "o": prompt_overlap, "i": prompt_instructions}


def format_overlap(plan: Plan) -> str:
    """Return the overlap of `plan` as a percentage."""
    return f"{100 * plan.overlap:g}%"


def format_instructions_summary(plan: Plan) -> str:
    """Return the word count of the instructions of `plan`, or "none"."""
    return format_count(len(plan.instructions.split()), "word") if plan.instructions else "none"


async def prompt_settings_change(screen: BaseScreen) -> None:
    """Show the settings menu of the running study, and then the dialog that the user selects."""
    study = screen.study
    settings = await screen.run_in_executor(lambda: study.settings)
    key = await screen.prompt_choice("Settings: every label is kept", _build_menu_choices(settings))
    if key in PLAN_DIALOGS:
        summary = await PLAN_DIALOGS[key](screen, settings.plan, lambda options: study.set(**options))
        show_changes(screen, summary)
    elif key == "f":
        # This imports polars, which a resumed study's first question does not wait for.
        from labeler.tui.forms.factors_screen import prompt_factors_change

        await prompt_factors_change(screen)
    elif key:
        dialogs = {
            "b": prompt_budget_change,
            "s": _prompt_strategy_change,
            "g": _prompt_goals_change,
            "c": prompt_classes_change,
            "a": _prompt_table_import,
        }
        await dialogs[key](screen)


def _build_menu_choices(settings: Settings) -> dict[str, str]:
    """Return the menu entries that apply to `settings`, by key, each with the setting's current value."""
    plan = settings.plan
    goals = settings.goals
    choices = {"b": f"Budget: {plan.budget:,}", "s": f"Strategy: {plan.strategy}"}
    if goals:
        choices["g"] = f"Goals: {truncate_middle(', '.join(map(format_goal, goals)), 60)}"
        if goals[0].is_nominal:
            class_list = truncate_middle(format_list(goals[0].words, max_items=5), 58)
            choices["c"] = f"Classes: {class_list or 'none yet'}"
        if settings.aim.finds_positives:
            choices["w"] = f"Search words: {plan.search or 'none'}"
        choices["o"] = f"Second opinions: {format_overlap(plan)} of the rows"
    if settings.factor_texts:
        choices["f"] = "Factors: add a level, widen a range, forbid a combination"
    choices["i"] = f"Instructions: {format_instructions_summary(plan)}"
    choices["a"] = "Add rows or measurements from a file"
    return choices


async def _prompt_strategy_change(screen: BaseScreen) -> None:
    if strategy := await prompt_strategy(screen):
        show_changes(screen, await screen.run_in_executor(lambda: screen.study.set(strategy=strategy)))


async def _prompt_goals_change(screen: BaseScreen) -> None:
    goals = await screen.run_in_executor(lambda: screen.study.settings.goals)
    fields = {
        f"Goal {number} (empty drops it)": format_goal(goal) for number, goal in enumerate(goals, start=1)
    }
    fields["Another goal, such as cost:min, yield:max:noisy or pH:6.5..7.5"] = ""
    summary = await screen.prompt_form(
        "Goals", fields, lambda values: screen.study.set(goals=filter(None, values))
    )
    show_changes(screen, summary)


async def _prompt_table_import(screen: BaseScreen) -> None:
    fields = {"The path of a table with this study's inputs": ""}
    summary = await screen.prompt_form(
        "Add", fields, lambda values: screen.study.add(Path(values[0]).expanduser())
    )
    if summary:
        screen.show_message(f"✓ {summary}.")
