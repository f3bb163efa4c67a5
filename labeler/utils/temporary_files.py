"""Temporary files that become a study or an output file by an atomic rename or link."""

import os
import re
import secrets
import socket
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# A temporary file from another machine or an earlier release is abandoned after this long without a write.
MAX_IDLE_SECONDS = 3600
# The name identifies the writing process. A lock would interfere with SQLite's locks on the same file.
_TEMPORARY_NAME = re.compile(
    r"\.(?:(?P<machine_id>[0-9a-f]{8})-(?P<pid>[0-9]{1,9})-)?[0-9a-f]{8}\.labeler-draft(?:-journal|-wal|-shm)?"
)
_OWNER_READ_WRITE = stat.S_IRUSR | stat.S_IWUSR


@contextmanager
def create_temporary_file(
    path: Path, *, mode: int = 0o666, permissions_source: Path | None = None
) -> Iterator[Path]:
    """Yield an empty file in the directory of `path`, and remove it afterwards.

    It has the permissions of `permissions_source`, or else `mode` less the umask.
    """
    _remove_abandoned_files(path.parent)
    name = f".{_get_machine_id()}-{os.getpid()}-{secrets.token_hex(4)}.labeler-draft"
    temporary_path = path.with_name(name)
    temporary_path.touch(_OWNER_READ_WRITE if permissions_source else mode, exist_ok=False)
    try:
        if permissions_source:
            _copy_permissions(permissions_source, temporary_path)
        yield temporary_path
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the mode and group of `source`.

    `destination` keeps its mode if `source` has been deleted, or if the file system has no modes.
    """
    with suppress(OSError):
        source_status = source.stat()
        # A read-only study is continued in a copy, so the copy's owner must be able to write to it.
        mode = stat.S_IMODE(source_status.st_mode) | _OWNER_READ_WRITE
        if destination.stat().st_gid != source_status.st_gid:
            try:
                os.chown(destination, -1, source_status.st_gid)
            except OSError:
                # `destination` keeps another group, which gets only the permissions of all other users.
                mode = (mode & ~stat.S_IRWXG) | ((mode & stat.S_IRWXO) << 3)
        destination.chmod(mode)


def _remove_abandoned_files(directory: Path) -> None:
    for path in directory.glob(".*.labeler-draft*"):
        with suppress(OSError):
            if _is_abandoned(path):
                path.unlink()


def _is_abandoned(path: Path) -> bool:
    """Return whether `path` is a temporary file whose writer has exited.

    A file without this machine's ID counts as abandoned after `MAX_IDLE_SECONDS` without a write.
    """
    match = _TEMPORARY_NAME.fullmatch(path.name)
    if not match:
        return False
    if match["machine_id"] == _get_machine_id():
        return not _is_running(int(match["pid"]))
    return time.time() - path.stat().st_mtime > MAX_IDLE_SECONDS


def _is_running(pid: int) -> bool:
    """Return whether the process `pid` is running. One that cannot be inspected counts as running."""
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def _get_machine_id() -> str:
    """Return a checksum of `get_machine_identity()` as eight hexadecimal digits."""
    return f"{zlib.crc32(ascii(get_machine_identity()).encode()):08x}"


def get_machine_identity() -> tuple[str, str]:
    """Return the host name and the PID namespace, which together determine where a process ID is valid."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return socket.gethostname(), namespace
