"""The errors that the SQLite and PostgreSQL backends share."""

from labeler.errors import LabelerError
from labeler.storage.location import StudyLocation
from labeler.utils.option_names import format_command, format_option


def create_study_exists_error(location: StudyLocation) -> LabelerError:
    """Return the error for creating a study at a `location` that already has one."""
    return LabelerError(
        f"The study {location} already exists; resume it with {format_command('label')}, "
        f"or name another with {format_option('study')}."
    )


def create_study_not_found_error(location: StudyLocation) -> LabelerError:
    """Return the error for opening a `location` that has no study."""
    return LabelerError(
        f"There is no study at {location}; check the name, or start one with {format_command('init')}."
    )
