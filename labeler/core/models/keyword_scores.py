"""Keyword search over the rows' free text and the names of their categories."""

from collections.abc import Sequence

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.space import Space
from labeler.core.text.tokens import tokenize_text

CATEGORY_NAMES_CACHE_KEY = "symbol names"
"""The key in `Space.cache` of a mapping from each categorical column to the names of its codes."""


def compute_keyword_scores(study_space: Space, space: Space, keywords: str) -> FloatArray:
    """Score each row of `space`: 0 if it has none of `keywords`, and 1 for the best in `study_space`."""
    cache_key = compute_keyword_scores, keywords
    if cache_key not in study_space.cache:
        study_space.cache[cache_key] = _compute_raw_scores(study_space, study_space, keywords)
    study_scores: FloatArray = study_space.cache[cache_key]
    scores = study_scores if space is study_space else _compute_raw_scores(study_space, space, keywords)
    return scores / (float(study_scores.max()) or 1.0)


def _compute_raw_scores(study_space: Space, space: Space, keywords: str) -> FloatArray:
    """Return each row's unnormalized score for `keywords`.

    The score is the cosine similarity of the row's free text to `keywords`, plus, for each categorical
    column, the fraction of the tokens of `keywords` that occur in the name of the row's category.
    """
    scores = np.zeros(len(space))
    tokens = set(tokenize_text(keywords))
    if not tokens:
        return scores
    if study_space.vocabulary is not None and space.tfidf_matrix is not None:
        scores += space.tfidf_matrix @ study_space.vocabulary.transform_documents([[keywords]]).toarray()[0]
    names_by_column: dict[int, Sequence[str]] = study_space.cache.get(CATEGORY_NAMES_CACHE_KEY, {})
    for column, names in names_by_column.items():
        match_counts = [len(tokens.intersection(tokenize_text(name))) for name in names]
        # The extra 0 is for a missing value, and for a category that the study does not have.
        fractions = np.array([*match_counts, 0]) / len(tokens)
        scores += fractions[np.fmin(space.values[:, column], len(names)).astype(np.int64)]
    return scores
