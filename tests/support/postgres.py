"""A temporary PostgreSQL server on the loopback interface."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path
from urllib.parse import quote

DATABASE_URL_VARIABLE = "LABELER_TEST_SERVER"
"""The environment variable with the test database's URL. If it is unset, the server tests are skipped."""


def find_binary_directory() -> Path:
    """Return the directory of PostgreSQL's executables, which Debian does not add to PATH."""
    initdb_path = shutil.which("initdb") or max(glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb_path:
        raise SystemExit(
            "PostgreSQL's initdb is missing; install the server, as in `apt install postgresql`."
        )
    return Path(initdb_path).resolve().parent


def find_free_port() -> int:
    """Return an unused TCP port on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get_server_user() -> str | None:
    """Return the user to run a server as, or None for this user. PostgreSQL and PgBouncer reject root."""
    return "nobody" if os.geteuid() == 0 else None


def make_study_url(database_url: str, study_name: str) -> str:
    """Return the URL of the study `study_name` in the database at `database_url`."""
    return f"{database_url}?study={quote(study_name, safe='')}"


class PostgresServer:
    """A database cluster in `directory`, with one user, `tester`."""

    def __init__(self, directory: Path, fsync: bool) -> None:
        self.password = secrets.token_hex(8)
        self.port = find_free_port()
        self.database_url = f"postgresql://tester@127.0.0.1:{self.port}/postgres"
        self._directory = directory
        self._fsync = fsync
        self._user = get_server_user()

        password_path = directory / "password"
        password_path.write_text(self.password)
        if self._user:
            shutil.chown(directory, self._user)
            shutil.chown(password_path, self._user)
        options = "-U tester --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        self._run_program("initdb", *options.split())

    def start(self) -> None:
        """Start the server, and wait until it accepts connections."""
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync}"
        self._run_program("pg_ctl", "start", "-w", "-t", "120", "-l", "log", "-o", options)

    def stop_immediately(self) -> None:
        """Stop the server without a checkpoint, so that the next start runs crash recovery."""
        if (self._directory / "data" / "postmaster.pid").exists():
            self._run_program("pg_ctl", "stop", "-w", "-m", "immediate")

    def _run_program(self, program: str, *arguments: str) -> None:
        command = [find_binary_directory() / program, "-D", "data", *arguments]
        result = subprocess.run(command, cwd=self._directory, user=self._user, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@contextmanager
def run_server(fsync: bool = False) -> Iterator[PostgresServer]:
    """Yield a running server, and delete it on exit."""
    # libpq's environment variables could redirect a connection to another server.
    for name in list(os.environ):
        if name.startswith("PG") and name != "PGPASSWORD":
            del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="labeler-postgres-") as directory:
        server = PostgresServer(Path(directory), fsync)
        try:
            server.start()
            yield server
        finally:
            server.stop_immediately()
