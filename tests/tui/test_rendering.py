"""Rendering of numbers and cell text in tables, cards and plots."""

import re

import polars as pl
import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["a" * length for length in range(8, 13)])
async def test_number_at_table_edge_is_complete_or_has_ellipsis(create_study, open_screen, name):
    columns = {name: ["p", "q"]} | {f"x{index}": [0.153, 0.057] for index in range(14)}
    study = create_study(pl.DataFrame(columns))
    study.tell(1, {"yield": 1})
    async with open_screen(study) as screen:
        await screen.press("f5")
        await screen.wait_for_text("The winner is first")
        for _ in range(3):
            [line] = [line for line in screen.text.split("\n") if "0.153" in line]
            assert all(word in ("1", "p", "0.153") or "…" in word for word in line.split())
            await screen.press("right")


async def test_card_preserves_line_breaks_and_indentation(create_study, open_screen):
    poems = [f"so much\n    depends  upon\x1b\n{last_line}" for last_line in ("a", "b")]
    async with open_screen(create_study(pl.DataFrame({"poem": poems}))) as screen:
        assert re.search(r"│ so much .*\n│     depends  upon ", screen.text)


async def test_plot_axes_show_categories_and_unabbreviated_numbers(create_study, open_screen):
    study = create_study(goals=["taste:bad<[b]ok<good", "y:max"])
    for row, (taste, y) in enumerate(
        [("bad", 1234567890.1), ("good", 1234567890.9), ("[b]ok", 1234570000)], 1
    ):
        study.tell(row, {"taste": taste, "y": y})
    async with open_screen(study, (80, 40)) as screen:
        await screen.press("f6")
        await screen.wait_for_text("1234570000")
        assert re.search(r"bad +\[b\]ok +good", screen.text)
