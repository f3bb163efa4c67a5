"""`Factors`: the validated definition of a search space, and conversion between its values and cells."""

import os
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl

from labeler.core.arrays import FloatArray
from labeler.errors import LabelerError
from labeler.parsing.column_names import find_column, normalize_name
from labeler.parsing.conditions import RowCondition, split_outside_quotes
from labeler.search_space.factors.factor_types import CategoricalFactor, Factor
from labeler.search_space.factors.grammar import FactorDefinition
from labeler.search_space.factors.grid import FactorGrid
from labeler.search_space.factors.mixtures import Mixture, validate_mixture_magnitudes
from labeler.search_space.factors.sheets import read_factor_lines
from labeler.tables.cells import to_category_key
from labeler.tables.columns import Column, FileOptions
from labeler.utils.formatting import format_count
from labeler.utils.option_names import format_option

# A space with more combinations is searched instead of enumerated.
MAX_ENUMERATED_SIZE = 10_000
MAX_FACTOR_COUNT = 200
_DEFAULT_OPTIONS = FileOptions()

type TextLines = str | Iterable[str]
type FactorsInput = Mapping[str, object] | TextLines
type FactorTexts = tuple[tuple[str, ...], ...]
"""The lines of the factors, of the mixtures and of the rules, which is all that a study stores."""


class Factors:
    """A search space of factors, mixtures (`mix`) and forbidden combinations (`forbid`).

    `factors` maps each name to its levels or to text such as `"90..120:5"`, or is lines of `NAME=VALUES`.
    """

    def __init__(self, factors: FactorsInput = (), *, mix: TextLines = (), forbid: TextLines = ()) -> None:
        definitions = parse_definitions(factors)
        mix = normalize_lines(mix)
        validate_new_lines(definitions, mix, previous=None)
        self._build_grid(definitions, mix, normalize_lines(forbid))

    @classmethod
    def from_texts(cls, texts: FactorTexts) -> Self:
        """Restore stored `texts`. `validate_new_lines` is skipped, as an earlier release did not apply it."""
        factors = cls.__new__(cls)
        lines, mix, forbid = texts
        factors._build_grid(parse_definitions(lines), mix, forbid)
        return factors

    def _build_grid(
        self, definitions: list[FactorDefinition], mix: tuple[str, ...], forbid: tuple[str, ...]
    ) -> None:
        """Set `grid` and the other attributes, or raise if the space is invalid or empty."""
        self.definition_lines = tuple(definition.line for definition in definitions)
        self.mix = mix
        self.forbid = forbid
        definition_by_name = {definition.name: definition for definition in definitions}
        mixtures = [Mixture(line, definition_by_name) for line in self.mix]
        parts = [part for mixture in mixtures for part in mixture.parts]
        _validate_names([definition.name for definition in definitions], [part.name for part in parts])
        self.factors_by_name = {
            name: definition.build_factor() for name, definition in definition_by_name.items()
        }
        self.factors_by_name |= {part.name: part for part in parts}
        conditions = {
            name: self.parse_condition(definition.condition_text)
            for name, definition in definition_by_name.items()
            if definition.condition_text
        }
        rules = [self.parse_condition(rule) for rule in self.forbid]
        self.grid = FactorGrid(list(self), mixtures, conditions, rules)
        if not self.grid.size:
            qualifier = "" if self.grid.is_size_exact else ", or nearly every one"
            raise LabelerError(f"The rules forbid every combination{qualifier}; drop or loosen one of them.")

    @classmethod
    def read(
        cls,
        sheet: str | os.PathLike[str],
        *,
        mix: TextLines = (),
        forbid: TextLines = (),
        options: FileOptions = _DEFAULT_OPTIONS,
    ) -> Self:
        """Read `sheet`, a file with a column of levels for each factor, or name, low, high and step."""
        return cls(read_factor_lines(sheet, options), mix=mix, forbid=forbid)

    def __iter__(self) -> Iterator[Factor]:
        return iter(self.factors_by_name.values())

    def __repr__(self) -> str:
        return f"Factors({list(self.definition_lines)}, mix={list(self.mix)}, forbid={list(self.forbid)})"

    @property
    def texts(self) -> FactorTexts:
        """The stored form, which `from_texts` restores."""
        return self.definition_lines, self.mix, self.forbid

    def with_changes(
        self,
        factors: FactorsInput | Factors,
        mix: TextLines,
        forbid: TextLines,
        dropped_rules: TextLines = (),
    ) -> Factors:
        """Return a copy with `factors`, `mix` and `forbid` added, and `dropped_rules` removed.

        A factor replaces the one of the same name, and a mixture replaces any that has one of its parts.
        """
        mix = normalize_lines(mix)
        forbid = normalize_lines(forbid)
        if isinstance(factors, Factors):
            return self.with_changes(
                factors.definition_lines, factors.mix + mix, factors.forbid + forbid, dropped_rules
            )
        new_definitions = [
            definition._replace(name=find_column(definition.name, self.factors_by_name) or definition.name)
            for definition in parse_definitions(factors)
        ]
        _validate_unique_names([definition.name for definition in new_definitions])
        validate_new_lines(new_definitions, mix, previous=self)
        definitions = (*parse_definitions(self.definition_lines), *new_definitions)
        line_by_name = {definition.name: definition.line for definition in definitions}
        new_part_names = {name for line in mix for name in Mixture(line, {}).part_names}
        unchanged_mix = [
            line
            for line, mixture in zip(self.mix, self.grid.mixtures, strict=True)
            if new_part_names.isdisjoint(mixture.part_names)
        ]
        rules = [
            rule for rule in dict.fromkeys(self.forbid + forbid) if rule not in normalize_lines(dropped_rules)
        ]
        new_factors = Factors.from_texts((tuple(line_by_name.values()), (*unchanged_mix, *mix), tuple(rules)))
        for name in self.factors_by_name:
            if name not in new_factors.factors_by_name:
                raise LabelerError(
                    f"The new mixture lacks {name}; keep it as a part, or make it a factor too."
                )
        return new_factors

    def has_values(self, definition: FactorDefinition) -> bool:
        """Return whether the factor that `definition` names has the same values text, or all its levels."""
        factor = self.factors_by_name.get(definition.name)
        if isinstance(factor, CategoricalFactor):
            levels = split_outside_quotes(definition.values_text, ",")
            if set(levels) <= set(factor.levels):
                return True
        return any(
            existing.name == definition.name and existing.values_text == definition.values_text
            for existing in parse_definitions(self.definition_lines)
        )

    @property
    def size(self) -> int:
        """The number of combinations. It is an estimate if rules couple many of them."""
        return self.grid.size

    @property
    def size_text(self) -> str:
        """`size` in words, rounded to two significant digits if it is an estimate or very large."""
        is_small = self.size < 10**12
        if self.grid.is_size_exact and is_small:
            return format_count(self.size, "combination")
        scientific_text = f"{Decimal(self.size):.1e}"
        count_text = f"{int(Decimal(scientific_text)):,}" if is_small else scientific_text.replace("+", "")
        return f"about {count_text} combinations"

    @property
    def is_enumerated(self) -> bool:
        """Whether every combination is a row from the start. If not, the space is searched."""
        return (
            self.grid.is_size_exact
            and self.size <= MAX_ENUMERATED_SIZE
            and not any(factor.is_continuous for factor in self)
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(factor.column for factor in self)

    def parse_condition(self, text: str, *, strict: bool = True) -> RowCondition:
        """Parse `text` as a condition on the factors. If `strict`, a value that a factor lacks raises."""
        return RowCondition.parse(text, self.factors_by_name, strict=strict)

    def decode_values(self, values: FloatArray) -> pl.DataFrame:
        """Return the cells for `values`, which has a column for each factor. NaN becomes null."""
        columns = {}
        for factor, column in zip(self, values.T, strict=True):
            levels, level_indices = np.unique(column, return_inverse=True)
            texts = [None if np.isnan(level) else factor.format_value(level) for level in levels.tolist()]
            columns[factor.name] = pl.Series(texts, dtype=pl.String)[level_indices]
        return pl.DataFrame(columns)

    def encode_cells(self, cells: pl.DataFrame) -> FloatArray:
        """Return the values for `cells`. A category that is not a level gets a code above theirs."""
        values = np.empty((cells.height, len(self.factors_by_name)))
        for column_index, factor in enumerate(self):
            column = cells[factor.name]
            if isinstance(factor, CategoricalFactor):
                codes = dict(factor.code_by_key)
                values[:, column_index] = [
                    codes.setdefault(to_category_key(cell), len(codes)) if cell else np.nan
                    for cell in column.to_list()
                ]
            else:
                values[:, column_index] = column.cast(pl.Float64, strict=False).to_numpy()
        return values


@lru_cache(maxsize=8)
def load_factors(texts: FactorTexts) -> Factors:
    """Return `Factors.from_texts(texts)`, cached."""
    return Factors.from_texts(texts)


def validate_new_lines(
    definitions: list[FactorDefinition], mix: Iterable[str], previous: Factors | None
) -> None:
    """Raise on ambiguous text or extreme numbers in `definitions` and `mix`, unless `previous` has them."""
    for definition in definitions:
        if not (previous and previous.has_values(definition)):
            definition.validate_values()
    for line in mix:
        if not (previous and line in previous.mix):
            validate_mixture_magnitudes(line)


def normalize_lines(text: TextLines) -> tuple[str, ...]:
    """Return `text`, which is one line or several, as stripped lines. Raise if any is not a string."""
    lines = (text,) if isinstance(text, str) or not isinstance(text, Iterable) else tuple(text)
    for line in lines:
        if not isinstance(line, str):
            raise LabelerError(f"{line!r} is not text; write factors and rules as in 'temp=90..120:5'.")
    return tuple(line.strip() for line in lines)


def parse_definitions(factors: FactorsInput) -> list[FactorDefinition]:
    """Return the definitions in `factors`, which maps names to values or is lines of `NAME=VALUES`."""
    if isinstance(factors, Mapping):
        return [FactorDefinition.from_values(name, values) for name, values in factors.items()]
    return [FactorDefinition.from_line(line) for line in normalize_lines(factors)]


def _validate_names(factor_names: list[str], part_names: list[str]) -> None:
    """Raise if there are no names, too many, or duplicates. A part may also be in `factor_names`."""
    names = [*factor_names, *(name for name in part_names if name not in factor_names)]
    if not 0 < len(names) <= MAX_FACTOR_COUNT:
        raise LabelerError(
            f"A study takes 1 to {MAX_FACTOR_COUNT} factors, not {len(names)}; "
            f"give each as in {format_option('factor', 'temp=90..120:5')}."
        )
    _validate_unique_names(names)
    _validate_unique_names(part_names)


def _validate_unique_names(names: list[str]) -> None:
    """Raise if two of `names` are equal after normalization."""
    keys = [normalize_name(name) for name in names]
    duplicates = [name for name, key in zip(names, keys, strict=True) if keys.count(key) > 1]
    if duplicates:
        raise LabelerError(f"The factor {duplicates[-1]} is given twice; give it once.")
