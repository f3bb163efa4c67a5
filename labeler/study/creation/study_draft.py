"""Creating a study from a table or from factors."""

import os
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from labeler.core.aims import resolve_aim
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.options import Plan
from labeler.parsing.column_names import find_column, get_goal_suffix, normalize_name
from labeler.search_space.candidates import Candidates, build_candidates
from labeler.search_space.factors import Factors
from labeler.search_space.factors.sheets import is_factor_sheet
from labeler.storage import Store, create_store
from labeler.storage.location import StudyLocation
from labeler.study.candidates.stored_table import StoredTable
from labeler.study.creation.resume_validation import compute_checksum
from labeler.study.labels.priors import record_exported_states, record_priors
from labeler.study.sessions.session import Session, get_login_name
from labeler.study.settings import Settings, TableOrigin, validate_search_terms
from labeler.tables.columns import Column, FileOptions, Roles
from labeler.tables.loading import read_table
from labeler.tables.roles.assignment import get_path_and_link_columns, resolve_goal_name
from labeler.tables.table import Table
from labeler.tables.unresolved import UnresolvedColumn, UnresolvedColumnsError
from labeler.utils.formatting import ProgressCallback, discard_progress, format_count, quote_for_shell
from labeler.utils.option_names import format_option, select_by_interface

# The number of rows that the method `Plan.start` selects, if the budget allows.
MAX_INITIAL_ROWS = 4


@dataclass(frozen=True)
class StudyDraft:
    """A parsed table and the roles of its columns, for a study that has not been created yet."""

    table: Table
    candidates: Candidates
    origin: TableOrigin
    roles: Roles
    factors: Factors | None = None
    """If set, `table` lists their combinations, or is empty if there are too many to enumerate."""
    source: object = None
    """The path or frame that `table` was read from."""
    unresolved_columns: tuple[UnresolvedColumn, ...] = ()
    """The columns that need an option. They are blank in `candidates`, and `validate` rejects the draft."""

    @classmethod
    def from_source(
        cls,
        source: object,
        roles: Roles,
        file_options: FileOptions,
        report_progress: ProgressCallback = discard_progress,
    ) -> StudyDraft:
        """Return the draft for `source`, which is a file's path, a data frame or `Factors`."""
        if isinstance(source, Factors):
            return cls.from_factors(source, roles)
        report_progress("Reading the table", 0.05)
        table = read_table(source, file_options)
        report_progress("Sorting out its columns", 0.5)
        origin = TableOrigin("a data frame", table.cells.height, tuple(table.cells.columns), file_options)
        if isinstance(source, str | os.PathLike):
            origin = replace(origin, name=Path(source).name, checksum=compute_checksum(Path(source)))
        _reject_factor_sheet(table, roles, origin)
        candidates, unresolved_columns = _build_provisional_candidates(table, roles)
        return cls(table, candidates, origin, roles, source=source, unresolved_columns=unresolved_columns)

    @classmethod
    def from_factors(cls, factors: Factors, roles: Roles) -> StudyDraft:
        """Return the draft for the combinations of `factors`. `roles` may contain only goals."""
        if _has_column_options(roles):
            raise LabelerError("Every factor is an input, as it is given; leave out the options for columns.")
        factor_names = list(factors.factors_by_name)
        goals = _resolve_factor_goals(factors, roles.goals)
        values = factors.grid.list_rows() if factors.is_enumerated else np.zeros((0, len(factor_names)))
        cells = factors.decode_values(values)
        goal_columns = [
            Column(goal.name, "symbol" if goal.is_categorical else "number", role="goal")
            for goal in goals
            if goal.name not in factor_names
        ]
        padded_cells = cells.with_columns(
            pl.lit(None, pl.String).alias(column.name) for column in goal_columns
        )
        candidates = Candidates(
            padded_cells, np.arange(cells.height), (*factors.columns, *goal_columns), goals
        )
        origin = TableOrigin("The factors", cells.height, tuple(factor_names), FileOptions())
        return cls(Table(cells, cells, factors.columns), candidates, origin, roles, factors)

    def with_roles(self, roles: Roles) -> StudyDraft:
        """Return the draft with its candidates rebuilt under `roles`."""
        if self.factors:
            return self.from_factors(self.factors, roles)
        candidates, unresolved_columns = _build_provisional_candidates(self.table, roles)
        return replace(self, candidates=candidates, roles=roles, unresolved_columns=unresolved_columns)

    def with_file_options(self, file_options: FileOptions) -> StudyDraft:
        """Return the draft with its table read again under `file_options`."""
        return self.from_source(self.source, self.roles, file_options)

    def build_settings(self, plan: Plan) -> Settings:
        """Return the settings of a study with `plan`, under a new random `study_id`."""
        settings = Settings(
            study_id=secrets.token_hex(4),
            plan=plan,
            origin=self.origin,
            columns=_build_comparison_columns(self.candidates) if plan.compare else self.candidates.columns,
            goals=() if plan.compare else self.candidates.goals,
            row_count=self.origin.row_count,
            candidate_count=len(self.candidates),
        )
        if self.factors:
            return replace(
                settings, factor_texts=self.factors.texts, is_searched=not self.factors.is_enumerated
            )
        return settings

    def build_stored_table(self, plan: Plan) -> StoredTable:
        """Return the table as a study with `plan` would store it."""
        settings = self.build_settings(plan)
        candidates = self.candidates
        if plan.compare:
            candidates = Candidates(
                candidates.cells,
                candidates.canonical_row_indices,
                settings.columns,
                settings.goals,
                candidates.notes,
                candidates.raw_cells,
            )
        return StoredTable(candidates, settings)

    def validate(self, plan: Plan) -> None:
        """Raise `LabelerError` unless a study with `plan` can be created from this draft."""
        if self.unresolved_columns:
            raise UnresolvedColumnsError(self.unresolved_columns)
        if not self.candidates.goals and not plan.compare:
            raise LabelerError(
                f"The study has no goal; name what you measure, as in {format_option('goal', 'yield:max')}, "
                f"or use {format_option('compare', True)}."
            )
        # This raises if the goals have different aims.
        resolve_aim(self.build_settings(plan).goals)
        validate_search_terms(plan, self.candidates.goals)
        _validate_inputs(self.build_stored_table(plan).candidates)
        if self.factors:
            _validate_factors(self.factors, self.candidates, plan)
        if plan.compare and (self.factors.size if self.factors else len(self.candidates)) < 2:
            raise LabelerError("Comparing needs two different rows; add some to the table.")
        if plan.practice:
            self._require_all_outcomes()

    def _require_all_outcomes(self) -> None:
        incomplete_count = int((~self.build_stored_table(Plan()).complete_mask).sum())
        if incomplete_count:
            raise LabelerError(
                f"Practice needs every outcome, but has none in {format_count(incomplete_count, 'row')}; "
                f"drop {format_option('practice', True)}."
            )


def create_study(
    location: StudyLocation | None, draft: StudyDraft, plan: Plan, author: str | None
) -> Session:
    """Validate `draft`, create its study at `location` (in memory if None), and return an open session.

    The outcomes in the table become prior labels by `author`, which defaults to the login name.
    """
    author = author or get_login_name()
    draft.validate(plan)
    candidates = draft.build_stored_table(plan).candidates
    settings = replace(draft.build_settings(plan), initial_rows=_select_initial_row_numbers(candidates, plan))
    table = StoredTable(candidates, settings)

    def populate_store(store: Store) -> None:
        with store.begin_transaction(write=True):
            store.add_settings(settings.to_stored())
            store.add_chunks(table.to_chunks())
        session = Session(store, table)
        with session.begin_write():
            record_priors(session, author)
            record_exported_states(
                session, candidates.raw_cells, candidates.canonical_row_indices + 1, author
            )

    return Session(create_store(location, populate_store), table)


def _select_initial_row_numbers(candidates: Candidates, plan: Plan) -> tuple[int, ...]:
    """Return the typical rows of the clusters that the method `plan.start` finds, if there is one."""
    if plan.start is None:
        return ()
    from labeler.core.clustering import select_initial_rows

    indices = select_initial_rows(candidates.space, plan.start, min(MAX_INITIAL_ROWS, plan.budget), plan.seed)
    return tuple(candidates.row_numbers[indices].tolist())


def _build_provisional_candidates(
    table: Table, roles: Roles
) -> tuple[Candidates, tuple[UnresolvedColumn, ...]]:
    """Return the candidates of `table`, and the unresolved columns, which are left blank in them."""
    try:
        return build_candidates(table, roles), ()
    except UnresolvedColumnsError as error:
        unresolved_names = {column.name for column in error.columns}
        blank_columns = [pl.lit(None, pl.String).alias(name) for name in unresolved_names]
        provisional_table = replace(
            table,
            cells=table.cells.with_columns(blank_columns),
            raw_cells=table.raw_cells.with_columns(blank_columns),
            columns=tuple(
                Column(column.name, "number") if column.name in unresolved_names else column
                for column in table.columns
            ),
            ambiguous_columns=table.ambiguous_columns - unresolved_names,
        )
        inputs = tuple(
            name for name in roles.inputs if find_column(name, table.cells.columns) not in unresolved_names
        )
        return build_candidates(provisional_table, replace(roles, inputs=inputs)), error.columns


def _build_comparison_columns(candidates: Candidates) -> tuple[Column, ...]:
    """Return the columns of `candidates` with the roles that they have in a comparing study."""
    # Comparisons are the only evidence, and outcomes must not be mistaken for inputs.
    columns = tuple(
        replace(column, role="ignored", role_reason="an outcome") if column.role == "goal" else column
        for column in candidates.columns
    )
    if _has_inputs(candidates):
        return columns
    # Files can be ranked by comparison even if only their names are known.
    reference_columns = get_path_and_link_columns(columns)
    return tuple(
        replace(column, role="input", role_reason="") if column in reference_columns else column
        for column in columns
    )


def _resolve_factor_goals(factors: Factors, goals: tuple[Goal, ...]) -> tuple[Goal, ...]:
    """Return `goals` with their names resolved against `factors`.

    A goal may be a factor only if the goal is numeric and the factor is ordered.
    """
    factor_names = list(factors.factors_by_name)
    goals = tuple(replace(goal, name=resolve_goal_name(goal.name, factor_names, [])) for goal in goals)
    if len({normalize_name(goal.name) for goal in goals}) < len(goals):
        raise LabelerError("Two of the goals have the same name; give each once.")
    for goal in goals:
        factor = factors.factors_by_name.get(goal.name)
        if factor is not None and (goal.is_categorical or not factor.is_ordered):
            raise LabelerError(f"The goal {goal.name} is also a factor; give it another name.")
    return goals


def _has_column_options(roles: Roles) -> bool:
    """Return whether `roles` contains anything but goals."""
    return roles != Roles(goals=roles.goals)


def _has_inputs(candidates: Candidates) -> bool:
    return bool(candidates.tabular_columns or candidates.text_columns)


def _validate_inputs(candidates: Candidates) -> None:
    """Raise `LabelerError` if `candidates` has no input column."""
    if _has_inputs(candidates):
        return
    if reference_columns := get_path_and_link_columns(candidates.columns):
        name = reference_columns[0].name
        raise LabelerError(
            f"The table has no input: {name} holds file names or links, whose contents are not read, so "
            f"nothing can be predicted from it; add columns that describe each row, or give "
            f"{format_option('input', name)} to label the rows without a useful model."
        )
    raise LabelerError(f"No column is left to pick rows by; name one with {format_option('input')}.")


def _validate_factors(factors: Factors, candidates: Candidates, plan: Plan) -> None:
    """Raise `LabelerError` if `plan` or the goals of `candidates` do not apply to `factors`."""
    if plan.practice:
        raise LabelerError(
            f"Factors have no outcomes to practise on; drop {format_option('practice', True)}."
        )
    if plan.start and not factors.is_enumerated:
        raise LabelerError(f"A space that is searched starts in its middle; drop {format_option('start')}.")
    if not plan.compare and all(goal.name in factors.factors_by_name for goal in candidates.goals):
        raise LabelerError(
            f"Every goal is a factor; name what you measure, as in {format_option('goal', 'yield:max')}."
        )


def _reject_factor_sheet(table: Table, roles: Roles, origin: TableOrigin) -> None:
    """Raise `LabelerError` if `table` appears to list factors and their levels rather than candidates."""
    column_names = table.cells.columns
    goal_names = {find_column(goal.name, column_names) for goal in roles.goals}
    goal_names |= {name for name in column_names if get_goal_suffix(name)}
    nonempty_names = [name for name in column_names if table.cells[name].count()]
    has_outcomes = not goal_names.isdisjoint(nonempty_names)
    if _has_column_options(roles) or has_outcomes or not is_factor_sheet(table, nonempty_names):
        return
    # Only a file has a checksum.
    python_call = f"Factors.read({origin.name!r})" if origin.checksum else "Factors({name: levels})"
    remedy = select_by_interface(f"--factors {quote_for_shell(origin.name)}", python_call)
    raise LabelerError(
        f"{origin.name} looks like a sheet of factors and their levels, not a row for each candidate; "
        f"give it as {remedy}, or add {format_option('input', nonempty_names[0])} if its rows are the "
        "candidates."
    )
