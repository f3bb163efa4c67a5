"""The labelling screen's answer actions. An answer is committed before the next question is shown."""

from collections.abc import Callable

from labeler.errors import AlreadyAnsweredError, LabelerError
from labeler.presentation.entries import format_save_confirmation
from labeler.presentation.rows import format_question
from labeler.study.records import HistoryEntry, Question
from labeler.tui.base_screen import run_in_worker
from labeler.tui.forms import study_dialogs
from labeler.tui.question_state import QuestionState
from labeler.tui.screens.dashboard_screen import DashboardScreen
from labeler.utils.formatting import format_stored_outcomes
from labeler.utils.text_layout import wrap_preserving_lines

# A save that takes longer than this shows a message.
SAVING_MESSAGE_DELAY_SECONDS = 0.5


class AnswerScreen(DashboardScreen):
    """Adds the actions that save, skip and undo answers to `DashboardScreen`."""

    def __init__(self) -> None:
        super().__init__()
        self._selected_row: int | None = None
        """A row that the user chose to label in place of the strategy's question."""
        self._was_single_key_answer = False
        """Whether the latest change to the study was an answer given with one key press."""

    @run_in_worker
    async def load_next_question(self) -> None:
        """Show the question for the selected row if there is one, and otherwise the study's next question."""
        try:
            state = await self.run_in_executor(
                lambda: QuestionState.from_study(self.study, self._selected_row)
            )
            await self.show_question_state(state)
        finally:
            self.study_app.key_queue.enable_input()

    async def _save_and_advance(self, write_entry: Callable[[], HistoryEntry], answer_text: str = "") -> None:
        """Call `write_entry` in the study thread, confirm the save, and show the next question.

        `answer_text` is reported on exit if the save does not complete.
        """
        app = self.study_app

        def save_entry() -> tuple[HistoryEntry, QuestionState]:
            entry_and_state = self.study.record_and_advance(
                write_entry, lambda: QuestionState.from_study(self.study, None)
            )
            app.unsaved_answer = ""
            app.unsubmitted_answer = ""
            return entry_and_state

        app.unsaved_answer = answer_text
        self._was_single_key_answer = False
        self.cancel_overview_refresh()
        self.throttle.record_answer()
        message_timer = self.set_timer(SAVING_MESSAGE_DELAY_SECONDS, lambda: self.show_message("Saving…"))
        try:
            entry, next_state = await self.run_in_executor(save_entry)
        finally:
            message_timer.stop()
        self._selected_row = None
        self.show_message(f"✓ {format_save_confirmation(entry, next_state.settings.goals)}")
        await self.show_question_state(next_state, reset_fields=True)

    async def _detect_and_undo_auto_repeat(self) -> bool:
        """Return whether the current key is an auto-repeat, and undo an answer that the first repeat saved.

        The first repeat of a held key looks like a second press, and only the next repeat identifies it.
        """
        key_queue = self.study_app.key_queue
        if key_queue.was_previous_auto_repeat and self._was_single_key_answer:
            await self._save_and_advance(self.study.undo)
            self.show_message("The key was held down, so its repeat was taken back.")
        return key_queue.is_auto_repeat

    @run_in_worker
    async def action_submit_answer(self, *, allow_partial: bool = False) -> None:
        """Submit the values in the fields. See `_submit_fields`."""
        await self._submit_fields(allow_partial=allow_partial)

    async def _submit_fields(self, *, allow_partial: bool = False) -> None:
        """Validate and save the values in the fields.

        Unless `allow_partial` is set, an empty field gets the focus and nothing is saved.
        """
        question = self.question
        assert question is not None
        initial_focus = self.focused
        try:
            outcomes = self.fields.parse_answers()
        except LabelerError as error:
            self.hint_line.show_message(str(error), is_error=True)
            return
        if not outcomes or (not allow_partial and self.fields.focus_next_empty_field()):
            needs_hint = not outcomes or self.focused is initial_focus
            hint = "Type a value, or press ctrl+o for another answer." if needs_hint else ""
            self.hint_line.show_message(hint)
            return
        goal = self.study_app.settings.goals[0]
        if goal.allows_new_classes:
            class_name = await study_dialogs.resolve_class_name_with_prompt(self, goal, outcomes[goal.name])
            if not class_name:
                return
            outcomes = {goal.name: class_name}
        await self._save_outcomes(question, outcomes)

    async def _save_outcomes(self, question: Question, outcomes: dict[str, str]) -> None:
        """Save `outcomes` for `question`, and offer a replicate if the row is already labelled."""
        answer_text = f"row {question.row}, {format_stored_outcomes(outcomes)}"

        def write_label(*, is_replicate: bool = question.again) -> HistoryEntry:
            return self.study.tell(question.row, outcomes, inputs=self.actual_inputs, again=is_replicate)

        try:
            await self._save_and_advance(write_label, answer_text)
        except AlreadyAnsweredError:
            if self.actual_inputs:
                choices = {"r": "Add this as a replicate"}
                if await self.prompt_choice("What you ran has its answer already", choices):
                    await self._save_and_advance(lambda: write_label(is_replicate=True), answer_text)
                return
            self._selected_row = question.row
            state = await self.run_in_executor(lambda: QuestionState.from_study(self.study, question.row))
            await self.show_question_state(state)
            self.show_message(
                "Somebody answered this row meanwhile. Enter adds yours as a replicate; Esc drops it.",
                is_error=True,
            )

    def on_input_changed(self) -> None:
        """Remember the typed values, so that the exit message can report them if they are not submitted."""
        outcomes = {field.goal.name: field.value for field in self.fields.active_fields if field.value}
        outcome_text = format_stored_outcomes(outcomes)
        if outcome_text and self.question:
            self.study_app.unsubmitted_answer = f"row {self.question.row}, {outcome_text}"
        else:
            self.study_app.unsubmitted_answer = ""

    @run_in_worker
    async def on_goal_field_selected(self) -> None:
        """Submit the fields after a category key was pressed, unless the key is an auto-repeat."""
        previous_state = self.question_state
        if not self.study_app.key_queue.is_auto_repeat:
            self._was_single_key_answer = False
        if await self._detect_and_undo_auto_repeat():
            return
        await self._submit_fields()
        state = self.question_state
        self._was_single_key_answer = bool(
            previous_state and state and state.spent_count > previous_state.spent_count
        )

    @run_in_worker
    async def action_reveal_outcomes(self) -> None:
        """Fill the fields with the table's hidden outcomes, in a practice study."""
        if question := self.question:
            outcomes = await self.run_in_executor(lambda: self.study.reveal(question.row))
            self.fields.fill_outcomes(outcomes)

    @run_in_worker
    async def action_record_comparison(self, preference: str) -> None:
        """Save `preference` for the current pair: `left`, `right`, `tie` or `unsure`."""
        question = self.question
        if not question or not question.other or await self._detect_and_undo_auto_repeat():
            return
        better_row = question.other if preference == "right" else question.row
        worse_row = question.row if preference == "right" else question.other
        is_tie = preference == "tie"
        is_unsure = preference == "unsure"
        await self._save_and_advance(
            lambda: self.study.prefer(better_row, worse_row, tie=is_tie, unsure=is_unsure)
        )
        self._was_single_key_answer = True

    @run_in_worker
    async def action_undo_answer(self) -> None:
        """Undo the author's last answer."""
        await self._save_and_advance(self.study.undo)

    @run_in_worker
    async def action_skip_question(self) -> None:
        """Postpone the current row, or record the current pair as `unsure`."""
        question = self.question
        if question and question.other:
            self.action_record_comparison("unsure")
        elif question:
            await self._save_and_advance(lambda: self.study.skip(question.row))

    @run_in_worker
    async def action_show_other_answers(self) -> None:
        """Offer the less common responses to the question, and apply the selected one."""
        question = self.question
        assert question is not None
        study = self.study
        row = question.row
        writers_by_key: dict[str, Callable[[], HistoryEntry]] = {
            "l": lambda: study.skip(row),
            "n": lambda: study.skip(row, never=True),
            "w": lambda: study.tell(row, inputs=self.actual_inputs, failed=True),
            "c": lambda: study.tell(row, inputs=self.actual_inputs, infeasible=True, again=question.again),
            "1": lambda: study.skip(row, never=True),
            "2": lambda: study.skip(question.other or row, never=True),
        }
        choices = self._build_other_answer_choices(question) | {"a": "Add a note", "v": "View every column"}
        key = await self.prompt_choice(f"Row {row}", choices)
        if key in writers_by_key:
            await self._save_and_advance(writers_by_key[key])
        elif key == "p":
            self.action_submit_answer(allow_partial=True)
        elif key == "r":
            actual_inputs = await study_dialogs.prompt_actual_inputs(
                self, row, question.written, dict, self.actual_inputs
            )
            if actual_inputs is not None:
                self.actual_inputs = actual_inputs
            self.load_next_question()
        elif key == "a":
            await study_dialogs.prompt_and_save_note(self, row)
        elif key == "v":
            question_text = await self.run_in_executor(lambda: format_question(study, question))
            await self.prompt_choice(
                f"Row {row}", {}, lambda width: "\n".join(wrap_preserving_lines(question_text, width))
            )

    def _build_other_answer_choices(self, question: Question) -> dict[str, str]:
        """Return the descriptions of the alternative answers that apply to `question`, by key."""
        if question.other:
            return {
                "1": f"Never show row {question.row} again",
                "2": f"Never show row {question.other} again",
            }
        choices = {
            "l": "Later: ask me again after other rows",
            "n": "Never ask about this row",
            "w": "The run went wrong: free, and the row can come again",
            "c": "This row cannot work: costs a label, and steers the search away",
        }
        if len(question.goals) > 1:
            choices["p"] = "Save the values that I have typed; the rest comes later"
        if study_dialogs.can_override_inputs(self.study_app.settings):
            choices["r"] = "I really ran it with other inputs, such as 108 for 105"
        return choices
