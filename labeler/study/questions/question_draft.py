"""An in-memory draft of questions, which is filled while the store stays unlocked."""

from collections.abc import Mapping
from dataclasses import replace

from labeler.core.strategies.strategy import Strategy
from labeler.storage import RowCopy
from labeler.study.event_log.events import QuestionAsked, RowCreated
from labeler.study.questions.open_questions import get_unallocated_budget
from labeler.study.sessions.author_view import AuthorView


class QuestionDraft:
    """An author's view, plus the questions and new rows that were picked from it and are not yet stored."""

    def __init__(self, view: AuthorView) -> None:
        self.view = view
        self.settings = view.settings
        self.table = view.table
        # Copy the containers that `add_question` extends, so that drafted questions stay out of the view.
        self.state = replace(
            view.state,
            open_questions=dict(view.state.open_questions),
            check_questions=list(view.state.check_questions),
        )
        self.row_creations: list[RowCreated] = []
        self.questions: list[tuple[QuestionAsked, bytes | None]] = []
        """Each drafted question, with the strategy's serialized state after that pick, if it has one."""

    @property
    def strategy(self) -> Strategy:
        return self.view.strategy

    def get_row_copy(self, row: int) -> RowCopy:
        """Return the copy of `row`, which may be a stored row or one that this draft created."""
        if row <= self.view.settings.row_count:
            return self.view.get_row_copy(row)
        return self.table.build_row_copies([row])[0]

    def add_row(self, cells: Mapping[str, str | None]) -> int:
        """Add a new row with `cells` to the draft's table, and return its number."""
        event = RowCreated.from_cells(self.settings.row_count + 1, cells, self.view.author)
        self.row_creations.append(event)
        self.settings = replace(
            self.settings, row_count=event.row, candidate_count=self.settings.candidate_count + 1
        )
        self.table = self.table.with_created_rows([event], self.settings)
        return event.row

    def add_question(self, question: QuestionAsked, strategy_state: bytes | None = None) -> None:
        """Add `question` with its `strategy_state`, and open it in the draft's state."""
        self.questions.append((question, strategy_state))
        self.state.apply(question)

    def get_strategy_state(self) -> bytes | None:
        """Return the state of the strategy after its latest pick, drafted or stored."""
        for question, strategy_state in reversed(self.questions):
            if question.has_strategy_state:
                return strategy_state
        return self.view.get_strategy_state()

    def get_available_budget(self) -> int:
        """Return the unallocated budget, minus the labels reserved for second opinions not yet asked."""
        reserved_count = sum(
            frozenset([row]) not in self.state.open_questions for row in self.view.rows_awaiting_opinion
        )
        return get_unallocated_budget(self) - reserved_count
