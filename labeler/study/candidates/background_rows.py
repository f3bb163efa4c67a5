"""Background rows: results of related campaigns. They are stored in the log, and never asked or ranked."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from labeler.core.evidence import BackgroundData
from labeler.core.scalarization import OPTIMIZATION_KEYWORDS
from labeler.errors import LabelerError
from labeler.search_space.candidates import Candidates
from labeler.study.event_log.events import BackgroundAdded
from labeler.tables.columns import Column
from labeler.tables.matching import match_columns
from labeler.tables.table import Table
from labeler.tables.values import parse_outcome_cells
from labeler.utils.formatting import format_list
from labeler.utils.option_names import format_option

MAX_BACKGROUND_ROWS = 10_000


def select_new_background_rows(
    candidates: Candidates, campaigns: Sequence[BackgroundAdded], table: Table
) -> tuple[pl.DataFrame, int]:
    """Return the measured rows of `table` that are not in `campaigns`, and the count of those that are.

    The returned rows keep all columns of `table`. Raise `LabelerError` if the study does not optimize
    values, if `table` has no outcomes, or if the total would exceed `MAX_BACKGROUND_ROWS`.
    """
    goals = candidates.goals
    if not goals or goals[0].keyword not in OPTIMIZATION_KEYWORDS:
        raise LabelerError(
            "Background helps only to find the best row by its values; leave out "
            f"{format_option('background', True)}."
        )
    matched_columns = match_columns([column.name for column in candidates.columns], table)
    cells = candidates.align_table(table)[0].select(list(matched_columns))
    is_measured = np.zeros(cells.height, dtype=bool)
    for goal in goals:
        if goal.name in matched_columns:
            is_measured |= parse_outcome_cells(goal, cells[goal.name]).is_not_null().to_numpy()
    if not is_measured.any():
        goal_names = format_list((goal.name for goal in goals), "or")
        raise LabelerError(f"The table has no {goal_names}; add the measured outcomes to it.")
    extra_cells = table.raw_cells.drop(column.name for column in matched_columns.values())
    cells = cells.hstack(extra_cells).filter(is_measured)

    existing_cells = build_background_frame(campaigns)
    # The diagonal concatenation fills the columns that the existing rows lack with nulls.
    combined_cells = pl.concat([existing_cells, cells], how="diagonal").select(cells.columns)
    existing_rows = set(combined_cells[: existing_cells.height].rows())
    new_cells = cells.filter(pl.Series([row not in existing_rows for row in cells.rows()]))
    if existing_cells.height + new_cells.height > MAX_BACKGROUND_ROWS:
        raise LabelerError(
            f"A study can have at most {MAX_BACKGROUND_ROWS:,} background rows; keep those that are most "
            "related."
        )
    return new_cells, int(is_measured.sum()) - new_cells.height


def build_background_frame(campaigns: Iterable[BackgroundAdded]) -> pl.DataFrame:
    """Return the rows of all `campaigns` as one frame of strings, with the union of their columns."""
    frames = [
        pl.DataFrame(campaign.rows, schema=dict.fromkeys(campaign.column_names, pl.String), orient="row")
        for campaign in campaigns
    ]
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def build_background_cells(campaigns: Iterable[BackgroundAdded], columns: Iterable[Column]) -> pl.DataFrame:
    """Return the cells of `campaigns` in the study's `columns`. A column that a campaign lacks is null."""
    frame = build_background_frame(campaigns)
    nulls = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    return pl.DataFrame({column.name: frame.get_column(column.name, default=nulls) for column in columns})


def encode_background(candidates: Candidates, campaigns: Sequence[BackgroundAdded]) -> BackgroundData:
    """Return the inputs of `campaigns`, encoded like those of `candidates`, and their outcome matrix."""
    cells = build_background_cells(campaigns, candidates.columns)
    outcomes = np.full((cells.height, len(candidates.goals)), np.nan)
    for goal_index, goal in enumerate(candidates.goals):
        # A goal that was set later may reject the values that a campaign measured.
        with suppress(LabelerError):
            outcomes[:, goal_index] = parse_outcome_cells(goal, cells[goal.name]).to_numpy()
    inputs = candidates.encode_table(Table(cells, cells, candidates.columns))
    return BackgroundData(inputs, outcomes)
