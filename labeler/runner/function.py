"""The labeller that calls a Python function on each row."""

import base64
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from labeler.errors import CannotWork, LabelerError
from labeler.runner.pickling import serialize
from labeler.runner.subprocesses import classify_abnormal_exit, run_supervised
from labeler.runner.supervisor import ProcessSpec
from labeler.runner.trials import TrialContext, TrialResult, validate_timeout

if TYPE_CHECKING:
    from labeler.study.records import Question

# Terminates a complete result. It is not in the base64 alphabet.
_RESULT_TERMINATOR = "."


@dataclass
class FunctionLabeller:
    """A `Labeller` that calls `function` with a row's inputs, in a subprocess if there is a `timeout`."""

    function: Callable[[dict[str, Any]], object]
    timeout: float | None = None
    infeasible_hint: ClassVar[str] = "raise labeler.CannotWork"

    @property
    def can_run_inline(self) -> bool:
        return self.timeout is None

    def __getstate__(self) -> bytes:
        """Return the state as pickled by `serialize`, since Dask would use plain cloudpickle."""
        return serialize((self.function, self.timeout))

    def __setstate__(self, state: bytes) -> None:
        self.function, self.timeout = pickle.loads(state)

    def validate(self, columns: list[str], *, is_local: bool) -> None:
        """Raise if `timeout` is invalid or `function` is not callable."""
        validate_timeout(self.timeout)
        if not callable(self.function):
            raise LabelerError(f"{self.function!r} is not a function; give one that takes a row's inputs.")

    def __call__(self, question: Question, context: TrialContext) -> TrialResult:
        """Call `function` on the inputs of `question`, and return the result."""
        if self.timeout is None:
            return _call_function(self.function, question.inputs)
        # A thread cannot be stopped, so a function with a timeout runs in a subprocess.
        spec = ProcessSpec(
            arguments=[sys.executable, "-c", f"import {__name__} as function; function.main()"],
            stdin=serialize((self.function, question.inputs)),
            environment={"PYTHONPATH": os.pathsep.join(sys.path)},
            timeout=self.timeout,
            has_startup_phase=True,
        )
        process_exit = run_supervised(spec, context)
        output = process_exit["stdout_line"]
        # A complete result counts even if the process then timed out while exiting.
        if output.endswith(_RESULT_TERMINATOR):
            result: TrialResult = pickle.loads(base64.b64decode(output.removesuffix(_RESULT_TERMINATOR)))
            return result
        failure = classify_abnormal_exit(process_exit, self.timeout)
        return failure or TrialResult("failed", message="it exited without returning")


def main() -> None:
    """Run the subprocess: read a pickled function and its inputs, call it, and print the encoded result."""
    # Standard output is redirected to standard error, so that the parent reads only the result.
    with os.fdopen(os.dup(1), "wb") as result_stream:
        os.dup2(2, 1)
        function, inputs = pickle.load(sys.stdin.buffer)
        # Unpickling has run the function's imports. This first output starts the timeout.
        result_stream.write(b"\n")
        result_stream.flush()
        result = _call_function(function, inputs)
        result_stream.write(base64.b64encode(serialize(result)) + _RESULT_TERMINATOR.encode())


def _call_function(function: Callable[[dict[str, Any]], object], inputs: dict[str, Any]) -> TrialResult:
    """Call `function` on a copy of `inputs`, and return its value or its exception as a result."""
    try:
        return TrialResult("finished", function(dict(inputs)))
    except CannotWork as error:
        return TrialResult("infeasible", message=str(error))
    except Exception as error:
        return TrialResult.from_exception(error)
