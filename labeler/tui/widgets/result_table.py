"""The screen's table of rows with their outcomes and inputs."""

from collections.abc import Collection, Mapping

from rich.text import Text

from labeler.presentation.result_table import ResultColumnKind, ResultTableModel
from labeler.study.records import RowResult
from labeler.tui.widgets.basic import TextTable, render_cell, render_plain_text

MAX_FREE_TEXT_WIDTH = 48


class ResultTable(TextTable):
    """Renders a `ResultTableModel`."""

    row_numbers: tuple[int, ...] = ()

    def show_results(
        self,
        results: list[RowResult],
        starred_rows: Collection[int] = (),
        *,
        show_states: bool = False,
        extra_columns: Mapping[str, list[str]] | None = None,
    ) -> None:
        """Show `results`. `extra_columns` maps headings to cells that are not measurements."""
        self.row_numbers = tuple(result.row for result in results)
        model = ResultTableModel(results, starred_rows)
        columns = model.build_screen_columns(show_states=show_states, extra_columns=extra_columns or {})
        lines = [
            [_render_result_cell(column.kind, column.cells[index]) for column in columns]
            for index in range(len(results))
        ]
        self.set_rows([column.heading for column in columns], lines)


def _render_result_cell(kind: ResultColumnKind, text: str) -> Text:
    """Return `text` in the style of a column of this `kind`."""
    match kind:
        case "row" | "state":
            return render_cell(text)
        case "outcome":
            return render_plain_text(text, "bold")
        case "estimate" | "prediction" | "annotation":
            return render_plain_text(text, "italic")
        case "group":
            return render_cell(text, "italic")
        case "input":
            return _render_input_cell(text)
        case "text":
            return render_plain_text(text)


def _render_input_cell(text: str) -> Text:
    """Return the input `text` as a cell, truncated at the end if it exceeds `MAX_FREE_TEXT_WIDTH`.

    A shorter `text` without spaces is truncated in the middle, to `MAX_CELL_WIDTH`.
    """
    if len(text) > MAX_FREE_TEXT_WIDTH:
        return render_plain_text(text[: MAX_FREE_TEXT_WIDTH - 1] + "…")
    if " " in text:
        return render_plain_text(text)
    return render_cell(text)
