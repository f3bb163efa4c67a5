"""Times a study on a local PostgreSQL server against the same study in a file, interleaved in one run.

    python -m tests.bench.server [alone|team|start]...

It starts a temporary server, which syncs each commit to the disk that the files are on.
"""

import os
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from labeler import Study
from tests.support.postgres import PostgresServer, make_study_url, run_server
from tests.support.proxy import FaultInjectingProxy
from tests.support.team_workers import get_forkserver_context

AUTHOR_COUNT = 16
# The range of the delay between an author's answers to one study.
DELAY_RANGE_SECONDS = (2, 6)
# The first answers import the libraries, so they are excluded from the timings.
WARM_UP_ANSWER_COUNT = 2


def create_studies(path: Path, server: PostgresServer, row_count: int) -> tuple[Path, str]:
    """Create a study at `path` and copy it to `server`. Return `path` and the URL of the copy."""
    table = pl.DataFrame(np.random.default_rng(1).random((row_count, 20)).round(3))
    url = make_study_url(server.database_url, path.stem) + f"&password={server.password}"
    with Study.create(path, table, ["y:max"], budget=1000) as study:
        study.copy(url)
    return path, url


def measure_latency(study: Study) -> float:
    """Return the seconds from an answer to the next question, through the call that the screen makes."""
    (question,) = study.ask()
    outcome = question.inputs["column_0"] - abs(question.inputs["column_1"] - 0.5)
    start_time = time.perf_counter()
    study.record_and_advance(lambda: study.tell(question.row, {"y": outcome}), study.ask)
    return time.perf_counter() - start_time


def run_author(
    locations: tuple[Path, str], author_index: int, answer_count: int, delay_range: tuple[float, float]
) -> np.ndarray:
    """Return the latencies of one author's answers, with a row for each of the two `locations`."""
    rng = random.Random(author_index)
    studies = [Study.open(location, by=f"author{author_index}") for location in locations]
    latencies = [[], []]
    for _ in range(WARM_UP_ANSWER_COUNT + answer_count):
        for study_index in rng.sample([0, 1], 2):
            time.sleep(rng.uniform(*delay_range) / 2)
            latencies[study_index].append(measure_latency(studies[study_index]))
    return np.array(latencies)[:, WARM_UP_ANSWER_COUNT:]


def print_latencies(title: str, latencies: np.ndarray) -> None:
    """Print two percentiles of `latencies`, whose rows are the file's and the server's."""
    for name, percentile in (("median", 50), ("95th percentile", 95)):
        file_milliseconds, server_milliseconds = 1000 * np.percentile(latencies, percentile, axis=1)
        print(
            f"{title}, {name}: file {file_milliseconds:.1f} ms, server {server_milliseconds:.1f} ms, "
            f"ratio {server_milliseconds / file_milliseconds:.2f}"
        )


def report_single_author(server: PostgresServer, directory: Path) -> None:
    """Print the latencies of one author who answers without delay."""
    locations = create_studies(directory / "alone.db", server, 1000)
    print_latencies("One author", run_author(locations, 0, 100, (0, 0)))


def report_team(server: PostgresServer, directory: Path) -> None:
    """Print the latencies of `AUTHOR_COUNT` concurrent authors."""
    locations = create_studies(directory / "team.db", server, 1000)
    with ProcessPoolExecutor(AUTHOR_COUNT, get_forkserver_context()) as pool:
        futures = [
            pool.submit(run_author, locations, author_index, 10, DELAY_RANGE_SECONDS)
            for author_index in range(AUTHOR_COUNT)
        ]
    print_latencies(f"{AUTHOR_COUNT} authors", np.hstack([future.result() for future in futures]))


def report_startup(server: PostgresServer, directory: Path) -> None:
    """Print the time and the download size from opening a study of a million rows to a new question."""
    path, url = create_studies(directory / "start.db", server, 1_000_000)
    with closing(FaultInjectingProxy(server.port)) as proxy:
        proxy_url = url.replace(f":{server.port}/", f":{proxy.port}/")
        locations = {"warm-up": path, "file": path, "server, first": proxy_url, "server, later": proxy_url}
        for title, location in locations.items():
            initial_byte_count = proxy.downloaded_byte_count
            start_time = time.perf_counter()
            with Study.open(location, by=title) as study:
                study.ask()
            seconds = time.perf_counter() - start_time
            megabytes = (proxy.downloaded_byte_count - initial_byte_count) / 1e6
            print(f"A million rows, to a new question, {title}: {seconds:.2f} s, {megabytes:.3f} MB fetched")


PARTS = {"alone": report_single_author, "team": report_team, "start": report_startup}


def main() -> None:
    """Run the parts that the command line names, or all of them."""
    with tempfile.TemporaryDirectory() as directory, run_server(fsync=True) as server:
        os.environ["XDG_CACHE_HOME"] = directory
        for part in sys.argv[1:] or PARTS:
            PARTS[part](server, Path(directory))


if __name__ == "__main__":
    main()
