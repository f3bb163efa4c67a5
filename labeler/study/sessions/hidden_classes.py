"""The classes whose names would reveal a hidden answer."""

from collections.abc import Collection
from dataclasses import replace

from labeler.core.goals import Goal
from labeler.study.event_log.events import (
    AmendmentEvent,
    ClassAdded,
    ClassesRenamed,
    EventUndone,
    ObservationEvent,
    SettingsChanged,
)
from labeler.study.event_log.log import EventLog


def find_hidden_classes(
    log: EventLog,
    goals: tuple[Goal, ...],
    hidden_rows: Collection[int],
    before_rename: ClassesRenamed | None = None,
) -> frozenset[str]:
    """Return the classes that an answer introduced, and that only the answers of `hidden_rows` name.

    The result includes their former names. With `before_rename`, it holds only the names that were hidden
    just before that event.
    """
    if not hidden_rows:
        return frozenset()
    if before_rename:
        goal_name = before_rename.goal_name
    elif goals and goals[0].allows_new_classes:
        goal_name = goals[0].name
    else:
        return frozenset()
    hidden_names: set[str] = set()
    former_names: set[str] = set()
    for event in log.events.values():
        if event is before_rename:
            return frozenset(hidden_names)
        if isinstance(event, ClassAdded):
            hidden_names.add(event.summary)
        elif isinstance(event, ClassesRenamed):
            former_names |= hidden_names.intersection(event.name_mapping)
            hidden_names = _rename_hidden_classes(hidden_names, event)
        elif isinstance(event, EventUndone):
            target = log.get_target(event)
            if isinstance(target, ClassesRenamed):
                hidden_names = {target.inverse_name_mapping.get(name, name) for name in hidden_names}
                hidden_names |= _find_merged_hidden_classes(log, goals, hidden_rows, target)
        elif isinstance(event, SettingsChanged):
            hidden_names.difference_update(event.declared_classes)
        elif (
            hidden_names
            and isinstance(event, ObservationEvent | AmendmentEvent)
            and event.row not in hidden_rows
        ):
            hidden_names.discard(str(event.outcomes.get(goal_name)))
    # Format 0002 logged no renamings, and stored only the former names as aliases.
    aliases = dict(goals[0].aliases)
    current_names = frozenset(aliases.get(name, name) for name in hidden_names).intersection(goals[0].words)
    return current_names | former_names.intersection(aliases)


def remove_classes(goals: tuple[Goal, ...], class_names: Collection[str]) -> tuple[Goal, ...]:
    """Return `goals` without the classes `class_names`. The classes after a removed one get lower numbers."""
    if not class_names:
        return goals
    (goal,) = goals
    categories = tuple(name for name in goal.words if name not in class_names)
    aliases = tuple(
        (former_name, current_name)
        for former_name, current_name in goal.aliases
        if current_name not in class_names and former_name not in class_names
    )
    return (replace(goal, words=categories, aliases=aliases),)


def _rename_hidden_classes(hidden_names: set[str], rename: ClassesRenamed) -> set[str]:
    """Return `hidden_names` after `rename`. A merged class stays hidden only if all its parts were."""
    mapping = rename.name_mapping
    visible_names = {mapping.get(name, name) for name in rename.previous_classes if name not in hidden_names}
    return {mapping.get(name, name) for name in hidden_names} - visible_names


def _find_merged_hidden_classes(
    log: EventLog, goals: tuple[Goal, ...], hidden_rows: Collection[int], rename: ClassesRenamed
) -> set[str]:
    """Return the hidden classes that `rename` merged into others, and that its undo restores."""
    merged_names = rename.name_mapping.keys() - rename.inverse_name_mapping.values()
    if not merged_names:
        return set()
    return merged_names & find_hidden_classes(log, goals, hidden_rows, before_rename=rename)
