"""Every imported column, row and answer is used, stored or explicitly rejected."""

import sys
from pathlib import Path

import polars as pl
import pytest

import labeler as package
from labeler import LabelerError, Study


@pytest.fixture
def make_study(create_study):
    def create(text, *goals, **options):
        return create_study(write_table(text, "pool.csv"), goals=goals, **options)

    return create


def write_table(text, name="more.csv"):
    """Write `text`, whose lines are separated by " / ", to the file `name`, and return `name`."""
    Path(name).write_text(text.replace(" / ", "\n") + "\n")
    return name


def fill_worksheet(path, **columns):
    """Set `columns` in the worksheet at `path`, and return its row numbers."""
    sheet = pl.read_csv(path, infer_schema=False)
    sheet.with_columns(pl.Series(name, cells, pl.String) for name, cells in columns.items()).write_csv(path)
    return sheet["labeler_row"].cast(int).to_list()


@pytest.mark.slow
def test_add_rejects_unknown_column(make_study, run_labeler):
    study = make_study("x / 1 / 2", "t:min")
    command_result = run_labeler("add", study.path, write_table("x,lto,t / 2,on,10 / 2,off,30"))
    assert command_result.exit_code == 1
    assert "--input lto" in command_result.stderr
    assert "--ignore lto" in command_result.stderr
    assert study.history() == []
    assert run_labeler("add", study.path, "more.csv", "--input", "lto").exit_code == 0
    assert [(result.inputs, result.outcomes["t"]) for result in study.ranking()] == [
        ({"x": 2, "lto": "on"}, 10),
        ({"x": 2, "lto": "off"}, 30),
    ]


@pytest.mark.slow
def test_add_stores_ignored_column(make_study):
    study = make_study("x / 1 / 2", "t:min")
    for _ in range(2):
        study.add(write_table("x,who,t / 2,ana,10 / 2,ben,30 / 3,cy,"), ignore=["who"])
    assert study.export()["who"].to_list() == [None, "ana | ben", "cy"]
    assert study.result(2).replicates == 2
    assert study.result(2).outcomes == {"t": 20}


@pytest.mark.slow
def test_add_rejects_values_in_previously_empty_column(make_study):
    study = make_study("x,lto / 1, / 2,", "t:min")
    with pytest.raises(LabelerError, match="column lto"):
        study.add(write_table("x,lto,t / 2,on,10 / 2,off,30"))
    assert study.add("more.csv", inputs=["lto"]).added_count == 2


@pytest.mark.slow
def test_add_imports_replicates_notes_and_states_from_export(make_study, create_study):
    source_study = make_study("x / 1 / 2 / 3 / 4", "t:min")
    for value in (10, 20):
        source_study.tell(1, {"t": value}, again=True)
    source_study.tell(2, infeasible=True, note="foams")
    source_study.skip(3, never=True)
    source_study.export("out.csv")
    target_study = create_study("pool.csv", "second.db", goals=["t:min"])
    for _ in range(2):
        target_study.add("out.csv")
    assert target_study.export().equals(source_study.export())


@pytest.mark.slow
def test_extra_worksheet_columns_are_exported_and_can_become_goals(make_study):
    study = make_study("x / 1 / 2 / 3 / 4", "y:max")
    study.write_sheet("sheet.csv", 3)
    rows = fill_worksheet("sheet.csv", y=["1", "2", None])
    study.read_sheet("sheet.csv")
    fill_worksheet("sheet.csv", well=["A1", "A2", "A3"], conversion=["85%", "40%", None])
    study.read_sheet("sheet.csv")
    history = study.history()
    study.read_sheet("sheet.csv")
    assert study.history() == history
    exported_rows = study.export()[[row - 1 for row in rows]]
    assert exported_rows["well", "conversion"].rows() == [("A1", "85%"), ("A2", "40%"), ("A3", None)]
    study.set(goals=["Conversion:max"])
    assert [(result.row, result.outcomes) for result in study.ranking()] == [
        (rows[0], {"conversion": 85}),
        (rows[1], {"conversion": 40}),
    ]
    assert study.spent == 2
    assert study.export()["y"].drop_nulls().sort().to_list() == [1, 2]


def test_add_matches_row_despite_rounding_error(make_study):
    study = make_study("x / 0.1 / 0.3", "y:max")
    assert study.add(write_table("x,y / 0.30000000000000004,5")).added_count == 0
    assert study.best().row == 2


@pytest.mark.slow
def test_input_used_as_goal_remains_input(make_study):
    study = make_study("threads,mode / 2,a / 8,a / 4,b / 16,b", "time:min")
    study.set(goals=["time:min", "threads:at-most=4"])
    study.write_sheet("sheet.csv", 2)
    assert {
        (question.inputs["threads"], question.known["threads"], question.goals) for question in study.ask(2)
    } == {
        (2, 2, ("time",)),
        (4, 4, ("time",)),
    }
    fill_worksheet("sheet.csv", time=["1", "2"])
    assert study.read_sheet("sheet.csv").recorded_count == 2
    study.set(goals=["time:min"])
    assert list(study.best().inputs) == ["threads", "mode"]


def test_set_rejects_misspelled_goal(make_study):
    with pytest.raises(LabelerError, match="'latency'"):
        make_study("x / 1 / 2", "latency:min").set(goals=["latnecy:min"])


def test_mean_equal_to_limit_is_within_limits(make_study):
    best = make_study("x,y,t / 1,9,0.1 / 1,9,0.2 / 2,5,0.1", "y:max", "t:at-most=0.15").best()
    assert best.row == 1
    assert best.within_limits
    assert best.outcomes["t"] == 0.15


def test_ordinal_replicates_aggregate_to_observed_category(make_study):
    study = make_study("x / 1 / 2", "c:cat<dog<fox")
    for category in ("cat", "fox"):
        study.tell(1, {"c": category}, again=True)
    assert study.best().outcomes == {"c": "cat"}
    assert study.export()["c", "labeler_each_c"].row(0) == ("cat", "cat | fox")


def test_mostly_infeasible_row_is_not_best(make_study, run_labeler):
    study = make_study("x / 1 / 2", "t:min")
    study.tell(1, {"t": 1})
    study.tell(2, {"t": 5})
    for _ in range(2):
        study.tell(1, infeasible=True, again=True)
    assert study.best().row == 2
    assert study.result(1).state == "infeasible"
    assert "worked 1 of 3 times" in run_labeler("find", study.path, "x=1").stdout


@pytest.mark.slow
def test_find_filters_on_outcomes(make_study):
    study = make_study("x / 11 / 12 / 13", "relevant:no<yes", "t:min")
    study.tell(2, {"relevant": "yes", "t": 7})
    study.tell(3, {"relevant": "no", "t": 9})
    assert [result.row for result in study.find("relevant=yes")] == [2]
    assert [result.row for result in study.find("t>8")] == [3]


@pytest.mark.slow
@pytest.mark.parametrize("added", ["x,y / 2,5", "x,y / 3,5"])
def test_undo_stops_at_table_import(make_study, added):
    study = make_study("x / 1 / 2", "y:max")
    study.tell(1, {"y": 1})
    study.add(write_table(added))
    with pytest.raises(LabelerError, match="add a table"):
        study.undo()
    assert len(study.ranking()) == 2


@pytest.mark.slow
def test_worksheet_label_is_attributed_to_ticket_holder_and_undone_by_importer(make_study, run_labeler):
    study = make_study("x / 1 / 2 / 3", "y:max")
    study.tell(3, {"y": 1})
    run_labeler("ask", study.path, "--out", "sheet.csv", "--by", "ben")
    (row,) = fill_worksheet("sheet.csv", y=["4"])
    run_labeler("tell", study.path, "--from", "sheet.csv")
    assert study.history()[-1].author == "ben"
    assert study.undo().row == row


@pytest.mark.file_only
def test_tell_executes_code_in_few_modules(create_study):
    study = create_study()
    executed_files = set()
    with Study.open(study.path) as resumed:
        resumed.tell(study.ask()[0].row, {"yield": 1})
        (question,) = resumed.ask()
        sys.setprofile(lambda frame, event, value: executed_files.add(frame.f_code.co_filename))
        try:
            resumed.tell(question.row, {"yield": 12.5})
        finally:
            sys.setprofile(None)
    package_files = sorted(
        name for name in executed_files if Path(package.__file__).parent in Path(name).parents
    )
    assert 0 < len(package_files) <= 16, package_files


@pytest.mark.slow
def test_errors_name_keywords_in_api_and_flags_in_cli(make_study, run_labeler):
    study = make_study("x / 1 / 2", "y:max")
    study.tell(1, {"y": 1})
    assert "use --fix to correct that, or --again" in run_labeler("tell", study.path, 1, "y=2").stderr
    with pytest.raises(LabelerError, match="use fix=True to correct that, or again=True"):
        study.tell(1, {"y": 2})
