"""Parsing factor definitions, conditions and factor sheets, and enumerating their combinations."""

import itertools
import re

import numpy as np
import pytest

from labeler.errors import LabelerError
from labeler.search_space.factors import Factors
from labeler.search_space.factors.region import FeasibleRegion
from labeler.search_space.factors.sheets import is_factor_sheet
from labeler.tables.cells import parse_cell
from labeler.tables.loading import read_table


def list_combinations(factors):
    """Return every combination of `factors` as a tuple of Python values."""
    cells = factors.decode_values(factors.grid.list_rows())
    return [tuple(map(parse_cell, factors.columns, row, strict=True)) for row in cells.rows()]


@pytest.mark.parametrize(
    ("definition", "expected_levels"),
    [
        ("90..120:15", [90, 105, 120]),
        ("0.1..0.35:0.1", [0.1, 0.2, 0.3]),
        ("0,5..1,5:0,5", [0.5, 1.0, 1.5]),
        ("-1..1.5:int", [-1, 0, 1]),
        ("1..4:log:int", [1, 2, 3, 4]),
        ('KOAc, "1,4-dioxane", ethyl acetate', ["KOAc", "1,4-dioxane", "ethyl acetate"]),
        ("10,2", [2, 10]),
        ("007,7", ["007", "7"]),
        ("auto,5", ["auto", 5]),
        ([True, False], [True, False]),
        (["1", "2"], ["1", "2"]),
        ([1.0, 2.0], [1.0, 2.0]),
        (["a..b", 'x"y', "p if q", "C=O"], ["a..b", 'x"y', "p if q", "C=O"]),
        (np.arange(2), [0, 1]),
    ],
)
def test_levels_and_their_types_round_trip_through_definition_lines(definition, expected_levels):
    factors = Factors({"a=b, c": definition})
    levels = [row[0] for row in list_combinations(Factors(factors.definition_lines))]
    assert levels == expected_levels
    assert list(map(type, levels)) == list(map(type, expected_levels))


@pytest.mark.parametrize(
    ("definition", "description"),
    [
        ("0..1", "0 to 1, rounded to 0.001"),
        ("90..120", "90 to 120, rounded to 0.1"),
        ("1e-5..1e-1:log", "1e-05 to 0.1, on a log scale"),
    ],
)
def test_continuous_range_is_rounded_to_four_significant_digits(definition, description):
    factors = Factors({"x": definition})
    rows = FeasibleRegion(factors.grid).sample_rows(200, np.random.default_rng(0))
    cells = factors.decode_values(rows)["x"]
    assert factors.factors_by_name["x"].description == description
    assert not factors.is_enumerated
    assert max(len(re.sub(r"e.*|\D", "", cell).strip("0")) for cell in cells) <= 4


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["t=5..5"], {}, "is empty"),
        (["t=9..5"], {}, "reversed; write t=5..9"),
        (["t=0..1:log"], {}, "reaches zero"),
        (["t=0..1:2"], {}, "step of t cannot be 2"),
        (["t=0..1:lg"], {}, "end it in a step"),
        (["t=0.2..0.8:int"], {}, "no whole number"),
        (["t=1..5 C"], {}, "where a number is expected"),
        (["t=1..1e30:1"], {}, "too many digits"),
        (["t=a,,b"], {}, "empty level"),
        (["t=1,1.0"], {}, "twice"),
        (["t=1,2", "T=3,4"], {}, "given twice"),
        (['t="a,b'], {}, "never closed"),
        (["t"], {}, "NAME=VALUES"),
        ([], {}, "1 to 200 factors"),
        (["optimizer=sgd,adam", "m=0..1 if optimiser=sgd"], {}, "did you mean optimizer"),
        (["o=sgd,adam", "m=0..1 if o=sdg"], {}, "o is never 'sdg'; it is sgd or adam"),
        (["a=1,2 if b=1", "b=1,2 if a=1"], {}, "circular dependency"),
        (["t=1,2"], {"forbid": ["t=1", "t=2"]}, "forbid every combination"),
        (["t=0..1", "u=0..1"], {"forbid": "t>=0 and u>=0"}, "forbid every combination"),
        (["t=90..120"], {"forbid": "t>1100"}, "t is never > '1100'"),
        (["b=x,y"], {"forbid": "b>x"}, "no order"),
        (["b=x,y"], {"forbid": "x"}, "is incomplete"),
        ([], {"mix": "a,b=100:7"}, "whole steps"),
        ([], {"mix": "a=100"}, "not a mixture"),
        (["a=60..90", "b=60..90"], {"mix": "a,b=100:5"}, "cannot sum to 100"),
        (["a=1,2"], {"mix": "a,b=100:5"}, "only its bounds"),
        ([], {"mix": ["a,b=1", "b,c=1"]}, "given twice"),
    ],
)
def test_invalid_definition_is_rejected(lines, options, message):
    with pytest.raises(LabelerError, match=message):
        Factors(lines, **options)


@pytest.mark.parametrize(
    ("condition", "expected_count"),
    [
        ("solvent=ethyl acetate", 3),
        ("solvent=1,4-dioxane", 3),
        ('solvent=THF, "1,4-dioxane"', 6),
        ("solvent != thf and oven temp ≥ 105", 4),
        ("oven temp=90,105", 6),
        ("oven_temp=100..130 or solvent=THF", 7),
    ],
)
def test_condition_matches_the_expected_row_count(condition, expected_count):
    factors = Factors({"solvent": ["THF", "1,4-dioxane", "ethyl acetate"], "oven temp": "90..120:15"})
    get_column = factors.grid.create_column_getter(factors.grid.list_rows())
    assert factors.parse_condition(condition).evaluate(get_column).sum() == expected_count


def test_size_and_combinations_match_brute_force():
    factors = Factors(
        ["n=1,2 if m>0", "m=0..2:1 if o=sgd", "o=sgd,adam", "ni=20..60"],
        mix="ni,fe,co=100:20",
        forbid="o=adam and co>40",
    )
    mixtures = [parts for parts in itertools.product(range(0, 101, 20), repeat=3) if sum(parts) == 100]
    expected_rows = {
        (n if o == "sgd" and m else None, m if o == "sgd" else None, o, *mixture)
        for n, m, o, mixture in itertools.product((1, 2), range(3), ("sgd", "adam"), mixtures)
        if 20 <= mixture[0] <= 60 and not (o == "adam" and mixture[2] > 40)
    }
    assert set(list_combinations(factors)) == expected_rows
    assert factors.size == len(expected_rows)
    assert len(list_combinations(factors)) == len(expected_rows)


def test_large_space_is_counted_without_enumeration():
    assert Factors({f"x{index}": "0..9:1" for index in range(30)}).size == 10**30
    constrained_factors = Factors({"a": "0..1", "b": "0..1", "c": "0..1 if a>0.5"}, forbid="a>0.5 and b>0.5")
    assert constrained_factors.size == pytest.approx(501 * 1001 + 500 * 501 * 1001, rel=0.05)
    assert re.fullmatch("about 2[56]0,000,000 combinations", constrained_factors.size_text)


def test_mixture_is_sampled_uniformly():
    factors = Factors(["a=0..50"], mix="a,b,c=100:25")
    rows = FeasibleRegion(factors.grid).sample_rows(6000, np.random.default_rng(0))
    _, counts = np.unique(rows, axis=0, return_counts=True)
    assert len(counts) == factors.size
    assert counts.min() > 0.8 * counts.mean()


def test_samples_satisfy_a_narrow_restriction():
    factors = Factors({"a": "0..1", "b": "0..1", "c": "0..1"})
    region = FeasibleRegion(factors.grid, [factors.parse_condition("a=0.25 and b=0.731")])
    rows = region.sample_rows(50, np.random.default_rng(0))
    assert rows[:, :2].tolist() == [[0.25, 0.731]] * 50


@pytest.mark.parametrize(
    "text",
    [
        "base,temp,pool\nKOAc,90,min\nKOPiv,105,mean\n,120,max\n,,sum\n",
        "Factor;Low;High;Step;Levels\nbase;;;;KOAc, KOPiv\ntemp;90,0;120,0;15;\npool;;;;min,mean,max,sum\n",
    ],
)
def test_factor_sheet_is_read_in_both_layouts(tmp_path, text):
    sheet_path = tmp_path / "factors.csv"
    sheet_path.write_text(text)
    rows = list_combinations(Factors.read(sheet_path))
    assert len(rows) == 24
    assert rows[0] == ("KOAc", 90, "min")
    assert rows[-1] == ("KOPiv", 120, "sum")
    if text.startswith("Factor"):
        assert is_factor_sheet(read_table(sheet_path), [])


def test_version_numbers_require_quotes():
    with pytest.raises(LabelerError, match="look like versions"):
        Factors(["python=3.8,3.9,3.10"])
    assert Factors(['python="3.9","3.10"']).factors_by_name["python"].levels == ("3.9", "3.10")
