"""The aim `find`: all rows of one rare class, by always asking the most probable (relevance sampling)."""

from typing import ClassVar, override

import numpy as np

from labeler.core.aims.acquisition.relevance_feedback import (
    compute_relevance_scores,
    predict_held_out_probabilities,
    predict_positive_probabilities,
)
from labeler.core.aims.base import Acquisition, Aim, AimCaptions, Problem, StoppingAdvice
from labeler.core.aims.stopping.p_values import format_p_value
from labeler.core.aims.stopping.recall_test import RECALL_PERCENT, SIGNIFICANCE_LEVEL
from labeler.core.aims.stopping.screening import ScreeningStatistics, get_positive_mask
from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Forecast, Prediction, Query
from labeler.core.space import Space
from labeler.utils.formatting import format_count

# After this many consecutive negatives, a descent leaves the picks to the relevance ranking.
MAX_DESCENT_NEGATIVES = 4
# After this many labels with no positive, the search terms choose only every other question.
KEYWORD_ONLY_LABEL_LIMIT = 10
# The assumed error rates of a person's labels.
FALSE_NEGATIVE_RATE = 0.15
FALSE_POSITIVE_RATE = 0.02


class FindAim(Aim):
    """Finds the rows of the positive class with few labels, as in screening for a systematic review."""

    goal_keywords: ClassVar[dict[str, str]] = {"find": "find every row of the wanted class"}
    has_winner = False
    finds_positives = True
    captions = AimCaptions(
        ranking_heading="Found so far",
        empty_ranking_message="No row has a label yet.",
        tree_heading="What makes a row wanted",
    )
    uses_descent = False

    @override
    def compute_scores(self, problem: Problem) -> FloatArray:
        return np.where(get_positive_mask(problem), 0.0, 1.0)

    @override
    def build_acquisition(self, problem: Problem) -> Acquisition | None:
        if get_positive_mask(problem).any():
            return RelevanceSampling(problem, "The likeliest of the rows left")
        if len(problem.labelled) >= KEYWORD_ONLY_LABEL_LIMIT and problem.question_index % 2:
            return None
        if not problem.get_or_compute(compute_relevance_scores)[problem.is_candidate].any():
            return None
        return RelevanceSampling(problem, "The best match for your search words")

    @override
    def requires_acquisition(self, problem: Problem) -> bool:
        """Return whether the latest `MAX_DESCENT_NEGATIVES` picks after a positive are negative or pending.

        A descent can stay in a region with no positives, which would invalidate the stopping test.
        """
        is_positive = get_positive_mask(problem)
        if not is_positive.any():
            return False
        trailing_negative_count = int(is_positive[::-1].argmax())
        return trailing_negative_count + len(problem.pending) >= MAX_DESCENT_NEGATIVES

    @override
    def evaluate_stopping(self, problem: Problem) -> StoppingAdvice:
        positive_count = int(get_positive_mask(problem).sum())
        if problem.space.is_open and positive_count:
            # Its rows are a sample of the combinations, so there is no population to test.
            return StoppingAdvice(
                f"{positive_count:,} found; the space is too large to say how many are left."
            )
        screening = problem.get_or_compute(ScreeningStatistics)
        if not screening.unread_count and not problem.space.is_open:
            subject = "every allowed row" if screening.excluded_count else "every row"
            sentences = [
                f"{positive_count:,} found; {subject} has been read.",
                *_describe_unrepresented_rows(screening),
            ]
            return StoppingAdvice(" ".join(sentences), can_stop=True, estimate=Forecast(0, 0, 0), p_value=0.0)
        if not len(problem.labelled):
            return StoppingAdvice()
        if not positive_count:
            return StoppingAdvice(f"None found in {format_count(len(problem.labelled), 'row')} so far.")
        estimate = screening.estimate_remaining()
        can_stop = screening.is_significant and not screening.unresolved_count
        interval = f"{estimate.low:,} to {estimate.high:,}"
        summary = f"{positive_count:,} found; about {estimate.value:,} likely left ({interval})."
        advice = " ".join(
            [summary, _describe_stopping_test(screening, can_stop), *_describe_unrepresented_rows(screening)]
        )
        return StoppingAdvice(advice, can_stop, estimate, screening.p_value)

    @override
    def predict(self, problem: Problem, space: Space) -> dict[str, Prediction]:
        """Return a binary prediction for `space`, with the most frequent negative class for all negatives."""
        probabilities = predict_positive_probabilities(problem, space)
        class_codes = _encode_classes(problem, probabilities > 0.5)
        prediction = Prediction(class_codes, confidence=np.maximum(probabilities, 1 - probabilities))
        return {problem.evidence.goals[0].name: prediction}

    @override
    def estimate_outcomes(self, problem: Problem) -> dict[str, Prediction]:
        """Return each labelled row's most probable class, and the posterior probability of its label."""
        is_positive = get_positive_mask(problem)
        if is_positive.any():
            priors = predict_held_out_probabilities(problem)
        else:
            priors = predict_positive_probabilities(problem, problem.space)[problem.feasible_rows]
        # Bayes' rule, with the joint probability of the label and each true class.
        positive_joint = priors * np.where(is_positive, 1 - FALSE_NEGATIVE_RATE, FALSE_NEGATIVE_RATE)
        negative_joint = (1 - priors) * np.where(is_positive, FALSE_POSITIVE_RATE, 1 - FALSE_POSITIVE_RATE)
        confidence = np.where(is_positive, positive_joint, negative_joint) / (positive_joint + negative_joint)
        label_codes = problem.evidence.outcomes[:, 0]
        class_codes = np.where(confidence < 0.5, _encode_classes(problem, ~is_positive), label_codes)
        return {problem.evidence.goals[0].name: Prediction(class_codes, confidence=confidence)}


class RelevanceSampling(Acquisition):
    """Selects the row with the highest relevance score, and gives `reason` for it."""

    def __init__(self, problem: Problem, reason: str) -> None:
        super().__init__(problem)
        self._reason = reason

    @override
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        return self.problem.get_or_compute(compute_relevance_scores)[rows]

    @override
    def select_query(self, rows: IntArray) -> Query:
        row = self.sample_best_row(rows)
        score = self.problem.get_or_compute(compute_relevance_scores)[row]
        # A batch can have more rows than match the search terms.
        is_random = not score and not get_positive_mask(self.problem).any()
        return Query(row, "A random row" if is_random else self._reason)


def _describe_stopping_test(screening: ScreeningStatistics, can_stop: bool) -> str:
    """Return a sentence with the result of the stopping test in `screening`."""
    p_text = format_p_value(screening.p_value)
    if not screening.is_significant:
        return f"Under {RECALL_PERCENT}% may be found ({p_text}; stopping needs p < {SIGNIFICANCE_LEVEL})."
    conclusion = f"Probably {RECALL_PERCENT}% are found ({p_text})"
    return f"{conclusion}, so you could stop." if can_stop else f"{conclusion}."


def _describe_unrepresented_rows(screening: ScreeningStatistics) -> list[str]:
    """Return a sentence for each kind of unread row that the picks do not represent."""
    sentences = []
    if screening.excluded_count:
        count_text = format_count(screening.excluded_count, "row")
        sentences.append(f"This leaves out {count_text} that you ruled out.")
    if screening.added_count:
        sentences.append(f"The unread rows include {screening.added_count:,} that came later.")
    if screening.unresolved_count:
        count_text = format_count(screening.unresolved_count, "skipped or unsettled row")
        sentences.append(f"Before you stop, answer {count_text}, counted here as unread.")
    return sentences


def _encode_classes(problem: Problem, is_positive: BoolArray) -> FloatArray:
    """Return the positive class's code where `is_positive`, and elsewhere the most frequent negative's."""
    goal = problem.evidence.goals[0]
    label_codes = problem.evidence.outcomes[:, 0].astype(int)
    class_counts = np.bincount(label_codes, minlength=len(goal.words) + 1)[1:]
    positive_index = goal.words.index(goal.positive_class)
    class_counts[positive_index] = -1
    return np.where(is_positive, positive_index, class_counts.argmax()) + 1.0
