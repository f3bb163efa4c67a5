"""Recording the answers of a completed worksheet. Importing a row a second time records nothing."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, override

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import find_category_number, find_similar_class
from labeler.parsing.column_names import normalize_name
from labeler.storage import StoredOutcomes
from labeler.study.event_log import events
from labeler.study.event_log.events import EventMetadata
from labeler.study.event_log.state import RowComparison
from labeler.study.labels import answers, corrections
from labeler.study.labels.actual_inputs import redirect_to_actual_row
from labeler.study.labels.answers import STATUS_EVENT_TYPES
from labeler.study.labels.label_versions import (
    collect_label_versions,
    matches_recorded_outcomes,
    pop_matching_label_id,
)
from labeler.study.records import WorksheetImportSummary
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.session import Session
from labeler.study.worksheets.worksheet_format import WorksheetRow
from labeler.utils.formatting import format_stored_outcomes, quote_for_shell
from labeler.utils.option_names import format_option, select_by_interface

BETTER_MARKS = ("x", "1", "y", "yes", "true", "better")
WORSE_MARKS = ("", "0", "n", "no", "false", "worse")
TIE_MARKS = ("tie", "same", "equal")
UNSURE_MARKS = ("?", "cannot tell", "unsure")

type ImportStatus = Literal["recorded", "fixed", "unchanged", "blank"]
type StatusEventType = type[events.DeferralEvent | events.RowMarkedInfeasible]


class WorksheetImporter(ABC):
    """Imports one worksheet on behalf of `sender`. A subclass records the answers for one arity.

    An answer is attributed to `author` or, if that is None, to the author of its question. One that differs
    from an earlier answer replaces it with `fix`, is added to it with `again`, and is otherwise an error.
    """

    def __init__(self, session: Session, sender: str, author: str | None, *, fix: bool, again: bool) -> None:
        self._session = session
        self._sender = sender
        self._author = author
        self._fix = fix
        self._again = again
        self._label_ids: dict[int, int | None] = {}
        """The ID of the label that each worksheet row corresponds to, by `id(sheet_row)`."""

    def import_rows(self, sheet_rows: list[WorksheetRow]) -> WorksheetImportSummary:
        """Record the answers, notes and extra cells of `sheet_rows`, and return a summary."""
        resolved_rows = [self._resolve_edited_row(sheet_row) for sheet_row in sheet_rows]
        moved_rows = {
            original.row: resolved.row
            for original, resolved in zip(sheet_rows, resolved_rows, strict=True)
            if original.row != resolved.row
        }
        self._void_moved_labels(resolved_rows)
        status_counts = Counter(self._import_answers(resolved_rows))
        for sheet_row in resolved_rows:
            self._record_annotations(sheet_row)
        return WorksheetImportSummary(
            recorded_count=status_counts["recorded"],
            fixed_count=status_counts["fixed"],
            unchanged_count=status_counts["unchanged"],
            blank_count=status_counts["blank"],
            moved_rows=moved_rows,
        )

    @abstractmethod
    def _import_answers(self, sheet_rows: list[WorksheetRow]) -> Iterator[ImportStatus]:
        """Record the answers in `sheet_rows`, and yield the status of each."""

    def _has_answer(self, sheet_row: WorksheetRow) -> bool:
        """Return whether `sheet_row` has a mark, or an outcome that the study did not know in advance."""
        if sheet_row.mark:
            return True
        return bool(sheet_row.outcomes.keys() - self._session.get_known_outcomes(sheet_row.row).keys())

    def _resolve_edited_row(self, sheet_row: WorksheetRow) -> WorksheetRow:
        """Return `sheet_row`, redirected to the row with its edited inputs if it has an answer."""
        if not sheet_row.changed_inputs or not self._has_answer(sheet_row):
            return sheet_row
        try:
            row, _ = redirect_to_actual_row(
                self._session, sheet_row.row, sheet_row.changed_inputs, self._build_metadata(sheet_row)
            )
        except LabelerError as error:
            raise _create_row_error(sheet_row, error) from None
        # The label refers to the ticket's question even if that is closed, so a corrected sheet can find it.
        self._session.redirected_questions[row] = sheet_row.question
        return replace(sheet_row, row=row)

    def _void_moved_labels(self, sheet_rows: list[WorksheetRow]) -> None:
        """Void the labels that an earlier import of `sheet_rows` recorded for other inputs."""
        session = self._session
        ticket_rows = {(sheet_row.question.id, sheet_row.row) for sheet_row in sheet_rows}
        label_ids_by_question: dict[int, dict[int, int]] = {}
        for row, labels in session.state.measurements.items():
            for label_id, label in labels.items():
                label_ids_by_question.setdefault(label.question_id, {})[row] = label_id
        for sheet_row in filter(self._has_answer, sheet_rows):
            question = sheet_row.question
            label_ids = label_ids_by_question.get(question.id, {})
            old_row = next((row for row in label_ids if (question.id, row) not in ticket_rows), None)
            if old_row is None or sheet_row.row in label_ids or self._again:
                continue
            if not self._fix:
                raise LabelerError(
                    f"Row {question.row} was answered before with other inputs; add "
                    f"{format_option('fix', True)} to correct them."
                )
            event = corrections.get_active_label_event(session, old_row, label_ids.pop(old_row))
            corrections.void_label(session, event, self._build_metadata(sheet_row))
            session.redirected_questions[sheet_row.row] = question

    def _record_annotations(self, sheet_row: WorksheetRow) -> None:
        """Record the note of `sheet_row`, unless its row has that note already, and its extra cells."""
        session = self._session
        row = sheet_row.row
        if sheet_row.note and sheet_row.note not in session.state.notes.get(row, ()):
            session.record_events(
                events.NoteAdded(row=row, **self._build_metadata(sheet_row, sheet_row.note))
            )
        label_id = self._label_ids.get(id(sheet_row))
        answers.record_extra_cells(
            session, row, label_id, sheet_row.extra_cells, self._build_metadata(sheet_row)
        )

    def _get_author(self, sheet_row: WorksheetRow) -> str:
        """Return the author to whom the answer in `sheet_row` is attributed."""
        return self._author or sheet_row.question.author

    def _build_metadata(self, sheet_row: WorksheetRow, note: str = "") -> EventMetadata:
        """Return the metadata of an event for `sheet_row`. `via` is the sender, if that is not the author."""
        author = self._get_author(sheet_row)
        return {"author": author, "note": note, "via": "" if author == self._sender else self._sender}

    def _is_already_recorded(self, sheet_row: WorksheetRow, event_type: type[events.AnswerEvent]) -> bool:
        """Return whether `sheet_row` has had an answer of `event_type` since its question was asked."""
        return any(
            event.id > sheet_row.question.id
            and isinstance(event, event_type)
            and event.subject in (sheet_row.question.subject, {sheet_row.row})
            for event in self._session.log.iter_active_events()
        )


class OutcomeWorksheetImporter(WorksheetImporter):
    """Imports a worksheet in which each row has outcomes or a status."""

    @override
    def _import_answers(self, sheet_rows: list[WorksheetRow]) -> Iterator[ImportStatus]:
        self._label_versions = collect_label_versions(self._session)
        self._imported_rows: set[int] = set()
        for sheet_row in sheet_rows:
            try:
                event_type, outcomes = self._parse_answer(sheet_row)
            except LabelerError as error:
                raise _create_row_error(sheet_row, error) from None
            if event_type and outcomes:
                raise LabelerError(
                    f"Row {sheet_row.row} has both a value and a status in the sheet; keep one of them."
                )
            if event_type:
                yield self._import_status(sheet_row, event_type)
            elif outcomes:
                yield self._import_outcomes(sheet_row, outcomes)
            else:
                yield "blank"

    def _parse_answer(self, sheet_row: WorksheetRow) -> tuple[StatusEventType | None, StoredOutcomes]:
        """Return the status of `sheet_row`, and its outcomes except those that were printed on the sheet."""
        session = self._session
        author = self._get_author(sheet_row)
        event_type = None
        if sheet_row.mark:
            event_type = STATUS_EVENT_TYPES.get(normalize_name(sheet_row.mark))
            if not event_type:
                raise LabelerError(
                    f"'{sheet_row.mark}' is no status; write failed, cannot work, later or never."
                )
        outcome_cells = {}
        for name, cell in sheet_row.outcomes.items():
            goal = session.settings.get_goal(name)
            # An outcome cell may hold a status, unless the goal has a category of that name.
            if normalize_name(cell) in STATUS_EVENT_TYPES.keys() - map(normalize_name, goal.words):
                event_type = STATUS_EVENT_TYPES[normalize_name(cell)]
            else:
                outcome_cells[name] = cell
                _validate_class_spelling(session, goal, cell, author)
        outcomes = answers.parse_outcomes(session, outcome_cells, author) if outcome_cells else {}
        printed_versions = [
            session.get_known_outcomes(sheet_row.row),
            session.get_row_copy(sheet_row.row).known,
        ]
        new_outcomes = {
            name: value
            for name, value in outcomes.items()
            if not any(matches_recorded_outcomes({name: value}, version) for version in printed_versions)
        }
        return event_type, new_outcomes

    def _import_status(self, sheet_row: WorksheetRow, event_type: StatusEventType) -> ImportStatus:
        """Record the status of `sheet_row` as an event of `event_type`, unless it is recorded already."""
        session = self._session
        row = sheet_row.row
        aggregate = session.state.get_aggregate(row)
        metadata = self._build_metadata(sheet_row, sheet_row.note)
        event = event_type(row=row, **metadata)
        if self._is_already_recorded(sheet_row, event_type) or event.kind == aggregate.state:
            return "unchanged"
        is_due = answers.is_repeat_answer_expected(session, row, event.author)
        if aggregate.is_answered and not (self._fix or self._again or is_due):
            raise self._create_conflict_error(row, "a status", _format_fix_or_again_remedy("keep both"))
        is_fix = aggregate.is_answered and self._fix and not is_due
        if isinstance(event, events.DeferralEvent):
            if is_fix:
                label = corrections.get_active_label_event(session, row, None)
                corrections.void_label(session, label, self._build_metadata(sheet_row))
            answers.record_deferral(session, event)
        elif is_fix:
            corrections.fix_label(session, row, None, {}, metadata)
        else:
            answers.record_infeasible(session, event, again=self._again)
        return "fixed" if is_fix else "recorded"

    def _import_outcomes(self, sheet_row: WorksheetRow, outcomes: StoredOutcomes) -> ImportStatus:
        """Record the `outcomes` of `sheet_row`, unless they are recorded already."""
        session = self._session
        row = sheet_row.row
        aggregate = session.state.get_aggregate(row)
        is_duplicate = row in self._imported_rows
        self._imported_rows.add(row)

        author = self._get_author(sheet_row)
        is_hidden = row in get_author_view(session, author).hidden_rows
        if is_hidden or (sheet_row.question.is_repeat and answers.has_repeat_question(session, row, author)):
            metadata = self._build_metadata(sheet_row, sheet_row.note)
            self._label_ids[id(sheet_row)] = answers.record_outcomes(
                session, row, outcomes, metadata, again=True
            ).id
            return "recorded"

        label_id = pop_matching_label_id(self._get_earlier_label_versions(sheet_row), outcomes)
        self._label_ids[id(sheet_row)] = label_id
        if label_id:
            return "unchanged"
        if is_duplicate and not self._again and matches_recorded_outcomes(outcomes, aggregate.outcomes):
            return "unchanged"
        return self._record_outcomes(sheet_row, outcomes, is_duplicate=is_duplicate)

    def _record_outcomes(
        self, sheet_row: WorksheetRow, outcomes: StoredOutcomes, *, is_duplicate: bool
    ) -> ImportStatus:
        """Record new `outcomes` as a label, a replicate or a correction, or raise if they are a conflict.

        `is_duplicate` means that an earlier row of this worksheet had outcomes for the same study row.
        """
        session = self._session
        row = sheet_row.row
        aggregate = session.state.get_aggregate(row)
        overlapping_outcomes = {name: value for name, value in outcomes.items() if name in aggregate.outcomes}
        has_changed_value = not matches_recorded_outcomes(overlapping_outcomes, aggregate.outcomes)
        is_conflict = aggregate.is_answered and (has_changed_value or aggregate.state != "partial")
        # The goals whose printed outcome was overwritten in the worksheet.
        overwritten_goals: set[str] = set()
        if not aggregate.is_answered:
            overwritten_goals = outcomes.keys() & session.get_known_outcomes(row).keys()
        if overwritten_goals and not self._fix:
            remedy = f"add {format_option('fix', True)} to correct it, or restore that"
            raise self._create_conflict_error(row, format_stored_outcomes(outcomes), remedy)

        metadata = self._build_metadata(sheet_row, sheet_row.note)
        is_fix = (is_conflict and self._fix and not is_duplicate) or overwritten_goals == outcomes.keys()
        if is_fix:
            event = corrections.fix_label(session, row, None, outcomes, metadata)
        elif is_conflict and not self._again:
            if is_duplicate:
                remedy = f"add {format_option('again', True)} to add a replicate"
            else:
                remedy = _format_fix_or_again_remedy("add a replicate")
            raise self._create_conflict_error(row, format_stored_outcomes(outcomes), remedy)
        else:
            if aggregate.is_answered and not is_conflict:
                outcomes = {name: value for name, value in outcomes.items() if name not in aggregate.outcomes}
            event = answers.record_outcomes(session, row, outcomes, metadata, again=is_conflict)
        self._label_ids[id(sheet_row)] = (
            event.target_id if isinstance(event, events.AmendmentEvent) else event.id
        )
        return "fixed" if is_fix else "recorded"

    def _get_earlier_label_versions(self, sheet_row: WorksheetRow) -> dict[int, list[StoredOutcomes]]:
        """Return, by label ID, the outcome versions that an earlier import of `sheet_row` may have recorded.

        Without `fix`, the result is the row's entry in `_label_versions`, pruned in place.
        """
        state = self._session.state
        labels = state.measurements.get(sheet_row.row, {})
        if self._fix:
            versions = {label_id: [label.outcomes] for label_id, label in labels.items()}
        else:
            # Superseded versions match too: a value that was corrected after its import is not a new answer.
            versions = self._label_versions[sheet_row.row]
            for label_id in [label_id for label_id in versions if label_id < sheet_row.question.id]:
                del versions[label_id]
        if state.get_aggregate(sheet_row.row).state == "disputed":
            # An equal answer by another author did not come from this worksheet row.
            for label_id, label in labels.items():
                if label.author not in (sheet_row.question.author, self._get_author(sheet_row)):
                    versions.pop(label_id, None)
        return versions

    def _create_conflict_error(self, row: int, sheet_answer: str, remedy: str) -> LabelerError:
        """Return the error for a `sheet_answer` that conflicts with `row`. It reveals no blind answer."""
        view = get_author_view(self._session, self._sender)
        aggregate = view.state.get_aggregate(row)
        if aggregate.state == "disputed":
            return LabelerError(
                f"Row {row} has {sheet_answer} in the sheet but is disputed by now; add "
                f"{format_option('fix', True)} to correct your earlier answer or "
                f"{format_option('again', True)} to add this one, or decide the row with "
                f"{format_option('settle', True)}."
            )
        if row in view.hidden_rows:
            study_answer = "an answer that waits for its second opinion"
        elif aggregate.state == "infeasible":
            study_answer = "no value, as it cannot work"
        else:
            outcomes = view.get_known_outcomes(row) | aggregate.outcomes
            study_answer = format_stored_outcomes(outcomes) or "a label for other goals"
        return LabelerError(
            f"Row {row} has {sheet_answer} in the sheet but already has {study_answer}; {remedy}."
        )


class ComparisonWorksheetImporter(WorksheetImporter):
    """Imports a worksheet in which each question is a pair of rows, with a mark beside the better one."""

    @override
    def _import_answers(self, sheet_rows: list[WorksheetRow]) -> Iterator[ImportStatus]:
        pairs_by_question: dict[int, list[WorksheetRow]] = {}
        for sheet_row in sheet_rows:
            if normalize_name(sheet_row.mark) not in (*BETTER_MARKS, *WORSE_MARKS, *TIE_MARKS, *UNSURE_MARKS):
                raise LabelerError(
                    f"Row {sheet_row.row} is marked '{sheet_row.mark}' in the sheet; put x beside the better "
                    "row, tie for a tie, or ? if you cannot tell."
                )
            pairs_by_question.setdefault(sheet_row.question.id, []).append(sheet_row)
        return map(self._import_pair, pairs_by_question.values())

    def _import_pair(self, pair: list[WorksheetRow]) -> ImportStatus:
        """Record the answer that is marked in `pair`, the worksheet rows of one question."""
        marks = {normalize_name(sheet_row.mark) for sheet_row in pair}
        better_rows = {sheet_row.row for sheet_row in pair if normalize_name(sheet_row.mark) in BETTER_MARKS}
        first_row, second_row = sorted(pair[0].question.subject)
        if marks.intersection(UNSURE_MARKS):
            if self._is_already_recorded(pair[0], events.ComparisonSkipped):
                return "unchanged"
            event = events.ComparisonSkipped(
                row=first_row, other_row=second_row, **self._build_metadata(pair[0])
            )
            answers.record_comparison(self._session, event)
            return "recorded"
        if len(better_rows) == 2 or marks.intersection(TIE_MARKS):
            return self._import_comparison(pair[0], RowComparison(first_row, second_row, is_tie=True))
        if not better_rows:
            return "blank"
        (better_row,) = better_rows
        worse_row = second_row if better_row == first_row else first_row
        return self._import_comparison(pair[0], RowComparison(better_row, worse_row, is_tie=False))

    def _import_comparison(self, sheet_row: WorksheetRow, comparison: RowComparison) -> ImportStatus:
        """Record `comparison` as the answer to the question of `sheet_row`, unless it is recorded already."""
        session = self._session
        question = sheet_row.question
        better_row, worse_row, is_tie = comparison
        earlier_comparisons = [
            earlier
            for event_id, earlier in session.state.comparisons.items()
            if event_id > question.id and {earlier.better_row, earlier.worse_row} == question.subject
        ]
        if any(earlier == comparison or (earlier.is_tie and is_tie) for earlier in earlier_comparisons):
            return "unchanged"
        metadata = self._build_metadata(sheet_row)
        if earlier_comparisons and self._fix:
            event = events.ComparisonFixed(row=better_row, other_row=worse_row, is_tie=is_tie, **metadata)
            corrections.fix_comparison(session, event, None)
            return "fixed"
        if earlier_comparisons and not self._again:
            raise LabelerError(
                f"Rows {better_row} and {worse_row} were judged otherwise before; add "
                f"{format_option('fix', True)} to correct that, "
                f"or {format_option('again', True)} to keep both judgements."
            )
        event_type = events.TieRecorded if is_tie else events.ComparisonRecorded
        answers.record_comparison(session, event_type(row=better_row, other_row=worse_row, **metadata))
        return "recorded"


IMPORTERS_BY_ARITY: dict[int, type[WorksheetImporter]] = {
    1: OutcomeWorksheetImporter,
    2: ComparisonWorksheetImporter,
}
"""The importer class, by the number of rows in a question."""


def _validate_class_spelling(session: Session, goal: Goal, name: str, author: str) -> None:
    """Raise if `name` would be a new class of `goal` that resembles a class that `author` can see."""
    if not goal.allows_new_classes or find_category_number(goal, name):
        return
    (visible_goal,) = get_author_view(session, author).settings.goals
    if similar_class := find_similar_class(visible_goal, name):
        remedy = select_by_interface(
            f"`labeler set STUDY --class {quote_for_shell(name)}`", f"set(classes=[{name!r}])"
        )
        raise LabelerError(
            f"'{name}' is close to the class '{similar_class}'; spell it the same, or add it with {remedy}."
        )


def _format_fix_or_again_remedy(again_effect: str) -> str:
    """Return a remedy that offers the options `fix` and `again`. `again_effect` says what the latter does."""
    return (
        f"add {format_option('fix', True)} to correct the study, "
        f"or {format_option('again', True)} to {again_effect}"
    )


def _create_row_error(sheet_row: WorksheetRow, error: LabelerError) -> LabelerError:
    """Return `error` prefixed with the row number of `sheet_row`."""
    return LabelerError(f"In the sheet's line for row {sheet_row.row}, {error}")
