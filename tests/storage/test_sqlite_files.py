"""Permissions, journal files, temporary files and path lengths of study files."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from labeler import Study

pytestmark = pytest.mark.file_only
OLD_STUDY_PATH = Path(__file__).parent / "stored" / "0001.db"
# Runs a command, and pauses just before its temporary file is renamed or linked to the target.
PAUSED_COMMAND_SOURCE = """
import os, sys
from labeler.cli import main

def pause_once(event, arguments):
    if event in ("os.rename", "os.link") and "labeler-draft" in str(arguments[0]):
        print("paused", flush=True)
        sys.stdin.read()

sys.addaudithook(pause_once)
sys.exit(main(sys.argv[1:]))
"""


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def list_temporary_files():
    return list(Path().glob("*labeler-draft*"))


@contextmanager
def pause_command(*arguments):
    command = [sys.executable, "-c", PAUSED_COMMAND_SOURCE, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "paused\n"
        yield process


def make_long_path(byte_count):
    directory = Path.cwd().resolve() / ("a" * 150) / ("b" * 150)
    directory.mkdir(parents=True, exist_ok=True)
    return directory / ".db".rjust(byte_count - len(os.fsencode(directory)) - 1, "c")


@pytest.mark.slow
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664], ids=oct)
def test_backup_and_copy_inherit_source_mode(run_labeler, mode):
    shutil.copy(OLD_STUDY_PATH, "old.db")
    os.chmod("old.db", mode)
    assert run_labeler("copy", "old.db", "copy.db").exit_code == 0
    assert get_mode("old.db.format-0001.backup") == mode
    assert get_mode("copy.db") == mode


@pytest.mark.slow
def test_copy_of_read_only_study_is_owner_writable(create_study):
    study = create_study()
    study.path.chmod(0o400)
    study.copy("copy.db")
    assert get_mode("copy.db") == 0o600


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can assign an arbitrary group")
def test_copy_inherits_source_group(create_study):
    study = create_study()
    os.chown(study.path, -1, 12345)
    study.copy("copy.db")
    assert os.stat("copy.db").st_gid == 12345


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can assign an arbitrary group")
def test_copy_drops_group_permissions_when_chown_fails(create_study, monkeypatch):
    def deny_chown(*arguments):
        raise PermissionError

    study = create_study()
    os.chown(study.path, -1, 12345)
    study.path.chmod(0o660)
    monkeypatch.setattr(os, "chown", deny_chown)
    study.copy("copy.db")
    assert get_mode("copy.db") == 0o600


@pytest.mark.slow
def test_new_study_ignores_stale_wal_files(create_study):
    with create_study(path="a.db") as old_study:
        old_study.tell(1, {"yield": 5}, note="confidential")
    with closing(sqlite3.connect("a.db", isolation_level=None)) as other_connection:
        other_connection.execute("PRAGMA journal_mode = WAL")
        other_connection.execute("VACUUM")
        journal_files = {name: Path(name).read_bytes() for name in ("a.db-wal", "a.db-shm")}
    os.remove("a.db")
    for name, content in journal_files.items():
        Path(name).write_bytes(content)
    assert create_study(path="a.db").history() == []
    assert b"confidential" not in Path("a.db").read_bytes()
    assert list(Path().glob("a.db-*")) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        ("status", "old.db"),
        ("export", "reactions.labels.db", "--out", "out.csv"),
        ("copy", "reactions.labels.db", "copy.db"),
    ],
    ids=["upgrade", "export", "copy"],
)
def test_temporary_file_of_killed_command_is_removed(create_study, run_labeler, command):
    create_study()
    shutil.copy(OLD_STUDY_PATH, "old.db")
    with pause_command(*command) as process:
        process.kill()
    assert len(list_temporary_files()) == 1
    assert run_labeler(*command).exit_code == 0
    assert list_temporary_files() == []


@pytest.mark.slow
def test_temporary_file_of_running_command_is_preserved(create_study):
    study = create_study()
    with pause_command("export", study.path, "--out", "first.csv") as process:
        study.export("second.csv")
        process.communicate()
    assert Path("first.csv").read_text() == Path("second.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [".0123abcd.labeler-draft", ".0123abcd.labeler-draft-journal", ".00000000-7-0123abcd.labeler-draft"],
)
def test_temporary_file_of_unknown_process_is_removed_when_stale(create_study, name):
    Path(name).touch()
    study = create_study()
    assert list_temporary_files() == [Path(name)]
    os.utime(name, (0, 0))
    study.export("out.csv")
    assert list_temporary_files() == []


@pytest.mark.slow
@pytest.mark.parametrize("byte_count", [505, 520])
def test_error_reports_path_too_long(create_study, run_labeler, byte_count):
    path = make_long_path(byte_count)
    source = create_study().path
    assert "too long" in run_labeler("init", "reactions.csv", "--goal", "yield:max", "--study", path).stderr
    assert "too long" in run_labeler("copy", source, path).stderr
    assert list(path.parent.iterdir()) == []
    shutil.copy(source, path)
    assert "too long" in run_labeler("status", path).stderr
    os.symlink(path, "link.db")
    assert "too long" in run_labeler("status", "link.db").stderr


@pytest.mark.slow
def test_study_opens_at_maximum_path_length(create_study):
    path = make_long_path(504)
    create_study(path=path).tell(1, {"yield": 5})
    with Study.open(path) as study:
        assert study.spent == 1


@pytest.mark.slow
@pytest.mark.parametrize("byte_count", [250, 300])
def test_error_reports_file_name_too_long(run_labeler, byte_count):
    name = ".db".rjust(byte_count, "a")
    result = run_labeler("init", "reactions.csv", "--goal", "yield:max", "--study", name)
    assert "shorter name" in result.stderr
