"""The `learn` aim on small synthetic tables."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem
from labeler.core.evidence import Evidence, PickRequest
from labeler.core.goals import Goal
from labeler.core.learning import learner
from labeler.core.learning.calibration import build_prequential_record, fit_calibration
from labeler.core.learning.feature_encoder import FeatureEncoder
from labeler.core.learning.sparse_gaussian_process import SparseGaussianProcess, fit_projected_process
from labeler.core.learning.sum_kernel import KernelVariances, SumKernel
from labeler.core.space import Space
from labeler.core.strategies.guided import GuidedDescent
from labeler.core.strategies.harness import pick_batch

pytestmark = pytest.mark.filterwarnings("error")

CLASS_GOAL = Goal("answer", "class")
NUMERIC_GOAL = Goal("answer", "learn")
AIM = resolve_aim([CLASS_GOAL])
parametrize_goal = pytest.mark.parametrize("goal", [CLASS_GOAL, NUMERIC_GOAL], ids=["class", "number"])

IMPORT_CHECK_SOURCE = """
import sys

import numpy as np

from labeler.core.goals import Goal
from labeler.core.space import Space
from tests.support.trials import run_trials

values = np.random.default_rng(0).random((600, 3))
truth = 1.0 + (values[:, 0] > values[:, 1])
space = Space(values, np.zeros(3, dtype=bool))
assert len(run_trials(space, [Goal("answer", "class")], truth.__getitem__, 12)) == 12
assert "sklearn" not in sys.modules
"""


def make_numeric_space(values):
    return Space(values, np.zeros(values.shape[1], dtype=bool))


def make_blobs(class_sizes, input_count=4, separation=4.0):
    """Return a space with one Gaussian cluster per class, and the class of each row."""
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    centers = separation * rng.normal(size=(len(class_sizes), input_count))
    values = centers[classes] + rng.normal(size=(len(classes), input_count))
    return make_numeric_space(values), classes + 1.0


def make_diagonal_classes(row_count=600, input_count=3):
    """Return a uniform space, and two classes whose boundary is the diagonal of the first two inputs."""
    values = np.random.default_rng(0).random((row_count, input_count))
    return make_numeric_space(values), 1.0 + (values[:, 0] > values[:, 1])


def make_text_classes(row_count=900):
    """Return a text-only space and three classes, each indicated by 60 of the 500 words."""
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=row_count)
    word_counts = 1.0 * (rng.random((row_count, 500)) < 0.02)
    class_words = 60 * classes[:, None] + rng.integers(60, size=(row_count, 5))
    word_counts[np.arange(row_count)[:, None], class_words] = 1
    vectors = word_counts / np.linalg.norm(word_counts, axis=1, keepdims=True)
    vectors[-1] = 0
    space = Space(np.zeros((row_count, 0)), np.zeros(0, bool), csr_array(vectors.astype(np.float32)))
    return space, classes + 1.0


def make_evidence(truth, rows, goal=CLASS_GOAL, **evidence_fields):
    rows = np.array(rows, dtype=np.int64)
    return Evidence((goal,), rows, truth[rows, np.newaxis], **evidence_fields)


def make_problem(space, truth, rows, goal=CLASS_GOAL):
    return Problem(AIM, space, make_evidence(truth, rows, goal), PickRequest())


def pick_rows(space, truth, label_count, goal=CLASS_GOAL, prior_rows=(), batch_size=1):
    """Return `prior_rows` followed by batches of guided picks, at least `label_count` rows in total."""
    rows = list(prior_rows)
    request = PickRequest(question_count=batch_size)
    while len(rows) < label_count:
        picks = pick_batch(GuidedDescent(), space, make_evidence(truth, rows, goal), request)
        rows += [pick.row for pick in picks]
    return rows


def predict_answers(space, truth, rows, goal=CLASS_GOAL):
    return AIM.predict(make_problem(space, truth, rows, goal), space)["answer"]


def compute_error_rate(space, truth, rows):
    return np.mean(predict_answers(space, truth, rows).value != truth)


def evaluate_stopping(space, truth, rows, goal=CLASS_GOAL):
    return AIM.evaluate_stopping(make_problem(space, truth, rows, goal))


def test_first_picks_cover_every_cluster():
    space, truth = make_blobs([200, 150, 100, 50, 30, 20])
    assert set(truth[pick_rows(space, truth, 10)]) == set(truth)


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [1, 10])
def test_classification_error_is_lower_than_with_random_picks(batch_size):
    space, truth = make_diagonal_classes()
    baseline_errors = [
        compute_error_rate(space, truth, range(start, start + 40)) for start in range(0, 200, 40)
    ]
    rows = pick_rows(space, truth, 40, batch_size=batch_size)
    assert compute_error_rate(space, truth, rows) < 0.6 * np.mean(baseline_errors)


@pytest.mark.slow
def test_regression_beats_random_picks_and_intervals_are_calibrated():
    space, _ = make_diagonal_classes()
    noise = np.random.default_rng(1).normal(0, 0.03, 600)
    truth = np.sin(6 * space.values[:, 0]) + space.values[:, 1] ** 2 + noise

    def compute_mean_error(rows):
        return np.abs(predict_answers(space, truth, rows, NUMERIC_GOAL).value - truth).mean()

    rows = pick_rows(space, truth, 60, NUMERIC_GOAL)
    baseline_errors = [compute_mean_error(range(start, start + 25)) for start in range(0, 200, 25)]
    assert compute_mean_error(rows[:25]) < np.mean(baseline_errors)

    prediction = predict_answers(space, truth, rows, NUMERIC_GOAL)
    is_covered = (prediction.low <= truth) & (truth <= prediction.high)
    assert 0.65 < np.delete(is_covered, rows).mean() < 0.95
    estimate = evaluate_stopping(space, truth, rows, NUMERIC_GOAL).estimate
    assert estimate.low < compute_mean_error(rows) < estimate.high


def test_batch_is_spread_along_decision_boundary():
    space, truth = make_diagonal_classes(2000, 2)
    rows = pick_rows(space, truth, 28, prior_rows=range(20), batch_size=8)[20:]
    boundary_segments = (4 * space.values[rows].mean(axis=1)).astype(int)
    assert len(set(rows)) == 8
    assert len(set(boundary_segments)) >= 3


@pytest.mark.slow
@parametrize_goal
@pytest.mark.parametrize("prior_count", [0, 60, 570])
def test_resumed_study_picks_same_rows_as_uninterrupted_study(goal, prior_count):
    space, truth = make_diagonal_classes(3000)
    rows = pick_rows(space, truth, prior_count + 12, goal, range(prior_count))
    for label_count in (prior_count + 3, prior_count + 11):
        uncached_space = make_numeric_space(space.values)
        resumed_rows = pick_rows(uncached_space, truth, label_count + 1, goal, rows[:label_count])
        assert resumed_rows[-1] == rows[label_count]


def test_corrected_label_invalidates_cached_model():
    space, truth = make_diagonal_classes()
    before = predict_answers(space, truth, range(70))
    corrected_truth = np.append(3 - truth[:5], truth[5:])
    after = predict_answers(space, corrected_truth, range(70))
    expected = predict_answers(make_numeric_space(space.values), corrected_truth, range(70))
    assert np.array_equal(after.confidence, expected.confidence)
    assert not np.array_equal(after.confidence, before.confidence)


@pytest.mark.slow
@parametrize_goal
def test_outcomes_of_unlabelled_rows_do_not_change_picks(goal):
    space, truth = make_diagonal_classes()
    rows = pick_rows(space, truth, 25, goal)
    altered_truth = np.full(len(truth), 7.0)
    altered_truth[rows] = truth[rows]
    assert pick_rows(make_numeric_space(space.values), altered_truth, 25, goal) == rows


@pytest.mark.slow
def test_class_codes_and_unused_classes_do_not_change_picks():
    space, truth = make_blobs([100, 100, 100], separation=1)
    expected = pick_rows(space, truth, 30)
    nine_class_goal = replace(CLASS_GOAL, words=tuple("abcdefghi"))
    assert pick_rows(make_numeric_space(space.values), 11 - 3 * truth, 30, nine_class_goal) == expected


def test_pick_has_forecast_that_its_reason_does_not_reveal():
    space, truth = make_blobs([100, 100])
    [pick] = pick_batch(GuidedDescent(), space, make_evidence(truth, range(20)), PickRequest())
    predicted_class = predict_answers(space, truth, range(20)).value[pick.row]
    assert pick.forecasts["answer"] == (predicted_class,) * 3
    assert len(pick.reason) <= 70
    assert not any(map(str.isdigit, pick.reason))


@pytest.mark.slow
@pytest.mark.parametrize("label_count", [200, 900])
def test_confidence_and_error_estimate_are_calibrated(label_count):
    space, truth = make_blobs([700, 700, 700], separation=1.5)
    prediction = predict_answers(space, truth, range(label_count))
    confidence = prediction.confidence[label_count:]
    is_correct = (prediction.value == truth)[label_count:]
    is_confident = confidence > np.median(confidence)
    assert confidence[is_confident].mean() == pytest.approx(is_correct[is_confident].mean(), abs=0.05)
    assert confidence[~is_confident].mean() == pytest.approx(is_correct[~is_confident].mean(), abs=0.1)
    estimate = evaluate_stopping(space, truth, range(label_count)).estimate
    assert estimate.low < 1 - is_correct.mean() < estimate.high


@pytest.mark.slow
def test_can_stop_with_separable_classes_but_not_with_random_classes():
    space, truth = make_blobs([300, 300])
    stopping = evaluate_stopping(space, truth, pick_rows(space, truth, 100))
    assert stopping.can_stop is True
    assert "you could stop" in stopping.advice

    shuffled_truth = np.random.default_rng(0).permutation(truth)
    stopping = evaluate_stopping(space, shuffled_truth, pick_rows(space, shuffled_truth, 100))
    assert stopping.can_stop is False
    assert "you could stop" not in stopping.advice
    assert stopping.estimate.low > 0.1


@pytest.mark.slow
@pytest.mark.parametrize("label_count", [70, 600])
def test_only_mislabelled_row_has_low_confidence(label_count):
    space, truth = make_blobs([300, 300, 300])
    labels = truth.copy()
    labels[7] = truth[7] % 3 + 1
    estimate = AIM.estimate_outcomes(make_problem(space, labels, range(label_count)))["answer"]
    assert estimate.value[7] == truth[7]
    assert np.flatnonzero(estimate.confidence < 0.5).tolist() == [7]


def test_single_observed_class_gives_no_estimate_and_explores():
    space, truth = make_blobs([500, 5])
    rows = np.flatnonzero(truth == 1)[:40].tolist()
    stopping = evaluate_stopping(space, truth, rows)
    assert not stopping.can_stop
    assert stopping.estimate is None
    assert predict_answers(space, truth, rows).confidence.max() < 1
    assert 2 in truth[pick_rows(space, truth, 43, prior_rows=rows)]


@pytest.mark.slow
def test_error_rate_is_low_with_200_classes():
    space, truth = make_blobs([6] * 200, input_count=10)
    rows = pick_rows(space, truth, 260, batch_size=10)
    assert len(set(truth[rows])) > 180
    assert compute_error_rate(space, truth, rows) < 0.12
    assert compute_error_rate(space, truth, range(700)) < 0.05


def test_singleton_class_is_trusted_and_not_overpredicted():
    space, truth = make_blobs([150, 150, 1])
    rows = [*np.flatnonzero(truth < 3)[:66], *np.flatnonzero(truth == 3)]
    assert compute_error_rate(space, truth, rows) < 0.01
    assert AIM.estimate_outcomes(make_problem(space, truth, rows))["answer"].confidence[-1] > 0.5


@pytest.mark.slow
@parametrize_goal
@pytest.mark.parametrize(
    "values",
    [
        np.ones((14, 2)),
        np.full((14, 1), np.nan),
        np.zeros((1, 1)),
        np.eye(3),
        np.tile([[0.0], [1e150]], (7, 1)),
    ],
)
def test_degenerate_table_is_labelled_completely(goal, values):
    space = make_numeric_space(values)
    truth = 1.0 + np.arange(len(values)) % 2
    rows = pick_rows(space, truth, len(values), goal)
    assert sorted(rows) == list(range(len(values)))

    min_label_count = 1 if goal.is_nominal else 4
    for label_count in range(len(rows) + 1):
        problem = make_problem(space, truth, rows[:label_count], goal)
        assert AIM.evaluate_stopping(problem).can_stop == (label_count == len(rows))
        predicted = AIM.predict(problem, space)["answer"].value
        assert np.isfinite(predicted).all() == (label_count >= min_label_count)
        assert all(len(estimate.value) == label_count for estimate in AIM.estimate_outcomes(problem).values())


def test_constant_outcome_is_predicted_exactly():
    space, _ = make_diagonal_classes()
    truth = np.full(600, 2.5)
    rows = pick_rows(space, truth, 15, NUMERIC_GOAL)
    assert predict_answers(space, truth, rows, NUMERIC_GOAL).value == pytest.approx(truth)


@pytest.mark.slow
@pytest.mark.parametrize("is_categorical", [False, True])
def test_class_is_learned_from_missingness(is_categorical):
    values = np.random.default_rng(0).integers(5, size=(300, 3)).astype(float)
    values[::3, 0] = np.nan
    values[::7, 1] = np.nan
    space = Space(values, np.full(3, is_categorical))
    truth = 1.0 + np.isnan(values[:, 0])
    assert compute_error_rate(space, truth, pick_rows(space, truth, 30)) < 0.02


@pytest.mark.slow
def test_class_is_learned_from_one_of_1000_inputs():
    values = np.random.default_rng(0).random((500, 1000))
    space = make_numeric_space(values)
    truth = 1.0 + (values[:, 617] > 0.5)
    assert compute_error_rate(space, truth, pick_rows(space, truth, 80, batch_size=10)) < 0.1


@pytest.mark.slow
@parametrize_goal
def test_picks_avoid_infeasible_region(goal):
    space, truth = make_diagonal_classes()
    feasible_rows = []
    infeasible_rows = []
    for _ in range(60):
        evidence = make_evidence(truth, feasible_rows, goal, infeasible=np.array(infeasible_rows, int))
        [pick] = pick_batch(GuidedDescent(), space, evidence, PickRequest())
        if space.values[pick.row, 0] > 0.6:
            infeasible_rows.append(pick.row)
        else:
            feasible_rows.append(pick.row)
    assert len(infeasible_rows) < 15


def test_multiple_numeric_goals_allow_missing_outcomes():
    space, _ = make_diagonal_classes()
    goals = (NUMERIC_GOAL, Goal("other", "learn"), Goal("none", "learn"))
    outcomes = space.values[:40].copy()
    outcomes[::2, 1] = np.nan
    outcomes[:, 2] = np.nan
    evidence = Evidence(goals, np.arange(40), outcomes)
    problem = Problem(AIM, space, evidence, PickRequest())
    predictions = AIM.predict(problem, space)
    assert np.abs(predictions["other"].value - space.values[:, 1]).mean() < 0.05
    assert np.isnan(predictions["none"].value).all()
    assert np.isnan(AIM.estimate_outcomes(problem)["other"].value).tolist() == [True, False] * 20
    assert "for other" in AIM.evaluate_stopping(problem).advice
    picks = pick_batch(GuidedDescent(), space, evidence, PickRequest(question_count=2))
    assert [set(pick.forecasts) for pick in picks] == [{"answer", "other"}] * 2


def test_same_rows_in_another_table_get_same_predictions():
    space, truth = make_diagonal_classes()
    expected = predict_answers(space, truth, range(50)).confidence[100:120]
    problem = make_problem(space, truth, range(50))
    prediction = AIM.predict(problem, space.select_rows(np.arange(100, 120)))["answer"]
    assert prediction.confidence == pytest.approx(expected, abs=1e-3)
    assert len(AIM.predict(problem, space.select_rows(np.arange(0)))["answer"].value) == 0


def test_picks_find_few_unblocked_rows_in_large_table():
    space, truth = make_diagonal_classes(20_000)
    request = PickRequest(question_count=9, blocked_rows=tuple(range(25, 20_000)))
    picks = pick_batch(GuidedDescent(), space, make_evidence(truth, range(20)), request)
    assert sorted(pick.row for pick in picks) == [20, 21, 22, 23, 24]


@pytest.mark.slow
@pytest.mark.parametrize(("label_count", "max_error_rate"), [(100, 0.15), (600, 0.02)])
def test_classes_are_learned_from_text_only(label_count, max_error_rate):
    space, truth = make_text_classes()
    rows = pick_rows(space, truth, label_count, prior_rows=range(label_count - 10), batch_size=5)
    assert compute_error_rate(space, truth, rows) < max_error_rate
    assert evaluate_stopping(space, truth, rows).estimate.low < max_error_rate


@pytest.mark.parametrize("make_table", [make_diagonal_classes, make_text_classes])
def test_incremental_and_projected_processes_match_exact_fit(make_table):
    def predict_means(process, points):
        return process.predict_means(process.build_view(points))

    space, truth = make_table(120)
    encoder = FeatureEncoder.from_space(space)
    points = encoder.encoded_sample
    targets = 1.0 * (truth[:80, None] == [1, 2])
    kernel = SumKernel(KernelVariances(1, 0.1, 0.1, 0.2, 1, 0.3), np.ones(len(encoder.feature_columns)))
    prior = SparseGaussianProcess.from_kernel(kernel)

    expected_means = predict_means(prior.with_observations(points[:80], targets), points)
    incremental = prior.with_observations(points[:50], targets[:50])
    incremental = incremental.with_observations(points[50:80], targets[50:])
    projected = fit_projected_process(kernel, points[:80], targets, np.arange(80))
    assert predict_means(incremental, points) == pytest.approx(expected_means, abs=1e-3)
    assert predict_means(projected, points) == pytest.approx(expected_means, abs=0.05)

    prefix_process = prior.with_observations(points[:70], targets[:70])
    expected_innovation = targets[70:71] - predict_means(prefix_process, points[70:71])
    assert incremental.compute_innovations(10)[:1] == pytest.approx(expected_innovation, abs=1e-3)

    loo_process = prior.with_observations(points[1:80], targets[1:])
    expected_residual = targets[:1] - predict_means(loo_process, points[:1])
    assert incremental.compute_loo_residuals(np.arange(1))[0] == pytest.approx(expected_residual, abs=1e-3)


@pytest.mark.slow
def test_size_of_inverted_matrices_is_bounded(monkeypatch):
    space, truth = make_diagonal_classes(4000)
    matrix_sizes = []
    invert_matrix = np.linalg.inv

    def record_inversion(matrix):
        matrix_sizes.append(len(matrix))
        return invert_matrix(matrix)

    monkeypatch.setattr(np.linalg, "inv", record_inversion)
    assert compute_error_rate(space, truth, range(3000)) < 0.02
    assert max(matrix_sizes) <= learner.MAX_EXACT_LABEL_COUNT


@pytest.mark.slow
def test_picking_does_not_import_scikit_learn():
    assert subprocess.run([sys.executable, "-c", IMPORT_CHECK_SOURCE], check=False).returncode == 0


def test_high_scores_get_low_confidence_after_inaccurate_predictions():
    rng = np.random.default_rng(0)
    codes = np.append(np.arange(8), rng.integers(8, size=42))
    record = build_prequential_record(codes, np.arange(50), 0.01 * rng.random((50, 8)))
    unlabelled_scores = np.tile(np.eye(8)[0], (200, 1))
    calibration = fit_calibration(codes, record, unlabelled_scores)
    assert calibration.compute_confidence(unlabelled_scores).max() < 0.3


@pytest.mark.slow
def test_error_estimate_for_random_classes_is_high_beyond_exact_label_limit():
    space, truth = make_diagonal_classes(1500)
    shuffled_truth = np.random.default_rng(0).permutation(truth)
    assert evaluate_stopping(space, shuffled_truth, range(640)).estimate.value > 0.45
