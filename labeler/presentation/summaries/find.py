"""The summary of a study that looks for every row of a positive class."""

from typing import override

from labeler.core.aims.stopping.p_values import format_p_value
from labeler.presentation.rows import format_probability, format_row_numbers
from labeler.presentation.summaries.content import (
    PanelContent,
    PanelLine,
    RecallContent,
    ReportConclusion,
    StudyOverview,
)
from labeler.presentation.summaries.predictive import PredictiveSummary
from labeler.study.records import RowPrediction, StudyStatus
from labeler.study.study import Study
from labeler.utils.formatting import format_count

MAX_REPORT_POSITIVES = 500
REPORT_PREDICTION_COUNT = 5


class FindSummary(PredictiveSummary):
    """Concludes with the positive rows, an estimate of those left, and the likeliest unlabelled rows."""

    review_order = "The likeliest"

    @property
    def _is_binary(self) -> bool:
        return len(self.goal.words) <= 2

    @override
    def format_banner_phrases(self, overview: StudyOverview) -> list[str]:
        if not overview.class_counts:
            return []
        phrases = [f"{self._count_positives(overview):,} found"]
        progress = overview.progress
        if progress and progress.estimate:
            phrases.append(f"~{progress.estimate.value:,.0f} left")
        if progress and progress.p_value is not None:
            phrases.append(format_p_value(progress.p_value))
        return phrases

    @override
    def build_panel_content(self, overview: StudyOverview) -> PanelContent:
        labelled_rows = format_count(sum(overview.class_counts.values()), "row")
        lines = [PanelLine(f"{self._count_positives(overview):,} in {labelled_rows}", "bold")]
        progress = overview.progress
        if progress and progress.estimate:
            value, low, high = progress.estimate
            lines.append(PanelLine(f"~{value:,.0f} left ({low:,.0f} to {high:,.0f})", "italic"))
        if progress and progress.p_value is not None:
            lines.append(PanelLine(f"stopping test: {format_p_value(progress.p_value)}"))
        spent_at_positives = progress.found if progress else None
        return RecallContent("Found so far", lines, spent_at_positives, overview.spent_count)

    @override
    def _build_result_conclusion(
        self, study: Study, status: StudyStatus, notes: list[str]
    ) -> ReportConclusion | None:
        if not status.labelled:
            return None
        positive_count = len(study.progress().found)
        if positive_count <= MAX_REPORT_POSITIVES:
            results_heading = "The rows found"
        else:
            results_heading = f"The first {MAX_REPORT_POSITIVES} rows found"
        return ReportConclusion(
            headline=self._format_headline(positive_count),
            lines=notes,
            class_counts=status.counts,
            results_heading=results_heading,
            results=study.ranking(min(positive_count, MAX_REPORT_POSITIVES)),
            predictions_heading="The likeliest of the unlabelled rows",
            predictions=study.review(REPORT_PREDICTION_COUNT),
        )

    @override
    def _format_label_summary(self, study: Study) -> str:
        # The positive rows lead the ranking.
        rows = sorted(result.row for result in study.ranking(len(study.progress().found)))
        headline = self._format_headline(len(rows))
        return f"{headline}: {format_row_numbers(rows)}." if rows else f"{headline}."

    @override
    def _get_prediction_heading(self) -> str:
        if self._is_binary:
            return f"chance of {self.goal.positive_class}"
        return super()._get_prediction_heading()

    @override
    def _format_prediction_cell(self, prediction: RowPrediction) -> str:
        if not self._is_binary or prediction.confidence is None:
            return super()._format_prediction_cell(prediction)
        is_positive = prediction.predicted == self.goal.positive_class
        probability = prediction.confidence if is_positive else 1 - prediction.confidence
        return f"~ {format_probability(probability)}"

    def _count_positives(self, overview: StudyOverview) -> int:
        return overview.class_counts.get(self.goal.positive_class, 0)

    def _format_headline(self, positive_count: int) -> str:
        rows = format_count(positive_count, "row")
        return f"Found {rows} with {self.goal.name} = {self.goal.positive_class}"
