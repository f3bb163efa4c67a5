"""Trials, each of which is one run of a labeller on one row, and the parsing of their results."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal, Protocol

import numpy as np

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import find_category_number
from labeler.parsing.column_names import find_column, split_assignment
from labeler.parsing.number_parsing import PLAIN_NUMBER_PATTERN
from labeler.parsing.outcomes import MAX_OUTCOME_MAGNITUDE
from labeler.redaction import redact_diagnostic
from labeler.utils.formatting import format_count, format_list, to_printable, truncate_middle

if TYPE_CHECKING:
    from labeler.study.records import Question

_SECONDS_BY_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_BOOLEANS_BY_TEXT = {
    "true": True,
    "yes": True,
    "1": True,
    "false": False,
    "no": False,
    "0": False,
    "none": False,
}
# NaN and infinity as Python, C, Java, R and Julia print them.
_NON_FINITE_PATTERN = r"[+-]?(?:nan(?:\(\w*\)|32|16)?|inf(?:inity|32|16)?|∞)"
_JSON_TOKEN = re.compile(rf'"(?:\\.|[^"\\])*"?|(?P<non_finite>{_NON_FINITE_PATTERN})', re.IGNORECASE)


@dataclass(frozen=True)
class TrialResult:
    """The status of a trial, with the labeller's `value` if it finished, or else a `message`."""

    status: Literal["finished", "infeasible", "diverged", "timeout", "failed", "stopped"]
    value: object = None
    message: str = ""
    output_line: str = ""
    """A command's last line of output, if it exited without an error."""

    @classmethod
    def from_exception(cls, error: BaseException) -> TrialResult:
        """Return a failed result whose message is the redacted text of `error`."""
        return cls("failed", message=to_printable(redact_diagnostic(f"{type(error).__name__}: {error}")))


@dataclass(frozen=True)
class TrialContext:
    """The identity of a trial, and the function by which its worker detects a stop request."""

    run_id: str
    row: int
    is_stopped: Callable[[], bool]
    is_remote: bool = False

    @property
    def process_tag(self) -> str:
        """The tag that the trial's processes inherit, by which they are found even as orphans."""
        return f"{self.run_id}{self.row}/"

    def run_task(self, task: Callable[[TrialContext], TrialResult]) -> TrialResult:
        """Return the result of `task`, or a stopped result if a stop has already been requested."""
        return TrialResult("stopped") if self.is_stopped() else task(self)


class Labeller(Protocol):
    """A callable that answers questions. It is sent to workers, so it holds no study and no open file."""

    timeout: float | None
    infeasible_hint: ClassVar[str]
    """The instruction for reporting a row as infeasible, as used in error messages."""

    @property
    def can_run_inline(self) -> bool:
        """Whether a single worker should be the calling thread itself."""

    def validate(self, columns: list[str], *, is_local: bool) -> None:
        """Raise, before any trial runs, if the labeller could work for no row.

        `columns` names the inputs, and `is_local` says whether the trials run on this machine.
        """

    def __call__(self, question: Question, context: TrialContext) -> TrialResult:
        """Run the trial for `question`, and return its result."""


def validate_timeout(timeout: float | None) -> None:
    """Raise unless `timeout` is None or positive."""
    if timeout is not None and not timeout > 0:
        raise LabelerError(f"The timeout cannot be {timeout}; give a number of seconds above 0.")


def parse_time_limit(limit: float | str | None) -> float:
    """Return `limit` in seconds: a number, text such as `90`, `30m` or `1.5h`, or None for infinity."""
    if limit is None:
        return math.inf
    match = re.fullmatch(rf"({PLAIN_NUMBER_PATTERN}) ?({'|'.join(_SECONDS_BY_UNIT)})", str(limit).strip())
    if not match or float(match[1]) <= 0:
        raise LabelerError(
            f"The time limit cannot be {limit}; give seconds above 0, or write it as 30m or 2h."
        )
    return float(match[1]) * _SECONDS_BY_UNIT[match[2]]


def parse_output_line(line: str) -> TrialResult:
    """Return the result that `line`, a command's last line of output, represents."""
    return replace(_parse_line(line), output_line=line)


def parse_class_output(trial: TrialResult, goals: tuple[Goal, ...]) -> TrialResult:
    """Return `trial` with `output_line` parsed as `CLASS` or `GOAL=CLASS`. A class may hold `=` or spaces.

    `trial` is returned unchanged unless `goals` is one categorical goal and the line has one of these forms.
    """
    if not trial.output_line or len(goals) != 1 or not goals[0].is_categorical:
        return trial
    (goal,) = goals
    if find_category_number(goal, trial.output_line):
        return TrialResult("finished", {goal.name: trial.output_line})
    assignment = split_assignment(trial.output_line, lambda name: find_column(name, [goal.name]))
    if not assignment:
        return trial
    class_name = assignment[1]
    has_further_assignment = re.search(r"\s\S+=", class_name)
    if find_category_number(goal, class_name) or not has_further_assignment:
        return TrialResult("finished", {goal.name: class_name})
    return trial


def _parse_line(line: str) -> TrialResult:
    """Parse `line` as `NAME=VALUE` pairs, as JSON, or as bare values."""
    if not line:
        return TrialResult("failed", message="it printed nothing; print the outcomes on the last line")
    tokens = line.split()
    if all(re.match(r"[^=]*[^=<>!]=", token) for token in tokens) and line[0] not in "{[":
        assignments = dict(token.rstrip(",;").split("=", 1) for token in tokens)
        if len(assignments) < len(tokens):
            return _create_invalid_line_result(line, "gives a name twice")
        return TrialResult("finished", assignments)
    if line[0] in "{[" or line[-1] in "}]":
        try:
            return TrialResult("finished", json.loads(_JSON_TOKEN.sub(_quote_non_finite, line)))
        except ValueError:
            return _create_invalid_line_result(line, "is not a whole JSON object")
    if re.search(r"\d\s*[%％]", line):
        return _create_invalid_line_result(line, "may be a progress meter; print a percentage as GOAL=VALUE")
    return TrialResult("finished", line)


def detect_infeasible_result(result: object, goal_names: list[str]) -> TrialResult | None:
    """Return an infeasible `TrialResult` if the mapping `result` has a true `infeasible` field, else None.

    The field is ignored if a goal is named `infeasible`. A non-boolean value raises `LabelerError`.
    """
    if not isinstance(result, Mapping) or find_column("infeasible", goal_names):
        return None
    fields = {str(name).lower(): value for name, value in result.items()}
    is_infeasible = _BOOLEANS_BY_TEXT.get(str(fields.get("infeasible")).lower())
    if is_infeasible is None:
        raise LabelerError(
            f"it gave infeasible={truncate_middle(str(fields['infeasible']), 40)}, not true or false"
        )
    if not is_infeasible:
        return None
    return TrialResult("infeasible", message=str(fields.get("note") or ""))


def extract_outcomes(result: object, question: Question, goal_names: list[str]) -> dict[str, object]:
    """Return the outcomes in `result`, by goal name.

    Bare values are assigned in order to the goals of `question`, or else to all of `goal_names`.
    """
    if isinstance(result, Mapping):
        return _select_outcomes(result, question, goal_names)
    if isinstance(result, str):
        values: list[object] = (
            [result] if len(goal_names) == 1 else _split_values(result, len(question.goals))
        )
    else:
        values = np.array(result, dtype=object).ravel().tolist()
    for names in (question.goals, goal_names):
        if len(values) == len(names) and all(value is not None for value in values):
            return dict(zip(names, values, strict=True))
    raise LabelerError(
        f"it gave {truncate_middle(str(result), 60)!r}, but {format_count(len(question.goals), 'value')} "
        f"should stand there: {format_list(question.goals)}"
    )


def extract_extra_outputs(result: object, question: Question, goal_names: list[str]) -> dict[str, object]:
    """Return the fields of `result` other than the goals, the inputs and `infeasible`."""
    if not isinstance(result, Mapping):
        return {}
    fields = {str(name): value for name, value in result.items()}
    known_names = {find_column(name, fields) for name in (*goal_names, *question.inputs, "infeasible")}
    return {name: value for name, value in fields.items() if name not in known_names}


def is_diverged(value: object) -> bool:
    """Return whether `value` is NaN, infinite, or so large that it stands for infinity."""
    text = str(value).strip().removesuffix("%")
    if re.fullmatch(_NON_FINITE_PATTERN, text, re.IGNORECASE):
        return True
    return bool(re.fullmatch(PLAIN_NUMBER_PATTERN, text)) and abs(float(text)) > MAX_OUTCOME_MAGNITUDE


def _create_invalid_line_result(line: str, reason: str) -> TrialResult:
    """Return a failed result that quotes the redacted `line` and gives `reason`."""
    return TrialResult(
        "failed", message=f"its last line, {truncate_middle(redact_diagnostic(line), 80)}, {reason}"
    )


def _quote_non_finite(token: re.Match[str]) -> str:
    """Return `token`, quoted if it is NaN or infinity, which `printf` writes but JSON does not allow."""
    return f'"{token[0]}"' if token["non_finite"] else token[0]


def _split_values(line: str, expected_count: int) -> list[object]:
    """Split `line` at spaces and semicolons or, if it has none and `expected_count` is not 1, at commas."""
    # Spaces take precedence over commas as separators, so that `2,5 3,1` keeps its decimal commas.
    parts = re.split(r"[,;]?\s+|;", line)
    if len(parts) > 1 or expected_count == 1:
        return list(parts)
    return list(line.split(","))


def _select_outcomes(
    result: Mapping[object, object], question: Question, goal_names: list[str]
) -> dict[str, object]:
    """Return the fields of `result` that match `goal_names`. Raise if a goal of `question` is missing."""
    fields = {str(name): value for name, value in result.items() if value is not None}
    field_names = {}
    for goal in goal_names:
        if name := find_column(goal, fields):
            field_names[goal] = name
    if missing_goals := [goal for goal in question.goals if goal not in field_names]:
        raise LabelerError(
            f"it gave no {format_list(missing_goals)}, only {format_list(fields) or 'an empty object'}"
        )
    return {goal: fields[name] for goal, name in field_names.items()}
