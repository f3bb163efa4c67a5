"""Dropping the rows that are not candidates: blank rows, units, totals and footnotes.

A row is dropped only on evidence. If the evidence is inconclusive, an error asks the user to decide.
"""

import math
import re
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from labeler.errors import LabelerError
from labeler.parsing.number_parsing import UNIT_PATTERN, is_numeric_text, parse_number
from labeler.tables.cells import clean_cell, is_missing_marker, quote_cell
from labeler.tables.readers.header import RawRow
from labeler.tables.readers.raw_table import RawTable
from labeler.utils.option_names import format_option

_TOTAL_PATTERN = r"(grand |sub-?)?totals?( \(.*\)| (for|of|all)\b.*)?|gesamt\w*|summe|totale|totaal|somme"
_STATISTIC_PATTERN = r"sum|mean|average|avg|median|min(imum)?|max(imum)?|count|std\.? ?(dev)?|sd|mittelwert"
_SUMMARY_PATTERN = f"{_TOTAL_PATTERN}|{_STATISTIC_PATTERN}"
_SUBTOTAL_CAPTIONS = ["Subtotal", "subtotal", "SUBTOTAL", "Sub-total", "Zwischensumme"]
_FOOTNOTE_PATTERN = r"```|#[# ]|\* |(?i:source|notes?|quelle|exported|generated)\b.*:"
# A unit, or the delimiter row of a Markdown table.
_UNIT_CELL_PATTERN = rf"\(?(?:{UNIT_PATTERN}|deg ?[CF]|(?i:units?))\)?|\[[^0-9].*\]|:?-{{3,}}:?"
# Above a column of numbers, these are values of a setting, not a second header.
_SETTING_PATTERN = r"none|auto|default|off|all|-?inf(inity)?|unlimited|control|baseline|max"
_QUALTRICS_IMPORT_ID_PATTERN = r"""\{\s*["']ImportId["']\s*:"""
_QUALTRICS_LABELS = {
    ("StartDate", "Start Date"),
    ("RecordedDate", "Recorded Date"),
    ("ResponseId", "Response ID"),
}
# The number of leading rows that show what a data row looks like.
_SAMPLE_ROW_COUNT = 50
_MAX_FOOTER_ROW_COUNT = 10


def drop_non_data_rows(table: RawTable, keep_lines: Collection[int]) -> RawTable:
    """Return `table` without blank rows, subheaders, repeated headers, footers and subtotals.

    A nonblank row whose line number is in `keep_lines` is never dropped.
    """
    if all(column.has_nulls() for column in table.cells):
        table = table.filter_rows(table.cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    table = drop_subheaders(table, keep_lines)

    header = tuple(map(clean_cell, table.header))
    column_index = next(index for index, name in enumerate(header) if name)
    row_indices = _find_matching_row_indices(table, column_index, [header[column_index]], keep_lines)
    rows = table.cells[row_indices].rows()
    header_indices = [index for index, row in zip(row_indices, rows, strict=True) if row == header]
    table = table.drop_rows(header_indices, "the header again")
    table = _drop_footers(table, keep_lines)

    subtotal_indices = _find_matching_row_indices(table, column_index, _SUBTOTAL_CAPTIONS, keep_lines)
    group_start = 0
    for row_index in subtotal_indices:
        if not all(_compare_with_column_sums(table.cells.row(row_index), table.cells[group_start:row_index])):
            raise _build_ambiguous_row_error(table, row_index, "a subtotal, but does not add up")
        group_start = row_index + 1
    return table.drop_rows(subtotal_indices, "a subtotal")


def drop_subheaders(table: RawTable, keep_lines: Collection[int]) -> RawTable:
    """Return `table` without the leading rows that describe its columns, except those in `keep_lines`."""
    qualtrics_indices = [
        index for index in range(_count_qualtrics_rows(table)) if table.line_numbers[index] not in keep_lines
    ]
    if qualtrics_indices:
        return table.drop_rows(qualtrics_indices, "Qualtrics' column descriptions")
    if table.cells.height > 1 and table.line_numbers[0] not in keep_lines and _has_unit_row(table):
        return table.drop_rows([0], "units")
    return table


def _count_qualtrics_rows(table: RawTable) -> int:
    """Return the number of leading rows of `table` that are Qualtrics' column descriptions.

    Qualtrics writes a row of question texts and, except in workbooks, a row of import identifiers.
    """
    rows = table.cells.head(2).rows()
    for index, row in enumerate(rows):
        cells = [cell for cell in row if cell]
        if cells and all(re.match(_QUALTRICS_IMPORT_ID_PATTERN, cell) for cell in cells):
            return index + 1
    if rows and not _QUALTRICS_LABELS.isdisjoint(zip(table.header, rows[0], strict=True)):
        return 1
    return 0


def is_footnote(row: RawRow, follows_blank_line: bool) -> bool:
    """Return whether `row` has one nonblank cell: a marked note, or 3 or more words after a blank line."""
    first_cell, *other_cells = (cell.strip() for cell in row if cell and cell.strip())
    if other_cells:
        return False
    return (follows_blank_line and first_cell.count(" ") > 1) or bool(re.match(_FOOTNOTE_PATTERN, first_cell))


def _find_matching_row_indices(
    table: RawTable, column_index: int, values: RawRow, keep_lines: Collection[int]
) -> list[int]:
    """Return the indices of up to 10,000 rows with one of `values` at `column_index`, except `keep_lines`."""
    is_match = pl.any_horizontal(pl.col(str(column_index)) == value for value in values)
    row_indices = table.cells.select(is_match).to_series().arg_true().head(10_000)
    return [index for index in row_indices if table.line_numbers[index] not in keep_lines]


def _build_ambiguous_row_error(table: RawTable, row_index: int, description: str) -> LabelerError:
    """Return an error that says that the row at `row_index` may be `description`, and asks for an option."""
    location = table.format_location(row_index).capitalize()
    line_number = table.line_numbers[row_index]
    first_cell = quote_cell(_get_first_nonblank_cell(table.cells.row(row_index)))
    return LabelerError(
        f"{location} ({first_cell}) may be {description}; "
        f"give {format_option('skip-line', line_number)} to leave it out, or "
        f"{format_option('keep-line', line_number)} to use it."
    )


def _matches_pattern(cell: str, pattern: str) -> bool:
    """Return whether `pattern` matches all of `cell`, ignoring case and a trailing colon."""
    return bool(re.fullmatch(pattern, cell.rstrip(": "), re.IGNORECASE))


def _is_numeric_column(cells: RawRow) -> bool | None:
    """Return whether all values in `cells` are numbers, or None if all are missing."""
    values = [cell for cell in cells if cell and not is_missing_marker(cell)]
    return all(map(is_numeric_text, values)) if values else None


def _has_unit_row(table: RawTable) -> bool:
    """Return whether the first row of `table` holds units. Raise if it may be another kind of subheader."""
    first_row = {index: cell for index, cell in enumerate(table.cells.row(0)) if cell}
    if any(map(is_numeric_text, first_row.values())):
        return False
    sample = table.cells[1:_SAMPLE_ROW_COUNT]
    is_numeric = {index: _is_numeric_column(sample.to_series(index).to_list()) for index in first_row}
    words = {index: cell for index, cell in first_row.items() if not is_missing_marker(cell)}
    if not words:
        return all(is_numeric.values()) and set(first_row.values()) <= {"-", "--", "–", "—"}
    words_above_numbers = [word for index, word in words.items() if is_numeric[index]]
    words_above_text = {word for index, word in words.items() if is_numeric[index] is False}
    if all(re.fullmatch(_UNIT_CELL_PATTERN, word) for word in words.values()):
        if all("---" in word for word in words.values()):
            return True
        # Above text, a bare L or M is a size.
        if words_above_numbers and all(
            _matches_pattern(word, r"[(\[].*|units?") for word in words_above_text
        ):
            return True
    unexpected_words = [word for word in words_above_numbers if not _matches_pattern(word, _SETTING_PATTERN)]
    if unexpected_words and (len(unexpected_words) > 1 or words_above_text <= set(unexpected_words)):
        raise _build_ambiguous_row_error(table, 0, "a second header, as it has words above numbers")
    return False


def _drop_footers(table: RawTable, keep_lines: Collection[int]) -> RawTable:
    """Return `table` without its first footer row, nor the later rows whose first cell is not a number.

    Only the trailing rows that all satisfy `_can_be_footer` are examined, at most `_MAX_FOOTER_ROW_COUNT`.
    Rows in `keep_lines` are kept.
    """
    row_count = table.cells.height
    start = row_count
    while start > max(1, row_count - _MAX_FOOTER_ROW_COUNT) and _can_be_footer(table.cells.row(start - 1)):
        start -= 1
    row_indices = [index for index in range(start, row_count) if table.line_numbers[index] not in keep_lines]
    for row_index in row_indices:
        if description := _classify_footer(table, row_index):
            later_indices = [
                index
                for index in row_indices
                if index > row_index and not is_numeric_text(_get_first_nonblank_cell(table.cells.row(index)))
            ]
            return table.drop_rows([row_index, *later_indices], description)
    if row_count - 1 in row_indices and _matches_pattern(
        _get_first_nonblank_cell(table.cells.row(-1)), _TOTAL_PATTERN
    ):
        remedy = f"{format_option('skip-line')} leaves it out"
        note = f"Kept {table.format_location(row_count - 1)}, as its numbers are not sums; {remedy}."
        return replace(table, notes=[*table.notes, note])
    return table


def _get_first_nonblank_cell(row: RawRow) -> str:
    """Return the first nonblank cell of `row`."""
    return next(cell for cell in row if cell)


def _can_be_footer(row: RawRow) -> bool:
    """Return whether `row` has only numbers and blanks, is captioned as a summary, or may be a footnote."""
    is_uncaptioned = None in row and all(is_numeric_text(cell) for cell in row if cell)
    return (
        is_uncaptioned
        or _matches_pattern(_get_first_nonblank_cell(row), _SUMMARY_PATTERN)
        or is_footnote(row, follows_blank_line=True)
    )


def _classify_footer(table: RawTable, row_index: int) -> str | None:
    """Return a description of the footer at `row_index`, or None if the row is data.

    Raise `LabelerError` if it looks like a total, but its numbers are not the sums.
    """
    row = table.cells.row(row_index)
    rows_above = table.cells[:row_index]
    caption = _get_first_nonblank_cell(row)
    caption_index = row.index(caption)
    sample_columns = list(zip(*rows_above.head(_SAMPLE_ROW_COUNT).rows(), strict=True))
    # The columns that are blank in `row` but filled in every sampled row: evidence that `row` is not data.
    omitted_columns = [
        column
        for cell, column in zip(row, sample_columns, strict=True)
        if cell is None and None not in column
    ]
    omits_text = any(_is_numeric_column(column) is False for column in omitted_columns)
    follows_blank_line = _is_after_blank_line(table, row_index)
    if is_numeric_text(caption):
        is_last_row = row_index == table.cells.height - 1
        is_totals_row = (
            is_last_row and omits_text and row_index > 2 and all(_compare_with_column_sums(row, rows_above))
        )
        return "totals" if is_totals_row else None
    if (rows_above.to_series(caption_index) == caption).any():
        return None
    if not _matches_pattern(caption, _SUMMARY_PATTERN):
        return "a remark" if omitted_columns and is_footnote(row, follows_blank_line) else None

    is_total = _matches_pattern(caption, _TOTAL_PATTERN)
    is_unlike_data = omits_text or follows_blank_line
    # `sum` and `mean` can be values of a setting, so they need more evidence.
    may_be_setting = not is_total and not is_unlike_data
    cells_above_caption = sample_columns[caption_index]
    # Below `max` and `min`, `avg` is one more setting.
    if may_be_setting and any(
        cell and _matches_pattern(cell, _STATISTIC_PATTERN) for cell in cells_above_caption
    ):
        return None
    is_subtotal = rows_above.to_series(caption_index).is_in(_SUBTOTAL_CAPTIONS).fill_null(False)
    sum_matches = _compare_with_column_sums(
        row, rows_above.filter(~is_subtotal), allow_means=is_total or caption.lower() != "sum"
    )
    has_enough_rows = row_index > (2 if may_be_setting else 1)
    if all(sum_matches) and has_enough_rows and not _matches_pattern(caption, "m(in|ax|edian).*"):
        return "totals"
    if is_unlike_data or (is_total and (any(sum_matches) or _is_numeric_column(cells_above_caption))):
        raise _build_ambiguous_row_error(table, row_index, "a total, but does not add up")
    return None


def _is_after_blank_line(table: RawTable, row_index: int) -> bool:
    """Return whether the line numbers have a gap between the row at `row_index` and the previous row."""
    previous_line_count = 1
    if table.line_noun == "line":
        previous_line_count += sum(cell.count("\n") for cell in table.cells.row(row_index - 1) if cell)
    return bool(table.line_numbers[row_index] - table.line_numbers[row_index - 1] > previous_line_count)


def _compare_with_column_sums(row: RawRow, rows_above: pl.DataFrame, allow_means: bool = False) -> list[bool]:
    """Return, for up to 20 numbers in `row`, whether each is the sum of its column in `rows_above`.

    With `allow_means`, the mean matches too. Columns whose cells all equal the number are skipped.
    Return `[False]` if no number is compared.
    """
    numeric_cells = [
        (cell, column) for cell, column in zip(row, rows_above, strict=True) if cell and is_numeric_text(cell)
    ]
    matches = [
        any(_is_column_sum(cell, column, decimal_mark, allow_means) for decimal_mark in ".,")
        for cell, column in numeric_cells[:20]
        # A number that all the rows share, such as 0, is no evidence.
        if len(column) == 1 or (column != cell).any()
    ]
    return matches or [False]


def _is_column_sum(cell: str, column: pl.Series, decimal_mark: str, allow_means: bool) -> bool:
    """Return whether `cell` is the sum of the numbers in `column`, or with `allow_means` their mean."""
    terms = []
    value_count = 0
    for text, count in column.drop_nulls().alias("cell").value_counts().rows():
        if number := parse_number(text):
            terms.append(float(number.to_plain_notation(decimal_mark)) * count)
            value_count += count
    total = math.fsum(terms)
    cell_number = parse_number(cell)
    if not value_count or not cell_number:
        return False
    plain_text = cell_number.to_plain_notation(decimal_mark)
    # The cell may be rounded to the decimals that it displays.
    decimal_count = len(plain_text.partition(".")[2])
    tolerance = 0.51 * 10**-decimal_count if decimal_count else 0
    expected_values = [total, total / value_count] if allow_means else [total]
    return any(math.isclose(float(plain_text), value, abs_tol=tolerance) for value in expected_values)
