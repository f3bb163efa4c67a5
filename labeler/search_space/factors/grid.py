"""Counting and listing the combinations that a set of factors allows.

`values` is a matrix with a column for each factor. A factor whose condition fails is *inactive*, and NaN.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.errors import LabelerError
from labeler.parsing.conditions import RowCondition
from labeler.search_space.factors.block import FactorBlock, compute_cartesian_product
from labeler.search_space.factors.boxes import BoxCover, FactorConstraint, find_box_cover, split_constraints
from labeler.search_space.factors.factor_types import Factor
from labeler.search_space.factors.mixtures import Mixture
from labeler.utils.formatting import format_list

# A component is counted by enumeration if its matrix of values has at most this many cells.
MAX_ENUMERATED_CELLS = 400_000
# The number of random rows from which the size of a larger component is estimated.
SIZE_SAMPLE_COUNT = 20_000
# With fewer valid rows in that sample, the estimate is too noisy, and the count comes from a `BoxCover`.
MIN_VALID_SAMPLE_COUNT = 1000


class FactorGrid:
    """The combinations of `factors` that satisfy `mixtures` and `conditions`, and match none of `rules`.

    `conditions` maps a factor's name to the condition under which it is active. A *component* is a list of
    blocks that no constraint or condition couples to the others.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        mixtures: Sequence[Mixture],
        conditions: Mapping[str, RowCondition],
        rules: Sequence[RowCondition],
    ) -> None:
        self.factors = tuple(factors)
        self.mixtures = tuple(mixtures)
        self.rules = tuple(rules)
        self.constraints = split_constraints(required=(), forbidden=rules)
        self.column_index_by_name = {factor.name: index for index, factor in enumerate(factors)}
        part_names = {name for mixture in mixtures for name in mixture.part_names}
        self.blocks = [
            FactorBlock([self.column_index_by_name[factor.name]], factor)
            for factor in factors
            if factor.name not in part_names
        ]
        self.blocks += [
            FactorBlock([self.column_index_by_name[name] for name in mixture.part_names], mixture)
            for mixture in mixtures
        ]
        self.conditions = _sort_conditions(conditions)

    def create_column_getter(self, values: FloatArray) -> Callable[[str], FloatArray]:
        """Return a function from a factor's name to its column of `values`, for `RowCondition.evaluate`."""
        return lambda name: values[:, self.column_index_by_name[name]]

    def mask_inactive_factors(self, values: FloatArray) -> FloatArray:
        """Return a copy of `values` with NaN for each factor whose condition fails."""
        values = values.copy()
        for name, condition in self.conditions.items():
            is_active = condition.evaluate(self.create_column_getter(values))
            values[~is_active, self.column_index_by_name[name]] = np.nan
        return values

    def contains_rows(self, values: FloatArray) -> BoolArray:
        """Return which rows of `values` satisfy every range, step, sum, condition and rule."""
        is_valid = self.evaluate_constraints(values, self.constraints)
        get_column = self.create_column_getter(values)
        for block in self.blocks:
            is_block_valid = block.source.contains_values(block.select_columns(values))
            if condition := self.conditions.get(self.factors[block.column_indices[0]].name):
                is_blank = np.isnan(block.select_columns(values))
                is_block_valid = np.where(condition.evaluate(get_column), is_block_valid, is_blank)
            is_valid &= is_block_valid
        return is_valid

    def find_dependency_blocks(self, names: Iterable[str]) -> list[FactorBlock]:
        """Return the blocks of the factors `names`, and of all that determine whether those are active."""
        dependencies = set(names)
        for name in reversed(self.conditions):
            if name in dependencies:
                dependencies.update(self.conditions[name].column_names)
        return [
            block
            for block in self.blocks
            if any(self.factors[column].name in dependencies for column in block.column_indices)
        ]

    def find_components(self, constraints: Iterable[FactorConstraint]) -> list[list[FactorBlock]]:
        """Return the connected components of the blocks, as `constraints` and the conditions couple them."""
        components = [[block] for block in self.blocks]
        name_groups = [[name] for name in self.conditions]
        name_groups += [constraint.condition.column_names for constraint in constraints]
        for names in name_groups:
            coupled_blocks = self.find_dependency_blocks(names)
            coupled_components = [
                component for component in components if any(block in coupled_blocks for block in component)
            ]
            components = [component for component in components if component not in coupled_components]
            merged_component = [
                block for block in self.blocks if any(block in component for component in coupled_components)
            ]
            components.append(merged_component)
        return sorted(components, key=lambda blocks: blocks[0].column_indices)

    def select_constraints(
        self, blocks: list[FactorBlock], constraints: Iterable[FactorConstraint]
    ) -> tuple[FactorConstraint, ...]:
        """Return the `constraints` that apply to the component `blocks`."""
        names = {self.factors[column].name for block in blocks for column in block.column_indices}
        return tuple(
            constraint for constraint in constraints if constraint.condition.column_names[0] in names
        )

    def find_component_cover(
        self, blocks: list[FactorBlock], constraints: Iterable[FactorConstraint]
    ) -> BoxCover:
        """Return the box cover of the combinations of the component `blocks` that satisfy `constraints`."""
        return find_box_cover(
            tuple((tuple(block.column_indices), block.source) for block in blocks),
            tuple(self.conditions.items()),
            self.select_constraints(blocks, constraints),
        )

    def evaluate_constraints(self, values: FloatArray, constraints: Iterable[FactorConstraint]) -> BoolArray:
        """Return which rows of `values` satisfy all the `constraints`."""
        is_valid = np.ones(len(values), dtype=bool)
        for condition, expected in constraints:
            is_valid &= condition.evaluate(self.create_column_getter(values)) == expected
        return is_valid

    @cached_property
    def _components(self) -> list[list[FactorBlock]]:
        return self.find_components(self.constraints)

    @cached_property
    def _component_counts(self) -> list[tuple[int, bool]]:
        return [self._count_combinations(blocks) for blocks in self._components]

    @property
    def size(self) -> int:
        """The number of combinations, which is an estimate unless `is_size_exact`."""
        return math.prod(count for count, _ in self._component_counts)

    @property
    def is_size_exact(self) -> bool:
        return all(is_exact for _, is_exact in self._component_counts)

    def list_rows(self) -> FloatArray:
        """Return every combination in lexicographic order, so that the first factor changes most slowly."""
        listings = [self._list_combinations(blocks) for blocks in self._components]
        values = compute_cartesian_product(listings, len(self.factors))
        return values[np.lexsort(values.T[::-1])]

    def _count_combinations(self, blocks: list[FactorBlock]) -> tuple[int, bool]:
        """Return the number of combinations of the component `blocks`, and whether it is exact."""
        unconstrained_count = math.prod(block.source.size for block in blocks)
        constraints = self.select_constraints(blocks, self.constraints)
        if len(blocks) == 1 and not constraints:
            return unconstrained_count, True
        if self._can_enumerate(blocks):
            _, rows = self._list_combinations(blocks)
            return len(rows), True
        # A fixed seed, so that the same factors always give the same count.
        rng = np.random.default_rng(0)
        values = np.zeros((SIZE_SAMPLE_COUNT, len(self.factors)))
        for block in blocks:
            values[:, block.column_indices] = block.sample_rows(SIZE_SAMPLE_COUNT, rng)
        values = self.mask_inactive_factors(values)
        is_valid = self.evaluate_constraints(values, constraints)
        if is_valid.sum() < MIN_VALID_SAMPLE_COUNT:
            cover = self.find_component_cover(blocks, constraints)
            return cover.size, cover.is_complete
        # A row with an inactive factor is drawn once for each of that factor's values.
        columns = [column for block in blocks for column in block.column_indices]
        factor_sizes = [self.factors[column].size for column in columns]
        multiplicities = np.where(np.isnan(values[:, columns]), factor_sizes, 1.0).prod(axis=1)
        numerator, denominator = np.mean(is_valid / multiplicities).as_integer_ratio()
        # Integer ceiling division, because the count may exceed the range of a float.
        return -(-unconstrained_count * numerator // denominator), False

    def _can_enumerate(self, blocks: list[FactorBlock]) -> bool:
        return math.prod(block.source.size for block in blocks) * len(self.factors) <= MAX_ENUMERATED_CELLS

    def _list_combinations(self, blocks: list[FactorBlock]) -> tuple[list[int], FloatArray]:
        """Return the column indices of the component `blocks`, and its valid combinations in them."""
        columns = [column for block in blocks for column in block.column_indices]
        constraints = self.select_constraints(blocks, self.constraints)
        if not self._can_enumerate(blocks):
            return columns, self.find_component_cover(blocks, constraints).list_rows()
        product = compute_cartesian_product(
            [(block.column_indices, block.list_rows()) for block in blocks], len(self.factors)
        )
        values = self.mask_inactive_factors(product)
        # Of the rows that differ only in inactive factors, keep the first.
        is_first = (~np.isnan(values) | (product == product[0]))[:, columns].all(axis=1)
        return columns, values[is_first & self.evaluate_constraints(values, constraints)][:, columns]


def _sort_conditions(conditions: Mapping[str, RowCondition]) -> dict[str, RowCondition]:
    """Return `conditions` with each factor after those that it depends on, or raise on a cycle."""
    dependencies = {name: condition.column_names for name, condition in conditions.items()}
    try:
        sorted_names = list(TopologicalSorter(dependencies).static_order())
    except CycleError as error:
        cycle_names = format_list(dict.fromkeys(error.args[1]))
        raise LabelerError(
            f"The conditions of {cycle_names} form a circular dependency; drop one of them."
        ) from None
    return {name: conditions[name] for name in sorted_names if name in conditions}
