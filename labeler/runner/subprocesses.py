"""Running a program under a supervisor process, and classifying its exit."""

import json
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryFile

from labeler.redaction import redact_diagnostic
from labeler.runner import supervisor
from labeler.runner.supervisor import ProcessExit, ProcessSpec
from labeler.runner.trials import TrialContext, TrialResult
from labeler.utils.formatting import format_exact, truncate_middle

# Redacting a megabyte can take many seconds. The text that is displayed lies far from this truncation.
MAX_REDACTED_LENGTH = 20_000


def run_supervised(spec: ProcessSpec, context: TrialContext) -> ProcessExit:
    """Run the program of `spec` and return its exit. No process that it started is left running."""
    if context.is_remote:
        # Dask reassigns a dead worker's row at once, so its program gets no grace period.
        spec["grace_seconds"] = 0
        _kill_trial_processes(context)
    with TemporaryFile() as output_file:
        with subprocess.Popen(
            [sys.executable, "-P", supervisor.__file__],
            stdin=subprocess.PIPE,
            stdout=output_file,
            stderr=output_file,
            env=os.environ | {supervisor.TRIAL_TAG_VARIABLE: context.process_tag},
            **supervisor.get_new_session_options(),
        ) as process:
            _wait_for_supervisor(process, spec, context)
        if process.returncode:
            _kill_trial_processes(context)
            return supervisor.create_error_exit(
                f"its supervisor was lost {supervisor.read_last_line(output_file)}".strip()
            )
        output_file.seek(0)
        process_exit: ProcessExit = json.loads(output_file.readlines()[-1])
    if process_exit["cause"] == "stopped" and not context.is_stopped():
        return supervisor.create_error_exit("something else told it to end")
    return process_exit


def classify_abnormal_exit(process_exit: ProcessExit, timeout: float | None) -> TrialResult | None:
    """Return the result for an abnormal `process_exit`, or None if the program exited with code 0."""
    if process_exit["cause"] == "stopped":
        return TrialResult("stopped")
    if process_exit["cause"] == "timeout":
        return TrialResult("timeout", message=f"timed out after {format_exact(timeout or 0)} s")
    if process_exit["cause"] == "error":
        return TrialResult("failed", message=process_exit["stderr_line"])
    if code := process_exit["code"]:
        status = f"exit code {code}" if code > 0 else f"killed by signal {-code}"
        line = process_exit["stderr_line"] or process_exit["stdout_line"]
        detail = truncate_middle(redact_diagnostic(truncate_middle(line, MAX_REDACTED_LENGTH)), 300)
        return TrialResult("failed", message=f"{status}: {detail}" if detail else status)
    return None


def _wait_for_supervisor(process: subprocess.Popen[bytes], spec: ProcessSpec, context: TrialContext) -> None:
    """Send `spec` to the supervisor `process`, and wait until it exits or the trial is stopped.

    Closing its standard input is the request to stop.
    """
    assert process.stdin
    # If the supervisor is already dead, the caller detects that from its exit code.
    with suppress(OSError), process.stdin as control_pipe:
        pickle.dump(spec, control_pipe)
        control_pipe.flush()
        while process.poll() is None and not context.is_stopped():
            with suppress(subprocess.TimeoutExpired):
                process.wait(supervisor.POLL_INTERVAL_SECONDS)


def _kill_trial_processes(context: TrialContext) -> None:
    """Kill every process that inherited the tag of `context`, with no grace period."""
    supervisor.terminate_processes(
        lambda: supervisor.find_tagged_processes(context.process_tag), grace_seconds=0
    )
