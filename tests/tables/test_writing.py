"""Writing tables to CSV, TSV, Excel and Parquet files."""

import os
import re
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

from labeler.errors import LabelerError
from labeler.study.creation.table_diff import describe_table_difference
from labeler.tables.loading import read_table
from labeler.tables.matching import align_columns, compute_unchanged_mask
from labeler.tables.writing import MAX_EXCEL_ROW_COUNT, OUTPUT_SUFFIXES, write_table
from labeler.utils.atomic_write import write_atomically

CSV_TEXT = (
    "lot,=name,dose,mass,day,*\n"
    '007,=SUM(A1),-2,0.14577548199999998,2026-01-02,"a\tb"\n'
    '12345678901234567890,"-x, ""é""",64,,2026-01-03,{=A1}\n'
    "7,@home,3,1e-07,,http://example.org\n"
)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
def test_written_table_round_trips(parse_table, tmp_path, suffix):
    table = parse_table(CSV_TEXT)
    rows = table.raw_cells.with_row_index("labeler_row")
    path = tmp_path / f"out{suffix.upper()}"
    write_table(rows, path, columns=table.columns, normalized_cells=table.cells)
    reloaded_table = read_table(path)
    assert describe_table_difference(table.cells, reloaded_table) is None
    assert reloaded_table.columns[1:] == table.columns
    assert reloaded_table.raw_cells.drop("labeler_row").equals(table.raw_cells)


def test_csv_escapes_formulas_but_not_negative_numbers(parse_table, tmp_path):
    path = tmp_path / "out.csv"
    write_table(parse_table(CSV_TEXT).cells, path)
    assert path.read_text("utf-8-sig").startswith("lot,'=name,dose,mass,day,*\n007,'=SUM(A1),-2,")


def test_workbook_has_typed_cells_and_a_frozen_bold_header(parse_table, tmp_path):
    table = parse_table(CSV_TEXT)
    frame = table.cells.hstack([pl.Series("score", [0.5, float("nan"), None])])
    path = tmp_path / "out.xlsx"
    write_table(frame, path, columns=table.columns)
    sheet = openpyxl.load_workbook(path).active
    assert [(cell.value, cell.data_type) for cell in sheet[2][:3]] == [
        ("007", "s"),
        ("=SUM(A1)", "s"),
        (-2, "n"),
    ]
    assert sheet["F3"].data_type == "s"
    assert sheet["G3"].value is None
    assert sheet["E2"].is_date
    assert sheet.freeze_panes == "A2"
    assert sheet["A1"].font.bold
    assert sheet.column_dimensions["A"].width > 20


def test_parquet_columns_are_typed_if_conversion_is_lossless(parse_table, tmp_path):
    table = parse_table(CSV_TEXT)
    path = tmp_path / "out.parquet"
    write_table(table.cells, path, columns=table.columns)
    assert pl.read_parquet(path).dtypes == [pl.String, pl.String, pl.Int64, pl.String, pl.Date, pl.String]


def test_existing_file_is_replaced_only_with_overwrite(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("original")
    with pytest.raises(LabelerError, match="--force"):
        write_table(pl.DataFrame({"a": [1]}), path)
    assert path.read_text() == "original"
    write_table(pl.DataFrame({"a": [1]}), path, overwrite=True)
    assert path.read_text() == "a\n1\n"


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("out.txt", [1], "end its name in .csv"),
        ("absent/out.csv", [1], "no directory"),
        ("old.xlsx", range(MAX_EXCEL_ROW_COUNT + 1), "at most 1,048,575 rows"),
        ("old.xlsx", ["x" * 40_000], "characters in a cell"),
    ],
    ids=["suffix", "directory", "rows", "cell"],
)
def test_rejected_write_leaves_the_directory_unchanged(tmp_path, name, cells, message):
    (tmp_path / "old.xlsx").write_text("original")
    with pytest.raises(LabelerError, match=message):
        write_table(pl.DataFrame({"a": cells}), tmp_path / name, overwrite=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.xlsx", "original")]


LOCALIZED_CSV_TEXT = (
    "labeler_row;dose;mass;share;ratio;old;fine;day;code\n"
    "1;62,5;1.250;25%;1.0;1875-03-01;2026-01-02 08:00:00.123456;13/02/2026;''=x\n"
    "2;1,250;1.234,5;-5%;0.25;2026-01-02;2026-01-02 09:00:00;01/02/2026;n/a\n"
)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
def test_single_row_round_trips_raw_and_normalized_cells(parse_table, tmp_path, suffix):
    table = parse_table(LOCALIZED_CSV_TEXT)
    for row_index in range(2):
        cells = table.cells[row_index]
        raw_cells = table.raw_cells[row_index]
        path = tmp_path / f"{row_index}{suffix}"
        write_table(raw_cells, path, columns=table.columns, normalized_cells=cells)
        reloaded_table = read_table(path)
        assert reloaded_table.raw_cells.equals(raw_cells)
        assert align_columns(table.columns, reloaded_table)[0].equals(cells)
        for column in table.columns:
            assert compute_unchanged_mask(
                column, cells[column.name], raw_cells[column.name], reloaded_table
            ).all()


@pytest.mark.parametrize(
    ("original_cell", "returned_cell", "expected"),
    [
        ("1.125", "1,125", True),
        ("1.125", "1125", False),
        ("62,5", "62.5", True),
        ("25%", "25.00%", True),
        ("5 mg", "5 g", False),
        ("2026-02-01", "2/1/26", True),
        ("2026-02-01", "2/3/26", False),
        ("rye", "", False),
    ],
)
def test_unchanged_mask_accepts_reformatting_but_not_edits(
    parse_table, original_cell, returned_cell, expected
):
    table = parse_table(f'n,x\n1,"{original_cell}"\n')
    sheet = parse_table(f"n;x\n1;{returned_cell}\n")
    assert (
        compute_unchanged_mask(table.columns[1], table.cells["x"], table.raw_cells["x"], sheet)[0] == expected
    )


def test_overwrite_preserves_file_mode_and_symlink(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(0o600)
    link = tmp_path / "link.csv"
    link.symlink_to(path)
    write_table(pl.DataFrame({"a": [1]}), link, overwrite=True)
    assert path.read_text() == "a\n1\n"
    assert path.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink()


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_interrupted_write_leaves_only_the_original_file(tmp_path, error):
    path = tmp_path / "report.html"
    path.write_text("original")

    def write_and_fail():
        with write_atomically(path, overwrite=True) as file:
            file.write(b"partial")
            raise error

    with pytest.raises((KeyboardInterrupt, LabelerError)):
        write_and_fail()
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["original"]


def test_workbook_above_the_zip64_limit_round_trips(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("zipfile.ZIP64_LIMIT", 2000)
        path = tmp_path / "out.xlsx"
        write_table(pl.DataFrame({"a": range(500)}), path)
    assert read_table(path).cells.height == 500


def test_cell_that_resembles_rich_text_xml_stays_text(tmp_path):
    texts = ["<r>a & b</r>", "<r><t>bold</t></r>"]
    write_table(pl.DataFrame({"text": texts}), tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx").raw_cells["text"].to_list() == texts


@pytest.mark.parametrize("columns", [{"text": ["😀" * 20_000]}, {"😀" * 20_000: ["x"]}], ids=["cell", "name"])
def test_workbook_cell_limit_counts_utf16_units(tmp_path, columns):
    with pytest.raises(LabelerError, match="32,767 characters in a cell"):
        write_table(pl.DataFrame(columns), tmp_path / "out.xlsx")


def test_workbook_cell_at_the_limit_is_not_truncated(tmp_path):
    text = "😀" * 16_383 + "x"
    write_table(pl.DataFrame({"text": [text]}), tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx").raw_cells["text"][0] == text


SIZE_LIMITED_WRITE = """
import resource, sys
import polars as pl
from labeler.errors import LabelerError
from labeler.tables.writing import write_table

resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
try:
    write_table(pl.DataFrame({"x": pl.int_range(int(sys.argv[2]), eager=True).hash()}), sys.argv[1])
except LabelerError as error:
    sys.exit(str(error))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no RLIMIT_FSIZE")
@pytest.mark.parametrize(
    ("suffix", "row_count"), [(".csv", 5000), (".parquet", 5000), (".xlsx", 5000), (".xlsx", 1)]
)
def test_write_above_the_file_size_limit_reports_an_error_and_leaves_no_file(tmp_path, suffix, row_count):
    command = [sys.executable, "-B", "-c", SIZE_LIMITED_WRITE, tmp_path / f"out{suffix}", str(row_count)]
    process = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert re.fullmatch(r".*cannot be written \(File too large.*\n", process.stderr)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
