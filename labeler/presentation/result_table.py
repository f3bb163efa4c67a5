"""The columns and cells of a table of results, for the terminal, the screen and the report."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from labeler.presentation.rows import (
    BLANK_CELL,
    STATE_DISPLAY_NAMES,
    format_cell,
    format_estimate,
    format_outcome_column,
    format_prediction,
    format_success_count,
)
from labeler.study.records import RowPrediction, RowResult
from labeler.utils.text_layout import MAX_VALUE_WIDTH, LayoutRow, format_fitted_table

MAX_SCREEN_INPUT_COUNT = 30
MAX_TRANSPOSED_LINE_COUNT = 30
# A transposed table with room for fewer results than this is not worth showing.
MIN_TRANSPOSED_RESULT_COUNT = 3

type ResultColumnKind = Literal[
    "row", "state", "outcome", "estimate", "prediction", "annotation", "group", "input", "text"
]


class ResultColumn(NamedTuple):
    """A heading and one cell for each result. A renderer chooses the style by `kind`."""

    kind: ResultColumnKind
    heading: str
    cells: list[str]


class ResultTableModel:
    """The columns of a table with one line for each of `results`.

    `starred_rows` are marked as Pareto-optimal. Each interface has its own selection of the same columns.
    """

    def __init__(self, results: Sequence[RowResult], starred_rows: Collection[int] = ()) -> None:
        self.results = results
        self.starred_rows = frozenset(starred_rows)

    def build_terminal_columns(self) -> list[ResultColumn]:
        """Return the columns for plain text. The first result determines the goals."""
        first_result = self.results[0]
        columns = [
            *self._build_outcome_columns(first_result.outcomes),
            *self.build_estimate_columns(),
            *self._build_success_count_columns(),
            *self._build_flag_columns("within the limits", [result.within_limits for result in self.results]),
        ]
        for name in first_result.written:
            cells = [result.written[name] or BLANK_CELL for result in self.results]
            columns.append(ResultColumn("input", name, cells))
        return [*columns, *self._build_group_columns()]

    def build_screen_columns(
        self, *, show_states: bool, extra_columns: Mapping[str, list[str]]
    ) -> list[ResultColumn]:
        """Return the columns for the screen. `extra_columns` follow the outcomes, unless they are empty."""
        columns = [
            ResultColumn("row", "row", [self._format_marked_row_number(result) for result in self.results])
        ]
        if show_states:
            states = [STATE_DISPLAY_NAMES[result.state] for result in self.results]
            columns.append(ResultColumn("state", "state", states))
        goal_names = dict.fromkeys(name for result in self.results for name in result.outcomes)
        columns += self._build_outcome_columns(goal_names)
        for heading, cells in extra_columns.items():
            columns += _drop_empty_columns([ResultColumn("annotation", heading, cells)])
        columns += self._build_success_count_columns()
        columns += self._build_group_columns()
        input_names = list(self.results[0].written) if self.results else []
        for name in input_names[:MAX_SCREEN_INPUT_COUNT]:
            cells = [result.written[name] or "" for result in self.results]
            columns.append(ResultColumn("input", name, cells))
        return columns

    def build_report_columns(
        self, goal_names: Iterable[str], input_names: Iterable[str], predictions: Sequence[RowPrediction]
    ) -> list[ResultColumn]:
        """Return the report's columns after the row number. `predictions` is empty or has one per result."""
        columns = _drop_empty_columns(self._build_outcome_columns(goal_names))
        for name in dict.fromkeys(name for result in self.results for name in result.estimates):
            columns.append(ResultColumn("estimate", f"Estimated {name}", self._format_estimates(name)))
        if predictions:
            columns.append(ResultColumn("prediction", "Predicted", list(map(format_prediction, predictions))))
        for name in input_names:
            cells = [format_cell(result.written[name]) for result in self.results]
            columns.append(ResultColumn("input", name, cells))
        if any(result.notes for result in self.results):
            notes = ["; ".join(result.notes) for result in self.results]
            columns.append(ResultColumn("text", "Notes", notes))
        return columns

    def build_estimate_columns(self) -> list[ResultColumn]:
        """Return a column for each goal whose true value is estimated for the first result."""
        goal_names = self.results[0].estimates if self.results else ()
        return [ResultColumn("estimate", f"true {name}", self._format_estimates(name)) for name in goal_names]

    def build_allowed_flag_columns(self) -> list[ResultColumn]:
        """Return a yes/no column for whether each result can win, or no column if all can."""
        return self._build_flag_columns("allowed", [result.allowed for result in self.results])

    @staticmethod
    def get_row_tags(result: RowResult) -> list[str]:
        """Return the phrases that the report puts after the row number of `result`, in place of columns."""
        limit_tag = "" if result.within_limits else "outside the limits"
        return [tag for tag in (result.group, limit_tag, format_success_count(result)) if tag]

    def _format_marked_row_number(self, result: RowResult) -> str:
        """Return the row number of `result`, with `*` if it is starred and `!` if it violates a limit."""
        text = str(result.row)
        if result.row in self.starred_rows:
            text += " *"
        if not result.within_limits:
            text += " !"
        return text

    def _format_estimates(self, goal_name: str) -> list[str]:
        return [
            format_estimate(result.estimates[goal_name]) if goal_name in result.estimates else ""
            for result in self.results
        ]

    def _build_outcome_columns(self, goal_names: Iterable[str]) -> list[ResultColumn]:
        return [
            ResultColumn("outcome", name, format_outcome_column(self.results, name)) for name in goal_names
        ]

    def _build_success_count_columns(self) -> list[ResultColumn]:
        """Return the column of success counts, or no column if no result has one."""
        return _drop_empty_columns(
            [ResultColumn("text", "record", list(map(format_success_count, self.results)))]
        )

    def _build_group_columns(self) -> list[ResultColumn]:
        """Return the column of group names, or no column if no result is in a named group."""
        return _drop_empty_columns(
            [ResultColumn("group", "group", [result.group or "" for result in self.results])]
        )

    @staticmethod
    def _build_flag_columns(heading: str, flags: list[bool]) -> list[ResultColumn]:
        """Return a yes/no column for `flags`, or no column if all are true."""
        if all(flags):
            return []
        return [ResultColumn("annotation", heading, ["yes" if flag else "no" for flag in flags])]


def _drop_empty_columns(columns: list[ResultColumn]) -> list[ResultColumn]:
    return [column for column in columns if any(column.cells)]


def format_transposed_table(results: list[RowResult], width: int) -> str | None:
    """Return `results` side by side within `width`, or None if the table is too large to be readable."""
    columns = ResultTableModel(results).build_terminal_columns()
    has_wide_cell = any(len(cell) > MAX_VALUE_WIDTH for column in columns for cell in column.cells)
    if len(columns) > MAX_TRANSPOSED_LINE_COUNT or has_wide_cell:
        return None
    headings = [f"row {result.row}" for result in results]
    layout_rows = [LayoutRow(column.heading, column.cells) for column in columns]
    lines, omitted_headings = format_fitted_table(headings, layout_rows, width)
    if len(results) - len(omitted_headings) < min(len(results), MIN_TRANSPOSED_RESULT_COUNT):
        return None
    return "\n".join(lines)
