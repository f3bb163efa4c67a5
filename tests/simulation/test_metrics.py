"""Tests of the simulation metrics and baselines for each aim."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.goal_text import parse_goals
from labeler.simulation import describe, load_table, replay, simulate
from labeler.tables.columns import Roles

X, Y = np.random.default_rng(0).random((2, 200)).round(3)
INPUTS = pl.DataFrame({"x": X, "y": Y})
KINDS = np.where(X > 0.6, "oak", np.where(Y > X + 0.2, "ash", "elm"))


def make_table(answers, goal_spec):
    """Return `INPUTS` with the goal column `answer`, of the type `goal_spec`."""
    return load_table(INPUTS.with_columns(answer=answers), Roles(goals=parse_goals([f"answer:{goal_spec}"])))


CLASSIFICATION_TABLE = load_table(INPUTS.with_columns(pl.Series("kind!", KINDS)))
REGRESSION_TABLE = make_table(np.sin(4 * X) + Y, "learn")
RARE_POSITIVE_TABLE = make_table(np.where(X + Y > 1.6, "yes", "no"), "find")


class LastRowStrategy:
    name = "last"

    def choose(self, context):
        return context.askable[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "key", "expected_text", "strategies"),
    [
        (CLASSIFICATION_TABLE, "wrong", "rows predicted wrongly", ("guided", "random", "margin")),
        (REGRESSION_TABLE, "error", "elative error", ("guided", "random")),
        (
            RARE_POSITIVE_TABLE,
            "missed",
            "wanted rows not found",
            ("guided", "sway3", "sway2", "sway", "random"),
        ),
    ],
)
def test_aim_selects_metric_and_default_strategies(table, key, expected_text, strategies):
    result = simulate(table, budgets=14, repeats=2, batch=2, workers=1)
    text = describe(result)
    data = result.as_json()
    assert result.strategies == strategies
    assert text.count(expected_text) == 2
    assert "regret" not in (text + str(data)).lower()
    assert max(map(len, text.splitlines())) <= 80
    assert data["measure"] == key
    assert data["curves"]["guided"][-1] == {"labels": 14, key: pytest.approx(data["results"][0][key]["mean"])}
    with pytest.raises(LabelerError, match="no regret"):
        result.regret("guided")


@pytest.mark.slow
def test_misclassification_rate_matches_study_export():
    with Study.create(None, INPUTS, goals={"kind": "class"}, budget=20, seed=1) as study:
        while questions := study.ask():
            study.tell(questions[0].row, {"kind": KINDS[questions[0].row - 1]})
        rows = study.export().sort("labeler_row")
    exported_classes = rows["kind"].cast(pl.String).fill_null(rows["labeler_predicted_kind"].cast(pl.String))
    figure = simulate(CLASSIFICATION_TABLE, "guided", 20, repeats=1, workers=1).figure("guided")
    assert figure.mean == pytest.approx(100 * np.mean(exported_classes.to_numpy() != KINDS))


@pytest.mark.parametrize("table", [CLASSIFICATION_TABLE, REGRESSION_TABLE, RARE_POSITIVE_TABLE])
def test_metric_is_zero_when_custom_strategy_labels_all_rows(table):
    result = simulate(table.select_rows(np.arange(40)), LastRowStrategy(), [4, 45], repeats=1, workers=1)
    assert result.figure("last", 4).mean > result.figure("last", 45).mean == 0


def test_miss_rate_is_fraction_of_unlabelled_positives():
    recall = (X + Y > 1.6)[-50:].sum() / (X + Y > 1.6).sum()
    assert simulate(RARE_POSITIVE_TABLE, LastRowStrategy(), repeats=1, workers=1).figure(
        "last"
    ).mean == pytest.approx(100 - 100 * recall)


@pytest.mark.slow
def test_margin_sampling_picks_near_boundary_using_only_labelled_outcomes():
    table = make_table(np.where(X > 0.5, "oak", "ash"), "class")
    rows = replay(table, "margin", 22, 1)
    assert np.median(np.abs(X[rows[10:]] - 0.5)) < 0.1
    outcomes = np.ones_like(table.outcomes)
    outcomes[rows] = table.outcomes[rows]
    assert replay(replace(table, outcomes=outcomes), "margin", 22, 1).tolist() == rows.tolist()


@pytest.mark.slow
def test_regression_supports_noise_and_holdout():
    noiseless_error, noisy_error = (
        simulate(REGRESSION_TABLE, "random", 30, repeats=2, holdout=True, noise=noise, workers=1)
        .figure("random")
        .mean
        for noise in (0, 100)
    )
    assert 0 < noiseless_error < noisy_error < 100


@pytest.mark.parametrize(
    ("tables", "options", "expected_text"),
    [
        (CLASSIFICATION_TABLE, {"noise": 10}, "learns classes is not simulated with noise"),
        (REGRESSION_TABLE, {"crash": 10}, "learns a number is not simulated with crash"),
        (RARE_POSITIVE_TABLE, {"holdout": True}, "finds rows is not simulated with holdout"),
        (CLASSIFICATION_TABLE, {"strategies": "sway3"}, "sway3 cannot serve"),
        (REGRESSION_TABLE, {"strategies": "margin"}, "margin cannot serve"),
        ([CLASSIFICATION_TABLE, RARE_POSITIVE_TABLE], {}, "simulate them apart"),
        (make_table(np.where(X > 0.5, "good", "bad"), "bad<good"), {"noise": 5}, "answered in steps"),
    ],
)
def test_simulate_rejects_options_unsupported_by_aim(tables, options, expected_text):
    with pytest.raises(LabelerError, match=expected_text):
        simulate(tables, **options)


def test_load_table_rejects_table_without_positives():
    with pytest.raises(LabelerError, match="give a table with some to find"):
        make_table(np.full(200, "no"), "find")
