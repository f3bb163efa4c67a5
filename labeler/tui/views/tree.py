"""The view of the explanation tree, with the rows of the highlighted branch."""

from typing import ClassVar, override

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import DataTable

from labeler.explanation import Branch, Explanation
from labeler.tui.base_screen import run_in_worker
from labeler.tui.views.base import BaseView
from labeler.tui.widgets.basic import ResponsiveText, TextTable, render_plain_text
from labeler.tui.widgets.result_table import ResultTable
from labeler.utils.formatting import truncate_middle
from labeler.utils.text_layout import format_paragraph, wrap_text

MAX_ROW_COUNT = 100
MAX_HEADING_WIDTH = 16


class BranchTable(TextTable):
    """A table with one row for each branch of a tree."""

    def show_explanation(self, explanation: Explanation, width: int) -> None:
        """Show the outline of `explanation`, with its branch labels wrapped to fit the table in `width`."""
        full_headings, outline = explanation.build_outline(width - 6)
        headings = [truncate_middle(heading, MAX_HEADING_WIDTH) for heading in full_headings]
        value_columns = zip(headings, *(line.values for line in outline), strict=True)
        # Each column has one cell of padding on either side.
        values_width = sum(max(map(cell_len, column)) + 2 for column in value_columns)
        label_width = max(width - values_width - 3, width // 3)
        table_rows = []
        for line in outline:
            first_fragment, *other_fragments = wrap_text(line.label, label_width - len(line.prefix))
            label_lines = [line.prefix + first_fragment]
            label_lines += [line.continuation_prefix + fragment for fragment in other_fragments]
            value_cells = [Text(value, justify="right") for value in line.values]
            table_rows.append([Text("\n".join(label_lines)), *value_cells])
        self.set_rows(["", *headings], table_rows)


class TreeView(BaseView):
    """Shows the tree's branches, the highlighted branch's rows, and the tree's summary and notes."""

    view_name = "Tree"
    HELP_TEXT = (
        "Each test splits the labelled rows, and the better side comes first. ▲ marks the best leaf, and ? a "
        "leaf with too few rows to lean on. Enter goes to a branch's rows, and Tab moves on."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "p",
            "show_promising_rows",
            "Promising rows",
            tooltip="The best leaf's most promising unlabelled rows",
        ),
        Binding("e", "change_target", "Explain a column", tooltip="Explain any one goal or column"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._target_name: str | None = None
        """The goal or column that the tree explains, or None for the study's default."""
        self._promising_rows: list[int] = []
        self._branches: list[Branch] = []

    @override
    def compose_body(self) -> ComposeResult:
        yield BranchTable()
        yield ResultTable()
        yield VerticalScroll(ResponsiveText(), id="remarks")

    @override
    async def load_content(self) -> None:
        def load_explanation() -> tuple[Explanation, list[str]]:
            explanation = self.study.tree(self._target_name)
            return explanation, [*explanation.summary_paragraphs, *explanation.notes]

        explanation, paragraphs = await self.run_in_executor(load_explanation)
        self._promising_rows = explanation.rule.promising if explanation.rule else []
        self._branches = list(explanation.root.iter_subtree())
        self.query_one(BranchTable).show_explanation(explanation, self.app.size.width)
        self.query_one("#remarks").query_one(ResponsiveText).set_renderer(
            lambda width: "\n".join(format_paragraph(paragraph, width) for paragraph in paragraphs)
        )

    def on_data_table_row_highlighted(self, event: DataTable.RowHighlighted) -> None:
        """List the rows of the highlighted branch."""
        if isinstance(event.data_table, BranchTable):
            branch = self._branches[event.cursor_row]
            self._show_rows(branch.rows, branch.test)

    def on_data_table_row_selected(self, event: DataTable.RowSelected) -> None:
        """Move the focus from the selected branch to its rows."""
        if isinstance(event.data_table, BranchTable):
            self.query_one(ResultTable).focus()

    @run_in_worker
    async def _show_rows(self, rows: list[int], title: str) -> None:
        """List the first `MAX_ROW_COUNT` of `rows` in the result table, under `title`."""
        table = self.query_one(ResultTable)
        results = await self.run_in_executor(lambda: [self.study.result(row) for row in rows[:MAX_ROW_COUNT]])
        table.show_results(results)
        table.border_title = render_plain_text(title)

    def action_show_promising_rows(self) -> None:
        """List the best leaf's most promising unlabelled rows."""
        self._show_rows(self._promising_rows, "Unlabelled, and most promising")
        self.query_one(ResultTable).focus()

    @run_in_worker
    async def action_change_target(self) -> None:
        """Prompt for the goal or column to explain, and show its tree."""

        def validate_target(values: list[str]) -> str:
            # Building the tree raises for an invalid name, which keeps the form open.
            self.study.tree(values[0] or None)
            return values[0]

        fields = {"A goal or a column. Leave it empty for what makes a row good.": ""}
        target_name = await self.prompt_form("Explain", fields, validate_target)
        if target_name is not None:
            self._target_name = target_name or None
            await self.load_content()
