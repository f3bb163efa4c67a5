"""Rendering of the legend that lists a goal's classes and their keys."""

from rich.cells import cell_len
from rich.text import Text

from labeler.tui.widgets.basic import render_plain_text
from labeler.utils.formatting import truncate_middle

MAX_CLASS_NAME_WIDTH = 30
ITEM_SEPARATOR = "  "
# An item takes at least one cell and a separator, which bounds how many can fit.
MIN_ITEM_WIDTH = 3


def render_legend_item(key: str, class_name: str) -> Text:
    """Return `class_name`, preceded by `key` unless that is empty."""
    name_text = render_plain_text(truncate_middle(class_name, MAX_CLASS_NAME_WIDTH))
    return Text.assemble((key, "bold underline"), " ", name_text) if key else name_text


def pack_legend_items(items: list[Text], trailing_item: Text, width: int, height: int) -> list[Text]:
    """Return at most `height` lines: the `items` that fit, a count of the rest, and `trailing_item`."""
    max_visible_count = min(len(items), width * height // MIN_ITEM_WIDTH)
    for visible_count in range(max_visible_count, -1, -1):
        visible_items = items[:visible_count]
        if hidden_count := len(items) - visible_count:
            visible_items.append(render_plain_text(f"… {hidden_count:,} more: type", "dim"))
        lines = _wrap_items([*visible_items, trailing_item], width)
        if len(lines) <= height:
            break
    return [Text(ITEM_SEPARATOR).join(line) for line in lines[:height]]


def _wrap_items(items: list[Text], width: int) -> list[list[Text]]:
    """Distribute the non-empty `items` greedily over lines of `width` cells."""
    lines: list[list[Text]] = []
    # Initializing `line_width` to `width` makes the first item start a new line.
    line_width = width
    for item in filter(None, items):
        line_width += len(ITEM_SEPARATOR) + cell_len(item.plain)
        if line_width > width:
            lines.append([])
            line_width = cell_len(item.plain)
        lines[-1].append(item)
    return lines
