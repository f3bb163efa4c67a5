"""The records that a study returns to its callers. A `row` is always a 1-based row number."""

from dataclasses import dataclass, field
from typing import Any, Literal

from labeler.core.evidence import Forecast
from labeler.core.goals import Goal
from labeler.goal_text import format_goal
from labeler.tables.columns import Column
from labeler.utils.formatting import format_count, format_list

InputValue = int | float | str | None
RowState = Literal[
    "labelled",
    "partial",
    "infeasible",
    "compared",
    "open",
    "later",
    "failed",
    "never",
    "unlabelled",
    "disputed",
]


@dataclass(frozen=True)
class Question:
    """A row to label, or a pair of rows (`row` and `other`) to compare."""

    row: int
    inputs: dict[str, InputValue]
    """The row's inputs and identifiers."""
    written: dict[str, str | None]
    """The same cells, as text in the table's own spelling."""
    goals: tuple[str, ...] = ()
    """The names of the goals to answer. The outcomes of the others are in `known`."""
    known: dict[str, float | str] = field(default_factory=dict)
    other: int | None = None
    other_inputs: dict[str, InputValue] = field(default_factory=dict)
    other_written: dict[str, str | None] = field(default_factory=dict)
    reason: str = ""
    stage: str = ""
    author: str = ""
    again: bool = False
    """Whether the row already has a label, so that the answer would be a replicate."""
    second_opinion: bool = False
    """Whether another author has answered this question. That answer is hidden."""
    check: bool = False
    """Whether the row was drawn at random to check the predictions."""

    def to_dict(self) -> dict[str, Any]:
        """Return the row numbers and inputs as JSON-compatible data."""
        if self.other is None:
            return {"row": self.row, "inputs": self.inputs}
        return {
            "row": self.row,
            "inputs": self.inputs,
            "other": self.other,
            "other_inputs": self.other_inputs,
        }


@dataclass(frozen=True)
class RowResult:
    """The current state of a row. Its `outcomes` are measured, never predicted."""

    row: int
    inputs: dict[str, InputValue]
    state: RowState
    outcomes: dict[str, float | str]
    """The mean of the row's replicates."""
    replicates: int
    spread: dict[str, float]
    """The replicates' standard deviation, for the goals that have two or more."""
    notes: tuple[str, ...] = ()
    score: float | None = None
    """The distance to the ideal, or the preference score in a pairwise study. Lower is better."""
    within_limits: bool = True
    group: str | None = None
    """The user-assigned name of the row's group."""
    written: dict[str, str | None] = field(default_factory=dict)
    """The inputs, as text in the table's own spelling."""
    could_not_work: int = 0
    """The number of attempts that were marked infeasible. `replicates` counts the others."""
    estimates: dict[str, Forecast] = field(default_factory=dict)
    """Under noise, the model's estimates of the true outcomes."""
    chances: dict[str, float] = field(default_factory=dict)
    """Under noise, the probability that each goal's true outcome is within its limits."""
    opinions: dict[str, dict[str, float | str]] = field(default_factory=dict)
    """Each author's answer, if several have given one."""
    within_ranges: bool = True
    """False if an outcome lies outside its goal's target range."""
    allowed: bool = True
    """False for a labelled row that the factors or a `skip --never` rule out now. It cannot win."""
    remarks: tuple[str, ...] = ()
    """Warnings on the winner: a missed target range, a factor at its bound, or a better excluded row."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "row": self.row,
            "inputs": dict(self.inputs),
            "state": self.state,
            "outcomes": dict(self.outcomes),
            "replicates": self.replicates,
            "spread": dict(self.spread),
            "notes": self.notes,
            "score": self.score,
            "within_limits": self.within_limits,
            "group": self.group,
            "could_not_work": self.could_not_work,
            "estimates": {name: estimate.to_dict() for name, estimate in self.estimates.items()},
            "chances": dict(self.chances),
            "opinions": {author: dict(outcomes) for author, outcomes in self.opinions.items()},
            "within_ranges": self.within_ranges,
            "allowed": self.allowed,
            "remarks": self.remarks,
        }


@dataclass(frozen=True)
class RowPrediction:
    """The model's prediction of one goal for one row."""

    result: RowResult
    goal: str
    predicted: float | str
    confidence: float | None = None
    """For a class, the probability that `predicted` is correct."""
    low: float | None = None
    high: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "goal": self.goal,
            "predicted": self.predicted,
            "confidence": self.confidence,
            "low": self.low,
            "high": self.high,
        } | self.result.to_dict()


@dataclass(frozen=True)
class PredictionCheck:
    """The accuracy of the predictions on rows drawn at random."""

    correct_count: int
    row_count: int
    low: float
    high: float
    """`low` and `high` bound the exact 95% interval of the accuracy (Clopper and Pearson)."""


@dataclass(frozen=True)
class HistoryEntry:
    """One answer, correction or other change in the history."""

    number: int
    time: str
    author: str
    kind: str
    row: int | None
    other: int | None
    outcomes: dict[str, float | str]
    """The outcomes as recorded, except that a class has its current name."""
    note: str
    strategy: str | None
    target: int | None
    status: Literal["", "fixed", "voided", "undone"]
    text: str
    """A description of the event for the user."""
    forecasts: dict[str, Forecast] = field(default_factory=dict)
    """The model's predictions from before the answer."""
    diagnostic: str = ""
    """The last output of a failed program. It may contain secrets, so exports and reports omit it."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "time": self.time,
            "author": self.author,
            "kind": self.kind,
            "row": self.row,
            "other": self.other,
            "outcomes": dict(self.outcomes),
            "note": self.note,
            "strategy": self.strategy,
            "target": self.target,
            "status": self.status,
            "text": self.text,
            "forecasts": {name: forecast.to_dict() for name, forecast in self.forecasts.items()},
            "diagnostic": self.diagnostic,
        }


@dataclass(frozen=True)
class StudyProgress:
    """The improvements of a study so far, and the advice on stopping."""

    spent: list[int]
    """For each improvement, the number of labels spent when it occurred."""
    best: list[RowResult]
    """For each improvement, the row that became the best."""
    since_gain: int
    advice: str
    can_stop: bool
    estimate: Forecast | None
    """The aim's measure of what is left to do, if it has one."""
    found: list[int] = field(default_factory=list)
    """When finding: for each positive row, the number of labels spent when it was found."""
    counts: dict[str, int] = field(default_factory=dict)
    """The number of labelled rows in each class, in descending order."""
    check: PredictionCheck | None = None
    p_value: float | None = None
    """When finding, the p-value of the null hypothesis that the recall is under 95%."""


@dataclass(frozen=True)
class StudyStatus:
    """A snapshot of a study's settings, counts and result."""

    budget: int
    spent: int
    labelled: int
    candidates: int
    rows: int
    best: RowResult | None
    columns: tuple[Column, ...]
    goals: tuple[Goal, ...]
    strategy: str
    seed: int
    compare: bool
    open: list[Question]
    non_dominated: list[int]
    partial: list[int]
    """The rows that have only some of their outcomes."""
    infeasible: list[int]
    advice: str
    can_stop: bool
    estimate: Forecast | None
    counts: dict[str, int]
    disputed: list[int]
    """The rows whose answers tie."""
    hidden: int
    """The number of labels that are hidden from this author until they have a second opinion."""
    factors: str = ""
    """The number of combinations of the factors, as text."""
    never: list[str] = field(default_factory=list)
    """The conditions that exclude rows permanently."""
    background: int = 0
    p_value: float | None = None
    """See `StudyProgress.p_value`."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "budget": self.budget,
            "spent": self.spent,
            "labelled": self.labelled,
            "candidates": self.candidates,
            "rows": self.rows,
            "best": self.best.to_dict() if self.best else None,
            "columns": [
                {"name": column.name, "type": column.type, "role": column.role} for column in self.columns
            ],
            "goals": [format_goal(goal) for goal in self.goals],
            "strategy": self.strategy,
            "seed": self.seed,
            "compare": self.compare,
            "open": [question.to_dict() | {"author": question.author} for question in self.open],
            "non_dominated": list(self.non_dominated),
            "partial": list(self.partial),
            "infeasible": list(self.infeasible),
            "advice": self.advice,
            "can_stop": self.can_stop,
            "estimate": self.estimate.to_dict() if self.estimate else None,
            "counts": dict(self.counts),
            "disputed": list(self.disputed),
            "hidden": self.hidden,
            "factors": self.factors,
            "never": list(self.never),
            "background": self.background,
            "p_value": self.p_value,
        }


@dataclass(frozen=True)
class TableImportSummary:
    """The counts from adding a table's rows to a study."""

    added_count: int
    existing_count: int
    label_count: int
    is_background: bool = False

    def __str__(self) -> str:
        existing_text = f"{self.existing_count:,} already present"
        if self.is_background:
            return f"{format_count(self.added_count, 'background row')} added, {existing_text}"
        text = f"{self.added_count:,} added, {existing_text}"
        if self.label_count:
            text += f", {format_count(self.label_count, 'earlier measurement')} recorded"
        return text


@dataclass(frozen=True)
class WorksheetImportSummary:
    """The counts from importing a filled-in worksheet."""

    recorded_count: int = 0
    fixed_count: int = 0
    unchanged_count: int = 0
    blank_count: int = 0
    moved_rows: dict[int, int] = field(default_factory=dict)
    """Maps each asked row whose inputs were edited in the worksheet to the row with the edited inputs."""

    def __str__(self) -> str:
        optional_counts = (
            (self.fixed_count, "fixed"),
            (self.unchanged_count, "already recorded"),
            (self.blank_count, "left blank"),
        )
        phrases = [f"{self.recorded_count:,} saved"]
        phrases += [f"{count:,} {description}" for count, description in optional_counts if count]
        text = ", ".join(phrases)
        if self.moved_rows:
            moves = format_list(
                f"row {asked_row} was run as row {actual_row}"
                for asked_row, actual_row in self.moved_rows.items()
            )
            text += f" ({moves})"
        return text
