"""Runs the commands and programs in the documentation, one page per test, and checks its links."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from labeler import Study
from labeler.utils.resources import get_resource_directory

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def extract_commands(page):
    """Return the lines of the `sh` blocks in `page` that run `labeler`."""
    lines = "".join(extract_code_blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if re.search(r"(^|\| )labeler ", line)]


@pytest.fixture
def examples_directory(tmp_path, monkeypatch):
    """Change to a copy of the example data, and put this interpreter's scripts first on `PATH`."""
    monkeypatch.chdir(shutil.copytree(get_resource_directory("data"), tmp_path / "examples"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def assert_command_succeeds(arguments):
    process = subprocess.run(arguments, input="", capture_output=True, text=True)
    assert process.returncode == 0, f"{arguments[-1]}\n{process.stderr}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_commands(page)], ids=lambda page: page.name
)
def test_documented_commands_succeed(page, examples_directory):
    for command in extract_commands(page):
        assert_command_succeeds(["sh", "-c", command])


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_documented_programs_succeed(page, examples_directory):
    Path("example.py").write_text("\n".join(extract_code_blocks(page, "python")), encoding="utf-8")
    assert_command_succeeds([sys.executable, "example.py"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_link_targets_exist(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_compressor_example_resumes_after_sigint(examples_directory):
    init_command, run_command = extract_commands(REPOSITORY_ROOT / "docs" / "running.md")[:2]
    assert_command_succeeds(["sh", "-c", init_command])
    with subprocess.Popen(["sh", "-c", f"exec {run_command}"], stderr=subprocess.PIPE, text=True) as process:
        assert "Saved" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Stopped" in process.communicate()[1]
    with Study.open("settings.labels.db") as study:
        interrupted_history = study.history()
        assert_command_succeeds(["sh", "-c", run_command])
        assert study.history()[: len(interrupted_history)] == interrupted_history
        assert 0 < len(interrupted_history) < study.settings.plan.budget
        assert len(study.ranking()) == study.settings.plan.budget
