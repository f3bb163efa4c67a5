"""Fixtures that parse tables and candidates from text."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from labeler.goal_text import parse_goals
from labeler.search_space.candidates import Candidates, build_candidates
from labeler.tables.columns import FileOptions, Roles
from labeler.tables.loading import read_table
from labeler.tables.table import Table
from labeler.utils.option_names import use_command_line_names


@pytest.fixture
def parse_table(tmp_path: Path) -> Callable[..., Table]:
    """Return a function that writes `content` to `file_name` and returns the `Table` read from that file."""

    def parse(content: str | bytes, file_name: str = "table.csv", **file_options) -> Table:
        path = tmp_path / file_name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, FileOptions(**file_options))

    return parse


@pytest.fixture
def parse_candidates(parse_table: Callable[..., Table]) -> Callable[..., Candidates]:
    """Return a function that returns the `Candidates` of CSV text, given goals and other column roles."""

    def parse(content: str | bytes, *goals: str, **roles) -> Candidates:
        return build_candidates(parse_table(content), Roles(parse_goals(goals), **roles))

    return parse


@pytest.fixture(autouse=True)
def use_command_line_option_names() -> Iterator[None]:
    """Make error messages name options as command-line flags."""
    with use_command_line_names():
        yield
