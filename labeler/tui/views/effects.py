"""The view of the inputs' effects."""

from typing import override

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from labeler.tui.views.base import BaseView
from labeler.tui.widgets.basic import ResponsiveText


class EffectsView(BaseView):
    """Shows the importance of each input, and the values that were never tried."""

    view_name = "Effects"
    HELP_TEXT = (
        "How much each input matters to the goal, or to the overall score of several goals. Each of its "
        "values has the tries, the mean and the best."
    )

    @override
    def compose_body(self) -> ComposeResult:
        yield VerticalScroll(ResponsiveText(), id="effects")

    @override
    async def load_content(self) -> None:
        self.show_message("Working out the effects…")
        effects = await self.run_in_executor(self.study.effects, block_keys=False)
        self.query_one("#effects").query_one(ResponsiveText).set_renderer(effects.text)
        self.show_message("")
