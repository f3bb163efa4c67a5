"""The `peek` command, which shows how a table is parsed without creating a study."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from labeler.cli.options import DEFAULT_FILE_FLAGS, DEFAULT_ROLE_FLAGS, FileFlags, JsonOption, RoleFlags
from labeler.cli.output import get_terminal_width, print_json, print_result


def peek(
    table: Annotated[Path, Parameter(help="A table: CSV, TSV, Excel, ODS, Parquet, JSON or RIS.")],
    /,
    *,
    rows: Annotated[int, Parameter(help="How many rows to show.")] = 5,
    as_json: JsonOption = False,
    roles: RoleFlags = DEFAULT_ROLE_FLAGS,
    file: FileFlags = DEFAULT_FILE_FLAGS,
) -> None:
    """Example: `labeler peek cakes.csv`"""
    from labeler.presentation.columns import format_table_summary
    from labeler.presentation.rows import format_inputs
    from labeler.search_space.candidates import load_candidates
    from labeler.tables.cells import parse_cell
    from labeler.utils.text_layout import format_paragraph

    candidates = load_candidates(table, roles.to_roles(), file.to_file_options())
    columns = candidates.columns
    preview_rows = candidates.cells.head(max(rows, 0)).to_dicts()
    if as_json:
        column_records = [
            {"name": column.name, "type": column.type, "role": column.role} for column in columns
        ]
        row_records = [
            {column.name: parse_cell(column, row[column.name]) for column in columns} for row in preview_rows
        ]
        print_json({"columns": column_records, "rows": row_records})
        return
    width = get_terminal_width()
    print_result(format_table_summary(table.name, candidates, width) + "\n")
    for row_number, raw_row in enumerate(candidates.raw_cells.head(len(preview_rows)).to_dicts(), 1):
        print_result(format_paragraph(format_inputs(raw_row), width, f"row {row_number}  "))
