"""The view of the agreement between authors, where disputed rows are settled."""

from typing import ClassVar, override

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import DataTable

from labeler.presentation.entries import format_save_confirmation
from labeler.presentation.opinions import NO_OPINIONS_MESSAGE, describe_goal_agreement
from labeler.presentation.rows import format_disagreement, format_prediction
from labeler.study.records import HistoryEntry, RowResult
from labeler.tui.base_screen import run_in_worker
from labeler.tui.dialogs import MAX_NUMBERED_CHOICE_COUNT, build_numbered_choices
from labeler.tui.forms.study_dialogs import resolve_class_name_with_prompt
from labeler.tui.views.base import BaseView, format_row_details
from labeler.tui.widgets.basic import ResponsiveText
from labeler.tui.widgets.result_table import ResultTable
from labeler.utils.formatting import format_count, format_stored_outcomes
from labeler.utils.text_layout import format_paragraph

MAX_ROW_COUNT = 500


class AgreementView(BaseView):
    """Lists the rows on which authors disagree, and then the labels that the model finds least likely."""

    view_name = "Agreement"
    HELP_TEXT = (
        "The rows on which the authors differ, ties first, and then the labels that the model most doubts. "
        "A tie is no label until it is settled. Anyone can settle a row; the history keeps every side."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter", "settle_row", "Settle or open", priority=True, tooltip="Read this row, and settle it"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._results: list[RowResult] = []

    @override
    def compose_body(self) -> ComposeResult:
        yield ResponsiveText("figures")
        yield ResultTable()

    @override
    async def load_content(self) -> None:
        agreement = await self.run_in_executor(self.study.agreement)
        paragraphs = [describe_goal_agreement(goal) for goal in agreement.goals] or [NO_OPINIONS_MESSAGE]
        self.query_one("#figures", ResponsiveText).set_renderer(
            lambda width: "\n".join(format_paragraph(paragraph, width) for paragraph in paragraphs)
        )
        disputed_results = agreement.disputed[:MAX_ROW_COUNT]
        self._results = [*disputed_results, *(prediction.result for prediction in agreement.doubted)]
        answer_texts = [
            *(format_disagreement(result) for result in disputed_results),
            *(f"model: {format_prediction(prediction)}" for prediction in agreement.doubted),
        ]
        self.query_one(ResultTable).show_results(
            self._results, show_states=True, extra_columns={"answers": answer_texts}
        )
        tie_count = sum(result.state == "disputed" for result in agreement.disputed)
        self.show_message(
            f"The authors differ on {format_count(len(agreement.disputed), 'row')}; {tie_count:,} to settle."
        )

    @run_in_worker
    async def action_settle_row(self) -> None:
        """Prompt to settle the highlighted row, or open it if its authors do not disagree."""
        if not self._results:
            return
        result = self._results[self.query_one(DataTable).cursor_row]
        if not format_disagreement(result):
            self.show_row_dialog(result.row)
        elif entry := await self._prompt_settlement(result):
            await self.load_content()
            self.show_message(f"✓ {format_save_confirmation(entry)}")

    async def _prompt_settlement(self, result: RowResult) -> HistoryEntry | None:
        """Settle `result` with the opinion that the user selects. Return the entry, or None if cancelled."""
        title = f"Settle row {result.row}"
        opinions = list(result.opinions.items())[:MAX_NUMBERED_CHOICE_COUNT]
        choices = build_numbered_choices(
            f"{format_stored_outcomes(outcomes)}, as {author} said" for author, outcomes in opinions
        )
        choices["o"] = "Another answer"
        key = await self.prompt_choice(title, choices, lambda width: format_row_details(result, width))
        if key is None:
            return None
        if key == "o":
            return await self._prompt_typed_settlement(title, result.row)
        _, selected_outcomes = opinions[int(key) - 1]
        return await self.run_in_executor(lambda: self.study.tell(result.row, selected_outcomes, settle=True))

    async def _prompt_typed_settlement(self, title: str, row: int) -> HistoryEntry | None:
        """Settle `row` with the outcomes that the user types. Return the entry, or None if cancelled."""
        goals = self.study_app.settings.goals
        fields = {goal.name: "" for goal in goals}

        def settle_row(values: list[str]) -> HistoryEntry:
            return self.study.tell(row, dict(zip(fields, values, strict=True)), settle=True)

        if not goals[0].allows_new_classes:
            return await self.prompt_form(title, fields, settle_row)
        text = await self.prompt_form(title, fields, lambda values: values[0])
        if not text:
            return None
        class_name = await resolve_class_name_with_prompt(self, goals[0], text)
        if not class_name:
            return None
        return await self.run_in_executor(lambda: settle_row([class_name]))
