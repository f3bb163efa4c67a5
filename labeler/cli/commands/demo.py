"""The command `demo`, which runs a practice study of each aim on a bundled table."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from cyclopts import Parameter

from labeler.cli.commands.start import has_terminal, launch_tui
from labeler.cli.options import (
    DEFAULT_FILE_FLAGS,
    DEFAULT_ROLE_FLAGS,
    DEFAULT_STUDY_FLAGS,
    RoleFlags,
    StudyFlags,
)
from labeler.cli.output import get_terminal_width, print_result
from labeler.utils.formatting import ProgressCallback, discard_progress
from labeler.utils.resources import get_resource_directory

if TYPE_CHECKING:
    from labeler.study.study import Study


class DemoExample(NamedTuple):
    """A bundled table, with its menu entry and the default options of its study."""

    description: str
    table_filename: str
    budget: int
    goals: tuple[str, ...] = ()
    search: str | None = None


EXAMPLES = {
    "best": DemoExample("The best row: tune a compressor for size and speed", "compressors.csv", budget=30),
    "learn": DemoExample(
        "Every row labelled: sort 400 made-up leaves by their tree", "leaves.csv", budget=30
    ),
    "find": DemoExample(
        "The rare rows: find trials of caffeine and sleep in made-up papers",
        "papers.csv",
        budget=120,
        goals=("relevant:find",),
        search="caffeine sleep randomised",
    ),
}


def demo(
    aim: Annotated[Literal["best", "learn", "find"] | None, Parameter(help="Which example.")] = None,
    /,
    *,
    flags: StudyFlags = DEFAULT_STUDY_FLAGS,
) -> None:
    """The answers are known beforehand, and the space bar fills them in. With no terminal, the demo answers
    itself. Nothing is kept unless you name a file with --study.

    Example: `labeler demo find`
    """
    example = EXAMPLES[aim] if aim else _choose_example(flags)
    if example is None:
        return
    if has_terminal():
        launch_tui(
            flags.study or get_resource_directory("data") / example.table_filename,
            lambda report_progress: _load_demo_study(example, aim, flags, report_progress),
        )
        return
    from labeler.presentation.summary import format_exit_summary

    with _load_demo_study(example, aim, flags, discard_progress) as study:
        while questions := study.ask():
            row = questions[0].row
            study.tell(row, study.reveal(row))
        print_result(format_exit_summary(study, get_terminal_width()))


def _choose_example(flags: StudyFlags) -> DemoExample | None:
    """Return the example that the user selects from a menu, or None if they close it.

    Without a terminal, or when a saved study is resumed, return the `best` example and show no menu.
    """
    if not has_terminal() or _has_saved_study(flags):
        return EXAMPLES["best"]
    from labeler.tui.menu import MenuApp

    examples_by_key = {name[0]: example for name, example in EXAMPLES.items()}
    choices = {key: example.description for key, example in examples_by_key.items()}
    selected_key = MenuApp("Which example?", choices).run()
    return examples_by_key.get(selected_key or "")


def _has_saved_study(flags: StudyFlags) -> bool:
    """Return whether `--study` names an existing study."""
    if not flags.study:
        return False
    from labeler.storage import has_study

    return has_study(flags.study)


def _load_demo_study(
    example: DemoExample, aim: str | None, flags: StudyFlags, report_progress: ProgressCallback
) -> Study:
    """Resume the study at `--study`, or create a practice study of `example`.

    If the user named an `aim`, a resumed study must have the table of `example`.
    """
    from labeler.cli.study_loading import create_table_study_builder, resume_study

    table_path = get_resource_directory("data") / example.table_filename
    if flags.study and _has_saved_study(flags):
        path = table_path if aim else flags.study
        return resume_study(path, flags, DEFAULT_ROLE_FLAGS, DEFAULT_FILE_FLAGS, author=None)
    practice_flags = replace(
        flags, practice=True, budget=flags.budget or example.budget, search=flags.search or example.search
    )
    builder = create_table_study_builder(
        table_path,
        practice_flags,
        RoleFlags(goal=example.goals),
        DEFAULT_FILE_FLAGS,
        author=None,
        report_progress=report_progress,
    )
    # Without --study, the study is kept in memory and not beside the bundled table.
    return replace(builder, location=flags.study).create_study()
