"""Reading delimited text: separators, quotes, encodings, headers and non-data rows."""

import csv
import gzip
import io

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labeler.errors import LabelerError
from labeler.tables.columns import FileOptions
from labeler.tables.loading import read_table
from labeler.tables.readers import csv as csv_reader
from labeler.tables.readers.csv import SEPARATORS
from labeler.tables.readers.raw_table import MAX_TABLE_ROW_COUNT

CLEAN_CSV = "resin,Cure,Hours\népoxy,62.5,3\nvinyl,70.25,4\ngröße €,81,8\n"
DATA_LINES = CLEAN_CSV.partition("\n")[2]
EXPECTED_ROWS = [("époxy", "62.5", "3"), ("vinyl", "70.25", "4"), ("größe €", "81", "8")]
EQUIVALENT_FILES = {
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.encode("utf-16"),
    "utf-16 without a byte-order mark": CLEAN_CSV.encode("utf-16-le"),
    "cp1252": CLEAN_CSV.encode("cp1252"),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "no last newline": CLEAN_CSV.rstrip(),
    "combining accents": CLEAN_CSV.replace("é", "e\u0301"),
    "no-break space": CLEAN_CSV.replace(" ", "\xa0"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "pipes": CLEAN_CSV.replace(",", "|"),
    "semicolons": CLEAN_CSV.replace(",", ";"),
    "decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN_CSV.replace("62.5", '"62,5"').replace("70.25", '"70,25"'),
    "a NUL after a word": CLEAN_CSV.replace(",", ";").replace(".", ",").replace("vinyl", "vinyl\0"),
    "stated separator": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "padded": CLEAN_CSV.replace(",", "  , "),
    "padded quotes": CLEAN_CSV.replace("62.5", ' "62.5" '),
    "blank lines": "\n" + CLEAN_CSV.replace("\n", "\n\n  \n"),
    "rows of separators": CLEAN_CSV.replace("4\n", "4\n,,\n") + ",,\n,,\n",
    "trailing separator": CLEAN_CSV.replace("\n", ",\n"),
    "trailing separator in the header": "resin,Cure,Hours,\n" + DATA_LINES,
    "trailing separator in the rows": "resin,Cure,Hours\n" + DATA_LINES.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN_CSV.splitlines()),
}
FILES_WITH_SKIPPED_LINES = {
    "title": "Cure trials\n" + CLEAN_CSV,
    "title with a comma": "Cure trials, May\n\n" + CLEAN_CSV,
    "title as a spreadsheet saves it": "Cure trials,,\n,,\n" + CLEAN_CSV,
    "title with other separators": "Cure; trials | May\n" + CLEAN_CSV,
    "export details": "Exported,2026-01-02\nRows,3\n\n" + CLEAN_CSV,
    "comments": "# made by hand, in May, at home\n" + CLEAN_CSV,
    "group names": ",Process,\n" + CLEAN_CSV,
    "units": "resin,Cure,Hours\n,°C,h\n" + DATA_LINES,
    "dashes for units": "resin,Cure,Hours\n,-,-\n" + DATA_LINES,
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in CLEAN_CSV.replace("Hours\n", "Hours\n---,---,---\n").splitlines()
    ),
    "totals": CLEAN_CSV + "Total,213.75,15\n",
    "totals and means": CLEAN_CSV + "Sum,213.75,15\nAverage,71.3,5\n",
    "totals after a blank line": CLEAN_CSV + "\nTOTAL:,213.75,15\n",
    "totals with no label": CLEAN_CSV + ",213.75,15\n",
    "a subtotal": CLEAN_CSV.replace("4\n", "4\nSubtotal,132.75,7\n"),
    "footnote": CLEAN_CSV + "\nMeasured by Ana\n",
    "padded footnote": CLEAN_CSV + ",,\nMeasured by Ana,,\n",
    "repeated header": CLEAN_CSV.replace("4\n", "4\nresin,Cure,Hours\n"),
    "code fence": f"```csv\n{CLEAN_CSV}```\n",
}


def format_csv(rows, **writer_options):
    buffer = io.StringIO()
    csv.writer(buffer, **writer_options).writerows(rows)
    return buffer.getvalue()


def normalize_rows(rows):
    """Return `rows` with stripped cells, `""` for `None`, and no blank rows."""
    stripped_rows = [[(cell or "").strip() for cell in row] for row in rows]
    return [row for row in stripped_rows if any(row)]


@pytest.mark.parametrize("variant", EQUIVALENT_FILES | FILES_WITH_SKIPPED_LINES)
def test_file_variant_parses_to_the_same_table(parse_table, variant):
    table = parse_table((EQUIVALENT_FILES | FILES_WITH_SKIPPED_LINES)[variant])
    assert table.cells.rows() == EXPECTED_ROWS
    assert [column.name for column in table.columns] == ["resin", "Cure", "Hours"]
    assert [column.type for column in table.columns] == ["symbol", "number", "number"]
    has_skip_note = any("kipped" in note for note in table.notes)
    assert has_skip_note == (variant in FILES_WITH_SKIPPED_LINES)


@pytest.mark.parametrize("separator", ["comma", "semicolon", "tab"])
@pytest.mark.parametrize("cell", ["a, b", "a;b", "x|y", '5" tin'])
def test_punctuation_in_every_row_is_not_detected_as_the_separator(parse_table, separator, cell):
    content = format_csv([("mass, g", "note"), *[(cell, cell)] * 3], delimiter=SEPARATORS[separator])
    expected_rows = [{"mass, g": cell, "note": cell}] * 3
    assert parse_table(content, separator=separator).cells.rows(named=True) == expected_rows
    # Without `separator`, detection must either be correct or ask for the option.
    try:
        table = parse_table(content)
    except LabelerError as error:
        assert "--separator" in str(error)  # noqa: PT017
    else:
        assert table.cells.rows(named=True) == expected_rows


def test_header_and_rows_with_conflicting_separators_are_rejected(parse_table):
    with pytest.raises(LabelerError, match="--separator"):
        parse_table("one\tother\n" + "c;d\ta;b\na;b\tc;d\n" * 4)


def test_single_column_of_decimal_commas_requires_a_separator(parse_table):
    with pytest.raises(LabelerError, match="--separator"):
        parse_table("dose\n1,5\n2,5\n")
    assert parse_table("dose\n1,5\n2,5\n", separator="semicolon").cells.rows() == [("1.5",), ("2.5",)]


def test_blank_cells_do_not_shift_columns(parse_table):
    table = parse_table("Sand,Lime,Water,Ash\n,,0.4,\n3,1,0.5,2\n2,,0.6,1\n")
    assert table.cells.rows() == [(None, None, "0.4", None), ("3", "1", "0.5", "2"), ("2", None, "0.6", "1")]


@pytest.mark.parametrize(
    "text",
    [
        "pooling,width\nmax,2\nmin,4\nmean,3\n",
        "pooling,width,depth\nmax,2,1\nmin,4,1\nlast,9,2\nsum,8,2\n",
        "film,year,stars\nAlien,1979,4\nHeat,1995,5\nTotal Recall,1990,\n",
        "scope,n\ntotal,1\npartial,2\ntotal,3\n",
        "threads,time\n1,\n2,\n3,\n6,\n",
        "depth,time\nauto,\n2,\n3,\n",
        "a,,c\nx,y,z\nu,v,w\n",
        "flour,Water\nrye,\noat,80\nspelt,65\n",
        "flour,Water\n\nrye,n/a\noat,80\nspelt,65\n",
        "flour,Water\nrye,70\nteff,60\n\noat,lots\nspelt,65\n",
        "colour,gloss\n#ff0000,1\n#00ff00,\n",
        "# of runs,gloss\n3,1\n4,2\n",
        "name,400,410,420\na,0.5,0.25,0.75\nb,0.1,0.2,0.3\n",
        "name\nrye flour\noat flour\n",
        'size,n\n5" disk,1\n3" disk,2\n',
    ],
)
def test_data_row_is_not_skipped_as_a_title_or_total(parse_table, text):
    table = parse_table(text)
    assert table.cells.height == len(text.replace("\n\n", "\n").splitlines()) - 1
    assert not any("kipped" in note for note in table.notes)


def test_total_that_differs_from_the_sum_is_retained_with_a_note(parse_table):
    table = parse_table("scope,n\nnone,1\npartial,2\ntotal,7\n")
    assert table.cells.height == 3
    assert "Kept line 4" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('mould,Gap\n"wide slot,4\nround,6\nflat,8\n', "Line 2 has an unclosed quote"),
        ('mould,Gap\n"wide slot,4\n"round",6\n', "Line 2 has an unclosed quote"),
        ("a,b\n" + "1,2\n" * 200 + '3,"4\n', "Line 202 has an unclosed quote"),
        ("a,b,c\n1,2,3\n4,5\n", "Line 3 has 2 cells but the header has 3"),
        ("a,b,c\n1,2,3\n4,5,6,7\n1,2\n", "Line 3 has 4 cells"),
        ('a,b\n"x\ny",2\n4,5,6\n', "Line 4 has 3 cells"),
        ("dose,time\n1,5,3\n2,5,4\n", "Line 2 has 3 cells"),
        ("rye,70\nspelt,65\n", "Line 1 looks like data.*--header-line 1"),
        ("10,20,30\n11,25,31\n", "Line 1 looks like data"),
        ("1,2,3\n1,5,6\n", "Line 1 looks like data"),
        ("a b\n1 2\n3 4\n", "separated by spaces"),
        ("^a$,b\n1,2\n", "rename the column"),
        ("", "empty"),
        (",,\n\n", "empty"),
        ("a,b\n", "no rows"),
        (gzip.compress(CLEAN_CSV.encode(), mtime=0), "gzip archive"),
        (bytes(range(256)), "not a table"),
        (b"SQLite format 3\0" + bytes(100), "a study or another database"),
        (b"PK\x03\x04" + bytes(100), "no workbook"),
        (b"PAR1" + bytes(100), "Parquet file is damaged"),
        ("a,b\n1," + "x" * 100_001 + "\n", "line 2 is longer than the limit"),
        ("a,b\n1," + "x" * 200_000 + "\n", "line 2 is longer than the limit"),
        (",".join(["x"] * 5_001) + "\n", "5,001 columns and the limit is 5,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_malformed_file_error_names_the_cause(parse_table, content, message):
    with pytest.raises(LabelerError, match=message):
        parse_table(content)


def test_row_count_above_the_limit_is_rejected(parse_table):
    with pytest.raises(LabelerError, match="10,000,001 rows"):
        parse_table("a\n" + "1\n" * (MAX_TABLE_ROW_COUNT + 1))


def test_missing_file_directory_and_sheet_option_are_rejected(tmp_path, parse_table):
    with pytest.raises(LabelerError, match="There is no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(LabelerError, match="cannot be read"):
        read_table(tmp_path)
    with pytest.raises(LabelerError, match="leave out --sheet"):
        parse_table(CLEAN_CSV, sheet="May")


def test_header_line_selects_the_header(parse_table):
    assert parse_table("flour,2026\nrye,70\n", header_line=1).cells.columns == ["flour", "2026"]
    assert parse_table("x,y\na;b\nu;v\n", header_line=2).cells.rows(named=True) == [{"a": "u", "b": "v"}]
    with pytest.raises(LabelerError, match="no names in line 9"):
        parse_table(CLEAN_CSV, header_line=9)


def test_empty_and_duplicate_column_names_are_replaced(parse_table):
    table = parse_table(",x,x,x_2,X\n0,1,2,3,4\n1,5,6,7,8\n")
    assert table.cells.columns == ["column_1", "x", "x_3", "x_2", "X"]
    assert table.notes == (
        "Column 1 has no name, so it is called column_1.",
        "Column 3 repeats the name x, so it is called x_3.",
    )


def test_non_ascii_character_at_the_end_of_a_large_file_is_decoded(parse_table):
    text = "name,n\n" + "plain,1\n" * 40_000 + "crème,2\n"
    for encoding in ("utf-8", "cp1252"):
        assert parse_table(text.encode(encoding)).cells.row(-1) == ("crème", "2")


CELL_STRATEGY = st.text(alphabet='ab1,;" \n', max_size=4)


@pytest.mark.slow
@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELL_STRATEGY, CELL_STRATEGY), min_size=1, max_size=4))
def test_read_csv_round_trips_csv_writer_output(rows):
    rows = [("7", *(cell.replace('" ', '"') for cell in row)) for row in rows]
    content = format_csv([("n", "x", "y"), *rows])
    raw_table = csv_reader.read_csv(content.encode(), FileOptions())
    assert normalize_rows(raw_table.cells.rows()) == normalize_rows(rows)


@pytest.mark.slow
@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELL_STRATEGY, CELL_STRATEGY), min_size=1, max_size=3))
# The quoted separators offset the separator that is missing from the short row `1`.
@example(rows=[("", '","'), ("", '","'), ('","', "\n1\n\n")])
def test_fast_parser_matches_the_record_parser(rows):
    data = ("x,y\n" + "".join(f"{x_cell},{y_cell}\n" for x_cell, y_cell in rows)).encode()
    frame = csv_reader._parse_body_with_polars(data, ",", 1, data.count(b"\n") - 1, 2)
    if frame is not None:
        expected_rows = [cells for _, cells in csv_reader._iter_records(data, ",")][1:]
        assert normalize_rows(frame.rows()) == normalize_rows(expected_rows)


@pytest.mark.parametrize(
    ("text", "line_number", "row_count"),
    [
        ("dose,time\nuntreated,untreated\n5,10\n10,20\n", 2, 2),
        ("catalyst,temp,yield\nDATA,DATA,DATA\nA,30,0.6\nB,50,12\n", 2, 2),
        (CLEAN_CSV + "\nTOTAL:,200,14\n", 6, 3),
        (CLEAN_CSV + "Total,213.75,99\n", 5, 3),
        (CLEAN_CSV + "\nmax,81,8\n", 6, 3),
        (CLEAN_CSV.replace("4\n", "4\nSubtotal,5,5\n"), 4, 3),
    ],
)
def test_ambiguous_row_requires_skip_line_or_keep_line(parse_table, text, line_number, row_count):
    with pytest.raises(LabelerError, match=f"--skip-line {line_number} .*--keep-line {line_number} "):
        parse_table(text)
    assert parse_table(text, skip_lines=[line_number]).cells.height == row_count
    assert parse_table(text, keep_lines=[line_number]).cells.height == row_count + 1


@pytest.mark.parametrize(
    "text",
    [
        "A,B\n-,-\n+,-\n-,+\n",
        "size,dose\nL,min\nM,2\nS,3\n",
        "kernel,gamma\nrbf,scale\nrbf,0.1\npoly,1\n",
        "title,year\nAttention,2017\nDropout,2014\nBERT: Pre-training,\n",
        "pool,width\nmax,2\nmin,2\nlast,2\nmean,2\n",
        "scope,errors\nnone,0\npartial,0\ntotal,0\n",
    ],
)
def test_row_that_only_resembles_units_or_totals_is_retained(parse_table, text):
    assert parse_table(text).raw_cells.rows() == [
        tuple(cell or None for cell in line.split(",")) for line in text.splitlines()[1:]
    ]


def test_keep_lines_and_skip_lines_override_detection(parse_table):
    assert parse_table(CLEAN_CSV + "Total,213.75,15\n", keep_lines=5).cells.height == 4
    assert parse_table("a,b\nmg,s\n1,2\n", keep_lines=2).cells.height == 2
    assert (
        parse_table('"broken\n' + CLEAN_CSV + "x,1\n", skip_lines=(1, 4, 6)).cells.rows()
        == EXPECTED_ROWS[::2]
    )
    with pytest.raises(LabelerError, match="Line 1 is not below the header; give --header-line"):
        parse_table("Cure trials\n" + CLEAN_CSV, keep_lines=1)


@pytest.mark.parametrize("row_count", [3, 2000])
@pytest.mark.parametrize(
    ("encoding", "name", "cell"),
    [
        ("cp1250", "crop", "řepka"),
        ("cp1251", "доза", "rye"),
        ("mac_roman", "temp °C", "epoxy"),
        ("gbk", "催化剂", "甲醇"),
        ("shift_jis", "触媒", "ニッケル"),
        ("cp1252", "price £", "plain"),
        ("utf-8", "dose µg", "plain"),
    ],
)
def test_detected_and_explicit_encodings_decode_the_file(parse_table, encoding, name, cell, row_count):
    text = f"{name},n\n" + "".join(f"{cell},{index}\n" for index in range(row_count))
    for options in ({}, {"encoding": encoding}):
        table = parse_table(text.encode(encoding), **options)
        assert table.cells.row(0, named=True) == {name: cell, "n": "0"}


def test_detected_encoding_is_noted_and_can_be_overridden(parse_table):
    assert "'řepka' is garbled, give --encoding" in parse_table("a,n\nřepka,1\n".encode("cp1250")).notes[0]
    assert parse_table("a,n\nÅ,1\n".encode("cp850"), encoding="cp850").cells.row(0) == ("Å", "1")
    for name in ("utf-8", "klingon"):
        with pytest.raises(LabelerError, match=f"not a table in {name}"):
            parse_table("a,n\nÅ,1\n".encode("cp850"), encoding=name)


def test_comma_is_detected_despite_semicolons_in_text(parse_table):
    rows = [
        f"Paper {number},{'We study; and then; we find. ' * number}so,{2000 + number}\n"
        for number in range(1, 13)
    ]
    assert parse_table("title,abstract,year\n" + "".join(rows)).cells.shape == (12, 3)


@pytest.mark.parametrize("footer", ["", "\nMade by hand\n"])
def test_cell_preserves_line_breaks_indentation_and_quotes(parse_table, footer):
    cell = 'Traceback:\n  File "a.py" , line 1\n\n\tx\xa0= "b" \nError'
    content = format_csv([("log", "n"), (f" {cell} ", 1), ("'=1", 2)])
    assert parse_table(content + footer).raw_cells["log"].to_list() == [cell, "'=1"]


@pytest.mark.parametrize(
    "texts",
    [
        ['"A quote starts', "plain", 'a pipe of 6"', "more", "last"],
        ['"Hello" she said', "plain"],
        ['"Hello"', "plain", "more"],
        ['"a, b"', '5" tin, red'],
        ['"one, two', "three, four", "five, six"],
    ],
)
@pytest.mark.parametrize("is_text_first", [False, True])
def test_quotes_in_unquoted_tsv_are_text(parse_table, texts, is_text_first):
    rows = [("n", "text"), *((str(index), text) for index, text in enumerate(texts))]
    content = "".join("\t".join(reversed(row) if is_text_first else row) + "\n" for row in rows)
    assert parse_table(content).raw_cells["text"].to_list() == texts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("text", ['"Hello" she said', '6"', "two\nlines", "a\tb", "plain"])
def test_quoted_tsv_is_unquoted(parse_table, quoting, text):
    content = format_csv([("n", "text"), (1, "x"), (2, text)], delimiter="\t", quoting=quoting)
    assert parse_table(content).raw_cells["text"].to_list() == ["x", text]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1257", "kviečiai miežiai avižos žirniai bulvės"),
        ("cp1257", "Šiauliai Panevėžys Klaipėda Kėdainiai"),
        ("cp1255", "חיטה שעורה"),
        ("cp1256", "محصول جرعة قمح شعير ذرة"),
        ("cp874", "ข้าว ข้าวโพด อ้อย"),
        ("cp850", "Größe Härte Müsli Öl weiß"),
        ("cp850", "résine durée époxy crème pâte"),
    ],
)
def test_encoding_of_a_small_file_is_detected(parse_table, encoding, words):
    content = "word,n\n" + "".join(f"{word},1\n" for word in words.split())
    assert parse_table(content.encode(encoding)).cells["word"].to_list() == words.split()


@pytest.mark.parametrize("cell", ["½ cup", "déjà vu", "à la carte", "Ø 12", "5 µm"])
def test_single_cp1252_cell_is_detected(parse_table, cell):
    assert parse_table(f"name,n\n{cell},1\n".encode("cp1252")).raw_cells["name"][0] == cell


@pytest.mark.parametrize(
    "content",
    [
        'text,n\n"two\nlines",x\nother words,many\na,1\nb,2\n',
        'text,label\nfirst,a\nsecond,a\n"two\nlines",b\nnot labelled so far,\n',
    ],
    ids=["header", "remark"],
)
def test_line_break_in_a_cell_is_not_a_blank_line(parse_table, content):
    assert parse_table(content).cells.height == 4
