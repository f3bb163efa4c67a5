"""Selection of the words whose presence best predicts the labels, by matching pursuit."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.text.normalization import fold_case, normalize_text, to_plain_lowercase
from labeler.core.text.tokens import is_unspaced, split_words
from labeler.core.text.vectors import Document

# A word must be present in at least this many documents, and absent from as many.
MIN_DOCUMENT_COUNT = 3
MAX_WORD_LENGTH = 30


def select_informative_words(
    documents: list[Document], targets: FloatArray, is_categorical: bool, max_count: int
) -> list[tuple[int, str]]:
    """Return up to `max_count` (cell index, word) pairs whose presence in `documents` predicts `targets`.

    Each word best explains the residuals of the earlier ones. If `is_categorical`, `targets` are class codes.
    """
    from sklearn.feature_extraction import DictVectorizer

    vectorizer = DictVectorizer()
    word_sets = (dict.fromkeys(_iter_candidate_words(document), 1) for document in documents)
    # The vectorizer rejects an empty list, so an empty first document is added and then dropped.
    presence = vectorizer.fit_transform([{}, *word_sets])[1:].tocsc()
    document_counts = np.diff(presence.indptr)
    row_count = len(documents)
    is_candidate = np.minimum(document_counts, row_count - document_counts) >= MIN_DOCUMENT_COUNT
    if not is_candidate.any():
        return []
    target_columns = targets[:, None] == np.unique(targets) if is_categorical else targets[:, None]
    residuals = target_columns.astype(float)
    residuals -= residuals.mean(axis=0)
    squared_norms = np.maximum(document_counts * (1 - document_counts / row_count), 1)
    min_gain = 1e-9 * (residuals**2).sum()
    selected_words: list[tuple[int, str]] = []
    for _ in range(max_count):
        inner_products = presence.T @ residuals
        gains = is_candidate * (inner_products**2).sum(axis=1) / squared_norms
        best_index = int(gains.argmax())
        if gains[best_index] <= min_gain:
            break
        cell_index, word = vectorizer.feature_names_[best_index]
        example_cell = documents[presence.indices[presence.indptr[best_index]]][cell_index]
        selected_words.append((cell_index, _get_spelling(word, example_cell or "")))
        is_candidate[best_index] = False
        centered_presence = presence[:, [best_index]].toarray() - document_counts[best_index] / row_count
        residuals -= centered_presence * inner_products[best_index] / squared_norms[best_index]
    return selected_words


def _get_spelling(word: str, cell: str) -> str:
    """Return the normalized `word` as `cell` spells it in lower case, such as `größe` for `grösse`."""
    spellings = split_words(to_plain_lowercase(cell))
    return next((spelling for spelling in spellings if fold_case(spelling) == word), word)


def _iter_candidate_words(document: Document) -> Iterator[tuple[int, str]]:
    """Yield (cell index, word) for the content words of `document`, and its bigrams in unspaced scripts."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    for cell_index, cell in enumerate(document):
        text = normalize_text(cell or "")
        words = split_words(text)
        for word in words:
            if 2 < len(word) <= MAX_WORD_LENGTH and word not in ENGLISH_STOP_WORDS and not word.isdecimal():
                yield cell_index, word
        if not text.isascii():
            for first, second in pairwise(words):
                if is_unspaced(first) and is_unspaced(second) and first + second in text:
                    yield cell_index, first + second
