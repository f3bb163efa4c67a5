"""Display of long text columns, and opening the links in a row."""

import sys
import webbrowser

import polars as pl
import pytest

from labeler import LabelerError
from labeler.tui.links import find_links, open_link
from tests.support.papers import make_papers

LONG_TEXT = "First line on sleep.\n  Second line, asleep.\n" + "a word of the text, " * 4997


def make_abstract_table(**extra_columns):
    return pl.DataFrame(
        {"abstract": [f"{LONG_TEXT}The end of {index}." for index in range(8)], **extra_columns}
    )


@pytest.fixture
def opened_urls(monkeypatch):
    """Replace `webbrowser.open` with a stub, and return the list of the URLs passed to it."""
    urls = []

    def record_url(url):
        urls.append(url)
        return True

    monkeypatch.setenv("DISPLAY", "none")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("BROWSER", raising=False)
    monkeypatch.setattr(webbrowser, "open", record_url)
    return urls


@pytest.mark.slow
async def test_text_uses_full_width_and_keys_answer_while_scrolled(create_study, open_screen):
    study = create_study(make_abstract_table(), goals=["relevant:find"], search="Sleep", text=["abstract"])
    async with open_screen(study) as screen:
        assert "│   Second line, asleep." in screen.text
        assert max(len(line.strip("│ ")) for line in screen.text.split("\n") if "word" in line) > 70
        strips = screen.app.screen._compositor.render_strips()
        assert [
            segment.text
            for strip in strips
            for segment in strip
            if segment.style and segment.style.reverse and segment.text.strip()
        ] == ["sleep"]
        await screen.press("pagedown", "down")
        assert "First line" not in screen.text
        assert "more lines" in screen.text
        await screen.press("y")
        await screen.wait_for_text("1 found")
        await screen.wait_for_text("First line")
        await screen.press("n", "f8")
        await screen.press("w")
        await screen.submit_text("second")
    assert study.get_class_counts() == {"yes": 1, "no": 1}
    assert study.settings.plan.search == "second"


@pytest.mark.slow
async def test_link_opens_only_on_key_press(create_study, open_screen, opened_urls):
    table = make_abstract_table(url=[f"https://example.org/{index}" for index in range(8)])
    study = create_study(table, goals=["relevant:find"], text=["abstract"])
    async with open_screen(study) as screen:
        await screen.press("n")
        assert opened_urls == []
        await screen.press("ctrl+l")
        await screen.wait_for_text("Opened")
    assert opened_urls == [study.ask()[0].inputs["url"]]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="xdg-open is the launcher on Linux")
@pytest.mark.parametrize(
    ("launcher", "exit_code", "expected"),
    [("xdg-open", 0, "Opened"), ("xdg-open", 3, "failed to start"), ("my-browser", 1, "failed to start")],
)
async def test_launcher_exit_code_is_reported_and_output_is_discarded(
    create_study, open_screen, working_directory, monkeypatch, capfd, launcher, exit_code, expected
):
    script = working_directory / launcher
    script.write_text(f"#!/bin/sh\necho no method available >&2\nexit {exit_code}\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(working_directory))
    monkeypatch.setenv("DISPLAY", "none")
    monkeypatch.setenv("BROWSER", "my-browser")
    table = make_abstract_table(url=[f"https://example.org/{index}" for index in range(8)])
    async with open_screen(create_study(table, goals=["relevant:find"], text=["abstract"])) as screen:
        await screen.press("ctrl+l")
        await screen.wait_for_text(expected)
    assert "no method available" not in capfd.readouterr().err


@pytest.mark.slow
def test_only_web_urls_dois_and_existing_images_are_opened(create_study, working_directory, opened_urls):
    (working_directory / "a leaf.png").touch()
    (working_directory / "notes.sh").touch()
    allowed_links = ["doi:10.1000/a<b>", "a leaf.png", 'https://example.org/"a"']
    rejected_links = [
        "notes.sh",
        "javascript:x.png",
        "file:///a.pdf",
        r"\\share\a.png",
        "//share/a.png",
        "ftp://a.org/b",
    ]
    study = create_study(
        pl.DataFrame({"link": allowed_links + rejected_links, "x": range(9)}), inputs=["link", "x"]
    )
    links = [link for row in range(1, 10) for link in find_links(study.build_question_for_row(row))]
    assert links == allowed_links
    for link in links:
        open_link(link, working_directory)
    assert opened_urls == [
        "https://doi.org/10.1000/a%3Cb%3E",
        (working_directory / "a leaf.png").as_uri(),
        "https://example.org/%22a%22",
    ]
    with pytest.raises(LabelerError, match="no image or PDF"):
        open_link("missing.png", working_directory)


@pytest.mark.slow
@pytest.mark.parametrize(("aim", "expected_text"), [("find", "with relevant = yes"), ("class", "Labelled: ")])
async def test_all_views_open_on_text_study_and_result_is_shown(
    create_study, open_screen, aim, expected_text
):
    table, is_relevant = make_papers(60, 20)
    study = create_study(table, goals=[f"relevant:{aim}"], budget=13)
    for row in range(1, 13):
        study.tell(row, {"relevant": "yes" if is_relevant[row - 1] else "no"})
    async with open_screen(study) as screen:
        for key, text in [
            ("f3", "all labelled"),
            ("f5", "~"),
            ("f6", "→"),
            ("f7", "Map"),
            ("f9", "labelled"),
        ]:
            await screen.press(key)
            await screen.wait_for_text(text)
            assert "Best" not in screen.text
        await screen.press("escape")
        await screen.press("n" if aim == "find" else "1")
        await screen.wait_for_text(expected_text)


async def test_invalid_browser_variable_is_reported(create_study, open_screen, monkeypatch):
    monkeypatch.setenv("DISPLAY", "none")
    monkeypatch.setenv("BROWSER", "my-browser '%s")
    table = make_abstract_table(url=[f"https://example.org/{index}" for index in range(8)])
    async with open_screen(create_study(table, goals=["relevant:find"], text=["abstract"])) as screen:
        await screen.press("ctrl+l")
        await screen.wait_for_text("BROWSER is not a valid command")
        assert screen.app.is_running
