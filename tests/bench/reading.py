"""Times reading, serializing and reopening large tables against `polars.read_csv` of the same file.

    python -m tests.bench.reading [SHAPE...]

Each step runs in a new process, after its imports. The minimum CPU time of 3 runs is reported.
"""

import multiprocessing
import pickle
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import labeler.tables.readers.csv  # noqa: F401
from labeler.core.goals import Goal
from labeler.search_space.candidates import Candidates, build_candidates
from labeler.study.candidates.cell_chunks import deserialize_cells, serialize_cells
from labeler.study.creation.table_diff import describe_table_difference
from labeler.tables.columns import Roles
from labeler.tables.loading import read_table

# The numbers of rows, of columns, and of decimals in the float columns.
SHAPES = {
    "100k": (100_000, 20, 4),
    "1m": (1_000_000, 20, 4),
    "1m-long": (1_000_000, 20, 15),
    "wide": (10_000, 1_000, 4),
    "5m": (5_000_000, 20, 4),
}
REPEAT_COUNT = 3


def write_sample(path: str | Path, row_count: int, column_count: int, decimal_count: int) -> None:
    """Write a random CSV table whose columns are 40% floats, 40% integers and 20% strings."""
    rng = np.random.default_rng(0)
    words = pl.Series(["alpha", "beta", "gamma", "delta", "epsilon"])
    column_factories = [
        lambda: rng.random(row_count).round(decimal_count),
        lambda: rng.integers(0, 10, row_count),
        lambda: words.gather(rng.integers(0, len(words), row_count)),
        lambda: (100 * rng.random(row_count)).round(decimal_count - 2),
        lambda: rng.integers(0, 1000, row_count),
    ]
    pl.DataFrame({f"c{index}": column_factories[index % 5]() for index in range(column_count)}).write_csv(
        path
    )


def read_with_polars(path: Path, _stored: None) -> None:
    """Read the table at `path` with polars, as the baseline."""
    pl.read_csv(path)


def serialize_table(path: Path, _stored: None) -> tuple:
    """Return what a study stores of the table at `path`: its serialized cells, its columns and its goals."""
    candidates = build_candidates(read_table(path), Roles((Goal("result"),)))
    chunks = serialize_cells(candidates.cells, candidates.raw_cells, candidates.canonical_row_indices)
    return chunks, candidates.columns, candidates.goals


def reopen_table(_path: Path, stored: tuple) -> None:
    """Rebuild the candidates, their space and their outcomes from the result of `serialize_table`."""
    chunks, columns, goals = stored
    cells, raw_cells, canonical_row_indices = deserialize_cells(chunks)
    candidates = Candidates(cells, canonical_row_indices, columns, goals, raw_cells=raw_cells)
    assert len(candidates.space) == len(candidates.known_outcomes)


def compare_table(path: Path, stored: tuple) -> None:
    """Assert that the table at `path` equals the result of `serialize_table`."""
    chunks, _, _ = stored
    cells, _, _ = deserialize_cells(chunks)
    assert describe_table_difference(cells.drop("result"), read_table(path)) is None


STEPS = {
    "baseline": read_with_polars,
    "create": serialize_table,
    "reopen": reopen_table,
    "compare": compare_table,
}


def measure_step(step_name: str, path: Path) -> tuple[float, float, float]:
    """Return the CPU seconds, wall-clock seconds and peak megabytes of a step. Its result is pickled."""
    pickle_path = path.with_suffix(".pickle")
    stored = pickle.loads(pickle_path.read_bytes()) if step_name in ("reopen", "compare") else None
    cpu_start_time = time.process_time()
    wall_start_time = time.perf_counter()
    result = STEPS[step_name](path, stored)
    cpu_seconds = time.process_time() - cpu_start_time
    wall_seconds = time.perf_counter() - wall_start_time
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if result:
        pickle_path.write_bytes(pickle.dumps(result))
    return cpu_seconds, wall_seconds, peak_megabytes


def print_steps(shape: str, measurements: np.ndarray) -> None:
    """Print each step's result of `measure_step`, with its times relative to the baseline's."""
    baseline_cpu_seconds, baseline_wall_seconds, _ = measurements[0]
    for step_name, (cpu_seconds, wall_seconds, peak_megabytes) in zip(STEPS, measurements, strict=True):
        print(
            f"{shape:8} {step_name:9} CPU {cpu_seconds:5.2f} s {cpu_seconds / baseline_cpu_seconds:4.1f}x   "
            f"wall {wall_seconds / baseline_wall_seconds:4.1f}x {peak_megabytes:7,.0f} MB",
            flush=True,
        )


def main() -> None:
    """Measure the steps for the shapes that the command line names, or for all except 5m."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as directory, context.Pool(1, maxtasksperchild=1) as pool:
        for shape in sys.argv[1:] or ("100k", "1m", "1m-long", "wide"):
            path = Path(directory, f"{shape}.csv")
            pool.apply(write_sample, (path, *SHAPES[shape]))
            runs = [[pool.apply(measure_step, (name, path)) for name in STEPS] for _ in range(REPEAT_COUNT)]
            print_steps(shape, np.min(runs, axis=0))


if __name__ == "__main__":
    main()
