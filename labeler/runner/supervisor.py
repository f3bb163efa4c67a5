"""The supervisor process, which runs one program and terminates every process that the program starts.

Its standard input is a pipe that only labeler holds, so it detects labeler's exit even after SIGKILL.
It runs as a script and imports nothing from `labeler`, so that it starts quickly.
"""

import ctypes
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any, Literal, NotRequired, TypedDict

import psutil

TRIAL_TAG_VARIABLE = "LABELER_TRIAL"
POLL_INTERVAL_SECONDS = 0.02
# The default time between SIGTERM and SIGKILL.
GRACE_SECONDS = 1.0
# How long SIGKILL is repeated after the grace period.
KILL_TIMEOUT_SECONDS = 5.0
# A tagged process may appear to have been created this long before its run started.
MAX_CLOCK_SKEW_SECONDS = 60
# The last line of output is searched for in this many trailing bytes.
MAX_TAIL_BYTES = 1_000_000
# From <linux/prctl.h>.
PR_SET_CHILD_SUBREAPER = 36

type ExitCause = Literal["exited", "timeout", "stopped", "error"]


class ProcessSpec(TypedDict):
    """The program to run, which the supervisor reads as a pickle from its standard input."""

    arguments: list[str]
    stdin: bytes
    environment: dict[str, str]
    """The variables to add to the inherited environment."""
    timeout: float | None
    has_startup_phase: NotRequired[bool]
    """Whether `timeout` counts from the program's first output instead of its start."""
    grace_seconds: NotRequired[float]
    """The time between SIGTERM and SIGKILL."""


class ProcessExit(TypedDict):
    """How the program ended, which the supervisor prints as JSON."""

    cause: ExitCause
    """`error` means that the program could not be started or supervised."""
    code: int
    stdout_line: str
    """The last line of standard output."""
    stderr_line: str
    """The last line of standard error, or the message if `cause` is `error`."""


def create_error_exit(message: str) -> ProcessExit:
    """Return the exit of a program that could not be started or supervised."""
    return ProcessExit(cause="error", code=0, stdout_line="", stderr_line=message)


def find_tagged_processes(tag_prefix: str) -> list[psutil.Process]:
    """Return the processes whose tag starts with `tag_prefix`, which begins with a run's start time."""
    min_create_time = int(tag_prefix.partition("/")[0]) - MAX_CLOCK_SKEW_SECONDS

    def is_tagged(process: psutil.Process) -> bool:
        if process.create_time() < min_create_time:
            return False
        return process.environ().get(TRIAL_TAG_VARIABLE, "").startswith(tag_prefix)

    return _filter_processes(is_tagged, list(psutil.process_iter()))


def terminate_processes(
    find_processes: Callable[[], list[psutil.Process]], grace_seconds: float = GRACE_SECONDS
) -> None:
    """Send SIGTERM to the result of `find_processes`, and SIGKILL after `grace_seconds`.

    The search is repeated until it finds no live process, since a process may start another.
    """
    kill_time = time.monotonic() + grace_seconds
    signaled_processes: set[psutil.Process] = set()
    while live_processes := _filter_processes(_is_alive, find_processes()):
        if time.monotonic() >= kill_time + KILL_TIMEOUT_SECONDS:
            return
        for process in live_processes:
            with suppress(psutil.Error):
                if time.monotonic() >= kill_time:
                    process.kill()
                elif process not in signaled_processes:
                    process.terminate()
        signaled_processes.update(live_processes)
        time.sleep(POLL_INTERVAL_SECONDS)


def read_last_line(file: IO[bytes]) -> str:
    """Return the last non-blank line of `file`, or an empty string."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - MAX_TAIL_BYTES, 0))
    lines = file.read().strip().splitlines()
    return lines[-1].decode(errors="replace").strip() if lines else ""


def get_new_session_options() -> dict[str, Any]:
    """Return the `Popen` options for a process that the terminal's Ctrl-C does not reach."""
    return {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)}


def _is_alive(process: psutil.Process) -> bool:
    """Return whether `process` is neither a zombie nor the current process."""
    return process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE


def _filter_processes(
    predicate: Callable[[psutil.Process], bool], processes: list[psutil.Process]
) -> list[psutil.Process]:
    """Return the `processes` that satisfy `predicate`, skipping those that cannot be inspected."""
    matches = []
    for process in processes:
        with suppress(psutil.Error, OSError):
            if predicate(process):
                matches.append(process)
    return matches


def _enable_subreaper() -> bool:
    """Make orphaned descendants children of this process instead of init, and return whether that worked."""
    return sys.platform == "linux" and not ctypes.CDLL(None).prctl(
        PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))
    )


class _Supervisor:
    """Runs the `ProcessSpec` that it reads from `control_pipe`, and stops when that pipe is closed."""

    def __init__(self, control_pipe: IO[bytes]) -> None:
        self._control_pipe = control_pipe
        self._parent_pid = os.getppid()
        self._spec: ProcessSpec = pickle.load(control_pipe)
        self._is_stopped = False
        self._is_subreaper = _enable_subreaper()
        signal.signal(signal.SIGTERM, self._handle_sigterm)

    def run(self) -> ProcessExit:
        """Run the program, terminate its descendants, and return its exit."""
        spec = self._spec
        # Files, not pipes: output of any size uses no memory, and a grandchild cannot block a read.
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(spec["stdin"])
            stdin.seek(0)
            streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            try:
                child = subprocess.Popen(
                    spec["arguments"],
                    env=os.environ | spec["environment"],
                    **streams,
                    **get_new_session_options(),
                )
            except (OSError, ValueError) as error:
                return create_error_exit(f"it could not be started: {error}")
            try:
                threading.Thread(target=self._watch_control_pipe, daemon=True).start()
                cause = self._wait_for_exit(child, stdout)
            finally:
                grace_seconds = spec.get("grace_seconds", GRACE_SECONDS)
                terminate_processes(lambda: self._find_descendants(child.pid), grace_seconds)
            code = child.poll() or 0
            self._collect_orphans(child.pid)
            return ProcessExit(
                cause=cause, code=code, stdout_line=read_last_line(stdout), stderr_line=read_last_line(stderr)
            )

    def _handle_sigterm(self, signal_number: int, frame: object) -> None:
        self._is_stopped = True

    def _watch_control_pipe(self) -> None:
        """Block until the control pipe is closed, and then request a stop."""
        self._control_pipe.read()
        self._is_stopped = True

    def _wait_for_exit(self, child: subprocess.Popen[bytes], stdout: IO[bytes]) -> ExitCause:
        """Wait until `child` exits or times out, or a stop is requested, and return which it was."""
        timeout = self._spec["timeout"]
        start_time = time.monotonic()
        while child.poll() is None:
            # The parent is checked too, since a fork of labeler may keep the pipe open.
            if self._is_stopped or os.getppid() != self._parent_pid:
                return "stopped"
            if self._spec.get("has_startup_phase") and not os.fstat(stdout.fileno()).st_size:
                start_time = time.monotonic()
            elif timeout is not None and time.monotonic() - start_time > timeout:
                return "timeout"
            self._collect_orphans(child.pid)
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_INTERVAL_SECONDS)
        return "exited"

    def _collect_orphans(self, child_pid: int) -> None:
        """Reap the adopted orphans that have exited. The exit status of `child_pid` is left for `Popen`."""
        if sys.platform == "linux":
            with suppress(ChildProcessError):
                peek_flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
                while status := os.waitid(os.P_ALL, 0, peek_flags):
                    if status.si_pid == child_pid:
                        break
                    os.waitpid(status.si_pid, 0)

    def _find_descendants(self, child_pid: int) -> list[psutil.Process]:
        """Return the program's processes. Without a subreaper, orphans are found by session and by tag."""
        descendants = psutil.Process().children(recursive=True)
        if self._is_subreaper:
            return descendants
        if hasattr(os, "getsid"):
            descendants += _filter_processes(
                lambda process: os.getsid(process.pid) == child_pid, list(psutil.process_iter())
            )
        tagged_processes = find_tagged_processes(os.environ[TRIAL_TAG_VARIABLE])
        # On Windows the parent may be a Python launcher that has the tag too.
        return descendants + [process for process in tagged_processes if process.pid != self._parent_pid]


if __name__ == "__main__":
    # The descriptor is duplicated, since Python cannot close `sys.stdin` at exit while a thread reads it.
    supervisor = _Supervisor(os.fdopen(os.dup(0), "rb"))
    print(json.dumps(supervisor.run()), flush=True)
    os._exit(0)
