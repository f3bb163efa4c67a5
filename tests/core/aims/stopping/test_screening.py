"""Stopping advice of the `find` aim when rows were added, skipped or disallowed."""

import numpy as np
import pytest

from labeler import Factors
from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem
from labeler.core.evidence import Evidence, PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from labeler.core.strategies import resolve_strategy
from labeler.core.strategies.harness import pick_batch
from tests.support.papers import make_papers

GOALS = (Goal("relevant", "find", words=("no", "yes"), positive_class="yes"),)
# With 40 positives found, the null hypothesis is that 3 remain.
HITS = np.arange(800) < 40


def evaluate_stopping(row_count=1000, hits=HITS, rows=None, allowed_mask=None, **evidence_fields):
    """Return the advice after `hits`, which by default are the answers to the first rows."""
    space = Space(np.arange(row_count, dtype=float)[:, None], np.zeros(1, dtype=bool))
    rows = np.arange(len(hits)) if rows is None else rows
    evidence = Evidence(GOALS, rows, 1.0 + hits[:, None], **evidence_fields)
    aim = resolve_aim(GOALS)
    return aim.evaluate_stopping(Problem(aim, space, evidence, PickRequest(allowed_mask=allowed_mask)))


def tell_answer(study, row, truth):
    study.tell(row, {"relevant": "yes" if truth[row - 1] else "no"})


def label_until_stop(study, truth, skipped_rows=()):
    """Answer until stopping is advised, or until only `skipped_rows` are left."""
    while not study.progress().can_stop and study.spent < len(truth) - len(skipped_rows):
        for question in study.ask(10):
            if question.row in skipped_rows:
                study.skip(question.row)
            else:
                tell_answer(study, question.row, truth)


@pytest.fixture
def create_review(create_study):
    return lambda frame: create_study(frame, None, goals={"relevant": "find"}, search="placebo", budget=1000)


def test_advice_includes_p_value():
    progress = evaluate_stopping(hits=HITS[:240])
    assert progress.p_value == pytest.approx((760 * 759 * 758) / (960 * 959 * 958))
    assert "(p = 0.49; stopping needs p < 0.1)" in progress.advice


@pytest.mark.parametrize("read_count", [41, 100, 400, 550, 560, 800])
def test_estimate_excludes_null_hypothesis_only_when_test_rejects_it(read_count):
    progress = evaluate_stopping(hits=HITS[:read_count])
    assert progress.can_stop == (progress.p_value < 0.1)
    assert progress.can_stop == (progress.estimate.high < 3)


@pytest.mark.slow
def test_added_rows_count_as_unread(create_review):
    frame, truth = make_papers(130, 36)
    study = create_review(frame[:110])
    label_until_stop(study, truth[:110])
    assert study.spent < 110
    late_positives = frame[110:].filter(truth[110:])
    study.add(late_positives)
    progress = study.progress()
    assert not progress.can_stop
    assert progress.p_value == 1
    assert progress.estimate.high >= len(late_positives)
    assert f"include {len(late_positives)} that came later" in progress.advice
    label_until_stop(study, np.append(truth[:110], [True] * len(late_positives)))
    assert study.get_class_counts()["yes"] >= 0.95 * truth.sum()


def test_earlier_picks_count_again_after_added_rows_are_read():
    hits = np.append(HITS, [False] * 5)
    rows = np.append(np.arange(800), np.arange(1000, 1005))
    population_sizes = np.repeat([1000, 1005], [800, 5])
    assert (
        evaluate_stopping(1005, hits, rows, population_sizes=population_sizes).p_value
        == evaluate_stopping().p_value
    )
    population_sizes = np.repeat([1000, 1008], [800, 5])
    assert not evaluate_stopping(1008, hits, rows, population_sizes=population_sizes).can_stop


def test_picks_from_unknown_population_are_not_evidence():
    assert evaluate_stopping(population_sizes=np.zeros(800, dtype=np.int64)).p_value == 1


@pytest.mark.slow
def test_skipped_rows_count_as_unread(create_review):
    frame, truth = make_papers(120, 24, abstract_length=16)
    skipped_rows = (np.flatnonzero(truth)[3::4] + 1).tolist()
    study = create_review(frame)
    label_until_stop(study, truth, skipped_rows)
    progress = study.progress()
    assert not progress.can_stop
    assert progress.estimate.high == 6
    assert "6 skipped or unsettled rows" in progress.advice


def test_unresolved_row_prevents_stopping_despite_significant_p_value():
    progress = evaluate_stopping(unresolved_rows=np.array([900]))
    assert progress.p_value < 0.1
    assert not progress.can_stop
    assert "you could stop" not in progress.advice


def test_disallowed_rows_are_excluded_from_recall_estimate():
    progress = evaluate_stopping(5000, allowed_mask=np.arange(5000) < 1000, unresolved_rows=np.array([2000]))
    assert progress.can_stop
    assert progress.p_value == evaluate_stopping().p_value
    assert "leaves out 4,000 rows" in progress.advice


def test_picks_among_disallowed_rows_are_not_evidence():
    rows = np.arange(1000)
    assert not evaluate_stopping(allowed_mask=(rows < 50) | (rows >= 800)).can_stop


def test_batch_answered_positives_first_counts_in_pick_order():
    question_ids = np.random.default_rng(0).permutation(800)
    assert not evaluate_stopping(question_ids=question_ids).can_stop


def test_open_space_has_no_p_value_or_estimate(create_study):
    study = create_study(Factors({"a": "0..1", "b": "0..1"}), None, goals={"relevant": "find"})
    study.tell(study.ask()[0].row, {"relevant": "yes"})
    progress = study.progress()
    assert progress.p_value is None
    assert progress.estimate is None


def test_tied_rows_are_not_picked_in_table_order():
    space = Space(np.ones((400, 1)), np.zeros(1, dtype=bool))
    evidence = Evidence(GOALS, np.array([0, 1]), np.array([[2.0], [1.0]]))
    picks = pick_batch(resolve_strategy("guided"), space, evidence, PickRequest(question_count=60))
    assert np.mean([pick.row for pick in picks]) == pytest.approx(200, abs=50)


@pytest.mark.parametrize("strategy", ["sway2", "sway3"])
def test_descent_without_positives_falls_back_to_guided_picks(strategy):
    space = Space(np.random.default_rng(0).random((300, 3)), np.zeros(3, dtype=bool))
    evidence = Evidence(GOALS, np.arange(5), np.array([[2.0], [1], [1], [1], [1]]))
    request = PickRequest(budget=100, spent_budget=5, question_count=10)
    expected = pick_batch(resolve_strategy("guided"), space, evidence, request)
    assert pick_batch(resolve_strategy(strategy), space, evidence, request) == expected
