"""The aim `learn` against random picks and margin sampling: `python -m tests.bench.classes [PART...]`."""

import argparse
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC

from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem, StoppingAdvice
from labeler.core.evidence import PickRequest, Prediction
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.core.strategies.guided import GuidedDescent
from labeler.core.strategies.harness import pick_batch
from labeler.core.threads import limit_blas_threads
from labeler.simulation import LabelledTable, load_table, replay
from labeler.tables.columns import Roles
from tests.bench.benchmark_tables import TABLES_DIRECTORY, load_tables, select_held_out

LABEL_COUNTS = (25, 50, 100)
CONFIDENCE_BIN_EDGES = (0, 0.5, 0.7, 0.9, 0.97, 1)
INITIAL_LABEL_COUNT = 10
MAX_REGRESSION_ROWS = 2000
VOCABULARY_SIZE = 200_000
# The value, lower bound and upper bound that replace a missing estimate. The interval is empty.
MISSING_ESTIMATE = (0, 1, 0)
# The title of each series, and its strategy. None picks rows at random.
CLASSIFICATION_STRATEGIES = {"guided": "guided", "random picks, our model": None}
REGRESSION_STRATEGIES = {"guided": "guided", "random": None}
# The numbers of rows, inputs, words per row, classes and labels.
SPEED_CASES = (
    (10**6, 20, 0, 5, 100),
    (10**6, 20, 0, 5, 5000),
    (10**6, 20, 0, 200, 5000),
    (5000, 1000, 0, 5, 500),
    (2000, 8, 140, 3, 500),
    (10**5, 8, 140, 3, 5000),
)


class Snapshot(NamedTuple):
    """The prediction for every row and the stopping advice, once `rows` are labelled."""

    rows: np.ndarray
    prediction: Prediction
    advice: StoppingAdvice


def make_problem(table: LabelledTable, rows) -> Problem:
    """Return the problem in which `rows` of `table` are labelled."""
    return Problem(resolve_aim(table.goals), table.space, table.build_evidence(rows), PickRequest())


def take_snapshot(table: LabelledTable, rows: np.ndarray) -> Snapshot:
    """Return the snapshot of the first goal with `rows` labelled."""
    problem = make_problem(table, rows)
    prediction = problem.aim.predict(problem, table.space)[table.goals[0].name]
    return Snapshot(rows, prediction, problem.aim.evaluate_stopping(problem))


def shuffle_rows(table: LabelledTable, seed: int) -> np.ndarray:
    """Return a random permutation of the row indices of `table`."""
    return np.random.default_rng(seed).permutation(len(table.space))


def run_labeler(table: LabelledTable, seed_count: int, strategy: str | None) -> list[list[Snapshot]]:
    """Return, for each seed, a snapshot at each of `LABEL_COUNTS`."""
    runs = []
    for seed in range(1, seed_count + 1):
        rows = replay(table, strategy, LABEL_COUNTS[-1], seed) if strategy else shuffle_rows(table, seed)
        runs.append([take_snapshot(table, rows[:label_count]) for label_count in LABEL_COUNTS])
    return runs


def build_peer_model(space: Space, seed: int):
    """Return a classifier and its features: a default random forest or, for text, a linear SVM on TF-IDF."""
    if space.tfidf_matrix is not None:
        return LinearSVC(class_weight="balanced", random_state=seed), space.tfidf_matrix
    encoded_columns = [
        cells[:, None] == np.unique(cells) if is_categorical else cells
        for cells, is_categorical in zip(space.values.T, space.symbolic, strict=True)
    ]
    return RandomForestClassifier(random_state=seed), np.column_stack(encoded_columns)


def run_peer(table: LabelledTable, seed: int, uses_margin: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the labelled rows and every row's predicted class at each of `LABEL_COUNTS`."""
    true_classes = table.outcomes[:, 0]
    random_order = shuffle_rows(table, seed)
    model, features = build_peer_model(table.space, seed)
    rows = random_order[:INITIAL_LABEL_COUNT].tolist()
    while len(rows) <= LABEL_COUNTS[-1]:
        can_fit = len(set(true_classes[rows])) > 1
        if can_fit and (uses_margin or len(rows) in LABEL_COUNTS):
            model.fit(features[rows], true_classes[rows])
        if len(rows) in LABEL_COUNTS:
            if can_fit:
                yield np.array(rows), model.predict(features)
            else:
                yield np.array(rows), np.full(len(true_classes), true_classes[rows[0]])
        unlabelled_rows = random_order[~np.isin(random_order, rows)]
        index = compute_margins(model, features[unlabelled_rows]).argmin() if uses_margin and can_fit else 0
        rows.append(unlabelled_rows[index])


def compute_margins(model, features) -> np.ndarray:
    """Return, for each row of `features`, the difference between its two highest class scores."""
    if hasattr(model, "predict_proba"):
        scores = model.predict_proba(features)
    else:
        scores = model.decision_function(features)
    if scores.ndim == 1:
        return np.abs(scores)
    return np.ptp(np.sort(scores, axis=1)[:, -2:], axis=1)


def compute_error_rates(table: LabelledTable, predictions: Iterable[tuple[np.ndarray, np.ndarray]]) -> list:
    """Return the error rate of each pair of labelled rows and predicted classes, then the last balanced rate.

    The balanced error rate is the mean over the classes that contain at least 1% of the rows.
    """
    true_classes = table.outcomes[:, 0]
    error_masks = [
        (predicted_classes != true_classes) & ~np.isin(np.arange(len(true_classes)), rows)
        for rows, predicted_classes in predictions
    ]
    class_masks = [true_classes == code for code in np.unique(true_classes)]
    class_error_rates = [error_masks[-1][mask].mean() for mask in class_masks if mask.mean() >= 0.01]
    return [*np.mean(error_masks, axis=1), np.mean(class_error_rates)]


def print_means(title: str, metrics_by_table: Iterable) -> None:
    """Print the mean percentages over all, tuning and held-out tables. Each table has a list of runs."""
    means = 100 * np.array([np.mean(runs, axis=0) for runs in metrics_by_table])
    is_held_out = np.isin(np.arange(len(means)), select_held_out(range(len(means))))
    subsets = {"all": means, "tuned": means[~is_held_out], "aside": means[is_held_out]}
    cells = [f"| {name} {subset.mean(axis=0).round(1)}" for name, subset in subsets.items() if len(subset)]
    print(f"{title:28}", *cells, flush=True)


def compare_methods(tables: Sequence[LabelledTable], options: argparse.Namespace) -> None:
    """Print the error rates of labeler and of the peer, then the calibration of the guided runs."""
    print("Rows wrong at", LABEL_COUNTS, "labels, and by class")
    runs_by_strategy = {}
    for title, strategy in CLASSIFICATION_STRATEGIES.items():
        runs_by_strategy[strategy] = [run_labeler(table, options.seeds, strategy) for table in tables]
        error_rates = []
        for table, runs in zip(tables, runs_by_strategy[strategy], strict=True):
            predictions = [[(snapshot.rows, snapshot.prediction.value) for snapshot in run] for run in runs]
            error_rates.append([compute_error_rates(table, run) for run in predictions])
        print_means(title, error_rates)
    if options.peer_seeds:
        seeds = range(1, options.peer_seeds + 1)
        for title, uses_margin in ("margin sampling, peer", True), ("random picks, peer", False):
            error_rates = [
                [compute_error_rates(table, run_peer(table, seed, uses_margin)) for seed in seeds]
                for table in tables
            ]
            print_means(title, error_rates)
    report_calibration(tables, runs_by_strategy["guided"])


def match_predictions(table: LabelledTable, snapshot: Snapshot) -> np.ndarray:
    """Return, for each unlabelled row, whether its predicted class is correct."""
    return np.delete(snapshot.prediction.value == table.outcomes[:, 0], snapshot.rows)


def evaluate_error_estimate(table: LabelledTable, snapshot: Snapshot) -> tuple[float, float, bool]:
    """Return the estimate's absolute error, its signed error, and whether its interval covers the truth."""
    error_rate = 1 - match_predictions(table, snapshot).mean()
    estimate, lower_bound, upper_bound = snapshot.advice.estimate or MISSING_ESTIMATE
    return abs(estimate - error_rate), estimate - error_rate, lower_bound <= error_rate <= upper_bound


def report_calibration(tables: Sequence[LabelledTable], runs_by_table: list[list[list[Snapshot]]]) -> None:
    """Print the accuracy of the error estimate, of the stopping advice and of the confidences."""
    estimate_metrics = []
    snapshots = []
    for table, runs in zip(tables, runs_by_table, strict=True):
        estimate_metrics.append(
            [[evaluate_error_estimate(table, snapshot) for snapshot in run] for run in runs]
        )
        snapshots += [(snapshot, match_predictions(table, snapshot)) for run in runs for snapshot in run]
    for index, title in enumerate(("the estimate's error", "its bias", "its range holds")):
        print_means(title, np.array(estimate_metrics)[..., index])

    error_rates = [1 - is_correct.mean() for snapshot, is_correct in snapshots if snapshot.advice.can_stop]
    premature_count = sum(error_rate > 0.05 for error_rate in error_rates)
    print(f"Stop advised {len(error_rates)} times; over 5% wrong in {premature_count}")

    confidences = np.hstack(
        [np.delete(snapshot.prediction.confidence, snapshot.rows) for snapshot, _ in snapshots]
    )
    print_confidence_bins(confidences, np.hstack([is_correct for _, is_correct in snapshots]))


def print_confidence_bins(confidences: np.ndarray, is_correct: np.ndarray) -> None:
    """Print the mean confidence and the accuracy in each non-empty bin of `CONFIDENCE_BIN_EDGES`."""
    bin_indices = np.digitize(confidences, CONFIDENCE_BIN_EDGES[1:-1])
    for index in np.unique(bin_indices):
        is_in_bin = bin_indices == index
        print(
            f"Confidence {CONFIDENCE_BIN_EDGES[index]} to {CONFIDENCE_BIN_EDGES[index + 1]}: "
            f"{confidences[is_in_bin].mean():.1%} on average, right {is_correct[is_in_bin].mean():.1%}"
        )


def load_class_table(path: Path) -> LabelledTable:
    """Return the CSV table at `path`, with every column except `class!` as an input."""
    frame = pl.read_csv(path, infer_schema_length=None, schema_overrides={"class!": pl.String})
    inputs = frame.drop("class!")
    string_columns = inputs.select(pl.col(pl.String)).columns
    return load_table(frame, Roles(inputs=tuple(inputs.columns), symbolic=tuple(string_columns)))


def load_class_tables(directory: Path) -> list[LabelledTable]:
    """Return the tables in the subdirectory `classes` of `directory`, sorted by file name."""
    return [load_class_table(path) for path in sorted((directory / "classes").glob("*.csv"))]


def report_classes(options: argparse.Namespace) -> None:
    """Print the comparison of methods on the tabular classification tables."""
    compare_methods(load_class_tables(options.folder), options)


def report_noise(options: argparse.Namespace) -> None:
    """Print the calibration for classes that are shuffled, and so independent of the inputs."""
    tables = [
        replace(table, outcomes=table.outcomes[shuffle_rows(table, 0)])
        for table in load_class_tables(options.folder)
    ]
    report_calibration(tables, [run_labeler(table, options.seeds, "guided") for table in tables])


def report_text(options: argparse.Namespace) -> None:
    """Print the comparison of methods on the screening tables, with relevance as the class."""
    frames = map(pl.read_parquet, sorted((options.folder / "screening").glob("*.parquet")))
    compare_methods([load_table(frame.rename({"relevant": "relevant!"})) for frame in frames], options)


def evaluate_regression(table: LabelledTable, snapshot: Snapshot) -> tuple[float, float, bool]:
    """Return the relative absolute error, the intervals' coverage, and whether the estimate covers the error.

    The relative absolute error is 1 for a model that always predicts the median.
    """
    true_values = table.outcomes[:, 0]
    rows, prediction, advice = snapshot
    errors = np.delete(np.abs(prediction.value - true_values), rows)
    relative_error = errors.sum() / np.abs(true_values - np.median(true_values)).sum()
    is_covered = np.delete((prediction.low <= true_values) & (true_values <= prediction.high), rows)
    _, lower_bound, upper_bound = advice.estimate or MISSING_ESTIMATE
    return relative_error, is_covered.mean(), lower_bound <= errors.mean() <= upper_bound


def make_regression_table(table: LabelledTable) -> LabelledTable:
    """Return at most `MAX_REGRESSION_ROWS` random rows of `table`, with its first goal as one to learn."""
    full_table = LabelledTable(table.name, table.space, (Goal("answer", "learn"),), table.outcomes[:, :1])
    return full_table.select_rows(shuffle_rows(table, 0)[:MAX_REGRESSION_ROWS])


def report_regression(options: argparse.Namespace) -> None:
    """Print the metrics of `evaluate_regression` for guided and for random picks."""
    tables = [make_regression_table(table) for table in load_tables(options.folder / "tables")]
    for title, strategy in REGRESSION_STRATEGIES.items():
        metrics = []
        for table in tables:
            runs = run_labeler(table, options.seeds, strategy)
            metrics.append([[evaluate_regression(table, snapshot) for snapshot in run] for run in runs])
        for index, metric_name in enumerate(("error", "ranges hold", "estimate holds")):
            print_means(f"{title}: {metric_name}", np.array(metrics)[..., index])


def make_synthetic_table(
    row_count: int, input_count: int, word_count: int, class_count: int
) -> LabelledTable:
    """Return a random table whose class depends on two inputs, with `word_count` words in each row."""
    rng = np.random.default_rng(0)
    values = rng.random((row_count, input_count))
    tfidf_matrix = None
    if word_count:
        terms = np.sort((VOCABULARY_SIZE ** rng.random((row_count, word_count))).astype(np.int32), axis=1)
        weights = np.full(terms.size, word_count**-0.5, np.float32)
        row_offsets = np.arange(row_count + 1, dtype=np.int32) * word_count
        tfidf_matrix = csr_array((weights, terms.ravel(), row_offsets), shape=(row_count, VOCABULARY_SIZE))
        tfidf_matrix.sum_duplicates()
    space = Space(values, np.zeros(input_count, dtype=bool), tfidf_matrix, input_count if word_count else 0)
    class_codes = 1 + values[:, :2].mean(axis=1, keepdims=True) * class_count // 1
    return LabelledTable("", space, (Goal("answer", "class"),), class_codes)


def report_speed(_options: argparse.Namespace) -> None:
    """Print the CPU time of the stopping advice and a pick, over 64 answers, which include a checkpoint."""
    print("rows, inputs, words a row, classes, labels: first, median, 95th percentile and longest ms")
    for *shape, label_count in SPEED_CASES:
        table = make_synthetic_table(*shape)
        rows = list(range(label_count))
        milliseconds = []
        for _ in range(65):
            start_time = time.process_time()
            problem = make_problem(table, rows)
            problem.aim.evaluate_stopping(problem)
            rows.append(pick_batch(GuidedDescent(), table.space, problem.evidence, PickRequest())[0].row)
            milliseconds.append(1000 * (time.process_time() - start_time))
        percentiles = np.percentile(milliseconds[1:], [50, 95, 100])
        print(*shape, label_count, ":", *np.round([milliseconds[0], *percentiles]), flush=True)


PARTS = {
    "classes": report_classes,
    "noise": report_noise,
    "prose": report_text,
    "numbers": report_regression,
    "speed": report_speed,
}


def main() -> None:
    """Run the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--peer-seeds", type=int, default=1)
    parser.add_argument(
        "--folder", type=Path, default=TABLES_DIRECTORY.parent, help="holds classes, screening and tables"
    )
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The number of unique classes")
    with limit_blas_threads():
        for part in options.parts or PARTS:
            PARTS[part](options)


if __name__ == "__main__":
    main()
