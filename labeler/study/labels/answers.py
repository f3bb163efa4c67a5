"""Recording of answers. Every function here must be called inside `Session.begin_write`."""

import json
from collections.abc import Mapping

from labeler.errors import AlreadyAnsweredError, LabelerError
from labeler.parsing.column_names import RESERVED_PREFIX
from labeler.parsing.outcomes import parse_outcome, to_stored_outcome
from labeler.storage import StoredOutcomes
from labeler.study.event_log import events
from labeler.study.event_log.events import EventMetadata
from labeler.study.labels.class_changes import register_new_classes
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.second_opinions import should_select_for_second_opinion
from labeler.study.sessions.session import Session
from labeler.tables.cells import to_cell_text
from labeler.utils.formatting import format_list, format_stored_outcomes
from labeler.utils.option_names import format_command, format_option

STATUS_EVENT_TYPES: dict[str, type[events.DeferralEvent | events.RowMarkedInfeasible]] = {
    "later": events.RowDeferred,
    "skip": events.RowDeferred,
    "never": events.RowExcluded,
    "failed": events.RunFailed,
    "went wrong": events.RunFailed,
    "cannot work": events.RowMarkedInfeasible,
    "infeasible": events.RowMarkedInfeasible,
}
"""The event type for each status keyword that a user may enter instead of a value."""


def parse_outcomes(session: Session, outcomes: Mapping[str, object], author: str) -> StoredOutcomes:
    """Validate the user's `outcomes`, which are keyed by goal name, and return them in stored form.

    A value of None leaves its goal unanswered. A new class is registered under `author` if the goal allows.
    """
    goals_by_name = {goal.name: goal for goal in session.settings.goals}
    if not goals_by_name:
        raise LabelerError(
            f"This study takes comparisons, not values; answer with {format_command('prefer')}."
        )
    if not isinstance(outcomes, Mapping):
        raise LabelerError(f"Give the outcomes by name, such as {{{next(iter(goals_by_name))!r}: 1.5}}.")
    stored_outcomes: StoredOutcomes = {}
    for name, value in outcomes.items():
        goal = goals_by_name.get(name) or session.settings.get_goal(str(name))
        if goal.name in stored_outcomes:
            raise LabelerError(
                f"{goal.name} is given twice; give it once, and a replicate with "
                f"{format_option('again', True)}."
            )
        if value is None:
            continue
        if goal.allows_new_classes:
            goal = register_new_classes(session, goal, [value], author)
        stored_outcomes[goal.name] = to_stored_outcome(goal, parse_outcome(goal, value))
    if not stored_outcomes:
        raise LabelerError(f"No outcome was given; give {format_list(goals_by_name)}.")
    return stored_outcomes


def record_outcomes(
    session: Session, row: int, outcomes: StoredOutcomes, metadata: EventMetadata, *, again: bool
) -> events.RowEvent:
    """Record `outcomes` for `row` as a label, opinion, replicate or completion, and return the event.

    An answered row accepts `outcomes` if `again` is set, a repeat question or second opinion awaits this
    author, they complete a partial label, or they are a new author's vote in a dispute. Otherwise raise
    `AlreadyAnsweredError`.
    """
    author = metadata["author"]
    aggregate = session.state.get_aggregate(row)
    if aggregate.is_answered and not (again or is_repeat_answer_expected(session, row, author)):
        label_id = _find_incomplete_label_id(session, row, author, outcomes)
        if label_id is not None:
            completion = events.LabelCompleted(row=row, target_id=label_id, outcomes=outcomes, **metadata)
            session.record_events(completion)
            return completion
        if aggregate.state != "disputed":
            return _complete_partial_label(session, row, outcomes, metadata)
        if author in aggregate.opinions:
            raise _build_already_answered_error(session, row)
    _require_measured_outcome(session, row, outcomes)
    accepts_opinions = bool(session.settings.plan.overlap) or aggregate.state == "disputed"
    event: events.ObservationEvent
    if not aggregate.is_answered:
        event = events.LabelRecorded(
            row=row,
            outcomes=outcomes,
            needs_second_opinion=should_select_for_second_opinion(session),
            **metadata,
        )
    elif accepts_opinions and aggregate.opinions.keys() - {author}:
        event = events.OpinionRecorded(row=row, outcomes=outcomes, **metadata)
    else:
        event = events.ReplicateRecorded(row=row, outcomes=outcomes, **metadata)
    return _link_question_and_record_answer(session, fill_known_outcomes(session, event))


def _require_measured_outcome(session: Session, row: int, outcomes: StoredOutcomes) -> None:
    """Raise `LabelerError` if `row` has goals not known in advance, and `outcomes` has none of them."""
    known_outcomes = session.get_known_outcomes(row)
    expected_names = [goal.name for goal in session.settings.goals if goal.name not in known_outcomes]
    if expected_names and outcomes.keys().isdisjoint(expected_names):
        raise LabelerError(
            f"Row {row}'s {format_list(outcomes)} is known already; give its {format_list(expected_names)}, "
            f"or use {format_option('fix', True)}."
        )


def is_repeat_answer_expected(session: Session, row: int, author: str) -> bool:
    """Return whether `row`, which has an answer, accepts another from `author` without the `again` option."""
    return has_repeat_question(session, row, author) or row in get_author_view(session, author).hidden_rows


def _find_incomplete_label_id(
    session: Session, row: int, author: str, outcomes: StoredOutcomes
) -> int | None:
    """Return the id of the latest feasible label that `author` gave `row`, for `outcomes` to complete.

    Return None unless `row` has answers by other authors too, and that label has no goal of `outcomes`.
    """
    opinions = session.state.get_aggregate(row).opinions
    if len(opinions) < 2 or author not in opinions or opinions[author].keys() & outcomes.keys():
        return None
    return max(
        label_id
        for label_id, label in session.state.measurements[row].items()
        if label.author == author and label.uses_budget and not label.is_infeasible
    )


def has_repeat_question(session: Session, row: int, author: str) -> bool:
    """Return whether an open question requests another answer for `row`, and `author` may give it."""
    question = session.state.open_questions.get(frozenset([row]))
    if question is None or not question.is_repeat:
        return False
    return not question.is_second_opinion or question.author == author


def settle_dispute(
    session: Session, row: int, outcomes: StoredOutcomes, metadata: EventMetadata
) -> events.DisputeSettled:
    """Record `outcomes` as final for `row`, which must be disputed or have answers by several authors."""
    aggregate = session.state.get_aggregate(row)
    if aggregate.state != "disputed" and len(aggregate.opinions) < 2:
        raise LabelerError(
            f"Row {row} has no differing answers to settle; correct its label with "
            f"{format_option('fix', True)}."
        )
    event = events.DisputeSettled(row=row, outcomes=outcomes, **metadata)
    session.record_events(event)
    return event


def fill_known_outcomes[E: events.ObservationEvent](session: Session, event: E) -> E:
    """Add the row's known outcomes and any partial prior to `event`, in place, and return it.

    The log alone then suffices to evaluate the row.
    """
    state = session.state
    measurements = state.measurements.get(event.row)
    if measurements and not state.get_aggregate(event.row).is_answered:
        event.partial_prior_id = max(measurements)
        event.outcomes = measurements[event.partial_prior_id].outcomes | event.outcomes
    event.outcomes = session.get_known_outcomes(event.row) | event.outcomes
    return event


def _complete_partial_label(
    session: Session, row: int, outcomes: StoredOutcomes, metadata: EventMetadata
) -> events.LabelCompleted:
    """Add the missing `outcomes` to the latest feasible measurement of `row`, and return the event.

    Raise `AlreadyAnsweredError` if the row is not partial, or if `outcomes` add nothing or change a value.
    """
    aggregate = session.state.get_aggregate(row)
    new_outcomes = {name: value for name, value in outcomes.items() if aggregate.outcomes.get(name) != value}
    if aggregate.state != "partial" or not new_outcomes or new_outcomes.keys() & aggregate.outcomes.keys():
        raise _build_already_answered_error(session, row)
    labels = session.state.measurements[row]
    target_id = max(label_id for label_id, label in labels.items() if not label.is_infeasible)
    event = events.LabelCompleted(row=row, target_id=target_id, outcomes=new_outcomes, **metadata)
    session.record_events(event)
    return event


def record_infeasible(
    session: Session, event: events.RowMarkedInfeasible, *, again: bool
) -> events.AnswerEvent:
    """Record and return `event`.

    Raise `AlreadyAnsweredError` for an answered row, unless `again` is set, or a repeat question or second
    opinion awaits the author.
    """
    allows_repeat = again or is_repeat_answer_expected(session, event.row, event.author)
    if session.state.get_aggregate(event.row).is_answered and not allows_repeat:
        raise _build_already_answered_error(session, event.row)
    return _link_question_and_record_answer(session, event)


def record_deferral(session: Session, event: events.DeferralEvent) -> events.AnswerEvent:
    """Record and return `event`.

    Raise `LabelerError` for an answered row, unless `event` is a `RunFailed`, or a repeat question or second
    opinion awaits the author.
    """
    # The run for a replicate can fail too, and the history should show that.
    allows_repeat = isinstance(event, events.RunFailed) or is_repeat_answer_expected(
        session, event.row, event.author
    )
    if not allows_repeat and session.state.get_aggregate(event.row).is_answered:
        raise LabelerError(
            f"Row {event.row} already has its answer; use {format_command('void')} to set that aside."
        )
    return _link_question_and_record_answer(session, event)


def record_comparison(
    session: Session, event: events.ComparisonRecorded | events.ComparisonSkipped
) -> events.AnswerEvent:
    """Record and return `event`, which must be about two different rows of a study that compares."""
    if session.settings.arity < 2:
        raise LabelerError(f"This study takes values, not comparisons; answer with {format_command('tell')}.")
    if event.row == event.other_row:
        raise LabelerError(f"Both sides are row {event.row}; name two different rows.")
    return _link_question_and_record_answer(session, event)


def release_questions(session: Session, questions: list[events.QuestionAsked], author: str) -> int:
    """Close the open `questions` without an answer, and return their count."""
    releases = (
        events.QuestionReleased(
            row=question.row, other_row=question.other_row, target_id=question.id, author=author
        )
        for question in questions
    )
    session.record_events(*releases)
    return len(questions)


def redirect_question(session: Session, asked_row: int, actual_row: int, author: str) -> None:
    """Release any open question on `asked_row`, for this transaction's answer on `actual_row` to target."""
    if actual_row == asked_row:
        return
    if question := session.state.open_questions.get(frozenset([asked_row])):
        release_questions(session, [question], author)
        session.redirected_questions[actual_row] = question


def record_extra_cells(
    session: Session, row: int, label_id: int | None, cells: dict[str, str], metadata: EventMetadata
) -> None:
    """Attach the new or changed extra `cells` to the label `label_id`, or to `row` if it is None."""
    existing_cells = session.state.extra_cells.get(row, {}).get(label_id or 0, {})
    new_cells = {name: cell for name, cell in cells.items() if existing_cells.get(name) != cell}
    if new_cells:
        event = events.ExtraCellsRecorded(row=row, target_id=label_id, cells=new_cells, **metadata)
        session.record_events(event)


def record_extra_outputs(session: Session, event: events.RowEvent, outputs: Mapping[str, object]) -> None:
    """Attach a program's extra `outputs` to the label that `event` records or amends, or else to its row.

    Blank values, blank names and names with `RESERVED_PREFIX` are ignored.
    """
    cells = {
        str(name): json.dumps(value, default=str) if isinstance(value, list | dict) else to_cell_text(value)
        for name, value in outputs.items()
        if str(name).strip() and not str(name).startswith(RESERVED_PREFIX)
    }
    non_blank_cells = {name.strip(): cell for name, cell in cells.items() if cell}
    label_id = event.id if isinstance(event, events.ObservationEvent) else event.target_id
    if label_id not in session.state.measurements.get(event.row, {}):
        label_id = None
    record_extra_cells(session, event.row, label_id, non_blank_cells, {"author": event.author})


def _link_question_and_record_answer(session: Session, event: events.AnswerEvent) -> events.AnswerEvent:
    """Link `event` to the question that it answers, if there is one, then record and return `event`.

    An answer about a single row first releases the open comparison questions that include that row.
    """
    open_questions = session.state.open_questions
    comparison_questions = [
        question for subject, question in open_questions.items() if event.subject < subject
    ]
    release_questions(session, comparison_questions, event.author)
    question = session.redirected_questions.pop(event.row, None) or open_questions.get(event.subject)
    if question:
        event.target_id = question.id
        event.strategy = question.strategy
    session.record_events(event)
    return event


def _build_already_answered_error(session: Session, row: int) -> AlreadyAnsweredError:
    """Return the error for a further answer to `row`, which names the options that would allow it."""
    aggregate = session.state.get_aggregate(row)
    if aggregate.state == "disputed":
        return AlreadyAnsweredError(
            f"Row {row} is disputed; decide it with {format_option('settle', True)}, or correct your own "
            f"answer with {format_option('fix', True)}."
        )
    if aggregate.outcomes:
        status = f"already has {format_stored_outcomes(aggregate.outcomes)}"
    else:
        status = "is already marked as unable to work"
    return AlreadyAnsweredError(
        f"Row {row} {status}; use {format_option('fix', True)} to correct that, "
        f"or {format_option('again', True)} to add a replicate."
    )
