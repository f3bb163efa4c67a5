"""Stopping advice of the `best` aim, and the coverage of its prediction intervals."""

import numpy as np
import pytest

from labeler.core.aims import resolve_aim
from labeler.core.aims.base import Problem
from labeler.core.evidence import PickRequest
from labeler.core.goals import Goal
from labeler.core.space import Space
from tests.support.trials import get_trial_rows, make_evidence, make_problem, run_trials

RNG = np.random.default_rng(0)
VALUES = RNG.random((500, 3))
SPACE = Space(VALUES, np.zeros(3, dtype=bool))
GOALS = (Goal("loss", "min"),)
LOSS = VALUES[:, 0] + VALUES[:, 1] ** 2
GUIDED_TRIALS = run_trials(SPACE, GOALS, LOSS.__getitem__, 30)
SUBOPTIMAL_TRIALS = [(row, loss) for row, loss in enumerate(LOSS[:60]) if loss > 0.3]


def evaluate_stopping(trials, goals=GOALS, space=SPACE):
    """Return the stopping advice. Assert that its text is one sentence consistent with `can_stop`."""
    problem = make_problem(space, goals, trials)
    stopping = problem.aim.evaluate_stopping(problem)
    assert stopping.can_stop == ("you could stop" in stopping.advice)
    assert stopping.advice.count(".") == 1
    return stopping


def evaluate_restricted_stopping(trials, allowed_mask):
    request = PickRequest(allowed_mask=allowed_mask)
    problem = Problem(resolve_aim(GOALS), SPACE, make_evidence(GOALS, trials), request)
    return problem.aim.evaluate_stopping(problem)


def test_can_stop_only_after_optimum_is_found():
    assert evaluate_stopping(GUIDED_TRIALS).can_stop
    assert not evaluate_stopping(GUIDED_TRIALS[:8]).can_stop
    assert not evaluate_stopping(SUBOPTIMAL_TRIALS).can_stop


@pytest.mark.slow
@pytest.mark.parametrize("outcomes", [RNG.random(500), np.ones(500)], ids=["random", "constant"])
def test_cannot_stop_when_outcomes_are_independent_of_inputs(outcomes):
    assert not evaluate_stopping(run_trials(SPACE, GOALS, outcomes.__getitem__, 40)).can_stop


@pytest.mark.parametrize("label_count", [*range(20, 30), 200])
def test_advice_is_independent_of_label_order(label_count):
    noisy_loss = LOSS + np.random.default_rng(1).normal(0, 0.02, 500)
    rows = dict.fromkeys([*get_trial_rows(GUIDED_TRIALS).tolist(), *range(500)])
    trials = [(row, noisy_loss[row]) for row in rows][:label_count]
    expected = evaluate_stopping(trials)
    assert evaluate_stopping(trials[::-1]) == expected
    assert evaluate_stopping(sorted(trials, key=lambda trial: trial[1])) == expected


def test_advice_mentions_limits_when_no_row_satisfies_them():
    assert "limits" in evaluate_stopping(GUIDED_TRIALS, (Goal("loss", "min", at_most=-1),)).advice


def test_fully_labelled_table_can_stop_unless_noise_obscures_winner():
    space = Space(VALUES[:4], SPACE.symbolic)
    assert evaluate_stopping(list(enumerate(LOSS[:4])), space=space).can_stop

    noisy_goals = (Goal("loss", "min", is_noisy=True),)
    rows = [0, 1, 2, 3] * 4
    noise = np.random.default_rng(0).normal(0, 1, 16)
    for loss_step, expected in [(0.1, False), (20, True)]:
        trials = [(row, loss_step * row + error) for row, error in zip(rows, noise, strict=True)]
        assert evaluate_stopping(trials, noisy_goals, space).can_stop == expected


@pytest.mark.parametrize("is_noisy", [False, True])
def test_prediction_intervals_have_about_80_percent_coverage(is_noisy):
    outcomes = LOSS + np.random.default_rng(1).normal(0, 0.1, 500)
    is_covered = []
    for start in range(0, 300, 30):
        trials = [(row, outcomes[row]) for row in range(start, start + 30)]
        problem = make_problem(SPACE, (Goal("loss", "min", is_noisy=is_noisy),), trials)
        prediction = problem.aim.predict(problem, SPACE)["loss"]
        is_covered.append(((prediction.low <= outcomes) & (outcomes <= prediction.high))[300:])
    assert 0.72 < np.mean(is_covered) < 0.93


def test_cannot_stop_when_best_labelled_rows_are_disallowed():
    allowed_mask = np.ones(len(SPACE), dtype=bool)
    allowed_mask[[row for row, loss in GUIDED_TRIALS if loss < 0.4]] = False
    assert not evaluate_restricted_stopping(GUIDED_TRIALS, allowed_mask).can_stop


def test_can_stop_when_all_better_rows_are_disallowed():
    allowed_mask = LOSS > 0.8
    allowed_mask[get_trial_rows(SUBOPTIMAL_TRIALS)] = True
    assert evaluate_restricted_stopping(SUBOPTIMAL_TRIALS, allowed_mask).can_stop


def test_advice_reports_that_no_labelled_row_is_allowed():
    allowed_mask = np.ones(len(SPACE), dtype=bool)
    allowed_mask[get_trial_rows(GUIDED_TRIALS)] = False
    assert "No labelled row is allowed" in evaluate_restricted_stopping(GUIDED_TRIALS, allowed_mask).advice
