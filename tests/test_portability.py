"""Windows-specific behavior, simulated on other platforms."""

import errno
import json
import os
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

import pytest

from labeler import LabelerError, Study
from labeler.cli import output
from labeler.runner import CommandLabeller
from labeler.storage.sqlite_connection import build_sqlite_uri
from labeler.utils.formatting import quote_for_shell
from tests.support.processes import (
    SPAWN_DESCENDANTS_SOURCE,
    has_exited,
    make_python_command,
    start_labeler_process,
    wait_for_pids,
)
from tests.support.reactions import compute_yield


@pytest.mark.slow
def test_json_output_is_utf8_on_a_cp1252_pipe(create_study):
    Path("unicode.csv").write_text("доза,name\n1,řepka é\n2,試 🙂\n", encoding="utf-8")
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "encoding": "utf-8"}
    with start_labeler_process(
        "ask", create_study("unicode.csv").path, "-n", 2, "--json", **options
    ) as process:
        questions = json.loads(process.communicate()[0])
    assert {question["inputs"]["доза"]: question["inputs"]["name"] for question in questions} == {
        1: "řepka é",
        2: "試 🙂",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"C:\data\größe.db", r"C:\data\größe.db"),
        (r"\\lab\share\a.db", r"\\lab\share\a.db"),
        (r"C:\My data\R&D's.db", '"C:\\My data\\R&D\'s.db"'),
        ("My data\\", '"My data\\\\"'),
        ('5" disk', '"5"" disk"'),
        ("yield %", '"yield %"'),
        ("a%PATH%.db", '"a"^%"PATH"^%".db"'),
        ("", '""'),
    ],
)
def test_quote_for_shell_uses_cmd_syntax_on_windows(monkeypatch, text, expected):
    monkeypatch.setattr(sys, "platform", "win32")
    assert quote_for_shell(text) == expected


@pytest.mark.parametrize("name", [r"\\lab\share\my #1.db", r"C:\100%\a.db", r"\\?\C:\long\a.db"])
def test_sqlite_uri_preserves_a_windows_path_and_has_no_host(working_directory, name):
    class AbsoluteWindowsPath(PureWindowsPath):
        def absolute(self):
            return self

    uri = build_sqlite_uri(AbsoluteWindowsPath(name), "mode=rwc")
    assert urlsplit(uri).netloc == ""
    assert unquote(urlsplit(uri).path) == name
    with closing(sqlite3.connect(uri, uri=True)):
        assert Path(name).exists()


def test_study_path_may_begin_with_two_slashes(create_study):
    with Study.open(f"/{create_study().path.absolute()}") as study:
        assert study.spent == 0


def test_einval_on_stdout_raises_broken_pipe_error(monkeypatch):
    class ClosedPipe:
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys, "stdout", ClosedPipe())
    with pytest.raises(BrokenPipeError):
        output.print_result("text")


@pytest.mark.slow
def test_commands_run_without_posix_signals(create_study, run_labeler, monkeypatch):
    for name in ("SIGHUP", "SIGQUIT", "SIGKILL"):
        monkeypatch.delattr(signal, name)
    study = create_study(budget=2)
    assert study.optimize(compute_yield).labelled_count == 2
    assert run_labeler("cluster", "reactions.csv", "--method", "stream").exit_code == 0


@pytest.mark.slow
def test_orphans_are_killed_without_process_groups_or_a_subreaper(create_study, run_labeler, monkeypatch):
    Path("sitecustomize.py").write_text("""
import os, sys
if sys.argv[0].endswith("supervisor.py"):
    import ctypes, psutil, subprocess, tempfile
    sys.platform = "win32"
    del os.killpg, os.getsid, os.waitid
    open("simulated", "w").close()
""")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    study = create_study(budget=1)
    command = make_python_command(SPAWN_DESCENDANTS_SOURCE + "print(1)")
    assert run_labeler("run", study.path, "--", *command).exit_code == 0
    assert Path("simulated").exists()
    assert study.spent == 1
    assert all(map(has_exited, wait_for_pids(4)))


def test_batch_file_arguments_reject_cell_placeholders(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    CommandLabeller(["measure.bat", "{row}"]).validate(["x"], is_local=False)
    with pytest.raises(LabelerError, match="through a shell"):
        CommandLabeller(["measure.BAT", "{x}"]).validate(["x"], is_local=False)
