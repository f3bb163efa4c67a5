"""Numbers keep their format and value when they are exported and imported into another study."""

import socket
from pathlib import Path

import polars as pl
import pytest

from labeler import LabelerError


def write_table(text):
    """Write `text` to table.csv, and return the path."""
    Path("table.csv").write_text(text)
    return "table.csv"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cells", "expected_cell", "numbers"),
    [
        (["85%", "40%"], "1.125%", [85, 40]),
        (["62,5", "70,0"], "1,125", [62.5, 70]),
        (["1.250", "2.500"], "1,125", [1250, 2500]),
        (["12,75", "13,25"], "1,125", [12.75, 13.25]),
        (["$1,200.50", "$3"], "$1.125", [1200.5, 3]),
        (["12,5 €", "3 €"], "1,125 €", [12.5, 3]),
        (["7s", "18s"], "1.125s", [7, 18]),
        (["1:05", "2:30"], "1.125 s", [3900, 9000]),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_export_preserves_outcome_format_and_round_trips(create_study, cells, expected_cell, numbers, suffix):
    text = f"rpm;price;dose;yield\n1.250;12,75;0,5;{cells[0]}\n2.500;13,25;1,5;{cells[1]}\n750;14,50;2,5;\n"
    study = create_study(write_table(text), decimal="comma")
    study.tell(3, {"yield": 1.125})
    study.export("shown.csv")
    assert pl.read_csv("shown.csv", infer_schema=False)["yield"].to_list() == [*cells, expected_cell]
    study.export(f"out.{suffix}")
    reimported = create_study(f"out.{suffix}", path="again.db").export()
    assert reimported["rpm"].to_list() == [1250, 2500, 750]
    assert reimported["price"].to_list() == [12.75, 13.25, 14.5]
    assert reimported["yield"].to_list() == [*numbers, 1.125]
    assert str(study.add(f"out.{suffix}")) == "0 added, 3 already present"


@pytest.mark.parametrize(("cell", "row"), [("5.551115123125783e-17", 2), ("0.30000001192092896", 3)])
def test_add_matches_row_despite_floating_point_error(create_study, cell, row):
    study = create_study(write_table("x\n-0.1\n0\n0.3\n"))
    assert study.add(write_table(f"x,yield\n{cell},5\n")).added_count == 0
    assert study.best().row == row


def test_add_distinguishes_small_number_from_rounding_error(create_study):
    assert (
        create_study(write_table("x\n0\n1e-18\n1\n"))
        .add(write_table("x\n5.551115123125783e-17\n"))
        .added_count
        == 1
    )


@pytest.mark.parametrize("method_name", ["report", "export", "write_sheet"])
@pytest.mark.parametrize("path_type", [str, Path])
def test_output_path_rejects_server_url(create_study, method_name, path_type):
    study = create_study()
    # Reserve a port, so that the URL cannot refer to a real server.
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        port = reserved_socket.getsockname()[1]
        with pytest.raises(LabelerError, match="Only a study can be kept on a server"):
            getattr(study, method_name)(path_type(f"postgresql://127.0.0.1:{port}/lab?study=cakes"))


def test_question_has_raw_cells_and_treats_list_as_text(create_study):
    study = create_study(
        write_table('a,b,c,d\n"64,32",25%,64 MB,"0,1"\n"32,16",50%,32 MB,"0,2"\n'), inputs=["a"]
    )
    question = study.build_question_for_row(1)
    assert list(question.written.values()) == ["64,32", "25%", "64 MB", "0,1"]
    assert list(question.inputs.values()) == ["64,32", 25, 64, 0.1]


def test_semicolons_and_decimal_commas_are_detected(create_study):
    study = create_study(write_table("resin;Cure;Hours\nepoxy;62,5;3\nvinyl;70,0;4\n"))
    assert study.export()["Cure"].to_list() == [62.5, 70]
