"""Inference of numbers, units, dates and categories from cells."""

from typing import NamedTuple

import pytest

from labeler.errors import LabelerError
from labeler.tables.cells import format_epoch_days, is_same_cell, parse_cell
from labeler.tables.columns import Column


class ParsedColumn(NamedTuple):
    column: Column
    cells: list[str | None]


def parse_column(parse_table, cells, separator=";", **file_options):
    """Return the `Column` and the normalized cells that are inferred from `cells` in a delimited file."""
    text = f"n{separator}x\n" + "".join(f'1{separator}"{cell}"\n' for cell in cells)
    table = parse_table(text, **file_options)
    inferred, normalized_cells = table.parser.parse_column("x")
    assert table.raw_cells["x"].to_list() == [cell or None for cell in cells]
    column = Column("x", inferred.type, unit=inferred.unit, is_date=inferred.is_date)
    return ParsedColumn(column, normalized_cells.to_list())


@pytest.mark.parametrize(
    ("cells", "expected_cells", "unit"),
    [
        (["64", "1.50", "-2e-3", "+4", ".5"], ["64", "1.50", "-2e-3", "+4", ".5"], ""),
        (["62,5", "70,0"], ["62.5", "70.0"], ""),
        (["62,5", "7.25"], ["62.5", "7.25"], ""),
        (["0,125", "1,250"], ["0.125", "1.250"], ""),
        (["1,234.5", "1,250"], ["1234.5", "1250"], ""),
        (["1.234,5", "1.250"], ["1234.5", "1250"], ""),
        (["1,234,567", "999"], ["1234567", "999"], ""),
        (["1\u202f234,5", "1'250"], ["1234.5", "1250"], ""),
        (["12,34,567", "1,00,000"], ["1234567", "100000"], ""),
        (["1,5E-05"], ["1.5E-05"], ""),
        (["$1,250.50", "-$3", "($4)", "5"], ["1250.50", "-3", "-4", "5"], "$"),
        (["12,50 €", "3 €"], ["12.50", "3"], "€"),
        (["25%", "7.5 %", "0"], ["25", "7.5", "0"], "%"),
        (["5 mg/L", "12 mg/L"], ["5", "12"], "mg/L"),
        (["60°C", "75 °C"], ["60", "75"], "°C"),
        (["−2", "3-", "１２"], ["-2", "-3", "12"], ""),
        (["7.6s", "18.4s", "9s"], ["7.6", "18.4", "9"], "s"),
        (["64MB", "128 MB"], ["64", "128"], "MB"),
        (["1:05", "0:45:30"], ["3900", "2730"], "s"),
        (["(100)", "250"], ["-100", "250"], ""),
        (["21", "PENDING", "tbd", "Not yet"], ["21", None, None, None], ""),
        (["1", "n/a", "?", "NaN", "#DIV/0!", ""], ["1", None, None, None, None, None], ""),
    ],
)
def test_numbers_are_normalized_and_their_unit_is_extracted(parse_table, cells, expected_cells, unit):
    parsed = parse_column(parse_table, cells)
    assert parsed.column == Column("x", "number", unit=unit)
    assert parsed.cells == expected_cells


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "07", "7"],
        ["12345678901234567890", "12345678901234567891"],
        ["None", "5"],
        ["NA", "EU"],
        ["2A", "3A"],
        ["3 maybe"],
        ["5 mg", "2 g"],
        ["$5", "€5"],
        ["5%", "0.07"],
        ["1.2.10", "1.3.11"],
        ["1-2", "3-4"],
        ["70/20/10", "60/30/10"],
        ["1e999", "2"],
        ["(100)", "(110)", "(100)"],
        ["2-", "3-"],
        ["10/20/70", "10/30/60", "10/20/70"],
        ["10.11.12", "10.12.13"],
        ["2024.1.5", "2024.2.1"],
        ["1:10", "1:20"],
        ["50:50", "95:05"],
        ["+4912345678901234567", "+4912345678901234568"],
        ["64,32", "64,128,256"],
    ],
)
def test_categorical_cells_are_preserved(parse_table, cells):
    parsed = parse_column(parse_table, cells)
    assert parsed.column == Column("x", "symbol")
    assert parsed.cells == cells


@pytest.mark.parametrize(
    ("cell", "separator", "expected_with_point", "expected_with_comma"),
    [("1,250", ",", "1250", "1.250"), ("1,250", ";", "1250", "1.250"), ("-1.250", ";", "-1.250", "-1250")],
)
def test_ambiguous_decimal_mark_requires_the_decimal_option(
    parse_table, cell, separator, expected_with_point, expected_with_comma
):
    message = f"'{cell}' in line 3, column x, .*--decimal point for {expected_with_point}"
    with pytest.raises(LabelerError, match=message):
        parse_column(parse_table, ["5", cell], separator)
    assert parse_column(parse_table, [cell], separator, decimal="point").cells == [expected_with_point]
    assert parse_column(parse_table, [cell], separator, decimal="comma").cells == [expected_with_comma]


def test_decimal_mark_is_inferred_from_other_columns(parse_table):
    assert parse_table("a;b;c\n62,5;1,250;2.500\n").cells.row(0) == ("62.5", "1.250", "2500")
    assert parse_table('a,b\n"62,5",2.500\n').cells.row(0) == ("62.5", "2.500")
    assert parse_table("a,b\n1,1.250\n").cells.row(0) == ("1", "1.250")


@pytest.mark.parametrize(
    "text",
    [
        'layers,lr\n"128,256",0.1\n"256,512",0.2\n"128,256",0.3\n',
        "layers\tlr\n128,256\t0.1\n256,512\t0.2\n",
        'rpm,layers\n"1,250","64,32"\n"2,500","32,16"\n',
        'layers,lr\n"64,128,256",0.1\n"128,256",0.2\n',
        "layers,lr\n128 256,0.1\n256 512,0.2\n",
        'a\n"2,5"\n1.250\n',
        "a;b\n0.5;2,5\n0.7;1.250\n",
    ],
)
def test_ambiguous_thousands_separator_is_rejected(parse_candidates, text):
    with pytest.raises(LabelerError, match=r"two ways; give --decimal.*--symbolic"):
        parse_candidates(text)


def test_decimal_point_in_an_export_is_unambiguous_despite_decimal_commas(parse_table):
    assert not parse_table("labeler_row\tx\ty\n1\t62,5\t1.125\n").ambiguous_columns


def test_unambiguous_cell_overrides_the_decimal_option(parse_table):
    assert parse_column(parse_table, ["0.5", "1.250"], decimal="comma").cells == ["0.5", "1.250"]


def test_decimal_point_option_preserves_comma_separated_lists(parse_table):
    assert parse_column(parse_table, ["64,32", "128,64"], decimal="point").cells == ["64,32", "128,64"]


@pytest.mark.parametrize("cells", [["64,32", "32,16"], ["64,32", "16,8"], ["128,64", "256,128"]])
def test_integer_list_in_a_comma_separated_file_is_not_a_decimal(parse_table, cells):
    parsed = parse_column(parse_table, cells, ",")
    assert parsed.column == Column("x", "symbol")
    assert parsed.cells == cells
    decimals = [cell.replace(",", ".") for cell in cells]
    assert parse_column(parse_table, cells, ",", decimal="comma").cells == decimals
    assert parse_column(parse_table, cells, ";").cells == decimals
    assert parse_column(parse_table, [*cells, "62,5"], ",").cells == [*decimals, "62.5"]


def test_list_input_is_noted_and_goal_is_parsed_as_a_decimal(parse_candidates):
    candidates = parse_candidates('x,y\n"64,32","12,75"\n"32,16","13,25"\n', "y:max")
    assert candidates.cells.row(0) == ("64,32", "12.75")
    assert "--decimal comma" in candidates.notes[-1]


def test_conversions_are_noted(parse_candidates):
    assert parse_candidates("a;b\n62,5;n/a\n1;2\n").notes == (
        "Read '62,5' in a as 62.5, and the like.",
        "Took 'n/a' in b (1 cell) as blank.",
    )


@pytest.mark.parametrize(
    "cell",
    [
        "2026-01-31",
        "2026/1/31",
        "31/01/2026",
        "1/31/2026",
        "31.01.2026",
        "31 Jan 2026",
        "31-Jan-26",
        "January 31, 2026",
        "2026-01-31T00:00:00",
        "2026-01-31T01:00:00+01:00",
    ],
)
def test_date_is_normalized_to_iso_format(parse_table, cell):
    parsed = parse_column(parse_table, [cell, ""])
    assert parsed.column == Column("x", "number", is_date=True)
    assert parsed.cells == ["2026-01-31", None]


def test_timestamp_is_normalized_to_iso_format(parse_table):
    cells = ["2026-01-31 14:05", "2026-01-31T14:05:00Z", "1/31/2026 2:05 PM"]
    assert parse_column(parse_table, cells).cells == ["2026-01-31 14:05:00"] * 3
    assert format_epoch_days(20484.5) == "2026-01-31 12:00:00"


def test_ambiguous_day_month_order_requires_the_dates_option(parse_table):
    with pytest.raises(LabelerError, match=r"'01/02/2026' in line 2, column x, .*--dates dmy for 2026-02-01"):
        parse_column(parse_table, ["01/02/2026"])
    assert parse_column(parse_table, ["01/02/2026"], dates="mdy").cells == ["2026-01-02"]
    assert parse_column(parse_table, ["01/02/2026", "13/02/2026"]).cells == ["2026-02-01", "2026-02-13"]
    assert parse_table("a,b\n01/02/2026,02/13/2026\n").ambiguous_columns == {"a"}


def test_parse_cell_converts_only_numeric_columns():
    numeric_column = Column("x", "number")
    assert [repr(parse_cell(numeric_column, cell)) for cell in ("64", "0.5", None)] == ["64", "0.5", "None"]
    assert parse_cell(Column("x", "symbol"), "007") == "007"


@pytest.mark.parametrize(
    ("stored_cell", "returned_cell", "expected"),
    [
        ("True", "TRUE", True),
        ("5", "5.0", True),
        ("007", "7", True),
        ("7", "007", False),
        ("007", "07", False),
        ("0.12345678901234", "0.123456789", True),
        ("0.12345678901234", "0.1235", False),
        ("0.0000123456789", "1.23457E-05", True),
        ("123456789012", "1.23457E+11", True),
        ("123456789012", "123456789013", False),
        ("1234567890", "1234567891", False),
        ("0", "1e-12", False),
        ("rye", "Rye", False),
        (None, "0", False),
    ],
)
def test_is_same_cell_accepts_reformatting_but_not_edits(stored_cell, returned_cell, expected):
    assert is_same_cell(Column("x", "symbol"), stored_cell, returned_cell) == expected


def test_dates_option_enables_two_digit_years(parse_table):
    assert parse_column(parse_table, ["1/31/26"], dates="mdy").cells == ["2026-01-31"]


@pytest.mark.parametrize(
    ("cells", "expected_values"),
    [
        ("0.25 0.5 1.0", [0.25, 0.5, 1.0]),
        ("0.5 2", [0.5, 2.0]),
        ("1 2", [1, 2]),
        ("True FALSE", [True, False]),
        ("true auto", ["true", "auto"]),
    ],
)
def test_cells_of_a_column_parse_to_the_same_type(parse_table, cells, expected_values):
    table = parse_table("x\n" + "\n".join(cells.split()))
    assert repr([parse_cell(table.columns[0], cell) for cell in table.cells["x"]]) == repr(expected_values)


def test_ambiguity_is_allowed_in_ignored_and_symbolic_columns(parse_candidates):
    text = 'x,Start,layers\n1,04-08-2024,"128,256"\n2,04-08-2024,"256,512"\n'
    candidates = parse_candidates(text, ignore=("Start",), symbolic=("layers",))
    assert candidates.cells.row(0) == ("1", "04-08-2024", "128,256")
    assert candidates.raw_cells.row(0) == ("1", "04-08-2024", "128,256")
    with pytest.raises(LabelerError, match="--dates dmy"):
        parse_candidates(text, symbolic=("layers",))
