"""The `cluster` command, which groups the rows of a table, a study or a stream by their inputs."""

import json
import re
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from labeler.cli.options import (
    DEFAULT_FILE_FLAGS,
    DEFAULT_ROLE_FLAGS,
    FileFlags,
    ForceOption,
    JsonOption,
    LocationArgument,
    RoleFlags,
)
from labeler.cli.output import (
    get_terminal_width,
    print_json,
    print_message,
    print_result,
    restore_sigint_handler,
)
from labeler.errors import LabelerError
from labeler.storage.location import StudyLocation
from labeler.utils.formatting import format_count

if TYPE_CHECKING:
    from labeler.clustering import Grouping

STANDARD_INPUT = Path("-")


@Parameter(name="*", group=Group("One method's settings", sort_key=1), show_default=False)
@dataclass(frozen=True)
class MethodFlags:
    """The options that apply to only one clustering method."""

    stop: int | None = None
    """poles: halve every group that has at least twice this many rows."""
    starts: int | None = None
    """kmeans: keep the tidiest of this many runs. The default is 10."""
    centres: Path | None = None
    """kmeans: a table of starting centres, one a row, in the inputs' own units."""
    sample: int | None = None
    """cure: the rows that are clustered before the rest are placed. The default is 2,000."""
    representatives: int | None = None
    """cure: the points that stand for each group. The default is 20."""
    shrink: float | None = None
    """cure: how far each of them moves to its group's centre, from 0 to 1. The default is 0.2."""
    window: int | None = None
    """stream: remember only this many of the latest rows. The default is all of them."""
    last: int | None = None
    """stream: give the groups of only this many of the window's latest rows."""
    keep: int | None = None
    """stream: the number of real rows that --out writes. The default is 1,000."""
    every: int | None = None
    """stream: print the groups again after each so many rows. JSON then takes one line each time."""


@dataclass(frozen=True)
class _ClusterRequest:
    """The parsed options of one `cluster` command."""

    method: str
    k: int | range | None
    settings: dict[str, Any]
    """The method settings and the seed that were passed on the command line."""
    role_flags: RoleFlags
    file_flags: FileFlags
    as_json: bool
    last_report: dict[str, Any] = field(default_factory=dict)
    """The latest printed report, which is not repeated if a stream ends right after it."""


_DEFAULT_METHOD_FLAGS = MethodFlags()


def cluster(
    source: Annotated[LocationArgument, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    method: Literal["poles", "kmeans", "cure", "stream"] | None = None,
    k: Annotated[str | None, Parameter(name=["-k", "--k"])] = None,
    seed: int | None = None,
    place: Path | None = None,
    out: Path | None = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
    flags: MethodFlags = _DEFAULT_METHOD_FLAGS,
    columns: RoleFlags = DEFAULT_ROLE_FLAGS,
    file: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: labeler cluster cakes.csv --method kmeans -k 4

    Parameters
    ----------
    source
        A table, a study, or - for CSV or JSON Lines on standard input. A study keeps its groups.
    method
        The default is poles, or stream for standard input.
    k
        How many groups; the default is 4. A range such as 2..8 shows how tidy each would be.
    seed
        Fixes every random choice. The default is 1, or the study's.
    place
        A table of new rows: say which group each of them joins.
    out
        Write each row with its group. For a stream, write a sample of real rows to label.
    """
    from labeler.clustering.settings import validate_settings
    from labeler.storage import is_study_location
    from labeler.tables.writing import validate_table_path

    is_piped = source == STANDARD_INPUT
    default_method = "stream" if is_piped else "poles"
    method_name = method or default_method
    settings = validate_settings(method_name, asdict(flags))
    if seed is not None:
        settings = settings | {"seed": seed}
    request = _ClusterRequest(method_name, _parse_group_count_or_range(k), settings, columns, file, as_json)
    if isinstance(request.k, range) and (out or place or flags.every):
        raise LabelerError(
            "A range for -k only prints the tidiness score of each k; "
            "give one k with --out, --place or --every."
        )
    source_path = source.resolve() if isinstance(source, Path) else None
    if out is not None and validate_table_path(out, force).resolve() == source_path:
        raise LabelerError(f"{out} is the table itself; give --out another name.")
    if is_piped and sys.stdin.isatty():
        raise LabelerError("Nothing is piped in; name a table, or send one: cat rows.csv | labeler cluster -")
    restore_sigint_handler()
    if is_piped:
        grouping = _cluster_table(sys.stdin.buffer, request)
    elif is_study_location(source):
        grouping = _cluster_study(source, request, should_recluster=bool(method or k or settings))
    else:
        grouping = _cluster_table(source, request)
    if grouping is not None:
        _print_and_export_grouping(grouping, request, new_rows_path=place, output_path=out, overwrite=force)


def _parse_group_count_or_range(text: str | None) -> int | range | None:
    """Return the group count in `text`, or the range for an inclusive interval such as `2..8`."""
    from labeler.clustering.settings import validate_count

    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,9})(?:(?:\.\.|-|:)([0-9]{1,9}))?", text.strip())
    if not match:
        raise LabelerError(f"-k cannot be {text}; give a whole number, or a range such as 2..8.")
    first_k, last_k = match.groups()
    validate_count("k", int(last_k or first_k))
    return range(int(first_k), int(last_k) + 1) if last_k else int(first_k)


def _cluster_study(
    location: StudyLocation, request: _ClusterRequest, *, should_recluster: bool
) -> Grouping | None:
    """Return the stored groups of the study at `location`, or cluster its rows and store the result.

    The rows are clustered if no groups are stored or `should_recluster` is set.
    If `request.k` is a range, print the silhouette scores and return None.
    """
    from labeler import Study

    if request.role_flags != DEFAULT_ROLE_FLAGS or request.file_flags != DEFAULT_FILE_FLAGS:
        raise LabelerError(
            "Column and file options do not apply to a study, whose columns are already set; leave them out."
        )
    with Study.open(location) as study:
        if isinstance(request.k, range):
            _print_silhouette_scores(study.candidates, request, request.k, {"seed": study.settings.plan.seed})
            return None
        previous_grouping = study.groups()
        if previous_grouping is not None and not should_recluster:
            return previous_grouping
        grouping = study.cluster(request.method, request.k, **request.settings)
    if previous_grouping is not None and previous_grouping.group_names and not grouping.group_names:
        print_message("These are new groups, so the old ones' names no longer apply.")
    return grouping


def _cluster_table(source: Any, request: _ClusterRequest) -> Grouping | None:
    """Return the groups of `source`, which is a path or a binary stream.

    If `request.k` is a range, print the silhouette scores and return None.
    """
    from labeler import clustering
    from labeler.clustering.sources import as_table

    read_options: dict[str, Any] = {
        "roles": request.role_flags.to_roles(),
        "options": request.file_flags.to_file_options(),
    }
    if request.method != "stream":
        source = as_table(source, read_options["options"])
        _print_and_clear_notes(list(source.notes))
    if isinstance(request.k, range):
        _print_silhouette_scores(source, request, request.k, read_options)
        return None
    if request.method == "stream":
        return _cluster_stream(source, request, request.k, read_options)
    return clustering.cluster(source, request.method, request.k, **read_options | request.settings)


def _cluster_stream(
    source: Any, request: _ClusterRequest, k: int | None, read_options: dict[str, Any]
) -> Grouping:
    """Return `k` groups of `source` from one pass, which Ctrl-C ends. With --every, print interim groups."""
    from labeler.clustering import Stream

    settings = dict(request.settings)
    report_interval = settings.pop("every", None)
    recent_row_count = settings.pop("last", None)
    stream = Stream(k, **read_options | settings)
    try:
        for _ in stream.consume_source(source, report_interval):
            _print_and_clear_notes(stream.notes)
            if report_interval:
                # There may be too few rows so far. A persistent error is raised again by the final call.
                with suppress(LabelerError):
                    _print_grouping(stream.groups(recent_row_count), request)
    except KeyboardInterrupt:
        # Ctrl-C is the normal way to end an unbounded stream.
        print_message(f"Stopped after {format_count(stream.seen_count, 'row')}.")
    _print_and_clear_notes(stream.notes)
    return stream.groups(recent_row_count)


def _print_and_clear_notes(notes: list[str]) -> None:
    """Print and remove each of `notes`."""
    while notes:
        print_message(notes.pop(0))


def _print_silhouette_scores(
    source: Any, request: _ClusterRequest, k_range: range, default_options: dict[str, Any]
) -> None:
    """Print the score of `source` for each k in `k_range`. `request.settings` override `default_options`."""
    from labeler.clustering import tidiness
    from labeler.clustering.group_formatting import format_silhouette_scores

    scores_by_k = tidiness(source, request.method, k_range, **default_options | request.settings)
    if request.as_json:
        score_records = [{"k": k, "tidiness": score} for k, score in scores_by_k.items()]
        print_json({"method": request.method, "range": score_records})
    else:
        print_result(format_silhouette_scores(scores_by_k, get_terminal_width()))


def _print_grouping(
    grouping: Grouping, request: _ClusterRequest, new_row_groups: list[int] | None = None
) -> None:
    """Print `grouping` unless it equals `request.last_report`. JSON output includes `new_row_groups`."""
    report = grouping.to_dict()
    if new_row_groups is not None:
        report = report | {"placed": new_row_groups}
    if report == request.last_report:
        return
    request.last_report.update(report)
    is_periodic = "every" in request.settings
    if request.as_json and is_periodic:
        print_result(json.dumps(report))
    elif request.as_json:
        print_json(report)
    else:
        separator = "\n" if is_periodic else ""
        print_result(grouping.text(get_terminal_width()) + separator)


def _print_and_export_grouping(
    grouping: Grouping,
    request: _ClusterRequest,
    *,
    new_rows_path: Path | None,
    output_path: Path | None,
    overwrite: bool,
) -> None:
    """Print `grouping`, and assign the rows at `new_rows_path`, if any, to its groups.

    `output_path` receives the new rows with their groups or, without new rows, the clustered rows.
    """
    from labeler.tables.loading import read_table
    from labeler.tables.writing import write_table

    new_table = None
    new_row_groups = None
    if new_rows_path is not None:
        new_table = read_table(new_rows_path, request.file_flags.to_file_options())
        new_row_groups = grouping.place(new_table)
    _print_grouping(grouping, request, new_row_groups)

    if output_path is not None:
        if new_table is None or new_row_groups is None:
            rows = grouping.table()
            normalized_cells = grouping.table(plain=True)
        else:
            rows = grouping.with_group_column(new_table.raw_cells, new_row_groups)
            normalized_cells = new_table.cells
        columns = (new_table or grouping.candidates).columns
        write_table(
            rows, output_path, columns=columns, normalized_cells=normalized_cells, overwrite=overwrite
        )
        print_message(f"Wrote {format_count(rows.height, 'row')} to {output_path}.")
    elif new_row_groups is not None and not request.as_json:
        lines = [f"New row {row} joins group {group}." for row, group in enumerate(new_row_groups, 1)]
        print_result("\n".join(["", *lines]))
