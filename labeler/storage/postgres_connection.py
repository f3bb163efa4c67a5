"""Connecting to PostgreSQL with timeouts on every wait, and translating its errors for users."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, override

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import make_conninfo
from psycopg.types.json import set_json_dumps
from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from labeler.errors import LabelerError, StorageError
from labeler.storage.location import ADDRESS_FORMAT, ServerAddress
from labeler.storage.sql_store import serialize_json

CONNECT_TIMEOUT_SECONDS = 5
RESPONSE_TIMEOUT_SECONDS = 20.0
"""This must exceed the lock timeout, since a healthy server also sends nothing while it waits for a lock."""
# Each side detects an unreachable peer within about 10 seconds, which releases the write lock.
_KEEPALIVE_OPTIONS = {"keepalives_idle": 4, "keepalives_interval": 2, "keepalives_count": 3}
# Behind a connection pooler, a setting that outlasts its transaction would reach other clients.
LOCAL_SETTINGS_SQL = "".join(
    f"SET LOCAL tcp_{name} = {value}; " for name, value in _KEEPALIVE_OPTIONS.items()
) + (
    "SET LOCAL tcp_user_timeout = '10s'; "
    # A suspended process must not block other writers indefinitely.
    "SET LOCAL idle_in_transaction_session_timeout = '10min'"
)
# This is a query, so it takes the transaction's snapshot.
SYNCHRONOUS_COMMIT_SQL = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)
_DEFAULT_OPTIONS: dict[str, Any] = _KEEPALIVE_OPTIONS | {
    "connect_timeout": CONNECT_TIMEOUT_SECONDS,
    "fallback_application_name": "labeler",
}
# psycopg applies these options itself, and does not look for them in a service file.
_PSYCOPG_OPTIONS = ("host", "hostaddr", "port", "target_session_attrs", "load_balance_hosts")
STUDY_DELETED_MESSAGE = "was deleted or replaced while open; quit and open it again"
PERMISSION_DENIED_MESSAGE = (
    "needs rights that your role lacks; ask to be made a member of the role that owns the database"
)
_MESSAGES_BY_SQLSTATE = {
    "55P03": "is locked by another program; try again, or have that program end its transaction",
    "42501": PERMISSION_DENIED_MESSAGE,
    "25006": "is on a read-only server; name the primary server, or work on a copy",
    "53100": "cannot grow because the server's disk is full; free some space and try again",
    "42P01": STUDY_DELETED_MESSAGE,
}


class ResponseTimeoutError(psycopg.OperationalError):
    """The server sent nothing for `RESPONSE_TIMEOUT_SECONDS`."""


class _TimeoutConnection(psycopg.Connection[Any]):
    """A connection with a response timeout. TCP has none for a frozen peer that acknowledges packets."""

    @override
    def wait[Result](self, gen: PQGen[Result], *arguments: Any, **keywords: Any) -> Result:
        try:
            return super().wait(_with_response_timeout(gen), *arguments, **keywords)
        except ResponseTimeoutError:
            self.pgconn.finish()
            raise


def _with_response_timeout[Result](steps: PQGen[Result]) -> PQGen[Result]:
    """Run psycopg's generator `steps`, and raise `ResponseTimeoutError` if the server stays silent."""
    try:
        wait_state = next(steps)
        last_response_time = time.monotonic()
        while True:
            ready_state = yield wait_state
            if not ready_state and time.monotonic() - last_response_time > RESPONSE_TIMEOUT_SECONDS:
                raise ResponseTimeoutError
            wait_state = steps.send(ready_state)
            if ready_state:
                last_response_time = time.monotonic()
    except StopIteration as stop:
        result: Result = stop.value
        return result


def connect_postgres(address: ServerAddress) -> Connection:
    """Return a connection to `address` in autocommit mode. A transaction must be begun in SQL."""
    driver_connection = _connect_or_return_error(address)
    if isinstance(driver_connection, LabelerError):
        raise driver_connection
    try:
        set_json_dumps(serialize_json, driver_connection)
        return create_engine(
            "postgresql+psycopg://",
            creator=lambda: driver_connection,
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            pool_reset_on_return=None,
            use_native_hstore=False,
        ).connect()
    except BaseException:
        driver_connection.close()
        raise


def _connect_or_return_error(address: ServerAddress) -> _TimeoutConnection | LabelerError:
    """Return a driver connection to `address`, or the error for the caller to raise.

    An error raised here would refer to psycopg's stack frames, which hold the password.
    """
    try:
        return _TimeoutConnection.connect(
            autocommit=True,
            # A pooler may run each transaction on another server connection, which lacks the statement.
            prepare_threshold=None,
            conninfo=make_conninfo(
                **_DEFAULT_OPTIONS
                | _resolve_user_libpq_options(address)
                | address.parameters
                | address.secrets
                | {"client_encoding": "utf8"}
            ),
        )
    except psycopg.ProgrammingError:
        return LabelerError(
            f"The address has an option that PostgreSQL cannot use; write it as {ADDRESS_FORMAT}."
        )
    except psycopg.Error as error:
        if re.search("(password|SASL) authentication failed|no password supplied", str(error)):
            return StorageError(
                f"The password for {address} is wrong or missing; put the right one in "
                "~/.pgpass or PGPASSWORD."
            )
        return StorageError(
            f"Cannot connect to {address} ({_extract_reason(error)}); "
            "check the address and that the server is running, and try again."
        )


def _resolve_user_libpq_options(address: ServerAddress) -> dict[str, str]:
    """Return the user's values of the options that we or psycopg would otherwise override.

    libpq takes them from the address, the service file and the environment, but only when a connection
    starts. An invalid `sslmode` ends that connection before it opens a socket.
    """
    conninfo = make_conninfo(**address.parameters | {"sslmode": "invalid"})
    probe = psycopg.pq.PGconn.connect_start(conninfo.encode())
    try:
        values = {option.keyword.decode(): option.val for option in probe.info}
    finally:
        probe.finish()
    return {
        key: value.decode() for key in (*_DEFAULT_OPTIONS, *_PSYCOPG_OPTIONS) if (value := values.get(key))
    }


@contextmanager
def translate_postgres_errors(address: ServerAddress) -> Iterator[None]:
    """Convert a database error in the block to a `StorageError` about the study at `address`."""
    try:
        yield
    except (DBAPIError, psycopg.Error) as error:
        cause: Any = error.orig if isinstance(error, DBAPIError) else error
        raise StorageError(_describe_error(address, cause)) from None


def _describe_error(address: ServerAddress, error: psycopg.Error) -> str:
    """Return the user's message for `error`, with a remedy."""
    if error.sqlstate in _MESSAGES_BY_SQLSTATE:
        return f"The study {address} {_MESSAGES_BY_SQLSTATE[error.sqlstate]}."
    if is_connection_lost(error):
        return f"The connection to {address} was lost; check the network and the server, and try again."
    return f"The server refused work on {address} ({_extract_reason(error)}); fix that and try again."


def is_connection_lost(error: psycopg.Error) -> bool:
    """Return whether `error` means that the connection is broken, not that a statement failed."""
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
    # PgBouncer reports a lost server in SQLSTATE class 08, and sends no nonlocalized severity.
    return error.sqlstate.startswith("08") or error.diag.severity_nonlocalized in ("FATAL", "PANIC")


def _extract_reason(error: psycopg.Error) -> str:
    """Return the first line of `error`, without libpq's prefix."""
    first_line = str(error).partition("\n")[0]
    return re.sub(r".*(failed|FATAL): +", "", first_line).strip(". ")
