"""Detection of outcomes that were imported before, by matching them against every version of each label."""

import math
from collections import defaultdict

from labeler.storage import StoredOutcomes
from labeler.study.event_log.events import AmendmentEvent, ObservationEvent
from labeler.study.sessions.session import Session


def collect_label_versions(session: Session) -> dict[int, dict[int, list[StoredOutcomes]]]:
    """Return every version of the outcomes of each label in `session`, by row and then by label id.

    Voided labels are included. A renamed class is listed under both its original and its current name.
    """
    versions_by_row: dict[int, dict[int, list[StoredOutcomes]]] = defaultdict(dict)
    for event in session.log.iter_active_events():
        if not isinstance(event, ObservationEvent | AmendmentEvent):
            continue
        translated_outcomes = session.log.translate_outcomes(event.outcomes, event.id, session.settings.goals)
        versions_by_label = versions_by_row[event.row]
        if isinstance(event, ObservationEvent):
            versions_by_label[event.id] = [event.outcomes, translated_outcomes]
        elif versions := versions_by_label.get(event.target_id or 0):
            latest_version = versions[-1]
            versions.append(latest_version | event.outcomes)
            versions.append(latest_version | translated_outcomes)
    return versions_by_row


def pop_matching_label_id(
    versions_by_label: dict[int, list[StoredOutcomes]], outcomes: StoredOutcomes
) -> int | None:
    """Remove the first label in `versions_by_label` that ever had `outcomes`, and return its id or None.

    Each label thus matches only once, so that equal replicates are all counted.
    """
    for label_id, versions in versions_by_label.items():
        if any(matches_recorded_outcomes(outcomes, version) for version in versions):
            del versions_by_label[label_id]
            return label_id
    return None


def matches_recorded_outcomes(outcomes: StoredOutcomes, recorded_outcomes: StoredOutcomes) -> bool:
    """Return whether every value in `outcomes` equals its counterpart in `recorded_outcomes`."""
    return all(_is_same_value(value, recorded_outcomes.get(name)) for name, value in outcomes.items())


def _is_same_value(value: float | str, recorded_value: float | str | None) -> bool:
    """Return whether `value` equals `recorded_value`, to the 15 digits that a spreadsheet preserves."""
    if isinstance(value, float) and isinstance(recorded_value, float):
        return math.isclose(value, recorded_value, rel_tol=1e-14)
    return value == recorded_value
