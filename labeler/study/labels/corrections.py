"""Fixing, voiding and undoing. Each appends an event, so the old value stays in the history."""

from dataclasses import replace
from itertools import takewhile

from labeler.errors import LabelerError
from labeler.storage import StoredOutcomes
from labeler.study.event_log import events
from labeler.study.event_log.events import EventMetadata
from labeler.study.labels.class_changes import drop_unused_class, undo_rename
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.session import Session
from labeler.utils.option_names import format_command, format_option


def get_active_label_event(session: Session, row: int | None, entry_id: int | None) -> events.AnswerEvent:
    """Return the event that first recorded the label `entry_id`, or else the latest label of `row`.

    `entry_id` may also refer to a fix or completion of the label. Raise `LabelerError` if there is no such
    label, if it was voided or undone, or if `row` is given and the label is not about it.
    """
    state = session.state
    if entry_id is None:
        measurement_ids = state.measurements.get(row or 0, {})
        comparison_ids = [
            comparison_id for comparison_id, comparison in state.comparisons.items() if row in comparison.rows
        ]
        entry_id = max([*measurement_ids, *comparison_ids], default=None)
        if entry_id is None:
            raise LabelerError(
                f"Row {row} has no label to change; give it one with {format_command('tell')}."
            )
    event = session.log.events.get(entry_id)
    if isinstance(event, events.AmendmentEvent | events.ComparisonFixed):
        event = session.log.get_target(event)
    if not isinstance(event, events.AnswerEvent) or not (
        event.id in state.comparisons or event.id in state.measurements.get(event.row, {})
    ):
        raise LabelerError(
            f"Entry {entry_id} is not a label that still counts; {format_command('history')} lists them."
        )
    if row is not None and row not in event.subject:
        raise LabelerError(
            f"Entry {entry_id} is about row {event.row}, not row {row}; check {format_command('history')}."
        )
    return event


def fix_label(
    session: Session, row: int, entry_id: int | None, outcomes: StoredOutcomes, metadata: EventMetadata
) -> events.RowEvent:
    """Replace the values of the goals in `outcomes` in a label of `row`, and return the event.

    Empty `outcomes` mark the label as infeasible. On a row without measurements, the fix revises outcomes
    that are known in advance.
    """
    known_outcomes = session.get_known_outcomes(row)
    is_measured = row in session.state.measurements
    if outcomes and not entry_id and not is_measured and outcomes.keys() <= known_outcomes.keys():
        revision = events.PriorRevised(row=row, outcomes=outcomes, **metadata)
        session.record_events(revision)
        return revision
    label = get_label_to_fix(session, row, entry_id, metadata["author"])
    measurement = session.state.measurements[row][label.id]
    replaced_names = outcomes.keys() or measurement.outcomes.keys()
    event = events.LabelFixed(
        row=row,
        target_id=label.id,
        outcomes=known_outcomes | outcomes if measurement.is_infeasible and outcomes else outcomes,
        previous_outcomes={
            name: measurement.outcomes[name] for name in replaced_names if name in measurement.outcomes
        },
        known_goal_names=[name for name in outcomes if name in session.get_row_copy(row).known],
        **metadata,
    )
    session.record_events(event)
    return event


def get_label_to_fix(session: Session, row: int, entry_id: int | None, author: str) -> events.AnswerEvent:
    """Return the label `entry_id`, or else the opinion of `author` on `row`, or else the row's latest label.

    Raise `LabelerError` if it is hidden, is a comparison, or is another author's opinion without `entry_id`.
    """
    get_author_view(session, author).require_visible_row(row)
    label = get_active_label_event(session, row, entry_id or find_opinion_id_by_author(session, row, author))
    if not entry_id and label.author != author and _has_multiple_opinions(session, row):
        # Overwriting another author's opinion would hide the dispute.
        raise LabelerError(
            f"Row {row} has the answers of other authors, and none by {author} to correct; decide it with "
            f"{format_option('settle', True)}, or name an answer with {format_option('entry')}."
        )
    if isinstance(label, events.ComparisonRecorded):
        raise LabelerError(f"Entry {label.id} is a comparison; correct it with {format_command('prefer')}.")
    return label


def _has_multiple_opinions(session: Session, row: int) -> bool:
    """Return whether `row` has a second opinion, or is disputed among several authors."""
    aggregate = session.state.get_aggregate(row)
    if aggregate.state == "disputed" and len(aggregate.opinions) > 1:
        return True
    measurements = session.state.measurements.get(row, {}).values()
    return any(measurement.kind == events.OpinionRecorded.kind for measurement in measurements)


def find_opinion_id_by_author(session: Session, row: int, author: str) -> int | None:
    """Return the id of the latest measurement of `row` by `author`, or None without multiple opinions."""
    if not _has_multiple_opinions(session, row):
        return None
    labels = session.state.measurements.get(row, {})
    return max((label_id for label_id, label in labels.items() if label.author == author), default=None)


def fix_comparison(
    session: Session, event: events.ComparisonFixed, entry_id: int | None
) -> events.ComparisonFixed:
    """Record and return `event` as the fix of the comparison `entry_id`, or else of its pair's latest."""
    comparison_ids = [
        comparison_id
        for comparison_id, comparison in session.state.comparisons.items()
        if set(comparison.rows) == event.subject
    ]
    if entry_id:
        event.target_id = get_active_label_event(session, row=None, entry_id=entry_id).id
    else:
        event.target_id = max(comparison_ids, default=0)
    if event.target_id not in comparison_ids:
        raise LabelerError(
            f"There is no comparison of rows {event.row} and {event.other_row} to fix; leave out "
            f"{format_option('fix', True)}."
        )
    session.record_events(event)
    return event


def void_label(session: Session, label: events.AnswerEvent, metadata: EventMetadata) -> events.LabelVoided:
    """Void `label`, which must be visible to the author in `metadata`, and return the event."""
    get_author_view(session, metadata["author"]).require_visible_row(label.row)
    event = events.LabelVoided(row=label.row, other_row=label.other_row, target_id=label.id, **metadata)
    if isinstance(label, events.PriorRecorded):
        known_outcomes = session.get_row_copy(label.row).known
        event.withdrawn_goal_names = sorted(label.outcomes.keys() - known_outcomes.keys())
    session.record_events(event)
    return event


def retry_timed_out(session: Session, timeout: float | None, author: str) -> list[int]:
    """Void the labels that are infeasible only because of a timeout shorter than `timeout`.

    Reopen their questions, and return their rows. `timeout` is in seconds, and None means no limit.
    """
    infeasible_labels = (
        session.log.events[label_id]
        for measurements in session.state.measurements.values()
        for label_id, measurement in measurements.items()
        if measurement.is_infeasible
    )
    timed_out_labels = [
        label
        for label in infeasible_labels
        if isinstance(label, events.RowMarkedInfeasible)
        and label.timeout_seconds
        and (timeout is None or label.timeout_seconds < timeout)
    ]
    # Each reopened question goes to the front of the queue, so reversing preserves their order.
    for label in reversed(timed_out_labels):
        void_label(session, label, {"author": author})
        _reopen_question(session, label, author)
    return [label.row for label in timed_out_labels]


def undo_last_action(session: Session, author: str) -> events.EventUndone:
    """Undo the latest undoable event that `author` gave or entered, and return the undo event.

    If that event is an answer other than a prior, and its row still needs an answer, its question is
    reopened at the front of the queue. Raise `LabelerError` if the author has added a table since.
    """
    action = _find_last_action(session, author)
    if isinstance(action, events.TableAdded):
        raise LabelerError(
            "Your last step was to add a table, which undo does not take back; set a label aside with "
            f"{format_command('void')}, or rule a row out with {format_command('skip')}."
        )
    if isinstance(action, events.ClassesRenamed):
        return undo_rename(session, action, author)
    if isinstance(action, events.UndoableStudyEvent):
        undo = events.EventUndone(row=0, target_id=action.id, author=author)
        session.record_events(undo)
        return undo
    if not isinstance(action, events.RowEvent):
        raise LabelerError(
            f"There is no answer by {author} to undo; {format_command('history')} shows who gave which."
        )
    return _undo_row_event(session, action, author)


def _find_last_action(session: Session, author: str) -> events.Event | None:
    """Return the newest active event that `author` gave or entered, and that is undoable or adds a table."""
    for event in session.log.iter_active_events(newest_first=True):
        if author in (event.author, event.via) and (
            event.is_undoable or isinstance(event, events.TableAdded)
        ):
            return event
    return None


def _undo_row_event(session: Session, action: events.RowEvent, author: str) -> events.EventUndone:
    """Undo `action` and the later open non-batch questions of `author`, and return the undo of `action`.

    If `action` is an answer, also drop an unused class that it introduced, and reopen its question.
    """
    _require_not_amended(session, action, author)
    newest_events = session.log.iter_active_events(newest_first=True)
    stale_questions = [
        event
        for event in takewhile(lambda event: event.id > action.id, newest_events)
        if isinstance(event, events.QuestionAsked)
        and event.author == author
        and event.subject in session.state.open_questions
        and not event.is_batch
    ]
    undos = [
        events.EventUndone(row=target.row, other_row=target.other_row, target_id=target.id, author=author)
        for target in (*stale_questions, action)
    ]
    session.record_events(*undos)
    drop_unused_class(session, action)
    if isinstance(action, events.AnswerEvent) and not isinstance(action, events.PriorRecorded):
        _reopen_question(session, action, action.author)
    return undos[-1]


def _require_not_amended(session: Session, answer: events.RowEvent, author: str) -> None:
    """Raise `LabelerError` if anyone but `author` has amended `answer`, as an undo would lose that change."""
    log = session.log
    for event in log.get_events_after(answer.id):
        is_amendment = (
            isinstance(event, events.AmendmentEvent | events.ComparisonFixed) and event.target_id == answer.id
        )
        is_active = event.id not in log.undo_ids_by_target
        if is_amendment and is_active and event.is_undoable and event.author != author:
            raise LabelerError(
                f"{event.author} has since changed your last answer, for row {answer.row}, so undo cannot "
                f"take it back; use {format_option('fix', True)} or {format_command('void')}."
            )


def _reopen_question(session: Session, answer: events.AnswerEvent, author: str) -> None:
    """Ask `author` the question of the retracted `answer` again, ahead of the other open questions.

    Do nothing if its row is excluded or needs no answer, or if `answer` does not have the study's arity.
    """
    state = session.state
    # The question's row differs from the answer's if other inputs were run than were asked.
    question = session.log.get_target(answer)
    if not isinstance(question, events.QuestionAsked):
        question = events.QuestionAsked(row=answer.row, other_row=answer.other_row, author=author)
    if state.get_aggregate(question.row).is_answered and not question.is_repeat:
        return
    if state.is_excluded(question.subject) or len(answer.subject) != session.settings.arity:
        return
    session.record_events(
        replace(question, author=author, has_priority=True, has_strategy_state=False, claimant=None)
    )
