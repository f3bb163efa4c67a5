"""Detection of values that the grammar accepts but probably misreads, such as `90 to 120` or `1,5; 2,0`.

Only new text is checked. A stored study's factors keep the meaning that they had.
"""

import re

from labeler.errors import LabelerError
from labeler.parsing.conditions import split_outside_quotes
from labeler.parsing.number_parsing import CURRENCY_PATTERN, PLAIN_NUMBER_PATTERN

_UNSIGNED = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER = rf"[-+−]?(?:{CURRENCY_PATTERN})?{_UNSIGNED}"
_UNIT = r"\s*(?:[°%]|[^\W\d])(?:[°%/]|[^\W\d])*"
_DASHES = "-‐‑‒–—−"
_RANGE_SEPARATOR = rf"[{_DASHES}:~…→<>]+|\.{{2,}}|(?<![a-z])(?:to|and|through|thru|until)(?![a-z])"
_NUMBER_SEQUENCE = re.compile(
    rf"(?:from|between)?\s*[\[({{]?\s*{_NUMBER}(?:{_UNIT})??"
    rf"(?:\s*(?:{_RANGE_SEPARATOR}|\+/?-|[±/])\s*|\s+){_NUMBER}",
    re.IGNORECASE,
)
_UNSUPPORTED_SEPARATOR = r"\s*[;|，、；\t\n]\s*"
_WORD_SEPARATOR = r"\s+(?:or|and)\s+|\s+|/"
_DECIMAL_COMMA = r"[-+]?[0-9]+,[0-9]+"
_QUOTED = r'(?:"[^"]*")+'
# As in 1,4-dioxane and N,N-dimethylformamide.
_LOCANTS = r"(?<![\w.])(?:(?:[0-9]{1,2}|N)'?,)+(?:[0-9]{1,2}|N)'?-[^\W\d][^,]*"
_BRACKETED = r"\w*[\[({](.*)[\])}]"


def validate_unambiguous(name: str, values_text: str) -> None:
    """Raise an error that suggests valid spellings if `values_text` of the factor `name` is ambiguous."""
    if not is_ambiguous(values_text):
        return
    range_text = _suggest_range(values_text)
    if ".." in values_text:
        remedy = f"a range as {name}={range_text or '90..120'}, with any step after a colon"
    elif range_text:
        remedy = f"a range as {name}={range_text}, or levels as {name}={_suggest_list(values_text)}"
    else:
        remedy = f"levels as {name}={_suggest_list(values_text)}"
    if re.search(rf"[0-9]{_UNIT}\W*$", values_text):
        remedy += ", with any unit in the name"
    raise LabelerError(
        f"The values of {name}, '{values_text}', are ambiguous; write {remedy}. "
        "A level in double quotes is taken as it is."
    )


def is_ambiguous(values_text: str) -> bool:
    """Return whether the grammar would probably misread `values_text`. Quoted levels are exempt."""
    text = re.sub(_QUOTED, "quoted", values_text)
    if ".." in text:
        return _is_ambiguous_range(text)
    tokens = split_outside_quotes(text, ",")
    has_unsupported_separator = re.search(rf"[^\s,]{_UNSUPPORTED_SEPARATOR}[^\s,]", text)
    if has_unsupported_separator or any(map(_has_unclosed_bracket, tokens)):
        return True
    if all(re.fullmatch("'.*'", token) for token in tokens):
        return True
    if len(tokens) == 1:
        # Only a single level can be a list with another separator.
        is_list = re.search(r"\s", text) or re.fullmatch(rf"[^\W\d]+(?:/[^\W\d]+)+|{_BRACKETED}", text)
        return bool(is_list or _NUMBER_SEQUENCE.match(text))
    return _has_comma_within_level(text) or _has_lone_range_or_unit_token(tokens) or _has_common_unit(tokens)


def _is_ambiguous_range(text: str) -> bool:
    """Return whether the range `text` is like `0...1` or `1..8,16`, which would end at 0.1 and 8.16."""
    numbers = re.split(r"\.\.|:", text)
    comma_numbers = [number.strip() for number in numbers if "," in number]
    has_lone_comma = len(comma_numbers) == 1 and re.fullmatch(r"[1-9][0-9]*,[0-9]{1,2}", comma_numbers[0])
    return "..." in text or bool(has_lone_comma and comma_numbers[0] in map(str.strip, numbers[:2]))


def _has_unclosed_bracket(token: str) -> bool:
    return len(re.findall(r"[\[({]", token)) > len(re.findall(r"[\])}]", token))


def _has_comma_within_level(text: str) -> bool:
    """Return whether a comma in `text` seems to be part of a level.

    Examples are `1,5, 2,0`, `1,5 2,0`, `500,1,000` and `THF,1,4-dioxane`.
    """
    groups = re.split(r",?\s+", text)
    has_decimal_commas = len(groups) > 1 and all(
        re.fullmatch(f"{_DECIMAL_COMMA}|[-+]?[0-9]+", group) for group in groups
    )
    if has_decimal_commas and any("," in group for group in groups):
        return True
    return bool(re.search(rf"(?<![\w.])[1-9][0-9]{{0,2}},000(?![\w.])|{_LOCANTS}", text))


def _has_lone_range_or_unit_token(tokens: list[str]) -> bool:
    """Return whether the only non-number among `tokens` is a range, or a last number with a unit.

    Examples are `1,2,4-8`, `90 to 120, step 5` and `90,105,120 C`. Bins, such as `1-5,6-10`, are levels.
    """
    non_numbers = [token for token in tokens if not re.fullmatch(PLAIN_NUMBER_PATTERN, token)]
    non_numbers = [token for token in non_numbers if not re.match(r"(?i)(?:steps?|by|log|int)\b", token)]
    if len(non_numbers) != 1:
        return False
    has_trailing_unit = non_numbers[0] == tokens[-1] and re.fullmatch(rf"{_NUMBER}:?{_UNIT}", non_numbers[0])
    is_shorthand = re.fullmatch("[0-9]+[kKMGT]", non_numbers[0])
    return bool(_NUMBER_SEQUENCE.match(non_numbers[0]) or (has_trailing_unit and not is_shorthand))


def _has_common_unit(tokens: list[str]) -> bool:
    """Return whether all `tokens` are numbers with the same unit, which as categories would have no order.

    `90 °C,105 °C` is an example. `4k,8k` and `1s,5s` are not, because programs expect those strings.
    """
    matches = [re.fullmatch(rf"{_NUMBER}(\s{_UNIT}|°?C|°F|%)", token) for token in tokens]
    units = {match[1] if match else None for match in matches}
    return len(units) == 1 and None not in units


def _extract_numbers(values_text: str) -> list[str]:
    """Return the numbers in `values_text`, in plain notation. A dash after a number or unit is ignored."""
    text = values_text.replace("−", "-")
    text = re.sub(r"\.{2,}", " ", text)
    text = re.sub(r"(?<=[0-9]),(?=000\b)", "", text)
    if re.search(rf"[0-9](?:{_UNSUPPORTED_SEPARATOR}|,?\s+|\s*(?:{_RANGE_SEPARATOR})\s*)[0-9]", values_text):
        text = re.sub(r"(?<![0-9,.])([0-9]+),([0-9]+)(?!,?[0-9.])", r"\1.\2", text)
    return re.findall(rf"(?:(?<![\w%°])-)?{_UNSIGNED}", text)


def _suggest_range(values_text: str) -> str | None:
    """Return the `LOW..HIGH[:OPTION]` text that `values_text` probably means, or None."""
    numbers = _extract_numbers(values_text)
    if values_text.count(":") == 2 and len(numbers) == 3 and float(numbers[2]) > float(numbers[1]):
        # START:STEP:STOP, as in MATLAB.
        numbers = [numbers[0], numbers[2], numbers[1]]
    has_locants = re.search(_LOCANTS, values_text)
    has_range_separator = re.search(_RANGE_SEPARATOR, values_text, re.IGNORECASE) and not has_locants
    if not _has_leading_number(values_text) or not (
        has_range_separator or re.fullmatch(_BRACKETED, values_text)
    ):
        return None
    if len(numbers) not in (2, 3):
        return None
    low, high, *steps = map(float, numbers)
    if low >= high or any(step > high - low for step in steps):
        return None
    options = [*numbers[2:], *re.findall(r"\b(?:log|int)\b", values_text)]
    return ":".join(["..".join(numbers[:2]), *options])


def _suggest_list(values_text: str) -> str:
    """Return the comma-separated list that `values_text` probably means."""
    if re.search(_LOCANTS, values_text):
        text = re.sub(_UNSUPPORTED_SEPARATOR, ",", values_text)
        return re.sub(_LOCANTS, lambda match: f'"{match[0]}"', text)
    if _has_leading_number(values_text):
        return ",".join(_extract_numbers(values_text))
    text = re.sub(rf"^{_BRACKETED}$", r"\1", values_text)
    if re.search(_UNSUPPORTED_SEPARATOR, text):
        separator = _UNSUPPORTED_SEPARATOR
    elif "," in text:
        separator = ","
    else:
        separator = _WORD_SEPARATOR
    return ",".join(token.strip(" '") for token in re.split(separator, text))


def _has_leading_number(values_text: str) -> bool:
    """Return whether `values_text` starts with a number, optionally after `from`, `between` or a bracket."""
    return bool(re.match(rf"(?i)(?:from|between|\w*[\[({{])?\s*{_NUMBER}", values_text))
