"""The columns that mark a table as one of labeler's own exports or worksheets."""

import re

import polars as pl

from labeler.parsing.column_names import RESERVED_PREFIX

ROW_COLUMN = "row"
STATE_COLUMN = "state"


def find_export_column(cells: pl.DataFrame, name: str) -> pl.Series | None:
    """Return the newest column of `cells` that an export added as `name`, if there is one.

    An export of an export has both `labeler_state` and `labeler_state_2`.
    """
    pattern = re.compile(re.escape(RESERVED_PREFIX + name) + r"(_[0-9]+)?", re.IGNORECASE)
    matching_names = [column_name for column_name in cells.columns if pattern.fullmatch(column_name)]
    if not matching_names:
        return None
    return cells[max(matching_names, key=lambda column_name: (len(column_name), column_name))]
