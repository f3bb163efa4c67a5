"""Starting subprocesses and waiting for them."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05

# Appends four process IDs to the file `pids`: its own, and those of an orphan in a new session,
# a child of `timeout` and a child that ignores SIGTERM.
SPAWN_DESCENDANTS_SOURCE = """
orphan = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid)"
with open('pids', 'a') as pids:
    print(os.getpid(), file=pids, flush=True)
    subprocess.run([sys.executable, '-S', '-c', orphan], stdout=pids)
    subprocess.Popen(['timeout', '600', 'sh', '-c', 'echo $$; exec sleep 600'], stdout=pids)
    subprocess.Popen(['sh', '-c', 'trap "" TERM; echo $$; exec sleep 600'], stdout=pids)
while len(open('pids').read().split()) < 4:
    time.sleep(0.02)
"""


def start_labeler_process(*arguments: object, **popen_options) -> subprocess.Popen[str]:
    """Start `python -m labeler` and return the process. Its standard streams are pipes by default."""
    command = [sys.executable, "-m", "labeler", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes | popen_options)


def make_python_command(source: str) -> list[str]:
    """Return a command that runs `source` after importing json, os, subprocess, sys and time."""
    return [sys.executable, "-S", "-c", f"import json, os, subprocess, sys, time\n{source}"]


def wait_until(condition: Callable[[], object]) -> None:
    """Poll until `condition()` is true, and fail after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"`condition` is still false after {TIMEOUT_SECONDS} seconds."
        time.sleep(POLL_INTERVAL_SECONDS)


def has_exited(pid: int) -> bool:
    """Return whether process `pid` no longer exists or is a zombie."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for_pids(min_count: int) -> list[int]:
    """Return the process IDs in the file `pids`, once it has at least `min_count`."""
    path = Path("pids")
    wait_until(lambda: path.exists() and len(path.read_text().split()) >= min_count)
    return [int(pid) for pid in path.read_text().split()]
