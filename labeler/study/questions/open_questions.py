"""Queries on the open questions: their public records, the unallocated budget, and why none is asked."""

from labeler.core.strategies.harness import get_stop_reason
from labeler.errors import StrategyError
from labeler.study.event_log.events import QuestionAsked
from labeler.study.records import InputValue, Question
from labeler.study.sessions.author_view import AuthorView
from labeler.study.sessions.snapshot import StudySnapshot
from labeler.tables.cells import parse_cell
from labeler.utils.formatting import format_count, format_list
from labeler.utils.option_names import format_command, format_option


def build_question(view: AuthorView, event: QuestionAsked) -> Question:
    """Return the public record of the question `event`, as the author of `view` may see it."""
    aggregate = view.state.get_aggregate(event.row)
    goals = view.settings.goals
    is_replicate = aggregate.is_answered and (event.is_repeat or aggregate.state != "partial")
    is_repeat = event.is_second_opinion or is_replicate
    if event.is_second_opinion:
        known_outcomes = dict(view.get_row_copy(event.row).known)
    elif is_replicate:
        known_outcomes = view.get_known_outcomes(event.row)
    else:
        known_outcomes = view.get_known_outcomes(event.row) | aggregate.outcomes
    if is_repeat and len(known_outcomes) == len(goals):
        # Otherwise no goal would be left to answer.
        known_outcomes = {}
    return Question(
        row=event.row,
        inputs=get_row_inputs(view, event.row),
        written=get_raw_input_cells(view, event.row),
        goals=tuple(goal.name for goal in goals if goal.name not in known_outcomes),
        known=known_outcomes,
        other=event.other_row,
        other_inputs=get_row_inputs(view, event.other_row) if event.other_row else {},
        other_written=get_raw_input_cells(view, event.other_row) if event.other_row else {},
        reason=event.reason,
        stage=event.stage,
        author=event.author,
        again=is_repeat,
        second_opinion=event.is_second_opinion,
        check=event.is_check,
    )


def get_row_inputs(snapshot: StudySnapshot, row: int) -> dict[str, InputValue]:
    """Return the parsed values of `row` in the displayed columns, by column name."""
    cells = snapshot.get_row_copy(row).inputs
    return {
        column.name: parse_cell(column, cells[column.name]) for column in snapshot.settings.displayed_columns
    }


def get_raw_input_cells(snapshot: StudySnapshot, row: int) -> dict[str, str | None]:
    """Return the cells of `row` in the displayed columns, as the source table spelled them."""
    row_copy = snapshot.get_row_copy(row)
    return row_copy.inputs | row_copy.written


def get_open_questions(snapshot: StudySnapshot, author: str) -> list[QuestionAsked]:
    """Return the open questions of `author` that the remaining budget covers, in order."""
    # Answers for rows that users chose themselves can spend the budget that an open question had reserved.
    remaining_budget = max(snapshot.settings.plan.budget - snapshot.state.spent_budget, 0)
    covered_questions = list(snapshot.state.open_questions.values())[:remaining_budget]
    return [question for question in covered_questions if question.author == author]


def get_unallocated_budget(snapshot: StudySnapshot) -> int:
    """Return the budget of `snapshot` that is neither spent nor reserved for an open question."""
    return snapshot.settings.plan.budget - snapshot.state.spent_budget - len(snapshot.state.open_questions)


def explain_no_question(view: AuthorView) -> str:
    """Return the message that explains why there is no question for the author of `view`."""
    state = view.state
    settings = view.settings
    if state.spent_budget >= settings.plan.budget:
        return f"The budget of {format_count(settings.plan.budget, 'label')} is spent."
    if state.open_questions:
        count_text = format_count(len(state.open_questions), "open question")
        authors = format_list(dict.fromkeys(question.author for question in state.open_questions.values()))
        return f"What is left waits on {count_text}, held by {authors}."
    if view.rows_awaiting_opinion:
        count_text = format_count(len(view.rows_awaiting_opinion), "second opinion")
        return f"What is left is {count_text}, for another author to give."
    deferred_count = sum(len(subject) == 1 for subject in state.get_subjects_in_backoff())
    if settings.is_searched or deferred_count + len(state.measurements) < settings.candidate_count:
        try:
            if stop_reason := get_stop_reason(view.strategy):
                return stop_reason
        except StrategyError as error:
            return str(error)
    if disputed_rows := state.get_rows_in_state("disputed"):
        count_text = format_count(len(disputed_rows), "disputed row")
        return (
            f"What is left is {count_text}, for another author to answer, or to "
            f"decide with {format_option('settle', True)}."
        )
    if partial_rows := state.get_rows_in_state("partial"):
        count_text = format_count(len(partial_rows), "row")
        return (
            f"What is left is the missing outcomes of {count_text}, which are free to give "
            f"with {format_command('tell')}."
        )
    return "No row is left to ask about."
