"""The inputs and outputs of a strategy: the evidence, the request, and the queries that it returns.

A row here is a candidate's 0-based index in the `Space`, not the number that the user sees.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.goals import Goal


class Comparison(NamedTuple):
    """The answer to a question about two rows: `better` beat `worse`, unless it is a `tie`."""

    better: int
    worse: int
    tie: bool = False


class BackgroundData(NamedTuple):
    """The results of a related campaign, for transfer learning. Its rows are not candidates."""

    values: FloatArray
    """Raw input values, encoded as in `Space.values`."""
    outcomes: FloatArray


@dataclass(frozen=True)
class Evidence:
    """The data available to a strategy: the labels so far, and the outcomes supplied with the table."""

    goals: tuple[Goal, ...]
    rows: IntArray
    """The distinct labelled rows, in the order of their first label."""
    outcomes: FloatArray
    """Shape (rows, goals): the mean of the replicates, or else the entry of `known_outcomes`, or NaN."""
    infeasible: IntArray = field(default_factory=lambda: np.arange(0))
    """The rows that were marked infeasible. They are not among `rows`."""
    comparisons: tuple[Comparison, ...] = ()
    known_outcomes: FloatArray | None = None
    """Shape (candidates, goals): outcomes known in advance, such as a price, and NaN elsewhere."""
    counts: FloatArray | None = None
    """Shaped like `outcomes`: the replicate count of each mean. None if no row has several."""
    squares: FloatArray | None = None
    """Shaped like `outcomes`: the sum of the replicates' squared deviations from their mean."""
    failed: IntArray = field(default_factory=lambda: np.arange(0))
    """The row of each failed run. The row may have succeeded since, and may be asked again."""
    unpicked_rows: IntArray = field(default_factory=lambda: np.arange(0))
    """Those of `rows` that no strategy picked: they came with the table, or a person chose them."""
    population_sizes: IntArray | None = None
    """For each of `rows`, the candidate count when it was picked, or 0 if that pick is outdated.

    A pick is outdated if the goals or factors have changed since, or a restriction at that time was lifted.
    Later candidates have higher indices. None if no rows were added and no pick is outdated.
    """
    question_ids: IntArray | None = None
    """For each of `rows`, a number that ascends in pick order. None if `rows` is in that order."""
    unresolved_rows: IntArray = field(default_factory=lambda: np.arange(0))
    """The rows that were asked but have no usable label: skipped, failed, disputed or hidden."""
    audit_errors: tuple[bool, ...] = ()
    """For each audit or random check, oldest first, whether its predicted class was wrong."""
    search_terms: str = ""
    """The keywords that the user expects in the positive rows."""
    background: BackgroundData | None = None


@dataclass(frozen=True)
class PickRequest:
    """A request for `question_count` more questions."""

    seed: int = 1
    budget: int = 0
    spent_budget: int = 0
    question_count: int = 1
    pending_rows: tuple[int, ...] = ()
    """The rows of open questions. They must not be picked, and their answers are expected."""
    blocked_rows: tuple[int, ...] = ()
    """Rows excluded temporarily or permanently. They must not be picked, and no answer is expected."""
    blocked_pairs: tuple[tuple[int, int], ...] = ()
    """The pairs, in either order, that are open or that the author could not tell apart."""
    allowed_mask: BoolArray | None = None
    """A mask of the rows that may be picked. None if there is no restriction."""
    initial_rows: tuple[int, ...] = ()
    """Rows to ask before the strategy's picks, unless they are labelled, pending or blocked."""
    state: bytes | None = None
    """The `state` of this strategy's latest pick."""


def compute_backoff_label_count(deferral_count: int) -> int:
    """Return the number of labels for which a row stays blocked after `deferral_count` deferrals."""
    return 5 << (deferral_count - 1)


class Forecast(NamedTuple):
    """A point estimate with an 80% interval. For a goal, it is in the goal's units."""

    value: float
    low: float
    high: float

    def to_dict(self) -> dict[str, Any]:
        return {"value": self.value, "low": self.low, "high": self.high}


class Prediction(NamedTuple):
    """The predictions of one goal for many rows, NaN where there is none. A category is given as its code."""

    value: FloatArray
    low: FloatArray | None = None
    high: FloatArray | None = None
    """For a number, `low` and `high` bound an 80% interval."""
    confidence: FloatArray | None = None
    """For a class, the probability that it is correct."""


class Query(NamedTuple):
    """A strategy's choice of the next question."""

    row: int
    reason: str
    """Why the row was chosen, in one plain line of at most 70 characters that reveals no predicted value."""
    other: int | None = None
    """The second row of a comparison."""
    forecasts: Mapping[str, Forecast] = {}
    """The row's forecasts by goal name."""
    is_audit: bool = False
    """Whether the row was picked regardless of the model's uncertainty, so its forecast tests the model."""


class Pick(NamedTuple):
    """A `Query` as it is issued: with the sides of a pair shuffled, and the context's `state` and `stage`."""

    row: int
    state: bytes
    reason: str
    stage: str
    other: int | None
    forecasts: dict[str, Forecast]
    is_audit: bool = False
