"""A model of where runs fail: Bayesian model averaging over regions defined by one to three inputs.

A region is the set of rows whose projection on a direction, a weighted sum of a few inputs' basis functions,
exceeds a threshold. Nearly every run inside it fails, and an unknown fraction fails at random outside it. The
null hypothesis is that there is no region.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from labeler.core.models.features import FeatureSet
from labeler.core.space import Space

# The number of directions drawn from the prior, and of regions resampled from them.
PRIOR_SAMPLE_SIZE = 3000
POSTERIOR_SAMPLE_SIZE = 64
# The number of random rows that, with the runs, estimate the range of each direction's projections.
RANGE_SAMPLE_SIZE = 64
MAX_RUN_COUNT = 80
MAX_REGION_COUNT = 4
MAX_CATEGORY_COUNT = 24
# The prior probabilities that a region exists, and that it depends on one, two or three inputs.
PRIOR_REGION_PROBABILITY = 0.5
INPUT_COUNT_PRIOR = 0.35, 0.5, 0.15
# A numeric input enters linearly or, in this fraction of the regions, as its distance from a center.
NONLINEAR_FRACTION = 0.25
BASIS_CENTERS = np.array([0.25, 0.4, 0.5, 0.6, 0.75], dtype=np.float32)
# The fraction of the nonlinear regions that surround an interval in which runs succeed.
FEASIBLE_INTERVAL_FRACTION = 0.7
# Beta priors on the failure rate: inside a region, outside it, and under the null hypothesis.
INSIDE_FAILURE_PRIOR = (10.0, 0.3)
OUTSIDE_FAILURE_PRIOR = (0.2, 8.0)
NULL_FAILURE_PRIOR = (1.5, 10.0)
# The minimum probability of lying outside a region, so that no row is ruled out.
MIN_FEASIBILITY = 1e-3


class FailureRegionPosterior(NamedTuple):
    """Posterior samples of a region, conditional on its existence, and the probability that it exists."""

    directions: Float32Array
    thresholds: FloatArray
    existence_probability: float

    def compute_membership_probabilities(self, basis_values: Float32Array) -> FloatArray:
        """Return, for each column of `basis_values`, the probability that its row lies in the region."""
        is_inside = self.directions @ basis_values > self.thresholds.astype(np.float32)[:, np.newaxis]
        inside_fractions: FloatArray = is_inside.mean(axis=0)
        return self.existence_probability * inside_fractions


class FailureModel:
    """A sequence of failure regions, each fitted to the runs that lie outside the earlier ones."""

    def __init__(self, space: Space, successful_rows: IntArray, failed_rows: IntArray) -> None:
        run_count = len(successful_rows) + len(failed_rows)
        successful_rows = _subsample_runs(successful_rows, run_count)
        failed_rows = _subsample_runs(failed_rows, run_count)
        rows = np.append(failed_rows, successful_rows)
        is_failure = np.arange(len(rows)) < len(failed_rows)
        self._features = FeatureSet.from_rows(space, rows, np.where(is_failure, -1.0, 1.0))
        points = self._features.encode_rows(rows)
        self._category_codes = [
            _select_first_distinct_codes(values) if is_categorical else None
            for values, is_categorical in zip(points, self._features.categorical_mask, strict=True)
        ]
        self._regions = (
            self._fit_regions(self._evaluate_basis(rows), is_failure) if self._category_codes else []
        )
        self.failed_rows_in_region = failed_rows[
            self.compute_log_success_probability(failed_rows) < np.log(0.5)
        ]
        """The failed rows that probably lie in a region."""

    def compute_log_success_probability(self, rows: IntArray) -> FloatArray:
        """Return the log probability that each of `rows` lies in no failure region."""
        basis_values = self._evaluate_basis(rows)
        log_probabilities = np.zeros(len(rows))
        for region in self._regions:
            memberships = region.compute_membership_probabilities(basis_values)
            log_probabilities += np.log1p(-memberships * (1 - MIN_FEASIBILITY))
        return log_probabilities

    def _fit_regions(self, basis_values: Float32Array, is_failure: BoolArray) -> list[FailureRegionPosterior]:
        """Fit regions greedily to the runs, which are the columns of `basis_values`."""
        category_counts = tuple(0 if codes is None else len(codes) + 1 for codes in self._category_codes)
        directions = _sample_directions(category_counts)
        sample_rows = np.random.default_rng(0).integers(len(self._features.space), size=RANGE_SAMPLE_SIZE)
        projections = np.hstack([basis_values, self._evaluate_basis(sample_rows)]).T @ directions.T
        bounds = np.array([projections.min(axis=0), projections.max(axis=0)]).T
        run_projections = projections[: len(is_failure)].T
        regions: list[FailureRegionPosterior] = []
        is_remaining = np.ones(len(is_failure), dtype=bool)
        while len(regions) < MAX_REGION_COUNT and is_failure[is_remaining].any():
            region = _fit_region(
                directions, run_projections[:, is_remaining], bounds, is_failure[is_remaining]
            )
            regions.append(region)
            is_explained = is_remaining & (region.compute_membership_probabilities(basis_values) > 0.5)
            is_remaining &= ~is_explained
            if not is_explained.any() or is_failure[is_remaining].sum() < 2:
                break
        return regions

    def _evaluate_basis(self, rows: IntArray) -> Float32Array:
        """Return the basis functions' values, with a column for each of `rows`.

        A numeric input contributes its rank and its distances from `BASIS_CENTERS`. A categorical one
        contributes an indicator for each of its selected categories, and one for all the others.
        """
        blocks = [np.empty((0, len(rows)), dtype=np.float32)]
        for values, codes in zip(self._features.encode_rows(rows), self._category_codes, strict=True):
            if codes is None:
                blocks += [values[np.newaxis], 2 * np.abs(values - BASIS_CENTERS[:, np.newaxis])]
            else:
                indicators = values == codes[:, np.newaxis]
                blocks += [indicators, ~indicators.any(axis=0, keepdims=True)]
        return np.concatenate(blocks, dtype=np.float32)


def _select_first_distinct_codes(codes: Float32Array) -> Float32Array:
    """Return the first `MAX_CATEGORY_COUNT` distinct `codes`, in order of appearance."""
    return np.array(list(dict.fromkeys(codes.tolist()))[:MAX_CATEGORY_COUNT], dtype=np.float32)


def _subsample_runs(rows: IntArray, total_run_count: int) -> IntArray:
    """Return evenly spaced `rows`, at the sampling rate that reduces `total_run_count` to `MAX_RUN_COUNT`.

    Failures and successes are sampled at the same rate, even if one of them is rare.
    """
    sample_size = math.ceil(len(rows) * min(1.0, MAX_RUN_COUNT / total_run_count))
    return np.sort(rows)[np.linspace(0, len(rows) - 1, sample_size).astype(np.int64)]


def _fit_region(
    directions: Float32Array, projections: Float32Array, bounds: Float32Array, is_failure: BoolArray
) -> FailureRegionPosterior:
    """Return one region's posterior, by importance resampling of `directions` and their thresholds.

    `projections` has a row for each direction and a column for each run. A direction's threshold has a
    uniform prior between its `bounds`, so a wide interval between runs has more weight.
    """
    run_count = len(is_failure)
    # The last bit of each projection stores whether its run failed. This avoids the much slower argsort.
    tagged_projections = (np.ascontiguousarray(projections).view(np.int32) & ~1 | is_failure).view(np.float32)
    tagged_projections.sort(axis=1)
    edges = np.hstack([bounds[:, :1], tagged_projections, bounds[:, 1:]])
    widths = np.maximum(np.diff(edges, axis=1), 0)

    # An interval's flat index in the table follows from the number of runs and of failures below it.
    failures_below = np.pad(np.cumsum(tagged_projections.view(np.int32) & 1, axis=1), ((0, 0), (1, 0)))
    table_indices = failures_below * run_count + np.arange(run_count + 1)
    weights = _build_bayes_factor_table(int(is_failure.sum()), run_count).take(table_indices) * widths
    cumulative_evidence = np.cumsum(weights.sum(axis=1) / np.maximum(bounds[:, 1] - bounds[:, 0], 1e-6))
    total_evidence = cumulative_evidence[-1]
    odds = total_evidence / len(projections) * PRIOR_REGION_PROBABILITY / (1 - PRIOR_REGION_PROBABILITY)

    # Systematic resampling selects the directions. Each then gets a random interval and a threshold in it.
    quantiles = total_evidence * (np.arange(POSTERIOR_SAMPLE_SIZE) + 0.5) / POSTERIOR_SAMPLE_SIZE
    direction_indices = np.searchsorted(cumulative_evidence, quantiles)
    interval_draws, offset_draws = np.random.default_rng(0).uniform(0.02, 0.98, (2, POSTERIOR_SAMPLE_SIZE))
    cumulative_weights = weights[direction_indices].cumsum(axis=1)
    interval_indices = (cumulative_weights < interval_draws[:, np.newaxis] * cumulative_weights[:, -1:]).sum(
        axis=1
    )
    offsets = offset_draws * widths[direction_indices, interval_indices]
    thresholds = edges[direction_indices, interval_indices] + offsets
    return FailureRegionPosterior(directions[direction_indices], thresholds, odds / (1 + odds))


def _build_bayes_factor_table(failure_count: int, run_count: int) -> FloatArray:
    """Return a region's Bayes factors against the null hypothesis, padded to `run_count + 1` columns.

    The row index is the number of failures outside the region, and the column index that of successes.
    """
    failures, successes = np.ogrid[: failure_count + 1, : run_count - failure_count + 1]
    log_outside = _compute_log_evidence(OUTSIDE_FAILURE_PRIOR, failures, successes)
    log_inside = _compute_log_evidence(INSIDE_FAILURE_PRIOR, failures[::-1], successes[:, ::-1])
    log_null = _compute_log_evidence(NULL_FAILURE_PRIOR, failures[-1:], successes[:, -1:])
    return np.pad(np.exp(log_outside + log_inside - log_null), ((0, 0), (0, failure_count)))


def _compute_log_evidence(
    prior: tuple[float, float], failure_counts: IntArray, success_counts: IntArray
) -> FloatArray:
    """Return the log marginal likelihood of a sequence of runs whose failure rate has the beta `prior`."""
    alpha, beta = prior
    log_evidence: FloatArray = (
        _compute_log_rising_factorials(alpha)[failure_counts]
        + _compute_log_rising_factorials(beta)[success_counts]
        - _compute_log_rising_factorials(alpha + beta)[failure_counts + success_counts]
    )
    return log_evidence


@cache
def _compute_log_rising_factorials(start: float) -> FloatArray:
    """Return an array whose entry n is `log(start * (start + 1) * ... * (start + n - 1))`."""
    return np.append(0.0, np.cumsum(np.log(start + np.arange(MAX_RUN_COUNT + 2))))


@lru_cache(maxsize=4)
def _sample_directions(category_counts: tuple[int, ...]) -> Float32Array:
    """Return directions drawn from the prior, each a row of weights for the basis functions.

    `category_counts` has each input's number of indicators, or 0 if the input is numeric.
    """
    rng = np.random.default_rng(0)
    input_counts = rng.choice(len(INPUT_COUNT_PRIOR), (PRIOR_SAMPLE_SIZE, 1), p=INPUT_COUNT_PRIOR) + 1
    candidate_inputs = rng.integers(len(category_counts), size=(PRIOR_SAMPLE_SIZE, 3))
    active_inputs = np.where(np.arange(len(INPUT_COUNT_PRIOR)) < input_counts, candidate_inputs, -1)
    # A direction is nonlinear if its draw is below 1, and the draw is then uniform between 0 and 1.
    shape_draws = rng.random(PRIOR_SAMPLE_SIZE) / NONLINEAR_FRACTION
    blocks = []
    for input_index, category_count in enumerate(category_counts):
        block = np.zeros((PRIOR_SAMPLE_SIZE, category_count or 1 + len(BASIS_CENTERS)), dtype=np.float32)
        direction_indices = np.flatnonzero((active_inputs == input_index).any(axis=1))
        basis_indices = rng.integers(category_count or len(BASIS_CENTERS), size=len(direction_indices))
        weights = rng.normal(size=len(direction_indices))
        if category_count:
            block[direction_indices, basis_indices] = weights
            # Half of the directions weight a single category, and the others weight every category.
            dense_indices = direction_indices[::2]
            block[dense_indices] = rng.normal(0, 0.4, (len(dense_indices), category_count))
        else:
            is_nonlinear = shape_draws[direction_indices] < 1
            signed_weights = np.copysign(weights, FEASIBLE_INTERVAL_FRACTION - shape_draws[direction_indices])
            basis_indices = np.where(is_nonlinear, 1 + basis_indices, 0)
            block[direction_indices, basis_indices] = np.where(is_nonlinear, signed_weights, weights)
        blocks.append(block)
    return np.hstack(blocks)
