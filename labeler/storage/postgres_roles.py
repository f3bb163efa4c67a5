"""Using the privileges of the PostgreSQL role that owns a database or a schema."""

from typing import Any, NamedTuple

from psycopg import Connection
from psycopg.sql import SQL, Identifier

# From PostgreSQL 16 on, a member of a role need not have the right to SET ROLE.
_MIN_SET_OPTION_VERSION = 160000


class DatabaseRole(NamedTuple):
    """A role, and the login role's relation to it."""

    name: str
    can_set_role: bool
    """Whether the login role may switch to it."""
    is_inherited: bool
    """Whether the login role has its privileges without switching."""


def get_database_owner(connection: Connection[Any]) -> DatabaseRole:
    """Return the role that owns the current database."""
    return _get_role(connection, "SELECT datdba FROM pg_database WHERE datname = current_database()")


def get_schema_owner(connection: Connection[Any], schema: str) -> DatabaseRole:
    """Return the role that owns `schema`."""
    return _get_role(connection, "SELECT nspowner FROM pg_namespace WHERE nspname = %s", schema)


def can_use_schema(connection: Connection[Any], schema: str) -> bool:
    """Return whether the current role has the USAGE privilege on `schema`."""
    return connection.execute("SELECT has_schema_privilege(%s, 'USAGE')", [schema]).fetchone() == (True,)


def switch_role_if_permitted(connection: Connection[Any], role: DatabaseRole) -> None:
    """Switch to `role` until the transaction ends, if the login role may."""
    if role.can_set_role:
        connection.execute(SQL("SET LOCAL ROLE {}").format(Identifier(role.name)))


def grant_schema_privileges(connection: Connection[Any], schema: str, role: DatabaseRole) -> None:
    """Grant `role` `schema` and its future tables, if the login role inherits `role` but cannot set it."""
    if role.is_inherited and not role.can_set_role:
        statements = SQL(
            "GRANT ALL ON SCHEMA {schema} TO {role}; "
            "ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT ALL ON TABLES TO {role}"
        )
        connection.execute(statements.format(schema=Identifier(schema), role=Identifier(role.name)))


def _get_role(connection: Connection[Any], oid_query: str, *parameters: str) -> DatabaseRole:
    """Return the role whose OID `oid_query` selects, given its `parameters`."""
    set_privilege = "SET" if connection.info.server_version >= _MIN_SET_OPTION_VERSION else "MEMBER"
    query = (
        "SELECT rolname::text, pg_has_role(session_user, oid, %s), pg_has_role(session_user, oid, 'USAGE') "
        f"FROM pg_roles WHERE oid = ({oid_query})"
    )
    (row,) = connection.execute(query, [set_privilege, *parameters]).fetchall()
    return DatabaseRole(*row)
