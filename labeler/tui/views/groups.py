"""The view of the groups of similar rows, with their map."""

from typing import ClassVar, override

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from labeler.clustering import Grouping
from labeler.clustering.group_formatting import Group, format_class_counts
from labeler.presentation.charts import build_cluster_map_chart, get_group_marker
from labeler.presentation.rows import format_inputs
from labeler.tui.base_screen import run_in_worker
from labeler.tui.forms.study_dialogs import parse_count
from labeler.tui.views.base import BaseView
from labeler.tui.widgets.basic import TextTable, render_cell, render_plain_text
from labeler.tui.widgets.plot import PlotWidget
from labeler.utils.charts import Chart

# The name and the description of each clustering method, by dialog key.
METHOD_CHOICES = {
    "p": ("poles", "halve the rows between far-apart ones"),
    "k": ("kmeans", "round groups about their centres"),
    "c": ("cure", "groups of any shape"),
    "s": ("stream", "one pass over the rows"),
}
# How many inputs of a group's typical row the message line shows.
MAX_INPUT_COUNT = 8


class GroupsView(BaseView):
    """Lists and plots the study's groups. If it has none, the rows are clustered with the defaults."""

    view_name = "Groups"
    HELP_TEXT = (
        "Groups come from the inputs alone, and cost nothing. On the map, similar rows lie close together, "
        "and each is drawn with its group's sign."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter",
            "label_typical_row",
            "Label typical row",
            priority=True,
            tooltip="Label this group's typical row",
        ),
        Binding("n", "rename_group", "Name", tooltip="Name this group; the name is shown beside its rows"),
        Binding("r", "cluster_rows", "Regroup", tooltip="Choose another method or number of groups"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._table = TextTable()
        self._groups: list[Group] = []

    @override
    def compose_body(self) -> ComposeResult:
        yield self._table
        yield PlotWidget()

    @property
    def _selected_group(self) -> Group | None:
        return self._groups[self._table.cursor_row] if self._groups else None

    @override
    async def load_content(self) -> None:
        def load_groups() -> tuple[list[Group], Chart]:
            grouping: Grouping = self.study.groups() or self.study.cluster()
            return grouping.groups, build_cluster_map_chart(self.study, grouping.assignment)

        self.show_message("Finding the groups…")
        self._groups, chart = await self.run_in_executor(load_groups)
        has_classes = any(goal.is_nominal for goal in self.study.settings.goals)
        outcome_heading = "classes" if has_classes else "score"
        headings = ["group", "rows", "labels", outcome_heading, "what sets it apart"]
        self._table.set_rows(headings, [_render_group_cells(group) for group in self._groups])
        self.query_one(PlotWidget).draw_chart(chart)
        self.on_data_table_row_highlighted()

    def on_data_table_row_highlighted(self) -> None:
        """Show the highlighted group's typical row in the message line."""
        if group := self._selected_group:
            cells = {name: None if value is None else str(value) for name, value in group.inputs.items()}
            input_text = format_inputs(cells, MAX_INPUT_COUNT)
            self.show_message(f"Typical: row {group.typical_row}, with {input_text}")

    def action_label_typical_row(self) -> None:
        """Return to the labelling screen with the highlighted group's typical row."""
        if group := self._selected_group:
            self.dismiss(group.typical_row)

    @run_in_worker
    async def action_rename_group(self) -> None:
        """Prompt for the name of the highlighted group."""
        if group := self._selected_group:
            fields = {"Its name": group.name or ""}
            await self.prompt_form(
                f"Group {group.number}", fields, lambda values: self.study.name_group(group.number, values[0])
            )
            await self.load_content()

    @run_in_worker
    async def action_cluster_rows(self) -> None:
        """Prompt for a method and a number of groups, and cluster the rows again."""
        choices = {key: f"{name}: {description}" for key, (name, description) in METHOD_CHOICES.items()}
        selected_key = await self.prompt_choice("Method", choices)
        if not selected_key:
            return
        method, _ = METHOD_CHOICES[selected_key]
        fields = {"How many groups? New groups begin without names.": str(len(self._groups))}
        await self.prompt_form(
            "Groups", fields, lambda values: self.study.cluster(method, parse_count(values[0]))
        )
        await self.load_content()


def _render_group_cells(group: Group) -> list[Text]:
    """Return the table cells for `group`."""
    outcome_text = format_class_counts(group) if group.mean_score is None else f"{group.mean_score:.2f}"
    return [
        render_cell(f"{get_group_marker(group.number)} {group.name or ''}", "bold"),
        render_plain_text(f"{group.size:,}"),
        render_plain_text(f"{group.label_count:,}"),
        render_cell(outcome_text),
        render_plain_text(group.rule),
    ]
