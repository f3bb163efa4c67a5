"""Tests of simulated noise, crashes and flaky runs."""

import json

import numpy as np
import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.simulation import Troubles, describe, load_table, replay, simulate
from labeler.simulation.oracle import PENALTY_VALUE, Oracle
from labeler.simulation.replays import run_study

HEAT, TIME, SALT = np.random.default_rng(0).random((3, 300)).round(3)
FRAME = pl.DataFrame({"heat": HEAT, "time": TIME, "salt": SALT, "loss-": (HEAT - 0.7) ** 2 + TIME / 2})
TABLE = load_table(FRAME)


def create_loss_study(goal_spec, budget, seed):
    return Study.create(None, FRAME.drop("loss-"), goals={"loss": goal_spec}, budget=budget, seed=seed)


@pytest.mark.slow
@pytest.mark.parametrize("crash_mode", ["failed", "infeasible", "penalty"])
def test_replay_with_crashes_picks_same_rows_as_study(crash_mode):
    faults = Troubles(crash=40, crash_as=crash_mode)
    asked_rows = []
    crash_mask = Oracle(TABLE, 2, faults).crash_mask
    with create_loss_study("min", 16, 2) as study:
        while len(asked_rows) < 16:
            row = study.ask()[0].row - 1
            asked_rows.append(row)
            if crash_mask[row] and crash_mode != "penalty":
                study.tell(row + 1, **{crash_mode: True})
            else:
                study.tell(row + 1, {"loss": PENALTY_VALUE if crash_mask[row] else TABLE.outcomes[row, 0]})
    assert crash_mask.mean() == pytest.approx(0.4, abs=0.01)
    assert crash_mask[asked_rows].any()
    assert replay(TABLE, "guided", 16, 2, troubles=faults).tolist() == asked_rows


@pytest.mark.slow
def test_noisy_replay_replicates_rows_and_scores_declared_winner():
    oracle = Oracle(TABLE, 1, Troubles(noise=40))
    with create_loss_study("min:noisy", 25, 1) as study:
        while questions := study.ask():
            oracle.evaluate_row(questions[0].row - 1)
            study.tell(questions[0].row, {"loss": oracle._measurements[-1, 0]})
        winner = study.best().row - 1
    evidence = oracle.build_evidence()
    assert evidence.counts.sum() == 25
    assert len(evidence.rows) < 25
    assert ((evidence.squares > 0) == (evidence.counts > 1)).all()
    assert replay(TABLE, "guided", 25, 1, troubles=oracle.faults).tolist() == oracle.evaluated_rows
    result = simulate(TABLE, "guided", 25, repeats=1, noise=40, workers=1)
    assert result.regret("guided").mean == pytest.approx(100 * TABLE.regrets[winner])


@pytest.mark.parametrize("one_goal", [False, True])
def test_noise_scales_with_gap_between_best_and_mean(one_goal):
    oracle = Oracle(TABLE, 1, Troubles(noise=15, one_goal=one_goal))
    losses = TABLE.outcomes[:, 0]
    for _ in range(400):
        oracle.evaluate_row(7)
    gap = 100 if one_goal else losses.mean() - losses.min()
    true_value = 100 * TABLE.regrets[7] if one_goal else losses[7]
    assert oracle.build_evidence().outcomes[0, 0] == pytest.approx(true_value, abs=0.03 * gap)
    assert np.sqrt(oracle.build_evidence().squares[0, 0] / 399) == pytest.approx(0.15 * gap, rel=0.1)


def test_flaky_runs_use_no_budget_and_are_retried():
    oracle = run_study(Oracle(load_table(FRAME.head(12)), 1, Troubles(flaky=50)), "guided", 20, 3)
    assert sorted(oracle.evaluated_rows) == list(range(12))
    assert len(oracle.build_evidence().failed) > 3


def test_regret_with_crashes_is_relative_to_feasible_rows():
    oracle = Oracle(TABLE, 1, Troubles(crash=90))
    assert oracle.regrets[~oracle.crash_mask].min() == 0
    assert (oracle.regrets[oracle.crash_mask] == 1).all()


@pytest.mark.slow
def test_report_and_json_include_every_fault():
    options = {"noise": 15, "crash": 40, "crash_as": "penalty", "flaky": 10, "one_goal": True}
    result = simulate(TABLE, ["guided", "sway", "random"], 15, repeats=2, batch=2, workers=1, **options)
    text = describe(result)
    data = json.loads(json.dumps(result.as_json(), allow_nan=False))
    assert options.items() <= data.items()
    assert {"regret", "crashed", "bias", "range_holds"} <= data["results"][0].keys()
    for expected_text in ("Noise: 15%", "a huge number", "at random", "runs that crash"):
        assert expected_text in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": -1}, "noise=-1"),
        ({"noise": float("nan")}, "noise=nan"),
        ({"flaky": 100}, "0 to 90"),
        ({"crash": 10, "crash_as": "boom"}, "choose failed"),
        ({"crash_as": "penalty"}, "add crash=40"),
        ({"noise": 5, "holdout": True}, "leave out holdout"),
    ],
)
def test_simulate_rejects_invalid_fault_settings(options, message):
    with pytest.raises(LabelerError, match=message):
        simulate(TABLE, **options)
