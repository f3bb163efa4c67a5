"""Deciding whether the quotes in a tab-separated file are syntax or text."""

import polars as pl

from labeler.parsing.column_names import RESERVED_PREFIX

_QUOTED_CELL = r'^ *"(?:[^"]|"")*" *$'
# A writer that quotes only where necessary quotes these. Excel also quotes list separators.
_NEEDS_QUOTES = r'""|[,;]'


def has_literal_quotes(data: bytes) -> bool:
    """Return whether `data` is TSV as IANA defines it, in which a quote is an ordinary character.

    That requires the same number of tabs in every line. Spreadsheets, R and pandas apply CSV quoting to
    such files too, so it also requires quotes that none of them would have written.
    """
    if b'"' not in data:
        return False
    lines = pl.Series([data.decode()]).str.split("\n").explode(empty_as_null=False)
    # Titles and footnotes have neither character. A quoted line break leaves a quote on both of its lines.
    lines = lines.filter(lines.str.contains('["\t]'))
    tab_counts = lines.str.count_matches("\t", literal=True)
    if tab_counts.n_unique() > 1 or not tab_counts[0]:
        return False
    header = pl.Series(lines[0].split("\t"))
    if (header.str.contains(_QUOTED_CELL) | header.str.starts_with(RESERVED_PREFIX)).any():
        return False
    rows = lines.filter(lines.str.contains('"', literal=True)).str.split("\t")
    cells = rows.explode(empty_as_null=False)
    cells = cells.filter(cells.str.contains('"', literal=True))
    if not cells.str.contains(_QUOTED_CELL).all():
        return True
    if cells.str.contains(_NEEDS_QUOTES).any():
        return False
    has_quoted_column = len(rows) == len(lines) - 1 and any(
        rows.list.get(index).str.contains(_QUOTED_CELL).all() for index in range(len(header))
    )
    return not has_quoted_column
