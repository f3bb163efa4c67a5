"""The `labeler demo` command and its menu."""

import pytest

from labeler.tui.menu import MenuApp

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("aim", "expected_text"), [("learn", "Labelled: "), ("find", "with relevant = yes")])
def test_demo_runs_unattended_and_resumes_saved_study(run_labeler, aim, expected_text):
    for arguments in ([aim, "--budget", 12], []):
        command_result = run_labeler("demo", *arguments, "--study", "saved.labels.db")
        assert command_result.exit_code == 0, command_result
        assert expected_text in command_result.stdout, command_result
        assert "12 of 12" in command_result.stdout, command_result


async def test_menu_returns_key_of_selected_item():
    menu = MenuApp("Which example?", {"b": "best", "f": "find"})
    async with menu.run_test() as pilot:
        await pilot.press("down", "enter")
    assert menu.return_value == "f"
