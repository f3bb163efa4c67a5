"""Returning an export as a data frame, and writing it to a file."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from labeler.errors import LabelerError
from labeler.options import PathName
from labeler.storage import is_study_location
from labeler.storage.location import is_server_address, parse_location
from labeler.study.results.exports import ExportTable, build_prediction_export
from labeler.study.results.study_results import StudyResults
from labeler.study.sessions.session import Session
from labeler.tables.columns import Column
from labeler.tables.table import Table
from labeler.tables.writing import write_table
from labeler.utils.option_names import format_command


def export_table(
    export: ExportTable, columns: Sequence[Column], path: PathName | None, *, overwrite: bool
) -> pl.DataFrame:
    """Return `export` as a frame typed by `columns`, and write it to `path` unless that is None."""
    exported_columns = [
        column for column in (*columns, *export.number_columns) if column.name in export.written_cells
    ]
    frame = export.to_typed_frame(exported_columns)
    if path is not None:
        write_table(
            export.written_cells,
            resolve_output_path(path),
            columns=exported_columns,
            normalized_cells=export.plain_cells,
            overwrite=overwrite,
        )
    return frame


def export_background(session: Session, path: PathName | None, *, overwrite: bool) -> pl.DataFrame:
    """Export the study's background rows with all their original columns."""
    from labeler.study.candidates.background_rows import build_background_frame

    if not session.state.background_events:
        raise LabelerError(f"The study has no background; bring some in with {format_command('add')}.")
    frame = build_background_frame(session.state.background_events)
    columns = [column for column in session.settings.columns if column.name in frame]
    return export_table(ExportTable(frame, frame), columns, path, overwrite=overwrite)


def export_predictions(
    results: StudyResults, table: Table, path: PathName | None, *, distinct: bool, overwrite: bool
) -> pl.DataFrame:
    """Export `table` with the outcomes that `results` predicts for its rows."""
    if not results.ranking:
        raise LabelerError("The study has no label to predict from; label some rows first.")
    export = build_prediction_export(results, table, distinct=distinct)
    return export_table(export, table.columns, path, overwrite=overwrite)


def resolve_output_path(path: PathName) -> Path:
    """Return `path` as a `Path`. Raise `LabelerError` if it is a server address or names a study."""
    if is_server_address(path):
        raise LabelerError("Only a study can be kept on a server; name a file to write this to.")
    location = parse_location(path)
    if is_study_location(location):
        raise LabelerError(f"{location} is a study, or is named like one; write to another file.")
    return Path(path)
