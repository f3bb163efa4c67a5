"""Synthetic titles and abstracts for the tests of text columns and screening."""

import numpy as np
import polars as pl

STOP_WORDS = ["the", "of", "and", "in", "to", "was", "with", "for", "on", "by"]
RELEVANT_WORDS = ["placebo", "randomised", "blinded", "dosage", "cohort", "remission", "adverse", "efficacy"]
VOCABULARY_SIZE = 1500
WORD_LENGTH = 7
TITLE_LENGTH = 6


def make_papers(
    row_count: int = 300, relevant_count: int = 20, seed: int = 0, abstract_length: int = 40
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return a table with `title` and `abstract`, and a mask of the rows that contain `RELEVANT_WORDS`."""
    rng = np.random.default_rng(seed)
    letter_rows = rng.choice(list("abcdefghiklmnoprstuy"), (VOCABULARY_SIZE, WORD_LENGTH))
    vocabulary = np.array(["".join(letters) for letters in letter_rows])
    relevant_rows = rng.choice(row_count, relevant_count, replace=False)
    relevant_mask = np.isin(np.arange(row_count), relevant_rows)

    def make_sentence(word_count, is_relevant):
        relevant_word_count = word_count // 8 if is_relevant else 0
        words = [
            *rng.choice(vocabulary, word_count),
            *rng.choice(STOP_WORDS, word_count // 2),
            *rng.choice(RELEVANT_WORDS, relevant_word_count),
        ]
        return " ".join(rng.permutation(words)).capitalize()

    titles = [make_sentence(TITLE_LENGTH, is_relevant) for is_relevant in relevant_mask]
    abstracts = [make_sentence(abstract_length, is_relevant) + "." for is_relevant in relevant_mask]
    return pl.DataFrame({"title": titles, "abstract": abstracts}), relevant_mask
