"""Columns that cannot be read until the user chooses an option."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from labeler.errors import LabelerError
from labeler.utils.option_names import format_option, select_by_interface


@dataclass(frozen=True)
class Resolution:
    """An option that makes a column readable."""

    flag: Literal["decimal", "dates", "symbolic", "ignore"]
    value: str
    description: str


@dataclass(frozen=True)
class UnresolvedColumn:
    """A column that cannot be read, with the error message and the options that resolve it."""

    name: str
    message: str
    resolutions: tuple[Resolution, ...]


class UnresolvedColumnsError(LabelerError):
    """An error that lists all unresolved columns, so that one more run can give all the options."""

    def __init__(self, columns: Sequence[UnresolvedColumn]) -> None:
        super().__init__(_format_message(columns))
        self.columns = tuple(columns)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.columns,)


@contextmanager
def collect_unresolved_columns(columns: list[UnresolvedColumn]) -> Iterator[None]:
    """Append the columns of an `UnresolvedColumnsError` to `columns`, and suppress the error."""
    try:
        yield
    except UnresolvedColumnsError as error:
        columns.extend(error.columns)


def format_list_option(flag: str, names: list[str]) -> str:
    """Return `flag` repeated for each of `names`, or in Python one keyword argument with their list."""
    return select_by_interface(
        " ".join(format_option(flag, name) for name in names), f"{format_option(flag)}{names!r}"
    )


def _format_message(columns: Sequence[UnresolvedColumn]) -> str:
    """Return the messages of `columns` and, if there are several, the first resolution of each."""
    if len(columns) == 1:
        return columns[0].message
    return "\n".join(
        [
            f"{len(columns)} columns each need an option:",
            *(f"  {column.message}" for column in columns),
            f"If the first option is right for each, add: {_format_first_resolutions(columns)}",
        ]
    )


def _format_first_resolutions(columns: Sequence[UnresolvedColumn]) -> str:
    """Return the first resolution of each of `columns` as options, without duplicates."""
    resolutions = [column.resolutions[0] for column in columns]
    symbolic_names = [resolution.value for resolution in resolutions if resolution.flag == "symbolic"]
    file_options = [
        format_option(resolution.flag, resolution.value)
        for resolution in resolutions
        if resolution.flag != "symbolic"
    ]
    options = list(dict.fromkeys(file_options))
    if symbolic_names:
        options.append(format_list_option("symbolic", symbolic_names))
    return select_by_interface(" ", ", ").join(options)
