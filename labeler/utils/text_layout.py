"""Plain-text tables and paragraphs that fit a width, whatever the length of the user's names."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.table import Table
from rich.text import Text

from labeler.utils.formatting import format_rounded, to_printable, truncate_middle

COLUMN_GAP = "  "
MAX_VALUE_WIDTH = 24
# In a table that is too wide, a heading wraps at this width unless its values are wider.
WRAPPED_HEADING_WIDTH = 10
MAX_HEADING_LINES = 3
MAX_LABEL_LINES = 6


class LayoutRow(NamedTuple):
    """A row of `format_fitted_table`: a label, and a value for each heading."""

    label: str
    values: list[str]
    prefix: str = ""
    """The text before the first line of the label."""
    continuation_prefix: str = ""
    """The text before each further line of the label. It is as wide as `prefix`."""


def wrap_text(text: str, width: int) -> list[str]:
    """Return `text` as lines of at most `width` terminal cells, broken at spaces where possible."""
    width = max(width, 2)
    lines = [""]
    for word in _iter_words(to_printable(text), width):
        extended_line = f"{lines[-1]} {word}".lstrip()
        if cell_len(extended_line) <= width:
            lines[-1] = extended_line
        elif cell_len(word) <= width:
            lines.append(word)
        else:
            lines[-1:] = chop_cells(extended_line, width)
    return [line.rstrip() for line in lines]


def split_printable_lines(text: str) -> list[str]:
    """Return the lines of `text` with their indentation, and without control characters."""
    return [to_printable(line.expandtabs(4)) for line in re.split(r"\r\n|[\r\n]", text)]


def wrap_preserving_lines(text: str, width: int) -> list[str]:
    """Return `text` wrapped to `width`, keeping its line breaks and indentation."""
    lines = []
    for line in split_printable_lines(text):
        if cell_len(line) <= width:
            lines.append(line)
            continue
        indent = " " * min(len(line) - len(line.lstrip()), width // 2)
        lines += [indent + part for part in wrap_text(line, width - len(indent))]
    return lines


def compute_distinguishing_digits(pairs: Iterable[tuple[float, float]], min_digits: int = 3) -> int:
    """Return the fewest significant digits, from `min_digits`, that resolve the difference in each pair.

    Pairs that are not finite, or differ only by floating-point error, are ignored.
    """
    unequal_pairs = [
        pair for pair in pairs if math.isfinite(sum(pair)) and not math.isclose(*pair, rel_tol=1e-12)
    ]
    for digits in range(min_digits, 15):
        if all(_is_distinguishable_after_rounding(first, second, digits) for first, second in unequal_pairs):
            return digits
    return 15


def _is_distinguishable_after_rounding(first: float, second: float, digits: int) -> bool:
    """Return whether `first` and `second` stay distinguishable when rounded to `digits` significant digits.

    They must differ, the last digit must be no coarser than their difference, and neither may round up to
    the next power of ten, as 99.9978 does to `100`.
    """
    # Twelve digits discard floating-point error.
    precise_values = [Decimal(format_rounded(value, 12)) for value in (first, second)]
    rounded_values = [Decimal(format_rounded(value, digits)) for value in (first, second)]
    gains_digit = any(
        precise.adjusted() != rounded.adjusted()
        for precise, rounded in zip(precise_values, rounded_values, strict=True)
    )
    last_digit_exponent = max(map(abs, precise_values)).adjusted() - digits + 1
    difference_exponent = Decimal(format_rounded(first - second, 3)).adjusted()
    is_distinct = rounded_values[0] != rounded_values[1]
    return is_distinct and last_digit_exponent <= difference_exponent and not gains_digit


def _iter_words(text: str, width: int) -> Iterator[str]:
    """Yield the words of `text`. A comparison such as `speed <= 40` is one word if it fits in `width`."""
    for phrase in re.findall(r"\S+(?: (?:<=?|>|=) \S+)*", text):
        if cell_len(phrase) <= width:
            yield phrase
        else:
            yield from phrase.split()


def format_paragraph(text: str, width: int, prefix: str = "") -> str:
    """Return `text` wrapped to `width`, with `prefix` on its first line and a hanging indent."""
    lines = wrap_text(text, width - len(prefix))
    return prefix + f"\n{' ' * len(prefix)}".join(lines)


def format_fitted_table(
    headings: list[str], rows: list[LayoutRow], width: int, title: str = ""
) -> tuple[list[str], list[str]]:
    """Return the lines of a table of `rows` within `width`, and the `headings` whose columns did not fit.

    Values are right-aligned, and `title` is the heading of the labels.
    """
    rows = [
        row._replace(values=[truncate_middle(text, MAX_VALUE_WIDTH) for text in row.values]) for row in rows
    ]
    full_label_width = max(len(title), *(len(row.prefix) + cell_len(row.label) for row in rows))
    max_prefix_width = max(len(row.prefix) for row in rows)
    min_label_width = min(full_label_width, max(width * 2 // 5, max_prefix_width + 12))
    widths = _compute_column_widths(headings, rows, width - full_label_width, width - min_label_width)
    label_width = min(full_label_width, width - sum(widths) - len(COLUMN_GAP) * len(widths))

    header = [title]
    for heading, column_width in zip(headings, widths, strict=False):
        header.append("\n".join(_wrap_and_truncate(heading, column_width, MAX_HEADING_LINES)))
    body = []
    for row in rows:
        label_lines = _wrap_and_truncate(row.label, label_width - len(row.prefix), MAX_LABEL_LINES)
        label = row.prefix + f"\n{row.continuation_prefix}".join(label_lines)
        body.append([label, *row.values[: len(widths)]])
    return format_columns(body, header, [label_width, *widths]), headings[len(widths) :]


def format_columns(
    rows: Sequence[Sequence[str]], headings: Sequence[str] = (), widths: Sequence[int] = ()
) -> list[str]:
    """Return `rows` as lines, with the first column left-aligned and the others right-aligned.

    A cell may have several lines.
    """
    table = Table(box=None, padding=(0, 0, 0, len(COLUMN_GAP)), pad_edge=False, show_header=any(headings))
    for index in range(len(rows[0])):
        table.add_column(
            Text(headings[index] if headings else ""),
            justify="right" if index else "left",
            width=widths[index] if widths else None,
            no_wrap=True,
        )
    for row in rows:
        table.add_row(*map(Text, row))
    lines = Console(width=10**6).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def _compute_column_widths(
    headings: list[str], rows: list[LayoutRow], preferred_width: int, max_width: int
) -> list[int]:
    """Return the widths of the leading value columns that fit in `max_width` cells.

    No heading wraps if all the columns fit in `preferred_width`.
    """
    value_widths = [max(cell_len(row.values[index]) for row in rows) for index in range(len(headings))]
    full_widths = [
        max(value_width, cell_len(heading))
        for value_width, heading in zip(value_widths, headings, strict=True)
    ]
    if sum(full_widths) + len(COLUMN_GAP) * len(full_widths) <= preferred_width:
        return full_widths
    widths = []
    remaining_width = max_width
    for value_width, full_width in zip(value_widths, full_widths, strict=True):
        width = max(value_width, min(full_width, WRAPPED_HEADING_WIDTH))
        remaining_width -= width + len(COLUMN_GAP)
        if remaining_width < 0:
            break
        widths.append(width)
    return widths


def _wrap_and_truncate(text: str, width: int, max_lines: int) -> list[str]:
    """Return `text` wrapped to `width`. Beyond `max_lines`, the lines before the last are truncated."""
    lines = wrap_text(text, width)
    if len(lines) > max_lines:
        lines[max_lines - 2 : -1] = [chop_cells(lines[max_lines - 2], max(width - 1, 2))[0] + "…"]
    return lines
