"""The database tables of a study. A test checks them against the migrations and db/schema.sql."""

import re
from typing import override

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Dialect,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

# The latest Alembic revision in db/versions.
REVISION = "0003"
# Identifies a study in the header of a SQLite file.
APPLICATION_ID = int.from_bytes(b"LBLR")


class EscapedText(TypeDecorator[str]):
    """Text for PostgreSQL, which cannot store NUL: NUL is escaped as SUB and `0`, and SUB is doubled."""

    impl = Text
    cache_ok = True

    @override
    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if not value:
            return value
        return value.replace("\x1a", "\x1a\x1a").replace("\0", "\x1a0")

    @override
    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if not value:
            return value
        return re.sub("\x1a([\x1a0])", lambda match: match[1].replace("0", "\0"), value)


AnyText = Text().with_variant(EscapedText(), "postgresql")
Checksum = Integer().with_variant(BigInteger(), "postgresql")

metadata = MetaData()

settings = Table(
    "settings",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("body", JSON, nullable=False),
)

chunks = Table(
    "chunks",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("checksum", Checksum, nullable=False),
    Column("parquet", LargeBinary, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("time", Text, nullable=False),
    Column("author", AnyText, nullable=False),
    Column("kind", Text, nullable=False),
    Column("row", Integer),
    Column("other", Integer),
    Column("target", Integer, ForeignKey("events.id")),
    Column("outcomes", JSON, nullable=False),
    Column("note", AnyText, nullable=False),
    Column("strategy", AnyText),
    Column("details", JSON, nullable=False),
)

attachments = Table(
    "attachments",
    metadata,
    Column("event", Integer, ForeignKey("events.id"), primary_key=True),
    Column("content", LargeBinary, nullable=False),
    Column("checksum", Checksum, nullable=False, server_default="0"),
)

row_copies = Table(
    "row_copies",
    metadata,
    Column("row", Integer, primary_key=True, autoincrement=False),
    Column("inputs", JSON, nullable=False),
    Column("known", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("outcomes", JSON, nullable=False),
    Column("replicates", Integer, nullable=False),
    Column("written", JSON, nullable=False, server_default="{}"),
)
