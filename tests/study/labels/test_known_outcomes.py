"""Outcomes that the table provides at no cost: a price, or a prior result for some of the goals."""

import polars as pl
import pytest

from labeler import LabelerError

TABLE = pl.DataFrame({"x": range(6), "price": [5.0] * 6, "yield": [62] + [None] * 5})


@pytest.fixture
def study(create_study):
    return create_study(TABLE, goals=["yield:max", "price:min"])


@pytest.mark.slow
def test_new_goal_completes_prior_label_without_adding_replicate(create_study):
    study = create_study(TABLE, ignore=["price"])
    study.set(goals=["yield:max", "purity:max"])
    study.tell(1, {"purity": 9})
    study.tell(1, {"yield": 26}, fix=True)
    assert study.best().outcomes == {"yield": 26, "purity": 9}
    assert study.best().replicates == 1
    study.void(1)
    assert study.result(1).outcomes == {"yield": 62}
    assert study.build_question_for_row(1).goals == ("purity",)
    assert study.spent == 0


@pytest.mark.slow
def test_known_outcome_can_be_fixed_before_row_is_labelled(study):
    with pytest.raises(LabelerError, match="fix=True"):
        study.tell(3, {"price": 9})
    study.tell(3, {"price": 8}, fix=True)
    study.undo()
    assert study.get_known_outcomes(3) == {"price": 5}
    study.tell(3, {"price": 8}, fix=True)
    study.add(pl.DataFrame({"x": [2], "price": [9]}))
    assert study.result(3).state == "unlabelled"
    assert study.build_question_for_row(3).known == {"price": 9}
    assert study.spent == 0
    study.tell(3, {"yield": 1})
    assert study.result(3).outcomes == {"yield": 1, "price": 9}
    assert study.result(3).replicates == 1


def test_row_with_fixed_known_outcome_can_be_infeasible(study):
    study.tell(3, {"price": 8}, fix=True)
    study.tell(3, infeasible=True)
    assert study.result(3).state == "infeasible"


@pytest.mark.slow
def test_fix_of_known_outcome_applies_to_all_replicates(study):
    for value in (1, 3):
        study.tell(3, {"yield": value}, again=True)
    study.tell(3, {"price": 9}, fix=True)
    assert study.result(3).outcomes == {"yield": 2, "price": 9}


@pytest.mark.slow
def test_known_outcome_changed_in_worksheet_requires_fix(study):
    (question,) = study.write_sheet("sheet.csv")
    sheet = pl.read_csv("sheet.csv").with_columns(pl.lit(7).alias("yield"), price=99)
    with pytest.raises(LabelerError, match=r"price = 5.*fix=True"):
        study.read_sheet(sheet)
    study.read_sheet(sheet, fix=True)
    assert study.read_sheet(sheet).unchanged_count == 1
    assert study.result(question.row).outcomes == {"yield": 7, "price": 99}


@pytest.mark.slow
def test_new_goal_does_not_restore_voided_prior_label(study):
    study.void(1)
    study.set(goals=["yield:max", "price:min", "purity:max"])
    assert study.build_question_for_row(1).goals == ("yield", "purity")
    assert study.result(1).outcomes == {"price": 5}
    assert study.export()["yield"][0] is None
    study.tell(1, {"purity": 9})
    assert study.result(1).outcomes == {"price": 5, "purity": 9}
