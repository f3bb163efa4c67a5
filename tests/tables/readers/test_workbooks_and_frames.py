"""Reading .xlsx workbooks, data frames and Parquet files."""

import io
import zipfile
from datetime import date, datetime, time

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from labeler.clustering import Stream
from labeler.errors import LabelerError
from labeler.tables.cells import parse_cell
from labeler.tables.loading import read_table

YARN_ROWS = [["yarn", "Twist"], ["wool", 1.125], ["silk", 12]]


def create_workbook(update_workbook=lambda workbook: None, **sheets):
    """Return an .xlsx file with the rows of `sheets`, saved after calling `update_workbook` on it."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    update_workbook(workbook)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def test_workbook_is_detected_regardless_of_suffix(parse_table):
    assert parse_table(create_workbook(May=YARN_ROWS), "yarns.csv").cells.rows() == [
        ("wool", "1.125"),
        ("silk", "12"),
    ]


def test_workbook_cell_types_are_normalized(parse_table):
    rows = [
        ["lot", "mass", "on", "day", "dose"],
        ["007", 0.1 + 0.2, True, date(2026, 1, 2), "#DIV/0!"],
        ["7", 123456789012345, False, datetime(2026, 1, 2, 8, 30), 2],
    ]
    assert parse_table(create_workbook(May=rows)).cells.rows() == [
        ("007", "0.3", "True", "2026-01-02", None),
        ("7", "123456789012345", "False", "2026-01-02 08:30:00", "2"),
    ]


def test_title_empty_column_and_totals_are_skipped(parse_table):
    rows = [[], [None, "Yarn trials"], [], *([None, *row] for row in YARN_ROWS), [None, "Total", 13.125]]
    table = parse_table(create_workbook(May=rows))
    assert table.cells.to_dict(as_series=False) == {"yarn": ["wool", "silk"], "Twist": ["1.125", "12"]}
    assert "row 4 as the header" in table.notes[0]
    assert "row 7 as totals" in table.notes[1]


def test_multiple_data_sheets_require_the_sheet_option(parse_table):
    content = create_workbook(Cover=[["Trials"]], May=YARN_ROWS, June=YARN_ROWS[:2])
    with pytest.raises(LabelerError, match="--sheet 'May' or 'June'"):
        parse_table(content)
    with pytest.raises(LabelerError, match="no sheet 'July'"):
        parse_table(content, sheet="July")
    assert parse_table(content, sheet="june").cells.height == 1


def test_cover_sheet_and_hidden_sheet_are_skipped(parse_table):
    content = create_workbook(
        lambda workbook: setattr(workbook["Old"], "sheet_state", "hidden"),
        Cover=[["Trials"]],
        Old=YARN_ROWS[:2],
        May=YARN_ROWS,
    )
    assert parse_table(content).cells.height == 2


def test_decimal_option_does_not_affect_numeric_cells(parse_table):
    table = parse_table(create_workbook(May=[["x"], [1.125], ["1.234,5"], ["2.500"]]), decimal="comma")
    assert table.cells["x"].cast(pl.Float64).to_list() == [1.125, 1234.5, 2500]
    assert parse_table(create_workbook(May=YARN_ROWS), decimal="comma").cells["Twist"][0] == "1.125"


def test_percentage_is_read_as_displayed(parse_table):
    def update_workbook(workbook):
        for cell, number_format in (("A2", "0%"), ("A3", "0.000%"), ("B2", '0"%"'), ("C2", "0%")):
            workbook["May"][cell].number_format = number_format

    table = parse_table(
        create_workbook(update_workbook, Cover=[], May=[["a", "b", "c"], [0.85, 85, 0.85], [0.01125, 7, 90]])
    )
    assert table.cells.rows() == [("85", "85", "85%"), ("1.125", "7", "90")]
    assert table.columns[0].unit == "%"


def test_merged_cell_fills_all_its_rows(parse_table):
    rows = [["yarn", "Twist"], ["wool", 1], [None, 2], ["silk", 3]]
    table = parse_table(create_workbook(lambda workbook: workbook["May"].merge_cells("A2:A3"), May=rows))
    assert table.cells["yarn"].to_list() == ["wool", "wool", "silk"]


def test_empty_or_truncated_workbook_is_rejected(parse_table):
    with pytest.raises(LabelerError, match="empty"):
        parse_table(create_workbook(May=[]))
    with pytest.raises(LabelerError, match="damaged"):
        parse_table(create_workbook(May=YARN_ROWS)[:-200])


FRAME_DATA = {
    "lot": ["007", " 7 ", None],
    "threads": [64.0, np.nan, 1e16],
    "on": [True, False, True],
    "day": [datetime(2026, 1, 2), None, datetime(2026, 1, 3, 8)],
}


def test_polars_pandas_and_parquet_produce_the_same_table(tmp_path):
    path = tmp_path / "a [2].parquet"
    pl.DataFrame(FRAME_DATA).write_parquet(path)
    for source in (
        pl.DataFrame(FRAME_DATA),
        pl.LazyFrame(FRAME_DATA),
        pd.DataFrame(FRAME_DATA),
        pd.DataFrame(FRAME_DATA).set_index("lot"),
        path,
    ):
        table = read_table(source)
        assert table.cells.rows() == [
            ("007", "64.0", "True", "2026-01-02"),
            ("7", None, "False", None),
            (None, "1e+16", "True", "2026-01-03 08:00:00"),
        ]
        assert [column.type for column in table.columns] == ["symbol", "number", "symbol", "number"]


def test_pandas_extension_dtypes_are_read():
    frame = pd.DataFrame({0: pd.array([2**60 + 1, None], dtype="Int64"), "kind": pd.Categorical(["a", None])})
    assert read_table(frame).cells.to_dict(as_series=False) == {
        "0": [str(2**60 + 1), None],
        "kind": ["a", None],
    }


def test_frame_preserves_all_rows_and_special_column_names():
    frame = pl.DataFrame({"*": ["a", None, "Total"], "x$": [1, None, 1]})
    assert read_table(frame).cells.shape == (3, 2)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([1, 2], "A list is not a table"),
        (pl.DataFrame({"x": [[1]]}), "more than one value"),
        (pl.DataFrame(), "no rows"),
    ],
)
def test_non_tabular_source_is_rejected(source, message):
    with pytest.raises(LabelerError, match=message):
        read_table(source)


def create_formula_workbook(cached_value=0, calculate_on_load=True):
    """Return an .xlsx file whose cell B2 is a formula with the stored result `cached_value`."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        workbook.calc_on_load = calculate_on_load
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write(1, 0, 2)
        sheet.write_formula(1, 1, "=A2*0", None, cached_value)
    return buffer.getvalue()


def test_uncomputed_formula_is_rejected(parse_table):
    for content in (create_formula_workbook(), create_workbook(May=[["x", "y"], [2, "=A2*3"]])):
        with pytest.raises(LabelerError, match=r"cell B2 was never computed; open .* save it first"):
            parse_table(content)
    assert parse_table(create_formula_workbook(6)).cells.rows() == [("2", "6")]
    assert parse_table(create_formula_workbook(calculate_on_load=False)).cells.rows() == [("2", "0")]


def test_times_become_seconds_and_zero_padding_is_preserved(parse_table):
    def update_workbook(workbook):
        for cell, number_format in (
            ("A2", "h:mm"),
            ("A3", "h:mm"),
            ("B2", "000"),
            ("C2", "0.00"),
            ("C3", "0.00"),
        ):
            workbook["May"][cell].number_format = number_format

    table = parse_table(
        create_workbook(
            update_workbook, May=[["t", "lot", "x"], [time(1, 30), 7, 1.5], [time(12, 15), 7, 1.125]]
        )
    )
    assert table.cells.rows() == [("5400", "007", "1.50"), ("44100", "7", "1.125")]
    assert table.raw_cells["t"][0] == "01:30:00"


@pytest.mark.parametrize("member_name", ["xl/workbook.xml", "xl/styles.xml", "xl/worksheets/sheet1.xml"])
def test_truncated_archive_member_is_reported_as_damaged(parse_table, member_name):
    source = zipfile.ZipFile(io.BytesIO(create_workbook(May=YARN_ROWS)))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            archive.writestr(name, content[:-150] if name == member_name else content)
    with pytest.raises(LabelerError, match="damaged"):
        parse_table(buffer.getvalue())


def test_oversized_sheet_reports_the_cell_limit(parse_table):
    with pytest.raises(LabelerError, match="limit of 100,000,000 cells"):
        parse_table(
            create_workbook(lambda workbook: workbook["May"].cell(1_000_000, 200, "x"), May=YARN_ROWS)
        )


def test_zoned_timestamps_stay_distinct_at_the_end_of_daylight_saving(tmp_path):
    times = pl.Series("timestamp", [datetime(2026, 10, 25, hour, 30) for hour in (0, 1)])
    local_times = times.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
    path = tmp_path / "a.parquet"
    local_times.to_frame().write_parquet(path)
    for source in (path, pd.DataFrame({"timestamp": local_times.to_list()})):
        assert read_table(source).cells["timestamp"].to_list() == [
            "2026-10-25 00:30:00",
            "2026-10-25 01:30:00",
        ]


@pytest.mark.parametrize("frame_class", [pl.DataFrame, pd.DataFrame])
def test_frame_value_types_are_preserved(frame_class):
    data = {"a": [1.0, 2.0], "b": [1, 2**60], "c": [True, False], "d": ["1", "2"], "e": ["true", "false"]}
    table = read_table(frame_class(data))
    parsed_data = {
        column.name: [parse_cell(column, cell) for cell in table.cells[column.name]]
        for column in table.columns
    }
    assert repr(parsed_data) == repr(data)


@pytest.mark.slow
@pytest.mark.parametrize("read_file", [read_table, lambda path: Stream().add(path)], ids=["table", "stream"])
def test_corrupt_parquet_raises_a_labeler_error_and_prints_nothing(tmp_path, capfd, read_file):
    buffer = io.BytesIO()
    pl.DataFrame({"a": range(20), "b": ["x", "yy"] * 10, "c": [0.5, None] * 10}).write_parquet(buffer)
    error_count = 0
    # With polars 2.2, several of these bit flips cause a panic.
    for offset in range(240, 400):
        data = bytearray(buffer.getvalue())
        data[offset] ^= 1 << offset % 3
        path = tmp_path / f"{offset}.parquet"
        path.write_bytes(data)
        try:
            read_file(path)
        except LabelerError:
            error_count += 1
    assert error_count > 0
    assert capfd.readouterr().err == ""
