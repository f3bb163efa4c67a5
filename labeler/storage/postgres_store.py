"""The PostgreSQL implementation of `Store`, in which each study is a schema."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Self, override

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.sql import SQL, Identifier
from sqlalchemy import Column, case, func, select

from labeler.errors import LabelerError, StorageError
from labeler.storage import postgres_roles, schema, sqlite_connection
from labeler.storage.cache import LocalCache
from labeler.storage.errors import create_study_exists_error, create_study_not_found_error
from labeler.storage.location import ServerAddress
from labeler.storage.postgres_connection import (
    LOCAL_SETTINGS_SQL,
    PERMISSION_DENIED_MESSAGE,
    STUDY_DELETED_MESSAGE,
    SYNCHRONOUS_COMMIT_SQL,
    ResponseTimeoutError,
    connect_postgres,
    is_connection_lost,
    translate_postgres_errors,
)
from labeler.storage.protocol import Store, UnacknowledgedCommitError
from labeler.storage.sql_store import STUDY_CLOSED_MESSAGE, SqlStore

MAX_UNCACHED_BLOB_BYTES = 2**16
"""A blob up to this size is fetched with its row, and bypasses the local cache."""
# A blob is sent as text of twice its size, and a protocol message is limited to 1 GB.
BLOB_SEGMENT_BYTES = 2**24
# The lock is granted in request order and does not block readers. The snapshot is taken after it.
_WRITE_LOCK_SQL = "LOCK alembic_version IN EXCLUSIVE MODE"
# The result changes when the study is replaced or migrated.
_IDENTITY_SQL = "SELECT tableoid, version_num FROM alembic_version"


class ServerStore(SqlStore):
    """A `Store` on a PostgreSQL server. It connects on demand, and so survives a restart of the server."""

    location: ServerAddress

    def __init__(self, address: ServerAddress) -> None:
        self.location = address
        self._cache = LocalCache(address)
        self._schema_name = f"labeler_{address.name}"
        self._driver: psycopg.Connection[Any]
        self._role: str | None = None
        """The role that each transaction switches to, if the login role does not inherit its privileges."""
        self._identity: tuple[int, str] | None = None
        """The result of `_IDENTITY_SQL` when the store was opened."""
        self._is_connected = False
        self._is_closed = False
        self._is_in_transaction = False

    @classmethod
    def has_study(cls, address: ServerAddress) -> bool:
        """Return whether the schema for `address` exists."""
        with closing(cls(address)) as store, store._open_transaction():
            return store._has_schema()

    @classmethod
    def create(cls, address: ServerAddress, populate: Callable[[Store], None]) -> Self:
        """Create the study at `address` and call `populate` on it, in one transaction."""
        from labeler.storage.migrations import run_migrations

        with cls(address)._close_on_error() as store, store._open_transaction():
            store._create_schema()
            run_migrations(store._connection)
            store._identity = store._execute(_IDENTITY_SQL)
            populate(store)
        return store

    @classmethod
    def open(cls, address: ServerAddress) -> Self:
        """Open the study at `address`, and migrate it if its schema is out of date."""
        with cls(address)._close_on_error() as store:
            with store._open_transaction():
                if not store._has_schema():
                    raise create_study_not_found_error(address)
                store._switch_to_owner_role_if_needed()
                if store._execute("SELECT to_regclass('alembic_version')") == (None,):
                    raise LabelerError(f"The schema of {address} holds no labeler study; name another study.")
                store._identity = store._execute(_IDENTITY_SQL)
            if not store._identity or store._identity[1] != schema.REVISION:
                store._migrate()
        return store

    @override
    def close(self) -> None:
        self._is_closed = True
        self._disconnect()

    @override
    @contextmanager
    def begin_transaction(self, *, write: bool = False) -> Iterator[None]:
        if self._is_closed:
            raise StorageError(STUDY_CLOSED_MESSAGE)
        if self._is_in_transaction:
            # A new study is populated inside the transaction that creates it.
            yield
            return
        with self._open_transaction(_IDENTITY_SQL, lock=write, write=write) as identity:
            if identity != self._identity:
                problem = STUDY_DELETED_MESSAGE
                if identity and identity[1] != schema.REVISION:
                    problem = "was upgraded by a newer labeler; upgrade yours too"
                raise StorageError(f"The study {self.location} {problem}.")
            yield

    @contextmanager
    def _close_on_error(self) -> Iterator[Self]:
        """Yield the store, and close it if the block raises."""
        try:
            yield self
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _open_transaction(self, query: str = "", *, lock: bool = False, write: bool = False) -> Iterator[Any]:
        """Run the block in a transaction, and yield the first row of `query`, which is sent with BEGIN.

        `lock` takes the write lock. With `write`, a connection that is lost during the commit raises
        `UnacknowledgedCommitError`.
        """
        statements = [
            "BEGIN ISOLATION LEVEL REPEATABLE READ",
            LOCAL_SETTINGS_SQL,
            "SET LOCAL search_path = {schema}",
            f"SET LOCAL lock_timeout = {round(sqlite_connection.LOCK_TIMEOUT_SECONDS * 1000)}",
        ]
        if self._role:
            statements.append("SET LOCAL ROLE {role}")
        if lock:
            statements.append(_WRITE_LOCK_SQL)
        statements += [SYNCHRONOUS_COMMIT_SQL, query]
        with translate_postgres_errors(self.location):
            try:
                first_row = self._execute_begin("; ".join(statements))
                self._is_in_transaction = True
                yield first_row
                self._commit(write)
            finally:
                self._is_in_transaction = False
                self._rollback_or_disconnect()

    def _execute_begin(self, statements: str) -> Any:
        """Execute the `statements` that begin a transaction, connecting or reconnecting if necessary."""
        if self._is_connected:
            try:
                return self._execute(statements)
            except psycopg.Error as error:
                # A connection that broke while it was idle had no transaction, so reconnecting is safe.
                if isinstance(error, ResponseTimeoutError) or not is_connection_lost(error):
                    raise
            self._disconnect()
        self._connection = connect_postgres(self.location)
        self._driver = self._connection.connection.dbapi_connection  # type: ignore[assignment]
        self._is_connected = True
        return self._execute(statements)

    def _commit(self, write: bool) -> None:
        """Commit the transaction. For a `write`, a lost connection raises `UnacknowledgedCommitError`."""
        # In a failed transaction, COMMIT would silently roll back.
        if self._driver.info.transaction_status != TransactionStatus.INTRANS:
            raise psycopg.OperationalError
        try:
            self._driver.commit()
        except psycopg.Error as error:
            if write and is_connection_lost(error):
                raise UnacknowledgedCommitError(
                    f"The connection to {self.location} was lost while saving; "
                    "send the same again, and it is saved just once."
                ) from None
            raise

    def _rollback_or_disconnect(self) -> None:
        """Roll back any open transaction, and disconnect unless that leaves the connection idle."""
        if self._is_connected:
            with suppress(psycopg.Error):
                self._driver.rollback()
            if self._driver.info.transaction_status != TransactionStatus.IDLE:
                self._disconnect()

    def _disconnect(self) -> None:
        if self._is_connected:
            self._is_connected = False
            self._connection.invalidate()
            self._connection.close()

    def _execute(self, statements: str, **names: str) -> Any:
        """Execute `statements`, and return the first row of the last result, or None.

        `{schema}`, `{role}` and the keys of `names` are replaced with quoted identifiers.
        """
        names |= {"schema": self._schema_name, "role": self._role or ""}
        identifiers = {key: Identifier(name) for key, name in names.items()}
        cursor = self._driver.execute(SQL(statements).format(**identifiers)).set_result(-1)
        return cursor.fetchone() if cursor.description else None

    def _has_schema(self) -> bool:
        query = "SELECT FROM pg_namespace WHERE nspname = %s"
        return self._driver.execute(query, [self._schema_name]).rowcount > 0

    def _switch_to_owner_role_if_needed(self) -> None:
        """Switch to the database's owner, now and in later transactions, if the login role lacks USAGE.

        Raise `StorageError` if the study's schema is still inaccessible afterwards.
        """
        if postgres_roles.can_use_schema(self._driver, self._schema_name):
            return
        owner = postgres_roles.get_database_owner(self._driver)
        postgres_roles.switch_role_if_permitted(self._driver, owner)
        if not postgres_roles.can_use_schema(self._driver, self._schema_name):
            raise StorageError(f"The study {self.location} {PERMISSION_DENIED_MESSAGE}.")
        self._role = owner.name

    def _create_schema(self) -> None:
        """Create the study's schema, for the database's owner if the login role may act for it."""
        if self._driver.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            raise LabelerError(
                f"The database of {self.location} cannot store Unicode text; "
                "make one with `createdb --encoding UTF8`."
            )
        # The schema belongs to the database's owner, so that all members of that role may use it.
        owner = postgres_roles.get_database_owner(self._driver)
        postgres_roles.switch_role_if_permitted(self._driver, owner)
        try:
            self._execute("CREATE SCHEMA {schema}")
        except psycopg.errors.DuplicateSchema, psycopg.errors.UniqueViolation:
            raise create_study_exists_error(self.location) from None
        postgres_roles.grant_schema_privileges(self._driver, self._schema_name, owner)
        if owner.can_set_role and not owner.is_inherited:
            self._role = owner.name

    def _migrate(self) -> None:
        """Back up and migrate the study under the write lock, as the schema's owner if possible."""
        from labeler.storage.migrations import migrate_database

        with self._open_transaction(lock=True):
            owner = postgres_roles.get_schema_owner(self._driver, self._schema_name)
            postgres_roles.switch_role_if_permitted(self._driver, owner)
            postgres_roles.grant_schema_privileges(self._driver, self._schema_name, owner)
            migrate_database(self._connection, self.location, self._create_backup_schema)
            self._identity = self._execute(_IDENTITY_SQL)

    def _create_backup_schema(self, revision: str) -> None:
        """Copy the study's tables to the schema `was<revision>_<name>`."""
        backup_schema = f"was{revision}_{self.location.name}"
        self._execute("CREATE SCHEMA IF NOT EXISTS {backup}", backup=backup_schema)
        tables = self._driver.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = %s", [self._schema_name]
        )
        for (table,) in tables.fetchall():
            self._execute(
                "DROP TABLE IF EXISTS {backup}.{table}; CREATE TABLE {backup}.{table} AS TABLE {table}",
                backup=backup_schema,
                table=table,
            )

    @override
    def _read_blobs(
        self, key_column: Column[int], blob_column: Column[bytes], key: int | None = None
    ) -> list[bytes]:
        blob_size = func.length(blob_column)
        small_blob = case((blob_size <= MAX_UNCACHED_BLOB_BYTES, blob_column))
        query = select(key_column, blob_column.table.c.checksum, blob_size, small_blob).order_by(key_column)
        if key is not None:
            query = query.where(key_column == key)
        blobs = []
        for row_key, checksum, size, content in self._connection.execute(query).all():
            if content is None:
                blobs.append(self._read_large_blob(key_column, blob_column, row_key, checksum, size))
            else:
                blobs.append(self._verify_checksum(content, checksum))
        return blobs

    def _read_large_blob(
        self, key_column: Column[int], blob_column: Column[bytes], key: int, checksum: int, size: int
    ) -> bytes:
        """Return the blob for `key` from the cache if `size` and `checksum` match, or from the server."""
        cache_key = f"{blob_column.table.name} {key}"
        content = self._cache.read(cache_key)
        if content is None or (len(content), zlib.crc32(content)) != (size, checksum):
            queries = (
                select(func.substr(blob_column, start, BLOB_SEGMENT_BYTES)).where(key_column == key)
                for start in range(1, size + 1, BLOB_SEGMENT_BYTES)
            )
            segments = (self._connection.execute(query).scalar_one() for query in queries)
            content = self._verify_checksum(b"".join(segments), checksum)
            self._cache.write(cache_key, content)
        return content
