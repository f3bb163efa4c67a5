"""The labelling screen when the connection to PostgreSQL fails during a write."""

import pytest

from labeler import Study


@pytest.mark.slow
@pytest.mark.parametrize("dropped_message", ["commit", "acknowledgement"])
async def test_class_stays_in_field_and_retry_saves_once(proxy, open_screen, dropped_message):
    with Study.create(proxy.study_url, "reactions.csv", goals=["kind:class"]) as study:
        async with open_screen(study) as screen:
            await screen.press(*"oak")
            proxy.message_to_drop = dropped_message
            await screen.press("enter")
            await screen.wait_for_text("✗")
            assert "kind oak" in screen.text
            await screen.press("enter")
            await screen.wait_for_text("✓ Saved")
        assert study.spent == 1
        assert study.get_class_counts() == {"oak": 1}
