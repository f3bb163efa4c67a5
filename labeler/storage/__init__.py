"""Persistence of a study in a SQLite file or on a PostgreSQL server.

This is the only package that uses SQLAlchemy, and it returns plain records. Within `labeler` it imports only
`core`, `utils`, `errors` and `redaction`.
"""

from labeler.storage.cache import LocalCache
from labeler.storage.factory import (
    create_store,
    has_study,
    is_study_location,
    open_store,
    require_unused_location,
)
from labeler.storage.protocol import (
    EVENT_COLUMNS,
    RowCopy,
    Store,
    StoreContents,
    StoredOutcomes,
    UnacknowledgedCommitError,
)

__all__ = [
    "EVENT_COLUMNS",
    "LocalCache",
    "RowCopy",
    "Store",
    "StoreContents",
    "StoredOutcomes",
    "UnacknowledgedCommitError",
    "create_store",
    "has_study",
    "is_study_location",
    "open_store",
    "require_unused_location",
]
