"""Selection of the rows that get a second opinion, and lookup of those that still await one."""

from labeler.study.event_log.state import StudyState
from labeler.study.sessions.session import Session


def should_select_for_second_opinion(session: Session) -> bool:
    """Return whether the next first label in `session` is selected for a second opinion.

    The selected labels are evenly spaced, so that their fraction matches the plan's `overlap` exactly.
    """
    overlap = session.settings.plan.overlap
    label_count = session.state.first_label_count
    return _compute_second_opinion_quota(label_count + 1, overlap) > _compute_second_opinion_quota(
        label_count, overlap
    )


def select_second_opinion_rows(state: StudyState, overlap: float) -> list[int]:
    """Return the labelled rows, evenly spaced, that raise the fraction with second opinions to `overlap`."""
    answered_count = sum(bool(state.get_aggregate(row).opinions) for row in state.measurements)
    eligible_rows = [
        row
        for row in state.measurements
        if row not in state.second_opinion_rows and get_sole_author(state, row)
    ]
    shared_count = answered_count - len(eligible_rows)
    missing_count = _compute_second_opinion_quota(answered_count, overlap) - shared_count
    return [eligible_rows[index * len(eligible_rows) // missing_count] for index in range(missing_count)]


def get_first_author_by_awaiting_row(session: Session) -> dict[int, str]:
    """Return the first author of each row in `session` that awaits its second opinion, by row."""
    if not session.settings.plan.overlap:
        return {}
    state = session.state
    return {row: author for row in state.second_opinion_rows if (author := get_sole_author(state, row))}


def get_sole_author(state: StudyState, row: int) -> str | None:
    """Return the author who gave `row` a value, or None if it has no or several authors, or is settled."""
    measurements = state.measurements.get(row, {}).values()
    authors = {measurement.author for measurement in measurements if measurement.uses_budget}
    is_settled = any(measurement.kind == "settlement" for measurement in measurements)
    if len(authors) != 1 or is_settled or not state.get_aggregate(row).opinions:
        return None
    return authors.pop()


def _compute_second_opinion_quota(label_count: int, overlap: float) -> int:
    """Return how many of `label_count` labels get a second opinion: the fraction `overlap`, rounded."""
    return int(label_count * overlap + 0.5)
