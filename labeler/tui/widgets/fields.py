"""The input fields for a question's outcomes, one for each goal."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import cast, override

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.events import Key
from textual.geometry import Size
from textual.message import Message
from textual.reactive import Reactive
from textual.widgets import Label

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.goal_text import describe_goal
from labeler.parsing.class_names import BINARY_CLASSES, validate_class_name
from labeler.parsing.outcomes import RATING_CATEGORIES, parse_outcome
from labeler.tui.study_app import StudyApp
from labeler.tui.widgets.basic import LineInput, ResponsiveText, render_plain_text
from labeler.tui.widgets.category_keys import (
    NEW_CLASS_KEY,
    assign_category_keys,
    filter_classes,
    find_class_by_name,
    with_displayed_class_order,
)
from labeler.tui.widgets.legend import ITEM_SEPARATOR, pack_legend_items, render_legend_item
from labeler.utils.formatting import format_stored_outcome, truncate_middle

MAX_GOAL_NAME_WIDTH = 18
MAX_LEGEND_HEIGHT = 3
# The filtered legend shows at most this many classes before the highlighted one.
MAX_PRECEDING_MATCH_COUNT = 8
HIGHLIGHT_MARKER = "▸"


class GoalField(LineInput):
    """The input for one goal's outcome. A category's shortcut key fills it and posts `Selected`."""

    # The width is fixed, so this reactive omits the screen layout that `Input` triggers on each keystroke.
    virtual_size = Reactive(Size(0, 0))

    class Selected(Message):
        """One of the goal's categories was selected with its shortcut key."""

    def __init__(self, goal: Goal) -> None:
        super().__init__(compact=True)
        self.goal = goal
        self.cursor_blink = False

    @property
    def study_app(self) -> StudyApp:
        return cast(StudyApp, self.app)

    def compose_row(self, name_label: Label) -> ComposeResult:
        """Yield a row with `name_label`, this field, and a hint about the valid values."""
        if self.goal.words == RATING_CATEGORIES:
            hint = "1 (worst) to 5 (best)"
        elif categories_by_key := assign_category_keys(self.goal):
            hint = ITEM_SEPARATOR.join(f"{key} {category}" for key, category in categories_by_key.items())
        else:
            hint = describe_goal(replace(self.goal, is_noisy=False))
        yield Horizontal(name_label, self, Label(render_plain_text(hint), classes="hint"))

    @override
    def check_consume_key(self, key: str, character: str | None) -> bool:
        """Return whether the field consumes `key`. `?` and a leading space go to the screen's bindings."""
        if key == "question_mark" or (key == "space" and not self.value):
            return False
        return super().check_consume_key(key, character)

    def get_category_for_key(self, key: str) -> str | None:
        """Return the category whose shortcut is `key` or its lower case, or None."""
        categories_by_key = assign_category_keys(self.goal)
        return categories_by_key.get(key) or categories_by_key.get(key.lower())

    def set_text(self, text: str) -> None:
        """Replace the value with `text`, and move the cursor to its end."""
        self.value = text
        self.cursor_position = len(text)

    def on_key(self, event: Key) -> None:
        """Handle a category's shortcut key. An auto-repeat posts `Selected` without changing the value."""
        if category := self.get_category_for_key(event.character or ""):
            event.stop().prevent_default()
            if not self.study_app.key_queue.is_auto_repeat:
                self.set_text(category)
            self.post_message(self.Selected())

    def parse_answer(self) -> str:
        """Return the field's text, or raise `LabelerError` if it is not a valid outcome of the goal."""
        parse_outcome(self.goal, self.value)
        return self.value


class ClassField(GoalField):
    """The input for a class, above a legend of the classes and their keys. Typing filters the legend."""

    def __init__(self, goal: Goal) -> None:
        super().__init__(goal)
        self.legend = ResponsiveText()
        self._assigned_text = ""
        """The latest argument of `set_text`. While the value equals it, `is_typing` is False."""
        self._selected_index: int | None = None
        """The index in `_matching_classes` that the arrow keys selected."""

    @override
    def compose_row(self, name_label: Label) -> ComposeResult:
        """Yield a row with `name_label` and this field, and then the legend."""
        yield Horizontal(name_label, self)
        yield self.legend

    @property
    def is_typing(self) -> bool:
        """Whether the field contains text that the user typed."""
        return self.value not in ("", self._assigned_text)

    @property
    def _typed_name(self) -> str:
        """The stripped value. A new class name also loses its `NEW_CLASS_KEY` prefix and repeated spaces."""
        if self.goal.allows_new_classes and not find_class_by_name(self.goal, self.value):
            return " ".join(self.value.removeprefix(NEW_CLASS_KEY).split())
        return self.value.strip()

    @property
    def _matching_classes(self) -> list[str]:
        return filter_classes(self.goal, self._typed_name)

    @property
    def _highlighted_index(self) -> int | None:
        """The index in `_matching_classes` of the class that Enter submits, if there is one.

        If new classes are allowed, `A` may be a new class and not a prefix of `AB`, so only an exact match
        is highlighted by default.
        """
        if self._selected_index is not None:
            return self._selected_index
        if not self.goal.allows_new_classes or find_class_by_name(self.goal, self._typed_name):
            return 0
        return None

    @override
    def get_category_for_key(self, key: str) -> str | None:
        """Return the class whose shortcut is `key`, or None. Shortcuts are off while a name is typed."""
        return None if self.is_typing else super().get_category_for_key(key)

    @override
    def set_text(self, text: str) -> None:
        self._assigned_text = text
        super().set_text(text)

    def on_mount(self) -> None:
        self.show_legend()

    def watch_value(self) -> None:
        """Reset the highlight and filter the legend when the value changes."""
        self._selected_index = None
        self.show_legend()

    def move_highlight(self, step: int) -> None:
        """Move the highlight by `step`, 1 or -1, through the matching classes, wrapping at the ends."""
        match_count = len(self._matching_classes)
        if not match_count:
            return
        current_index = self._highlighted_index
        if current_index is None:
            self._selected_index = 0 if step > 0 else match_count - 1
        else:
            self._selected_index = (current_index + step) % match_count
        self.show_legend()

    @override
    def parse_answer(self) -> str:
        """Return the highlighted class or else a new class name, or raise `LabelerError`."""
        matching_classes = self._matching_classes
        highlighted_index = self._highlighted_index
        if matching_classes and highlighted_index is not None:
            return matching_classes[highlighted_index]
        if self.goal.allows_new_classes:
            return validate_class_name(self.goal, self._typed_name)
        return super().parse_answer()

    def show_legend(self) -> None:
        """Render the legend again for the current goal and value."""
        self.legend.set_renderer(self._render_legend)

    def _render_legend(self, width: int) -> Text:
        """Return the legend, padded to its unfiltered height so that the field does not move."""
        unfiltered_lines = self._render_all_classes(width)
        height = len(unfiltered_lines)
        lines = self._render_matching_classes(width, height) if self.is_typing else unfiltered_lines
        padding = [Text()] * (height - len(lines))
        return Text("\n").join(lines + padding)

    def _render_all_classes(self, width: int) -> list[Text]:
        """Return the legend lines that list every class with its key."""
        if not self.goal.words:
            return [render_plain_text("Type a class's name.")]
        keys_by_class = {name: key for key, name in assign_category_keys(self.goal).items()}
        items = [render_legend_item(keys_by_class.get(name, ""), name) for name in self.goal.words]
        new_class_item = Text()
        if self.goal.allows_new_classes:
            new_class_item = render_legend_item(NEW_CLASS_KEY, "new class")
        return pack_legend_items(items, new_class_item, width, MAX_LEGEND_HEIGHT)

    def _render_matching_classes(self, width: int, height: int) -> list[Text]:
        """Return at most `height` legend lines that list the matching classes."""
        items = [render_legend_item("", name) for name in self._matching_classes]
        if not items:
            message = "Enter makes it a new class." if self.goal.allows_new_classes else "No class fits."
            return [render_plain_text(message, "italic")]
        index = self._highlighted_index
        arrow_hint = render_plain_text("↓ marks" if len(items) > 1 or index is None else "", "dim")
        if index is None:
            return pack_legend_items(items, arrow_hint, width, height)
        items[index] = render_plain_text(f"{HIGHLIGHT_MARKER}{items[index].plain}", "reverse bold")
        # Scroll only as far as is needed to keep the highlighted class visible.
        for start_index in range(max(index - MAX_PRECEDING_MATCH_COUNT, 0), index + 1):
            lines = pack_legend_items(items[start_index:], arrow_hint, width, height)
            if any(HIGHLIGHT_MARKER in line.plain for line in lines):
                return lines
        return [items[index]]


class GoalFieldList(VerticalScroll, can_focus=False, inherit_bindings=False):
    """A field for each goal, of which only those that the current question asks for are displayed."""

    def __init__(self) -> None:
        super().__init__()
        self._goals: tuple[Goal, ...] = ()
        self._fields: list[GoalField] = []
        self.active_fields: list[GoalField] = []

    @override
    def compose(self) -> ComposeResult:
        self._fields = [_get_field_type(goal)(goal) for goal in self._goals]
        names = [truncate_middle(goal.name, MAX_GOAL_NAME_WIDTH) for goal in self._goals]
        name_width = max(map(len, names), default=0)
        for name, field in zip(names, self._fields, strict=True):
            name_label = Label(render_plain_text(name.ljust(name_width)), classes="name")
            yield Vertical(*field.compose_row(name_label))

    @property
    def line_count(self) -> int:
        """The height that the active fields and their legends need."""
        if not self.active_fields:
            return 0
        legend_height = sum(
            field.legend.line_count for field in self.active_fields if isinstance(field, ClassField)
        )
        return max(len(self.active_fields) + legend_height, self.virtual_size.height)

    async def set_goals(self, goals: tuple[Goal, ...]) -> None:
        """Rebuild the fields if `goals` changed. A `ClassField` for the same goal is updated in place."""
        previous_goals = self._goals
        self._goals = goals
        first_field = self._fields[0] if self._fields else None
        if (
            isinstance(first_field, ClassField)
            and goals
            and goals[0].name == previous_goals[0].name
            and _get_field_type(goals[0]) is ClassField
        ):
            first_field.goal = with_displayed_class_order(goals[0], first_field.goal)
            first_field.show_legend()
        elif goals != previous_goals:
            await self.recompose()

    def show_fields(self, goal_names: tuple[str, ...], *, preserve_values: bool) -> None:
        """Display only the fields for `goal_names`, and clear all fields unless `preserve_values` is set."""
        self.active_fields = [field for field in self._fields if field.goal.name in goal_names]
        for field, container in zip(self._fields, self.children, strict=True):
            container.display = field in self.active_fields
            if not preserve_values:
                field.set_text("")
        if not preserve_values or self.screen.focused not in self.active_fields:
            self.screen.set_focus(next(iter(self.active_fields), None))

    def fill_outcomes(self, outcomes: Mapping[str, float | str]) -> None:
        """Set each active field to its goal's value in `outcomes`."""
        for field in self.active_fields:
            field.set_text(format_stored_outcome(outcomes[field.goal.name]))

    def parse_answers(self) -> dict[str, str]:
        """Return the answers in the non-empty active fields, by goal name.

        The first invalid field gets the focus, and its `LabelerError` is raised.
        """
        answers = {}
        for field in self.active_fields:
            try:
                if field.value.strip():
                    answers[field.goal.name] = field.parse_answer()
            except LabelerError:
                self.screen.set_focus(field)
                field.select_all()
                raise
        return answers

    def focus_next_empty_field(self) -> GoalField | None:
        """Focus and return the next empty field, wrapping around, or return None if all are filled."""
        start_index = 0
        with suppress(ValueError):
            start_index = self.active_fields.index(self.screen.focused) + 1  # type: ignore[arg-type]
        for field in self.active_fields[start_index:] + self.active_fields[:start_index]:
            if not field.value.strip():
                self.screen.set_focus(field)
                return field
        return None


def _get_field_type(goal: Goal) -> type[GoalField]:
    """Return `ClassField` if `goal` has classes other than a fixed yes and no, and otherwise `GoalField`."""
    if goal.is_nominal and (goal.allows_new_classes or goal.words != BINARY_CLASSES):
        return ClassField
    return GoalField
