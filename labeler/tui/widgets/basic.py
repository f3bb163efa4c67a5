"""Small widgets that several screens use. None of them interprets a user's text as markup."""

import re
from collections.abc import Callable, Iterable
from typing import override

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual.events import Paste
from textual.message import Message
from textual.strip import Strip
from textual.widgets import DataTable, Input, Static

from labeler.utils.formatting import to_printable, truncate_middle

MAX_CELL_WIDTH = 28


def render_plain_text(text: str, style: str = "") -> Text:
    """Return `text` in `style`, with its unprintable characters replaced."""
    return Text(to_printable(text), style)


def render_cell(text: str, style: str = "") -> Text:
    """Return `text` in `style`, truncated in the middle to `MAX_CELL_WIDTH`."""
    return Text(truncate_middle(text, MAX_CELL_WIDTH), style)


class ResponsiveText(Static):
    """Text that is rendered again whenever the widget's width changes."""

    class Reflowed(Message):
        """The number of lines has changed."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, markup=False)
        self._text_renderer: Callable[[int], str | Text] = lambda width: ""
        self._rendered_width = 0
        self._rendered_text = Text()
        self.line_count = 0

    def set_renderer(self, renderer: Callable[[int], str | Text]) -> None:
        """Show `renderer(width)`. The call is deferred until the widget has a width."""
        self._text_renderer = renderer
        self._rendered_width = self.size.width
        if not self._rendered_width:
            return
        content = renderer(self._rendered_width)
        text = Text(content) if isinstance(content, str) else content
        line_count = text.plain.count("\n") + 1
        has_height_changed = line_count != self.line_count
        if text != self._rendered_text:
            # A screen layout is the slowest part of showing a new question, so avoid it if possible.
            self.update(text, layout=has_height_changed)
        if has_height_changed:
            self.post_message(self.Reflowed())
        self._rendered_text = text
        self.line_count = line_count

    def on_resize(self) -> None:
        """Render the text again if the width changed."""
        if self.size.width != self._rendered_width:
            previous_line_count = self.line_count
            self.set_renderer(self._text_renderer)
            if self.line_count != previous_line_count:
                # A layout that is requested during another layout can be lost.
                self.call_after_refresh(self.refresh, layout=True)


class LineInput(Input):
    """An `Input` that keeps every line of a paste, where Textual's keeps only the first."""

    def _on_paste(self, event: Paste) -> None:
        """Join the lines of `event.text`. Textual calls the handler of `Input` after this one."""
        text = "\n".join(line for line in event.text.splitlines() if line.strip())
        # Joined by only a space, the lines `12` and `345` would be parsed as the number 12 345.
        text = re.sub(r"(?<=[0-9]) *\n *(?=[0-9])", ", ", text)
        event.text = text.replace("\n", " ")


class MessageLine(Static):
    """A status or error message. With the CSS class `-steady`, only an error triggers a screen layout."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, markup=False)

    def show_message(self, text: str, *, is_error: bool = False) -> None:
        """Show `text`. An error is marked with a symbol as well as by color."""
        text = to_printable(f"✗ {text}" if is_error else text)
        if text != self.content:
            self.set_class(is_error, "-error")
            self.update(text, layout=is_error or not self.has_class("-steady"))


class TextTable(DataTable[Text]):
    """A table of styled, possibly multi-line cells, with a row cursor."""

    def __init__(self) -> None:
        super().__init__(cursor_type="row", zebra_stripes=True)

    def set_rows(self, headings: Iterable[str], rows: list[list[Text]]) -> None:
        """Replace the content with `headings` and `rows`, and keep the cursor at its row index."""
        cursor_row = self.cursor_row
        heading_cells = [render_cell(heading) for heading in headings]
        self.clear(columns=True)
        # Without explicit widths, `DataTable` can paint and cache a line before it has measured its columns.
        for column_cells in zip(heading_cells, *rows, strict=True):
            width = max(cell_len(line) for cell in column_cells for line in cell.plain.split("\n"))
            self.add_column(column_cells[0], width=width)
        for row_cells in rows:
            self.add_row(*row_cells, height=1 + max(cell.plain.count("\n") for cell in row_cells))
        self.move_cursor(row=cursor_row)

    @override
    def render_line(self, y: int) -> Strip:
        """Return line `y` with an ellipsis where an edge clips a cell, so that 0.153 never reads as 0.15."""
        line = super().render_line(y)
        viewport_width = self.scrollable_content_region.width
        if self.scroll_offset.x > 0:
            line = _replace_with_ellipsis(line, 0)
        if self.scroll_offset.x + viewport_width < self.virtual_size.width:
            line = _replace_with_ellipsis(line, viewport_width - 1)
        return line


def _replace_with_ellipsis(line: Strip, x: int) -> Strip:
    """Return `line` with an ellipsis in place of the character at `x`, unless that is blank."""
    character = line.crop(x, x + 1)
    if not character.text.strip():
        return line
    ellipsis = Strip([Segment("…", next(iter(character)).style)])
    return Strip.join([line.crop(0, x), ellipsis, line.crop(x + 1)])
