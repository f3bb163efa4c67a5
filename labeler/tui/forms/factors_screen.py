"""The editor for the factors, mixtures and forbidden combinations of a new or an existing study."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar, override

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Footer

from labeler.errors import LabelerError
from labeler.search_space.factors import Factors
from labeler.tui.base_screen import BaseScreen, run_in_worker
from labeler.tui.forms.factor_lines import (
    FACTOR_LINE_FORMS,
    FactorLine,
    list_factor_lines,
    parse_factor_lines,
    render_factor_rows,
)
from labeler.tui.forms.study_dialogs import show_changes
from labeler.tui.widgets.basic import MessageLine, ResponsiveText, TextTable, render_plain_text
from labeler.utils.formatting import format_count
from labeler.utils.text_layout import format_paragraph

NO_FACTORS_HINT = (
    "What can you vary? Press f to add a factor, such as a base or a temperature. To pick from a table of "
    "candidates instead, quit and run `labeler label TABLE`."
)


class FactorsScreen(BaseScreen):
    """Edits the lines of `factors`. Enter calls `accept_factors` with this screen and the edited factors.

    If `factors` is None, this is the app's first screen and cannot be dismissed.
    """

    HELP_TEXT = (
        "A factor is something that you can set. Every combination of the factors' values is a candidate."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept_factors", "Done", priority=True, tooltip="Take these factors"),
        Binding("f", "add_line('factor')", "Factor", tooltip="Add a factor, with its levels or its range"),
        Binding("m", "add_line('mixture')", "Mixture", tooltip="Add parts that have a fixed sum"),
        Binding("x", "add_line('never')", "Forbid", tooltip="Rule out some combinations"),
        Binding("e", "edit_line", "Edit", tooltip="Change this line"),
        Binding("d,delete", "remove_line", "Delete", tooltip="Remove this line"),
        Binding("r", "import_factors", "Read", show=False, tooltip="Add the factors of a sheet"),
        Binding("escape", "dismiss", "Back", show=False, tooltip="Go back, and change nothing"),
        Binding("question_mark", "help", "Help", show=False, tooltip="Show this help"),
    ]

    def __init__(
        self, factors: Factors | None, accept_factors: Callable[[BaseScreen, Factors], Awaitable[None]]
    ) -> None:
        super().__init__()
        self._factors = factors
        self._accept_factors = accept_factors
        self._is_first_screen = factors is None
        self._table = TextTable()

    @override
    def compose(self) -> ComposeResult:
        yield ResponsiveText("banner")
        yield self._table
        yield ResponsiveText("plan")
        yield MessageLine("message")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        """Show the initial factors, and start accepting keys."""
        self._show_factors()
        self.study_app.key_queue.enable_input()

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "dismiss" or not self._is_first_screen

    @property
    def _factor_lines(self) -> list[FactorLine]:
        return list_factor_lines(self._factors)

    def _show_factors(self) -> None:
        """Show the current factors in the table, the banner and the hint, and clear the message."""
        factors = self._factors
        if factors:
            self._table.set_rows(["", "name", "values"], render_factor_rows(factors, self.app.size.width))
            heading = f"{format_count(len(factors.factors_by_name), 'factor')}: {factors.size_text}."
            hint = f"That makes {factors.size_text}. Add more, or press Enter when done."
        else:
            self._table.set_rows([], [])
            heading = "No factors yet."
            hint = NO_FACTORS_HINT
        self.query_one("#banner", ResponsiveText).set_renderer(lambda _: render_plain_text(heading, "bold"))
        self.query_one("#plan", ResponsiveText).set_renderer(lambda width: format_paragraph(hint, width))
        self.show_message("")

    async def _prompt_and_store_line(self, kind: str, old_line: FactorLine | None = None) -> None:
        """Prompt for a line of `kind`, which replaces `old_line` or, if that is None, is appended."""
        lines = self._factor_lines
        form = FACTOR_LINE_FORMS[kind]
        index = lines.index(old_line) if old_line else len(lines)

        def parse_values(values: list[str]) -> Factors | None:
            new_line = FactorLine(kind, form.format_line(values))
            return parse_factor_lines([*lines[:index], new_line, *lines[index + 1 :]], self._factors)

        initial_values = form.split_line(old_line.text) if old_line else [""] * len(form.prompts)
        fields = dict(zip(form.prompts, initial_values, strict=True))
        if factors := await self.prompt_form(form.title, fields, parse_values):
            self._factors = factors
            self._show_factors()

    @run_in_worker
    async def action_add_line(self, kind: str) -> None:
        """Prompt for a new line of `kind`."""
        await self._prompt_and_store_line(kind)

    @run_in_worker
    async def action_edit_line(self) -> None:
        """Prompt for a replacement of the highlighted line."""
        if self._factors:
            line = self._factor_lines[self._table.cursor_row]
            await self._prompt_and_store_line(line.kind, line)

    @run_in_worker
    async def action_remove_line(self) -> None:
        """Remove the highlighted line."""
        lines = [line for index, line in enumerate(self._factor_lines) if index != self._table.cursor_row]
        self._factors = await self.run_in_executor(lambda: parse_factor_lines(lines, self._factors))
        self._show_factors()

    @run_in_worker
    async def action_import_factors(self) -> None:
        """Prompt for the path of a sheet, and add its factors."""

        def read_sheet(values: list[str]) -> Factors | None:
            sheet_lines = list_factor_lines(Factors.read(Path(values[0]).expanduser()))
            return parse_factor_lines([*self._factor_lines, *sheet_lines], self._factors)

        fields = {"The path of a sheet with a column of levels for each factor": ""}
        if factors := await self.prompt_form("Read factors", fields, read_sheet):
            self._factors = factors
            self._show_factors()

    @run_in_worker
    async def action_accept_factors(self) -> None:
        """Pass the factors to the callback, or prompt for the first factor if there is none."""
        if self._factors:
            await self._accept_factors(self, self._factors)
        else:
            await self._prompt_and_store_line("factor")


async def prompt_factors_change(screen: BaseScreen) -> None:
    """Edit the factors of the open study, and report the saved changes on `screen`."""
    study = screen.study
    change_descriptions = []
    old_factors = await screen.run_in_executor(lambda: study.factors)
    assert old_factors is not None

    async def save_factors(editor: BaseScreen, new_factors: Factors) -> None:
        old_names = old_factors.factors_by_name
        new_names = new_factors.factors_by_name
        if removed_names := [name for name in old_names if name not in new_names]:
            raise LabelerError(
                f"The factor {removed_names[0]} cannot be removed, because the labels depend on it; "
                "keep it, if only with one level, or press Esc."
            )
        added_names = [name for name in new_names if name not in old_names]
        removed_rules = [rule for rule in old_factors.forbid if rule not in new_factors.forbid]

        def update_study(values: list[str]) -> str:
            past_levels = {name: text for name, text in zip(added_names, values, strict=True) if text}
            return study.set(factors=new_factors, allow=removed_rules, so_far=past_levels)

        if added_names:
            fields = {f"What was {name} in the runs so far?": "" for name in added_names}
            description = await editor.prompt_form("New factors", fields, update_study)
        else:
            description = await editor.run_in_executor(lambda: update_study([]))
        if description is not None:
            change_descriptions.append(description)
            editor.dismiss()

    await screen.app.push_screen_wait(FactorsScreen(old_factors, save_factors))
    show_changes(screen, "".join(change_descriptions))
