"""Run a command with a temporary PostgreSQL server: `python -m tests.postgres COMMAND...`."""

import os
import signal
import subprocess
import sys

from tests.support.postgres import DATABASE_URL_VARIABLE, run_server


def main(command: list[str]) -> int:
    """Return the exit code of `command`."""
    # SIGTERM raises KeyboardInterrupt, so that the server is stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with run_server() as server:
        environment = os.environ | {DATABASE_URL_VARIABLE: server.database_url, "PGPASSWORD": server.password}
        return subprocess.run(command, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
