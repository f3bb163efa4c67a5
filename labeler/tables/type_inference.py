"""Inferring each column's type and normalizing its cells. Without evidence, a column is categorical."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Literal

import polars as pl

from labeler.parsing.column_names import DECIMAL_COMMAS_COLUMN
from labeler.parsing.number_parsing import (
    AMBIGUOUS_NUMBER_PATTERN,
    CURRENCY_PATTERN,
    NUMERIC_CODE_PATTERN,
    ParsedNumber,
    is_numeric_text,
    is_size_list_column,
    parse_number,
)
from labeler.tables.cells import MISSING_VALUE_MARKERS, is_missing_marker, quote_cell
from labeler.tables.columns import Column, FileOptions, ValueType
from labeler.tables.dates import compute_date_mask, parse_dates_by_order
from labeler.tables.readers.raw_table import RawTable
from labeler.tables.unresolved import Resolution, UnresolvedColumn, UnresolvedColumnsError
from labeler.tables.values import get_distinct_cells
from labeler.utils.option_names import format_option

_DECIMAL_MARKS = {"point": ".", "comma": ","}
# Testing this many leading cells rejects most types without a full scan.
_PRECHECK_CELL_COUNT = 20
# `None` or `auto` among at most this many distinct numbers is a setting; among more, it is a typo.
_MAX_LEVEL_COUNT = 20
# The number of leading cells that decide a column's decimal mark or majority type.
_SAMPLE_SIZE = 200
# The number of non-numeric cells that are searched for a typo.
_MAX_SCAN_CELL_COUNT = 100_000
_NO_STUDY_COLUMN = Column("", "symbol")
_VERSION_NAME_PATTERN = r"(?<!con)(?<!in)version|(?<![a-z])(ver|firmware|python)$"
_VERSION_PATTERN = r"[0-9]+(?:\.[0-9]+)?"
_SMALL_VERSION_PATTERN = r"[1-9][0-9]?(?:\.[12]?[0-9])?"


class AmbiguousColumnError(UnresolvedColumnsError):
    """A column can be parsed in two ways. This is an error only if the column is used."""


class ColumnParser:
    """A parser for the columns of a `RawTable` whose cells have been cleaned.

    `levels` holds each column's cells, deduplicated where that saves time. See `deduplicate_cells_by_column`.
    """

    def __init__(self, raw_table: RawTable, levels: dict[str, pl.Series], options: FileOptions) -> None:
        self._raw_table = raw_table
        self._levels = levels
        self._options = options

    def parse_column(self, name: str, study_column: Column = _NO_STUDY_COLUMN) -> tuple[Column, pl.Series]:
        """Return the column `name` with its inferred type, and its normalized cells.

        `study_column` is evidence for the type, and resolves what the cells leave ambiguous. Raise
        `AmbiguousColumnError` if the decimal mark or the order of day and month remains unknown.
        """
        cells = self._raw_table.cells[name]
        levels = self._levels[name]
        if study_column.type != "number" and is_version_column(name, levels):
            return self.parse_as_categorical(name)
        if has_only_plain_numbers(levels) and not self._can_point_separate_thousands(name, study_column):
            value_type = "text" if name in self._raw_table.string_columns else infer_value_type(levels)
            return Column(name, "number", value_type=value_type), cells
        values = _get_distinct_non_missing_cells(levels)
        expects_dates = study_column.is_date or bool(self._options.dates)
        if dates_by_order := parse_dates_by_order(values, expects_dates):
            order = self._resolve_date_order(name, values, dates_by_order, study_column)
            column = Column(name, "number", is_date=True, value_type="text", date_order=order)
            normalized_values = dates_by_order[order or "dmy"]
        elif numbers := self._parse_numbers(name, values, study_column):
            is_typed = name in self._raw_table.typed_columns
            decimal_mark = "." if is_typed else self._resolve_decimal_mark(name, numbers, study_column)
            column, normalized_values = _build_numeric_column(name, list(numbers.values()), decimal_mark)
        else:
            return self.parse_as_categorical(name)
        return column, cells.replace_strict(values, normalized_values, default=None, return_dtype=pl.String)

    def parse_as_categorical(self, name: str) -> tuple[Column, pl.Series]:
        """Return the column `name` as a categorical column, and its cells unchanged."""
        levels = self._levels[name]
        value_type: ValueType
        if (
            name in self._raw_table.typed_columns
            and not has_only_plain_numbers(levels)
            and infer_value_type(levels) == "whole"
        ):
            # Long integers are codes, but the source held them as integers.
            value_type = "whole"
        elif name not in self._raw_table.string_columns and infer_value_type(levels) == "truth":
            value_type = "truth"
        else:
            value_type = "text"
        return Column(name, "symbol", value_type=value_type), self._raw_table.cells[name]

    def _get_declared_decimal_mark(self, name: str) -> str | None:
        """Return the decimal mark that the `decimal` option or an export declares for the column `name`."""
        if self._options.decimal:
            return _DECIMAL_MARKS.get(self._options.decimal)
        name_lists = self._levels.get(DECIMAL_COMMAS_COLUMN, pl.Series()).head(_PRECHECK_CELL_COUNT)
        is_listed = any(f" | {name} | " in f" | {name_list or ''} | " for name_list in name_lists)
        return "," if is_listed else None

    def _can_point_separate_thousands(self, name: str, study_column: Column) -> bool:
        """Return whether 1.250 in the column `name` may mean 1250, as where commas are the decimal mark."""
        levels = self._levels[name]
        if name in self._raw_table.typed_columns:
            return False
        if not _matches_all_cells(levels, f"(?:[^.]*|[+-]?{AMBIGUOUS_NUMBER_PATTERN})"):
            return False
        if not levels.str.contains(".", literal=True).any():
            return False
        # A worksheet's answers may be in plain notation, however the study's table was written.
        if study_column.thousands_separator == "." and study_column.role != "goal":
            return True
        if self._raw_table.separator == ";" or self._get_declared_decimal_mark(name) == ",":
            return True
        return "," in self._table_marks

    def _resolve_date_order(
        self, name: str, values: pl.Series, dates_by_order: dict[str, pl.Series], study_column: Column
    ) -> str:
        """Return the order of day and month in `values`, or an empty string if it makes no difference."""
        if len(dates_by_order) == 1:
            return next(iter(dates_by_order))
        dmy_dates, mdy_dates = dates_by_order.values()
        if dmy_dates.equals(mdy_dates):
            return ""
        if order := self._options.dates or study_column.date_order:
            return order
        index = (dmy_dates != mdy_dates).arg_max() or 0
        interpretations = {"dmy": dmy_dates[index], "mdy": mdy_dates[index]}
        raise self._build_ambiguity_error(name, values[index], "dates", interpretations)

    @cached_property
    def _table_marks(self) -> set[str]:
        """The decimal marks of the unambiguous numbers in the leading cells of the untyped columns."""
        separator = self._raw_table.separator
        # In a comma-separated file, "64,32" may be a list. An export of labeler's has measurements in
        # plain notation beside the user's decimal commas.
        if separator == "," or (self._raw_table.is_labeler_export and separator != ";"):
            return set()
        marks: set[str] = set()
        for name, levels in self._levels.items():
            if name not in self._raw_table.typed_columns:
                values = _get_distinct_non_missing_cells(levels[:_SAMPLE_SIZE])
                marks |= _get_unambiguous_decimal_marks(
                    self._parse_numbers(name, values, _NO_STUDY_COLUMN).values()
                )
        return marks

    def _parse_numbers(self, name: str, values: pl.Series, study_column: Column) -> dict[str, ParsedNumber]:
        """Return the number for each of `values`, or an empty dict if the column `name` is not numeric.

        All `values` must parse as numbers with a consistent unit, and not be codes or comma-separated lists.
        Unless the column is known to be numeric, at least one must not be `is_name_like`.
        """
        numbers = {}
        for value in values:
            number = parse_number(value)
            if not number or re.fullmatch(NUMERIC_CODE_PATTERN, number.digits):
                return {}
            numbers[value] = number
        expects_numbers = study_column.type == "number" or name in self._raw_table.typed_columns
        if not expects_numbers and all(number.is_name_like for number in numbers.values()):
            return {}
        if study_column.decimal_mark != "," and self._has_comma_lists(name, numbers, expects_numbers):
            return {}
        return numbers if _has_consistent_unit(list(numbers.values()), study_column) else {}

    def _has_comma_lists(self, name: str, numbers: dict[str, ParsedNumber], expects_numbers: bool) -> bool:
        """Return whether the apparent decimal commas in `numbers` separate the items of lists.

        True under `--decimal point`, or if another of `numbers` has a comma as a thousands separator. Without
        a declared mark or `expects_numbers`, also for cells such as "64,32" if the separator is "," or none.
        """
        proven_marks = _get_unambiguous_decimal_marks(
            number for number in numbers.values() if "," in number.digits
        )
        if "," not in proven_marks:
            return False
        declared_mark = self._get_declared_decimal_mark(name)
        if "." in proven_marks or declared_mark == ".":
            return True
        if expects_numbers or declared_mark:
            return False
        return self._raw_table.separator in ("", ",") and is_size_list_column(numbers.values())

    def _resolve_decimal_mark(self, name: str, numbers: dict[str, ParsedNumber], study_column: Column) -> str:
        """Return the decimal mark of `numbers`, or raise `AmbiguousColumnError`.

        The evidence is, in order: `numbers`, the declared mark, `study_column`, and the other columns.
        """
        proven_marks = _get_unambiguous_decimal_marks(numbers.values())
        declared_mark = self._get_declared_decimal_mark(name)
        punctuated_numbers = {
            cell: number for cell, number in numbers.items() if not number.digits.isdecimal()
        }
        ambiguous_numbers = {
            cell: number for cell, number in punctuated_numbers.items() if number.is_ambiguous
        }
        may_be_lists = (
            "," not in proven_marks
            and punctuated_numbers != ambiguous_numbers
            and all(number.is_list_like for number in punctuated_numbers.values())
        )
        if may_be_lists and not declared_mark and study_column.type == "symbol":
            cell = min(punctuated_numbers)
            raise self._build_ambiguity_error(
                name, cell, "decimal", {"point": numbers[cell].if_decimal_point}
            )
        ambiguous_marks = {"." if "." in number.digits else "," for number in ambiguous_numbers.values()}
        # Beside 2,5 a 1.250 may have been typed with the other mark, unless 1.234,5 shows thousands.
        may_mix_marks = "." in ambiguous_marks and all(
            number.is_ambiguous for number in punctuated_numbers.values() if "." in number.digits
        )
        if not ambiguous_numbers or proven_marks == {"."} or (proven_marks == {","} and not may_mix_marks):
            return min(proven_marks, default=".")
        if declared_mark:
            return declared_mark
        cell, number = next(iter(ambiguous_numbers.items()))
        mark = "." if "." in number.digits else ","
        if mark == study_column.thousands_separator:
            return "," if mark == "." else "."
        if mark == study_column.decimal_mark:
            return mark
        is_consistent = len(ambiguous_marks) == 1 and proven_marks <= self._table_marks
        if is_consistent and (table_mark := self._infer_decimal_mark_from_table(mark)):
            return table_mark
        interpretations = {"point": number.if_decimal_point, "comma": number.if_decimal_comma}
        raise self._build_ambiguity_error(name, cell, "decimal", interpretations)

    def _infer_decimal_mark_from_table(self, ambiguous_mark: str) -> str | None:
        """Return the decimal mark that the other columns imply for a number with `ambiguous_mark`, if any.

        The result never makes the comma in 128,256 a thousands separator. It makes the point in 1.250 one
        only in a semicolon-separated file.
        """
        has_semicolons = self._raw_table.separator == ";"
        if self._table_marks == {","} and (ambiguous_mark == "," or has_semicolons):
            return ","
        has_no_evidence = not self._table_marks and not has_semicolons
        if ambiguous_mark == "." and (self._table_marks == {"."} or has_no_evidence):
            return "."
        return None

    def _build_ambiguity_error(
        self,
        name: str,
        cell: str,
        flag: Literal["decimal", "dates"],
        interpretations: Mapping[str, str | None],
    ) -> AmbiguousColumnError:
        """Return the error for an ambiguous `cell` in the column `name`.

        `interpretations` maps each value of the option `flag` to what `cell` means under it.
        """
        row_index = (self._raw_table.cells[name] == cell).arg_max() or 0
        location = self._raw_table.format_location(row_index)
        options = " or ".join(
            f"{format_option(flag, value)} for {meaning}" for value, meaning in interpretations.items()
        )
        message = (
            f"'{cell}' in {location}, column {name}, can be read in two ways; give {options}, "
            f"or {format_option('symbolic', name)} to keep it as text."
        )
        resolutions = [
            Resolution(flag, value, f"Read '{cell}' as {meaning}")
            for value, meaning in interpretations.items()
        ]
        resolutions.append(_create_symbolic_resolution(name))
        return AmbiguousColumnError([UnresolvedColumn(name, message, tuple(resolutions))])


def _create_symbolic_resolution(name: str) -> Resolution:
    """Return the resolution that makes the column `name` categorical."""
    return Resolution("symbolic", name, "Keep the values as names")


def has_only_plain_numbers(cells: pl.Series) -> bool:
    """Return whether all non-null `cells` are finite numbers in plain notation, and none is a code."""
    is_finite = all(
        subset.cast(pl.Float64, strict=False).is_finite().sum() == subset.count()
        for subset in (cells[:_PRECHECK_CELL_COUNT], cells)
    )
    return is_finite and not cells.str.contains(f"^(?:{NUMERIC_CODE_PATTERN})$").any()


def is_version_column(name: str, cells: pl.Series) -> bool:
    """Return whether `cells` include a version such as 3.10, which as a number would be 3.1."""
    is_named_version = bool(re.search(_VERSION_NAME_PATTERN, name.lower()))
    # Measurements have larger decimals too, such as 2.75.
    pattern = _VERSION_PATTERN if is_named_version else _SMALL_VERSION_PATTERN
    if not _matches_all_cells(_get_distinct_non_missing_cells(cells.head(_PRECHECK_CELL_COUNT)), pattern):
        return False
    if not cells.str.contains(r"\.[0-9]*[1-9]0+$").any():
        return False
    versions = _get_distinct_non_missing_cells(cells, scan_all=True)
    if not _matches_all_cells(versions, pattern):
        return False
    if is_named_version:
        return True
    # 3.10 beside 3.9 continues a count, and beside 3.1 it would be a duplicate.
    tenth_releases = versions.filter(versions.str.ends_with(".10")).str.strip_suffix("10")
    return versions.is_in(pl.concat([tenth_releases + "9", tenth_releases + "1"]).implode()).any()


def infer_value_type(cells: pl.Series) -> ValueType:
    """Return `whole` if all `cells` are integers, `truth` if all are booleans, and else `fractional`."""
    if _matches_all_cells(cells, "[+-]?[0-9]+"):
        return "whole"
    return "truth" if _matches_all_cells(cells, "(?i:true|false)") else "fractional"


def widen_value_type(column: Column, cells: pl.Series) -> Column:
    """Return `column` with a value type that also fits the additional `cells`."""
    if column.value_type == "whole" and not _matches_all_cells(cells, r"[+-]?[0-9]+(\.0*)?"):
        return replace(column, value_type="fractional" if column.type == "number" else "text")
    if column.value_type == "truth" and cells.count() and infer_value_type(cells) != "truth":
        return replace(column, value_type="text")
    return column


def validate_cell_types(cells: pl.Series, is_identifier: bool) -> None:
    """Raise `UnresolvedColumnsError` if `cells` would be numbers or dates but for a few invalid ones."""
    sample = [cell for cell in cells.drop_nulls().head(_SAMPLE_SIZE).to_list() if not is_missing_marker(cell)]
    if 2 * sum(bool(re.search("[0-9]", cell)) for cell in sample) <= len(sample):
        return
    values = _get_distinct_non_missing_cells(cells, scan_all=True)
    if 2 * compute_date_mask(pl.Series(sample)).sum() > len(sample):
        type_name = "date"
        invalid_values = values.filter(~compute_date_mask(values)).to_list()
    elif 2 * sum(bool(number and not number.is_name_like) for number in map(parse_number, sample)) > len(
        sample
    ):
        type_name = "number"
        invalid_values = _find_invalid_numbers(values, is_identifier)
    else:
        return
    if invalid_values:
        row_number = ((cells == invalid_values[0]).arg_max() or 0) + 1
        message = (
            f"{cells.name} holds {type_name}s, but row {row_number:,} has {quote_cell(invalid_values[0])}; "
            f"write a {type_name} like the others or leave it blank, "
            f"or give {format_option('symbolic', cells.name)} if these are names."
        )
        resolutions = (_create_symbolic_resolution(cells.name),)
        raise UnresolvedColumnsError([UnresolvedColumn(cells.name, message, resolutions)])


def _find_invalid_numbers(values: pl.Series, is_identifier: bool) -> list[str]:
    """Return the probable typos among the distinct `values` of a mostly numeric column."""
    is_plain_number = values.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    other_values = values.filter(~is_plain_number).head(_MAX_SCAN_CELL_COUNT).to_list()
    non_numbers = [value for value in other_values if not is_numeric_text(value)]
    has_many_levels = is_identifier or len(values) - len(non_numbers) > _MAX_LEVEL_COUNT
    typos = [value for value in non_numbers if has_many_levels or any(map(str.isdigit, value))]
    if typos:
        return typos
    # Among numbers in plain notation, `5 mg` is invalid too.
    if 2 * is_plain_number.sum() > len(values) or has_many_levels:
        formatted_numbers = [value for value in other_values if is_numeric_text(value)]
        if len(formatted_numbers) != len(values):
            return formatted_numbers
    return []


def _matches_all_cells(cells: pl.Series, pattern: str) -> bool:
    """Return whether `pattern` matches each of the non-null `cells` in full."""
    return all(subset.str.contains(f"^{pattern}$").all() for subset in (cells[:_PRECHECK_CELL_COUNT], cells))


def _get_unambiguous_decimal_marks(numbers: Iterable[ParsedNumber]) -> set[str]:
    """Return the decimal marks of those `numbers` that parse with only one mark."""
    return {
        "." if number.if_decimal_point else ","
        for number in numbers
        if not (number.if_decimal_point and number.if_decimal_comma)
    }


def _has_consistent_unit(numbers: list[ParsedNumber], study_column: Column) -> bool:
    """Return whether `numbers` have at most one unit, which those without a unit can be assumed to share."""
    units = {number.unit for number in numbers} - {""}
    if not units:
        return True
    if len(units) > 1:
        return False
    (unit,) = units
    unitless_magnitudes = [abs(float(number.to_plain_notation())) for number in numbers if not number.unit]
    if not any(unitless_magnitudes) or re.fullmatch(CURRENCY_PATTERN, unit):
        return True
    # Beside 5%, a bare 0.07 could be 7% or 0.07%.
    may_be_fraction = unit == "%" and any(0 < magnitude <= 1 for magnitude in unitless_magnitudes)
    return unit == study_column.unit and not may_be_fraction


def _build_numeric_column(
    name: str, numbers: list[ParsedNumber], decimal_mark: str
) -> tuple[Column, pl.Series]:
    """Return the column `name` with the unit and notation of `numbers`, and `numbers` in plain notation."""
    normalized_values = pl.Series(
        [number.to_plain_notation(decimal_mark) for number in numbers], dtype=pl.String
    )
    characters = {
        character
        for number in numbers
        if (number.if_decimal_point if decimal_mark == "." else number.if_decimal_comma)
        for character in number.digits
    }
    used_marks = characters & {".", ","}
    column = Column(
        name,
        "number",
        unit=max(number.unit for number in numbers),
        value_type=infer_value_type(normalized_values),
        decimal_mark=decimal_mark if decimal_mark in used_marks else "",
        thousands_separator="".join(used_marks - {decimal_mark}),
    )
    return column, normalized_values


def _get_distinct_non_missing_cells(cells: pl.Series, scan_all: bool = False) -> pl.Series:
    """Return the distinct `cells` that are neither null nor a missing-value marker.

    Unless `scan_all`, only the first `_PRECHECK_CELL_COUNT` cells are used if one of them has no digit, which
    rules out numbers and dates.
    """
    leading_cells = cells.head(_PRECHECK_CELL_COUNT).drop_nulls()
    has_word = any(not is_missing_marker(cell) and not any(map(str.isdigit, cell)) for cell in leading_cells)
    values = get_distinct_cells(leading_cells if has_word and not scan_all else cells)
    return values.filter(~values.str.to_lowercase().is_in(MISSING_VALUE_MARKERS))
