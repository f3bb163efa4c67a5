"""Selection of the best leaf, and the display of a tree with a single goal."""

import polars as pl
import pytest

from labeler.report import render_report

PRICES_OF_B = [255, 258, 260, 260, 262, 265]


def make_brand_table(prices_of_a):
    """Return a table that can be split only on `brand`: each `shop` has one row of each brand."""
    return pl.DataFrame(
        {"brand": ["A"] * 6 + ["B"] * 6, "shop": list("uvwxyz") * 2, "price": prices_of_a + PRICES_OF_B}
    )


@pytest.fixture
def accuracy_study(create_study):
    """Model `a` has the two best rows and a mean of 0.66. Model `b` has eleven rows at 0.92."""
    table = pl.DataFrame(
        {
            "model": ["a"] * 3 + ["b"] * 11,
            "run": list("abcdefghijklmn"),
            "acc": [0.924, 0.924, 0.14] + [0.92] * 11,
        }
    )
    return create_study(table, goals={"acc": "max"}, inputs=["model", "run"])


def test_price_of_999_is_included_in_mean(run_labeler):
    make_brand_table([999, 185, 999, 190, 999, 195]).write_csv("prices.csv")
    tree = run_labeler("tree", "prices.csv", "--goal", "price:min", "--json").json
    assert tree["tree"]["penalties"] == {}
    assert tree["rule"]["conditions"] == ["brand = B"]


@pytest.mark.parametrize("target", [None, "price"])
def test_leaf_with_penalties_in_half_of_rows_is_not_best(create_study, target):
    study = create_study(make_brand_table([99999, 15, 99999, 250, 99999, 15]), goals={"price": "min"})
    assert study.tree(target).rule.conditions == ["brand = B"]


@pytest.mark.slow
def test_leaf_with_half_of_rows_infeasible_is_not_best(create_study):
    table = make_brand_table([None, 15, None, 19, None, 17])
    study = create_study(
        table.with_columns(weight=pl.col("price") * 2), goals={"price": "min", "weight": "min"}
    )
    for row in (1, 3, 5):
        study.tell(row, infeasible=True)
    assert study.tree().rule.conditions == ["brand = B"]
    assert "comes last if half of its rows did" in study.tree().legend[-1]


def test_leaf_with_one_penalty_can_be_best(create_study):
    study = create_study(make_brand_table([99999, 15, 16, 17, 18, 19]), goals={"price": "min"})
    assert study.tree().rule.conditions[0] == "brand = A"


@pytest.mark.slow
def test_leaf_outside_limit_of_single_goal_is_not_best(create_study):
    study = create_study(make_brand_table([15, 16, 17, 18, 19, 20]), goals={"price": "min:at-least=200"})
    assert study.tree().rule.conditions == ["brand = B"]


def test_leaves_are_ordered_by_mean_of_single_goal(accuracy_study):
    leaves = accuracy_study.tree().root.list_leaves()
    assert [leaf.means["acc"] for leaf in leaves] == ["0.92", "0.663"]
    assert [leaf.best for leaf in leaves] == [True, False]
    assert leaves[0].score < leaves[1].score


def test_advice_moves_to_leaf_with_better_mean(accuracy_study):
    (move,) = accuracy_study.tree().advise(1).moves
    assert move.expected_outcomes == "acc 0.92"


@pytest.mark.slow
def test_single_goal_tree_omits_score(accuracy_study):
    tree = accuracy_study.tree()
    assert tree.build_outline()[0] == ["rows", "acc"]
    assert "score" not in tree.text()
    assert "score" not in tree.markdown()
    assert "score" not in tree.advise(1).text()
    assert "score" not in render_report(accuracy_study)


def test_single_goal_tree_json_includes_score(accuracy_study):
    assert 0 < accuracy_study.tree().to_dict()["tree"]["score"] < 1


def test_two_goal_tree_shows_score(create_study):
    table = make_brand_table([15, 16, 17, 18, 19, 20]).with_columns(weight=pl.col("price") * 2)
    tree = create_study(table, goals={"price": "min", "weight": "min"}).tree()
    assert tree.build_outline()[0] == ["rows", "score", "price", "weight"]


def test_rule_excludes_poor_category_below_min_leaf_size(create_study):
    table = pl.DataFrame(
        {
            "heat": ["on"] * 10 + ["off"] * 8,
            "base": ["KOAc"] * 8 + ["NaOH"] * 2 + ["KOAc"] * 8,
            "run": list("abcdefghijklmnopqr"),
            "yield": [90, 91, 92, 93, 90, 91, 92, 93, 10, None, 20, 21, 22, 23, 20, 21, 22, 23],
        }
    )
    rule = create_study(table, inputs=["heat", "base", "run"]).tree().rule
    assert rule.conditions == ["heat = on", "base = KOAc"]
    assert rule.promising == []


def test_rule_excludes_poor_numeric_range_below_min_leaf_size(create_study):
    table = pl.DataFrame(
        {
            "heat": ["on"] * 9 + ["off"] * 8,
            "temp": [50] * 8 + [200] + [50] * 8,
            "run": list("abcdefghijklmnopq"),
            "yield": [90, 91, 92, 93, 90, 91, 92, 93, 10, 20, 21, 22, 23, 20, 21, 22, 23],
        }
    )
    rule = create_study(table, inputs=["heat", "temp", "run"]).tree().rule
    assert rule.conditions == ["heat = on", "temp <= 50"]
