"""Copying a study between backends, and round trips of special values."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from labeler import LabelerError, Study
from labeler.core.strategies import BUILT_IN_STRATEGIES
from tests.support.reactions import label_rows

SPECIAL_TEXT = "a\0b \x1a0 \x1a\0 \\u0000 %s :x '; -- 🙂"


def dump_database(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


@pytest.mark.slow
@pytest.mark.parametrize("strategy", BUILT_IN_STRATEGIES)
def test_round_trip_copy_preserves_study(working_directory, study_location, run_labeler, strategy):
    with Study.create(
        "source.db", "reactions.csv", ["yield:max"], strategy=strategy, by=SPECIAL_TEXT
    ) as source:
        label_rows(source, 7)
        source.note(1, SPECIAL_TEXT)
        source.undo()
        source.set(budget=40)
        source.cluster("poles", 2)
        label_rows(source, 1)
        assert run_labeler("copy", "source.db", study_location("intermediate.db")).exit_code == 0
        assert run_labeler("copy", study_location("intermediate.db"), "round_trip.db").exit_code == 0
        assert dump_database("round_trip.db") == dump_database("source.db")
        history = source.history()
        export = source.export()
        next_questions = label_rows(source, 3)
    for location in (study_location("intermediate.db"), "round_trip.db"):
        with Study.open(location, by=SPECIAL_TEXT) as copy:
            assert copy.history() == history
            assert copy.export().equals(export)
            assert label_rows(copy, 3) == next_questions
            copy.set(budget=41)
            assert copy.settings.plan.budget == 41


@pytest.mark.slow
def test_copy_rejects_existing_target(create_study):
    source = create_study(path=None)
    existing_study = create_study()
    existing_study.tell(1, {"yield": 5})
    for target in (existing_study.path, "reactions.csv"):
        with pytest.raises(LabelerError, match="already exists"):
            source.copy(target)
    assert existing_study.spent == 1
    assert Path("reactions.csv").read_text().startswith("solvent")


def test_special_characters_and_floats_survive_reopening(create_study):
    table = pl.DataFrame({"x": [1.0, math.nan, 3.0, 4.0], "word": [SPECIAL_TEXT, SPECIAL_TEXT, "b", "b"]})
    study = create_study(table)
    study.tell(1, {"yield": 1e-300}, note=SPECIAL_TEXT, diagnostic=SPECIAL_TEXT, by=SPECIAL_TEXT)
    study.tell(2, {"yield": 0.1 + 0.2})
    with pytest.raises(LabelerError):
        study.tell(3, {"yield": math.nan})
    with Study.open(study.path) as reopened:
        assert reopened.result(1) == study.result(1)
        assert reopened.result(2) == study.result(2)
        first_entry, second_entry = reopened.history()
    assert first_entry.author == SPECIAL_TEXT
    assert first_entry.note == SPECIAL_TEXT
    assert first_entry.diagnostic == SPECIAL_TEXT
    assert first_entry.outcomes == {"yield": 1e-300}
    assert second_entry.outcomes == {"yield": 0.1 + 0.2}
