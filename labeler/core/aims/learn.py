"""The aim `learn`: a prediction for every row, by active learning of classes or of numbers."""

from typing import ClassVar, override

import numpy as np

from labeler.core.aims.acquisition.variance_reduction import INITIAL_CLUSTER_COUNT, ActiveLearningAcquisition
from labeler.core.aims.base import Acquisition, Aim, AimCaptions, Problem, StoppingAdvice
from labeler.core.arrays import BoolArray, FloatArray
from labeler.core.evidence import Forecast, Prediction
from labeler.core.learning.audits import apply_audit_lower_bound
from labeler.core.learning.classifier import Classifier
from labeler.core.learning.learner import Learner, select_evenly_spaced_indices
from labeler.core.learning.regressor import Regressor
from labeler.core.space import Space
from labeler.core.threads import limit_blas_threads
from labeler.utils.formatting import format_list, format_rounded

# Stopping needs this many labels, and an error whose whole interval is within the tolerance.
MIN_LABEL_COUNT = 30
# The tolerance for classification, as a fraction of the rows.
MAX_ERROR_RATE = 0.05
# The tolerance for regression, as a fraction of the answers' mean absolute deviation.
MAX_RELATIVE_ERROR = 0.15
# The regression error is estimated on this many rows, as each needs a product with the whole inverse matrix.
REGRESSION_SAMPLE_SIZE = 400
# The classification error is estimated on as many rows as have this many class scores in total.
MAX_CLASS_SCORE_COUNT = 100_000


class LearnAim(Aim):
    """Trains a classifier or a regressor for each goal with few labels."""

    goal_keywords: ClassVar[dict[str, str]] = {"class": "a class to learn", "learn": "a number to learn"}
    has_winner = False
    captions = AimCaptions(
        ranking_heading="Labelled rows",
        empty_ranking_message="No row has a label yet.",
        tree_heading="What tells the rows apart",
    )
    uses_descent = False

    @override
    def compute_scores(self, problem: Problem) -> FloatArray:
        return np.zeros(len(problem.feasible_rows))

    @override
    def build_acquisition(self, problem: Problem) -> Acquisition | None:
        return ActiveLearningAcquisition(problem, fit_learners(problem))

    @override
    def evaluate_stopping(self, problem: Problem) -> StoppingAdvice:
        if problem.is_labelled.all():
            return StoppingAdvice("Every row has its label.", can_stop=True)
        if not len(problem.feasible_rows):
            return StoppingAdvice()
        if len(problem.feasible_rows) < INITIAL_CLUSTER_COUNT:
            return StoppingAdvice("Too few labels yet to say how good the predictions are.")
        with limit_blas_threads():
            return _evaluate_stopping_by_error(problem)

    @override
    def predict(self, problem: Problem, space: Space) -> dict[str, Prediction]:
        empty_prediction = Prediction(np.full(len(space), np.nan))
        if not len(problem.feasible_rows):
            return {goal.name: empty_prediction for goal in problem.evidence.goals}
        with limit_blas_threads():
            return {
                learner.goal.name: learner.predict(space) if learner.can_predict else empty_prediction
                for learner in fit_learners(problem)
            }

    @override
    def estimate_outcomes(self, problem: Problem) -> dict[str, Prediction]:
        """Return the leave-one-out predictions for the labelled rows, by goal name."""
        if not len(problem.feasible_rows):
            return {}
        with limit_blas_threads():
            return {
                learner.goal.name: _expand_prediction(learner.predict_leave_one_out(), ~np.isnan(answers))
                for learner, answers in zip(fit_learners(problem), problem.evidence.outcomes.T, strict=True)
                if learner.can_predict
            }


def fit_learners(problem: Problem) -> list[Learner]:
    """Return a fitted learner for each goal of `problem`.

    The latest learners are cached in the space, since the stopping rule and the next question both need them.
    """
    space = problem.space
    evidence = problem.evidence
    learners: list[Learner] = []
    for goal_index, (goal, outcomes) in enumerate(zip(evidence.goals, evidence.outcomes.T, strict=True)):
        learner_type = Classifier if goal.is_nominal else Regressor
        has_answer = ~np.isnan(outcomes)
        rows = evidence.rows[has_answer]
        answers = outcomes[has_answer]
        cache_key = learner_type, goal_index
        learner = space.cache.get(cache_key)
        if not (
            learner and learner.goal == goal and learner.has_same_label_prefix(rows, answers, len(space))
        ):
            learner = learner_type(space, goal, rows, answers, learner)
            space.cache[cache_key] = learner
        learners.append(learner)
    return learners


def _evaluate_stopping_by_error(problem: Problem) -> StoppingAdvice:
    """Return the advice on stopping, from the estimated prediction error for each goal of `problem`."""
    all_learners = fit_learners(problem)
    trained_learners = [
        learner
        for learner in all_learners
        if len(learner.rows) >= INITIAL_CLUSTER_COUNT and np.ptp(learner.answers)
    ]
    if not trained_learners:
        return StoppingAdvice("The answers do not differ yet, so there is nothing to learn from: keep going.")
    errors = [_estimate_error(problem, learner) for learner in trained_learners]
    is_fully_trained = len(trained_learners) == len(all_learners)
    can_stop = is_fully_trained and all(map(_is_within_tolerance, trained_learners, errors, strict=True))
    conclusion = "more labels may add little, so you could stop" if can_stop else "more labels may help"
    first_goal_error = errors[0] if trained_learners[0] is all_learners[0] else None
    advice = f"{_describe_errors(trained_learners, errors)}: {conclusion}."
    return StoppingAdvice(advice, can_stop, first_goal_error)


def _estimate_error(problem: Problem, learner: Learner) -> Forecast:
    """Return the estimated prediction error of `learner` on the unlabelled rows of `problem`."""
    rows = learner.pool_rows[~problem.is_labelled[learner.pool_rows]]
    if not len(rows):
        rows = np.flatnonzero(~problem.is_labelled)
    is_nominal = learner.goal.is_nominal
    sample_size = MAX_CLASS_SCORE_COUNT // learner.targets.shape[1] if is_nominal else REGRESSION_SAMPLE_SIZE
    rows = rows[select_evenly_spaced_indices(len(rows), sample_size)]
    estimate = learner.estimate_error(learner.build_view(rows), len(problem.space) - len(problem.labelled))
    return apply_audit_lower_bound(estimate, problem.evidence.audit_errors) if is_nominal else estimate


def _is_within_tolerance(learner: Learner, error: Forecast) -> bool:
    """Return whether `learner` has enough labels, and `error.high` is low enough, to stop."""
    deviation = float(np.abs(learner.answers - np.median(learner.answers)).mean())
    tolerance = MAX_ERROR_RATE if learner.goal.is_nominal else MAX_RELATIVE_ERROR * deviation
    return len(learner.rows) >= MIN_LABEL_COUNT and error.high <= tolerance


def _describe_errors(learners: list[Learner], errors: list[Forecast]) -> str:
    """Return a clause that states the `errors` of `learners`. A nominal goal is the only goal."""
    if learners[0].goal.is_nominal:
        value, low, high = (f"{rate:.1%}" if 0.0005 < rate < 0.0095 else f"{rate:.0%}" for rate in errors[0])
        return f"About {value} of the predictions are wrong (likely {low} to {high})"
    error_texts = (
        f"{format_rounded(error.value, 2)} for {learner.goal.name}"
        for learner, error in zip(learners, errors, strict=True)
    )
    return f"A prediction is typically off by {format_list(error_texts)}"


def _expand_prediction(prediction: Prediction, has_answer: BoolArray) -> Prediction:
    """Return `prediction` expanded to the length of `has_answer`, with NaN where that is False."""

    def expand_values(values: FloatArray) -> FloatArray:
        expanded_values = np.full(len(has_answer), np.nan)
        expanded_values[has_answer] = values
        return expanded_values

    optional_fields = (None if values is None else expand_values(values) for values in prediction[1:])
    return Prediction(expand_values(prediction.value), *optional_fields)
