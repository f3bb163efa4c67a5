"""Running a function or a command on a study's rows: outcomes, failures, timeouts and interrupts."""

import os
import signal
import threading
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from labeler import CannotWork, LabelerError
from labeler.core.strategies import BUILT_IN_STRATEGIES
from tests.support.processes import has_exited, make_python_command, start_labeler_process, wait_until
from tests.support.reactions import compute_outcomes, compute_yield, make_reactions

TWO_GOALS = ["yield:max", "cost:min"]


@pytest.mark.slow
@pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
def test_concurrent_workers_spend_exact_budget(create_study, strategy):
    study = create_study(goals=TWO_GOALS, budget=9, strategy=strategy)
    summary = study.optimize(compute_outcomes, workers=3)
    assert summary.labelled_count == 9
    assert study.spent == 9
    assert len(study.ranking()) == 9
    assert all(row_result.outcomes == compute_outcomes(row_result.inputs) for row_result in study.ranking())


def test_workers_are_concurrent_and_single_worker_uses_calling_thread(create_study):
    barrier = threading.Barrier(4, timeout=60)
    assert create_study(budget=4).optimize(lambda inputs: barrier.wait(), workers=4).labelled_count == 4
    thread_ids = set()

    def record_thread(inputs):
        thread_ids.add(threading.get_ident())
        return 1

    create_study(path=None, budget=2).optimize(record_thread)
    assert thread_ids == {threading.get_ident()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "result", [(3, 4), np.array([3.0, 4.0]), {"Cost": 4, "yield": 3, "other": "x"}, "3, 4", "3,4"]
)
def test_outcomes_are_parsed_by_name_or_goal_order(create_study, result):
    study = create_study(goals=TWO_GOALS, budget=1)
    study.optimize(lambda inputs: result)
    assert study.best().outcomes == {"yield": 3, "cost": 4}


@pytest.mark.slow
def test_infeasible_rows_spend_budget_and_failures_do_not(create_study):
    def measure(inputs):
        if inputs["solvent"] == "water":
            raise OSError("the pump jammed")
        if inputs["solvent"] == "ethanol":
            raise CannotWork("it boils")
        return compute_yield(inputs)

    study = create_study(make_reactions().gather_every(30))
    summary = study.optimize(measure)
    assert summary.labelled_count == 2
    assert summary.infeasible_count == 2
    assert study.spent == 4
    assert study.status().open == []
    assert "OSError: the pump jammed" in [entry.diagnostic for entry in study.history()]


@pytest.mark.slow
def test_consecutive_failures_abort_run(create_study):
    study = create_study()
    with pytest.raises(LabelerError, match=r"5 failures in a row.*ZeroDivisionError"):
        study.optimize(lambda inputs: 1 / 0)
    assert study.spent == 0


@pytest.mark.slow
def test_function_with_timeout_is_terminated_or_returns_outcome(create_study):
    study = create_study(budget=1)
    with pytest.raises(LabelerError, match=r"1 row outlasted 0\.2 s"):
        study.optimize(lambda inputs: time.sleep(600), timeout=0.2)

    def print_and_measure(inputs):
        print("noise", end="")
        return 7

    study.optimize(print_and_measure, timeout=120)
    assert study.best().outcomes == {"yield": 7}


@pytest.mark.slow
def test_timeout_is_not_error_once_study_has_class_label(create_study):
    study = create_study(goals=["kind:class=oak,ash"], budget=2)
    study.tell(1, {"kind": "oak"})
    assert study.optimize(lambda inputs: time.sleep(600), timeout=0.2).labelled_count == 0


@pytest.mark.slow
def test_command_receives_raw_cells_without_shell_expansion(create_study, run_labeler):
    Path("special.csv").write_text("block size,name\n64,$(touch hacked); a b\n0.50,{block size}\n")
    study = create_study("special.csv")
    source = """
print(sys.argv[1:], file=open('arguments', 'a'))
print('a line of its log')
print(json.load(sys.stdin)['block size'])
"""
    result = run_labeler(
        "run", study.path, "--", *make_python_command(source), "--size={block size}", "{name}"
    )
    assert result.exit_code == 0
    assert sorted(Path("arguments").read_text().splitlines()) == [
        "['--size=0.50', '{block size}']",
        "['--size=64', '$(touch hacked); a b']",
    ]
    assert [row_result.outcomes["yield"] for row_result in study.ranking()] == [64, 0.5]
    assert not Path("hacked").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        (["no-such-program"], "no program"),
        (["echo", "{temprature}"], "{temperature}"),
        (make_python_command("sys.exit('out of reagent')"), "exit code 1: out of reagent"),
        (make_python_command("print(json.dumps({'yield': 1}, indent=1))"), "not a whole JSON object"),
        (make_python_command("print('mass=1')"), "no yield"),
        (make_python_command("pass"), "printed nothing"),
        (make_python_command("print(json.dumps({'mass': 1}))"), "no yield"),
        (["echo", "100%"], "progress meter"),
        (["printf", r"5\r 50 %%\r"], "progress meter"),
        (["echo", "yield=1 yield=2"], "twice"),
        (["echo", "yield=1 infeasible=maybe"], "not true or false"),
        (["sh", "-c", "kill $PPID; sleep 600"], "told it to end"),
        ([], "after --"),
    ],
)
def test_invalid_command_spends_no_budget(create_study, run_labeler, command, expected_message):
    study = create_study()
    result = run_labeler("run", study.path, "--", *command)
    assert result.exit_code == 1
    assert study.spent == 0
    assert expected_message in result.stderr.splitlines()[-1]


@pytest.mark.slow
def test_timeout_marks_row_infeasible(create_study, run_labeler):
    study = create_study(budget=2)
    study.tell(1, {"yield": 5})
    assert run_labeler("run", study.path, "--timeout", 0.2, "--", "sleep", 600).exit_code == 0
    assert study.history()[-1].kind == "infeasible"
    assert study.history()[-1].note == "timed out after 0.2 s"


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_preserves_results_and_terminates_children(create_study, run_labeler, signal_number):
    study = create_study(budget=6)
    fast_row = study.ask(2)[0].row
    source = f"""
if os.environ['LABELER_ROW'] != '{fast_row}':
    grandchild = subprocess.Popen(['sleep', '600'])
    print(os.getpid(), grandchild.pid, file=open('pids', 'a'), flush=True)
    grandchild.wait()
print(5)
"""
    with start_labeler_process(
        "run", study.path, "--workers", 2, "--", *make_python_command(source)
    ) as process:
        wait_until(lambda: Path("pids").exists() and len(Path("pids").read_text().split()) == 4)
        process.send_signal(signal_number)
        assert "Stopped at 1 of 6" in process.communicate(timeout=120)[1]
    wait_until(lambda: all(has_exited(int(pid)) for pid in Path("pids").read_text().split()))
    open_rows = {question.row for question in study.status().open}
    assert process.returncode == 130
    assert study.spent == 1
    assert len(open_rows) == 2
    assert run_labeler("run", study.path, "--", "echo", 1).exit_code == 0
    assert open_rows < {row_result.row for row_result in study.ranking()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    ["yield=3 infeasible=true", "Infeasible=True", "infeasible=1", '{"yield": 3, "infeasible": "true"}'],
)
def test_infeasible_command_output_records_no_label(create_study, run_labeler, line):
    study = create_study(budget=1)
    assert run_labeler("run", study.path, "--", "echo", line).exit_code == 0
    assert [entry.kind for entry in study.history()] == ["infeasible"]
    assert study.best() is None


def test_function_can_return_infeasible_flag(create_study):
    summary = create_study(budget=1).optimize(lambda inputs: {"yield": 3, "infeasible": np.True_})
    assert summary.infeasible_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("line", ["yield=85%", "yield=85 infeasible=false"])
def test_named_outcome_is_recorded_as_label(create_study, run_labeler, line):
    study = create_study(budget=1)
    run_labeler("run", study.path, "--", "echo", line)
    assert study.best().outcomes == {"yield": 85}


@pytest.mark.slow
@pytest.mark.parametrize(
    "argument", ["{Catalyst}", "echo {CATALYST}; true", "a={solvent},{Row}", "{catalist}.txt"]
)
def test_misspelled_placeholder_is_rejected_before_first_trial(create_study, run_labeler, argument):
    study = create_study()
    result = run_labeler("run", study.path, "--", "sh", "-c", argument)
    assert result.exit_code == 1
    assert "is no input" in result.stderr
    assert study.history() == []
    assert study.status().open == []


@pytest.mark.slow
def test_shell_braces_are_not_substituted(create_study, run_labeler):
    study = create_study(budget=1)
    script = "catalyst=7; Solvent=0; echo ${catalyst}${Solvent} | awk '{print}'"
    assert run_labeler("run", study.path, "--", "sh", "-c", script).exit_code == 0
    assert study.best().outcomes == {"yield": 70}


@pytest.mark.slow
def test_repeated_timeouts_abort_run_and_longer_timeout_retries_rows(create_study, run_labeler):
    study = create_study(budget=8)
    result = run_labeler("run", study.path, "--timeout", 0.05, "--", "sleep", 600)
    assert result.exit_code == 1
    assert study.spent == 5
    assert "longer --timeout" in result.stderr
    timed_out_rows = set(study.status().infeasible)
    assert run_labeler("run", study.path, "--timeout", 60, "--", "echo", "{row}").exit_code == 0
    labelled_rows = {row_result.row for row_result in study.ranking() if row_result.outcomes}
    assert len(labelled_rows) == 8
    assert timed_out_rows < labelled_rows
    assert study.status().infeasible == []


@pytest.mark.slow
def test_timeout_excludes_interpreter_startup_and_exit(create_study, monkeypatch):
    Path("slow_import.py").write_text("""
import atexit, os, time
if "LABELER_TRIAL" in os.environ:
    time.sleep(1.5)
    atexit.register(time.sleep, 600)
def measure(inputs):
    return 7
""")
    monkeypatch.syspath_prepend(Path.cwd())
    summary = create_study(budget=1).optimize(import_module("slow_import").measure, timeout=1)
    assert summary.labelled_count == 1


@pytest.mark.slow
def test_failure_diagnostic_appears_only_in_history(create_study, run_labeler):
    study = create_study(budget=12)
    failing_row = study.ask()[0].row
    source = f"sys.exit('no login for hunter2') if sys.argv[1] == '{failing_row}' else print(sys.argv[1])"
    assert run_labeler("run", study.path, "--", *make_python_command(source), "{row}").exit_code == 0
    study.tell(failing_row, {"yield": 1000})
    assert run_labeler("export", study.path, "--out", "all.csv").exit_code == 0
    assert run_labeler("report", study.path, "--out", "all.html").exit_code == 0
    exported_text = (
        Path("all.csv").read_text() + Path("all.html").read_text() + str(study.result(failing_row))
    )
    assert "hunter2" not in exported_text
    assert "hunter2" in run_labeler("history", study.path, "--json").stdout


@pytest.mark.slow
def test_results_are_saved_when_output_pipe_is_closed(create_study):
    study = create_study(budget=8)
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = ["sh", "-c", "echo {row} >> started_rows; echo 1"]
    with start_labeler_process(
        "run", study.path, "--workers", 4, "--", *command, stdout=write_descriptor, stderr=write_descriptor
    ):
        os.close(write_descriptor)
    assert study.spent == 8
    assert len(Path("started_rows").read_text().split()) == 8


@pytest.mark.slow
def test_interrupt_waits_for_running_functions_and_logs_notice(create_study, monkeypatch, caplog):
    monkeypatch.setattr("labeler.runner.loop.STOP_TIMEOUT_SECONDS", 0.05)
    barrier = threading.Barrier(4, lambda: os.kill(os.getpid(), signal.SIGINT), timeout=60)

    def measure(inputs):
        barrier.wait()
        wait_until(lambda: "cannot be stopped" in caplog.text)
        return 1

    study = create_study()
    with pytest.raises(KeyboardInterrupt):
        study.optimize(measure, workers=4)
    assert study.spent == 4
    assert study.status().open == []


@pytest.mark.slow
def test_second_interrupt_stops_waiting_and_retains_claims(create_study, monkeypatch, caplog):
    monkeypatch.setattr("labeler.runner.loop.STOP_TIMEOUT_SECONDS", 0.05)
    study = create_study(budget=1)
    release_event = threading.Event()

    def measure(inputs):
        os.kill(os.getpid(), signal.SIGINT)
        wait_until(lambda: "cannot be stopped" in caplog.text)
        os.kill(os.getpid(), signal.SIGINT)
        release_event.wait(60)

    with pytest.raises(KeyboardInterrupt):
        study.optimize(measure, workers=2)
    assert study.optimize(compute_yield).labelled_count == 0
    release_event.set()
    wait_until(lambda: study.optimize(compute_yield).labelled_count == 1)


@pytest.mark.slow
def test_long_wait_logs_notice(create_study, monkeypatch, caplog):
    monkeypatch.setattr("labeler.runner.loop.FIRST_WAIT_NOTICE_SECONDS", 0.1)
    study = create_study(budget=1)

    def measure_after_notice(inputs):
        wait_until(lambda: caplog.text)
        return 1

    study.optimize(measure_after_notice, workers=2)
    assert f"still waiting for row {study.best().row}." in caplog.text
