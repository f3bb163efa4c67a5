"""Migrating a study to the current schema. Only this module imports Alembic, which is slow to load."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from labeler.errors import LabelerError, StorageError
from labeler.storage.location import StudyLocation
from labeler.storage.sql_store import begin_sqlite_transaction
from labeler.storage.sqlite_connection import (
    build_sqlite_uri,
    connect_sqlite,
    create_temporary_database_file,
    remove_journal_files,
)
from labeler.utils.resources import get_resource_directory

# Alembic keeps the running migration in globals.
_ALEMBIC_LOCK = threading.Lock()


def run_migrations(connection: Connection) -> None:
    """Run the pending migrations on `connection`, inside the caller's transaction."""
    with _ALEMBIC_LOCK:
        command.upgrade(_build_config(connection), "head")


def migrate_database(
    connection: Connection, location: StudyLocation, create_backup: Callable[[str], None]
) -> None:
    """Call `create_backup` with the old revision and migrate, unless the schema is current.

    The caller must hold the write lock, since another process may be migrating too. A revision from a newer
    release is an error.
    """
    scripts = ScriptDirectory.from_config(_build_config(connection))
    revision = MigrationContext.configure(connection).get_current_revision() or ""
    if revision not in {script.revision for script in scripts.walk_revisions()}:
        raise LabelerError(
            f"The study {location} was written by a newer labeler; upgrade labeler to open it."
        )
    if revision != scripts.get_current_head():
        create_backup(revision)
        run_migrations(connection)


def migrate_file(connection: Connection, path: Path, *, backup: bool = True) -> None:
    """Migrate the SQLite file at `path` in one transaction, after backing it up if `backup` is set."""

    def create_backup(revision: str) -> None:
        if backup:
            _create_backup_file(path, revision)

    # With foreign keys on, a migration that rebuilds a table deletes the rows that refer to it.
    connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    with begin_sqlite_transaction(connection, write=True):
        migrate_database(connection, path, create_backup)
        if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise StorageError(f"Upgrading {path} would break it, so it is unchanged; use the older labeler.")
    connection.exec_driver_sql("PRAGMA foreign_keys = ON")


def create_upgraded_copy(connection: Connection, path: Path) -> Connection:
    """Close `connection` to the read-only file `path`, and return a migrated read-only copy in memory."""
    with connection:
        copy = connect_sqlite(None)
        source: Any = connection.connection.driver_connection
        source.backup(copy.connection.driver_connection)
    migrate_file(copy, path, backup=False)
    copy.exec_driver_sql("PRAGMA query_only = ON")
    return copy


def generate_schema_script() -> str:
    """Return the SQL for the migrated schema. It is saved as db/schema.sql, which initializes new files."""
    with connect_sqlite(None) as connection, begin_sqlite_transaction(connection, write=True):
        run_migrations(connection)
        execute = connection.exec_driver_sql
        application_id = execute("PRAGMA application_id").scalar()
        revision = execute("SELECT * FROM alembic_version").scalar()
        statements = [
            f"PRAGMA application_id = {application_id}",
            *execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid").scalars(),
            f"INSERT INTO alembic_version VALUES ('{revision}')",
        ]
    script = "-- Generated from the migrations by `make schema`.\n\n" + ";\n\n".join(statements) + ";"
    return "".join(line.rstrip() + "\n" for line in script.splitlines())


def _build_config(connection: Connection) -> Config:
    """Return the Alembic configuration that passes `connection` to db/env.py."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(get_resource_directory("db")).replace("%", "%%"))
    return config


def _create_backup_file(path: Path, revision: str) -> None:
    """Copy the database at `path` to `<name>.format-<revision>.backup` in the same directory."""
    backup_path = path.with_name(f"{path.name}.format-{revision}.backup")
    # SQLite makes the copy, since closing any other handle on the file would drop this process's lock.
    with create_temporary_database_file(backup_path, permissions_source=path) as temporary_path:
        with (
            closing(sqlite3.connect(build_sqlite_uri(path, "mode=ro"), uri=True)) as source,
            closing(sqlite3.connect(temporary_path)) as copy,
        ):
            source.backup(copy)
        remove_journal_files(backup_path)
        temporary_path.replace(backup_path)
