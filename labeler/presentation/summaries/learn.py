"""The summary of a study that learns to predict a class or a number."""

from typing import override

from labeler.presentation.rows import format_probability
from labeler.presentation.summaries.content import (
    ClassCountsContent,
    PanelContent,
    PanelLine,
    ParagraphContent,
    PlaceholderContent,
    ReportConclusion,
    StudyOverview,
)
from labeler.presentation.summaries.predictive import PredictiveSummary
from labeler.study.records import StudyStatus
from labeler.study.study import Study
from labeler.utils.formatting import format_count, format_list, format_rounded

REPORT_PREDICTION_COUNT = 10


class LearnSummary(PredictiveSummary):
    """Concludes with the class counts, the expected error and the most uncertain predictions."""

    review_order = "The least sure"

    @override
    def format_banner_phrases(self, overview: StudyOverview) -> list[str]:
        error = overview.progress.estimate if overview.progress else None
        if not error:
            return []
        if not self.goal.is_nominal:
            return [f"typically off by ~{format_rounded(error.value, 2)}"]
        # Outside this range the text starts with "under" or "over".
        prefix = "~" if 0.01 <= error.value <= 0.99 else ""
        return [f"{prefix}{format_probability(error.value)} likely wrong"]

    @override
    def build_panel_content(self, overview: StudyOverview) -> PanelContent:
        progress = overview.progress
        if not self.goal.is_nominal:
            advice = progress.advice if progress else ""
            return ParagraphContent("Predictions (F5)", advice or "Too few labels.")
        title = "Classes (F5 reviews)"
        if not any(overview.class_counts.values()):
            return PlaceholderContent(title, "No label yet.")
        lines = []
        if progress and (check := progress.check):
            lines.append(PanelLine(f"check: {check.correct_count} of {check.row_count} right", "italic"))
        return ClassCountsContent(title, lines, overview.class_counts)

    @override
    def _build_result_conclusion(
        self, study: Study, status: StudyStatus, notes: list[str]
    ) -> ReportConclusion | None:
        if not status.labelled:
            return None
        headline = f"{format_count(status.labelled, 'row')} labelled"
        if class_count := sum(count > 0 for count in status.counts.values()):
            headline += f" in {format_count(class_count, 'class', 'classes')}"
        predictions = study.review(REPORT_PREDICTION_COUNT)
        if predictions:
            predicted_count = status.candidates - status.labelled - len(status.infeasible)
            headline += f", and {predicted_count:,} predicted"
        return ReportConclusion(
            headline=headline,
            lines=[*self._describe_prediction_check(study), *notes],
            class_counts=status.counts,
            predictions_heading="The least sure predictions",
            predictions=predictions,
        )

    @override
    def _format_label_summary(self, study: Study) -> str:
        class_counts = study.progress().counts
        if not class_counts:
            return f"Labelled: {format_count(study.status().labelled, 'row')}."
        counts = (f"{count:,} {name}" for name, count in class_counts.items())
        return f"Labelled: {format_list(counts, max_items=30)}."
