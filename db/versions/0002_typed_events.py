"""Give each event kind declared fields, each row copy its original cell text, and attachments a checksum."""

import json
import zlib
from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Integer, text

revision = "0002"
down_revision = "0001"

RENAMED_FIELDS = {"descent": "resumable", "again": "first", "from_table": "imported", "text": "summary"}
FIELDS_BY_KIND = {
    "ask": ("reason", "stage", "forecasts", "batch", "first", "resumable"),
    "label": ("completes",),
    "prior": ("completes", "partial", "infeasible"),
    "never": ("imported",),
    "rest": ("imported",),
    "fix": ("was", "known"),
    "rejudgement": ("tie",),
    "void": ("withdrawn",),
    "set": ("summary",),
    "add": ("summary",),
    "group": ("method", "count"),
    "name": ("group",),
}


def upgrade() -> None:
    """Add the new columns, and convert the stored data."""
    op.add_column("row_copies", Column("written", JSON, nullable=False, server_default="{}"))
    checksum = Integer().with_variant(BigInteger(), "postgresql")
    op.add_column("attachments", Column("checksum", checksum, nullable=False, server_default="0"))
    # Revision 0001 was only ever used in SQLite files.
    if op.get_bind().dialect.name == "sqlite":
        _upgrade_settings()
        _upgrade_events()
        _add_checksums()


def _add_checksums() -> None:
    """Set the checksum of every attachment."""
    execute = op.get_bind().execute
    attachments = execute(text("SELECT event, content FROM attachments"))
    checksums = [{"event": event, "checksum": zlib.crc32(content)} for event, content in attachments]
    if checksums:
        execute(text("UPDATE attachments SET checksum = :checksum WHERE event = :event"), checksums)


def _upgrade_events() -> None:
    """Convert the events that have details, with the append-only trigger dropped meanwhile."""
    execute = op.get_bind().execute
    trigger_sql = execute(
        text("SELECT sql FROM sqlite_master WHERE name = 'events_never_update'")
    ).scalar_one()
    op.execute("DROP TRIGGER events_never_update")
    old_events = execute(text("SELECT id, kind, other, details FROM events WHERE details != '{}'")).all()
    new_events = [
        _convert_event(event_id, kind, other, json.loads(details))
        for event_id, kind, other, details in old_events
    ]
    if new_events:
        execute(text("UPDATE events SET kind = :kind, details = :details WHERE id = :id"), new_events)
    op.execute(trigger_sql)


def _convert_event(event_id: int, kind: str, other: int | None, details: dict[str, Any]) -> dict[str, Any]:
    """Return the ID, the new kind and the new details of an event of revision 0001."""
    if kind == "prior" and "text" in details:
        kind = "revision"
    elif kind == "fix" and other is not None:
        kind = "rejudgement"
    fields = {RENAMED_FIELDS.get(name, name): value for name, value in details.items()}
    declared_fields = {name: fields[name] for name in FIELDS_BY_KIND.get(kind, ()) if name in fields}
    return {"id": event_id, "kind": kind, "details": json.dumps(declared_fields)}


def _upgrade_settings() -> None:
    """Rename the settings' keys, and store each copied input that has a unit as written with that unit."""
    execute = op.get_bind().execute
    units = {}
    for settings_id, body_json in execute(text("SELECT id, body FROM settings ORDER BY id")).all():
        body = json.loads(body_json)
        body["origin"] = body.pop("source")
        for goal in body["goals"]:
            goal["sense"] = goal.pop("aim")
        units = {column["name"]: column["unit"] for column in body["columns"] if column["unit"]}
        execute(
            text("UPDATE settings SET body = :body WHERE id = :id"),
            {"id": settings_id, "body": json.dumps(body)},
        )
    if not units:
        return
    for row, inputs_json in execute(text('SELECT "row", inputs FROM row_copies')).all():
        cells = {
            name: f"{cell} {units[name]}"
            for name, cell in json.loads(inputs_json).items()
            if cell and name in units
        }
        execute(
            text('UPDATE row_copies SET written = :cells WHERE "row" = :row'),
            {"row": row, "cells": json.dumps(cells)},
        )
