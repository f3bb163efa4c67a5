"""Create the tables for the settings, the table chunks and the event log, and a view of the labels."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Create the initial schema."""
    op.create_table(
        "settings",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("body", JSON, nullable=False),
    )
    op.create_table(
        "chunks",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("checksum", Integer().with_variant(BigInteger(), "postgresql"), nullable=False),
        Column("parquet", LargeBinary, nullable=False),
    )
    op.create_table(
        "events",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("time", Text, nullable=False),
        Column("author", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("row", Integer),
        Column("other", Integer),
        Column("target", Integer, ForeignKey("events.id")),
        Column("outcomes", JSON, nullable=False),
        Column("note", Text, nullable=False),
        Column("strategy", Text),
        Column("details", JSON, nullable=False),
    )
    op.create_table(
        "attachments",
        Column("event", Integer, ForeignKey("events.id"), primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "row_copies",
        Column("row", Integer, primary_key=True, autoincrement=False),
        Column("inputs", JSON, nullable=False),
        Column("known", JSON, nullable=False),
        Column("state", Text, nullable=False),
        Column("outcomes", JSON, nullable=False),
        Column("replicates", Integer, nullable=False),
    )
    if op.get_bind().dialect.name == "sqlite":
        _configure_sqlite()
    else:
        _configure_postgres()
    op.execute(
        "CREATE VIEW labels AS\n"
        "SELECT row, state, inputs, outcomes, replicates FROM row_copies\n"
        "WHERE state IN ('labelled', 'partial', 'infeasible')"
    )


def _configure_sqlite() -> None:
    """Set the application ID, and add the triggers that make the log append-only."""
    op.execute(f"PRAGMA application_id = {int.from_bytes(b'LBLR')}")
    for operation in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER events_never_{operation} BEFORE {operation.upper()} ON events\n"
            "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
        )


def _configure_postgres() -> None:
    """Add the trigger that makes the log append-only, and store blobs uncompressed."""
    op.execute(
        "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql\n"
        "AS $$ BEGIN RAISE 'the log is append-only'; END $$"
    )
    op.execute(
        "CREATE TRIGGER events_never_change BEFORE UPDATE OR DELETE OR TRUNCATE ON events\n"
        "EXECUTE FUNCTION refuse_change()"
    )
    # These blobs are already compressed, and are read in segments.
    op.execute("ALTER TABLE chunks ALTER parquet SET STORAGE EXTERNAL")
    op.execute("ALTER TABLE attachments ALTER content SET STORAGE EXTERNAL")
