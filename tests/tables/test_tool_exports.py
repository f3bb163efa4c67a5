"""CSV files from Qualtrics and Optuna."""

import pytest

from labeler.goal_text import parse_goals
from labeler.search_space.candidates import build_candidates
from labeler.tables.columns import Roles

QUALTRICS_LINES = [
    "StartDate,Q1,Q2",
    'Start Date,"Why did you leave,\nand when?",How old are you?',
    '"{""ImportId"":""startDate"",""timeZone"":""UTC""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"',
    "2026-01-02 08:00:00,price,31",
    "2026-01-03 09:00:00,service,45",
]
RESPONSES = [("2026-01-02 08:00:00", "price", "31"), ("2026-01-03 09:00:00", "service", "45")]
DASHBOARD_CSV = (
    "Number,State,loss,seconds,Param lr\n0,COMPLETE,0.5,9,0.1\n1,PRUNED,0.01,2,0.2\n2,COMPLETE,0.4,8,0.3\n"
)


def test_qualtrics_descriptions_are_skipped(parse_table):
    assert parse_table("\n".join(QUALTRICS_LINES)).cells.rows() == RESPONSES


def test_skipped_qualtrics_descriptions_are_noted(parse_table):
    assert "Skipped lines 2 and 4 as Qualtrics'" in parse_table("\n".join(QUALTRICS_LINES)).notes[0]


def test_qualtrics_questions_are_skipped_without_import_identifiers(parse_table):
    assert parse_table("\n".join(QUALTRICS_LINES[:2] + QUALTRICS_LINES[3:])).cells.rows() == RESPONSES


def test_qualtrics_export_with_only_text_columns(parse_table):
    table = parse_table('Q1,Q2\nWhy?,Where?\n{"ImportId":"QID1"},{"ImportId":"QID2"}\nprice,web\n')
    assert table.cells.rows() == [("price", "web")]


@pytest.mark.parametrize(
    "content",
    [
        DASHBOARD_CSV,
        "number,loss,datetime_start,params_lr,state\n0,0.5,,1,COMPLETE\n1,0.01,,2,PRUNED\n2,0.4,,3,COMPLETE\n",
    ],
    ids=["dashboard", "trials_dataframe"],
)
def test_named_metric_of_a_pruned_trial_is_blank(parse_table, content):
    assert parse_table(content).cells["loss"].to_list() == ["0.5", None, "0.4"]


def test_named_metric_that_is_not_a_goal_is_not_an_input(parse_table):
    table = parse_table(DASHBOARD_CSV.replace("PRUNED", "COMPLETE"))
    candidates = build_candidates(table, Roles(parse_goals(["loss:min"])))
    assert [column.name for column in candidates.tabular_columns] == ["Param lr"]


def test_pruned_trial_is_not_the_best_row(run_labeler, working_directory):
    (working_directory / "trials.csv").write_text(DASHBOARD_CSV)
    run_labeler("init", "trials.csv", "--goal", "loss:min")
    assert run_labeler("status", "trials.labels.db", "--json").json["best"]["outcomes"] == {"loss": 0.4}
