"""`Candidates`: merging replicates, encoding, matching other tables and searching rows."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labeler.errors import LabelerError
from labeler.goal_text import parse_goals
from labeler.search_space.candidates import load_candidates
from labeler.tables.columns import Roles
from labeler.tables.loading import read_table
from labeler.utils.resources import get_resource_directory

NAN = float("nan")
BREADS_CSV = """flour,Water,stirred,crumb,taste
rye,70,True,0.1,ok
whole wheat,65,False,,
rye,70.0,TRUE,0.1,good
oat,,True,4,n/a
rye,70,true,0.1,
rye,80,True,,
"""


@pytest.fixture
def parse_table(tmp_path):
    """Return a function that returns the `Table` of CSV text."""

    def parse(text):
        path = tmp_path / "table.csv"
        path.write_text(text)
        return read_table(path)

    return parse


@pytest.fixture
def parse_candidates(tmp_path):
    """Return a function that returns the `Candidates` of CSV text, with `goals` and other column roles."""

    def parse(text, *goals, **roles):
        path = tmp_path / "candidates.csv"
        path.write_text(text)
        return load_candidates(path, Roles(parse_goals(goals), **roles))

    return parse


@pytest.fixture
def breads(parse_candidates):
    return parse_candidates(BREADS_CSV, "crumb:max", "taste:bad<ok<good")


def test_rows_with_equal_inputs_merge_into_one_candidate(breads):
    assert breads.canonical_row_indices.tolist() == [0, 1, 0, 3, 0, 5]
    assert breads.row_numbers.tolist() == [1, 2, 4, 6]
    assert len(breads) == 4
    assert [breads.get_candidate_index(row) for row in range(1, 7)] == [0, 1, 0, 2, 0, 3]
    assert breads.get_row_cells(2)["flour"] == "oat"
    assert "Merged 2 rows" in breads.notes[-1]
    with pytest.raises(LabelerError, match="no row 7; the rows run from 1 to 6"):
        breads.get_candidate_index(7)


def test_space_encodes_numbers_and_categories(breads):
    np.testing.assert_array_equal(breads.space.values, [[0, 70, 0], [1, 65, 1], [2, NAN, 0], [0, 80, 0]])
    assert breads.space.symbolic.tolist() == [True, False, True]
    assert breads.get_categories(0) == ("rye", "whole wheat", "oat")
    assert breads.get_categories(2) == ("True", "False")


def test_known_outcomes_are_the_means_of_replicates(breads):
    np.testing.assert_array_equal(breads.row_outcomes[:, 1], [2, NAN, 3, NAN, NAN, NAN])
    np.testing.assert_array_equal(breads.known_outcomes, [[0.1, 2], [NAN, NAN], [4, NAN], [NAN, NAN]])


def test_date_is_encoded_as_days_since_the_epoch(parse_candidates):
    assert parse_candidates("day\n1970-01-02\n1970-01-03 12:00\n").space.values.tolist() == [[1], [2.5]]


def test_match_rows_ignores_case_column_order_and_extra_columns(parse_candidates, parse_table):
    candidates = parse_candidates("stirred,Salt\nTrue,5\nFalse,5\n", "Crunch:max")
    results = parse_table("salt,extra,stirred,Crunch\n5.0,x,TRUE,8\n6,x,TRUE,9\n")
    assert candidates.match_rows(results).tolist() == [0, -1]
    assert candidates.align_table(results)[0].rows() == [("TRUE", "5.0", "8"), ("TRUE", "6", "9")]


def test_with_rows_preserves_existing_indices_and_category_codes(parse_candidates, parse_table):
    candidates = parse_candidates("flour,Water\nrye,70\nspelt,65\n", inputs=("flour",))
    additional_table = parse_table("flour,Water\noat,80\nrye,70\noat,80.0\n")
    assert candidates.match_rows(additional_table).tolist() == [-1, 0, -1]
    extended_candidates = candidates.with_rows(*candidates.align_table(additional_table))
    assert extended_candidates.canonical_row_indices.tolist() == [0, 1, 2, 0, 2]
    assert extended_candidates.get_categories(0) == ("rye", "spelt", "oat")
    np.testing.assert_array_equal(extended_candidates.space.values[:2], candidates.space.values)


def test_match_rows_compares_identifiers_if_present(parse_candidates, parse_table):
    candidates = parse_candidates("lot,Dose\n007,1\n7,2\n")
    assert candidates.match_rows(parse_table("lot,Dose\n7,1\n7,2\n")).tolist() == [-1, 1]
    assert candidates.match_rows(parse_table("Dose\n1\n")).tolist() == [0]


def test_match_rows_rejects_ambiguous_rows_without_the_identifier(parse_candidates, parse_table):
    with pytest.raises(LabelerError, match=r"Row 2 .* lot"):
        parse_candidates("lot,Dose\na,1\nb,1\nc,2\n").match_rows(parse_table("Dose\n2\n1\n"))


def test_match_rows_tolerates_rounding_unless_ambiguous(parse_candidates, parse_table):
    candidates = parse_candidates("x\n0.12345678901234\n0.50000000000011\n0.50000000000022\n")
    rounded_table = parse_table("x\n0.123456789\n0.1235\n0.5\n0.50000000000022\n")
    assert candidates.match_rows(rounded_table).tolist() == [0, -1, -1, 2]


def test_match_rows_matches_categories_that_parse_as_numbers(parse_candidates, parse_table):
    candidates = parse_candidates("salt,x\n5%,1\nnone,1\nNA,2\nnone,2\n")
    assert candidates.match_rows(parse_table("salt,x\n5%,1\nNA,2\n")).tolist() == [0, 2]


def test_encode_table_reuses_category_codes(breads, parse_table):
    values = breads.encode_table(parse_table("stirred,water,flour\nFALSE,60,oat\n,n/a,teff\n"))
    np.testing.assert_array_equal(values, [[2, 60, 1], [3, NAN, NAN]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "lacks the column day"),
        ("x,day\nlots,2026-01-02\n", "Row 1 has x = 'lots'; write a number"),
        ("x,day\n1,46024\n", "write a date"),
        ("x,day\n1 g,2026-01-02\n", "x in g and the study in mg"),
    ],
)
def test_incompatible_table_is_rejected(parse_candidates, parse_table, text, message):
    candidates = parse_candidates("x,day\n1 mg,2026-01-02\n2 mg,2026-01-03\n")
    for method in (candidates.match_rows, candidates.align_table, candidates.encode_table):
        with pytest.raises(LabelerError, match=message):
            method(parse_table(text))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "expected_indices"),
    [
        ("RYE", [0, 3]),
        ("rye 80", [3]),
        ("water = 70", [0]),
        ('flour="whole wheat"', [1]),
        ("flour=wh stirred=false", [1]),
        ("5", [0]),
        ("row 4", [2]),
        ("good", []),
        ("C=O [", []),
        ("", [0, 1, 2]),
    ],
)
def test_search_rows_matches_words_values_and_row_numbers(breads, text, expected_indices):
    assert breads.search_rows(text, 3).tolist() == expected_indices


def test_column_names_have_no_special_meaning(parse_candidates, parse_table):
    text = "*,a.*$,index,row,key,oven temp\na,1,1,1,1,5\na,1,1,1,1,5\nb,2,1,1,1,6\n"
    candidates = parse_candidates(text, "b[0]:max")
    assert candidates.space.values.shape == (2, 6)
    assert candidates.known_outcomes.shape == (2, 1)
    assert candidates.match_rows(parse_table(text)).tolist() == [0, 0, 1]
    assert candidates.search_rows("Oven temp=6", 5).tolist() == [1]


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(*[st.sampled_from([0.0, -0.0, None])] * 6, st.sampled_from("ab")), min_size=1, max_size=40
    )
)
def test_canonical_row_indices_match_a_linear_search(rows):
    frame = pl.DataFrame(
        rows, schema=[*((name, pl.Float64) for name in "uvwxyz"), ("s", pl.String)], orient="row"
    )
    assert load_candidates(frame).canonical_row_indices.tolist() == [rows.index(row) for row in rows]


def test_type_inference_uses_the_last_row_of_a_large_table():
    row_count = 60_000
    indices = np.arange(row_count)
    frame = pl.DataFrame(
        {
            "n": indices % 59_999,
            "fractional": np.append(indices[:-1] % 7, 0.5),
            "lot": [*map(str, indices[:-1] % 3), "007"],
            "word": ["b", None, "a"] * (row_count // 3),
        }
    )
    space = load_candidates(frame).space
    assert space.symbolic.tolist() == [False, False, True, True]
    np.testing.assert_array_equal(space.values[:, :2], frame.select("n", "fractional"))
    np.testing.assert_array_equal(space.values[-3:, 2:], [[0, 0], [1, NAN], [3, 1]])


@pytest.mark.slow
def test_bundled_examples_are_consistent():
    data_directory = get_resource_directory("data")
    labelled = load_candidates(data_directory / "compressors.csv")
    unlabelled = load_candidates(data_directory / "settings.csv")
    cakes = load_candidates(data_directory / "cakes.csv")
    assert np.array_equal(labelled.space.values, unlabelled.space.values)
    assert not np.isnan(labelled.known_outcomes).any()
    assert np.isnan(unlabelled.known_outcomes).all()
    assert len(cakes) == 300
    assert len(cakes.tabular_columns) == 7
    assert cakes.goals == ()
    inputs = pl.read_csv(data_directory / "settings.csv").row(0, named=True)
    row = json.dumps({column.name: inputs[column.name] for column in unlabelled.tabular_columns})
    output = subprocess.check_output([sys.executable, data_directory / "compress.py"], input=row, text=True)
    assert json.loads(output)["size_kb"] == pytest.approx(labelled.known_outcomes[0, 0], rel=0.3)


@pytest.mark.parametrize(
    ("text", "expected_indices"),
    [
        ("water>65", [0, 3]),
        ("water >= 65 and water < 80", [0, 1]),
        ("water!=70", [1, 3]),
        ("flour != rye and wheat", [1]),
        ("relevant=yes", [1, 2]),
        ("crumb>0,5", [2]),
        ("taste>=ok", [0, 3]),
        ("water>", [0, 1, 2, 3]),
        ("water>__import__('os')", []),
    ],
)
def test_search_rows_evaluates_conditions(breads, text, expected_indices):
    extra_columns = pl.DataFrame(
        {
            "relevant": ["no", "yes", "yes", None],
            "crumb": ["0.1", None, "4", None],
            "taste": ["ok", "bad", None, "good"],
        }
    )
    assert breads.search_rows(text, 9, extra_columns).tolist() == expected_indices


def test_replicates_aggregate_to_the_decimal_mean_and_an_observed_category(parse_candidates):
    candidates = parse_candidates("x,t,c\n1,0.1,cat\n1,0.2,fox\n", "t:min", "c:cat<dog<fox")
    assert candidates.known_outcomes.tolist() == [[0.15, 1]]


def test_match_rows_tolerates_floating_point_error(parse_candidates, parse_table):
    candidates = parse_candidates("x\n0.1\n0.3\n")
    results = parse_table("x,y\n0.30000000000000004,5\n0.3001,6\n")
    assert candidates.match_rows(results).tolist() == [1, -1]


def test_adding_a_fraction_widens_an_integer_column(parse_candidates, parse_table):
    candidates = parse_candidates("x\n1\n2\n")
    with_integer = candidates.with_rows(*candidates.align_table(parse_table("x\n3.0\n")))
    assert with_integer.columns[0].value_type == "whole"
    with_fraction = candidates.with_rows(*candidates.align_table(parse_table("x\n2.5\n")))
    assert with_fraction.columns[0].value_type == "fractional"
