"""Runs jobs in forked children and kills each at a random moment.

    python -m tests.storage.kill_jobs_at_random KILLS

It prints the name, directory and messages of each job. Forked children inherit the imports, which keeps
200 kills fast. Polars is not fork-safe once it has run, so the parent process never calls it.
"""

import os
import random
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import labeler.study.worksheets.worksheet_import
import labeler.tables.readers.csv  # noqa: F401
from labeler import Study
from labeler.study.creation import study_draft  # noqa: F401
from tests.support.future_schema import use_future_migrations, write_future_migrations
from tests.support.reactions import answer_question


def prepare_files(report):
    """Write the study and the completed worksheet that the other jobs start from."""
    import polars as pl

    with Study.create("base.db", "reactions.csv", goals={"yield": "max"}, strategy="sway3") as study:
        for row in range(1, 6):
            study.tell(row, {"yield": row})
        study.write_sheet("blank.csv", 8, by="bench")
    pl.read_csv("blank.csv").with_columns(pl.lit(7).alias("yield")).write_csv("sheet.csv")


def create_study(report):
    report("ready")
    Study.create("study.db", "reactions.csv", goals={"yield": "max"})
    report("done")


def record_labels(report):
    study = Study.open("study.db")
    study.ask()
    report("ready")
    for _ in range(6):
        report(answer_question(study, study.ask()[0]).row)
    report("done")


def import_worksheet(report):
    import polars as pl

    study = Study.open("study.db")
    sheet = pl.read_csv("sheet.csv")
    report("ready")
    study.read_sheet(sheet)
    report("done")


def migrate_study(report):
    use_future_migrations(Path("../db"))
    report("ready")
    Study.open("study.db")
    report("done")


def run_job(job, delay=None):
    """Run `job` in a child that is killed after `delay` seconds. Return its messages and its duration."""
    read_descriptor, write_descriptor = os.pipe()
    child_pid = os.fork()
    if child_pid == 0:
        try:
            job(lambda message: os.write(write_descriptor, f"{message}\n".encode()))
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(write_descriptor)
    with os.fdopen(read_descriptor) as pipe:
        pipe.readline()
        start_time = time.monotonic()
        if delay is not None:
            time.sleep(delay)
            os.kill(child_pid, signal.SIGKILL)
        messages = pipe.read().split()
    os.waitpid(child_pid, 0)
    return messages, time.monotonic() - start_time


def main(kill_count):
    run_job(prepare_files)
    write_future_migrations(Path("db"))
    rng = random.Random(1)
    root_directory = Path.cwd()
    for job in (create_study, record_labels, import_worksheet, migrate_study):
        full_duration = None
        for run_index in range(kill_count // 4 + 1):
            job_directory = root_directory / f"{job.__name__}-{run_index}"
            job_directory.mkdir()
            for name in ("reactions.csv", "sheet.csv"):
                shutil.copy(root_directory / name, job_directory)
            if job is not create_study:
                shutil.copy(root_directory / "base.db", job_directory / "study.db")
            os.chdir(job_directory)
            if full_duration is None:
                # The first run is not killed. Its duration is the upper bound of the later delays.
                messages, full_duration = run_job(job)
            else:
                messages, _ = run_job(job, delay=rng.uniform(0, full_duration))
            print(job.__name__, job_directory, *messages, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
