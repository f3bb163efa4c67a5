"""The labelling screen's layout and content. `AnswerScreen` and `LabelScreen` add its actions."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import override

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widgets import Footer

from labeler.errors import StorageError
from labeler.presentation.charts import build_progress_chart
from labeler.presentation.summary import format_study_result
from labeler.study.records import Question
from labeler.study.study import Study
from labeler.tui.base_screen import BaseScreen, run_in_worker
from labeler.tui.card import render_card
from labeler.tui.overview import LabelSummary, ProgressSummary
from labeler.tui.question_state import QuestionState
from labeler.tui.throttle import RefreshThrottle
from labeler.tui.widgets.basic import MessageLine, ResponsiveText, render_plain_text
from labeler.tui.widgets.fields import GoalFieldList
from labeler.tui.widgets.pager import Pager
from labeler.tui.widgets.panels import AnswerPanel, Banner, RecentPanel, TreePanel, format_entry_summary
from labeler.tui.widgets.plot import PlotWidget
from labeler.utils.formatting import format_count

# Heights are in lines. The question box gets this many if the terminal has space for them.
PREFERRED_QUESTION_HEIGHT = 11
MIN_QUESTION_HEIGHT = 6
# The question box's border and hint line.
QUESTION_FRAME_HEIGHT = 3
# The banner, the reason, the message and the footer. If the card leaves no space for the panels below it,
# the recent answers or the advice replace the message's second line.
SCREEN_FRAME_HEIGHT = 5
MIN_TREE_HEIGHT = 4
# The height below which the bottom panels of a free-text study are hidden.
MIN_PANEL_HEIGHT = 8


class StaleRefreshError(Exception):
    """An overview refresh was cancelled or superseded, so its remaining steps are skipped."""


class DashboardScreen(BaseScreen):
    """Shows the question, and an overview of the study that is refreshed in the background.

    These CSS classes on the screen select the layout:

    - `-broad`: the card takes the full width, because of free text (`-reading`) or a pair (`-comparing`).
    - `-full`: the card takes the full height, and the bottom panels are hidden.
    - `-finished`: there is no question, and the card shows the study's result.
    - `-troubled`: the message is an error.
    - `-wide`: the terminal is wide enough for the plot (see `LabelerApp.HORIZONTAL_BREAKPOINTS`).
    """

    AUTO_FOCUS = ""

    def __init__(self) -> None:
        super().__init__()
        self.question_state: QuestionState | None = None
        self.fields = GoalFieldList()
        self.hint_line = MessageLine("hint")
        self.card_pager = Pager("card")
        self.throttle = RefreshThrottle()
        self.label_summary = LabelSummary(spent_count=0, recent_entries=[], class_counts={})
        self.actual_inputs: dict[str, str] = {}
        """The inputs that were actually run, where they differ from the question's."""
        self._progress_summary: ProgressSummary | None = None
        self._split_column_names: frozenset[str] = frozenset()
        self._question_height = 0
        self._refresh_generation = 0
        """A counter whose increment makes any running overview refresh stale."""

    @property
    def question(self) -> Question | None:
        return self.question_state.question if self.question_state else None

    @override
    def compose(self) -> ComposeResult:
        settings = self.study_app.settings
        has_free_text = any(column.type == "text" for column in settings.displayed_columns)
        is_comparison = settings.arity == 2
        needs_full_width = has_free_text or is_comparison
        self.set_class(needs_full_width, "-broad")
        self.set_class(has_free_text, "-reading")
        self.set_class(is_comparison, "-comparing")

        sidebar = Vertical(AnswerPanel(), RecentPanel(), id="side")
        yield Banner("banner")
        with Horizontal(id="top"):
            yield Vertical(self.card_pager, self.fields, self.hint_line, id="question")
            if not needs_full_width:
                yield sidebar
        yield MessageLine("reason").add_class("-steady")
        yield MessageLine("message").add_class("-steady")
        yield MessageLine("last").add_class("-steady")
        with Horizontal(id="bottom"):
            yield TreePanel()
            yield PlotWidget()
            if needs_full_width:
                yield sidebar
        yield Footer(compact=True, show_command_palette=False)

    async def show_question_state(self, state: QuestionState, *, reset_fields: bool = False) -> None:
        """Display `state`, and schedule a refresh of the overview.

        If the question is unchanged, the typed values are preserved unless `reset_fields` is set.
        """
        previous_state = self.question_state
        self.question_state = state
        self.study_app.settings = state.settings
        self.label_summary = replace(self.label_summary, spent_count=state.spent_count)
        self.cancel_overview_refresh()
        if previous_state and previous_state.settings.aim != state.settings.aim:
            self._progress_summary = None
        with self.study_app.key_queue.suppress_dispatch():
            await self.fields.set_goals(state.settings.goals)
        is_same_question = previous_state is not None and previous_state.question_key == state.question_key
        self._update_question_box(state, preserve_input=is_same_question and not reset_fields)
        self._update_panels()
        if not previous_state or previous_state.action_availability != state.action_availability:
            self.refresh_bindings()
        self.study_app.key_queue.enable_input()
        self.throttle.record_question_shown()
        self.call_after_refresh(self.refresh_overview)

    def _update_question_box(self, state: QuestionState, *, preserve_input: bool) -> None:
        """Show the fields, title, hint and card of `state`.

        With `preserve_input`, the typed values, `actual_inputs` and the scroll position are not reset.
        """
        question = state.question
        self.fields.show_fields(question.goals if question else (), preserve_values=preserve_input)
        is_finished = question is None
        if self.has_class("-finished") != is_finished:
            self.set_class(is_finished, "-finished")
            self._question_height = 0
        self.query_one("#question").border_title = render_plain_text(state.title)
        self.hint_line.show_message(state.hint)
        if question is None:
            self.card_pager.set_renderer(lambda width: [])
            return
        if not preserve_input:
            self.actual_inputs = {}
        self.card_pager.set_renderer(partial(self._render_card, question), preserve_scroll=preserve_input)

    def _render_card(self, question: Question, width: int) -> list[Text]:
        """Return the card for `question`, with `actual_inputs` beside the values that they override."""
        settings = self.study_app.settings
        cells = question.written | {
            name: f"{text} (asked: {question.written[name] or 'none'})"
            for name, text in self.actual_inputs.items()
        }
        # A blank factor is inactive in this row, so it is omitted.
        columns = [
            column
            for column in settings.displayed_columns
            if cells[column.name] or not settings.factor_texts or question.other
        ]
        return render_card(
            replace(question, written=cells), columns, self._split_column_names, settings.plan.search, width
        )

    def cancel_overview_refresh(self) -> None:
        """Make a running overview refresh stop before its next step."""
        self._refresh_generation += 1

    @run_in_worker
    async def refresh_overview(self) -> None:
        """Recompute the overview. A `StorageError` is ignored, since saving the next answer reports it."""
        self.cancel_overview_refresh()
        with suppress(StaleRefreshError, StorageError):
            await self._load_overview(self._refresh_generation)

    async def _load_overview(self, generation: int) -> None:
        """Load and show the parts of the overview, cheapest first, while `generation` is current."""
        self.label_summary = await self._run_refresh_step(
            LabelSummary.from_study, generation, is_throttled=False
        )
        self._update_panels()
        self._progress_summary = await self._run_refresh_step(ProgressSummary.from_study, generation)
        self._update_panels()
        if self.question is None:
            await self._show_study_result(generation)
        if self.has_class("-full", "-reading"):
            return
        explanation = await self._run_refresh_step(Study.tree, generation)
        self._split_column_names = frozenset(explanation.split_column_names)
        tree_renderer = explanation.tree_text if self.question else explanation.text
        self.query_one(TreePanel).query_one(ResponsiveText).set_renderer(tree_renderer)
        if self.has_class("-wide") and not self.has_class("-full"):
            plot = self.query_one(PlotWidget)
            plot.draw_chart(await self._run_refresh_step(build_progress_chart, generation))

    async def _show_study_result(self, generation: int) -> None:
        """Show the study's result in place of the card."""
        result_width = self.size.width - 6

        def format_result(study: Study) -> str:
            text = format_study_result(study, result_width)
            # The first `text()` call is slow and fills caches, so make it here and not in the UI thread.
            study.tree().text()
            return text

        result_text = await self._run_refresh_step(format_result, generation)
        self.card_pager.set_renderer(
            lambda width: [Text(line) for line in result_text.split("\n")], preserve_scroll=True
        )

    async def _run_refresh_step[ResultT](
        self, step: Callable[[Study], ResultT], generation: int, *, is_throttled: bool = True
    ) -> ResultT:
        """Return `step(study)`, computed in the study thread after any delay that the throttle requires.

        Raise `StaleRefreshError` if `generation` is out of date before or after the step.
        """
        step_name = step.__qualname__
        if is_throttled and self.question:
            delay_seconds = self.throttle.compute_delay(step_name)
            if delay_seconds:
                await asyncio.sleep(delay_seconds)

        def run_step() -> ResultT:
            if generation != self._refresh_generation:
                raise StaleRefreshError
            return self.throttle.run_timed(step_name, lambda: step(self.study))

        result = await self.run_in_executor(run_step, block_keys=False)
        if generation != self._refresh_generation:
            raise StaleRefreshError
        return result

    def _update_panels(self) -> None:
        """Show the cached summaries in the banner, the status lines and the visible panels."""
        assert self.question_state is not None
        settings = self.question_state.settings
        progress_summary = self._progress_summary
        advice = progress_summary.progress.advice if progress_summary else ""
        author = self.study.author
        are_panels_hidden = self.has_class("-full", "-broad")

        study_path = self.study.path
        source_name = study_path.name if settings.factor_texts and study_path else settings.origin.name
        self.query_one(Banner).update_content(
            source_name, settings, self.question_state.stage, self.label_summary, progress_summary
        )

        reason_line = self.query_one("#reason", MessageLine)
        if are_panels_hidden and progress_summary and progress_summary.progress.can_stop:
            reason_line.show_message(advice)
        elif self.question and self.question.reason:
            reason_line.show_message(f"Why: {self.question.reason}")
        else:
            reason_line.show_message("")

        last_line = self.query_one("#last", MessageLine)
        recent_entries = self.label_summary.recent_entries
        if are_panels_hidden:
            recent_text = " · ".join(format_entry_summary(entry, author) for entry in recent_entries)
            last_line.show_message(f"Last (F2): {recent_text}" if recent_text else "")
            return
        last_line.show_message(advice if self.has_class("-full") else "")
        self.query_one(AnswerPanel).update_content(settings, self.label_summary, progress_summary)
        self.query_one(RecentPanel).update_content(recent_entries, author)
        self.query_one(TreePanel).set_titles(f"{settings.aim.captions.tree_heading} (F3 explores)", advice)

    @override
    def show_message(self, text: str, *, is_error: bool = False) -> None:
        """Show `text` in the message line. In the `-full` layout, an error also takes the adjacent lines."""
        if is_error != self.has_class("-troubled"):
            self.set_class(is_error, "-troubled")
        super().show_message(text, is_error=is_error)

    def on_resize(self) -> None:
        """Fit the question box to the new terminal size, and refresh the overview."""
        self._question_height = 0
        self._resize_question_box()
        if self.question_state:
            self.call_after_refresh(self.refresh_overview)

    def on_pager_moved(self) -> None:
        """Fit the question box to the card, and show how many of its lines are below the viewport."""
        self._resize_question_box()
        remaining_line_count = self.card_pager.remaining_line_count
        subtitle = f"↓ {format_count(remaining_line_count, 'more line')}" if remaining_line_count else ""
        question_box = self.query_one("#question")
        if (question_box.border_subtitle or "") != subtitle:
            question_box.border_subtitle = subtitle

    def on_responsive_text_reflowed(self) -> None:
        """Fit the question box again, since the class legend may have changed its height."""
        self._resize_question_box()

    def _resize_question_box(self) -> None:
        """Fit the question box to its content, and set or clear the `-full` layout.

        The box shrinks only after `_question_height` is reset, so that the fields keep their position.
        """
        is_finished = self.has_class("-finished")
        available_height = self.size.height - SCREEN_FRAME_HEIGHT
        content_height = len(self.card_pager.lines) + self.fields.line_count + QUESTION_FRAME_HEIGHT
        target_height = max(
            content_height, self._question_height, PREFERRED_QUESTION_HEIGHT, available_height // 2
        )
        max_height = available_height * 2 // 3 if is_finished else available_height - MIN_TREE_HEIGHT
        min_bottom_height = MIN_PANEL_HEIGHT if self.has_class("-reading") else MIN_TREE_HEIGHT
        needs_full_height = target_height > available_height - min_bottom_height and not is_finished
        height = available_height if needs_full_height else min(target_height, max_height)
        height = max(height, MIN_QUESTION_HEIGHT)
        if height != self._question_height:
            self._question_height = height
            self.query_one("#top").styles.height = height
        if needs_full_height != self.has_class("-full"):
            self.set_class(needs_full_height, "-full")
            if self.question_state:
                self._update_panels()
                self.call_after_refresh(self.refresh_overview)

    def action_scroll_page(self, direction: int) -> None:
        """Scroll by one page through the card and then the tree: down if `direction` is 1, up if it is -1."""
        tree_panel = self.query_one(TreePanel)
        is_tree_first = direction < 0 and tree_panel.scroll_y
        card_page_height = max(self.card_pager.size.height - 1, 1)
        if not is_tree_first and self.card_pager.scroll_lines(direction * card_page_height):
            return
        tree_page_height = max(tree_panel.size.height - 1, 1)
        tree_panel.scroll_relative(y=direction * tree_page_height, animate=False, immediate=True)
