"""Fitting of a target's tree on the tabular inputs and on keywords from the free text."""

from dataclasses import dataclass

import numpy as np

from labeler.core.arrays import FloatArray, IntArray
from labeler.core.tree.grower import MAX_BEAM_SEARCH_LABELS, TreeGrower, sample_allowed_rows
from labeler.core.tree.nodes import TreeNode
from labeler.explanation.inputs import TreeInputs, get_or_compute, round_down_label_count
from labeler.explanation.target import TreeTarget
from labeler.search_space.candidates import Candidates


@dataclass(frozen=True)
class TreeFitter:
    """Grows trees that predict `target` from the inputs of `candidates`."""

    candidates: Candidates
    target: TreeTarget

    def select_inputs(self, rows: IntArray, targets: FloatArray) -> TreeInputs:
        """Return the tabular inputs and the cached keywords associated with `targets` in `rows`."""
        candidates = self.candidates
        if not candidates.text_columns:
            return TreeInputs(candidates)
        is_categorical = self.target.is_categorical
        label_count = round_down_label_count(len(rows))
        rows = rows[:label_count]
        targets = targets[:label_count]
        key = is_categorical, rows.tobytes(), targets.tobytes()
        keywords = get_or_compute(
            candidates,
            key,
            lambda: TreeInputs.from_informative_keywords(candidates, rows, targets, is_categorical).keywords,
        )
        return TreeInputs(candidates, keywords)

    def fit_tree(
        self, inputs: TreeInputs, rows: IntArray, targets: FloatArray, costs: FloatArray | None
    ) -> TreeNode:
        """Return a tree on `inputs` that predicts `targets` for `rows`, which `costs` rank."""
        target = self.target
        space = self.candidates.tabular_space
        costs = costs if target.has_best_row else None
        allowed_mask = (
            target.allowed_candidate_mask if target.has_best_row else np.ones(len(space), dtype=bool)
        )
        if inputs.keywords:
            uses_beam_search = costs is not None and allowed_mask[rows].sum() <= MAX_BEAM_SEARCH_LABELS
            unlabelled_rows = (
                np.setdiff1d(sample_allowed_rows(allowed_mask), rows) if uses_beam_search else rows[:0]
            )
            allowed_mask = allowed_mask[np.append(rows, unlabelled_rows)]
            space = inputs.build_space(np.append(rows, unlabelled_rows))
            rows = np.arange(len(rows))
        # An input that is the target would only explain itself.
        excluded_columns = tuple(
            index for index, column in enumerate(self.candidates.tabular_columns) if column == target.column
        )
        return TreeGrower(space, self.is_classification, excluded_columns, allowed_mask)(rows, targets, costs)

    @property
    def is_classification(self) -> bool:
        """Whether leaves predict a class. Positives are rare, so their tree predicts a fraction instead."""
        return self.target.is_categorical and not self.target.positive_class

    def predict(
        self, rows: IntArray, targets: FloatArray, costs: FloatArray | None, test_rows: IntArray
    ) -> FloatArray:
        """Return the predictions for `test_rows` of a tree whose keywords and splits use only `rows`."""
        inputs = TreeInputs.from_informative_keywords(
            self.candidates, rows, targets, self.target.is_categorical
        )
        return self.fit_tree(inputs, rows, targets, costs).predict(inputs.build_space(test_rows).values)
