"""Recording trial results in the study, and deciding when a run should abort."""

from collections import Counter
from dataclasses import dataclass

from labeler.errors import LabelerError, StorageError
from labeler.redaction import redact_diagnostic
from labeler.runner.trials import (
    Labeller,
    TrialResult,
    detect_infeasible_result,
    extract_extra_outputs,
    extract_outcomes,
    is_diverged,
    parse_class_output,
)
from labeler.study.records import HistoryEntry, Question
from labeler.study.study import Study
from labeler.utils.formatting import format_count, format_exact, truncate_middle
from labeler.utils.option_names import format_option

MAX_FAILED_ROWS = 5
"""A run aborts after this many rows fail consecutively, plus one for each additional worker."""
MAX_TIMEOUTS = 5
"""A run aborts after this many timeouts, unless it has recorded a label."""
MAX_DIVERGED = 10
"""A run aborts after this many NaN or infinite results, unless the study has a label."""


@dataclass
class RunSummary:
    """The counts of a run's trials by result, and the reason that it ended."""

    labelled_count: int = 0
    infeasible_count: int = 0
    failed_count: int = 0
    stopped: str = ""
    """Why the run ended."""

    def __str__(self) -> str:
        return f"{self.format_counts()}. {self.stopped}".strip()

    def format_counts(self) -> str:
        """Return the counts as text, such as `12 labelled, 1 went wrong`."""
        parts = [f"{self.labelled_count:,} labelled"]
        if self.infeasible_count:
            parts.append(f"{self.infeasible_count:,} cannot work")
        if self.failed_count:
            parts.append(f"{self.failed_count:,} went wrong")
        return ", ".join(parts)


class TrialRecorder:
    """Records the trials of one run in `study`, and counts their results."""

    def __init__(self, study: Study, labeller: Labeller, author: str | None) -> None:
        self._study = study
        self._labeller = labeller
        self._author = author
        self.summary = RunSummary()
        self.failure_counts: Counter[int] = Counter()
        """The number of failures of each row since the last trial that did not fail."""
        self._last_failure = ""
        self._timeout_count = 0
        self._diverged_count = 0

    def record_trial(self, question: Question, trial: TrialResult) -> HistoryEntry:
        """Record `trial` as the answer to `question`. A result that the study rejects is a failure."""
        trial = parse_class_output(trial, self._study.settings.goals)
        if trial.status == "finished":
            try:
                return self._record_result(question, trial.value)
            except StorageError:
                raise
            except (LabelerError, ValueError) as error:
                trial = TrialResult("failed", message=_describe_rejection(trial.value, error))
        if trial.status == "failed":
            return self._record_failure(question.row, trial.message)
        return self._record_infeasible(question.row, trial)

    def should_abort(self, capacity: int) -> bool:
        """Return whether too many trials have failed, timed out or diverged for a pool of `capacity`."""
        if self._has_max_diverged_and_no_label() or self._has_timeouts_and_no_label(MAX_TIMEOUTS):
            return True
        # Failures tend to be quick, so a larger pool sees more of them before its first result.
        return len(self.failure_counts) >= MAX_FAILED_ROWS + capacity - 1

    def raise_if_unsuccessful(self, *, is_aborted: bool) -> None:
        """Raise if the run `is_aborted`, or if its trials gave no usable answer."""
        if self._has_timeouts_and_no_label(MAX_TIMEOUTS) or (
            self._has_timeouts_and_no_label(1) and not self._study.ranking(1)
        ):
            raise LabelerError(
                f"No row gave a label, and {format_count(self._timeout_count, 'row')} outlasted "
                f"{format_exact(self._labeller.timeout or 0)} s; a longer {format_option('timeout')} "
                "tries them again at no cost, and the same one goes on to other rows."
            )
        if self._has_max_diverged_and_no_label():
            raise LabelerError(
                f"No row gave a label, and {format_count(self._diverged_count, 'row')} gave NaN or infinity; "
                "check the program and the ranges of its inputs, or run again to try other rows."
            )
        answer_count = self.summary.labelled_count + self.summary.infeasible_count
        if is_aborted or (self.failure_counts and not answer_count):
            raise LabelerError(
                f"Stopped after {format_count(self.failure_counts.total(), 'failure')} in a row, the last on "
                f"{self._last_failure}; fix that or, where a row cannot work, "
                f"{self._labeller.infeasible_hint}."
            )

    def _has_timeouts_and_no_label(self, min_count: int) -> bool:
        """Return whether the run has at least `min_count` timeouts and no label."""
        return self._timeout_count >= min_count and not self.summary.labelled_count

    def _has_max_diverged_and_no_label(self) -> bool:
        """Return whether `MAX_DIVERGED` trials have diverged and the study has no label."""
        if self._diverged_count < MAX_DIVERGED or self.summary.labelled_count:
            return False
        return not any(result.outcomes for result in self._study.ranking(1))

    def _record_result(self, question: Question, result: object) -> HistoryEntry:
        """Record the labeller's `result` as a label, or as infeasible if it says so or has diverged."""
        goal_names = [goal.name for goal in self._study.settings.goals]
        if infeasible_trial := detect_infeasible_result(result, goal_names):
            return self._record_infeasible(question.row, infeasible_trial)
        outcomes = extract_outcomes(result, question, goal_names)
        for goal in self._study.settings.goals:
            value = outcomes.get(goal.name)
            if not goal.is_categorical and is_diverged(value):
                message = f"{goal.name} was {truncate_middle(str(value), 40)}"
                return self._record_infeasible(question.row, TrialResult("diverged", message=message))
        extras = extract_extra_outputs(result, question, goal_names)
        # `again` makes this a replicate if somebody answered the row while it ran.
        entry = self._study.tell(question.row, outcomes, extras=extras, again=True, by=self._author)
        self.summary.labelled_count += 1
        self.failure_counts.clear()
        return entry

    def _record_infeasible(self, row: int, trial: TrialResult) -> HistoryEntry:
        """Record `row` as infeasible, with the redacted message of `trial` as the note."""
        timeout = self._labeller.timeout if trial.status == "timeout" else None
        note = redact_diagnostic(trial.message)
        entry = self._study.tell(
            row, infeasible=True, again=True, note=note, timeout=timeout, by=self._author
        )
        self.summary.infeasible_count += 1
        if trial.status == "timeout":
            self._timeout_count += 1
        elif trial.status == "diverged":
            self._diverged_count += 1
        self.failure_counts.clear()
        return entry

    def _record_failure(self, row: int, message: str) -> HistoryEntry:
        """Record a failed trial of `row`, with `message` as the diagnostic."""
        self.summary.failed_count += 1
        self.failure_counts[row] += 1
        # A diagnostic, not a note: notes are exported, and redaction cannot recognize every secret.
        entry = self._study.tell(row, failed=True, diagnostic=message, by=self._author)
        self._last_failure = f"row {row} ({redact_diagnostic(message)})"
        return entry


def _describe_rejection(result: object, error: Exception) -> str:
    """Return the message for a `result` that was rejected with `error`.

    If `result` contains a secret, the text of `error` is not used: it may quote a truncated part of the
    secret, which redaction would not recognize.
    """
    redacted_result = redact_diagnostic(str(result))
    if redacted_result != str(result):
        return f"it gave {truncate_middle(redacted_result, 300)}, which holds no usable outcome"
    return str(error).removesuffix(".")
