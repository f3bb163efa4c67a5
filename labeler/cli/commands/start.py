"""The commands `label` and `init`. Imports are deferred, so that the screen is painted before NumPy loads."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from labeler.cli.options import (
    DEFAULT_FACTOR_FLAGS,
    DEFAULT_FILE_FLAGS,
    DEFAULT_ROLE_FLAGS,
    DEFAULT_STUDY_FLAGS,
    AuthorOption,
    FactorFlags,
    FileFlags,
    OptionalLocationArgument,
    RoleFlags,
    StudyFlags,
)
from labeler.cli.output import get_terminal_width, print_message, print_result, show_progress_bar
from labeler.errors import LabelerError
from labeler.parsing.column_names import make_unique_name
from labeler.storage.location import StudyLocation
from labeler.utils.formatting import ProgressCallback, format_count, quote_for_shell

if TYPE_CHECKING:
    from labeler.study.study import Study
    from labeler.study_builder import StudyBuilder, StudyBuilderFactory


def label(
    path: Annotated[
        OptionalLocationArgument, Parameter(help="A table of candidates, or a study to resume.")
    ] = None,
    /,
    *,
    study_flags: StudyFlags = DEFAULT_STUDY_FLAGS,
    role_flags: RoleFlags = DEFAULT_ROLE_FLAGS,
    factor_flags: FactorFlags = DEFAULT_FACTOR_FLAGS,
    file_flags: FileFlags = DEFAULT_FILE_FLAGS,
    by: AuthorOption = None,
) -> None:
    """With no terminal, the questions come as plain prompts.

    Example: `labeler label cakes.csv --goal taste:rating --budget 30`
    """
    if not path and not factor_flags and has_terminal():
        launch_tui(
            study_flags.study or Path("labeler"),
            lambda _: _load_study_or_builder_factory(study_flags, role_flags, by),
        )
        return
    _validate_candidate_source(path, factor_flags)
    display_path = path or study_flags.study or factor_flags.factors or Path("factors")

    def load_study(report_progress: ProgressCallback) -> Study | StudyBuilder:
        from labeler.cli.study_loading import (
            create_table_study_builder,
            is_table_path,
            load_factor_study_or_builder,
            resolve_study_location,
            resume_study,
        )
        from labeler.storage import has_study

        if path is None:
            return load_factor_study_or_builder(factor_flags, study_flags, role_flags, file_flags, by)
        if not is_table_path(path) or has_study(resolve_study_location(path, study_flags)):
            return resume_study(path, study_flags, role_flags, file_flags, by)
        return create_table_study_builder(path, study_flags, role_flags, file_flags, by, report_progress)

    if has_terminal():
        launch_tui(display_path, load_study)
    else:
        with show_progress_bar() as report_progress:
            study_or_builder = load_study(report_progress)
        _label_with_prompts(display_path, study_or_builder)


def init(
    table: Annotated[
        Path | None, Parameter(help="A table of candidates: CSV, TSV, Excel, ODS, Parquet, JSON or RIS.")
    ] = None,
    /,
    *,
    study_flags: StudyFlags = DEFAULT_STUDY_FLAGS,
    role_flags: RoleFlags = DEFAULT_ROLE_FLAGS,
    factor_flags: FactorFlags = DEFAULT_FACTOR_FLAGS,
    file_flags: FileFlags = DEFAULT_FILE_FLAGS,
    by: AuthorOption = None,
) -> None:
    """Example: `labeler init cakes.csv --goal taste:max --budget 30`"""
    from labeler.cli.study_loading import (
        create_factor_study_builder,
        create_table_study_builder,
        resolve_factor_study_location,
        resolve_study_location,
    )
    from labeler.storage import require_unused_location

    _validate_candidate_source(table, factor_flags)
    if table:
        require_unused_location(resolve_study_location(table, study_flags))
    else:
        require_unused_location(resolve_factor_study_location(factor_flags, study_flags))
    with show_progress_bar() as report_progress:
        if table:
            builder = create_table_study_builder(
                table, study_flags, role_flags, file_flags, by, report_progress
            )
        else:
            builder = create_factor_study_builder(factor_flags, study_flags, role_flags, file_flags, by)
        report_progress("Saving the study", 0.7)
        builder.create_study().close()
    print_result(builder.format_preview(get_terminal_width()))
    print_result(
        f"Created {builder.location}, with a budget of {format_count(builder.plan.budget, 'label')}."
    )
    if table and builder.is_fully_labelled:
        print_message(_format_fully_labelled_message(table))
    else:
        print_message(f"Next: labeler label {quote_for_shell(builder.location)}")


def has_terminal() -> bool:
    """Return whether both standard input and standard output are terminals."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def launch_tui(
    path: StudyLocation, load_study: Callable[[ProgressCallback], Study | StudyBuilder | StudyBuilderFactory]
) -> None:
    """Run the terminal app for `path` on the result of `load_study`, then print its exit message."""
    from labeler.tui import run_app

    if exit_message := run_app(path.name, load_study):
        print_result(exit_message)


def _load_study_or_builder_factory(
    study_flags: StudyFlags, role_flags: RoleFlags, author: str | None
) -> Study | StudyBuilderFactory:
    """Return the study at `--study` if it exists, or else a function from `Factors` to a `StudyBuilder`."""
    from labeler.cli.study_loading import resume_study
    from labeler.storage import has_study
    from labeler.study.creation.study_draft import StudyDraft
    from labeler.study_builder import StudyBuilder

    if study_flags.study and has_study(study_flags.study):
        return resume_study(study_flags.study, study_flags, role_flags, DEFAULT_FILE_FLAGS, author)
    existing_names = (path.name.removesuffix(".labels.db") for path in Path().glob("*.labels.db"))
    default_name = make_unique_name("factors", existing_names)
    plan = study_flags.to_plan()
    roles = role_flags.to_roles()
    location = study_flags.study or Path(f"{default_name}.labels.db")
    return lambda factors: StudyBuilder(StudyDraft.from_factors(factors, roles), plan, location, author)


def _validate_candidate_source(table_path: StudyLocation | None, factor_flags: FactorFlags) -> None:
    """Raise `LabelerError` unless exactly one of `table_path` and `factor_flags` was passed."""
    if table_path and factor_flags:
        raise LabelerError(
            "A study starts from a table or from factors, not both; name a new study's file with --study, "
            "or change a study's factors with `labeler set`."
        )
    if not table_path and not factor_flags:
        raise LabelerError(
            "There are no candidates; name a table, or give factors as in --factor temp=90..120:5."
        )


def _label_with_prompts(path: StudyLocation, study_or_builder: Study | StudyBuilder) -> None:
    """Ask the questions as plain prompts, after creating the study if `study_or_builder` is a builder.

    For a fully labelled table, print its tree and create nothing.
    """
    from labeler.cli.prompts import run_prompt_loop
    from labeler.presentation.summary import format_exit_summary
    from labeler.study_builder import StudyBuilder

    if isinstance(study_or_builder, StudyBuilder):
        builder = study_or_builder
        builder.draft.validate(builder.plan)
        print_result(builder.format_preview(get_terminal_width()))
        if builder.is_fully_labelled:
            print_result(f"\n{builder.build_explanation().text(get_terminal_width())}")
            print_message(_format_fully_labelled_message(path))
            return
        print_result(f"Starting a new study, {builder.location}.")
        study = builder.create_study()
    else:
        study = study_or_builder
    with study:
        run_prompt_loop(study)
        print_result(f"\n{format_exit_summary(study, get_terminal_width())}")


def _format_fully_labelled_message(table_path: StudyLocation) -> str:
    return (
        f"Every row of {table_path.name} has its outcomes already, so there is nothing to ask. "
        "Read its tree with `labeler tree`, or add --practice to a new study to hide the outcomes."
    )
