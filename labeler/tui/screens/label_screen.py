"""The labelling screen's key bindings, navigation and polling."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, override

from textual.binding import Binding, BindingType

from labeler.errors import StorageError
from labeler.tui.base_screen import run_in_worker
from labeler.tui.dialogs import MAX_NUMBERED_CHOICE_COUNT, build_numbered_choices
from labeler.tui.forms import study_dialogs
from labeler.tui.forms.settings_dialogs import prompt_settings_change
from labeler.tui.links import open_link
from labeler.tui.overview import LabelSummary
from labeler.tui.question_state import QuestionState
from labeler.tui.screens.answer_screen import AnswerScreen
from labeler.tui.views import VIEW_BINDINGS, create_view
from labeler.tui.widgets.fields import ClassField
from labeler.utils.text_layout import wrap_preserving_lines

POLL_INTERVAL_SECONDS = 3


def _create_priority_binding(
    keys: str, action: str, description: str, tooltip: str, *, show: bool = False
) -> Binding:
    """Return a priority binding, which works while a field has the focus."""
    return Binding(keys, action, description, show=show, priority=True, tooltip=tooltip)


class LabelScreen(AnswerScreen):
    """The main screen, which shows one question at a time and opens the views."""

    HELP_TEXT = (
        "Measure or judge the row, and give the answer. It is saved at once, so you can quit at any "
        "time and come back to the same question. The tree learns from your answers alone."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _create_priority_binding(
            "enter", "submit_answer", "Save", "Save the answer, or go on to the next field"
        ),
        _create_priority_binding(
            "space", "reveal_outcomes", "Fill in", "Fill in the outcome that the table holds", show=True
        ),
        _create_priority_binding("left,l", "record_comparison('left')", "Left", "The left row is better"),
        _create_priority_binding("right,r", "record_comparison('right')", "Right", "The right row is better"),
        _create_priority_binding("t,equals_sign", "record_comparison('tie')", "Tie", "They are equally good"),
        _create_priority_binding(
            "c", "record_comparison('unsure')", "Cannot tell", "You cannot tell; it costs nothing"
        ),
        _create_priority_binding("b", "change_budget", "Raise budget", "Raise the budget", show=True),
        _create_priority_binding("ctrl+z", "undo_answer", "Undo", "Take back your last answer", show=True),
        _create_priority_binding(
            "ctrl+s", "skip_question", "Skip", "Put this row off until later; it costs nothing", show=True
        ),
        _create_priority_binding(
            "ctrl+o",
            "show_other_answers",
            "Other",
            "Never, went wrong, cannot work, a note, a part of the answer",
            show=True,
        ),
        _create_priority_binding("ctrl+l", "open_link", "Link", "Open the row's link or image", show=True),
        _create_priority_binding(
            "ctrl+g", "show_instructions", "Guide", "Read the study's instructions", show=True
        ),
        _create_priority_binding(
            "escape",
            "clear_selected_row",
            "Back",
            "Leave the row that you chose, and go back to the question",
        ),
        *VIEW_BINDINGS,
        _create_priority_binding("pageup", "scroll_page(-1)", "Scroll up", "Scroll the row, then the tree"),
        _create_priority_binding(
            "pagedown", "scroll_page(1)", "Scroll down", "Scroll the row, then the tree"
        ),
        _create_priority_binding("question_mark", "help", "Help", "Show this help"),
        Binding("up", "move_cursor(-1)", show=False, priority=True),
        Binding("down", "move_cursor(1)", show=False, priority=True),
    ]

    _is_polling = False

    def on_mount(self) -> None:
        """Load the first question, and start polling the study."""
        self.load_next_question()
        self.set_interval(POLL_INTERVAL_SECONDS, self._poll_study)

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether `action` applies to the current question."""
        if action == "clear_selected_row":
            return self._selected_row is not None
        if self.question_state is None:
            return action in ("help", "undo_answer")
        return self.question_state.action_availability.get(action, super().check_action(action, parameters))

    @run_in_worker
    async def _poll_study(self) -> None:
        """Check for other authors' changes, unless a poll or a save is pending or the screen is covered."""
        if not self.is_active or self._is_polling or self.study_app.unsaved_answer:
            return
        self._is_polling = True
        try:
            with suppress(StorageError):
                await self._show_external_changes()
        finally:
            self._is_polling = False

    async def _show_external_changes(self) -> None:
        """Show a question that has become available, or refresh the overview if the labels have changed."""
        initial_state = self.question_state
        if self.question is None:
            latest_state = await self.run_in_executor(
                lambda: QuestionState.from_study(self.study, None), block_keys=False
            )
            if latest_state != initial_state and self.question_state is initial_state:
                await self.show_question_state(latest_state)
                return
        latest_summary = await self.run_in_executor(
            lambda: LabelSummary.from_study(self.study), block_keys=False
        )
        if latest_summary != self.label_summary and self.question_state is initial_state:
            self.refresh_overview()

    def action_move_cursor(self, direction: int) -> None:
        """Move down if `direction` is 1, and up if it is -1.

        While a class name is typed, this moves the legend's highlight. Otherwise it moves the focus if there
        are several active fields, and scrolls the card if not.
        """
        if isinstance(self.focused, ClassField) and self.focused.is_typing:
            self.focused.move_highlight(direction)
        elif len(self.fields.active_fields) <= 1:
            self.card_pager.scroll_lines(direction)
        elif direction > 0:
            self.focus_next()
        else:
            self.focus_previous()

    @run_in_worker
    async def action_open_link(self) -> None:
        """Open the row's link, prompting for a choice if it has several."""
        if self.study_app.key_queue.is_auto_repeat:
            return
        links = self.question_state.links if self.question_state else []
        links_by_key = build_numbered_choices(links[:MAX_NUMBERED_CHOICE_COUNT])
        key = "1" if len(links_by_key) == 1 else await self.prompt_choice("Open", links_by_key)
        if key:
            study_directory = self.study.path.parent if isinstance(self.study.path, Path) else Path()
            await asyncio.to_thread(open_link, links_by_key[key], study_directory)
            self.show_message(f"Opened {links_by_key[key]}")

    @run_in_worker
    async def action_show_instructions(self) -> None:
        """Show the study's instructions in a dialog."""
        instructions = self.study_app.settings.plan.instructions
        await self.prompt_choice(
            "Instructions", {}, lambda width: "\n".join(wrap_preserving_lines(instructions, width))
        )

    def action_clear_selected_row(self) -> None:
        """Discard the selected row and any unsaved answer, and return to the strategy's question."""
        self._selected_row = None
        self.study_app.unsaved_answer = ""
        self.load_next_question()

    @run_in_worker
    async def action_change_budget(self) -> None:
        """Prompt for a new budget, and load the next question."""
        await study_dialogs.prompt_budget_change(self)
        self.load_next_question()

    @run_in_worker
    async def action_open_view(self, view_name: str) -> None:
        """Open the view `view_name` and any that the user switches to, and then reload the question."""
        # A view's result is the name of the next view, the number of a row to label, or None.
        view_result: int | str | None = view_name
        while isinstance(view_result, str):
            if view_result == "Settings":
                await prompt_settings_change(self)
                view_result = None
            else:
                view_result = await self.app.push_screen_wait(create_view(view_result))
        if view_result:
            self._selected_row = view_result
            self.show_message("Your own choice of row. Esc goes back to the question.")
        self.load_next_question()
