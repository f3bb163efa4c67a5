"""Ambiguous factor definitions are rejected with a suggestion in the correct syntax."""

import re
from dataclasses import replace

import pytest

from labeler import Factors, LabelerError, Study
from labeler.tui.forms.factor_lines import FactorLine, list_factor_lines, parse_factor_lines

AMBIGUOUS_RANGES = [
    *("90 to 120", "90-120", "90–120", "90 - 120", "90...120", "90…120", "90:120", "90~120", "[90, 120]"),
    *("(90,120)", "from 90 to 120", "between 90 and 120", "90C-120C", "90 °C to 120 °C", "range(90,120)"),
]
AMBIGUOUS_LISTS = ["90;105;120", "90 105 120", "90|105|120", "90/105/120", "[90,105,120]", "90,105,120 °C"]


@pytest.mark.parametrize(
    ("definition", "suggestion"),
    [
        *((definition, "90..120") for definition in AMBIGUOUS_RANGES),
        *((definition, "90,105,120") for definition in AMBIGUOUS_LISTS),
        ("90 °C, 105 °C", "90,105"),
        ("90 to 120, step 5", "90..120:5"),
        ("90:5:120", "90..120:5"),
        ("-10--5", "-10..-5"),
        ("1e-5-1e-1:log", "1e-5..1e-1:log"),
        ("0...1", "0..1"),
        ("0,5-1,5", "0.5..1.5"),
        ("90..120,5", "90..120.5"),
        ("1,5; 2,0; 2,5", "1.5,2.0,2.5"),
        ("1,5 2,0 2,5", "1.5,2.0,2.5"),
        ("1,5, 2,0, 2,5", "1.5,2.0,2.5"),
        ("500,1,000", "500,1000"),
        ("KOAc;KOPiv", "KOAc,KOPiv"),
        ("KOAc or KOPiv", "KOAc,KOPiv"),
        ("['a', 'b']", "a,b"),
        ("THF,1,4-dioxane", 'THF,"1,4-dioxane"'),
    ],
)
def test_ambiguous_definition_is_rejected_with_a_suggestion(definition, suggestion):
    with pytest.raises(LabelerError, match=re.escape(f"as temp={suggestion}") + "[,.] "):
        Factors([f"temp={definition}"])


@pytest.mark.parametrize(
    "definition",
    ["18-25,26-35", "1:1,2:1", "0,5", "1, 2", "ethyl acetate,THF", "Pd(OAc)2,Pd/C", "512,1k", "1s,5s", ";,|"],
)
def test_unambiguous_list_is_accepted(definition):
    assert Factors([f"x={definition}"]).size == 2


def test_quoted_range_is_a_single_level():
    assert Factors(['age="18-25"']).factors_by_name["age"].description == "18-25"


@pytest.mark.slow
def test_init_and_set_reject_ambiguous_definitions(run_labeler):
    init_arguments = ["init", "--study", "s.db", "--goal", "y:max", "--factor"]
    assert "temp=90..120" in run_labeler(*init_arguments, "temp=90 to 120").stderr
    assert run_labeler(*init_arguments, "temp=90..120").exit_code == 0
    assert "temp=90..150" in run_labeler("set", "s.db", "--factor", "temp=90-150").stderr


def test_set_narrows_a_factor_to_a_level_with_a_space(create_study):
    study = create_study(Factors(["solvent=THF,ethyl acetate"]))
    study.set(factors=["solvent=ethyl acetate"])
    assert [question.inputs for question in study.ask(2)] == [{"solvent": "ethyl acetate"}]


def test_sheet_cells_are_levels_but_a_single_ambiguous_range_is_rejected(tmp_path):
    sheet_path = tmp_path / "factors.csv"
    sheet_path.write_text("solvent,temp\nethyl acetate,90\n,120\n")
    assert Factors.read(sheet_path).size == 2
    sheet_path.write_text("solvent,temp\nTHF,90-120\nDMF,\n")
    with pytest.raises(LabelerError, match=r"temp=90\.\.120"):
        Factors.read(sheet_path)


def test_stored_ambiguous_definition_is_still_accepted(working_directory):
    stored_factors = Factors.from_texts((("temp=90 to 120", "ph=1,5; 2,0"), (), ()))
    Study.create("s.db", stored_factors, goals=["y:max"]).close()
    with Study.open("s.db") as study:
        study.set(factors=["stir=1,2"])
        assert study.factors.size == 6
        assert study.ask()[0].inputs["temp"] == "90 to 120"


def test_stored_levels_keep_their_types_when_another_factor_changes(create_study, monkeypatch):
    """Earlier releases stored no `literals`, and gave programs the text "None"."""
    factors = Factors(["additive=None,LiCl"])
    with monkeypatch.context() as patch:
        patch.setattr(Factors, "columns", (replace(factors.columns[0], literals=()),))
        study = create_study(factors)
    study.set(factors=["stir=1"])
    assert {question.inputs["additive"] for question in study.ask(2)} == {"None", "LiCl"}


def test_parse_factor_lines_validates_only_new_lines():
    stored_factors = Factors.from_texts((("temp=90 to 120",), (), ()))
    assert (
        parse_factor_lines(
            [*list_factor_lines(stored_factors), FactorLine("factor", "a=1,2")], stored_factors
        ).size
        == 2
    )
    with pytest.raises(LabelerError, match=r"a=1\.\.2"):
        parse_factor_lines(
            [*list_factor_lines(stored_factors), FactorLine("factor", "a=1-2")], stored_factors
        )


@pytest.mark.parametrize(
    "options",
    [
        ["--factor", "a=-1e308..1e308"],
        ["--factor", "a=-1e308,1e308"],
        ["--factor", "a=0..1e200:1e199"],
        ["--factor", "a=1e-300..1:log"],
        ["--mix", "a,b=1e308:1e307"],
    ],
)
def test_extreme_magnitude_is_rejected(run_labeler, options):
    assert "use another unit" in run_labeler("init", "--study", "s.db", "--goal", "y:max", *options).stderr


@pytest.mark.slow
@pytest.mark.parametrize("definition", ["-1e100..1e100", "1e-100..1e100:log", "-1e100,0,1e100"])
def test_largest_magnitude_is_searched_without_overflow(create_study, definition):
    study = create_study(Factors({"a": definition, "b": "0..1"}), budget=8)
    study.optimize(lambda row: row["b"])
    study.tree()
    assert study.spent == 8
