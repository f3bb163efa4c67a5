"""Record labeler's observable behavior, one deterministic text file per scenario.

    PYTHONPATH=CHECKOUT python tests/bench/record_behavior.py OUTPUT_DIRECTORY [SCENARIO_PREFIX...]

Compare two recordings with `diff -r`. The scenarios use only the documented Python API, the command line
and sqlite3. The exit code is 1 if a scenario raised an exception or a command had an unexpected exit code.
"""

import argparse
import gc
import os
import shutil
import sys
import tempfile
import time
import traceback
from contextlib import chdir
from functools import partial
from pathlib import Path

import behavior_large
import behavior_studies
import behavior_workflows
import polars as pl
from behavior_recorder import FAILURE_MARKER, STUDY_PATH, Recorder

import labeler

STORED_DIRECTORY = Path(__file__).resolve().parents[1] / "storage" / "stored"
ENVIRONMENT = {"COLUMNS": "100", "LINES": "40", "LOGNAME": "tester", "NO_COLOR": "1", "TZ": "UTC"}
# Less frequent garbage collection saves CPU time.
GC_THRESHOLD = 100_000
COMMANDS = (
    "demo examples peek label init ask tell prefer skip undo void note release add set copy status history "
    "find review agreement export predict report tree effects run cluster name simulate"
)


def create_tables(directory):
    """Write the input tables, which derive from `labeler examples`, to directory."""
    with chdir(directory.parent):
        Recorder().run_command(f"examples {directory.name}")
    cakes = pl.read_csv(directory / "cakes.csv")
    cakes.head(80).write_csv(directory / "cakes.csv")
    outcomes = pl.DataFrame(map(behavior_studies.compute_outcomes, cakes.iter_rows(named=True)))
    measured = cakes.with_columns(outcomes["taste"], outcomes["cost"])
    measured.slice(50, 60).write_csv(directory / "measured.csv")
    prior_taste = pl.when(pl.int_range(pl.len()) < 6).then("taste")
    measured.head(60).with_columns(prior_taste).write_csv(directory / "priced.csv")
    papers = pl.read_csv(directory / "papers.csv")
    papers.head(100).write_csv(directory / "papers.csv")
    papers.head(50).drop("relevant").write_csv(directory / "abstracts.csv")
    leaves = pl.read_csv(directory / "leaves.csv")
    leaves.head(80).write_csv(directory / "leaves.csv")
    (directory / "guide.txt").write_text("Taste twice.\n")
    (directory / "european.csv").write_text(
        "id;dose;share;day;size\na1;1,5;85%;13/02/2026;4 MB\na2;2,25;9%;01/03/2026;8 MB\na3;;40%;;16 MB\n"
    )


def record_help(recorder):
    """Record the help of every command, and usage errors."""
    recorder.run_command("--help")
    for command in COMMANDS.split():
        recorder.run_command(f"{command} --help")
    recorder.run_script("!stauts\n!status\n!status missing.labels.db\n!ask @ --unknown")


def record_stored_study(recorder, source):
    """Record a copy of the study file source, which an earlier release wrote."""
    shutil.copyfile(source, STUDY_PATH)
    recorder.run_script("""
        status @
        status @ --json
        history @
        history @ --json
        ask @ --json
    """)


def build_scenarios():
    """Return all scenarios by name."""
    scenarios = {"help": record_help}
    for source in sorted(STORED_DIRECTORY.glob("*.db")):
        scenarios[f"stored_{source.stem}"] = partial(record_stored_study, source=source)
    for module in (behavior_workflows, behavior_studies, behavior_large):
        scenarios |= module.build_scenarios()
    return scenarios


def record_scenario(scenario, working_directory):
    """Run scenario, and return its transcript followed by the content of every study that it left."""
    recorder = Recorder()
    with chdir(working_directory):
        try:
            scenario(recorder)
            for path in sorted(Path().glob("*.db")):
                recorder.record_database(path)
        except Exception, SystemExit:
            recorder.write_text(f"{FAILURE_MARKER}\n{traceback.format_exc()}")
    return recorder.get_transcript(working_directory)


def main():
    """Record the selected scenarios, and return the exit code."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("prefixes", nargs="*", metavar="scenario_prefix")
    arguments = parser.parse_args()
    prefixes = tuple(arguments.prefixes or [""])
    scenarios = {name: scenario for name, scenario in build_scenarios().items() if name.startswith(prefixes)}
    if not scenarios:
        parser.error(f"no scenario name starts with any of {prefixes}")
    os.environ.update(ENVIRONMENT)
    time.tzset()
    gc.set_threshold(GC_THRESHOLD)
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    print(f"Recording {Path(labeler.__file__).parent}")
    failure_count = 0
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory).resolve()
        create_tables(root / "tables")
        for name, scenario in scenarios.items():
            start_time = time.process_time()
            working_directory = shutil.copytree(root / "tables", root / name)
            transcript = record_scenario(scenario, working_directory)
            (arguments.output_directory / f"{name}.txt").write_text(transcript, encoding="utf-8")
            has_failed = FAILURE_MARKER in transcript
            failure_count += has_failed
            print(f"{name}: {time.process_time() - start_time:.1f} s{' FAILED' * has_failed}", flush=True)
    print(f"{len(scenarios)} scenarios, {failure_count} failed, {time.process_time():.0f} s of CPU")
    return 1 if failure_count else 0


if __name__ == "__main__":
    sys.exit(main())
