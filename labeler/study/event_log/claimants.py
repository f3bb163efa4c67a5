"""Identification of the process that has claimed a question, as stored in `QuestionAsked.claimant`."""

import json
import os
import sys
from typing import NamedTuple, Self

import psutil

from labeler.utils.temporary_files import get_machine_identity

# Two start times that differ by less than this belong to the same process.
START_TIME_TOLERANCE_SECONDS = 2


class Claimant(NamedTuple):
    """The run that holds a question, and the process that executes it."""

    run_id: str
    host: str
    pid_namespace: str
    pid: int | None
    """None once the run has released its questions."""
    start_time: float
    """Distinguishes the process from a later one that reuses its pid."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse `text`, a JSON array of the fields in declaration order."""
        return cls(*json.loads(text))

    @classmethod
    def from_current_process(cls, run_id: str) -> Self:
        """Return the claimant for the run `run_id` in this process."""
        host, pid_namespace = get_machine_identity()
        return cls(run_id, host, pid_namespace, os.getpid(), _get_start_time(psutil.Process()))

    @property
    def is_local(self) -> bool:
        """Whether the process belongs to this host and pid namespace."""
        return (self.host, self.pid_namespace) == get_machine_identity()

    @property
    def is_alive(self) -> bool:
        """Whether the process is still running. A remote process cannot be inspected, and counts as alive."""
        if self.pid is None:
            return False
        if not self.is_local:
            return True
        try:
            process = psutil.Process(self.pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            return abs(_get_start_time(process) - self.start_time) < START_TIME_TOLERANCE_SECONDS
        except psutil.NoSuchProcess:
            return False


def _get_start_time(process: psutil.Process) -> float:
    """Return the start time of `process` in seconds: since boot on Linux, and since the epoch elsewhere."""
    # Linux measures it from the boot time, which shifts whenever the system clock is set.
    origin = psutil.boot_time() if sys.platform == "linux" else 0
    return process.create_time() - origin
