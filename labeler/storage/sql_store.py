"""The SQL that both backends share, and the SQLite implementation of `Store`."""

import json
import sqlite3
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, override

from sqlalchemy import Column, Connection, Table, bindparam, func, select, text
from sqlalchemy.exc import DBAPIError

from labeler.core.stored_fields import get_stored_fields, get_stored_values
from labeler.errors import StorageError
from labeler.storage import schema
from labeler.storage.location import StudyLocation
from labeler.storage.protocol import EVENT_COLUMNS, RowCopy, StoreContents

STUDY_DAMAGED_MESSAGE = "is damaged or cut short; restore it from a copy"
STUDY_CLOSED_MESSAGE = "The study is closed; open it again with Study.open."
_STUDY_LOCKED_MESSAGE = "is locked by another program; close that program (a database viewer?) and try again"
# The first prefix that matches SQLite's error name applies.
_MESSAGES_BY_ERROR_PREFIX = {
    "SQLITE_READONLY_DBMOVED": "was moved or deleted while open; put it back, or quit and open it again",
    "SQLITE_READONLY_DIRECTORY": "is in a read-only directory; make it writable, or work on a copy",
    "SQLITE_READONLY": "is read-only; make it writable, or work on a copy",
    "SQLITE_BUSY": _STUDY_LOCKED_MESSAGE,
    "SQLITE_LOCKED": _STUDY_LOCKED_MESSAGE,
    "SQLITE_FULL": "cannot grow because the disk is full; free some space and try again",
    "SQLITE_IOERR": "cannot be read or written; check that its disk is connected and not full, and try again",
    "SQLITE_CANTOPEN": "cannot be opened; check that you may read and write both it and its directory",
    "SQLITE_CORRUPT": STUDY_DAMAGED_MESSAGE,
    "SQLITE_NOTADB": STUDY_DAMAGED_MESSAGE,
}
serialize_json = partial(json.dumps, ensure_ascii=False, allow_nan=False)

_COPY_FIELDS = get_stored_fields(RowCopy)
_COPY_COLUMNS = [f'"{name}"' for name in _COPY_FIELDS]
_COPY_ASSIGNMENTS = [f"{name} = excluded.{name}" for name in _COPY_COLUMNS[1:]]
# Both databases accept this statement, but SQLAlchemy builds an upsert only for a specific dialect.
_UPSERT_ROW_COPY = text(
    f"INSERT INTO row_copies ({', '.join(_COPY_COLUMNS)}) VALUES (:{', :'.join(_COPY_FIELDS)}) "
    f'ON CONFLICT ("row") DO UPDATE SET {", ".join(_COPY_ASSIGNMENTS)}'
).bindparams(*(bindparam(column.name, type_=column.type) for column in schema.row_copies.c))


class SqlStore(ABC):
    """The `Store` methods that are the same for SQLite and PostgreSQL. The protocol documents them."""

    location: StudyLocation | None
    _connection: Connection

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def begin_transaction(self, *, write: bool = False) -> AbstractContextManager[None]: ...

    def read_settings(self) -> dict[str, Any]:
        query = select(schema.settings.c.body).order_by(schema.settings.c.id.desc()).limit(1)
        body: dict[str, Any] = self._connection.execute(query).scalar_one()
        return body

    def add_settings(self, body: dict[str, Any]) -> None:
        record = {"id": self._get_next_id(schema.settings), "body": body}
        self._connection.execute(schema.settings.insert(), record)

    def read_chunks(self) -> list[bytes]:
        return self._read_blobs(schema.chunks.c.id, schema.chunks.c.parquet)

    def add_chunks(self, chunks: Iterable[bytes], *, replace: bool = False) -> None:
        if replace:
            self._connection.execute(schema.chunks.delete())
        for chunk_id, chunk in enumerate(chunks, self._get_next_id(schema.chunks)):
            record = {"id": chunk_id, "parquet": chunk, "checksum": zlib.crc32(chunk)}
            self._connection.execute(schema.chunks.insert(), record)

    def read_events(self, after_id: int) -> list[dict[str, Any]]:
        columns = [schema.events.c[name] for name in EVENT_COLUMNS]
        query = select(*columns).where(schema.events.c.id > after_id).order_by(schema.events.c.id)
        return [dict(zip(EVENT_COLUMNS, record, strict=True)) for record in self._connection.execute(query)]

    def append_events(self, events: Sequence[dict[str, Any]]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        for event_id, event in enumerate(events, self._get_next_id(schema.events)):
            event.update(id=event_id, time=now)
        self._connection.execute(schema.events.insert(), events)

    def add_attachment(self, event_id: int, content: bytes) -> None:
        record = {"event": event_id, "content": content, "checksum": zlib.crc32(content)}
        self._connection.execute(schema.attachments.insert(), record)

    def read_attachment(self, event_id: int) -> bytes | None:
        blobs = self._read_blobs(schema.attachments.c.event, schema.attachments.c.content, event_id)
        return blobs[0] if blobs else None

    def read_row_copy(self, row: int) -> RowCopy | None:
        query = select(schema.row_copies).where(schema.row_copies.c.row == row)
        record = self._connection.execute(query).first()
        if record is None:
            return None
        return RowCopy(**{field.attribute_name: record._mapping[key] for key, field in _COPY_FIELDS.items()})

    def list_copied_rows(self) -> list[int]:
        return list(self._connection.execute(select(schema.row_copies.c.row)).scalars())

    def save_row_copies(self, copies: Sequence[RowCopy]) -> None:
        if copies:
            records = [get_stored_values(copy) for copy in copies]
            self._connection.execute(_UPSERT_ROW_COPY, records)

    def read_contents(self) -> StoreContents:
        key_columns_by_blob = {"parquet": schema.chunks.c.id, "content": schema.attachments.c.event}
        contents = {}
        for table in schema.metadata.sorted_tables:
            plain_columns = [column for column in table.c if column.name not in key_columns_by_blob]
            query = select(*plain_columns).order_by(*table.primary_key)
            records = [dict(record) for record in self._connection.execute(query).mappings()]
            for name in key_columns_by_blob.keys() & table.c.keys():
                blobs = self._read_blobs(key_columns_by_blob[name], table.c[name])
                for record, blob in zip(records, blobs, strict=True):
                    record[name] = blob
            contents[table.name] = records
        return contents

    def add_contents(self, contents: StoreContents) -> None:
        for table in schema.metadata.sorted_tables:
            if records := contents[table.name]:
                self._connection.execute(table.insert(), records)

    def _get_next_id(self, table: Table) -> int:
        """Return the next `id` for `table`. Unlike a sequence, this leaves no gaps and survives a copy."""
        return (self._connection.execute(select(func.max(table.c.id))).scalar() or 0) + 1

    def _read_blobs(
        self, key_column: Column[int], blob_column: Column[bytes], key: int | None = None
    ) -> list[bytes]:
        """Return the verified values of `blob_column` in `key_column` order, or only the one for `key`."""
        query = select(blob_column, blob_column.table.c.checksum).order_by(key_column)
        if key is not None:
            query = query.where(key_column == key)
        records = self._connection.execute(query).all()
        return [self._verify_checksum(content, checksum) for content, checksum in records]

    def _verify_checksum(self, content: bytes, checksum: int) -> bytes:
        """Return `content`, or raise if its CRC-32 differs from `checksum`."""
        if zlib.crc32(content) != checksum:
            raise StorageError(f"The study {self.location} {STUDY_DAMAGED_MESSAGE}.")
        return content


class FileStore(SqlStore):
    """A `Store` in the SQLite file at `path`, or in memory if that is None."""

    location: Path | None

    def __init__(self, connection: Connection, path: Path | None) -> None:
        self._connection = connection
        self.location = path

    @override
    def close(self) -> None:
        self._connection.close()

    @override
    @contextmanager
    def begin_transaction(self, *, write: bool = False) -> Iterator[None]:
        if self._connection.closed:
            raise StorageError(STUDY_CLOSED_MESSAGE)
        with translate_sqlite_errors(self.location), begin_sqlite_transaction(self._connection, write=write):
            yield


@contextmanager
def begin_sqlite_transaction(connection: Connection, *, write: bool) -> Iterator[None]:
    """Run the block in a transaction. With `write`, take the write lock before the block's first read."""
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        yield
        # Not `commit()`: if that fails, SQLAlchemy discards its transaction while SQLite's stays open.
        connection.exec_driver_sql("COMMIT")
    finally:
        connection.rollback()


@contextmanager
def translate_sqlite_errors(path: Path | None) -> Iterator[None]:
    """Convert a known SQLite error in the block to a `StorageError` about the study at `path`."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        driver_error = getattr(error, "orig", error)
        error_name = getattr(driver_error, "sqlite_errorname", "")
        for prefix, message in _MESSAGES_BY_ERROR_PREFIX.items():
            if error_name.startswith(prefix):
                raise StorageError(f"The study {path} {message}.") from error
        raise
