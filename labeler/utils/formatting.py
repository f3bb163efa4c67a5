"""Formatting of numbers, counts, lists and paths for display."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping

type ProgressCallback = Callable[[str, float], None]
"""Receives the name of a long job's next step, and the fraction of the job that is complete."""


def discard_progress(step: str, fraction: float) -> None:
    """Do nothing. This is the `ProgressCallback` for callers that show no progress."""


def format_rounded(value: float, digits: int = 4) -> str:
    """Return a computed `value` to `digits` significant digits, with an integer part written in full."""
    if 10**digits <= abs(round(value, 0)) < 1e15:
        return f"{value:.0f}"
    # Adding 0.0 turns -0.0 into 0.0.
    return f"{value + 0.0:.{digits}g}"


def format_exact(value: float) -> str:
    """Return `value` to 15 significant digits, without trailing zeros: `64`, not `64.0`."""
    return f"{value + 0.0:.15g}"


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` with `noun` or its `plural`, as in `1 row` and `1,200 rows`."""
    if count != 1:
        noun = plural or noun + "s"
    return f"{count:,} {noun}"


def format_list(items: Iterable[str], conjunction: str = "and", max_items: int = 8) -> str:
    """Return `items` as `a, b and c`. A list longer than `max_items` ends in `and 3 more`."""
    parts = list(items)
    if len(parts) > max_items:
        parts[max_items - 1 :] = [f"{len(parts) - max_items + 1:,} more"]
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} {conjunction} {parts[-1]}"


def truncate_middle(text: str, width: int) -> str:
    """Return `text` as one line of at most `width` characters.

    The middle is removed, because long names often differ at an end.
    """
    text = to_printable(text)
    if len(text) <= width:
        return text
    tail_length = max(width - 1, 0) // 2
    head_length = max(width - 1 - tail_length, 0)
    return text[:head_length] + "…" + text[len(text) - tail_length :]


def to_printable(text: str) -> str:
    """Return `text` with a space for each line break or control character that a terminal would interpret."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def format_stored_outcome(value: float | str) -> str:
    """Return a stored outcome, which is a number or a category, as text."""
    return value if isinstance(value, str) else format_exact(value)


def format_stored_outcomes(outcomes: Mapping[str, float | str]) -> str:
    """Return `outcomes` as in `yield = 64, taste = good`."""
    return ", ".join(f"{name} = {format_stored_outcome(value)}" for name, value in outcomes.items())


def quote_for_shell(path: object) -> str:
    """Return `path` quoted for the platform's shell, which on Windows is cmd.exe."""
    return _quote_for_cmd(str(path)) if sys.platform == "win32" else shlex.quote(str(path))


def _quote_for_cmd(text: str) -> str:
    """Return `text` quoted as one argument for cmd.exe."""
    if re.fullmatch(r"[\w.:/\\+-]+", text):
        return text
    # %NAME% is expanded even inside quotes, and ^ escapes only outside them.
    parts = text.split("%") if text.count("%") > 1 else [text]
    # Backslashes are doubled only where a quote follows them.
    escaped_parts = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", part).replace('"', '""') for part in parts)
    return "^%".join(f'"{part}"' if part or not text else "" for part in escaped_parts)
