"""Labelling through plain text prompts, for a pipe or a screen reader."""

import sys

from labeler.cli.output import print_message, print_result, restore_sigint_handler
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.goal_text import describe_goal
from labeler.parsing.class_names import find_category_number, find_similar_class, validate_class_name
from labeler.parsing.column_names import normalize_name
from labeler.parsing.outcomes import parse_outcome
from labeler.presentation.entries import format_save_confirmation
from labeler.presentation.rows import format_question
from labeler.presentation.summary import format_budget_usage
from labeler.study.labels.answers import STATUS_EVENT_TYPES
from labeler.study.records import HistoryEntry, Question
from labeler.study.study import Study
from labeler.utils.formatting import format_stored_outcomes, to_printable

OUTCOMES_HELP = "In place of a value, type undo, later, never, failed, cannot work or quit."
COMPARISON_HELP = "Type left (l), right (r), tie (t), cannot tell (c), undo or quit."
QUIT_COMMANDS = ("quit", "q", "exit")


def run_prompt_loop(study: Study) -> None:
    """Ask the questions of `study` until the budget, the rows or standard input are exhausted."""
    settings = study.settings
    is_pairwise = settings.arity == 2
    prompt_answer = _prompt_and_save_comparison if is_pairwise else _prompt_and_save_outcomes
    print_result(COMPARISON_HELP if is_pairwise else OUTCOMES_HELP)
    if settings.plan.instructions:
        print_result(f"\n{settings.plan.instructions}\n\nType help to read this again.")
    if settings.plan.practice:
        print_result("An empty line fills in the table's own outcomes.")
    while questions := study.ask():
        print_result(f"\n{format_budget_usage(study)}.\n{format_question(study, questions[0])}")
        try:
            entry = prompt_answer(study, questions[0])
        except EOFError, KeyboardInterrupt:
            return
        print_result(format_save_confirmation(entry, study.settings.goals))
    print_result(study.why_no_question())


def _read_line(prompt: str) -> str:
    """Print `prompt` and return the next line of standard input, stripped. Raise `EOFError` at its end."""
    restore_sigint_handler()
    print(f"{to_printable(prompt)}: ", end="", flush=True)
    line = sys.stdin.readline() if sys.stdin else ""
    if not sys.stdin or not sys.stdin.isatty():
        # Only a terminal echoes the line break.
        print()
    if not line:
        raise EOFError
    return line.strip()


def _prompt_and_save_outcomes(study: Study, question: Question) -> HistoryEntry:
    """Prompt for each goal of `question`, and return the entry of the label or of a command typed instead."""
    outcomes: dict[str, float | str] = {}
    while missing_names := [name for name in question.goals if name not in outcomes]:
        goal = study.settings.get_goal(missing_names[0])
        text = _read_line(f"{goal.name} ({describe_goal(goal)})")
        try:
            if not text and study.settings.plan.practice:
                outcomes = study.reveal(question.row) | outcomes
                continue
            command = normalize_name(text)
            # A category takes precedence over a command of the same name.
            is_category = command in map(normalize_name, goal.words)
            entry = None if is_category else _apply_prompt_command(study, question, command)
            if entry:
                return entry
            outcomes[goal.name] = _resolve_outcome_with_prompt(goal, text)
        except LabelerError as error:
            print_message(str(error))
    try:
        return study.tell(question.row, outcomes)
    except LabelerError as error:
        raise LabelerError(
            f"{error} Give it again: row {question.row}, {format_stored_outcomes(outcomes)}."
        ) from None


def _resolve_outcome_with_prompt(goal: Goal, text: str) -> str:
    """Validate `text` as an outcome of `goal`, and return the text to record.

    If `text` would create a class similar to an existing one, the user chooses between the two.
    """
    if not goal.allows_new_classes or find_category_number(goal, text):
        parse_outcome(goal, text)
        return text
    similar_class = find_similar_class(goal, validate_class_name(goal, text))
    if not similar_class:
        return text
    prompt = f"{text} is close to {similar_class}. Type yes for {similar_class}, or new for a new class"
    choice = normalize_name(_read_line(prompt))
    if choice not in ("yes", "y", "new"):
        raise LabelerError("Nothing was saved; type the class again.")
    return text if choice == "new" else similar_class


def _apply_prompt_command(study: Study, question: Question, command: str) -> HistoryEntry | None:
    """Apply `command` to `question` and return the new entry, or None if `command` is unknown.

    Quitting raises `EOFError`, and help raises a `LabelerError` that holds the help text.
    """
    if command in QUIT_COMMANDS:
        raise EOFError
    if command == "undo":
        return study.undo()
    if command in ("help", "?"):
        raise LabelerError(f"{OUTCOMES_HELP}\n{study.settings.plan.instructions}".strip())
    if command not in STATUS_EVENT_TYPES:
        return None
    kind = STATUS_EVENT_TYPES[command].kind
    if kind in ("later", "never"):
        return study.skip(question.row, never=kind == "never")
    return study.tell(question.row, failed=kind == "failed", infeasible=kind == "infeasible")


def _prompt_and_save_comparison(study: Study, question: Question) -> HistoryEntry:
    """Prompt until the pair in `question` is compared or an entry is undone, and return the new entry."""
    left_row = question.row
    right_row = question.other or 0
    while True:
        choice = normalize_name(_read_line("Which is better"))
        if choice in QUIT_COMMANDS:
            raise EOFError
        try:
            match choice:
                case "undo":
                    return study.undo()
                case "l" | "left":
                    return study.prefer(left_row, right_row)
                case "r" | "right":
                    return study.prefer(right_row, left_row)
                case "t" | "tie" | "=":
                    return study.prefer(left_row, right_row, tie=True)
                case "c" | "cannot tell" | "skip" | "later":
                    return study.prefer(left_row, right_row, unsure=True)
                case "help" | "?":
                    print_message(f"{COMPARISON_HELP}\n{study.settings.plan.instructions}".strip())
                case _:
                    print_message(COMPARISON_HELP)
        except LabelerError as error:
            print_message(str(error))
