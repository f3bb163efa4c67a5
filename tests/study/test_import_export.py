"""Adding tables to a study, and exporting its rows and predictions."""

from pathlib import Path

import openpyxl
import polars as pl
import pytest

from labeler import LabelerError, Study
from tests.support.reactions import compute_outcomes, label_rows, make_reactions


def write_table(text, name="table.csv"):
    """Write `text` to the file `name`, and return `name`."""
    Path(name).write_text(text)
    return name


def test_add_counts_new_rows_and_preserves_labels(create_study):
    study = create_study(write_table("flour,Water\nrye,70\nspelt,65\n"))
    study.tell(1, {"yield": 6})
    added = study.add(write_table("flour,Water\noat,80\nrye,70\n", "more.csv"))
    assert str(added) == "1 added, 1 already present"
    with Study.open(study.path) as reopened:
        assert reopened.status().candidates == 3
        assert reopened.best().outcomes == {"yield": 6}
        assert reopened.result(3).inputs == {"flour": "oat", "Water": 80}


def test_add_imports_prior_labels_idempotently(create_study):
    study = create_study(write_table("stirred,Salt\nTrue,5\nFalse,5\n"), goals={"Crunch": "max"})
    results_path = write_table("stirred,Salt,Crunch\nTRUE,5.0,8\nTRUE,9,3\n", "results.csv")
    assert study.add(results_path).label_count == 2
    assert study.add(results_path).label_count == 0
    assert [(result.row, result.outcomes["Crunch"], result.replicates) for result in study.ranking()] == [
        (1, 8, 1),
        (3, 3, 1),
    ]
    assert study.spent == 0


def test_export_includes_row_states(create_study):
    study = create_study(write_table("lot,Dose\n007,0\n07,2\n7,4\n"))
    study.tell(1, {"yield": 5}, note="fine")
    (question,) = study.ask()
    study.export("out.csv")
    rows = pl.read_csv("out.csv", infer_schema=False)
    assert rows["lot"].to_list() == ["007", "07", "7"]
    assert sorted(rows["labeler_state"]) == ["labelled", "open", "unlabelled"]
    assert rows["labeler_state"][question.row - 1] == "open"
    assert rows["yield"].to_list() == ["5", None, None]
    assert rows["labeler_notes"][0] == "fine"


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_export_round_trips_labels(create_study, suffix):
    goals = ["yield:max", "stars:rating"]
    study = create_study(goals=goals)
    for row, amount, stars in ((1, 0.1, 3), (1, 0.25, 4), (2, 7, 5), (9, 1e-7, 1)):
        study.tell(row, {"yield": amount, "stars": stars}, again=True)
    study.tell(5, infeasible=True)
    study.skip(6, never=True)
    study.note(2, "cloudy")
    study.export(f"out.{suffix}")
    reimported = create_study(f"out.{suffix}", path="second.labels.db", goals=goals)
    assert reimported.ranking() == study.ranking()
    assert [reimported.result(row).state for row in (5, 6)] == ["infeasible", "never"]
    assert reimported.spent == 0
    assert study.add(f"out.{suffix}").label_count == 0


def test_edited_export_value_overrides_replicate_list(create_study):
    study = create_study()
    for value in (1, 3):
        study.tell(1, {"yield": value}, again=True)
    edited = study.export().with_columns(pl.col("yield") + 5)
    assert create_study(edited, path=None).best().outcomes == {"yield": 7}


def test_export_avoids_column_collisions_and_writes_formulas_as_text(create_study):
    study = create_study(write_table("name,labeler_state,x\n=1+1,mine,1\nb,also mine,2\n"))
    study.note(1, "=cmd()")
    study.export("out.xlsx")
    header_cells, first_row_cells = list(openpyxl.load_workbook("out.xlsx").active.iter_rows())[:2]
    cells = {header.value: cell for header, cell in zip(header_cells, first_row_cells, strict=True)}
    assert cells["labeler_state"].value == "mine"
    assert cells["labeler_state_2"].value == "unlabelled"
    assert [(cells[name].value, cells[name].data_type) for name in ("name", "labeler_notes")] == [
        ("=1+1", "s"),
        ("=cmd()", "s"),
    ]


@pytest.mark.slow
def test_predictions_are_separate_from_measurements_and_correlate_with_truth(create_study):
    study = create_study(budget=30)
    label_rows(study)
    rows = study.export()
    assert (rows["yield"].is_null() == rows["labeler_predicted_yield"].is_not_null()).all()
    new_rows = make_reactions().with_columns(pl.col("temperature") + 5)
    predicted = study.predict(new_rows).with_columns(
        actual=pl.Series([compute_outcomes(row)["yield"] for row in new_rows.to_dicts()])
    )
    assert predicted.select(pl.corr("actual", "labeler_predicted_yield")).item() > 0.7


def test_export_does_not_overwrite_study(create_study):
    study = create_study()
    with pytest.raises(LabelerError, match="study"):
        study.export(study.path, overwrite=True)


def test_group_name_is_stored_and_exported(create_study):
    study = create_study()
    group = study.cluster("poles", 3).groups[1]
    study.name_group(2, "the hot ones")
    study.add(pl.DataFrame({"solvent": ["water"], "temperature": [500], "catalyst": [1]}))
    with Study.open(study.path) as reopened:
        assert reopened.get_group_name(group.typical_row) == "the hot ones"
        assert reopened.groups().groups[1].name == "the hot ones"
        assert reopened.result(group.typical_row).group == "the hot ones"
        assert set(reopened.export()["labeler_group"]) == {"1", "the hot ones", "3"}


def test_add_rejects_symbol_differing_only_in_case_unless_distinct(create_study):
    study = create_study(write_table("metal,Water\nCo,70\nNi,65\n"))
    added_path = write_table("metal,Water,yield\nCO,70,5\n", "more.csv")
    with pytest.raises(LabelerError, match=r"'CO' where the study has 'Co'.*distinct=True"):
        study.add(added_path)
    assert study.add(added_path, distinct=True).added_count == 1
    assert study.best().row == 3
