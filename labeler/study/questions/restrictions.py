"""Restrictions on the rows that may be asked: the factors, the exclusion rules, and a batch's options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from labeler.core.arrays import BoolArray
from labeler.errors import LabelerError
from labeler.parsing.column_names import require_column
from labeler.parsing.conditions import Clause, RowCondition
from labeler.search_space.factors import Factors
from labeler.search_space.factors.region import FeasibleRegion
from labeler.study.event_log.events import EventMetadata, ExclusionRuleAdded
from labeler.study.labels.answers import release_questions
from labeler.study.sessions.session import Session
from labeler.study.sessions.snapshot import StudySnapshot

# The number of rows requested from a searched space to test whether a condition is satisfiable.
SATISFIABILITY_SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class BatchRestriction:
    """The constraints on the rows of one batch. An instance without constraints is falsy."""

    condition: str = ""
    shared_input_names: tuple[str, ...] = ()
    """The inputs that must have the same value in all rows."""
    shared_cells: Mapping[str, str | None] = field(default_factory=dict)
    """The values of those inputs, once a first row has determined them."""

    @classmethod
    def from_options(cls, snapshot: StudySnapshot, where: str | None, same: str | Iterable[str]) -> Self:
        """Validate the options `where`, a condition, and `same`, one or more column names."""
        column_names = [column.name for column in snapshot.settings.displayed_columns]
        if where is not None:
            _validate_condition(snapshot, where)
        requested_names = [same] if isinstance(same, str) else same
        shared_input_names = tuple(require_column(name, column_names) for name in requested_names)
        return cls(condition=where or "", shared_input_names=shared_input_names)

    def __bool__(self) -> bool:
        return bool(self.condition or self.shared_input_names)

    def with_shared_cells(self, cells: Mapping[str, str | None]) -> Self:
        """Return a copy whose shared inputs are fixed to their values in `cells`."""
        return replace(self, shared_cells={name: cells[name] for name in self.shared_input_names})


def _validate_condition(snapshot: StudySnapshot, text: str) -> None:
    """Raise `LabelerError` if the condition `text` is invalid, or if no row meets it."""
    if snapshot.table.evaluate_condition(text, strict=True).any():
        return
    factors = snapshot.table.factors
    if factors and snapshot.settings.is_searched:
        region = FeasibleRegion(factors.grid, [factors.parse_condition(text)])
        sample = region.sample_rows(SATISFIABILITY_SAMPLE_SIZE, np.random.default_rng(0))
        if len(sample):
            return
    raise LabelerError(f"No row meets '{text}'; loosen it.")


def compute_excluded_mask(snapshot: StudySnapshot) -> BoolArray:
    """Return the mask of the candidates of `snapshot` that meet any exclusion rule."""
    excluded_mask = np.zeros(snapshot.settings.candidate_count, dtype=bool)
    for rule in snapshot.state.exclusion_rules:
        excluded_mask |= snapshot.table.evaluate_condition(rule.condition)
    return excluded_mask


def compute_allowed_mask(
    snapshot: StudySnapshot, restriction: BatchRestriction | None = None
) -> BoolArray | None:
    """Return the mask of the candidates that the factors, the exclusion rules and `restriction` allow.

    Return None if there are no such constraints.
    """
    table = snapshot.table
    restriction = restriction or BatchRestriction()
    if not (restriction or snapshot.state.exclusion_rules or table.factors):
        return None
    allowed_mask = table.within_factors_mask & ~compute_excluded_mask(snapshot)
    if restriction.condition:
        allowed_mask &= table.evaluate_condition(restriction.condition)
    for name, cell in restriction.shared_cells.items():
        allowed_mask &= table.compute_cell_match_mask(name, cell)
    return allowed_mask


def build_allowed_region(
    snapshot: StudySnapshot, factors: Factors, restriction: BatchRestriction
) -> FeasibleRegion:
    """Return the region of `factors` that the exclusion rules and `restriction` allow.

    This is the counterpart of `compute_allowed_mask` for rows that are not created yet.
    """
    required_conditions = [factors.parse_condition(restriction.condition)] if restriction.condition else []
    excluded_conditions = [
        factors.parse_condition(rule.condition, strict=False) for rule in snapshot.state.exclusion_rules
    ]
    for name, cell in restriction.shared_cells.items():
        value = None if cell is None else factors.factors_by_name[name].parse_value(cell)
        if value is None:
            # Excluding every value leaves the rows in which the input is blank.
            excluded_conditions.append(_build_interval_condition(name, -np.inf, np.inf))
        else:
            required_conditions.append(_build_interval_condition(name, value, value))
    return FeasibleRegion(factors.grid, required_conditions, excluded_conditions)


def _build_interval_condition(name: str, lower_bound: float, upper_bound: float) -> RowCondition:
    """Return the condition that the column `name` is between `lower_bound` and `upper_bound`, inclusive."""
    clause = Clause(name, ((lower_bound, upper_bound),))
    return RowCondition(name, ((clause,),))


def add_exclusion_rule(session: Session, text: str, metadata: EventMetadata) -> ExclusionRuleAdded:
    """Exclude the rows that meet the condition `text`, release their open questions, and return the event."""
    _validate_condition(session, text)
    event = ExclusionRuleAdded(condition=text.strip(), **metadata)
    session.record_events(event)
    release_disallowed_questions(session, event.author)
    return event


def release_disallowed_questions(session: Session, author: str) -> None:
    """Release the open questions whose rows are no longer allowed. Their answers are still accepted."""
    allowed_mask = compute_allowed_mask(session)
    if allowed_mask is None:
        return
    disallowed_questions = [
        question
        for question in session.state.open_questions.values()
        if not allowed_mask[session.table.get_indices(question.subject)].all()
    ]
    release_questions(session, disallowed_questions, author)
