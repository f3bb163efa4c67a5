"""Normalization of a command's arguments before Cyclopts parses them.

Without it, Cyclopts rounds 1.7 to a row number, parses the value -2,5 as an option, and finds -h in a note.
"""

import re
from collections.abc import Sequence
from itertools import chain, repeat
from typing import get_args

from cyclopts import Argument, CycloptsError

_OPTION_PATTERN = re.compile(r"--[a-zA-Z][\w-]*(=.*)?|-[a-zA-Z]+", re.DOTALL)
_INTEGER_PATTERN = re.compile(r"\s*[+-]?\d+(_\d+)*\s*")


def normalize_arguments(tokens: Sequence[str], parameters: Sequence[Argument]) -> list[str]:
    """Return `tokens` in the form `--option=value ... -- positional ...`, for a command with `parameters`.

    Unknown options come first, for Cyclopts to handle. Raise `CycloptsError` if an option has no value, or if
    the value of an integer parameter is not an integer.
    """
    parameters_by_option = {
        name: parameter for parameter in parameters for name in parameter.names if name.startswith("-")
    }
    options, positionals, unknown_options = _partition_tokens(list(tokens), parameters_by_option)
    fixed_parameters = [
        parameter
        for parameter in parameters
        if parameter.index is not None and not parameter.is_var_positional()
    ]
    variadic_parameter = next((parameter for parameter in parameters if parameter.is_var_positional()), None)
    accepts_free_text = variadic_parameter and variadic_parameter.parameter.allow_leading_hyphen
    if accepts_free_text and len(positionals) == len(fixed_parameters) and len(unknown_options) == 1:
        # The command expects free text, and no other token can supply it.
        positionals.append(unknown_options.pop())
    if unknown_options:
        return [*unknown_options, *options, "--", *positionals]
    positional_parameters = chain(fixed_parameters, repeat(variadic_parameter))
    for parameter, value in zip(positional_parameters, positionals, strict=False):
        if parameter:
            _validate_integer(parameter, value)
    return [*options, "--", *positionals]


def _partition_tokens(
    tokens: list[str], parameters_by_option: dict[str, Argument]
) -> tuple[list[str], list[str], list[str]]:
    """Consume `tokens`, and return the known options, the positional values and the unknown options.

    A known option is joined to its value with `=`. Every token after `--` is positional.
    """
    options: list[str] = []
    positionals: list[str] = []
    unknown_options: list[str] = []
    while tokens:
        token = tokens.pop(0)
        if token == "--":
            break
        name, value = _split_option(token, parameters_by_option)
        if name not in parameters_by_option:
            if _OPTION_PATTERN.fullmatch(token):
                unknown_options.append(token)
            else:
                positionals.append(token)
        elif _has_type(parameters_by_option[name], bool):
            options.append(token)
        else:
            if value is None:
                value = _pop_option_value(name, tokens, parameters_by_option)
            _validate_integer(parameters_by_option[name], value)
            options.append(f"{name}={value}")
    return options, positionals + tokens, unknown_options


def _split_option(token: str, parameters_by_option: dict[str, Argument]) -> tuple[str, str | None]:
    """Return the option name in `token` and its attached value, as in `-n8` or `--out=x`, or else None."""
    if token[:2] in parameters_by_option and re.fullmatch(r"[\d.,]+", token[2:]):
        return token[:2], token[2:]
    name, separator, value = token.partition("=")
    return name.replace("_", "-"), value if separator else None


def _pop_option_value(name: str, tokens: list[str], parameters_by_option: dict[str, Argument]) -> str:
    """Remove and return the first of `tokens` as the value of the option `name`.

    Raise `CycloptsError` if `tokens` is empty, or starts with `--` itself or with a known option.
    """
    if not tokens:
        raise CycloptsError(msg=f"{name} needs a value; put one after it.")
    value = tokens.pop(0)
    if value == "--" or value.partition("=")[0] in parameters_by_option:
        raise CycloptsError(msg=f"{name} needs a value; if {value} is the value, write {name}={value}.")
    return value


def _has_type(parameter: Argument, value_type: type) -> bool:
    """Return whether `value_type` is the type hint of `parameter` or one of the hint's arguments."""
    return value_type in (parameter.hint, *get_args(parameter.hint))


def _validate_integer(parameter: Argument, value: str) -> None:
    """Raise `CycloptsError` if `parameter` is an integer without a converter, and `value` is no integer."""
    expects_integer = _has_type(parameter, int) and not parameter.parameter.converter
    if expects_integer and not _INTEGER_PATTERN.fullmatch(value):
        raise CycloptsError(msg=f"{parameter.name} cannot be '{value}'; give a whole number, in digits.")
