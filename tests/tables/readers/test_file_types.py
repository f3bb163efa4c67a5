"""Detection of unsupported file types from their signature or suffix."""

import gzip
import io
import pickle
from zipfile import ZipFile

import polars as pl
import pytest

from labeler.errors import LabelerError

ARFF = "% Iris, from UCI\n%\n\n@RELATION iris\n@ATTRIBUTE width NUMERIC\n@DATA\n1,2\n"


def create_zip(member_name):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        archive.writestr(member_name, "a,b\n1,2\n")
    return buffer.getvalue()


UNSUPPORTED_FILES = [
    ("ARFF", ARFF),
    ("ARFF", ARFF.replace("\n", "\r\n").encode("utf-16")),
    ("XML", '<?xml version="1.0"?>\n<rows><row a="1"/></rows>'),
    ("XML", "<rows>\n\t<row><a>1</a></row>\n</rows>\n"),
    ("HTML", "<!DOCTYPE html>\n<html></html>"),
    ("HTML", '<table border="1">\n<tr><td>1</td></tr></table>'),
    ("YAML", "- a: 1\n  b: 2\n"),
    ("SQL", "-- dump\nCREATE TABLE t (a, b);\nINSERT INTO t VALUES (1, 2);\n"),
    ("BibTeX", "@article{key,\n  title={A},\n}\n"),
    ("MEDLINE", "\nPMID- 123\nTI  - A title\n"),
    ("LIBSVM", "1 1:0.5 3:2\n-1 2:0.25\n"),
    ("PDF", "%PDF-1.7\n1 0 obj\n"),
    ("SPSS", b"$FL2@(#) SPSS DATA FILE"),
    ("Stata", b"<stata_dta><header></header>"),
    ("pickle", pickle.dumps([1, 2])),
    ("Arrow", pl.DataFrame({"a": [1]}).write_ipc(None).getvalue()),
    ("gzip", gzip.compress(b"a,b\n1,2\n")),
    ("ZIP archive", create_zip("table.csv")),
    ("Word", create_zip("word/document.xml")),
    ("xlsb", create_zip("xl/workbook.bin")),
]


@pytest.mark.parametrize(
    ("type_name", "content"), UNSUPPORTED_FILES, ids=[row[0] for row in UNSUPPORTED_FILES]
)
def test_unsupported_type_is_named_from_its_contents(parse_table, type_name, content):
    with pytest.raises(LabelerError, match=rf"table\.csv is an? [^,]*{type_name}"):
        parse_table(content)


def test_type_without_a_signature_is_named_from_its_suffix(parse_table):
    with pytest.raises(LabelerError, match="is a TOML file"):
        parse_table("[trial]\ndose = 1\n", "trials.toml")


@pytest.mark.parametrize(
    "header",
    ["<DATE>,<OPEN>", "<DATE>\t<OPEN>", "[S],[P]", "{a},{b}", "MZ,ID3", "% yield,@user", "ORC,BZh", "<5,>5"],
)
def test_csv_header_that_resembles_a_signature_is_read(parse_table, header):
    separator = "\t" if "\t" in header else ","
    table = parse_table(f"{header}\n</b>{separator}2\nx{separator}4\n")
    assert table.cells.columns == header.split(separator)


@pytest.mark.parametrize("file_name", ["table.xls", "table.json", "table.xml"])
def test_csv_is_read_under_another_suffix(parse_table, file_name):
    assert parse_table("a,b\n1,2\n", file_name).cells.rows() == [("1", "2")]


def test_header_line_skips_a_markup_preamble(parse_table):
    assert parse_table('<?xml version="1.0"?><run/>\na,b\n1,2\n', header_line=2).cells.rows() == [("1", "2")]
