"""Parsing, formatting and describing goals, and parsing their outcomes."""

import numpy as np
import pytest

from labeler.core.goals import Goal
from labeler.errors import LabelerError
from labeler.goal_text import describe_goal, format_goal, parse_goal, parse_goals
from labeler.parsing.outcomes import RATING_CATEGORIES, format_outcome, parse_outcome

YIELD_GOAL = Goal("yield")
TASTE_GOAL = Goal("taste", words=("bad", "ok", "good"))


@pytest.mark.parametrize(
    ("text", "goal", "description"),
    [
        ("yield:max", YIELD_GOAL, "higher is better"),
        (" run time : Minimise ", Goal("run time", "min"), "lower is better"),
        ("a:b ratio:min", Goal("a:b ratio", "min"), "lower is better"),
        ("Lbs-", Goal("Lbs-", "min"), "lower is better"),
        ("pH:7", Goal("pH", "target", (7, 7)), "closer to 7 is better"),
        ("pH:target=-2,5", Goal("pH", "target", (-2.5, -2.5)), "closer to -2.5 is better"),
        ("pH:6.5..7.5", Goal("pH", "target", (6.5, 7.5)), "best between 6.5 and 7.5"),
        ("stars:rating", Goal("stars", words=RATING_CATEGORIES), "a rating from 1 (worst) to 5 (best)"),
        ("taste:bad < ok < good", TASTE_GOAL, "from worst to best: bad, ok, good"),
        ("yield:max:weight=2", Goal("yield", weight=2), "higher is better; weight 2"),
        ("yield:max:>=80", Goal("yield", at_least=80), "higher is better; must be at least 80"),
        ("cost:at-most=5", Goal("cost", "limit", at_most=5), "must be at most 5"),
        (
            "t:a<b<c:at-least=b",
            Goal("t", words=("a", "b", "c"), at_least=2),
            "from worst to best: a, b, c; must be at least b",
        ),
    ],
)
def test_goal_is_parsed_formatted_and_described(text, goal, description):
    assert parse_goal(text) == goal
    assert parse_goal(format_goal(goal)) == goal
    assert describe_goal(goal) == description


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("yield", "has no aim; write yield:max"),
        ("yield:high", "'high' is not an aim"),
        (":max", "needs a column's name"),
        ("yield:max:weight=0", "above 0"),
        ("yield:max:weight=1:weight=2", "twice"),
        ("yield:max:>80", "write >= or <="),
        ("yield:max:>=5:<=4", "both limits"),
        ("pH:8..6", "is reversed"),
        ("taste:bad<Bad", "must all differ"),
        ("cost:limit", "has no limit"),
    ],
)
def test_parse_goal_rejects_invalid_text(text, message):
    with pytest.raises(LabelerError, match=message):
        parse_goal(text)


def test_parse_goals_accepts_a_dict_string_or_list_and_rejects_duplicates():
    assert parse_goals({"yield": "max"}) == (YIELD_GOAL,)
    assert parse_goals("yield:max") == (YIELD_GOAL,)
    assert parse_goals([YIELD_GOAL]) == (YIELD_GOAL,)
    with pytest.raises(LabelerError, match="given twice"):
        parse_goals(["yield:max", "yield:min"])


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [
        ("0", 0),
        ("-2.5", -2.5),
        ("2,5", 2.5),
        (" −1e3 ", -1000),
        ("85 %", 85),
        ("0,125", 0.125),
        ("1,250.5", 1250.5),
        ("１２", 12),
        (np.float32(0.5), 0.5),
        (np.int64(3), 3),
    ],
)
def test_parse_outcome_accepts_numbers_in_several_formats(raw_value, expected):
    assert parse_outcome(YIELD_GOAL, raw_value) == expected


@pytest.mark.parametrize(
    "raw_value",
    ["nan", "inf", "1e999", "", "12 g", "1_000", "10²", "1,2,3", float("nan"), 10**400, True, None, [1]],
    ids=lambda raw_value: repr(raw_value)[:12],
)
def test_parse_outcome_rejects_values_that_are_not_finite_numbers(raw_value):
    with pytest.raises(LabelerError, match="yield"):
        parse_outcome(YIELD_GOAL, raw_value)


def test_parse_outcome_error_suggests_valid_input():
    with pytest.raises(LabelerError, match=r"type 1250 or 1\.250"):
        parse_outcome(YIELD_GOAL, "1,250")
    with pytest.raises(LabelerError, match="count it as, such as 1"):
        parse_outcome(YIELD_GOAL, "<1")
    with pytest.raises(LabelerError, match="type bad, ok or good"):
        parse_outcome(TASTE_GOAL, "fine")


def test_ordinal_categories_are_numbered_from_one():
    assert parse_outcome(TASTE_GOAL, " GOOD ") == 3
    assert parse_outcome(Goal("stars", words=RATING_CATEGORIES), 4.0) == 4
    assert [format_outcome(TASTE_GOAL, value) for value in (1, 2.5)] == ["bad", "2.5"]
