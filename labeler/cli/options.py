"""The arguments and flags that several commands share. `labeler.options` declares what the flags mean."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, Token

from labeler.errors import LabelerError
from labeler.options import (
    PLAN_OPTIONS,
    ROLE_OPTIONS,
    Plan,
    StartMethod,
    parse_file_options,
    parse_roles,
    select_plan_options,
)
from labeler.storage.location import StudyLocation, parse_location
from labeler.tables.columns import FileOptions, Roles


def parse_row_number(target_type: object, tokens: Sequence[Token]) -> int:
    """Convert the first of `tokens` to a row number, as a cyclopts converter."""
    text = tokens[0].value
    if not text.removeprefix("-").isdecimal():
        raise LabelerError(f"'{text}' is not a row's number; look the number up with `labeler find`.")
    return int(text)


def _parse_location_token(target_type: object, tokens: Sequence[Token]) -> StudyLocation:
    return parse_location(tokens[0].value)


def _build_plan_flag(keyword: str) -> Parameter:
    return Parameter(help=PLAN_OPTIONS[keyword].help)


def _build_change_flag(keyword: str) -> Parameter:
    return Parameter(help=PLAN_OPTIONS[keyword].change_help)


def _build_role_flag(keyword: str) -> Parameter:
    return Parameter(help=ROLE_OPTIONS[keyword].help)


_LOCATION_PARAMETER = Parameter(
    converter=_parse_location_token, accepts_keys=False, n_tokens=1, metavar="STUDY"
)
LocationArgument = Annotated[StudyLocation, _LOCATION_PARAMETER]
OptionalLocationArgument = Annotated[StudyLocation | None, _LOCATION_PARAMETER]
StudyArgument = Annotated[
    LocationArgument, Parameter(help="The study's file or address, or the table that it lies beside.")
]
RowArgument = Annotated[int, Parameter(help="The row's number.", converter=parse_row_number)]
AuthorOption = Annotated[str | None, Parameter(help="Who is answering. The default is your login name.")]
ReaderOption = Annotated[str | None, Parameter(help="Who is reading, where second opinions hide labels.")]
NoteOption = Annotated[str, Parameter(help="A remark to keep with it.")]
JsonOption = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
ForceOption = Annotated[bool, Parameter(help="Replace the output file if it exists.")]
EntryOption = Annotated[
    int | None, Parameter(help="Which entry of `labeler history`, if not the row's latest.")
]


@Parameter(name="*", group=Group("Reading the file", sort_key=3))
@dataclass(frozen=True)
class FileFlags(FileOptions):
    """`FileOptions` as flags. A repeatable flag has a singular name."""

    skip_lines: Annotated[tuple[int, ...], Parameter(name="--skip-line")] = ()
    keep_lines: Annotated[tuple[int, ...], Parameter(name="--keep-line")] = ()

    def __post_init__(self) -> None:
        """Keep the tuples as they are. `to_file_options` normalizes them."""

    def to_file_options(self) -> FileOptions:
        return parse_file_options(asdict(self))


@Parameter(name="*", group=Group("Columns", sort_key=2))
@dataclass(frozen=True)
class RoleFlags:
    """`--goal`, and the flags of `ROLE_OPTIONS`."""

    goal: tuple[str, ...] = ()
    """What you answer: yield:max, cost:min:noisy, pH:6.5..7.5, stars:rating, 'taste:bad<ok<good',
    species:class, effort:learn or relevant:find."""
    input: Annotated[tuple[str, ...], _build_role_flag("inputs")] = ()
    ignore: Annotated[tuple[str, ...], _build_role_flag("ignore")] = ()
    symbolic: Annotated[tuple[str, ...], _build_role_flag("symbolic")] = ()
    identifier: Annotated[tuple[str, ...], _build_role_flag("identifiers")] = ()
    text: Annotated[tuple[str, ...], _build_role_flag("text")] = ()

    def to_roles(self) -> Roles:
        keywords = {keyword: getattr(self, option.flag) for keyword, option in ROLE_OPTIONS.items()}
        return parse_roles(self.goal, keywords)


@Parameter(name="*", group=Group("The study", sort_key=1))
@dataclass(frozen=True)
class StudyFlags:
    """`--study`, and the flags of `PLAN_OPTIONS`.

    None means that the flag was omitted, so that resuming validates only the explicit ones.
    """

    study: OptionalLocationArgument = None
    """A file, or a postgresql:// address. The default is the table's name with .labels.db, beside it."""
    budget: Annotated[int | None, _build_plan_flag("budget")] = None
    strategy: Annotated[str | None, _build_plan_flag("strategy")] = None
    seed: Annotated[int | None, _build_plan_flag("seed")] = None
    compare: Annotated[bool | None, _build_plan_flag("compare")] = None
    practice: Annotated[bool | None, _build_plan_flag("practice")] = None
    start: Annotated[StartMethod | None, _build_plan_flag("start")] = None
    search: Annotated[str | None, _build_plan_flag("search")] = None
    overlap: Annotated[str | None, _build_plan_flag("overlap")] = None
    instructions: Annotated[Path | None, _build_plan_flag("instructions")] = None

    def to_plan_options(self) -> dict[str, object]:
        """Return the unparsed values of the plan flags that were passed, by keyword."""
        return select_plan_options(vars(self))

    def to_plan(self) -> Plan:
        return Plan.from_options(self.to_plan_options())


@Parameter(name="*")
@dataclass(frozen=True)
class ChangeFlags:
    """The flags of `labeler set` for the goals, the classes and the changeable `PLAN_OPTIONS`."""

    budget: Annotated[int | None, _build_change_flag("budget")] = None
    strategy: Annotated[str | None, _build_change_flag("strategy")] = None
    goal: Annotated[tuple[str, ...], Parameter(help="Every goal from now on.")] = ()
    classes: Annotated[tuple[str, ...], Parameter(name="--class", help="Add this class.")] = ()
    rename: Annotated[tuple[str, ...], Parameter(help="OLD=NEW renames a class, or merges it.")] = ()
    search: Annotated[str | None, _build_change_flag("search")] = None
    overlap: Annotated[str | None, _build_change_flag("overlap")] = None
    instructions: Annotated[Path | None, _build_change_flag("instructions")] = None

    def to_plan_options(self) -> dict[str, object]:
        """Return the unparsed values of the plan flags that were passed, by keyword."""
        return select_plan_options(vars(self))


@Parameter(name="*", group=Group("Factors, in place of a table", sort_key=2))
@dataclass(frozen=True)
class FactorFlags:
    """The flags that define factors. An instance is true if any of them was passed."""

    factor: tuple[str, ...] = ()
    """Levels or a range: base=KOAc,KOPiv, temp=90..120:5, ratio=0..1, layers=1..8:int, lr=1e-5..1e-1:log,
    or 'momentum=0..1 if optimizer=sgd'."""
    mix: tuple[str, ...] = ()
    """Factors with a fixed sum, and its step: ni,fe,co=100:5."""
    forbid: tuple[str, ...] = ()
    """Combinations never to ask: 'solvent=BuCN and temp>110'."""
    factors: Path | None = None
    """A sheet with a column of levels for each factor, or with name, low, high and step."""

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def collect_factor_lines(self, file_flags: FileFlags) -> list[str]:
        """Return the factor definitions in the `--factors` sheet, followed by those of `--factor`."""
        from labeler.search_space.factors.sheets import read_factor_lines

        sheet_lines = read_factor_lines(self.factors, file_flags.to_file_options()) if self.factors else ()
        return [*sheet_lines, *self.factor]


DEFAULT_CHANGE_FLAGS = ChangeFlags()
DEFAULT_FACTOR_FLAGS = FactorFlags()
DEFAULT_FILE_FLAGS = FileFlags()
DEFAULT_ROLE_FLAGS = RoleFlags()
DEFAULT_STUDY_FLAGS = StudyFlags()
