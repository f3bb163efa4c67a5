"""Issuing questions: determinism, budget, ownership and known outcomes."""

import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.core.strategies import BUILT_IN_STRATEGIES
from tests.support.reactions import answer_question, compute_outcomes, label_rows, make_reactions


@pytest.mark.slow
@pytest.mark.parametrize("compare", [False, True])
@pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
def test_reopening_after_every_step_preserves_question_sequence(
    create_study, study_location, strategy, compare
):
    options = {"strategy": strategy, "compare": compare, "budget": 24, "seed": 3}
    expected_pairs = [
        (question.row, question.other) for question in label_rows(create_study(path=None, **options))
    ]
    create_study(**options).close()
    asked_pairs = []
    while True:
        with Study.open(study_location("reactions.labels.db")) as study:
            questions = study.ask()
        with Study.open(study_location("reactions.labels.db")) as study:
            assert study.ask() == questions
            if not questions:
                break
            answer_question(study, questions[0])
            asked_pairs.append((questions[0].row, questions[0].other))
    assert asked_pairs == expected_pairs
    assert len({frozenset(pair) for pair in asked_pairs}) == len(asked_pairs)
    assert len(asked_pairs) == 24 or (strategy == "sway" and 3 <= len(asked_pairs) < 24)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
def test_undo_reissues_question_and_preserves_later_picks(create_study, strategy):
    expected_rows = [
        question.row for question in label_rows(create_study(path=None, strategy=strategy, budget=12))
    ]
    study = create_study(strategy=strategy, budget=12)
    asked_rows = [question.row for question in label_rows(study, 5)]
    (question,) = study.ask()
    study.tell(question.row, {"yield": 9999})
    study.ask()
    study.undo()
    assert study.spent == 5
    assert asked_rows + [question.row for question in label_rows(study)] == expected_rows


@pytest.mark.slow
def test_open_questions_reserve_budget_and_belong_to_their_authors(create_study):
    study = create_study(budget=5)
    ana_questions = study.ask(3, by="ana")
    ben_questions = study.ask(3, by="ben")
    assert len(ana_questions) == 3
    assert len(ben_questions) == 2
    assert len({question.row for question in ana_questions + ben_questions}) == 5
    assert study.ask(2, by="ana") == ana_questions[:2]
    assert study.ask(by="cy") == []
    assert "ana and ben" in study.why_no_question()
    assert study.release(holder="ben") == 2
    assert len(study.ask(4, by="cy")) == 2


@pytest.mark.slow
def test_tell_records_label_beyond_budget(create_study):
    study = create_study(budget=2)
    rows = {question.row for question in label_rows(study)}
    study.tell(min({1, 2, 3} - rows), {"yield": 1})
    assert study.spent == 3
    assert study.ask() == []


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["guided", "sway3", "sway2"])
def test_small_table_is_exhausted_with_deferred_row_last(create_study, strategy):
    study = create_study(make_reactions().gather_every(40), strategy=strategy)
    (deferred_question,) = study.ask()
    study.skip(deferred_question.row)
    (excluded_question,) = study.ask()
    study.skip(excluded_question.row, never=True)
    rows = [question.row for question in label_rows(study)]
    assert sorted(rows) == sorted({1, 2, 3, 4, 5} - {excluded_question.row})
    assert rows[-1] == deferred_question.row


@pytest.mark.slow
def test_prior_labels_cost_no_budget(create_study):
    outcomes = [
        compute_outcomes(row)["yield"] if index % 20 == 0 else None
        for index, row in enumerate(make_reactions().to_dicts())
    ]
    study = create_study(make_reactions().with_columns(pl.Series("yield", outcomes)), budget=6)
    assert study.status().labelled == 9
    assert study.spent == 0
    assert all((question.row - 1) % 20 for question in label_rows(study))
    assert study.status().labelled == 15
    assert study.spent == 6


def test_question_requests_only_missing_goals(create_study):
    table = make_reactions().with_columns(cost=pl.col("catalyst") * 2.0)
    study = create_study(table, goals={"yield": "max", "cost": "min"})
    assert study.status().labelled == 0
    (question,) = study.ask()
    assert question.goals == ("yield",)
    assert "cost" not in question.inputs
    answer_question(study, question)
    assert study.best().outcomes == compute_outcomes(question.inputs)


@pytest.mark.slow
def test_practice_mode_hides_outcomes_until_revealed(create_study):
    table = make_reactions().hstack(
        pl.DataFrame([compute_outcomes(row) for row in make_reactions().to_dicts()])
    )
    study = create_study(table, goals=["yield:max", "cost:min"], practice=True)
    (question,) = study.ask()
    assert question.known == {}
    assert study.best() is None
    assert study.export()["yield"].null_count() == 180
    assert study.reveal(question.row) == compute_outcomes(question.inputs)
    with pytest.raises(LabelerError, match="practice"):
        create_study(path=None).reveal(1)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["poles", "kmeans", "cure"])
def test_start_option_asks_initial_rows_first(create_study, start):
    study = create_study(start=start)
    assert [question.row for question in label_rows(study, 4)] == list(study.settings.initial_rows)


@pytest.mark.slow
def test_pandas_frame_and_csv_give_same_questions(create_study):
    import pandas as pd

    from_frame = create_study(pd.DataFrame(make_reactions().to_dict(as_series=False)), path=None, budget=8)
    assert label_rows(from_frame) == label_rows(create_study(budget=8))


def test_open_missing_study_creates_no_file(working_directory, study_location):
    with pytest.raises(LabelerError, match="no study"):
        Study.open(study_location("absent.labels.db"))
    assert not (working_directory / "absent.labels.db").exists()


@pytest.mark.slow
def test_answer_is_committed_when_follow_up_raises(create_study):
    study = create_study()
    with pytest.raises(ZeroDivisionError):
        study.record_and_advance(lambda: study.tell(1, {"yield": 5}), lambda: 1 / 0)
    with Study.open(study.path) as reopened:
        assert reopened.spent == 1


def test_boolean_inputs_are_returned_as_bool(create_study):
    study = create_study(pl.DataFrame({"on": [True, False], "n": [1, 1]}))
    assert study.result(1).inputs["on"] is True
    assert study.result(2).inputs["on"] is False
