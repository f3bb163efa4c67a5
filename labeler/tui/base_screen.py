"""The base class of all full screens, and the decorator that runs their methods as workers."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from functools import wraps
from typing import Any, ClassVar, Concatenate, cast, override

from textual.binding import Binding, BindingType
from textual.css.query import NoMatches
from textual.screen import Screen

from labeler.errors import LabelerError
from labeler.study.study import Study
from labeler.tui.dialogs import ChoiceDialog, DialogChoice, FormDialog
from labeler.tui.study_app import StudyApp
from labeler.tui.widgets.basic import MessageLine
from labeler.utils.text_layout import format_paragraph

KEY_DISPLAY_NAMES = {"question_mark": "?", "equals_sign": "=", "pageup": "PgUp", "pagedown": "PgDn"}


class BaseScreen(Screen[int | str | None]):
    """A screen with access to the study, dialogs, help, and a `MessageLine` whose id is `message`."""

    HELP_TEXT: ClassVar[str] = ""
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f1", "help", "Help", priority=True)]

    @property
    def study_app(self) -> StudyApp:
        return cast(StudyApp, self.app)

    @property
    def study(self) -> Study:
        """The open study. Call its methods only inside `run_in_executor`."""
        assert self.study_app.study is not None
        return self.study_app.study

    def run_in_executor[ResultT](
        self, function: Callable[[], ResultT], *, block_keys: bool = True
    ) -> Awaitable[ResultT]:
        """Call `function` in the study thread. See `StudyApp.run_in_executor`."""
        return self.study_app.run_in_executor(function, block_keys=block_keys)

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether `action` is enabled. F5 opens Best if the aim has a winner, and Review if not."""
        if action == "open_view" and parameters[0] in ("Best", "Review"):
            enabled_view_name = "Best" if self.study_app.settings.aim.has_winner else "Review"
            return parameters[0] == enabled_view_name
        return True

    def show_message(self, text: str, *, is_error: bool = False) -> None:
        """Show `text` in the message line."""
        self.query_one("#message", MessageLine).show_message(text, is_error=is_error)

    async def prompt_choice(
        self, title: str, choices: Mapping[str, str], render_body: Callable[[int], str] | None = None
    ) -> str | None:
        """Return the key that the user selects from `choices`, or None if the dialog is closed.

        `render_body` returns the text above the choices, given the dialog's width.
        """
        dialog_choices = [DialogChoice(key, text) for key, text in choices.items()]
        return await self.app.push_screen_wait(ChoiceDialog(title, dialog_choices, render_body))

    async def prompt_form[ResultT](
        self, title: str, fields: Mapping[str, str], handle_values: Callable[[list[str]], ResultT]
    ) -> ResultT | None:
        """Return the result of `handle_values` for the submitted values, or None if the form is cancelled.

        `fields` maps each label to its initial value. `handle_values` runs in the study thread.
        """

        def submit_values(values: list[str]) -> Awaitable[ResultT]:
            return self.run_in_executor(lambda: handle_values(values))

        return await self.app.push_screen_wait(FormDialog(title, fields, submit_values))

    def action_help(self) -> None:
        """Show `HELP_TEXT` and the enabled key bindings in a dialog."""
        key_names_by_tooltip = self._group_key_names_by_tooltip()

        def render_help(width: int) -> str:
            binding_lines = [
                format_paragraph(tooltip, width, f"{' '.join(key_names):16}")
                for tooltip, key_names in key_names_by_tooltip.items()
            ]
            return "\n".join([format_paragraph(self.HELP_TEXT, width), "", *binding_lines])

        self.app.push_screen(ChoiceDialog("Help", [], render_help))

    def _group_key_names_by_tooltip(self) -> dict[str, list[str]]:
        """Return the enabled keys by tooltip. Those of `BINDINGS` come first, in their declared order."""
        declared_tooltips = [binding.tooltip for binding in self.BINDINGS if isinstance(binding, Binding)]

        def get_sort_index(binding: Binding) -> int:
            if binding.tooltip in declared_tooltips:
                return declared_tooltips.index(binding.tooltip)
            return len(declared_tooltips)

        bindings = [binding for _, binding, is_enabled, _ in self.active_bindings.values() if is_enabled]
        key_names_by_tooltip: dict[str, list[str]] = {}
        for binding in sorted(bindings, key=get_sort_index):
            if binding.tooltip:
                key_name = KEY_DISPLAY_NAMES.get(binding.key, binding.key)
                key_names_by_tooltip.setdefault(binding.tooltip, []).append(key_name)
        return key_names_by_tooltip


def run_in_worker[ScreenT: BaseScreen, **Params](
    method: Callable[Concatenate[ScreenT, Params], Coroutine[Any, Any, None]],
) -> Callable[Concatenate[ScreenT, Params], None]:
    """Wrap the coroutine `method` so that calling it starts a Textual worker.

    The method can then await the study and dialogs without blocking the screen's message loop.
    A `LabelerError` that it raises is shown in the message line.
    """

    @wraps(method)
    def start_worker(screen: ScreenT, /, *args: Params.args, **kwargs: Params.kwargs) -> None:
        async def run_method() -> None:
            try:
                await method(screen, *args, **kwargs)
            except LabelerError as error:
                screen.show_message(str(error), is_error=True)
            except NoMatches:
                # The widgets are gone if the user left the screen while the worker was running.
                if screen.app.is_running and screen in screen.app.screen_stack:
                    raise

        screen.run_worker(run_method)  # type: ignore[arg-type]

    return start_worker
