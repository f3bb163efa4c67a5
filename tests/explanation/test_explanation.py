"""The tree, rule and advice of an `Explanation`, and their text and Markdown output."""

import json

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

from labeler.core.evidence import Comparison
from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.explanation import explain_table
from labeler.search_space.candidates import load_candidates
from labeler.tables.columns import Roles
from tests.support.explanations import explain_rows, make_bakes


def test_tree_text_matches_expected_layout():
    assert explain_table(load_candidates(make_bakes())).tree_text().splitlines() == [
        "                            rows  taste+",
        "all labelled rows            162    1.78",
        "├ temperature > 40            90     3.2",
        "│ ├ temperature <= 60         36       8",
        "│ │ ├ flour = oat or spelt  ▲ 24       9",
        "│ │ └ flour = rye             12       6",
        "│ └ temperature > 60          54       0",
        "└ temperature <= 40           72       0",
        "▲ best leaf.",
    ]


@pytest.mark.slow
def test_rule_merges_conditions_and_lists_matching_rows():
    frame = make_bakes()
    explanation = explain_rows(frame, range(0, 162, 2))
    rule = explanation.rule
    assert sorted(rule.conditions) == ["40 < temperature <= 60", "flour = oat or spelt"]
    assert all(condition in rule.sentence for condition in rule.conditions)
    assert rule.support == 12
    assert rule.covers == 12
    assert not rule.thin
    assert all(row % 2 == 0 for row in rule.promising)
    assert all(frame["taste+"][row - 1] == 9 for row in rule.promising)
    assert rule.rows == (np.flatnonzero(frame["taste+"].to_numpy() == 9) + 1).tolist()
    assert "rows" not in explanation.to_dict()["rule"]
    assert explanation.trust.reliable


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_rule_describes_best_leaf_and_children_are_sorted_by_score(seed):
    rng = np.random.default_rng(seed)
    frame = make_bakes().with_columns(pl.Series("taste+", rng.random(162)))
    explanation = explain_rows(frame, rng.choice(162, 40, replace=False))
    leaves = explanation.root.list_leaves()
    (best_leaf,) = [leaf for leaf in leaves if leaf.best]
    assert best_leaf.score == min(leaf.score for leaf in leaves)
    assert explanation.rule.support == best_leaf.count
    assert best_leaf.count == len(best_leaf.rows)
    assert frame["taste+"].gather([row - 1 for row in best_leaf.rows]).is_sorted(descending=True)
    assert [leaf.thin for leaf in leaves] == [leaf.count < 5 for leaf in leaves]
    sibling_pairs = [branch.children for branch in explanation.root.iter_subtree() if branch.children]
    assert all(first.score <= second.score for first, second in sibling_pairs)


@pytest.mark.slow
def test_tree_of_random_outcomes_is_unreliable():
    frame = make_bakes().with_columns(pl.Series("taste+", np.random.default_rng(0).random(162)))
    trust = explain_rows(frame, range(0, 162, 3)).trust
    assert not trust.reliable
    assert trust.sentence.startswith("No reliable pattern")


@pytest.mark.slow
def test_outcomes_of_unlabelled_rows_do_not_change_explanation():
    altered_frame = make_bakes().with_columns(pl.col("taste+") + 50 * (pl.int_range(162) % 5 > 0))
    expected = explain_rows(make_bakes(), range(0, 162, 5)).to_dict()
    assert explain_rows(altered_frame, range(0, 162, 5)).to_dict() == expected


@pytest.mark.parametrize("label_count", [0, 1, 5])
def test_few_labels_give_explanation_without_rule(label_count):
    explanation = explain_rows(make_bakes(), range(label_count))
    assert explanation.rule is None
    assert not explanation.trust.reliable
    assert json.loads(json.dumps(explanation.to_dict(), allow_nan=False))["tree"]["count"] == label_count
    assert "no advice" in str(explanation.advise(1))
    assert explanation.text()
    assert explanation.markdown()


def test_advice_lists_moves_with_fewest_changes_first():
    explanation = explain_table(load_candidates(make_bakes()))
    advice = explanation.advise(1)
    assert advice.path == ["temperature <= 40"]
    changes_by_move = [
        [(change.current_value, change.required_condition) for change in move.changes]
        for move in advice.moves
    ]
    temperature_change = ("10", "40 < temperature <= 60")
    assert changes_by_move == [[temperature_change], [temperature_change, ("rye", "flour = oat or spelt")]]
    assert make_bakes().row(advice.moves[0].nearest_row - 1) == (50, "rye", 0, 6)
    assert json.loads(json.dumps(advice.to_dict()))["row"] == 1
    assert "No leaf is better" in str(explanation.advise(advice.moves[1].nearest_row))
    with pytest.raises(LabelerError, match="no row 999"):
        explanation.advise(999)


def test_goal_target_uses_its_units_and_direction():
    explanation = explain_table(load_candidates(make_bakes()), "taste")
    assert next(leaf.score for leaf in explanation.root.list_leaves() if leaf.best) == 9
    assert explanation.predict_score(np.array([[55.0, 1, 0], [90, 1, 0]])).tolist() == [9, 0]
    target_candidates = load_candidates(make_bakes(), Roles((Goal("taste+", "target", (5, 7)),)))
    assert "flour = rye" in explain_table(target_candidates, "taste").rule.conditions


def test_target_input_is_excluded_from_splits():
    frame = make_bakes().with_columns(double=pl.col("rest") * 2)
    explanation = explain_table(load_candidates(frame), "rest")
    assert all(branch.test.startswith("double") for branch in list(explanation.root.iter_subtree())[1:])
    assert explanation.rule is None
    assert "average taste+ 1.78 and rest 0." in explanation.advise(1).text()
    assert "better" not in explanation.advise(1).text()


def test_class_column_is_default_target():
    kind = pl.when(pl.col("taste+") > 0).then(pl.lit("risen")).otherwise(pl.lit("flat"))
    explanation = explain_table(
        load_candidates(make_bakes().with_columns(kind.alias("kind!")).drop("taste+"))
    )
    assert {leaf.prediction for leaf in explanation.root.list_leaves()} == {"36 risen", "54 flat", "72 flat"}
    assert explanation.to_dict()["tree"]["score"] == "flat"
    assert explanation.trust.reliable


def test_explain_table_rejects_missing_or_unknown_target():
    with pytest.raises(LabelerError, match="goals="):
        explain_table(load_candidates(make_bakes().drop("taste+")))
    with pytest.raises(LabelerError, match="label some"):
        explain_table(load_candidates(make_bakes().drop("taste+"), Roles((Goal("crust"),))))
    with pytest.raises(LabelerError, match="no column 'colour'"):
        explain_table(load_candidates(make_bakes()), "colour")


def test_conditions_and_means_show_missing_values_and_units():
    percentages = ["1%", "2%", None, "7%", "8%", "9%"]
    frame = pl.DataFrame({"salt": percentages, "price-": ["$1", "$2", "$3", "$20", "$21", "$22"]})
    better, worse = explain_table(load_candidates(frame)).root.children
    assert better.test == "salt <= 2% or blank"
    assert worse.test == "salt > 2%"
    assert better.means == {"price-": "$2"}


def test_infeasible_rows_rank_last_and_have_no_mean():
    worst_branch = explain_rows(make_bakes(), [80, 81, 82], infeasible=np.array([0, 1, 2])).root.children[1]
    assert worst_branch.rows == [1, 2, 3]
    assert worst_branch.means == {"taste+": ""}


def test_comparison_study_has_tree_without_goal_means():
    comparisons = tuple(Comparison(150 + index, index) for index in range(12))
    explanation = explain_rows(make_bakes().drop("taste+"), [], comparisons=comparisons)
    assert explanation.root.means == {}
    assert all(row > 150 for row in explanation.root.children[0].rows)
    assert "judge" in explanation.trust.sentence


@pytest.mark.slow
@pytest.mark.parametrize("width", [30, 40, 80])
def test_text_with_long_names_and_control_characters_fits_width(width):
    frame = make_bakes(temperature="oven 温度温度温度 [°C] " * 4, flour="<b>|\x1b[2J" + "x" * 90)
    frame = frame.with_columns(pl.col("taste+").alias(f"mean taste by panel {index}+") for index in range(7))
    explanation = explain_table(load_candidates(frame))
    text = explanation.text(width) + "\n" + explanation.advise(1).text(width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert "\x1b" not in text
    assert "▲ 24" in text
    assert "Too narrow" in text


def test_markdown_escapes_column_names():
    markdown = explain_table(load_candidates(make_bakes(flour="<b>a|b [kg]"))).markdown()
    assert r"\<b>a\|b \[kg\] = rye" in markdown
    assert "40 < temperature <= 60" in markdown
