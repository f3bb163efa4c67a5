"""The set-up screen, on which the user reviews the columns and options before the study is created."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, override

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer

from labeler.core.aims import resolve_aim
from labeler.core.strategies import resolve_strategy
from labeler.errors import LabelerError
from labeler.goal_text import parse_goals
from labeler.presentation.columns import describe_column_role, format_column_examples, format_table_size
from labeler.search_space.candidates import Candidates
from labeler.search_space.factors import Factors
from labeler.study_builder import StudyBuilder, StudyBuilderFactory
from labeler.tables.columns import Column
from labeler.tables.unresolved import Resolution
from labeler.tui.base_screen import BaseScreen, run_in_worker
from labeler.tui.forms.factors_screen import FactorsScreen
from labeler.tui.forms.goal_dialogs import BEST_AIM_KEY, prompt_goal
from labeler.tui.forms.settings_dialogs import PLAN_DIALOGS, format_instructions_summary, format_overlap
from labeler.tui.forms.study_dialogs import parse_count, prompt_strategy
from labeler.tui.screens.label_screen import LabelScreen
from labeler.tui.widgets.basic import MessageLine, ResponsiveText, TextTable, render_cell, render_plain_text
from labeler.utils.formatting import format_count, format_list, quote_for_shell
from labeler.utils.text_layout import format_paragraph


class _SetupPreview(NamedTuple):
    """What the set-up screen shows for `builder`."""

    builder: StudyBuilder
    table_rows: list[list[Text]]
    notes: list[str]
    next_step: str


class SetupScreen(BaseScreen):
    """A table of the columns and their roles, with keys that change `builder` and create its study."""

    HELP_TEXT = (
        "Check how the table was read. Inputs are known for every row; a goal is what you "
        "measure or judge, and its column need not exist yet. Nothing is written until you start."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter",
            "start_study",
            "Start",
            priority=True,
            tooltip="Create the study and go to the first question",
        ),
        Binding("n", "add_goal", "New goal", tooltip="Add a goal that has no column yet"),
        Binding("f", "edit_factors", "Factors", tooltip="Change the factors"),
        Binding("g", "set_goal", "Goal", tooltip="Make this column a goal, or change its aim"),
        Binding("i", "assign_role('inputs')", "Input", tooltip="Make this column an input"),
        Binding("x", "assign_role('ignore')", "Ignore", tooltip="Leave this column out"),
        Binding(
            "d",
            "assign_role('identifiers')",
            "Identifier",
            show=False,
            tooltip="Show this column, but never pick by it",
        ),
        Binding(
            "y",
            "toggle_column_type",
            "Type",
            show=False,
            tooltip="Switch between numbers as amounts and as names",
        ),
        Binding(
            "t", "assign_role('text')", "Text", tooltip="Read this column as prose, and pick by its words"
        ),
        Binding(
            "w", "prompt_option('w')", "Search", show=False, tooltip="Give words to start the search from"
        ),
        Binding(
            "o",
            "prompt_option('o')",
            "Overlap",
            show=False,
            tooltip="Send a share of the rows to a second person",
        ),
        Binding(
            "r",
            "prompt_option('i')",
            "Instructions",
            show=False,
            tooltip="Give instructions for those who answer",
        ),
        Binding("b", "set_budget", "Budget", tooltip="Set how many labels you can afford"),
        Binding(
            "c",
            "toggle_compare",
            "Compare",
            show=False,
            tooltip="Switch between giving values and comparing pairs",
        ),
        Binding("s", "choose_strategy", "Strategy", show=False, tooltip="Choose how rows are picked"),
        Binding("question_mark", "help", "Help", show=False, tooltip="Show this help"),
    ]

    def __init__(self, builder: StudyBuilder) -> None:
        super().__init__()
        self.builder = builder
        self._table = TextTable()

    @override
    def compose(self) -> ComposeResult:
        yield ResponsiveText("banner")
        yield self._table
        yield ResponsiveText("plan")
        yield MessageLine("message")
        yield Footer(compact=True, show_command_palette=False)

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether `action` is enabled.

        Setting a goal, a type or a role other than "ignore" requires a table, editing factors requires
        factors, and search terms require a `find` goal.
        """
        has_factors = self.builder.draft.factors is not None
        if action in ("set_goal", "toggle_column_type") or (
            action == "assign_role" and parameters != ("ignore",)
        ):
            return not has_factors
        if action == "edit_factors":
            return has_factors
        if parameters == ("w",):
            return _has_find_goal(self.builder)
        return True

    @run_in_worker
    async def on_mount(self) -> None:
        await self._update_builder(lambda: self.builder)
        self.study_app.key_queue.enable_input()
        await self._prompt_column_resolutions()

    def action_edit_factors(self) -> None:
        async def accept_factors(screen: BaseScreen, factors: Factors) -> None:
            await self._update_builder(lambda: self.builder.with_factors(factors))
            screen.dismiss()

        self.app.push_screen(FactorsScreen(self.builder.draft.factors, accept_factors))

    @run_in_worker
    async def action_set_goal(self) -> None:
        await self._prompt_and_set_goal(self._selected_column.name)

    @run_in_worker
    async def action_add_goal(self) -> None:
        await self._prompt_and_set_goal(None)

    @run_in_worker
    async def action_prompt_option(self, key: str) -> None:
        """Show the dialog `PLAN_DIALOGS[key]`, and apply its result to the plan."""
        if plan := await PLAN_DIALOGS[key](self, self.builder.plan, self.builder.plan.with_options):
            await self._update_builder(lambda: replace(self.builder, plan=plan))

    @run_in_worker
    async def action_assign_role(self, role: str) -> None:
        """Assign `role`, a role name that `StudyBuilder.with_role` accepts, to the selected column."""
        column = self._selected_column
        if self.builder.draft.factors and column.role != "goal":
            raise LabelerError(f"{column.name} is a factor; press f to change or remove it.")
        await self._update_builder(lambda: self.builder.with_role(column.name, role))

    @run_in_worker
    async def action_toggle_column_type(self) -> None:
        column = self._selected_column
        await self._update_builder(lambda: self.builder.with_toggled_type(column))

    @run_in_worker
    async def action_set_budget(self) -> None:
        plan = self.builder.plan
        fields = {"How many labels can you afford?": str(plan.budget)}
        # Building a plan validates the budget while the form is still open.
        new_plan = await self.prompt_form(
            "Budget", fields, lambda values: replace(plan, budget=parse_count(values[0]))
        )
        if new_plan:
            await self._update_plan(budget=new_plan.budget)

    @run_in_worker
    async def action_toggle_compare(self) -> None:
        await self._update_plan(compare=not self.builder.plan.compare)

    @run_in_worker
    async def action_choose_strategy(self) -> None:
        if strategy := await prompt_strategy(self):
            await self._update_plan(strategy=resolve_strategy(strategy).name)

    @run_in_worker
    async def action_start_study(self) -> None:
        """Create the study and show its first question, or prompt for a missing resolution or goal."""
        if self.builder.draft.unresolved_columns:
            await self._prompt_column_resolutions()
            return
        if _needs_goal(self.builder):
            self.action_add_goal()
            return
        is_fully_labelled = await self.run_in_executor(lambda: self.builder.is_fully_labelled)
        if is_fully_labelled and not await self._confirm_fully_labelled_study():
            return
        self.show_message("Saving the study…")
        await self.run_in_executor(lambda: self.study_app.register_study(self.builder.create_study()))
        self.app.switch_screen(LabelScreen())

    @property
    def _selected_column(self) -> Column:
        return self.builder.draft.candidates.columns[self._table.cursor_row]

    async def _update_builder(self, create_builder: Callable[[], StudyBuilder]) -> None:
        """Replace `builder` with the result of `create_builder`, which runs in the executor, and redraw."""

        def compute_preview() -> _SetupPreview:
            builder = create_builder()
            if _has_find_goal(self.builder) and not _has_find_goal(builder):
                # Search terms are valid only with a goal to find.
                builder = replace(builder, plan=replace(builder.plan, search=""))
            return _build_preview(builder)

        preview = await self.run_in_executor(compute_preview)
        self.builder = preview.builder
        self._table.set_rows(["column", "type", "role", ""], preview.table_rows)
        draft = self.builder.draft
        if draft.factors:
            banner = f"{draft.factors.size_text}."
        else:
            banner = format_table_size(draft.origin.name, draft.candidates)
        self.query_one("#banner", ResponsiveText).set_renderer(lambda _: render_plain_text(banner, "bold"))
        self.query_one("#plan", ResponsiveText).set_renderer(
            lambda width: "\n".join(format_paragraph(note, width) for note in preview.notes if note)
        )
        self.show_message(preview.next_step)

    async def _update_plan(self, **changes: Any) -> None:
        await self._update_builder(lambda: replace(self.builder, plan=replace(self.builder.plan, **changes)))

    async def _prompt_column_resolutions(self) -> None:
        """Ask how to read each unresolved column, until none is left or the user closes the dialog."""
        while self.builder.draft.unresolved_columns:
            column = self.builder.draft.unresolved_columns[0]
            resolutions = (*column.resolutions, Resolution("ignore", column.name, "Ignore the column"))
            resolutions_by_key = {
                str(number): resolution for number, resolution in enumerate(resolutions, start=1)
            }
            choices = {key: resolution.description for key, resolution in resolutions_by_key.items()}
            title = f"How should {column.name} be read?"
            key = await self.prompt_choice(title, choices, partial(format_paragraph, column.message))
            if key is None:
                return
            await self._update_builder(partial(self.builder.with_resolution, resolutions_by_key[key]))

    async def _prompt_and_set_goal(self, column_name: str | None) -> None:
        """Ask for the goal of `column_name`, or for a new goal if it is None, and add it to the draft."""
        other_goals = tuple(goal for goal in self.builder.draft.candidates.goals if goal.name != column_name)
        aim_key = BEST_AIM_KEY if other_goals and resolve_aim(other_goals).has_winner else None
        goal = await prompt_goal(self, column_name, aim_key)
        if not goal:
            return
        # This raises if the goal cannot be combined with the others.
        parse_goals([*(other_goal for other_goal in other_goals if other_goal.name != goal.name), goal])
        await self._update_builder(lambda: self.builder.with_goal(goal))
        if (
            goal.positive_class
            and self.builder.draft.candidates.text_columns
            and not self.builder.plan.search
        ):
            self.action_prompt_option("w")

    async def _confirm_fully_labelled_study(self) -> bool:
        """Ask what to do with a fully labelled table, and return whether to create a study of it."""
        choices = {
            "t": "Show its tree",
            "p": "Practise on it, with the outcomes hidden",
            "k": "Keep the outcomes in a study, to add candidates to later",
        }
        key = await self.prompt_choice("Every row has its outcomes already", choices)
        if key == "t":
            explanation = await self.run_in_executor(self.builder.build_explanation)
            # The first rendering is the slow one, so it runs off the event loop.
            await self.run_in_executor(explanation.text)
            self.study_app.exit_message_factory = explanation.text
            await self.prompt_choice("What makes a row good", {}, explanation.text)
        elif key == "p":
            await self._update_plan(practice=True)
        return key in ("p", "k")


def create_initial_screen(builder_or_factory: StudyBuilder | StudyBuilderFactory) -> BaseScreen:
    """Return the set-up screen for a builder or, for a factory, the factors screen that leads to it."""
    if isinstance(builder_or_factory, StudyBuilder):
        return SetupScreen(builder_or_factory)

    async def accept_factors(screen: BaseScreen, factors: Factors) -> None:
        builder = await screen.run_in_executor(lambda: builder_or_factory(factors))
        screen.app.switch_screen(SetupScreen(builder))

    return FactorsScreen(None, accept_factors)


def _build_preview(builder: StudyBuilder) -> _SetupPreview:
    """Return the screen's content for `builder`. This reads the table, so call it in the study thread."""
    candidates = builder.draft.build_stored_table(builder.plan).candidates
    unresolved_names = {column.name for column in builder.draft.unresolved_columns}
    table_rows = [
        _render_unresolved_row(column)
        if column.name in unresolved_names
        else _render_column_row(candidates, builder.draft.factors, column)
        for column in candidates.columns
    ]
    notes = [*candidates.notes, builder.describe_priors(), *_format_plan_lines(builder)]
    return _SetupPreview(builder, table_rows, notes, _describe_next_step(builder))


def _render_column_row(candidates: Candidates, factors: Factors | None, column: Column) -> list[Text]:
    """Return the cells that show the name, type, role and example values of `column`."""
    style = {"goal": "bold", "ignored": "dim"}.get(column.role, "")
    factor = factors.factors_by_name.get(column.name) if factors else None
    examples = factor.description if factor else format_column_examples(candidates, column)
    description = "; ".join(filter(None, [describe_column_role(column, candidates.goals), examples]))
    return [
        render_cell(column.name, style),
        *(render_plain_text(text, style) for text in (column.type, column.role, description)),
    ]


def _render_unresolved_row(column: Column) -> list[Text]:
    return [
        render_cell(column.name, "italic"),
        render_plain_text("?"),
        render_plain_text("?"),
        render_plain_text("needs a choice", "italic"),
    ]


def _format_plan_lines(builder: StudyBuilder) -> list[str]:
    """Return lines that show the options of `builder`, each with the key that changes it."""
    plan = builder.plan
    answer_kind = "comparisons of pairs" if plan.compare else "values"
    lines = [
        f"Budget (b): {format_count(plan.budget, 'label')}. Strategy (s): {plan.strategy}. Answers (c): "
        f"{answer_kind}.",
        f"Second opinions (o): {format_overlap(plan)}. "
        f"Instructions (r): {format_instructions_summary(plan)}.",
        f"The answers will be saved in {quote_for_shell(builder.location)}.",
    ]
    if _has_find_goal(builder):
        lines.insert(0, f"Search words (w): {plan.search or 'none'}.")
    return lines


def _describe_next_step(builder: StudyBuilder) -> str:
    """Return the hint that says what Enter will do."""
    if unresolved_columns := builder.draft.unresolved_columns:
        return (
            f"Press Enter to choose how to read {format_list(column.name for column in unresolved_columns)}."
        )
    if _needs_goal(builder):
        ending = "." if builder.draft.factors else ", or g on its column."
        return f"What will you measure or judge? Press Enter to name it{ending}"
    if builder.is_fully_labelled:
        return "No outcome is missing. Press n to add one to measure, or Enter for the tree or practice."
    return "Enter starts."


def _needs_goal(builder: StudyBuilder) -> bool:
    return not builder.draft.candidates.goals and not builder.plan.compare


def _has_find_goal(builder: StudyBuilder) -> bool:
    # A draft's goals are not validated yet, so they may not resolve to an aim.
    return any(goal.positive_class for goal in builder.draft.candidates.goals)
