"""The .ods and .xls formats, and .xlsx files that are not written by Excel."""

import io
import re
from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from labeler.errors import LabelerError

# The .xls file holds the same cells as `create_xlsx`, and was written with xlwt.
XLS_PATH = Path(__file__).with_name("files") / "trials.xls"
HEADER = ["yarn", "share", "lot", "time", "day"]
EXPECTED_ROWS = [
    ("wool", "85", "007", "21600", "2026-01-01"),
    ("wool", "12.5", "012", "108000", "2026-01-02"),
]


def create_xlsx():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet("May")
        sheet.write_row(0, 0, HEADER)
        sheet.merge_range("A2:A3", "wool", workbook.add_format())
        columns = {"0.0%": [0.85, 0.125], "000": [7, 12], "h:mm": [0.25, 1.25], "yyyy-mm-dd": [46023, 46024]}
        for index, (number_format, values) in enumerate(columns.items(), 1):
            sheet.write_column(1, index, values, workbook.add_format({"num_format": number_format}))
    return buffer.getvalue()


def replace_in_archive(data, replacements):
    """Return the ZIP archive `data` with the regex `replacements` applied to every member."""
    buffer = io.BytesIO()
    with ZipFile(io.BytesIO(data)) as source, ZipFile(buffer, "w") as target:
        for name in source.namelist():
            text = source.read(name).decode()
            for pattern, replacement in replacements.items():
                text = re.sub(pattern, replacement, text)
            target.writestr(name, text)
    return buffer.getvalue()


def format_ods_cell(text, value_type="string", attributes=""):
    return (
        f'<table:table-cell office:value-type="{value_type}" {attributes}>'
        f"<text:p>{text}</text:p></table:table-cell>"
    )


def format_ods_row(cells, repeat_count=1):
    return f'<table:table-row table:number-rows-repeated="{repeat_count}">{"".join(cells)}</table:table-row>'


def create_ods(*rows):
    namespaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"'
        for prefix in ("office", "table", "text")
    )
    padding = format_ods_row(['<table:table-cell table:number-columns-repeated="16384"/>'], 1_000_000)
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Empty">{padding}</table:table>'
            f'<table:table table:name="May">{"".join(rows)}{padding}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return buffer.getvalue()


def create_trials_ods():
    first_row = [
        format_ods_cell("wool", attributes='table:number-rows-spanned="2"'),
        format_ods_cell("85%", "percentage", 'office:value="0.85"'),
        format_ods_cell("007", "float", 'office:value="7"'),
        format_ods_cell("06:00", "time", 'office:time-value="PT06H00M00S"'),
        format_ods_cell("1/1/26", "date", 'office:date-value="2026-01-01"'),
    ]
    second_row = [
        "<table:covered-table-cell/>",
        format_ods_cell("13%", "percentage", 'office:value="0.125"'),
        format_ods_cell("012", "float", 'office:value="12"'),
        format_ods_cell("06:00", "time", 'office:time-value="PT30H00M00S"'),
        format_ods_cell("1/2/26", "date", 'office:date-value="2026-01-02"'),
    ]
    return create_ods(*map(format_ods_row, (map(format_ods_cell, HEADER), first_row, second_row)))


@pytest.mark.parametrize("create_workbook", [create_xlsx, create_trials_ods, XLS_PATH.read_bytes])
def test_all_workbook_formats_produce_the_same_cells(parse_table, create_workbook):
    assert parse_table(create_workbook()).cells.rows() == EXPECTED_ROWS


@pytest.mark.parametrize(
    "replacements",
    [
        {"<fill>.*?</fill>": "<fill/>"},
        {'<family val="2"/>': '<family val="34"/>'},
        {'<color theme="1"/>': '<color rgb="red"/>'},
        {'<c r="[A-Z]+[0-9]+"': "<c", '<row r="[0-9]+"': "<row"},
        {'Target="worksheets/': 'Target="/xl/worksheets/'},
        {
            "schemas.openxmlformats.org/spreadsheetml/2006": "purl.oclc.org/ooxml/spreadsheetml",
            "schemas.openxmlformats.org/officeDocument/2006": "purl.oclc.org/ooxml/officeDocument",
        },
    ],
    ids=["empty fill", "font family", "color name", "no references", "absolute target", "strict"],
)
def test_nonstandard_xlsx_is_read_with_its_formats(parse_table, replacements):
    assert parse_table(replace_in_archive(create_xlsx(), replacements)).cells.rows() == EXPECTED_ROWS


def test_repeated_ods_cells_keep_their_format(parse_table):
    header = format_ods_row(map(format_ods_cell, "ab"))
    cell = format_ods_cell("5%", "percentage", 'office:value="0.05" table:number-columns-repeated="2"')
    blank_rows = format_ods_row(["<table:table-cell/>"], 3)
    table = parse_table(create_ods(blank_rows, header, format_ods_row([cell], 2)))
    assert table.cells.rows() == [("5", "5")] * 2


def test_uncomputed_ods_formula_is_rejected(parse_table):
    row = format_ods_row([format_ods_cell("x"), '<table:table-cell table:formula="of:=1+1"/>'])
    with pytest.raises(LabelerError, match="B2 was never computed"):
        parse_table(create_ods(format_ods_row(map(format_ods_cell, "ab")), row))


def test_formula_with_an_empty_string_result_is_blank(parse_table):
    formula = {'<c r="B3".*?</c>': '<c r="B3" t="str"><f>""</f><v></v></c>'}
    assert parse_table(replace_in_archive(create_xlsx(), formula)).cells["share"].to_list() == ["85", None]


@pytest.mark.parametrize("uses_1904_epoch", [False, True])
@pytest.mark.parametrize("number_format", ["h:mm", "hh:mm:ss", "mm:ss", "[h]:mm", "[$-409]h:mm AM/PM;@"])
def test_time_of_a_day_or_more_is_a_duration(parse_table, number_format, uses_1904_epoch):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"date_1904": uses_1904_epoch}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write(0, 0, "time")
        sheet.write_column(
            1, 0, [0.5, 1, 1.25, 70, -0.25], workbook.add_format({"num_format": number_format})
        )
    seconds = parse_table(buffer.getvalue()).cells["time"].cast(pl.Float64)
    assert (seconds / 86_400).to_list() == [0.5, 1, 1.25, 70, -0.25]


def test_timestamp_in_a_time_format_keeps_its_date(parse_table):
    workbook = openpyxl.Workbook()
    workbook.active.append(["timestamp"])
    workbook.active.append([datetime(2026, 1, 2, 6)])
    workbook.active["A2"].number_format = "h:mm"
    buffer = io.BytesIO()
    workbook.save(buffer)
    assert parse_table(buffer.getvalue()).cells["timestamp"].to_list() == ["2026-01-02 06:00:00"]


def test_truncated_xls_is_reported_as_damaged(parse_table):
    with pytest.raises(LabelerError, match="damaged"):
        parse_table(XLS_PATH.read_bytes()[:1000])


def test_reading_a_workbook_prints_nothing(parse_table, capfd):
    parse_table(create_xlsx())
    parse_table(XLS_PATH.read_bytes() + b"trailing bytes")
    assert capfd.readouterr().out == ""


@pytest.mark.slow
def test_worksheet_returned_as_ods_records_the_displayed_percentage(run_labeler):
    run_labeler("init", "reactions.csv", "--goal", "yield:max")
    run_labeler("ask", "reactions.labels.db", "--out", "sheet.csv")
    sheet = pl.read_csv("sheet.csv", infer_schema=False)
    cells = {name: format_ods_cell(text or "") for name, text in sheet.row(0, named=True).items()}
    cells["yield"] = format_ods_cell("85%", "percentage", 'office:value="0.85"')
    rows = map(format_ods_row, (map(format_ods_cell, cells), cells.values()))
    Path("sheet.ods").write_bytes(create_ods(*rows))
    run_labeler("tell", "reactions.labels.db", "--from", "sheet.ods")
    assert run_labeler("status", "reactions.labels.db", "--json").json["best"]["outcomes"] == {"yield": 85}
