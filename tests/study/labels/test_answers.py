"""Recording, validating and correcting answers."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from labeler import LabelerError
from tests.support.reactions import label_rows


@pytest.mark.slow
@pytest.mark.parametrize(
    "value", ["nan", "inf", "1e999", 1e308, "high", "1,250", "<1", "", float("nan"), True, [1]]
)
def test_invalid_value_costs_nothing_and_leaves_question_open(create_study, value):
    study = create_study()
    (question,) = study.ask()
    with pytest.raises(LabelerError, match="yield"):
        study.tell(question.row, {"yield": value})
    assert study.spent == 0
    assert study.history() == []
    assert study.ask() == [question]


@pytest.mark.parametrize(
    ("value", "expected"), [("0", 0), ("-2.5", -2.5), ("2,5", 2.5), (np.float32(1.5), 1.5)]
)
def test_tell_returns_parsed_value(create_study, value, expected):
    assert create_study().tell(7, {"Yield": value}).outcomes == {"yield": expected}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "outcomes", "message"),
    [
        (181, {"yield": 1}, "no row 181"),
        (0, {"yield": 1}, "no row 0"),
        (2, {"taste": 1}, "no goal"),
        (1, {"yield": 2}, "fix=True"),
    ],
)
def test_tell_error_names_cause(create_study, row, outcomes, message):
    study = create_study()
    study.tell(1, {"yield": 5})
    with pytest.raises(LabelerError, match=message):
        study.tell(row, outcomes)
    assert study.spent == 1
    assert study.best().outcomes == {"yield": 5}


@pytest.mark.slow
def test_fixed_replicate_remains_only_in_history(create_study):
    study = create_study()
    for value in (10, 12, 41):
        study.tell(3, {"yield": value}, again=True)
    study.tell(3, {"yield": 14}, fix=True)
    best = study.best()
    assert best.outcomes == {"yield": 12}
    assert best.replicates == 3
    assert best.spread == {"yield": 2}
    assert study.spent == 3
    assert [(entry.outcomes["yield"], entry.status) for entry in study.history()][2:] == [
        (41, "fixed"),
        (14, ""),
    ]


@pytest.mark.slow
def test_fix_and_void_select_replicate_by_entry(create_study):
    study = create_study()
    first_entry, second_entry, _ = (study.tell(3, {"yield": value}, again=True) for value in (10, 20, 30))
    study.tell(3, {"yield": 40}, fix=True, entry=first_entry.number)
    study.void(3, entry=second_entry.number)
    assert study.best().outcomes == {"yield": 35}
    assert study.spent == 2
    with pytest.raises(LabelerError, match="still counts"):
        study.void(3, entry=second_entry.number)


@pytest.mark.slow
def test_infeasible_row_ranks_last_and_has_no_outcomes(create_study):
    study = create_study()
    study.tell(1, {"yield": -100})
    study.tell(2, infeasible=True)
    assert study.spent == 2
    assert study.best().row == 1
    assert study.result(2).outcomes == {}
    assert study.result(2).score > study.result(1).score


@pytest.mark.slow
def test_completing_partial_label_costs_no_budget(create_study):
    study = create_study(goals=["yield:max", "cost:min"])
    study.tell(4, {"yield": 50})
    assert study.result(4).state == "partial"
    assert study.best() is None
    assert study.build_question_for_row(4).goals == ("cost",)
    study.tell(4, {"cost": 2})
    assert study.spent == 1
    assert study.best().outcomes == {"yield": 50, "cost": 2}


@pytest.mark.slow
def test_undo_reverts_only_calling_authors_answer(create_study):
    study = create_study()
    study.tell(1, {"yield": 1}, by="ana")
    study.tell(2, {"yield": 2}, by="ben")
    study.undo(by="ana")
    assert [result.row for result in study.ranking()] == [2]
    assert study.ask(by="ana")[0].row == 1
    with pytest.raises(LabelerError, match="no answer by ana"):
        study.undo(by="ana")


def test_ranking_respects_limits_targets_and_ordinal_goals(create_study):
    study = create_study(goals=["look:bad<ok<good", "pH:6.5..7.5", "cost:at-most=5"])
    study.tell(1, {"look": "good", "pH": 7, "cost": 6})
    study.tell(2, {"look": "OK", "pH": 7.2, "cost": 5})
    study.tell(3, {"look": "ok", "pH": 9, "cost": 1})
    assert [result.row for result in study.ranking()] == [2, 3, 1]
    assert study.best().outcomes["look"] == "ok"


@pytest.mark.slow
def test_goal_change_preserves_labels(create_study):
    study = create_study(goals=["yield:max", "cost:min"], budget=12)
    label_rows(study)
    outcomes_by_row = {result.row: result.outcomes for result in study.ranking()}
    study.set(goals=["cost:max"], budget=14, strategy="sway3")
    assert study.best().outcomes["cost"] == max(outcomes["cost"] for outcomes in outcomes_by_row.values())
    assert "yield" not in study.ask()[0].inputs
    study.set(goals=["yield:max", "cost:min"])
    assert {result.row: result.outcomes for result in study.ranking()} == outcomes_by_row


@pytest.mark.slow
def test_comparisons_support_tie_fix_void_and_unsure(create_study):
    study = create_study(compare=True)
    study.prefer(1, 100)
    assert study.best().row == 1
    study.prefer(100, 1, fix=True)
    assert study.best().row == 100
    assert study.spent == 1
    study.prefer(100, 150, tie=True)
    (question,) = study.ask()
    study.prefer(question.row, question.other, unsure=True)
    (next_question,) = study.ask()
    assert {next_question.row, next_question.other} != {question.row, question.other}
    study.void(150)
    assert study.spent == 1
    with pytest.raises(LabelerError, match="comparisons"):
        study.tell(1, {"yield": 1})


@pytest.mark.file_only
def test_labels_view_is_readable_with_sql(create_study):
    study = create_study()
    study.tell(2, {"yield": 8})
    with closing(sqlite3.connect(study.path)) as connection:
        query = "SELECT row, json_extract(inputs, '$.solvent'), json_extract(outcomes, '$.yield') FROM labels"
        assert connection.execute(query).fetchall() == [(2, "water", 8)]


@pytest.mark.slow
def test_labels_without_improvement_do_not_trigger_stopping(create_study):
    study = create_study()
    for row in range(1, 21):
        study.tell(row, {"yield": 50 if row == 3 else row})
    progress = study.progress()
    assert progress.spent == [1, 2, 3]
    assert progress.since_gain == 17
    assert not progress.can_stop
    assert "may still help" in progress.advice
