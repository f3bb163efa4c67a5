"""Output warping: monotonic maps between outcomes and the standardized targets that a model fits."""

from statistics import NormalDist

import numpy as np

from labeler.core.arrays import FloatArray
from labeler.core.goals import Goal
from labeler.core.penalties import clip_penalties

# The weight of the ranks' normal scores in a target.
RANK_WEIGHT = 0.4
# How far a `RankWarp` extrapolates beyond the measured values, in standard deviations of the targets.
MAX_EXTRAPOLATION = 20.0
# An `ArcsinhWarp` is nearly linear within this many interdecile ranges of the median.
LINEAR_RANGE_FACTOR = 3.0
# The log likelihood ratio, in nats, above which the logarithmic scale is preferred.
MIN_LOG_SCALE_EVIDENCE = 4.0


class RankWarp:
    """A blend of standardized values and their ranks' normal scores, which limits the influence of outliers.

    `values` may contain NaNs, but needs at least one number. The penalty values of `goal` are winsorized.
    """

    def __init__(
        self, values: FloatArray, goal: Goal | None = None, rank_weight: float = RANK_WEIGHT
    ) -> None:
        is_observed = ~np.isnan(values)
        winsorized_values = (clip_penalties(goal, values) if goal else values)[is_observed]
        levels, level_indices, counts = np.unique(winsorized_values, return_inverse=True, return_counts=True)
        quantiles = (np.cumsum(counts) - counts / 2) / len(level_indices)
        normal_scores = np.array(list(map(NormalDist().inv_cdf, quantiles.tolist())))[level_indices]
        blend = (1 - rank_weight) * _standardize_values(winsorized_values) + rank_weight * normal_scores
        self.targets = np.full(len(values), np.nan)
        self.targets[is_observed] = _standardize_values(blend)

        # The map is piecewise linear, with a knot at each level and one beyond each end.
        knots = np.empty(len(levels))
        knots[level_indices] = self.targets[is_observed]
        median_index = int(np.searchsorted(quantiles, 0.5))
        last_index = len(levels) - 1
        lower_slope = _compute_extrapolation_slope(levels, knots, 0, max(median_index, 1))
        upper_slope = _compute_extrapolation_slope(
            levels, knots, min(median_index, last_index - 1), last_index
        )
        lowest_value = levels[0] - MAX_EXTRAPOLATION * lower_slope
        highest_value = levels[-1] + MAX_EXTRAPOLATION * upper_slope
        self._knots = np.concatenate([[knots[0] - MAX_EXTRAPOLATION], knots, [knots[-1] + MAX_EXTRAPOLATION]])
        self._knot_values = np.concatenate([[lowest_value], levels, [highest_value]])

        # The knots' values before winsorizing. Each outer knot moves as far as its neighbor.
        self._raw_knot_values = self._knot_values.copy()
        self._raw_knot_values[1 + level_indices] = values[is_observed]
        self._raw_knot_values[[0, -1]] += (self._raw_knot_values - self._knot_values)[[1, -2]]
        self.bounds = _get_sign_bounds(self._raw_knot_values[1], self._raw_knot_values[-2])

    def invert_targets(self, targets: FloatArray) -> FloatArray:
        """Return the winsorized outcomes that correspond to `targets`."""
        values: FloatArray = np.interp(targets, self._knots, self._knot_values)
        return values

    def invert_for_display(self, targets: FloatArray) -> FloatArray:
        """Invert `targets` like `invert_targets`, but return a penalty's raw value if its knot is nearest."""
        positions = np.interp(targets, self._knots[1:-1], np.arange(1, len(self._knots) - 1))
        nearest_indices = positions.round().astype(int)
        raw_values = self._raw_knot_values[nearest_indices]
        return np.where(
            raw_values == self._knot_values[nearest_indices], self.invert_targets(targets), raw_values
        )

    def transform_value(self, value: float) -> float:
        """Return the target that corresponds to the raw outcome `value`."""
        return float(np.interp(value, self._raw_knot_values, self._knots))


class ArcsinhWarp:
    """A variance-stabilizing transform for noisy measurements, whose ranks are mostly determined by noise.

    It is logarithmic if that fits much better, and otherwise linear except in the far tails. `values` are
    means of `counts` measurements with the within-row `sums_of_squares`, and contain no penalties.
    """

    def __init__(self, values: FloatArray, counts: FloatArray, sums_of_squares: FloatArray) -> None:
        is_observed = ~np.isnan(values)
        means = values[is_observed]
        counts = counts[is_observed]
        residual_norms = np.sqrt(sums_of_squares[is_observed])
        self._origin, self._scale = _select_origin_and_scale(means, counts, residual_norms)
        warped_means = np.arcsinh((means - self._origin) / self._scale)
        within_squares = float(((residual_norms / np.hypot(means - self._origin, self._scale)) ** 2).sum())
        self._mean = float(warped_means.mean())
        deviation = float(np.sqrt(warped_means.var() + within_squares / counts.sum()))
        self._deviation = deviation or 1 / LINEAR_RANGE_FACTOR
        self.targets = self.transform_values(values)
        self.replicate_statistics = within_squares / self._deviation**2, float((counts - 1).sum())
        """The within-row sum of squares in the targets' units, and its degrees of freedom."""
        margin = MAX_EXTRAPOLATION / 2
        self._clip_range = warped_means.min() - margin, warped_means.max() + margin
        self.bounds = _get_sign_bounds(means.min(), means.max())

    def invert_targets(self, targets: FloatArray) -> FloatArray:
        """Return the outcomes that correspond to `targets`."""
        warped_values = self._mean + self._deviation * targets
        values: FloatArray = self._origin + self._scale * np.sinh(np.clip(warped_values, *self._clip_range))
        return values

    def transform_values(self, values: FloatArray) -> FloatArray:
        """Return the targets that correspond to the outcomes `values`."""
        warped_values: FloatArray = np.arcsinh((values - self._origin) / self._scale)
        return (warped_values - self._mean) / self._deviation

    def transform_value(self, value: float) -> float:
        """Return the target that corresponds to the outcome `value`."""
        return float(self.transform_values(np.array(value)))

    invert_for_display = invert_targets


def _select_origin_and_scale(
    means: FloatArray, counts: FloatArray, residual_norms: FloatArray
) -> tuple[float, float]:
    """Return the parameters of `arcsinh((means - origin) / scale)`: a nearly linear or a logarithmic warp."""
    first_decile, median, last_decile = np.quantile(means, [0.1, 0.5, 0.9]).tolist()
    spread = max(last_decile - first_decile, float(residual_norms.max()))
    linear_scale = LINEAR_RANGE_FACTOR * (spread or float(np.ptp(means)) or abs(median) or 1.0)
    if means.min() > 0 or means.max() < 0:
        # Far from its origin, the inverse hyperbolic sine is a logarithm.
        log_scale = float(np.abs(means).min()) / 10
        linear_fit = _compute_log_likelihood(means - median, linear_scale, counts, residual_norms)
        log_fit = _compute_log_likelihood(means, log_scale, counts, residual_norms)
        if log_fit > linear_fit + MIN_LOG_SCALE_EVIDENCE:
            return 0.0, log_scale
    return median, linear_scale


def _compute_log_likelihood(
    offsets: FloatArray, scale: float, counts: FloatArray, residual_norms: FloatArray
) -> float:
    """Return the profile log likelihood of the warp `arcsinh(offsets / scale)`, up to a constant.

    After warping, the row means and the measurements about them are both assumed to be normal.
    """
    inverse_jacobians = np.hypot(offsets, scale)
    between_variance = np.arcsinh(offsets / scale).var()
    within_squares = ((residual_norms / inverse_jacobians) ** 2).sum()
    log_likelihood = 0.0
    if between_variance:
        log_likelihood = -len(offsets) / 2 * np.log(between_variance) - np.log(inverse_jacobians).sum()
    if within_squares:
        degrees_of_freedom = (counts - 1).sum()
        log_likelihood -= degrees_of_freedom / 2 * np.log(within_squares) + (counts - 1) @ np.log(
            inverse_jacobians
        )
    return float(log_likelihood)


def _get_sign_bounds(minimum: float, maximum: float) -> tuple[float, float]:
    """Return a displayed prediction's bounds: `(0, inf)` if `minimum >= 0`, `(-inf, 0)` if `maximum < 0`.

    Otherwise both bounds are infinite.
    """
    lower_bound = 0.0 if minimum >= 0 else -np.inf
    upper_bound = 0.0 if maximum < 0 else np.inf
    return lower_bound, upper_bound


def _compute_extrapolation_slope(levels: FloatArray, knots: FloatArray, start: int, end: int) -> float:
    """Return the secant slope of `levels` against `knots` between the indices `start` and `end`.

    With only one level, return its magnitude, or 1 if that is 0.
    """
    if len(levels) < 2:
        return abs(float(levels[0])) or 1.0
    return float((levels[end] - levels[start]) / (knots[end] - knots[start]))


def _standardize_values(values: FloatArray) -> FloatArray:
    """Return `values` with mean 0 and variance 1, or zeros if they are constant."""
    # Scaling by the range first keeps squares from overflowing, and equal values exactly equal.
    scaled_values = (values - values.min()) / (np.ptp(values) or 1.0)
    residuals = scaled_values - scaled_values.mean()
    z_scores: FloatArray = residuals / (np.sqrt(residuals @ residuals / len(values)) or 1.0)
    return z_scores
