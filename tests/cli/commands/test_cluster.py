"""The `labeler cluster` command."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from labeler import Study
from labeler.cli import main

FRUIT_CSV = "fruit,weight,bumpiness\nA,150,2\nB,170,3\nC,140,1\nD,180,7\nE,165,8\nF,190,9\n"


@pytest.fixture
def run_cluster(tmp_path, monkeypatch, capsys):
    """Return a function that runs `labeler cluster` and returns stdout, or stderr after a failure."""
    monkeypatch.chdir(tmp_path)
    Path("fruit.csv").write_text(FRUIT_CSV)

    def run_command(arguments, stdin="", expected_exit_code=0):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        assert main(["cluster", *arguments.split()]) == expected_exit_code
        captured = capsys.readouterr()
        return captured.err if expected_exit_code else captured.out

    return run_command


@pytest.mark.slow
@pytest.mark.parametrize("method", ["poles", "kmeans", "cure", "stream"])
@pytest.mark.parametrize("source", ["fruit.csv", "-"])
def test_output_table_can_start_study(run_cluster, method, source):
    clustering = json.loads(
        run_cluster(f"{source} --method {method} -k 2 --json --out groups.csv", FRUIT_CSV)
    )
    assert [group["size"] for group in clustering["groups"]] == [3, 3]
    assert pl.read_csv("groups.csv")["labeler_group"].to_list() in ([1, 1, 1, 2, 2, 2], [2, 2, 2, 1, 1, 1])
    with Study.create(None, "groups.csv", goals={"taste": "max"}) as study:
        assert list(study.ask()[0].inputs) == ["fruit", "weight", "bumpiness"]


def test_initial_centres_determine_group_numbers_of_new_rows(run_cluster):
    Path("centres.csv").write_text("bumpiness,weight\n9,190\n1,140\n")
    Path("new.csv").write_text("weight,bumpiness\n145,1\n200,9\n")
    output = run_cluster("fruit.csv --method kmeans --centres centres.csv --place new.csv")
    assert output.endswith("New row 1 joins group 2.\nNew row 2 joins group 1.\n")


@pytest.mark.slow
def test_k_range_reports_highest_silhouette_score(run_cluster):
    assert "highest for -k 2" in run_cluster("fruit.csv --method kmeans -k 2..4")
    assert [score["k"] for score in json.loads(run_cluster("- -k 2..4 --json", FRUIT_CSV))["range"]] == [
        2,
        3,
        4,
    ]


@pytest.mark.slow
def test_stream_reports_at_interval(run_cluster):
    lines = run_cluster("- -k 3 --every 2 --json", FRUIT_CSV + "G,100,1\n").splitlines()
    assert [json.loads(line)["seen"] for line in lines] == [4, 6, 7]
    assert len(run_cluster("- -k 2 --every 3 --json", FRUIT_CSV).splitlines()) == 2


@pytest.mark.slow
def test_study_stores_groups_and_names(run_cluster):
    with Study.create("fruit.labels.db", "fruit.csv", goals={"taste": "max"}) as study:
        study.tell(1, {"taste": 3})
    assert "1 label, mean score 0.50" in run_cluster("fruit.labels.db --method kmeans -k 2")
    with Study.open("fruit.labels.db") as study:
        study.name_group(1, "[b]crisp")
    run_cluster("fruit.labels.db -k 2..3")
    assert "Group 1 ([b]crisp): 3 rows" in run_cluster("fruit.labels.db")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fruit.csv -k 7", "6 distinct rows"),
        ("fruit.csv -k many", "range such as 2..8"),
        ("fruit.csv -k 5..2", "smaller number first"),
        ("fruit.csv -k 2..3 --out x.csv", "give one k"),
        ("fruit.csv --out fruit.csv", "already exists"),
        ("fruit.csv --out fruit.csv --force", "the table itself"),
        ("fruit.csv --window 5", "--method stream"),
        ("missing.csv --method stream", "missing.csv"),
        ("-", "empty"),
        ("- --method cure", "empty"),
    ],
)
def test_invalid_arguments_print_single_line_error(run_cluster, arguments, message):
    output = run_cluster(arguments, expected_exit_code=1)
    assert message in output
    assert output.count("\n") == 1
    assert Path("fruit.csv").read_text() == FRUIT_CSV


@pytest.mark.slow
def test_sigint_ends_idle_stream_and_writes_rows(tmp_path):
    program = "import sys; from labeler.cli import main; sys.exit(main())"
    arguments = ["cluster", "-", "-k", "2", "--every", "6", "--json", "--out", tmp_path / "rows.csv"]
    popen_options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, *arguments], **popen_options) as process:
        print(FRUIT_CSV, end="", file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["seen"] == 6
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert pl.read_csv(tmp_path / "rows.csv").height == 6


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["kind:class", "kind:class=apple,orange:find=orange"])
def test_class_study_groups_show_class_counts(run_cluster, goal):
    with Study.create("fruit.labels.db", "fruit.csv", goals=[goal]) as study:
        for row, class_name in {1: "orange", 2: "apple", 3: "apple", 6: "orange"}.items():
            study.tell(row, {"kind": class_name})
    output = run_cluster("fruit.labels.db --method kmeans -k 2")
    assert "3 labels\n" in output
    assert "classes  apple 2, orange 1\n" in output
    assert "classes  orange 1\n" in output
    assert "score" not in output


@pytest.mark.slow
@pytest.mark.parametrize("method", ["poles", "stream"])
def test_parser_notes_are_printed(run_labeler, method):
    Path("fruit.csv").write_text("Fruit trials\n" + FRUIT_CSV)
    assert "Took line 2 as the header" in run_labeler("cluster", "fruit.csv", "--method", method).stderr
