"""The view of the predictions, for a study that has no winner."""

from typing import ClassVar, override

from textual.binding import Binding, BindingType

from labeler.errors import LabelerError
from labeler.tui.base_screen import run_in_worker
from labeler.tui.forms.study_dialogs import parse_count, prompt_classes_change
from labeler.tui.views.listing import ListingView

DEFAULT_CHECK_ROW_COUNT = 20


class ReviewView(ListingView):
    """Lists the predictions or the labelled rows, and offers a random check and changes to the classes."""

    view_name = "Review"
    HELP_TEXT = (
        "The unlabelled rows whose predictions, marked ~, are least sure or, when finding, the likeliest of "
        "them. Enter opens a row, to label it."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "l",
            "toggle_labelled_rows",
            "Labelled rows",
            tooltip="Switch between predictions and labelled rows",
        ),
        Binding(
            "r",
            "start_random_check",
            "Random check",
            tooltip="Spend a few labels on an exact test of the predictions",
        ),
        Binding("c", "edit_classes", "Classes", tooltip="Add, rename or merge classes"),
    ]
    shows_labelled = False

    @override
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("start_random_check", "edit_classes"):
            return self.study_app.settings.goals[0].is_nominal
        return super().check_action(action, parameters)

    @run_in_worker
    async def action_toggle_labelled_rows(self) -> None:
        """Switch between the predictions and the labelled rows."""
        self.shows_labelled = not self.shows_labelled
        await self.load_content()

    @run_in_worker
    async def action_edit_classes(self) -> None:
        """Prompt for a change to the classes, and reload the rows."""
        await prompt_classes_change(self)
        await self.load_content()

    @run_in_worker
    async def action_start_random_check(self) -> None:
        """Prompt for a row count, open that many random check questions, and dismiss the view."""

        def ask_check_questions(field_values: list[str]) -> bool:
            if not self.study.ask(parse_count(field_values[0]), check=True):
                raise LabelerError("No row could be drawn; raise the budget with F8, or give at least 1.")
            return True

        prompt = "How many random rows? Each costs a label; F5 then shows the result."
        fields = {prompt: str(DEFAULT_CHECK_ROW_COUNT)}
        if await self.prompt_form("Check the predictions", fields, ask_check_questions):
            self.dismiss()
