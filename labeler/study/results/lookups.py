"""Looking up rows by a query, and the outcomes of one label or row."""

from typing import TYPE_CHECKING

from labeler.errors import LabelerError
from labeler.study.labels.corrections import get_active_label_event
from labeler.study.records import RowResult
from labeler.study.results.study_results import StudyResults
from labeler.study.sessions.author_view import get_author_view
from labeler.study.sessions.session import Session

if TYPE_CHECKING:
    from labeler.search_space.candidates import Candidates


def find_row_results(results: StudyResults, query: str, limit: int) -> list[RowResult]:
    """Return up to `limit` rows whose number, cells or answers match `query`."""
    from labeler.study.results.exports import build_outcome_and_extra_columns

    answer_cells = build_outcome_and_extra_columns(results)
    indices = results.candidates.search_rows(query, limit, answer_cells, results.view.settings.goals)
    return [results.get_result(row) for row in results.candidates.row_numbers[indices].tolist()]


def explain_empty_search(candidates: Candidates, query: str) -> str:
    """Return a sentence that says why `query` matches none of `candidates`."""
    from labeler.search_space.row_search import describe_no_match

    column_names = {column.name for column in candidates.columns}
    goal_names = {goal.name for goal in candidates.goals}
    return describe_no_match(query, column_names | goal_names)


def get_entry_outcomes(session: Session, entry_id: int, author: str) -> dict[str, float | str]:
    """Return the outcomes of the label `entry_id` after its corrections, if `author` may see them."""
    label = get_active_label_event(session, None, entry_id)
    view = get_author_view(session, author)
    view.require_visible_row(label.row)
    measurements = view.state.measurements.get(label.row, {})
    return dict(measurements[label.id].outcomes) if label.id in measurements else {}


def get_practice_outcomes(session: Session, row: int) -> dict[str, float | str]:
    """Return the outcomes that the table of a practice study holds for `row`."""
    from labeler.study.candidates.stored_table import to_stored_outcomes

    if not session.settings.plan.practice:
        raise LabelerError("Only a practice study knows its outcomes; measure the row instead.")
    table = session.table
    goals = session.settings.goals
    first_goal = goals[0]
    index = int(table.get_indices([session.resolve_row(row)])[0])
    cell = table.candidates.get_row_cells(index)[first_goal.name]
    if first_goal.is_nominal and cell in first_goal.words:
        # The table keeps the original class names, which denote other classes after a rename swaps them.
        return session.log.translate_outcomes({first_goal.name: cell}, 0, goals)
    return to_stored_outcomes(goals, table.candidates.known_outcomes[index].tolist())
