"""Opening a SQLite study: journal mode, concurrent connections and special file names."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from labeler import StorageError, Study
from labeler.storage.sqlite_connection import connect_sqlite

pytestmark = pytest.mark.file_only


@pytest.mark.slow
def test_file_copy_contains_labels_after_external_switch_to_wal(create_study):
    create_study(path="a.db").close()
    with closing(sqlite3.connect("a.db")) as other_connection:
        assert other_connection.execute("PRAGMA journal_mode = WAL").fetchone() == ("wal",)
    with Study.open("a.db") as study:
        study.tell(1, {"yield": 5})
        shutil.copy("a.db", "copy.db")
    with Study.open("copy.db") as copy:
        assert copy.best().outcomes == {"yield": 5}


@pytest.mark.slow
def test_open_fails_while_another_connection_uses_wal(create_study, monkeypatch):
    monkeypatch.setattr("labeler.storage.sqlite_connection.LOCK_TIMEOUT_SECONDS", 0.05)
    create_study(path="a.db").close()
    with closing(sqlite3.connect("a.db")) as other_connection:
        other_connection.execute("PRAGMA journal_mode = WAL")
        other_connection.execute("SELECT * FROM events").fetchall()
        with pytest.raises(StorageError, match="close that program"):
            Study.open("a.db")
    Study.open("a.db").close()


@pytest.mark.slow
def test_open_succeeds_during_another_write_transaction(create_study):
    path = create_study().path
    with closing(sqlite3.connect(path)) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        with Study.open(path) as study:
            assert study.spent == 0


def test_connection_enables_fullfsync(create_study):
    with connect_sqlite(create_study().path) as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["a?mode=ro.db", "a#1.db", "100%25 é 試.db", "file:a.db", ":memory:", "a\\b&c'.db", "-a.db"]
)
def test_file_name_is_used_literally(create_study, name):
    create_study(path=name).tell(1, {"yield": 5})
    assert {path.name for path in Path().iterdir()} == {name, "reactions.csv"}
    with Study.open(name) as study:
        assert study.spent == 1
