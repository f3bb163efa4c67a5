"""The study's groups of similar rows, and their user-assigned names."""

import zlib
from typing import TYPE_CHECKING

import numpy as np

from labeler.core.arrays import IntArray
from labeler.core.evidence import Evidence
from labeler.errors import LabelerError
from labeler.study.event_log.events import GroupNamed, RowsClustered
from labeler.study.results.study_results import StudyResults
from labeler.study.sessions.session import Session
from labeler.utils.option_names import format_command

if TYPE_CHECKING:
    import polars as pl

    from labeler.clustering import Grouping

# The stored assignment is an array of little-endian 32-bit group indices, compressed with zlib.
ASSIGNMENT_DTYPE = "<u4"


class StudyGroups:
    """Stores and reads the grouping of a session's candidates."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._cache: tuple[tuple[int, int], IntArray] | None = None
        """The assignment, keyed by the clustering event's id and the candidate count."""

    def save_grouping(self, grouping: Grouping, author: str) -> None:
        """Store `grouping`, unless it equals the current one, whose groups then keep their names."""
        current_assignment = self.get_assignment()
        if current_assignment is not None and np.array_equal(current_assignment, grouping.assignment):
            return
        group_count = int(grouping.assignment.max()) + 1
        event = RowsClustered(method=grouping.method, group_count=group_count, author=author)
        self._session.record_events(event)
        attachment = zlib.compress(grouping.assignment.astype(ASSIGNMENT_DTYPE).tobytes(), level=1)
        self._session.store.add_attachment(event.id, attachment)

    def set_group_name(self, group_number: int, name: str, author: str) -> None:
        """Record `name` for the 1-based `group_number`. Raise `LabelerError` if there is no such group."""
        clustering = self._session.state.clustering
        if clustering is None:
            raise LabelerError(f"The study has no groups yet; make them with {format_command('cluster')}.")
        if not 1 <= group_number <= clustering.group_count:
            raise LabelerError(
                f"There is no group {group_number}; the groups are 1 to {clustering.group_count}."
            )
        event = GroupNamed(group_number=int(group_number), note=name.strip(), author=author)
        self._session.record_events(event)

    def get_assignment(self) -> IntArray | None:
        """Return each candidate's 0-based group index, or None if the study has no groups.

        Rows that were added after the clustering join the nearest group.
        """
        session = self._session
        clustering = session.state.clustering
        if clustering is None:
            return None
        cache_key = (clustering.id, session.settings.candidate_count)
        if self._cache is None or self._cache[0] != cache_key:
            attachment = session.read_attachment(clustering) or b""
            assignment = np.frombuffer(zlib.decompress(attachment), ASSIGNMENT_DTYPE).astype(np.int64)
            if len(assignment) < session.settings.candidate_count:
                from labeler.core.clustering import extend_assignment

                assignment = extend_assignment(session.table.candidates.space, assignment)
            self._cache = (cache_key, assignment)
        return self._cache[1]

    def build_grouping(self, results: StudyResults) -> Grouping | None:
        """Return the groups with the classes or scores in `results`, or None if the study has no groups."""
        from labeler.clustering import build_grouping

        state = self._session.state
        assignment = self.get_assignment()
        if state.clustering is None or assignment is None:
            return None
        method = state.clustering.method
        names = dict(state.group_names)
        goals = results.evidence.goals
        if goals and goals[0].is_nominal:
            classes = _get_classes_by_candidate_index(results.evidence)
            return build_grouping(results.candidates, assignment, method, names=names, classes=classes)
        return build_grouping(
            results.candidates,
            assignment,
            method,
            names=names,
            rows=results.labelled_indices,
            scores=results.scores,
        )

    def get_group_name(self, row: int) -> str | None:
        """Return the name of the group that contains `row`, or None if it has none."""
        names = self._session.state.group_names
        assignment = self.get_assignment() if names else None
        if assignment is None:
            return None
        index = self._session.table.get_indices([row])[0]
        return names.get(int(assignment[index]) + 1) or None

    def build_group_column(self) -> pl.Series | None:
        """Return each candidate's group name, or else its group number. Without groups, return None."""
        import polars as pl

        assignment = self.get_assignment()
        if assignment is None:
            return None
        names = self._session.state.group_names
        labels = [names.get(number) or str(number) for number in range(1, assignment.max() + 2)]
        return pl.Series(labels)[assignment]


def _get_classes_by_candidate_index(evidence: Evidence) -> dict[int, str]:
    """Return the first goal's class for the index of each labelled candidate."""
    class_names = evidence.goals[0].words
    labels = zip(evidence.rows.tolist(), evidence.outcomes[:, 0].tolist(), strict=True)
    return {index: class_names[int(value) - 1] for index, value in labels if not np.isnan(value)}
