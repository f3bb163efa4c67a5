"""An open study: its transactions, and an in-memory copy of the store that they keep synchronized."""

import getpass
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from labeler.core.strategies import BUILT_IN_STRATEGIES, list_registered_strategies, resolve_strategy
from labeler.core.strategies.strategy import Strategy
from labeler.errors import LabelerError, StrategyError
from labeler.storage import RowCopy, Store, StoreContents, StoredOutcomes
from labeler.storage.location import ServerAddress
from labeler.study.event_log.events import (
    Event,
    EventUndone,
    QuestionAsked,
    RowCreated,
    RowEvent,
    SettingsChanged,
)
from labeler.study.event_log.idempotency import UnacknowledgedWrites
from labeler.study.event_log.log import EventLog
from labeler.study.event_log.serialization import decode_event, encode_event
from labeler.study.event_log.state import StudyState, replay_log
from labeler.study.settings import Settings
from labeler.utils.formatting import to_printable
from labeler.utils.option_names import format_command, select_by_interface

if TYPE_CHECKING:
    from labeler.study.candidates.stored_table import StoredTable


def get_login_name() -> str:
    """Return the operating system's name for the current user, or "someone" if there is none."""
    try:
        return getpass.getuser()
    except KeyError, OSError:
        # A container's user may have no name.
        return "someone"


def _validate_encoding(event: Event) -> None:
    """Raise `LabelerError` if the author or the note of `event` cannot be encoded as UTF-8.

    Input from a terminal with another encoding contains lone surrogates, which no database stores.
    """
    for field_name, text in (("author's name", event.author + event.via), ("note", event.note)):
        try:
            text.encode()
        except UnicodeEncodeError:
            raise LabelerError(
                f"The {field_name} {to_printable(text)!r} is not valid UTF-8; type it again, in a terminal "
                "that is set to UTF-8."
            ) from None


class Session:
    """A connection to a study's store, with the log, settings, state and table that were read from it.

    Other processes write to the same store, so every use starts with `begin_read` or `begin_write`.
    """

    settings: Settings
    state: StudyState

    def __init__(self, store: Store, table: StoredTable | None = None) -> None:
        self.store = store
        self.redirected_questions: dict[int, QuestionAsked] = {}
        """During one write transaction: by the row that was actually run, the question that it answers."""
        self._lock = threading.RLock()
        self._strategies: dict[str, Strategy] = {}
        self._in_transaction = False
        self._has_appended_events = False
        """Whether the latest write transaction appended events, so that a rollback invalidates the caches."""
        self._unacknowledged_writes = (
            UnacknowledgedWrites(store.location) if isinstance(store.location, ServerAddress) else None
        )
        self._reset_caches()
        self._table = table

    def _reset_caches(self) -> None:
        """Discard everything that was read from the store, so that the next transaction reloads it."""
        self.log = EventLog()
        self.author_views: dict[str, object] = {}
        """By author, the `AuthorView` of the current log."""
        self._is_loaded = False
        self._table = None
        self._row_copies: dict[int, RowCopy] = {}

    def close(self) -> None:
        """Close the store, after any use in another thread has ended."""
        with self._lock:
            self.store.close()

    @contextmanager
    def begin_read(self) -> Iterator[None]:
        """Synchronize with the store, and hold the session's lock for the `with` block.

        The store's transaction ends before the block starts, so a slow reader never blocks a writer.
        """
        with self._lock:
            if not self._in_transaction:
                with self._ensure_transaction():
                    self._sync_with_store()
            yield

    @contextmanager
    def begin_write(self, *, with_table: bool = False) -> Iterator[None]:
        """Run the `with` block in an atomic, durable write transaction. A nested call joins the outer one.

        `with_table` loads the table before the store is locked, so that other writers do not wait for it.
        """
        with self._lock:
            if self._in_transaction:
                yield
                return
            if with_table:
                self.table.candidates.space  # noqa: B018
            self._has_appended_events = False
            self.redirected_questions = {}
            try:
                with (
                    self._unacknowledged_writes.track_commit()
                    if self._unacknowledged_writes
                    else nullcontext(),
                    self._ensure_transaction(write=True),
                ):
                    self._sync_with_store()
                    self._store_recomputed_text_chunks()
                    yield
            except BaseException:
                if self._has_appended_events:
                    self._reset_caches()
                raise

    def _store_recomputed_text_chunks(self) -> None:
        """Store text features that had to be recomputed, so that the next open can load them."""
        if self._table is not None and self._table.has_stale_text_chunks:
            self.store.add_chunks(self._table.to_chunks(), replace=True)
            self._table.has_stale_text_chunks = False

    def write_once(self, request: tuple[object, ...], write: Callable[[], Event]) -> Event:
        """Call `write` and return its event, unless `request` was already committed without acknowledgement.

        In that case, return the event that was committed.
        """
        if self._unacknowledged_writes:
            return self._unacknowledged_writes.write_once(request, write, self.log)
        return write()

    def read_contents(self) -> StoreContents:
        """Return the complete contents of the store, read in one transaction."""
        with self._lock, self._ensure_transaction():
            return self.store.read_contents()

    @contextmanager
    def _ensure_transaction(self, *, write: bool = False) -> Iterator[None]:
        """Run the `with` block in the current store transaction, or in a new one if none is open."""
        if self._in_transaction:
            yield
            return
        with self.store.begin_transaction(write=write):
            self._in_transaction = True
            try:
                yield
            finally:
                self._in_transaction = False

    def _sync_with_store(self) -> None:
        """Read the events that are not in the log yet, and update the settings and the state."""
        event_records = self.store.read_events(after_id=self.log.last_event_id)
        events = [decode_event(record) for record in event_records]
        has_settings_change = any(isinstance(event, SettingsChanged) for event in events)
        if self._is_loaded and not any(_needs_reload(event) for event in events):
            if has_settings_change:
                self._update_metadata(Settings.from_stored(self.store.read_settings()))
            self._apply_events(events)
            return
        # Read before extending the log. Otherwise an error here would leave events that are never applied.
        settings = Settings.from_stored(self.store.read_settings())
        self.log.extend(events)
        is_table_outdated = self._is_loaded or has_settings_change
        self._reload_state(settings, None if is_table_outdated else self._table)

    def _reload_state(self, settings: Settings, table: StoredTable | None) -> None:
        """Adopt `settings` and `table`, and replay the log. A `table` of None is loaded on demand."""
        self.settings = settings
        self._table = table
        self._is_loaded = True
        self.state = replay_log(self.log, settings.goals)
        self._row_copies.clear()
        self.author_views.clear()
        self._include_created_rows()

    def _update_metadata(self, settings: Settings) -> None:
        """Adopt `settings` after a metadata-only change, without reloading the state or the table."""
        self.settings = settings
        self.state.goals = settings.goals
        self.author_views.clear()
        if self._table is not None:
            self._table.update_metadata(settings)

    def _apply_events(self, events: list[Event]) -> None:
        """Add the stored `events` to the log and the state. An undo among them replays the whole log."""
        if events:
            self.author_views.clear()
        self.log.extend(events)
        if any(isinstance(event, EventUndone) for event in events):
            self.state = replay_log(self.log, self.settings.goals)
        else:
            for event in events:
                self.state.apply(event)
        self._include_created_rows()

    def _include_created_rows(self) -> None:
        """Add the log's created rows, which stored settings and chunks lack, to `settings` and `table`."""
        row_creations = self.log.row_creations
        if not row_creations:
            return
        missing_count = row_creations[-1].row - self.settings.row_count
        if missing_count > 0:
            self.settings = replace(
                self.settings,
                row_count=self.settings.row_count + missing_count,
                candidate_count=self.settings.candidate_count + missing_count,
            )
        if self._table is not None:
            self._table = self._table.with_created_rows(row_creations, self.settings)

    @property
    def table(self) -> StoredTable:
        """The candidate table. It is loaded on first use, because deserializing a large table is slow."""
        if self._table is None:
            from labeler.study.candidates.stored_table import StoredTable

            with self._ensure_transaction():
                # The chunks and the settings must come from the same transaction.
                self._sync_with_store()
                chunks = self.store.read_chunks()
            table = StoredTable.from_chunks(chunks, self.settings)
            self._table = table.with_created_rows(self.log.row_creations, self.settings)
        return self._table

    @property
    def strategy(self) -> Strategy:
        """The strategy that the plan names. Raise `StrategyError` if it is not installed."""
        name = self.settings.plan.strategy
        is_available = (
            name in self._strategies or name in BUILT_IN_STRATEGIES or name in list_registered_strategies()
        )
        if not is_available:
            remedy = select_by_interface(
                "choose another with `labeler set STUDY --strategy guided`",
                "pass it as Study.open(path, strategy=...), or choose another with set(strategy='guided')",
            )
            raise StrategyError(f"This study's strategy {name!r} is not installed; install it, or {remedy}.")
        return self.register_strategy(name)

    def register_strategy(self, strategy: str | Strategy) -> Strategy:
        """Return the instance for `strategy`, and register that instance by name for this session."""
        instance = resolve_strategy(strategy, self._strategies)
        self._strategies[instance.name] = instance
        return instance

    def record_events(self, *events: Event) -> None:
        """Store `events`, apply them to the state, and update the stored copies of their rows."""
        if not events:
            return
        self._store_events(events)
        self._apply_events(list(events))
        if isinstance(events[-1], RowCreated):
            # The question or answer that follows saves the row's copy.
            return
        rows = {row for event in events if isinstance(event, RowEvent) for row in event.subject if row}
        self._save_row_copies(sorted(rows))

    def _store_events(self, events: Sequence[Event]) -> None:
        """Append `events` to the store, and set the `id` and `time` that it assigns to each."""
        for event in events:
            _validate_encoding(event)
        self._has_appended_events = True
        event_records = [encode_event(event) for event in events]
        self.store.append_events(event_records)
        for event, record in zip(events, event_records, strict=True):
            event.id = record["id"]
            event.time = record["time"]

    def record_settings_change(
        self, settings: Settings, table: StoredTable | None, event: SettingsChanged | EventUndone
    ) -> None:
        """Store `event` and the new `settings`, and adopt `table`, which is None if only metadata changed."""
        self._store_events([event])
        if table is None:
            self._apply_events([event])
            self.store.add_settings(settings.to_stored())
            self._update_metadata(settings)
        else:
            # The reload applies the event under the new goals, which the event may need.
            self.log.extend([event])
            self.store.add_settings(settings.to_stored())
            self._reload_state(settings, table)
            self._save_row_copies(self.store.list_copied_rows())

    def read_attachment(self, event: Event) -> bytes | None:
        """Return the binary attachment of `event`, or None if it has none."""
        with self._ensure_transaction():
            return self.store.read_attachment(event.id)

    def resolve_row(self, row: int) -> int:
        """Validate `row`, and return its canonical number: the first of the rows that it was merged with.

        This may load a large table, so call it before locking the store.
        """
        if isinstance(row, bool) or not hasattr(row, "__index__"):
            raise LabelerError(f"{row!r} is not a row; give the row's number.")
        with self.begin_read():
            row_count = self.settings.row_count
            if not 1 <= row <= row_count:
                if row_count:
                    remedy = f"the rows are 1 to {row_count:,}"
                else:
                    remedy = f"{format_command('ask')} makes the first"
                raise LabelerError(f"There is no row {row}; {remedy}.")
            return self.get_row_copy(int(row)).row

    def get_row_copy(self, row: int) -> RowCopy:
        """Return the copy of `row`. The table is loaded only if the store has no copy either."""
        if row not in self._row_copies:
            stored_copy = None
            if self._table is None:
                with self._ensure_transaction():
                    stored_copy = self.store.read_row_copy(row)
            self._row_copies[row] = stored_copy or self.table.build_row_copies([row])[0]
        return self._row_copies[row]

    def get_known_outcomes(self, row: int) -> StoredOutcomes:
        """Return the outcomes of `row` that are known in advance, with later corrections applied."""
        return self.state.get_known_outcomes(row, self.get_row_copy(row).known)

    def _save_row_copies(self, rows: Sequence[int]) -> None:
        """Store copies of `rows` with their current state, outcomes and replicate count."""
        uncached_rows = [row for row in rows if row not in self._row_copies]
        if uncached_rows and self._table is not None:
            new_copies = self._table.build_row_copies(uncached_rows)
            self._row_copies.update(zip(uncached_rows, new_copies, strict=True))
        row_copies = [self.get_row_copy(row) for row in rows]
        for row_copy in row_copies:
            aggregate = self.state.get_aggregate(row_copy.row)
            row_copy.state = self.state.get_row_state(row_copy.row)
            row_copy.outcomes = aggregate.outcomes
            row_copy.replicates = aggregate.replicate_count
        self.store.save_row_copies(row_copies)


def _needs_reload(event: Event) -> bool:
    """Return whether `event` changes the settings in a way that invalidates the state and the table."""
    if isinstance(event, SettingsChanged):
        return not event.metadata_only
    return isinstance(event, EventUndone) and event.changes_settings
