"""A caller's requests about questions: for a batch, for a specific row, to skip and to release."""

from collections.abc import Callable, Iterable

from labeler.errors import LabelerError
from labeler.options import Names, to_name_tuple
from labeler.study.event_log import events
from labeler.study.event_log.events import EventMetadata
from labeler.study.labels.answers import record_deferral, release_questions
from labeler.study.labels.recording import commit_request
from labeler.study.questions.issuing import BatchRequest
from labeler.study.questions.open_questions import build_question
from labeler.study.records import HistoryEntry, Question
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.session import Session
from labeler.study.settings import Settings
from labeler.utils.option_names import format_command, format_option


def build_batch_request(author: str, question_count: int, where: str | None, same: Names) -> BatchRequest:
    """Return a request for questions that meet the condition `where` and agree in the inputs `same`."""
    shared_input_names = () if isinstance(same, str) and not same else to_name_tuple(same)
    return BatchRequest(author, question_count, where, shared_input_names)


def validate_check_request(settings: Settings, *, is_restricted: bool) -> None:
    """Raise `LabelerError` unless random rows can be drawn to check the study's predicted classes."""
    if is_restricted:
        raise LabelerError(f"A check draws from all the rows; give {format_option('check', True)} alone.")
    if not any(goal.is_nominal for goal in settings.goals):
        raise LabelerError(
            f"Only predicted classes can be checked; leave out {format_option('check', True)}."
        )
    if settings.is_searched:
        raise LabelerError(
            f"These factors have no list of rows to draw a check from; {format_command('status')} estimates "
            "how many predictions are wrong."
        )


def build_manual_question(
    session: Session, row: int, author: str, list_opponents: Callable[[], Iterable[int]]
) -> Question:
    """Return the question about a `row` that `author` chose, without recording it.

    In a comparing study, `row` is paired with the first other row that `list_opponents` returns.
    """
    event = events.QuestionAsked(row=session.resolve_row(row), reason="Your own choice", author=author)
    is_hidden = event.row in get_author_view(session, author).hidden_rows
    event.is_second_opinion = is_hidden
    event.is_repeat = is_hidden
    if session.settings.arity == 2:
        event.other_row = next(opponent for opponent in list_opponents() if opponent != event.row)
    return build_question(get_author_view(session, author), event)


def record_skip(
    session: Session, row: int | None, where: str | None, metadata: EventMetadata, *, never: bool
) -> HistoryEntry:
    """Defer `row` or, with `never`, exclude either `row` or every row that meets the condition `where`."""
    if row is not None and where is None:
        event_type = events.RowExcluded if never else events.RowDeferred
        event = event_type(row=session.resolve_row(row), **metadata)
        return commit_request(session, (event,), lambda: record_deferral(session, event))
    if row is None and where is not None and never:
        from labeler.study.questions.restrictions import add_exclusion_rule

        return commit_request(
            session, ("ban", where, metadata), lambda: add_exclusion_rule(session, where, metadata)
        )
    raise LabelerError(
        f"Give either a row, or {format_option('where')} together with {format_option('never', True)}."
    )


def release_matching_questions(session: Session, row: int | None, holder: str, author: str) -> int:
    """Release the open questions about `row` or, if it is None, those of `holder`. Return their number."""
    if row is not None:
        row = session.resolve_row(row)
    with session.begin_write():
        open_questions = session.state.open_questions.values()
        if row is None:
            questions = [question for question in open_questions if question.author == holder]
        else:
            questions = [question for question in open_questions if row in question.subject]
        return release_questions(session, questions, author)
