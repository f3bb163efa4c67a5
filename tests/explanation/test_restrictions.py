"""The best leaf, the rule and the advice include only rows that are allowed now."""

import numpy as np
import pytest

from labeler import Factors, Study
from labeler.explanation import find_untried_values
from labeler.report import render_report
from labeler.search_space.candidates import load_candidates
from tests.support.explanations import make_bakes

STUDY_PATH = "bath.labels.db"
FORBID_OPTIONS = ("--forbid", "solvent=BuCN and temp>110")
NARROW_RANGE_OPTIONS = ("--factor", "temp=80..110:10")


def compute_yield(inputs):
    return (40 if inputs["solvent"] == "BuCN" else 0) + (inputs["temp"] - 80) + inputs["time"] / 10


def is_forbidden(inputs):
    return inputs["solvent"] == "BuCN" and inputs["temp"] > 110


@pytest.fixture
def restrict_study(run_labeler):
    """Label two thirds of a grid, then return a function that restricts the study and reopens it."""
    factors = Factors({"solvent": ["BuCN", "DMF"], "temp": "80..130:10", "time": "1..6:1"})
    with Study.create(STUDY_PATH, factors, goals={"yield": "max"}, budget=100) as study:
        for row in range(1, 73):
            inputs = study.result(row).inputs
            if inputs["time"] <= 4:
                study.tell(row, {"yield": compute_yield(inputs)})

    def apply_restriction(*options):
        result = run_labeler("set", STUDY_PATH, *options)
        assert result.exit_code == 0, result.stderr
        return Study.open(STUDY_PATH)

    return apply_restriction


@pytest.mark.slow
@pytest.mark.parametrize("options", [FORBID_OPTIONS, NARROW_RANGE_OPTIONS])
def test_rule_excludes_forbidden_rows(restrict_study, options):
    with restrict_study(*options) as study:
        rule = study.tree().rule
        assert rule.promising
        assert not any(is_forbidden(study.result(row).inputs) for row in [*rule.rows, *rule.promising])
    assert rule.sentence.startswith("Of the rows that are allowed now, the best have solvent = BuCN")


@pytest.mark.slow
@pytest.mark.parametrize("options", [FORBID_OPTIONS, NARROW_RANGE_OPTIONS])
@pytest.mark.parametrize("target", [None, "yield"])
def test_best_leaf_contains_best_allowed_rows(restrict_study, options, target):
    with restrict_study(*options) as study:
        tree = study.tree(target)
        (leaf,) = [leaf for leaf in tree.root.list_leaves() if leaf.best]
        assert {study.result(row).inputs["temp"] for row in leaf.rows} == {110}
        assert tree.rule.caveats == []


@pytest.mark.slow
@pytest.mark.parametrize("options", [FORBID_OPTIONS, NARROW_RANGE_OPTIONS])
def test_rule_conditions_end_at_restriction_boundary(restrict_study, options):
    with restrict_study(*options) as study:
        assert study.tree().rule.conditions == ["solvent = BuCN", "100 < temp <= 110"]


@pytest.mark.slow
def test_search_continues_to_best_allowed_row(run_labeler):
    def compute_outcomes(inputs):
        return {"yield": compute_yield(inputs | {"time": 0}) - 30 * (inputs["conc"] - 0.4) ** 2}

    factors = Factors({"solvent": ["BuCN", "DMF"], "temp": "80..130", "conc": "0..1"})
    with Study.create(STUDY_PATH, factors, goals={"yield": "max"}, budget=70) as study:
        for _ in range(25):
            (question,) = study.ask()
            study.tell(question.row, compute_outcomes(question.inputs))
    run_labeler("set", STUDY_PATH, *FORBID_OPTIONS)
    with Study.open(STUDY_PATH) as study:
        assert not study.progress().can_stop
        assert compute_outcomes(study.ask()[0].inputs)["yield"] > 65


@pytest.mark.slow
def test_forbidden_labelled_rows_are_in_separate_branch(restrict_study):
    with restrict_study(*FORBID_OPTIONS) as study:
        root = study.tree().root
        assert "not allowed now" in render_report(study)
    assert root.count == 48
    assert {child.test: child.count for child in root.children} == {"allowed now": 40, "not allowed now": 8}


@pytest.mark.slow
def test_advice_suggests_only_allowed_rows(restrict_study):
    with restrict_study(*FORBID_OPTIONS) as study:
        tree = study.tree()
        nearest_rows = {move.nearest_row for row in range(1, 73) for move in tree.advise(row).moves}
        assert not any(is_forbidden(study.result(row).inputs) for row in nearest_rows)


@pytest.mark.slow
@pytest.mark.parametrize("solvent", ["BuCN", "DMF"])
def test_advice_includes_change_required_by_restriction(restrict_study, solvent):
    with restrict_study(*FORBID_OPTIONS) as study:
        inputs = {"solvent": solvent, "temp": 130, "time": 4}
        row = next(row for row in range(1, 73) if study.result(row).inputs == inputs)
        advice = study.tree().advise(row)
    assert advice.allowed == (solvent == "DMF")
    assert "100 < temp <= 110" in [change.required_condition for change in advice.moves[-1].changes]


@pytest.mark.slow
def test_rule_is_none_when_no_labelled_row_is_allowed(restrict_study):
    with restrict_study("--forbid", "time<=4") as study:
        tree = study.tree()
        assert tree.rule is None
        assert "not allowed now" in tree.text()
        assert "Row 1 is not allowed now." in tree.advise(1).text()


def test_untried_values_come_from_allowed_rows():
    table = make_bakes()
    allowed_mask = (table["flour"] != "spelt").to_numpy()
    assert find_untried_values(load_candidates(table), np.array([0]), allowed_mask)["flour"] == ["oat"]
