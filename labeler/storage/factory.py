"""Creating and opening the `Store` for a location. psycopg is imported only for a server address."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from labeler.storage import sqlite_files
from labeler.storage.errors import create_study_exists_error
from labeler.storage.location import ServerAddress, StudyLocation
from labeler.storage.protocol import Store

if TYPE_CHECKING:
    from labeler.storage.postgres_store import ServerStore


def is_study_location(location: StudyLocation) -> bool:
    """Return whether `location` names a study rather than a table. The study itself is not validated."""
    return isinstance(location, ServerAddress) or sqlite_files.is_study_file(location)


def has_study(location: StudyLocation) -> bool:
    """Return whether the file or the server schema at `location` exists."""
    if isinstance(location, ServerAddress):
        return _load_server_store_class().has_study(location)
    return location.exists()


def require_unused_location(location: StudyLocation) -> None:
    """Raise if a study cannot be created at `location` because something exists there."""
    if not isinstance(location, ServerAddress):
        sqlite_files.require_unused_path(location)
    elif has_study(location):
        raise create_study_exists_error(location)


def create_store(
    location: StudyLocation | None,
    populate: Callable[[Store], None],
    source_location: StudyLocation | None = None,
) -> Store:
    """Atomically create a store at `location`, or in memory for None, with what `populate` writes to it.

    If `location` and `source_location` are both files, the new file gets the permissions of the source.
    """
    if isinstance(location, ServerAddress):
        return _load_server_store_class().create(location, populate)
    permissions_source = None if isinstance(source_location, ServerAddress) else source_location
    return sqlite_files.create_file_store(location, populate, permissions_source)


def open_store(location: StudyLocation) -> Store:
    """Open the store at `location`, and migrate it if its schema is out of date."""
    if isinstance(location, ServerAddress):
        return _load_server_store_class().open(location)
    return sqlite_files.open_file_store(location)


def _load_server_store_class() -> type[ServerStore]:
    """Import and return `ServerStore`, whose module imports psycopg."""
    from labeler.storage.postgres_store import ServerStore

    return ServerStore
