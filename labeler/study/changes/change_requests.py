"""A caller's requests to change a study, each applied in one transaction.

The modules that apply the changes are imported on demand, so that a request loads only those that it needs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from labeler.errors import LabelerError
from labeler.goal_text import parse_goals
from labeler.options import GoalSpecs, Names, parse_file_options
from labeler.study.records import TableImportSummary
from labeler.study.sessions.session import Session
from labeler.tables.columns import Roles
from labeler.utils.option_names import format_option

if TYPE_CHECKING:
    from labeler.core.strategies.strategy import Strategy
    from labeler.search_space.factors.factors import Factors, FactorsInput
    from labeler.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class ChangeRequest:
    """The arguments of `Study.set`. None or an empty collection leaves a setting unchanged."""

    plan_options: Mapping[str, object]
    """The unparsed values of the changeable `PLAN_OPTIONS`, except the strategy."""
    strategy: str | Strategy | None
    goals: GoalSpecs | None
    new_classes: list[str]
    class_renames: Mapping[str, str] | None
    factors: FactorsInput | Factors
    mix: Names
    forbid: Names
    allow: Names
    so_far: Mapping[str, object]


def apply_change_request(session: Session, request: ChangeRequest, author: str) -> str:
    """Apply `request`, and return a summary of the changes, which is empty if there are none."""
    from labeler.study.changes.factor_changes import change_search_space
    from labeler.study.changes.settings_changes import change_settings
    from labeler.study.labels.class_changes import add_classes, rename_classes

    with session.begin_write():
        # The plan stores only a name, so the session has to keep a custom strategy's object.
        strategy = None if request.strategy is None else session.register_strategy(request.strategy)
        plan = session.settings.plan.with_options({**request.plan_options, "strategy": strategy})
        goals = None if request.goals is None else parse_goals(request.goals)
        summaries = change_search_space(
            session, request.factors, request.mix, request.forbid, request.allow, request.so_far, author
        )
        summaries.append(change_settings(session, plan, goals, author))
        if request.new_classes:
            summaries.append(add_classes(session, request.new_classes, author))
        if request.class_renames:
            summaries.append(rename_classes(session, request.class_renames, author))
        return "; ".join(filter(None, summaries))


def append_table(
    session: Session, table: Table, roles: Roles, author: str, *, distinct: bool, background: bool
) -> TableImportSummary:
    """Add the rows of `table` to the study as candidates or, with `background`, only as training data."""
    from labeler.study.changes.table_import import add_background, add_table

    with session.begin_write(with_table=True):
        if not background:
            return add_table(session, table, roles, author, distinct=distinct)
        if roles.inputs:
            raise LabelerError(
                f"Background gives the study no new input; leave out {format_option('input')}."
            )
        return add_background(session, table, author, distinct=distinct)


def load_table_argument(source: object, file_keywords: Mapping[str, object]) -> Table:
    """Return `source` if it is a `Table`, or else read it as a file or a data frame with `file_keywords`."""
    from labeler.tables.loading import read_table
    from labeler.tables.table import Table

    if isinstance(source, Table):
        return source
    return read_table(source, parse_file_options(file_keywords))
