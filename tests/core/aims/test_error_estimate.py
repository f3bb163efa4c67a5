"""The estimate of prediction error when the outcomes are independent of the inputs."""

import numpy as np
import polars as pl
import pytest

from tests.support.papers import make_papers

pytestmark = pytest.mark.slow

ROW_COUNT = 300


def make_inputs(kind):
    if kind == "unique symbols":
        return pl.DataFrame({"code": [f"k{index}x" for index in range(ROW_COUNT)]})
    if kind == "text":
        return make_papers(ROW_COUNT, 0, abstract_length=10)[0].select("abstract")
    return pl.DataFrame(np.random.default_rng(1).random((ROW_COUNT, 5)))


@pytest.fixture
def run_study(create_study):
    def run(kind, goal, truth, label_count):
        """Return the estimate, and the predictions and the truth for the unlabelled rows."""
        inputs = make_inputs(kind)
        options = {"inputs": ["code"], "symbolic": ["code"]} if kind == "unique symbols" else {}
        study = create_study(inputs, None, goals={"answer": goal}, budget=label_count, **options)
        while questions := study.ask():
            study.tell(questions[0].row, {"answer": truth[questions[0].row - 1].item()})
        unlabelled = study.export().filter(pl.col("answer").is_null())
        expected = truth[unlabelled["labeler_row"].to_numpy() - 1]
        return study.progress().estimate, unlabelled["labeler_predicted_answer"].to_numpy(), expected

    return run


def make_classes(class_count):
    codes = np.random.default_rng(2).integers(class_count, size=ROW_COUNT)
    return np.array([f"class{code}" for code in codes])


def test_table_sorted_by_class_does_not_lower_estimate(run_study):
    estimate, predicted, expected = run_study("unique symbols", "class", np.sort(make_classes(8)), 50)
    assert estimate.value == pytest.approx(np.mean(predicted != expected), abs=0.12)


@pytest.mark.parametrize(("kind", "class_count"), [("numbers", 2), ("numbers", 8), ("text", 3)])
def test_estimate_for_random_classes_is_near_random_baseline(run_study, kind, class_count):
    estimate, predicted, expected = run_study(kind, "class", make_classes(class_count), 70)
    error_rate = np.mean(predicted != expected)
    assert estimate.value == pytest.approx(1 - 1 / class_count, abs=0.12)
    assert estimate.low <= error_rate <= estimate.high


@pytest.mark.parametrize("kind", ["unique symbols", "numbers", "text"])
def test_interval_covers_error_for_random_numbers(run_study, kind):
    truth = np.random.default_rng(2).normal(size=ROW_COUNT)
    estimate, predicted, expected = run_study(kind, "learn", truth, 50)
    assert estimate.low <= np.abs(predicted - expected).mean() <= estimate.high


def test_estimate_is_bounded_below_by_audit_errors(create_study):
    study = create_study(pl.DataFrame({"x": range(ROW_COUNT)}), None, goals={"answer": "class"}, budget=100)
    for row in range(1, ROW_COUNT, 4):
        study.tell(row, {"answer": "low" if row <= ROW_COUNT / 2 else "high"})
    assert study.progress().estimate.value < 0.1
    for question in study.ask(5, check=True):
        study.tell(question.row, {"answer": "high" if question.row <= ROW_COUNT / 2 else "low"})
    # Five errors in five audits have probability 0.1 at this rate.
    assert study.progress().estimate.value == pytest.approx(0.1 ** (1 / 5))
