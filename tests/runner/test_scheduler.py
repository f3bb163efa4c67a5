"""Running trials on the workers of a Dask scheduler."""

import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from labeler import LabelerError, runner
from tests.support.processes import (
    SPAWN_DESCENDANTS_SOURCE,
    has_exited,
    make_python_command,
    start_labeler_process,
    wait_for_pids,
    wait_until,
)

pytestmark = pytest.mark.slow

LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
HANGING_COMMAND = make_python_command(SPAWN_DESCENDANTS_SOURCE + "time.sleep(600)")


class Cluster(ExitStack):
    """A Dask scheduler on the loopback interface. The processes that it starts are killed on exit."""

    def __enter__(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start_dask("Scheduler at", "scheduler", "--port", str(port))
        return self

    def start_worker(self):
        return self._start_dask("Registered to", "worker", self.address, "--nthreads", "1", "--no-nanny")

    def start_run(self, study, *arguments):
        return self._register_process(
            start_labeler_process("run", study.path, "--scheduler", self.address, *arguments)
        )

    def _start_dask(self, ready_message, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS]
        process = self._register_process(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        assert any(ready_message in line for line in process.stderr)
        return process

    def _register_process(self, process):
        self.enter_context(process)
        self.callback(process.kill)
        return process


@pytest.fixture
def cluster(working_directory):
    with Cluster() as cluster:
        yield cluster


def test_dead_workers_row_is_retried_after_its_processes_exit(create_study, cluster):
    study = create_study(budget=6)
    workers = [cluster.start_worker(), cluster.start_worker()]
    source = f"""
if os.path.exists('pids'):
    states = subprocess.run(['cat', *(f'/proc/{{pid}}/stat' for pid in open('pids').read().split())],
        capture_output=True, text=True).stdout.splitlines()
    sys.exit(print(sum(state.split()[2] != 'Z' for state in states)))
{SPAWN_DESCENDANTS_SOURCE}
time.sleep(600)
"""
    process = cluster.start_run(study, "--workers", 1, "--", *make_python_command(source))
    ancestor_pids = [parent.pid for parent in psutil.Process(wait_for_pids(4)[0]).parents()]
    next(worker for worker in workers if worker.pid in ancestor_pids).kill()
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 0, stderr
    assert [result.outcomes["yield"] for result in study.ranking()] == [0] * 6


def test_run_reports_waiting_and_uses_late_worker(create_study, cluster):
    study = create_study(budget=4)
    process = cluster.start_run(study, "--workers", 2, "--", "echo", "{temperature}")
    assert "Waiting for a Dask worker" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    process = cluster.start_run(study, "--", "echo", "{temperature}")
    assert "Waiting for a Dask worker" in process.stderr.readline()
    cluster.start_worker()
    assert process.wait(60) == 0
    assert study.spent == 4
    assert all(result.outcomes["yield"] == result.inputs["temperature"] for result in study.ranking())


def test_worker_processes_terminate_with_run_or_scheduler(create_study, cluster):
    study = create_study(budget=1)
    cluster.start_worker()
    for signal_number in (signal.SIGINT, signal.SIGKILL, None):
        process = cluster.start_run(study, "--workers", 2, "--", *HANGING_COMMAND)
        pids = wait_for_pids(4)
        if signal_number is None:
            cluster.scheduler.kill()
        else:
            process.send_signal(signal_number)
        stderr = process.communicate(timeout=60)[1]
        wait_until(lambda pids=pids: all(map(has_exited, pids)))
        Path("pids").unlink()
    assert process.returncode == 1
    assert study.history() == []
    assert "was lost" in stderr.splitlines()[-1]


def test_unresponsive_scheduler_aborts_run(create_study, cluster, monkeypatch):
    monkeypatch.setattr("labeler.runner.scheduler.REPLY_TIMEOUT_SECONDS", 2)
    monkeypatch.setattr("labeler.runner.scheduler.CLOSE_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(LabelerError, match="was lost"):
        runner.run_trials(
            create_study(),
            runner.CommandLabeller(["true"]),
            scheduler=cluster.address,
            workers=2,
            notify=lambda message: cluster.scheduler.send_signal(signal.SIGSTOP),
        )


def test_function_with_unresolvable_annotation_runs_on_worker(create_study, cluster):
    def measure(inputs: AbsentType):  # noqa: F821
        return 7

    cluster.start_worker()
    assert create_study(budget=1).optimize(measure, scheduler=cluster.address).labelled_count == 1
