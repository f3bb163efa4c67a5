"""Searching a table's rows by conditions such as `dose >= 5`, and by search words."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.goals import Goal
from labeler.core.text.normalization import normalize_text
from labeler.parsing.column_names import find_similar_name
from labeler.parsing.conditions import (
    EQUALITY_OPERATORS,
    OPERATOR_PATTERN,
    Clause,
    ConditionTerm,
    parse_terms,
    quote_known_values,
    split_outside_quotes,
    strip_quotes,
)
from labeler.parsing.number_parsing import parse_number
from labeler.tables.cells import format_epoch_days
from labeler.tables.columns import Column, get_key_columns
from labeler.tables.free_text import contains_text, normalize_cells
from labeler.tables.values import encode_column, get_distinct_cells, list_categories, to_numbers
from labeler.utils.formatting import format_exact, format_list, truncate_middle


class ColumnDomain:
    """The `ValueDomain` of a table's column. A goal's `categories` give the column's values an order."""

    def __init__(self, column: Column, cells: pl.Series, categories: Sequence[str] = ()) -> None:
        self.column = column
        self.cells = cells
        self.categories = categories
        self.is_ordered = column.type == "number" or bool(categories)

    @cached_property
    def values(self) -> FloatArray:
        """Each cell's number or category code, with NaN for a blank."""
        if self.categories:
            code_by_cell = {cell: self.parse_value(cell) for cell in get_distinct_cells(self.cells)}
            return self.cells.replace_strict(code_by_cell, default=None, return_dtype=pl.Float64).to_numpy()
        column = self.column if self.is_ordered else Column(self.column.name, "symbol")
        return encode_column(column, self.cells).to_numpy()

    @cached_property
    def _category_names(self) -> pl.Series:
        return pl.Series(self.categories) if self.categories else list_categories(self.cells)

    @cached_property
    def _normalized_category_names(self) -> pl.Series:
        return normalize_cells(self._category_names)

    @property
    def description(self) -> str:
        """The column's values in words: a list, or the range of many numbers."""
        if self.column.type != "number" or not self.cells.count():
            names = (truncate_middle(name, 30) for name in self._category_names)
            return format_list(names, "or") or "always blank"
        format_level = format_epoch_days if self.column.is_date else format_exact
        levels = np.unique(self.values[~np.isnan(self.values)])
        if len(levels) <= 8:
            return format_list(map(format_level, levels), "or")
        return f"{format_level(levels[0])} to {format_level(levels[-1])}"

    def parse_value(self, text: str) -> float | None:
        """Return the number, date (in days since the epoch) or category code that `text` denotes, or None."""
        if self.column.is_date and not self.categories:
            days: float | None = to_numbers(self.column, pl.Series([text]))[0]
            return days
        if self.is_ordered and not self.categories:
            return _parse_column_number(self.column, text)
        # `CO` is not `Co`, so letter case is ignored only if the match is then unique.
        indices = (self._category_names == text).arg_true()
        if len(indices) != 1:
            indices = (self._normalized_category_names == normalize_text(text)).arg_true()
        return float(indices[0]) if len(indices) == 1 else None

    def get_category(self, code: float) -> str:
        """Return the name of the category with the 0-based `code`."""
        return str(self._category_names[int(code)])

    def has_value_between(self, low: float, high: float) -> bool:
        """Return whether some cell has a value from `low` to `high`, inclusive."""
        return bool(((self.values >= low) & (self.values <= high)).any())


def compute_match_mask(
    cells: pl.DataFrame, columns: Sequence[Column], goals: Sequence[Goal], text: str
) -> BoolArray:
    """Return which rows of `cells` match the query `text`.

    It runs while the user types, so incomplete text is not an error. Search words are matched against the
    inputs and identifiers.
    """
    categories_by_goal = {goal.name: goal.words for goal in goals}
    domains = {
        column.name: ColumnDomain(column, cells[column.name], categories_by_goal.get(column.name, ()))
        for column in columns
    }
    alternatives = [terms for terms in parse_terms(quote_known_values(text, domains), domains) if terms]
    if not alternatives:
        return np.ones(cells.height, dtype=bool)
    matches_any = np.zeros(cells.height, dtype=bool)
    for terms in alternatives:
        matches_all = np.ones(cells.height, dtype=bool)
        for term in terms:
            if not term.name:
                matches_all &= np.any(
                    [
                        _compute_word_mask(column, cells[column.name], term.value)
                        for column in get_key_columns(columns)
                    ],
                    axis=0,
                )
            elif term.value:
                matches_all &= _compute_term_mask(domains[term.name], term)
        matches_any |= matches_all
    return matches_any


def describe_no_match(text: str, names: Collection[str]) -> str:
    """Return the message for a query `text` that matches no row.

    `tmep>100` is searched for as a word, so a probable typo for one of `names` is pointed out.
    """
    for term in chain.from_iterable(parse_terms(text, names)):
        name, *operands = split_outside_quotes(term.value, OPERATOR_PATTERN)
        if term.name or not operands:
            continue
        if suggestion := find_similar_name(name, names):
            return f"There is no column '{name}'; did you mean '{suggestion}'?"
    return "No row matches."


def _compute_term_mask(domain: ColumnDomain, term: ConditionTerm) -> BoolArray:
    """Return which cells of `domain` satisfy `term`. An `=` without matches falls back to a word search."""
    if term.operator not in EQUALITY_OPERATORS and not domain.is_ordered:
        return np.zeros(len(domain.cells), dtype=bool)
    clause = Clause.from_term(term, domain, strict=False)
    matches = clause.evaluate(domain.values)
    # A class that no row has yet is still a complete value, not a substring.
    is_known_category = bool(domain.categories and clause.intervals)
    if term.operator == "=" and not matches.any() and not is_known_category:
        # `base=KOAc` is exact, but a partly typed `base=KO` should match too.
        return _compute_word_mask(domain.column, domain.cells, term.value)
    return matches


def _parse_column_number(column: Column, text: str) -> float | None:
    """Return the number in `text`, which may use the unit and the decimal mark of `column`, or None."""
    number = parse_number(text)
    if number is None or number.is_name_like or number.unit not in ("", column.unit):
        return None
    decimal_mark = "," if column.decimal_mark == "," and "," in text else "."
    return float(number.to_plain_notation(decimal_mark))


def _compute_word_mask(column: Column, cells: pl.Series, word: str) -> BoolArray:
    """Return which `cells` contain `word` or, if `column` has numbers other than dates, equal `word`."""
    word = strip_quotes(word).strip('"')
    if column.type == "number" and not column.is_date:
        number = _parse_column_number(column, word)
        return to_numbers(column, cells).eq_missing(np.inf if number is None else number).to_numpy()
    distinct_cells = get_distinct_cells(cells)
    matching_cells = distinct_cells.filter(contains_text(distinct_cells, word))
    return cells.is_in(matching_cells.implode()).fill_null(False).to_numpy()
