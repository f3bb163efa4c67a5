"""The parts of the overview, which the screen loads in the study's thread, the cheapest first.

The question is shown without waiting for any of them.
"""

from dataclasses import dataclass, replace
from typing import Self

from labeler.presentation.summaries.content import StudyOverview
from labeler.study.records import HistoryEntry, RowResult, StudyProgress
from labeler.study.study import Study

MAX_RECENT_ENTRIES = 16


@dataclass(frozen=True)
class LabelSummary:
    """The part of the overview that needs no model."""

    spent_count: int
    recent_entries: list[HistoryEntry]
    """The last answers, newest first, without the outcomes that came from the table."""
    class_counts: dict[str, int]

    @classmethod
    def from_study(cls, study: Study) -> Self:
        recent_entries = [
            replace(entry, outcomes=_get_entered_outcomes(entry, study.get_known_outcomes(entry.row)))
            for entry in reversed(study.history(MAX_RECENT_ENTRIES))
            if entry.row and entry.kind not in ("prior", "undo") and entry.status != "undone"
        ]
        return cls(study.spent, recent_entries, study.get_class_counts())


def _get_entered_outcomes(
    entry: HistoryEntry, known_outcomes: dict[str, float | str]
) -> dict[str, float | str]:
    """Return the outcomes of `entry` that differ from `known_outcomes`, or all if none differs."""
    outcomes = {name: value for name, value in entry.outcomes.items() if known_outcomes.get(name) != value}
    return outcomes or entry.outcomes


@dataclass(frozen=True)
class ProgressSummary:
    """The part of the overview that may need a model to be fitted."""

    best_result: RowResult | None
    progress: StudyProgress

    @classmethod
    def from_study(cls, study: Study) -> Self:
        return cls(study.best(), study.progress())


def build_overview(label_summary: LabelSummary, progress_summary: ProgressSummary | None) -> StudyOverview:
    """Combine both summaries into one overview. `progress_summary` is None while it is still loading."""
    overview = StudyOverview(label_summary.spent_count, label_summary.class_counts)
    if progress_summary is None:
        return overview
    return overview._replace(progress=progress_summary.progress, best_result=progress_summary.best_result)
