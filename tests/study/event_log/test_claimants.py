"""Questions that a running or terminated `optimize` process has claimed."""

import json

import pytest

from labeler.study.event_log.claimants import Claimant
from tests.support.reactions import compute_yield

pytestmark = pytest.mark.slow


def test_ask_excludes_row_claimed_by_running_process(create_study, run_labeler):
    study = create_study(budget=2)
    observations = []

    def measure_yield(inputs):
        observations.append((inputs, run_labeler("ask", study.path, "--json").json))
        return compute_yield(inputs)

    study.optimize(measure_yield, callback=lambda entry: True)
    [(running_inputs, [question])] = observations
    assert question["inputs"] != running_inputs


def test_ask_resumes_row_claimed_by_terminated_process(create_study):
    study = create_study(budget=1)
    live_claimant = Claimant.from_current_process("1/a/")
    [claimed_question] = study.claim_questions(1, json.dumps(live_claimant), lambda claimant: False)
    assert study.ask() == []
    study.claim_questions(
        1, json.dumps(live_claimant._replace(start_time=live_claimant.start_time - 60)), lambda claimant: True
    )
    assert [question.row for question in study.ask()] == [claimed_question.row]
