"""Creating and opening SQLite study files, and rejecting files that are not studies."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection

from labeler.errors import LabelerError, StorageError
from labeler.storage import schema
from labeler.storage.errors import create_study_exists_error, create_study_not_found_error
from labeler.storage.protocol import Store
from labeler.storage.sql_store import (
    STUDY_DAMAGED_MESSAGE,
    FileStore,
    begin_sqlite_transaction,
    translate_sqlite_errors,
)
from labeler.storage.sqlite_connection import (
    build_sqlite_uri,
    connect_sqlite,
    create_temporary_database_file,
    disable_wal,
    remove_journal_files,
    validate_path_length,
)
from labeler.utils.option_names import format_command
from labeler.utils.resources import get_resource_directory

# SQLite's smallest page size, which divides all the others.
MIN_PAGE_BYTES = 512


def is_study_file(path: Path) -> bool:
    """Return whether `path` has the suffix `.db`, or is a SQLite file with an application ID."""
    return path.suffix.lower() == ".db" or (os.path.isfile(path) and bool(_read_application_id(path)))


def create_file_store(
    path: Path | None, populate: Callable[[Store], None], permissions_source: Path | None
) -> Store:
    """Atomically create a store at `path`, or in memory for None, with what `populate` writes to it."""
    if path is None:
        store = _initialize_store(None, None)
        populate(store)
        return store
    require_unused_path(path)
    with create_temporary_database_file(path, permissions_source) as temporary_path:
        with closing(_initialize_store(temporary_path, path)) as store:
            populate(store)
        require_unused_path(path)
        remove_journal_files(path)
        _publish_file(temporary_path, path)
    return open_file_store(path)


def require_unused_path(path: Path) -> None:
    """Raise if `path` is too long or exists. The error says what kind of file is there."""
    validate_path_length(path, path)
    if path.exists():
        _validate_header(path)
        raise create_study_exists_error(path)


def open_file_store(path: Path) -> Store:
    """Open the study at `path`. An old schema is migrated in place, or in memory if `path` is read-only."""
    _validate_header(path)
    with translate_sqlite_errors(path):
        connection = connect_sqlite(path)
        try:
            if _read_revision(connection, path) != schema.REVISION:
                from labeler.storage.migrations import create_upgraded_copy, migrate_file

                if os.access(path, os.W_OK) and os.access(path.absolute().parent, os.W_OK):
                    migrate_file(connection, path)
                else:
                    return FileStore(create_upgraded_copy(connection, path), path)
            if os.access(path, os.W_OK):
                disable_wal(connection)
        except BaseException:
            connection.close()
            raise
    return FileStore(connection, path)


def _initialize_store(path: Path | None, study_path: Path | None) -> Store:
    """Create the schema in the empty file at `path`, and return a store whose errors name `study_path`."""
    script = (get_resource_directory("db") / "schema.sql").read_text(encoding="utf-8")
    with translate_sqlite_errors(study_path):
        connection = connect_sqlite(path)
        connection.connection.cursor().executescript(f"BEGIN; {script} COMMIT;")
    return FileStore(connection, study_path)


def _publish_file(temporary_path: Path, path: Path) -> None:
    """Make the database at `temporary_path` appear at `path`, without replacing an existing file."""
    try:
        # Unlike a rename, a link cannot replace a study that another process has just made.
        os.link(temporary_path, path)
    except OSError:
        require_unused_path(path)
        # USB flash drives and some network file systems do not support hard links.
        temporary_path.rename(path)


def _read_application_id(path: Path) -> int | None:
    """Return the application ID of `path`, or None if it is not a SQLite file, without locking or writing.

    SQLite reads it, since closing any other handle would drop this process's locks on the file.
    """
    try:
        with closing(sqlite3.connect(build_sqlite_uri(path, "mode=ro&immutable=1"), uri=True)) as connection:
            # Reads the header even of a file that is truncated or in the middle of a commit.
            connection.execute("PRAGMA writable_schema = ON")
            return int(connection.execute("PRAGMA application_id").fetchone()[0])
    except sqlite3.DatabaseError:
        return None


def _validate_header(path: Path) -> None:
    """Raise unless `path` is a readable SQLite file with labeler's application ID."""
    if not os.path.isfile(path):
        raise create_study_not_found_error(path)
    validate_path_length(path, path)
    if not os.access(path, os.R_OK):
        raise StorageError(f"You may not read {path}; ask its owner for permission.")
    if not path.stat().st_size:
        raise LabelerError(
            f"The study file {path} is empty; restore it from a copy, or delete it to start anew."
        )
    application_id = _read_application_id(path)
    if not application_id and _is_truncated(path, MIN_PAGE_BYTES) and path.suffix == ".db":
        raise StorageError(f"{path} is not a labeler study, or it {STUDY_DAMAGED_MESSAGE}.")
    if application_id is None:
        raise LabelerError(
            f"{path} is not a labeler study; name the .labels.db file that {format_command('init')} made."
        )
    if application_id != schema.APPLICATION_ID:
        raise LabelerError(f"{path} is another program's database, not a labeler study; name another file.")


def _is_truncated(path: Path, page_size: int) -> bool:
    """Return whether the size of `path` is not a multiple of `page_size`.

    SQLite detects missing pages, but reads the missing end of the last page as zeros.
    """
    return path.stat().st_size % page_size != 0


def _read_revision(connection: Connection, path: Path) -> str:
    """Return the schema revision of the study at `path`. Raise if the file is truncated."""
    with begin_sqlite_transaction(connection, write=False):
        revision: str = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
        page_size = connection.exec_driver_sql("PRAGMA page_size").scalar_one()
        if _is_truncated(path, page_size):
            raise StorageError(f"The study {path} {STUDY_DAMAGED_MESSAGE}.")
    return revision
