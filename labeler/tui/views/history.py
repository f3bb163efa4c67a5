"""The view of the study's history, where entries are corrected, voided and annotated."""

from typing import ClassVar, override

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable

from labeler.errors import LabelerError
from labeler.presentation.entries import (
    describe_hidden_labels,
    format_entry,
    format_local_time,
    format_save_confirmation,
)
from labeler.study.records import HistoryEntry
from labeler.tui.base_screen import run_in_worker
from labeler.tui.forms.study_dialogs import (
    can_override_inputs,
    get_changed_values,
    prompt_actual_inputs,
    prompt_and_save_note,
    resolve_class_name_with_prompt,
)
from labeler.tui.views.base import BaseView
from labeler.tui.widgets.basic import TextTable, render_plain_text
from labeler.utils.formatting import format_stored_outcome, truncate_middle
from labeler.utils.text_layout import wrap_preserving_lines

MAX_ENTRY_COUNT = 2000
MAX_DIAGNOSTIC_WIDTH = 40


class HistoryView(BaseView):
    """Lists the latest history entries, newest first."""

    view_name = "History"
    HELP_TEXT = (
        "Everything that was answered, newest first. A correction is one more line, so the old value stays."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "correct_entry", "Fix", tooltip="Correct this label, or give its missing outcomes"),
        Binding("v", "void_entry", "Void", tooltip="Set this label aside, and get its cost back"),
        Binding("n", "add_note", "Note", tooltip="Add a note to this row"),
        Binding(
            "a",
            "open_view('Agreement')",
            "Agreement",
            tooltip="How far the authors agree; settle a disputed row",
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = TextTable()
        self._entries: list[HistoryEntry] = []

    @override
    def compose_body(self) -> ComposeResult:
        yield self._table

    @override
    async def load_content(self) -> None:
        entries = await self.run_in_executor(lambda: self.study.history(MAX_ENTRY_COUNT))
        self._entries = entries[::-1]
        table_rows = [_render_entry_cells(entry) for entry in self._entries]
        self._table.set_rows(["entry", "what", "who", "when"], table_rows)
        self._table.move_cursor(row=0)
        if not self._entries:
            status = await self.run_in_executor(self.study.status)
            self.show_message(describe_hidden_labels(status) or "Nothing has been answered yet.")
        elif len(self._entries) == MAX_ENTRY_COUNT:
            self.show_message(f"These are the last {MAX_ENTRY_COUNT:,}; `labeler history` lists them all.")

    def _get_selected_entry_and_row(self) -> tuple[HistoryEntry, int]:
        """Return the highlighted entry and `entry.row`. Raise `LabelerError` if either is missing."""
        entry = self._entries[self._table.cursor_row] if self._entries else None
        if entry is None or entry.row is None:
            raise LabelerError("The selected entry does not refer to a row; move to an answer.")
        return entry, entry.row

    async def _reload_and_show_confirmation(self, entry: HistoryEntry | None) -> None:
        """Reload the history and show that `entry` was saved. Do nothing if `entry` is None."""
        if entry:
            await self.load_content()
            self.show_message(f"✓ {format_save_confirmation(entry)}")

    @run_in_worker
    async def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        """Offer the actions for the selected entry, below its diagnostic output if it has any."""
        entry, row = self._get_selected_entry_and_row()
        choices = {
            "f": "Fix it",
            "v": "Void it: the label no longer counts",
            "n": "Add a note",
            "r": "See the row",
        }
        if entry.outcomes and can_override_inputs(self.study_app.settings):
            choices["i"] = "It was really run with other inputs"

        def render_diagnostic(width: int) -> str:
            return "\n".join(wrap_preserving_lines(entry.diagnostic, width))

        render_body = render_diagnostic if entry.diagnostic else None
        match await self.prompt_choice(format_entry(entry), choices, render_body):
            case "f":
                self.action_correct_entry()
            case "v":
                self.action_void_entry()
            case "n":
                self.action_add_note()
            case "r":
                self.show_row_dialog(row)
            case "i":
                self._prompt_input_correction()

    @run_in_worker
    async def action_correct_entry(self) -> None:
        """Prompt for a correction of the highlighted label or comparison."""
        entry, row = self._get_selected_entry_and_row()
        if entry.other:
            await self._prompt_comparison_correction(entry.number, row, entry.other)
        else:
            await self._prompt_label_correction(entry.number, row)

    async def _prompt_label_correction(self, entry_number: int, row: int) -> None:
        """Prompt for the outcomes of the label `entry_number` of `row`, and save those that changed."""
        study = self.study
        outcomes, goals, known_outcomes = await self.run_in_executor(
            lambda: (
                study.get_label_outcomes(entry_number),
                study.settings.goals,
                study.get_known_outcomes(row),
            )
        )
        # The outcomes that the user entered come before those that the table supplied.
        goal_names = sorted((goal.name for goal in goals), key=lambda name: name in known_outcomes)
        fields = {name: format_stored_outcome(outcomes.get(name, "")) for name in goal_names}
        title = f"Fix row {row}"

        def save_correction(values: list[str]) -> HistoryEntry | None:
            changes = get_changed_values(fields, values)
            return study.tell(row, changes, fix=True, entry=entry_number) if changes else None

        if not goals[0].allows_new_classes:
            await self._reload_and_show_confirmation(await self.prompt_form(title, fields, save_correction))
            return
        text = await self.prompt_form(title, fields, lambda values: values[0])
        if not text:
            return
        class_name = await resolve_class_name_with_prompt(self, goals[0], text)
        if class_name:
            await self._reload_and_show_confirmation(
                await self.run_in_executor(lambda: save_correction([class_name]))
            )

    @run_in_worker
    async def _prompt_input_correction(self) -> None:
        """Prompt for the inputs with which the highlighted label was actually run, and save them."""
        entry, row = self._get_selected_entry_and_row()

        def save_inputs(inputs: dict[str, str]) -> HistoryEntry | None:
            return self.study.tell(row, inputs=inputs, fix=True, entry=entry.number) if inputs else None

        result = await self.run_in_executor(lambda: self.study.result(row))
        await self._reload_and_show_confirmation(
            await prompt_actual_inputs(self, row, result.written, save_inputs)
        )

    async def _prompt_comparison_correction(self, entry_number: int, row: int, other_row: int) -> None:
        """Prompt for the better of `row` and `other_row`, and correct the comparison `entry_number`."""
        choices = {
            "1": f"Row {row} is better",
            "2": f"Row {other_row} is better",
            "t": "They are equally good",
        }
        key = await self.prompt_choice("Fix the comparison", choices)
        if not key:
            return
        better_row = other_row if key == "2" else row
        worse_row = row if key == "2" else other_row
        correction = await self.run_in_executor(
            lambda: self.study.prefer(better_row, worse_row, tie=key == "t", fix=True, entry=entry_number)
        )
        await self._reload_and_show_confirmation(correction)

    @run_in_worker
    async def action_void_entry(self) -> None:
        """Prompt for a reason, and void the highlighted label."""
        entry, row = self._get_selected_entry_and_row()
        # This raises before the form opens if the entry cannot be corrected.
        await self.run_in_executor(lambda: self.study.get_label_outcomes(entry.number))
        void_entry = await self.prompt_form(
            f"Void {format_entry(entry)}",
            {"Why? You may leave this empty.": ""},
            lambda values: self.study.void(row, entry=entry.number, note=values[0]),
        )
        await self._reload_and_show_confirmation(void_entry)

    @run_in_worker
    async def action_add_note(self) -> None:
        """Prompt for a note on the highlighted entry's row."""
        _, row = self._get_selected_entry_and_row()
        await prompt_and_save_note(self, row)
        await self.load_content()


def _render_entry_cells(entry: HistoryEntry) -> list[Text]:
    """Return the table cells for `entry`, dimmed if it has a status such as `undone`."""
    description = format_entry(entry)
    if entry.note:
        description += f' "{entry.note}"'
    if entry.diagnostic:
        description += f" ({truncate_middle(entry.diagnostic, MAX_DIAGNOSTIC_WIDTH)})"
    style = "dim" if entry.status else ""
    texts = (str(entry.number), description, entry.author, format_local_time(entry))
    return [render_plain_text(text, style) for text in texts]
