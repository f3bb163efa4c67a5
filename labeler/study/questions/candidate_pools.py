"""The pools that a strategy picks from: the rows of a table, or a sample of a searched space."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Comparison, Evidence, PickRequest
from labeler.core.open_space import OpenSpace, hash_rows
from labeler.core.space import Space
from labeler.core.strategies.local_search import SCRATCH_ROW_COUNT
from labeler.search_space.factors import Factors
from labeler.search_space.factors.region import FeasibleRegion
from labeler.study.candidates.background_rows import build_background_cells
from labeler.study.questions.question_draft import QuestionDraft
from labeler.study.questions.restrictions import BatchRestriction, build_allowed_region, compute_allowed_mask

# The number of rows that are drawn from a searched space to form its pool.
SAMPLE_SIZE = 2048
# If fewer rows of the sample are still available to ask, more are drawn.
MIN_AVAILABLE_ROWS = 256


class CandidatePool(Protocol):
    """The arguments of a pick. `evidence` and `request` identify rows by their index in `space`."""

    space: Space
    evidence: Evidence
    request: PickRequest

    def get_cells(self, index: int) -> Mapping[str, str | None]:
        """Return the input cells of the row at `index` in `space`, by column name."""

    def materialize_row(self, index: int) -> int:
        """Return the study's row number for `index` in `space`, creating the row if necessary."""


def build_candidate_pool(
    draft: QuestionDraft, request: PickRequest, restriction: BatchRestriction | None
) -> CandidatePool:
    """Return the pool for `request` in `draft`, in which only rows that meet `restriction` may be asked.

    In a searched space, the pool's own request is for a single question.
    """
    evidence = draft.table.build_evidence(draft.state)
    factors = draft.table.factors
    if factors and draft.settings.is_searched:
        return _SampledCandidatePool(draft, factors, evidence, request, restriction or BatchRestriction())
    allowed_mask = compute_allowed_mask(draft, restriction)
    return _TableCandidatePool(draft, evidence, replace(request, allowed_mask=allowed_mask))


class _TableCandidatePool:
    """A `CandidatePool` of all the candidates of the study's table."""

    def __init__(self, draft: QuestionDraft, evidence: Evidence, request: PickRequest) -> None:
        self._candidates = draft.table.candidates
        self.space = self._candidates.space
        self.evidence = evidence
        self.request = request

    def get_cells(self, index: int) -> Mapping[str, str | None]:
        return self._candidates.get_row_cells(index)

    def materialize_row(self, index: int) -> int:
        return int(self._candidates.row_numbers[index])


class _SampledCandidatePool:
    """A `CandidatePool` for a searched space.

    Its rows are, in order: a random sample, scratch rows for the local search, and the referenced table rows
    that are not in the sample. A sampled row keeps its index once it is asked, so that a descent can
    continue. Table rows that neither the evidence nor the request references are omitted, so the rows of
    undone questions do not affect any pick.
    """

    def __init__(
        self,
        draft: QuestionDraft,
        factors: Factors,
        evidence: Evidence,
        request: PickRequest,
        restriction: BatchRestriction,
    ) -> None:
        self._draft = draft
        self._factors = factors
        region = build_allowed_region(draft, factors, restriction)
        self._table_indices = _get_referenced_indices(evidence, request)
        """The sorted candidate indices of the referenced table rows."""
        referenced_values = draft.table.factor_values[self._table_indices]
        referenced_hashes = hash_rows(referenced_values)
        sample, sample_hashes, sample_mask = _draw_sample(factors, region, referenced_hashes, request.seed)

        uses_local_search = draft.settings.aim.uses_descent and getattr(draft.strategy, "searches", False)
        scratch_count = SCRATCH_ROW_COUNT if uses_local_search else 0
        scratch_indices = range(len(sample), len(sample) + scratch_count)
        scratch_values = np.resize(sample, (scratch_count, sample.shape[1]))

        is_appended = ~np.isin(referenced_hashes, sample_hashes)
        appended_values = referenced_values[is_appended]
        self._pool_indices = np.where(
            is_appended,
            scratch_indices.stop + is_appended.cumsum() - 1,
            np.searchsorted(sample_hashes, referenced_hashes),
        )
        """The index in `space` of each of `_table_indices`."""

        values = np.vstack([sample, scratch_values, appended_values])
        is_categorical = np.array([not factor.is_ordered for factor in factors])
        space = OpenSpace(values, is_categorical, region, scratch_indices)
        space.excluded_row_hashes = referenced_hashes
        self._set_known_outcomes(space, evidence)
        allowed_mask = np.concatenate(
            [sample_mask, np.zeros(scratch_count, dtype=bool), region.contains_rows(appended_values)]
        )
        self.space: Space = space
        self.evidence = self._reindex_evidence(replace(evidence, known_outcomes=space.known_outcomes))
        self.request = self._reindex_request(request, allowed_mask)

    def get_cells(self, index: int) -> Mapping[str, str | None]:
        values = self.space.values[index].tolist()
        return {
            factor.name: None if np.isnan(value) else factor.format_value(value)
            for factor, value in zip(self._factors, values, strict=True)
        }

    def materialize_row(self, index: int) -> int:
        table = self._draft.table
        row_hash = hash_rows(self.space.values[[index]])
        matching_indices = np.flatnonzero(hash_rows(table.factor_values) == row_hash)
        if matching_indices.size:
            return int(table.candidates.row_numbers[matching_indices[0]])
        return self._draft.add_row(self.get_cells(index))

    def _set_known_outcomes(self, space: OpenSpace, evidence: Evidence) -> None:
        """Set the outcomes of `space` that are known in advance: those in `evidence`, and factor values.

        A numeric goal that is itself a factor is known in advance for every row.
        """
        column_index_by_name = self._factors.grid.column_index_by_name
        space.input_column_by_goal = {
            goal_index: column_index_by_name[goal.name]
            for goal_index, goal in enumerate(evidence.goals)
            if goal.name in column_index_by_name and not goal.words
        }
        if space.input_column_by_goal or evidence.known_outcomes is not None:
            goal_indices = list(space.input_column_by_goal)
            column_indices = list(space.input_column_by_goal.values())
            space.known_outcomes = np.full((len(space), len(evidence.goals)), np.nan)
            space.known_outcomes[:, goal_indices] = space.values[:, column_indices]
        if space.known_outcomes is not None and evidence.known_outcomes is not None:
            space.known_outcomes[self._pool_indices] = evidence.known_outcomes[self._table_indices]

    def _reindex_evidence(self, evidence: Evidence) -> Evidence:
        """Return `evidence` with pool indices, and with its background rows encoded by the factors."""
        background = evidence.background
        if background:
            cells = build_background_cells(self._draft.state.background_events, self._factors.columns)
            background = background._replace(values=self._factors.encode_cells(cells))
        comparisons = []
        for better_index, worse_index, is_tie in evidence.comparisons:
            better_pool_index, worse_pool_index = self._reindex_tuple((better_index, worse_index))
            comparisons.append(Comparison(better_pool_index, worse_pool_index, is_tie))
        unresolved_indices = np.intersect1d(evidence.unresolved_rows, self._table_indices)
        return replace(
            evidence,
            rows=self._reindex_array(evidence.rows),
            infeasible=self._reindex_array(evidence.infeasible),
            failed=self._reindex_array(evidence.failed),
            unpicked_rows=self._reindex_array(evidence.unpicked_rows),
            population_sizes=None,
            unresolved_rows=self._reindex_array(unresolved_indices),
            comparisons=tuple(comparisons),
            background=background,
        )

    def _reindex_request(self, request: PickRequest, allowed_mask: BoolArray) -> PickRequest:
        """Return `request` with pool indices, for a single question among the rows in `allowed_mask`."""
        blocked_pairs = map(self._reindex_tuple, request.blocked_pairs)
        return replace(
            request,
            question_count=1,
            allowed_mask=allowed_mask,
            pending_rows=self._reindex_tuple(request.pending_rows),
            blocked_rows=self._reindex_tuple(request.blocked_rows),
            blocked_pairs=tuple((first, second) for first, second in blocked_pairs),
            initial_rows=(),
        )

    def _reindex_array(self, table_indices: IntArray) -> IntArray:
        """Return the pool indices of `table_indices`, all of which must be referenced rows."""
        return np.asarray(self._pool_indices[np.searchsorted(self._table_indices, table_indices)])

    def _reindex_tuple(self, table_indices: Iterable[int]) -> tuple[int, ...]:
        """Return the pool indices of `table_indices` as a tuple of Python integers."""
        return tuple(self._reindex_array(np.fromiter(table_indices, np.int64)).tolist())


def _get_referenced_indices(evidence: Evidence, request: PickRequest) -> IntArray:
    """Return the sorted, distinct candidate indices that `evidence` or `request` refers to."""
    pairs = (*evidence.comparisons, *request.blocked_pairs)
    paired_indices = (index for pair in pairs for index in pair[:2])
    other_indices = np.array([*paired_indices, *request.pending_rows, *request.blocked_rows], dtype=np.int64)
    return np.unique(np.concatenate([evidence.rows, evidence.infeasible, evidence.failed, other_indices]))


def _draw_sample(
    factors: Factors, region: FeasibleRegion, referenced_hashes: IntArray, seed: int
) -> tuple[FloatArray, IntArray, BoolArray]:
    """Return the sampled rows for `seed`, their sorted hashes, and the mask of those that `region` allows.

    If fewer than `MIN_AVAILABLE_ROWS` allowed rows are outside `referenced_hashes`, the base sample is
    extended with rows from `region`.
    """
    sample, hashes = _get_base_sample(factors, seed)
    allowed_mask = region.evaluate_constraints(sample)
    available_count = np.count_nonzero(allowed_mask & ~np.isin(hashes, referenced_hashes))
    if available_count < MIN_AVAILABLE_ROWS:
        rng = np.random.default_rng([seed, len(referenced_hashes) // MIN_AVAILABLE_ROWS])
        extra_rows = region.sample_or_list_rows(SAMPLE_SIZE // 2, rng)
        sample, hashes = _deduplicate_rows(np.vstack([sample, extra_rows]))
        allowed_mask = region.evaluate_constraints(sample)
    return sample, hashes, allowed_mask


@lru_cache(maxsize=4)
def _get_base_sample(factors: Factors, seed: int) -> tuple[FloatArray, IntArray]:
    """Return up to `SAMPLE_SIZE` distinct rows of `factors`, drawn with `seed`, and their sorted hashes."""
    rng = np.random.default_rng(seed)
    return _deduplicate_rows(FeasibleRegion(factors.grid).sample_rows(SAMPLE_SIZE, rng))


def _deduplicate_rows(values: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the distinct rows of `values` and their hashes, in hash order, which is effectively random."""
    hashes, first_indices = np.unique(hash_rows(values), return_index=True)
    return values[first_indices], hashes
