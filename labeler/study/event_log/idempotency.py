"""Idempotent writes: a request that is retried after an unacknowledged commit is stored only once."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pprint import pformat

from labeler.core.stored_fields import get_stored_values
from labeler.storage import LocalCache, UnacknowledgedCommitError
from labeler.storage.location import ServerAddress
from labeler.study.event_log.events import Event, EventUndone, RowEvent
from labeler.study.event_log.log import EventLog
from labeler.study.event_log.serialization import encode_event

# After this time, the same values for the same row are more likely a true replicate than a retry.
MAX_RETRY_AGE_SECONDS = 24 * 3600


class UnacknowledgedWrites:
    """The requests whose commits may have succeeded, each with the event that it would have stored.

    The records are also written to the local cache, because a repeated command runs in a new process.
    """

    def __init__(self, address: ServerAddress) -> None:
        self._cache = LocalCache(address)
        self._unacknowledged_records: dict[str, bytes] = {}
        """By request key, the JSON array `[event id, event digest, timestamp]`."""
        self._transaction_events: dict[str, Event] = {}
        """By request key, the events of the current transaction."""

    def write_once(self, request: tuple[object, ...], write: Callable[[], Event], log: EventLog) -> Event:
        """Return the event that an unacknowledged `request` stored in `log`, or else the result of `write`.

        The caller must hold the write lock, which guarantees that the unacknowledged transaction has ended.
        """
        key_parts = tuple(_EventCacheKey(part) if isinstance(part, Event) else part for part in request)
        # Unlike `repr`, `pformat` sorts the keys of a dictionary.
        key = pformat(key_parts, width=10**9)
        event = self._find_committed_event(key, log) or write()
        self._transaction_events[key] = event
        return event

    @contextmanager
    def track_commit(self) -> Iterator[None]:
        """Wrap a write transaction, and record its requests if the commit is not acknowledged."""
        self._transaction_events.clear()
        try:
            yield
        except UnacknowledgedCommitError:
            for key, event in self._transaction_events.items():
                record = json.dumps([event.id, _hash_event(event), time.time()]).encode()
                self._unacknowledged_records[key] = record
                self._cache.write(key, record)
            raise
        for key in self._transaction_events:
            self._unacknowledged_records.pop(key, None)
            self._cache.remove(key)

    def _find_committed_event(self, key: str, log: EventLog) -> Event | None:
        """Return the event that the request `key` left in `log`, unless it is expired or superseded."""
        record = self._unacknowledged_records.get(key) or self._cache.read(key)
        if not record:
            return None
        event_id, digest, timestamp = json.loads(record)
        event = log.events.get(event_id)
        if event is None or _hash_event(event) != digest:
            return None
        if time.time() - timestamp > MAX_RETRY_AGE_SECONDS or _is_superseded(event, log):
            return None
        return event


class _EventCacheKey:
    """An event in a cache key. Its repr uses the tag and the stored keys, not class and field names."""

    def __init__(self, event: Event) -> None:
        self._event = event

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in get_stored_values(self._event).items())
        return f"{self._event.tag}({arguments})"


def _hash_event(event: Event) -> str:
    """Return the SHA-256 hex digest of the stored form of `event`."""
    return hashlib.sha256(json.dumps(encode_event(event), sort_keys=True).encode()).hexdigest()


def _is_superseded(event: Event, log: EventLog) -> bool:
    """Return whether a later event in `log` supersedes `event`, so that the same request is not a retry.

    An undo is superseded by any later undoable row event of its author. Any other event is superseded by
    its undo, or by a later undoable event of its author on the same subject.
    """
    later_actions = [
        later_event
        for later_event in log.get_events_after(event.id)
        if later_event.author == event.author
        and isinstance(later_event, RowEvent)
        and later_event.is_undoable
    ]
    if isinstance(event, EventUndone):
        return bool(later_actions)
    if event.id in log.undo_ids_by_target:
        return True
    return isinstance(event, RowEvent) and any(action.subject == event.subject for action in later_actions)
