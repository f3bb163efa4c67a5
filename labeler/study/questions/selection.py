"""Selection of the questions for a draft: second opinions, the strategy's picks, and random checks."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.evidence import PickRequest
from labeler.core.strategies.blocks import select_row_of_best_block
from labeler.core.strategies.guided import GuidedDescent
from labeler.core.strategies.harness import pick_batch
from labeler.core.strategies.strategy import Context
from labeler.study.event_log.events import QuestionAsked, QuestionSubject
from labeler.study.questions.candidate_pools import build_candidate_pool
from labeler.study.questions.open_questions import get_unallocated_budget
from labeler.study.questions.question_draft import QuestionDraft
from labeler.study.questions.restrictions import BatchRestriction, compute_allowed_mask
from labeler.study.sessions.snapshot import StudySnapshot


def draft_questions(
    draft: QuestionDraft, question_count: int, template: QuestionAsked, restriction: BatchRestriction
) -> None:
    """Add up to `question_count` questions based on `template` to `draft`, as budget and rows allow.

    Second opinions and votes on disputed rows come first, then the strategy's picks, then deferred subjects.
    """
    remaining_count = min(question_count, get_unallocated_budget(draft))
    remaining_count -= _add_opinion_questions(draft, remaining_count, template, restriction)
    remaining_count = min(remaining_count, draft.get_available_budget())
    template = replace(template, strategy=draft.settings.plan.strategy, is_restricted=bool(restriction))
    while remaining_count > 0:
        picked_count = _add_strategy_picks(draft, remaining_count, template, restriction)
        if not picked_count:
            break
        remaining_count -= picked_count
    if remaining_count <= 0:
        return
    reason = "It was put off earlier, and nothing else is left to ask."
    for subject in _get_retryable_subjects(draft, restriction)[:remaining_count]:
        row, *other_rows = sorted(subject)
        other_row = other_rows[0] if other_rows else None
        draft.add_question(replace(template, row=row, other_row=other_row, reason=reason))


def draft_checks(draft: QuestionDraft, question_count: int, predicted_classes: FloatArray) -> None:
    """Add up to `question_count` random unlabelled rows to `draft`, each with its current prediction.

    `predicted_classes` holds a class number for each candidate.
    """
    state = draft.state
    table = draft.table
    unavailable_row_sets = (
        *state.open_questions,
        *state.get_subjects_in_backoff(),
        state.measurements,
        state.hidden_rows,
    )
    is_available = np.ones(draft.settings.candidate_count, dtype=bool)
    is_available[table.get_indices(row for rows in unavailable_row_sets for row in rows)] = False
    allowed_mask = compute_allowed_mask(draft)
    if allowed_mask is not None:
        is_available &= allowed_mask
    available_indices = np.flatnonzero(is_available)
    check_count = max(min(question_count, len(available_indices), draft.get_available_budget()), 0)
    rng = np.random.default_rng([draft.settings.plan.seed, len(state.check_questions)])
    # Each check goes to the front of the open questions, so the checks are added in reverse order.
    for index in reversed(rng.choice(available_indices, check_count, replace=False).tolist()):
        question = QuestionAsked(
            row=int(table.candidates.row_numbers[index]),
            author=draft.view.author,
            reason="A random row, to check the predictions",
            forecasts={draft.settings.goals[0].name: [float(predicted_classes[index])] * 3},
            is_batch=True,
            has_priority=True,
            is_check=True,
        )
        draft.add_question(question)


def choose_shared_inputs(
    draft: QuestionDraft, restriction: BatchRestriction, question_count: int
) -> BatchRestriction:
    """Return `restriction` with the input values that a batch of `question_count` rows will share.

    The model chooses the values. Without a model, they are those of the row that would be asked first.
    """
    pool = build_candidate_pool(draft, _build_pick_request(draft, question_count=1), restriction)
    column_names = [column.name for column in draft.table.candidates.tabular_columns]
    if isinstance(draft.strategy, GuidedDescent) and set(restriction.shared_input_names) <= set(column_names):
        column_indices = np.array([column_names.index(name) for name in restriction.shared_input_names])
        context = Context(pool.space, pool.evidence, pool.request)
        block_row_index = select_row_of_best_block(context, column_indices, question_count)
        if block_row_index is not None:
            return restriction.with_shared_cells(pool.get_cells(block_row_index))
    if picks := pick_batch(draft.strategy, pool.space, pool.evidence, pool.request):
        return restriction.with_shared_cells(pool.get_cells(picks[0].row))
    if subjects := _get_retryable_subjects(draft, restriction):
        return restriction.with_shared_cells(draft.get_row_copy(min(subjects[0])).inputs)
    return restriction


def compute_allowed_subject_mask(
    snapshot: StudySnapshot, restriction: BatchRestriction, subjects: Iterable[Collection[int]]
) -> BoolArray:
    """Return the mask of the `subjects` whose rows may all be asked under `restriction`."""
    allowed_mask = compute_allowed_mask(snapshot, restriction)
    is_permitted = [
        allowed_mask is None or allowed_mask[snapshot.table.get_indices(subject)].all()
        for subject in subjects
    ]
    return np.array(is_permitted, dtype=bool)


def _add_strategy_picks(
    draft: QuestionDraft, question_count: int, template: QuestionAsked, restriction: BatchRestriction
) -> int:
    """Add up to `question_count` picks to `draft`, or one in a searched space, and return their count."""
    pool = build_candidate_pool(draft, _build_pick_request(draft, question_count), restriction)
    picks = pick_batch(draft.strategy, pool.space, pool.evidence, pool.request)
    for pick in picks:
        row = pool.materialize_row(pick.row)
        other_row = None if pick.other is None else pool.materialize_row(pick.other)
        finite_forecasts = {
            goal_name: [float(value) for value in forecast]
            for goal_name, forecast in pick.forecasts.items()
            if all(map(math.isfinite, forecast))
        }
        question = replace(
            template,
            row=row,
            other_row=other_row,
            reason=pick.reason,
            stage=pick.stage,
            forecasts=finite_forecasts,
            is_audit=pick.is_audit,
            has_strategy_state=True,
            is_repeat=draft.state.get_aggregate(row).is_answered,
        )
        draft.add_question(question, pick.state)
    return len(picks)


def _add_opinion_questions(
    draft: QuestionDraft, question_count: int, template: QuestionAsked, restriction: BatchRestriction
) -> int:
    """Add up to `question_count` second opinions and votes on disputed rows, and return their count."""
    state = draft.state
    author = template.author
    reasons_by_row = {
        row: "A second opinion: another author has answered this row"
        for row in draft.view.rows_awaiting_opinion
        if row in state.hidden_rows
    }
    for row in state.get_rows_in_state("disputed"):
        opinions = state.get_aggregate(row).opinions
        if opinions and author not in opinions:
            reasons_by_row[row] = "A deciding opinion: the answers for this row differ"
    rows = [
        row
        for row in reasons_by_row
        if frozenset([row]) not in state.open_questions and (row, author) not in state.declined_opinions
    ]
    if restriction:
        permitted_mask = compute_allowed_subject_mask(draft, restriction, ([row] for row in rows))
        rows = list(compress(rows, permitted_mask))
    added_count = 0
    for row in rows[: max(question_count, 0)]:
        # The budget for a second opinion is reserved, but that for a vote is not.
        if row not in state.hidden_rows and draft.get_available_budget() <= 0:
            break
        draft.add_question(
            replace(template, row=row, reason=reasons_by_row[row], is_repeat=True, is_second_opinion=True)
        )
        added_count += 1
    return added_count


def _get_retryable_subjects(draft: QuestionDraft, restriction: BatchRestriction) -> list[QuestionSubject]:
    """Return the deferred subjects that may be asked under `restriction`, oldest first, ignoring backoff."""
    state = draft.state
    subjects = [
        subject
        for subject in state.deferrals
        if not state.is_excluded(subject)
        and subject not in state.open_questions
        and len(subject) == draft.settings.arity
        and not any(row in state.hidden_rows or state.get_aggregate(row).is_answered for row in subject)
    ]
    return list(compress(subjects, compute_allowed_subject_mask(draft, restriction, subjects)))


def _build_pick_request(draft: QuestionDraft, question_count: int) -> PickRequest:
    """Return the request for `question_count` picks from `draft`, with rows as candidate indices."""
    state = draft.state
    plan = draft.settings.plan

    def get_indices(rows: Iterable[int]) -> tuple[int, ...]:
        return tuple(draft.table.get_indices(rows).tolist())

    deferred_subjects = state.get_subjects_in_backoff()
    deferred_rows = _flatten_subjects(subject for subject in deferred_subjects if len(subject) == 1)
    # Unusable rows are not in the evidence, so they would appear unlabelled. A row that is disputed only
    # among the table's own labels may still be asked.
    unusable_rows = [
        row
        for row in state.get_answered_rows_without_usable_label()
        if state.get_aggregate(row).opinions or state.get_aggregate(row).state != "disputed"
    ]
    blocked_pairs = (subject for subject in (*state.open_questions, *deferred_subjects) if len(subject) == 2)
    pair_indices = get_indices(_flatten_subjects(blocked_pairs))
    return PickRequest(
        seed=plan.seed,
        budget=plan.budget,
        spent_budget=state.spent_budget,
        question_count=question_count,
        pending_rows=get_indices(_flatten_subjects(state.open_questions)),
        blocked_rows=get_indices(deferred_rows + unusable_rows),
        blocked_pairs=tuple(zip(pair_indices[::2], pair_indices[1::2], strict=True)),
        initial_rows=get_indices(draft.settings.initial_rows),
        state=draft.get_strategy_state(),
    )


def _flatten_subjects(subjects: Iterable[QuestionSubject]) -> list[int]:
    """Return the rows of all `subjects` in one list, with those of each subject in ascending order."""
    return [row for subject in subjects for row in sorted(subject)]
