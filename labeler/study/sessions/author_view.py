"""The study as one author may see it. Every reader and every pick goes through this view.

It omits the answers that await a second opinion from this author, and the classes that only those
answers name. Every class in it has its current name. It gives no access to the log.
"""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from labeler.core.evidence import Forecast
from labeler.core.goals import Goal
from labeler.core.strategies.strategy import Strategy
from labeler.errors import LabelerError
from labeler.parsing.outcomes import format_outcome
from labeler.storage import RowCopy, StoredOutcomes
from labeler.study.event_log import events
from labeler.study.event_log.state import StudyState
from labeler.study.records import HistoryEntry
from labeler.study.sessions.blind_answers import get_blind_answers
from labeler.study.sessions.hidden_classes import find_hidden_classes, remove_classes
from labeler.study.sessions.second_opinions import get_first_author_by_awaiting_row
from labeler.study.sessions.session import Session
from labeler.study.settings import Settings
from labeler.utils.formatting import format_list, format_stored_outcome

if TYPE_CHECKING:
    from labeler.study.candidates.stored_table import StoredTable


def get_author_view(session: Session, author: str, *, with_table: bool = False) -> AuthorView:
    """Return the view of `author`, which is valid until the next event.

    A caller that reads `table` passes `with_table`, because loading the table can read new events.
    """
    if with_table:
        session.table  # noqa: B018
    view = session.author_views.get(author)
    if not isinstance(view, AuthorView):
        view = AuthorView(session, author)
        session.author_views[author] = view
    return view


class AuthorView:
    """A read-only view of a session, without the answers that `author` must not see yet."""

    def __init__(self, session: Session, author: str) -> None:
        self._session = session
        self.author = author
        self.rows_awaiting_opinion = get_first_author_by_awaiting_row(session)
        # Anyone but a row's first author may still be asked for its second opinion.
        self.hidden_rows = frozenset(
            row for row, first_author in self.rows_awaiting_opinion.items() if first_author != author
        )

    @cached_property
    def hidden_classes(self) -> frozenset[str]:
        """The classes that only the answers of `hidden_rows` name."""
        return find_hidden_classes(self._session.log, self._session.settings.goals, self.hidden_rows)

    @cached_property
    def settings(self) -> Settings:
        """The session's settings. While rows are hidden, they omit `hidden_classes` and the former goals."""
        settings = self._session.settings
        if not self.hidden_rows:
            return settings
        return replace(settings, goals=remove_classes(settings.goals, self.hidden_classes), former_goals=())

    @cached_property
    def state(self) -> StudyState:
        """The session's state, without the answers of `hidden_rows`."""
        state = self._session.state
        return (
            state.copy_with_hidden_rows(self.hidden_rows, self.settings.goals) if self.hidden_rows else state
        )

    @property
    def table(self) -> StoredTable:
        return self._session.table

    @property
    def strategy(self) -> Strategy:
        return self._session.strategy

    def get_row_copy(self, row: int) -> RowCopy:
        """Return the session's copy of `row`."""
        return self._session.get_row_copy(row)

    def get_known_outcomes(self, row: int) -> StoredOutcomes:
        """Return the outcomes of `row` that are known in advance, with the visible corrections applied."""
        return self.state.get_known_outcomes(row, self.get_row_copy(row).known)

    def require_visible_row(self, row: int) -> None:
        """Raise `LabelerError` if the answer for `row` is hidden from this author."""
        if row in self.hidden_rows:
            raise LabelerError(
                f"Row {row} waits for a second opinion; give your own answer before you change another's."
            )

    def get_strategy_state(self) -> bytes | None:
        """Return the state stored at the latest pick, or None if there is none or the strategy changed."""
        last_pick = self.state.last_pick
        if last_pick is None or last_pick.strategy != self.settings.plan.strategy:
            return None
        return self._session.read_attachment(last_pick)

    def get_blind_answers(self) -> dict[int, dict[str, StoredOutcomes]]:
        """Return the blind answers, by row and author, of the visible rows that have several authors."""
        rows = [row for row in self.state.measurements if len(self.state.get_aggregate(row).opinions) > 1]
        return get_blind_answers(self._session.log, self._session.settings.goals, rows)

    def get_forecasts(self, question: events.QuestionAsked) -> dict[str, Forecast]:
        """Return the forecasts of `question` by goal name.

        Return {} if they may reveal a hidden answer, or if they predict classes and predate a goal change.
        """
        if self.hidden_rows and question.author != self.author:
            return {}
        if question.id < self.state.last_goal_change_id and self.state.has_classes:
            return {}
        forecasts = renumber_classes(question.forecasts, self._session.settings.goals, self.settings.goals)
        return {goal_name: Forecast(*values) for goal_name, values in forecasts.items()}

    def get_predicted_class(self, check: events.QuestionAsked) -> str | None:
        """Return the class that was predicted for the row of `check` when it was drawn."""
        goal = self._session.settings.goals[0]
        forecast = check.forecasts.get(goal.name)
        return format_outcome(goal, forecast[0]) if forecast else None

    def get_history(self, last: int | None = None) -> list[HistoryEntry]:
        """Return the history entries, oldest first, limited to the newest `last` if that is given.

        Questions have no entries.
        """
        entries: list[HistoryEntry] = []
        for event in reversed(self._session.log.events.values()):
            if len(entries) == last:
                break
            if self._is_in_history(event):
                entries.append(self.build_history_entry(event))
        return entries[::-1]

    def build_history_entry(self, event: events.Event) -> HistoryEntry:
        """Return the history entry for `event`."""
        log = self._session.log
        target = log.get_target(event)
        question = target if isinstance(target, events.QuestionAsked) else None
        translated_event = log.translate_event(event, self._session.settings.goals)
        row_event = event if isinstance(event, events.RowEvent) else None
        forecasts: dict[str, Forecast] = {}
        if question and isinstance(event, events.LabelRecorded):
            forecasts = self.get_forecasts(question)
        return HistoryEntry(
            number=event.id,
            time=event.time,
            author=event.author,
            kind=event.kind,
            row=row_event.row if row_event and row_event.row else None,
            other=row_event.other_row if row_event else None,
            outcomes=dict(events.get_outcomes(translated_event)),
            note=event.note,
            strategy=event.strategy if isinstance(event, events.QuestionAsked | events.AnswerEvent) else None,
            target=row_event.target_id if row_event and not question else None,
            status=self._get_correction_status(event),
            text=self._describe_event(event),
            forecasts=forecasts,
            diagnostic=event.diagnostic,
        )

    def _is_in_history(self, event: events.Event) -> bool:
        """Return whether this author's history lists `event`."""
        if isinstance(event, events.EventUndone):
            target = self._session.log.get_target(event)
            return target is None or self._is_in_history(target)
        if isinstance(event, events.QuestionAsked | events.RowCreated):
            return False
        if isinstance(event, events.RowEvent):
            if event.row not in self.hidden_rows:
                return True
            # Even the author's own fix or void of another author's label would quote that label.
            quotes_label = isinstance(event, events.AmendmentEvent | events.LabelVoided)
            return event.author == self.author and not quotes_label
        if isinstance(event, events.ClassAdded | events.ClassDropped):
            return not self.hidden_rows
        if isinstance(event, events.ClassesRenamed):
            return bool(self._get_visible_rename(event).name_mapping)
        return True

    def _describe_event(self, event: events.Event) -> str:
        """Return the history text of `event`, with the current class names and any that they replaced."""
        log = self._session.log
        if isinstance(event, events.RetractionEvent):
            target_description = self._describe_event(log.events[event.target_id or 0])
            return f"{event.description_template} entry {event.target_id} ({target_description})"
        if isinstance(event, events.ClassesRenamed):
            return self._get_visible_rename(event).describe()
        translated_event = log.translate_event(event, self._session.settings.goals)
        translated_outcomes = events.get_outcomes(translated_event)
        former_names = [
            format_stored_outcome(value)
            for goal_name, value in events.get_outcomes(event).items()
            if format_stored_outcome(value) != format_stored_outcome(translated_outcomes[goal_name])
        ]
        description = translated_event.describe()
        if former_names:
            description += f" (given as {format_list(former_names)})"
        return description

    def _get_visible_rename(self, rename: events.ClassesRenamed) -> events.ClassesRenamed:
        """Return `rename` without the classes that only `hidden_rows` named at the time of that event."""
        if not self.hidden_rows:
            return rename
        hidden_classes = find_hidden_classes(
            self._session.log, self._session.settings.goals, self.hidden_rows, before_rename=rename
        )
        name_mapping = {
            old_name: new_name
            for old_name, new_name in rename.name_mapping.items()
            if old_name not in hidden_classes
        }
        previous_classes = [name for name in rename.previous_classes if name not in hidden_classes]
        return replace(rename, name_mapping=name_mapping, previous_classes=previous_classes)

    def _get_correction_status(self, event: events.Event) -> Literal["", "fixed", "voided", "undone"]:
        """Return whether `event` was later fixed, voided or undone, or "" if it is unchanged."""
        log = self._session.log
        if event.id in log.undo_ids_by_target:
            return "undone"
        corrections = [
            correction
            for correction in log.corrections_by_target.get(event.id, ())
            if correction.id not in log.undo_ids_by_target
        ]
        if not corrections:
            return ""
        return "voided" if isinstance(corrections[-1], events.LabelVoided) else "fixed"


def renumber_classes(
    forecasts: dict[str, list[float]], source_goals: tuple[Goal, ...], target_goals: tuple[Goal, ...]
) -> dict[str, list[float]]:
    """Convert the class numbers in `forecasts` from the numbering of `source_goals` to `target_goals`.

    A forecast of a class that `target_goals` lack is omitted.
    """
    if source_goals == target_goals or not forecasts:
        return forecasts
    (source_goal,) = source_goals
    (target_goal,) = target_goals
    number_mapping = {
        float(source_number): float(target_goal.words.index(class_name) + 1)
        for source_number, class_name in enumerate(source_goal.words, start=1)
        if class_name in target_goal.words
    }
    return {
        goal_name: [number_mapping[value] for value in values]
        for goal_name, values in forecasts.items()
        if all(value in number_mapping for value in values)
    }
