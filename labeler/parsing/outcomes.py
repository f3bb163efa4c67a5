"""Conversion of a goal's outcomes between their typed, numeric and stored forms."""

import math
import re
import statistics
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import find_category_number, find_stored_category_number
from labeler.parsing.number_parsing import PLAIN_NUMBER_PATTERN, parse_number
from labeler.utils.formatting import format_exact, format_list, truncate_middle

# Sums of larger values overflow. Such a value is a penalty that represents a failure.
MAX_OUTCOME_MAGNITUDE = 1e300
RATING_CATEGORIES = ("1", "2", "3", "4", "5")


def parse_outcome(goal: Goal, value: object) -> float:
    """Return a typed or computed `value` of `goal` as a number. Categories are numbered from 1."""
    if goal.is_categorical:
        if number := find_category_number(goal, value):
            return float(number)
        choices = format_list(goal.words, "or", max_items=20) or "a class"
        raise LabelerError(f"{goal.name} cannot be '{truncate_middle(str(value), 40)}'; type {choices}.")
    if isinstance(value, str):
        return parse_finite_number(value, goal.name)
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        raise LabelerError(
            f"{goal.name} needs a number, not {truncate_middle(repr(value), 40)}; give one such as 12.5."
        )
    text = str(value) if isinstance(value, int) else repr(float(value))
    return parse_finite_number(text, goal.name, is_plain=True)


def format_outcome(goal: Goal, value: float) -> str:
    """Return `value` as its category or its exact digits. A mean between two categories stays a number."""
    if goal.words and float(value).is_integer() and 1 <= value <= len(goal.words):
        return goal.words[int(value) - 1]
    return format_exact(value)


def aggregate_replicates(goal: Goal, values: Sequence[float]) -> float:
    """Return the mode of classes, the low median of ordered categories, or else the mean of `values`.

    The mean is computed in decimal arithmetic.
    """
    if goal.is_nominal:
        return statistics.mode(values)
    if _has_named_categories(goal):
        return statistics.median_low(values)
    return float(sum(Decimal(repr(value)) for value in values) / len(values))


def from_stored_outcome(goal: Goal, stored_value: float | str) -> float:
    """Return `stored_value`, which the study has accepted, as a number. Categories are numbered from 1."""
    if isinstance(stored_value, float) and not _has_named_categories(goal):
        return stored_value
    number = find_stored_category_number(goal, stored_value) if goal.is_categorical else None
    return float(number or parse_outcome(goal, stored_value))


def to_stored_outcome(goal: Goal, value: float) -> float | str:
    """Return `value` as a category name or a number. A rating stays a number, to allow a mean."""
    return goal.words[round(value) - 1] if _has_named_categories(goal) else float(value)


def _has_named_categories(goal: Goal) -> bool:
    """Return whether the values of `goal` are classes or ordered words, which have no intermediate values."""
    return goal.is_nominal or goal.words not in ((), RATING_CATEGORIES)


def parse_finite_number(text: str, subject: str, *, is_plain: bool = False) -> float:
    """Return the number in `text`, or raise an error that names `subject`.

    With `is_plain`, `text` must be in plain notation, so separators and units are not converted.
    """
    excerpt = truncate_middle(text.strip(), 40)
    plain_text = text if is_plain else _to_plain_notation(text, subject)
    if re.fullmatch(PLAIN_NUMBER_PATTERN, plain_text) and math.isfinite(float(plain_text)):
        if abs(float(plain_text)) > MAX_OUTCOME_MAGNITUDE:
            raise LabelerError(
                f"{subject} = {excerpt} is too large; mark a row that cannot work as infeasible."
            )
        # Adding 0.0 turns -0.0 into 0.0.
        return float(plain_text) + 0.0
    if not plain_text:
        raise LabelerError(f"{subject} is blank; type a number, such as 12.5.")
    if bound := re.fullmatch(rf"[<>≤≥~≈]=? ?({PLAIN_NUMBER_PATTERN})", plain_text):
        raise LabelerError(
            f"{subject} needs one number, not '{excerpt}'; type the value to count it as, such as {bound[1]}."
        )
    raise LabelerError(
        f"{subject} needs a finite number, not '{excerpt}'; type one such as 12.5, with no unit."
    )


def _to_plain_notation(text: str, subject: str) -> str:
    """Return a typed number in plain notation, and any other `text` stripped.

    No other cell confirms that `text` is a number, so name-like forms and units other than % are excluded.
    """
    text = text.strip()
    number = parse_number(text)
    if number is None or number.is_name_like or number.unit not in ("", "%"):
        return text
    if number.is_ambiguous and "," in number.digits:
        choices = f"{number.if_decimal_point} or {number.if_decimal_comma}"
        raise LabelerError(f"{subject} is ambiguous as '{text}'; type {choices}.")
    # `12 345` may be two values.
    return text if number.is_list_like and " " in number.digits else number.to_plain_notation()
