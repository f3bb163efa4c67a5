"""The summary of a study that looks for the best row."""

from typing import override

from labeler.presentation.result_table import ResultTableModel, format_transposed_table
from labeler.presentation.rows import (
    format_estimate,
    format_probability,
    format_result_outcomes,
    format_results,
)
from labeler.presentation.summaries.base import MAX_LISTED_RESULTS, StudySummary
from labeler.presentation.summaries.content import (
    PanelContent,
    PanelLine,
    PlaceholderContent,
    ReportConclusion,
    RowListing,
    StudyOverview,
    WinnerContent,
)
from labeler.study.records import RowResult, StudyStatus
from labeler.study.study import Study
from labeler.utils.formatting import format_list, format_rounded, format_stored_outcome
from labeler.utils.text_layout import format_paragraph

REPORT_ROW_COUNT = 10
MAX_REPORT_PARETO_ROWS = 50


class BestSummary(StudySummary):
    """Concludes with the winner, the next best rows and the Pareto front."""

    shows_scores = True

    @override
    def build_row_listing(self, study: Study, *, show_labelled: bool) -> RowListing:
        """Return the ranking of `study`, which always consists of labelled rows."""
        ranking = study.ranking(MAX_LISTED_RESULTS)
        pareto_front = study.non_dominated(MAX_LISTED_RESULTS)
        starred_rows = [result.row for result in pareto_front] if len(pareto_front) > 1 else []
        table = ResultTableModel(ranking)
        estimate_columns = table.build_estimate_columns()
        extra_columns = [*estimate_columns, *table.build_allowed_flag_columns()]

        if not ranking:
            notes = ["No row has a label yet."]
        elif not ranking[0].allowed:
            notes = ["Every labelled row is ruled out now."]
        else:
            notes = ["The winner is first.", *ranking[0].remarks]
        if estimate_columns:
            notes.append("~ The model's estimate, and a range that holds 4 times in 5.")
        if starred_rows:
            notes.append("* No other row beats it on every goal.")
        if not all(result.within_limits for result in ranking):
            notes.append("! Outside the limits.")
        return RowListing(
            results=ranking,
            message="  ".join(notes),
            starred_rows=starred_rows,
            extra_columns={column.heading: column.cells for column in extra_columns},
        )

    @override
    def format_banner_phrases(self, overview: StudyOverview) -> list[str]:
        winner = overview.best_result
        if winner is None:
            return []
        row_phrase = f"best: row {winner.row}"
        if not winner.within_ranges:
            row_phrase += " (outside the range)"
        goal_names = [goal.name for goal in self.goals if goal.name in winner.outcomes]
        return [row_phrase, *(f"{name} {_format_banner_outcome(winner, name)}" for name in goal_names)]

    @override
    def build_panel_content(self, overview: StudyOverview) -> PanelContent:
        winner = overview.best_result
        if winner is None:
            # Until the progress is loaded, it is unknown whether there is a winner.
            return PlaceholderContent("Best so far", "No winner yet." if overview.progress else "")
        lines = [
            PanelLine(f"true {name} {format_estimate(estimate)}", "bold italic")
            for name, estimate in winner.estimates.items()
        ]
        if winner.outcomes:
            lines.append(PanelLine(format_result_outcomes(winner), "bold"))
            if winner.replicates == 1:
                lines.append(PanelLine("measured once"))
        for name, probability in winner.chances.items():
            lines.append(PanelLine(f"keeps the {name} limit: {format_probability(probability)}", "italic"))
        return WinnerContent(f"Best so far: row {winner.row}", lines, winner.written, winner.remarks)

    @override
    def _format_result_paragraphs(
        self, study: Study, status: StudyStatus, top_results: list[RowResult], width: int
    ) -> list[str]:
        results = [result for result in top_results if result.allowed]
        if not results:
            return []
        return [
            f"{self.captions.ranking_heading}, {self.captions.incumbent_noun} first:",
            format_transposed_table(results, width) or format_results(results, width),
            *(format_paragraph(line, width) for line in self._describe_winner(results[0])),
        ]

    @override
    def _build_result_conclusion(
        self, study: Study, status: StudyStatus, notes: list[str]
    ) -> ReportConclusion | None:
        winner = status.best
        if winner is None:
            return None
        pareto_front = study.non_dominated(MAX_REPORT_PARETO_ROWS)
        results_by_row = {
            result.row: result
            for result in (*study.ranking(REPORT_ROW_COUNT), *pareto_front)
            if result.row != winner.row and result.allowed
        }
        return ReportConclusion(
            headline=f"Row {winner.row} is {self.captions.incumbent_noun}",
            lines=[*self._describe_winner(winner), *notes],
            winner=winner,
            results_heading="The next best rows",
            results=list(results_by_row.values()),
        )

    def _describe_winner(self, winner: RowResult) -> list[str]:
        """Return the warnings on `winner`, followed by a paragraph on the reliability of its outcomes."""
        paragraphs = list(winner.remarks)
        if sentences := self._describe_reliability(winner):
            paragraphs.append(" ".join(sentences))
        return paragraphs

    def _describe_reliability(self, winner: RowResult) -> list[str]:
        """Return sentences on the replicates of `winner`, its estimated outcomes and its limits."""
        sentences = []
        if winner.replicates == 1:
            sentences.append(f"Row {winner.row} was measured once.")
        if winner.estimates:
            estimates = format_list(
                f"{name} {format_estimate(estimate)}" for name, estimate in winner.estimates.items()
            )
            sentences.append(
                f"Readings vary, so the model names the winner: its true {estimates}, "
                "a range that holds 4 times in 5."
            )
        for name, probability in winner.chances.items():
            sentences.append(
                f"The chance that it keeps the limit on {name} is {format_probability(probability)}."
            )
        return sentences


def _format_banner_outcome(result: RowResult, goal_name: str) -> str:
    """Return the estimate of `goal_name` in `result` if there is one, and otherwise its mean or value."""
    if goal_name in result.estimates:
        return format_estimate(result.estimates[goal_name])
    value = result.outcomes[goal_name]
    if isinstance(value, float) and goal_name in result.spread:
        return format_rounded(value)
    return format_stored_outcome(value)
