"""A snapshot of the current question, which the labelling screen can read without the study thread."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from labeler.errors import StrategyError
from labeler.study.records import Question
from labeler.study.settings import Settings
from labeler.study.study import Study
from labeler.tui.links import find_links

COMPARISON_HINT = "Which is better?   ← left   → right   t tie   c cannot tell"


@dataclass(frozen=True)
class QuestionState:
    """The current question or the reason why there is none, with the captions that accompany it."""

    settings: Settings
    spent_count: int
    question: Question | None
    group_name: str | None = None
    stop_reason: str = ""
    """Why `question` is None."""

    @classmethod
    def from_study(cls, study: Study, selected_row: int | None) -> Self:
        """Return the state for `selected_row` or, if it is None, for the question from `study.ask()`."""
        try:
            if selected_row:
                question: Question | None = study.build_question_for_row(selected_row)
            else:
                question = next(iter(study.ask()), None)
        except StrategyError as error:
            return cls(study.settings, study.spent, question=None, stop_reason=str(error))
        if question is None:
            return cls(study.settings, study.spent, question=None, stop_reason=study.why_no_question())
        return cls(study.settings, study.spent, question, study.get_group_name(question.row))

    @property
    def question_key(self) -> tuple[int, tuple[str, ...]] | None:
        """The row and the goal names, which identify the question across reloads."""
        return (self.question.row, self.question.goals) if self.question else None

    @cached_property
    def links(self) -> list[str]:
        return find_links(self.question) if self.question else []

    @cached_property
    def action_availability(self) -> dict[str, bool]:
        """Whether each of the labelling screen's question-dependent actions is enabled, by action name."""
        plan = self.settings.plan
        has_question = self.question is not None
        is_comparison = self.question is not None and self.question.other is not None
        return {
            "submit_answer": has_question and not is_comparison,
            "reveal_outcomes": has_question and plan.practice,
            "record_comparison": is_comparison,
            "skip_question": has_question,
            "show_other_answers": has_question,
            "change_budget": not has_question,
            "open_link": bool(self.links),
            "show_instructions": bool(plan.instructions),
        }

    @property
    def title(self) -> str:
        """The border title of the question box."""
        question = self.question
        if question is None:
            return self.stop_reason
        if question.other:
            return f"Row {question.row} or row {question.other}?"
        parts = [f"Row {question.row}"]
        if question.second_opinion:
            parts.append("second opinion")
        elif question.again:
            parts[0] += " again, as a replicate"
        if question.check:
            parts.append("random check")
        if self.group_name:
            parts.append(self.group_name)
        return " · ".join(parts)

    @property
    def hint(self) -> str:
        """The instruction below the fields, which may be empty."""
        if self.question is None:
            return "Press b to raise the budget, or ctrl+q to quit and keep the tree."
        if self.question.other:
            return COMPARISON_HINT
        return "Space fills in the outcome; Enter saves it." if self.settings.plan.practice else ""

    @property
    def stage(self) -> str:
        """The strategy's stage, for the banner.

        Empty if there is no question, and for `guided`, whose stage would wrongly imply discarded rows.
        """
        return self.question.stage if self.question and self.settings.plan.strategy != "guided" else ""
