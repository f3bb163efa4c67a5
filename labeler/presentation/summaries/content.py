"""The data that a `StudySummary` receives from the screen, and the content that it returns for rendering."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from labeler.study.records import RowPrediction, RowResult, StudyProgress


class StudyOverview(NamedTuple):
    """The parts of a study that the screen has loaded so far."""

    spent_count: int
    class_counts: dict[str, int]
    progress: StudyProgress | None = None
    """None until it has been computed, which may require fitting a model."""
    best_result: RowResult | None = None
    """Loaded together with `progress`."""


class ReportConclusion(NamedTuple):
    """The report's opening section, and its lists of rows."""

    headline: str
    lines: Sequence[str]
    winner: RowResult | None = None
    class_counts: Mapping[str, int] | None = None
    results_heading: str = ""
    results: Sequence[RowResult] = ()
    """Labelled rows, without the winner."""
    predictions_heading: str = ""
    predictions: Sequence[RowPrediction] = ()


class RowListing(NamedTuple):
    """The table of the screen's result view (F5), and the message below it."""

    results: list[RowResult]
    message: str
    starred_rows: Sequence[int] = ()
    extra_columns: Mapping[str, list[str]] | None = None


class PanelLine(NamedTuple):
    """A line of the answer panel. Italics mark what comes from a model or a sample."""

    text: str
    style: Literal["", "bold", "italic", "bold italic"] = ""


class PlaceholderContent(NamedTuple):
    """An answer panel that has no result to show yet."""

    title: str
    text: str


class ParagraphContent(NamedTuple):
    """An answer panel with one paragraph."""

    title: str
    text: str


class WinnerContent(NamedTuple):
    """An answer panel with `lines`, then a row's inputs, then warnings."""

    title: str
    lines: list[PanelLine]
    inputs: dict[str, str | None]
    warnings: tuple[str, ...]


class ClassCountsContent(NamedTuple):
    """An answer panel with `lines`, then a bar for each class."""

    title: str
    lines: list[PanelLine]
    class_counts: dict[str, int]


class RecallContent(NamedTuple):
    """An answer panel with `lines`, then the recall curve."""

    title: str
    lines: list[PanelLine]
    spent_at_positives: list[int] | None
    """For each positive row, the labels spent when it was found. None until it has been loaded."""
    spent_count: int


type PanelContent = PlaceholderContent | ParagraphContent | WinnerContent | ClassCountsContent | RecallContent
