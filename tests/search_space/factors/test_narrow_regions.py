"""Rules and restrictions that leave a very small fraction of the combinations feasible."""

import itertools

import numpy as np
import pytest

from labeler import Factors, LabelerError, Study
from labeler.search_space.factors.region import FeasibleRegion

MIXTURE = "a,b,c,d,e,f=100:1"


def create_in_memory_study(factors, budget=50):
    return Study.create(None, factors, goals=["y:max"], budget=budget, seed=0)


def create_ranges(factor_count):
    return {f"x{index}": "0..1" for index in range(factor_count)}


@pytest.mark.slow
def test_narrowly_constrained_mixture_is_enumerated(run_labeler):
    result = run_labeler("init", "--study", "s.db", "--goal", "y:max", "--mix", MIXTURE, "--forbid", "a<90")
    assert "3,003 combinations" in result.stdout
    questions = run_labeler("ask", "s.db", "-n", 5, "--json").json
    assert [question["inputs"]["a"] >= 90 for question in questions] == [True] * 5


def test_restriction_to_a_simplex_face_lists_all_its_rows():
    factors = Factors(mix=MIXTURE)
    region = FeasibleRegion(factors.grid, [factors.parse_condition("c=0 and d=0 and e=0")])
    rows = region.sample_or_list_rows(2000, np.random.default_rng(0))
    assert len(np.unique(rows, axis=0)) == 5151
    assert region.contains_rows(rows).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("factors", "where"),
    [
        (Factors(mix=MIXTURE), "c=0 and d=0 and e=0"),
        (Factors(mix=MIXTURE), "a>=97 or b>=97"),
        (Factors(create_ranges(4)), "x0=0.25 and x1=0.5 or x0=0.75 and x2=0.125"),
        (Factors(["a=0..1", "b=0..1 if a=0.5", "c=0..1 if b=0.25"]), "c>0.9"),
    ],
)
def test_narrow_where_fills_each_batch(factors, where):
    with create_in_memory_study(factors) as study:
        for _ in range(2):
            questions = study.ask(5, where=where)
            values = np.array([list(question.inputs.values()) for question in questions], dtype=float)
            get_column = factors.grid.create_column_getter(values)
            assert factors.parse_condition(where).evaluate(get_column).tolist() == [True] * 5
            for question in questions:
                study.tell(question.row, {"y": question.row})


def test_small_region_is_listed_completely():
    factors = Factors(create_ranges(2))
    region = FeasibleRegion(factors.grid, [factors.parse_condition("x0=0.5 and x1<0.9")])
    assert len(np.unique(region.sample_or_list_rows(1024, np.random.default_rng(0)), axis=0)) == 900


def test_same_holds_several_mixture_components_constant():
    with create_in_memory_study(Factors(mix=MIXTURE)) as study:
        plate = study.ask(6, same=["a", "b", "c"])
    assert len(plate) == 6
    assert len({tuple(question.inputs[name] for name in "abc") for question in plate}) == 1


def test_ask_returns_all_rows_left_by_a_permanent_skip():
    with create_in_memory_study(Factors(mix=MIXTURE)) as study:
        study.skip(never=True, where="a<99")
        assert len(study.ask(10)) == 6


def test_rules_on_many_ranges_are_counted_exactly():
    factors = Factors(create_ranges(8), forbid=" or ".join(f"x{index}>0.002" for index in range(8)))
    assert factors.size == 3**8
    with create_in_memory_study(factors) as study:
        assert len(study.ask(4)) == 4


@pytest.mark.slow
def test_long_chain_of_tight_rules_is_sampled():
    rules = [f"x{index}>0.001 and x{index + 1}>0.001" for index in range(19)]
    factors = Factors(create_ranges(20), forbid=rules)
    rows = FeasibleRegion(factors.grid).sample_rows(50, np.random.default_rng(0))
    assert len(rows) == 50
    assert factors.grid.contains_rows(rows).all()


def test_empty_region_is_rejected():
    with pytest.raises(LabelerError, match="forbid every combination;"):
        Factors(mix=MIXTURE, forbid=["a<60", "b<60"])


@pytest.mark.parametrize(
    "rules",
    [
        *itertools.combinations(
            [
                "o=adam and co>40",
                "m!=1 and fe=0,40",
                "n=2 or ni<40",
                "rate=2..4 and o!=sgd",
                "m>0 and rate>1",
            ],
            3,
        )
    ],
)
def test_box_cover_matches_enumeration(rules):
    lines = ["n=1,2 if m>0", "m=0..2:1 if o=sgd", "o=sgd,adam,lion", "ni=20..60", "rate=1..5:log:int"]
    grid = Factors(lines, mix="ni,fe,co=100:20", forbid=rules).grid
    cover = grid.find_component_cover(grid.blocks, grid.constraints)
    expected = np.nan_to_num(grid.list_rows()[:, cover.column_indices], nan=-1).tolist()
    assert sorted(np.nan_to_num(cover.list_rows(), nan=-1).tolist()) == sorted(expected)
    assert cover.size == len(expected)
    for row in np.nan_to_num(cover.sample_rows(50, np.random.default_rng(0)), nan=-1).tolist():
        assert row in expected
