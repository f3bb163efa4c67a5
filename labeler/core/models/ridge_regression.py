"""Relevance scores for the aim `find`: ridge regression on sparse features, solved by conjugate gradients.

The cost is linear in the label count and in the table's size. No state carries over between fits.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy

from labeler.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from labeler.core.models.tile_coding import encode_tiles
from labeler.core.space import Space

if TYPE_CHECKING:
    # A dataclass evaluates its annotations, and `scipy.sparse` in one would load that package.
    from scipy.sparse import csr_array

# The prior variance of each block of features. That of the TF-IDF block is 1.
BIAS_VARIANCE = 1.0
TEXT_LENGTH_VARIANCE = 0.04
TOPIC_VARIANCE = 0.3
TILE_VARIANCE_WITHOUT_TEXT = 4.0
TILE_VARIANCE_WITH_TEXT = 0.25
# The number of the text's latent components that are used as features.
TOPIC_COUNT = 6
# The noise variance of a negative row. A positive row's is this times `min(odds of a positive label, 1)`.
NOISE_VARIANCE = 3.0
# This many unlabelled rows are presumed negative, with their noise variance multiplied by the factor.
PSEUDO_NEGATIVE_COUNT = 20
PSEUDO_NEGATIVE_NOISE_FACTOR = 10.0
MAX_ROWS_PER_CLASS = 1500
# Conjugate gradients (CG) visit about `CG_ENTRY_BUDGET` nonzero entries in all, within these iteration
# limits.
MIN_CG_ITERATIONS = 8
MAX_CG_ITERATIONS = 40
CG_ENTRY_BUDGET = 3_000_000
CG_TOLERANCE = 1e-3


@dataclass(frozen=True)
class DesignMatrix:
    """The features of some rows, in sparse blocks and one dense block."""

    sparse_blocks: list[tuple[float, csr_array]]
    """Pairs of a prior variance and a block."""
    dense_block: Float32Array
    """A constant column and, if there is free text, its length and its topics."""

    @classmethod
    def from_space(cls, study_space: Space, space: Space) -> Self:
        """Return the features of `space` on the scales of `study_space`, cached if the two are the same."""
        if space is study_space and cls in study_space.cache:
            cached_design: Self = study_space.cache[cls]
            return cached_design
        sparse_blocks = []
        dense_block = np.full((len(space), 1), BIAS_VARIANCE**0.5)
        tiles = encode_tiles(study_space, space.values)
        if tiles is not None:
            has_text = study_space.tfidf_matrix is not None
            sparse_blocks.append((TILE_VARIANCE_WITH_TEXT if has_text else TILE_VARIANCE_WITHOUT_TEXT, tiles))
        if space.tfidf_matrix is not None:
            sparse_blocks.append((1.0, space.tfidf_matrix))
            dense_block = np.hstack([dense_block, _scale_text_length_and_topics(study_space, space)])
        design = cls(sparse_blocks, dense_block.astype(np.float32))
        if space is study_space:
            study_space.cache[cls] = design
        return design

    def select_rows(self, rows: IntArray) -> Self:
        """Return the design matrix of `rows`."""
        sparse_blocks = [(variance, block[rows]) for variance, block in self.sparse_blocks]
        return type(self)(sparse_blocks, self.dense_block[rows])

    def compute_primal_weights(self, dual_weights: Float32Array) -> list[Float32Array]:
        """Return each block's feature weights, the dense block's first, given `dual_weights` for the rows."""
        return [
            dual_weights @ self.dense_block,
            *(block.T @ (variance * dual_weights) for variance, block in self.sparse_blocks),
        ]

    def compute_scores(self, weights: list[Float32Array]) -> Float32Array:
        """Return each row's score under the primal `weights`."""
        scores: Float32Array = self.dense_block @ weights[0]
        for (_, block), block_weights in zip(self.sparse_blocks, weights[1:], strict=True):
            scores += block @ block_weights
        return scores


def fit_ridge_weights(
    design: DesignMatrix, rows: IntArray, is_positive: BoolArray, unlabelled_rows: IntArray
) -> list[Float32Array]:
    """Return the weights for `design.compute_scores`, fitted to the labelled `rows`.

    At least one of `rows` must be positive, and `unlabelled_rows` must be in random order.
    """
    positives = _subsample_class(rows[is_positive])
    negatives = _subsample_class(rows[~is_positive])
    pseudo_negatives = unlabelled_rows[:PSEUDO_NEGATIVE_COUNT]
    group_sizes = len(positives), len(negatives), len(pseudo_negatives)
    odds = len(positives) / max(len(negatives) + len(pseudo_negatives) / PSEUDO_NEGATIVE_NOISE_FACTOR, 1)
    noise_factors = np.array([min(odds, 1), 1, PSEUDO_NEGATIVE_NOISE_FACTOR], np.float32)
    noise_variances = np.repeat(noise_factors * NOISE_VARIANCE, group_sizes)
    targets = np.repeat(np.array([1, -1, -1], np.float32), group_sizes)
    training_design = design.select_rows(np.concatenate([positives, negatives, pseudo_negatives]))
    return training_design.compute_primal_weights(
        _solve_dual_weights(training_design, targets, noise_variances)
    )


def _solve_dual_weights(
    design: DesignMatrix, targets: Float32Array, noise_variances: Float32Array
) -> Float32Array:
    """Solve `(K + diag(noise_variances)) x = targets` for x, where K is the Gram matrix of `design`.

    The dense features have the largest eigenvalues, so the preconditioner inverts their part exactly, by
    Woodbury's identity.
    """
    diagonal = noise_variances + sum(variance for variance, _ in design.sparse_blocks)
    scaled_block = design.dense_block / diagonal[:, None]
    capacitance = np.eye(scaled_block.shape[1]) + design.dense_block.T @ scaled_block
    inverse_capacitance = np.linalg.inv(capacitance).astype(np.float32)

    def apply_system(vector: Float32Array) -> Float32Array:
        return design.compute_scores(design.compute_primal_weights(vector)) + noise_variances * vector

    def apply_preconditioner(vector: Float32Array) -> Float32Array:
        solution: Float32Array = vector / diagonal - scaled_block @ (
            inverse_capacitance @ (vector @ scaled_block)
        )
        return solution

    shape = (len(noise_variances),) * 2
    entry_count = 1 + sum(block.nnz for _, block in design.sparse_blocks)
    dual_weights: Float32Array = scipy.sparse.linalg.cg(
        scipy.sparse.linalg.LinearOperator(shape, apply_system, dtype=np.float32),
        targets,
        M=scipy.sparse.linalg.LinearOperator(shape, apply_preconditioner, dtype=np.float32),
        rtol=CG_TOLERANCE,
        maxiter=min(max(CG_ENTRY_BUDGET // entry_count, MIN_CG_ITERATIONS), MAX_CG_ITERATIONS),
    )[0]
    return dual_weights


def _subsample_class(rows: IntArray) -> IntArray:
    """Return at most `MAX_ROWS_PER_CLASS` of `rows`: half the latest, and half evenly spaced before them."""
    if len(rows) <= MAX_ROWS_PER_CLASS:
        return rows
    half_count = MAX_ROWS_PER_CLASS // 2
    earlier_indices = np.linspace(0, len(rows) - half_count - 1, half_count).astype(np.int64)
    return np.append(rows[earlier_indices], rows[-half_count:])


def _scale_text_length_and_topics(study_space: Space, space: Space) -> FloatArray:
    """Return the text summaries of `space`, centered and scaled to the prior variances on `study_space`."""
    study_summaries = _compute_text_length_and_topics(study_space)
    variances = study_summaries.var(axis=0)
    variances[0] = max(variances[0], 0.1) / TEXT_LENGTH_VARIANCE
    variances[1:] = max(variances[1:].sum(), 1e-9) / TOPIC_VARIANCE
    summaries: FloatArray = (_compute_text_length_and_topics(space) - study_summaries.mean(axis=0)) / np.sqrt(
        variances
    )
    return summaries


def _compute_text_length_and_topics(space: Space) -> FloatArray:
    """Return the log term count and the first `TOPIC_COUNT` latent components of each row of `space`."""
    assert space.tfidf_matrix is not None
    log_lengths = np.log1p(np.diff(space.tfidf_matrix.indptr))
    topics = space.values[:, space.input_column_count :][:, :TOPIC_COUNT]
    return np.column_stack([log_lengths, topics])
