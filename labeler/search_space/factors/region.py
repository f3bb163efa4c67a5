"""Sampling and perturbing combinations of factors under constraints."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.open_space import hash_rows
from labeler.parsing.conditions import Clause, RowCondition
from labeler.search_space.factors.block import FactorBlock, compute_cartesian_product
from labeler.search_space.factors.boxes import split_constraints
from labeler.search_space.factors.grid import FactorGrid
from labeler.search_space.factors.mixtures import Mixture

# The limits on rounds of resampling the factors of violated constraints (Moser and Tardos).
MAX_SAMPLING_ROUNDS = 40
MAX_PERTURBATION_ROUNDS = 3
# The number of random values that are filtered to form a constrained column's pool.
POOL_SAMPLE_COUNT = 4096
# Resampling has stalled if a round leaves this fraction of the violations, while most rows are invalid.
STALL_RATIO = 0.95
# If a smaller fraction of the rows is valid after resampling, the rest are drawn from a `BoxCover`.
MIN_VALID_FRACTION = 0.5
# A sample with a smaller fraction of distinct rows comes from a region of at most a few times its size.
MIN_DISTINCT_FRACTION = 0.9
MAX_LISTED_ROWS = 10_000


class FeasibleRegion:
    """The combinations of `grid` that satisfy all of `required` and none of `forbidden`."""

    def __init__(
        self, grid: FactorGrid, required: Sequence[RowCondition] = (), forbidden: Sequence[RowCondition] = ()
    ) -> None:
        self.grid = grid
        self._constraints = (*grid.constraints, *split_constraints(required, forbidden))

    def contains_rows(self, values: FloatArray) -> BoolArray:
        """Return which rows of `values` are in the grid and satisfy the constraints."""
        return self.grid.contains_rows(values) & self.evaluate_constraints(values)

    def evaluate_constraints(self, values: FloatArray) -> BoolArray:
        """Return which rows of `values` satisfy the constraints, without checking the factors' ranges."""
        return self.grid.evaluate_constraints(values, self._constraints)

    def sample_rows(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return at most `count` uniformly drawn rows, which may include duplicates."""
        blank_rows = np.full((count, len(self.grid.factors)), np.nan)
        return self._resample_or_drop_invalid_rows(blank_rows, MAX_SAMPLING_ROUNDS, rng)

    def sample_or_list_rows(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return a sample of at most `count` rows or, if the region is small, every row of it.

        The region is small if the sample has many duplicates and it has at most `MAX_LISTED_ROWS` rows.
        """
        values = self.sample_rows(count, rng)
        if len(np.unique(hash_rows(values))) >= MIN_DISTINCT_FRACTION * len(values):
            return values
        covers = [self.grid.find_component_cover(blocks, self._constraints) for blocks in self._components]
        is_complete = all(cover.is_complete for cover in covers)
        if not is_complete or math.prod(cover.size for cover in covers) > MAX_LISTED_ROWS:
            return values
        return compute_cartesian_product(
            [(cover.column_indices, cover.list_rows()) for cover in covers], values.shape[1]
        )

    def to_unit_interval(self, values: FloatArray, column: int) -> FloatArray:
        """Return the coordinates, from 0 to 1, of `values` in the range of the factor at index `column`."""
        return self.grid.factors[column].to_unit_interval(values)

    def from_unit_cube(self, positions: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return the rows nearest to the coordinates `positions`, with violations resampled or dropped.

        Categories and mixtures are sampled, whatever their coordinates.
        """
        values = np.full(positions.shape, np.nan)
        for block in self.grid.blocks:
            if not isinstance(block.source, Mixture) and block.source.is_ordered:
                coordinates = block.select_columns(positions)
                values[:, block.column_indices[0]] = block.source.from_unit_interval(coordinates)
        return self._resample_or_drop_invalid_rows(values, MAX_SAMPLING_ROUNDS, rng)

    def perturb_rows(self, values: FloatArray, steps: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return a perturbed copy of `values`, with violations resampled and still invalid rows dropped.

        `steps` has each cell's step size as a fraction of its factor's range.
        """
        values = values.copy()
        for block in self.grid.blocks:
            block_steps = block.select_columns(steps)
            if len(block.column_indices) > 1:
                block_steps = block_steps.max(axis=1)
            values[:, block.column_selector] = block.source.perturb_values(
                block.select_columns(values), block_steps, rng
            )
        return self._resample_or_drop_invalid_rows(values, MAX_PERTURBATION_ROUNDS, rng)

    def _resample_or_drop_invalid_rows(
        self, values: FloatArray, max_rounds: int, rng: np.random.Generator
    ) -> FloatArray:
        """Return `values` with its NaN cells sampled and its violations resampled. `values` is overwritten.

        Rows that still violate a constraint are dropped.
        """
        is_blank = np.isnan(values)
        if is_blank.any():
            for block in self.grid.blocks:
                self._resample_block(values, is_blank[:, block.column_indices[0]], block, rng)
        for column, pool in self._pool_by_column.items():
            is_violation = ~self._evaluate_required_clauses(column, values[:, column])
            values[is_violation, column] = rng.choice(pool, int(is_violation.sum()))
        if self._constraints:
            self._resample_violations(values, max_rounds, rng)
        values = self.grid.mask_inactive_factors(values)
        is_valid = self.evaluate_constraints(values)
        if is_valid.sum() >= MIN_VALID_FRACTION * len(values):
            return values[is_valid]
        self._resample_from_box_covers(values, rng)
        return values[self.evaluate_constraints(values)]

    def _resample_violations(self, values: FloatArray, max_rounds: int, rng: np.random.Generator) -> None:
        """Resample, in place, the factors of violated constraints, for up to `max_rounds` rounds."""
        previous_violation_count = math.inf
        for _ in range(max_rounds):
            get_column = self.grid.create_column_getter(self.grid.mask_inactive_factors(values))
            violations = []
            for condition, expected in self._constraints:
                row_mask = condition.evaluate(get_column) != expected
                if row_mask.any():
                    violations.append((condition, row_mask))
            violation_count = sum(int(row_mask.sum()) for _, row_mask in violations)
            is_stalled = violation_count > max(STALL_RATIO * previous_violation_count, len(values) / 2)
            if not violations or is_stalled:
                return
            previous_violation_count = violation_count
            for condition, row_mask in violations:
                for block in self.grid.find_dependency_blocks(condition.column_names):
                    self._resample_block(values, row_mask, block, rng)

    def _resample_block(
        self, values: FloatArray, row_mask: BoolArray, block: FactorBlock, rng: np.random.Generator
    ) -> None:
        """Overwrite `block` in the `row_mask` rows of `values`, from its pool if it has one."""
        if count := int(row_mask.sum()):
            pool = self._pool_by_column.get(block.column_indices[0])
            samples = block.sample_rows(count, rng) if pool is None else rng.choice(pool, (count, 1))
            values[np.argwhere(row_mask), block.column_indices] = samples

    def _resample_from_box_covers(self, values: FloatArray, rng: np.random.Generator) -> None:
        """Replace, in place, each component that violates a constraint with a sample from its box cover."""
        for blocks in self._components:
            constraints = self.grid.select_constraints(blocks, self._constraints)
            rows = np.flatnonzero(~self.grid.evaluate_constraints(values, constraints))
            if not len(rows):
                continue
            cover = self.grid.find_component_cover(blocks, constraints)
            if cover.size:
                values[np.ix_(rows, cover.column_indices)] = cover.sample_rows(len(rows), rng)

    @cached_property
    def _components(self) -> list[list[FactorBlock]]:
        return self.grid.find_components(self._constraints)

    @cached_property
    def _required_clauses(self) -> dict[int, list[Clause]]:
        """The clauses that every row must satisfy, by column index."""
        clauses_by_column: dict[int, list[Clause]] = {}
        for condition, expected in self._constraints:
            if expected and len(condition.alternatives) == 1:
                for clause in condition.alternatives[0]:
                    column = self.grid.column_index_by_name[clause.name]
                    clauses_by_column.setdefault(column, []).append(clause)
        return clauses_by_column

    def _evaluate_required_clauses(self, column: int, values: FloatArray) -> BoolArray:
        """Return which `values` of the factor at index `column` satisfy all its required clauses."""
        masks = [clause.evaluate(values) for clause in self._required_clauses[column]]
        return np.asarray(np.all(masks, axis=0))

    @cached_property
    def _pool_by_column(self) -> dict[int, FloatArray]:
        """Values that satisfy each column's required clauses.

        Random sampling alone would almost never satisfy `ratio=0.25 and temp=101.5`.
        """
        pools = {}
        for block in self.grid.blocks:
            column = block.column_indices[0]
            factor = block.source
            if column not in self._required_clauses or isinstance(factor, Mixture):
                continue
            clauses = self._required_clauses[column]
            bounds = np.array([interval for clause in clauses for interval in clause.intervals]).ravel()
            samples = factor.sample(POOL_SAMPLE_COUNT, np.random.default_rng(0))
            values = np.append(samples, factor.find_neighbors(bounds[np.isfinite(bounds)]))
            pool = values[self._evaluate_required_clauses(column, values)]
            if len(pool):
                pools[column] = pool
        return pools
