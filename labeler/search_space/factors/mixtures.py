"""Factors with a fixed sum, as in `ni,fe,co=100:5`. Arithmetic is in integer steps, so sums are exact.

A *blend* is one combination of the parts. A part's *position* is its number of steps above its lower bound,
and the positions of every blend sum to the mixture's number of *free steps*.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import accumulate
from typing import Self

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.errors import LabelerError
from labeler.parsing.conditions import split_outside_quotes, strip_quotes
from labeler.search_space.factors.factor_types import SteppedFactor
from labeler.search_space.factors.grammar import (
    FactorDefinition,
    compute_default_step,
    parse_decimal,
    validate_magnitudes,
)
from labeler.utils.formatting import format_list

MAX_MIXTURE_STEPS = 10_000


def validate_mixture_magnitudes(line: str) -> None:
    """Raise if the sum or the step in `line` has a magnitude that `validate_magnitudes` rejects."""
    validate_magnitudes(f"The mixture '{line}'", split_outside_quotes(line, "=")[-1].split(":"))


class Mixture:
    """The blends of `line`, which is `PARTS=SUM[:STEP]`. A part in `definitions` is limited to that range."""

    def __init__(self, line: str, definitions: Mapping[str, FactorDefinition]) -> None:
        names_text, *value_texts = split_outside_quotes(line, "=")
        self.part_names = [
            FactorDefinition.from_values(strip_quotes(name), "").name
            for name in split_outside_quotes(names_text, ",")
        ]
        if len(value_texts) != 1 or len(self.part_names) < 2 or value_texts[0].count(":") > 1:
            raise LabelerError(
                f"'{line}' is not a mixture; write its parts, sum and step, as in ni,fe,co=100:5."
            )
        self.title = f"mixture of {format_list(self.part_names)}"
        self.total, *explicit_steps = (
            parse_decimal(f"The {self.title}", text) for text in value_texts[0].split(":")
        )
        self._step = self._resolve_step(explicit_steps[0] if explicit_steps else None)
        self._total_steps = int(self.total / self._step)
        bounds = [self._parse_part_step_bounds(definitions.get(name)) for name in self.part_names]
        self.parts = [
            SteppedFactor(
                name, low * self._step, self._step, high - low + 1, is_continuous=not explicit_steps
            )
            for name, (low, high) in zip(self.part_names, bounds, strict=True)
        ]
        self._set_bounds()
        if not 0 <= self._free_steps <= self._max_positions.sum() or self._max_positions.min() < 0:
            raise LabelerError(
                f"Within their ranges, {format_list(self.part_names)} cannot sum to {self.total}; widen one."
            )
        self._set_blend_counts()

    def is_feasible(self, spans: Sequence[range]) -> bool:
        """Return whether some blend has each part's position within its span."""
        return sum(span[0] for span in spans) <= self._free_steps <= sum(span[-1] for span in spans)

    def restrict_parts(self, spans: Sequence[range]) -> Self:
        """Return the mixture with each part's positions limited to its span. `is_feasible` must hold."""
        mixture = copy.copy(self)
        mixture.parts = [part.restrict_positions(span) for part, span in zip(self.parts, spans, strict=True)]
        mixture._set_bounds()
        mixture._set_blend_counts()
        return mixture

    def list_rows(self) -> FloatArray:
        """Return every blend, with a column for each part."""
        positions = np.zeros((1, 0), dtype=np.int64)
        for part_index in range(len(self.parts)):
            lows, highs = self._compute_position_bounds(part_index, self._free_steps - positions.sum(axis=1))
            counts = highs - lows + 1
            offsets = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
            positions = np.column_stack([positions.repeat(counts, axis=0), lows.repeat(counts) + offsets])
        return self._to_values(positions)

    def sample(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return `count` blends, drawn uniformly."""
        remaining_steps = np.full(count, self._free_steps)
        position_columns = []
        for part_index, later_counts in enumerate(self._blend_counts[1:]):
            lows, highs = self._compute_position_bounds(part_index, remaining_steps)
            # Draw the steps that are left for the later parts, weighted by those parts' numbers of blends.
            max_count = max(later_counts)
            cumulative = np.append(0.0, np.cumsum([blend_count / max_count for blend_count in later_counts]))
            draws = rng.uniform(cumulative[remaining_steps - highs], cumulative[remaining_steps - lows + 1])
            later_steps = np.searchsorted(cumulative, draws, "right") - 1
            positions = (remaining_steps - later_steps).clip(lows, highs)
            position_columns.append(positions)
            remaining_steps = remaining_steps - positions
        return self._to_values(np.column_stack(position_columns))

    def perturb_values(self, values: FloatArray, steps: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return `values` with a random amount moved from one part to another, which preserves the sum.

        `steps` scales each row's amount, as a fraction of the free steps. Invalid blends are redrawn first.
        """
        values = values.copy()
        is_invalid = ~self.contains_values(values)
        values[is_invalid] = self.sample(int(is_invalid.sum()), rng)
        positions = self._to_positions(values).astype(np.int64)
        row_count = len(values)
        part_count = len(self.parts)
        rows = np.arange(row_count)
        sources = rng.integers(part_count, size=row_count)
        targets = (sources + rng.integers(1, part_count, size=row_count)) % part_count
        proposals = np.ceil(np.abs(rng.standard_normal(row_count)) * steps * self._free_steps).astype(
            np.int64
        )
        capacities = self._max_positions[targets] - positions[rows, targets]
        amounts = np.min([proposals, positions[rows, sources], capacities], axis=0)
        positions[rows, sources] -= amounts
        positions[rows, targets] += amounts
        return self._to_values(positions)

    def contains_values(self, values: FloatArray) -> BoolArray:
        """Return which rows of `values` have a valid amount of each part, and the right sum."""
        part_masks = [part.contains_values(column) for part, column in zip(self.parts, values.T, strict=True)]
        has_valid_sum = self._to_positions(values).sum(axis=1) == self._free_steps
        return np.asarray(np.all(part_masks, axis=0) & has_valid_sum)

    def _resolve_step(self, step: Decimal | None) -> Decimal:
        """Return `step`, or the default for None. Raise unless `total` is a valid number of such steps."""
        if step is None:
            step = compute_default_step(self.total) if self.total > 0 else Decimal(0)
        if not 0 < step <= self.total <= step * MAX_MIXTURE_STEPS or self.total % step:
            raise LabelerError(
                f"The {self.title} needs a sum above 0 that is 1 to {MAX_MIXTURE_STEPS:,} whole steps; "
                "give both, as in 100:5."
            )
        return step

    def _parse_part_step_bounds(self, definition: FactorDefinition | None) -> tuple[int, int]:
        """Return a part's minimum and maximum amount in steps. Without a `definition` they span the sum."""
        if definition is None:
            return 0, self._total_steps
        name = definition.name
        range_text, *options = definition.values_text.split(":")
        # Raises if the definition is invalid in itself.
        definition.build_factor()
        has_other_spacing = bool(options) and (
            len(options) > 1 or options[0].isalpha() or parse_decimal(name, options[0]) != self._step
        )
        if definition.condition_text or not definition.is_range or has_other_spacing:
            raise LabelerError(f"{name} is part of a mixture; give it only its bounds, as in {name}=10..50.")
        low, high = (parse_decimal(name, text) / self._step for text in range_text.split("..", 1))
        return max(math.ceil(low), 0), min(math.floor(high), self._total_steps)

    def _set_bounds(self) -> None:
        """Derive the bounds in steps, and the number of free steps, from `parts`."""
        self._min_steps = np.array([int(part.low / self._step) for part in self.parts])
        self._max_positions = np.array([part.size - 1 for part in self.parts])
        self._free_steps = self._total_steps - int(self._min_steps.sum())

    def _set_blend_counts(self) -> None:
        """Set `size`, and `_blend_counts[i][n]` to the number of ways for `parts[i:]` to use `n` steps."""
        counts = [[1] + [0] * self._free_steps]
        for max_position in reversed(self._max_positions.tolist()):
            prefix_sums = [0, *accumulate(counts[0])]
            part_counts = [
                prefix_sums[step_count + 1] - prefix_sums[max(step_count - max_position, 0)]
                for step_count in range(self._free_steps + 1)
            ]
            counts.insert(0, part_counts)
        self._blend_counts = counts
        self.size = counts[0][self._free_steps]

    def _compute_position_bounds(
        self, part_index: int, remaining_steps: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return a part's position bounds, given that it and the later parts must use `remaining_steps`."""
        later_capacity = self._max_positions[part_index + 1 :].sum()
        lows = np.maximum(remaining_steps - later_capacity, 0)
        highs = np.minimum(remaining_steps, self._max_positions[part_index])
        return lows, highs

    def _to_positions(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.rint(values / float(self._step)) - self._min_steps)

    def _to_values(self, positions: IntArray) -> FloatArray:
        return np.column_stack(
            [part.get_values_at(column) for part, column in zip(self.parts, positions.T, strict=True)]
        )
