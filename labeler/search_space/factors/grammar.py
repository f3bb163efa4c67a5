"""The grammar of factors: `base=KOAc,KOPiv`, `temp=90..120:5`, `lr=1e-5..1e-1:log if optimizer=sgd`."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from labeler.errors import LabelerError
from labeler.parsing.column_names import RESERVED_PREFIX
from labeler.parsing.conditions import split_outside_quotes, strip_quotes
from labeler.parsing.number_parsing import parse_number
from labeler.search_space.factors.ambiguity import validate_unambiguous
from labeler.search_space.factors.factor_types import (
    CategoricalFactor,
    Factor,
    LogScaleFactor,
    NumericListFactor,
    SteppedFactor,
)
from labeler.search_space.factors.levels import format_levels, parse_levels, quote_if_needed
from labeler.tables.cells import clean_cell
from labeler.tables.type_inference import is_version_column

INTEGER_OPTIONS = ("int", "whole")
# A float represents 15 significant digits exactly, and powers of ten up to 1e22.
MAX_SIGNIFICANT_DIGITS = 15
MAX_DECIMAL_PLACES = 22
# Within these, the squares and ratios that the models compute stay finite.
MIN_MAGNITUDE = Decimal("1e-100")
MAX_MAGNITUDE = Decimal("1e100")


class FactorDefinition(NamedTuple):
    """The parts of the text `NAME=VALUES[ if CONDITION]`."""

    name: str
    values_text: str
    condition_text: str = ""

    @classmethod
    def from_line(cls, line: str) -> FactorDefinition:
        """Split `line` into a name, values and a condition."""
        name, *value_parts = split_outside_quotes(line, "=")
        if not value_parts or not name:
            raise LabelerError(
                f"'{line}' is not a factor; write NAME=VALUES, as in base=KOAc,KOPiv or temp=90..120:5."
            )
        equals_index = line.index("=", line.index(name) + len(name))
        return cls.from_values(strip_quotes(name), line[equals_index + 1 :])

    @classmethod
    def from_values(cls, name: object, values: object) -> FactorDefinition:
        """Return the definition of `name`. `values` is the text after the `=`, or the levels themselves."""
        clean_name = clean_cell(name) if isinstance(name, str) else None
        if not clean_name or clean_name.startswith(RESERVED_PREFIX):
            raise LabelerError(
                f"A factor needs a name in words that does not begin with {RESERVED_PREFIX}; rename it."
            )
        if not isinstance(values, str):
            levels = list(values) if isinstance(values, Iterable) else [values]
            return cls(clean_name, format_levels(clean_name, levels))
        if values.count('"') % 2:
            raise LabelerError(
                f'The factor {clean_name} has a quote that is never closed; write a quote itself as "".'
            )
        values_text, *conditions = split_outside_quotes(values, r"\s(?:if)(?:\s|$)")
        if not all(conditions):
            raise LabelerError(
                f"The factor {clean_name} has nothing after its 'if'; add a condition, such as base=KOAc."
            )
        return cls(clean_name, values_text, " and ".join(conditions))

    @property
    def line(self) -> str:
        """The text that `from_line` parses as this definition."""
        line = f"{quote_if_needed(self.name)}={self.values_text}"
        return f"{line} if {self.condition_text}" if self.condition_text else line

    @property
    def is_range(self) -> bool:
        return len(split_outside_quotes(self.values_text, r"\.\.")) > 1

    def validate_values(self) -> None:
        """Raise if `values_text` is ambiguous, resembles version numbers, or has an extreme magnitude.

        `build_factor` omits these checks, because a stored study may contain such values.
        """
        validate_unambiguous(self.name, self.values_text)
        levels = split_outside_quotes(self.values_text, ",")
        if is_version_column(self.name, pl.Series(levels, dtype=pl.String)):
            quoted_levels = ",".join(f'"{level}"' for level in levels)
            raise LabelerError(
                f"The levels of {self.name} look like versions, and as a number 3.10 is 3.1; write "
                f"'{self.name}={quoted_levels}' to keep them as names, or leave out the trailing zeros."
            )
        separator = r"\.\.|:" if self.is_range else ","
        validate_magnitudes(self.name, split_outside_quotes(self.values_text, separator))

    def build_factor(self) -> Factor:
        """Return the factor for `values_text`, or raise if it is not a valid range or list."""
        if self.is_range:
            return _parse_range(self.name, self.values_text)
        levels = parse_levels(self.name, self.values_text)
        if all(level.is_number for level in levels):
            return NumericListFactor(self.name, levels)
        return CategoricalFactor(self.name, levels)


def validate_magnitudes(subject: str, texts: Iterable[str]) -> None:
    """Raise an error that names `subject` if a nonzero number in `texts` is too small or too large."""
    for text in texts:
        number = parse_number(text)
        magnitude = abs(Decimal(number.to_plain_notation())) if number else 0
        if magnitude and not MIN_MAGNITUDE <= magnitude <= MAX_MAGNITUDE:
            raise LabelerError(
                f"{subject} has the value {text}; a value must be 0 or have a magnitude from "
                f"{MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g}, so use another unit."
            )


def parse_decimal(subject: str, text: str) -> Decimal:
    """Return the unitless number in `text`, or raise an error that names `subject`."""
    number = parse_number(text.strip())
    if number is None or number.unit or number.is_name_like:
        raise LabelerError(
            f"{subject} has '{text}' where a number is expected; write it as in 90..120:5, with any unit in "
            "the name."
        )
    return Decimal(number.to_plain_notation())


def compute_default_step(width: Decimal) -> Decimal:
    """Return the power of ten that divides `width` into more than 100 and at most 1,000 steps."""
    return Decimal(10) ** (math.ceil(width.log10()) - 3)


def _parse_range(name: str, text: str) -> Factor:
    """Return the factor for `text`, which is `LOW..HIGH` and optionally a step, `log`, `int` or `log:int`."""
    range_text, *options = (part.strip().lower() for part in text.split(":"))
    low, high = (parse_decimal(name, bound_text) for bound_text in range_text.split("..", 1))
    if low == high:
        raise LabelerError(f"The range of {name}, {range_text}, is empty; write {name}={low} for one value.")
    if low > high:
        raise LabelerError(f"The range of {name}, {range_text}, is reversed; write {name}={high}..{low}.")
    is_integer = any(option in INTEGER_OPTIONS for option in options)
    step_texts = [option for option in options if option not in ("log", *INTEGER_OPTIONS)]
    if step_texts and (len(options) > 1 or not parse_number(step_texts[0])):
        raise LabelerError(
            f"The range of {name} ends in ':{':'.join(options)}'; end it in a step, log, int or log:int."
        )
    if is_integer:
        low = Decimal(math.ceil(low))
        high = Decimal(math.floor(high))
        if low > high:
            raise LabelerError(f"The range of {name}, {range_text}, holds no whole number; widen it.")
    if "log" in options:
        if float(low) <= 0:
            raise LabelerError(
                f"The log range of {name}, {range_text}, reaches zero; start it above zero, or drop :log."
            )
        return LogScaleFactor(name, float(low), float(high), is_integer=is_integer)
    if step_texts:
        return _build_stepped_factor(name, low, high, parse_decimal(name, step_texts[0]))
    return _build_stepped_factor(name, low, high, Decimal(1) if is_integer else None)


def _build_stepped_factor(name: str, low: Decimal, high: Decimal, step: Decimal | None) -> SteppedFactor:
    """Return the factor from `low` to `high`. With `step` None it is continuous, with a default step."""
    is_continuous = step is None
    if step is None:
        step = compute_default_step(high - low)
    if step <= 0 or step > high - low > 0:
        raise LabelerError(f"The step of {name} cannot be {step}; give one above 0 and at most {high - low}.")
    if is_continuous:
        low = math.ceil(low / step) * step
    last_digit_exponent = min(int(number.normalize().as_tuple().exponent) for number in (low or step, step))
    first_digit_exponent = max(abs(low), abs(high)).adjusted()
    if (
        first_digit_exponent - last_digit_exponent >= MAX_SIGNIFICANT_DIGITS
        or last_digit_exponent < -MAX_DECIMAL_PLACES
    ):
        raise LabelerError(f"The values of {name} need too many digits; take a larger step, or another unit.")
    return SteppedFactor(name, low, step, int((high - low) // step) + 1, is_continuous=is_continuous)
