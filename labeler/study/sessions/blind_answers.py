"""Blind answers: those given before the author could see another's. Agreement is computed from them."""

from collections.abc import Iterable

from labeler.core.goals import Goal
from labeler.storage import StoredOutcomes
from labeler.study.event_log.events import Event, ObservationEvent, StatementEvent
from labeler.study.event_log.log import EventLog
from labeler.study.event_log.state import StudyState


def get_blind_answers(
    log: EventLog, goals: tuple[Goal, ...], rows: Iterable[int]
) -> dict[int, dict[str, StoredOutcomes]]:
    """Return the blind answers of `rows`, by row and then by author.

    An author's blind answer is their answer at the first event when another author had one for the row too.
    A later fix or undo does not change it, since its author may have seen the other answer by then.
    """
    statements_by_row: dict[int, list[Event]] = {row: [] for row in rows}
    for event in log.events.values():
        if isinstance(event, StatementEvent) and event.row in statements_by_row:
            statements_by_row[event.row].append(log.translate_event(event, goals))
    return {
        row: _get_blind_answers_by_author(log, goals, row, statements)
        for row, statements in statements_by_row.items()
    }


def _get_blind_answers_by_author(
    log: EventLog, goals: tuple[Goal, ...], row: int, statements: list[Event]
) -> dict[str, StoredOutcomes]:
    """Return the blind answers for `row` by author, given all its `statements`, including undone ones."""
    first_opinions: dict[str, StoredOutcomes] = {}
    for event in statements:
        if not isinstance(event, ObservationEvent) or event.author in first_opinions:
            continue
        state = _build_state_at_event(log, goals, statements, event.id)
        opinions = {
            measurement.author: measurement.outcomes
            for measurement in state.measurements.get(row, {}).values()
            if measurement.uses_budget and not measurement.is_infeasible
        }
        if len(opinions) > 1:
            first_opinions = opinions | first_opinions
    return first_opinions


def _build_state_at_event(
    log: EventLog, goals: tuple[Goal, ...], statements: list[Event], event_id: int
) -> StudyState:
    """Return the state that `statements` gave just after `event_id`, ignoring any later undo in `log`."""
    state = StudyState(goals)
    for statement in statements:
        undo_id = log.undo_ids_by_target.get(statement.id)
        if statement.id <= event_id and (undo_id is None or event_id < undo_id):
            state.apply(statement)
    return state
