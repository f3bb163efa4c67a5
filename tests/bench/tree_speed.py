"""CPU time of the tree after each answer, on many abstracts: `python -m tests.bench.tree_speed`."""

import argparse
import time

import numpy as np
import polars as pl

from labeler.core.evidence import Evidence
from labeler.explanation import explain
from labeler.goal_text import parse_goal
from labeler.search_space.candidates import Candidates, load_candidates
from labeler.tables.columns import Roles
from tests.support.papers import make_papers


def make_candidates(row_count: int) -> tuple[Candidates, np.ndarray]:
    """Return `row_count` distinct papers, derived from 2,000 originals, and the mask of positive answers."""
    papers, is_relevant = make_papers(2000, 100, abstract_length=130)
    source_rows = np.arange(row_count) % len(papers)
    table = papers[source_rows].with_columns(abstract=pl.format("{} {}", "abstract", pl.int_range(row_count)))
    candidates = load_candidates(table, Roles((parse_goal("relevant:find"),)))
    # With 10% label noise, the tree has impure nodes to split.
    is_flipped = np.random.default_rng(0).random(row_count) < 0.1
    return candidates, is_relevant[source_rows] ^ is_flipped


def measure_explanations(candidates: Candidates, is_positive: np.ndarray, label_counts: range) -> np.ndarray:
    """Return, for each label count, the CPU milliseconds of the tree's text and of the whole explanation."""
    (goal,) = candidates.goals
    outcomes = np.where(is_positive, goal.words.index("yes"), goal.words.index("no"))[:, None] + 1.0
    timings = []
    for label_count in label_counts:
        rows = np.arange(label_count)
        start_time = time.process_time()
        evidence = Evidence((goal,), rows, outcomes[:label_count])
        explanation = explain(candidates, evidence, rows, 1.0 - is_positive[:label_count])
        explanation.tree_text()
        tree_seconds = time.process_time() - start_time
        explanation.text()
        timings.append((tree_seconds, time.process_time() - start_time))
    return 1000 * np.array(timings)


def main() -> None:
    """Print the median, 95th percentile and maximum times. The first answer is excluded as a warm-up."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--labels", type=int, default=5000)
    parser.add_argument("--answers", type=int, default=150)
    options = parser.parse_args()
    candidates, is_positive = make_candidates(options.rows)
    label_counts = range(options.labels, options.labels + options.answers)
    timings = measure_explanations(candidates, is_positive, label_counts)[1:]
    for name, milliseconds in zip(("the tree", "with its rule and trust"), timings.T, strict=True):
        print(
            f"{name}: median {np.median(milliseconds):.0f} ms, 95% {np.quantile(milliseconds, 0.95):.0f} ms, "
            f"most {milliseconds.max():.0f} ms"
        )


if __name__ == "__main__":
    main()
