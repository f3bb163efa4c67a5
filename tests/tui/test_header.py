"""The stopping test's p-value in the header."""

import polars as pl
import pytest


@pytest.mark.slow
async def test_header_shows_p_value(create_study, open_screen):
    study = create_study(pl.DataFrame({"x": range(41)}), goals=["relevant:find"])
    study.tell(1, {"relevant": "yes"})
    for question in study.ask(10):
        study.tell(question.row, {"relevant": "no"})
    async with open_screen(study) as screen:
        await screen.wait_for_text("left, p = 0.75")
