"""A standalone menu, for a choice that is made before a study exists."""

from collections.abc import Mapping

from textual.app import App

from labeler.tui.dialogs import ChoiceDialog, DialogChoice


class MenuApp(App[str | None]):
    """An app that shows one `ChoiceDialog` and exits with the selected key, or None if it is cancelled."""

    CSS_PATH = "labeler.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, title: str, choices: Mapping[str, str]) -> None:
        super().__init__()
        self._dialog = ChoiceDialog(title, [DialogChoice(key, text) for key, text in choices.items()])

    def on_mount(self) -> None:
        """Open the dialog, and exit with its result."""
        self.push_screen(self._dialog, self.exit)

    def key_ctrl_c(self) -> None:
        """Exit without a choice."""
        self.exit()
