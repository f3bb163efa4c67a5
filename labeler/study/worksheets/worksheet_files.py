"""Issuing questions as a worksheet file, and importing the completed file."""

from collections.abc import Mapping
from dataclasses import replace

from labeler.errors import LabelerError
from labeler.options import PathName
from labeler.study.changes.change_requests import load_table_argument
from labeler.study.questions.issuing import BatchRequest, issue_questions
from labeler.study.records import Question, WorksheetImportSummary
from labeler.study.results.export_files import export_table
from labeler.study.sessions.session import Session
from labeler.study.worksheets.worksheet_format import build_worksheet, parse_worksheet
from labeler.utils.option_names import format_option


def write_worksheet(
    session: Session, batch: BatchRequest, path: PathName, *, include_wells: bool, overwrite: bool
) -> list[Question]:
    """Issue the questions of `batch` and write them to `path`. If writing fails, none is issued."""

    def write_questions(questions: list[Question]) -> None:
        worksheet = build_worksheet(session, questions, include_wells=include_wells)
        export_table(worksheet, session.settings.columns, path, overwrite=overwrite)

    return issue_questions(session, replace(batch, is_worksheet=True), write_questions)


def import_worksheet(
    session: Session,
    source: object,
    file_keywords: Mapping[str, object],
    *,
    default_author: str,
    author: str | None,
    fix: bool,
    again: bool,
) -> WorksheetImportSummary:
    """Read the worksheet `source` with `file_keywords`, and record its answers in one transaction."""
    from labeler.study.worksheets.worksheet_import import IMPORTERS_BY_ARITY

    if fix and again:
        raise LabelerError(
            "A changed value is a correction or a replicate; "
            f"give only one of {format_option('fix', True)} and {format_option('again', True)}."
        )
    table = load_table_argument(source, file_keywords)
    with session.begin_write():
        importer_type = IMPORTERS_BY_ARITY[session.settings.arity]
        importer = importer_type(session, default_author, author, fix=fix, again=again)
        return importer.import_rows(parse_worksheet(session, table))
