"""Changing a study's plan and goals, while keeping its labels."""

from collections.abc import Iterator
from dataclasses import replace

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.goal_text import format_goal
from labeler.options import Plan
from labeler.parsing.class_names import with_added_classes
from labeler.parsing.column_names import find_column
from labeler.parsing.outcomes import parse_outcome, to_stored_outcome
from labeler.storage import StoredOutcomes
from labeler.study.candidates.stored_table import StoredTable, to_stored_outcomes
from labeler.study.event_log.events import ClassAdded, LabelCompleted, PriorRecorded, SettingsChanged
from labeler.study.labels.answers import release_questions
from labeler.study.labels.class_changes import get_logged_row_value_pairs, inherit_classes
from labeler.study.labels.priors import record_priors
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.second_opinions import select_second_opinion_rows
from labeler.study.sessions.session import Session
from labeler.study.settings import Settings, validate_search_terms
from labeler.tables.cells import is_missing_marker
from labeler.tables.columns import Column
from labeler.tables.roles.assignment import resolve_goal_name
from labeler.tables.roles.class_columns import add_table_classes
from labeler.tables.values import parse_outcome_cells
from labeler.utils.formatting import format_count, format_list
from labeler.utils.option_names import format_option

FORMER_GOAL_REASON = "a former goal"


def change_settings(session: Session, plan: Plan, goals: tuple[Goal, ...] | None, author: str) -> str:
    """Apply `plan` and `goals`, and return a summary of the changes. `goals=None` keeps the current goals."""
    old_settings = session.settings
    settings = replace(old_settings, plan=plan)
    changes = plan.describe_changes(old_settings.plan)
    shared_rows = []
    if plan.overlap > old_settings.plan.overlap:
        shared_rows = select_second_opinion_rows(session.state, plan.overlap)
    if shared_rows:
        changes.append(f"{format_count(len(shared_rows), 'earlier label')} to get a second opinion")

    goals = old_settings.goals if goals is None else _resolve_goals(session, goals)
    validate_search_terms(plan, goals)
    table = None
    if goals != old_settings.goals:
        old_goal_list = format_list(map(format_goal, old_settings.goals))
        changes.append(f"goals {old_goal_list} → {format_list(map(format_goal, goals))}")
        goals = tuple(_add_answered_classes(session, goal, author) for goal in goals)
        _validate_existing_outcomes(session, goals, author)
        settings = _with_goals(settings, goals)
        table = _update_stored_table(session, settings, len(old_settings.columns))

    summary = "; ".join(changes)
    if changes:
        event = SettingsChanged(
            summary=summary, metadata_only=not table, second_opinion_rows=tuple(shared_rows), author=author
        )
        session.record_settings_change(settings, table, event)
    if table:
        _record_existing_outcomes(session, author)
    return summary


def _resolve_goals(session: Session, goals: tuple[Goal, ...]) -> tuple[Goal, ...]:
    """Return `goals` under the names of their columns, with the classes that the study has for them."""
    settings = session.settings
    if not settings.goals:
        raise LabelerError("A comparing study has no goals; start another study to give values.")
    if all(goal.keyword == "limit" for goal in goals):
        raise LabelerError(
            f"The study needs a goal to aim for; give one such as {format_option('goal', 'yield:max')}."
        )
    extra_names = (
        name
        for cells_by_label in session.state.extra_cells.values()
        for cells in cells_by_label.values()
        for name in cells
    )
    column_names = list(dict.fromkeys([*(column.name for column in settings.columns), *extra_names]))
    matched_names = {find_column(goal.name, column_names) for goal in goals}
    unmatched_names = [name for name in column_names if name not in matched_names]
    goals = tuple(
        replace(goal, name=resolve_goal_name(goal.name, column_names, unmatched_names)) for goal in goals
    )
    if len({goal.name for goal in goals}) < len(goals):
        raise LabelerError("Two of the goals name the same column; give each once.")
    goals = tuple(inherit_classes(session, goal) for goal in goals)
    table_cells = session.table.candidates.cells
    return tuple(
        add_table_classes(goal, table_cells[goal.name], table_cells)
        if goal.name in table_cells and goal not in settings.goals
        else goal
        for goal in goals
    )


def _add_answered_classes(session: Session, goal: Goal, author: str) -> Goal:
    """Return `goal` with a class for each value of its column in the logged outcomes and extra cells.

    A `ClassAdded` event is recorded for each new class. A goal that allows no new classes is unchanged.
    """
    if not goal.allows_new_classes:
        return goal
    state = session.state
    values = [value for _, value in get_logged_row_value_pairs(session, goal)]
    for row in state.extra_cells:
        for cells in state.get_extra_cells_by_measurement_id(row).values():
            if goal.name in cells and not is_missing_marker(cells[goal.name]):
                values.append(cells[goal.name])
    extended_goal = with_added_classes(goal, values)
    # The events mark these classes as coming from answers, so that those of hidden answers stay hidden.
    new_classes = extended_goal.words[len(goal.words) :]
    session.record_events(
        *(ClassAdded(summary=name, metadata_only=True, author=author) for name in new_classes)
    )
    return extended_goal


def _validate_existing_outcomes(session: Session, goals: tuple[Goal, ...], author: str) -> None:
    """Raise `LabelerError` if a logged answer or a table cell is not a valid outcome of its goal in `goals`.

    The message does not quote an answer that is hidden from `author`.
    """
    hidden_rows = get_author_view(session, author).hidden_rows
    cells = session.table.candidates.cells
    for goal in goals:
        for row, value in get_logged_row_value_pairs(session, goal):
            try:
                parse_outcome(goal, value)
            except LabelerError:
                if row in hidden_rows:
                    subject = "An answer that waits for its second opinion has a value"
                else:
                    subject = f"Row {row} was given {goal.name} = {value}"
                raise LabelerError(
                    f"{subject}, which {format_goal(goal)} does not allow; "
                    "choose a goal that keeps that value."
                ) from None
        if goal.name in cells:
            parse_outcome_cells(goal, cells[goal.name])


def _with_goals(settings: Settings, goals: tuple[Goal, ...]) -> Settings:
    """Return `settings` with `goals`, and with the column roles updated for them.

    An earlier nominal goal is kept in `former_goals` unless `goals` has a nominal goal of the same name.
    """
    replaced_names = {goal.name for goal in goals if goal.is_nominal}
    nominal_goals = (goal for goal in (*settings.goals, *settings.former_goals) if goal.is_nominal)
    return replace(
        settings,
        goals=goals,
        columns=_assign_goal_columns(settings.columns, goals),
        former_goals=tuple(goal for goal in nominal_goals if goal.name not in replaced_names),
    )


def _assign_goal_columns(columns: tuple[Column, ...], goals: tuple[Goal, ...]) -> tuple[Column, ...]:
    """Return `columns` with their roles updated for `goals`, and a new column for each goal that had none.

    An input that becomes a goal keeps the role of an input, so its outcomes are known in advance.
    """
    unassigned_goals = {goal.name: goal for goal in goals}
    updated_columns = []
    for column in columns:
        is_goal = unassigned_goals.pop(column.name, None) is not None
        if is_goal and column.role == "ignored":
            column = replace(column, role="goal", role_reason="")
        elif not is_goal and column.role == "goal":
            column = replace(column, role="ignored", role_reason=FORMER_GOAL_REASON)
        updated_columns.append(column)
    for name, goal in unassigned_goals.items():
        updated_columns.append(Column(name, "symbol" if goal.is_categorical else "number", role="goal"))
    return tuple(updated_columns)


def _update_stored_table(session: Session, settings: Settings, old_column_count: int) -> StoredTable:
    """Return the study's table under `settings`, and store it again if it has gained columns."""
    table = session.table.with_settings(settings)
    new_names = [column.name for column in settings.columns[old_column_count:]]
    if new_names:
        if settings.plan.practice:
            raise LabelerError(
                f"The practice table has no column {format_list(new_names)}; choose goals that it has."
            )
        session.store.add_chunks(table.to_chunks(), replace=True)
    return table


def _record_existing_outcomes(session: Session, author: str) -> None:
    """Record the outcomes of new goals that the extra columns and the table already hold.

    Then release the open questions whose rows are answered, except those that ask for a second opinion.
    """
    state = session.state
    for row in list(state.extra_cells):
        for label_id, cells in state.get_extra_cells_by_measurement_id(row).items():
            _record_missing_outcomes(
                session, row, label_id, dict(_parse_extra_outcomes(session, row, cells)), author
            )
    if not session.settings.plan.practice:
        partial_rows = [row for row in state.measurements if state.get_aggregate(row).state == "partial"]
        known_outcomes = session.table.candidates.known_outcomes[session.table.get_indices(partial_rows)]
        for row, values in zip(partial_rows, known_outcomes.tolist(), strict=True):
            outcomes = to_stored_outcomes(state.goals, values)
            _record_missing_outcomes(session, row, label_id=0, outcomes=outcomes, author=author)
    record_priors(session, author)
    # With fewer goals, a row's existing outcomes can already answer its open question.
    answered_questions = [
        question
        for question in state.open_questions.values()
        if state.get_aggregate(question.row).is_answered and not question.is_second_opinion
    ]
    release_questions(session, answered_questions, author)


def _parse_extra_outcomes(
    session: Session, row: int, cells: dict[str, str]
) -> Iterator[tuple[str, float | str]]:
    """Yield the name and stored outcome of each goal that has a value among the extra `cells` of `row`."""
    for goal in session.settings.goals:
        if goal.name not in cells:
            continue
        try:
            yield goal.name, to_stored_outcome(goal, parse_outcome(goal, cells[goal.name]))
        except LabelerError as error:
            if not is_missing_marker(cells[goal.name]):
                raise LabelerError(
                    f"For row {row}, {error} Correct its sheet, and send that again."
                ) from None


def _record_missing_outcomes(
    session: Session, row: int, label_id: int, outcomes: StoredOutcomes, author: str
) -> None:
    """Add to the label `label_id` of `row` those of `outcomes` that it lacks.

    If `label_id` is 0, those that the row lacks go to its first feasible label. If the row has no label at
    all, they are recorded as a prior label.
    """
    state = session.state
    feasible_measurements = {
        measurement_id: measurement
        for measurement_id, measurement in state.measurements.get(row, {}).items()
        if not measurement.is_infeasible
    }
    if label_id in feasible_measurements:
        existing_outcomes = feasible_measurements[label_id].outcomes
    else:
        existing_outcomes = state.get_aggregate(row).outcomes
    new_outcomes = {name: value for name, value in outcomes.items() if name not in existing_outcomes}
    if not new_outcomes:
        return
    target_id = label_id or min(feasible_measurements, default=0)
    if target_id in feasible_measurements:
        session.record_events(
            LabelCompleted(
                row=row, target_id=target_id, outcomes=new_outcomes, is_imported=True, author=author
            )
        )
    elif row not in state.measurements:
        prior_outcomes = session.get_known_outcomes(row) | new_outcomes
        is_partial = len(prior_outcomes) < len(state.goals)
        session.record_events(
            PriorRecorded(row=row, outcomes=prior_outcomes, is_partial=is_partial, author=author)
        )
