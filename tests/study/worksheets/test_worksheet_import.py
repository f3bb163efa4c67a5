"""Writing worksheets and importing the completed ones."""

from pathlib import Path

import openpyxl
import polars as pl
import pytest

from labeler import LabelerError
from tests.support.reactions import make_reactions


def read_worksheet(path="sheet.csv"):
    return pl.read_csv(path, infer_schema=False)


def fill_worksheet(frame, path="back.csv", **columns):
    """Write `frame` to `path` with `columns` set as text, and return `path`."""
    frame.with_columns(pl.Series(name, cells, pl.String) for name, cells in columns.items()).write_csv(path)
    return path


@pytest.fixture
def study(create_study):
    study = create_study()
    study.write_sheet("sheet.csv", 4)
    return study


@pytest.mark.slow
def test_import_of_reordered_partial_worksheet_is_idempotent(study):
    sheet = read_worksheet().reverse()
    rows = sheet["labeler_row"].cast(int).to_list()
    completed_path = fill_worksheet(
        sheet, **{"yield": ["1", None, "2,5", None], "labeler_note": [None, "cloudy", None, None]}
    )
    assert str(study.read_sheet(completed_path)) == "2 saved, 2 left blank"
    assert {result.row: result.outcomes["yield"] for result in study.ranking()} == {rows[0]: 1, rows[2]: 2.5}
    history = study.history()
    assert study.read_sheet(completed_path).unchanged_count == 2
    assert study.history() == history
    assert study.result(rows[1]).notes == ("cloudy",)
    assert {question.row for question in study.status().open} == {rows[1], rows[3]}


@pytest.mark.slow
@pytest.mark.parametrize(("option", "mean", "spent"), [("fix", 9, 4), ("again", 6.5, 5)])
def test_changed_value_requires_fix_or_again(study, option, mean, spent):
    study.read_sheet(fill_worksheet(read_worksheet(), **{"yield": list("1234")}))
    changed_path = fill_worksheet(read_worksheet(), **{"yield": list("1239")})
    with pytest.raises(LabelerError, match=r"fix=True.*again=True"):
        study.read_sheet(changed_path)
    for _ in range(2):
        study.read_sheet(changed_path, **{option: True})
        assert study.best().outcomes["yield"] == mean
        assert study.spent == spent


@pytest.mark.slow
def test_reimport_does_not_restore_corrected_value(study):
    completed_path = fill_worksheet(read_worksheet(), **{"yield": ["41", None, None, None]})
    study.read_sheet(completed_path)
    study.tell(study.best().row, {"yield": 14}, fix=True)
    study.read_sheet(completed_path)
    assert study.best().outcomes["yield"] == 14
    assert study.spent == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"yield": ["1", "2", "3", "lots"]}, "lots"),
        ({"yield": ["1 mg", "2 mg", "3 mg", "4 mg"]}, "no unit"),
        ({"yield": ["85%", "0.9", None, None]}, "both 85% and 0.9"),
        ({"temperature": ["21"] * 4}, "temperature is 21"),
        ({"labeler_row": list("1234")}, "not handed out"),
        ({"labeler_status": [None, None, None, "dunno"]}, "no status"),
        ({"labeler_status": [None, None, None, "failed"]}, "both"),
    ],
)
def test_invalid_line_rejects_entire_worksheet(study, columns, message):
    with pytest.raises(LabelerError, match=message):
        study.read_sheet(fill_worksheet(read_worksheet(), **{"yield": list("1234")} | columns))
    assert study.spent == 0
    assert study.history() == []
    assert len(study.status().open) == 4


@pytest.mark.slow
def test_import_rejects_worksheet_of_other_study(study, create_study):
    other_study = create_study(path="twin.labels.db")
    other_study.ask(4)
    with pytest.raises(LabelerError, match="another study"):
        other_study.read_sheet(fill_worksheet(read_worksheet(), **{"yield": list("1234")}))


@pytest.mark.slow
def test_import_parses_status_column(study):
    completed_path = fill_worksheet(
        read_worksheet(),
        labeler_status=["Failed", "cannot work", "never", None],
        **{"yield": [None] * 3 + ["later"]},
    )
    assert study.read_sheet(completed_path).recorded_count == 4
    assert study.read_sheet(completed_path).unchanged_count == 4
    states = [study.result(int(row)).state for row in read_worksheet()["labeler_row"]]
    assert states == ["failed", "infeasible", "never", "later"]
    assert study.spent == 1


def test_write_sheet_rejects_existing_file_without_issuing_questions(study):
    original_bytes = Path("sheet.csv").read_bytes()
    with pytest.raises(LabelerError, match="exists"):
        study.write_sheet("sheet.csv", 8)
    assert Path("sheet.csv").read_bytes() == original_bytes
    assert len(study.status().open) == 4


@pytest.mark.slow
def test_workbook_with_known_goals_is_imported_incrementally(create_study):
    table = make_reactions().with_columns(price=pl.col("catalyst") / 3, lot=pl.lit("007"))
    study = create_study(table, goals=["yield:max", "purity:max", "price:min"])
    question, _ = study.write_sheet("sheet.xlsx", 2)
    workbook = openpyxl.load_workbook("sheet.xlsx")
    headers = [cell.value for cell in workbook.active[1]]
    for goal, state in (("yield", "partial"), ("purity", "labelled")):
        workbook.active.cell(2, headers.index(goal) + 1, 80)
        workbook.save("sheet.xlsx")
        assert str(study.read_sheet("sheet.xlsx")) == "1 saved, 1 left blank"
        assert study.result(question.row).state == state
        assert study.spent == 1


def test_import_accepts_semicolons_and_decimal_commas(create_study):
    study = create_study(make_reactions().with_columns(pl.col("catalyst") / 4))
    study.write_sheet("sheet.csv", 3)
    sheet = pl.read_csv("sheet.csv").with_columns(pl.Series("yield", [1.5, 2.25, 3]))
    sheet.write_csv("back.csv", separator=";", decimal_comma=True)
    study.read_sheet("back.csv")
    assert [result.outcomes["yield"] for result in study.ranking()] == [3, 2.25, 1.5]


@pytest.mark.slow
def test_comparison_worksheet_has_two_lines_per_pair(create_study):
    study = create_study(compare=True)
    pairs = study.write_sheet("sheet.csv", 4)
    completed_path = fill_worksheet(
        read_worksheet(), labeler_better=[None, "x", "tie", None, "?", None, None, None]
    )
    assert str(study.read_sheet(completed_path)) == "3 saved, 1 left blank"
    assert study.read_sheet(completed_path).unchanged_count == 3
    entry = study.history()[0]
    assert entry.row == pairs[0].other
    assert entry.other == pairs[0].row
    assert study.spent == 2
    with pytest.raises(LabelerError, match="otherwise"):
        study.read_sheet(fill_worksheet(read_worksheet(), labeler_better=["x"] + [None] * 7))
    assert study.read_sheet("back.csv", fix=True).fixed_count == 1


@pytest.mark.slow
def test_import_matches_symbol_that_resembles_number(create_study):
    study = create_study(pl.DataFrame({"salt": ["5%", "none"], "x": [1, 1]}))
    study.skip(2, never=True)
    study.write_sheet("sheet.csv")
    assert study.read_sheet(fill_worksheet(read_worksheet(), **{"yield": ["3"]})).recorded_count == 1


@pytest.mark.slow
def test_changing_value_to_failure_requires_fix_and_refunds_label(study):
    study.read_sheet(fill_worksheet(read_worksheet(), **{"yield": ["99", None, None, None]}))
    failed_path = fill_worksheet(read_worksheet(), labeler_status=["failed", None, None, None])
    with pytest.raises(LabelerError, match="fix=True"):
        study.read_sheet(failed_path)
    assert study.read_sheet(failed_path, fix=True).fixed_count == 1
    assert study.best() is None
    assert study.spent == 0
