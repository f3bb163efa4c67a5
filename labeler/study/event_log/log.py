"""The in-memory event log, with indexes of undos, corrections, created rows and class renamings."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from labeler.core.goals import Goal
from labeler.parsing.class_names import find_stored_category_number
from labeler.storage import StoredOutcomes
from labeler.study.event_log.events import (
    AmendmentEvent,
    ClassesRenamed,
    ComparisonFixed,
    Event,
    EventUndone,
    LabelFixed,
    LabelVoided,
    ObservationEvent,
    RowCreated,
    RowEvent,
)
from labeler.utils.formatting import format_stored_outcome


class _Renaming(NamedTuple):
    """A `name_mapping` for the classes of `goal_name`, in the events with `start_id < id < end_id`."""

    start_id: float
    end_id: int
    goal_name: str
    name_mapping: Mapping[str, str]


class EventLog:
    """The events that have been read from the store, in order of their ids."""

    def __init__(self) -> None:
        self.events: dict[int, Event] = {}
        self.undo_ids_by_target: dict[int, int] = {}
        """By the id of each undone event, the id of its `EventUndone`."""
        self.row_creations: list[RowCreated] = []
        self.corrections_by_target: dict[int, list[LabelFixed | ComparisonFixed | LabelVoided]] = {}
        self._renamings: list[_Renaming] = []

    @property
    def last_event_id(self) -> int:
        """The id of the newest event, or 0 if the log is empty."""
        return next(reversed(self.events), 0)

    def extend(self, events: list[Event]) -> None:
        """Append `events`, which already have their ids, and update the indexes."""
        for event in events:
            self.events[event.id] = event
            if isinstance(event, EventUndone):
                self._index_undo(event)
            elif isinstance(event, RowCreated):
                self.row_creations.append(event)
            elif isinstance(event, LabelFixed | ComparisonFixed | LabelVoided):
                self.corrections_by_target.setdefault(event.target_id or 0, []).append(event)
            elif isinstance(event, ClassesRenamed):
                renaming = _Renaming(
                    start_id=-math.inf,
                    end_id=event.id,
                    goal_name=event.goal_name,
                    name_mapping=event.name_mapping,
                )
                self._renamings.append(renaming)

    def iter_active_events(self, *, newest_first: bool = False) -> Iterator[Event]:
        """Iterate over the events that have not been undone."""
        events = reversed(self.events.values()) if newest_first else self.events.values()
        return (event for event in events if event.id not in self.undo_ids_by_target)

    def get_events_after(self, event_id: int) -> list[Event]:
        """Return the events that are newer than `event_id`, including undone ones, oldest first."""
        return [self.events[later_id] for later_id in range(event_id + 1, self.last_event_id + 1)]

    def get_target(self, event: Event) -> Event | None:
        """Return the event that `event.target_id` refers to, or None if `event` has no target."""
        return self.events.get(event.target_id or 0) if isinstance(event, RowEvent) else None

    def translate_outcomes(
        self, outcomes: StoredOutcomes, event_id: int, goals: tuple[Goal, ...]
    ) -> StoredOutcomes:
        """Return `outcomes`, as they were given at `event_id`, with each class under its current name."""
        for start_id, end_id, goal_name, name_mapping in self._renamings:
            if start_id < event_id < end_id and goal_name in outcomes:
                class_name = format_stored_outcome(outcomes[goal_name])
                outcomes = outcomes | {goal_name: name_mapping.get(class_name, outcomes[goal_name])}
        for goal in goals:
            # A different spelling comes from a former goal type, or from a renaming in format 0002.
            if not goal.is_nominal or goal.name not in outcomes or outcomes[goal.name] in goal.words:
                continue
            if category_number := find_stored_category_number(goal, outcomes[goal.name]):
                outcomes = outcomes | {goal.name: goal.words[category_number - 1]}
        return outcomes

    def translate_event[E: Event](self, event: E, goals: tuple[Goal, ...]) -> E:
        """Return `event`, or a copy of it whose outcomes have each class under its current name."""
        if not isinstance(event, ObservationEvent | AmendmentEvent):
            return event
        outcomes = self.translate_outcomes(event.outcomes, event.id, goals)
        return event if outcomes is event.outcomes else replace(event, outcomes=outcomes)

    def _index_undo(self, undo: EventUndone) -> None:
        """Mark the target of `undo` as undone and, if it renamed classes, invert that renaming."""
        self.undo_ids_by_target[undo.target_id or 0] = undo.id
        target = self.get_target(undo)
        if isinstance(target, ClassesRenamed):
            self._renamings = [renaming for renaming in self._renamings if renaming.end_id != target.id]
            # The answers between the renaming and its undo used the new names.
            inverse_renaming = _Renaming(
                start_id=target.id,
                end_id=undo.id,
                goal_name=target.goal_name,
                name_mapping=target.inverse_name_mapping,
            )
            self._renamings.append(inverse_renaming)
