"""The HTML report: its sections for each aim, and the escaping of user text."""

import re
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from labeler import Study
from tests.support.papers import make_papers
from tests.support.reactions import compute_outcomes, label_rows, make_reactions

pytestmark = pytest.mark.slow


class ParsedPage(HTMLParser):
    """The tag names, attribute names and visible text of an HTML document."""

    def __init__(self, html):
        super().__init__()
        self.html = html
        self.tags = set()
        self.attributes = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        if self.lasttag != "style":
            self.text += data


def render_page(study):
    study.report("report.html", overwrite=True)
    return ParsedPage(Path("report.html").read_text(encoding="utf-8"))


def test_report_has_all_sections_and_escapes_user_text(create_study):
    table = make_reactions().with_columns(pl.format("<script>{}</script>", "solvent").alias("<b>kind</b>"))
    goal_name = '"><img src=x onerror=y>'
    study = create_study(table, goals={goal_name: "max", "cost": "min"}, budget=20, by="<i>ana</i>")
    study.optimize(lambda inputs: list(compute_outcomes(inputs).values()))
    study.note(study.best().row, "<a href=x>see</a>")
    study.cluster(k=2)
    study.name_group(1, "<u>one</u>")
    page = render_page(study)
    assert not page.tags & {"script", "b", "i", "u", "a", "img", "link"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert {"svg", "polyline", "circle"} <= page.tags
    for heading in ("Goals", "next best rows", "A trade-off", "Effects", "Plots", "History"):
        assert heading in page.text
    assert study.tree().rule.sentence in page.text
    for user_text in (goal_name, "<b>kind</b>", "<i>ana</i>", "<u>one</u>"):
        assert user_text in page.text


@pytest.mark.parametrize(("compare", "label_count"), [(False, 0), (False, 1), (True, 0), (True, 12)])
def test_report_names_winner_or_absence_of_labels(create_study, compare, label_count):
    study = create_study(compare=compare)
    label_rows(study, label_count)
    expected = "is the winner" if label_count else "No row has a label yet"
    assert expected in render_page(study).text


def test_report_starts_with_winner_and_lists_each_row_once(create_study):
    study = create_study(goals={"yield": "max:noisy", "cost": "min:at-most=9"}, budget=20)
    label_rows(study)
    page = render_page(study)
    winner_row = study.best().row
    summary = page.text[: page.text.index("The next best rows")]
    assert f"Row {winner_row} is the winner" in summary
    for expected in ("estimated yield ~", "The best rows have", "★ unbeaten"):
        assert expected in summary

    ranking_html = page.html[: page.html.index("<h2>Effects")]
    listed_rows = [str(winner_row), *re.findall(r'<tr>\s+<td class="number">(\d+)', ranking_html)]
    assert len(set(listed_rows)) == len(listed_rows)
    assert len(listed_rows) > 10
    assert '<line class="limit"' in page.html
    assert f'">{winner_row}</text>' in page.html


@pytest.mark.parametrize("label_count", [0, 1, 30])
@pytest.mark.parametrize("sense", ["class", "learn", "find"])
def test_learn_and_find_reports_have_headline_without_winner(create_study, sense, label_count):
    table, is_relevant = make_papers(120, 30, abstract_length=60)
    table = table.with_columns(pl.format("<i>{}</i>", "title").alias("title"))
    study = create_study(table, goals={"fit": sense}, budget=30)
    negative, positive = (0.0, 1.0) if sense == "learn" else ("no", "yes")
    for _ in range(label_count):
        row = study.ask()[0].row
        study.tell(row, {"fit": positive if is_relevant[row - 1] else negative})
    page = render_page(study)
    assert "i" not in page.tags
    for word in ("winner", "best", "score"):
        assert word not in page.text
    headline = "with fit = yes" if sense == "find" else " labelled"
    assert (headline if label_count else "No row has a label yet") in page.text
    if label_count == 30:
        assert {"svg", "article", "details"} <= page.tags
        assert f"Row {study.review(1)[0].result.row} fit ~" in " ".join(page.text.split())
        assert "mentions '" in page.text


def test_report_lists_disputed_rows(create_study):
    study = create_study(goals={"kind": "class"}, overlap=1.0, by="ana")
    for row, answer in enumerate(["oak", "ash", "oak", "ash", "oak", "ash"], 1):
        study.tell(row, {"kind": answer})
    with Study.open(study.path, by="bo") as second_study:
        for row, answer in enumerate(["oak", "oak", "oak", "ash", "oak", "ash"], 1):
            second_study.tell(row, {"kind": answer})
    text = render_page(study).text
    for expected in ("Agreement", "ana: kind = ash; bo: kind = oak", "until it is settled"):
        assert expected in text
