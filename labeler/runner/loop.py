"""The run loop, which claims questions, runs trials and records results. Only its thread uses the study."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from labeler.errors import LabelerError, StorageError
from labeler.runner.claims import QuestionClaims
from labeler.runner.recorder import RunSummary, TrialRecorder
from labeler.runner.scheduler import DaskWorkerPool
from labeler.runner.trials import Labeller, TrialResult, parse_time_limit
from labeler.runner.workers import ThreadWorkerPool, WorkerPool
from labeler.storage import UnacknowledgedCommitError
from labeler.study.records import HistoryEntry, Question
from labeler.study.study import Study
from labeler.utils.formatting import format_count, format_list
from labeler.utils.option_names import format_command
from labeler.utils.signals import InterruptGuard

# A row is abandoned after this many failures with no successful trial in between.
MAX_ATTEMPTS = 2
WAIT_INTERVAL_SECONDS = 0.1
# The user is notified of a wait longer than this. The threshold then becomes twice the reported wait.
FIRST_WAIT_NOTICE_SECONDS = 15.0
# Programs exit within this time of a stop request. The user is notified of trials that take longer.
STOP_TIMEOUT_SECONDS = 2.0
_LOGGER = logging.getLogger("labeler")


def run_trials(
    study: Study,
    labeller: Labeller,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    time_limit: float | str | None = None,
    by: str | None = None,
    callback: Callable[[HistoryEntry], object] | None = None,
    notify: Callable[[str], None] = _LOGGER.warning,
) -> RunSummary:
    """Label the rows of `study` with `labeller` until no question is left, and return a summary.

    Up to `workers` trials run at once, in threads or on the Dask cluster at `scheduler`. After `time_limit`,
    or once `callback` has returned True, no trial is started, and those that are running finish. Rows that
    an interrupt stopped stay open, and the next run begins with them.
    """
    deadline = time.monotonic() + parse_time_limit(time_limit)
    if callback is not None and not callable(callback):
        raise LabelerError(f"{callback!r} is not a function; give one that takes an entry of the history.")
    if not study.settings.goals:
        raise LabelerError(
            f"A comparing study needs a judge, not a program; answer it with {format_command('prefer')}."
        )
    if workers is not None and workers < 1:
        raise LabelerError(f"Cannot run on {workers} workers; give at least 1.")
    labeller.validate([column.name for column in study.settings.displayed_columns], is_local=not scheduler)
    # Loading the table imports polars, whose SIGINT handler must be installed before ours replaces it.
    study.candidates  # noqa: B018
    claims = QuestionClaims(study, by, notify)
    recorder = TrialRecorder(study, labeller, by)
    is_inline = labeller.can_run_inline and workers in (None, 1) and not scheduler
    pool: WorkerPool
    if scheduler:
        pool = DaskWorkerPool(claims.run_id, workers, scheduler)
    else:
        pool = ThreadWorkerPool(claims.run_id, workers or 1, run_inline=is_inline)
    with closing(pool), InterruptGuard() as interrupts:
        if retried_rows := study.retry_timed_out(labeller.timeout, by=by):
            notify(f"Trying again {format_count(len(retried_rows), 'row')} that outlasted a shorter timeout.")
        loop = _TrialLoop(labeller, pool, is_inline, claims, recorder, callback, notify, deadline)
        try:
            with suppress(_WorkerWaitTimeoutError):
                loop.run(interrupts)
        finally:
            loop.shutdown()
    summary = recorder.summary
    summary.stopped = summary.stopped or loop.describe_abandoned_rows() or study.why_no_question()
    return summary


class _WorkerWaitTimeoutError(Exception):
    """The run had to stop while the cluster had no worker."""


@dataclass
class _TrialLoop:
    """The state of one call of `run_trials`."""

    labeller: Labeller
    pool: WorkerPool
    is_inline: bool
    """Whether trials run in the calling thread."""
    claims: QuestionClaims
    recorder: TrialRecorder
    callback: Callable[[HistoryEntry], object] | None
    notify: Callable[[str], None]
    deadline: float
    """The value of `time.monotonic()` after which no trial is started."""
    running_trials: dict[Future[TrialResult], Question] = field(default_factory=dict)
    wait_notice_seconds: float = field(default_factory=lambda: FIRST_WAIT_NOTICE_SECONDS)
    abandoned_rows: list[int] = field(default_factory=list)
    """The rows of the latest claim that were not run, because they had failed `MAX_ATTEMPTS` times."""

    def run(self, interrupts: InterruptGuard) -> None:
        """Keep the pool busy until no trial is left. Raise if the run was unsuccessful."""
        while True:
            with interrupts.enable_interrupts():
                capacity = self.pool.get_capacity()
            is_aborted = self.recorder.should_abort(capacity)
            if not is_aborted and not self._should_stop():
                for question in self._claim_questions(capacity):
                    self._submit_trial(question, interrupts)
            if not self.running_trials:
                break
            with interrupts.enable_interrupts():
                self._wait_for_progress(capacity)
            self._record_finished_trials()
        self.recorder.raise_if_unsuccessful(is_aborted=is_aborted)

    def shutdown(self) -> None:
        """Stop the trials that can be stopped, record the others as they finish, and release the claims."""
        try:
            self.pool.stop()
            wait(self.running_trials, STOP_TIMEOUT_SECONDS)
            self._record_finished_trials()
            if self.running_trials:
                self._drain_trials()
        finally:
            self.claims.release_open_claims(list(self.running_trials))

    def describe_abandoned_rows(self) -> str:
        """Return the reason for stopping if rows were abandoned, or else an empty string."""
        if not self.abandoned_rows:
            return ""
        return (
            f"The rows that are left went wrong {MAX_ATTEMPTS} times each, "
            f"such as row {self.abandoned_rows[0]}."
        )

    def _should_stop(self) -> bool:
        """Return whether `summary.stopped` is set, after setting it if `deadline` has passed."""
        summary = self.recorder.summary
        if not summary.stopped and time.monotonic() >= self.deadline:
            summary.stopped = "The time limit is reached."
        return bool(summary.stopped)

    def _claim_questions(self, capacity: int) -> list[Question]:
        """Claim and return the questions to start, so that at most `capacity` trials run."""
        running_rows = {question.row for question in self.running_trials.values()}
        questions = [
            question for question in self.claims.claim_questions(capacity) if question.row not in running_rows
        ]
        # A failed row is asked again at once only when no other row is left.
        self.abandoned_rows = [
            question.row
            for question in questions
            if self.recorder.failure_counts[question.row] >= MAX_ATTEMPTS
        ]
        for row in self.abandoned_rows:
            self.claims.release_row(row)
        free_capacity = max(capacity - len(running_rows), 0)
        return [question for question in questions if question.row not in self.abandoned_rows][:free_capacity]

    def _submit_trial(self, question: Question, interrupts: InterruptGuard) -> None:
        """Submit the trial for `question` to the pool."""
        # Unless the trial runs inline, an interrupt here would lose the future of a trial that has started.
        with interrupts.enable_interrupts() if self.is_inline else nullcontext():
            future = self.pool.submit(partial(self.labeller, question), question.row)
            self.running_trials[future] = question

    def _wait_for_progress(self, capacity: int) -> None:
        """Wait until a trial finishes or the pool's capacity exceeds `capacity`, and report long waits."""
        start_time = time.monotonic()
        previous_blocker = ""
        while not self._poll_trials() and self.pool.get_capacity() <= capacity:
            elapsed_seconds = time.monotonic() - start_time
            blocker = self.pool.describe_blocker()
            if blocker and self._should_stop():
                # Trials that wait for a worker have not started, so they need not finish.
                raise _WorkerWaitTimeoutError
            if blocker and blocker != previous_blocker:
                self.notify(f"Waiting for {blocker}.")
            elif elapsed_seconds > self.wait_notice_seconds:
                subject = blocker or self._format_running_rows()
                self.notify(f"After {elapsed_seconds:.0f} s, still waiting for {subject}.")
                self.wait_notice_seconds = 2 * elapsed_seconds
            previous_blocker = blocker

    def _drain_trials(self) -> None:
        """Wait for the trials that cannot be stopped, such as a function's, until a further interrupt."""
        with InterruptGuard() as interrupts:
            if not self._can_finish_trials():
                return
            rows = self._format_running_rows()
            self.notify(f"Waiting to save {rows}, which cannot be stopped; Ctrl-C gives that up.")
            while self.running_trials and self._can_finish_trials():
                with interrupts.enable_interrupts():
                    self._poll_trials()
                self._record_finished_trials()

    def _can_finish_trials(self) -> bool:
        """Return whether the pool is reachable and has a worker."""
        try:
            return not self.pool.describe_blocker()
        except LabelerError:
            return False

    def _poll_trials(self) -> bool:
        """Wait up to `WAIT_INTERVAL_SECONDS`, and return whether a trial has finished."""
        # The interval is short because a signal that another thread receives does not interrupt the wait.
        return bool(wait(self.running_trials, WAIT_INTERVAL_SECONDS, FIRST_COMPLETED).done)

    def _format_running_rows(self) -> str:
        rows = sorted(question.row for question in self.running_trials.values())
        noun = "row" if len(rows) == 1 else "rows"
        return f"{noun} {format_list(map(str, rows))}"

    def _record_finished_trials(self) -> None:
        """Record the finished trials and pass their entries to `callback`.

        If any cannot be stored, raise a `StorageError` that quotes their results.
        """
        entries = []
        unsaved_results = []
        for future in [future for future in self.running_trials if future.done()]:
            question = self.running_trials.pop(future)
            trial = _get_trial_result(future)
            if trial.status == "stopped":
                continue
            try:
                entries.append(self.recorder.record_trial(question, trial))
                self.claims.discard_claimed_row(question.row)
            except StorageError as error:
                unsaved_results.append(f"row {question.row} gave {trial.message or trial.value}")
                last_error = error
        if unsaved_results:
            negation = "Perhaps not" if isinstance(last_error, UnacknowledgedCommitError) else "Not"
            raise StorageError(
                f"{last_error} {negation} saved, so enter with {format_command('tell')}: "
                f"{'; '.join(unsaved_results)}."
            )
        # The callback runs last, so that an exception in it cannot lose another result.
        for entry in entries:
            if self.callback and _is_true(self.callback(entry)):
                self.recorder.summary.stopped = "The callback asked to stop."


def _is_true(value: object) -> bool:
    """Return whether `value` is the boolean True, and not merely truthy like the result of `log.write()`."""
    return isinstance(value, bool | np.bool_) and bool(value)


def _get_trial_result(future: Future[TrialResult]) -> TrialResult:
    """Return the result of the finished `future`, converting a cancellation or an exception to a status."""
    if future.cancelled():
        return TrialResult("stopped")
    if error := future.exception():
        return TrialResult.from_exception(error)
    return future.result()
