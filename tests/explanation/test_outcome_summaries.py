"""Averaging, rounding and display of numeric, ordinal and penalty outcomes."""

from pathlib import Path

import polars as pl
import pytest

from labeler.presentation.charts import build_progress_chart, build_trade_off_chart
from labeler.report import render_report

TRACEBACK = 'Traceback:\n  File "a.py"\n\tx  = 1\x1b[2J\nError'


@pytest.fixture
def create_study_from_columns(create_study):
    return lambda goals, **columns: create_study(pl.DataFrame(columns), "s.labels.db", goals=goals)


def normalize_whitespace(text):
    return " ".join(str(text).split())


@pytest.mark.slow
@pytest.mark.parametrize("penalty_count", [2, 20])
@pytest.mark.parametrize("penalty", [2147483647, 1e9, 99999])
@pytest.mark.parametrize(("sense", "sign"), [("min", 1), ("max", -1)])
def test_penalties_are_excluded_from_means_and_do_not_change_winner(
    create_study_from_columns, penalty_count, penalty, sense, sign
):
    seconds = [sign * float(value) for value in [1, 90, 40, 60, 20, 70, *[penalty] * penalty_count]]
    megabytes = [101, 100, 150, 200, 300, 250, *[200] * penalty_count]
    columns = {"x": [index / 2 for index in range(len(megabytes))], "secs": seconds, "mb": megabytes}
    study = create_study_from_columns({"secs": sense, "mb": "min"}, **columns)
    assert study.best().row == 1
    tree = study.tree()
    assert tree.root.means["secs"] == f"{sign * 46.8} +{penalty_count}!"
    assert f"{sign * 46.8} (apart from {penalty_count} at {sign * penalty:.0f})" in tree.rule.sentence
    assert tree.to_dict()["tree"]["penalties"] == {"secs": penalty_count}
    assert study.tree("secs").root.score == pytest.approx(sign * 281 / 6)
    assert "left out of the mean" in normalize_whitespace(tree.text())
    assert "left out of the mean" in render_report(study)
    assert max(abs(point.x) for point in build_trade_off_chart(study).points) == 90


def test_mean_equal_to_limit_is_within_limit(create_study_from_columns):
    study = create_study_from_columns(
        ["y:max", "t:at-most=0.15"], x=[1, 1, 2], y=[9, 9, 5], t=[0.1, 0.2, 0.1]
    )
    assert study.best().row == 1
    assert study.best().within_limits
    study.tell(3, {"y": 10, "t": (0.1 + 0.2) / 2}, fix=True)
    assert study.best().row == 3
    assert study.best().within_limits


def test_pareto_front_contains_winner_when_no_row_is_within_limits(create_study_from_columns):
    status = create_study_from_columns(["y:max", "t:at-most=10"], x=[0.1, 0.2], y=[9, 5], t=[30, 11]).status()
    assert status.best.row == 2
    assert status.non_dominated == [2, 1]


def test_numeric_category_names_are_counted_as_categories(create_study):
    study = create_study(goals=["bug:0<1"])
    for row in (1, 2):
        study.tell(row, {"bug": "0"})
    assert study.tree().root.means == {"bug": "2 of 2 are 0"}
    assert study.tree("bug").to_dict()["tree"]["score"] == {"0": 2}


@pytest.mark.slow
def test_ordinal_outcomes_are_counted_not_averaged(create_study_from_columns):
    study = create_study_from_columns(
        ["ok:no<yes"], x=[index / 2 for index in range(29)], ok=["yes"] * 3 + ["no"] * 26
    )
    tree = study.tree()
    assert "they have ok 3 of 3 yes, against 3 of 29 yes" in tree.rule.sentence
    assert "ok 26 of 26 no" in normalize_whitespace(tree.advise(20))
    assert tree.to_dict()["tree"]["means"] == {"ok": {"yes": 3, "no": 26}}
    html = render_report(study)
    assert ">3 of 29 yes<" in html
    assert ">yes</text>" in html
    assert "Mean ok" not in html
    assert build_progress_chart(study).y_categories == ("no", "yes")


def test_unobserved_category_is_not_shown(create_study_from_columns):
    study = create_study_from_columns(["c:cat<dog<fox"], x=[0.1, 0.2], c=["cat", "fox"])
    assert study.tree().root.means == {"c": "1 of 2 fox (1 cat)"}


def test_means_have_enough_digits_to_differ(create_study_from_columns):
    tree = create_study_from_columns(
        ["y:max"], x=[index / 2 for index in range(6)], y=[0.9990] * 3 + [0.9994] * 3
    ).tree()
    assert "they average y 0.9994, against 0.9992" in tree.rule.sentence
    assert [leaf.means["y"] for leaf in tree.root.list_leaves()] == ["0.9994", "0.999"]
    assert "y 0.9994" in normalize_whitespace(tree.advise(1))


def test_rule_includes_only_labelled_categories(create_study_from_columns):
    bases = ["KOAc"] * 4 + ["KOPiv"] * 3 + ["CsOPiv"] * 3 + ["CsOAc"] * 3
    outcomes = [1, 1, 1, 1, 9, 9, None, 9, 9, None, None, None, None]
    tree = create_study_from_columns(["y:max"], base=bases, t=[1, 2, 3, 4, *[1, 2, 3] * 3], y=outcomes).tree()
    assert "CsOAc" not in tree.text()
    assert tree.rule.conditions == ["base = KOPiv or CsOPiv"]
    assert sorted(tree.rule.promising) == [7, 10]
    assert tree.rule.covers == 2
    assert "None of them has base = CsOAc" in normalize_whitespace(tree.advise(11))


@pytest.mark.slow
def test_intermittently_infeasible_row_shows_success_count(run_labeler, create_study):
    study = create_study()
    for row, success_count, failure_count in ((1, 1, 2), (2, 2, 1)):
        for attempt in range(success_count):
            study.tell(row, {"yield": 9 + attempt}, again=attempt > 0)
        for _ in range(failure_count):
            study.tell(row, infeasible=True, again=True)
    for text in (normalize_whitespace(run_labeler("status", study.path).stdout), render_report(study)):
        assert "Cannot work: row 1 (worked 1 of 3 times)" in text
        assert "worked 2 of 3 times" in text
    assert "worked 1 of 3 times" in run_labeler("find", study.path, "1").stdout


@pytest.mark.slow
def test_multiline_cell_preserves_lines_and_indentation(run_labeler, create_study):
    pl.DataFrame({"log": [TRACEBACK, TRACEBACK + "!"], "share": ["25%", "50%"]}).write_csv("logs.csv")
    study = create_study(Path("logs.csv"))
    stdout = run_labeler("ask", study.path, "-n", "2").stdout
    assert '    Traceback:\n      File "a.py"\n        x  = 1 [2J\n    Error' in stdout
    assert "share: 25%\n" in stdout
    study.tell(1, {"yield": 1})
    assert "Traceback:\n  File &#34;a.py&#34;\n    x  = 1 [2J\nError" in render_report(study)


@pytest.fixture
def purity_study(create_study_from_columns):
    return create_study_from_columns(
        ["purity:max"], x=[index / 2 for index in range(6)], purity=[99.9911] * 3 + [99.9978] * 3
    )


def test_close_means_are_not_rounded_to_100(purity_study):
    tree = purity_study.tree()
    assert [leaf.means["purity"] for leaf in tree.root.list_leaves()] == ["99.998", "99.991"]
    assert "they average purity 99.998, against 99.994" in tree.rule.sentence
    assert tree.advise(1).expected_outcomes == "purity 99.991"


def test_level_means_have_enough_digits_to_differ(purity_study):
    levels = purity_study.effects().inputs[0].levels
    assert levels[0].formatted_cells == ["1", "99.991", "99.991"]
    assert levels[-1].formatted_cells == ["1", "99.998", "99.998"]


def test_unsplit_tree_mean_has_precision_of_outcome_range(create_study_from_columns):
    tree = create_study_from_columns(["purity:max"], x=[0.1, 0.2], purity=[99.9911, 99.9971]).tree()
    assert tree.root.means == {"purity": "99.994"}


def test_means_in_different_branches_have_enough_digits_to_differ(create_study_from_columns):
    outcomes = [10.01] * 3 + [50] * 3 + [90] * 3 + [10.04] * 3
    tree = create_study_from_columns(["y:max"], x=[index / 2 for index in range(12)], y=outcomes).tree()
    assert sorted(leaf.means["y"] for leaf in tree.root.list_leaves()) == ["10.01", "10.04", "50", "90"]
