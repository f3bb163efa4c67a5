"""The read-only interface that `Session`, `AuthorView` and `QuestionDraft` all implement."""

from typing import TYPE_CHECKING, Protocol

from labeler.storage import RowCopy
from labeler.study.event_log.state import StudyState
from labeler.study.settings import Settings

if TYPE_CHECKING:
    from labeler.study.candidates.stored_table import StoredTable


class StudySnapshot(Protocol):
    """A study's settings, state and table at one position in its log."""

    @property
    def settings(self) -> Settings: ...

    @property
    def state(self) -> StudyState: ...

    @property
    def table(self) -> StoredTable: ...

    def get_row_copy(self, row: int) -> RowCopy: ...
