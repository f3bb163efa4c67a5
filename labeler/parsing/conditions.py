"""The grammar of conditions, such as `base=KOAc,KOPiv and temp>110`. The text is never run as code."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from labeler.core.arrays import BoolArray, FloatArray
from labeler.errors import LabelerError
from labeler.parsing.column_names import find_column, find_similar_name
from labeler.parsing.number_parsing import is_numeric_text
from labeler.utils.formatting import format_list, truncate_middle

EQUALITY_OPERATORS = ("=", "==", "!=")
OPERATOR_PATTERN = "!=|<=|>=|==|[=<>]"
_ASCII_OPERATORS = {"≤": "<=", "≥": ">="}
_QUOTED = r'"[^"]*"'
_QUOTED_OR_OPERATOR = re.compile(rf"{_QUOTED}|(?P<operator>{OPERATOR_PATTERN}|[≤≥])\s*")
_LIST_ITEM = re.compile(rf"(?:{_QUOTED}|[^\s,])+")
# The word after a comma and a space is another list item, unless it starts a new term.
_LIST_COMMA = re.compile(rf",(?:\s++(?!(?i:and|or)\s|[^\s<>=\"]+\s*(?:{OPERATOR_PATTERN})))?")
_NEEDS_QUOTES = re.compile(r'[\s<>=≤≥"]')

type Interval = tuple[float, float]


class ValueDomain(Protocol):
    """The values that a column or factor can take. A category's value is its numeric code."""

    @property
    def is_ordered(self) -> bool: ...

    @property
    def description(self) -> str:
        """The values in words, as in `KOAc or KOPiv`, or `90 to 120`."""

    def parse_value(self, text: str) -> float | None:
        """Return the number or category code that `text` denotes, or None."""

    def has_value_between(self, low: float, high: float) -> bool:
        """Return whether the domain has a value from `low` to `high`, inclusive."""


class ConditionTerm(NamedTuple):
    """A comparison as it was typed. A search word has an empty `name` and `operator`."""

    name: str
    operator: str
    value: str


def parse_terms(text: str, names: Collection[str]) -> list[list[ConditionTerm]]:
    """Return the `or`-separated alternatives of `text`, each split into terms at `and` and at spaces."""
    alternatives: list[list[ConditionTerm]] = [[]]
    for token in _tokenize_condition(text, names):
        if token.lower() == "or":
            alternatives.append([])
        elif token.lower() != "and":
            alternatives[-1].append(_parse_term(token, names))
    return alternatives


def quote_known_values(text: str, domains: Mapping[str, ValueDomain]) -> str:
    """Return `text` with quotes around each value of `domains` that the grammar would otherwise split."""
    parts = []
    start = 0
    search_start = 0
    while match := _QUOTED_OR_OPERATOR.search(text, search_start):
        search_start = match.end()
        if not match["operator"]:
            continue
        if name := _find_trailing_name(text[start : match.start()], domains):
            quoted_list, end = _quote_list(text, match.end(), domains[name])
            parts += [text[start : match.end()], quoted_list]
            start = search_start = end
    return "".join([*parts, text[start:]])


def _find_trailing_name(text: str, names: Collection[str]) -> str | None:
    """Return the one of `names` that matches the most words at the end of `text`."""
    for word in re.finditer(r"\S+", text):
        suffix = text[word.start() :].strip().replace('"', "")
        if name := find_column(suffix, names):
            return name
    return None


def _quote_list(text: str, start: int, domain: ValueDomain) -> tuple[str, int]:
    """Return the comma-separated list at `start`, with quotes where they are needed, and its end index."""
    parts = []
    end = start
    while item := _LIST_ITEM.match(text, end):
        if value := _match_longest_value(text[end:], domain):
            parts.append('"' + value.replace('"', '""') + '"')
            end += len(value)
        else:
            parts.append(item[0])
            end = item.end()
        comma = _LIST_COMMA.match(text, end)
        if not comma:
            break
        parts.append(comma[0])
        end = comma.end()
    return "".join(parts), end


def _match_longest_value(text: str, domain: ValueDomain) -> str | None:
    """Return the longest prefix of `text` that is a value of `domain` and needs quotes."""
    ends = [boundary.start() for boundary in re.finditer(r"(?<=\S)(?=[\s,]|\Z)", text)]
    for end in reversed(ends):
        prefix = text[:end]
        if not _NEEDS_QUOTES.search(prefix) or re.fullmatch(f"(?:{_QUOTED})+", prefix):
            continue
        value = domain.parse_value(prefix)
        # A numeric domain parses any number, even `90 120`, so the value must also occur in it.
        if value is not None and (domain.has_value_between(value, value) or not is_numeric_text(prefix)):
            return prefix
    return None


def strip_quotes(text: str) -> str:
    """Return `text` stripped and unquoted. Inside quotes, a doubled quote is a literal one."""
    return re.sub(f"(?:{_QUOTED})+", lambda match: match[0][1:-1].replace('""', '"'), text.strip())


def split_outside_quotes(text: str, separator: str) -> list[str]:
    """Return the stripped parts of `text` between unquoted matches of the regular expression `separator`."""
    spans = [match.span() for match in re.finditer(f"{_QUOTED}|({separator})", text) if match[1]]
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def _tokenize_condition(text: str, names: Collection[str]) -> list[str]:
    """Split `text` at spaces, except in quotes or `names`, around an operator and after a list's comma."""
    multiword_patterns = [f"{re.escape(name)}(?:{OPERATOR_PATTERN})" for name in names if " " in name]
    multiword_patterns.sort(key=len, reverse=True)
    text = re.sub(f"{_QUOTED}|[≤≥]", lambda match: _ASCII_OPERATORS.get(match[0], match[0]), text)
    text = re.sub(rf"({_QUOTED})|\s*({OPERATOR_PATTERN})\s*", r"\1\2", text)
    part_pattern = "|".join([*multiword_patterns, _QUOTED, _LIST_COMMA.pattern, r"\S"])
    return re.findall(f"(?:{part_pattern})+", text, re.IGNORECASE)


def _parse_term(token: str, names: Collection[str]) -> ConditionTerm:
    """Return `token` as a comparison of one of `names`, or else as a search word."""
    # `C=O` is a search word, unless there is a column C.
    for operator in re.finditer(OPERATOR_PATTERN, token):
        if name := find_column(token[: operator.start()].replace('"', ""), names):
            return ConditionTerm(name, operator[0], token[operator.end() :])
    return ConditionTerm(name="", operator="", value=token)


@dataclass(frozen=True)
class Clause:
    """A term in numeric form: the value lies in one of `intervals` or, if `is_negated`, in none."""

    name: str
    intervals: tuple[Interval, ...]
    is_negated: bool = False

    @classmethod
    def from_term(cls, term: ConditionTerm, domain: ValueDomain, *, strict: bool = True) -> Self:
        """Return the clause for `term`. If `strict`, a value outside `domain` is an error."""
        if term.operator in EQUALITY_OPERATORS:
            items = _parse_item_intervals(term.value, domain)
            operator_text = ""
        else:
            items = [(term.value, _parse_inequality(term, domain))]
            operator_text = f"{term.operator} "
        if strict:
            for text, interval in items:
                if interval is None or not domain.has_value_between(*interval):
                    raise LabelerError(
                        f"{term.name} is never {operator_text}'{truncate_middle(strip_quotes(text), 40)}'; "
                        f"it is {domain.description}."
                    )
        intervals = tuple(interval for _, interval in items if interval)
        return cls(term.name, intervals, is_negated=term.operator == "!=")

    def evaluate(self, values: FloatArray) -> BoolArray:
        """Return which `values` satisfy the clause. NaN is unknown, so it satisfies no clause."""
        is_inside = np.zeros(len(values), dtype=bool)
        for low, high in self.intervals:
            is_inside |= (values >= low) & (values <= high)
        return ~is_inside & ~np.isnan(values) if self.is_negated else is_inside


def _parse_inequality(term: ConditionTerm, domain: ValueDomain) -> Interval | None:
    """Return the closed interval that satisfies `term`, or None if `domain` cannot parse its value."""
    if not domain.is_ordered:
        raise LabelerError(
            f"The values of {term.name} have no order; use = or != in place of {term.operator}."
        )
    value = domain.parse_value(strip_quotes(term.value))
    if value is None:
        return None
    infinity = math.inf if term.operator[0] == ">" else -math.inf
    bound = value if term.operator.endswith("=") else math.nextafter(value, infinity)
    return min(bound, infinity), max(bound, infinity)


def _parse_item_intervals(text: str, domain: ValueDomain) -> list[tuple[str, Interval | None]]:
    """Return each comma-separated item of `text` with its interval.

    `1,4-dioxane` is a single item if `domain` has such a value.
    """
    interval = _parse_interval(text, domain)
    if interval and domain.has_value_between(*interval):
        return [(text, interval)]
    return [(item, _parse_interval(item, domain)) for item in split_outside_quotes(text, ",")]


def _parse_interval(text: str, domain: ValueDomain) -> Interval | None:
    """Return the interval for a value or a `LOW..HIGH` range, or None if `domain` cannot parse `text`."""
    bound_texts = split_outside_quotes(text, r"\.\.") if domain.is_ordered else [text]
    bounds = [domain.parse_value(strip_quotes(bound_text)) for bound_text in bound_texts]
    low = bounds[0]
    high = bounds[-1]
    if low is None or high is None or len(bounds) > 2:
        return None
    return low, high


@dataclass(frozen=True)
class RowCondition:
    """A condition in disjunctive normal form: a row must satisfy all the clauses of some alternative."""

    text: str
    alternatives: tuple[tuple[Clause, ...], ...]

    @classmethod
    def parse(cls, text: str, domains: Mapping[str, ValueDomain], *, strict: bool = True) -> Self:
        """Parse `text`, and raise if it is incomplete or has a name that is not in `domains`.

        If `strict`, a value outside its domain also raises.
        """
        quoted_text = quote_known_values(text, domains)
        alternatives = [
            _merge_trailing_words(terms, text, domains) for terms in parse_terms(quoted_text, domains)
        ]
        if not all(alternatives) or not all(term.value for terms in alternatives for term in terms):
            raise LabelerError(
                f"The condition '{text}' is incomplete; write it as in 'base=KOAc and temp>110'."
            )
        clauses = (
            tuple(Clause.from_term(term, domains[term.name], strict=strict) for term in terms)
            for terms in alternatives
        )
        return cls(text.strip(), tuple(clauses))

    @property
    def column_names(self) -> list[str]:
        """The distinct names in the clauses, in order of appearance."""
        return list(dict.fromkeys(clause.name for clauses in self.alternatives for clause in clauses))

    def evaluate(self, get_column: Callable[[str], FloatArray]) -> BoolArray:
        """Return which rows satisfy the condition. `get_column` maps a name to its value in each row."""
        masks = [
            np.all([clause.evaluate(get_column(clause.name)) for clause in clauses], axis=0)
            for clauses in self.alternatives
        ]
        return np.asarray(np.any(masks, axis=0))


def _merge_trailing_words(
    terms: list[ConditionTerm], text: str, names: Collection[str]
) -> list[ConditionTerm]:
    """Return `terms` with each search word appended to the preceding value, as in `ethyl acetate`.

    The result is empty if a search word comes first. A comparison of a name that is not in `names` raises.
    """
    merged_terms: list[ConditionTerm] = []
    for term in terms:
        name, *operands = split_outside_quotes(term.value, OPERATOR_PATTERN)
        if term.name:
            merged_terms.append(term)
        elif operands:
            suggestion = find_similar_name(name, names)
            remedy = (
                f"did you mean {suggestion}?" if suggestion else f"choose from {format_list(names, 'or')}."
            )
            raise LabelerError(f"The condition '{text}' names '{name}', which is unknown; {remedy}")
        elif merged_terms:
            previous_term = merged_terms[-1]
            merged_terms[-1] = previous_term._replace(value=f"{previous_term.value} {term.value}")
        else:
            return []
    return merged_terms
