"""A per-user file cache for studies that are stored on a server."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from labeler.storage.location import ServerAddress
from labeler.utils.temporary_files import create_temporary_file

# An entry that has been neither read nor written for this long is removed.
MAX_IDLE_SECONDS = 30 * 24 * 3600


class LocalCache:
    """The cache entries of the study at `address`. Every operation is best effort and ignores `OSError`."""

    def __init__(self, address: ServerAddress) -> None:
        from platformdirs import user_cache_path

        self._directory = user_cache_path("labeler", appauthor=False)
        self._namespace = str(address)

    def read(self, key: str) -> bytes | None:
        """Return the content stored under `key`, or None, and renew the entry's expiry."""
        path = self._get_path(key)
        with suppress(OSError):
            os.utime(path)
            return path.read_bytes()
        return None

    def write(self, key: str, content: bytes) -> None:
        """Store `content` under `key` atomically, readable only by the user, and remove expired entries."""
        path = self._get_path(key)
        with suppress(OSError):
            self._directory.mkdir(0o700, parents=True, exist_ok=True)
            self._directory.chmod(0o700)
            self._remove_expired_entries()
            with create_temporary_file(path, mode=0o600) as temporary_path:
                temporary_path.write_bytes(content)
                temporary_path.replace(path)

    def remove(self, key: str) -> None:
        """Remove the entry for `key`, if there is one."""
        with suppress(OSError):
            self._get_path(key).unlink()

    def _get_path(self, key: str) -> Path:
        return self._directory / hashlib.sha256(ascii((self._namespace, key)).encode()).hexdigest()

    def _remove_expired_entries(self) -> None:
        """Remove the entries of any study that have been idle for more than `MAX_IDLE_SECONDS`."""
        for path in self._directory.iterdir():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - MAX_IDLE_SECONDS:
                    path.unlink()
