"""Termination of a command's descendant processes, and claims on rows by concurrent runs."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.processes import (
    SPAWN_DESCENDANTS_SOURCE,
    has_exited,
    make_python_command,
    start_labeler_process,
    wait_for_pids,
    wait_until,
)
from tests.support.reactions import compute_yield

pytestmark = pytest.mark.slow

HANGING_COMMAND = make_python_command(SPAWN_DESCENDANTS_SOURCE + "time.sleep(600)")
# Prints an outcome only if every process in `pids` has exited.
CHECK_EXITED_COMMAND = [
    "sh",
    "-c",
    'for pid in $(cat pids); do grep -s "State:.[^Z]" /proc/$pid/status && exit 1; done; echo 1',
]


def reset_signal_handlers():
    """Restore the default handlers: a background job of a shell script inherits SIGQUIT as ignored."""
    for signal_number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(signal_number, signal.SIG_DFL)


def test_descendants_terminate_when_command_exits(create_study, run_labeler):
    command = make_python_command("os.environ.pop('LABELER_TRIAL')" + SPAWN_DESCENDANTS_SOURCE + "print(1)")
    assert run_labeler("run", create_study(budget=1).path, "--", *command).exit_code == 0
    assert all(map(has_exited, wait_for_pids(4)))


def test_descendants_terminate_on_timeout(create_study, run_labeler):
    result = run_labeler("run", create_study(budget=1).path, "--timeout", 2, "--", *HANGING_COMMAND)
    assert "outlasted" in result.stderr
    assert all(map(has_exited, wait_for_pids(4)))


@pytest.mark.parametrize("signal_name", ["SIGHUP", "SIGQUIT", "SIGKILL"])
def test_descendants_terminate_when_labeler_is_signalled(create_study, signal_name):
    study = create_study(budget=1)
    with start_labeler_process(
        "run", study.path, "--", *HANGING_COMMAND, preexec_fn=reset_signal_handlers
    ) as process:
        pids = wait_for_pids(4)
        process.send_signal(getattr(signal, signal_name))
    wait_until(lambda: all(map(has_exited, pids)))
    assert study.optimize(compute_yield).labelled_count == 1


def test_next_run_terminates_orphans_of_killed_supervisor(create_study, run_labeler):
    study = create_study(budget=1)
    with start_labeler_process("run", study.path, "--", *HANGING_COMMAND) as process:
        pids = wait_for_pids(4)
        process.send_signal(signal.SIGSTOP)
        psutil.Process(pids[0]).parent().kill()
        process.kill()
    assert not any(map(has_exited, pids))
    assert run_labeler("run", study.path, "--", *CHECK_EXITED_COMMAND).exit_code == 0
    assert [entry.kind for entry in study.history()] == ["label"]


def test_row_is_retried_after_supervisor_is_killed(create_study):
    study = create_study(budget=1)
    command = make_python_command(
        "os.path.exists('pids') and sys.exit(print(1))" + SPAWN_DESCENDANTS_SOURCE + "time.sleep(600)"
    )
    with start_labeler_process("run", study.path, "--", *command) as process:
        pids = wait_for_pids(4)
        psutil.Process(pids[0]).parent().kill()
        assert "supervisor was lost" in process.communicate()[1]
    assert study.spent == 1
    assert all(map(has_exited, pids))


def test_concurrent_runs_of_same_author_claim_distinct_rows(create_study):
    study = create_study(budget=10)
    command = ["sh", "-c", "echo {row} >> started_rows; until [ -e resume ]; do sleep 0.05; done; echo {row}"]
    arguments = ["run", study.path, "--workers", 2, "--", *command]
    with (
        start_labeler_process(*arguments) as first_process,
        start_labeler_process(*arguments) as second_process,
    ):
        wait_until(
            lambda: Path("started_rows").exists() and len(Path("started_rows").read_text().split()) == 4
        )
        Path("resume").touch()
        for process in (first_process, second_process):
            process.communicate()
            assert process.returncode == 0
    rows = Path("started_rows").read_text().split()
    assert len(rows) == 10
    assert len(set(rows)) == 10
    assert study.spent == 10


def test_interrupted_optimize_releases_its_claim(create_study):
    study = create_study(budget=1)

    def interrupt_and_block(inputs):
        os.kill(os.getpid(), signal.SIGINT)
        wait_until(lambda: False)

    with pytest.raises(KeyboardInterrupt):
        study.optimize(interrupt_and_block)
    [question] = study.status().open
    with start_labeler_process("run", study.path, "--", "echo", 1) as process:
        process.communicate()
    assert study.best().row == question.row


def test_claim_from_another_host_persists_until_release(create_study, run_labeler):
    study = create_study(budget=1)
    study.claim_questions(1, '["1/a/", "lab-2", "", 1, 0]', lambda claimant: False)
    assert "A run on lab-2" in run_labeler("run", study.path, "--", "echo", 1).stderr
    assert study.spent == 0
    study.release()
    assert study.optimize(compute_yield).labelled_count == 1
