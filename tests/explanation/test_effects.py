"""The importance of each input, and the statistics of its levels."""

import json

import numpy as np
import polars as pl
import pytest

from labeler.core.aims import score_labelled_rows
from labeler.core.evidence import Comparison, Evidence
from labeler.explanation import compute_effects, find_untried_values
from labeler.report import render_report
from labeler.search_space.candidates import load_candidates
from tests.support.explanations import make_bakes


def compute_row_effects(frame, rows, **evidence_fields):
    """Return the effects when only `rows` are labelled, after checking that they are JSON-serializable."""
    candidates = load_candidates(frame)
    rows = np.array(rows, dtype=np.int64)
    evidence = Evidence(candidates.goals, rows, candidates.known_outcomes[rows], **evidence_fields)
    effects = compute_effects(candidates, evidence, *score_labelled_rows(candidates.space, evidence))
    json.dumps(effects.to_dict(), allow_nan=False)
    return effects


def test_most_important_input_is_first_and_levels_have_statistics():
    effects = compute_row_effects(make_bakes(), range(0, 144, 2))
    first, *_, last = effects.inputs
    assert first.name == "temperature"
    assert first.clear
    assert first.untried == ["90"]
    assert last.name == "rest"
    assert not last.clear
    assert first.importance > 0.8
    level_50 = next(level for level in first.levels if level.value == "50")
    assert level_50.tries == 9
    assert level_50.outcomes == {"taste+": {"mean": 8, "best": 9}}
    assert "Never tried: 90." in effects.text()


@pytest.mark.slow
def test_random_outcomes_rarely_show_clear_effect():
    frames = (
        make_bakes().with_columns(pl.Series("taste+", np.random.default_rng(seed).random(162)))
        for seed in range(8)
    )
    assert (
        sum("No input clearly" in compute_row_effects(frame, range(0, 162, 5)).sentence for frame in frames)
        >= 7
    )


@pytest.mark.parametrize(
    ("label_count", "expected"), [(0, "no label to go on"), (1, "too early"), (9, "too early")]
)
def test_importance_is_none_with_few_labels(label_count, expected):
    effects = compute_row_effects(make_bakes(), range(0, 17 * label_count, 17))
    assert expected in effects.text()
    assert all(effect.importance is None for effect in effects.inputs)


def test_continuous_input_is_binned_and_failures_are_counted():
    frame = pl.DataFrame({"dose": [*np.linspace(0, 100, 201), None], "effect+": range(202)})
    effects = compute_row_effects(
        frame, [0, 1, 100, 201], failed=np.array([2, 2, 50]), infeasible=np.array([3])
    )
    levels = effects.inputs[0].levels
    assert [level.value for level in levels] == ["<= 20", "> 20 to 40", "> 40 to 60", "blank"]
    assert [level.tries for level in levels] == [4, 1, 1, 1]
    assert [level.failed for level in levels] == [2, 1, 0, 0]
    assert effects.inputs[0].untried == ["> 60 to 80", "> 80"]


def test_effects_of_comparisons_use_scores():
    comparisons = tuple(Comparison(150 + index, index) for index in range(12))
    effects = compute_row_effects(make_bakes().drop("taste+"), [], comparisons=comparisons)
    assert effects.headings == ["tries", "mean score", "best score"]
    low_level, high_level = effects.inputs[0].levels
    assert high_level.outcomes["score"]["mean"] < low_level.outcomes["score"]["mean"]


def test_untried_values_include_categories_and_discrete_numbers():
    candidates = load_candidates(make_bakes().with_columns(temperature=pl.int_range(162) / 7))
    assert find_untried_values(candidates, [0, 1, 2, 3, 10]) == {"flour": ["spelt"], "rest": ["5"]}
    assert find_untried_values(candidates, np.arange(162)) == {}
    assert len(find_untried_values(candidates, [])["flour"]) == 3


def test_effects_target_is_single_goal():
    effects = compute_row_effects(make_bakes(), range(0, 144, 2))
    assert effects.to_dict()["target"] == "taste+"
    assert effects.sentence.endswith(" to taste+.")
    assert effects.build_outline()[0][0] == "matters to taste+"


@pytest.mark.slow
def test_effects_target_is_score_for_multiple_goals(run_labeler, create_study):
    study = create_study(
        make_bakes().with_columns(cost=pl.col("temperature") / 7), goals=["taste+", "cost:min"]
    )
    expected = "the overall score, which combines taste+ and cost"
    assert expected in " ".join(run_labeler("effects", study.path).stdout.split())
    assert expected in render_report(study)
    assert run_labeler("effects", study.path, "--json").json["target"] == "score"


@pytest.mark.slow
def test_denoised_random_outcomes_rarely_show_clear_effect(create_study):
    clear_count = 0
    for seed in range(6):
        table = make_bakes()[::4].with_columns(
            pl.Series("taste+", np.random.default_rng(seed).normal(size=41))
        )
        study = create_study(table, None, goals=["taste+:max:noisy"])
        clear_count += any(effect.clear for effect in study.effects().inputs)
    assert clear_count <= 1
