"""Single cells: their values, and whether two spellings mean the same."""

import json
import math
import re
import unicodedata
from datetime import date, datetime, time, timedelta

from labeler.parsing.number_parsing import PLAIN_NUMBER_PATTERN
from labeler.tables.columns import Column
from labeler.utils.formatting import truncate_middle

# These mean a missing value in a numeric column. In a categorical one, NA can be North America.
MISSING_VALUE_MARKERS = (
    *("na", "n/a", "n.a.", "nan", "null", "?", "-", "--", "–", "—", "<na>"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
    *("pending", "tbd", "tba", "tbc", "todo", "to do", "not yet", "not run", "not measured", "not tested"),
    *("untested", "unmeasured", "planned", "queued", "waiting", "running", "in progress", "scheduled"),
    *("not done", "not started", "not yet run", "not yet measured", "to be measured", "to run", "ongoing"),
)
# ANSI color codes, NUL, the zero-width space and the byte-order mark.
_INVISIBLE_CHARACTERS = re.compile("\x1b\\[[0-9;]*m|[\0\u200b\ufeff]")
_UNICODE_SPACES = re.compile("[\xa0\u2007\u2009\u202f]")
_EPOCH = datetime(1970, 1, 1)


def clean_cell(cell: str | None) -> str | None:
    """Return `cell` in NFC form without padding or invisible characters, or None if nothing remains.

    The apostrophe that escapes a formula, as in `'=A1`, is removed too.
    """
    if not cell:
        return None
    if not (cell.isascii() and cell.isprintable()):
        cell = _INVISIBLE_CHARACTERS.sub("", cell)
        cell = unicodedata.normalize("NFC", _UNICODE_SPACES.sub(" ", cell))
    cell = cell.strip()
    if cell.startswith("'"):
        cell = re.sub(r"^'+(?=[-=+@])", "", cell)
    return cell or None


def is_missing_marker(cell: str) -> bool:
    """Return whether `cell` is in `MISSING_VALUE_MARKERS`, ignoring case."""
    return cell.lower() in MISSING_VALUE_MARKERS


def parse_cell(column: Column, text: str | None) -> int | float | str | None:
    """Return the normalized cell `text` of `column` as the Python value that users' programs receive.

    The type follows `column.value_type`, except for `column.literals` and cells that do not fit that type.
    """
    if text is None:
        return None
    if column.literals and (literal := dict(column.literals).get(to_category_key(text))):
        value: int | float | str | None = json.loads(literal)
        return value
    if column.value_type == "text":
        return text
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if column.type == "symbol" and column.value_type != "whole":
        return text
    if not re.fullmatch(PLAIN_NUMBER_PATTERN, text):
        return text
    if column.value_type != "fractional" and re.fullmatch(r"[+-]?[0-9]+", text):
        return int(text)
    number = float(text)
    return int(number) if column.value_type == "whole" and number.is_integer() else number


def strip_type_suffix(cell: str) -> str:
    """Return `cell` without a type suffix, which distinguishes the factor level `1.0 (float)` from `1`."""
    return re.sub(r" \((?:int|float|bool|NoneType)\)$", "", cell)


def is_same_cell(column: Column, stored_cell: str | None, returned_cell: str | None) -> bool:
    """Return whether `returned_cell` equals `stored_cell`, allowing for a spreadsheet's reformatting."""
    if not stored_cell or not returned_cell:
        return not stored_cell and not returned_cell
    if to_category_key(stored_cell) == to_category_key(returned_cell):
        return True
    if column.is_date:
        try:
            difference = datetime.fromisoformat(stored_cell) - datetime.fromisoformat(returned_cell)
        except ValueError, TypeError:
            return False
        # A spreadsheet displays no fractional seconds.
        return not difference or ("." in stored_cell and abs(difference.total_seconds()) < 1)
    if not re.fullmatch(PLAIN_NUMBER_PATTERN, stored_cell):
        return False
    # A spreadsheet converts 007 to 7, but never 7 to 007.
    if not re.fullmatch(PLAIN_NUMBER_PATTERN, returned_cell) or re.match("0[0-9]", returned_cell):
        return False
    return is_same_number_after_rounding(float(stored_cell), float(returned_cell))


def is_same_number_after_rounding(stored_number: float, returned_number: float) -> bool:
    """Return whether `returned_number` is `stored_number` as a spreadsheet may have rounded it.

    A workbook stores 15 digits. A CSV file gets what a cell displays: 10 digits, or 6 and an exponent.
    """
    if math.isclose(stored_number, returned_number, rel_tol=1e-14):
        return True
    if not 0 < abs(stored_number) < math.inf:
        return False
    exponent = math.floor(math.log10(abs(stored_number)))
    # The decimals that remain in fixed-point notation, and in scientific notation.
    decimal_counts = []
    if -5 <= exponent < 11:
        decimal_counts.append(max(9 - max(exponent, 0), 0))
    if not -4 <= exponent < 11:
        decimal_counts.append(5 - exponent)
    return any(
        round(returned_number, decimal_count) == returned_number
        and abs(stored_number - returned_number) <= 0.501 * 10.0**-decimal_count
        for decimal_count in decimal_counts
    )


def to_category_key(cell: str) -> str:
    """Return a key for `cell` that unifies `TRUE` with `True` and `5.0` with `5`, but not `007` with `7`."""
    if cell.lower() in ("true", "false"):
        return cell.lower()
    integer_match = re.fullmatch(r"(-?[0-9]+)\.0+", cell)
    return integer_match[1] if integer_match else cell


def to_cell_text(value: object) -> str | None:
    """Return `value`, from a workbook or a frame, as a CSV file would hold it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.15g} s"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, date | time) else str(value)


def quote_cell(cell: str | None) -> str:
    """Return `cell` quoted and truncated for a message, or the word `blank`."""
    return f"'{truncate_middle(cell, 40)}'" if cell else "blank"


def format_epoch_days(days: float) -> str:
    """Return the ISO date or time that is `days` after 1970-01-01, to the second."""
    return str(_EPOCH + timedelta(seconds=round(days * 86_400))).removesuffix(" 00:00:00")
