"""Batch restrictions (`same`, `where`), excluded rows and background rows."""

import polars as pl
import pytest

from labeler import Factors, LabelerError, Study
from labeler.core.strategies import BUILT_IN_STRATEGIES
from tests.support.reactions import answer_question, compute_outcomes, label_rows, make_reactions


@pytest.mark.slow
@pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
def test_restricted_batch_shares_input_and_is_reissued_unchanged(create_study, strategy):
    study = create_study(strategy=strategy)
    for _ in range(3):
        batch = study.ask(6, same="Temperature", where="solvent=water,toluene")
        assert study.ask(6, same="temperature", where="solvent!=ethanol") == batch
        assert len({question.inputs["temperature"] for question in batch}) == 1
        assert "ethanol" not in {question.inputs["solvent"] for question in batch}
        for question in batch:
            answer_question(study, question)
    assert study.spent == 18 or strategy == "sway"


@pytest.mark.slow
def test_open_question_outside_restriction_stays_open(create_study):
    study = create_study()
    (first_question,) = study.ask(where="solvent=water")
    assert [
        question.inputs["catalyst"] for question in study.ask(9, where="solvent=toluene and temperature=60")
    ] != []
    assert len(study.status().open) == 7
    assert study.ask() == [first_question]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("solvnet=water", "did you mean solvent"),
        ("solvent=wat", "never 'wat'; it is water, ethanol or toluene"),
        ("solvent!=watre", "never 'watre'"),
        ("temperature=65", "never '65'"),
        ("temperature>100 and temperature<50", "No row meets"),
        ("water", "is incomplete"),
        ("", "is incomplete"),
    ],
)
def test_invalid_condition_is_rejected(create_study, where, message):
    study = create_study()
    for call in (lambda: study.ask(where=where), lambda: study.skip(never=True, where=where)):
        with pytest.raises(LabelerError, match=message):
            call()
    assert study.history() == []
    assert study.status().open == []


def test_condition_cannot_use_hidden_practice_outcome(create_study):
    table = make_reactions().with_columns(
        pl.Series("yield", [compute_outcomes(row)["yield"] for row in make_reactions().to_dicts()])
    )
    with pytest.raises(LabelerError, match="unknown"):
        create_study(table, practice=True).ask(where="yield>90")


@pytest.mark.slow
def test_rows_can_be_excluded_and_allowed_by_condition(create_study):
    study = create_study(budget=200)
    study.skip(study.ask(where="solvent=water")[0].row)
    study.ask(where="solvent=water")
    study.skip(never=True, where="solvent=water or catalyst>1")
    study.add(pl.DataFrame({"solvent": ["water"], "temperature": [5], "catalyst": [1]}))
    questions = label_rows(study)
    assert "water" not in {question.inputs["solvent"] for question in questions}
    assert {question.inputs["catalyst"] for question in questions} == {1}
    assert (study.export()["labeler_state"] == "never").sum() == 161
    assert study.result(181).state == "never"
    study.set(allow="solvent=water or catalyst>1")
    study.skip(never=True, where="catalyst>0")
    assert study.ask() == []
    assert "never, where catalyst>0" in study.undo().text
    assert len(study.ask()) == 1
    assert study.spent == 20


@pytest.mark.slow
@pytest.mark.parametrize(
    "factors", [None, Factors(["solvent=water,toluene", "temperature=20..110", "catalyst=1..6:1"])]
)
def test_background_rows_are_stored_and_are_not_candidates(create_study, factors):
    study = create_study(factors or "reactions.csv")
    background_table = make_reactions()[::6].with_columns(substrate=pl.lit("B"), cost=2)
    background_table = background_table.with_columns(
        pl.Series("yield", [900 + compute_outcomes(row)["yield"] for row in background_table.to_dicts()])
    )
    row_count = study.settings.row_count
    assert str(study.add(background_table, background=True)) == "30 background rows added, 0 already present"
    assert study.add(background_table, background=True).added_count == 0
    assert study.best() is None
    assert study.settings.row_count == row_count
    label_rows(study, 6)
    study.set(goals=["yield:max", "cost:min"])
    with Study.open(study.path) as resumed:
        assert resumed.export()["yield"].max() < 900
        assert resumed.status().background == 30
        assert (
            resumed.background()
            .select(background_table.columns)
            .cast(background_table.schema)
            .equals(background_table)
        )
        assert (
            resumed._get_results().evidence.background.outcomes.tolist()
            == background_table["yield", "cost"].to_numpy().tolist()
        )
    study.add(background_table.with_columns(substrate=pl.lit("C")), background=True)
    assert study.undo().text.endswith("(added 30 background rows)")
    assert study.status().background == 30
