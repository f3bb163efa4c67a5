"""The retained state of a stream: the window's clusters, and sample rows that describe them."""

from dataclasses import replace
from functools import cached_property
from typing import Any, override

import numpy as np
import polars as pl

from labeler.clustering.group_formatting import CellValue, Group
from labeler.clustering.grouping import Grouping, decode_centroid, get_row_inputs
from labeler.clustering.sources import as_table
from labeler.core.arrays import IntArray
from labeler.core.clustering.embedding import Embedding, compute_squared_distances, find_nearest_anchors
from labeler.core.clustering.microclusters import MicroClusters
from labeler.core.clustering.priority_sample import PrioritySample
from labeler.core.clustering.sliding_window import SlidingWindow
from labeler.errors import LabelerError
from labeler.search_space.candidates import Candidates, build_candidates
from labeler.tables.columns import FileOptions, Roles
from labeler.tables.table import Table
from labeler.utils.formatting import format_list
from labeler.utils.option_names import format_option

# Rules and typical rows come from a sample of at least this many rows.
MIN_SAMPLE_SIZE = 1000
_NO_OPTIONS = FileOptions()


class StreamSummary:
    """A sliding window of clusters, with the cells of its exemplars and of a uniform sample."""

    def __init__(
        self,
        warmup_table: Table,
        roles: Roles,
        k: int,
        window_length: int,
        retained_row_count: int,
        seed: int,
    ) -> None:
        self.warmup_candidates = build_candidates(warmup_table, roles)
        """The warm-up rows, which fix the columns, their scales and their categories."""
        if not self.warmup_candidates.tabular_columns + self.warmup_candidates.text_columns:
            raise LabelerError(
                f"The stream has no inputs to group by; name one with {format_option('input')}."
            )
        space = self.warmup_candidates.space
        self.embedding = Embedding(space.sample_values, space.symbolic, k)
        self.window = SlidingWindow(k, window_length, seed)
        self.retained_row_count = retained_row_count
        self._sampler = PrioritySample(max(retained_row_count, MIN_SAMPLE_SIZE), window_length, seed)
        self._timestamps = np.arange(0)
        self._retained_cells = [self.warmup_candidates.cells.clear()] * 2
        """The normalized cells and the raw cells of the rows in `_timestamps`."""
        self.add_table(warmup_table)

    def add_table(self, table: Table) -> None:
        """Add the rows of `table` to the window and the sampler, and retain sampled and exemplar rows."""
        candidates = self.warmup_candidates
        cells, raw_cells = candidates.align_table(table)
        start = self.window.total_point_count
        self.window.add_points(
            self.embedding(candidates.encode_table(Table(cells, cells, candidates.columns)))
        )
        self._sampler.add_points(cells.height)
        timestamps = np.union1d(self._sampler.timestamps, self.window.list_exemplar_timestamps())
        old_indices = np.searchsorted(self._timestamps, timestamps[timestamps < start])
        new_indices = timestamps[timestamps >= start] - start
        # Appending "" copies the strings. Otherwise each retained row would keep its chunk's buffer alive.
        self._retained_cells = [
            pl.concat([old_cells[old_indices], new_cells[new_indices].select(pl.all() + "")], rechunk=True)
            for old_cells, new_cells in zip(self._retained_cells, (cells, raw_cells), strict=True)
        ]
        self._timestamps = timestamps

    def build_grouping(self, suffix_length: int, k: int | None) -> Grouping:
        """Return at most `k` groups of the last `suffix_length` rows of the window."""
        suffix_length = min(suffix_length, self.window.length, self.window.total_point_count)
        clusters = self.window.query_clusters(suffix_length, k)
        sample = self._sampler.sample_suffix(suffix_length)
        exemplars = clusters.exemplar_timestamps
        timestamps = np.append(exemplars, sample[~np.isin(sample, exemplars)])
        indices = np.searchsorted(self._timestamps, timestamps)
        cells, raw_cells = (frame[indices] for frame in self._retained_cells)
        sample_table = Table(cells, raw_cells, self.warmup_candidates.columns)
        return StreamGrouping(self, clusters, suffix_length, timestamps, sample_table)


class StreamGrouping(Grouping):
    """A grouping whose `candidates` and `assignment` cover a sample of a stream. Sizes are estimates."""

    def __init__(
        self,
        summary: StreamSummary,
        clusters: MicroClusters,
        suffix_length: int,
        timestamps: IntArray,
        sample: Table,
    ) -> None:
        self._summary = summary
        self._clusters = clusters
        self._timestamps = timestamps
        self._suffix_length = suffix_length
        self._seen_count = summary.window.total_point_count
        warmup = summary.warmup_candidates
        values = warmup.encode_table(sample)
        vectors = summary.embedding(values)
        assignment = find_nearest_anchors(vectors, clusters.centroids)
        # The sample begins with the exemplar of each cluster, so that no group is empty.
        cluster_indices = np.arange(len(clusters.weights))
        assignment[: len(cluster_indices)] = cluster_indices
        is_stale = timestamps < self._seen_count - suffix_length
        distances = compute_squared_distances(vectors, clusters.centroids[assignment])
        order = np.lexsort((distances, is_stale, assignment))
        self._typical_rows = order[np.searchsorted(assignment[order], cluster_indices)]
        candidates = Candidates(
            sample.cells, np.arange(len(timestamps)), warmup.columns, warmup.goals, (), sample.raw_cells
        )
        super().__init__(candidates, assignment, "stream")
        drifted_names = [
            warmup.tabular_columns[index].name
            for index in summary.embedding.find_drifted_columns(values)
            if index < len(warmup.tabular_columns)
        ]
        if drifted_names:
            self.warning = (
                f"The first {warmup.cells.height:,} rows set the scales, and later rows lie far from them in "
                f"{format_list(drifted_names)}, which may outweigh the other inputs. If the table is sorted, "
                "shuffle it."
            )

    @cached_property
    @override
    def groups(self) -> list[Group]:
        weights = self._clusters.weights
        sizes = np.diff(np.round(weights.cumsum() * self._suffix_length / weights.sum()), prepend=0)
        centers = self._summary.embedding.decode_vectors(self._clusters.centroids)
        warmup = self._summary.warmup_candidates
        return [
            replace(
                group,
                size=int(size),
                typical_row=int(self._timestamps[typical_row]) + 1,
                inputs=get_row_inputs(self.candidates, int(typical_row)),
                centre=group.centre | _drop_missing_values(decode_centroid(warmup, center)),
            )
            for group, size, typical_row, center in zip(
                self._build_groups(), sizes, self._typical_rows, centers, strict=True
            )
        ]

    @override
    def place(self, rows: Any, options: FileOptions = _NO_OPTIONS) -> list[int]:
        values = self._summary.warmup_candidates.encode_table(as_table(rows, options))
        assignment = self._summary.embedding.assign_to_anchors(values, self._clusters.centroids)
        numbers: list[int] = (assignment + 1).tolist()
        return numbers

    @override
    def table(self, plain: bool = False) -> pl.DataFrame:
        """Return each group's typical row and a uniform sample of the other rows, in stream order."""
        suffix_rows = np.flatnonzero(self._timestamps >= self._seen_count - self._suffix_length)
        other_rows = suffix_rows[~np.isin(suffix_rows, self._typical_rows)]
        max_other_count = max(self._summary.retained_row_count - len(self._typical_rows), 0)
        rows = np.append(self._typical_rows, other_rows[:max_other_count])
        rows = rows[np.argsort(self._timestamps[rows])]
        cells = self.candidates.cells if plain else self.candidates.raw_cells
        return self.with_group_column(cells[rows], self.assignment[rows] + 1)

    @override
    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "seen": self._seen_count}

    @override
    def _format_heading(self) -> str:
        prefix = "" if self._suffix_length == self._seen_count else f"the last {self._suffix_length:,} of "
        return f"{prefix}{self._seen_count:,} rows by stream"


def _drop_missing_values(center: dict[str, CellValue]) -> dict[str, CellValue]:
    """Return `center` without its None values.

    A centroid cannot represent a category first seen after the warm-up, so the sample's mode is used.
    """
    return {name: value for name, value in center.items() if value is not None}
