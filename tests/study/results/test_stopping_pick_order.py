"""Which picks the stopping test of a find study counts, and in which order."""

import polars as pl
import pytest

from labeler import Factors

pytestmark = pytest.mark.file_only


@pytest.fixture
def study(create_study):
    study = create_study(pl.DataFrame({"x": range(101)}), goals=["relevant:find"], budget=101)
    study.tell(1, {"relevant": "yes"})
    return study


@pytest.mark.slow
def test_stopping_test_uses_pick_order_not_answer_order(study):
    rows = [question.row for question in study.ask(92)]
    for row in rows[-3:]:
        study.tell(row, {"relevant": "yes"})
    for row in rows[:-3]:
        study.tell(row, {"relevant": "no"})
    assert not study.progress().can_stop


@pytest.mark.slow
def test_earlier_open_question_prevents_stopping(study):
    rows = [question.row for question in study.ask(96)]
    for row in rows[1:-1]:
        study.tell(row, {"relevant": "no"})
    assert not study.progress().can_stop
    study.tell(rows[0], {"relevant": "no"})
    assert study.progress().can_stop


def reject_rows(study, row_count):
    for question in study.ask(row_count):
        study.tell(question.row, {"relevant": "no"})


@pytest.mark.slow
def test_picks_during_ban_do_not_count_after_ban_is_lifted(study):
    study.skip(never=True, where="x>95")
    reject_rows(study, 95)
    study.set(allow="x>95")
    assert study.progress().p_value == 1


@pytest.mark.slow
def test_picks_before_ban_count_after_ban_is_lifted(study):
    reject_rows(study, 95)
    study.skip(never=True, where="x>0")
    study.set(allow="x>0")
    assert study.progress().can_stop


@pytest.mark.slow
def test_picks_do_not_count_after_row_exclusion_is_undone(study):
    study.skip(50, never=True, by="ben")
    reject_rows(study, 99)
    study.undo(by="ben")
    assert study.progress().p_value == 1


@pytest.mark.slow
def test_picks_do_not_count_after_factor_is_widened(create_study):
    study = create_study(Factors({"x": "0..95:1"}), goals=["relevant:find"], budget=101)
    study.tell(1, {"relevant": "yes"})
    reject_rows(study, 95)
    study.set(factors={"x": "0..100:1"})
    assert study.progress().p_value == 1


@pytest.mark.slow
def test_picks_count_after_class_rename(study):
    reject_rows(study, 95)
    study.set(rename={"yes": "include"})
    assert study.progress().can_stop
