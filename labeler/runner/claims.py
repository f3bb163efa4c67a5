"""Claims on open questions, which keep two runs by the same author from measuring the same row."""

import json
import secrets
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import suppress

from labeler.errors import StorageError
from labeler.runner import supervisor
from labeler.runner.trials import TrialResult
from labeler.study.event_log.claimants import Claimant
from labeler.study.records import Question
from labeler.study.study import Study
from labeler.utils.option_names import format_command

# The unfinished trials of each run that has ended in this process, by run ID.
_ended_runs: dict[str, Collection[Future[TrialResult]]] = {}


class QuestionClaims:
    """The claims of one run on the open questions of `author`."""

    def __init__(self, study: Study, author: str | None, notify: Callable[[str], None]) -> None:
        self._study = study
        self._author = author
        self._notify = notify
        self.run_id = f"{time.time():.0f}/{secrets.token_hex(8)}/"
        """The prefix of the tag that this run's processes inherit."""
        self._claimant = Claimant.from_current_process(self.run_id)
        self._claimed_rows: set[int] = set()
        self._reported_hosts: set[str] = set()

    def claim_questions(self, count: int) -> list[Question]:
        """Claim and return up to `count` questions, taking over those whose run has ended."""
        questions = self._study.claim_questions(
            count, json.dumps(self._claimant), self._is_claim_stale, by=self._author
        )
        self._claimed_rows.update(question.row for question in questions)
        return questions

    def discard_claimed_row(self, row: int) -> None:
        """Stop tracking the claim on `row`."""
        self._claimed_rows.discard(row)

    def release_row(self, row: int) -> None:
        """Release the question about `row` without an answer."""
        self._study.release(row, by=self._author)
        self.discard_claimed_row(row)

    def release_open_claims(self, unfinished_trials: Collection[Future[TrialResult]]) -> None:
        """Let a later run claim the open questions, even if this process lives on, as a notebook does."""
        _ended_runs[self.run_id] = unfinished_trials
        if self._claimed_rows and all(future.done() for future in unfinished_trials):
            claimant_json = json.dumps(self._claimant)
            ended_claimant_json = json.dumps(self._claimant._replace(pid=None))
            # If this write fails, the claims become stale when this process exits.
            with suppress(StorageError):
                self._study.claim_questions(
                    len(self._claimed_rows), ended_claimant_json, claimant_json.__eq__, by=self._author
                )

    def _is_claim_stale(self, claimant_json: str) -> bool:
        """Return whether the run in `claimant_json` has ended. Terminate a dead local run's processes."""
        claimant = Claimant.from_json(claimant_json)
        if claimant.pid is None:
            return True
        if claimant.run_id in _ended_runs:
            return all(future.done() for future in _ended_runs[claimant.run_id])
        if not claimant.is_local:
            self._report_remote_claim(claimant.host)
            return False
        if claimant.is_alive:
            return False
        # Its programs may still be exiting, or their supervisors may have been killed with it.
        supervisor.terminate_processes(lambda: supervisor.find_tagged_processes(claimant.run_id))
        return True

    def _report_remote_claim(self, host: str) -> None:
        """Notify the user, once for each `host`, that a run there holds questions."""
        if host not in self._reported_hosts:
            self._reported_hosts.add(host)
            self._notify(
                f"A run on {host} holds questions; if it has died, "
                f"free them with {format_command('release')}."
            )
