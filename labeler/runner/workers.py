"""The `WorkerPool` protocol, and the pool that runs trials in threads on this machine."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, override

from labeler.runner.trials import TrialContext, TrialResult

type TrialTask = Callable[[TrialContext], TrialResult]


class WorkerPool(Protocol):
    """An executor of trials."""

    def get_capacity(self) -> int:
        """Return the number of trials that may run at once."""

    def submit(self, task: TrialTask, row: int) -> Future[TrialResult]:
        """Schedule `task`, the trial of `row`, and return its future."""

    def describe_blocker(self) -> str:
        """Return what trials are waiting for, or an empty string. Raise if no trial can ever run."""

    def stop(self) -> None:
        """Terminate the running programs and start no further trial. A function in a thread keeps running."""

    def close(self) -> None:
        """Release the pool's resources without waiting for its trials."""


class ThreadWorkerPool(WorkerPool):
    """Runs trials in `worker_count` threads or, with `run_inline`, in the calling thread."""

    def __init__(self, run_id: str, worker_count: int, *, run_inline: bool) -> None:
        self._run_id = run_id
        self._worker_count = worker_count
        # In the calling thread, Ctrl-C, a debugger and thread-bound objects all work.
        self._executor = None if run_inline else ThreadPoolExecutor(worker_count)
        self._stop_event = threading.Event()

    @override
    def get_capacity(self) -> int:
        return self._worker_count

    @override
    def submit(self, task: TrialTask, row: int) -> Future[TrialResult]:
        context = TrialContext(self._run_id, row, self._stop_event.is_set)
        if self._executor:
            return self._executor.submit(context.run_task, task)
        future: Future[TrialResult] = Future()
        future.set_result(context.run_task(task))
        return future

    @override
    def describe_blocker(self) -> str:
        return ""

    @override
    def stop(self) -> None:
        self._stop_event.set()

    @override
    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(wait=False, cancel_futures=True)
