"""Row search and conditions with values that contain spaces, operators or non-ASCII characters."""

import polars as pl
import pytest

from labeler import Factors, Study

CATEGORIES = [
    "receiving money",
    "receiving",
    "salt and pepper",
    "this or that",
    "<=50K",
    ">50K",
    "< 30",
    "≤ 5 years",
    "a=b",
    '12" pipe',
    "lost, stolen",
    "Straße",
]


def find_rows(study, text):
    return [result.row for result in study.find(text)]


@pytest.fixture
def study(create_study):
    """Return a study whose row N has the Nth of `CATEGORIES` as its input `kind` and class `category`."""
    table = pl.DataFrame({"kind": CATEGORIES, "category": CATEGORIES, "dose": range(1, len(CATEGORIES) + 1)})
    return create_study(table, None, goals=["category:class"], inputs=["kind"], symbolic=["kind"])


@pytest.mark.parametrize("name", ["kind", "category"])
def test_known_value_matches_without_quotes(study, name):
    rows = [find_rows(study, f"{name}={value}") for value in CATEGORIES]
    assert rows == [[row] for row in range(1, len(CATEGORIES) + 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("category = Receiving Money", [1]),
        ("category=receiving money,salt and pepper", [1, 3]),
        ("category=receiving, this or that", [2, 4]),
        ("category=salt and pepper or kind=this or that", [3, 4]),
        ("category!=receiving money and dose<3", [2]),
        ('category="≤ 5 years"', [8]),
        ('category="receiving" money', []),
        ("category=receiving money receiving", [1]),
        ("dose=1, 2", [1, 2]),
        ("dose=1,99", [1]),
        ("category=STRASSE", [12]),
    ],
)
def test_known_values_combine_with_the_rest_of_the_grammar(study, text, expected):
    assert find_rows(study, text) == expected


def test_class_without_rows_does_not_match_as_a_prefix(create_study):
    study = create_study(goals=["g:class=card,card lost"])
    study.tell(1, {"g": "card lost"})
    assert find_rows(study, "g=card") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "terms", [["category=receiving money"], ["category=receiving money", "dose>0"], ["dose<3", "money"]]
)
def test_find_command_accepts_multiple_terms(run_labeler, working_directory, terms):
    (working_directory / "t.csv").write_text(
        "dose,topic,category\n1,money,receiving money\n5,card,other\n7,card,\n"
    )
    run_labeler("init", "t.csv", "--goal", "category:class")
    assert [result["row"] for result in run_labeler("find", "t.labels.db", *terms, "--json").json] == [1]


@pytest.mark.parametrize("level", ["salt and pepper", "this or that", "< 30"])
def test_forbid_rule_accepts_a_known_level_without_quotes(level):
    assert Factors({"kind": [level, "plain"], "dose": [1, 2]}, forbid=[f"kind={level} and dose=2"]).size == 3


def test_comma_and_space_separate_numbers_in_a_condition():
    assert Factors({"dose": [1, 1.2, 2]}, forbid=["dose=1, 2"]).size == 1


@pytest.mark.parametrize(
    ("cell", "word"),
    [
        ("cystic ﬁbrosis", "fibrosis"),
        ("cystic fibrosis", "ﬁbrosis"),
        ("from İzmir", "izmir"),
        ("from Izmir", "İZMİR"),
        ("CO₂ level", "co2"),
        ("CO<sub>2</sub> level", "CO₂"),
        ("R&amp;D budget", "r&d"),
        ("one<br>two", "<br>"),
    ],
)
def test_search_words_are_normalized(cell, word):
    table = pl.DataFrame({"message": ["another line", cell]})
    with Study.create(None, table, goals=["g:class"], text=["message"]) as study:
        assert find_rows(study, word) == [2]
