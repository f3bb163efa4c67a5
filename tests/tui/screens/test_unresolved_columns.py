"""Resolving ambiguous columns on the setup screen."""

import pytest

from labeler import Study
from labeler.cli.options import DEFAULT_FILE_FLAGS, DEFAULT_STUDY_FLAGS, RoleFlags
from labeler.cli.study_loading import create_table_study_builder
from labeler.utils.formatting import discard_progress

pytestmark = pytest.mark.slow

AMBIGUOUS_CSV = """day,mass,dose,price
01/02/2026,"1,250",1,5
03/04/2026,"2,500",about 2,6
05/06/2026,,3,7
05/07/2026,,1,8
"""


@pytest.fixture
def load_builder(working_directory):
    path = working_directory / "t.csv"
    path.write_text(AMBIGUOUS_CSV)
    roles = RoleFlags(goal=["mass:max"])
    return lambda: create_table_study_builder(
        path, DEFAULT_STUDY_FLAGS, roles, DEFAULT_FILE_FLAGS, None, discard_progress
    )


async def test_setup_screen_resolves_each_column(open_screen, load_builder):
    async with open_screen(load_builder, wait_until_loaded=False) as screen:
        for name, key in [("mass", "2"), ("day", "2"), ("dose", "1")]:
            await screen.wait_for_text(f"How should {name} be read?")
            await screen.press(key)
        await screen.wait_for_text("Enter starts.")
        await screen.press("enter")
        await screen.wait_for_text("Row ")
    with Study.open("t.labels.db") as study:
        assert study.result(2).inputs == {"day": "2026-03-04", "dose": "about 2", "price": 6}
        assert study.result(2).outcomes == {"mass": 2.5}


async def test_unresolved_column_prevents_study_creation(open_screen, load_builder, working_directory):
    async with open_screen(load_builder, wait_until_loaded=False) as screen:
        await screen.wait_for_text("How should mass be read?")
        await screen.press("escape")
        await screen.wait_for_text("needs a choice")
        await screen.press("x", "enter")
        await screen.wait_for_text("How should mass be read?")
        draft = screen.app.screen_stack[-2].builder.draft
        assert [column.name for column in draft.unresolved_columns] == ["mass", "dose"]
    assert not (working_directory / "t.labels.db").exists()
