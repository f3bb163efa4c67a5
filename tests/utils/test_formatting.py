"""Formatting of numbers for users."""

import pytest

from labeler.utils.formatting import format_rounded


@pytest.mark.parametrize(
    ("value", "digits", "expected"),
    [(9999.4, 4, "9999"), (9999.7, 4, "10000"), (-99.6, 2, "-100"), (123456.0, 4, "123456")],
)
def test_format_rounded_writes_the_integer_part_in_full(value, digits, expected):
    assert format_rounded(value, digits) == expected
