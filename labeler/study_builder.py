"""A study that the user can still review and change before it is created."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.explanation import Explanation, explain_table
from labeler.options import Plan
from labeler.parsing.column_names import find_column
from labeler.presentation.columns import format_factors_summary, format_table_summary
from labeler.search_space.factors import Factors
from labeler.storage.location import StudyLocation
from labeler.study.creation.study_draft import StudyDraft, create_study
from labeler.study.study import Study
from labeler.tables.columns import Column, Roles
from labeler.tables.unresolved import Resolution
from labeler.utils.formatting import format_count

type StudyBuilderFactory = Callable[[Factors], StudyBuilder]
"""Creates the builder of a study that has no table, once the user has entered its factors."""


@dataclass(frozen=True)
class StudyBuilder:
    """The arguments for creating a study. Each `with_*` method returns a changed copy."""

    draft: StudyDraft
    plan: Plan
    location: StudyLocation | None
    author: str | None

    @property
    def prior_count(self) -> int:
        """The number of candidates that have all their outcomes in the table, or 0 in a practice study."""
        return int(self.draft.build_stored_table(self.plan).complete_mask.sum())

    @property
    def is_fully_labelled(self) -> bool:
        """Whether the draft is a table in which every candidate gets a prior label."""
        return not self.draft.factors and self.prior_count == len(self.draft.candidates)

    def describe_priors(self) -> str:
        """Return a sentence with the number of prior labels, or "" if there are none."""
        prior_count = self.prior_count
        if not prior_count:
            return ""
        return f"The table brings {format_count(prior_count, 'prior label')}, at no cost to the budget."

    def format_preview(self, width: int) -> str:
        """Return a summary of the factors, or of how the table was read, for a terminal of `width`."""
        candidates = self.draft.build_stored_table(self.plan).candidates
        if self.draft.factors:
            return format_factors_summary(self.draft.factors, candidates, width)
        table_summary = format_table_summary(self.draft.origin.name, candidates, width)
        return f"{table_summary}\n{self.describe_priors()}".rstrip()

    def build_explanation(self) -> Explanation:
        """Return the tree of the outcomes that the table already holds."""
        return explain_table(self.draft.candidates)

    def create_study(self) -> Study:
        """Create the study at `location`, and return it open."""
        return Study(create_study(self.location, self.draft, self.plan, self.author), self.author)

    def with_factors(self, factors: Factors) -> StudyBuilder:
        """Return a copy whose candidates are the combinations of `factors`."""
        return replace(self, draft=StudyDraft.from_factors(factors, self.draft.roles))

    def with_goal(self, goal: Goal) -> StudyBuilder:
        """Return a copy with `goal`, which replaces any role or goal that its column had."""
        column_names = (column.name for column in self.draft.candidates.columns)
        column_name = find_column(goal.name, column_names) or goal.name
        roles = self._get_roles_without(column_name)
        return self._with_roles(replace(roles, goals=(*roles.goals, replace(goal, name=column_name))))

    def with_role(self, column_name: str, role: str) -> StudyBuilder:
        """Return a copy in which `column_name` has `role`: "inputs", "ignore", "identifiers" or "text".

        A goal that has no column in the table is removed instead.
        """
        roles = self._get_roles_without(column_name)
        if column_name in self.draft.origin.column_names and not self.draft.factors:
            changes: dict[str, Any] = {role: (*getattr(roles, role), column_name)}
            roles = replace(roles, **changes)
        return self._with_roles(roles)

    def with_toggled_type(self, column: Column) -> StudyBuilder:
        """Return a copy with `column` added to or, if it is categorical, removed from `roles.symbolic`.

        Raise if `column` is categorical by inference, so that `roles.symbolic` does not list it.
        """
        roles = self.draft.roles
        symbolic_names = self._get_names_without(roles.symbolic, column.name)
        if column.type == "symbol":
            if symbolic_names == roles.symbolic:
                raise LabelerError(f"{column.name} holds more than numbers, so its values can only be names.")
            return self._with_roles(replace(roles, symbolic=symbolic_names))
        if column.type == "text":
            roles = replace(roles, text=self._get_names_without(roles.text, column.name))
        return self._with_roles(replace(roles, symbolic=(*symbolic_names, column.name)))

    def with_resolution(self, resolution: Resolution) -> StudyBuilder:
        """Return a copy with the role or file option that `resolution` sets for an unresolved column."""
        if resolution.flag == "ignore":
            return self.with_role(resolution.value, "ignore")
        if resolution.flag == "symbolic":
            roles = self.draft.roles
            return self._with_roles(replace(roles, symbolic=(*roles.symbolic, resolution.value)))
        changes: dict[str, Any] = {resolution.flag: resolution.value}
        file_options = replace(self.draft.origin.file_options, **changes)
        return replace(self, draft=self.draft.with_file_options(file_options))

    def _with_roles(self, roles: Roles) -> StudyBuilder:
        return replace(self, draft=self.draft.with_roles(roles))

    def _get_roles_without(self, column_name: str) -> Roles:
        """Return the current roles, including the goals from the header, with none for `column_name`."""
        roles = self.draft.roles
        return replace(
            roles,
            goals=tuple(goal for goal in self.draft.candidates.goals if goal.name != column_name),
            inputs=self._get_names_without(roles.inputs, column_name),
            ignore=self._get_names_without(roles.ignore, column_name),
            identifiers=self._get_names_without(roles.identifiers, column_name),
            text=self._get_names_without(roles.text, column_name),
        )

    def _get_names_without(self, names: tuple[str, ...], column_name: str) -> tuple[str, ...]:
        """Return those of `names` that do not resolve to `column_name`."""
        return tuple(
            name for name in names if find_column(name, self.draft.origin.column_names) != column_name
        )
