"""The options of a study, which the commands take as flags and `Study` takes as keywords.

A field of `Plan` declares an option: its keyword and flag, stored key, default, help, parser, valid values,
and whether it can change later. `ROLE_OPTIONS` declares the options that name columns, and `FileOptions`
those for reading a file. Parsing, help, resume validation and change summaries derive from these. The
`TypedDict`s here and the flag classes in `labeler.cli.options` only give each option a static type.

`labeler --help` imports this module, so it must not import NumPy or polars.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypedDict, get_args

from labeler.core.goals import Goal
from labeler.core.stored_fields import Key
from labeler.core.strategies import BUILT_IN_STRATEGIES, resolve_strategy
from labeler.errors import LabelerError
from labeler.tables.columns import (
    ColumnRole,
    ColumnType,
    DateOrder,
    DecimalMark,
    FileOptions,
    Roles,
    Separator,
)
from labeler.utils.formatting import format_list

if TYPE_CHECKING:
    from labeler.core.strategies.strategy import Strategy

type PathName = str | os.PathLike[str]
type GoalSpecs = Mapping[str, str] | Iterable[str | Goal]
type Names = str | Iterable[str]
StartMethod = Literal["poles", "kmeans", "cure"]

MAX_INSTRUCTIONS_BYTES = 100_000
# The first bytes of a ZIP archive (such as a .docx file) and of a PDF file.
BINARY_SIGNATURES = (b"PK\x03", b"%PDF")
STRATEGY_CHOICES_HELP = f"{', '.join(BUILT_IN_STRATEGIES)} or an installed one"


@dataclass(frozen=True, kw_only=True)
class PlanOption:
    """How a field of `Plan` is described, parsed and validated."""

    help: str
    """The flag's help on a command that creates a study. `{default}` stands for the field's default."""
    change_help: str | None = None
    """The flag's help on `labeler set`. None if the option is fixed at creation."""
    parse: Callable[[Any], object] = lambda value: value
    """Converts the user's value to the stored one."""
    parse_on_resume: bool = True
    """Whether a value that is given again on resuming is parsed before it is compared with the stored one."""
    minimum: int | None = None
    """If set, the value must be an integer of at least this."""
    choices: tuple[str, ...] = ()
    """If not empty, the value must be one of these, or None."""
    is_free_text: bool = False
    """Whether the value can be long, so that a change summary does not quote it."""

    @property
    def is_changeable(self) -> bool:
        return self.change_help is not None

    def validate_value(self, name: str, value: Any) -> object:
        """Return `value` as it is stored, or raise `LabelerError` if the option `name` does not allow it."""
        if self.choices and value is not None and value not in self.choices:
            raise LabelerError(f"There is no {name} {value!r}; choose {format_list(self.choices, 'or')}.")
        if self.minimum is None:
            return value
        if not hasattr(value, "__index__") or value < self.minimum:
            raise LabelerError(
                f"The {name} cannot be {value!r}; give a whole number of at least {self.minimum}."
            )
        # NumPy integers are accepted, but are not JSON serializable.
        return int(value)


def _define_field[Value](default: Value, option: PlanOption) -> Value:
    """Return a dataclass field that has the value `default` and carries `option` as metadata."""
    option = replace(option, help=option.help.format(default=default))
    return field(default=default, metadata={"option": option})


def _parse_overlap(value: object) -> float:
    """Return `value`, such as `0.2` or `"20%"`, as a fraction from 0 to 1."""
    from labeler.parsing.number_parsing import parse_number

    number = parse_number(str(value).strip())
    if number and number.unit in ("", "%"):
        fraction = float(number.to_plain_notation()) / (100 if number.unit else 1)
        if 0 <= fraction <= 1:
            return fraction
    raise LabelerError(f"The overlap cannot be {value}; give a fraction from 0 to 1, such as 20% or 0.2.")


def _read_instructions(source: object) -> str:
    """Return the text of the file `source`, or `source` itself if it is a string that names no file."""
    if isinstance(source, str) and not os.path.isfile(source):
        return source.strip()
    from labeler.tables.readers.csv import convert_to_utf8

    try:
        with Path(str(source)).open("rb") as file:
            data = file.read(MAX_INSTRUCTIONS_BYTES + 1)
    except OSError as error:
        raise LabelerError(
            f"The instructions {source} cannot be read ({error.strerror}); name a text file."
        ) from None
    if len(data) > MAX_INSTRUCTIONS_BYTES or data.startswith(BINARY_SIGNATURES):
        raise LabelerError(f"The instructions must be plain text of at most 100 kB; save {source} as such.")
    return convert_to_utf8(data, None)[0].decode().strip()


@dataclass(frozen=True)
class Plan:
    """How a study spends its labels. A field's name is both its keyword and its flag."""

    budget: Annotated[int, Key("budget")] = _define_field(
        50,
        PlanOption(
            help="How many labels you can afford. The default is {default}.",
            change_help="The new number of labels, in all.",
            minimum=1,
        ),
    )
    strategy: Annotated[str, Key("strategy")] = _define_field(
        "guided",
        PlanOption(
            help=f"How rows are picked: {STRATEGY_CHOICES_HELP}. The default is {{default}}.",
            change_help=f"How rows are picked from now on: {STRATEGY_CHOICES_HELP}.",
            parse=lambda strategy: resolve_strategy(strategy).name,
            # Only the name is stored, and the strategy may not be installed on this machine.
            parse_on_resume=False,
        ),
    )
    seed: Annotated[int, Key("seed")] = _define_field(
        1, PlanOption(help="Fixes every random choice. The default is {default}.", minimum=0)
    )
    compare: Annotated[bool, Key("compare")] = _define_field(
        False, PlanOption(help="Judge which of two rows is better, in place of giving values.")
    )
    practice: Annotated[bool, Key("practice")] = _define_field(
        False, PlanOption(help="Hide the outcomes of a wholly labelled table, and pay for them one by one.")
    )
    start: Annotated[str | None, Key("start")] = _define_field(
        None,
        PlanOption(
            help="Spend the first labels on the typical rows of the groups that this method finds.",
            choices=get_args(StartMethod),
        ),
    )
    search: Annotated[str, Key("search")] = _define_field(
        "",
        PlanOption(
            help="When finding, start with the rows that match these words.",
            change_help="When finding, words to look for.",
            is_free_text=True,
        ),
    )
    overlap: Annotated[float, Key("overlap")] = _define_field(
        0.0,
        PlanOption(
            help="The share of the rows that also go to a second author, such as 20%.",
            change_help="The share that gets a second opinion.",
            parse=_parse_overlap,
        ),
    )
    instructions: Annotated[str, Key("instructions")] = _define_field(
        "",
        PlanOption(
            help="A text file of guidelines, kept one key away from every question.",
            change_help="A text file of guidelines.",
            parse=_read_instructions,
            is_free_text=True,
        ),
    )

    def __post_init__(self) -> None:
        for name, option in PLAN_OPTIONS.items():
            object.__setattr__(self, name, option.validate_value(name, getattr(self, name)))
        if self.compare and self.practice:
            raise LabelerError("A comparing study has no outcomes to hide; drop one of the two options.")
        if self.compare and self.overlap:
            raise LabelerError(
                "Second opinions are for labels, not comparisons; drop one of the two options."
            )

    @classmethod
    def from_options(cls, options: Mapping[str, object]) -> Self:
        """Return the default plan with `options` applied, as `with_options` applies them."""
        return cls().with_options(options)

    def with_options(self, options: Mapping[str, object]) -> Self:
        """Return a copy with the user's `options` parsed and applied. None and other keys are ignored."""
        changes: dict[str, Any] = {
            name: PLAN_OPTIONS[name].parse(value) for name, value in select_plan_options(options).items()
        }
        return replace(self, **changes)

    def matches_option(self, name: str, value: object) -> bool:
        """Return whether the user's `value` for the option `name` means what this plan stores."""
        option = PLAN_OPTIONS[name]
        stored_value = getattr(self, name)
        if value == stored_value:
            return True
        return option.parse_on_resume and bool(option.parse(value) == stored_value)

    def describe_changes(self, previous: Plan) -> list[str]:
        """Return a phrase for each option that differs from `previous`, with free-text options last."""
        value_changes = []
        text_changes = []
        for name, option in PLAN_OPTIONS.items():
            old_value = getattr(previous, name)
            new_value = getattr(self, name)
            if old_value == new_value:
                continue
            if option.is_free_text:
                text_changes.append(f"the {name}")
            else:
                value_changes.append(f"{name} {old_value} → {new_value}")
        return value_changes + text_changes


PLAN_OPTIONS: Mapping[str, PlanOption] = {
    plan_field.name: plan_field.metadata["option"] for plan_field in fields(Plan)
}


def select_plan_options(options: Mapping[str, object]) -> dict[str, object]:
    """Return the items of `options` that name a field of `Plan` and are not None."""
    return {name: options[name] for name in PLAN_OPTIONS if options.get(name) is not None}


@dataclass(frozen=True, kw_only=True)
class RoleOption:
    """An option that gives the columns it names a role or a type."""

    flag: str
    """The flag's name, without dashes."""
    assigns: ColumnRole | ColumnType
    help: str


# By keyword, which is also the name of the field of `Roles`.
ROLE_OPTIONS: Mapping[str, RoleOption] = {
    "inputs": RoleOption(
        flag="input", assigns="input", help="Use this column as an input, whatever it looks like."
    ),
    "ignore": RoleOption(flag="ignore", assigns="ignored", help="Leave this column out."),
    "identifiers": RoleOption(
        flag="identifier", assigns="identifier", help="Show this column, but never pick or explain by it."
    ),
    "symbolic": RoleOption(
        flag="symbolic", assigns="symbol", help="This column's numbers are names, not amounts."
    ),
    "text": RoleOption(
        flag="text",
        assigns="text",
        help="Use the words of this column as an input. A column of sentences needs no telling.",
    ),
}


def iter_role_assignments(roles: Roles) -> Iterator[tuple[RoleOption, str]]:
    """Yield each option of `ROLE_OPTIONS` with each column name that `roles` lists under it."""
    for keyword, option in ROLE_OPTIONS.items():
        for column_name in getattr(roles, keyword):
            yield option, column_name


class FileKeywords(TypedDict, total=False):
    """The keywords for reading a file: the fields of `FileOptions`."""

    sheet: str | None
    decimal: DecimalMark | None
    dates: DateOrder | None
    header_line: int | None
    separator: Separator | None
    encoding: str | None
    skip_lines: Iterable[int]
    keep_lines: Iterable[int]


class StudyKeywords(FileKeywords, total=False):
    """The keywords of `Study.create`: `FileKeywords`, `PLAN_OPTIONS`, `ROLE_OPTIONS` and `by`."""

    budget: int
    strategy: str | Strategy
    seed: int
    compare: bool
    practice: bool
    start: str | None
    search: str
    overlap: float | str
    instructions: PathName
    inputs: Iterable[str]
    ignore: Iterable[str]
    symbolic: Iterable[str]
    identifiers: Iterable[str]
    text: Iterable[str]
    by: str | None


def parse_file_options(keywords: Mapping[str, Any]) -> FileOptions:
    """Return the file options in `keywords`. Raise `LabelerError` for a key that `StudyKeywords` lacks."""
    valid_names = StudyKeywords.__optional_keys__
    if unknown_names := keywords.keys() - valid_names:
        choices = format_list(sorted(valid_names), "or", max_items=20)
        raise LabelerError(f"There is no option {min(unknown_names)!r}; choose from {choices}.")
    return FileOptions(**{option.name: keywords.get(option.name) for option in fields(FileOptions)})


def parse_roles(goals: GoalSpecs | None, keywords: Mapping[str, Any]) -> Roles:
    """Return the parsed `goals` and the role options in `keywords`. Other keys are ignored."""
    # This imports NumPy.
    from labeler.goal_text import parse_goals

    parsed_goals = parse_goals(goals or ())
    column_names = {keyword: to_name_tuple(keywords.get(keyword, ())) for keyword in ROLE_OPTIONS}
    return Roles(goals=parsed_goals, **column_names)


def to_name_tuple(names: Names) -> tuple[str, ...]:
    """Return `names` as a tuple. A string is one name."""
    return (names,) if isinstance(names, str) else tuple(names)
