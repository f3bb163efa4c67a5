"""Tests of `simulate`, `replay` and the statistics of their results."""

import json

import numpy as np
import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.cli.commands.simulate import simulate as simulate_command
from labeler.simulation import Simulation, describe, load_table, replay, simulate
from labeler.simulation.replays import compute_holdout_regrets


@pytest.fixture(scope="module")
def frame():
    heat, time, salt = np.random.default_rng(0).random((3, 300)).round(3)
    return pl.DataFrame({"heat": heat, "time": time, "salt": salt, "loss-": (heat - 0.7) ** 2 + time / 2})


@pytest.fixture(scope="module")
def table(frame):
    return load_table(frame)


def make_simulation(**final_regrets):
    """Return a four-seed simulation with `final_regrets` by strategy name."""
    curves = {
        (name, 1): np.array(runs, dtype=float).reshape(1, -1, 1) for name, runs in final_regrets.items()
    }
    return Simulation(("t",), tuple(final_regrets), (1,), (1, 2, 3, 4), False, 1, curves)


def test_regret_is_0_for_best_row_and_1_on_average(table):
    assert table.regrets[table.outcomes.argmin()] == 0
    assert table.regrets.mean() == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["guided", "sway3"])
def test_replay_picks_same_rows_as_study(frame, table, strategy):
    asked_rows = []
    goals = {"loss": "min"}
    with Study.create(None, frame.drop("loss-"), goals=goals, budget=12, seed=3, strategy=strategy) as study:
        while questions := study.ask():
            asked_rows.append(questions[0].row - 1)
            study.tell(questions[0].row, {"loss": table.outcomes[asked_rows[-1], 0]})
    assert replay(table, strategy, 12, 3).tolist() == asked_rows


@pytest.mark.slow
def test_guided_is_significantly_better_than_random(table):
    [difference] = simulate(table, ["random", "guided"], 15, repeats=12, workers=1).differences()
    assert difference.better == "guided"
    assert difference.worse == "random"
    assert difference.real is True


@pytest.mark.slow
def test_results_are_independent_of_worker_count(table):
    serial_result, parallel_result = (
        simulate(table, budgets=[6, 9], repeats=2, workers=workers) for workers in (1, 2)
    )
    assert serial_result.as_json() == parallel_result.as_json()


def test_confidence_interval_uses_students_t():
    assert make_simulation(guided=[4, 5, 6, 7]).regret("guided") == pytest.approx(
        (5.5, 3.446, 7.554), abs=1e-3
    )


def test_significance_is_paired_by_seed():
    result = make_simulation(guided=[1, 11, 21, 31], sway=[2, 12, 22, 32.1], random=[40, 1, 30, 2])
    assert [
        (difference.better, difference.worse) for difference in result.differences() if difference.real
    ] == [("guided", "sway")]


@pytest.mark.slow
def test_holdout_scores_check_labels_in_unseen_half(table):
    regrets = np.array([compute_holdout_regrets(table, "guided", 25, seed) for seed in range(4)])
    assert regrets.shape == (4, 5)
    assert regrets[:, 0].max() < 0.1
    result = simulate(table, "sway3", 25, repeats=2, holdout=True, workers=1)
    assert list(result.compute_mean_curve("sway3")) == list(range(21, 26))


def test_budget_above_row_count_gives_zero_regret(frame):
    assert simulate(frame.head(6), "guided", 10, repeats=2, workers=1).regret("guided").mean == 0


@pytest.mark.slow
@pytest.mark.parametrize("repeats", [1, 2])
def test_report_fits_80_columns_and_numbers_duplicate_table_names(table, repeats):
    text = describe(simulate([table, table], budgets=6, repeats=repeats, workers=1), 80)
    assert max(map(len, text.splitlines())) <= 80
    assert "the table (2)" in text
    assert "g guided" in text


def test_progress_is_reported_after_each_replay(table):
    fractions = []
    simulate(
        table, "random", 3, repeats=4, workers=1, progress=lambda step, fraction: fractions.append(fraction)
    )
    assert fractions == [0.25, 0.5, 0.75, 1]


def test_simulate_command_prints_json(frame, tmp_path, capsys):
    frame.write_csv(tmp_path / "ovens.csv")
    simulate_command(
        tmp_path / "ovens.csv", strategy=("sway",), budget=(8,), repeats=3, workers=1, as_json=True
    )
    [result] = json.loads(capsys.readouterr().out)["results"]
    assert result["regret"]["mean"] == pytest.approx(np.mean(result["tables"]["ovens"]["runs"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": "best"}, "no strategy 'best'"),
        ({"budgets": 0}, "budget of 0"),
        ({"budgets": 1, "holdout": True}, "budget of 1"),
        ({"repeats": 0}, "repeats.0"),
        ({"workers": 0}, "workers.0"),
    ],
)
def test_simulate_rejects_invalid_settings(table, options, message):
    with pytest.raises(LabelerError, match=message):
        simulate(table, **options)


def test_load_table_requires_goal_and_all_outcomes(frame):
    with pytest.raises(LabelerError, match="no goal"):
        load_table(frame.drop("loss-"))
    with pytest.raises(LabelerError, match=r"no loss-? in 1 row, first in row 3"):
        load_table(frame.with_columns(frame["loss-"].clone().scatter(2, None)))
