"""Conversion between events and the rows of the `events` table.

A field whose key is in `EVENT_COLUMNS` has its own column. Any other field goes into the JSON column
`details`, unless it equals its default.
"""

from typing import Any

from labeler.core.stored_fields import get_stored_fields
from labeler.storage import EVENT_COLUMNS
from labeler.study.event_log.events import EVENT_TYPES_BY_TAG, Event


def encode_event(event: Event) -> dict[str, Any]:
    """Return the column values of the database row that stores `event`."""
    columns: dict[str, Any] = dict.fromkeys(EVENT_COLUMNS)
    columns.update({"kind": event.tag, "outcomes": {}, "details": {}})
    for key, field in get_stored_fields(type(event)).items():
        value = getattr(event, field.attribute_name)
        if key in columns:
            columns[key] = value
        elif value != field.default:
            columns["details"][key] = value
    return columns


def decode_event(columns: dict[str, Any]) -> Event:
    """Return the event that is stored in the database row `columns`."""
    event_type = EVENT_TYPES_BY_TAG[columns["kind"]]
    fields = get_stored_fields(event_type)
    arguments = {fields[key].attribute_name: value for key, value in columns.items() if key in fields}
    for key, value in columns["details"].items():
        arguments[fields[key].attribute_name] = value
    return event_type(**arguments)
