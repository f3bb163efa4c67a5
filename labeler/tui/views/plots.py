"""The view of the progress chart and the trade-off chart."""

from typing import ClassVar, override

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from labeler.presentation.charts import build_progress_chart, build_trade_off_chart
from labeler.tui.base_screen import run_in_worker
from labeler.tui.views.base import BaseView
from labeler.tui.widgets.plot import PlotWidget


class PlotsView(BaseView):
    """Plots the progress of one goal and, with several goals, the trade-off between two of them."""

    view_name = "Plots"
    HELP_TEXT = "Progress against the labels spent and, with several goals, how two of them trade off."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "show_next_charts", "Other goals", tooltip="Plot the next goal, and the next pair"),
    ]
    _chart_index = 0
    """Selects both the progress chart's goal and the trade-off chart's pair of goals."""
    _goal_count = 0

    @override
    def compose_body(self) -> ComposeResult:
        yield PlotWidget(id="progress")
        yield PlotWidget(id="trade-off")

    @override
    async def load_content(self) -> None:
        study = self.study
        progress_chart, trade_off_chart, advice, self._goal_count = await self.run_in_executor(
            lambda: (
                build_progress_chart(study, self._chart_index),
                build_trade_off_chart(study, self._chart_index),
                study.progress().advice,
                len(study.settings.goals),
            )
        )
        self.query_one("#progress", PlotWidget).draw_chart(progress_chart)
        trade_off_plot = self.query_one("#trade-off", PlotWidget)
        trade_off_plot.display = trade_off_chart is not None
        if trade_off_chart:
            trade_off_plot.draw_chart(trade_off_chart)
        default_message = "" if progress_chart.points else "There is nothing to plot yet."
        self.show_message(advice or default_message)
        self.refresh_bindings()

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "show_next_charts":
            return self._goal_count > 1
        return super().check_action(action, parameters)

    @run_in_worker
    async def action_show_next_charts(self) -> None:
        """Plot the next goal and the next pair of goals."""
        self._chart_index += 1
        await self.load_content()
