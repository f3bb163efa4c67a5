"""The benchmark tables, shared by every benchmark that measures regret.

`replay(table, "guided", 50, seed)` returns a study's labelled rows, `table.build_evidence(rows)` their
evidence, and `table.regrets[rows].min()` the study's regret, as a fraction.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labeler.simulation import LabelledTable, load_table

TABLES_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "tables"


def load_tables(directory: str | Path = TABLES_DIRECTORY) -> list[LabelledTable]:
    """Return the CSV tables in `directory`, sorted by file name."""
    paths = sorted(Path(directory).glob("*.csv"))
    if not paths:
        raise SystemExit(f"There are no .csv files in {directory}: pass a directory of labelled tables.")
    return [load_table(path) for path in paths]


def select_held_out[T](tables: Sequence[T]) -> Sequence[T]:
    """Return every third table. No hyperparameter of the guided strategy is tuned on these."""
    return tables[1::3]


def is_small(table: LabelledTable) -> bool:
    """Return whether the slow peers can process `table` in reasonable time."""
    row_count, input_count = table.space.values.shape
    max_level_count = max(len(np.unique(column)) for column in table.space.values.T)
    return row_count <= 4700 and input_count <= 20 and max_level_count <= 100
