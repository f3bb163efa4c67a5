"""A study's budget and result as plain text.

`summaries` is imported inside the functions, because `tell` needs only `format_budget_usage`.
"""

from labeler.study.sessions.session import get_login_name
from labeler.study.study import Study
from labeler.utils.formatting import format_count, quote_for_shell


def format_budget_usage(study: Study) -> str:
    """Return how many labels `study` has spent, out of its budget."""
    return f"{study.spent:,} of {format_count(study.settings.plan.budget, 'label')} spent"


def format_study_result(study: Study, width: int) -> str:
    """Return the result of `study` so far, wrapped to `width`."""
    from labeler.presentation.summaries import build_summary

    return build_summary(study.settings).format_result(study, width)


def format_exit_summary(study: Study, width: int) -> str:
    """Return the text that is printed after labelling: the result of `study`, and how to resume it."""
    from labeler.presentation.summaries import build_summary

    sections = build_summary(study.settings).format_exit_sections(study, width)
    footer = f"{format_budget_usage(study)}."
    if study.path:
        command = f"labeler label {quote_for_shell(study.path)}"
        if study.author != get_login_name():
            command += f" --by {quote_for_shell(study.author)}"
        footer += f" Every answer is saved. To resume:\n  {command}"
    return "\n\n".join([*sections, footer])
