"""Recording one request of a caller: validating it, writing its events, and returning its history entry."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import cast

from labeler.errors import LabelerError, StorageError
from labeler.redaction import redact_diagnostic
from labeler.study.event_log import events
from labeler.study.event_log.events import EventMetadata
from labeler.study.labels import answers, corrections
from labeler.study.records import HistoryEntry
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.session import Session
from labeler.utils.option_names import format_command, format_option


def build_metadata(author: str, note: str, diagnostic: str = "") -> EventMetadata:
    """Return the metadata of an event by `author`, with `note` stripped and `diagnostic` redacted."""
    return {"author": author, "note": note.strip(), "diagnostic": redact_diagnostic(diagnostic)}


def commit_request(
    session: Session, idempotency_key: tuple[object, ...], write_event: Callable[[], events.Event]
) -> HistoryEntry:
    """Call `write_event` in a write transaction, and return the history entry of the event that it returns.

    `idempotency_key` holds the caller's arguments. It identifies a request that is sent again because its
    commit was not acknowledged, possibly by another process, so its layout must not change.
    """
    with session.begin_write():
        event = session.write_once(idempotency_key, write_event)
        return get_author_view(session, event.author).build_history_entry(event)


def commit_with_follow_up[Result](
    session: Session, record: Callable[[], HistoryEntry], follow_up: Callable[[], Result]
) -> tuple[HistoryEntry, Result]:
    """Call `record` and then `follow_up` in one transaction, and return both results.

    If `follow_up` raises anything but `StorageError`, the transaction is committed before the exception
    propagates, so that a failure to select the next question does not lose the answer.
    """
    with session.begin_write(with_table=True):
        entry = record()
        try:
            return entry, follow_up()
        except StorageError:
            raise
        except Exception as error:
            deferred_error = error
    raise deferred_error


@dataclass(frozen=True, kw_only=True)
class AnswerRequest:
    """The arguments of `Study.tell`. Construction raises `LabelerError` if they contradict each other."""

    row: int | None
    outcomes: Mapping[str, object] | None
    inputs: Mapping[str, object] | None
    extras: Mapping[str, object] | None
    fix: bool
    again: bool
    settle: bool
    failed: bool
    infeasible: bool
    entry_id: int | None
    timeout_seconds: float | None

    def __post_init__(self) -> None:
        answer_count = sum(map(bool, (self.outcomes, self.failed, self.infeasible)))
        if answer_count > 1 or (self.fix and (self.again or self.failed)):
            raise LabelerError(
                f"These options are mutually exclusive; give values, {format_option('failed', True)} or "
                f"{format_option('infeasible', True)}, "
                f"and at most one of {format_option('fix', True)} and {format_option('again', True)}."
            )
        if self.settle and (self.fix or self.again or not self.outcomes):
            raise LabelerError(
                f"A dispute is settled by a value; give that and {format_option('settle', True)} alone."
            )
        if self.entry_id is not None and not self.fix:
            raise LabelerError(f"An entry is named only to correct it; add {format_option('fix', True)}.")


def record_answer(session: Session, request: AnswerRequest, metadata: EventMetadata) -> HistoryEntry:
    """Record the outcomes, failure or infeasibility in `request`."""
    if request.row is None and request.inputs:
        asked_row = None
    else:
        # `resolve_row` rejects None with a message for the user.
        asked_row = session.resolve_row(cast(int, request.row))
    idempotency_key = (
        "tell",
        asked_row,
        request.outcomes,
        request.inputs,
        request.fix,
        request.again,
        request.settle,
        request.failed,
        request.infeasible,
        request.entry_id,
        metadata,
    )
    return commit_request(
        session, idempotency_key, lambda: _write_answer(session, request, asked_row, metadata)
    )


def _write_answer(
    session: Session, request: AnswerRequest, asked_row: int | None, metadata: EventMetadata
) -> events.RowEvent:
    """Write the events of `request` to `asked_row`, or to the row that has the request's actual inputs."""
    row = asked_row or 0
    raw_outcomes = request.outcomes or {}
    if request.inputs:
        from labeler.study.labels.actual_inputs import redirect_to_actual_row

        row, earlier_outcomes = redirect_to_actual_row(
            session, asked_row, request.inputs, metadata, fix=request.fix, entry_id=request.entry_id
        )
        raw_outcomes = earlier_outcomes | dict(raw_outcomes)
    has_outcomes = not (request.failed or request.infeasible)
    outcomes = answers.parse_outcomes(session, raw_outcomes, metadata["author"]) if has_outcomes else {}

    event: events.RowEvent
    if request.settle:
        event = answers.settle_dispute(session, row, outcomes, metadata)
    elif request.fix and row == asked_row:
        event = corrections.fix_label(session, row, request.entry_id, outcomes, metadata)
    elif request.failed:
        event = answers.record_deferral(session, events.RunFailed(row=row, **metadata))
    elif request.infeasible:
        infeasibility = events.RowMarkedInfeasible(
            row=row, timeout_seconds=request.timeout_seconds, **metadata
        )
        event = answers.record_infeasible(session, infeasibility, again=request.again)
    else:
        event = answers.record_outcomes(session, row, outcomes, metadata, again=request.again)
    answers.record_extra_outputs(session, event, request.extras or {})
    return event


def record_preference(
    session: Session,
    better_row: int,
    worse_row: int,
    metadata: EventMetadata,
    *,
    tie: bool,
    unsure: bool,
    fix: bool,
    entry_id: int | None,
) -> HistoryEntry:
    """Record the comparison of `better_row` with `worse_row` or, with `fix`, correct an earlier one."""
    if unsure and (tie or fix):
        raise LabelerError(
            f"{format_option('unsure', True)} cannot be combined with {format_option('tie', True)} or "
            f"{format_option('fix', True)}; give it alone, or use {format_command('void')}."
        )
    row = session.resolve_row(better_row)
    other_row = session.resolve_row(worse_row)
    if fix:
        correction = events.ComparisonFixed(row=row, other_row=other_row, is_tie=tie, **metadata)
        return commit_request(
            session, (correction, entry_id), lambda: corrections.fix_comparison(session, correction, entry_id)
        )

    event: events.ComparisonSkipped | events.TieRecorded | events.ComparisonRecorded
    if unsure:
        event = events.ComparisonSkipped(row=row, other_row=other_row, **metadata)
    elif tie:
        event = events.TieRecorded(row=row, other_row=other_row, **metadata)
    else:
        event = events.ComparisonRecorded(row=row, other_row=other_row, **metadata)
    return commit_request(session, (event,), lambda: answers.record_comparison(session, event))


def record_note(session: Session, row: int, metadata: EventMetadata) -> HistoryEntry:
    """Attach the note in `metadata`, which must not be empty, to `row`."""
    if not metadata.get("note"):
        raise LabelerError("The note is empty; write something in it.")
    event = events.NoteAdded(row=session.resolve_row(row), **metadata)

    def write_event() -> events.Event:
        session.record_events(event)
        return event

    return commit_request(session, (event,), write_event)


def record_undo(session: Session, author: str) -> HistoryEntry:
    """Undo the last action of `author`."""
    return commit_request(session, ("undo", author), lambda: corrections.undo_last_action(session, author))


def record_void(session: Session, row: int, entry_id: int | None, metadata: EventMetadata) -> HistoryEntry:
    """Void the label `entry_id` of `row`: by default the author's own opinion, or else the latest label."""
    row = session.resolve_row(row)

    def write_event() -> events.LabelVoided:
        label_id = entry_id or corrections.find_opinion_id_by_author(session, row, metadata["author"])
        label = corrections.get_active_label_event(session, row, label_id)
        return corrections.void_label(session, label, metadata)

    return commit_request(session, ("void", row, entry_id, metadata), write_event)
