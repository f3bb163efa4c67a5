"""Results after goals or factors change, and warnings about the best row."""

from pathlib import Path

import polars as pl
import pytest

from labeler import Factors, LabelerError

FACTORS = {"solvent": "BuCN,DMAc", "temp": "90..120:15"}


@pytest.fixture
def make_study(create_study):
    return lambda *goals, **options: create_study(pl.DataFrame({"x": range(1, 9)}), goals=goals, **options)


def tell_run(study, value, **inputs):
    return study.tell(None, {"yield": value}, inputs=inputs).row


@pytest.mark.slow
@pytest.mark.parametrize(
    "apply_restriction",
    [
        lambda study: study.set(forbid="solvent=BuCN and temp>110"),
        lambda study: study.set(factors={"temp": "90..105:15"}),
        lambda study: study.set(factors={"solvent": "DMAc,NMP"}),
        lambda study: study.skip(never=True, where="temp>110"),
    ],
)
def test_best_row_satisfies_current_restrictions(create_study, run_labeler, apply_restriction):
    study = create_study(Factors(FACTORS))
    excluded_row = tell_run(study, 95, solvent="BuCN", temp=120)
    allowed_row = tell_run(study, 60, solvent="DMAc", temp=105)
    apply_restriction(study)
    assert study.best().row == allowed_row
    assert [result.row for result in study.non_dominated()] == [allowed_row]
    assert not study.result(excluded_row).allowed
    assert study.status().labelled == 2
    assert (
        f"Row {excluded_row} did better, but it is ruled out now." in run_labeler("status", study.path).stdout
    )


@pytest.mark.slow
def test_best_is_none_when_all_labelled_rows_are_excluded(create_study, run_labeler):
    study = create_study(Factors(FACTORS))
    tell_run(study, 95, solvent="BuCN", temp=120)
    study.set(forbid="temp>110")
    study.report("report.html")
    assert study.best() is None
    assert "Every labelled row is ruled out now" in run_labeler("status", study.path).stdout


@pytest.mark.slow
def test_best_may_lie_between_levels_but_not_on_removed_level(create_study):
    study = create_study(Factors({"temp": "90,105,120"}))
    tell_run(study, 95, temp=105)
    intermediate_row = tell_run(study, 80, temp=108)
    study.set(factors={"temp": "90,120"})
    assert study.best().row == intermediate_row


@pytest.mark.slow
def test_best_row_outside_target_range_has_warning(make_study, run_labeler):
    study = make_study("ph:6.5..7.5", "visc:min:weight=50")
    for row, (ph, visc) in enumerate([(7.0, 12), (7.6, 10), (9, 30)], 1):
        study.tell(row, {"ph": ph, "visc": visc})
    warning = "ph 7.6 is outside the range 6.5 to 7.5; the best row inside it is row 1 (ph = 7, visc = 12)."
    study.report("report.html")
    assert study.best().remarks == (f"Row 2's {warning}",)
    assert warning in " ".join(run_labeler("status", study.path).stdout.split())
    assert warning in Path("report.html").read_text()


@pytest.mark.slow
def test_best_row_on_bound_has_warning_to_widen_range(create_study, run_labeler):
    study = create_study(Factors({"lr": "1e-5..1e-3:log"}), goals=["loss:min"], budget=15)
    study.optimize(lambda inputs: abs(inputs["lr"] - 1e-2))
    output = " ".join(run_labeler("status", study.path).stdout.split())
    assert "The winner is at the edge of the range of lr" in output
    assert "`labeler set STUDY --factor lr=LOW..HIGH`" in output


def test_best_row_on_zero_bound_has_no_warning(create_study):
    study = create_study(Factors({"dose": "0..10:1"}))
    tell_run(study, 9, dose=0)
    tell_run(study, 1, dose=10)
    assert study.best().remarks == ()


@pytest.mark.slow
@pytest.mark.parametrize("goals", [["z:max"], ["y:max", "z:max"]])
def test_status_and_tree_counts_match_after_goal_change(make_study, goals):
    study = make_study("y:max")
    for row in range(1, 7):
        study.tell(row, {"y": row})
    study.set(goals=goals)
    assert study.status().labelled == 0
    assert study.tree().root.count == 0
    study.tell(1, {"z": 1})
    assert study.status().labelled == 1
    assert study.tree().root.count == 1


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["k:class", "k:find", "k:learn"])
def test_study_continues_after_aim_change(make_study, run_labeler, goal):
    study = make_study("y:max")
    study.tell(1, {"y": 1})
    study.set(goals=[goal])
    assert "still missing, and free to give: row 1" in run_labeler("status", study.path).stdout
    assert study.optimize(lambda inputs: {"k": 1}).labelled_count == 7
    assert "missing outcomes of 1 row" in study.why_no_question()


@pytest.mark.slow
def test_worksheet_omits_removed_goal(make_study):
    study = make_study("y:max", "z:max")
    study.set(goals=["y:max"])
    study.write_sheet("sheet.csv", 2)
    pl.read_csv("sheet.csv").with_columns(y=pl.lit(3)).write_csv("sheet.csv")
    assert study.read_sheet("sheet.csv").recorded_count == 2


def submit_worksheet(study, temp, **options):
    pl.read_csv("sheet.csv").with_columns(temp=pl.lit(temp), **{"yield": 80}).write_csv("sheet.csv")
    return study.read_sheet("sheet.csv", **options)


@pytest.mark.slow
@pytest.mark.parametrize("corrected_temp", [105, 107])
def test_corrected_worksheet_inputs_move_label(create_study, corrected_temp):
    study = create_study(Factors(FACTORS))
    study.write_sheet("sheet.csv", where="temp=105")
    submit_worksheet(study, 115)
    with pytest.raises(LabelerError, match="answered before with other inputs; add fix=True"):
        submit_worksheet(study, corrected_temp)
    submit_worksheet(study, corrected_temp, fix=True)
    assert [result.inputs["temp"] for result in study.ranking()] == [corrected_temp]
    assert submit_worksheet(study, corrected_temp).unchanged_count == 1
    submit_worksheet(study, 110, fix=True)
    assert [result.inputs["temp"] for result in study.ranking()] == [110]
    assert study.spent == 1


@pytest.mark.slow
@pytest.mark.file_only
def test_numeric_extra_outputs_are_exported_as_numbers(make_study):
    study = make_study("y:max", budget=2)
    study.optimize(lambda inputs: {"y": 1, "seconds": 1.5, "code": "007"})
    frame = study.export("out.parquet")
    assert frame["seconds"].drop_nulls().to_list() == [1.5, 1.5]
    assert frame["code"].drop_nulls().to_list() == ["007", "007"]
    assert pl.read_parquet("out.parquet")["seconds"].dtype == pl.Float64


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--by", "--note"])
def test_tell_rejects_invalid_utf8(make_study, run_labeler, option):
    study = make_study("y:max")
    assert "is not valid UTF-8" in run_labeler("tell", study.path, 1, 5, option, "Jos\udce9").stderr
    assert study.spent == 0
