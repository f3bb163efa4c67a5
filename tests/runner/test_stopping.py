"""Stop conditions of a run (time limit, callback, budget), and extra outputs."""

import sys
import time

import polars as pl
import pytest

from labeler import LabelerError
from tests.support.reactions import compute_outcomes, make_reactions

pytestmark = pytest.mark.slow


def test_time_limit_saves_running_trial_and_starts_no_more(create_study, monkeypatch):
    study = create_study()
    real_monotonic = time.monotonic
    elapsed_hours = 0

    def measure(inputs):
        nonlocal elapsed_hours
        elapsed_hours += 1
        return 1

    monkeypatch.setattr(time, "monotonic", lambda: real_monotonic() + 3600 * elapsed_hours)
    summary = study.optimize(measure, time_limit="2.5h")
    assert summary.labelled_count == 3
    assert summary.stopped == "The time limit is reached."
    assert study.status().open == []
    with pytest.raises(LabelerError, match="30m or 2h"):
        study.optimize(compute_outcomes, time_limit="soon")


def test_callback_receives_entries_and_can_stop_run(create_study):
    study = create_study()
    received_entries = []

    def record_entry(entry):
        received_entries.append(entry)
        # Only `True` stops the run; other truthy values do not.
        return True if study.spent == 4 else "truthy"

    study.optimize(compute_outcomes, callback=record_entry)
    assert received_entries == study.history()[::2]
    assert study.spent == 4


def test_extra_outputs_become_columns_and_goals(run_labeler, create_study):
    study = create_study(budget=3)
    source = (
        "import json; print(json.dumps({'yield': 1, 'cost': {catalyst}, 'catalyst': 0, 'log': [1, 'a']}))"
    )
    result = run_labeler("run", study.path, "--time-limit", "1h", "--", sys.executable, "-c", source)
    assert result.exit_code == 0
    labelled_rows = study.export().drop_nulls("yield")
    assert labelled_rows["cost"].cast(float).to_list() == labelled_rows["catalyst"].to_list()
    assert labelled_rows["log"][0] == '[1, "a"]'
    study.set(goals=["yield:max", "cost:min"])
    assert study.best().outcomes["cost"] == labelled_rows["catalyst"].min()


def test_summary_reports_spent_budget_before_time_limit(create_study):
    summary = create_study(budget=3).optimize(compute_outcomes, time_limit="2h")
    assert summary.stopped == "The budget of 3 labels is spent."
    assert str(summary) == "3 labelled. The budget of 3 labels is spent."


def test_summary_reports_exhausted_candidates(create_study):
    study = create_study(make_reactions().gather_every(60))
    assert "No row is left" in study.optimize(compute_outcomes).stopped


def test_summary_reports_only_failing_rows_remain(create_study):
    study = create_study(pl.DataFrame({"x": [0, 1, 2]}))
    summary = study.optimize(lambda inputs: 1 / inputs["x"])
    assert summary.stopped == "The rows that are left went wrong 2 times each, such as row 1."
