"""Issuing of questions. They are picked with the store unlocked, and stored in one short transaction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

from labeler.errors import LabelerError, StorageError
from labeler.study.event_log.events import (
    Event,
    EventUndone,
    ExclusionRuleAdded,
    QuestionAsked,
    RowCreated,
    RowEvent,
    SettingsChanged,
)
from labeler.study.labels.answers import release_questions
from labeler.study.questions.open_questions import build_question, get_open_questions, get_unallocated_budget
from labeler.study.questions.question_draft import QuestionDraft
from labeler.study.records import Question
from labeler.study.sessions.author_view import AuthorView, get_author_view, renumber_classes
from labeler.study.sessions.session import Session
from labeler.study.sessions.snapshot import StudySnapshot
from labeler.utils.option_names import format_command

if TYPE_CHECKING:
    from labeler.core.arrays import FloatArray

# The limit on the questions that one request may pick.
MAX_NEW_QUESTIONS = 2000
# If others wrote while a batch was picked, up to this many picks are repeated with the store locked.
MAX_LOCKED_PICKS = 8
# The limit on the attempts to pick a batch when concurrent writes invalidate more picks than that.
MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class BatchRequest:
    """A request for `question_count` open questions for `author`."""

    author: str
    question_count: int
    condition: str | None = None
    shared_input_names: tuple[str, ...] = ()
    is_worksheet: bool = False
    claimant: str | None = None
    """The process that will run the questions, as a JSON-encoded `Claimant`."""
    predict_classes: Callable[[AuthorView], FloatArray] | None = None
    """If set, the questions are additional random rows that check the predictions that it returns."""

    @property
    def is_restricted(self) -> bool:
        return self.condition is not None or bool(self.shared_input_names)


def issue_questions(
    session: Session, batch: BatchRequest, publish: Callable[[list[Question]], None] = lambda questions: None
) -> list[Question]:
    """Return the author's open questions that match `batch`, adding new ones up to its `question_count`.

    `publish` receives the questions before the commit, so if it raises, no new question is stored. Raise
    `StorageError` if concurrent writes invalidate the picks `MAX_ATTEMPTS` times.
    """
    if batch.question_count < 1:
        raise LabelerError(f"Cannot ask {batch.question_count} questions; ask for at least 1.")
    with session.begin_read():
        _release_disputed_questions(session, batch.author)
        held_questions = _get_open_questions_for_batch(session, batch)
        accepts_any_question = not (batch.is_restricted or batch.predict_classes)
        can_pick_more = len(held_questions) < batch.question_count and get_unallocated_budget(session) > 0
        if accepts_any_question and not can_pick_more:
            return _publish_questions(session, batch, held_questions, publish)
        for _ in range(MAX_ATTEMPTS):
            draft, questions = _build_draft(session, batch)
            base_event_id = session.log.last_event_id
            with session.begin_write():
                if session.log.last_event_id != base_event_id:
                    rebased_draft = _rebase_draft(session, draft, base_event_id)
                    discarded_count = len(draft.questions) - len(rebased_draft.questions)
                    if discarded_count > MAX_LOCKED_PICKS:
                        continue
                    rebased_questions = _store_draft(session, rebased_draft)
                    draft, questions = _build_draft(session, batch, rebased_questions)
                stored_questions = {question.subject: question for question in _store_draft(session, draft)}
                questions = [stored_questions.get(question.subject, question) for question in questions]
                return _publish_questions(session, batch, questions, publish)
    raise StorageError(
        f"Other users repeatedly took the rows that were picked for these {batch.question_count:,} "
        "questions; ask again."
    )


def claim_questions(
    session: Session, batch: BatchRequest, is_terminated: Callable[[str], bool]
) -> list[Question]:
    """Issue questions to `batch.claimant`, one of several processes that share an author.

    The claimant first takes over the author's open questions that are unclaimed, or for whose claimant
    `is_terminated` returns True. The questions of all other claimants are left unchanged.
    """
    with session.begin_read():
        if any(question.claimant != batch.claimant for question in get_open_questions(session, batch.author)):
            with session.begin_write():
                _claim_orphaned_questions(session, batch, is_terminated)
        return issue_questions(session, batch)


def _claim_orphaned_questions(
    session: Session, batch: BatchRequest, is_terminated: Callable[[str], bool]
) -> None:
    """Assign open questions without a live claimant to `batch.claimant`, up to `batch.question_count`."""
    orphaned_questions = [
        question
        for question in get_open_questions(session, batch.author)
        if question.claimant != batch.claimant
        and (question.claimant is None or is_terminated(question.claimant))
    ]
    missing_count = max(batch.question_count - len(_get_open_questions_for_batch(session, batch)), 0)
    for question in orphaned_questions[:missing_count]:
        session.record_events(
            replace(question, claimant=batch.claimant, has_strategy_state=False, has_priority=False)
        )


def _release_disputed_questions(session: Session, author: str) -> None:
    """Release the questions that ask for a first label of a disputed row. Format 0002 could store these."""

    def get_stale_questions() -> list[QuestionAsked]:
        return [
            question
            for question in session.state.open_questions.values()
            if not question.is_repeat and session.state.get_aggregate(question.row).state == "disputed"
        ]

    if get_stale_questions():
        with session.begin_write():
            release_questions(session, get_stale_questions(), author)


def _get_open_questions_for_batch(snapshot: StudySnapshot, batch: BatchRequest) -> list[QuestionAsked]:
    """Return the open questions of `batch.author` that `batch.claimant` has claimed.

    If `batch` has no claimant, return those that no running process has claimed.
    """
    questions = get_open_questions(snapshot, batch.author)
    if batch.claimant:
        return [question for question in questions if question.claimant == batch.claimant]
    return [question for question in questions if not _has_live_claimant(question)]


def _has_live_claimant(question: QuestionAsked) -> bool:
    """Return whether a running process has claimed `question`."""
    if not question.claimant:
        return False
    # Imported lazily, because loading psutil would slow every start.
    from labeler.study.event_log.claimants import Claimant

    return Claimant.from_json(question.claimant).is_alive


def _build_draft(
    session: Session, batch: BatchRequest, stored_questions: list[QuestionAsked] | None = None
) -> tuple[QuestionDraft, list[QuestionAsked]]:
    """Return a draft of the questions that `batch` still lacks, and all the questions of `batch`.

    `stored_questions` are those that have already been stored for `batch` from a rebased draft.
    """
    # Imported lazily, because they load polars, which returning an open question does not need.
    from labeler.study.questions import selection
    from labeler.study.questions.restrictions import BatchRestriction

    draft = QuestionDraft(get_author_view(session, batch.author, with_table=True))
    _validate_batch_size(draft, batch)
    if batch.predict_classes:
        stored_checks = stored_questions or []
        missing_count = batch.question_count - len(stored_checks)
        selection.draft_checks(draft, missing_count, batch.predict_classes(draft.view))
        drafted_checks = [question for question, _ in draft.questions]
        return draft, (stored_checks + drafted_checks)[::-1]
    restriction = BatchRestriction.from_options(draft, batch.condition, batch.shared_input_names)

    def get_matching_questions() -> list[QuestionAsked]:
        held_questions = _get_open_questions_for_batch(draft, batch)
        if not restriction:
            return held_questions
        subjects = (question.subject for question in held_questions)
        return list(
            compress(held_questions, selection.compute_allowed_subject_mask(draft, restriction, subjects))
        )

    if batch.shared_input_names:
        if matching_questions := get_matching_questions():
            restriction = restriction.with_shared_cells(draft.get_row_copy(matching_questions[0].row).inputs)
        else:
            restriction = selection.choose_shared_inputs(draft, restriction, batch.question_count)
    template = QuestionAsked(
        row=0,
        author=batch.author,
        is_batch=batch.is_worksheet or batch.question_count > 1,
        claimant=batch.claimant,
    )
    missing_count = batch.question_count - len(get_matching_questions())
    selection.draft_questions(draft, missing_count, template, restriction)
    return draft, get_matching_questions()


def _validate_batch_size(draft: QuestionDraft, batch: BatchRequest) -> None:
    """Raise `LabelerError` if filling `batch` would take more than `MAX_NEW_QUESTIONS` picks."""
    missing_count = batch.question_count - len(_get_open_questions_for_batch(draft, batch))
    pick_count = min(missing_count, get_unallocated_budget(draft))
    if not draft.settings.is_searched and draft.settings.arity == 1:
        pick_count = min(pick_count, draft.settings.candidate_count)
    if pick_count > MAX_NEW_QUESTIONS:
        raise LabelerError(
            f"Cannot pick {pick_count:,} questions at once, as the limit is {MAX_NEW_QUESTIONS:,}; "
            f"ask for fewer, or write every row with {format_command('export')}."
        )


def _rebase_draft(session: Session, draft: QuestionDraft, base_event_id: int) -> QuestionDraft:
    """Return a draft on the current log, with the questions of `draft` that are still valid.

    `draft` was picked when `base_event_id` was the newest event. Its created rows are renumbered to follow
    those that were stored since.
    """
    rebased_draft = QuestionDraft(get_author_view(session, draft.view.author, with_table=True))
    new_events = session.log.get_events_after(base_event_id)
    # A small batch is better picked again, from the newest labels.
    if len(draft.questions) <= MAX_LOCKED_PICKS or any(_should_discard_picks(event) for event in new_events):
        return rebased_draft
    conflicting_rows = {row for event in new_events if isinstance(event, RowEvent) for row in event.subject}
    conflicting_cells = [event.cells for event in new_events if isinstance(event, RowCreated)]
    creations_by_row = {event.row: event for event in draft.row_creations}

    def has_conflict(row: int) -> bool:
        if row in creations_by_row:
            return creations_by_row[row].cells in conflicting_cells
        return row in conflicting_rows

    row_mapping: dict[int, int] = {}
    available_budget = rebased_draft.get_available_budget()
    for question, strategy_state in draft.questions:
        if any(has_conflict(row) for row in question.subject):
            continue
        # The budget for a hidden row's second opinion is already reserved.
        if question.row not in rebased_draft.view.hidden_rows:
            if available_budget <= 0:
                continue
            available_budget -= 1
        for row in sorted((question.subject & creations_by_row.keys()) - row_mapping.keys()):
            row_mapping[row] = session.settings.row_count + len(row_mapping) + 1
            rebased_draft.row_creations.append(replace(creations_by_row[row], row=row_mapping[row]))
        other_row = question.other_row
        rebased_question = replace(
            question,
            row=row_mapping.get(question.row, question.row),
            other_row=None if other_row is None else row_mapping.get(other_row, other_row),
            forecasts=renumber_classes(
                question.forecasts, draft.settings.goals, rebased_draft.settings.goals
            ),
        )
        rebased_draft.questions.append((rebased_question, strategy_state))
    return rebased_draft


def _should_discard_picks(event: Event) -> bool:
    """Return whether `event` changes the settings or the exclusion rules that earlier picks assumed."""
    if isinstance(event, SettingsChanged):
        return not event.metadata_only
    if isinstance(event, EventUndone):
        return event.changes_settings
    return isinstance(event, ExclusionRuleAdded)


def _store_draft(session: Session, draft: QuestionDraft) -> list[QuestionAsked]:
    """Record the rows, questions and strategy states of `draft`, and return the questions as stored."""
    questions = [
        replace(
            question,
            forecasts=renumber_classes(question.forecasts, draft.settings.goals, session.settings.goals),
        )
        for question, _ in draft.questions
    ]
    session.record_events(*draft.row_creations, *questions)
    for question, (_, strategy_state) in zip(questions, draft.questions, strict=True):
        if strategy_state:
            session.store.add_attachment(question.id, strategy_state)
    return questions


def _publish_questions(
    session: Session,
    batch: BatchRequest,
    question_events: list[QuestionAsked],
    publish: Callable[[list[Question]], None],
) -> list[Question]:
    """Return the first `batch.question_count` of `question_events` as `Question` records.

    Call `publish` with the records first, unless there are none.
    """
    view = get_author_view(session, batch.author)
    questions = [build_question(view, event) for event in question_events[: batch.question_count]]
    if questions:
        publish(questions)
    return questions
