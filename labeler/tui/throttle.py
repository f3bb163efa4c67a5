"""Rate limiting for panel refreshes, so that the study thread is idle when an answer arrives."""

from collections import deque
from collections.abc import Callable
from time import monotonic, thread_time

# The shortest time in which a person is expected to read and answer a question.
REACTION_SECONDS = 0.25
# A task that does not fit into the reaction time waits this multiple of its duration between runs.
COOLDOWN_RATIO = 50
# How many of the latest response times are remembered.
RESPONSE_HISTORY_LENGTH = 10


class RefreshThrottle:
    """Times named refresh tasks and the user's responses, and computes how long each task must wait."""

    def __init__(self) -> None:
        self._question_time = monotonic()
        self._response_durations: deque[float] = deque(maxlen=RESPONSE_HISTORY_LENGTH)
        self._last_runs: dict[str, tuple[float, float]] = {}
        """The CPU seconds and the end time of each task's latest run, by task name."""

    def record_question_shown(self) -> None:
        """Start timing the user's response."""
        self._question_time = monotonic()

    def record_answer(self) -> None:
        """Record how long the user took to answer the current question."""
        self._response_durations.append(monotonic() - self._question_time)

    def compute_delay(self, task_name: str) -> float:
        """Return the seconds to wait before running the task `task_name`.

        The delay is 0 if the task will end before the fastest answer could arrive. Otherwise it is the
        remainder of the task's cooldown.
        """
        duration, end_time = self._last_runs.get(task_name, (0.0, 0.0))
        earliest_answer_time = self._question_time + min([REACTION_SECONDS, *self._response_durations])
        if monotonic() + duration < earliest_answer_time:
            return 0.0
        return max(end_time + COOLDOWN_RATIO * duration - monotonic(), 0.0)

    def run_timed[ResultT](self, task_name: str, task: Callable[[], ResultT]) -> ResultT:
        """Return the result of `task`, and record its CPU time under `task_name`."""
        start_cpu_time = thread_time()
        result = task()
        # The first run is dominated by imports, so it is not counted.
        duration = thread_time() - start_cpu_time if task_name in self._last_runs else 0.0
        self._last_runs[task_name] = (duration, monotonic())
        return result
