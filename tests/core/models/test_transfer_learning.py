"""Background data influences the model only as far as it agrees with the labels."""

import numpy as np
import pytest

from labeler.core.evidence import BackgroundData
from labeler.core.goals import Goal
from labeler.core.space import Space
from tests.support.trials import get_trial_rows, make_problem, run_trials

RNG = np.random.default_rng(0)
# The first 1500 rows are the candidates, and the last 60 are the background data.
VALUES = RNG.integers(6, size=(1560, 4)).astype(float)
LOSS = RNG.normal(size=(4, 6))[np.arange(4), VALUES.astype(int)].sum(axis=1)
SPACE = Space(VALUES[:1500], np.ones(4, dtype=bool))
GOALS = (Goal("loss", "min"),)
BACKGROUND_LOSS = LOSS[1500:] + RNG.normal(0, 0.3, 60)


def make_background(outcomes):
    return BackgroundData(VALUES[1500:], outcomes.reshape(60, -1))


def pick_rows(trial_count, background=None, seed=1):
    return get_trial_rows(
        run_trials(SPACE, GOALS, LOSS.__getitem__, trial_count, seed, background=background)
    )


def compute_prediction_error(problem):
    return np.abs(problem.aim.predict(problem, SPACE)["loss"].value - LOSS[:1500]).mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    "outcomes", [BACKGROUND_LOSS, 1000 * BACKGROUND_LOSS - 1e6], ids=["same units", "other units"]
)
def test_correlated_background_improves_picks_from_the_first(outcomes):
    rows = pick_rows(8, make_background(outcomes))
    min_loss = LOSS[:1500].min()
    assert LOSS[rows[0]] < np.quantile(LOSS, 0.02)
    assert LOSS[rows].min() == min_loss
    assert LOSS[pick_rows(8)].min() > min_loss


@pytest.mark.slow
@pytest.mark.parametrize("outcomes", [RNG.permutation(BACKGROUND_LOSS), np.ones(60), np.full(60, np.nan)])
def test_uninformative_background_does_not_change_picks(outcomes):
    assert pick_rows(10, make_background(outcomes)).tolist() == pick_rows(10).tolist()


@pytest.mark.slow
def test_search_recovers_from_anticorrelated_background():
    background = make_background(-BACKGROUND_LOSS)
    best_losses = [LOSS[pick_rows(30, background, seed)].min() for seed in range(3)]
    assert np.median(best_losses) < np.quantile(LOSS, 0.01)


def test_background_improves_predictions_without_changing_ranking():
    trials = list(enumerate(LOSS[:8]))
    with_background = make_problem(SPACE, GOALS, trials, background=make_background(BACKGROUND_LOSS - 50))
    without_background = make_problem(SPACE, GOALS, trials)
    assert compute_prediction_error(with_background) < compute_prediction_error(without_background) / 2
    assert with_background.ranking.tolist() == without_background.ranking.tolist()


@pytest.mark.slow
def test_background_with_missing_goal_improves_other_goal():
    goals = (*GOALS, Goal("cost", "min"))
    background = make_background(np.column_stack([BACKGROUND_LOSS, np.full(60, np.nan)]))
    trials = run_trials(SPACE, goals, lambda row: [LOSS[row], VALUES[row, 0]], 8, background=background)
    assert np.median(LOSS[get_trial_rows(trials)]) < np.quantile(LOSS, 0.2)
