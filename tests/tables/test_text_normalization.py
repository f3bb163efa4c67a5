"""Removal of markup and Unicode normalization in text columns."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from labeler import Study
from labeler.core.text import vectors
from labeler.core.text.normalization import normalize_text
from labeler.core.text.tokens import tokenize_text
from labeler.tables.free_text import normalize_cells

STORED_STUDY_PATH = Path(__file__).parents[1] / "storage" / "stored" / "0002-finding.db"


def get_tree_text(positive, negative):
    """Return the tree of 24 labelled messages that differ in `positive` against `negative`."""
    messages = [f"we saw {phrase} on day {day}" for day in range(12) for phrase in (positive, negative)]
    table = pl.DataFrame({"message": messages, "kind": ["a", "b"] * 12})
    with Study.create(None, table, goals=["kind:class"], text=["message"]) as study:
        return study.tree().text(100)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("salt &amp; pepper &amp;amp; caf&eacute;&nbsp;&#8212;", "salt pepper café"),
        ('<p class="a" hidden>one<br/>two</p><a href="x?y=1" target=_blank>three</a>', "one two three"),
        ("&lt;em&gt;escaped&lt;/em&gt; <jats:italic>tags</jats:italic>", "escaped tags"),
        ("<style>p {color: red}</style><!-- hidden -->shown", "shown"),
        ("a<b and c>d, p<0.05, List<String>, cats&notes", "a b and c d p 0 05 list string cats notes"),
        ("Aspirin™ fi\u00adbrosis ＡＢＣ KIRIK kırık", "aspirin fibrosis abc kirik kirik"),
    ],
)
def test_tokenize_text_removes_only_markup(text, expected):
    assert tokenize_text(text) == expected.split()


def test_normalize_cells_matches_normalize_text():
    cells = [f"a{chr(code)}b" for code in range(1, 0x2300)]
    assert normalize_cells(pl.Series(cells)).to_list() == [normalize_text(cell) for cell in cells]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spelling", "expected"),
    [("ﬁbrosis", "fibrosis"), ("İzmir", "izmir"), ("CO₂", "co2"), ("Größe", "größe"), ("kırık", "kırık")],
)
def test_tree_splits_on_a_normalized_word(spelling, expected):
    assert f"mentions '{expected}'" in get_tree_text(spelling, "it")


@pytest.mark.parametrize(("positive", "negative"), [("x &amp; y", "x & y"), ("<span>x</span>", "x")])
def test_tree_does_not_split_on_markup(positive, negative):
    assert "mentions" not in get_tree_text(positive, negative)


def test_features_of_an_earlier_version_are_computed_only_once(working_directory, monkeypatch):
    path = shutil.copy(STORED_STUDY_PATH, working_directory)
    with Study.open(path, by="ana") as study:
        study.ask(3)
    monkeypatch.setattr(vectors, "tokenize_text", None)
    with Study.open(path) as study:
        assert study.candidates.space.tfidf_matrix.nnz
