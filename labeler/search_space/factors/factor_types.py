"""The types of factor. Each has finitely many values, because a range is rounded to what a person can set.

A *value* is a number, or a category's index among the levels. A *position* is an index into a factor's
sorted values. A *coordinate* runs from 0 to 1 over the factor's range.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import override

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.parsing.column_names import normalize_name
from labeler.parsing.number_parsing import PLAIN_NUMBER_PATTERN, parse_number
from labeler.search_space.factors.levels import FactorLevel, is_same_value, with_level_literals
from labeler.tables.cells import to_category_key
from labeler.tables.columns import Column
from labeler.utils.formatting import format_exact, format_list, truncate_middle

# A value may lie outside a narrow range, or off a single level, by this fraction of its magnitude.
MIN_RELATIVE_MARGIN = 0.2
# A value may lie outside a log range by this ratio, which is less than a misplaced decimal point.
LOG_MARGIN_RATIO = 5
# The minimum standard deviation of a perturbation, in levels, so that a coarse factor can change at all.
MIN_PERTURBATION_LEVELS = 0.7


class Factor(ABC):
    """An input that a study can set. It is also the `ValueDomain` of its name in conditions."""

    name: str
    size: int
    is_ordered = True
    is_continuous = False
    """Whether the user gave a range without a step, so that its spacing is automatic."""

    @property
    @abstractmethod
    def column(self) -> Column:
        """The table column that holds the factor's values."""

    @property
    @abstractmethod
    def description(self) -> str:
        """The factor's values in words."""

    @abstractmethod
    def get_values_at(self, positions: IntArray) -> FloatArray:
        """Return the values at `positions`, which are in `range(size)`."""

    @abstractmethod
    def from_unit_interval(self, coordinates: FloatArray) -> FloatArray:
        """Return the factor's value nearest to each of `coordinates`."""

    @abstractmethod
    def to_unit_interval(self, values: FloatArray) -> FloatArray:
        """Return the coordinates of `values`. A value outside the range maps outside [0, 1]."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest value."""
        low, high = self.get_values_at(np.array([0, self.size - 1])).tolist()
        return low, high

    def is_near_range(self, value: float) -> bool:
        """Return whether `value` is within the range plus a margin, and so is probably not a typo.

        The margin is the range's width, and at least `MIN_RELATIVE_MARGIN` of the larger bound's magnitude.
        """
        low, high = self.bounds
        margin = max(high - low, MIN_RELATIVE_MARGIN * max(abs(low), abs(high)))
        return low - margin <= value <= high + margin

    def has_value_between(self, low: float, high: float) -> bool:
        """Return whether the factor has a value from `low` to `high`, inclusive."""
        min_value, max_value = self.bounds
        neighbors = self.find_neighbors(np.clip([low], min_value, max_value))
        return bool(((neighbors >= low) & (neighbors <= high)).any())

    @abstractmethod
    def find_neighbors(self, values: FloatArray) -> FloatArray:
        """Return the factor's three values around each of `values`, in one flat array."""

    def contains_values(self, values: FloatArray) -> BoolArray:
        """Return which `values` are exactly values of the factor."""
        return np.asarray(self.from_unit_interval(self.to_unit_interval(np.nan_to_num(values))) == values)

    def sample(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return `count` random values, uniform over the coordinates if continuous, or else the positions."""
        if self.is_continuous:
            return self.from_unit_interval(rng.random(count))
        return self.get_values_at(rng.integers(self.size, size=count))

    def sample_span(self, span: range, count: int, rng: np.random.Generator) -> FloatArray:
        """Return `count` random values, as `sample` does, from the positions in `span`."""
        if not self.is_continuous:
            return self.get_values_at(rng.integers(span.start, span.stop, size=count))
        low, high = self.to_unit_interval(self.get_values_at(np.array([span[0], span[-1]])))
        return self.from_unit_interval(rng.uniform(low, high, count))

    def perturb_values(self, values: FloatArray, steps: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return `values` with Gaussian noise of the standard deviations `steps` added to their coordinates.

        A positive step is raised to at least `MIN_PERTURBATION_LEVELS`. A step of 0 only rounds the value.
        """
        scales = np.maximum(steps, MIN_PERTURBATION_LEVELS / max(self.size - 1, 1)) * (steps > 0)
        coordinates = self.to_unit_interval(values) + scales * rng.standard_normal(len(values))
        return np.where(np.isnan(values), np.nan, self.from_unit_interval(coordinates))

    def parse_value(self, text: str) -> float | None:
        """Return the value that `text` denotes, or None. A number need not be within the range."""
        number = parse_number(text)
        if number is None or number.unit or number.is_name_like:
            return None
        return float(number.to_plain_notation())

    def format_value(self, value: float) -> str:
        """Return the cell text for `value`."""
        return format_exact(value)


class SteppedFactor(Factor):
    """Evenly spaced numbers, which may be too many to list."""

    def __init__(
        self, name: str, low: Decimal, step: Decimal, size: int, *, is_continuous: bool = False
    ) -> None:
        self.name = name
        self.low = low
        self.step = step
        self.size = size
        self.is_continuous = is_continuous
        # Arithmetic is in integer units of the last decimal digit, so that 0.1 + 0.2 gives exactly 0.3.
        exponent = min(int(number.normalize().as_tuple().exponent) for number in (low, step))
        self._scale = 10 ** max(-exponent, 0)
        self._scaled_low = float(low * self._scale)
        self._scaled_step = float(step * self._scale)

    @property
    @override
    def column(self) -> Column:
        is_integer = self._scale == 1 and not self.is_continuous
        return Column(self.name, "number", value_type="whole" if is_integer else "fractional")

    @property
    @override
    def description(self) -> str:
        low, high = map(format_exact, self.get_values_at(np.array([0, self.size - 1])))
        spacing = ", rounded to" if self.is_continuous else " in steps of"
        return f"{low} to {high}{spacing} {format_exact(float(self.step))}"

    def restrict_positions(self, span: range) -> SteppedFactor:
        """Return the factor with only the values at the positions in `span`."""
        low = self.low + span.start * self.step
        return SteppedFactor(self.name, low, self.step, len(span), is_continuous=self.is_continuous)

    @override
    def get_values_at(self, positions: IntArray | FloatArray) -> FloatArray:
        # Adding 0.0 turns -0.0 into 0.0.
        return (self._scaled_low + self._scaled_step * positions) / float(self._scale) + 0.0

    @override
    def from_unit_interval(self, coordinates: FloatArray) -> FloatArray:
        return self.get_values_at(np.rint(coordinates.clip(0, 1) * (self.size - 1)))

    @override
    def to_unit_interval(self, values: FloatArray) -> FloatArray:
        return (values - float(self.low)) / (float(self.step) * max(self.size - 1, 1))

    @override
    def find_neighbors(self, values: FloatArray) -> FloatArray:
        positions = np.rint(self.to_unit_interval(values) * max(self.size - 1, 1))
        return self.get_values_at((positions[:, np.newaxis] + [-1, 0, 1]).ravel().clip(0, self.size - 1))


class EnumeratedFactor(Factor):
    """An explicit list of numbers, whose coordinates are evenly spaced."""

    def __init__(self, name: str, numbers: Sequence[float]) -> None:
        self.name = name
        self.size = len(numbers)
        self.sorted_values = np.sort(np.array(numbers, dtype=float))
        self.is_integer = bool((self.sorted_values % 1 == 0).all())

    @property
    @override
    def column(self) -> Column:
        return Column(self.name, "number", value_type="whole" if self.is_integer else "fractional")

    @property
    @override
    def description(self) -> str:
        return format_list(map(format_exact, self.sorted_values), "or")

    @override
    def get_values_at(self, positions: IntArray) -> FloatArray:
        return self.sorted_values[positions]

    @override
    def from_unit_interval(self, coordinates: FloatArray) -> FloatArray:
        return self.get_values_at(np.searchsorted(self._midpoints, coordinates))

    @override
    def to_unit_interval(self, values: FloatArray) -> FloatArray:
        width = np.ptp(self.sorted_values) or 1.0
        overshoot = (values - values.clip(self.sorted_values[0], self.sorted_values[-1])) / width
        return np.asarray(np.interp(values, self.sorted_values, np.linspace(0, 1, self.size)) + overshoot)

    @override
    def find_neighbors(self, values: FloatArray) -> FloatArray:
        positions = np.searchsorted(self.sorted_values, values)
        return self.get_values_at((positions[:, np.newaxis] + [-1, 0, 1]).ravel().clip(0, self.size - 1))

    @cached_property
    def _midpoints(self) -> FloatArray:
        """The coordinates halfway between consecutive values."""
        coordinates = self.to_unit_interval(self.sorted_values)
        return (coordinates[1:] + coordinates[:-1]) / 2


class NumericListFactor(EnumeratedFactor):
    """A list of numbers, each of which keeps its Python type and all its digits for programs."""

    def __init__(self, name: str, levels: Sequence[FactorLevel]) -> None:
        super().__init__(name, [float(level.cell) for level in levels])
        self.is_integer = all(isinstance(level.value, int) for level in levels)
        self._typed_levels = levels

    @property
    @override
    def column(self) -> Column:
        return with_level_literals(super().column, self._typed_levels)


class LogScaleFactor(EnumeratedFactor):
    """The numbers with a few significant digits in a range. Coordinates are linear in their logarithms."""

    is_continuous = True

    def __init__(self, name: str, low: float, high: float, *, is_integer: bool) -> None:
        if high / low >= 30:
            digits = 2
        elif high / low >= 1.2:
            digits = 3
        else:
            digits = 4
        exponents = range(math.floor(math.log10(low)) - digits + 1, math.ceil(math.log10(high)) - digits + 2)
        significands = range(10 ** (digits - 1), 10**digits)
        round_numbers = {
            float(f"{significand}e{exponent}") for exponent in exponents for significand in significands
        }
        numbers = [number for number in {*round_numbers, low, high} if low <= number <= high]
        if is_integer:
            numbers = [number for number in numbers if number.is_integer()]
        super().__init__(name, numbers)
        self.is_integer = is_integer

    @property
    @override
    def description(self) -> str:
        low, high = map(format_exact, self.sorted_values[[0, -1]])
        prefix = "whole numbers from " if self.is_integer else ""
        return f"{prefix}{low} to {high}, on a log scale"

    @override
    def is_near_range(self, value: float) -> bool:
        """Return whether `value` is within `LOG_MARGIN_RATIO` of the range, or is zero.

        Zero is a common control that no log range can be widened to include.
        """
        low, high = self.bounds
        return value == 0 or low / LOG_MARGIN_RATIO <= value <= high * LOG_MARGIN_RATIO

    @override
    def to_unit_interval(self, values: FloatArray) -> FloatArray:
        low, high = self.sorted_values[[0, -1]]
        # Zero, such as a new factor's value in earlier rows, maps to a decade below the range.
        log_ratios = np.log(np.where(values <= 0, low / 10, values) / low)
        return np.asarray(log_ratios / (np.log(high / low) or 1.0))


class CategoricalFactor(EnumeratedFactor):
    """Unordered levels. A level's value is its index."""

    is_ordered = False

    def __init__(self, name: str, levels: Sequence[FactorLevel]) -> None:
        super().__init__(name, range(len(levels)))
        self._typed_levels = levels
        self.levels = tuple(level.cell for level in levels)
        self.code_by_key = {to_category_key(cell): float(code) for code, cell in enumerate(self.levels)}

    @property
    @override
    def column(self) -> Column:
        return with_level_literals(Column(self.name, "symbol", value_type="text"), self._typed_levels)

    def find_cell(self, value: object) -> str | None:
        """Return the cell of the level that has the type and value of `value`."""
        return next((level.cell for level in self._typed_levels if is_same_value(level.value, value)), None)

    @property
    @override
    def description(self) -> str:
        return format_list((truncate_middle(level, 30) for level in self.levels), "or")

    @override
    def perturb_values(self, values: FloatArray, steps: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return `values` with a random level wherever the step is positive or the code is not a level's."""
        return np.where((steps > 0) | (values >= self.size), self.sample(len(values), rng), values)

    @override
    def parse_value(self, text: str) -> float | None:
        """Return the code of the level that `text` names, or None. An exact match takes precedence."""
        if text in self.levels:
            return float(self.levels.index(text))
        float_cell = self.find_cell(float(text)) if re.fullmatch(PLAIN_NUMBER_PATTERN, text) else None
        # With both the levels 1 and 1.0, `1.0` means the float.
        if float_cell and "." in text:
            return float(self.levels.index(float_cell))
        if to_category_key(text) in self.code_by_key:
            return self.code_by_key[to_category_key(text)]
        if float_cell:
            return float(self.levels.index(float_cell))
        codes = [
            code for key, code in self.code_by_key.items() if normalize_name(key) == normalize_name(text)
        ]
        return codes[0] if len(codes) == 1 else None

    @override
    def format_value(self, value: float) -> str:
        return self.levels[int(value)]
