"""Faults injected into a simulated study: measurement noise, a crash region and flaky runs."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from labeler.core.arrays import BoolArray
from labeler.core.space import Space
from labeler.errors import LabelerError
from labeler.utils.formatting import format_list
from labeler.utils.option_names import format_option

CrashMode = Literal["failed", "infeasible", "penalty"]
MAX_PERCENTAGES = {"noise": 1000, "crash": 90, "flaky": 90}


@dataclass(frozen=True)
class Troubles:
    """The fault settings of a simulation. `noise`, `crash` and `flaky` are percentages."""

    noise: float = 0.0
    """A measurement's standard deviation, relative to the gap between the goal's best and mean values."""
    crash: float = 0.0
    """The percentage of rows that always crash. They lie in one region."""
    crash_as: CrashMode = "failed"
    flaky: float = 0.0
    """The percentage of runs that fail at random."""
    one_goal: bool = False
    """Whether the study receives each row's regret instead of its goal values."""

    def __post_init__(self) -> None:
        values = self.to_dict()
        for name, maximum in MAX_PERCENTAGES.items():
            value = values[name]
            if not 0 <= value <= maximum:
                raise LabelerError(
                    f"Cannot simulate with {format_option(name, value)}: give 0 to {maximum} percent."
                )
        crash_option = format_option("crash-as", self.crash_as)
        if self.crash_as not in get_args(CrashMode):
            raise LabelerError(
                f"Cannot simulate with {crash_option}: choose {format_list(get_args(CrashMode), 'or')}."
            )
        if self.crash_as != "failed" and not self.crash:
            raise LabelerError(
                f"No row crashes, so {crash_option} does nothing: add {format_option('crash', 40)}."
            )

    @property
    def active_flags(self) -> list[str]:
        """The flag names of the settings that differ from their defaults."""
        defaults = NO_FAULTS.to_dict()
        return [key.replace("_", "-") for key, value in self.to_dict().items() if value != defaults[key]]

    def to_dict(self) -> dict[str, Any]:
        return {
            "noise": self.noise,
            "crash": self.crash,
            "crash_as": self.crash_as,
            "flaky": self.flaky,
            "one_goal": self.one_goal,
        }


NO_FAULTS = Troubles()


def sample_crash_mask(space: Space, fraction: float, rng: np.random.Generator) -> BoolArray:
    """Return a mask of about `fraction` of the rows of `space`, and never all of them.

    The rows lie on one side of a random line through the levels of two random inputs.
    """
    if not fraction:
        return np.zeros(len(space), dtype=bool)
    projections = np.zeros(len(space))
    for column in rng.permutation(space.varying_columns)[:2]:
        distinct_values, levels = np.unique(space.values[:, column], return_inverse=True)
        if space.symbolic[column]:
            levels = rng.permutation(len(distinct_values))[levels]
        projections += rng.normal() * levels / (len(distinct_values) - 1)
    thresholds, counts = np.unique(projections, return_counts=True)
    fractions_above = 1 - np.cumsum(counts) / len(projections)
    crash_mask: BoolArray = projections > thresholds[np.argmin(np.abs(fractions_above - fraction))]
    return crash_mask
