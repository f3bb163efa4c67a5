"""Finding the header among a file's first rows, and making its names unique."""

import re
from collections.abc import Mapping, Sequence, Set
from itertools import pairwise

from labeler.errors import LabelerError
from labeler.parsing.column_names import make_unique_name, normalize_name
from labeler.parsing.number_parsing import is_numeric_text
from labeler.tables.cells import clean_cell, is_missing_marker
from labeler.tables.columns import FileOptions
from labeler.tables.readers.raw_table import validate_shape
from labeler.utils.formatting import truncate_middle
from labeler.utils.option_names import format_option

# Header detection examines this many rows, and this many cells of each.
HEADER_SCAN_ROW_COUNT = 100
_HEADER_SCAN_COLUMN_COUNT = 200

type RawRow = Sequence[str | None]


def find_header_line(
    leading_rows: Mapping[int, RawRow], options: FileOptions, line_noun: str
) -> tuple[int, list[str]]:
    """Return the line number of the header among `leading_rows`, and a note on any rows above it.

    `leading_rows` is keyed by line number, and `line_noun` is the word for a line in messages.
    """
    validate_shape(0, max(map(len, leading_rows.values()), default=0))
    rows = {
        line_number: [clean_cell(cell) for cell in row[:_HEADER_SCAN_COLUMN_COUNT]]
        for line_number, row in leading_rows.items()
    }
    rows = {line_number: row for line_number, row in rows.items() if any(row)}
    if not rows:
        raise LabelerError("The table is empty; give it a header and a row for each candidate.")
    header_line = options.header_line
    if header_line is None:
        header_line = _detect_header_line(rows, blank_lines=leading_rows.keys() - rows.keys())
        _validate_detected_header(rows, header_line, line_noun)
    elif header_line not in rows:
        raise LabelerError(
            f"There are no names in {line_noun} {header_line}; give another {format_option('header-line')}."
        )
    if len(rows[header_line]) == 1 and not options.separator and line_noun == "line":
        _reject_space_separators([rows[header_line], *_get_rows_below(rows, header_line)])
    for line_number in options.keep_lines or ():
        if line_number <= header_line:
            raise LabelerError(
                f"{line_noun.capitalize()} {line_number} is not below the header; "
                f"give {format_option('header-line')}."
            )
    first_line = min(rows)
    if first_line == header_line:
        return header_line, []
    title = truncate_middle(next(filter(None, rows[first_line])), 30)
    note = f"Took {line_noun} {header_line} as the header and skipped what is above it ('{title}')."
    return header_line, [note]


def deduplicate_names(header: RawRow) -> tuple[list[str], dict[str, str]]:
    """Return a unique name for each cell of `header`, and a map from each generated name to the original."""
    names = [" ".join((clean_cell(cell) or "").split()) for cell in header]
    reserved_names = {normalize_name(name) for name in names}
    seen_names: set[str] = set()
    unique_names = []
    original_names = {}
    for column_number, name in enumerate(names, 1):
        # polars would interpret such a name as a regular expression.
        if name.startswith("^") and name.endswith("$"):
            raise LabelerError(f"A name cannot both begin with ^ and end with $; rename the column {name}.")
        unique_name = name
        if not name or name in seen_names:
            unique_name = make_unique_name(name or f"column_{column_number}", reserved_names)
            reserved_names.add(normalize_name(unique_name))
            original_names[unique_name] = name
        seen_names.add(unique_name)
        unique_names.append(unique_name)
    return unique_names, original_names


def _validate_detected_header(rows: Mapping[int, RawRow], header_line: int, line_noun: str) -> None:
    """Raise `LabelerError` if the row at `header_line` looks like data."""
    header = rows[header_line]
    rows_below = _get_rows_below(rows, header_line)
    has_rows_above = min(rows) < header_line
    if _has_numeric_data_cells(header, rows_below) or (
        has_rows_above and _has_recurring_cell(header, rows_below)
    ):
        message = (
            f"{line_noun.capitalize()} {header_line} looks like data, not column names; "
            f"add a header above it, or give {format_option('header-line', header_line)} "
            "if these are the names"
        )
        if line_noun == "line" and has_rows_above:
            message += f", or {format_option('separator')} if it is one cell"
        raise LabelerError(f"{message}.")


def _reject_space_separators(rows: list[RawRow]) -> None:
    """Raise `LabelerError` if the header and other `rows` of a single column are a space-separated table."""
    split_rows = [(row[0] or "").split() for row in rows]
    is_rectangular = len(split_rows) > 1 and len(set(map(len, split_rows))) == 1
    if is_rectangular and all(any(map(is_numeric_text, words[1:])) for words in split_rows[1:]):
        raise LabelerError("The file's columns are separated by spaces; save it with commas or tabs instead.")


def _detect_header_line(rows: Mapping[int, RawRow], blank_lines: Set[int]) -> int:
    """Return the line number of the most probable header among `rows`.

    The candidates are the non-comment rows with more than about half as many nonblank cells as the fullest
    row. The first is chosen, unless `_is_better_header` prefers a later one.
    """
    cell_counts = {
        line_number: sum(map(bool, row)) for line_number, row in rows.items() if not _is_comment(row)
    }
    cell_counts = cell_counts or dict.fromkeys(rows, 1)
    max_cell_count = max(cell_counts.values())
    wide_lines = []
    for line_number, cell_count in cell_counts.items():
        # A table that was saved with its index has no first name.
        index_allowance = 0 if rows[line_number][0] else 1
        if 2 * cell_count + index_allowance > max_cell_count:
            wide_lines.append(line_number)
    best_line = wide_lines[0]
    for line_number in wide_lines[1:]:
        follows_blank_line = line_number - 1 in blank_lines
        if _is_better_header(rows, line_number, best_line, cell_counts, follows_blank_line):
            best_line = line_number
    return best_line


def _is_better_header(
    rows: Mapping[int, RawRow],
    line_number: int,
    best_line: int,
    cell_counts: Mapping[int, int],
    follows_blank_line: bool,
) -> bool:
    """Return whether the row at `line_number` is a more probable header than the one at `best_line`."""
    row = rows[line_number]
    best_row = rows[best_line]
    is_wider = cell_counts[line_number] > cell_counts[best_line]
    if is_wider and follows_blank_line and not any(cell and is_numeric_text(cell) for cell in row):
        return cell_counts[best_line] <= 2 or not _is_header_above_numeric_column(
            best_row, _get_rows_below(rows, best_line)
        )
    if is_wider:
        return _is_header_above_numeric_column(row, _get_rows_below(rows, line_number))
    if not follows_blank_line or cell_counts[line_number] < cell_counts[best_line]:
        return False
    # An export's metadata is as wide as a table of two columns, but few of its values are numbers.
    rows_between = [
        other_row for other_line, other_row in rows.items() if best_line < other_line < line_number
    ]
    has_table_started = len(rows_between) > 1 and _is_header_above_numeric_column(best_row, rows_between)
    return not has_table_started and _is_header_above_numeric_column(row, _get_rows_below(rows, line_number))


def _is_comment(row: RawRow) -> bool:
    """Return whether `row` is a comment, as `# made by hand, in May` is but `# of runs,time` is not."""
    return bool(re.match(r"#.*\w.*:|# (?!of\b)\w+ \w", row[0] or ""))


def _get_rows_below(rows: Mapping[int, RawRow], line_number: int) -> list[RawRow]:
    return [row for other_line, row in rows.items() if other_line > line_number]


def _get_column_values(rows: list[RawRow], column_index: int) -> list[str]:
    """Return the cells of `rows` at `column_index` that are neither blank nor a missing-value marker."""
    cells = (row[column_index] for row in rows if column_index < len(row))
    return [cell for cell in cells if cell and not is_missing_marker(cell)]


def _is_mostly_numeric(rows: list[RawRow], column_index: int) -> bool:
    """Return whether more than half of the values of `rows` at `column_index` are numbers."""
    values = _get_column_values(rows, column_index)
    return 2 * sum(map(is_numeric_text, values)) > len(values)


def _is_header_above_numeric_column(row: RawRow, rows_below: list[RawRow]) -> bool:
    """Return whether `row` has no numbers, and names a mostly numeric column of `rows_below`."""
    names = {index: cell for index, cell in enumerate(row) if cell and not is_missing_marker(cell)}
    if any(map(is_numeric_text, names.values())):
        return False
    return any(
        _is_mostly_numeric(rows_below, index) and name not in _get_column_values(rows_below, index)
        for index, name in names.items()
    )


def _has_recurring_cell(row: RawRow, rows_below: list[RawRow]) -> bool:
    """Return whether a cell of `row` occurs again in the same column of `rows_below`."""
    return any(cell in _get_column_values(rows_below, index) for index, cell in enumerate(row) if cell)


def _has_numeric_data_cells(row: RawRow, rows_below: list[RawRow]) -> bool:
    """Return whether `row` has numbers that look like data rather than column names.

    Numbers count as names if a text cell of `row` names a numeric column of `rows_below`, or if they form
    an increasing series, as years or wavelengths do.
    """
    numbers = [cell for cell in row if cell and is_numeric_text(cell)]
    text_cells = [None if cell in numbers else cell for cell in row]
    if not numbers or _is_header_above_numeric_column(text_cells, rows_below):
        return False
    if len(numbers) < 3 or not all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) for cell in numbers):
        return True
    steps = {round(float(right) - float(left), 6) for left, right in pairwise(numbers)}
    is_evenly_spaced = len(steps) == 1 and (any(text_cells) or numbers[:2] == ["0", "1"])
    if _has_recurring_cell(row, rows_below) or min(steps) <= 0:
        return True
    return not is_evenly_spaced and len(numbers) < 10
