"""The commands that print a study: `status`, `history`, `find`, `review` and `agreement`."""

from typing import Annotated

from cyclopts import Parameter

from labeler.cli.options import JsonOption, ReaderOption, StudyArgument
from labeler.cli.output import get_terminal_width, print_json, print_message, print_result
from labeler.cli.study_loading import open_study
from labeler.goal_text import describe_goal
from labeler.presentation.entries import describe_hidden_labels, format_entry, format_local_time
from labeler.presentation.opinions import format_agreement
from labeler.presentation.rows import format_predictions, format_results, format_row_numbers
from labeler.presentation.summary import format_budget_usage, format_study_result
from labeler.study.records import HistoryEntry, Question, StudyStatus
from labeler.study.study import Study
from labeler.utils.formatting import format_count, to_printable
from labeler.utils.text_layout import format_paragraph


def status(study: StudyArgument, /, *, as_json: JsonOption = False, by: ReaderOption = None) -> None:
    """Example: `labeler status cakes.labels.db`"""
    with open_study(study, by) as opened_study:
        study_status = opened_study.status()
        if as_json:
            print_json(study_status.to_dict())
            return
        width = get_terminal_width()
        lines = _format_status_lines(opened_study, study_status)
        print_result("\n".join(format_paragraph(line, width) for line in lines))
        print_result(f"\n{format_study_result(opened_study, width)}")


def _format_status_lines(study: Study, study_status: StudyStatus) -> list[str]:
    """Return the lines that precede the result: the counts, the settings, open questions and advice."""
    settings = study.settings
    if settings.is_searched:
        labelled_count = format_count(study_status.labelled, "row")
    else:
        labelled_count = f"{study_status.labelled:,} of {format_count(study_status.candidates, 'candidate')}"
    lines = [
        f"{study.path}: {format_budget_usage(study)}; "
        f"{labelled_count} {settings.aim.captions.labelled_participle}; "
        f"strategy {study_status.strategy}, seed {study_status.seed}."
    ]
    lines += [f"Goal {goal.name}: {describe_goal(goal)}." for goal in study_status.goals]
    if study_status.factors:
        lines.append(f"The factors have {study_status.factors}.")
    lines += [f"Never asked: {condition}." for condition in study_status.never]
    if study_status.background:
        lines.append(f"Background: {format_count(study_status.background, 'row')}.")
    lines += _format_open_questions(study_status.open)
    lines += filter(None, [study_status.advice, describe_hidden_labels(study_status)])
    return lines


def _format_open_questions(questions: list[Question]) -> list[str]:
    """Return a line for each author of `questions`, with that author's rows."""
    rows_by_author: dict[str, list[str]] = {}
    for question in questions:
        subject = f"{question.row} against {question.other}" if question.other else str(question.row)
        rows_by_author.setdefault(question.author, []).append(subject)
    return [f"Open, with {author}: {format_row_numbers(rows)}." for author, rows in rows_by_author.items()]


def history(study: StudyArgument, /, *, as_json: JsonOption = False, by: ReaderOption = None) -> None:
    """Example: `labeler history cakes.labels.db`"""
    hidden_note = ""
    with open_study(study, by) as opened_study:
        entries = opened_study.history()
        if opened_study.spent and not entries:
            hidden_note = describe_hidden_labels(opened_study.status())
    if as_json:
        print_json([entry.to_dict() for entry in entries])
    elif not entries:
        print_message(hidden_note or "Nothing has been answered yet.")
    else:
        author_width = max(len(entry.author) for entry in entries)
        print_result("\n".join(_format_history_line(entry, author_width) for entry in entries))


def _format_history_line(entry: HistoryEntry, author_width: int) -> str:
    """Return `entry` as one printable line, with its author padded to `author_width`."""
    fields = [
        f"{entry.number:5}",
        format_local_time(entry),
        f"{entry.author:{author_width}}",
        format_entry(entry),
    ]
    if entry.note:
        fields.append(f'"{entry.note}"')
    if entry.diagnostic:
        fields.append(f"({entry.diagnostic})")
    return to_printable("  ".join(fields))


def find(
    study: StudyArgument,
    /,
    *terms: Annotated[str, Parameter(help="A row number, words, or COLUMN=VALUE.")],
    limit: Annotated[int, Parameter(help="Show at most this many.")] = 20,
    as_json: JsonOption = False,
    by: ReaderOption = None,
) -> None:
    """Example: `labeler find cakes.labels.db flour=rye`"""
    query = " ".join(terms)
    with open_study(study, by) as opened_study:
        results = opened_study.find(query, limit)
        explanation = "" if results else opened_study.why_not_found(query)
    if as_json:
        print_json([result.to_dict() for result in results])
    elif results:
        print_result(format_results(results, get_terminal_width(), show_states=True))
    else:
        print_message(explanation)


def review(
    study: StudyArgument,
    /,
    *,
    count: Annotated[int, Parameter(name="-n", help="How many rows to list.")] = 20,
    as_json: JsonOption = False,
    by: ReaderOption = None,
) -> None:
    """Answer one with `tell`.

    Example: `labeler review leaves.labels.db -n 10`
    """
    with open_study(study, by) as opened_study:
        predictions = opened_study.review(count)
        is_searched = opened_study.settings.is_searched
    if as_json:
        print_json([prediction.to_dict() for prediction in predictions])
    elif predictions:
        print_result(format_predictions(predictions, get_terminal_width()))
    elif is_searched:
        print_message(
            "Rows are made as they are asked, so none is left to review; `labeler predict` takes any others."
        )
    else:
        print_message("No unlabelled row has a prediction.")


def agreement(study: StudyArgument, /, *, as_json: JsonOption = False, by: ReaderOption = None) -> None:
    """Example: `labeler agreement leaves.labels.db`"""
    with open_study(study, by) as opened_study:
        study_agreement = opened_study.agreement()
        if as_json:
            print_json(study_agreement.to_dict())
        else:
            print_result(format_agreement(study_agreement, get_terminal_width()))
            if note := describe_hidden_labels(opened_study.status()):
                print_message(note)
