"""Worker processes that label one study concurrently, each as a different author."""

import multiprocessing
import os
import secrets
import time
from collections.abc import Callable
from multiprocessing.context import BaseContext
from pathlib import Path

from labeler import StorageError, Study

PRELOADED_MODULES = [
    "labeler.study.study",
    "labeler.study.candidates.stored_table",
    "labeler.storage.postgres_store",
    "sqlalchemy.dialects.postgresql",
    __name__,
]
RETRY_INTERVAL_SECONDS = 0.2
ANSWER_DELAY_SECONDS = 0.05


def get_forkserver_context() -> BaseContext:
    """Return a context whose fork server has imported `PRELOADED_MODULES`.

    Polars is not fork-safe once it has run, so the workers cannot be forked from the test process.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)
    return context


def retry_on_storage_error[**P, T](function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Return the result of the first call of `function` that does not raise `StorageError`."""
    while True:
        try:
            return function(*arguments, **options)
        except StorageError:
            time.sleep(RETRY_INTERVAL_SECONDS)


def run_labelling_worker(study_url: str, author: str, directory: Path) -> None:
    """Answer questions until `directory/stop` exists. Log questions and saved labels to `AUTHOR.log`."""
    os.environ["XDG_CACHE_HOME"] = str(directory / "cache")
    study: Study = retry_on_storage_error(Study.open, study_url, by=author)
    with study, (directory / f"{author}.log").open("a", buffering=1) as log_file:
        while not (directory / "stop").exists():
            [question] = retry_on_storage_error(study.ask)
            question_kind = "second" if question.second_opinion else "asked"
            log_file.write(f"{question_kind} {question.row}\n")
            time.sleep(ANSWER_DELAY_SECONDS)
            token = secrets.token_hex(8)
            outcomes = {"y": question.inputs["x"]}
            entry = retry_on_storage_error(study.tell, question.row, outcomes, note=token)
            log_file.write(f"saved {entry.number} {entry.row} {token}\n")
