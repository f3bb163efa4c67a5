"""Text for history entries: the entry itself, its save confirmation, and the note on hidden labels."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from labeler.core.evidence import Forecast
from labeler.core.goals import Goal
from labeler.parsing.outcomes import format_outcome, from_stored_outcome
from labeler.study.records import HistoryEntry, StudyStatus
from labeler.utils.formatting import format_count, format_rounded
from labeler.utils.text_layout import compute_distinguishing_digits


class _ForecastComparison(NamedTuple):
    forecast_text: str
    deviation: Literal["", "lower", "higher"]
    """The side on which the outcome fell outside the forecast's range. Empty if it fell inside."""


def format_entry(entry: HistoryEntry) -> str:
    """Return the text of `entry`, with its row number and status if it has them."""
    prefix = f"row {entry.row}: " if entry.row else ""
    suffix = f" [{entry.status}]" if entry.status else ""
    return prefix + entry.text + suffix


def format_local_time(entry: HistoryEntry) -> str:
    """Return the time of `entry` in the local time zone, to the minute."""
    return f"{datetime.fromisoformat(entry.time).astimezone():%Y-%m-%d %H:%M}"


def describe_hidden_labels(status: StudyStatus) -> str:
    """Return a note on the labels in `status` that await a second opinion, or "" if there are none."""
    if not status.hidden:
        return ""
    return (
        f"Left out, until another author has given a second opinion: {format_count(status.hidden, 'label')}. "
        "An overlap of 0 ends the wait."
    )


def format_save_confirmation(entry: HistoryEntry, goals: Sequence[Goal] = ()) -> str:
    """Return the message that confirms `entry`, with what the model had predicted for `goals`."""
    comparisons = [
        _compare_with_forecast(goal, entry)
        for goal in goals
        if goal.name in entry.outcomes and goal.name in entry.forecasts
    ]
    verb = "Undid" if entry.kind == "undo" else "Saved"
    confirmation = f"{verb} {format_entry(entry)}."
    if not comparisons:
        return confirmation
    if any(goal.is_nominal for goal in goals):
        if comparisons[0].deviation:
            return f"{confirmation} Predicted: {comparisons[0].forecast_text}."
        return f"{confirmation} As predicted."
    forecasts = ", ".join(
        f"{text} (it came out {deviation})" if deviation else text for text, deviation in comparisons
    )
    if any(comparison.deviation for comparison in comparisons):
        return f"{confirmation} Predicted: {forecasts}."
    return f"{confirmation} In the predicted range: {forecasts}."


def _compare_with_forecast(goal: Goal, entry: HistoryEntry) -> _ForecastComparison:
    """Compare the outcome of `goal` in `entry` with the forecast that was stored for it."""
    value = from_stored_outcome(goal, entry.outcomes[goal.name])
    forecast = entry.forecasts[goal.name]
    text = f"{goal.name} ~{_format_forecast_value(goal, forecast, value)}"
    tolerance = 0.5 if goal.words else 1e-9 * abs(value)
    if value < forecast.low - tolerance:
        return _ForecastComparison(text, "lower")
    if value > forecast.high + tolerance:
        return _ForecastComparison(text, "higher")
    return _ForecastComparison(text, "")


def _format_forecast_value(goal: Goal, forecast: Forecast, measured_value: float) -> str:
    """Return the nearest category, or a number distinguishable from its bounds and `measured_value`."""
    if goal.words:
        category_number = min(max(round(forecast.value), 1), len(goal.words))
        return format_outcome(goal, category_number)
    pairs = ((forecast.value, other) for other in (forecast.low, forecast.high, measured_value))
    return format_rounded(forecast.value, compute_distinguishing_digits(pairs))
