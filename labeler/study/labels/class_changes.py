"""Changes to a goal's classes: registering, declaring, dropping, renaming and merging them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import (
    BINARY_CLASSES,
    BOOLEAN_ALIASES,
    find_category_number,
    find_stored_category_number,
    format_class_name,
    validate_class_name,
    with_added_classes,
)
from labeler.parsing.outcomes import format_outcome, parse_outcome
from labeler.study.event_log.events import (
    AmendmentEvent,
    ClassAdded,
    ClassDropped,
    ClassesRenamed,
    Event,
    EventUndone,
    ObservationEvent,
    SettingsChanged,
    get_outcomes,
)
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.session import Session
from labeler.utils.option_names import format_command


def register_new_classes(session: Session, goal: Goal, values: Iterable[object], author: str) -> Goal:
    """Record the unknown `values` as classes of `goal`, if it allows new classes, and return the new goal."""
    if not goal.allows_new_classes:
        return goal
    extended_goal = with_added_classes(goal, values)
    if new_names := extended_goal.words[len(goal.words) :]:
        event = ClassAdded(summary=", ".join(new_names), metadata_only=True, author=author)
        _record_goal_metadata(session, extended_goal, event)
    return extended_goal


def drop_unused_class(session: Session, answer: Event) -> None:
    """Drop the class that the undone `answer` introduced, if there is one.

    Keep the class if a later event that is not undone names it or changes the settings.
    """
    log = session.log
    class_event = log.events.get(answer.id - 1)
    if not isinstance(class_event, ClassAdded):
        return
    class_name = class_event.summary
    if session.settings.goals[0].words[-1:] != (class_name,):
        return
    (goal,) = session.settings.goals
    for event in log.get_events_after(class_event.id):
        if event.id in log.undo_ids_by_target:
            continue
        outcomes = get_outcomes(log.translate_event(event, (goal,)))
        if isinstance(event, SettingsChanged) or class_name in outcomes.values():
            return
    drop_event = ClassDropped(summary=class_name, metadata_only=True, author=answer.author)
    _record_goal_metadata(session, replace(goal, words=goal.words[:-1]), drop_event)


def add_classes(session: Session, names: list[str], author: str) -> str:
    """Declare the classes `names`, and return a summary of those that are new to `author`."""
    goal = with_added_classes(_get_class_goal(session), names)
    (visible_goal,) = get_author_view(session, author).settings.goals
    declared_names = dict.fromkeys(_normalize_class_name(goal, name) for name in names)
    new_names = [name for name in declared_names if name not in visible_goal.words]
    summary = "; ".join(f"new class {name}" for name in new_names)
    if new_names:
        event = SettingsChanged(
            summary=summary, metadata_only=True, declared_classes=new_names, author=author
        )
        _record_goal_metadata(session, goal, event)
    return summary


def rename_classes(session: Session, renames: Mapping[str, str], author: str) -> str:
    """Rename classes by `renames`, a mapping of old to new names, and return a summary of the changes.

    All renames are applied simultaneously, so that two classes can swap names.
    """
    goal = _get_class_goal(session)
    (visible_goal,) = get_author_view(session, author).settings.goals
    resolved_names: dict[str, str] = {}
    for old_text, new_text in renames.items():
        old_name = _normalize_class_name(visible_goal, old_text)
        new_name = _resolve_new_name(goal, old_name, format_class_name(new_text))
        if resolved_names.setdefault(old_name, new_name) != new_name:
            raise LabelerError(f"The class {old_name} is given two new names; give it one.")
    name_mapping = {
        old_name: new_name for old_name, new_name in resolved_names.items() if old_name != new_name
    }
    if not name_mapping:
        return ""
    event = ClassesRenamed(
        summary="",
        goal_name=goal.name,
        name_mapping=name_mapping,
        previous_classes=list(goal.words),
        previous_aliases=dict(goal.aliases),
        previous_positive_class=goal.positive_class,
        author=author,
    )
    _record_goal_and_rebuild_table(session, _apply_name_mapping(goal, name_mapping), event)
    return get_author_view(session, author).build_history_entry(event).text


def undo_rename(session: Session, rename: ClassesRenamed, author: str) -> EventUndone:
    """Restore the classes as they were before `rename`, and keep those that were added since."""
    log = session.log
    later_events = (
        event for event in log.get_events_after(rename.id) if event.id not in log.undo_ids_by_target
    )
    if any(isinstance(event, SettingsChanged) and not event.metadata_only for event in later_events):
        raise LabelerError(
            "Your last step was to rename a class, and the study has changed since, so undo cannot take it "
            f"back; rename the class again with {format_command('set')}."
        )
    (goal,) = session.settings.goals
    renamed_classes = {rename.name_mapping.get(name, name) for name in rename.previous_classes}
    added_classes = [name for name in goal.words if name not in renamed_classes]
    restored_goal = replace(
        goal,
        words=(*rename.previous_classes, *added_classes),
        aliases=tuple(rename.previous_aliases.items()),
        positive_class=rename.previous_positive_class,
    )
    undo = EventUndone(row=0, target_id=rename.id, changes_settings=True, author=author)
    _record_goal_and_rebuild_table(session, restored_goal, undo)
    return undo


def inherit_classes(session: Session, goal: Goal) -> Goal:
    """Return `goal` with the classes and aliases of the current or former nominal goal of the same name."""
    if not goal.is_nominal:
        return goal
    existing_goals = (*session.settings.goals, *session.settings.former_goals)
    predecessors = (other for other in existing_goals if other.name == goal.name and other.is_nominal)
    predecessor = next(predecessors, None)
    if predecessor is None:
        return goal
    if goal.allows_new_classes:
        inherited_goal = replace(goal, words=predecessor.words, aliases=predecessor.aliases)
        goal = with_added_classes(inherited_goal, goal.words)
        if goal.positive_class:
            goal = replace(goal, positive_class=_normalize_class_name(goal, goal.positive_class))
    aliases = tuple(
        (former_name, current_name)
        for former_name, current_name in predecessor.aliases
        if former_name not in goal.words and current_name in goal.words
    )
    return replace(goal, aliases=aliases)


def get_logged_row_value_pairs(session: Session, goal: Goal) -> list[tuple[int, float | str]]:
    """Return `(row, value)` for each value of `goal` in the active events, with current class names.

    Fixed and voided values are included, because an undo can restore them.
    """
    log = session.log
    return [
        (event.row, log.translate_outcomes(event.outcomes, event.id, session.settings.goals)[goal.name])
        for event in log.iter_active_events()
        if isinstance(event, ObservationEvent | AmendmentEvent) and goal.name in event.outcomes
    ]


def _get_class_goal(session: Session) -> Goal:
    """Return the study's nominal goal, or raise `LabelerError` if it has none."""
    goals = session.settings.goals
    if not goals or not goals[0].is_nominal:
        raise LabelerError("This study has no classes to add or rename, because it has no class goal.")
    return goals[0]


def _normalize_class_name(goal: Goal, text: str) -> str:
    """Return the current name of the class of `goal` that `text` refers to."""
    return format_outcome(goal, parse_outcome(goal, text))


def _resolve_new_name(goal: Goal, old_name: str, new_name: str) -> str:
    """Return the other class of `goal` that `new_name` merges `old_name` into, or else `new_name` validated.

    Raise `LabelerError` if `new_name` is only an alias of another class.
    """
    category_number = find_category_number(goal, new_name)
    existing_name = format_outcome(goal, category_number) if category_number else old_name
    if existing_name == old_name:
        return validate_class_name(replace(goal, words=()), new_name)
    goal_without_aliases = replace(goal, words=(existing_name,), aliases=())
    if not find_stored_category_number(goal_without_aliases, new_name):
        raise LabelerError(
            f"{new_name} is a former name of the class {existing_name}; merge into that, or choose another."
        )
    return existing_name


def _apply_name_mapping(goal: Goal, name_mapping: dict[str, str]) -> Goal:
    """Return `goal` with its classes renamed by `name_mapping`. Names no longer in use become aliases."""
    categories = tuple(dict.fromkeys(name_mapping.get(name, name) for name in goal.words))
    if len(categories) < 2 and not goal.allows_new_classes:
        raise LabelerError(f"That would leave {goal.name} with one class; keep at least two.")
    aliases = dict(goal.aliases)
    was_binary = set(goal.words) == set(BINARY_CLASSES)
    is_binary = set(categories) == set(BINARY_CLASSES)
    if was_binary and not is_binary:
        aliases |= BOOLEAN_ALIASES
    aliases = {alias: name_mapping.get(name, name) for alias, name in aliases.items()}
    aliases |= name_mapping
    return replace(
        goal,
        words=categories,
        aliases=tuple((alias, name) for alias, name in aliases.items() if alias not in categories),
        positive_class=name_mapping.get(goal.positive_class, goal.positive_class),
    )


def _record_goal_metadata(session: Session, goal: Goal, event: SettingsChanged) -> None:
    """Record the metadata-only `event` and make `goal` the study's goal, without rebuilding the table."""
    session.record_settings_change(replace(session.settings, goals=(goal,)), table=None, event=event)


def _record_goal_and_rebuild_table(session: Session, goal: Goal, event: ClassesRenamed | EventUndone) -> None:
    """Record `event`, make `goal` the study's goal, and rebuild the table and the state for it."""
    settings = replace(session.settings, goals=(goal,))
    session.record_settings_change(settings, session.table.with_settings(settings), event)
