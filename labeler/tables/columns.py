"""The types and roles of a table's columns, and the options that control how they are read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from labeler.core.goals import Goal
from labeler.core.stored_fields import Key

type ColumnType = Literal["number", "symbol", "text"]
type ValueType = Literal["", "whole", "fractional", "truth", "text"]
type ColumnRole = Literal["input", "goal", "identifier", "ignored"]
# Not `type` statements, because cyclopts reads the choices at run time.
Separator = Literal["comma", "semicolon", "tab", "bar"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]


@dataclass(frozen=True)
class Column:
    """A column's name, type, role and cell format.

    `decimal_mark`, `thousands_separator` and `date_order` record the notation of the study's first table, and
    resolve ambiguous cells in later tables.
    """

    name: Annotated[str, Key("name")]
    type: Annotated[ColumnType, Key("type")]
    role: Annotated[ColumnRole, Key("role")] = "input"
    unit: Annotated[str, Key("unit")] = ""
    """A symbol that the file has in the cells, such as `%` or `$`."""
    is_date: Annotated[bool, Key("date")] = False
    """Whether the cells are ISO dates or times, whose numeric value is days since 1970."""
    role_reason: Annotated[str, Key("why")] = ""
    """Why the column has its role, if that is not obvious, such as `every value differs`."""
    value_type: Annotated[ValueType, Key("form")] = ""
    """The type in which programs receive the cells. Empty in format 0001, which typed each cell alone."""
    decimal_mark: Annotated[str, Key("decimal")] = ""
    thousands_separator: Annotated[str, Key("thousands")] = ""
    date_order: Annotated[str, Key("dates")] = ""
    literals: Annotated[tuple[tuple[str, str], ...], Key("literals")] = ()
    """`(category key, JSON value)` for each factor level whose type differs from `value_type`."""


def get_key_columns(columns: Iterable[Column]) -> list[Column]:
    """Return the inputs and identifiers among `columns`, which together identify a candidate."""
    return [column for column in columns if column.role in ("input", "identifier")]


@dataclass(frozen=True)
class FileOptions:
    """Options that resolve ambiguities in a file. None means that the reader infers the value.

    Each field is also a keyword and a flag, and its docstring is the flag's help.
    """

    sheet: Annotated[str | None, Key("sheet")] = None
    """The sheet to read, in a workbook with several."""
    decimal: Annotated[DecimalMark | None, Key("decimal")] = None
    """The decimal mark, where a number such as 1,250 leaves it open."""
    dates: Annotated[DateOrder | None, Key("dates")] = None
    """Day or month first, where a date such as 01/02/2026 leaves it open."""
    header_line: Annotated[int | None, Key("header_line")] = None
    """The line that holds the column names."""
    separator: Annotated[Separator | None, Key("separator")] = None
    """What stands between the cells, where a file leaves it open."""
    encoding: Annotated[str | None, Key("encoding")] = None
    """A text file's encoding, such as cp1250, where it is read wrongly."""
    skip_lines: Annotated[tuple[int, ...] | None, Key("skip_lines")] = None
    """Leave this line of the file out."""
    keep_lines: Annotated[tuple[int, ...] | None, Key("keep_lines")] = None
    """Use this line as a row, though it looks like units or a total."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "skip_lines", _normalize_line_numbers(self.skip_lines))
        object.__setattr__(self, "keep_lines", _normalize_line_numbers(self.keep_lines))


def _normalize_line_numbers(line_numbers: int | Iterable[int] | None) -> tuple[int, ...] | None:
    """Return `line_numbers`, which may be a list or one number, as a tuple, or None if there are none."""
    if isinstance(line_numbers, int):
        return (line_numbers,)
    return tuple(line_numbers or ()) or None


@dataclass(frozen=True)
class Roles:
    """The goals, and the column names for each role or type that the user assigned explicitly."""

    goals: tuple[Goal, ...] = ()
    inputs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    symbolic: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
