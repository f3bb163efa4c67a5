"""The lines of the factors screen: their forms, their parsing and their descriptions."""

from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text

from labeler.parsing.conditions import split_outside_quotes
from labeler.search_space.factors import Factors
from labeler.search_space.factors.factors import parse_definitions, validate_new_lines
from labeler.search_space.factors.grammar import FactorDefinition
from labeler.tui.widgets.basic import MAX_CELL_WIDTH, render_cell
from labeler.utils.formatting import format_list
from labeler.utils.text_layout import wrap_text


class FactorLine(NamedTuple):
    """The definition of one factor, mixture or forbidden combination."""

    kind: str
    """A key of `FACTOR_LINE_FORMS`."""
    text: str
    """The definition, in the syntax of --factor, --mix or --forbid."""


class FactorLineForm(NamedTuple):
    """The form for one kind of line, with the conversions between its values and the line's text."""

    title: str
    prompts: tuple[str, ...]
    format_line: Callable[[list[str]], str]
    split_line: Callable[[str], list[str]]


def _format_factor_line(form_values: list[str]) -> str:
    """Return the --factor text for the name, the levels and the optional condition in `form_values`."""
    name, levels, condition = form_values
    if condition:
        levels += f" if {condition}"
    return FactorDefinition.from_values(name, levels).line


def _format_mixture_line(form_values: list[str]) -> str:
    """Return the --mix text for the component names, the total and the optional step in `form_values`."""
    component_names, *amounts = form_values
    return f"{component_names}={':'.join(filter(None, amounts))}"


def _split_mixture_line(text: str) -> list[str]:
    """Return the component names, the total and the step of the --mix `text`. The step may be empty."""
    component_names, amounts = split_outside_quotes(text, "=")
    total, _, step = amounts.partition(":")
    return [component_names, total, step]


# The kinds are in the order of `Factors.texts`.
FACTOR_LINE_FORMS = {
    "factor": FactorLineForm(
        title="A factor",
        prompts=(
            "Its name, such as base or temp",
            "Its levels, such as KOAc, KOPiv; a range with a step, 90..120:5; or a smooth one, 0..1 or "
            "0.001..1:log",
            "If it exists only sometimes, when? Such as base=KOAc. Else leave it empty.",
        ),
        format_line=_format_factor_line,
        split_line=lambda text: list(FactorDefinition.from_line(text)),
    ),
    "mixture": FactorLineForm(
        title="A mixture",
        prompts=(
            "Its parts, such as ni, fe, co",
            "Their sum, such as 100",
            "The step, such as 5. Empty for a smooth one.",
        ),
        format_line=_format_mixture_line,
        split_line=_split_mixture_line,
    ),
    "never": FactorLineForm(
        title="Forbidden combinations",
        prompts=("What must never be asked? Such as base=KOAc and temp>110",),
        format_line=lambda form_values: form_values[0],
        split_line=lambda text: [text],
    ),
}


def list_factor_lines(factors: Factors | None) -> list[FactorLine]:
    """Return the lines that define `factors`, grouped by kind."""
    if not factors:
        return []
    texts_by_kind = zip(FACTOR_LINE_FORMS, factors.texts, strict=True)
    return [FactorLine(kind, text) for kind, texts in texts_by_kind for text in texts]


def parse_factor_lines(lines: list[FactorLine], previous_factors: Factors | None) -> Factors | None:
    """Return the factors that `lines` define, or None if there are no lines.

    Only the lines that are not in `previous_factors` are validated as new input.
    """
    if not lines:
        return None
    factor_texts, mixture_texts, forbid_texts = (
        tuple(line.text.strip() for line in lines if line.kind == kind) for kind in FACTOR_LINE_FORMS
    )
    validate_new_lines(parse_definitions(factor_texts), mixture_texts, previous_factors)
    return Factors.from_texts((factor_texts, mixture_texts, forbid_texts))


def render_factor_rows(factors: Factors, width: int) -> list[list[Text]]:
    """Return the kind, name and description cells for each line of `factors`, for a table of `width`."""
    rows = [
        (line.kind, *_get_line_name_and_description(factors, line)) for line in list_factor_lines(factors)
    ]
    name_width = min(max(len(name) for _, name, _ in rows), MAX_CELL_WIDTH)
    # The heading "name" takes 4 cells, and the kind column and the padding take 14.
    description_width = width - max(name_width, 4) - 14
    return [
        [
            Text(kind, "dim"),
            render_cell(name, "bold"),
            Text("\n".join(wrap_text(description, description_width))),
        ]
        for kind, name, description in rows
    ]


def _get_line_name_and_description(factors: Factors, line: FactorLine) -> tuple[str, str]:
    """Return the name and the description of `line` as it was parsed. Only a factor has a name."""
    if line.kind == "factor":
        name, _, condition = FactorDefinition.from_line(line.text)
        description = factors.factors_by_name[name].description
        if condition:
            description += f"; only if {condition}"
        return name, description
    if line.kind == "mixture":
        component_names, total, step = _split_mixture_line(line.text)
        description = f"{format_list(split_outside_quotes(component_names, ','))} sum to {total}"
        if step:
            description += f", in steps of {step}"
        return "", description
    return "", line.text
