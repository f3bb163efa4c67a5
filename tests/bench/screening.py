"""Screening systematic reviews, against ASReview in one run: `python -m tests.bench.screening`.

It needs Parquet files with the columns title, abstract and relevant (yes or no). ASReview is skipped unless
`make peers` has installed it.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from labeler import Study
from labeler.utils.text_layout import format_columns
from tests.bench.benchmark_tables import TABLES_DIRECTORY
from tests.bench.peer_adapters import simulate_asreview
from tests.bench.peer_process import call_peer, check_installed

HEADINGS = "to find 80", "to find 95", "until advised", "95 by then", "range holds"
PROBABILITY_BIN_EDGES = 0.01, 0.03, 0.1, 0.25, 0.5, 0.75
# Predictions are recorded once these fractions of the rows are labelled.
CHECKPOINT_FRACTIONS = 0.02, 0.1, 0.3


def get_batch_size(label_count: int) -> int:
    """Return the size of the next batch. It grows with `label_count`, which keeps a run short."""
    return max(1, label_count // 50)


def compute_workloads(labels: list | np.ndarray, is_relevant: np.ndarray) -> list[float]:
    """Return the fractions of all rows that are screened when `labels` reach 80% and 95% recall."""
    recall = np.cumsum(labels) / is_relevant.sum()
    return [(np.argmax(recall >= target) + 1) / len(is_relevant) for target in (0.8, 0.95)]


def export_predictions(study: Study, is_relevant: np.ndarray) -> pl.DataFrame:
    """Return the predicted probability and the true relevance of each unlabelled row."""
    unlabelled = study.export().with_columns(truth=is_relevant).filter(pl.col("relevant").is_null())
    return unlabelled.select(chance="labeler_chance_relevant", truth="truth")


def measure_labeler(
    papers: pl.DataFrame, is_relevant: np.ndarray, initial_rows: list[int], seed: int
) -> tuple[list[float], list[pl.DataFrame]]:
    """Return the metrics that `HEADINGS` names, and the predictions at each checkpoint reached."""
    row_count = len(is_relevant)
    relevant_count = is_relevant.sum()
    target_count = 0.95 * relevant_count
    labels = []
    is_covered = []
    predictions = []
    pending_checkpoints = list(CHECKPOINT_FRACTIONS)
    # The number of labels when stopping is first advised, and 0 until then.
    stop_label_count = 0
    rows = initial_rows
    with Study.create(None, papers, goals={"relevant": "find"}, budget=row_count, seed=seed) as study:
        while rows and not (stop_label_count and sum(labels) >= target_count):
            for row in rows:
                study.tell(row + 1, {"relevant": "yes" if is_relevant[row] else "no"})
                labels.append(is_relevant[row])
            if not stop_label_count:
                progress = study.progress()
                if progress.can_stop:
                    stop_label_count = len(labels)
                remaining_count = relevant_count - sum(labels)
                is_covered += [progress.estimate.low <= remaining_count <= progress.estimate.high] * len(rows)
            if pending_checkpoints and len(labels) >= pending_checkpoints[0] * row_count:
                predictions.append(export_predictions(study, is_relevant))
                del pending_checkpoints[0]
            rows = [question.row - 1 for question in study.ask(get_batch_size(len(labels)))]
    has_target_recall = sum(labels[:stop_label_count]) >= target_count
    workloads = compute_workloads(labels, is_relevant)
    return [*workloads, stop_label_count / row_count, has_target_recall, np.mean(is_covered)], predictions


def measure_asreview(
    papers: pl.DataFrame, is_relevant: np.ndarray, initial_rows_by_seed: list[list[int]]
) -> list[list[float]]:
    """Return the workloads of ASReview's default model for each seed, or NaNs if it is not installed."""
    if not check_installed("asreview"):
        return [[np.nan] * 2 for _ in initial_rows_by_seed]
    columns = papers.fill_null("").to_dict(as_series=False)
    orders = call_peer(
        "asreview", simulate_asreview, columns, is_relevant, initial_rows_by_seed, callback=get_batch_size
    )
    return [compute_workloads(is_relevant[rows], is_relevant) for rows in orders]


def sample_initial_rows(is_relevant: np.ndarray, seed: int) -> list[int]:
    """Return one random relevant row and one random irrelevant row."""
    rng = np.random.default_rng(seed)
    return [int(rng.choice(np.flatnonzero(mask))) for mask in (is_relevant, ~is_relevant)]


def measure_review(path: Path, seed_count: int) -> tuple[np.ndarray, list[pl.DataFrame]]:
    """Return the mean percentages of ASReview and labeler on one review, and labeler's predictions."""
    papers = pl.read_parquet(path)
    is_relevant = (papers.drop_in_place("relevant") == "yes").to_numpy()
    initial_rows_by_seed = [sample_initial_rows(is_relevant, seed) for seed in range(seed_count)]
    runs = []
    predictions = []
    for seed, peer_metrics in enumerate(measure_asreview(papers, is_relevant, initial_rows_by_seed)):
        metrics, run_predictions = measure_labeler(papers, is_relevant, initial_rows_by_seed[seed], seed)
        runs.append([*peer_metrics, *metrics])
        predictions += run_predictions
    return 100 * np.mean(runs, axis=0), predictions


def print_metrics(metrics_by_review: dict[str, np.ndarray]) -> None:
    """Print each review's metrics, then their means over the tuning, held-out and all reviews."""
    metrics = np.array([*metrics_by_review.values()])
    is_held_out = np.arange(len(metrics)) % 3 == 2
    means = {
        "tuned on": metrics[~is_held_out].mean(axis=0),
        "kept aside": metrics[is_held_out].mean(axis=0),
        "all": metrics.mean(axis=0),
    }
    lines = [[name, *(f"{value:.1f}" for value in row)] for name, row in (metrics_by_review | means).items()]
    print(*format_columns(lines, ["percent", "ASReview 80", "ASReview 95", *HEADINGS]), sep="\n")


def print_calibration(predictions: pl.DataFrame) -> None:
    """Print the mean predicted probability and the fraction of relevant rows in each probability bin."""
    predictions = predictions.with_columns(pl.col("chance").cast(pl.Float64))
    bin_indices = pl.Series("band", np.digitize(predictions["chance"], PROBABILITY_BIN_EDGES))
    print(predictions.with_columns(bin_indices).group_by("band").agg(pl.all().mean(), pl.len()).sort("band"))


def main() -> None:
    """Measure every review in the directory, and print the metrics and the calibration."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=TABLES_DIRECTORY.with_name("screening"))
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    metrics_by_review = {}
    predictions = []
    with threadpool_limits(1):
        for path in sorted(options.folder.glob("*.parquet")):
            metrics, review_predictions = measure_review(path, options.seeds)
            metrics_by_review[path.stem] = metrics
            predictions += review_predictions
    print_metrics(metrics_by_review)
    print_calibration(pl.concat(predictions))


if __name__ == "__main__":
    main()
