"""TF-IDF vectors of words and bigrams, and their latent components (latent semantic analysis)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched, pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy

from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.text.tokens import tokenize_text

if TYPE_CHECKING:
    # A dataclass evaluates its annotations, and `scipy.sparse` in one would load that package.
    from scipy.sparse import csr_array

# Studies store their features, so any change in how they are computed needs a new version.
FEATURE_FORMAT_VERSION = 2
LATENT_COMPONENT_COUNT = 8
# Stemming truncates a word to this many characters, which works in any language.
STEM_LENGTH = 6
# A cell of at most this many words, such as a title, also forms a separately normalized vector of this
# weight.
MAX_HEADING_WORDS = 40
HEADING_WEIGHT = 0.45
# The kinds of term are, in order: stems, long words, bigrams and heading stems. Each kind has its own range
# of hashes. Terms are hashed because a dictionary of the bigrams would take gigabytes.
BIGRAM_KIND = 2
HEADING_KIND = 3
KIND_WEIGHTS = (1.0, 0.4, 0.7, 1.0)
HASHES_PER_KIND = 2**28
IDF_EXPONENT = 1.5
# Each question takes a pass over the matrix, so rare bigrams are dropped until it has at most this many
# entries.
MAX_ENTRY_COUNT = 18_000_000
BLOCK_ROWS = 2000
MAX_SVD_ROWS = 4000

type Document = Sequence[str | None]
"""The free-text cells of one row."""


@dataclass(frozen=True)
class Vocabulary:
    """The terms of a table, which are all its words and its recurring bigrams, and their weights."""

    hashes: IntArray
    """The terms' hashes, ascending. A term's index here is its column."""
    weights: Float32Array

    def transform_documents(self, documents: Iterable[Document]) -> csr_array:
        """Return the TF-IDF matrix of `documents`."""
        return self.apply_tfidf(_count_terms(documents))

    def apply_tfidf(self, count_blocks: list[csr_array]) -> csr_array:
        """Return the TF-IDF matrix of the term counts in `count_blocks`.

        This empties `count_blocks` as it goes, so that a large table is not in memory twice.
        """
        tfidf_blocks = []
        while count_blocks:
            tfidf_blocks.append(self._transform_counts(count_blocks.pop(0)))
        return scipy.sparse.vstack(tfidf_blocks, format="csr")

    def _transform_counts(self, counts: csr_array) -> csr_array:
        """Return the unit-norm TF-IDF rows for `counts`, whose column indices are hashes."""
        columns = np.searchsorted(self.hashes, counts.indices).clip(max=len(self.hashes) - 1).astype(np.int32)
        is_in_vocabulary = self.hashes[columns] == counts.indices
        weights = (1 + np.log(counts.data)) * self.weights[columns] * is_in_vocabulary
        block = scipy.sparse.csr_array(
            (weights, columns, counts.indptr), shape=(counts.shape[0], len(self.hashes))
        )
        block.eliminate_zeros()
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        is_heading = self.hashes[block.indices] // HASHES_PER_KIND == HEADING_KIND
        # A row's heading terms and its other terms are normalized separately, and then together.
        block.data *= np.where(is_heading, HEADING_WEIGHT, 1.0) / _compute_group_norms(
            block.data, 2 * rows + is_heading
        )
        block.data /= _compute_group_norms(block.data, rows)
        return block


@dataclass(frozen=True)
class TextFeatures:
    """The TF-IDF matrix of some documents, with its vocabulary and its latent basis."""

    vocabulary: Vocabulary
    basis: Float32Array
    """Of shape (term count, latent component count)."""
    matrix: csr_array

    @classmethod
    def fit(cls, documents: Iterable[Document]) -> Self:
        """Return the features of `documents`, with a vocabulary and a basis fitted to them."""
        count_blocks = _count_terms(documents)
        vocabulary = _build_vocabulary(count_blocks)
        matrix = vocabulary.apply_tfidf(count_blocks)
        return cls(vocabulary, _fit_latent_basis(matrix), matrix)

    def transform_documents(self, documents: Iterable[Document]) -> Self:
        """Return the features of other `documents`, in the same vocabulary and basis."""
        return type(self)(self.vocabulary, self.basis, self.vocabulary.transform_documents(documents))

    def compute_latent_components(self) -> Float32Array:
        """Return each document's coordinates in `basis`."""
        components: Float32Array = self.matrix @ self.basis
        return components


def _compute_group_norms(entries: Float32Array, group_indices: IntArray) -> FloatArray:
    """Return, for each of `entries`, the Euclidean norm of all the entries with the same group index."""
    return np.sqrt(np.bincount(group_indices, entries**2))[group_indices]


def _extract_terms(document: Document) -> tuple[list[str], ...]:
    """Return the stems, long words, bigrams and heading stems of `document`."""
    stems: list[str] = []
    long_words: list[str] = []
    bigrams: list[str] = []
    heading_stems: list[str] = []
    for words in map(tokenize_text, filter(None, document)):
        cell_stems = [word[:STEM_LENGTH] for word in words]
        stems += cell_stems
        long_words += [word for word in words if len(word) > STEM_LENGTH]
        bigrams += map(" ".join, pairwise(cell_stems))
        if len(cell_stems) <= MAX_HEADING_WORDS:
            heading_stems += cell_stems
    return stems, long_words, bigrams, heading_stems


def _count_terms(documents: Iterable[Document]) -> list[csr_array]:
    """Return the term counts of `documents` in blocks of `BLOCK_ROWS` rows, with a column for each hash."""
    # scikit-learn takes a second to import, and a resumed study already has its vectors.
    from sklearn.feature_extraction import FeatureHasher

    hasher = FeatureHasher(HASHES_PER_KIND, input_type="string", dtype=np.float32, alternate_sign=False)
    blocks = []
    for batch in batched(map(_extract_terms, documents), BLOCK_ROWS, strict=False):
        counts_by_kind = [hasher.transform(terms) for terms in zip(*batch, strict=True)]
        blocks.append(scipy.sparse.csr_array(scipy.sparse.hstack(counts_by_kind, format="csr")))
    return blocks or [scipy.sparse.csr_array((0, len(KIND_WEIGHTS) * HASHES_PER_KIND), dtype=np.float32)]


def _build_vocabulary(count_blocks: list[csr_array]) -> Vocabulary:
    """Return the vocabulary of the terms in `count_blocks`, without the rare bigrams."""
    # A placeholder term with hash 0 ensures that a table of empty cells still has a column.
    occurrences = np.concatenate([np.zeros(1, np.int32), *(block.indices for block in count_blocks)])
    hashes, document_counts = np.unique(occurrences, return_counts=True)
    is_word = hashes // HASHES_PER_KIND != BIGRAM_KIND
    min_bigram_count = 2
    is_selected = is_word | (document_counts >= min_bigram_count)
    while document_counts[is_selected].sum() > MAX_ENTRY_COUNT and not is_word[is_selected].all():
        min_bigram_count += 1 + min_bigram_count // 2
        is_selected = is_word | (document_counts >= min_bigram_count)
    row_count = sum(block.shape[0] for block in count_blocks)
    idf = 1 + np.log((2 + row_count) / (1 + document_counts[is_selected]))
    weights = idf**IDF_EXPONENT * np.take(KIND_WEIGHTS, hashes[is_selected] // HASHES_PER_KIND)
    return Vocabulary(hashes[is_selected].astype(np.int64), weights.astype(np.float32))


def _fit_latent_basis(matrix: csr_array) -> Float32Array:
    """Return, as columns, the leading right singular vectors of a sample of the rows of `matrix`.

    The first is omitted, because it measures only how typical a row is.
    """
    from sklearn.utils.extmath import randomized_svd

    rows = np.random.default_rng(0).permutation(matrix.shape[0])[:MAX_SVD_ROWS]
    if not matrix.nnz:
        return np.zeros((matrix.shape[1], 0), np.float32)
    _, singular_values, vectors = randomized_svd(
        matrix[rows], LATENT_COMPONENT_COUNT + 1, n_iter=4, random_state=0
    )
    is_significant = singular_values > 1e-4 * singular_values[0]
    return np.ascontiguousarray(vectors[is_significant][1:].T, dtype=np.float32)
