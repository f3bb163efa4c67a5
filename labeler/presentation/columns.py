"""Text that describes how a table's columns, or a study's factors, were interpreted."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from labeler.core.goals import Goal
from labeler.goal_text import describe_goal
from labeler.tables.columns import Column
from labeler.utils.formatting import format_count, truncate_middle
from labeler.utils.text_layout import format_paragraph

if TYPE_CHECKING:
    from labeler.search_space.candidates import Candidates
    from labeler.search_space.factors import Factors

EXAMPLE_COUNT = 3
EXAMPLE_SAMPLE_SIZE = 200
MAX_EXAMPLE_WIDTH = 24


def describe_column_role(column: Column, goals: Iterable[Goal]) -> str:
    """Return the description of the goal named like `column`, or `column.role_reason` if there is none."""
    return next((describe_goal(goal) for goal in goals if goal.name == column.name), column.role_reason)


def _format_role(column: Column, goals: Iterable[Goal]) -> str:
    description = describe_column_role(column, goals)
    return f"{column.role} ({description})" if description else column.role


def format_column_examples(candidates: Candidates, column: Column) -> str:
    """Return a few distinct cells of `column`, followed by an ellipsis if more were found."""
    cells = candidates.raw_cells[column.name]
    # The first rows of a grid often have the same value, so a random sample is added.
    cells = cells.head(EXAMPLE_COUNT).append(cells.sample(min(len(cells), EXAMPLE_SAMPLE_SIZE), seed=0))
    cells = cells.drop_nulls().unique(maintain_order=True)
    examples = [truncate_middle(text, MAX_EXAMPLE_WIDTH) for text in cells.head(EXAMPLE_COUNT)]
    if len(cells) > EXAMPLE_COUNT:
        examples.append("…")
    return ", ".join(examples)


def format_table_size(table_name: str, candidates: Candidates) -> str:
    """Return a sentence with `table_name` and the numbers of rows, candidates and inputs."""
    counts = [
        format_count(candidates.cells.height, "row"),
        format_count(len(candidates), "candidate"),
        format_count(len(candidates.tabular_columns + candidates.text_columns), "input"),
    ]
    return f"{table_name}: {', '.join(counts)}."


def format_factors_summary(factors: Factors, candidates: Candidates, width: int) -> str:
    """Return the number of combinations of `factors`, and a line for each factor, constraint and goal."""
    conditions = {name: f", if {condition.text}" for name, condition in factors.grid.conditions.items()}
    items = [(factor.name, factor.description + conditions.get(factor.name, "")) for factor in factors]
    for mixture in factors.grid.mixtures:
        items.append(("sum", f"{' + '.join(mixture.part_names)} = {mixture.total}"))
    items += [("never", rule) for rule in factors.forbid]
    items += [(goal.name, f"goal ({describe_goal(goal)})") for goal in candidates.goals]

    row_source = "each is a row" if factors.is_enumerated else "rows are made as they are asked"
    lines = [f"{format_count(len(factors.factors_by_name), 'factor')}, {factors.size_text}; {row_source}."]
    name_width = min(max(len(name) for name, _ in items), width // 3)
    for name, description in items:
        prefix = f"  {truncate_middle(name, name_width):{name_width}}  "
        lines.append(format_paragraph(description, width, prefix))
    return "\n".join(lines)


def format_table_summary(table_name: str, candidates: Candidates, width: int) -> str:
    """Return the size of `candidates`, each column's type and role, and what was merged or left out."""
    names = [truncate_middle(column.name, width // 3) for column in candidates.columns]
    name_width = max(map(len, names))
    lines = [format_table_size(table_name, candidates)]
    for name, column in zip(names, candidates.columns, strict=True):
        prefix = f"  {name:{name_width}}  {column.type:6}  "
        lines.append(format_paragraph(_format_role(column, candidates.goals), width, prefix))
    lines += [format_paragraph(note, width) for note in candidates.notes]
    return "\n".join(lines)
