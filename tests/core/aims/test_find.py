"""The `find` aim: picks, predicted probabilities and stopping advice."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from labeler import Study
from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem, StoppingAdvice
from labeler.core.evidence import Evidence, PickRequest
from labeler.core.goals import Goal
from labeler.core.models import ridge_regression
from labeler.core.space import Space
from labeler.core.strategies import resolve_strategy
from labeler.core.strategies.harness import pick_batch
from labeler.search_space.candidates import load_candidates
from labeler.tables.loading import read_table
from tests.support.papers import make_papers

GOALS = (Goal("relevant", "find", words=("no", "yes"), positive_class="yes"),)
AIM = resolve_aim(GOALS)


@cache
def make_table(kind):
    """Return a space of 400 rows and the mask of its positive rows."""
    frame, is_relevant = make_papers(400, 24)
    numbers = np.random.default_rng(0).random((400, 4))
    is_in_region = (numbers[:, 0] > 0.75) & (abs(numbers[:, 1] - 0.5) < 0.12)
    if kind == "numbers":
        return Space(numbers, np.zeros(4, dtype=bool)), is_in_region
    if kind == "text":
        return load_candidates(frame).space, is_relevant
    space = load_candidates(frame.hstack(pl.DataFrame(numbers))).space
    return space, is_in_region if kind == "numbers beside text" else is_relevant


def make_evidence(truth, rows, unpicked_rows=(), search_terms=""):
    rows = np.array(rows, dtype=np.int64)
    unpicked_rows = np.array(unpicked_rows, dtype=np.int64)
    outcomes = 1.0 + truth[rows, None]
    return Evidence(GOALS, rows, outcomes, unpicked_rows=unpicked_rows, search_terms=search_terms)


def make_problem(space, truth, rows, **evidence_options):
    return Problem(AIM, space, make_evidence(truth, rows, **evidence_options), PickRequest())


def run_screening(space, truth, budget, prior_rows=(), search_terms="", strategy="guided", batch_size=1):
    """Return `prior_rows` followed by the picks of `strategy`, `budget` rows in total."""
    rows = list(prior_rows)
    state = None
    while len(rows) < budget:
        question_count = min(batch_size, budget - len(rows))
        request = PickRequest(
            budget=budget, spent_budget=len(rows), question_count=question_count, state=state
        )
        evidence = make_evidence(truth, rows, prior_rows, search_terms)
        picks = pick_batch(resolve_strategy(strategy), space, evidence, request)
        rows += [pick.row for pick in picks]
        state = picks[-1].state
    return rows


def predict_probabilities(problem, space=None):
    """Return the probability of the positive class for each row of `space`, by default the problem's."""
    prediction = AIM.predict(problem, space or problem.space)["relevant"]
    return np.where(prediction.value == 2, prediction.confidence, 1 - prediction.confidence)


def evaluate_stopping(row_count, *label_segments, unpicked_rows=()):
    """Return the advice after the first rows are labelled, in order, with the binary `label_segments`."""
    hits = np.concatenate(label_segments).astype(bool)
    space = Space(np.arange(row_count, dtype=float)[:, None], np.zeros(1, dtype=bool))
    return AIM.evaluate_stopping(make_problem(space, hits, range(len(hits)), unpicked_rows=unpicked_rows))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["numbers", "text", "text beside numbers", "numbers beside text"])
def test_recall_is_high_with_one_prior_positive(kind):
    space, truth = make_table(kind)
    rows = run_screening(space, truth, 100, [truth.argmax()], batch_size=2)
    assert truth[rows].sum() >= 0.9 * truth.sum()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["numbers", "text"])
def test_recall_is_high_without_prior_labels(kind):
    space, truth = make_table(kind)
    rows = run_screening(space, truth, 140, batch_size=3)
    assert truth[rows].sum() >= 0.9 * truth.sum()


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["sway2", "sway3"])
def test_descent_prefers_positive_pole(strategy):
    numbers = np.random.default_rng(0).random((600, 2))
    space = Space(numbers, np.zeros(2, dtype=bool))
    truth = numbers.sum(axis=1) > 1.4
    rows = run_screening(space, truth, 80, strategy=strategy)
    assert truth[rows].mean() > 1.5 * truth.mean()


@pytest.mark.slow
def test_search_terms_decide_first_picks_but_not_later_picks():
    space, truth = make_table("text")
    assert truth[run_screening(space, truth, 5, search_terms="Placebo DOSAGE")].all()

    frame, _ = make_papers(400, 24)
    negative_title = frame["title"][int(truth.argmin())]
    assert run_screening(space, truth, 1, search_terms=negative_title) == [truth.argmin()]

    prior_rows = np.flatnonzero(truth)[:12]
    expected = run_screening(space, truth, 20, prior_rows)
    assert run_screening(space, truth, 20, prior_rows, negative_title) == expected


def test_search_terms_match_categorical_values(create_study):
    flavours = ["Lemon zest", "plain", None, "lemongrass"] * 10
    flours = ["rye"] * 4 + ["oat"] * 36
    frame = pl.DataFrame({"flavour": flavours, "flour": flours, "sugar": range(40)})
    study = create_study(frame, goals={"sold": "find"}, search="lemon rye")
    rows = [question.row for question in study.ask(13)]
    assert rows[0] == 1
    assert set(rows) == {2, 3, 4, *range(1, 41, 4)}


def test_unmatched_search_terms_do_not_change_picks():
    space, truth = make_table("text")
    assert run_screening(space, truth, 8, search_terms="zzzzzz") == run_screening(space, truth, 8)


@pytest.mark.slow
def test_outcomes_of_unlabelled_rows_do_not_change_picks(create_study):
    frame, truth = make_papers(120, 12)

    def run_practice_study(is_relevant, path):
        table = frame.with_columns(pl.Series("relevant", np.where(is_relevant, "yes", "no")))
        study = create_study(
            table, path, goals={"relevant": "find"}, practice=True, search="placebo", budget=15
        )
        row_indices = []
        while questions := study.ask():
            row = questions[0].row
            study.tell(row, study.reveal(row))
            row_indices.append(row - 1)
        return row_indices

    expected = run_practice_study(truth, "original.db")
    is_labelled = np.isin(np.arange(120), expected)
    assert run_practice_study(np.where(is_labelled, truth, ~truth), "inverted.db") == expected


@pytest.mark.slow
def test_resumed_study_picks_same_rows_as_uninterrupted_study(create_study):
    frame, truth = make_papers(120, 12)
    options = {"goals": {"relevant": "find"}, "search": "cohort"}
    uninterrupted = create_study(frame, "uninterrupted.db", **options)
    path = create_study(frame, "resumed.db", **options).path
    for _ in range(16):
        with Study.open(path) as resumed:
            row = uninterrupted.ask()[0].row
            assert resumed.ask()[0].row == row
            for study in (uninterrupted, resumed):
                study.tell(row, {"relevant": "yes" if truth[row - 1] else "no"})


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "search_terms"), [("numbers", ""), ("text", ""), ("text", "remission")])
def test_picks_are_in_order_of_predicted_probability(kind, search_terms):
    space, truth = make_table(kind)
    rows = run_screening(space, truth, 8, [truth.argmax()], search_terms)
    evidence = make_evidence(truth, rows, search_terms=search_terms)
    picks = pick_batch(resolve_strategy("guided"), space, evidence, PickRequest(seed=5, question_count=392))
    probabilities = predict_probabilities(make_problem(space, truth, rows, search_terms=search_terms))
    ranking = np.argsort(-probabilities, kind="stable")
    assert [pick.row for pick in picks] == [row for row in ranking if row not in rows]


@pytest.mark.parametrize("kind", ["numbers", "text"])
def test_probabilities_sum_to_approximate_positive_count(kind):
    space, truth = make_table(kind)
    problem = make_problem(space, truth, range(200), unpicked_rows=range(200))
    probabilities = predict_probabilities(problem)[200:]
    is_positive = truth[200:]
    assert 0.5 < probabilities.sum() / is_positive.sum() < 2
    assert probabilities[is_positive].mean() > 5 * probabilities[~is_positive].mean()


@pytest.mark.slow
def test_same_rows_in_another_table_get_same_probabilities():
    frame, truth = make_papers(100, 10)
    frame = frame.with_columns(year=pl.int_range(100) % 7)
    candidates = load_candidates(frame)
    problem = make_problem(candidates.space, truth, range(40), search_terms="placebo")
    other_space = candidates.build_space(read_table(frame[60:]))
    expected = predict_probabilities(problem)[60:]
    assert np.allclose(predict_probabilities(problem, other_space), expected, atol=1e-5)


def test_mislabelled_row_has_lowest_confidence():
    space, truth = make_table("text")
    mislabelled_row = truth.argmax()
    labels = truth.copy()
    labels[mislabelled_row] = False
    estimate = AIM.estimate_outcomes(make_problem(space, labels, range(400)))["relevant"]
    assert estimate.confidence.argmin() == mislabelled_row


def test_all_classes_except_positive_class_are_negative():
    space, truth = make_table("numbers")
    goals = (Goal("verdict", "find", words=("noise", "bug", "duplicate"), positive_class="bug"),)
    outcomes = np.where(truth, 2.0, np.where(np.arange(400) % 3, 3, 1))[:200, None]
    problem = Problem(AIM, space, Evidence(goals, np.arange(200), outcomes), PickRequest())
    assert problem.scores.tolist() == (~truth[:200]).tolist()
    assert set(AIM.predict(problem, space)["verdict"].value) == {2, 3}


def test_table_without_positives_is_screened_completely():
    space = make_table("text")[0].select_rows(np.arange(60))
    truth = np.zeros(60, dtype=bool)
    rows = run_screening(space, truth, 60, search_terms="the", batch_size=7)
    assert sorted(rows) == list(range(60))

    unfinished = make_problem(space, truth, rows[:-1])
    assert AIM.evaluate_stopping(unfinished) == StoppingAdvice("None found in 59 rows so far.")
    assert predict_probabilities(unfinished).max() < 0.05
    assert AIM.estimate_outcomes(unfinished)["relevant"].confidence.min() > 0.9
    assert AIM.evaluate_stopping(make_problem(space, truth, rows)).can_stop


@pytest.mark.parametrize("rows", [[0], [0, 1], [0, 1, 2]])
def test_constant_inputs_give_finite_probabilities(rows):
    space = Space(np.ones((3, 1)), np.zeros(1, dtype=bool))
    problem = make_problem(space, np.array([True, True, False]), rows)
    assert np.isfinite(predict_probabilities(problem)).all()
    assert np.isfinite(AIM.estimate_outcomes(problem)["relevant"].confidence).all()


def test_can_stop_after_many_consecutive_negatives():
    stopping = evaluate_stopping(1000, np.ones(30), np.arange(44) % 4 == 0, np.zeros(700))
    assert stopping.can_stop
    assert stopping.advice.startswith("41 found; about 0 likely left (0 to ")


def test_cannot_stop_after_recent_positive():
    assert not evaluate_stopping(1000, np.ones(10), np.zeros(900), np.ones(1), np.zeros(15)).can_stop
    constant_rate = evaluate_stopping(1000, np.arange(500) % 25 == 0)
    assert not constant_rate.can_stop
    assert constant_rate.estimate.low <= 20 <= constant_rate.estimate.high


def test_unpicked_rows_are_not_evidence_for_stopping():
    assert not evaluate_stopping(1000, np.ones(41), np.zeros(700), unpicked_rows=range(41, 741)).can_stop
    assert not evaluate_stopping(1000, np.ones(41), np.zeros(400), unpicked_rows=range(41)).can_stop


@pytest.mark.slow
def test_interval_covers_remaining_positives_when_hit_rate_decays():
    rng = np.random.default_rng(0)
    is_covered = []
    for _ in range(100):
        hits = rng.random(2000) < 0.6 / (1 + (np.arange(2000) / rng.uniform(20, 200)) ** 2)
        label_count = rng.integers(100, 1000)
        estimate = evaluate_stopping(2000, hits[:label_count]).estimate
        is_covered.append(estimate.low <= hits[label_count:].sum() <= estimate.high)
    assert np.mean(is_covered) >= 0.75


def test_recall_is_high_with_subsampled_labels(monkeypatch):
    monkeypatch.setattr(ridge_regression, "MAX_ROWS_PER_CLASS", 10)
    space, truth = make_table("text")
    rows = run_screening(space, truth, 100, [truth.argmax()], batch_size=5)
    assert truth[rows].sum() >= 0.9 * truth.sum()
