"""Parsing dates and times in their common formats."""

import polars as pl

DATE_ORDERS = {"dmy": "%d %m", "mdy": "%m %d"}
_ISO_FORMAT = "%Y-%m-%d %H:%M:%S%.f"
_DATE_LIKE_PATTERN = (
    r"^(?:[0-9]{1,4}[-/. ]+(?:[0-9]{1,2}|[A-Za-z]{3,9})|[A-Za-z]{3,9}\.? [0-9]{1,2})[-/., ]+[0-9]{1,4}"
)
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S%.f%#z", " %H:%M%#z")
_YEAR_PATTERN = "(?:1[5-9]|2[0-2])[0-9]{2}"
# The format for each pattern that fixes the order of day and month. 2024.1.5 is a version, not a date.
_UNAMBIGUOUS_FORMATS = {
    rf"^{_YEAR_PATTERN}(?:[-/][0-9]{{1,2}}[-/][0-9]{{1,2}}|\.[0-9]{{2}}\.[0-9]{{2}})\b": "%Y %m %d",
    r"^[0-9]{1,2}[-/. ]+[A-Za-z]+[-/., ]+[0-9]{4}\b": "%d %B %Y",
    r"^[0-9]{1,2}-[A-Za-z]{3}-[0-9]{2}\b": "%d %B %y",
    r"^[A-Za-z]+\.? [0-9]{1,2},? [0-9]{4}\b": "%B %d %Y",
}
_DAY_AND_MONTH_PATTERN = r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.]"


def parse_dates_by_order(cells: pl.Series, expects_dates: bool = False) -> dict[str, pl.Series]:
    """Return `cells` as ISO text, for each of `DATE_ORDERS` under which all of them are dates.

    10/20/70 may be a ratio, so a two-digit year is accepted only if `expects_dates` or a cell has a time.
    """
    if not len(cells):
        return {}
    # The first cells reject most columns without a full scan.
    if not all(subset.str.contains(_DATE_LIKE_PATTERN).all() for subset in (cells[:20], cells)):
        return {}
    allow_short_years = expects_dates or cells.str.contains(":").any()
    datetimes_by_order = {order: parse_datetimes(cells, order, allow_short_years) for order in DATE_ORDERS}
    return {
        order: format_iso_datetimes(datetimes)
        for order, datetimes in datetimes_by_order.items()
        if not datetimes.has_nulls()
    }


def compute_date_mask(cells: pl.Series) -> pl.Series:
    """Return which `cells` are dates, under the order of day and month that parses the most."""
    interpretations = (parse_datetimes(cells, order, allow_short_years=False) for order in DATE_ORDERS)
    return min(interpretations, key=pl.Series.null_count).is_not_null()


def format_iso_datetimes(datetimes: pl.Series) -> pl.Series:
    """Return `datetimes` as ISO text, without the time if it is midnight."""
    return datetimes.dt.to_string(_ISO_FORMAT).str.strip_suffix(" 00:00:00")


def parse_iso_datetimes(cells: pl.Series) -> pl.Series:
    """Return the ISO dates or times in `cells` as datetimes, with null for any other cell."""
    cells_with_time = cells.str.replace(r"^(.{10})$", "$1 00:00:00")
    return cells_with_time.str.to_datetime(_ISO_FORMAT, time_unit="us", strict=False)


def parse_datetimes(cells: pl.Series, order: str, allow_short_years: bool) -> pl.Series:
    """Return `cells` as datetimes, with null for a cell that is not a date.

    `order` is a key of `DATE_ORDERS`. A time with a zone is converted to UTC.
    """
    cells = cells.str.replace(r"([0-9])T([0-9])", "$1 $2")
    year_formats = {_YEAR_PATTERN: "%Y"}
    if allow_short_years:
        year_formats["[0-9]{2}"] = "%y"
    date_formats = _UNAMBIGUOUS_FORMATS | {
        rf"{_DAY_AND_MONTH_PATTERN}{year_pattern}\b": f"{DATE_ORDERS[order]} {year_format}"
        for year_pattern, year_format in year_formats.items()
    }
    datetimes = pl.Series(dtype=pl.Datetime("us")).extend_constant(None, len(cells))
    for pattern, date_format in date_formats.items():
        date_parts = cells.str.extract(f"({pattern})")
        if date_parts.null_count() == len(date_parts):
            continue
        spaced_cells = date_parts.str.replace_all(r"[-/., ]+", " ") + cells.str.replace(pattern, "")
        for time_format in _TIME_FORMATS:
            if datetimes.has_nulls():
                matches = spaced_cells.str.to_datetime(
                    date_format + time_format, time_unit="us", strict=False
                )
                datetimes = datetimes.fill_null(matches.dt.replace_time_zone(None))
    return datetimes
