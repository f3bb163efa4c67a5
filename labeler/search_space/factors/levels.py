"""The levels of a list, each with the Python value that programs receive, and their text form.

In text, `5` is an int, `0.5` a float, `true` a bool, `None` is None, and anything else or in quotes a str.
Among numbers with a fraction, `1` is a float too. Write `int(1)` to keep it an int there.
"""

import json
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from labeler.errors import LabelerError
from labeler.parsing.conditions import split_outside_quotes, strip_quotes
from labeler.parsing.number_parsing import NUMERIC_CODE_PATTERN, PLAIN_NUMBER_PATTERN
from labeler.search_space.factors.ambiguity import is_ambiguous
from labeler.tables.cells import clean_cell, parse_cell, to_category_key
from labeler.tables.columns import Column
from labeler.utils.formatting import format_exact

type LevelValue = bool | int | float | str | None

_INTEGER = r"[+-]?[0-9]+"
_EXPLICIT_INTEGER = rf"int\(({_INTEGER})\)"
_LITERAL = f"{PLAIN_NUMBER_PATTERN}|{_EXPLICIT_INTEGER}|None|(?i:true|false)"
# If levels of different types have the same cell, all but the earliest of these types get a type suffix.
_TYPE_PRECEDENCE = (str, int, float, bool, type(None))


class FactorLevel(NamedTuple):
    """One item of a factor's list."""

    cell: str
    """The text that tables, worksheets and the screen show."""
    value: LevelValue
    """The Python value that programs receive."""

    @property
    def is_number(self) -> bool:
        """Whether a numeric column can hold the level without loss."""
        if type(self.value) not in (int, float) or re.fullmatch(NUMERIC_CODE_PATTERN, self.cell):
            return False
        return bool(re.fullmatch(PLAIN_NUMBER_PATTERN, self.cell))


def is_same_value(first: object, second: object) -> bool:
    """Return whether `first` and `second` have equal types and values, so `1`, `1.0` and `True` differ."""
    return type(first) is type(second) and first == second


def with_level_literals(column: Column, levels: Iterable[FactorLevel]) -> Column:
    """Return `column` with a literal for each level whose value `parse_cell` would not return."""
    literals = [
        (to_category_key(level.cell), json.dumps(level.value))
        for level in levels
        if not is_same_value(parse_cell(column, level.cell), level.value)
    ]
    return replace(column, literals=(*literals, *column.literals))


def quote_if_needed(text: str, *, always: bool = False) -> str:
    """Return `text` in double quotes if `always` is true or it contains the syntax of a factor."""
    needs_quotes = always or re.search(r'[,"=]|\.\.|\sif(\s|$)', text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def format_cells_as_levels(cells: Sequence[str]) -> str:
    """Return the text of a list whose levels are a sheet's `cells`, quoted if it would be ambiguous.

    A single cell that starts with a digit stays ambiguous, because it may be a misspelled range.
    """
    text = ",".join(map(quote_if_needed, cells))
    if is_ambiguous(text) and not (len(cells) == 1 and cells[0][0].isdecimal()):
        return ",".join(quote_if_needed(cell, always=not re.fullmatch(_LITERAL, cell)) for cell in cells)
    return text


def format_levels(name: str, levels: Sequence[object]) -> str:
    """Return the text from which `parse_levels` restores `levels`, each with its type."""
    values = [_convert_level(name, level) for level in levels]
    types = set(map(type, values))
    text = ",".join(_format_value(value, types, quote=False) for value in values)
    if is_ambiguous(text):
        return ",".join(_format_value(value, types, quote=True) for value in values)
    return text


def parse_levels(name: str, text: str) -> list[FactorLevel]:
    """Return the levels in the comma-separated `text` of the factor `name`, each with a distinct cell."""
    tokens = split_outside_quotes(text, ",")
    levels = [_parse_level(name, token) for token in tokens]
    if any(re.fullmatch(NUMERIC_CODE_PATTERN, token) for token in tokens):
        # In a list with a code such as 007, a bare 7 is a code too.
        levels = [FactorLevel(level.cell, level.cell) if level.cell in tokens else level for level in levels]
    elif {type(level.value) for level in levels} == {int, float}:
        levels = [
            FactorLevel(token, float(token)) if re.fullmatch(_INTEGER, token) else level
            for token, level in zip(tokens, levels, strict=True)
        ]
    if all(level.is_number for level in levels):
        numbers = [FactorLevel(format_exact(float(level.cell)), level.value) for level in levels]
        _validate_distinct_levels(name, numbers)
        if len({level.cell for level in numbers}) == len(numbers):
            return numbers
    _validate_distinct_levels(name, levels)
    return _make_cells_unique(levels)


def _convert_level(name: str, level: object) -> LevelValue:
    """Return `level` as a built-in Python value, or raise if it cannot be a level of the factor `name`."""
    if isinstance(level, np.generic):
        # Convert through text, so that a 32-bit 0.1 stays 0.1.
        level = float(str(level)) if isinstance(level, np.floating) else level.item()
    if isinstance(level, Decimal):
        level = float(level)
    if level is None or isinstance(level, bool):
        return level
    if isinstance(level, str):
        return str(level)
    if isinstance(level, int):
        return int(level)
    if isinstance(level, float) and math.isfinite(level):
        return float(level)
    raise LabelerError(
        f"{level!r} cannot be a level of {name}; give a finite number, a string, a bool or None."
    )


def _format_value(value: LevelValue, types: set[type], *, quote: bool) -> str:
    """Return the text for `value` in a list of values of `types`. With `quote`, a string is always quoted."""
    if isinstance(value, str):
        needs_quotes = quote or clean_cell(value) != value or bool(re.fullmatch(_LITERAL, value))
        return quote_if_needed(value, always=needs_quotes)
    if type(value) is int and (types == {int, float} or re.fullmatch(NUMERIC_CODE_PATTERN, str(value))):
        return f"int({value})"
    return repr(value)


def _parse_level(name: str, token: str) -> FactorLevel:
    """Return the level that `token` denotes on its own, or raise if it is empty."""
    cell = clean_cell(strip_quotes(token))
    if not cell:
        raise LabelerError(f"The factor {name} has an empty level; list its levels, as in {name}=low,high.")
    if '"' in token:
        return FactorLevel(cell, strip_quotes(token))
    if match := re.fullmatch(_EXPLICIT_INTEGER, cell):
        return FactorLevel(match[1], int(match[1]))
    if cell == "None":
        return FactorLevel(cell, None)
    if cell.lower() in ("true", "false"):
        return FactorLevel(cell, cell.lower() == "true")
    if re.fullmatch(PLAIN_NUMBER_PATTERN, cell) and math.isfinite(float(cell)):
        return FactorLevel(cell, int(cell) if re.fullmatch(_INTEGER, cell) else float(cell))
    return FactorLevel(cell, cell)


def _validate_distinct_levels(name: str, levels: list[FactorLevel]) -> None:
    """Raise if two `levels` of the factor `name` have the same type and category key."""
    seen_keys = set()
    for level in levels:
        category_key = to_category_key(level.cell)
        key = type(level.value), category_key
        if key in seen_keys:
            raise LabelerError(f"The factor {name} has the level {category_key} twice; give it once.")
        seen_keys.add(key)


def _make_cells_unique(levels: list[FactorLevel]) -> list[FactorLevel]:
    """Return `levels` with the type appended to each cell that collides with another: `1.0 (float)`."""
    level_by_key: dict[str, FactorLevel] = {}
    for level in sorted(levels, key=lambda level: _TYPE_PRECEDENCE.index(type(level.value))):
        level_by_key.setdefault(to_category_key(level.cell), level)
    unique_levels = []
    for level in levels:
        if level_by_key[to_category_key(level.cell)] is level:
            unique_levels.append(level)
        else:
            unique_levels.append(FactorLevel(f"{level.cell} ({type(level.value).__name__})", level.value))
    return unique_levels
