"""Opening the study that a command's path and flags refer to, or preparing a new one."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from labeler.cli.options import FactorFlags, FileFlags, RoleFlags, StudyFlags
from labeler.cli.output import print_message
from labeler.errors import LabelerError
from labeler.storage import has_study, is_study_location
from labeler.storage.location import StudyLocation
from labeler.study.study import Study
from labeler.utils.formatting import ProgressCallback, quote_for_shell

if TYPE_CHECKING:
    from labeler.study_builder import StudyBuilder
    from labeler.tables.table import Table


def get_default_study_path(table_path: Path) -> Path:
    """Return the path of the `.labels.db` file beside `table_path`."""
    return table_path.parent / f"{table_path.stem}.labels.db"


def is_table_path(location: StudyLocation) -> TypeGuard[Path]:
    """Return whether `location` names a table rather than a study."""
    return not is_study_location(location)


def open_study(path: StudyLocation, by: str | None = None) -> Study:
    """Open the study at `path` or, if `path` is a table, the study at its default study path.

    Raise `LabelerError` if the table does not match that study.
    """
    if not is_table_path(path) or not get_default_study_path(path).exists():
        return Study.open(path, by=by)
    return resume_study(path, StudyFlags(), RoleFlags(), FileFlags(), by)


def load_table_file(path: Path, file_flags: FileFlags) -> Table:
    """Read the table at `path`, and print the notes on what was skipped or converted."""
    from labeler.tables.loading import read_table

    table = read_table(path, file_flags.to_file_options())
    for note in table.notes:
        print_message(note)
    return table


def resolve_study_location(path: StudyLocation, study_flags: StudyFlags) -> StudyLocation:
    """Return the location of the study for `path`, which names either a table or the study itself."""
    if is_table_path(path):
        return study_flags.study or get_default_study_path(path)
    if study_flags.study and study_flags.study != path:
        raise LabelerError(f"{path} is a study itself; leave out --study, or name a table.")
    return path


def resolve_factor_study_location(factor_flags: FactorFlags, study_flags: StudyFlags) -> StudyLocation:
    """Return the location in `--study`, or else the default one beside the `--factors` sheet."""
    if study_flags.study:
        return study_flags.study
    if not factor_flags.factors:
        raise LabelerError("A study of factors has no default file name; name its file with --study.")
    return get_default_study_path(factor_flags.factors)


def resume_study(
    path: StudyLocation,
    study_flags: StudyFlags,
    role_flags: RoleFlags,
    file_flags: FileFlags,
    author: str | None,
) -> Study:
    """Open the existing study for `path`. Raise `LabelerError` if the table or a flag contradicts it."""
    location = resolve_study_location(path, study_flags)
    table_path = path if is_table_path(path) else None
    if table_path and not table_path.exists():
        raise LabelerError(
            f"There is no file {path}; name its study {quote_for_shell(location)}, which needs no table."
        )
    study = Study.open(location, by=author)
    try:
        study.validate_resume_arguments(
            table_path, study_flags.to_plan_options(), role_flags.to_roles(), file_flags.to_file_options()
        )
    except BaseException:
        study.close()
        raise
    return study


def create_table_study_builder(
    table_path: Path,
    study_flags: StudyFlags,
    role_flags: RoleFlags,
    file_flags: FileFlags,
    author: str | None,
    report_progress: ProgressCallback,
) -> StudyBuilder:
    """Read the table at `table_path`, and return the builder of a new study of it."""
    from labeler.study.creation.study_draft import StudyDraft
    from labeler.study_builder import StudyBuilder

    if not table_path.exists():
        raise LabelerError(f"There is no file {table_path}; check the name and the directory.")
    plan = study_flags.to_plan()
    draft = StudyDraft.from_source(
        table_path, role_flags.to_roles(), file_flags.to_file_options(), report_progress
    )
    return StudyBuilder(draft, plan, resolve_study_location(table_path, study_flags), author)


def create_factor_study_builder(
    factor_flags: FactorFlags,
    study_flags: StudyFlags,
    role_flags: RoleFlags,
    file_flags: FileFlags,
    author: str | None,
) -> StudyBuilder:
    """Return the builder of a new study of the factors in `factor_flags`."""
    from labeler.search_space.factors import Factors
    from labeler.study.creation.study_draft import StudyDraft
    from labeler.study_builder import StudyBuilder

    factor_lines = factor_flags.collect_factor_lines(file_flags)
    factors = Factors(factor_lines, mix=factor_flags.mix, forbid=factor_flags.forbid)
    draft = StudyDraft.from_factors(factors, role_flags.to_roles())
    plan = study_flags.to_plan()
    return StudyBuilder(draft, plan, resolve_factor_study_location(factor_flags, study_flags), author)


def load_factor_study_or_builder(
    factor_flags: FactorFlags,
    study_flags: StudyFlags,
    role_flags: RoleFlags,
    file_flags: FileFlags,
    author: str | None,
) -> Study | StudyBuilder:
    """Return the existing study, which must have the factors in `factor_flags`, or else a builder."""
    builder = create_factor_study_builder(factor_flags, study_flags, role_flags, file_flags, author)
    location = resolve_factor_study_location(factor_flags, study_flags)
    if not has_study(location):
        return builder
    study = resume_study(location, study_flags, role_flags, file_flags, author)
    if study.settings.factor_texts != builder.draft.build_settings(builder.plan).factor_texts:
        study.close()
        raise LabelerError(
            f"The study {location} has other factors; resume it with "
            f"`labeler label {quote_for_shell(location)}`, "
            "change them with `labeler set`, or name a new file with --study."
        )
    return study
