"""Corrupt, locked, read-only and deleted study files: the error names the cause, and no label is lost."""

import os
import resource
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from labeler import LabelerError, StorageError, Study
from labeler.storage import sqlite_connection
from tests.support.reactions import label_rows

pytestmark = pytest.mark.file_only
NOBODY_UID = 65534


@pytest.fixture
def path(create_study):
    """Return the path of a closed study with three labels."""
    with create_study() as study:
        label_rows(study, 3)
        return study.path


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def replace_with_foreign_database(path):
    path.unlink()
    run_sql(path, "CREATE TABLE invoices (total)")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corrupt_file", "expected_message"),
    [
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "cut short"),
        (lambda path: os.truncate(path, path.stat().st_size - 100), "cut short"),
        (lambda path: os.truncate(path, 50), "cut short"),
        (lambda path: path.write_text("a,b\n" * 1024), "not a labeler study"),
        (replace_with_foreign_database, "another program"),
        (lambda path: run_sql(path, "UPDATE alembic_version SET version_num = '9999'"), "newer"),
    ],
)
def test_invalid_file_is_rejected_and_unmodified(path, run_labeler, corrupt_file, expected_message):
    corrupt_file(path)
    original_bytes = path.read_bytes()
    for command in (["status", path], ["tell", path, 1, "yield=1"], ["label", "reactions.csv"]):
        result = run_labeler(*command)
        assert result.exit_code == 1
        assert expected_message in result.stderr
        assert result.stdout == ""
    assert run_labeler("init", "reactions.csv", "--goal", "yield:max").exit_code == 1
    assert path.read_bytes() == original_bytes


@pytest.mark.slow
def test_tell_succeeds_after_lock_is_released(path, monkeypatch):
    monkeypatch.setattr(sqlite_connection, "LOCK_TIMEOUT_SECONDS", 0.05)
    with Study.open(path) as study, closing(sqlite3.connect(path, isolation_level=None)) as other_connection:
        (question,) = study.ask()
        other_connection.execute("BEGIN")
        other_connection.execute("SELECT * FROM labels").fetchall()
        with pytest.raises(StorageError, match="locked"):
            study.tell(question.row, {"yield": 12.5})
        assert study.spent == 3
        assert study.ask() == [question]
        other_connection.execute("ROLLBACK")
        study.tell(question.row, {"yield": 12.5})
        assert study.spent == 4
        assert study.result(question.row).replicates == 1


@contextmanager
def limit_file_size(max_bytes):
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


@pytest.mark.slow
def test_full_disk_leaves_study_intact(path):
    with Study.open(path) as study:
        with limit_file_size(path.stat().st_size), pytest.raises(StorageError, match="full"):
            study.tell(180, {"yield": 1}, again=True, note="long " * 20_000)
        assert study.spent == 3
        study.tell(180, {"yield": 1}, again=True)
    with limit_file_size(10_000), pytest.raises(StorageError, match="full"):
        Study.create("other.labels.db", "reactions.csv", goals={"yield": "max"})
    assert sorted(file.name for file in Path().iterdir()) == ["reactions.csv", "reactions.labels.db"]


@contextmanager
def drop_root_privileges():
    """Switch from root, which ignores file permissions, to `NOBODY_UID`."""
    original_uid = os.geteuid()
    os.seteuid(original_uid or NOBODY_UID)
    try:
        yield
    finally:
        os.seteuid(original_uid)


@pytest.mark.slow
@pytest.mark.parametrize(("file_mode", "directory_mode"), [(0o444, 0o777), (0o666, 0o555)])
def test_read_only_study_allows_reads_and_rejects_writes(path, file_mode, directory_mode):
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(shutil.copy(path, directory))
        copy.chmod(file_mode)
        copy.parent.chmod(directory_mode)
        with drop_root_privileges(), Study.open(copy) as study:
            with pytest.raises(StorageError, match="read-only"):
                study.tell(study.history()[0].row, {"yield": 1}, again=True)
            assert study.spent == 3
        assert copy.read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_tell_fails_after_file_is_deleted(path):
    with Study.open(path) as study:
        path.unlink()
        with pytest.raises(LabelerError, match="moved or deleted"):
            study.tell(180, {"yield": 1}, again=True)


@pytest.mark.slow
def test_event_log_is_append_only(path):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        run_sql(path, "DELETE FROM events")
