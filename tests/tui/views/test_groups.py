"""The groups view."""

import pytest


@pytest.mark.slow
async def test_groups_view_shows_class_counts(create_study, open_screen):
    study = create_study(goals=["kind:class"])
    study.tell(1, {"kind": "oak"})
    async with open_screen(study, (130, 40)) as screen:
        await screen.press("f7")
        await screen.wait_for_text("oak 1")
        assert "score" not in screen.text
