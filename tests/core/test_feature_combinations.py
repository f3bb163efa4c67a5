"""Random combinations of noise, failures, penalties, missing values, limits and background data."""

import numpy as np
import pytest

from labeler.core.evidence import BackgroundData
from labeler.core.goals import Goal
from labeler.core.space import Space
from tests.support.trials import make_problem, run_trials


def sample_goal(rng, name, scale):
    sense = rng.choice(["min", "max", "target", "limit"])
    has_limit = sense == "limit" or rng.random() < 0.3
    limits = {"at_most": scale} if has_limit else {}
    target_range = (scale, scale) if sense == "target" else None
    return Goal(name, sense, target_range, is_noisy=rng.random() < 0.6, **limits)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_random_combination_gives_picks_ordered_intervals_and_advice(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.choice([3, 12, 200])
    scale = rng.choice([1e-30, 1.0, 1e30])
    values = np.column_stack([rng.random((row_count + 30, 2)), rng.integers(3, size=row_count + 30)])
    goals = [sample_goal(rng, name, scale) for name in "ab"[: rng.integers(1, 3)]]
    truth = scale * (2 * values[:, : len(goals)] + values[:, 2:] / 3).round(rng.choice([0, 3]))
    values[rng.random(values.shape) < 0.03] = np.nan
    space = Space(values[:row_count], np.arange(3) == 2)
    noise_std = scale * rng.choice([0, 0.3])
    background = BackgroundData(values[row_count:], truth[row_count:]) if seed % 2 else None

    def measure_row(row):
        """Return noisy outcomes. Sometimes one is a penalty or is missing, or the trial fails."""
        draw = rng.random()
        outcomes = rng.normal(truth[row], noise_std)
        if draw < 0.05:
            outcomes[0] = 1e12 * max(scale, 1)
        elif draw < 0.2:
            return None
        elif draw > 0.9:
            outcomes[1:] = np.nan
        return outcomes

    trials = run_trials(space, goals, measure_row, 32, seed, batch_size=4, background=background)
    assert len(trials) >= min(row_count, 32)
    problem = make_problem(space, goals, trials, background=background)
    assert np.isfinite(problem.scores).all()
    assert problem.aim.evaluate_stopping(problem).advice
    estimates = problem.aim.estimate_outcomes(problem)
    predictions = problem.aim.predict(problem, space)
    for interval in [*estimates.values(), *predictions.values()]:
        assert not (interval.low > interval.value).any()
        assert not (interval.value > interval.high).any()
