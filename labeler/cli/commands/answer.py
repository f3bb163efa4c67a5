"""The commands that issue and answer questions: `ask`, `tell`, `prefer` and `skip`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, Token

from labeler.cli.options import (
    DEFAULT_FILE_FLAGS,
    AuthorOption,
    EntryOption,
    FileFlags,
    ForceOption,
    JsonOption,
    NoteOption,
    StudyArgument,
    parse_row_number,
)
from labeler.cli.output import print_json, print_message, print_result
from labeler.cli.study_loading import load_table_file, open_study
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import find_category_number, find_similar_class
from labeler.parsing.column_names import find_column, split_assignment
from labeler.presentation.entries import format_save_confirmation
from labeler.presentation.rows import format_question
from labeler.presentation.summary import format_budget_usage
from labeler.study.records import HistoryEntry
from labeler.study.settings import Settings
from labeler.study.study import Study
from labeler.utils.formatting import format_count, quote_for_shell

# The sentinel for the row argument `new`. None already means that the argument is absent.
_NEW_ROW = -(2**63)


def _parse_row_or_new(type_hint: object, tokens: Sequence[Token]) -> int:
    """Return the row number in `tokens`, or `_NEW_ROW` for `new`."""
    return _NEW_ROW if tokens[0].value == "new" else parse_row_number(type_hint, tokens)


def ask(
    study: StudyArgument,
    /,
    *,
    count: Annotated[
        int, Parameter(name="-n", help="How many questions to hold open; at most 2,000 new ones.")
    ] = 1,
    out: Annotated[Path | None, Parameter(help="Write them to this .xlsx or .csv worksheet.")] = None,
    where: Annotated[
        str | None, Parameter(help="Only rows like this: 'base=KOAc,KOPiv and temp<110'.")
    ] = None,
    same: Annotated[
        tuple[str, ...], Parameter(help="An input that the whole batch shares, as on a plate.")
    ] = (),
    check: Annotated[bool, Parameter(help="Draw random rows, to test the predicted classes.")] = False,
    as_json: JsonOption = False,
    force: ForceOption = False,
    by: AuthorOption = None,
) -> None:
    """Example: `labeler ask cakes.labels.db -n 8 --out monday.xlsx`"""
    with open_study(study, by) as active_study:
        if out:
            questions = active_study.write_sheet(
                out, count, where=where, same=same, check=check, overwrite=force
            )
        else:
            questions = active_study.ask(count, where=where, same=same, check=check)
        if as_json:
            print_json([question.to_dict() for question in questions])
        elif out and questions:
            print_result(f"Wrote {format_count(len(questions), 'question')} to {out}.")
            print_message(
                f"Fill it in, then: labeler tell {quote_for_shell(study)} --from {quote_for_shell(out)}"
            )
        elif questions:
            print_result("\n\n".join(format_question(active_study, question) for question in questions))
        if len(questions) < count:
            if (where or same) and _has_available_budget(active_study):
                print_message("No other row fits this batch.")
            else:
                print_message(active_study.why_no_question())


def tell(
    study: StudyArgument,
    row: Annotated[
        int | None, Parameter(help="The row's number, or `new`.", converter=_parse_row_or_new)
    ] = None,
    /,
    *outcomes: Annotated[
        str, Parameter(help="GOAL=VALUE for each goal, and INPUT=VALUE for what was really run.")
    ],
    sheet: Annotated[Path | None, Parameter(name="--from", help="A filled-in worksheet.")] = None,
    fix: Annotated[bool, Parameter(help="Correct the row's earlier answer.")] = False,
    again: Annotated[bool, Parameter(help="Add a replicate to a labelled row.")] = False,
    settle: Annotated[bool, Parameter(help="Decide a row on which authors differ. Free.")] = False,
    failed: Annotated[bool, Parameter(help="The run went wrong. Free; the row can come again.")] = False,
    infeasible: Annotated[bool, Parameter(help="This row cannot work. Costs a label.")] = False,
    entry: EntryOption = None,
    note: NoteOption = "",
    by: AuthorOption = None,
    file: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: `labeler tell cakes.labels.db 17 taste=4`"""
    has_row_options = settle or failed or infeasible or entry or note
    if (sheet is None) == (row is None) or (sheet and has_row_options):
        raise LabelerError(
            "Give either a row and its answer, as in `17 yield=80`, or a worksheet with --from."
        )
    with open_study(study, by) as active_study:
        if sheet:
            summary = active_study.read_sheet(load_table_file(sheet, file), fix=fix, again=again, by=by)
            print_result(f"{summary}; {format_budget_usage(active_study)}.")
            return
        assert row is not None
        inputs, outcome_arguments = _split_inputs_from_outcomes(outcomes, active_study.settings)
        outcomes_by_goal = _parse_outcomes(outcome_arguments, active_study.settings.goals)
        if row == _NEW_ROW and not inputs:
            raise LabelerError("A new row needs its inputs; give each as INPUT=VALUE.")
        previous_goals = active_study.settings.goals
        saved_entry = active_study.tell(
            None if row == _NEW_ROW else row,
            outcomes_by_goal,
            inputs=inputs,
            fix=fix,
            again=again,
            settle=settle,
            failed=failed,
            infeasible=infeasible,
            entry=entry,
            note=note,
        )
        print_confirmation(active_study, saved_entry)
        if saved_entry.row != row:
            print_message(f"What you ran is row {saved_entry.row}.")
        _report_new_classes(saved_entry, active_study.settings.goals, previous_goals)


def prefer(
    study: StudyArgument,
    better: Annotated[int, Parameter(help="The better row.")],
    worse: Annotated[int, Parameter(help="The worse row.")],
    /,
    *,
    tie: Annotated[bool, Parameter(help="They are equally good.")] = False,
    unsure: Annotated[
        bool, Parameter(name=("--unsure", "--cannot-tell"), help="You cannot tell. Free.")
    ] = False,
    fix: Annotated[bool, Parameter(help="Correct the earlier judgement of this pair.")] = False,
    entry: EntryOption = None,
    note: NoteOption = "",
    by: AuthorOption = None,
) -> None:
    """Example: `labeler prefer cakes.labels.db 17 42`"""
    with open_study(study, by) as active_study:
        saved_entry = active_study.prefer(
            better, worse, tie=tie, unsure=unsure, fix=fix, entry=entry, note=note
        )
        print_confirmation(active_study, saved_entry)


def skip(
    study: StudyArgument,
    row: Annotated[int | None, Parameter(help="The row's number.", converter=parse_row_number)] = None,
    /,
    *,
    never: Annotated[bool, Parameter(help="Never ask about this row.")] = False,
    where: Annotated[str | None, Parameter(help="With --never and no row: all rows like this.")] = None,
    note: NoteOption = "",
    by: AuthorOption = None,
) -> None:
    """Example: `labeler skip cakes.labels.db 17 --never --note "no saffron"`"""
    with open_study(study, by) as active_study:
        print_confirmation(active_study, active_study.skip(row, never=never, where=where, note=note))


def print_confirmation(study: Study, entry: HistoryEntry) -> None:
    """Print that `entry` was saved, and how much of the budget of `study` is spent."""
    print_result(f"{format_save_confirmation(entry, study.settings.goals)} {format_budget_usage(study)}.")


def _has_available_budget(study: Study) -> bool:
    """Return whether the budget of `study` exceeds its spent labels and open questions."""
    return study.settings.plan.budget > study.spent + len(study.status().open)


def _report_new_classes(
    entry: HistoryEntry, goals: tuple[Goal, ...], previous_goals: tuple[Goal, ...]
) -> None:
    """Print each class of `entry` that is in `goals` but not in `previous_goals`, with any similar class."""
    for goal, previous_goal in zip(goals, previous_goals, strict=True):
        outcome = entry.outcomes.get(goal.name)
        if outcome in set(goal.words).difference(previous_goal.words):
            similar_class = find_similar_class(previous_goal, str(outcome))
            advice = f" If you meant {similar_class}, undo this." if similar_class else ""
            print_message(f"{outcome} is a new class.{advice}")


def _split_inputs_from_outcomes(
    arguments: tuple[str, ...], settings: Settings
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the INPUT=VALUE `arguments` by input name, and the remaining arguments.

    In a table's study, a column that is both an input and a goal is treated as the goal.
    """
    goal_names = [goal.name for goal in settings.goals]
    input_names = [
        column.name
        for column in settings.columns
        if column.role == "input" and (settings.factor_texts or column.name not in goal_names)
    ]
    column_names = [*input_names, *goal_names]
    inputs = {}
    remaining_arguments = []
    for argument in arguments:
        assignment = split_assignment(argument, lambda name: find_column(name, column_names))
        column_name = find_column(assignment[0], column_names) if assignment else None
        if assignment and column_name in input_names:
            inputs[str(column_name)] = assignment[1]
        else:
            remaining_arguments.append(argument)
    return inputs, tuple(remaining_arguments)


def _parse_outcomes(arguments: tuple[str, ...], goals: tuple[Goal, ...]) -> dict[str, str]:
    """Return the GOAL=VALUE `arguments` by name. With one goal, the name can be omitted."""
    goal_names = [goal.name for goal in goals]
    if len(arguments) == len(goals) == 1:
        is_bare_value = "=" not in arguments[0] or find_category_number(goals[0], arguments[0])
        if is_bare_value:
            return {goal_names[0]: arguments[0]}
    outcomes: dict[str, str] = {}
    for argument in arguments:
        if "=" not in argument:
            example_name = goal_names[0] if goal_names else "yield"
            example = quote_for_shell(f"{example_name}={argument}")
            raise LabelerError(
                f"'{argument}' does not name a goal; write GOAL=VALUE with no spaces, as in {example}."
            )
        assignment = split_assignment(argument, lambda name: find_column(name, goal_names))
        name, value = assignment or argument.split("=", 1)
        if name in outcomes:
            raise LabelerError(f"{name} is given twice; give it once, and a replicate with --again.")
        outcomes[name] = value
    return outcomes
