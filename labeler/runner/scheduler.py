"""The worker pool on a Dask cluster. Dask is optional, so it is imported on first use."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from typing import Any, override

from labeler.errors import LabelerError
from labeler.runner.trials import TrialContext, TrialResult
from labeler.runner.workers import TrialTask, WorkerPool
from labeler.utils.option_names import format_option

CONNECT_TIMEOUT_SECONDS = 10
REPLY_TIMEOUT_SECONDS = 30
CLOSE_TIMEOUT_SECONDS = 3
# How long the cluster's thread count is cached.
THREAD_COUNT_TTL_SECONDS = 1.0

# A worker process serves many runs, so a stop request applies to one run ID.
_stopped_run_ids: set[str] = set()


class DaskWorkerPool(WorkerPool):
    """Runs trials on the cluster at `address`: `worker_count` at once, or else one per worker thread."""

    def __init__(self, run_id: str, worker_count: int | None, address: str) -> None:
        self._run_id = run_id
        self._worker_count = worker_count
        self._address = address
        distributed = _import_distributed()
        self._connection_errors = (OSError, CancelledError, distributed.client.ClosedClientError)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except OSError, ValueError:
            raise LabelerError(
                f"No Dask scheduler answers at {address}; start one with `dask scheduler`."
            ) from None
        self._executor = self._client.get_executor(pure=False)
        self._thread_count = 0
        self._thread_count_time = -THREAD_COUNT_TTL_SECONDS

    @override
    def get_capacity(self) -> int:
        return self._worker_count or max(self._get_thread_count(), 1)

    @override
    def submit(self, task: TrialTask, row: int) -> Future[TrialResult]:
        with self._require_connection():
            future: Future[TrialResult] = self._executor.submit(_run_on_worker, task, self._run_id, row)
        return future

    @override
    def describe_blocker(self) -> str:
        if self._get_thread_count():
            return ""
        return f"a Dask worker; start one with `dask worker {self._address}`"

    @override
    def stop(self) -> None:
        def notify_workers() -> None:
            with suppress(RuntimeError, *self._connection_errors):
                self._client.run(_mark_run_stopped, self._run_id, on_error="ignore")

        # In a daemon thread, since one unresponsive worker would block the call indefinitely.
        threading.Thread(target=notify_workers, daemon=True).start()

    @override
    def close(self) -> None:
        with suppress(*self._connection_errors):
            self._client.close(CLOSE_TIMEOUT_SECONDS)

    def _get_thread_count(self) -> int:
        """Return the number of worker threads in the cluster. The query also detects a lost scheduler."""
        with self._require_connection():
            if time.monotonic() - self._thread_count_time >= THREAD_COUNT_TTL_SECONDS:
                self._thread_count = sum(
                    self._client.nthreads(callback_timeout=REPLY_TIMEOUT_SECONDS).values()
                )
                self._thread_count_time = time.monotonic()
        return self._thread_count

    @contextmanager
    def _require_connection(self) -> Iterator[None]:
        """Raise `LabelerError` if the scheduler is lost before or during the block."""
        connection_error = LabelerError(
            f"The scheduler at {self._address} was lost; start it again and repeat this command."
        )
        if self._client.status != "running":
            raise connection_error
        try:
            yield
        except self._connection_errors as error:
            raise connection_error from error


def _import_distributed() -> Any:
    """Return the `distributed` module, or raise if Dask is not installed."""
    try:
        import distributed
    except ImportError:
        raise LabelerError(
            f"{format_option('scheduler')} needs Dask; install labeler with its extra, "
            "as in `pip install '.[dask]'`."
        ) from None
    return distributed


def _mark_run_stopped(run_id: str) -> None:
    """Make the trials of `run_id` stop in this worker process."""
    _stopped_run_ids.add(run_id)


def _run_on_worker(task: TrialTask, run_id: str, row: int) -> TrialResult:
    """Run `task` for `row` in a thread of a Dask worker."""
    worker = _import_distributed().get_worker()
    task_state = worker.state.tasks[worker.get_current_task()]

    def is_stopped() -> bool:
        # Dask marks a task as cancelled when its client disconnects, but does not stop its thread.
        return (
            run_id in _stopped_run_ids
            or task_state.state == "cancelled"
            or worker.status.name in ("closing", "closed")
        )

    return TrialContext(run_id, row, is_stopped, is_remote=True).run_task(task)
