"""Concurrent authors on one PostgreSQL study, with killed workers and server crashes."""

import random
import signal
import time
from collections import Counter

import polars as pl
import pytest

from labeler import Study
from tests.support import postgres
from tests.support.team_workers import get_forkserver_context, run_labelling_worker

AUTHORS = [f"author{number}" for number in range(16)]
ROW_COUNT = 5000


def read_log_records(log_directory, record_type):
    """Return `(author, *fields)` for each log line of `record_type`.

    Each line is a single write, so a kill cannot leave a partial line.
    """
    records = []
    for log_path in log_directory.glob("*.log"):
        for line in log_path.read_text().splitlines():
            line_type, *fields = line.split()
            if line_type == record_type:
                records.append((log_path.stem, *fields))
    return records


@pytest.mark.slow
def test_16_workers_save_each_label_once_despite_kills_and_server_crashes(make_server_url, tmp_path):
    rng = random.Random(1)
    context = get_forkserver_context()
    workers = {}

    def start_worker(author):
        workers[author] = context.Process(target=run_labelling_worker, args=(study_url, author, tmp_path))
        workers[author].start()

    def wait_for_labels(min_label_count, min_author_count):
        """Wait for `min_label_count` new labels from at least `min_author_count` authors."""
        deadline = time.monotonic() + 300
        initial_records = set(read_log_records(tmp_path, "saved"))
        while True:
            new_records = set(read_log_records(tmp_path, "saved")) - initial_records
            active_authors = {author for author, *_ in new_records}
            if len(new_records) >= min_label_count and len(active_authors) >= min_author_count:
                return
            assert all(worker.is_alive() for worker in workers.values())
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with postgres.run_server() as server:
        study_url = postgres.make_study_url(server.database_url, "team") + f"&password={server.password}"
        table = pl.DataFrame({"x": range(ROW_COUNT)})
        with Study.create(
            study_url, table, ["y:max"], budget=ROW_COUNT, strategy="sway3", overlap=0.2
        ) as study:
            try:
                for author in AUTHORS:
                    start_worker(author)
                for round_index in range(8):
                    wait_for_labels(10, min_author_count=16 if round_index == 0 else 1)
                    for author in rng.sample(AUTHORS, 2):
                        workers[author].kill()
                        workers[author].join()
                        assert workers[author].exitcode == -signal.SIGKILL
                        start_worker(author)
                    if round_index % 3 == 1:
                        server.stop_immediately()
                        server.start()
                wait_for_labels(16, min_author_count=16)
                (tmp_path / "stop").touch()
                for worker in workers.values():
                    worker.join(300)
                assert [worker.exitcode for worker in workers.values()] == [0] * 16
            finally:
                for worker in workers.values():
                    worker.kill()
            # While `overlap` is positive, the history hides the labels that await a second opinion.
            study.set(overlap=0)
            history = study.history()[:-1]
            spent = study.spent

    stored_records = {(entry.author, str(entry.number), str(entry.row), entry.note) for entry in history}
    acknowledged_records = read_log_records(tmp_path, "saved")
    assert set(acknowledged_records) <= stored_records
    # Each of the 16 kills can leave one saved label unacknowledged.
    assert len(acknowledged_records) <= len(history) <= len(acknowledged_records) + 16
    assert len({entry.note for entry in history}) == spent
    assert len({(entry.row, entry.author) for entry in history}) == spent
    first_opinion_counts = Counter(row for _, row in set(read_log_records(tmp_path, "asked")))
    second_opinion_counts = Counter(row for _, row in set(read_log_records(tmp_path, "second")))
    assert max(first_opinion_counts.values()) == 1
    assert max(second_opinion_counts.values()) == 1
    assert second_opinion_counts.keys() <= first_opinion_counts.keys()
    assert len(second_opinion_counts) <= 0.2 * len(first_opinion_counts) + 1
