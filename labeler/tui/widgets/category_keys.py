"""Shortcut keys for a goal's categories, and matching of typed text to its classes."""

import string
from dataclasses import replace
from functools import lru_cache

from labeler.core.goals import Goal
from labeler.parsing.class_names import BINARY_CLASSES, find_category_number
from labeler.parsing.column_names import normalize_name
from labeler.parsing.outcomes import format_outcome

# With more classes than this, letter keys are hard to remember, and letters are needed for filtering.
MAX_LETTER_KEY_CLASS_COUNT = 15
MAX_DIGIT_KEY = 9
NEW_CLASS_KEY = "+"


@lru_cache(maxsize=16)
def assign_category_keys(goal: Goal) -> dict[str, str]:
    """Return the categories of `goal` by shortcut key. Some categories may have no key.

    A class's key depends only on the classes before it, so adding a class moves no key.
    """
    if not goal.is_nominal:
        return _assign_ordinal_keys(goal.words)
    if goal.words == BINARY_CLASSES and not goal.allows_new_classes:
        return {"y": "yes", "n": "no"}
    # If a new class name can be typed, its first letter must not submit an answer.
    use_letters = not goal.allows_new_classes and len(goal.words) <= MAX_LETTER_KEY_CLASS_COUNT
    classes_by_key: dict[str, str] = {}
    for number, class_name in enumerate(goal.words, 1):
        for key in _list_candidate_keys(class_name, number, use_letters=use_letters):
            if key not in classes_by_key:
                classes_by_key[key] = class_name
                break
    # A class without a key must be typed, so its first character cannot be a key.
    reserved_keys = {name[0] for name in goal.words if name not in classes_by_key.values()}
    return {key: name for key, name in classes_by_key.items() if key not in reserved_keys}


def _list_candidate_keys(class_name: str, number: int, *, use_letters: bool) -> list[str]:
    """Return the possible keys, best first, for `class_name` at the 1-based position `number`."""
    if class_name[0] in string.digits:
        # A digit key that differs from a numeric class name would mislead.
        return [class_name] if len(class_name) == 1 else []
    digit_keys = [str(number)] if number <= MAX_DIGIT_KEY else []
    if not use_letters:
        return digit_keys
    letters = [character for character in class_name.lower() if character.isalpha()]
    letters += string.ascii_lowercase
    return [letters[0], *digit_keys, *letters[1:]]


def _assign_ordinal_keys(categories: tuple[str, ...]) -> dict[str, str]:
    """Return the ordered `categories` by key. Multi-digit scales and long scales have no keys."""
    if all(len(category) == 1 for category in categories):
        return {category: category for category in categories}
    if len(categories) > MAX_DIGIT_KEY or any(category[0].isdigit() for category in categories):
        return {}
    return {str(number): category for number, category in enumerate(categories, 1)}


def find_class_by_name(goal: Goal, text: str) -> str | None:
    """Return the class of `goal` that `text` names, in the goal's spelling, or None."""
    category_number = find_category_number(goal, text)
    return format_outcome(goal, category_number) if category_number else None


def with_displayed_class_order(goal: Goal, displayed_goal: Goal) -> Goal:
    """Return `goal` with the classes of `displayed_goal` first, so that their keys do not change.

    A second opinion can reveal a class that precedes the displayed ones in `goal`.
    """
    displayed_classes = displayed_goal.words
    if not goal.allows_new_classes or goal.words[: len(displayed_classes)] == displayed_classes:
        return goal
    common_classes = filter(None, (find_class_by_name(goal, name) for name in displayed_classes))
    return replace(goal, words=tuple(dict.fromkeys([*common_classes, *goal.words])))


def filter_classes(goal: Goal, text: str) -> list[str]:
    """Return the classes of `goal` that match `text`.

    The exact match comes first, then the prefix matches, then the classes that contain every word of `text`.
    """
    query = normalize_name(text)
    exact_match = find_class_by_name(goal, text)
    normalized_names = {name: normalize_name(name) for name in goal.words if name != exact_match}
    partial_matches = [
        name
        for name, normalized_name in normalized_names.items()
        if all(word in normalized_name for word in query.split())
    ]
    partial_matches.sort(key=lambda name: not normalized_names[name].startswith(query))
    return [exact_match, *partial_matches] if exact_match else partial_matches
