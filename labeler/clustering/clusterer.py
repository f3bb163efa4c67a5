"""The entry points `cluster` and `tidiness`, for every method and source type."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from labeler.clustering.grouping import Grouping
from labeler.clustering.settings import (
    DEFAULT_K,
    create_too_many_groups_error,
    validate_count,
    validate_settings,
)
from labeler.clustering.sources import as_table
from labeler.clustering.stream import Stream
from labeler.core.arrays import FloatArray
from labeler.core.clustering import ClusteringParameters, count_distinct_rows, partition_space
from labeler.errors import LabelerError
from labeler.search_space.candidates import Candidates, build_candidates
from labeler.tables.columns import FileOptions, Roles
from labeler.utils.formatting import format_count, format_list
from labeler.utils.option_names import format_option

_NO_ROLES = Roles()
_NO_OPTIONS = FileOptions()


def cluster(
    source: Any,
    method: str = "poles",
    k: int | None = None,
    seed: int = 1,
    *,
    roles: Roles = _NO_ROLES,
    options: FileOptions = _NO_OPTIONS,
    **settings: Any,
) -> Grouping:
    """Partition the rows of `source`, a path, a frame or a study's candidates, into `k` groups.

    `k` defaults to 4, unless `stop` or `centres` determines it. The `settings` are `stop` for poles;
    `starts` and `centres` for kmeans; `sample`, `representatives` and `shrink` for cure; and `window`,
    `last` and `keep` for stream.
    """
    settings = validate_settings(method, settings)
    validate_count("seed", seed, minimum=0)
    if method == "stream" and not isinstance(source, Candidates):
        return _read_stream(source, k, seed, roles, options, settings).groups(settings.get("last"))
    candidates = _load_candidates(source, roles, options)
    if stream_settings := settings.keys() & {"keep", "every"}:
        raise LabelerError(
            f"--{min(stream_settings)} applies only to a stream, not to a study's rows; leave it out."
        )
    if "centres" in settings:
        settings["centres"] = _encode_centers(candidates, settings["centres"], k, options)
        k = len(settings["centres"])
    if k is None:
        k = len(candidates) if "stop" in settings else count_distinct_rows(candidates.space, DEFAULT_K)
    else:
        validate_count("k", k)
        distinct_count = count_distinct_rows(candidates.space, k)
        if distinct_count < k:
            raise create_too_many_groups_error(k, distinct_count)
    assignment, assign_rows = partition_space(
        candidates.space, method, k, seed, ClusteringParameters(**settings)
    )
    return Grouping(candidates, assignment, method, assign_rows)


def tidiness(
    source: Any,
    method: str = "poles",
    ks: Iterable[int] = range(2, 9),
    seed: int = 1,
    *,
    roles: Roles = _NO_ROLES,
    options: FileOptions = _NO_OPTIONS,
    **settings: Any,
) -> dict[int, float]:
    """Return the mean silhouette, from about 0 to 1, for each k in `ks`.

    The other arguments are those of `cluster`.
    """
    settings = validate_settings(method, settings)
    ks = list(ks)
    if not ks:
        raise LabelerError("The range of k is empty; give the smaller number first, as in -k 2..8.")
    if method == "stream" and not isinstance(source, Candidates):
        stream = _read_stream(source, max(ks), seed, roles, options, settings)
        return {k: stream.groups(settings.get("last"), k).tidiness for k in ks}
    candidates = _load_candidates(source, roles, options)
    # The largest k goes first, so that a k above the distinct row count fails early.
    scores = {k: cluster(candidates, method, k, seed, **settings).tidiness for k in sorted(ks, reverse=True)}
    return dict(sorted(scores.items()))


def _read_stream(
    source: Any, k: int | None, seed: int, roles: Roles, options: FileOptions, settings: Mapping[str, Any]
) -> Stream:
    """Return a `Stream` that has consumed all of `source`."""
    stream = Stream(k, settings.get("window"), seed, keep=settings.get("keep"), roles=roles, options=options)
    stream.add(source)
    return stream


def _load_candidates(source: Any, roles: Roles, options: FileOptions) -> Candidates:
    """Return the candidates of `source`, raising `LabelerError` if it has no input columns."""
    candidates = (
        source if isinstance(source, Candidates) else build_candidates(as_table(source, options), roles)
    )
    if not candidates.tabular_columns + candidates.text_columns:
        raise LabelerError(f"The table has no inputs to group by; name one with {format_option('input')}.")
    return candidates


def _encode_centers(candidates: Candidates, centers: Any, k: int | None, options: FileOptions) -> FloatArray:
    """Return the raw values of `centers`: a table with the inputs' names, or rows in the inputs' order."""
    names = [column.name for column in candidates.tabular_columns + candidates.text_columns]
    is_sequence = isinstance(centers, list | tuple | np.ndarray)
    if is_sequence and not any(isinstance(row, Mapping) for row in centers):
        if any(np.shape(row) != (len(names),) for row in centers):
            raise LabelerError(
                f"Each centre needs {format_count(len(names), 'value')}; give {format_list(names)}."
            )
        centers = [dict(zip(names, row, strict=True)) for row in centers]
    values = candidates.encode_table(
        as_table(centers, FileOptions(decimal=options.decimal, dates=options.dates))
    )
    if k not in (None, len(values)):
        raise LabelerError(f"{format_count(len(values), 'centre')} cannot start {k} groups; leave out -k.")
    return values
