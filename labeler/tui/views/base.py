"""The base class of the views, with their tab bar and their row dialog."""

from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, override

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable, Footer

from labeler.presentation.rows import (
    STATE_DISPLAY_NAMES,
    format_cell,
    format_cell_lines,
    format_result_outcomes,
)
from labeler.study.records import Question, RowResult
from labeler.tui.base_screen import BaseScreen, run_in_worker
from labeler.tui.forms.study_dialogs import prompt_and_save_note
from labeler.tui.widgets.basic import MessageLine, ResponsiveText
from labeler.tui.widgets.result_table import ResultTable
from labeler.utils.text_layout import format_paragraph, wrap_preserving_lines

if TYPE_CHECKING:
    from labeler.explanation import Advice

VIEW_BINDINGS = [
    Binding(key, f"open_view('{name}')", name, show=name == "History", priority=True, tooltip=tooltip)
    for key, name, tooltip in (
        ("f2", "History", "Every answer, to fix, void or annotate"),
        ("f3", "Tree", "Explore the tree and the rows in its leaves"),
        ("f4", "Find", "Find any row, to read it or to label it"),
        ("f5", "Best", "The best rows, and those that nothing beats"),
        ("f5", "Review", "The least sure predictions, a random check, and the classes"),
        ("f6", "Plots", "Progress, and the trade-off between two goals"),
        ("f7", "Groups", "The kinds of rows that there are, on a map"),
        ("f8", "Settings", "Change the budget, goals, classes, search words and more"),
        ("f9", "Effects", "How much each input matters, and what was never tried"),
        ("f10", "Agreement", "How far the authors agree; settle a disputed row"),
    )
]


class BaseView(BaseScreen):
    """A screen whose result is the number of a row to label, the name of the next view, or None."""

    view_name: ClassVar[str]
    """The view's name in `VIEW_BINDINGS`."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Back", priority=True, tooltip="Back to the question"),
        *(replace(binding, show=False) for binding in VIEW_BINDINGS),
    ]

    @override
    def compose(self) -> ComposeResult:
        tab_bar = ResponsiveText("banner")
        yield tab_bar
        tab_bar.set_renderer(self._render_tab_bar)
        yield from self.compose_body()
        yield MessageLine("message")
        yield Footer(compact=True, show_command_palette=False)

    def _render_tab_bar(self, width: int) -> Text:
        """Return the tabs that fit in `width`. Tabs are dropped from the end, except for the active one."""
        tabs = [
            Text.assemble(
                (binding.key.upper(), "dim"),
                f" {binding.description}",
                style="reverse bold" if binding.description == self.view_name else "",
            )
            for binding in VIEW_BINDINGS
            if self.check_action("open_view", (binding.description,))
        ]
        while len(tabs) > 1 and len(Text(" ").join(tabs)) > width:
            is_last_tab_active = bool(tabs[-1].style)
            del tabs[-2 if is_last_tab_active else -1]
        spaced_tabs = Text("  ").join(tabs)
        return spaced_tabs if len(spaced_tabs) <= width else Text(" ").join(tabs)

    def compose_body(self) -> ComposeResult:
        """Yield the widgets between the tab bar and the message line."""
        raise NotImplementedError

    async def load_content(self) -> None:
        """Fill the view from the study's current state."""
        raise NotImplementedError

    @run_in_worker
    async def on_mount(self) -> None:
        """Load the view's content."""
        await self.load_content()

    def action_open_view(self, view_name: str) -> None:
        """Switch to the view `view_name`, or return to the question if that view is already open."""
        self.dismiss(None if view_name == self.view_name else view_name)

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        """Open the row that was selected in a `ResultTable`."""
        if isinstance(event.data_table, ResultTable):
            self.show_row_dialog(event.data_table.row_numbers[event.cursor_row])

    @run_in_worker
    async def show_row_dialog(self, row: int) -> None:
        """Show the details of `row` in a dialog that offers to label it or to add a note."""
        study = self.study

        def load_row() -> tuple[RowResult, Advice | None, Question]:
            question = study.build_question_for_row(row)
            # The row's path through the tree is a prediction, so it is hidden until the row is answered.
            is_awaiting_answer = question.second_opinion or study.result(row).state == "open"
            should_hide_advice = is_awaiting_answer and not study.settings.aim.has_winner
            return study.result(row), None if should_hide_advice else study.tree().advise(row), question

        result, advice, question = await self.run_in_executor(load_row)
        has_winner = self.study_app.settings.aim.has_winner
        advice_heading = "What would make this row better?\n" if has_winner else ""

        def render_body(width: int) -> str:
            advice_text = f"\n\n{advice_heading}{advice.text(width)}" if advice else ""
            return format_row_details(result, width) + advice_text

        title_parts = [f"Row {result.row}", STATE_DISPLAY_NAMES[result.state], result.group]
        choices = {"l": _describe_label_choice(question, result), "a": "Add a note"}
        key = await self.prompt_choice(" · ".join(filter(None, title_parts)), choices, render_body)
        if key == "l":
            self.dismiss(result.row)
        elif key == "a":
            await prompt_and_save_note(self, result.row)


def _describe_label_choice(question: Question, result: RowResult) -> str:
    """Return the text of the choice that opens `question`, for a row in the state of `result`."""
    if question.other:
        return "Set it against the best row"
    if question.second_opinion:
        return "Give a second opinion"
    if result.state == "labelled":
        return "Measure it again, as a replicate"
    if result.state == "partial":
        return "Give the rest of its outcomes"
    return "Label this row"


def format_row_details(result: RowResult, width: int) -> str:
    """Return the short inputs, outcomes, notes and long inputs of `result`, wrapped to `width`."""
    long_texts = {
        name: text for name, text in result.written.items() if text and ("\n" in text or len(text) > width)
    }
    short_inputs = ", ".join(
        f"{name} = {format_cell(text)}" for name, text in result.written.items() if name not in long_texts
    )
    paragraphs = [short_inputs, format_result_outcomes(result), *(f"Note: {note}" for note in result.notes)]
    lines = [format_paragraph(paragraph, width) for paragraph in paragraphs if paragraph]
    for name, text in long_texts.items():
        lines += wrap_preserving_lines("\n".join(format_cell_lines(name, [text])), width)
    return "\n".join(lines)
