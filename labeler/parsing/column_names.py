"""Column names: fuzzy lookup of the one that a user typed, and generation of unique ones."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable

from labeler.errors import LabelerError
from labeler.utils.formatting import format_list

# The ezr/MOOT suffixes of an outcome column: maximize, minimize, and classify.
GOAL_SUFFIXES = ("+", "-", "!")
# The prefix of the columns that exports and worksheets add.
RESERVED_PREFIX = "labeler_"
# In this column, an export lists the columns whose decimal comma cannot be inferred from their cells.
DECIMAL_COMMAS_COLUMN = f"{RESERVED_PREFIX}decimal_commas"
# As in `Yield (%)`, `mass [kg]` or `yield %`.
_UNIT_SUFFIX = re.compile(r"(\([^()]*\)|\[[^][]*\]|%)$")


def get_goal_suffix(name: str) -> str:
    """Return the ezr/MOOT goal suffix of `name`, or an empty string."""
    return name[-1] if len(name) > 1 and name.endswith(GOAL_SUFFIXES) else ""


def normalize_name(name: str) -> str:
    """Return `name` with its letter case, whitespace and Unicode form normalized, for comparison."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(name: str, names: Iterable[str]) -> str | None:
    """Return the one of `names` that equals `name`, or None.

    Failing an exact match, a unique match is returned that differs only in case, spacing, underscores for
    spaces, or a missing goal suffix.
    """
    names = list(names)
    if name in names:
        return name
    key = normalize_name(name)
    matches = [candidate for candidate in names if normalize_name(candidate) == key]
    if not matches:
        # `Na+` is not `Na-`, so the suffix may be missing on one side only.
        matches = [
            candidate
            for candidate in names
            if key == _normalize_stem(candidate) or _normalize_stem(name) == normalize_name(candidate)
        ]
    if not matches:
        matches = [
            candidate
            for candidate in names
            if _normalize_underscores(name) == _normalize_underscores(candidate)
        ]
    return matches[0] if len(matches) == 1 else None


def split_assignment(text: str, is_known: Callable[[str], object]) -> tuple[str, str] | None:
    """Return the name and value of `NAME=VALUE`, either of which may hold `=`, or None if no name is known.

    The longest name for which `is_known` is true is chosen.
    """
    for match in reversed(list(re.finditer("=", text))):
        name = text[: match.start()]
        if is_known(name):
            return name, text[match.end() :]
    return None


def require_column(name: str, names: Iterable[str]) -> str:
    """Return `find_column(name, names)`, or raise with a suggestion if there is no match."""
    names = list(names)
    if column_name := find_column(name, names):
        return column_name
    if suggestion := find_similar_name(name, names):
        raise LabelerError(f"The table has no column '{name}'; did you mean '{suggestion}'?")
    raise LabelerError(f"The table has no column '{name}'; choose from {format_list(names, 'or')}.")


def find_similar_name(name: str, names: Iterable[str]) -> str | None:
    """Return the one of `names` that `name` is probably a typo for. `y2` is not a typo for `y1`."""
    stem = _normalize_stem(name)
    name_by_stem = {_normalize_stem(candidate): candidate for candidate in names}
    for candidate_stem, candidate in name_by_stem.items():
        both_have_units = _UNIT_SUFFIX.search(candidate_stem) and _UNIT_SUFFIX.search(stem)
        if _strip_unit(candidate_stem) == _strip_unit(stem) != "" and not both_have_units:
            return candidate
    for candidate_stem in difflib.get_close_matches(stem, name_by_stem, cutoff=0.75):
        if _is_typo(stem, candidate_stem):
            return name_by_stem[candidate_stem]
    return None


def find_similar_value(value: str, values: Iterable[str]) -> str | None:
    """Return the first of `values` that `value` may be a typo for.

    It is not a typo if the two have different digits, or if both have at most two characters.
    """
    key = normalize_name(value)
    for candidate in values:
        candidate_key = normalize_name(candidate)
        if candidate_key == key:
            return candidate
        if max(len(candidate_key), len(key)) > 2 and _is_typo(key, candidate_key):
            return candidate
    return None


def make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3`... that is not in `existing_names`, ignoring case."""
    existing_keys = set(map(normalize_name, existing_names))
    unique_name = name
    number = 1
    while normalize_name(unique_name) in existing_keys:
        number += 1
        unique_name = f"{name}_{number}"
    return unique_name


def format_column_names(names: list[str]) -> str:
    """Return `names` as in `column a` or `columns a and b`."""
    noun = "column" if len(names) == 1 else "columns"
    return f"{noun} {format_list(names, max_items=4)}"


def _normalize_underscores(name: str) -> str:
    """Return `name` normalized, with its underscores treated as spaces."""
    return normalize_name(name.replace("_", " "))


def _normalize_stem(name: str) -> str:
    """Return `name` normalized and without its goal suffix."""
    name = normalize_name(name)
    return name.removesuffix(get_goal_suffix(name)).rstrip()


def _strip_unit(name: str) -> str:
    """Return `name` without its trailing unit, spaces and underscores."""
    return re.sub("[ _]", "", _UNIT_SUFFIX.sub("", name))


def _is_typo(first: str, second: str) -> bool:
    """Return whether `first` and `second` have the same digits and are at most one edit apart.

    An edit is an insertion, a deletion, a substitution or a transposition of adjacent characters.
    """
    if list(filter(str.isdigit, first)) != list(filter(str.isdigit, second)):
        return False
    while first and second and first[0] == second[0]:
        first = first[1:]
        second = second[1:]
    while first and second and first[-1] == second[-1]:
        first = first[:-1]
        second = second[:-1]
    return max(len(first), len(second)) <= 1 or (len(first) == 2 and first == second[::-1])
