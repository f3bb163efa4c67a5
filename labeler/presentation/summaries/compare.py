"""The summary of a study that ranks rows by pairwise comparisons."""

from typing import override

from labeler.presentation.summaries.best import BestSummary
from labeler.study.records import RowResult


class CompareSummary(BestSummary):
    """Concludes with a winner that has no measured outcomes."""

    method_note = "The rows were judged in pairs, by which of the two is better."

    @override
    def _describe_reliability(self, winner: RowResult) -> list[str]:
        """Return no sentences, because a compared row has no replicates, estimates or limits."""
        return []
