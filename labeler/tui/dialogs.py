"""Modal dialogs for selecting a choice, filling in a form, or reading a text."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import ClassVar, NamedTuple, override

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.events import Key
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList

from labeler.errors import LabelerError
from labeler.tui.widgets.basic import LineInput, MessageLine, ResponsiveText, render_plain_text

# If any label of a form is longer than this, each label is placed above its input and not beside it.
MAX_INLINE_LABEL_LENGTH = 20
# Only the digits 1 to 9 select a numbered choice with one key press.
MAX_NUMBERED_CHOICE_COUNT = 9


def build_numbered_choices(texts: Iterable[str]) -> dict[str, str]:
    """Return `texts` as dialog choices with the keys "1", "2" and so on."""
    return {str(number): text for number, text in enumerate(texts, 1)}


class DialogChoice(NamedTuple):
    """An option of a `ChoiceDialog`, and the key that selects it."""

    key: str
    text: str


class Dialog[ResultT](ModalScreen[ResultT | None]):
    """A modal screen that Escape dismisses with the result None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close")]

    def create_container(self, title: str, key_hint: str) -> Vertical:
        """Return the dialog's frame, with `title` in its top border and `key_hint` in its bottom border."""
        container = Vertical(classes="dialog")
        container.border_title = render_plain_text(title)
        container.border_subtitle = key_hint
        return container


class ChoiceDialog(Dialog[str]):
    """A dialog whose result is the key of the selected choice. Without choices, it only shows its body."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "scroll_page(-1)", priority=True),
        Binding("pagedown", "scroll_page(1)", priority=True),
    ]

    def __init__(
        self, title: str, choices: list[DialogChoice], render_body: Callable[[int], str] | None = None
    ) -> None:
        super().__init__()
        self._title = title
        self._choices = choices
        self._body_renderer = render_body

    @override
    def compose(self) -> ComposeResult:
        key_hint = "PgUp and PgDn scroll · Esc closes" if self._body_renderer else "Esc closes"
        with self.create_container(self._title, key_hint):
            if self._body_renderer:
                body = ResponsiveText()
                classes = "with-choices" if self._choices else ""
                with VerticalScroll(classes=classes, can_focus=not self._choices):
                    yield body
                body.set_renderer(self._body_renderer)
            if self._choices:
                options = (
                    render_plain_text(f"{choice.key}  ", "bold") + render_plain_text(choice.text)
                    for choice in self._choices
                )
                yield OptionList(*options, compact=True)

    def action_scroll_page(self, direction: int) -> None:
        """Scroll the body by one page: down if `direction` is 1, and up if it is -1."""
        for body in self.query(VerticalScroll):
            body.scroll_relative(y=direction * (body.size.height - 1), animate=False, immediate=True)

    def on_key(self, event: Key) -> None:
        """Select the choice whose key was pressed, if there is one."""
        if any(choice.key == event.character for choice in self._choices):
            event.stop()
            self.dismiss(event.character)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        """Dismiss the dialog with the key of the selected option."""
        self.dismiss(self._choices[event.option_index].key)


class FormDialog[ResultT](Dialog[ResultT]):
    """A form whose result is that of `handle_values` for the submitted values.

    If `handle_values` raises `LabelerError`, the form stays open with its values and shows the error.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", priority=True),
        Binding("down", "app.focus_next", priority=True),
    ]

    def __init__(
        self, title: str, fields: Mapping[str, str], handle_values: Callable[[list[str]], Awaitable[ResultT]]
    ) -> None:
        super().__init__()
        self._title = title
        self._fields = fields
        self._handle_values = handle_values

    @override
    def compose(self) -> ComposeResult:
        enter_hint = "Enter goes on, then accepts" if len(self._fields) > 1 else "Enter accepts"
        label_length = max(map(len, self._fields))
        with self.create_container(self._title, f"{enter_hint} · Esc cancels"):
            with VerticalScroll(can_focus=False):
                for label, value in self._fields.items():
                    field = LineInput(value, compact=True)
                    if label_length <= MAX_INLINE_LABEL_LENGTH:
                        yield Horizontal(Label(render_plain_text(label.ljust(label_length))), field)
                    else:
                        yield Label(render_plain_text(label))
                        yield field
            yield MessageLine()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        """Submit the form if Enter was pressed in the last input, and otherwise focus the next input."""
        event.stop()
        if event.input is self.query(Input).last():
            self.run_worker(self._submit_form())
        else:
            self.focus_next()

    async def _submit_form(self) -> None:
        """Dismiss the form with the handler's result, or show the handler's error."""
        values = [field.value.strip() for field in self.query(Input)]
        try:
            self.dismiss(await self._handle_values(values))
        except LabelerError as error:
            self.query_one(MessageLine).show_message(str(error), is_error=True)
