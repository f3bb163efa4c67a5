"""The aim registry: a new aim needs only a class and an entry in `AIMS`."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from labeler import LabelerError, Study
from labeler.core import aims
from labeler.core.aims.base import Acquisition, Aim, AimCaptions, StoppingAdvice
from labeler.core.goals import Goal
from labeler.core.strategies import BUILT_IN_STRATEGIES
from tests.support.reactions import label_rows


class LastRowAcquisition(Acquisition):
    def evaluate_rows(self, rows):
        return rows.astype(float)


class OutlierAim(Aim):
    goal_keywords: ClassVar = {"odd": "far from the median is better"}
    arity = 1
    captions = AimCaptions("Odd rows", "the oddest", "examined")

    def compute_scores(self, problem):
        values = problem.evidence.outcomes[:, 0]
        return 1 / (1 + np.abs(values - np.median(values))) if len(values) else values

    def build_acquisition(self, problem):
        return LastRowAcquisition(problem)

    def evaluate_stopping(self, problem):
        return StoppingAdvice("That will do.", True, len(problem.labelled) / 10)


@pytest.fixture
def register_outlier_aim(monkeypatch):
    monkeypatch.setattr(aims, "AIMS", [*aims.AIMS, OutlierAim()])


def test_resolve_aim_selects_aim_by_goals():
    assert aims.resolve_aim([]).arity == 2
    assert aims.resolve_aim([Goal("yield"), Goal("cost", "limit", at_most=1)]).arity == 1
    with pytest.raises(LabelerError, match="No aim takes yield:odd; end each goal with max, min"):
        aims.resolve_aim([Goal("yield", "odd")])


@pytest.mark.slow
def test_registered_aim_is_parsed_stored_used_and_displayed(register_outlier_aim, run_labeler):
    assert run_labeler("init", "reactions.csv", "--goal", "yield:odd", "--budget", 3).exit_code == 0
    with Study.open("reactions.labels.db") as study:
        assert [question.row for question in label_rows(study)] == [180, 179, 178]
        assert study.progress().can_stop
        assert study.progress().estimate == 0.3
        study.report("report.html")
    status = " ".join(run_labeler("status", "reactions.labels.db").stdout.split())
    assert "Odd rows" in status
    for text in status, Path("report.html").read_text(encoding="utf-8"):
        for expected in ("far from the median", "the oddest", "examined", "That will do."):
            assert expected in text


@pytest.mark.slow
@pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
def test_every_strategy_supports_registered_aim(register_outlier_aim, create_study, strategy):
    assert len(label_rows(create_study(goals=["yield:odd"], strategy=strategy, budget=6))) == 6


def test_goals_of_different_aims_are_rejected(register_outlier_aim, create_study):
    mixed_goals = ["yield:odd", "cost:min"]
    with pytest.raises(LabelerError, match="different aims"):
        create_study(goals=mixed_goals)
    with pytest.raises(LabelerError, match="different aims"):
        create_study().set(goals=mixed_goals)
