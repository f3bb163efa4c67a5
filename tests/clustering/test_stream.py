"""Tests of `Stream`: windows, chunked input, errors and interruption."""

import io

import numpy as np
import polars as pl
import pytest

from labeler.clustering import Stream, chunk_reader, cluster
from labeler.errors import LabelerError


def make_measurements(row_count=6000):
    """Return rows from two clusters. After row 5,000, one shifts and gets a new category."""
    indices = np.arange(row_count)
    noise = np.random.default_rng(0).normal(0, 0.2, row_count)
    level = np.where(indices % 2, np.where(indices < 5000, 10, 20), 0) + noise
    site = np.where(indices % 2, np.where(indices < 5000, "north", "west"), "south")
    return pl.DataFrame({"id": indices + 1, "level": level.round(3), "site": site})


def make_byte_stream(text):
    return io.BytesIO(text.encode())


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(chunk_reader, "FIRST_CHUNK_LINE_COUNT", 1500)
    monkeypatch.setattr(chunk_reader, "MAX_CHUNK_CELLS", 7000)


def get_center_levels(grouping):
    """Return the rounded `level` of each group's center, sorted."""
    return sorted(round(group.centre["level"]) for group in grouping.groups)


@pytest.mark.slow
def test_groups_track_window_and_its_suffixes():
    stream = Stream(2, window=3000)
    stream.add(make_measurements()[:5000])
    assert get_center_levels(stream.groups()) == [0, 10]
    stream.add(make_measurements()[5000:])
    latest = stream.groups(last=800)
    assert get_center_levels(latest) == [0, 20]
    assert [group.size for group in latest.groups] == pytest.approx([400, 400], abs=20)
    assert all(group.typical_row == group.inputs["id"] > 5200 for group in latest.groups)
    assert "the last 800 of 6,000 rows" in latest.text()
    shifted_group = max(latest.groups, key=lambda group: group.centre["level"])
    assert shifted_group.centre["site"] == "west"
    assert latest.place({"level": 19, "site": "west"}) == [shifted_group.number]


def test_table_contains_source_rows_and_includes_rare_group():
    frame = make_measurements(5000).with_columns(pl.col("level") + 500 * (pl.col("id") == 4000))
    grouping = cluster(frame, "stream", 3, window=2000, keep=50)
    retained_rows = grouping.table().cast({"id": pl.Int64, "level": pl.Float64})
    assert retained_rows.height == 50
    assert retained_rows["id"].min() > 3000
    assert 4000 in retained_rows["id"]
    assert retained_rows.drop("labeler_group").equals(frame[retained_rows["id"] - 1])


@pytest.mark.slow
@pytest.mark.parametrize("file_format", ["csv", "semicolons", "utf-16", "parquet"])
def test_stream_reads_each_file_format(file_format, tmp_path):
    path = tmp_path / "feed"
    frame = make_measurements().with_columns(pl.col("site") + '\n"é", ;')
    if file_format == "parquet":
        frame.write_parquet(path)
    elif file_format == "semicolons":
        frame.write_csv(path, separator=";", decimal_comma=True, line_terminator="\r\n")
    else:
        path.write_text(frame.write_csv(), encoding="utf-8" if file_format == "csv" else file_format)
    grouping = cluster(path, "stream", 3)
    assert get_center_levels(grouping) == [0, 10, 20]
    assert grouping.to_dict()["seen"] == 6000


@pytest.mark.slow
def test_stream_accepts_single_column_and_single_rows():
    assert get_center_levels(
        cluster(make_byte_stream(make_measurements().select("level").write_csv()), "stream", 3)
    ) == [0, 10, 20]
    stream = Stream(2)
    for row in make_measurements(20).to_dicts():
        stream.add(row)
    assert get_center_levels(stream.groups()) == [0, 10]


@pytest.mark.slow
@pytest.mark.parametrize("line", [700, 1800, 5432])
@pytest.mark.parametrize(
    ("malformed_line", "message"),
    [("1,2", "2 cells"), ("1,2,a,b", "4 cells"), ("0,oops,north", "oops"), ('1,2,"north', "unclosed quote")],
)
def test_malformed_line_error_reports_line_number(line, malformed_line, message):
    lines = make_measurements().write_csv().splitlines()
    lines[line - 1] = malformed_line
    with pytest.raises(LabelerError, match=f"[Ll]ine {line:,} .*{message}"):
        cluster(make_byte_stream("\n".join(lines)), "stream")


@pytest.mark.parametrize("text", ["", "\n\n", "level,site\n"])
def test_cluster_rejects_empty_stream(text):
    with pytest.raises(LabelerError, match="stream is empty"):
        cluster(make_byte_stream(text), "stream")


@pytest.mark.slow
def test_consume_source_yields_at_row_interval():
    assert list(Stream().consume_source(make_byte_stream(make_measurements().write_csv()), every=2500)) == [
        2500,
        5000,
    ]


def test_keyboard_interrupt_preserves_rows_already_read():
    class InterruptedStream(io.BytesIO):
        def __next__(self):
            if line := self.readline():
                return line
            raise KeyboardInterrupt

    stream = Stream(2)
    with pytest.raises(KeyboardInterrupt):
        stream.add(InterruptedStream(make_measurements(1600).write_csv().encode()))
    assert stream.seen_count == 1600


@pytest.mark.slow
def test_drift_from_warmup_rows_sets_warning():
    source = make_byte_stream("rank\n" + "\n".join(map(str, range(30_000))))
    assert "far from them in rank" in cluster(source, "stream").warning
