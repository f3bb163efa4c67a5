"""The `Store` protocol, which is all that a study needs from a database, and the records that it uses."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol

from labeler.core.stored_fields import Key
from labeler.errors import StorageError
from labeler.storage.location import StudyLocation

StoredOutcomes = dict[str, float | str]
"""Outcomes by goal name. An ordinal category is stored as text, so that it survives a change of the scale."""
StoreContents = dict[str, list[dict[str, Any]]]
"""All rows of each database table, by table name."""
EVENT_COLUMNS = (
    "id",
    "time",
    "author",
    "kind",
    "row",
    "other",
    "target",
    "outcomes",
    "note",
    "strategy",
    "details",
)


@dataclass(slots=True)
class RowCopy:
    """A copy of a row that the log refers to, so that resuming and `sqlite3` need not decode the table."""

    row: Annotated[int, Key("row")]
    inputs: Annotated[dict[str, str | None], Key("inputs")]
    written: Annotated[dict[str, str | None], Key("written")]
    """By column name, the source table's text of each cell whose text differs from that in `inputs`."""
    known: Annotated[StoredOutcomes, Key("known")]
    state: Annotated[str, Key("state")] = "unlabelled"
    outcomes: Annotated[StoredOutcomes, Key("outcomes")] = field(default_factory=dict)
    replicates: Annotated[int, Key("replicates")] = 0


class UnacknowledgedCommitError(StorageError):
    """The connection was lost during a commit, which may or may not have succeeded."""


class Store(Protocol):
    """The persistent state of one study. Every method but `close` is called inside a transaction."""

    @property
    def location(self) -> StudyLocation | None:
        """The study's location, or None if it is in memory."""

    def close(self) -> None:
        """Close the connection. No transaction can be begun afterwards."""

    def begin_transaction(self, *, write: bool = False) -> AbstractContextManager[None]:
        """Return a context manager for an atomic transaction. With `write`, it excludes other writers."""

    def read_settings(self) -> dict[str, Any]:
        """Return the latest version of the settings."""

    def add_settings(self, body: dict[str, Any]) -> None:
        """Store `body` as the latest version of the settings."""

    def read_chunks(self) -> list[bytes]:
        """Return the chunks of the table's cells and text features, in order."""

    def add_chunks(self, chunks: Iterable[bytes], *, replace: bool = False) -> None:
        """Append `chunks` to the table, after deleting the existing ones if `replace` is set."""

    def read_events(self, after_id: int) -> list[dict[str, Any]]:
        """Return the events whose ID exceeds `after_id`, in order, each with the keys `EVENT_COLUMNS`."""

    def append_events(self, events: Sequence[dict[str, Any]]) -> None:
        """Append `events` to the log, and set the `id` and `time` of each."""

    def add_attachment(self, event_id: int, content: bytes) -> None:
        """Store `content` as the attachment of the event `event_id`."""

    def read_attachment(self, event_id: int) -> bytes | None:
        """Return the attachment of the event `event_id`, or None if it has none."""

    def read_row_copy(self, row: int) -> RowCopy | None:
        """Return the copy of `row`, or None if there is none."""

    def list_copied_rows(self) -> list[int]:
        """Return the numbers of the rows that have a copy."""

    def save_row_copies(self, copies: Sequence[RowCopy]) -> None:
        """Insert `copies`, replacing any existing copies of the same rows."""

    def read_contents(self) -> StoreContents:
        """Return everything in the store, for `add_contents` to copy."""

    def add_contents(self, contents: StoreContents) -> None:
        """Insert `contents` into this store, which must be empty."""
