"""Tests of the text formats and encodings that `Stream` reads."""

import io
import json

import pytest

from labeler.clustering import Stream
from labeler.errors import LabelerError

RECORDS = [{"size": size, "kind": kind} for size, kind in enumerate(["oak", 'a 6" ash', "elm", "fir"])]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
TSV = "size\tkind\n" + "".join(f"{record['size']}\t{record['kind']}\n" for record in RECORDS)


def read_stream(source, every):
    stream = Stream(k=2)
    list(stream.consume_source(source, every))
    return stream


@pytest.mark.slow
@pytest.mark.parametrize("every", [None, 1])
@pytest.mark.parametrize(
    "data",
    [JSON_LINES.encode(), json.dumps(RECORDS, indent=1).encode(), TSV.encode(), TSV.encode("utf-16")],
    ids=["JSON Lines", "JSON list", "TSV", "UTF-16"],
)
def test_stream_reads_each_text_format(tmp_path, data, every):
    (tmp_path / "rows").write_bytes(data)
    for source in (io.BytesIO(data), tmp_path / "rows"):
        kinds = read_stream(source, every).groups().table()["kind"]
        assert kinds.to_list() == [record["kind"] for record in RECORDS]


def test_invalid_json_line_is_numbered_within_the_whole_stream():
    with pytest.raises(LabelerError, match="Line 5 is not valid JSON"):
        read_stream(io.BytesIO(JSON_LINES.encode() + b'{"size": }\n'), 1)


def test_unsupported_stream_format_is_named():
    with pytest.raises(LabelerError, match="The stream is an ARFF file"):
        read_stream(io.BytesIO(b"@relation trees\n@data\n1,2\n"), None)


@pytest.mark.parametrize("names", [["crème", "½ cup", "¼ ¾", "m³"], ["plain", "½ cup", "crème", "naïve"]])
def test_stream_encoding_is_detected_once(names):
    data = ("name,n\n" + "".join(f"{name},{index}\n" for index, name in enumerate(names))).encode("cp1252")
    stream = read_stream(io.BytesIO(data), 1)
    assert stream.groups().table()["name"].to_list() == names
    assert len(stream.notes) == 1


@pytest.mark.parametrize("every", [None, 1])
def test_stream_skips_qualtrics_descriptions(every):
    data = b'ResponseId,Q1\nResponse ID,Age?\n{"ImportId":"_recordId"},{"ImportId":"QID1"}\nR_a,31\nR_b,45\n'
    assert read_stream(io.BytesIO(data), every).seen_count == 2
