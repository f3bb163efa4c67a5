"""Identifying a file's type from its first bytes, and naming the types that are not supported."""

import io
import re
from pathlib import PurePath
from typing import Literal
from zipfile import BadZipFile, ZipFile

from labeler.errors import LabelerError
from labeler.tables.columns import FileOptions

type FileType = Literal["csv", "json", "parquet", "ris", "workbook"]

SAMPLE_BYTES = 2**16
ZIP_SIGNATURE = b"PK\x03\x04"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")
SUPPORTED_TYPES = "CSV, TSV, Excel, ODS, Parquet, JSON or RIS"

# Some databases put a few lines about themselves above the first record.
_RIS_START = rb"(?:[^\r\n\x22]*(?:\r\n|\r(?!\n)|\n)){0,12}TY  - "
# A CSV header may also start with a bracket, as `[mM],rate` and `[1],[2]` do.
_JSON_START = rb"""\s*(?:\[\s*(?:\{|\[\s*["0-9-]|"(?:[^"\\]|\\.)*"\s*[,\]]|\]\s*\Z)|\{\s*(?:\}|".*?"\s*:))"""
JSON_COMMENT_PATTERN = rb"(?m)^(?://|#|```).*"
"""A comment line or a Markdown code fence. No line of JSON starts with these characters."""
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BINARY_SIGNATURES = {
    rb"SQLite format 3\0": "a study or another database",
    rb"(?s:.{8})DUCK": "a DuckDB database",
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": "an Access database",
    rb"\x1f\x8b": "a gzip archive",
    rb"BZh[1-9]1AY&SY": "a bzip2 archive",
    rb"\xfd7zXZ\0": "an xz archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"7z\xbc\xaf\x27\x1c": "a 7-Zip archive",
    rb"Rar!\x1a\x07": "a RAR archive",
    rb"(?s:.{257})ustar(?:\0|  \0)": "a tar archive",
    rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff": "an Arrow or Feather file",
    rb"Obj\x01": "an Avro file",
    rb"ORC[\0-\x08\x0e-\x1f]": "an ORC file",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"CDF[\x01\x02\x05]": "a NetCDF file",
    rb"\x93NUMPY": "a NumPy file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"MATLAB [0-9.]+ MAT-file": "a MATLAB file",
    rb"RD[ABX][23]\n|X\n\0\0\0": "an R data file",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": "a Stata file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": "an image",
}
_TEXT_SIGNATURES = {
    rb"(?:%.*\n\s*)*+(?i:@relation)\s": "an ARFF file",
    rb"(?:<\?xml[^>]*>\s*)?<(?i:!doctype html|(?:html|head|meta|body|table)(?:\s[^>]*)?>)": "an HTML file",
    # `<DATE>,<OPEN>` is a CSV header.
    rb"<\?xml|<!--|<!DOCTYPE|<[A-Za-z][^>]*>(?![,;|]|\t<)(?s:.*?)(?:</|/>)": "an XML file",
    rb"\{\\rtf": "an RTF document",
    rb"MIME-Version: ": "an email or MHTML file",
    rb"%YAML|---\s*\n- |- \w+: .*\n(?:  \w+:|- \w+:)\s": "a YAML file",
    rb"(?:(?:--|/\*).*\n\s*)*+(?:(?:CREATE|DROP) TABLE|INSERT INTO|BEGIN TRANSACTION) ?": "an SQL script",
    rb"\\(?:documentclass|begin\{)": "a LaTeX file",
    rb"(?:%.*\n\s*)*+@[A-Za-z]+\s*\{": "a BibTeX file",
    rb"PMID- [0-9]": "a MEDLINE file",
    rb"FN .*\nVR [0-9]": "a Web of Science tagged file",
    rb"%0 [A-Z].*\n%[A-Z] ": "an EndNote tagged file",
    rb"(?:.*\n){3}[ 0-9]{6}.* V[23]000\s": "an SDF or MOL file",
    rb">.*\n[A-Za-z*-]{20,}\s": "a FASTA file",
    rb"(?:[-+]?[0-9.]+(?: (?:qid|[0-9]+):[-+0-9.eE]+)+\s*\n){2}": "a LIBSVM file",
}
# Types whose contents have no reliable signature.
_SUFFIX_DESCRIPTIONS = {
    (".arff",): "an ARFF file",
    (".yaml", ".yml"): "a YAML file",
    (".toml",): "a TOML file",
    (".sql",): "an SQL script",
    (".tex",): "a LaTeX file",
    (".bib",): "a BibTeX file",
    (".fasta", ".fa", ".fastq"): "a FASTA or FASTQ file",
    (".sdf", ".mol"): "an SDF or MOL file",
    (".dbf",): "a dBASE file",
    (".dif", ".slk"): "a DIF or SYLK spreadsheet",
    (".jmp",): "a JMP file",
    (".msgpack",): "a MessagePack file",
}
_ZIP_MEMBER_DESCRIPTIONS = {
    "xl/workbook.bin": "an Excel binary workbook (.xlsb)",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "index/document.iwa": "an Apple Numbers or Pages document",
}


def detect_file_type(data: bytes, name: str, options: FileOptions) -> FileType:
    """Return the type of the file that starts with `data`, or raise if that type is not supported."""
    sample = data[:SAMPLE_BYTES]
    if sample.startswith((ZIP_SIGNATURE, OLE_SIGNATURE)):
        return "workbook"
    if sample.startswith(b"PAR1") and b"\0" in sample[:1000]:
        return "parquet"
    _reject_signatures(sample, _BINARY_SIGNATURES, name)
    # Without NUL bytes and the byte-order mark, ASCII signatures also match in UTF-16.
    text = sample.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    if re.match(_RIS_START, text):
        return "ris"
    if options.header_line is not None:
        # The user has located the header, so any markup above it is a preamble.
        return "csv"
    text = text.lstrip()
    _reject_signatures(text, _TEXT_SIGNATURES, name)
    suffix = PurePath(name).suffix.lower()
    # A header such as `#,payload` also looks like a comment, so only JSON's own suffixes allow `#`.
    if suffix in _JSON_SUFFIXES or not text.startswith(b"#"):
        text = re.sub(JSON_COMMENT_PATTERN, b"", text).lstrip()
    if re.match(_JSON_START, text) or (suffix in _JSON_SUFFIXES and text.startswith((b"{", b"["))):
        return "json"
    for suffixes, description in _SUFFIX_DESCRIPTIONS.items():
        if suffix in suffixes:
            raise _build_unsupported_error(name, description)
    return "csv"


def detect_workbook_type(data: bytes, name: str) -> Literal["xlsx", "xls", "ods"]:
    """Return the type of the workbook in the ZIP or OLE container `data`, or raise if it holds none."""
    if data.startswith(OLE_SIGNATURE):
        if "WordDocument".encode("utf-16-le") in data and "Workbook".encode("utf-16-le") not in data:
            raise _build_unsupported_error(name, "a Word document")
        return "xls"
    try:
        members = {member.lower() for member in ZipFile(io.BytesIO(data)).namelist()}
    except BadZipFile:
        # The workbook reader reports the damage.
        return "xlsx"
    for member, description in _ZIP_MEMBER_DESCRIPTIONS.items():
        if member in members:
            raise _build_unsupported_error(name, description)
    if "content.xml" in members:
        if re.search(rb"opendocument\.(?:text|presentation)", data[:200]):
            raise _build_unsupported_error(name, "an OpenDocument text or presentation")
        return "ods"
    if any(member.endswith(("[content_types].xml", "workbook.xml")) for member in members):
        return "xlsx"
    raise _build_unsupported_error(name, "a ZIP archive")


def _reject_signatures(sample: bytes, signatures: dict[bytes, str], name: str) -> None:
    """Raise `LabelerError` for the file `name` if `sample` starts with one of `signatures`."""
    for pattern, description in signatures.items():
        if re.match(pattern, sample):
            raise _build_unsupported_error(name, description)


def _build_unsupported_error(name: str, description: str) -> LabelerError:
    """Return the error for the file `name`, whose unsupported type is `description`."""
    remedy = "extract the table from it" if description.endswith("archive") else "export the table"
    return LabelerError(
        f"{name} is {description}, which is not a supported table format; {remedy} as {SUPPORTED_TYPES}."
    )
