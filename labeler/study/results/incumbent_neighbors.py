"""Rows near the incumbent of a searched space, which a uniform sample would miss."""

from dataclasses import replace

import numpy as np

from labeler.core.aims.base import Problem
from labeler.core.aims.incumbent import find_incumbent
from labeler.core.open_space import hash_rows
from labeler.core.strategies.local_search import mutate_rows
from labeler.study.questions.restrictions import BatchRestriction, build_allowed_region
from labeler.study.sessions.author_view import AuthorView

NEIGHBOR_COUNT = 200
# The smallest and the largest step size for `mutate_rows`.
STEP_SIZE_RANGE = (0.03, 0.3)


def with_incumbent_neighbors(view: AuthorView, problem: Problem) -> Problem:
    """Return `problem`, which is over the extended table, with mutations of its incumbent as extra rows.

    The stopping rule has to allow for such rows. `problem` is returned unchanged unless the space is
    searched and has a labelled row.
    """
    table = view.table
    factors = table.factors
    if not (factors and view.settings.is_searched and len(problem.ranking)):
        return problem
    parents = table.factor_values[[find_incumbent(problem)]].repeat(NEIGHBOR_COUNT, axis=0)
    region = build_allowed_region(view, factors, BatchRestriction())
    # The seed is fixed, so that the same labels always give the same advice.
    neighbors = mutate_rows(region, parents, STEP_SIZE_RANGE, np.random.default_rng(0))
    hashes, unique_indices = np.unique(hash_rows(neighbors), return_index=True)
    is_new = ~np.isin(hashes, hash_rows(table.factor_values))
    new_rows = factors.decode_values(neighbors[unique_indices[is_new]])
    augmented_table = table.extended_table.with_new_rows(new_rows)
    request = replace(problem.request, allowed_mask=augmented_table.get_allowed_mask(view.state))
    evidence = augmented_table.build_evidence(view.state)
    return Problem(problem.aim, augmented_table.candidates.space, evidence, request)
