"""The encoding of rows as Euclidean feature vectors, so that a kernel costs a few matrix products."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.learning.anchor_graph import AnchorGraph
from labeler.core.space import Space

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The encoder's sample has as many rows as give `MAX_SAMPLE_CELLS` encoded cells, within these limits.
MIN_SAMPLE_ROWS = 400
MAX_SAMPLE_ROWS = 2500
MAX_SAMPLE_CELLS = 1_000_000
# The number of indicator features that is divided among the categorical columns, and the limit for each.
INDICATOR_BUDGET = 1500
MAX_INDICATORS_PER_COLUMN = 64
# The number of thermometer levels that is divided among the numeric columns, and the limit for each.
THERMOMETER_LEVEL_BUDGET = 400
MAX_LEVELS_PER_COLUMN = 9
# Z-scores are clipped to this magnitude.
MAX_Z_SCORE = 3.0
# The thermometer levels cover the z-scores up to this magnitude.
THERMOMETER_HALF_RANGE = 2.25
MAX_COMPONENT_COUNT = 64
# Whitening adds this fraction of the mean variance to each component's variance.
WHITENING_SHRINKAGE = 0.03


@dataclass(frozen=True)
class EncodedRows:
    """The features of some rows, in four matrices with a row for each and a total variance of about 1."""

    thermometer_features: Float32Array
    """The numbers' thermometer codes, then the indicators.

    The squared distance between two codes is roughly proportional to the numbers' absolute difference.
    """
    whitened_components: Float32Array
    """Principal components of equal variance, which expose small differences between correlated inputs."""
    diffusion_coordinates: Float32Array
    text_features: csr_array | None

    def __len__(self) -> int:
        return len(self.thermometer_features)

    def __getitem__(self, rows: IntArray | slice) -> EncodedRows:
        text_features = None if self.text_features is None else self.text_features[rows]
        return EncodedRows(
            self.thermometer_features[rows],
            self.whitened_components[rows],
            self.diffusion_coordinates[rows],
            text_features,
        )


class FeatureEncoder:
    """An encoder fitted to a fixed-seed sample of the table, so that it depends only on the inputs."""

    def __init__(self, space: Space) -> None:
        self._space = space
        varying_columns = space.varying_columns
        self._numeric_columns = varying_columns[~space.symbolic[varying_columns]]
        self._indicator_columns, self._indicator_codes = _select_indicators(space)
        level_budget = THERMOMETER_LEVEL_BUDGET // max(len(self._numeric_columns), 1)
        self._level_count = int(np.clip(level_budget, 1, MAX_LEVELS_PER_COLUMN))
        self.feature_columns = np.append(
            np.repeat(self._numeric_columns, self._level_count), self._indicator_columns
        )
        """The column of `space` that each thermometer feature encodes."""
        latent_count = np.count_nonzero(varying_columns >= space.input_column_count)
        self.text_fraction = 0.0
        """The fraction of the inputs that represent free text."""
        if space.tfidf_matrix is not None:
            self.text_fraction = float((latent_count + 1) / (len(varying_columns) + 1))

        numeric_values = space.sample_values[:, self._numeric_columns]
        self._value_means, self._value_deviations = _compute_mean_and_deviation(numeric_values)
        self._rank_means, self._rank_deviations = _compute_mean_and_deviation(
            self._compute_ranks(numeric_values)
        )

        rng = np.random.default_rng(0)
        row_budget = MAX_SAMPLE_CELLS // max(len(self.feature_columns), 1)
        max_sample_size = int(np.clip(row_budget, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))
        self.sample_rows = np.sort(rng.choice(len(space), min(len(space), max_sample_size), replace=False))
        standardized_sample = self._standardize_values(space.values[self.sample_rows])
        self._fit_thermometer_scaling(standardized_sample)
        self._fit_principal_components(standardized_sample, rng)
        self.sample_components = (standardized_sample - self._mean) @ self._principal_axes
        """The principal components of `sample_rows`."""
        self._anchor_graph = AnchorGraph(self.sample_components, rng)
        self._diffusion_mean = self._anchor_graph(self.sample_components).mean(axis=0)
        text_features = None if space.tfidf_matrix is None else space.tfidf_matrix[self.sample_rows]
        self.encoded_sample = self._encode_standardized(standardized_sample, text_features)
        self.feature_variances = self.encoded_sample.thermometer_features.var(axis=0).astype(float)

    @classmethod
    def from_space(cls, space: Space) -> FeatureEncoder:
        """Return the encoder of `space`, which is fitted on first use and cached in it."""
        if cls not in space.cache:
            space.cache[cls] = cls(space)
        encoder: FeatureEncoder = space.cache[cls]
        return encoder

    def encode_rows(self, space: Space, rows: IntArray) -> EncodedRows:
        """Return the features of `rows` of `space`, which must have the columns of the fitted space."""
        if space is self._space and len(space) == len(self.sample_rows):
            return self.encoded_sample[rows]
        standardized_values = self._standardize_values(space.values[rows])
        text_features = None if space.tfidf_matrix is None else space.tfidf_matrix[rows]
        return self._encode_standardized(standardized_values, text_features)

    def compute_principal_components(self, rows: IntArray) -> Float32Array:
        """Return the principal components of `rows` of the fitted space, without whitening."""
        centered_values = self._standardize_values(self._space.values[rows]) - self._mean
        components: Float32Array = centered_values @ self._principal_axes
        return components

    def _encode_standardized(
        self, standardized_values: Float32Array, text_features: csr_array | None
    ) -> EncodedRows:
        """Return the features of the rows with `standardized_values` and `text_features`."""
        components = (standardized_values - self._mean) @ self._principal_axes
        thermometer_features = self._encode_thermometer(standardized_values)
        thermometer_features -= self._thermometer_means
        thermometer_features *= self._thermometer_scales
        return EncodedRows(
            thermometer_features=thermometer_features,
            whitened_components=components * self._whitening_scales,
            diffusion_coordinates=self._anchor_graph(components) - self._diffusion_mean,
            text_features=text_features,
        )

    def _compute_ranks(self, numeric_values: FloatArray) -> FloatArray:
        """Return the rank, from 0 to 1, of each of `numeric_values` in its column."""
        return self._space.compute_value_ranks(numeric_values, self._numeric_columns).T.astype(float)

    def _standardize_values(self, values: FloatArray) -> Float32Array:
        """Return the standardized numeric columns of raw `values`, followed by the indicators.

        A number becomes the mean of the clipped z-scores of its value and of its rank.
        """
        numbers = values[:, self._numeric_columns]
        value_scores = np.nan_to_num(
            ((numbers - self._value_means) / self._value_deviations).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        )
        rank_scores = (self._compute_ranks(numbers) - self._rank_means) / self._rank_deviations
        rank_scores = rank_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        codes = values[:, self._indicator_columns]
        indicators = np.where(
            np.isnan(self._indicator_codes), np.isnan(codes), codes == self._indicator_codes
        )
        return np.hstack([(value_scores + rank_scores) / 2, indicators], dtype=np.float32)

    def _encode_thermometer(self, standardized_values: Float32Array) -> Float32Array:
        """Return `standardized_values` with each number expanded to a piecewise linear thermometer code."""
        numeric_count = len(self._numeric_columns)
        level_count = self._level_count
        numbers = standardized_values[:, :numeric_count]
        indicators = standardized_values[:, numeric_count:]
        levels_per_unit = level_count / 2 / THERMOMETER_HALF_RANGE
        midpoints = np.arange(level_count, dtype=np.float32) - (level_count - 1) / 2
        levels = np.repeat(numbers * levels_per_unit, level_count, axis=1) - np.tile(midpoints, numeric_count)
        return np.hstack([levels.clip(-0.5, 0.5, out=levels), indicators], dtype=np.float32)

    def _fit_thermometer_scaling(self, standardized_values: Float32Array) -> None:
        """Fit the thermometer features' means and scales to `standardized_values`.

        Each column keeps its fraction of the total variance, and that total becomes 1.
        """
        features = self._encode_thermometer(standardized_values)
        numeric_count = len(self._numeric_columns)
        column_variances = standardized_values.var(axis=0)
        level_variances = features.var(axis=0)[: numeric_count * self._level_count]
        encoded_variances = level_variances.reshape(numeric_count, self._level_count).sum(axis=1)
        ratios = np.repeat(
            (column_variances[:numeric_count] + 1e-6) / (encoded_variances + 1e-6), self._level_count
        )
        scales = np.sqrt(
            np.append(ratios, np.ones(len(self._indicator_columns))) / (column_variances.sum() or 1.0)
        )
        self._thermometer_means = features.mean(axis=0)
        self._thermometer_scales = scales.astype(np.float32)

    def _fit_principal_components(self, standardized_values: Float32Array, rng: np.random.Generator) -> None:
        """Fit a PCA to `standardized_values` by subspace iteration, to avoid a cost cubic in the columns."""
        self._mean: Float32Array = standardized_values.mean(axis=0)
        centered_values = standardized_values - self._mean
        row_count, column_count = standardized_values.shape
        basis = rng.standard_normal((column_count, min(column_count, MAX_COMPONENT_COUNT)), dtype=np.float32)
        for _ in range(2):
            basis = np.linalg.qr(centered_values.T @ (centered_values @ basis))[0]
        projections = (centered_values @ basis).astype(float)
        variances, rotation = np.linalg.eigh(projections.T @ projections / row_count)
        self._principal_axes: Float32Array = (basis @ rotation).astype(np.float32)
        mean_variance = variances.sum() / max(len(variances), 1) or 1.0
        regularized_variances = variances.clip(0) + WHITENING_SHRINKAGE * mean_variance
        total_variance = (variances / regularized_variances).sum() or 1.0
        self._whitening_scales = (1 / np.sqrt(regularized_variances * total_variance)).astype(np.float32)


def _select_indicators(space: Space) -> tuple[IntArray, FloatArray]:
    """Return the column and the code of each indicator feature of `space`.

    The most frequent categories get one each, and so do a numeric column's missing values, whose code is NaN.
    """
    column_budget = INDICATOR_BUDGET // max(int(space.symbolic.sum()), 1)
    max_count = int(np.clip(column_budget, 2, MAX_INDICATORS_PER_COLUMN))
    indicators = []
    for column in np.flatnonzero(space.symbolic | np.isnan(space.sample_values).any(axis=0)):
        cells = space.sample_values[:, column]
        if not space.symbolic[column]:
            cells = np.where(np.isnan(cells), cells, 0)
        codes, counts = np.unique(cells, return_counts=True)
        if len(codes) > 1:
            selected_codes = (
                _select_categories(codes, counts, max_count) if space.symbolic[column] else [np.nan]
            )
            indicators += [(column, code) for code in selected_codes]
    columns, codes = np.array(indicators).reshape(-1, 2).T
    return columns.astype(np.int64), codes


def _select_categories(codes: FloatArray, counts: IntArray, max_count: int) -> FloatArray:
    """Return at most `max_count` of `codes`, in descending order of `counts`."""
    indices = np.arange(len(codes))
    if len(codes) > max_count:
        # Picks concentrate on the rows that have an indicator. So unique values, which predict no other row,
        # get none, and ties are broken at random, because codes follow a table that may be sorted by outcome.
        indices = np.random.default_rng(0).permutation(indices[counts > 1])
    return codes[indices[np.argsort(-counts[indices], kind="stable")[:max_count]]]


def _compute_mean_and_deviation(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean and standard deviation of each column of `values`, ignoring NaNs.

    A standard deviation of 0 is replaced by 1.
    """
    counts = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
    means = np.nansum(values, axis=0) / counts
    deviations = np.sqrt(np.nansum((values - means) ** 2, axis=0) / counts)
    return means, np.where(deviations > 0, deviations, 1.0)
