"""The `Aim` protocol, the `Problem` that an aim receives, and the `Acquisition` function that it builds."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, cast

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray, IntArray
from labeler.core.evidence import Evidence, Forecast, PickRequest, Prediction, Query
from labeler.core.models.forecasts import predict_goal
from labeler.core.scalarization import is_within_limits
from labeler.core.space import Space
from labeler.core.threads import limit_blas_threads


class AimCaptions(NamedTuple):
    """An aim's wording for `status`, the exit summary and the report."""

    ranking_heading: str = "Best rows"
    incumbent_noun: str = "the winner"
    """The name for the row with the lowest score. It is used only if the aim has a winner."""
    labelled_participle: str = "labelled"
    empty_ranking_message: str = "No row has all its outcomes yet."
    """Shown when labels have been spent but no row is ranked."""
    tree_heading: str = "What makes a row good"


class StoppingAdvice(NamedTuple):
    """The result of an aim's stopping rule, with `advice` as the text for the user."""

    advice: str = ""
    can_stop: bool = False
    estimate: Forecast | None = None
    p_value: float | None = None
    """The p-value of the aim's stopping test, if it has one."""


class Aim(Protocol):
    """The purpose of a study. One stateless instance serves every study. Subclasses inherit the defaults."""

    goal_keywords: ClassVar[dict[str, str]]
    """The keywords that select this aim, as in `yield:max`, each with its description for the user."""
    arity: int = 1
    """The number of rows in a question: 1 or 2."""
    has_winner: bool = True
    """Whether the scores rank the rows, so that the study has a best row."""
    finds_positives: bool = False
    """Whether the study looks for all rows of one positive class."""
    captions: AimCaptions = AimCaptions()
    uses_descent: bool = True
    """Whether `guided` narrows the table level by level. If not, it maximizes over every askable row."""

    def compute_scores(self, problem: Problem) -> FloatArray:
        """Return a score for each of `problem.feasible_rows`, which may be empty.

        Lower is better, and the usual range is 0 to 1.
        """

    def build_acquisition(self, problem: Problem) -> Acquisition | None:
        """Return the acquisition function that `guided` maximizes, or None if there are too few labels.

        With None, `guided` uses a space-filling design.
        """

    def evaluate_stopping(self, problem: Problem) -> StoppingAdvice:
        """Return the advice on stopping. If `has_winner`, this is called only once a row is ranked."""

    def predict(self, problem: Problem, space: Space) -> dict[str, Prediction]:
        """Return the predictions for each row of `space`, by goal name.

        `space` is `problem.space`, or another table with the same columns.
        """
        return {
            goal.name: predict_goal(problem.space, problem.evidence, goal_index, space.values)
            for goal_index, goal in enumerate(problem.evidence.goals)
        }

    def requires_acquisition(self, problem: Problem) -> bool:
        """Return whether `sway2` and `sway3` must use the acquisition function for the next pick."""
        return False

    def propose_replicate(self, problem: Problem) -> Query | None:
        """Return a labelled row to measure again now, or None. This is called only if a goal is noisy."""
        return None

    def estimate_outcomes(self, problem: Problem) -> dict[str, Prediction]:
        """Return the estimated true outcome of each of `problem.feasible_rows`, by goal name.

        `confidence` is the probability that the row is within the goal's limits, or has the right class.
        """
        return {}


class Acquisition(ABC):
    """An acquisition function, fitted once for a whole batch. A subclass needs only `evaluate_rows`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def evaluate_rows(self, rows: IntArray) -> FloatArray:
        """Return the acquisition value of each of `rows`, given `problem.pending`. Higher is better."""

    def select_query(self, rows: IntArray) -> Query:
        """Return a query for the best of `rows`."""
        row = int(rows[np.argmax(self.evaluate_rows(rows))])
        return Query(row, "The most promising of the rows left")

    def sample_best_row(self, rows: IntArray) -> int:
        """Return the best of `rows`. Ties are broken at random, as a table may be sorted by outcome."""
        values = self.evaluate_rows(rows)
        best_rows = rows[values == values.max()]
        return int(self.problem.create_rng("maxima", self.problem.question_index).choice(best_rows))

    def subsample_candidates(self, rows: IntArray) -> IntArray:
        """Return a subset of `rows` that is small enough to evaluate for one question."""
        return rows

    def find_incumbent_neighbors(self) -> IntArray:
        """Return rows near the incumbent, which a sample of a huge table should include."""
        return np.arange(0)


class Problem:
    """The candidates, the evidence and the request, with a cache of the values derived from them."""

    def __init__(self, aim: Aim, space: Space, evidence: Evidence, request: PickRequest) -> None:
        self.aim = aim
        self.space = space
        self.evidence = evidence
        self.request = request
        self.pending = list(request.pending_rows)
        """The rows of open questions, including those that this batch has picked."""
        pairs = [comparison[:2] for comparison in evidence.comparisons]
        self._used_pairs = {frozenset(pair) for pair in (*pairs, *request.blocked_pairs)}
        self.feasible_rows = np.setdiff1d(pairs, evidence.infeasible) if pairs else evidence.rows
        """The rows that have outcomes, or have been compared."""
        self.labelled = np.append(self.feasible_rows, evidence.infeasible).astype(np.int64)
        """`feasible_rows`, followed by the infeasible rows."""
        self._cache: dict[object, Any] = {}

    def get_or_compute[Result](self, function: Callable[..., Result], *arguments: int) -> Result:
        """Return `function(self, *arguments)`, memoized, so that scores and acquisitions share a model."""
        key = function, arguments
        if key not in self._cache:
            self._cache[key] = function(self, *arguments)
        return cast(Result, self._cache[key])

    @cached_property
    def scores(self) -> FloatArray:
        """The score of each row in `labelled`, lower being better."""
        with limit_blas_threads():
            scores = self.aim.compute_scores(self)
        infeasible_score = max(1.0, scores.max(initial=0.0) + 0.05)
        return np.append(scores, np.full(len(self.evidence.infeasible), infeasible_score))

    @cached_property
    def ranking(self) -> IntArray:
        """The labelled rows, best first."""
        return self.labelled[np.argsort(self.scores, kind="stable")]

    @cached_property
    def is_labelled(self) -> BoolArray:
        """A mask of the rows in `labelled`."""
        mask = np.zeros(len(self.space), dtype=bool)
        mask[self.labelled] = True
        return mask

    @cached_property
    def is_available(self) -> BoolArray:
        """A mask of the rows that may be picked. A compared row may be picked again."""
        allowed_mask = self.request.allowed_mask
        mask = np.ones(len(self.space), dtype=bool) if allowed_mask is None else allowed_mask.copy()
        mask[[*self.request.pending_rows, *self.request.blocked_rows]] = False
        mask[self.evidence.rows] = False
        mask[self.evidence.infeasible] = False
        return mask

    @cached_property
    def is_candidate(self) -> BoolArray:
        """A mask of the available rows that are unlabelled, in no blocked pair, and within the limits.

        Only outcomes known in advance are checked against the limits. Other available rows are asked last.
        """
        mask = self.is_available & ~self.is_labelled
        mask[[row for pair in self.request.blocked_pairs for row in pair]] = False
        return mask & self._is_within_known_limits(slice(None))

    def register_generated_rows(self, rows: IntArray) -> IntArray:
        """Mark the newly generated `rows` of an open space as available, and return the candidates."""
        self.is_available[rows] = True
        self.is_candidate[rows] = self._is_within_known_limits(rows)
        return rows[self.is_candidate[rows]]

    def _is_within_known_limits(self, rows: IntArray | slice) -> BoolArray | bool:
        """Return a mask of the `rows` whose known outcomes violate no limit, or True if no limit applies."""
        goals = self.evidence.goals
        known_outcomes = self.evidence.known_outcomes
        if known_outcomes is None or not any(goal.has_limits for goal in goals):
            return True
        return is_within_limits(goals, known_outcomes[rows])

    def repeatable(self, rows: IntArray) -> BoolArray:
        """Return a mask of the `rows` that may be measured again."""
        has_noisy_goal = any(goal.is_noisy for goal in self.evidence.goals)
        measured_rows = self.evidence.rows
        if self.request.allowed_mask is not None:
            measured_rows = measured_rows[self.request.allowed_mask[measured_rows]]
        excluded_rows = [*self.pending, *self.request.blocked_rows]
        return has_noisy_goal & np.isin(rows, measured_rows) & ~np.isin(rows, excluded_rows)

    def is_new_pair(self, row: int, other_row: int) -> bool:
        """Return whether `row` and `other_row` are distinct, available, and neither compared nor blocked."""
        is_unused = row != other_row and frozenset((row, other_row)) not in self._used_pairs
        return is_unused and bool(self.is_available[row] and self.is_available[other_row])

    @property
    def question_index(self) -> int:
        """The number of labelled rows, comparisons and pending rows, which numbers the next question."""
        evidence = self.evidence
        return len(evidence.rows) + len(evidence.infeasible) + len(evidence.comparisons) + len(self.pending)

    def create_rng(self, purpose: str, *keys: int) -> np.random.Generator:
        """Return a random generator that depends only on the request's seed, `purpose` and `keys`."""
        return np.random.default_rng([self.request.seed % 2**64, zlib.crc32(purpose.encode()), *keys])
