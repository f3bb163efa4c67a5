"""A table with a known decision tree, and a way to explain a table without a study."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from labeler.core.aims import score_labelled_rows
from labeler.core.evidence import Evidence
from labeler.explanation import explain
from labeler.explanation.explanation import Explanation
from labeler.search_space.candidates import load_candidates
from labeler.tables.columns import Roles


def make_bakes(**new_column_names: str) -> pl.DataFrame:
    """Return 162 rows. `taste+` is 0 except for 40 < temperature <= 60, where it is 6 with rye, else 9."""
    rows = list(product(range(10, 100, 10), ["rye", "oat", "spelt"], range(6)))
    frame = pl.DataFrame(rows, schema=["temperature", "flour", "rest"], orient="row")
    is_in_range = pl.col("temperature").is_between(41, 60)
    taste_in_range = pl.when(pl.col("flour") == "rye").then(6).otherwise(9)
    taste = pl.when(is_in_range).then(taste_in_range).otherwise(0)
    return frame.with_columns(taste.alias("taste+")).rename(new_column_names)


def explain_rows(
    frame: pl.DataFrame,
    labelled_rows: Sequence[int],
    target: str | None = None,
    roles: Roles | None = None,
    **evidence_fields,
) -> Explanation:
    """Return the explanation of `frame` when only the outcomes of `labelled_rows` are known."""
    candidates = load_candidates(frame, roles or Roles())
    row_indices = np.array(labelled_rows, dtype=np.int64)
    evidence = Evidence(
        candidates.goals, row_indices, candidates.known_outcomes[row_indices], **evidence_fields
    )
    return explain(candidates, evidence, *score_labelled_rows(candidates.space, evidence), target=target)
