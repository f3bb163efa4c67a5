"""Reading JSON and JSON Lines files."""

import json
from pathlib import Path

import pytest

from labeler import Study
from labeler.errors import LabelerError

RECORDS = [{"id": 0, "text": 'a, "b"\nc', "dose": 1.125}, {"id": 1, "text": "crème", "dose": None}]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
LAYOUTS = {
    "lines": JSON_LINES,
    "CRLF and blank lines": "\n" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "list": json.dumps(RECORDS),
    "indented list": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "byte-order mark": JSON_LINES.encode("utf-8-sig"),
    "UTF-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "comment": "// exported in May\n" + JSON_LINES,
    "code fence": f"```jsonl\n{JSON_LINES}```\n",
    "NaN": JSON_LINES.replace("null", "NaN"),
}


@pytest.mark.parametrize("file_name", ["table.json", "table.txt"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_record_becomes_a_row(parse_table, layout, file_name):
    assert parse_table(LAYOUTS[layout], file_name).cells.to_dict(as_series=False) == {
        "id": ["0", "1"],
        "text": ['a, "b"\nc', "crème"],
        "dose": ["1.125", None],
    }


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([12345678901234567890123, 1], ["12345678901234567890123", "1"]),
        ([1, 0.5, "auto", True], ["1", "0.5", "auto", "True"]),
        (["007", "7"], ["007", "7"]),
        ([["a", "é"], []], ['["a", "é"]', "[]"]),
        (["cut \ud83d", "😀"], ["cut \ufffd", "😀"]),
    ],
    ids=["long integer", "mixed types", "leading zeros", "lists", "unpaired surrogate"],
)
def test_values_are_preserved(parse_table, values, expected):
    assert parse_table(json.dumps([{"x": value} for value in values])).raw_cells["x"].to_list() == expected


def test_nested_objects_become_columns(parse_table):
    table = parse_table('{"x": 1, "meta": {"source": "web", "user": {"age": 30}}}\n{"x": 2, "meta": null}\n')
    assert table.cells.to_dict(as_series=False) == {
        "x": ["1", "2"],
        "meta.source": ["web", None],
        "meta.user.age": ["30", None],
    }


@pytest.mark.slow
def test_key_that_first_appears_in_the_last_record_becomes_a_column(parse_table):
    table = parse_table('{"x": 1}\n' * 25_000 + '{"x": 2, "label": "oak"}\n')
    assert table.cells.row(-1, named=True) == {"x": "2", "label": "oak"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"x": 1}\n{"x": 2}\n{"x": }\n', "Line 3 is not valid JSON"),
        ('[{"x": 1}, 2]', "Row 2 of the JSON is not an object"),
        ("[[1, 2], [3, 4]]", "Row 1 of the JSON is not an object"),
        ('["oak", "ash"]', "Row 1 of the JSON is not an object"),
        ('{"x": {"0": 1, "1": 2}}', "single object"),
        ('{"count": 1, "data": [{"x": 1}]}', "single object"),
        ('[{"a.b": 1, "a": {"b": 2}}]', "both named a.b"),
        ("[]", "no rows"),
        ("[{}, {}]", "no rows"),
    ],
)
def test_json_other_than_a_list_of_records_is_rejected(parse_table, content, message):
    with pytest.raises(LabelerError, match=message):
        parse_table(content)


def test_init_accepts_json_lines(run_labeler):
    Path("rows.jsonl").write_text("".join(f'{{"id": {index}, "dose": {index % 3}}}\n' for index in range(12)))
    run_labeler("init", "rows.jsonl", "--goal", "topic:class")
    with Study.open("rows.labels.db") as study:
        assert study.status().rows == 12
