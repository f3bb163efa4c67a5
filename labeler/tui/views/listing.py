"""The base class of the views that list the rows which the study's summary selects."""

from typing import override

from textual.app import ComposeResult

from labeler.presentation.summaries import build_summary
from labeler.presentation.summaries.content import RowListing
from labeler.tui.views.base import BaseView
from labeler.tui.widgets.result_table import ResultTable


class ListingView(BaseView):
    """Renders a `RowListing`."""

    shows_labelled: bool
    """Whether the view lists labelled rows rather than predictions."""

    @override
    def compose_body(self) -> ComposeResult:
        yield ResultTable()

    @override
    async def load_content(self) -> None:
        listing = await self.run_in_executor(self._build_listing)
        self.query_one(ResultTable).show_results(
            listing.results, listing.starred_rows, extra_columns=listing.extra_columns
        )
        self.show_message(listing.message)

    def _build_listing(self) -> RowListing:
        summary = build_summary(self.study.settings)
        return summary.build_row_listing(self.study, show_labelled=self.shows_labelled)
