"""A scrollable view of any number of lines."""

from collections.abc import Callable
from typing import override

from rich.text import Text
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

MOUSE_SCROLL_LINE_COUNT = 2


class Pager(Widget):
    """Shows styled lines. Only the visible ones are drawn, and new lines do not trigger a screen layout."""

    class Moved(Message):
        """The lines or the scroll position may have changed."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._line_renderer: Callable[[int], list[Text]] = lambda width: []
        self._rendered_width = 0
        self._first_line_index = 0
        self.lines: list[Text] = []

    @property
    def remaining_line_count(self) -> int:
        """The number of lines below the viewport."""
        return max(len(self.lines) - self.size.height - self._first_line_index, 0)

    def set_renderer(self, renderer: Callable[[int], list[Text]], *, preserve_scroll: bool = False) -> None:
        """Show the lines of `renderer(width)`, from the top unless `preserve_scroll` is set."""
        self._line_renderer = renderer
        self._rendered_width = self.size.width
        self.lines = renderer(self._rendered_width) if self._rendered_width else []
        self._scroll_to_line(self._first_line_index if preserve_scroll else 0)

    def scroll_lines(self, line_count: int) -> bool:
        """Scroll down by `line_count`, or up if it is negative, and return whether the position changed."""
        previous_index = self._first_line_index
        self._scroll_to_line(previous_index + line_count)
        return self._first_line_index != previous_index

    def _scroll_to_line(self, index: int) -> None:
        """Make `index` the first visible line, clamped to the scrollable range, and post `Moved`."""
        self._first_line_index = max(min(index, len(self.lines) - self.size.height), 0)
        self.refresh()
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        """Render the lines again if the width changed, and clamp the scroll position."""
        if self.size.width != self._rendered_width:
            self.set_renderer(self._line_renderer, preserve_scroll=True)
        else:
            self._scroll_to_line(self._first_line_index)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_lines(MOUSE_SCROLL_LINE_COUNT)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_lines(-MOUSE_SCROLL_LINE_COUNT)

    @override
    def render_line(self, y: int) -> Strip:
        index = self._first_line_index + y
        line = self.lines[index] if index < len(self.lines) else Text()
        # `Text.render` omits the base style of a text without spans, and `join` turns that style into a span.
        segments = Text().join([line]).render(self.app.console)
        return Strip(segments).adjust_cell_length(self.size.width).apply_style(self.rich_style)
