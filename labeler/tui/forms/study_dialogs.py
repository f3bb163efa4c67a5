"""The dialogs that modify a study and are shared by several screens."""

from collections.abc import Callable, Mapping

from labeler.core.goals import Goal
from labeler.core.strategies import list_registered_strategies, resolve_strategy
from labeler.errors import LabelerError
from labeler.parsing.class_names import find_similar_class, validate_class_name
from labeler.parsing.outcomes import parse_outcome
from labeler.presentation.entries import format_save_confirmation
from labeler.study.settings import Settings
from labeler.tui.base_screen import BaseScreen
from labeler.tui.dialogs import MAX_NUMBERED_CHOICE_COUNT, build_numbered_choices
from labeler.tui.widgets.category_keys import NEW_CLASS_KEY, filter_classes, find_class_by_name
from labeler.utils.text_layout import format_paragraph

# When the budget is exhausted, the budget form suggests this many more labels.
SUGGESTED_BUDGET_INCREMENT = 10


def parse_count(text: str) -> int:
    """Return `text` as a non-negative integer, or raise `LabelerError`."""
    if not text.isdecimal():
        raise LabelerError(f"'{text}' is not a valid count; type a whole number, such as 10.")
    return int(text)


def get_changed_values(initial_values: Mapping[str, str], form_values: list[str]) -> dict[str, str]:
    """Return the `form_values` that differ from `initial_values`, by name. Both are in field order."""
    return {
        name: value
        for (name, initial_value), value in zip(initial_values.items(), form_values, strict=True)
        if value != initial_value
    }


async def prompt_strategy(screen: BaseScreen) -> str | None:
    """Return the name of the strategy that the user selects, or None if the dialog is closed."""
    names = list(list_registered_strategies())
    choices = build_numbered_choices(_describe_strategy(name) for name in names)
    key = await screen.prompt_choice("How rows are picked", choices)
    return names[int(key) - 1] if key else None


def _describe_strategy(name: str) -> str:
    """Return `name` with the strategy's description, or with a notice if it fails to load."""
    try:
        return f"{name}: {getattr(resolve_strategy(name), 'description', 'an installed strategy')}"
    except LabelerError:
        return f"{name}: cannot be loaded"


async def prompt_and_save_note(screen: BaseScreen, row: int) -> None:
    """Prompt for a note on `row`, and save it."""
    entry = await screen.prompt_form(
        f"A note on row {row}", {"Note": ""}, lambda values: screen.study.note(row, values[0])
    )
    if entry:
        screen.show_message(f"✓ {format_save_confirmation(entry)}")


def can_override_inputs(settings: Settings) -> bool:
    """Return whether a label may have other inputs than its question, in a study with `settings`."""
    has_free_text = any(column.type == "text" for column in settings.displayed_columns)
    return settings.arity == 1 and not has_free_text and not settings.plan.practice


async def prompt_actual_inputs[ResultT](
    screen: BaseScreen,
    row: int,
    cells: Mapping[str, str | None],
    handle_overrides: Callable[[dict[str, str]], ResultT],
    current_overrides: Mapping[str, str] | None = None,
) -> ResultT | None:
    """Prompt for the inputs with which `row` was actually run, starting from `current_overrides`.

    Return the result of `handle_overrides` for the inputs that differ from `cells`, or None if cancelled.
    """
    requested_inputs = {
        column.name: cells[column.name] or ""
        for column in screen.study_app.settings.displayed_columns
        if column.role == "input"
    }
    return await screen.prompt_form(
        f"What was really run as row {row}",
        requested_inputs | dict(current_overrides or {}),
        lambda values: handle_overrides(get_changed_values(requested_inputs, values)),
    )


async def prompt_budget_change(screen: BaseScreen) -> None:
    """Prompt for a new budget, and save it."""
    study = screen.study
    budget, spent_count = await screen.run_in_executor(lambda: (study.settings.plan.budget, study.spent))
    suggested_budget = spent_count + SUGGESTED_BUDGET_INCREMENT if spent_count >= budget else budget
    fields = {f"Labels in all ({spent_count:,} are spent)": str(suggested_budget)}
    changes = await screen.prompt_form(
        "Budget", fields, lambda values: study.set(budget=parse_count(values[0]))
    )
    show_changes(screen, changes)


async def resolve_class_name_with_prompt(screen: BaseScreen, goal: Goal, text: str) -> str | None:
    """Return the existing or new class of `goal` that `text` means, or None if the user cancels.

    The user is prompted only if `text` is a new name that resembles existing classes.
    """
    if existing_class := find_class_by_name(goal, text):
        return existing_class
    matches = filter(None, [find_similar_class(goal, text), *filter_classes(goal, text)])
    similar_classes = list(dict.fromkeys(matches))[:MAX_NUMBERED_CHOICE_COUNT]
    if not similar_classes:
        return text
    classes_by_key = build_numbered_choices(similar_classes)
    choices = classes_by_key | {NEW_CLASS_KEY: f"A new class, {text}"}
    key = await screen.prompt_choice(f"{text} is no class yet. Which do you mean?", choices)
    if key == NEW_CLASS_KEY:
        return text
    return classes_by_key[key] if key else None


async def prompt_classes_change(screen: BaseScreen) -> None:
    """Prompt to add, rename or merge classes of the study's first goal."""
    goal = await screen.run_in_executor(lambda: screen.study.settings.goals[0])
    choices = {"a": "Add a class", "r": "Rename a class", "m": "Merge two classes"}
    class_list = ", ".join(goal.words) or "None yet."
    key = await screen.prompt_choice("Classes", choices, lambda width: format_paragraph(class_list, width))
    if key == "a":
        await _prompt_new_class(screen, goal)
    elif key:
        await _prompt_class_rename(screen, goal, is_merge=key == "m")


async def _prompt_new_class(screen: BaseScreen, goal: Goal) -> None:
    """Prompt for a class name, and add the class to the study unless `goal` already has it."""
    text = await screen.prompt_form(
        "A new class", {"Its name": ""}, lambda values: validate_class_name(goal, values[0])
    )
    if not text:
        return
    class_name = await resolve_class_name_with_prompt(screen, goal, text)
    if class_name in goal.words:
        screen.show_message(f"{class_name} is a class already.")
    elif class_name:
        show_changes(screen, await screen.run_in_executor(lambda: screen.study.set(classes=[class_name])))


async def _prompt_class_rename(screen: BaseScreen, goal: Goal, *, is_merge: bool) -> None:
    """Prompt for a class of `goal` and its new name, which must exist if and only if `is_merge` is set.

    `Study.set` merges whenever the new name exists, so an accidental merge or rename is rejected here.
    """

    def rename_class(values: list[str]) -> str:
        old_name, new_name = values
        if is_merge:
            # This raises unless `new_name` is an existing class.
            parse_outcome(goal, new_name)
        elif find_class_by_name(goal, new_name) not in (None, find_class_by_name(goal, old_name)):
            raise LabelerError(f"{new_name} is a class already; choose another name, or merge the two.")
        return screen.study.set(rename={old_name: new_name})

    title = "Merge" if is_merge else "Rename"
    new_name_prompt = "Into which? Every label follows." if is_merge else "Its new name"
    changes = await screen.prompt_form(title, {"Which class?": "", new_name_prompt: ""}, rename_class)
    show_changes(screen, changes)


def show_changes(screen: BaseScreen, changes: str | None) -> None:
    """Show `changes`, a description from `Study.set`, on `screen`. Do nothing if `changes` is empty."""
    if changes:
        screen.show_message(f"✓ Changed {changes}.")
