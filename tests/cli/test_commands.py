"""End-to-end behavior of the commands: workflow, errors, help and imports."""

import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from labeler.cli import COMMANDS
from tests.support.reactions import compute_outcomes, label_rows, make_reactions

pytestmark = pytest.mark.slow

STUDY_PATH = "reactions.labels.db"
COMMAND_NAMES = list(COMMANDS)


@pytest.fixture
def init_result(run_labeler):
    return run_labeler("init", "reactions.csv", "--goal", "yield:max", "--budget", 5)


def test_init_ask_tell_status_workflow(run_labeler, init_result):
    assert "180 candidates" in init_result.stdout
    assert run_labeler("status", STUDY_PATH, "--json").json["best"] is None
    (question,) = run_labeler("ask", STUDY_PATH, "--json").json
    assert list(question) == ["row", "inputs"]
    assert (
        f"Saved row {question['row']}: yield = 2.5"
        in run_labeler("tell", STUDY_PATH, question["row"], "yield=2,5").stdout
    )
    status = run_labeler("status", STUDY_PATH, "--json").json
    assert status["budget"] == 5
    assert status["spent"] == 1
    assert status["labelled"] == 1
    assert status["candidates"] == 180
    assert status["best"]["inputs"] == question["inputs"]
    assert status["best"]["outcomes"] == {"yield": 2.5}
    assert status["columns"][0] == {"name": "solvent", "type": "symbol", "role": "input"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["init", "absent.csv", "--goal", "y:max"], "absent.csv"),
        (["label", "absent.labels.db"], "no study"),
        (["init", "reactions.csv", "--goal", "y:max"], "already exists"),
        (["init", "reactions.csv", "--study", "b.db"], "no goal"),
        (["init", "reactions.csv", "--study", "b.db", "--goal", "y:biggest"], "not an aim"),
        (["init", "reactions.csv", "--study", "b.db", "--goal", "y:max", "--budget", "0"], "budget"),
        (["init", "reactions.csv", "--study", "nowhere/b.db", "--goal", "y:max"], "Cannot create"),
        (["tell", STUDY_PATH, "1", "taste=1"], "no goal 'taste'"),
        (["tell", STUDY_PATH, "1", "yield=high"], "number"),
        (["tell", STUDY_PATH, "999", "yield=1"], "no row 999"),
        (["tell", STUDY_PATH, "one", "yield=1"], "one"),
        (["tell", STUDY_PATH, "1"], "No outcome"),
        (["tell", STUDY_PATH, "1", "yield=1", "--failed"], "mutually exclusive"),
        (["tell", STUDY_PATH, "1", "yield=1", "--fix"], "no label"),
        (["tell", STUDY_PATH, "--from", "reactions.csv"], "not a worksheet"),
        (["prefer", STUDY_PATH, "1", "2"], "takes values"),
        (["undo", STUDY_PATH], "no answer"),
        (["ask", STUDY_PATH, "-n", "0"], "at least 1"),
        (["ask", STUDY_PATH, "--out", "reactions.csv"], "exists"),
        (["export", STUDY_PATH, "--out", "reactions.csv"], "exists"),
        (["report", STUDY_PATH, "--out", "reactions.csv", "--force"], ".html"),
        (["set", STUDY_PATH, "--strategy", "magic"], "magic"),
        (["name", STUDY_PATH, "1", "x"], "no groups"),
        (["label", "reactions.csv", "--budget", "9"], "labeler set"),
        (["label", "reactions.csv", "--goal", "yield:min"], "yield:max"),
        (["label", STUDY_PATH, "--seed", "2"], "seed"),
        (["stauts", STUDY_PATH], "status"),
    ],
)
def test_invalid_command_prints_single_line_error_and_changes_no_file(
    run_labeler, init_result, working_directory, arguments, message
):
    contents_before = {file: file.read_bytes() for file in working_directory.iterdir()}
    command_result = run_labeler(*arguments)
    assert command_result.exit_code != 0
    assert command_result.stdout == ""
    assert command_result.stderr.count("\n") == 1
    assert message in command_result.stderr
    assert {file: file.read_bytes() for file in working_directory.iterdir()} == contents_before


def test_prompts_reject_invalid_values_accept_keywords_and_resume(run_labeler):
    stdin = "nan\nhigh\n10\n20\nundo\n21\nlater\ncannot work\n"
    first_result = run_labeler("label", "reactions.csv", "--goal", "yield:max", "--budget", 4, stdin=stdin)
    assert first_result.exit_code == 0
    assert first_result.stderr.count("\n") == 2
    assert f"labeler label {STUDY_PATH}" in first_result.stdout
    (open_question,) = run_labeler("ask", STUDY_PATH, "--json").json
    second_result = run_labeler("label", "reactions.csv", stdin="30\n40\n")
    assert f"Saved row {open_question['row']}: yield = 30" in second_result.stdout
    assert "budget of 4 labels is spent" in second_result.stdout
    active_entries = [
        entry for entry in run_labeler("history", STUDY_PATH, "--json").json if entry["status"] != "undone"
    ]
    assert [entry["outcomes"].get("yield", entry["kind"]) for entry in active_entries] == [
        10,
        "undo",
        21,
        "later",
        "infeasible",
        30,
    ]


def test_prompts_record_comparisons(run_labeler):
    command_result = run_labeler(
        "label", "reactions.csv", "--compare", stdin="left\nwhat\nr\ntie\nc\nquit\nl\n"
    )
    assert command_result.exit_code == 0
    kinds = [entry["kind"] for entry in run_labeler("history", STUDY_PATH, "--json").json]
    assert kinds == ["comparison", "comparison", "tie", "unsure"]
    (pair,) = run_labeler("ask", STUDY_PATH, "--json").json
    assert "better than" in run_labeler("prefer", STUDY_PATH, pair["other"], pair["row"]).stdout


@pytest.mark.parametrize(
    "change",
    [pl.DataFrame.reverse, lambda rows: rows[1:], lambda rows: rows.with_columns(pl.col("catalyst") + 1)],
)
def test_changed_table_is_detected_and_study_still_opens(run_labeler, init_result, change):
    run_labeler("tell", STUDY_PATH, 1, "yield=3")
    change(make_reactions()).write_csv("reactions.csv")
    for command in (["label", "reactions.csv"], ["tell", "reactions.csv", 2, "yield=1"]):
        command_result = run_labeler(*command)
        assert command_result.exit_code == 1
        assert "has changed" in command_result.stderr
    Path("reactions.csv").unlink()
    assert run_labeler("status", STUDY_PATH, "--json").json["best"]["inputs"] == make_reactions().row(
        0, named=True
    )


def test_study_resumes_after_table_is_reformatted_or_new_rows_are_added(run_labeler, init_result):
    make_reactions().write_csv("reactions.csv", separator=";", line_terminator="\r\n")
    assert run_labeler("label", "reactions.csv").exit_code == 0
    with Path("reactions.csv").open("a") as file:
        file.write("acetone;20;1\n")
    assert run_labeler("label", "reactions.csv").exit_code == 1
    assert "1 added, 180 already present" in run_labeler("add", STUDY_PATH, "reactions.csv").stdout
    assert run_labeler("label", "reactions.csv").exit_code == 0


def test_fully_labelled_table_shows_tree_or_starts_practice(run_labeler):
    make_reactions().hstack(
        pl.DataFrame([compute_outcomes(row) for row in make_reactions().to_dicts()])
    ).write_csv("done.csv")
    goals = ["--goal", "yield:max", "--goal", "cost:min"]
    command_result = run_labeler("label", "done.csv", *goals)
    assert "--practice" in command_result.stderr
    assert "▲" in command_result.stdout
    assert not Path("done.labels.db").exists()
    assert run_labeler("tree", "done.csv", *goals, "--json").json["tree"]["count"] == 180
    run_labeler("label", "done.csv", *goals, "--practice", stdin="\n\n")
    assert run_labeler("status", "done.labels.db", "--json").json["labelled"] == 2


def test_tree_and_find_output_formats(run_labeler, create_study):
    label_rows(create_study(budget=25))
    assert "▲" in run_labeler("tree", STUDY_PATH).stdout
    assert run_labeler("tree", STUDY_PATH, "--markdown").stdout.startswith("|")
    assert run_labeler("tree", STUDY_PATH, "--target", "solvent", "--json").json["target"] == "solvent"
    assert run_labeler("tree", STUDY_PATH, "--row", 1, "--json").json["moves"]
    assert (
        run_labeler("find", STUDY_PATH, "solvent=toluene", "temperature=60", "--json").json[0]["row"] == 145
    )
    assert "did you mean 'temperature'?" in run_labeler("find", STUDY_PATH, "tempreature>50").stderr
    assert "No row matches." in run_labeler("find", STUDY_PATH, "C=O").stderr


def test_demo_runs_unattended_and_creates_no_file(run_labeler, working_directory):
    command_result = run_labeler("demo")
    assert command_result.exit_code == 0
    assert "▲" in command_result.stdout
    assert "30 of 30" in command_result.stdout
    assert [file.name for file in working_directory.iterdir()] == ["reactions.csv"]


def test_escape_sequences_in_table_are_not_printed(run_labeler):
    Path("odd.csv").write_text('name [kg],x\n"\x1b[2J[/b]",1\n<b>,2\n')
    outputs = [
        run_labeler("label", "odd.csv", "--goal", "y:max", stdin="1\n2\n"),
        run_labeler("status", "odd.csv"),
    ]
    for output in outputs:
        assert "[/b]" in output.stdout
        assert "name [kg]" in output.stdout
        assert "\x1b" not in output.stdout


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_command_has_example_and_is_documented(run_labeler, name):
    assert f"labeler {name}" in run_labeler(name, "--help").stdout.split("╭")[0].partition("Example")[2]
    assert f"`labeler {name}" in (Path(__file__).parents[2] / "docs" / "commands.md").read_text()


def get_imported_modules(*arguments):
    """Run a command in a new process, and return the names of the modules that it imported."""
    program = "import sys; from labeler.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command_result = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, input=""
    )
    return set(command_result.stdout.splitlines()[-1].split())


def test_commands_do_not_import_unneeded_modules(init_result):
    assert not get_imported_modules("--help") & {"numpy", "scipy", "polars", "sqlalchemy", "textual"}
    for arguments in (["ask", STUDY_PATH], ["tell", STUDY_PATH, "1", "yield=1"], ["label", STUDY_PATH]):
        modules = get_imported_modules(*arguments)
        assert "sqlalchemy" in modules
        assert not modules & {"textual", "alembic", "sklearn", "scipy.special", "scipy.sparse"}


def test_tell_on_open_question_does_not_import_polars(init_result, run_labeler):
    (question,) = run_labeler("ask", STUDY_PATH, "--json").json
    assert "polars" not in get_imported_modules("tell", STUDY_PATH, str(question["row"]), "yield=1")
    assert run_labeler("status", STUDY_PATH, "--json").json["spent"] == 1
