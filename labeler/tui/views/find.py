"""The view that searches for rows by number or by value."""

from typing import ClassVar, override

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from labeler.study.records import RowResult
from labeler.tui.base_screen import run_in_worker
from labeler.tui.views.base import BaseView
from labeler.tui.widgets.basic import LineInput
from labeler.tui.widgets.result_table import ResultTable
from labeler.utils.formatting import format_count

MAX_RESULT_COUNT = 100


class FindView(BaseView):
    """Lists the rows that match a query, and updates the list as the user types."""

    view_name = "Find"
    HELP_TEXT = "Type a row's number, some of its values, or column=value. Enter opens the row, to label it."
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move_cursor(-1)", show=False),
        Binding("down", "move_cursor(1)", show=False),
    ]
    _displayed_query = ""
    """The query whose results are in the table."""

    @override
    def compose_body(self) -> ComposeResult:
        yield LineInput(placeholder="A row number, words, or column=value")
        yield ResultTable()

    @override
    async def load_content(self) -> None:
        query_input = self.query_one(Input)
        query = query_input.value

        def search_rows() -> list[RowResult]:
            # Typing continues while a large table is searched, so skip a query that is already stale.
            return self.study.find(query, MAX_RESULT_COUNT) if query == query_input.value else []

        results = await self.run_in_executor(search_rows, block_keys=False)
        no_match_reason = ""
        if not results:
            no_match_reason = await self.run_in_executor(
                lambda: self.study.why_not_found(query), block_keys=False
            )
        if query != query_input.value:
            return
        self._displayed_query = query
        self.query_one(ResultTable).show_results(results, show_states=True)
        prefix = "The first " if len(results) == MAX_RESULT_COUNT else ""
        self.show_message(no_match_reason or f"{prefix}{format_count(len(results), 'row')}. Enter opens one.")

    @run_in_worker
    async def on_input_changed(self, event: Input.Changed) -> None:
        """Search for the new query."""
        await self.load_content()

    @run_in_worker
    async def on_input_submitted(self, event: Input.Submitted) -> None:
        """Open the highlighted row, after updating the results if they are stale."""
        if event.value != self._displayed_query:
            await self.load_content()
        self.query_one(ResultTable).action_select_cursor()

    def action_move_cursor(self, direction: int) -> None:
        """Move the table's cursor by `direction` rows, without moving the focus."""
        table = self.query_one(ResultTable)
        table.move_cursor(row=table.cursor_row + direction)
