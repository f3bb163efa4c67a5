"""A result that is NaN or infinite marks its row as infeasible."""

import math
import sys
from decimal import Decimal

import numpy as np
import pytest

from labeler import Factors, LabelerError


@pytest.mark.slow
@pytest.mark.parametrize("diverged_loss", [math.nan, math.inf])
def test_search_finds_convergent_region(create_study, diverged_loss):
    def train(inputs):
        return diverged_loss if inputs["lr"] > 1e-4 else -math.log10(inputs["lr"])

    study = create_study(Factors(["lr=1e-5..1:log"]), goals=["loss:min"], budget=20)
    summary = study.optimize(train)
    assert summary.failed_count == 0
    assert summary.labelled_count + summary.infeasible_count == 20
    assert study.best().inputs["lr"] <= 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    "value", [-math.inf, np.float32("nan"), Decimal("Infinity"), sys.float_info.max, np.array(math.nan)]
)
def test_one_non_finite_outcome_marks_row_infeasible(create_study, value):
    study = create_study(goals=["yield:max", "cost:min"], budget=1)
    assert study.optimize(lambda inputs: {"yield": 1, "cost": value}).infeasible_count == 1
    assert study.history()[-1].note.startswith("cost was ")


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    ["nan", "-nan", "-nan(ind)", "Inf", "1e999", "yield=nan%", '{"yield": -Infinity}', '{"yield": nan}'],
)
def test_non_finite_command_output_marks_row_infeasible(create_study, run_labeler, line):
    study = create_study(budget=1)
    assert run_labeler("run", study.path, "--", "echo", line).exit_code == 0
    assert [entry.kind for entry in study.history()] == ["infeasible"]


@pytest.mark.slow
def test_non_finite_extra_output_preserves_label(create_study, run_labeler):
    study = create_study(budget=1)
    run_labeler("run", study.path, "--", "echo", '{"yield": 3, "info": "nan info", "gradient": inf}')
    assert study.best().outcomes == {"yield": 3}
    assert study.export()["info"].drop_nulls().to_list() == ["nan info"]


def test_inf_is_valid_class_name(create_study):
    study = create_study(goals=["kind:class=inf,sup"], budget=1)
    assert study.optimize(lambda inputs: "inf").labelled_count == 1


@pytest.mark.slow
def test_run_aborts_if_first_ten_rows_diverge(create_study):
    study = create_study()
    with pytest.raises(LabelerError, match="10 rows gave NaN or infinity"):
        study.optimize(lambda inputs: math.nan)
    assert study.spent == 10


@pytest.mark.slow
def test_run_continues_if_tenth_row_converges(create_study):
    results = iter([math.nan] * 9 + [1] + [math.nan] * 11)
    assert create_study(budget=21).optimize(lambda inputs: next(results)).infeasible_count == 20


@pytest.mark.slow
def test_run_continues_if_study_has_label(create_study):
    study = create_study(budget=13)
    study.tell(1, {"yield": 5})
    assert study.optimize(lambda inputs: math.nan).infeasible_count == 12
