"""Inter-rater agreement between the authors of a study."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.parsing.class_names import with_added_classes
from labeler.parsing.outcomes import format_outcome, from_stored_outcome
from labeler.storage import StoredOutcomes
from labeler.study.records import RowPrediction, RowResult
from labeler.study.results.row_predictions import find_suspect_labels
from labeler.study.results.study_results import StudyResults

MAX_SUSPECT_LABELS = 10


@dataclass(frozen=True)
class GoalAgreement:
    """The agreement on one goal. `measure` names the coefficient in `value`."""

    goal: str
    measure: str
    value: float | None
    """1 is full agreement and 0 is chance. None while the answers do not vary."""
    rows: int
    same: float
    """The fraction of the pairs of answers that are equal."""
    confused: list[tuple[str, str, int]]
    """Pairs of categories that were given to the same row, with their counts, in descending order."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "goal": self.goal,
            "measure": self.measure,
            "value": self.value,
            "rows": self.rows,
            "same": self.same,
            "confused": list(self.confused),
        }


@dataclass(frozen=True)
class Agreement:
    """The agreement on each goal, and the rows whose labels need another look."""

    goals: list[GoalAgreement]
    disputed: list[RowResult]
    """The rows whose authors disagree: tied rows first, then by descending difference between the answers."""
    doubted: list[RowPrediction]
    """The labels that the model contradicts most."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "goals": [agreement.to_dict() for agreement in self.goals],
            "disputed": [result.to_dict() for result in self.disputed],
            "doubted": [prediction.to_dict() for prediction in self.doubted],
        }


class _AnswerPair(NamedTuple):
    """Two authors' answers for one row, in the order of their names."""

    row: int
    authors: tuple[str, str]
    first: float
    second: float

    @property
    def values(self) -> tuple[float, float]:
        return self.first, self.second


def compute_agreement(results: StudyResults) -> Agreement:
    """Return the agreement in `results`. Coefficients use blind answers, and disputes the current ones."""
    state = results.view.state
    blind_answers = results.view.get_blind_answers()
    current_answers = {row: state.get_aggregate(row).opinions for row in blind_answers}
    goal_agreements = []
    differences: dict[int, float] = {}
    for goal in state.goals:
        blind_goal = _with_blind_classes(goal, blind_answers)
        if blind_pairs := _build_answer_pairs(blind_goal, blind_answers):
            goal_agreements.append(_measure_agreement(blind_goal, blind_pairs))
        pairs = _build_answer_pairs(goal, current_answers)
        value_range = np.inf if goal.is_nominal or not pairs else np.ptp([pair.values for pair in pairs])
        for row, _, first, second in pairs:
            if first != second:
                differences[row] = differences.get(row, 0.0) + abs(first - second) / value_range
    rows = sorted(
        differences, key=lambda row: (state.get_row_state(row) != "disputed", -differences[row], row)
    )
    return Agreement(
        goals=goal_agreements,
        disputed=[results.get_result(row) for row in rows],
        doubted=find_suspect_labels(results, MAX_SUSPECT_LABELS),
    )


def _with_blind_classes(goal: Goal, answers: Mapping[int, Mapping[str, StoredOutcomes]]) -> Goal:
    """Return `goal` extended by the classes that occur in the blind `answers`, if `goal` is nominal.

    `goal` may lack such a class, because undoing an answer drops the class that the answer added.
    """
    if not goal.is_nominal:
        return goal
    class_names = (
        outcomes[goal.name]
        for outcomes_by_author in answers.values()
        for outcomes in outcomes_by_author.values()
        if goal.name in outcomes
    )
    return with_added_classes(goal, class_names)


def _build_answer_pairs(goal: Goal, answers: Mapping[int, Mapping[str, StoredOutcomes]]) -> list[_AnswerPair]:
    """Return each pair of authors' values of `goal` in `answers`, which is keyed by row and then author."""
    pairs = []
    for row, outcomes_by_author in answers.items():
        values = {}
        for author, outcomes in sorted(outcomes_by_author.items()):
            # An answer may lack the goal. One that was undone may not fit a goal that has changed since.
            with suppress(KeyError, LabelerError):
                values[author] = from_stored_outcome(goal, outcomes[goal.name])
        for first, second in combinations(values, 2):
            pairs.append(_AnswerPair(row, (first, second), values[first], values[second]))
    return pairs


def _measure_agreement(goal: Goal, pairs: list[_AnswerPair]) -> GoalAgreement:
    """Return the agreement in `pairs`, by the coefficient that suits `goal` and the number of authors."""
    from scipy.stats import pearsonr
    from sklearn.metrics import cohen_kappa_score

    first, second = np.array([pair.values for pair in pairs]).T
    is_defined = len(pairs) > 1 and np.ptp([first, second]) > 0
    same_fraction = float(np.mean(first == second))
    has_two_authors = len({pair.authors for pair in pairs}) == 1
    if not (goal.is_categorical and has_two_authors):
        # Each pair is entered both ways, so that it does not matter who counts as the first author.
        first, second = np.hstack([[first, second], [second, first]])
    value = None
    if is_defined and goal.is_categorical:
        labels = np.union1d(first, second) if goal.is_nominal else np.arange(1, len(goal.words) + 1)
        weights = None if goal.is_nominal else "quadratic"
        value = float(cohen_kappa_score(first, second, labels=labels, weights=weights))
    elif is_defined:
        value = float(pearsonr(first, second).statistic)
    confusion_counts = Counter(
        tuple(sorted(pair.values)) for pair in pairs if goal.is_categorical and pair.first != pair.second
    )
    confusions = [
        (format_outcome(goal, lower), format_outcome(goal, higher), count)
        for (lower, higher), count in confusion_counts.most_common()
    ]
    row_count = len({pair.row for pair in pairs})
    measure = _get_measure_name(goal, has_two_authors)
    return GoalAgreement(goal.name, measure, value, row_count, same_fraction, confusions)


def _get_measure_name(goal: Goal, has_two_authors: bool) -> str:
    if goal.is_nominal:
        return "Cohen's kappa" if has_two_authors else "Fleiss' kappa"
    return "weighted kappa" if goal.is_categorical else "intraclass correlation"
