"""A study's settings, and their stored form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Aim
from labeler.core.goals import Goal
from labeler.core.stored_fields import Key, decode_record, encode_record
from labeler.errors import LabelerError
from labeler.options import Plan
from labeler.parsing.column_names import find_column
from labeler.tables.columns import Column, FileOptions, get_key_columns
from labeler.utils.formatting import format_list


@dataclass(frozen=True)
class TableOrigin:
    """The table that a study was created from."""

    name: Annotated[str, Key("name")]
    row_count: Annotated[int, Key("rows")]
    column_names: Annotated[tuple[str, ...], Key("columns")]
    file_options: Annotated[FileOptions, Key("options")]
    checksum: Annotated[str, Key("checksum")] = ""
    """The checksum of the file's bytes. While it matches, resuming does not parse the table."""


@dataclass(frozen=True)
class Settings:
    """A study's plan, columns and goals, and the size and origin of its table."""

    study_id: Annotated[str, Key("identity")]
    """A random token. Worksheets carry it, so that they cannot be imported into another study."""
    plan: Annotated[Plan, Key("plan")]
    origin: Annotated[TableOrigin, Key("origin")]
    columns: Annotated[tuple[Column, ...], Key("columns")]
    goals: Annotated[tuple[Goal, ...], Key("goals")]
    row_count: Annotated[int, Key("rows")]
    candidate_count: Annotated[int, Key("candidates")]
    initial_rows: Annotated[tuple[int, ...], Key("first")] = ()
    """The row numbers that the method `Plan.start` selected."""
    factor_texts: Annotated[tuple[tuple[str, ...], ...], Key("factors")] = ()
    """`Factors.texts`. Empty for a study of a table."""
    is_searched: Annotated[bool, Key("searched")] = False
    """Whether the factors have too many combinations to enumerate, so that rows are created on demand."""
    dropped_levels: Annotated[tuple[tuple[str, float], ...], Key("dropped_levels")] = ()
    """The factor name and value of each numeric level that was removed from a factor's list."""
    former_goals: Annotated[tuple[Goal, ...], Key("former_goals")] = ()
    """Removed nominal goals, latest first. A goal that is added again regains its classes and aliases."""

    @cached_property
    def displayed_columns(self) -> tuple[Column, ...]:
        """The columns that a question shows."""
        return tuple(get_key_columns(self.columns))

    @cached_property
    def aim(self) -> Aim:
        """The aim that the goals imply."""
        return resolve_aim(self.goals)

    @property
    def arity(self) -> int:
        """The number of rows in a question."""
        return self.aim.arity

    def get_goal(self, name: str) -> Goal:
        """Return the goal that `name` matches as a column name, or raise `LabelerError`."""
        goal_names = [goal.name for goal in self.goals]
        matched_name = find_column(name, goal_names)
        if matched_name is None:
            raise LabelerError(f"This study has no goal {name!r}; give {format_list(goal_names)}.")
        return self.goals[goal_names.index(matched_name)]

    def to_stored(self) -> dict[str, Any]:
        """Return the settings as a JSON object."""
        return encode_record(self)

    @classmethod
    def from_stored(cls, body: dict[str, Any]) -> Self:
        """Return the settings that `to_stored` encoded as `body`."""
        return decode_record(cls, body)


def validate_search_terms(plan: Plan, goals: tuple[Goal, ...]) -> None:
    """Raise `LabelerError` if `plan` has search terms but the aim of `goals` is not to find rows."""
    if plan.search and not resolve_aim(goals).finds_positives:
        raise LabelerError(
            "Search words are for finding rows; give a goal such as relevant:find, or leave them out."
        )
