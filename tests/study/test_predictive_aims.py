"""The class, find and learn aims, through the `Study` API and the commands."""

from pathlib import Path

import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.goal_text import format_goal, parse_goal
from tests.support.reactions import make_reactions


def get_true_class(inputs):
    if inputs["temperature"] < 50:
        return "oak"
    return "ash" if inputs["solvent"] == "water" else "elm"


def label_questions(study, question_count, oracle=get_true_class):
    for _ in range(question_count):
        (question,) = study.ask()
        study.tell(question.row, {question.goals[0]: oracle(question.inputs)})


def get_true_relevance(inputs):
    return "yes" if inputs["temperature"] > 95 and inputs["solvent"] == "water" else "no"


@pytest.mark.parametrize(
    "text",
    [
        "a:class",
        "a:class=oak,ash",
        "a:learn",
        "a:find",
        "a:class=bug,noise:find=bug",
        "a:class:find=bug",
        "a:max:noisy",
    ],
)
def test_goal_text_round_trips(text):
    assert format_goal(parse_goal(text)) == text


@pytest.mark.parametrize(
    ("goals", "message"),
    [
        (["a:class=oak"], "two or more"),
        (["a:class=oak,ash:find=elm"], "oak or ash"),
        (["a:class:at-most=3"], "cannot be"),
        (["a:class", "b:class"], "only goal"),
        (["a:class", "b:max"], "different aims"),
        (["a:max:find=3"], "Only a class"),
    ],
)
def test_create_rejects_invalid_goals(create_study, goals, message):
    with pytest.raises(LabelerError, match=message):
        create_study(goals=goals)


@pytest.mark.slow
def test_classes_are_created_on_first_use_and_unlabelled_rows_are_predicted(create_study):
    study = create_study(goals=["kind:class"])
    label_questions(study, 30)
    with Study.open(study.path) as study:
        rows = study.export()
        assert set(study.progress().counts) == {"oak", "ash", "elm"}
        assert study.best() is None
    unlabelled_rows = rows.filter(pl.col("kind").is_null())
    assert unlabelled_rows.height == 150
    assert rows["labeler_predicted_kind"].count() == 150
    assert rows["labeler_confidence_kind"].count() == 150
    assert (
        sum(get_true_class(row) == row["labeler_predicted_kind"] for row in unlabelled_rows.to_dicts()) > 135
    )


@pytest.mark.slow
def test_undeclared_class_is_rejected_until_added(create_study, run_labeler):
    study = create_study(goals=["kind:class=oak,ash"])
    assert "type oak or ash" in run_labeler("tell", study.path, 1, "elm").stderr
    assert run_labeler("set", study.path, "--class", "elm").exit_code == 0
    assert study.tell(1, {"kind": "ELM"}).outcomes == {"kind": "elm"}


def test_rename_and_merge_update_labels(create_study, run_labeler):
    study = create_study(goals=["kind:class"])
    for row, name in enumerate(["oak", "oka", "ash", "oak"], 1):
        study.tell(row, {"kind": name})
    assert run_labeler("set", study.path, "--rename", "oka=oak", "--rename", "ash=Fraxinus").exit_code == 0
    study.set(rename={"oak": "Quercus"})
    study.set(goals=["kind:class"])
    assert study.progress().counts == {"Quercus": 3, "Fraxinus": 1}
    assert study.export()["kind"].head(4).to_list() == ["Quercus", "Quercus", "Fraxinus", "Quercus"]


@pytest.mark.slow
def test_misspelled_class_is_detected(create_study, run_labeler):
    study = create_study(goals=["kind:class"])
    study.tell(1, {"kind": "maple"})
    assert "If you meant maple, undo" in run_labeler("tell", study.path, 2, "mapel").stderr
    study.undo()
    assert "close to maple" in run_labeler("label", study.path, stdin="mapel\nyes\n").stdout
    study.write_sheet("sheet.csv")
    pl.read_csv("sheet.csv").with_columns(kind=pl.lit("mapl")).write_csv("sheet.csv")
    with pytest.raises(LabelerError, match="close to the class 'maple'"):
        study.read_sheet("sheet.csv")
    assert study.progress().counts == {"maple": 2}


def test_table_classes_are_prior_labels(create_study):
    Path("pool.csv").write_text("x,class!\n1,+\n2,-\n3,?\n4,\n7,Oak\n8,oak\n")
    study = create_study("pool.csv", goals=[])
    study.add(pl.DataFrame({"x": [4, 9], "class!": ["1.0", "running"]}))
    assert study.progress().counts == {"Oak": 2, "+": 1, "-": 1, "1.0": 1, "running": 1}
    assert study.spent == 0


@pytest.mark.slow
def test_check_measures_accuracy_on_random_rows(create_study, run_labeler):
    study = create_study(goals=["kind:class"], budget=60)
    label_questions(study, 8)
    predicted = study.export()["labeler_predicted_kind"]
    questions = study.ask(20, check=True)
    label_questions(study, 20)
    check = study.progress().check
    assert check.row_count == 20
    assert check.correct_count == sum(
        predicted[question.row - 1] == get_true_class(question.inputs) for question in questions
    )
    assert check.low < check.correct_count / 20 <= check.high
    assert f"Check: {check.correct_count} of 20" in run_labeler("status", study.path).stdout


@pytest.mark.slow
def test_review_lists_lowest_confidence_predictions(create_study, run_labeler):
    study = create_study(goals=["kind:class"])
    label_questions(study, 15)
    lowest_confidences = study.export()["labeler_confidence_kind"].drop_nulls().sort().head(3).to_list()
    assert [
        prediction["confidence"] for prediction in run_labeler("review", study.path, "-n", 3, "--json").json
    ] == pytest.approx(lowest_confidences, abs=1e-3)
    assert "sure)" in run_labeler("review", study.path).stdout


@pytest.mark.slow
def test_find_ranks_unlabelled_rows(create_study, run_labeler):
    study = create_study(goals=["relevant:find"], budget=180)
    study.tell(55, {"relevant": "y"})
    study.tell(70, {"relevant": False})
    label_questions(study, 6, get_true_relevance)
    unlabelled_rows = study.export().drop_nulls("labeler_rank").sort("labeler_rank")
    assert unlabelled_rows.height == 172
    assert unlabelled_rows["labeler_row"][0] == study.review(1)[0].result.row
    assert unlabelled_rows["labeler_chance_relevant"].is_sorted(descending=True)
    label_questions(study, 30, get_true_relevance)
    assert len(study.progress().found) == 12
    assert "Found 12 rows with relevant = yes" in run_labeler("status", study.path).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("goal", "oracle"), [("kind:class", get_true_class), ("kind:find", get_true_relevance)]
)
def test_optimize_and_worksheet_accept_class_answers(create_study, goal, oracle):
    study = create_study(goals=[goal], budget=12)
    questions = study.write_sheet("sheet.csv", 6)
    pl.read_csv("sheet.csv").with_columns(
        kind=pl.Series([oracle(question.inputs) for question in questions])
    ).write_csv("sheet.csv")
    assert study.read_sheet("sheet.csv").recorded_count == 6
    assert study.optimize(oracle).labelled_count == 6
    assert study.predict(make_reactions().head(3))["labeler_predicted_kind"].count() == 3


@pytest.mark.slow
def test_regression_reports_interval_and_flags_extrapolation(create_study):
    study = create_study(goals=["heat:learn"])
    label_questions(study, 20, lambda inputs: 2 * inputs["temperature"])
    new_rows = pl.DataFrame({"solvent": ["water"] * 2, "temperature": [60, 900], "catalyst": [3, 3]})
    inside, outside = study.predict(new_rows).to_dicts()
    assert inside["labeler_low_heat"] <= inside["labeler_predicted_heat"] <= inside["labeler_high_heat"]
    assert inside["labeler_predicted_heat"] == pytest.approx(120, abs=15)
    assert inside["labeler_outside"] is None
    assert outside["labeler_outside"] == "temperature"
    with pytest.raises(LabelerError, match="'watre' where the study has 'water'"):
        study.predict(new_rows.with_columns(solvent=pl.lit("watre")))


@pytest.mark.slow
def test_prompts_continue_after_unpredicted_class(create_study, run_labeler):
    study = create_study(goals=["kind:class"])
    command_result = run_labeler("label", study.path, stdin="oak\nash\nelm\nash\nquit\n")
    assert command_result.exit_code == 0
    assert study.get_class_counts() == {"ash": 2, "oak": 1, "elm": 1}
    assert "kind = ash. Predicted: kind ~oak." in command_result.stdout


@pytest.mark.slow
def test_searched_space_explains_why_check_and_review_are_unavailable(run_labeler):
    run_labeler("init", "--study", "melt.labels.db", "--factor", "temp=20..80", "--goal", "phase:class")
    run_labeler("label", "melt.labels.db", stdin="solid\nliquid\n")
    assert "no list of rows" in run_labeler("ask", "melt.labels.db", "--check").stderr
    run_labeler("tell", "melt.labels.db", 3, "solid")
    assert "`labeler predict` takes" in run_labeler("review", "melt.labels.db").stderr
