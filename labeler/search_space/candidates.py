"""A table's rows as candidates: their inputs, their outcomes, and which rows are duplicates."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.goals import Goal
from labeler.core.models.keyword_scores import CATEGORY_NAMES_CACHE_KEY
from labeler.core.space import Space
from labeler.core.text.vectors import Document, TextFeatures
from labeler.errors import LabelerError
from labeler.parsing.outcomes import aggregate_replicates
from labeler.search_space.row_search import compute_match_mask
from labeler.search_space.table_warnings import iter_table_warnings
from labeler.tables import matching
from labeler.tables.columns import Column, FileOptions, Roles, get_key_columns
from labeler.tables.loading import read_table
from labeler.tables.readers.frames import to_text_series
from labeler.tables.roles.assignment import assign_roles
from labeler.tables.table import Table
from labeler.tables.type_inference import has_only_plain_numbers, widen_value_type
from labeler.tables.values import (
    build_matrix,
    encode_column,
    find_canonical_rows,
    list_categories,
    parse_outcome_cells,
    to_category_codes,
    to_numbers,
)

_DEFAULT_ROLES = Roles()
_DEFAULT_OPTIONS = FileOptions()


class Candidates:
    """The distinct rows of a table. Duplicate rows form one candidate.

    A *row* is a 1-based position in the table, and an *index* is a 0-based position among the candidates.
    `canonical_row_indices[i]` is the 0-based first row of the candidate that the 0-based row `i` belongs to.
    """

    def __init__(
        self,
        cells: pl.DataFrame,
        canonical_row_indices: IntArray,
        columns: Sequence[Column],
        goals: Sequence[Goal],
        notes: Sequence[str] = (),
        raw_cells: pl.DataFrame | None = None,
    ) -> None:
        self.cells = cells
        self.raw_cells = cells if raw_cells is None else raw_cells
        self.canonical_row_indices = canonical_row_indices
        self.columns = tuple(columns)
        self.goals = tuple(goals)
        self.notes = tuple(notes)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def row_numbers(self) -> IntArray:
        """The 1-based first row of each candidate."""
        return np.flatnonzero(self.canonical_row_indices == np.arange(len(self.canonical_row_indices))) + 1

    @cached_property
    def materialized_count(self) -> int:
        """The number of candidates that are rows of the study. Any others represent an unlisted space."""
        return len(self)

    def get_candidate_index(self, row: int) -> int:
        """Return the index of the candidate that `row` belongs to, or raise if there is no such row."""
        row_count = len(self.canonical_row_indices)
        if not 1 <= row <= row_count:
            raise LabelerError(f"There is no row {row}; the rows run from 1 to {row_count:,}.")
        return int(np.searchsorted(self.row_numbers, self.canonical_row_indices[row - 1] + 1))

    @cached_property
    def tabular_columns(self) -> tuple[Column, ...]:
        """The numeric and categorical inputs, in the order of the first columns of `space`."""
        return tuple(column for column in self.columns if column.role == "input" and column.type != "text")

    @cached_property
    def text_columns(self) -> tuple[Column, ...]:
        """The free-text inputs."""
        return tuple(column for column in self.columns if column.role == "input" and column.type == "text")

    @cached_property
    def text_features(self) -> TextFeatures | None:
        """The features of `text_columns`. Fitting is slow, so a study caches them and sets them here."""
        if not self.text_columns:
            return None
        return TextFeatures.fit(self.iter_documents(self.cells, self.row_numbers - 1))

    @cached_property
    def space(self) -> Space:
        """The encoded inputs: those of `tabular_space`, then the latent components of the free text."""
        space = _with_text_features(self.tabular_space, self.text_features)
        if any(goal.positive_class for goal in self.goals):
            categorical_indices = np.flatnonzero(space.symbolic).tolist()
            space.cache[CATEGORY_NAMES_CACHE_KEY] = {
                column_index: self.get_categories(column_index) for column_index in categorical_indices
            }
        return space

    @cached_property
    def tabular_space(self) -> Space:
        """The encoded inputs without the free text, so that every column has a name."""
        values = (
            self._select_canonical_rows(encode_column(column, self.cells[column.name]))
            for column in self.tabular_columns
        )
        is_categorical = np.array([column.type == "symbol" for column in self.tabular_columns], dtype=bool)
        return Space(build_matrix(values, len(self), len(self.tabular_columns)), is_categorical)

    def iter_documents(self, cells: pl.DataFrame, row_indices: IntArray) -> Iterator[Document]:
        """Yield the free text at the 0-based `row_indices` of `cells`, which must have the `text_columns`."""
        return cells.select(cells[column.name] for column in self.text_columns)[row_indices].iter_rows()

    def get_categories(self, column_index: int) -> tuple[str, ...]:
        """Return the categories of the categorical input at `column_index`, in the order of their codes."""
        return tuple(list_categories(self.cells[self.tabular_columns[column_index].name]))

    @cached_property
    def row_outcomes(self) -> FloatArray:
        """The table's outcomes, with shape (rows, goals) and NaN for a blank."""
        outcomes = (parse_outcome_cells(goal, self.cells[goal.name], is_stored=True) for goal in self.goals)
        return build_matrix(outcomes, self.cells.height, len(self.goals))

    @cached_property
    def known_outcomes(self) -> FloatArray:
        """The `row_outcomes` aggregated over each candidate's rows, with shape (candidates, goals)."""
        if len(self) == self.cells.height:
            return self.row_outcomes
        index_by_row = np.searchsorted(self.row_numbers, self.canonical_row_indices + 1)
        known_outcomes = np.full((len(self), len(self.goals)), np.nan)
        for goal, aggregates, outcomes in zip(self.goals, known_outcomes.T, self.row_outcomes.T, strict=True):
            is_known = ~np.isnan(outcomes)
            indices = index_by_row[is_known]
            values = outcomes[is_known]
            aggregates[indices] = values
            # Only the candidates whose replicates differ need aggregating.
            has_conflict = np.isin(indices, indices[values != aggregates[indices]])
            replicates = pl.DataFrame({"candidate": indices[has_conflict], "value": values[has_conflict]})
            for index, replicate_values in replicates.group_by("candidate").agg("value").rows():
                aggregates[index] = aggregate_replicates(goal, replicate_values)
        return known_outcomes

    def get_row_cells(self, index: int) -> dict[str, str | None]:
        """Return the cells of the first row of the candidate at `index`, by column name."""
        return self.cells.row(int(self.row_numbers[index]) - 1, named=True)

    def align_table(self, table: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the normalized and the raw cells of another `table`, in these columns."""
        return matching.align_columns(self.columns, table)

    def encode_table(self, table: Table) -> FloatArray:
        """Return the rows of another `table` as unscaled values of `space`."""
        return self.build_space(table).values

    def build_space(self, table: Table) -> Space:
        """Return the rows of another `table`, encoded as `space` is. An unseen category gets a new code."""
        cells = matching.align_columns(self.tabular_columns + self.text_columns, table)[0]
        values = []
        for column in self.tabular_columns:
            if column.type == "symbol":
                categories = list_categories(self.cells[column.name])
                codes = to_category_codes(pl.concat([categories, cells[column.name]]))
                values.append(codes[len(categories) :])
            else:
                values.append(to_numbers(column, cells[column.name]))
        tabular_space = Space(build_matrix(values, cells.height, len(values)), self.tabular_space.symbolic)
        if self.text_features is None:
            return tabular_space
        documents = self.iter_documents(cells, np.arange(cells.height))
        return _with_text_features(tabular_space, self.text_features.transform_documents(documents))

    def match_rows(self, table: Table) -> IntArray:
        """Return the index of the candidate that each row of another `table` matches, or -1.

        Rows are matched on the inputs, and on those identifiers that `table` has.
        """
        matched_names = matching.match_columns([column.name for column in self.columns], table)
        columns = []
        missing_identifiers = []
        for column in get_key_columns(self.columns):
            if column.role == "input" or column.name in matched_names:
                columns.append(column)
            else:
                missing_identifiers.append(column.name)
        rows = matching.match_rows(self.cells, self.align_table(table)[0], columns)
        if missing_identifiers:
            canonical_rows = find_canonical_rows(self.cells, columns)[self.row_numbers - 1]
            matching.validate_unique_matches(rows, canonical_rows, missing_identifiers)
        return np.where(rows < 0, -1, np.searchsorted(self.row_numbers, self.canonical_row_indices[rows] + 1))

    def with_rows(self, cells: pl.DataFrame, raw_cells: pl.DataFrame) -> Candidates:
        """Return a copy with the aligned `cells` appended. Existing rows keep their number and index."""
        all_cells = pl.concat([self.cells, cells])
        added_indices = find_canonical_rows(all_cells, get_key_columns(self.columns))[self.cells.height :]
        canonical_indices = np.concatenate([self.canonical_row_indices, added_indices])
        columns = [widen_value_type(column, cells[column.name]) for column in self.columns]
        return Candidates(
            all_cells,
            # An added row may match an existing row that is itself a duplicate.
            canonical_indices[canonical_indices],
            columns,
            self.goals,
            self.notes,
            pl.concat([self.raw_cells, raw_cells]),
        )

    def search_rows(
        self, text: str, limit: int, extra_columns: pl.DataFrame | None = None, goals: Sequence[Goal] = ()
    ) -> IntArray:
        """Return the indices of up to `limit` candidates that match the conditions and words in `text`.

        If `text` is a row number, that row's candidate comes first. `extra_columns` has a row for each
        candidate, with more columns for conditions, such as the answers. `goals` are the goals as the
        reader may see them, if those differ from the table's.
        """
        cells = self.cells if len(self) == self.cells.height else self.cells[self.row_numbers - 1]
        columns = {column.name: column for column in get_key_columns(self.columns)}
        if extra_columns is not None:
            for series in extra_columns:
                if series.name not in columns:
                    is_numeric = series.dtype.is_numeric() or has_only_plain_numbers(to_text_series(series))
                    columns[series.name] = Column(series.name, "number" if is_numeric else "symbol", "goal")
                    cells = cells.with_columns(to_text_series(series))
        indices = np.flatnonzero(compute_match_mask(cells, list(columns.values()), goals or self.goals, text))
        row_text = text.strip().lower().removeprefix("row").lstrip(" #")
        is_integer = row_text.isdecimal() and len(row_text) < 12
        if is_integer and 1 <= int(row_text) <= len(self.canonical_row_indices):
            index = self.get_candidate_index(int(row_text))
            indices = np.append(index, indices[indices != index])
        return indices[:limit]

    def _select_canonical_rows(self, values: pl.Series) -> pl.Series:
        """Return the elements of the table column `values` at each candidate's first row."""
        return values if len(self) == len(values) else values.gather(self.row_numbers - 1)


def _with_text_features(tabular_space: Space, features: TextFeatures | None) -> Space:
    """Return `tabular_space` with `features` attached, and their latent components as further columns."""
    if features is None:
        return tabular_space
    components = features.compute_latent_components()
    component_count = components.shape[1]
    is_categorical = np.append(tabular_space.symbolic, np.zeros(component_count, dtype=bool))
    values = np.hstack([tabular_space.values, components])
    return Space(values, is_categorical, features.matrix, component_count, features.vocabulary)


def build_candidates(table: Table, roles: Roles = _DEFAULT_ROLES) -> Candidates:
    """Return the candidates of `table` under `roles`, with the table's notes and warnings."""
    columns, goals = assign_roles(table, roles)
    cells, raw_cells = matching.align_columns(columns, table)
    canonical_row_indices = find_canonical_rows(cells, get_key_columns(columns))
    notes = (*table.notes, *iter_table_warnings(cells, raw_cells, canonical_row_indices, columns))
    return Candidates(cells, canonical_row_indices, columns, goals, notes, raw_cells)


def load_candidates(
    source: Any, roles: Roles = _DEFAULT_ROLES, options: FileOptions = _DEFAULT_OPTIONS
) -> Candidates:
    """Return the candidates of `source`, which is a path, or a polars or pandas data frame."""
    return build_candidates(read_table(source, options), roles)
