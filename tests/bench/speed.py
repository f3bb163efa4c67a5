"""Times the screen, the commands and the API, against baselines from the same run.

    python -m tests.bench.speed [start|workers|1k|100k|1m|wide|text2k|text100k]... [--commands]

The screen runs as a subprocess on a pseudo-terminal, and is timed until its output shows the next question.
"""

import fcntl
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from labeler import Study
from tests.bench.reading import write_sample
from tests.support.papers import make_papers

# The numbers of rows and of columns.
SHAPES = {"1k": (1_000, 20), "100k": (100_000, 20), "1m": (1_000_000, 20), "wide": (10_000, 1_000)}
# The numbers of abstracts and of labels.
TEXT_CASES = {"text2k": (2_000, 500), "text100k": (100_000, 5_000)}
ANSWER_DELAY_SECONDS = 0.3
OUTPUT_TIMEOUT_SECONDS = 60
READ_BUFFER_SIZE = 65536
CTRL_U = "\x15"
LABELER_COMMAND = [sys.executable, "-m", "labeler"]
IMPORT_COMMAND = [sys.executable, "-c", "import numpy, scipy.linalg, polars, sqlalchemy, textual.app"]
# A child inherits its parent's peak memory, so a small intermediate process runs the command.
MEASUREMENT_SOURCE = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdin=subprocess.DEVNULL, capture_output=True)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
COMMAND_LINES = (
    "init table.csv --goal result:max --study new.db",
    "tell copy.db 7 result=1 --again",
    "ask copy.db -n 2",
    "status copy.db",
    "history copy.db",
    "find copy.db c2=beta",
    "tree copy.db",
    "add copy.db more.csv",
    "set copy.db --goal result:min",
    "export copy.db --out out.parquet --force",
    "export copy.db --out out.csv --force",
    "predict copy.db table.csv --out out.parquet --force",
    "report copy.db --out out.html --force",
    "cluster copy.db",
)


class ResourceUsage(NamedTuple):
    """The wall-clock time and the peak memory of a process."""

    seconds: float
    peak_megabytes: float


class Terminal:
    """A `labeler label` process on an 80x24 pseudo-terminal."""

    def __init__(self, study_path: str) -> None:
        """Start the process on the study at `study_path`, and start the timer."""
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.output = ""
        self.start_time = time.perf_counter()
        command = [*LABELER_COMMAND, "label", study_path]
        self.process = subprocess.Popen(
            command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True
        )
        os.close(slave)

    def send_keys(self, keys: str) -> None:
        """Clear `output`, restart the timer, and write `keys` to the terminal."""
        self.output = ""
        self.start_time = time.perf_counter()
        os.write(self.master, keys.encode())

    def has_output(self, timeout: float) -> bool:
        """Return whether output is available to read within `timeout` seconds."""
        readable, _, _ = select.select([self.master], [], [], timeout)
        return bool(readable)

    def wait_for_output(self, pattern: str) -> float:
        """Return the seconds from the start of the timer until `output` matches `pattern`."""
        while not re.search(pattern, self.output):
            assert self.has_output(OUTPUT_TIMEOUT_SECONDS), self.output
            self.output += os.read(self.master, READ_BUFFER_SIZE).decode(errors="replace")
        return time.perf_counter() - self.start_time

    def wait_for_next_question(self, previous_row: int) -> float:
        """Return the seconds from the start of the timer until a row other than `previous_row` is shown."""
        return self.wait_for_output(rf"Row (?!{previous_row}\b)\d+ ")

    def drain_output(self, idle_seconds: float = 0.15) -> None:
        """Discard output until none arrives for `idle_seconds`."""
        while self.has_output(idle_seconds):
            os.read(self.master, READ_BUFFER_SIZE)

    def read_peak_megabytes(self) -> float:
        """Return the peak resident memory of the process, from /proc (Linux)."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024

    def close(self) -> None:
        """Kill the process, and close the terminal."""
        self.process.kill()
        self.process.wait()
        os.close(self.master)


def compute_outcome(inputs: Mapping) -> float:
    """Return the outcome of a row of a table from `write_sample`."""
    return round(float(inputs["c0"] - abs(inputs["c1"] - 6) / 5 + (inputs["c2"] == "beta")), 4)


def measure_process(*command: object) -> ResourceUsage:
    """Run `command`, and return its resource usage."""
    output = subprocess.check_output([sys.executable, "-S", "-c", MEASUREMENT_SOURCE, *map(str, command)])
    return ResourceUsage(*map(float, output.split()))


def measure_call(function: Callable, *arguments: object) -> float:
    """Return the wall-clock seconds of `function(*arguments)`."""
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_screen_latencies(path: str, answer_count: int) -> tuple[list[float], list[float]]:
    """Return the seconds from Enter to the next question, and to the echo of keys typed directly after it."""
    terminal = Terminal(path)
    question_latencies = []
    echo_latencies = []
    terminal.wait_for_output(r"Row \d+")
    # With a wide row, the tree does not fit on the screen.
    terminal.wait_for_output("all labelled rows|no tree yet|more lines")
    with Study.open(path) as study:
        for _ in range(answer_count):
            (question,) = study.ask()
            terminal.send_keys("7777")
            echo_latencies.append(terminal.wait_for_output("7777"))
            terminal.send_keys(f"{CTRL_U}{compute_outcome(question.inputs)}")
            terminal.drain_output()
            terminal.send_keys("\r")
            question_latencies.append(terminal.wait_for_next_question(question.row))
    terminal.close()
    return question_latencies, echo_latencies


def measure_api_latencies(study: Study, answer_count: int) -> list[float]:
    """Return the seconds of each of `answer_count` pairs of `tell` and `ask`."""
    latencies = []
    (question,) = study.ask()
    for _ in range(answer_count):
        start_time = time.perf_counter()
        study.tell(question.row, {"result": compute_outcome(question.inputs)})
        (question,) = study.ask()
        latencies.append(time.perf_counter() - start_time)
    return latencies


def measure_screen_startup(path: str) -> tuple[float, float]:
    """Return the seconds from the start of the process to the first paint, and to the first question."""
    terminal = Terminal(path)
    paint_seconds = terminal.wait_for_output("Opening|Row")
    question_seconds = terminal.wait_for_output(r"Row \d+")
    terminal.close()
    return paint_seconds, question_seconds


def format_latencies(seconds: list[float]) -> str:
    """Return the median, 95th percentile and maximum of `seconds` as text, in milliseconds."""
    median, percentile_95, maximum = 1000 * np.percentile(seconds, [50, 95, 100])
    return f"median {median:.0f} ms, 95% {percentile_95:.0f} ms, worst {maximum:.0f} ms"


def create_study(table_path: str, study_path: str) -> None:
    """Create a study at `study_path`, replacing any existing file."""
    Path(study_path).unlink(missing_ok=True)
    Study.create(study_path, table_path, goals={"result": "max"}, budget=1000).close()


def resume_study(path: str) -> None:
    """Open the study at `path`, and ask a question."""
    with Study.open(path) as study:
        assert study.ask()


def report_table(name: str, includes_commands: bool) -> None:
    """Print the times to create, resume and label a study on a table of `SHAPES[name]`."""
    write_sample("table.csv", *SHAPES[name], 4)
    timings = [
        (measure_call(pl.read_csv, "table.csv"), measure_call(create_study, "table.csv", "api.db"))
        for _ in range(3)
    ]
    read_seconds, create_seconds = np.min(timings, axis=0)
    print(
        f"{name}: polars reads it in {read_seconds:.2f} s; "
        f"Study.create {create_seconds:.2f} s, {create_seconds / read_seconds:.1f}x"
    )
    shutil.copy("api.db", "screen.db")
    with Study.open("api.db") as study:
        print(f"  tell and ask, API:       {format_latencies(measure_api_latencies(study, 50))}")
    api_seconds = min(measure_call(resume_study, "api.db") for _ in range(3))
    screen_seconds = min(measure_screen_startup("api.db")[1] for _ in range(3))
    print(
        f"  resume to the question:  API {api_seconds:.3f} s, {api_seconds / read_seconds:.2f}x; "
        f"screen {screen_seconds:.2f} s, {screen_seconds / read_seconds:.1f}x"
    )
    if includes_commands:
        report_commands()
    report_screen("screen.db")


def report_screen(path: str) -> None:
    """Print the screen's latencies on the new study at `path`, and again once it has 500 labels."""
    question_latencies, echo_latencies = measure_screen_latencies(path, 50)
    print(f"  Enter to next question:  {format_latencies(question_latencies)}")
    print(f"  echo of a key:           {format_latencies(echo_latencies)}")
    with Study.open(path) as study:
        print(f"  API, labels 400 to 500:  {format_latencies(measure_api_latencies(study, 450)[-100:])}")
    question_latencies, echo_latencies = measure_screen_latencies(path, 20)
    print(
        f"  screen with 500 labels:  {format_latencies(question_latencies)}; "
        f"echo {format_latencies(echo_latencies)}",
        flush=True,
    )


def report_screening(name: str) -> None:
    """Print the screen's latency and peak memory on the abstracts of `TEXT_CASES[name]`."""
    row_count, label_count = TEXT_CASES[name]
    table, is_relevant = make_papers(row_count, row_count // 20, abstract_length=130)
    latencies = []
    with Study.create("text.db", table, goals={"relevant": "find"}, budget=label_count + 200) as study:
        while study.spent < label_count:
            for question in study.ask(label_count // 20):
                study.tell(question.row, {"relevant": "yes" if is_relevant[question.row - 1] else "no"})
        terminal = Terminal("text.db")
        terminal.wait_for_output(r"Row \d+")
        terminal.drain_output(2)
        for _ in range(100):
            (question,) = study.ask()
            # The delay is fixed, so the key can arrive while the panels are still refreshing.
            time.sleep(ANSWER_DELAY_SECONDS)
            terminal.drain_output(0)
            terminal.send_keys("y" if is_relevant[question.row - 1] else "n")
            latencies.append(terminal.wait_for_next_question(question.row))
    peak_megabytes = terminal.read_peak_megabytes()
    terminal.close()
    print(
        f"{row_count:,} abstracts, {label_count:,} labels: "
        f"key to next question {format_latencies(latencies)}; {peak_megabytes:,.0f} MB"
    )


def report_commands() -> None:
    """Print the time and peak memory of each of `COMMAND_LINES`, on a new copy of api.db."""
    pl.read_csv("table.csv", n_rows=100).with_columns(pl.col("c1") + 10).write_csv("more.csv")
    read_command = (sys.executable, "-c", "import polars; polars.read_csv('table.csv')")
    read_seconds = min(measure_process(*read_command).seconds for _ in range(5))
    print(f"  a process that only reads the table with polars: {read_seconds:.2f} s")
    for command_line in COMMAND_LINES:
        shutil.copy("api.db", "copy.db")
        Path("new.db").unlink(missing_ok=True)
        usage = measure_process(*LABELER_COMMAND, *command_line.split())
        print(f"  {command_line:54} {usage.seconds:6.2f} s {usage.peak_megabytes:6,.0f} MB", flush=True)


def report_startup() -> None:
    """Print the median startup time of commands and of the screen, relative to importing the libraries."""
    write_sample("table.csv", *SHAPES["1k"], 4)
    create_study("table.csv", "small.db")
    with Study.open("small.db") as study:
        measure_api_latencies(study, 20)
    runs = []
    for index in range(9):
        ask_seconds = measure_process(*LABELER_COMMAND, "ask", "small.db", "--by", f"person{index}").seconds
        tell_seconds = measure_process(*LABELER_COMMAND, "tell", "small.db", 7, "result=1", "--again").seconds
        import_seconds = measure_process(*IMPORT_COMMAND).seconds
        help_seconds = measure_process(*LABELER_COMMAND, "--help").seconds
        runs.append(
            [import_seconds, help_seconds, ask_seconds, tell_seconds, *measure_screen_startup("small.db")]
        )
    names = "imports", "--help", "ask", "tell", "first paint", "first question"
    median_seconds = np.median(runs, axis=0)
    for name, seconds in zip(names, median_seconds, strict=True):
        print(f"{name:15} {seconds:.2f} s {seconds / median_seconds[0]:.2f}x")


def measure_workers(worker_count: int) -> float:
    """Return the seconds that `labeler run` takes for 48 trials of 1 second with `worker_count` workers."""
    path = f"{worker_count}.db"
    Study.create(path, "table.csv", goals={"result": "max"}, budget=48).close()
    trial_command = ["sh", "-c", "sleep 1; echo $0", "{c0}"]
    return measure_process(
        *LABELER_COMMAND, "run", path, "--workers", worker_count, "--", *trial_command
    ).seconds


def report_workers() -> None:
    """Print the speedup of `labeler run` with 8 workers."""
    write_sample("table.csv", *SHAPES["1k"], 4)
    serial_seconds = measure_workers(1)
    parallel_seconds = measure_workers(8)
    print(
        f"48 runs of 1 s: 1 worker {serial_seconds:.1f} s, 8 workers {parallel_seconds:.1f} s, "
        f"{serial_seconds / parallel_seconds:.1f}x"
    )


PARTS = {"start": report_startup, "workers": report_workers}


def main() -> None:
    """Run the parts that the command line names, or all of them, each in a temporary directory."""
    names = [argument for argument in sys.argv[1:] if argument != "--commands"]
    for name in names or [*PARTS, *SHAPES, *TEXT_CASES]:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            if name in SHAPES:
                report_table(name, "--commands" in sys.argv)
            elif name in TEXT_CASES:
                report_screening(name)
            else:
                PARTS[name]()


if __name__ == "__main__":
    main()
