"""Every accepted table round-trips cell for cell through questions, worksheets, exports and commands."""

import csv
import json
import random
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

from labeler import LabelerError, Study, runner
from labeler.tables.type_inference import AmbiguousColumnError

pytestmark = pytest.mark.slow

CELL_GENERATORS = [
    lambda rng: str(rng.randint(-50, 5000)),
    lambda rng: f"{rng.uniform(0, 9):.{rng.randint(0, 4)}f}",
    lambda rng: repr(rng.random()),
    lambda rng: f"{rng.randint(1, 99)},{rng.randint(1, 99)}",
    lambda rng: f"{rng.randint(1000, 9_999_999):,}",
    lambda rng: f"{rng.randint(1, 99)}%",
    lambda rng: f"{2 ** rng.randint(1, 9)} MB",
    lambda rng: f"${rng.randint(1, 999)}.50",
    lambda rng: f"{rng.randint(1, 99)}.{rng.randint(0, 9)}s",
    lambda rng: f"({rng.choice([100, 110, 111])})",
    lambda rng: f"{rng.randint(0, 20):03}",
    lambda rng: f"{rng.randint(1, 12)}/{rng.randint(13, 28)}/{rng.randint(10, 70)}",
    lambda rng: f"1.{rng.randint(0, 12)}.{rng.randint(0, 3)}",
    lambda rng: f"{rng.randint(0, 3)}:{rng.randint(0, 59):02}",
    lambda rng: f"{rng.randint(1, 9)}e-{rng.randint(1, 9):02}",
    lambda rng: str(date(1870, 1, 1) + timedelta(rng.randint(0, 60_000))),
    lambda rng: f"{date(2026, 1, 1) + timedelta(rng.randint(0, 300)):%d/%m/%Y}",
    lambda rng: f"2026-01-{rng.randint(10, 28)}T08:30:00.{rng.randint(1, 999_999):06}",
    lambda rng: rng.choice(["True", "TRUE", "false"]),
    lambda rng: rng.choice(["1", "2.0", "n/a", "", "3"]),
    lambda rng: rng.choice(["rye", "None", "NA", "Total", "mg", "mean", "größe €", "試料"]),
    lambda rng: rng.choice(['5" tin', "a, b", "x;y", "=A1", "-x", "@home", "{c0}", "one\n  two", "$HOME"]),
]
LOG_ARGUMENTS_SOURCE = (
    "import json, sys; print(json.dumps(sys.argv[1:]), file=open('arguments.txt', 'a')); print(1)"
)


def write_random_table(seed):
    """Write table.csv with 2 to 4 random columns and 2 key columns, and return its names and rows."""
    rng = random.Random(seed)
    generators = rng.sample(CELL_GENERATORS, rng.randint(2, 4))
    rows = [
        [*(generate_cell(rng) for generate_cell in generators), f"k{index % 3}", str(index // 3)]
        for index in range(rng.randint(3, 6))
    ]
    names = [f"c{index}" for index in range(len(rows[0]))]
    with open("table.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=rng.choice(",;\t")).writerows([names, *rows])
    return names, rows


def read_displayed_cells(path, names):
    """Return the columns `names` in row order, without the apostrophe that escapes a formula."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        records = sorted(csv.DictReader(file), key=lambda record: int(record["labeler_row"]))
    return [[record[name].removeprefix("'") for name in names] for record in records]


def get_parsed_rows(study, names):
    return study.export()[names].rows()


def parse_exported_rows(export_path, names):
    """Return the parsed rows of a new study of `export_path`, or `None` if a column is ambiguous."""
    try:
        with Study.create(None, export_path, goals=["y:max"], inputs=names) as study:
            return get_parsed_rows(study, names)
    except AmbiguousColumnError:
        return None


def iter_accepted_studies(seeds):
    """Yield the reopened study, column names and rows for each seed whose random table is accepted."""
    for seed in seeds:
        names, rows = write_random_table(seed)
        try:
            study = Study.create(f"{seed}.db", "table.csv", goals=["y:max"], inputs=names, strategy="sway3")
        except LabelerError:
            continue
        study.close()
        with Study.open(study.path) as study:
            yield study, names, rows


@pytest.mark.parametrize("first_seed", range(0, 120, 30))
def test_cells_round_trip_through_ask_worksheet_and_export(working_directory, first_seed):
    study_count = 0
    for study, names, rows in iter_accepted_studies(range(first_seed, first_seed + 30)):
        study_count += 1
        questions = sorted(study.ask(len(rows)), key=lambda question: question.row)
        assert [[question.written[name] or "" for name in names] for question in questions] == rows
        for sheet_path in ("sheet.csv", "sheet.xlsx"):
            study.write_sheet(sheet_path, len(rows), overwrite=True)
            assert study.read_sheet(sheet_path).blank_count == len(rows)
        assert read_displayed_cells("sheet.csv", names) == rows
        study.export("out.csv", overwrite=True)
        assert read_displayed_cells("out.csv", names) == rows
        for export_path in ("out.csv", "out.xlsx", "out.parquet"):
            study.export(export_path, overwrite=True)
            assert study.add(export_path).added_count == 0
            assert parse_exported_rows(export_path, names) in (get_parsed_rows(study, names), None)
    assert study_count >= 20


def test_cells_round_trip_through_command_arguments(working_directory):
    study_count = 0
    for study, names, rows in iter_accepted_studies(range(12)):
        study_count += 1
        Path("arguments.txt").write_text("")
        placeholders = [f"{{{name}}}" for name in names]
        command = [sys.executable, "-S", "-c", LOG_ARGUMENTS_SOURCE, *placeholders]
        runner.run_trials(study, runner.CommandLabeller(command))
        assert sorted(map(json.loads, Path("arguments.txt").read_text().splitlines())) == sorted(rows)
    assert study_count >= 8
