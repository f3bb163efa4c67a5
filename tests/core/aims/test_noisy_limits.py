"""With noisy goals, measurements and not estimates decide whether a row is within a limit."""

import numpy as np
import polars as pl
import pytest

from labeler.core.goals import Goal
from labeler.core.scalarization import is_within_limits
from labeler.core.space import Space
from tests.support.trials import make_problem

CATALYSTS = pl.DataFrame(
    {
        "cat": list("ABCDEFGHI"),
        "yield": [90, 60, 20, 10, 30, 5, 15, 40, None],
        "imp": [3.0, 0.9, 0.5, 0.4, 0.6, 0.3, 0.5, 0.7, None],
    }
)


@pytest.fixture
def study(create_study):
    return create_study(CATALYSTS, inputs=["cat"], goals=["yield:max:noisy", "imp:at-most=2:noisy"])


def test_winner_is_best_row_measured_within_limit(study):
    assert study.best().inputs["cat"] == "B"


def test_row_measured_outside_limit_ranks_last(study):
    assert [result.within_limits for result in study.ranking(8)] == [True] * 7 + [False]


def test_row_measured_outside_limit_is_not_on_pareto_front(study):
    assert study.status().non_dominated == [2]


def test_row_that_may_satisfy_limit_is_replicated_first(study):
    assert study.ask()[0].inputs["cat"] == "A"


def test_replicate_within_limit_can_change_winner(study):
    study.tell(study.ask()[0].row, {"yield": 91, "imp": 0.8})
    assert study.best().inputs["cat"] == "A"


def test_confirmed_violation_is_not_replicated_again(study):
    study.tell(study.ask()[0].row, {"yield": 91, "imp": 3.1})
    assert study.ask()[0].inputs["cat"] == "I"


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("sense", ["limit", "min"])
@pytest.mark.parametrize("limits", [{"at_most": 0.8}, {"at_least": 0.6}, {"at_least": -0.3, "at_most": 0.5}])
def test_scores_agree_with_measured_side_of_limit(limits, sense, seed):
    rng = np.random.default_rng(seed)
    goals = Goal("yield", "max", is_noisy=True), Goal("imp", sense, is_noisy=True, **limits)
    space = Space(rng.random((12, 2)), np.zeros(2, dtype=bool))
    problem = make_problem(space, goals, list(enumerate(rng.normal(size=(12, 2)))))
    expected = is_within_limits(goals, problem.evidence.outcomes)
    assert (problem.scores <= 1).tolist() == expected.tolist()
