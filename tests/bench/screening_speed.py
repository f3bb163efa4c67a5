"""CPU time and memory of screening synthetic abstracts: `python -m tests.bench.screening_speed`."""

import argparse
import resource
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from labeler import Study

VOCABULARY_SIZE = 200_000
WORD_COUNTS = {"title": 12, "abstract": 200}
QUESTION_COUNT = 40


def make_abstracts(row_count: int, rng: np.random.Generator) -> tuple[pl.DataFrame, np.ndarray]:
    """Return a table of papers whose words follow Zipf's law, and the mask of the relevant 5% of its rows."""
    letters = np.array(list("abcdefghiklmnoprstuy"))
    word_lengths = [min(2 + len(str(index)) + index % 4, 10) for index in range(VOCABULARY_SIZE)]
    words = ["".join(letters[rng.integers(20, size=length)]) for length in word_lengths]
    cumulative_weights = np.cumsum(1 / np.arange(2, VOCABULARY_SIZE + 2) ** 1.1)
    relevant_mask = rng.random(row_count) < 0.05

    def make_text(word_count: int, is_relevant: bool) -> str:
        """Return `word_count` random words. In a relevant text, 2% of them are from 100 topic words."""
        word_indices = np.searchsorted(cumulative_weights, rng.random(word_count) * cumulative_weights[-1])
        topic_word_count = word_count // 50 if is_relevant else 0
        word_indices[:topic_word_count] = rng.integers(500, 600, topic_word_count)
        return " ".join([words[index] for index in word_indices.tolist()])

    columns = {
        name: [make_text(word_count, is_relevant) for is_relevant in relevant_mask]
        for name, word_count in WORD_COUNTS.items()
    }
    return pl.DataFrame(columns), relevant_mask


def measure_cpu_time[**P, T](
    function: Callable[P, T], *arguments: P.args, **options: P.kwargs
) -> tuple[float, T]:
    """Return the CPU seconds of `function(*arguments, **options)`, and its result."""
    start_time = process_time()
    result = function(*arguments, **options)
    return process_time() - start_time, result


def create_study(path: Path, row_count: int, label_count: int) -> tuple[float, np.ndarray]:
    """Create a study with `label_count` prior labels. Return its CPU seconds and every row's answer."""
    rng = np.random.default_rng(0)
    papers, relevant_mask = make_abstracts(row_count, rng)
    answers = np.where(relevant_mask, "yes", "no")
    # A quarter of the labels are positive, as in the middle of a review.
    labelled_rows = np.argsort(rng.random(row_count) / np.where(relevant_mask, 7, 1))[:label_count]
    empty_column = pl.repeat(None, row_count, dtype=pl.String, eager=True)
    papers = papers.with_columns(relevant=empty_column.scatter(labelled_rows, answers[labelled_rows]))
    seconds, study = measure_cpu_time(
        Study.create, path, papers, goals={"relevant": "find"}, text=["title", "abstract"], budget=row_count
    )
    study.close()
    return seconds, answers


def report_speed(path: Path, row_count: int, label_count: int) -> None:
    """Print the CPU time of each operation on a new study at `path`, and the peak memory."""
    create_seconds, answers = create_study(path, row_count, label_count)
    timings = {"tell": [], "ask": [], "progress": []}
    with Study.open(path) as study:
        resume_seconds, questions = measure_cpu_time(study.ask)
        for _ in range(QUESTION_COUNT):
            row = questions[0].row
            timings["tell"].append(measure_cpu_time(study.tell, row, {"relevant": answers[row - 1]})[0])
            ask_seconds, questions = measure_cpu_time(study.ask)
            timings["ask"].append(ask_seconds)
            timings["progress"].append(measure_cpu_time(study.progress)[0])
        review_seconds, _ = measure_cpu_time(study.review)
    print(f"{row_count:,} abstracts, {label_count:,} labels, a file of {path.stat().st_size / 1e6:.0f} MB")
    print(f"  create {create_seconds:.1f} s, resume {resume_seconds:.2f} s, review {review_seconds:.2f} s")
    for operation, seconds in timings.items():
        print(
            f"  {operation}: median {1000 * np.median(seconds):.0f} ms, "
            f"95th {1000 * np.quantile(seconds, 0.95):.0f} ms"
        )
    print(f"  peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


def main() -> None:
    """Measure a study of 2,000 abstracts and, with --large, one of 100,000."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="also 100,000 abstracts, which takes minutes")
    cases = [(2000, 500)]
    if parser.parse_args().large:
        cases.append((100_000, 5000))
    with TemporaryDirectory() as directory, threadpool_limits(1):
        for row_count, label_count in cases:
            report_speed(Path(directory, f"{row_count}.db"), row_count, label_count)


if __name__ == "__main__":
    main()
