"""The event types. Each class declares its stored fields and its description in the history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, NotRequired, Self, TypedDict, override

from labeler.core.stored_fields import Key, get_stored_values
from labeler.storage import StoredOutcomes
from labeler.utils.formatting import format_count, format_stored_outcomes

type QuestionSubject = frozenset[int]
"""The row numbers that a question is about: one row, or an unordered pair."""

EVENT_TYPES_BY_TAG: dict[str, type[Event]] = {}
"""The concrete event types, registered by `Event.__init_subclass__`."""


class EventMetadata(TypedDict):
    """The keyword arguments that every event type accepts."""

    author: str
    note: NotRequired[str]
    via: NotRequired[str]
    diagnostic: NotRequired[str]


@dataclass(kw_only=True)
class Event:
    """The base class of all events. Adding a field that has a default requires no migration."""

    tag: ClassVar[str]
    """The name of the event type in the store."""
    kind: ClassVar[str]
    """The name of the event type in the history."""
    description_template: ClassVar[str]
    """A format string whose placeholders are stored keys, or `values` for the outcomes."""
    author: Annotated[str, Key("author")]
    note: Annotated[str, Key("note")] = ""
    via: Annotated[str, Key("via")] = ""
    """The user who entered the event, if that is not `author`."""
    diagnostic: Annotated[str, Key("diagnostic")] = ""
    id: Annotated[int, Key("id")] = 0
    time: Annotated[str, Key("time")] = ""

    def __init_subclass__(cls, tag: str = "", kind: str = "", phrase: str = "") -> None:
        """Register the subclass under `tag`. A subclass without a tag is a base class, and is never stored.

        `kind` defaults to `tag`, and `phrase` becomes the `description_template`.
        """
        if tag:
            cls.tag = tag
            cls.kind = kind or tag
            cls.description_template = phrase
            EVENT_TYPES_BY_TAG[tag] = cls

    @property
    def is_undoable(self) -> bool:
        """Whether the `undo` command can revert this event."""
        return False

    def describe(self) -> str:
        """Return the text of this event in the history."""
        values = format_stored_outcomes(get_outcomes(self)) or RowMarkedInfeasible.description_template
        return self.description_template.format(values=values, **get_stored_values(self))


@dataclass(kw_only=True)
class RowEvent(Event):
    """The base class of events about one row or a pair of rows."""

    row: Annotated[int, Key("row")]
    other_row: Annotated[int | None, Key("other")] = None
    target_id: Annotated[int | None, Key("target")] = None
    """The id of the earlier event that this one answers, completes, corrects or retracts."""

    @property
    def subject(self) -> QuestionSubject:
        """The set of `row` and, if there is one, `other_row`."""
        return frozenset((self.row, self.other_row or self.row))


@dataclass(kw_only=True)
class QuestionAsked(RowEvent, tag="ask"):
    """A question was issued. It stays open until it is answered, released or undone."""

    strategy: Annotated[str | None, Key("strategy")] = None
    reason: Annotated[str, Key("reason")] = ""
    stage: Annotated[str, Key("stage")] = ""
    forecasts: Annotated[dict[str, list[float]], Key("forecasts")] = field(default_factory=dict)
    is_batch: Annotated[bool, Key("batch")] = False
    """Whether it is part of a batch. Undoing an earlier answer leaves it open, as its run may have begun."""
    has_priority: Annotated[bool, Key("first")] = False
    """Whether it precedes the other open questions."""
    has_strategy_state: Annotated[bool, Key("resumable")] = False
    """Whether the strategy's state is stored as this event's attachment."""
    claimant: Annotated[str | None, Key("claimant")] = None
    """The process that is running it, as a JSON-encoded `Claimant`."""
    is_repeat: Annotated[bool, Key("repeat")] = False
    """Whether it requests another label for a row that already has one."""
    is_second_opinion: Annotated[bool, Key("second")] = False
    """Whether it requests a second opinion or a vote in a dispute, without showing the earlier answers."""
    is_check: Annotated[bool, Key("check")] = False
    """Whether the row was drawn at random, to test the prediction in `forecasts`."""
    is_audit: Annotated[bool, Key("audit")] = False
    """Whether the strategy picked the row regardless of model uncertainty, to test `forecasts`."""
    is_restricted: Annotated[bool, Key("restricted")] = False
    """Whether the row was picked from only the rows that met the batch's conditions."""


@dataclass(kw_only=True)
class RowCreated(RowEvent, tag="made"):
    """A row was appended to the table. A single row is too small for a chunk, so the log stores its cells."""

    cells: Annotated[dict[str, str], Key("cells")]

    @classmethod
    def from_cells(cls, row: int, cells: Mapping[str, str | None], author: str) -> Self:
        """Return the event that creates `row` with `cells`, omitting the cells that are None."""
        non_null_cells = {name: cell for name, cell in cells.items() if cell is not None}
        return cls(row=row, cells=non_null_cells, author=author)


class QuestionReleased(RowEvent, tag="release", phrase="question released"):
    """An open question was closed without an answer."""


@dataclass(kw_only=True)
class StatementEvent(RowEvent):
    """The base class of answers and of their corrections."""

    is_imported: Annotated[bool, Key("imported")] = False
    """Whether it was imported from a table."""

    @property
    @override
    def is_undoable(self) -> bool:
        return not self.is_imported


@dataclass(kw_only=True)
class AnswerEvent(StatementEvent):
    """The base class of observations, comparisons and deferrals."""

    uses_budget: ClassVar[bool] = True
    strategy: Annotated[str | None, Key("strategy")] = None
    """The strategy that picked the row, or None if a person chose it."""


@dataclass(kw_only=True)
class ObservationEvent(AnswerEvent):
    """The base class of answers that add a measurement to a row."""

    outcomes: Annotated[StoredOutcomes, Key("outcomes")] = field(default_factory=dict)
    partial_prior_id: Annotated[int | None, Key("completes")] = None
    """The id of the partial prior that is merged into this event, so that the two count once."""
    is_infeasible: Annotated[bool, Key("infeasible")] = False


@dataclass(kw_only=True)
class LabelRecorded(ObservationEvent, tag="label", phrase="{values}"):
    """A row received its first label."""

    needs_second_opinion: Annotated[bool, Key("shared")] = False
    """Whether the row is selected for a second opinion."""


class ReplicateRecorded(ObservationEvent, tag="replicate", phrase="replicate: {values}"):
    """An answered row was measured again."""


class OpinionRecorded(ObservationEvent, tag="opinion", phrase="second opinion: {values}"):
    """An author labelled a row that another author had already labelled."""


class DisputeSettled(ObservationEvent, tag="settlement", phrase="settled: {values}"):
    """A row received final outcomes, which take precedence over its other measurements."""

    uses_budget = False


@dataclass(kw_only=True)
class RowMarkedInfeasible(ObservationEvent, tag="infeasible", phrase="cannot work"):
    """A measurement found the row to be infeasible."""

    is_infeasible: Annotated[bool, Key("infeasible")] = True
    timeout_seconds: Annotated[float | None, Key("timeout")] = None
    """The timeout that the run exceeded, if that is the only reason for marking it infeasible."""


@dataclass(kw_only=True)
class PriorRecorded(ObservationEvent, tag="prior", phrase="came with the table: {values}"):
    """Outcomes were imported with a table."""

    uses_budget = False
    is_imported: Annotated[bool, Key("imported")] = True
    is_partial: Annotated[bool, Key("partial")] = False
    """Whether some outcomes are still missing, so that an open question on the row stays open."""


@dataclass(kw_only=True)
class PriorRevised(PriorRecorded, tag="revision", kind="prior", phrase="known in advance, now {values}"):
    """An outcome that is known in advance was corrected on a row without measurements."""

    is_imported: Annotated[bool, Key("imported")] = False
    is_partial: Annotated[bool, Key("partial")] = True


class ComparisonRecorded(AnswerEvent, tag="comparison", phrase="better than row {other}"):
    """`row` was preferred to `other_row`."""


class TieRecorded(ComparisonRecorded, tag="tie", phrase="as good as row {other}"):
    """`row` and `other_row` were rated as equal."""


class DeferralEvent(AnswerEvent):
    """The base class of answers that close a question without giving a label."""

    uses_budget = False


class RowDeferred(DeferralEvent, tag="later", phrase="later"):
    """A row was skipped, and may be asked again later."""


class RowExcluded(DeferralEvent, tag="never", phrase="never"):
    """A row was excluded from all future questions."""


class RunFailed(DeferralEvent, tag="failed", phrase="the run went wrong"):
    """The run that measured a row failed. The row may be asked again later."""


class ComparisonSkipped(DeferralEvent, tag="unsure", phrase="cannot tell against row {other}"):
    """The author could not decide between `row` and `other_row`."""


@dataclass(kw_only=True)
class AmendmentEvent(StatementEvent):
    """The base class of events that change the outcomes of the measurement `target_id`."""

    outcomes: Annotated[StoredOutcomes, Key("outcomes")] = field(default_factory=dict)


class LabelCompleted(AmendmentEvent, tag="rest", phrase="the rest: {values}"):
    """Missing outcomes were added to a partial label."""


@dataclass(kw_only=True)
class LabelFixed(AmendmentEvent, tag="fix", phrase="fixed: {values}"):
    """A label was corrected. Empty `outcomes` mark the measurement as infeasible."""

    previous_outcomes: Annotated[StoredOutcomes, Key("was")] = field(default_factory=dict)
    known_goal_names: Annotated[list[str], Key("known")] = field(default_factory=list)
    """The goals in `outcomes` that were known in advance. Their correction applies to every replicate."""

    @override
    def describe(self) -> str:
        description = super().describe()
        if self.previous_outcomes:
            description += f" (was {format_stored_outcomes(self.previous_outcomes)})"
        return description


@dataclass(kw_only=True)
class ComparisonFixed(StatementEvent, tag="rejudgement", kind="fix"):
    """The comparison `target_id` was corrected: `row` is now preferred to `other_row`, or tied with it."""

    is_tie: Annotated[bool, Key("tie")] = False

    @override
    def describe(self) -> str:
        event_type = TieRecorded if self.is_tie else ComparisonRecorded
        return "fixed: " + event_type.description_template.format(other=self.other_row)


class RetractionEvent(RowEvent):
    """The base class of events that retract `target_id`. The history describes the two together."""


@dataclass(kw_only=True)
class LabelVoided(RetractionEvent, StatementEvent, tag="void", phrase="voided"):
    """A measurement or comparison was invalidated, and any budget that it used was refunded."""

    withdrawn_goal_names: Annotated[list[str], Key("withdrawn")] = field(default_factory=list)
    """The goals whose voided values remain in the table, and must not count as known in advance later."""


@dataclass(kw_only=True)
class EventUndone(RetractionEvent, tag="undo", phrase="took back"):
    """The event `target_id` was undone. `row` is 0 if the target is not a `RowEvent`."""

    changes_settings: Annotated[bool, Key("changes_settings")] = False


class UndoableStudyEvent(Event):
    """The base class of undoable events that are not about a particular row."""

    @property
    @override
    def is_undoable(self) -> bool:
        return True


@dataclass(kw_only=True)
class ExclusionRuleAdded(UndoableStudyEvent, tag="ban", kind="never", phrase="never, where {condition}"):
    """All rows that meet `condition` were excluded, including rows that are added later."""

    condition: Annotated[str, Key("condition")]


@dataclass(kw_only=True)
class BackgroundAdded(UndoableStudyEvent, tag="background"):
    """Background rows were added, with all the columns of their source table."""

    column_names: Annotated[list[str], Key("names")]
    rows: Annotated[list[list[str | None]], Key("lines")]

    @override
    def describe(self) -> str:
        return f"added {format_count(len(self.rows), 'background row')}"


class NoteAdded(RowEvent, tag="note", phrase="note"):
    """A note was attached to a row."""


@dataclass(kw_only=True)
class ExtraCellsRecorded(RowEvent, tag="extras"):
    """Cells of extra columns were attached to the measurement `target_id` or, without one, to the row."""

    cells: Annotated[dict[str, str], Key("cells")]

    @override
    def describe(self) -> str:
        return f"also {format_stored_outcomes(self.cells)}"


@dataclass(kw_only=True)
class SettingsChanged(Event, tag="set", phrase="{summary}"):
    """The settings or the table changed."""

    summary: Annotated[str, Key("summary")]
    metadata_only: Annotated[bool, Key("light")] = False
    """Whether the table and the labels keep their meaning, so that neither has to be reloaded."""
    declared_classes: Annotated[Sequence[str], Key("declared_classes")] = ()
    second_opinion_rows: Annotated[Sequence[int], Key("shared_rows")] = ()
    """Rows that were labelled before the overlap was raised, and are now selected for a second opinion."""


@dataclass(kw_only=True)
class ClassesRenamed(SettingsChanged, tag="rename", kind="set"):
    """Classes of the goal `goal_name` were renamed simultaneously. Earlier events keep the original names."""

    goal_name: Annotated[str, Key("goal")]
    name_mapping: Annotated[dict[str, str], Key("names")]
    """The new name of each renamed class, by its old name."""
    previous_classes: Annotated[list[str], Key("previous_classes")]
    previous_aliases: Annotated[dict[str, str], Key("previous_aliases")]
    previous_positive_class: Annotated[str, Key("previous_wanted")]

    @property
    @override
    def is_undoable(self) -> bool:
        return True

    @property
    def inverse_name_mapping(self) -> dict[str, str]:
        """The old name for each new name. A merged class reverts to the part that kept its name."""
        unchanged_names = set(self.previous_classes) - self.name_mapping.keys()
        return {
            new_name: old_name
            for old_name, new_name in reversed(self.name_mapping.items())
            if new_name not in unchanged_names
        }

    @override
    def describe(self) -> str:
        phrases = []
        for old_name, new_name in self.name_mapping.items():
            phrase = f"class {old_name} → {new_name}"
            if self.inverse_name_mapping.get(new_name) != old_name:
                phrase += " (merged)"
            phrases.append(phrase)
        return "; ".join(phrases)


@dataclass(kw_only=True)
class TableAdded(SettingsChanged, tag="add", phrase="{summary}"):
    """A table was imported into the study."""

    previous_candidate_count: Annotated[int, Key("previous_candidate_count")] = 0
    """The candidate count before the import. Formats 0001 and 0002 did not store it, and read as 0."""

    @property
    def has_new_rows(self) -> bool:
        return self.summary.startswith("added rows")


class ClassAdded(SettingsChanged, tag="class", phrase="new class {summary}"):
    """An answer introduced the class that `summary` names."""


class ClassDropped(SettingsChanged, tag="drop", phrase="dropped the class {summary}"):
    """The class that `summary` names was removed, because the answer that introduced it was undone."""


@dataclass(kw_only=True)
class RowsClustered(Event, tag="group", phrase="{count} groups by {method}"):
    """The candidates were clustered. The event's attachment holds the group of each candidate."""

    method: Annotated[str, Key("method")]
    group_count: Annotated[int, Key("count")]


@dataclass(kw_only=True)
class GroupNamed(Event, tag="name", phrase="named group {group}"):
    """A group was given the name in `note`."""

    group_number: Annotated[int, Key("group")]


def get_outcomes(event: Event) -> StoredOutcomes:
    """Return the outcomes of `event`, or an empty dictionary if its type has none."""
    return event.outcomes if isinstance(event, ObservationEvent | AmendmentEvent) else {}
