"""Matching a name to one of a goal's categories, which are its classes or its ordered words."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.column_names import find_similar_value
from labeler.utils.formatting import format_exact

BINARY_CLASSES = ("no", "yes")
MAX_CLASS_COUNT = 1000
MAX_CLASS_LENGTH = 200
BOOLEAN_ALIASES = dict.fromkeys(("n", "false", "0"), "no") | dict.fromkeys(("y", "true", "1"), "yes")
# Two-letter names that are words, not case-sensitive codes.
_SHORT_WORDS = ("no", "ok")
# As in the genotypes AABB and A/a.
_LETTER_PAIRS = re.compile(r"(?:([a-z])/?\1[ ;/_-]?)+", re.IGNORECASE)
# Three zeros may be a thousands group, so `1,000` is not `1`.
_ZERO_FRACTION = re.compile(r"^([+-]?[0-9]+)[.,](?!000$)0+$")


def find_category_number(goal: Goal, value: object) -> int | None:
    """Return the 1-based number of the category of `goal` that `value` names, or None."""
    name = format_class_name(value)
    if number := _find_case_sensitive_number(goal, name):
        return number
    numbers = _find_case_insensitive_numbers(goal, name)
    if len(numbers) != 1:
        return None
    if goal.allows_new_classes:
        is_case_sensitive = _has_case_sensitive_categories(goal.words) or _is_case_sensitive_code(name)
    else:
        # A mismatch cannot add a class to a fixed list, so only a code such as `AA` is case-sensitive.
        category = goal.words[numbers[0] - 1]
        is_case_sensitive = goal.is_nominal and len(category) > 1 and _is_case_sensitive_code(category)
    return None if is_case_sensitive else numbers[0]


def find_stored_category_number(goal: Goal, value: object) -> int | None:
    """Return the 1-based category number of a stored `value`, or None.

    This is more lenient than `find_category_number`, as case may not have mattered when `value` was accepted.
    """
    name = format_class_name(value)
    if number := _find_case_sensitive_number(goal, name):
        return number
    numbers = _find_case_insensitive_numbers(goal, name) or _find_case_insensitive_numbers(
        goal, re.sub(r"[.,]0+$", "", name)
    )
    return numbers[0] if numbers else None


def with_added_classes(goal: Goal, values: Iterable[object]) -> Goal:
    """Return `goal` with a new class for each of `values` that names none of its classes."""
    names = [format_class_name(value) for value in values]
    # Decided for all the names at once, so that their order does not matter.
    is_case_sensitive = goal.allows_new_classes and any(map(_is_case_sensitive_code, names))
    find_number = _find_case_sensitive_number if is_case_sensitive else find_category_number
    for name in names:
        if not find_number(goal, name):
            goal = replace(goal, words=(*goal.words, validate_class_name(goal, name)))
    return goal


def validate_class_name(goal: Goal, name: str) -> str:
    """Return `name`, or raise if it cannot be a new class of `goal`."""
    if not 0 < len(name) <= MAX_CLASS_LENGTH or not name.isprintable():
        raise LabelerError(
            f"A class of {goal.name} needs a name of one line, with 1 to {MAX_CLASS_LENGTH} characters."
        )
    if len(goal.words) >= MAX_CLASS_COUNT:
        raise LabelerError(
            f"{goal.name} has more than the limit of {MAX_CLASS_COUNT:,} classes; merge some, "
            f"or learn a number with {goal.name}:learn."
        )
    return name


def find_similar_class(goal: Goal, name: str) -> str | None:
    """Return the class that `name` may be a typo for, or None. Two codes, as `Aa` and `AA`, never match."""
    candidates = (
        category
        for category in goal.words
        if not (_is_case_sensitive_code(category) and _is_case_sensitive_code(name))
    )
    return find_similar_value(name, candidates)


def format_class_name(value: object) -> str:
    """Return `value` as a class name with normalized whitespace. A non-finite float gives an empty name."""
    if isinstance(value, float):
        return format_exact(value) if math.isfinite(value) else ""
    return " ".join(str(value).split())


def _is_case_sensitive_code(name: str) -> bool:
    """Return whether `name` is a code, such as `Aa`, `AaBb` or `NaCl`, whose letter case has a meaning."""
    if name.lower() == name.upper() or name.lower() in _SHORT_WORDS:
        return False
    if (len(name) <= 2 and name.isalpha()) or _LETTER_PAIRS.fullmatch(name):
        return True
    # Three consecutive lowercase letters indicate words, as in `CardArrival`.
    return bool(re.search("[a-z][A-Z]", name)) and not re.search("[a-z]{3}", name)


@lru_cache(maxsize=64)
def _has_case_sensitive_categories(categories: tuple[str, ...]) -> bool:
    """Return whether two of `categories` differ only in case, or any is a case-sensitive code."""
    has_case_variants = len({category.casefold() for category in categories}) < len(categories)
    return has_case_variants or any(map(_is_case_sensitive_code, categories))


def _find_case_sensitive_number(goal: Goal, name: str) -> int | None:
    """Return the number of the only category that matches `name` case-sensitively, or None."""
    if number := _get_number_by_spelling(goal.words, goal.aliases).get(name):
        return number
    numbers_by_key = _get_numbers_by_lookup_key(goal.words, goal.aliases, ignore_case=False)
    numbers = numbers_by_key.get(_to_lookup_key(name, ignore_case=False), [])
    return numbers[0] if len(numbers) == 1 else None


def _find_case_insensitive_numbers(goal: Goal, name: str) -> list[int]:
    """Return the numbers of all the categories that match `name` case-insensitively."""
    numbers_by_key = _get_numbers_by_lookup_key(goal.words, goal.aliases, ignore_case=True)
    return numbers_by_key.get(_to_lookup_key(name, ignore_case=True), [])


def _to_lookup_key(name: str, *, ignore_case: bool) -> str:
    """Return the lookup key of `name`: its NFKC form, without a zero fraction as in `1.0`."""
    key = _ZERO_FRACTION.sub(r"\1", unicodedata.normalize("NFKC", name))
    return key.casefold() if ignore_case else key


@lru_cache(maxsize=64)
def _get_number_by_spelling(
    categories: tuple[str, ...], aliases: tuple[tuple[str, str], ...]
) -> dict[str, int]:
    """Return the 1-based category number for each of `categories` and `aliases`."""
    numbers = {category: number for number, category in enumerate(categories, 1)}
    category_by_alias = dict(aliases)
    if set(categories) == set(BINARY_CLASSES):
        category_by_alias |= BOOLEAN_ALIASES
    return {alias: numbers[category] for alias, category in category_by_alias.items()} | numbers


@lru_cache(maxsize=128)
def _get_numbers_by_lookup_key(
    categories: tuple[str, ...], aliases: tuple[tuple[str, str], ...], *, ignore_case: bool
) -> dict[str, list[int]]:
    """Return the distinct category numbers for the lookup key of each of `categories` and `aliases`."""
    numbers_by_key: dict[str, list[int]] = {}
    for spelling, number in _get_number_by_spelling(categories, aliases).items():
        numbers = numbers_by_key.setdefault(_to_lookup_key(spelling, ignore_case=ignore_case), [])
        if number not in numbers:
            numbers.append(number)
    return numbers_by_key
