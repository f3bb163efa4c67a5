"""Uniform sampling from any suffix of a stream, in memory logarithmic in the stream's length."""

import numpy as np

from labeler.core.arrays import FloatArray, IntArray

# Retaining `RETENTION_FACTOR * sample_size + EXTRA_POINT_COUNT` points per suffix makes shortfalls rare.
RETENTION_FACTOR = 1.25
EXTRA_POINT_COUNT = 100


class PrioritySample:
    """A sampler that gives each point a random priority and samples a suffix's lowest priorities.

    A point is discarded when it leaves the window, or when its priority times its age is so large that it
    is unlikely to be sampled again.
    """

    def __init__(self, sample_size: int, window_length: int, seed: int) -> None:
        self._sample_size = sample_size
        self._window_length = window_length
        self._total_point_count = 0
        self._rng = np.random.default_rng(seed)
        self._priorities: FloatArray = np.empty(0)
        self.timestamps: IntArray = np.arange(0)
        """The timestamps of the points that can still be sampled."""

    def add_points(self, point_count: int) -> None:
        """Draw priorities for `point_count` new points, and discard the expired points."""
        timestamps = np.append(
            self.timestamps, np.arange(self._total_point_count, self._total_point_count + point_count)
        )
        priorities = np.append(self._priorities, self._rng.random(point_count))
        self._total_point_count += point_count
        ages = self._total_point_count - timestamps
        threshold = RETENTION_FACTOR * self._sample_size + EXTRA_POINT_COUNT
        is_retained = (ages <= self._window_length) & (priorities * ages < threshold)
        self.timestamps = timestamps[is_retained]
        self._priorities = priorities[is_retained]

    def sample_suffix(self, suffix_length: int) -> IntArray:
        """Return the timestamps of up to `sample_size` of the last `suffix_length` points.

        Every prefix of the result is also a uniform sample.
        """
        is_in_suffix = self._total_point_count - self.timestamps <= suffix_length
        return self.timestamps[is_in_suffix][np.argsort(self._priorities[is_in_suffix])[: self._sample_size]]
