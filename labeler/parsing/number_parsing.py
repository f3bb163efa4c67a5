"""The grammar of numbers in cells and in typed text: decimal commas, thousands, signs and units."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

PLAIN_NUMBER_PATTERN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# Digits that form a code, because conversion to a number would lose some of them.
NUMERIC_CODE_PATTERN = r"0[0-9]+|[+-]?[0-9]{16,}"
# A fraction under one decimal mark, and thousands under the other.
AMBIGUOUS_NUMBER_PATTERN = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
CURRENCY_PATTERN = r"(?:US|R|A|C)?[$€£¥₹₩₽₺₪¢]|USD|EUR|GBP|CHF|JPY|CNY|INR"
_SIMPLE_UNIT = (
    r"(?:[pnuµμmcdkMG]?(?:g|m|[lL]|s|M|mol|V|A|Ah|W|Wh|J|N|Pa|Hz|Ω|S|bar|cal|eV|Da)|[kKMGT]i?B|[hdKÅ%]|°[CF]?"
    r"|min|mins|sec|hr|hrs|hours?|minutes?|seconds?|days?|rpm|pp[mb]|psi|atm|eq|equiv|wt|oz|lbs?|in|ft)[²³%]?"
)
UNIT_PATTERN = rf"{CURRENCY_PATTERN}|[‰℃]|{_SIMPLE_UNIT}(?:/{_SIMPLE_UNIT})?"
# `parse_number` names the groups.
_NUMBER_PARTS = re.compile(
    rf"(\()?([+-])? ?({CURRENCY_PATTERN})? ?(-)?([0-9](?:[0-9.,'’ ]*[0-9])?\.?|[.,][0-9]+)"
    rf"([eE][+-]?[0-9]+)?(-)?( ?(?:{UNIT_PATTERN}))?(?(1)\))"
)
# The groups are the integer part and the fraction. The last alternative is Indian grouping: 12,34,567.
_DECIMAL_POINT_DIGITS = re.compile(
    r"([0-9]*|[1-9][0-9]{0,2}(?:[,'’ ][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})(?:[.]([0-9]*))?"
)
_DECIMAL_COMMA_DIGITS = re.compile(r"([0-9]*|[1-9][0-9]{0,2}(?:[.'’ ][0-9]{3})+)(?:[,]([0-9]*))?")
_DURATION = re.compile(r"([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9])(\.[0-9]+)?)?")
# A list of sizes, which tend to be powers of two.
_SIZE_LIST = re.compile(r"(?:[1-9][0-9]+(?:[, ][1-9][0-9]+)+|(?:[248]|16|32|64|128|256|512),[248])")
_ASCII_TRANSLATION = str.maketrans("０１２３４５６７８９．，＋－％−–\xa0\u2009\u202f", "0123456789.,+-%--   ")


class ParsedNumber(NamedTuple):
    """A number's text, interpreted under both decimal marks."""

    if_decimal_point: str | None
    """The plain notation if the decimal mark is a point, or None if it cannot be."""
    if_decimal_comma: str | None
    """The plain notation if the decimal mark is a comma, or None if it cannot be."""
    unit: str
    digits: str
    """The digits and their separators."""
    is_name_like: bool = False
    """Whether the text may be a name instead of a number, as (100), 2-, 4K and 10:20 may."""

    @property
    def is_ambiguous(self) -> bool:
        """Whether both decimal marks are possible and give different plain notations."""
        return bool(
            self.if_decimal_point and self.if_decimal_comma and self.if_decimal_point != self.if_decimal_comma
        )

    @property
    def is_list_like(self) -> bool:
        """Whether `digits` may be a list of sizes, such as 64,128,256, and there is no unit."""
        return not self.unit and bool(_SIZE_LIST.fullmatch(self.digits))

    def to_plain_notation(self, decimal_mark: str = ".") -> str:
        """Return the plain notation under `decimal_mark` if possible, or else under the other mark."""
        if decimal_mark == ".":
            return self.if_decimal_point or self.if_decimal_comma or ""
        return self.if_decimal_comma or self.if_decimal_point or ""


def parse_number(text: str) -> ParsedNumber | None:
    """Return the finite number or the duration in `text`, or None."""
    if duration := _DURATION.fullmatch(text):
        return _parse_duration(duration)
    match = _NUMBER_PARTS.fullmatch(text if text.isascii() else text.translate(_ASCII_TRANSLATION))
    if not match:
        return None
    parenthesis, sign, currency, inner_minus, digits, exponent, trailing_minus, suffix = match.groups("")
    signs = sign + inner_minus + trailing_minus
    if parenthesis:
        # Accounting notation for a negative amount.
        signs = "-" + signs
    if len(signs) > 1 or (currency and suffix):
        return None
    if_decimal_point = _build_plain_notation(_DECIMAL_POINT_DIGITS.fullmatch(digits), signs, exponent)
    if_decimal_comma = _build_plain_notation(_DECIMAL_COMMA_DIGITS.fullmatch(digits), signs, exponent)
    if not math.isfinite(float(if_decimal_point or if_decimal_comma or "nan")):
        return None
    unit = currency or suffix.strip()
    has_letter_suffix = len(suffix) == 1 and suffix.isalpha() and digits.isdecimal()
    is_name_like = has_letter_suffix or bool((parenthesis or trailing_minus) and not unit)
    return ParsedNumber(if_decimal_point, if_decimal_comma, unit, digits, is_name_like)


def is_size_list_column(numbers: Iterable[ParsedNumber]) -> bool:
    """Return whether all the `numbers` with a separator may be lists, and one would need a decimal comma."""
    separated_numbers = [number for number in numbers if not number.digits.isdecimal()]
    if not all(number.is_list_like for number in separated_numbers):
        return False
    return any(number.if_decimal_point is None for number in separated_numbers)


def format_with_example_unit(plain_text: str, example: str, use_decimal_comma: bool) -> str:
    """Return the number `plain_text` with the unit of `example`, placed and spaced as it is there."""
    text = plain_text.replace(".", ",") if use_decimal_comma else plain_text
    number = parse_number(example)
    if not number or not number.unit:
        return text
    unit = number.unit
    if example.lstrip("(+- ").startswith(unit):
        return re.sub("^-?", lambda sign: sign[0] + unit, text)
    if example.endswith(f" {unit}") or not example.endswith(unit):
        return f"{text} {unit}"
    return text + unit


def is_numeric_text(cell: str) -> bool:
    """Return whether `parse_number` accepts `cell`."""
    return parse_number(cell) is not None


def _parse_duration(match: re.Match[str]) -> ParsedNumber:
    """Return a `match` of `H:MM[:SS[.F]]` as a number of seconds."""
    text = match[0]
    hours, minutes, seconds, fraction = match.groups("")
    total_seconds = f"{int(hours) * 3600 + int(minutes) * 60 + int(seconds or 0)}{fraction}"
    # 1:10 and 95:05 may be ratios.
    is_time = re.search("(^|:)0[0-9]", text) and (seconds or int(hours) <= 24)
    return ParsedNumber(total_seconds, total_seconds, unit="s", digits=text, is_name_like=not is_time)


def _build_plain_notation(match: re.Match[str] | None, sign: str, exponent: str) -> str | None:
    """Return the plain notation for a `match` of an integer part and a fraction, or None without one."""
    if match is None:
        return None
    integer_part = match[1] if match[1].isdecimal() else re.sub("[^0-9]", "", match[1])
    fraction = "" if match[2] is None else f".{match[2]}"
    return sign + integer_part + fraction + exponent
