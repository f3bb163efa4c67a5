"""Durable connections to SQLite files, and the handling of their paths and journals."""

import errno
import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Connection, NullPool, create_engine

from labeler.errors import StorageError
from labeler.storage.sql_store import serialize_json
from labeler.utils.temporary_files import create_temporary_file

LOCK_TIMEOUT_SECONDS = 15.0
# SQLite's buffer for a resolved path on Unix has to hold the journal's path too.
MAX_PATH_BYTES = 512 - len("-journal")


def build_sqlite_uri(path: Path, query: str) -> str:
    """Return the `file:` URI for `path` with the parameters in `query`.

    Slashes are escaped too, or SQLite would parse a UNC path's server as a host and reject it.
    """
    return f"file:{quote(os.fsencode(path.absolute()), safe='')}?{query}"


def connect_sqlite(path: Path | None) -> Connection:
    """Return a connection to the existing file at `path`, or to a new in-memory database for None."""

    def connect_driver() -> sqlite3.Connection:
        uri = build_sqlite_uri(path, "mode=rw") if path else ":memory:"
        # The driver's implicit transactions begin too late to serialize writers, so they are disabled.
        return sqlite3.connect(
            uri, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )

    connection = create_engine(
        "sqlite://", creator=connect_driver, poolclass=NullPool, json_serializer=serialize_json
    ).connect()
    try:
        # EXTRA is FULL plus a sync of the directory, without which a power loss can restore the journal
        # and undo the last commit.
        connection.exec_driver_sql("PRAGMA synchronous = EXTRA")
        # On macOS a plain sync leaves the data in the drive's cache.
        connection.exec_driver_sql("PRAGMA fullfsync = ON")
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")
        connection.commit()
    except BaseException:
        connection.close()
        raise
    return connection


def disable_wal(connection: Connection) -> None:
    """Leave WAL mode, which another program may have set: a copy of the file would lack the newest labels."""
    try:
        connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
    finally:
        connection.rollback()


def validate_path_length(path: Path, study_path: Path) -> None:
    """Raise if `path`, which is `study_path` or its temporary file, is too long for SQLite."""
    if sys.platform != "win32" and len(os.fsencode(os.path.realpath(path))) > MAX_PATH_BYTES:
        raise StorageError(
            f"The full path of {study_path} is too long, as SQLite allows {MAX_PATH_BYTES} bytes for a study "
            "and its temporary files; use a directory with a shorter path."
        )


def remove_journal_files(path: Path) -> None:
    """Remove the journals of a former database at `path`, which SQLite would apply to a new one."""
    for suffix in ("-journal", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


@contextmanager
def create_temporary_database_file(path: Path, permissions_source: Path | None = None) -> Iterator[Path]:
    """Yield a temporary file for building the database at `path`. An `OSError` becomes a `StorageError`."""
    try:
        with create_temporary_file(path, permissions_source=permissions_source) as temporary_path:
            validate_path_length(temporary_path, path)
            yield temporary_path
    except OSError as error:
        remedy = "use a directory that exists and that you can write to"
        if error.errno == errno.ENAMETOOLONG:
            remedy = "give the study a shorter name"
        raise StorageError(f"Cannot create {path} ({error.strerror}); {remedy}.") from error
