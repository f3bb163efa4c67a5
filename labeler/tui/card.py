"""The card: the cells of a question's row, or pair of rows, laid out as styled lines."""

import re
from collections.abc import Collection, Sequence
from itertools import batched, zip_longest

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from labeler.core.text.tokens import is_unspaced, split_words, tokenize_text
from labeler.presentation.rows import format_cell
from labeler.study.records import Question
from labeler.tables.columns import Column
from labeler.utils.formatting import format_stored_outcome, to_printable
from labeler.utils.text_layout import wrap_preserving_lines

# A card of up to this many lines keeps the table's column order, which is easier to follow from row to row.
MAX_UNSORTED_LINE_COUNT = 12
MAX_COLUMN_COUNT = 120
# A card with more cells than this puts several on a line, if they fit.
MAX_STACKED_CELL_COUNT = 8
# The first free text is styled as a title if it takes at most this many lines.
MAX_TITLE_LINE_COUNT = 3
COLUMN_SEPARATOR = "  "
SEARCH_MATCH_STYLE = "reverse"
NAME_AND_VALUE_STYLES = ("dim", "bold")


def render_card(
    question: Question,
    columns: Sequence[Column],
    split_column_names: Collection[str],
    search_query: str,
    width: int,
) -> list[Text]:
    """Return the lines that show `columns` of `question`, with the words of `search_query` highlighted.

    A long card is reordered: identifiers first, then the columns that differ between the two rows, then
    `split_column_names`, which the tree tests.
    """
    if question.other:
        nonblank_columns = [
            column
            for column in columns
            if question.written[column.name] or question.other_written[column.name]
        ]
        columns = nonblank_columns or columns
    render_columns = _render_row_pair if question.other else _render_single_row
    shows_free_text = not question.other and any(column.type == "text" for column in columns)
    if len(columns) > MAX_COLUMN_COUNT or (
        not shows_free_text and len(render_columns(question, columns, width)) > MAX_UNSORTED_LINE_COUNT
    ):
        columns = _sort_by_relevance(question, columns, split_column_names)
    lines = render_columns(question, columns[:MAX_COLUMN_COUNT], width)
    hidden_count = len(columns) - MAX_COLUMN_COUNT
    if hidden_count > 0:
        lines.append(Text(f"and {hidden_count:,} more: ctrl+o shows them all", "italic"))
    if search_pattern := _build_search_pattern(search_query):
        for line in lines:
            line.highlight_regex(search_pattern, SEARCH_MATCH_STYLE)
    return lines


def _sort_by_relevance(
    question: Question, columns: Sequence[Column], split_column_names: Collection[str]
) -> list[Column]:
    """Sort `columns`: identifiers, then those that differ between the rows, then `split_column_names`."""

    def get_sort_key(column: Column) -> tuple[bool, bool, bool]:
        name = column.name
        is_different = bool(question.other) and question.written[name] != question.other_written[name]
        return column.role != "identifier", not is_different, name not in split_column_names

    return sorted(columns, key=get_sort_key)


def _build_search_pattern(search_query: str) -> str:
    """Return a case-insensitive regex for the words of `search_query`, or "" if it has no tokens.

    Only whole words match, except in scripts that are written without spaces.
    """
    tokens = tokenize_text(search_query)
    if not tokens:
        return ""
    word_patterns = (
        re.escape(word) if is_unspaced(word) else rf"(?<![^\W_]){re.escape(word)}(?![^\W_])"
        for word in {*tokens, *split_words(search_query.lower())}
    )
    return f"(?i){'|'.join(word_patterns)}"


def _render_single_row(question: Question, columns: Sequence[Column], width: int) -> list[Text]:
    """Return the lines for one row and its known outcomes. Free text gets the full `width`."""
    cells = [(column.name, format_cell(question.written[column.name])) for column in columns]
    cells += [(name, f"{format_stored_outcome(value)} (known)") for name, value in question.known.items()]
    text_column_names = {column.name for column in columns if column.type == "text"}
    free_texts = {name: text for name, text in cells if name in text_column_names or "\n" in text}
    short_cells = [(name, text) for name, text in cells if name not in free_texts]

    free_text_lines = []
    for index, (name, text) in enumerate(free_texts.items()):
        wrapped_lines = wrap_preserving_lines(text, width)
        is_title = index == 0 and len(wrapped_lines) <= MAX_TITLE_LINE_COUNT
        free_text_lines.append(Text(to_printable(name), "dim"))
        free_text_lines.extend(Text(line, "bold" if is_title else "") for line in wrapped_lines)
    short_cell_lines = _render_named_cells(short_cells, width) if short_cells else []
    if text_column_names and len(short_cell_lines) > MAX_TITLE_LINE_COUNT:
        return free_text_lines + short_cell_lines
    return short_cell_lines + free_text_lines


def _render_named_cells(cells: list[tuple[str, str]], width: int) -> list[Text]:
    """Return the lines for the `(name, value)` pairs in `cells`, stacked or, if they fit, as a grid."""
    separator_width = len(COLUMN_SEPARATOR)
    name_width = max(cell_len(to_printable(name)) for name, _ in cells)
    value_width = max(cell_len(to_printable(value)) for _, value in cells)
    cells_per_line = (width + separator_width) // (name_width + value_width + 2 * separator_width)
    if len(cells) > MAX_STACKED_CELL_COUNT and cells_per_line > 1:
        grid_cells = [
            _render_side_by_side(cell, [name_width, value_width], NAME_AND_VALUE_STYLES)[0] for cell in cells
        ]
        return [
            Text(COLUMN_SEPARATOR).join(line_cells)
            for line_cells in batched(grid_cells, cells_per_line, strict=False)
        ]
    name_width = min(name_width, max(width * 2 // 5, width - value_width - separator_width))
    widths = [name_width, width - name_width - separator_width]
    return [line for cell in cells for line in _render_side_by_side(cell, widths, NAME_AND_VALUE_STYLES)]


def _render_row_pair(question: Question, columns: Sequence[Column], width: int) -> list[Text]:
    """Return the lines that show both rows of a comparison side by side, with differing cells marked."""
    separator_width = len(COLUMN_SEPARATOR)
    name_width = min(max(cell_len(column.name) for column in columns), width // 3)
    value_width = (width - name_width - 1 - 3 * separator_width) // 2
    widths = [1, name_width, value_width, value_width]
    headings = ["", "", f"← row {question.row}", f"→ row {question.other}"]
    lines = _render_side_by_side(headings, widths, ["", "", "reverse", "reverse"])
    for column in columns:
        left_text = format_cell(question.written[column.name])
        right_text = format_cell(question.other_written[column.name])
        if left_text != right_text:
            texts = ["≠", column.name, left_text, right_text]
            lines += _render_side_by_side(texts, widths, ["", "dim", "bold", "bold"])
        elif cell_len(left_text) <= value_width or "\n" in left_text:
            lines += _render_side_by_side(["", column.name, left_text, right_text], widths, ["dim"] * 4)
        else:
            merged_widths = [1, name_width, 2 * value_width + separator_width]
            lines += _render_side_by_side(["", column.name, f"both: {left_text}"], merged_widths, ["dim"] * 3)
    return lines


def _render_side_by_side(texts: Sequence[str], widths: Sequence[int], styles: Sequence[str]) -> list[Text]:
    """Return lines with `texts` in adjacent columns, each wrapped to its width so that nothing is cut off."""
    wrapped_texts = [wrap_preserving_lines(text, width) for text, width in zip(texts, widths, strict=True)]
    return [
        Text(COLUMN_SEPARATOR).join(
            Text(set_cell_size(fragment, width), style)
            for fragment, width, style in zip(fragments, widths, styles, strict=True)
        )
        for fragments in zip_longest(*wrapped_texts, fillvalue="")
    ]
