"""Validation of clustering settings."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from labeler.core.clustering import CLUSTERING_METHODS
from labeler.errors import LabelerError
from labeler.utils.formatting import format_count, format_list
from labeler.utils.option_names import format_option

DEFAULT_K = 4
MAX_GROUP_COUNT = 1000
METHOD_BY_SETTING = {
    "stop": "poles",
    "starts": "kmeans",
    "centres": "kmeans",
    "sample": "cure",
    "representatives": "cure",
    "shrink": "cure",
    "window": "stream",
    "last": "stream",
    "keep": "stream",
    "every": "stream",
}
# `sample` is limited because CURE stores all pairwise distances of its sample.
MAX_VALUES = {
    "k": MAX_GROUP_COUNT,
    "sample": 10_000,
    "representatives": 10_000,
    "starts": 1000,
    "keep": 1_000_000,
}


def validate_settings(method: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `settings` that are not None, raising `LabelerError` if one is invalid for `method`."""
    if method not in CLUSTERING_METHODS:
        raise LabelerError(f"There is no method {method!r}; use {format_list(CLUSTERING_METHODS, 'or')}.")
    specified_settings = {name: value for name, value in settings.items() if value is not None}
    for name, value in specified_settings.items():
        if name not in METHOD_BY_SETTING:
            valid_names = [
                setting for setting, setting_method in METHOD_BY_SETTING.items() if setting_method == method
            ]
            raise LabelerError(f"There is no setting {name!r}; {method} takes {format_list(valid_names)}.")
        if METHOD_BY_SETTING[name] != method:
            raise LabelerError(
                f"{format_option(name)} belongs to {format_option('method', METHOD_BY_SETTING[name])}, "
                f"not {method}; change one of them."
            )
        if name == "shrink":
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise LabelerError(
                    f"{format_option('shrink')} cannot be {value}; give a fraction from 0 to 1."
                )
        elif name != "centres":
            validate_count(name, value)
    if specified_settings.get("last", 0) > specified_settings.get("window", float("inf")):
        raise LabelerError(
            f"{format_option('last')} cannot reach beyond the window; "
            f"give at most {specified_settings['window']:,}."
        )
    return specified_settings


def validate_count(name: str, value: object, minimum: int = 1) -> None:
    """Raise `LabelerError` unless `value` is an integer from `minimum` to the maximum for `name`."""
    maximum = MAX_VALUES.get(name, 10**15)
    if not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        valid_range = f"from {minimum} to {maximum:,}" if name in MAX_VALUES else f"from {minimum} up"
        flag = "-k" if name == "k" else f"--{name}"
        raise LabelerError(f"{flag} cannot be {value}; give a whole number {valid_range}.")


def create_too_many_groups_error(k: int, distinct_count: int) -> LabelerError:
    """Return the error for a `k` that exceeds `distinct_count`, the number of distinct rows."""
    row_count_text = format_count(distinct_count, "distinct row")
    return LabelerError(f"{row_count_text} cannot make {k:,} groups; give -k {distinct_count} or less.")
