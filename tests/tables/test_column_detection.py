"""Detection of factor sheets, ambiguous columns, short texts, paths and version numbers."""

import itertools
import shlex

import polars as pl
import pytest

from labeler import LabelerError, Study

SHORT_TEXTS = [
    " ".join(words) for words in itertools.product(["too", "very"], ["dear", "slow", "big", "loud"])
]
UNRESOLVED_TABLE = """day,mass,dose,size
01/02/2026,"1,250",1,4
03/04/2026,"2,500",about 2,5
05/06/2026,"3,750",3,6
05/06/2026,"3,750",1,7 or so
"""


@pytest.fixture
def run_init(run_labeler, working_directory):
    """Return a function that runs `labeler init` on a CSV file that contains `text`."""

    def run(text, *options):
        (working_directory / "t.csv").write_text(text, "utf-8")
        return run_labeler("init", "t.csv", *options)

    return run


def get_first_column(parse_candidates, cells, goal, name="reason"):
    """Return the `Column` inferred from `cells`, in a table that also has a numeric input."""
    text = pl.DataFrame({name: cells, "age": range(len(cells))}).write_csv()
    return parse_candidates(text, goal).columns[0]


def test_trailing_blank_abstracts_do_not_imply_a_factor_sheet(run_init):
    lines = [
        f"On the sleep of rat {index},{f'We let rat {index} sleep.' if index < 80 else ''}\n"
        for index in range(100)
    ]
    assert "100 candidates" in run_init("title,abstract\n" + "".join(lines), "--goal", "relevant:find").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "x,z,w\n1,5,7\n2,6,8\n3,7,\n4,8,\n",
        "x,w\n1,7\n2,8\n3,9\n4,10\n5,11\n6,\n",
        "x,note\n1,cloudy\n2,\n3,\n",
        "name,dose\na,1\nb,2\nc,\n",
        "a,b,c,d,e\n1,1,1,1,1\n2,2,2,2,2\n3,3,3,3,3\n4,4,4,4,4\n5,5,5,,\n",
        "name,low,high\n" + "".join(f"n{index},{index},{index + 5}\n" for index in range(60)),
    ],
)
def test_table_with_trailing_blank_cells_is_accepted(run_init, text):
    assert run_init(text, "--goal", "y:max").exit_code == 0


@pytest.mark.parametrize(
    "text",
    [
        "base,temp,time\nKOAc,90,1\nKOPiv,105,2\n,120,4\n",
        "ligand,base\nA,x\nB,y\nC,z\nD,\n",
        "ligand,base,temp\nL1,x,90\nL2,y,120\nL3,z,\n" + "".join(f"L{index},,\n" for index in range(4, 25)),
        "name,low,high\ntemp,90,120\n",
    ],
)
def test_factor_sheet_is_rejected_as_a_table(run_init, text):
    assert "sheet of factors" in run_init(text, "--goal", "y:max").stderr


@pytest.mark.slow
def test_error_lists_options_for_all_ambiguous_columns(run_init):
    options = run_init(UNRESOLVED_TABLE, "--goal", "y:max").stderr.rpartition("add: ")[2].strip()
    assert options == "--dates dmy --decimal point --symbolic dose --symbolic size"
    assert run_init(UNRESOLVED_TABLE, "--goal", "y:max", *shlex.split(options)).exit_code == 0


def test_error_includes_ambiguous_goal_column(run_init):
    assert "4 columns each need an option" in run_init(UNRESOLVED_TABLE, "--goal", "mass:max").stderr


def test_predict_error_lists_options_for_all_ambiguous_columns(run_init, run_labeler, working_directory):
    run_init("day,mass,y\n2026-01-31,5,1\n2026-02-28,7,\n", "--goal", "y:max")
    (working_directory / "new.csv").write_text('day,mass\n01/02/2026,"1,250"\n')
    result = run_labeler("predict", "t.labels.db", "new.csv", "--out", "p.csv")
    assert "--dates dmy --decimal point" in result.stderr


@pytest.mark.parametrize("goal", ["g:class", "g:find", "g:learn"])
@pytest.mark.parametrize(
    "cells", [SHORT_TEXTS, SHORT_TEXTS * 10, [*SHORT_TEXTS, "price", "speed", "noise", "size"]]
)
def test_short_phrases_are_text_for_class_find_and_learn_goals(parse_candidates, cells, goal):
    column = get_first_column(parse_candidates, cells, goal)
    assert column.type == "text"
    assert column.role == "input"


@pytest.mark.parametrize(
    ("cells", "goal"),
    [
        (SHORT_TEXTS * 10, "g:max"),
        (["ethyl acetate", "acetic acid", "water"] * 10, "g:class"),
        (["strongly agree", "agree", "disagree", "strongly disagree"] * 10, "g:class"),
        (["Maria Garcia", "Jan van der Berg", "Li Wei"], "g:class"),
        (["王小明", "张三", "李四"], "g:class"),
        ([f"sample {index}" for index in range(40)], "g:class"),
    ],
)
def test_levels_and_names_are_categorical(parse_candidates, cells, goal):
    assert get_first_column(parse_candidates, cells, goal).type == "symbol"


def test_repeated_phrases_are_text_if_they_are_the_only_input(parse_candidates):
    text = "id,reason\n" + "".join(f"{index},{SHORT_TEXTS[index % 3].title()}\n" for index in range(30))
    assert [column.name for column in parse_candidates(text, "g:class").text_columns] == ["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "pattern",
    [
        "img_{}.png",
        "scans/{}.nii.gz",
        "call {} with the new customer.wav",
        r"C:\scans\{}",
        "data/train/{}",
        "s3://bucket/{}",
        "https://example.org/{}",
    ],
)
def test_class_goal_rejects_paths_as_the_only_input(run_init, pattern):
    text = "id,file\n" + "".join(f"{index},{pattern.format(index)}\n" for index in range(40))
    assert "file holds file names or links" in run_init(text, "--goal", "g:class").stderr


def test_paths_with_some_duplicates_are_an_identifier(parse_candidates):
    cells = [f"img_{index % 30}.png" for index in range(40)]
    assert get_first_column(parse_candidates, cells, "g:class").role == "identifier"


def test_few_repeated_file_names_are_an_input(parse_candidates):
    assert get_first_column(parse_candidates, ["small.pt", "large.pt"] * 9, "g:max").role == "input"


@pytest.mark.parametrize(
    "options", [{"compare": True}, {"goals": ["g:max"]}, {"goals": ["g:class"], "inputs": ["file"]}]
)
def test_paths_are_accepted_for_comparison_optimization_or_as_explicit_input(options):
    with Study.create(None, pl.DataFrame({"file": ["a.png", "b.png", "c.png"]}), **options) as study:
        assert study.ask()[0].inputs["file"].endswith(".png")


@pytest.mark.parametrize(
    ("name", "cells"),
    [("x", "3.1 3.10 3.2"), ("x", "3.8 3.9 3.10 3.11"), ("python", "3.10 3.11"), ("lib_version", "0.40 0.4")],
)
def test_version_numbers_are_preserved_as_categories(parse_candidates, name, cells):
    assert parse_candidates("\n".join([name, *cells.split()])).get_categories(0) == tuple(cells.split())


@pytest.mark.parametrize(
    ("name", "cells"),
    [("x", "0.1 0.10 0.2"), ("x", "1.10 1.20 1.25"), ("x", "2.9 2.10 2.75"), ("conversion", "0.50 0.75")],
)
def test_decimals_that_are_not_versions_are_numeric(parse_candidates, name, cells):
    assert parse_candidates("\n".join([name, *cells.split()])).columns[0].type == "number"


def test_goal_column_is_not_parsed_as_version_numbers(parse_candidates):
    assert parse_candidates("x,y\n1,3.9\n2,3.10\n", "y:max").known_outcomes.tolist() == [[3.9], [3.1]]


def test_create_raises_a_single_error_for_all_ambiguous_columns(working_directory):
    (working_directory / "t.csv").write_text(UNRESOLVED_TABLE)
    with pytest.raises(LabelerError, match="4 columns each need an option"):
        Study.create(None, "t.csv", goals=["y:max"])
