"""The base class of the summaries, with the parts that are the same for every aim."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from labeler.presentation.entries import describe_hidden_labels
from labeler.presentation.rows import format_row_numbers, format_success_count
from labeler.presentation.summaries.content import PanelContent, ReportConclusion, RowListing, StudyOverview
from labeler.study.records import RowResult, StudyStatus
from labeler.study.settings import Settings
from labeler.study.study import Study
from labeler.utils.text_layout import format_paragraph

TERMINAL_ROW_COUNT = 5
MAX_LISTED_RESULTS = 500
# Only this many infeasible rows are looked up for their success counts.
MAX_SUCCESS_COUNT_LOOKUPS = 30


class StudySummary(ABC):
    """Decides what a study concludes, in the form that each interface shows.

    A summary holds only the settings, and each method computes only what it returns. Methods that take a
    `Study` read it and may fit a model, so the screen calls them in the study's thread. Methods that take a
    `StudyOverview` only format it, and are safe in any thread.
    """

    shows_scores: ClassVar[bool]
    """Whether scores rank the rows, so that a mean score is worth showing."""
    method_note: ClassVar[str] = ""
    """A sentence for the report on how the rows were judged, if no goal says so."""

    def __init__(self, settings: Settings) -> None:
        self.goals = settings.goals
        self.captions = settings.aim.captions

    def format_result(self, study: Study, width: int) -> str:
        """Return the result of `study` and the rows that need attention, wrapped to `width`."""
        top_results = study.ranking(TERMINAL_ROW_COUNT)
        status = study.status()
        paragraphs = self._format_result_paragraphs(study, status, top_results, width)
        if not paragraphs:
            paragraphs = [self._describe_missing_result(status)]
        has_trade_off = len(status.goals) > 1 and len(status.non_dominated) > 1
        row_lists = _describe_row_lists(
            ("No other row beats these on every goal", status.non_dominated if has_trade_off else []),
            ("Some outcomes are still missing, and free to give", status.partial),
            ("Disputed, with no label until settled", status.disputed),
            ("Cannot work", _format_infeasible_rows(study, status.infeasible)),
        )
        paragraphs += [format_paragraph(sentence, width) for sentence in row_lists]
        return "\n".join(paragraphs)

    def format_exit_sections(self, study: Study, width: int) -> list[str]:
        """Return the result and the tree of `study`, wrapped to `width`, or nothing if the tree is empty."""
        if not study.tree().root.count:
            return []
        sections = [self.format_result(study, width)]
        if advice := self._get_exit_advice(study):
            sections.append(format_paragraph(advice, width))
        sections.append(study.tree().text(width))
        return sections

    def build_conclusion(self, study: Study) -> ReportConclusion:
        """Return the conclusion that the report of `study` opens with."""
        status = study.status()
        row_lists = _describe_row_lists(
            ("Cannot work", _format_infeasible_rows(study, status.infeasible)),
            ("Some outcomes are still missing", status.partial),
        )
        notes = [describe_hidden_labels(status), *row_lists]
        conclusion = self._build_result_conclusion(study, status, [status.advice, *notes])
        return conclusion or ReportConclusion(self._describe_missing_result(status), notes)

    @abstractmethod
    def build_row_listing(self, study: Study, *, show_labelled: bool) -> RowListing:
        """Return the rows of `study` for the screen. `show_labelled` asks for labels, not predictions."""

    @abstractmethod
    def format_banner_phrases(self, overview: StudyOverview) -> list[str]:
        """Return the result in `overview` as a few short phrases, the most important first."""

    @abstractmethod
    def build_panel_content(self, overview: StudyOverview) -> PanelContent:
        """Return what the screen's answer panel shows for `overview`."""

    @abstractmethod
    def _format_result_paragraphs(
        self, study: Study, status: StudyStatus, top_results: list[RowResult], width: int
    ) -> list[str]:
        """Return the result for the terminal, or nothing if there is none. `top_results` lead the ranking."""

    @abstractmethod
    def _build_result_conclusion(
        self, study: Study, status: StudyStatus, notes: list[str]
    ) -> ReportConclusion | None:
        """Return the conclusion, whose lines end with `notes`, or None if there is no result yet."""

    def _get_exit_advice(self, study: Study) -> str:
        """Return the stopping advice for the exit summary, or "" to omit it."""
        return ""

    def _describe_missing_result(self, status: StudyStatus) -> str:
        """Return why a study with `status` has no result."""
        if status.labelled:
            return "Every labelled row is ruled out now, so there is no winner yet."
        if status.hidden:
            return "There is no result to show until second opinions are in."
        return self.captions.empty_ranking_message if status.spent else "No row has a label yet."


def _describe_row_lists(*row_lists: tuple[str, Sequence[object]]) -> list[str]:
    """Return a sentence for each `(heading, rows)` pair in `row_lists` that has rows."""
    return [f"{heading}: {format_row_numbers(rows)}." for heading, rows in row_lists if rows]


def _format_infeasible_rows(study: Study, rows: list[int]) -> list[str]:
    """Return each of `rows` as text. The first `MAX_SUCCESS_COUNT_LOOKUPS` include any success count."""
    counts = {row: format_success_count(study.result(row)) for row in rows[:MAX_SUCCESS_COUNT_LOOKUPS]}
    return [f"{row} ({counts[row]})" if counts.get(row) else str(row) for row in rows]
