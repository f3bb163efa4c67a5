"""Validation of the inputs that a user reports through `tell`, a worksheet or `add`."""

import polars as pl
import pytest

from labeler import Factors, LabelerError, Study

OPTUNA_EXPORT = """\
number,value,datetime_start,datetime_complete,duration,params_lr,params_depth,user_attrs_host,state
0,0.7,2026-01-05 10:00:00,2026-01-05 10:01:00,0 days 00:01:00,0.012345678901234567,5.0,a,COMPLETE
1,0.1,2026-01-05 10:01:00,2026-01-05 10:02:00,0 days 00:01:00,0.002,10.0,a,PRUNED
2,0.4,2026-01-05 10:02:00,2026-01-05 10:03:00,0 days 00:01:00,0.0003,,b,COMPLETE
3,,2026-01-05 10:03:00,,,,,,RUNNING
"""
DASHBOARD_EXPORT = """\
Number,State,Value,Param lr,Param depth
0,COMPLETE,0.7,0.012,5
1,PRUNED,0.1,0.002,10
2,COMPLETE,0.4,0.0003,None
"""
TUNING_FACTORS = {"lr": "1e-5..1e-1:log", "depth": [None, 5, 10]}


def init_study(run_labeler, *options):
    assert run_labeler("init", "--study", "s.db", "--goal", "y:max", *options).exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("components", "message"),
    [
        (["a=90", "b=50", "c=30"], "sums to 170, not 100"),
        (["a=0.5", "b=0.3", "c=0.2"], "sums to 1, not 100"),
        (["a=40", "b=40", "c=10"], "sums to 90, not 100"),
        (["a=110", "b=-10", "c=0"], "cannot be negative"),
    ],
)
def test_invalid_mixture_is_rejected(run_labeler, components, message):
    init_study(run_labeler, "--mix", "a,b,c=100:10")
    assert message in run_labeler("tell", "s.db", "new", *components, "y=9").stderr
    with Study.open("s.db") as study:
        assert study.spent == 0


def test_mixture_within_tolerance_is_recorded_unchanged(run_labeler):
    init_study(run_labeler, "--mix", "a,b,c=100:10")
    assert run_labeler("tell", "s.db", "new", "a=50.4", "b=30.1", "c=20.7", "y=9").exit_code == 0
    with Study.open("s.db") as study:
        assert study.best().inputs == {"a": 50.4, "b": 30.1, "c": 20.7}


def test_tell_rejects_a_changed_component_that_breaks_the_sum(create_study):
    study = create_study(Factors(mix="a,b,c=100:10"))
    (question,) = study.ask()
    with pytest.raises(LabelerError, match="sums to 120"):
        study.tell(question.row, {"yield": 1}, inputs={"a": question.inputs["a"] + 20})


@pytest.mark.slow
def test_distant_value_in_a_worksheet_is_accepted_once_the_factor_is_widened(create_study):
    study = create_study(Factors({"temp": "90..120:15"}))
    study.write_sheet("plate.csv", 3)
    sheet = pl.read_csv("plate.csv").with_columns(pl.col("temp").replace(105, 1050), pl.lit(5).alias("yield"))
    with pytest.raises(LabelerError, match=r"temp = 1050 is far outside its range, 90 to 120.*set\(factors"):
        study.read_sheet(sheet)
    assert study.spent == 0
    study.set(factors={"temp": "90..1050:15"})
    assert study.read_sheet(sheet).recorded_count == 3


@pytest.mark.parametrize(
    ("definition", "value"),
    [("90..120", 1050), ("90..120", 10.5), ("90..120", -105), ("1e-5..1e-3:log", 0.01), ("100", 1000)],
)
def test_tell_rejects_a_distant_value(create_study, definition, value):
    with pytest.raises(LabelerError, match="far outside"):
        create_study(Factors({"x": definition})).tell(None, {"yield": 1}, inputs={"x": value})


@pytest.mark.parametrize(
    ("definition", "value"),
    [("90..120", 150), ("90..120", 60), ("1e-5..1e-3:log", 0.002), ("1e-5..1e-3:log", 0), ("100", 104)],
)
def test_tell_accepts_a_nearby_value(create_study, definition, value):
    study = create_study(Factors({"x": definition}))
    study.tell(None, {"yield": 1}, inputs={"x": value})
    assert study.ranking()[0].inputs == {"x": value}


def test_tell_rejects_a_value_far_outside_a_table(create_study):
    with pytest.raises(LabelerError, match=r"temperature = 1050 is far outside.*add\(\)"):
        create_study().tell(1, {"yield": 1}, inputs={"temperature": 1050})


def test_results_are_added_to_a_study_without_rows(run_labeler, working_directory):
    init_study(run_labeler, "--factor", "a=0..1")
    (working_directory / "runs.csv").write_text("a,y\n0.5,3\n")
    assert run_labeler("add", "s.db", "runs.csv").exit_code == 0
    with Study.open("s.db") as study:
        assert study.best().inputs == {"a": 0.5}
        assert study.best().outcomes == {"y": 3}
        assert study.spent == 0
        assert study.ask()[0].row == 2


@pytest.mark.slow
@pytest.mark.parametrize("export", [OPTUNA_EXPORT, DASHBOARD_EXPORT], ids=["optuna", "dashboard"])
@pytest.mark.parametrize("has_rows", [False, True])
def test_complete_optuna_trials_become_labels(create_study, working_directory, export, has_rows):
    study = create_study(Factors(TUNING_FACTORS), goals=["loss:min"])
    if has_rows:
        study.ask(2)
    (working_directory / "trials.csv").write_text(export)
    assert study.add("trials.csv").label_count == 2
    assert study.add("trials.csv").label_count == 0
    assert [result.outcomes["loss"] for result in study.ranking()] == [0.4, 0.7]
    assert study.best().inputs == {"lr": 0.0003, "depth": None}


def test_optuna_export_is_added_as_background(create_study, working_directory):
    (working_directory / "trials.csv").write_text(OPTUNA_EXPORT)
    assert create_study(Factors(TUNING_FACTORS)).add("trials.csv", background=True).added_count == 2


def test_optuna_objectives_are_matched_by_name_only(create_study):
    study = create_study(Factors({"duration": "1..9"}), goals=["loss:min", "size:min"])
    trials = pl.DataFrame(
        {"values_0": [1], "values_1": [2], "duration": [77], "params_duration": [3], "state": ["COMPLETE"]}
    )
    with pytest.raises(LabelerError, match="rename the column"):
        study.add(trials)
    study.add(trials.rename({"values_0": "values_size", "values_1": "values_loss"}))
    assert study.best().outcomes == {"loss": 2, "size": 1}
    assert study.best().inputs == {"duration": 3}


def test_optuna_parameter_without_a_factor_is_rejected(create_study, working_directory):
    (working_directory / "trials.csv").write_text(OPTUNA_EXPORT)
    with pytest.raises(LabelerError, match="no factor or goal for the table's column params_depth"):
        create_study(Factors({"lr": TUNING_FACTORS["lr"]})).add("trials.csv")


@pytest.mark.parametrize(
    ("invalid_inputs", "message"),
    [
        ({"temp": 1050}, "far outside"),
        ({"base": "CsF"}, "give KOAc or KOPiv"),
        ({"base": None}, "has no base"),
        ({"a": 90}, "sums to 140"),
    ],
)
def test_add_validates_inputs_like_tell(create_study, invalid_inputs, message):
    study = create_study(Factors({"base": ["KOAc", "KOPiv"], "temp": "90..120"}, mix="a,b=100:10"))
    valid_row = {"base": "KOAc", "temp": 100, "a": 50, "b": 50, "yield": 1}
    with pytest.raises(LabelerError, match=f"In row 2 of the table.*{message}"):
        study.add(pl.DataFrame([valid_row, valid_row | invalid_inputs]))
    assert study.settings.row_count == 0


def test_add_matches_levels_case_insensitively(create_study):
    study = create_study(Factors({"base": ["KOAc", "KOPiv"]}))
    study.add(pl.DataFrame({"base": ["kopiv"], "yield": [1]}))
    assert study.best().row == 2
