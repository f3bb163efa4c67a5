"""The study's candidates, their outcomes that are known in advance, and the evidence for the algorithms."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import polars as pl

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import BackgroundData, Comparison, Evidence
from labeler.core.goals import Goal
from labeler.parsing.conditions import RowCondition
from labeler.parsing.outcomes import from_stored_outcome, to_stored_outcome
from labeler.search_space.candidates import Candidates
from labeler.search_space.factors.factors import Factors, load_factors
from labeler.search_space.factors.region import FeasibleRegion
from labeler.search_space.row_search import ColumnDomain
from labeler.storage import RowCopy, StoredOutcomes
from labeler.study.candidates.background_rows import encode_background
from labeler.study.candidates.cell_chunks import deserialize_cells, serialize_cells
from labeler.study.candidates.text_chunks import (
    TEXT_CHUNK_MAGIC,
    restore_text_features,
    serialize_text_features,
)
from labeler.study.event_log.aggregation import RowAggregate
from labeler.study.event_log.events import BackgroundAdded, RowCreated
from labeler.study.event_log.state import StudyState
from labeler.study.settings import Settings

# The number of rows that are sampled to represent the uncreated rows of a searched space.
PLACEHOLDER_ROW_COUNT = 2000


class StoredTable:
    """The study's own copy of its candidates.

    A `row` is the 1-based number that users see. An `index` is the 0-based position of a candidate, and
    every mask has one entry per candidate.
    """

    def __init__(self, candidates: Candidates, settings: Settings) -> None:
        self.candidates = candidates
        self.settings = settings
        self.has_stale_text_chunks = False
        """Whether the stored text features are unusable, so that each open recomputes them."""
        self._masks_by_condition: dict[str, BoolArray] = {}
        self._background_events: list[BackgroundAdded] = []
        """The events from which `_background_data` was encoded."""
        self._background_data: BackgroundData | None = None

    @classmethod
    def from_cells(
        cls, cells: pl.DataFrame, raw_cells: pl.DataFrame, canonical_row_indices: IntArray, settings: Settings
    ) -> Self:
        """Return the table of `cells`, with the columns and goals of `settings`."""
        candidates = Candidates(cells, canonical_row_indices, settings.columns, settings.goals, (), raw_cells)
        return cls(candidates, settings)

    @classmethod
    def from_chunks(cls, chunks: list[bytes], settings: Settings) -> Self:
        """Deserialize the cells and the text features in `chunks`."""
        cell_chunks = [chunk for chunk in chunks if not chunk.startswith(TEXT_CHUNK_MAGIC)]
        cells, raw_cells, canonical_row_indices = deserialize_cells(cell_chunks, settings.columns)
        table = cls.from_cells(cells, raw_cells, canonical_row_indices, settings)
        is_restored = restore_text_features(table.candidates, chunks)
        table.has_stale_text_chunks = bool(table.candidates.text_columns) and not is_restored
        return table

    def to_chunks(self, start: int = 0) -> list[bytes]:
        """Serialize the cells from the 0-based row offset `start` on, and the text features of all rows."""
        candidates = self.candidates
        cell_chunks = serialize_cells(
            candidates.cells[start:], candidates.raw_cells[start:], candidates.canonical_row_indices[start:]
        )
        return cell_chunks + serialize_text_features(candidates)

    def with_settings(self, settings: Settings) -> Self:
        """Return a table of the same rows with the goals and columns of `settings`. New columns are null."""
        candidates = self.candidates
        new_columns = settings.columns[len(candidates.columns) :]
        null_columns = [pl.lit(None, pl.String).alias(column.name) for column in new_columns]
        table = self.from_cells(
            candidates.cells.with_columns(null_columns),
            candidates.raw_cells.with_columns(null_columns),
            candidates.canonical_row_indices,
            settings,
        )
        if table.candidates.text_columns == candidates.text_columns:
            table.candidates.text_features = candidates.text_features
        return table

    def with_merged_rows(self, cells: pl.DataFrame, raw_cells: pl.DataFrame) -> Self:
        """Return a table with the rows of `cells` appended, where duplicates merge into one candidate."""
        candidates = self.candidates.with_rows(cells, raw_cells)
        settings = replace(
            self.settings,
            columns=candidates.columns,
            row_count=candidates.cells.height,
            candidate_count=len(candidates),
        )
        return type(self)(candidates, settings)

    def with_new_rows(self, new_cells: pl.DataFrame) -> Self:
        """Return a table with each row of `new_cells` appended as a new candidate.

        The rows must not duplicate existing ones. Columns that they lack are null.
        """
        candidates = self.candidates
        cells = pl.concat([candidates.cells, new_cells], how="diagonal", rechunk=True)
        raw_cells = pl.concat([candidates.raw_cells, new_cells], how="diagonal", rechunk=True)
        new_indices = np.arange(new_cells.height) + len(candidates.canonical_row_indices)
        canonical_row_indices = np.append(candidates.canonical_row_indices, new_indices)
        settings = replace(
            self.settings,
            row_count=len(canonical_row_indices),
            candidate_count=len(candidates) + new_cells.height,
        )
        return self.from_cells(cells, raw_cells, canonical_row_indices, settings)

    def with_created_rows(self, row_creations: Sequence[RowCreated], settings: Settings) -> Self:
        """Return a table that has all rows of `row_creations`, and `settings`, which must count them.

        If no row is missing, set `settings` on this table in place, and return this table.
        """
        row_count = len(self.candidates.canonical_row_indices)
        missing_rows = [event.cells for event in row_creations if event.row > row_count]
        table = self
        if missing_rows:
            schema = dict.fromkeys((column.name for column in settings.displayed_columns), pl.String)
            table = self.with_new_rows(pl.DataFrame(missing_rows, schema))
        table.settings = settings
        return table

    @cached_property
    def extended_table(self) -> StoredTable:
        """This table, followed in a searched space by placeholders for the rows that are not created yet."""
        if not (self.factors and self.settings.is_searched):
            return self
        table = self.with_new_rows(_sample_placeholder_rows(self.factors))
        table.candidates.materialized_count = len(self.candidates)
        table.candidates.space.is_open = True
        return table

    @property
    def factors(self) -> Factors | None:
        """The study's factors, or None if its candidates come from a table."""
        return load_factors(self.settings.factor_texts) if self.settings.factor_texts else None

    @cached_property
    def factor_values(self) -> FloatArray:
        """The encoded inputs, with one row per candidate and one column per factor."""
        assert self.factors
        return self.factors.encode_cells(self.candidates.cells)[self.candidates.row_numbers - 1]

    @cached_property
    def within_factors_mask(self) -> BoolArray:
        """The mask of the candidates that the factors' grid contains. Without factors it is all True."""
        if factors := self.factors:
            return factors.grid.contains_rows(self.factor_values)
        return np.ones(len(self.candidates), dtype=bool)

    def evaluate_condition(self, text: str, *, strict: bool = False) -> BoolArray:
        """Return the mask of the candidates that meet the condition `text`.

        The mask is cached. `strict` is passed to the parser, and forces `text` to be parsed again.
        """
        if strict or text not in self._masks_by_condition:
            self._masks_by_condition[text] = self._compute_condition_mask(text, strict=strict)
        return self._masks_by_condition[text]

    def _compute_condition_mask(self, text: str, *, strict: bool) -> BoolArray:
        """Parse the condition `text`, and evaluate it on the factor values or else on the table's cells."""
        if factors := self.factors:
            condition = factors.parse_condition(text, strict=strict)
            return condition.evaluate(factors.grid.create_column_getter(self.factor_values))
        condition = RowCondition.parse(text, self._domains, strict=strict)
        row_mask = condition.evaluate(lambda name: self._domains[name].values)
        return row_mask[self.candidates.row_numbers - 1]

    def compute_cell_match_mask(self, column_name: str, cell: str | None) -> BoolArray:
        """Return the mask of the candidates whose value in `column_name` is `cell`. None matches blanks."""
        domain = self._domains[column_name]
        row_mask = np.isnan(domain.values) if cell is None else domain.values == domain.parse_value(cell)
        return np.asarray(row_mask[self.candidates.row_numbers - 1])

    @cached_property
    def _domains(self) -> dict[str, ColumnDomain]:
        """By name, the columns that a condition may use. A practice study's goals are hidden until asked."""
        hides_goals = self.settings.plan.practice
        return {
            column.name: ColumnDomain(column, self.candidates.cells[column.name])
            for column in self.settings.columns
            if not (hides_goals and column.role == "goal")
        }

    def get_indices(self, rows: Iterable[int]) -> IntArray:
        """Return the candidate indices of `rows`, each of which must be the first row of its candidate."""
        return np.searchsorted(self.candidates.row_numbers, np.fromiter(rows, np.int64))

    @cached_property
    def complete_mask(self) -> BoolArray:
        """The mask of the candidates that have all their outcomes in the table, and so get prior labels."""
        if self.settings.plan.practice or not self.settings.goals:
            return np.zeros(len(self.candidates), dtype=bool)
        return np.asarray(~np.isnan(self.candidates.known_outcomes).any(axis=1))

    @cached_property
    def known_outcomes(self) -> FloatArray | None:
        """The outcomes that the table gives in advance, such as a price, or None if there are none.

        The shape is `(candidates, goals)`, with NaN where an outcome is unknown. Later corrections are not
        included; `StudyState.get_known_outcomes` applies them.
        """
        if self.settings.plan.practice or self.complete_mask.all():
            return None
        table_outcomes = self.candidates.known_outcomes
        # The measured outcomes of prior labels are kept only in the log, where they can be fixed or voided.
        is_measured_goal = np.isnan(table_outcomes).any(axis=0)
        known_outcomes = np.where(self.complete_mask[:, None] & is_measured_goal, np.nan, table_outcomes)
        return None if np.isnan(known_outcomes).all() else known_outcomes

    def build_row_copies(self, rows: Sequence[int]) -> list[RowCopy]:
        """Return a copy of the canonical row of each of `rows`, with its inputs and known outcomes."""
        canonical_indices = self.candidates.canonical_row_indices[np.array(rows) - 1]
        canonical_rows = (canonical_indices + 1).tolist()
        column_names = [column.name for column in self.settings.displayed_columns]
        records = zip(
            canonical_rows,
            self.candidates.cells[canonical_indices].to_dicts(),
            self.candidates.raw_cells[canonical_indices].to_dicts(),
            self._get_table_outcomes(canonical_rows),
            strict=True,
        )
        return [
            RowCopy(
                row=row,
                inputs={name: cells[name] for name in column_names},
                written={name: raw_cells[name] for name in column_names if raw_cells[name] != cells[name]},
                known=known_outcomes,
            )
            for row, cells, raw_cells, known_outcomes in records
        ]

    def build_evidence(self, state: StudyState) -> Evidence:
        """Return the labels in `state` as the algorithms take them, with rows as candidate indices."""
        goals = state.goals
        aggregates = {row: state.get_aggregate(row) for row in state.measurements}
        labels = {row: aggregate for row, aggregate in aggregates.items() if _has_usable_outcomes(aggregate)}
        unanswered_rows = [row for row, aggregate in aggregates.items() if not aggregate.is_answered]
        infeasible_rows = (row for row, aggregate in aggregates.items() if aggregate.state == "infeasible")
        unpicked_rows = (row for row, label in labels.items() if not label.is_strategy_pick)

        indices = self.get_indices(labels)
        outcomes = np.array([label.means for label in labels.values()], dtype=float)
        outcomes = outcomes.reshape(len(indices), len(goals))
        known_outcomes = self._compute_current_known_outcomes(state, unanswered_rows)
        if known_outcomes is not None:
            outcomes = np.where(np.isnan(outcomes), known_outcomes[indices], outcomes)
        question_ids = np.fromiter((label.question_id for label in labels.values()), np.int64)
        replicate_counts, squared_deviations = _compute_replicate_statistics(goals, list(labels.values()))
        return Evidence(
            goals=goals,
            rows=indices,
            outcomes=outcomes,
            infeasible=self.get_indices(infeasible_rows),
            comparisons=self._build_comparisons(state),
            known_outcomes=known_outcomes,
            failed=self.get_indices(state.failed_rows),
            unpicked_rows=self.get_indices(unpicked_rows),
            population_sizes=self._get_population_sizes(state, question_ids),
            question_ids=question_ids,
            unresolved_rows=self.get_indices(state.get_unresolved_rows()),
            audit_errors=state.get_audit_error_flags(),
            background=self._get_background_data(state),
            search_terms=self.settings.plan.search,
            counts=replicate_counts,
            squares=squared_deviations,
        )

    def _build_comparisons(self, state: StudyState) -> tuple[Comparison, ...]:
        """Return the comparisons in `state`, with rows as candidate indices."""
        comparisons = state.comparisons.values()
        indices = self.get_indices(row for comparison in comparisons for row in comparison.rows)
        index_pairs = indices.reshape(-1, 2).tolist()
        return tuple(
            Comparison(better_index, worse_index, comparison.is_tie)
            for (better_index, worse_index), comparison in zip(index_pairs, comparisons, strict=True)
        )

    def get_allowed_mask(self, state: StudyState) -> BoolArray | None:
        """Return the mask of the candidates that the factors and `skip --never` allow, or None for all.

        A measured row is also allowed if it is off the factors' grid but within their bounds.
        """
        excluded_rows = state.get_individually_excluded_rows()
        if not (excluded_rows or state.exclusion_rules or self.factors):
            return None
        allowed_mask = self.within_factors_mask.copy()
        if self.factors:
            # A row that was measured between two grid steps cannot be asked, but can be the best row.
            measured_indices = self.get_indices(state.measurements)
            measured_values = self.factor_values[measured_indices]
            allowed_mask[measured_indices] |= self._compute_within_bounds_mask(self.factors, measured_values)
        for rule in state.exclusion_rules:
            allowed_mask &= ~self.evaluate_condition(rule.condition)
        allowed_mask[self.get_indices(excluded_rows)] = False
        return allowed_mask

    def _compute_within_bounds_mask(self, factors: Factors, values: FloatArray) -> BoolArray:
        """Return which rows of `values` satisfy every range and constraint, and have no dropped level."""
        is_within = factors.grid.evaluate_constraints(values, factors.grid.constraints)
        for factor, column in zip(factors, values.T, strict=True):
            lower_bound, upper_bound = factor.bounds
            dropped_levels = [level for name, level in self.settings.dropped_levels if name == factor.name]
            is_out_of_range = (column < lower_bound) | (column > upper_bound)
            is_dropped = np.isin(column, dropped_levels) & ~factor.contains_values(column)
            is_within &= ~(is_out_of_range | is_dropped)
        return is_within

    def _get_population_sizes(self, state: StudyState, question_ids: IntArray) -> IntArray | None:
        """Return the candidate count at each of `question_ids`, or 0 where the pick is outdated.

        Return None if no rows were added and no picks are outdated.
        """
        if not (state.row_additions or state.outdated_pick_ranges):
            return None
        addition_ids = [event.id for event in state.row_additions]
        previous_counts = [event.previous_candidate_count for event in state.row_additions]
        candidate_counts = np.array([*previous_counts, len(self.candidates)])
        population_sizes: IntArray = candidate_counts[np.searchsorted(addition_ids, question_ids)]
        for event_ids in state.outdated_pick_ranges:
            population_sizes[(event_ids.start <= question_ids) & (question_ids < event_ids.stop)] = 0
        return population_sizes

    def update_metadata(self, settings: Settings) -> None:
        """Adopt `settings` after a metadata-only change, and keep everything derived from the cells."""
        self.settings = settings
        self.candidates.goals = settings.goals

    def _get_background_data(self, state: StudyState) -> BackgroundData | None:
        """Return the encoded background rows of `state`, which are cached until its events change."""
        campaigns = state.background_events
        if campaigns != self._background_events:
            self._background_data = encode_background(self.candidates, campaigns) if campaigns else None
            self._background_events = list(campaigns)
        return self._background_data

    def _get_table_outcomes(self, rows: list[int]) -> list[StoredOutcomes]:
        """Return the entries of `self.known_outcomes` for each of `rows`, in stored form."""
        if self.known_outcomes is None:
            return [{} for _ in rows]
        outcome_rows = self.known_outcomes[self.get_indices(rows)].tolist()
        return [to_stored_outcomes(self.settings.goals, values) for values in outcome_rows]

    def _compute_current_known_outcomes(
        self, state: StudyState, unanswered_rows: list[int]
    ) -> FloatArray | None:
        """Return `known_outcomes` with the partial priors and withdrawals in `state` applied.

        `unanswered_rows` are the rows that have a partial prior and no answer.
        """
        changed_rows = [*unanswered_rows, *state.withdrawn_goal_names]
        if not changed_rows:
            return self.known_outcomes
        if self.known_outcomes is None:
            known_outcomes = np.full((len(self.candidates), len(state.goals)), np.nan)
        else:
            known_outcomes = self.known_outcomes.copy()
        table_outcomes = self._get_table_outcomes(changed_rows)
        known_outcomes[self.get_indices(changed_rows)] = [
            _to_outcome_values(state.goals, state.get_known_outcomes(row, outcomes))
            for row, outcomes in zip(changed_rows, table_outcomes, strict=True)
        ]
        if self.known_outcomes is None and not unanswered_rows:
            return None
        return known_outcomes


@lru_cache(maxsize=4)
def _sample_placeholder_rows(factors: Factors) -> pl.DataFrame:
    """Return the cells of up to `PLACEHOLDER_ROW_COUNT` distinct random rows that `factors` allow."""
    # The seed is fixed, so that the same labels always give the same tree.
    values = FeasibleRegion(factors.grid).sample_rows(PLACEHOLDER_ROW_COUNT, np.random.default_rng(0))
    return factors.decode_values(values).unique(maintain_order=True)


def _has_usable_outcomes(aggregate: RowAggregate) -> bool:
    """Return whether the row of `aggregate` is labelled, or is answered with some of its outcomes."""
    if aggregate.state == "labelled":
        return True
    return aggregate.is_answered and aggregate.state == "partial" and bool(aggregate.outcomes)


def _compute_replicate_statistics(
    goals: Sequence[Goal], aggregates: list[RowAggregate]
) -> tuple[FloatArray, FloatArray] | tuple[None, None]:
    """Return the replicate counts of `aggregates`, and their sums of squared deviations from the mean.

    Both have the shape `(aggregates, goals)`, and both are None if no row has replicates.
    """
    replicated_indices = [
        index for index, aggregate in enumerate(aggregates) if aggregate.replicate_count > 1
    ]
    if not replicated_indices:
        return None, None
    shape = (len(aggregates), len(goals))
    replicate_counts = np.ones(shape)
    squared_deviations = np.zeros(shape)
    for row_index in replicated_indices:
        aggregate = aggregates[row_index]
        for goal_index, goal in enumerate(goals):
            values = aggregate.values_by_goal.get(goal.name)
            if not values:
                continue
            replicate_counts[row_index, goal_index] = len(values)
            if not goal.is_nominal:
                deviations = (value - aggregate.means[goal_index] for value in values)
                squared_deviations[row_index, goal_index] = sum(
                    deviation * deviation for deviation in deviations
                )
    return replicate_counts, squared_deviations


def to_stored_outcomes(goals: Sequence[Goal], values: Iterable[float]) -> StoredOutcomes:
    """Convert `values`, one row of an outcome matrix, to stored outcomes by goal name, omitting NaN."""
    return {
        goal.name: to_stored_outcome(goal, value)
        for goal, value in zip(goals, values, strict=False)
        if not math.isnan(value)
    }


def _to_outcome_values(goals: Sequence[Goal], outcomes: StoredOutcomes) -> list[float]:
    """Convert `outcomes` to one row of an outcome matrix, with NaN for the `goals` that they lack."""
    return [
        from_stored_outcome(goal, outcomes[goal.name]) if goal.name in outcomes else np.nan for goal in goals
    ]
