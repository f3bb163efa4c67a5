"""Baseline strategies for comparison. They are not available in a real study."""

from typing import override

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.arrays import FloatArray
from labeler.core.evidence import Query
from labeler.core.strategies.strategy import Context, Strategy

INITIAL_ROW_COUNT = 10
TREE_COUNT = 30
MARGIN_SAMPLE_SIZE = 5000


class RandomSampling:
    """A strategy that picks a uniformly random row."""

    name = "random"

    def choose(self, context: Context) -> Query | None:
        context.stage = "random picks"
        if not context.is_candidate.any():
            return context.select_fallback_query()
        return Query(int(context.rng.choice(context.askable)), "A random row")


class MarginSampling(RandomSampling):
    """A strategy that picks random rows at first, then the row with the smallest class margin."""

    name = "margin"

    @override
    def choose(self, context: Context) -> Query | None:
        classes = context.evidence.outcomes[:, 0]
        if len(classes) < INITIAL_ROW_COUNT or not np.ptp(classes):
            return super().choose(context)
        rows = context.rng.permutation(context.askable)
        margins = context.get_or_compute(_compute_margins)
        return Query(int(rows[np.argmin(margins[rows])]), "Between two classes")


BASELINES: dict[str, Strategy] = {
    strategy.name: strategy for strategy in (RandomSampling(), MarginSampling())
}


def _compute_margins(problem: Problem) -> FloatArray:
    """Return each row's difference between its two highest class probabilities in a random forest.

    The margin is infinite outside a sample of `MARGIN_SAMPLE_SIZE` available rows.
    """
    from sklearn.ensemble import RandomForestClassifier

    space = problem.space
    evidence = problem.evidence
    rng = problem.create_rng("forest", problem.question_index)
    forest = RandomForestClassifier(TREE_COUNT, random_state=int(rng.integers(2**32)))
    forest.fit(space.compute_row_ranks(evidence.rows, space.varying_columns).T, evidence.outcomes[:, 0])
    rows = rng.permutation(np.flatnonzero(problem.is_available))[:MARGIN_SAMPLE_SIZE]
    features = space.compute_row_ranks(rows, space.varying_columns).T
    probabilities = np.sort(forest.predict_proba(features), axis=1)
    margins = np.full(len(space), np.inf)
    margins[rows] = probabilities[:, -1] - probabilities[:, -2]
    return margins
