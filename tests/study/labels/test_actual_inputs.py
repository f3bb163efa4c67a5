"""Correcting the inputs of a row that several authors have answered."""

import polars as pl
import pytest

from labeler import LabelerError


@pytest.fixture
def study(create_study):
    """Return a study in which ana has answered row 1, and every label needs a second opinion."""
    study = create_study(pl.DataFrame({"x": [1, 2, 3, 4]}), goals=["y:max"], overlap=1)
    study.tell(1, {"y": 10}, by="ana")
    return study


def test_fix_with_inputs_moves_the_callers_own_opinion(study):
    study.ask(by="ben")
    study.tell(1, {"y": 20}, by="ben")
    study.tell(1, inputs={"x": 2}, fix=True, by="ana")
    assert study.result(1).outcomes == {"y": 20}


def test_fix_with_inputs_rejects_a_row_with_only_other_authors_opinions(study):
    study.ask(by="ben")
    study.tell(1, {"y": 20}, by="ben")
    with pytest.raises(LabelerError, match="answers of other authors"):
        study.tell(1, inputs={"x": 2}, fix=True, by="cy")


def test_fix_with_inputs_does_not_reveal_a_hidden_answer(study):
    with pytest.raises(LabelerError, match="second opinion"):
        study.tell(1, inputs={"x": 2}, fix=True, by="ben")
