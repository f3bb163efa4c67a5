"""Argument parsing, and handling of signals and closed pipes."""

import os
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from labeler.cli import COMMANDS, build_app
from tests.support.processes import start_labeler_process

pytestmark = pytest.mark.slow


def test_row_number_and_count_reject_fraction(create_study, run_labeler):
    study = create_study(compare=True)
    for arguments in (
        ["prefer", study.path, 1.7, 4.2],
        ["release", study.path, "1e0"],
        ["ask", study.path, "-n2.5"],
    ):
        command_result = run_labeler(*arguments)
        assert command_result.exit_code == 2
        assert "whole number" in command_result.stderr
    assert study.history() == []
    assert study.status().open == []


def test_integer_options_reject_fraction(run_labeler):
    options = [
        (command, argument.name)
        for command in COMMANDS
        for argument in build_app(command)[command].assemble_argument_collection()
        if argument.name.startswith("-") and int in (argument.hint, *get_args(argument.hint))
    ]
    assert len(options) > 30
    for command, option in options:
        assert f"{option} cannot be '2.5'" in run_labeler(command, "x.csv", option, "2.5").stderr


@pytest.mark.parametrize("text", ["-h", "--help", "--version", "-2,5", "- too cold", "--odd", "-n=3"])
def test_note_may_start_with_hyphen(create_study, run_labeler, text):
    study = create_study()
    assert run_labeler("tell", study.path, 1, "yield=3", "--note", text).exit_code == 0
    assert run_labeler("note", study.path, 2, text, "--by", "-x").exit_code == 0
    assert [entry.note for entry in study.history()] == [text, text]
    assert study.history()[-1].author == "-x"


def test_outcome_may_start_with_hyphen(create_study, run_labeler):
    study = create_study()
    assert run_labeler("tell", study.path, 1, "-2,5", "--note=--fix").exit_code == 0
    assert study.best().outcomes == {"yield": -2.5}
    assert study.history()[0].note == "--fix"


@pytest.mark.parametrize(
    "arguments",
    [["tell", 1, 3, "--by", "--again"], ["tell", 1, 3, "--note"], ["note", 1, "cold", "--bye", "ana"]],
)
def test_missing_value_or_unknown_option_is_usage_error(create_study, run_labeler, arguments):
    study = create_study()
    assert run_labeler(arguments[0], study.path, *arguments[1:]).exit_code == 2
    assert study.history() == []


def test_help_flags_print_usage(run_labeler):
    assert "Usage" in run_labeler("note", "-h").stdout
    assert "Usage" in run_labeler("tell", "a.db", 1, "--help").stdout


def test_sigterm_removes_temporary_study_file(working_directory):
    program = """
import os, signal, sys
from labeler.cli import main
os.link = lambda *paths: signal.raise_signal(signal.SIGTERM)
sys.exit(main(["init", "reactions.csv", "--goal", "yield:max"]))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 130
    assert [path.name for path in Path().iterdir()] == ["reactions.csv"]


def test_closed_pipe_exits_without_error_output(create_study):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with start_labeler_process("status", create_study().path, "--json", stdout=write_descriptor) as process:
        os.close(write_descriptor)
        assert process.communicate()[1] == ""
        assert process.returncode == 1
