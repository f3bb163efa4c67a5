"""The banner and the panels that show the study's state on the labelling screen."""

from bisect import bisect_right
from typing import override

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll

from labeler.presentation.entries import format_entry
from labeler.presentation.rows import BLANK_CELL, format_inputs
from labeler.presentation.summaries import build_summary
from labeler.presentation.summaries.content import (
    ClassCountsContent,
    PanelContent,
    ParagraphContent,
    PlaceholderContent,
    RecallContent,
    WinnerContent,
)
from labeler.study.records import HistoryEntry
from labeler.study.settings import Settings
from labeler.tui.overview import LabelSummary, ProgressSummary, build_overview
from labeler.tui.widgets.basic import ResponsiveText, render_plain_text
from labeler.utils.formatting import format_count, format_stored_outcome, truncate_middle
from labeler.utils.text_layout import format_paragraph

BUDGET_BAR_WIDTH = 10
BANNER_CURVE_WIDTH = 10
SPARKLINE_BLOCKS = "▁▂▃▄▅▆▇█"
MAX_INPUT_COUNT = 30
MIN_STUDY_NAME_WIDTH = 12
# The kinds of entries that hold outcomes, each with the suffix that marks it.
ENTRY_KIND_SUFFIXES = {"label": "", "replicate": " (again)", "opinion": " (second)"}


def format_recall_curve(spent_at_positives: list[int], spent_count: int, width: int) -> str:
    """Return a sparkline, at most `width` wide, of the positives found against the labels spent.

    `spent_at_positives` holds, in ascending order, the labels spent when each positive row was found.
    """
    if not spent_at_positives or not spent_count:
        return ""
    step_count = min(width, spent_count)
    blocks = []
    for step in range(1, step_count + 1):
        positive_count = bisect_right(spent_at_positives, spent_count * step / step_count)
        fraction = positive_count / len(spent_at_positives)
        blocks.append(SPARKLINE_BLOCKS[int(fraction * (len(SPARKLINE_BLOCKS) - 1))])
    return "".join(blocks)


class Banner(ResponsiveText):
    """The top line: the study's name, its result so far, and the budget."""

    def update_content(
        self,
        study_name: str,
        settings: Settings,
        stage: str,
        label_summary: LabelSummary,
        progress_summary: ProgressSummary | None,
    ) -> None:
        """Show the parts of the overview that are loaded. A non-empty `stage` replaces the result."""
        overview = build_overview(label_summary, progress_summary)
        spent_count = overview.spent_count
        budget = settings.plan.budget
        filled_width = min(round(BUDGET_BAR_WIDTH * spent_count / budget), BUDGET_BAR_WIDTH)
        budget_bar = ("█" * filled_width).ljust(BUDGET_BAR_WIDTH, "░")
        budget_text = f"{spent_count:,} of {format_count(budget, 'label')}"
        spent_at_positives = overview.progress.found if overview.progress else []
        curve = format_recall_curve(spent_at_positives, spent_count, BANNER_CURVE_WIDTH)
        phrases = [stage] if stage else build_summary(settings).format_banner_phrases(overview)
        # From the longest to the shortest.
        headlines = [f"{', '.join(phrases[:end])} {curve}".strip() for end in range(len(phrases), 0, -1)]

        def render_line(width: int) -> Text:
            available_width = width - len(budget_text) - MIN_STUDY_NAME_WIDTH - 4
            headline = next((text for text in headlines if cell_len(text) <= available_width), stage)
            # The headline has priority over the bar. Next to the curve, the bar would look like part of it.
            has_bar = not curve and cell_len(headline) + BUDGET_BAR_WIDTH < available_width
            right = f"{budget_bar} {budget_text}" if has_bar else budget_text
            left_width = width - len(right) - 2
            name = truncate_middle(study_name, max(left_width - cell_len(headline) - 2, MIN_STUDY_NAME_WIDTH))
            left = Text.assemble(render_plain_text(name), "  ", render_plain_text(headline, "bold"))
            left.truncate(max(left_width, 0), overflow="ellipsis")
            padding = " " * max(width - cell_len(left.plain) - len(right), 1)
            return left + Text(padding + right)

        self.set_renderer(render_line)


class AnswerPanel(ResponsiveText):
    """Renders the `PanelContent` of the study's summary."""

    def update_content(
        self, settings: Settings, label_summary: LabelSummary, progress_summary: ProgressSummary | None
    ) -> None:
        """Show the parts of the overview that are loaded."""
        overview = build_overview(label_summary, progress_summary)
        content = build_summary(settings).build_panel_content(overview)
        if self.border_title != content.title:
            self.border_title = content.title
        self.set_renderer(lambda width: self._clip_to_height(self._render_panel(content, width), width))

    def on_resize(self) -> None:
        """Render again even if the width is unchanged, because the text also depends on the height."""
        self.set_renderer(self._text_renderer)

    def _render_panel(self, content: PanelContent, width: int) -> Text:
        match content:
            case PlaceholderContent():
                return Text(content.text, "dim")
            case ParagraphContent():
                return Text(format_paragraph(content.text, width))
            case WinnerContent():
                return self._render_winner(content, width)
            case ClassCountsContent():
                return self._render_class_counts(content, width)
            case RecallContent():
                return self._render_recall(content, width)

    def _render_winner(self, content: WinnerContent, width: int) -> Text:
        """Return the outcomes, inputs and warnings. Input names are omitted if the panel would overflow."""
        outcomes = Text.assemble(
            *((format_paragraph(line.text, width) + "\n", line.style) for line in content.lines)
        )
        inputs = format_paragraph(format_inputs(content.inputs), width)
        if (outcomes.plain + inputs).count("\n") >= self.size.height:
            # The question shows the names in the same order.
            cells = list(content.inputs.values())[:MAX_INPUT_COUNT]
            values = (truncate_middle(cell or BLANK_CELL, width - 1) for cell in cells)
            inputs = format_paragraph(", ".join(values), width)
        warnings = [Text("\n" + format_paragraph(warning, width), "italic") for warning in content.warnings]
        return Text.assemble(outcomes, inputs, *warnings)

    def _render_class_counts(self, content: ClassCountsContent, width: int) -> Text:
        """Return a bar for each class that fits in the panel, and the number of classes omitted."""
        lines = [Text(line.text, line.style) for line in content.lines]
        counts = list(content.class_counts.items())
        available_height = self.size.height - len(lines)
        if len(counts) > available_height:
            counts = counts[: max(available_height - 1, 1)]
        max_count = max(content.class_counts.values())
        name_width = min(max(cell_len(name) for name, _ in counts), width // 2)
        count_width = len(f"{max_count:,}")
        max_bar_width = width - name_width - count_width - 2
        for name, count in counts:
            # Rounded up, so that every class with a label has a bar.
            bar = "▪" * -(-count * max_bar_width // max_count)
            padded_name = set_cell_size(truncate_middle(name, name_width), name_width)
            lines.append(render_plain_text(f"{padded_name} {count:{count_width},} {bar}"))
        if omitted_count := len(content.class_counts) - len(counts):
            lines.append(Text(f"and {omitted_count:,} more", "dim"))
        return Text("\n").join(lines)

    def _render_recall(self, content: RecallContent, width: int) -> Text:
        """Return the lines of `content`, and its curve if there is a line left for it."""
        lines = [Text(line.text, line.style) for line in content.lines]
        if content.spent_at_positives is not None and len(lines) < self.size.height:
            lines.append(Text(format_recall_curve(content.spent_at_positives, content.spent_count, width)))
        return Text("\n").join(lines)

    def _clip_to_height(self, text: Text, width: int) -> Text:
        """Return the lines of `text` that fit in the panel, with an ellipsis if any are omitted."""
        lines = text.split("\n")
        visible_lines = lines[: max(self.size.height, 1)]
        if len(visible_lines) < len(lines):
            visible_lines[-1].append(" …")
            visible_lines[-1].truncate(width, overflow="ellipsis")
        return Text("\n").join(visible_lines)


class RecentPanel(ResponsiveText):
    """The last answers, one on each line."""

    BORDER_TITLE = "Last answers (F2)"

    def update_content(self, entries: list[HistoryEntry], author: str) -> None:
        """Show `entries`, naming every author other than `author`. Entries with a `status` are dimmed."""

        def render_entries(width: int) -> Text:
            lines = []
            for entry in entries:
                line = render_plain_text(format_entry_summary(entry, author), "dim" if entry.status else "")
                line.truncate(width, overflow="ellipsis")
                lines.append(line)
            return Text("\n").join(lines)

        self.set_renderer(render_entries)


class TreePanel(VerticalScroll, can_focus=False):
    """The scrollable tree, with the stopping advice on its lower border."""

    _titles = ("", "")

    @override
    def compose(self) -> ComposeResult:
        yield ResponsiveText()

    def set_titles(self, title: str, advice: str) -> None:
        """Set the border title to `title` and the border subtitle to `advice`, if either changed."""
        if (title, advice) != self._titles:
            self._titles = (title, advice)
            self.border_title = title
            self.border_subtitle = render_plain_text(advice)


def format_entry_summary(entry: HistoryEntry, author: str) -> str:
    """Return `entry` in short form, prefixed with its author if that is not `author`."""
    prefix = "" if entry.author == author else f"{truncate_middle(entry.author, 10)}, "
    if entry.kind in ENTRY_KIND_SUFFIXES and not entry.status:
        outcomes = ", ".join(map(format_stored_outcome, entry.outcomes.values()))
        return f"{prefix}row {entry.row}: {outcomes}{ENTRY_KIND_SUFFIXES[entry.kind]}"
    return prefix + format_entry(entry)
