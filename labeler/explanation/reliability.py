"""The tree's accuracy on held-out labels, with a sentence that reports it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labeler.core.evidence import Evidence
from labeler.core.tree.validation import (
    MIN_VALIDATION_ROWS,
    ValidationResult,
    cross_validate,
    evaluate_prequentially,
)
from labeler.explanation.inputs import get_or_compute, round_down_label_count
from labeler.explanation.target import with_raw_scores
from labeler.explanation.tree_fitter import TreeFitter


@dataclass(frozen=True)
class TreeReliability:
    """Whether the tree beats the baseline on held-out labels, and by how much."""

    reliable: bool
    figure: float | None
    """The tree's accuracy on held-out labels. None with too few labels."""
    chance: float | None
    """The accuracy of the baseline."""
    sentence: str

    def __str__(self) -> str:
        return self.sentence

    def to_dict(self) -> dict[str, Any]:
        return {
            "reliable": self.reliable,
            "figure": self.figure,
            "chance": self.chance,
            "sentence": self.sentence,
        }


def evaluate_reliability(fitter: TreeFitter, evidence: Evidence) -> TreeReliability:
    """Return the reliability of the trees that `fitter` grows on `evidence`."""
    target = fitter.target
    uses_comparisons = bool(evidence.comparisons) and target.column is None
    result = (
        _validate_on_comparisons(fitter, evidence)
        if uses_comparisons
        else _validate_on_folds(fitter, evidence)
    )
    if result is None:
        requirement = f"that takes at least {MIN_VALIDATION_ROWS} labels that differ"
        return TreeReliability(
            reliable=False,
            figure=None,
            chance=None,
            sentence=f"No reliable pattern yet, as the tree cannot be tested: {requirement}.",
        )
    if uses_comparisons:
        test_description = "on comparisons that it had not seen, the tree agreed with the judge"
    elif target.positive_class:
        test_description = "on labelled rows hidden from it, the tree put a wanted row before another"
    elif target.is_categorical:
        test_description = f"on labelled rows hidden from it, the tree named the right {target.name}"
    else:
        comparative = "better" if target.costs is not None else "higher"
        test_description = f"on labelled rows hidden from it, the tree picked the {comparative} of two"
    baseline = "always naming the commonest" if fitter.is_classification else "guessing"
    baseline_text = f"{baseline} gets {result.baseline_accuracy:.0%}"
    finding = f"{test_description} {result.accuracy:.0%} of the time ({baseline_text})"
    if result.is_reliable:
        sentence = f"The pattern looks reliable: {finding}."
    else:
        sentence = f"No reliable pattern was found: {finding}. Take the tree as a guess."
    return TreeReliability(result.is_reliable, result.accuracy, result.baseline_accuracy, sentence)


def _validate_on_comparisons(fitter: TreeFitter, evidence: Evidence) -> ValidationResult | None:
    """Return the prequential accuracy on the comparisons in `evidence`.

    Restrictions are ignored, because the first comparisons may have no row that is allowed now.
    """
    target = replace(fitter.target, allowed_candidate_mask=np.ones(len(fitter.candidates), dtype=bool))
    return evaluate_prequentially(replace(fitter, target=target), fitter.candidates.space, evidence)


def _validate_on_folds(fitter: TreeFitter, evidence: Evidence) -> ValidationResult | None:
    """Return the cross-validated accuracy of `fitter` on the allowed rows, cached if there is free text."""
    candidates = fitter.candidates
    target = with_raw_scores(fitter.target, candidates, evidence)
    rows = target.rows[target.allowed_mask]
    targets = target.training_values[target.allowed_mask]
    costs = None if target.costs is None else target.costs[target.allowed_mask]
    if not candidates.text_columns:
        return cross_validate(fitter, rows, targets, costs)
    count = round_down_label_count(len(rows))
    key = _validate_on_folds, target.name, rows[:count].tobytes(), targets[:count].tobytes()
    leading_costs = None if costs is None else costs[:count]
    return get_or_compute(
        candidates, key, lambda: cross_validate(fitter, rows[:count], targets[:count], leading_costs)
    )
