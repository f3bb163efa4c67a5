"""Describing how a parsed table differs from the stored cells."""

import polars as pl
import pytest

from labeler.study.creation.table_diff import describe_table_difference

CSV_TEXT = "flour,Water,on\nrye,0.12345678901234,True\noat,80,False\nspelt,65,True\n"
HEADER, RYE_LINE, OAT_LINE, SPELT_LINE = CSV_TEXT.splitlines(keepends=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CSV_TEXT, None),
        ("ON;flour;water\nTRUE;rye;0,123456789\nFALSE;oat;80,0\nTRUE;spelt;65\n", None),
        (CSV_TEXT + OAT_LINE, "1 row was added"),
        (HEADER + RYE_LINE, "2 rows were removed"),
        (HEADER + SPELT_LINE + RYE_LINE + OAT_LINE, "its rows are in another order"),
        (CSV_TEXT.replace("80", "81"), "Water in row 2 was '80' and is now '81'"),
        (CSV_TEXT.replace("80", ""), "Water in row 2 was '80' and is now blank"),
        (CSV_TEXT.replace("True", "no"), "on in row 1 was 'True' and is now 'no', and 1 other cell changed"),
        (
            HEADER + RYE_LINE + "oat,65,False\nspelt,80,True\n",
            "Water in row 2 was '80' and is now '65', and 1 other cell changed",
        ),
        (CSV_TEXT.replace("Water", "Milk"), "it no longer has the column Water"),
        (CSV_TEXT.replace("\n", ",x\n"), "it has the new column x"),
    ],
)
def test_describe_table_difference_names_the_change(parse_table, text, expected):
    assert describe_table_difference(parse_table(CSV_TEXT).cells, parse_table(text)) == expected


def test_column_stored_as_categorical_is_unchanged(parse_table):
    assert describe_table_difference(pl.DataFrame({"x": ["5%", "n/a"]}), parse_table("x\n5%\nn/a\n")) is None
