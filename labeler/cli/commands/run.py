"""The `run` command, which labels rows by running a program on each."""

from typing import Annotated

from cyclopts import Parameter

from labeler import runner
from labeler.cli.options import AuthorOption, StudyArgument
from labeler.cli.output import get_terminal_width, print_message, print_result, show_progress_bar
from labeler.cli.study_loading import open_study
from labeler.presentation.entries import format_entry
from labeler.presentation.summary import format_budget_usage, format_study_result
from labeler.study.records import HistoryEntry


def run(
    study: StudyArgument,
    /,
    *command: Annotated[str, Parameter(help="The program and its arguments, after --.")],
    workers: Annotated[int | None, Parameter(help="How many rows to run at once. The default is 1.")] = None,
    scheduler: Annotated[str | None, Parameter(help="Run on the Dask cluster at this address.")] = None,
    timeout: Annotated[float | None, Parameter(help="Seconds after which a row cannot work.")] = None,
    time_limit: Annotated[
        str | None, Parameter(help="Begin no row after this long, such as 30m or 2h.")
    ] = None,
    by: AuthorOption = None,
) -> None:
    """It gets the row's inputs as JSON on standard input, and in place of each {column} among its arguments.
    Its last line of output holds the outcomes: a JSON object, or bare numbers in the order of the goals.
    Other names in the object are kept as columns.

    Example: `labeler run settings.labels.db --timeout 60 -- ./measure --level {level}`
    """
    with open_study(study, by) as active_study:
        with show_progress_bar() as update_progress_bar:

            def report_progress(entry: HistoryEntry | None = None) -> None:
                if entry:
                    detail = entry.note or entry.diagnostic
                    suffix = f" ({detail})" if detail else ""
                    print_message(f"Saved {format_entry(entry)}{suffix}")
                spent_fraction = active_study.spent / active_study.settings.plan.budget
                update_progress_bar(format_budget_usage(active_study), spent_fraction)

            report_progress()
            try:
                summary = runner.run_trials(
                    active_study,
                    runner.CommandLabeller(command, timeout),
                    workers=workers,
                    scheduler=scheduler,
                    time_limit=time_limit,
                    callback=report_progress,
                    notify=print_message,
                )
            except KeyboardInterrupt:
                print_message(
                    f"Stopped at {format_budget_usage(active_study)}. "
                    "Every finished result is saved; run this again to go on."
                )
                raise
        print_message(summary.stopped)
        totals = f"{summary.format_counts()}; {format_budget_usage(active_study)}."
        print_result(f"{totals}\n\n{format_study_result(active_study, get_terminal_width())}")
