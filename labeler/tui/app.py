"""The application, which paints immediately and loads the study and the screens in the background."""

from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, override

from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import ProgressBar, Static

from labeler.errors import LabelerError
from labeler.tui.key_queue import QUIT_KEYS
from labeler.tui.study_app import StudyApp
from labeler.utils.formatting import ProgressCallback, to_printable
from labeler.utils.signals import TERMINATION_SIGNALS, handle_signals

if TYPE_CHECKING:
    from labeler.study.study import Study
    from labeler.study_builder import StudyBuilder, StudyBuilderFactory

type StudyLoader = Callable[[ProgressCallback], Study | StudyBuilder | StudyBuilderFactory]


class LabelerApp(StudyApp):
    """Shows a progress bar while `load_study` runs, and then the labelling screen or a set-up screen."""

    CSS_PATH = "labeler.tcss"
    TITLE = "labeler"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            key,
            "quit",
            "Quit",
            show=key == QUIT_KEYS[0],
            priority=True,
            tooltip="Leave; every answer is saved",
        )
        for key in QUIT_KEYS
    ]

    def __init__(self, source_name: str, load_study: StudyLoader) -> None:
        super().__init__()
        self._source_name = source_name
        self._study_loader = load_study
        self._progress_bar = ProgressBar(total=1, show_eta=False)

    @override
    def compose(self) -> ComposeResult:
        caption = Static(to_printable(f"Opening {self._source_name}…"), markup=False)
        yield Vertical(caption, self._progress_bar, id="opening")

    def on_mount(self) -> None:
        """Start loading the study."""
        self.run_worker(self._open_first_screen())

    async def _open_first_screen(self) -> None:
        """Load the study and push its first screen, or set `load_error` and exit."""
        try:
            load_result = await self.run_in_executor(self._load_study)
        except LabelerError as error:
            self.load_error = error
            self.exit()
            return
        from labeler.study.study import Study
        from labeler.tui.screens.label_screen import LabelScreen

        if isinstance(load_result, Study):
            await self.push_screen(LabelScreen())
        else:
            # This module imports polars, which must not delay the first question of a resumed study.
            from labeler.tui.screens.setup_screen import create_initial_screen

            await self.push_screen(create_initial_screen(load_result))

    def _load_study(self) -> Study | StudyBuilder | StudyBuilderFactory:
        """Import the screens and return the loader's result. This runs in the study thread."""

        def report_progress(step: str, fraction: float) -> None:
            self.call_later(self._progress_bar.update, progress=fraction)

        # The screens import NumPy, which must not delay the first paint.
        import_module("labeler.tui.screens.label_screen")
        return self.register_study(self._study_loader(report_progress))

    @override
    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Yield a command for each enabled binding of `screen` with a tooltip, then Theme and Quit."""
        for _, binding, is_enabled, _ in screen.active_bindings.values():
            if binding.tooltip and is_enabled and binding.action not in ("quit", "command_palette"):
                callback = partial(screen.run_action, binding.action)
                yield SystemCommand(binding.description, binding.tooltip, callback)
        for command in super().get_system_commands(screen):
            if command.title in ("Theme", "Quit"):
                yield command


def run_app(source_name: str, load_study: StudyLoader) -> str:
    """Run the app on the result of `load_study` until the user quits, and return the exit message."""
    app = LabelerApp(source_name, load_study)
    # The default handlers would exit without restoring the terminal mode.
    with handle_signals(TERMINATION_SIGNALS, lambda *_: app.exit()):
        app.run()
    exit_message = app.finish_session(app.size.width)
    if app.return_code:
        raise SystemExit(app.return_code)
    return exit_message
