"""Durability of a study when its processes are killed, interrupted or concurrent."""

import os
import signal
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from labeler import Study
from tests.support.future_schema import use_future_migrations
from tests.support.processes import start_labeler_process

pytestmark = pytest.mark.slow

REPOSITORY_ROOT = Path(__file__).parents[2]
WORKER_SOURCE = """
import sys
from labeler import Study
from tests.support.reactions import answer_question

with Study.open(sys.argv[1], by=sys.argv[2]) as study:
    study.ask()
    print("ready", flush=True)
    sys.stdin.read()
    while questions := study.ask():
        print(answer_question(study, questions[0]).row)
"""


def start_python_process(*arguments):
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *map(str, arguments)], text=True, env=environment, **pipes)


def test_200_kills_lose_no_acknowledged_label(working_directory):
    lines = start_python_process("-m", "tests.storage.kill_jobs_at_random", 200).communicate()[0].splitlines()
    assert len(lines) == 204
    completion_counts = Counter()
    for job_name, job_directory, *messages in map(str.split, lines):
        path = Path(job_directory, "study.db")
        is_complete = "done" in messages
        completion_counts[job_name] += is_complete
        if job_name == "create_study" and not is_complete and not path.exists():
            continue
        with pytest.MonkeyPatch.context() as patch:
            if job_name == "migrate_study":
                use_future_migrations(working_directory / "db", patch.setattr)
            with Study.open(path) as study:
                labelled_rows = {result.row for result in study.ranking()}
                candidate_count = len(study.candidates)
        acknowledged_rows = {int(message) for message in messages if message.isdigit()}
        allowed_label_counts = {
            "create_study": {0},
            "migrate_study": {5},
            "import_worksheet": {13} if is_complete else {5, 13},
            "record_labels": {5 + len(acknowledged_rows), 6 + len(acknowledged_rows)},
        }
        assert len(labelled_rows) in allowed_label_counts[job_name]
        assert acknowledged_rows <= labelled_rows
        assert candidate_count == 180
        with closing(sqlite3.connect(path)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    # Each job completed at least once, and was killed before completion at least once.
    assert all(1 <= count < 51 for count in completion_counts.values()), completion_counts


def test_kill_after_save_message_preserves_label(create_study):
    study = create_study()
    with start_labeler_process("label", study.path) as process:
        process.stdin.write("12.5\n")
        process.stdin.flush()
        assert any("Saved" in line for line in process.stdout)
        process.kill()
    assert study.best().outcomes == {"yield": 12.5}


def test_sigint_at_prompt_prints_resume_command(create_study):
    with start_labeler_process("label", create_study().path) as process:
        output = ""
        while not output.endswith("better): "):
            character = process.stdout.read(1)
            assert character, output
            output += character
        process.send_signal(signal.SIGINT)
        assert "To resume" in process.stdout.read()


@pytest.mark.file_only
def test_8_processes_record_each_answer_once_within_budget(create_study):
    study = create_study(budget=48)
    workers = {
        f"worker{index}": start_python_process("-c", WORKER_SOURCE, study.path, f"worker{index}")
        for index in range(8)
    }
    assert [worker.stdout.readline() for worker in workers.values()] == ["ready\n"] * 8
    for worker in workers.values():
        worker.stdin.close()
    saved_answers = [(int(row), name) for name, worker in workers.items() for row in worker.stdout]
    assert [worker.wait() for worker in workers.values()] == [0] * 8
    assert sorted((entry.row, entry.author) for entry in study.history()) == sorted(saved_answers)
    assert len(saved_answers) == 48
    assert len(dict(saved_answers)) == 48
    assert study.spent == 48
    assert len({name for _, name in saved_answers}) == 8
