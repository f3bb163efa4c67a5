"""Predictions for single rows: those worth reviewing, and the labels that the model contradicts."""

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.evidence import Prediction
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.outcomes import to_stored_outcome
from labeler.study.records import RowPrediction
from labeler.study.results.study_results import StudyResults


def select_predictions_to_review(results: StudyResults, count: int) -> list[RowPrediction]:
    """Return the first goal's predictions for up to `count` unlabelled rows that may still be asked.

    If the goal has a positive class, they are the rows with the highest probability of that class. For any
    other goal, they are the rows with the most uncertain predictions.
    """
    if not results.evidence.goals:
        raise LabelerError("A comparing study has no outcomes to predict; read its tree instead.")
    goal = results.evidence.goals[0]
    prediction = results.predictions[goal.name]
    priorities = _compute_review_priorities(goal, prediction)
    is_labelled = results.problem.is_labelled[: len(prediction.value)]
    indices = np.flatnonzero(~is_labelled & ~np.isnan(prediction.value) & ~results.excluded_mask)
    top_indices = indices[np.argsort(-priorities[indices], kind="stable")[:count]]
    return [
        _build_row_prediction(results, goal, prediction, prediction_index=index, candidate_index=index)
        for index in top_indices.tolist()
    ]


def _compute_review_priorities(goal: Goal, prediction: Prediction) -> FloatArray:
    """Return each row's priority for review, where a higher value comes first.

    The priority is the probability of the positive class if `goal` has one, the negated confidence for any
    other nominal goal, and otherwise the width of the prediction interval (0 if there is no interval).
    """
    probabilities = compute_positive_probability(goal, prediction)
    if probabilities is not None:
        return probabilities
    if goal.is_nominal and prediction.confidence is not None:
        return -prediction.confidence
    if prediction.low is None or prediction.high is None:
        return np.zeros(len(prediction.value))
    return prediction.high - prediction.low


def find_suspect_labels(results: StudyResults, count: int) -> list[RowPrediction]:
    """Return the estimates for at most `count` labels that the other labels contradict, goal by goal."""
    suspects = []
    for goal, outcomes in zip(results.evidence.goals, results.evidence.outcomes.T, strict=True):
        estimate = results.estimates.get(goal.name)
        if not estimate:
            continue
        if goal.is_nominal and estimate.confidence is not None:
            discrepancies = np.where(estimate.value == outcomes, 0, 0.5 - estimate.confidence)
        elif estimate.low is not None and estimate.high is not None:
            discrepancies = np.abs(outcomes - estimate.value) / (estimate.high - estimate.low + 1e-300) - 1
        else:
            continue
        # An estimate's confidence refers to the recorded class, not to the predicted one.
        prediction = estimate._replace(confidence=None)
        for index in np.argsort(-discrepancies, kind="stable")[:count].tolist():
            if discrepancies[index] > 0:
                candidate_index = results.problem.feasible_rows[index]
                suspects.append(_build_row_prediction(results, goal, prediction, index, candidate_index))
    return suspects[:count]


def _build_row_prediction(
    results: StudyResults, goal: Goal, prediction: Prediction, prediction_index: int, candidate_index: int
) -> RowPrediction:
    """Return element `prediction_index` of `prediction`, which belongs to candidate `candidate_index`."""

    def get_element(values: FloatArray | None) -> float | None:
        return None if values is None else float(values[prediction_index])

    result = results.get_result(int(results.candidates.row_numbers[candidate_index]))
    outcome = to_stored_outcome(goal, float(prediction.value[prediction_index]))
    if goal.is_nominal:
        return RowPrediction(result, goal.name, outcome, confidence=get_element(prediction.confidence))
    return RowPrediction(
        result, goal.name, outcome, low=get_element(prediction.low), high=get_element(prediction.high)
    )


def sample_confidences(results: StudyResults, goal_name: str, max_count: int) -> list[float]:
    """Return the confidences for `goal_name` of at most `max_count` random unlabelled rows, ascending."""
    indices = np.flatnonzero(~results.problem.is_labelled)
    if not results.ranking or not len(indices):
        return []
    # The seed is fixed, so that the same labels always give the same sample.
    sample = np.random.default_rng(0).choice(indices, min(len(indices), max_count), replace=False)
    confidences = results.predict(results.problem.space.select_rows(sample))[goal_name].confidence
    if confidences is None:
        return []
    return sorted(confidences[~np.isnan(confidences)].tolist())


def compute_positive_probability(goal: Goal, prediction: Prediction) -> FloatArray | None:
    """Return each row's probability of the positive class of `goal`, or None if that is undefined."""
    if not goal.positive_class or prediction.confidence is None:
        return None
    is_positive = prediction.value == goal.positive_code
    return np.where(is_positive, prediction.confidence, 1 - prediction.confidence)
