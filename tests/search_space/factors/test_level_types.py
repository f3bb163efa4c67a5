"""Programs receive each level with the type and value of its definition."""

import json
import sys

import numpy as np
import polars as pl
import pytest

from labeler import Factors, LabelerError, Study

LEVEL_LISTS = [
    ["sqrt", 0.1, 1.0],
    [None, 5, 10],
    [None, "None", "none"],
    [1, 0.5],
    [1, 1.0, "1", True, "True"],
    ["5", 6, 7.0],
    ["007", 7],
    [True, False, "auto"],
    [0.1 + 0.2, 1 / 3, 1e-7],
    [2**60, 2**60 + 1],
    [" padded", "int(3)", "1e3", 1e3],
    ["90-120"],
    ["a;b", "[c", 1],
]


def list_reprs(values):
    return sorted(map(repr, values))


@pytest.mark.slow
@pytest.mark.parametrize("levels", LEVEL_LISTS, ids=repr)
@pytest.mark.parametrize("other_factor", ["1", "0..1"], ids=["listed", "searched"])
def test_ask_returns_each_level_after_reopening(working_directory, levels, other_factor):
    Study.create(
        "s.db", Factors({"level": levels, "other": other_factor}), goals=["y:max"], budget=20
    ).close()
    with Study.open("s.db") as study:
        questions = study.ask(20, where="other=1")
    assert list_reprs(question.inputs["level"] for question in questions) == list_reprs(levels)


def test_optimize_passes_an_integral_float_as_a_float(create_study):
    received_levels = []

    def record_level(row):
        received_levels.append(row["max_features"])
        return 1

    study = create_study(Factors({"max_features": ["sqrt", 0.1, 1.0]}))
    study.optimize(record_level)
    assert list_reprs(received_levels) == ["'sqrt'", "0.1", "1.0"]


@pytest.mark.slow
def test_run_passes_levels_as_json_and_as_arguments(run_labeler, working_directory):
    Study.create("s.db", Factors({"level": ["sqrt", 1, 1.0, None]}), goals=["y:max"]).close()
    program = "import sys; print(sys.argv[1], input(), file=open('log', 'a')); print(1)"
    assert run_labeler("run", "s.db", "--", sys.executable, "-c", program, "{level}").exit_code == 0
    assert sorted((working_directory / "log").read_text().splitlines()) == [
        '1 {"level": 1}',
        '1.0 {"level": 1.0}',
        'None {"level": null}',
        'sqrt {"level": "sqrt"}',
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sqrt,0.1,1.0", ["sqrt", 0.1, 1.0]),
        ("None,5", [None, 5]),
        ('"None",LiCl', ["None", "LiCl"]),
        ("0.5,1", [0.5, 1.0]),
        ("0.5,int(1)", [0.5, 1]),
        ('"5",6', ["5", 6]),
    ],
)
def test_command_line_level_types_follow_their_literals(run_labeler, text, expected):
    run_labeler("init", "--study", "s.db", "--goal", "y:max", "--factor", f"level={text}")
    questions = json.loads(run_labeler("ask", "s.db", "-n", 5, "--json").stdout)
    assert list_reprs(question["inputs"]["level"] for question in questions) == list_reprs(expected)


@pytest.mark.parametrize("level", [1, 1.0, "1", True, None], ids=repr)
def test_tell_selects_the_level_of_the_same_type(create_study, level):
    study = create_study(Factors({"level": [1, 1.0, "1", True, None]}))
    study.tell(None, {"yield": 1}, inputs={"level": level})
    assert repr(study.best().inputs["level"]) == repr(level)


def test_rows_keep_their_values_when_the_levels_change(create_study):
    study = create_study(Factors({"level": [1.0, None, "auto"]}))
    study.optimize(lambda row: 1)
    study.set(factors={"level": [1, 1.0, "auto"]})
    assert list_reprs(result.inputs["level"] for result in study.ranking()) == ["'auto'", "1.0", "None"]
    assert repr(study.ask()[0].inputs["level"]) == "1"


def test_so_far_accepts_none_for_a_new_factor(create_study):
    study = create_study(Factors({"a": [1, 2]}))
    study.tell(1, {"yield": 1})
    study.set(factors={"depth": [5, None]}, so_far={"depth": None})
    assert study.best().inputs["depth"] is None


def test_add_preserves_level_types(create_study):
    study = create_study(Factors({"depth": [None, 5], "temp": "90..120:15"}))
    study.add(pl.DataFrame({"depth": [None, 5], "temp": [93.5, 90], "yield": [2, 1]}))
    assert repr([result.inputs for result in study.ranking()]) == (
        "[{'depth': None, 'temp': 93.5}, {'depth': 5, 'temp': 90}]"
    )


def test_numpy_levels_become_python_values(create_study):
    study = create_study(Factors({"level": [np.float32(0.1), np.int64(2), np.True_]}))
    assert list_reprs(question.inputs["level"] for question in study.ask(3)) == ["0.1", "2", "True"]


@pytest.mark.parametrize("level", [(64, 64), float("nan"), float("inf"), len])
def test_level_without_a_json_representation_is_rejected(level):
    with pytest.raises(LabelerError, match="a finite number, a string, a bool or None"):
        Factors({"level": [1, level]})
