"""The fold of the event log into the study's state: measurements, open questions and spent budget."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, cast

from labeler.core.evidence import compute_backoff_label_count
from labeler.core.goals import Goal
from labeler.parsing.outcomes import format_outcome
from labeler.storage import StoredOutcomes
from labeler.study.event_log import events
from labeler.study.event_log.aggregation import Measurement, RowAggregate, aggregate_measurements
from labeler.study.event_log.events import QuestionSubject
from labeler.study.event_log.log import EventLog
from labeler.study.records import RowState


class RowComparison(NamedTuple):
    """The result of comparing two rows, which are identified by their row numbers."""

    better_row: int
    worse_row: int
    is_tie: bool

    @property
    def rows(self) -> tuple[int, int]:
        return self.better_row, self.worse_row


class Deferral(NamedTuple):
    """The backoff state of a subject that was skipped, failed or excluded."""

    kind: str
    """The `kind` of the latest `DeferralEvent`."""
    deferral_count: int
    retry_at_spent_budget: float
    """The spent budget at which the subject may be picked again. It is infinite for an excluded row."""


@dataclass
class StudyState:
    """The state of a study after the events that have been passed to `apply`."""

    goals: tuple[Goal, ...]
    spent_budget: int = 0
    measurements: dict[int, dict[int, Measurement]] = field(default_factory=dict)
    """By row, and then by the id of the event that first recorded the measurement."""
    comparisons: dict[int, RowComparison] = field(default_factory=dict)
    """By the id of the event that first recorded the comparison."""
    open_questions: dict[QuestionSubject, events.QuestionAsked] = field(default_factory=dict)
    deferrals: dict[QuestionSubject, Deferral] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=dict)
    extra_cells: dict[int, dict[int, dict[str, str]]] = field(default_factory=dict)
    """By row, and then by measurement id. The id 0 stands for the row itself."""
    withdrawn_goal_names: dict[int, set[str]] = field(default_factory=dict)
    """By row, the goals whose value in the table was voided."""
    failed_rows: list[int] = field(default_factory=list)
    """The row of each failed run."""
    first_label_count: int = 0
    """The number of `LabelRecorded` events."""
    second_opinion_rows: dict[int, None] = field(default_factory=dict)
    """The ordered set of rows that are selected for a second opinion and have none yet."""
    hidden_rows: frozenset[int] = frozenset()
    """In an author's view, the rows whose answers are omitted."""
    check_questions: list[events.QuestionAsked] = field(default_factory=list)
    audited_classes: dict[int, str] = field(default_factory=dict)
    """For each row that answered an audit or a check, the class that was predicted before the answer."""
    last_goal_change_id: int = 0
    """The id of the last event that may have changed the goals."""
    declined_opinions: set[tuple[int, str]] = field(default_factory=set)
    """The `(row, author)` pairs for which a second opinion must not be requested again."""
    exclusion_rules: list[events.ExclusionRuleAdded] = field(default_factory=list)
    background_events: list[events.BackgroundAdded] = field(default_factory=list)
    row_additions: list[events.TableAdded] = field(default_factory=list)
    outdated_pick_ranges: list[range] = field(default_factory=list)
    """The ranges of event ids whose picks were made under other settings or under an undone exclusion.

    A `SettingsChanged` adds all earlier ids, unless it is metadata-only, a `TableAdded` or a
    `ClassesRenamed`. `replay_log` adds the ids from each undone exclusion up to its undo.
    """
    last_pick: events.QuestionAsked | None = None
    clustering: events.RowsClustered | None = None
    group_names: dict[int, str] = field(default_factory=dict)
    _comparison_counts: Counter[int] = field(default_factory=Counter)
    """By row, the number of current comparisons that include it."""
    _merged_priors: dict[int, dict[int, Measurement]] = field(default_factory=dict)
    """By measurement id, the partial prior that was merged into it. Voiding the measurement restores it."""
    _aggregate_cache: dict[int, RowAggregate] = field(default_factory=dict)
    _last_answered_pick_id: int = 0
    """The id of the newest of the strategy's questions that has an answer."""
    _possibly_unlabelled_rows: set[int] = field(default_factory=set)
    """A superset of the answered rows whose state is not "labelled", so that no query scans all rows."""

    @property
    def has_classes(self) -> bool:
        return any(goal.is_nominal for goal in self.goals)

    def get_aggregate(self, row: int) -> RowAggregate:
        """Return the aggregate of the measurements of `row`, which is cached until the row's next event."""
        if row not in self._aggregate_cache:
            measurements = self.measurements.get(row, {}).values()
            self._aggregate_cache[row] = aggregate_measurements(self.goals, measurements)
        return self._aggregate_cache[row]

    def get_known_outcomes(self, row: int, table_outcomes: StoredOutcomes) -> StoredOutcomes:
        """Return the outcomes of `row` that are known in advance, so that an answer may omit them.

        They are `table_outcomes`, with the additions, corrections and withdrawals in the log applied.
        """
        aggregate = self.get_aggregate(row)
        withdrawn_names = self.withdrawn_goal_names.get(row, ())
        known_outcomes = {
            name: value for name, value in table_outcomes.items() if name not in withdrawn_names
        }
        if aggregate.is_answered:
            return {name: aggregate.outcomes.get(name, value) for name, value in known_outcomes.items()}
        return known_outcomes | aggregate.outcomes

    def get_extra_cells_by_measurement_id(self, row: int) -> dict[int, dict[str, str]]:
        """Return the extra cells of the current measurements of `row` by id, and of the row itself at 0."""
        measurements = self.measurements.get(row, {})
        return {
            measurement_id: cells
            for measurement_id, cells in self.extra_cells.get(row, {}).items()
            if not measurement_id or measurement_id in measurements
        }

    def get_row_state(self, row: int) -> RowState:
        """Return the state of `row` that users see."""
        aggregate = self.get_aggregate(row)
        if aggregate.is_answered and aggregate.state:
            return aggregate.state
        if self._comparison_counts[row]:
            return "compared"
        if any(row in subject for subject in self.open_questions):
            return "open"
        deferral = self.deferrals.get(frozenset([row]))
        return cast(RowState, deferral.kind) if deferral else "unlabelled"

    def copy_with_hidden_rows(self, rows: Collection[int], goals: tuple[Goal, ...]) -> StudyState:
        """Return a shallow copy without the measurements, notes and extra cells of `rows`.

        The copy has `goals`, which may lack the classes that only those rows use.
        """
        measurements = {row: labels for row, labels in self.measurements.items() if row not in rows}
        unlabelled_rows = set(self._get_answered_but_unlabelled_rows())
        keeps_class_numbers = all(
            old_goal.words[: len(new_goal.words)] == new_goal.words
            for old_goal, new_goal in zip(self.goals, goals, strict=True)
        )
        aggregate_cache = (
            {row: self.get_aggregate(row) for row in measurements} if keeps_class_numbers else {}
        )
        return replace(
            self,
            goals=goals,
            measurements=measurements,
            notes={row: notes for row, notes in self.notes.items() if row not in rows},
            extra_cells={row: cells for row, cells in self.extra_cells.items() if row not in rows},
            hidden_rows=frozenset(rows),
            _possibly_unlabelled_rows=unlabelled_rows,
            _aggregate_cache=aggregate_cache,
        )

    def get_rows_in_state(self, row_state: Literal["partial", "infeasible", "disputed"]) -> list[int]:
        """Return the answered rows that are in `row_state`, in ascending order."""
        return [
            row
            for row in self._get_answered_but_unlabelled_rows()
            if self.get_aggregate(row).state == row_state
        ]

    def get_answered_rows_without_usable_label(self) -> list[int]:
        """Return the answered rows that yield no label: hidden, disputed, or with former goals only."""
        unusable_rows = (
            row
            for row in self._get_answered_but_unlabelled_rows()
            if self.get_aggregate(row).is_answered_without_usable_label
        )
        return [*self.hidden_rows, *unusable_rows]

    def _get_answered_but_unlabelled_rows(self) -> list[int]:
        """Return the sorted answered rows that are not "labelled", and prune the set that tracks them."""
        for row in list(self._possibly_unlabelled_rows):
            aggregate = self.get_aggregate(row)
            if aggregate.state == "labelled" or not aggregate.is_answered:
                self._possibly_unlabelled_rows.discard(row)
        return sorted(self._possibly_unlabelled_rows)

    def is_excluded(self, subject: QuestionSubject) -> bool:
        """Return whether a `RowExcluded` event applies to any row of `subject`."""
        deferrals = (self.deferrals.get(frozenset([row])) for row in subject)
        return any(deferral and deferral.kind == events.RowExcluded.kind for deferral in deferrals)

    def get_unresolved_rows(self) -> list[int]:
        """Return the rows whose question or answer has yielded no usable label, in ascending order.

        They are the unanswered rows that were skipped or failed, the answered rows without a usable label,
        and the unmeasured rows whose open question is older than an answered pick.
        """
        deferred_rows = (
            row
            for subject, deferral in self.deferrals.items()
            if len(subject) == 1 and deferral.kind != events.RowExcluded.kind
            for row in subject
            if not self.get_aggregate(row).is_answered
        )
        return sorted(
            {
                *deferred_rows,
                *self.get_answered_rows_without_usable_label(),
                *self._get_open_rows_before_last_answered_pick(),
            }
        )

    def _get_open_rows_before_last_answered_pick(self) -> list[int]:
        """Return the unmeasured rows of the open single-row questions that precede an answered pick."""
        return [
            row
            for subject, question in self.open_questions.items()
            if len(subject) == 1 and question.id < self._last_answered_pick_id
            for row in subject
            if row not in self.measurements
        ]

    def get_individually_excluded_rows(self) -> list[int]:
        """Return the rows that were excluded individually, as opposed to by an exclusion rule."""
        return [
            row
            for subject, deferral in self.deferrals.items()
            if deferral.kind == events.RowExcluded.kind
            for row in subject
        ]

    def get_subjects_in_backoff(self) -> list[QuestionSubject]:
        """Return the subjects whose backoff has not expired, including the excluded rows."""
        return [
            subject
            for subject, deferral in self.deferrals.items()
            if self.spent_budget < deferral.retry_at_spent_budget
        ]

    def get_audit_error_flags(self) -> tuple[bool, ...]:
        """Return, for each labelled row in `audited_classes`, whether its prediction was wrong."""
        errors = []
        for row, predicted_class in self.audited_classes.items():
            aggregate = self.get_aggregate(row)
            if aggregate.state == "labelled":
                errors.append(predicted_class not in aggregate.outcomes.values())
        return tuple(errors)

    def apply(self, event: events.Event) -> None:
        """Update the state in place with `event`.

        An `EventUndone` does not revert its target, which requires `replay_log`. It does invalidate the
        audits if its `changes_settings` is set.
        """
        if isinstance(event, events.RowEvent):
            self._apply_row_event(event)
        else:
            self._apply_study_event(event)

    def _apply_row_event(self, event: events.RowEvent) -> None:
        """Apply `event`, invalidate the cached aggregate of its row, and store its note."""
        match event:
            case events.QuestionAsked():
                self._apply_question(event)
            case events.QuestionReleased():
                self.open_questions.pop(event.subject, None)
            case events.DeferralEvent():
                self._apply_deferral(event)
            case events.ObservationEvent():
                self._apply_observation(event)
            case events.ComparisonRecorded():
                self._charge_budget_and_close_question(event)
                self._comparison_counts.update(event.subject)
                is_tie = isinstance(event, events.TieRecorded)
                self.comparisons[event.id] = RowComparison(event.row, event.other_row or 0, is_tie)
            case events.ComparisonFixed() if event.target_id in self.comparisons:
                comparison = RowComparison(event.row, event.other_row or 0, event.is_tie)
                self.comparisons[event.target_id] = comparison
            case events.AmendmentEvent():
                self._apply_amendment(event)
            case events.LabelVoided():
                self._apply_void(event)
            case events.ExtraCellsRecorded():
                cells_by_measurement = self.extra_cells.setdefault(event.row, {})
                cells_by_measurement.setdefault(event.target_id or 0, {}).update(event.cells)
            case events.EventUndone() if event.changes_settings:
                self._invalidate_audits(event)
        self._aggregate_cache.pop(event.row, None)
        if isinstance(event, events.StatementEvent):
            self._possibly_unlabelled_rows.add(event.row)
        if event.note:
            self.notes.setdefault(event.row, []).append(event.note)

    def _apply_study_event(self, event: events.Event) -> None:
        """Apply `event`, which is not about a particular row."""
        match event:
            case events.TableAdded() if event.has_new_rows:
                self.row_additions.append(event)
            case events.SettingsChanged():
                self.second_opinion_rows.update(dict.fromkeys(event.second_opinion_rows))
                if not (event.metadata_only or isinstance(event, events.TableAdded)):
                    self._invalidate_audits(event)
                    if not isinstance(event, events.ClassesRenamed):
                        self.outdated_pick_ranges.append(range(event.id))
            case events.ExclusionRuleAdded():
                self.exclusion_rules.append(event)
            case events.BackgroundAdded():
                self.background_events.append(event)
            case events.RowsClustered():
                self.clustering = event
                self.group_names = {}
            case events.GroupNamed():
                self.group_names[event.group_number] = event.note

    def _apply_question(self, question: events.QuestionAsked) -> None:
        """Open `question`, replacing any open question on the same subject."""
        self.open_questions.pop(question.subject, None)
        if question.has_priority:
            self.open_questions = {question.subject: question} | self.open_questions
        else:
            self.open_questions[question.subject] = question
        if question.is_check:
            self.check_questions.append(question)
        if question.has_strategy_state:
            self.last_pick = question

    def _apply_deferral(self, event: events.DeferralEvent) -> None:
        """Close the question on the subject of `event`, and start the subject's next backoff.

        A closed second-opinion question counts as declined by the author. A `RunFailed` is added to
        `failed_rows`, and starts no backoff if its row is excluded, so that the exclusion stays.
        """
        subject = event.subject
        question = self.open_questions.pop(subject, None)
        if question and question.is_second_opinion:
            self.declined_opinions.add((event.row, event.author))
        if isinstance(event, events.RunFailed):
            self.failed_rows.append(event.row)
            if self.is_excluded(subject):
                return
        previous_deferral = self.deferrals.pop(subject, None)
        deferral_count = previous_deferral.deferral_count + 1 if previous_deferral else 1
        is_permanent = isinstance(event, events.RowExcluded)
        backoff = math.inf if is_permanent else compute_backoff_label_count(deferral_count)
        self.deferrals[subject] = Deferral(event.kind, deferral_count, self.spent_budget + backoff)

    def _charge_budget_and_close_question(self, answer: events.AnswerEvent) -> None:
        """Charge `answer` to the budget, and remove the open question and the deferral of its subject."""
        if answer.uses_budget:
            self.spent_budget += 1
        self.open_questions.pop(answer.subject, None)
        self.deferrals.pop(answer.subject, None)

    def _invalidate_audits(self, event: events.Event) -> None:
        """Discard the audited predictions, and set `last_goal_change_id` to the id of `event`."""
        self.last_goal_change_id = event.id
        self.audited_classes.clear()

    def _record_audited_prediction(self, question: events.QuestionAsked) -> None:
        """Store the class that `question` predicted, if it is an audit or a check under the current goals."""
        if not (question.is_audit or question.is_check):
            return
        if question.id < self.last_goal_change_id or not self.has_classes:
            return
        (goal,) = self.goals
        if forecast := question.forecasts.get(goal.name):
            self.audited_classes[question.row] = format_outcome(goal, forecast[0])

    def _apply_observation(self, event: events.ObservationEvent) -> None:
        """Add the measurement in `event` to its row, replacing the partial prior that `event` completes.

        Unless `event` is itself a partial prior, close the row's question and charge any budget that
        `event` uses. Also update the audited predictions and the rows that await a second opinion.
        """
        question = self.open_questions.get(event.subject)
        is_strategy_pick = event.strategy is not None and not (question and question.is_restricted)
        if is_strategy_pick:
            self._last_answered_pick_id = max(self._last_answered_pick_id, event.target_id or 0)
        if not (isinstance(event, events.PriorRecorded) and event.is_partial):
            self._charge_budget_and_close_question(event)
        if isinstance(event, events.LabelRecorded):
            self.first_label_count += 1
            if question:
                self._record_audited_prediction(question)
            if event.needs_second_opinion:
                self.second_opinion_rows[event.row] = None
        elif isinstance(event, events.OpinionRecorded | events.DisputeSettled):
            self.second_opinion_rows.pop(event.row, None)
        measurements = self.measurements.setdefault(event.row, {})
        measurements[event.id] = Measurement(
            outcomes=event.outcomes,
            uses_budget=event.uses_budget,
            is_infeasible=event.is_infeasible,
            kind=event.kind,
            author=event.author,
            is_strategy_pick=is_strategy_pick,
            question_id=event.target_id or event.id,
        )
        if event.partial_prior_id in measurements:
            partial_prior = measurements.pop(event.partial_prior_id)
            self._merged_priors[event.id] = {event.partial_prior_id: partial_prior}

    def _apply_amendment(self, event: events.AmendmentEvent) -> None:
        """Merge `event.outcomes` into the target measurement, or mark that infeasible if they are empty.

        The `known_goal_names` of a `LabelFixed` are corrected in every feasible measurement of the row. Do
        nothing if the target was voided or undone.
        """
        measurements = self.measurements.get(event.row, {})
        if event.target_id not in measurements:
            return
        target = measurements[event.target_id]
        outcomes = target.outcomes | event.outcomes if event.outcomes else {}
        measurements[event.target_id] = replace(target, outcomes=outcomes, is_infeasible=not outcomes)
        if isinstance(event, events.LabelFixed) and event.known_goal_names:
            # An outcome that is known in advance has the same value in every replicate.
            known_outcomes = {name: outcomes[name] for name in event.known_goal_names}
            for measurement_id, measurement in measurements.items():
                if not measurement.is_infeasible:
                    corrected_outcomes = measurement.outcomes | known_outcomes
                    measurements[measurement_id] = replace(measurement, outcomes=corrected_outcomes)

    def _apply_void(self, event: events.LabelVoided) -> None:
        """Remove the comparison or measurement that `event` targets, and refund any budget that it used.

        A partial prior that was merged into the measurement is restored.
        """
        measurements = self.measurements.get(event.row, {})
        if event.target_id in self.comparisons:
            del self.comparisons[event.target_id]
            self._comparison_counts.subtract(event.subject)
            self.spent_budget -= 1
        elif event.target_id in measurements:
            voided_measurement = measurements.pop(event.target_id)
            if voided_measurement.uses_budget:
                self.spent_budget -= 1
            if event.withdrawn_goal_names:
                self.withdrawn_goal_names.setdefault(event.row, set()).update(event.withdrawn_goal_names)
            measurements |= self._merged_priors.pop(event.target_id, {})
            if not measurements:
                del self.measurements[event.row]


def replay_log(log: EventLog, goals: tuple[Goal, ...]) -> StudyState:
    """Return the state after all events of `log` that were not undone, with current class names."""
    state = StudyState(goals)
    for event in log.iter_active_events():
        state.apply(log.translate_event(event, goals))
    for target_id, undo_id in log.undo_ids_by_target.items():
        if isinstance(log.events.get(target_id), events.ExclusionRuleAdded | events.RowExcluded):
            state.outdated_pick_ranges.append(range(target_id, undo_id))
    return state
