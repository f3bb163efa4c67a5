"""The `labeler_outside` column, which flags inputs that the labelled rows do not cover."""

import polars as pl
import pytest

pytestmark = pytest.mark.file_only

MESSAGES = [
    "my card was lost",
    "card stolen today",
    "send money abroad",
    "money never arrived",
    "qwerty uiop",
]
CLASSES = ["card", "card", "transfer", "transfer", None]


@pytest.fixture
def study(create_study):
    table = pl.DataFrame({"message": MESSAGES, "topic": CLASSES})
    return create_study(table, goals=["topic:class"], text=["message"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("message", "expected"),
    [(None, "message"), ("?!", "message"), ("zzz yyy", "message"), ("qwerty", "message"), ("new card", None)],
)
def test_predict_flags_text_without_labelled_word(study, message, expected):
    table = pl.DataFrame({"message": [message]}, schema={"message": pl.String})
    assert study.predict(table)["labeler_outside"].to_list() == [expected]


@pytest.mark.slow
def test_export_flags_text_without_labelled_word(study):
    assert study.export()["labeler_outside"].to_list() == [None, None, None, None, "message"]


@pytest.mark.slow
def test_blank_text_is_not_flagged_if_labelled_text_is_blank(create_study):
    table = pl.DataFrame({"message": [None, *MESSAGES[1:]], "age": [1, 2, 3, 4, 5], "topic": CLASSES})
    study = create_study(table, goals=["topic:class"], text=["message"])
    predictions = study.predict(pl.DataFrame({"message": [None, "zzz", None], "age": [2, 2, None]}))
    assert predictions["labeler_outside"].to_list() == [None, "message", "age, message"]


@pytest.mark.slow
def test_row_with_only_blank_inputs_is_flagged(create_study):
    study = create_study(pl.DataFrame({"x": [1, 2, 3], "yield": [5, None, 7]}))
    assert study.predict(pl.DataFrame({"x": [2, None]}))["labeler_outside"].to_list() == [None, "x"]
