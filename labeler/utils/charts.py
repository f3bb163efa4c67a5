"""The chart model, its axes, and its rendering as terminal text."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len

from labeler.utils.formatting import format_exact, truncate_middle

# The padding at each end of an axis, as a fraction of the data's range.
AXIS_PADDING_FRACTION = 0.05
MAX_TICK_COUNT = 7
MAX_CATEGORY_WIDTH = 12
DOT_MARKER = "●"
STAR_MARKER = "★"
HORIZONTAL_DASH = "┄"
VERTICAL_DASH = "┆"
# A terminal cell holds one Braille character, which is 2 dots wide and 4 dots high.
_DOTS_PER_COLUMN = 2
_DOTS_PER_ROW = 4

type AxisRange = tuple[float, float]


class ChartPoint(NamedTuple):
    """A point, and the number of the study row that it represents, if any."""

    x: float
    y: float
    row: int = 0


@dataclass(frozen=True)
class Chart:
    """The content of a line or scatter chart, independent of how it is rendered."""

    title: str
    x_label: str
    y_label: str
    line: list[ChartPoint] = field(default_factory=list)
    dots: list[ChartPoint] = field(default_factory=list)
    stars: list[ChartPoint] = field(default_factory=list)
    points_by_marker: dict[str, list[ChartPoint]] = field(default_factory=dict)
    """Additional points, keyed by the character that they are drawn with."""
    legend: str = ""
    x_categories: tuple[str, ...] = ()
    y_categories: tuple[str, ...] = ()
    """The ordered categories at 1, 2, 3... on the axis."""
    is_logarithmic: bool = False
    """Whether the points' `y` values are base-10 logarithms."""
    x_limits: tuple[float, ...] = ()
    y_limits: tuple[float, ...] = ()
    """The values at which dashed lines cross the axis."""
    has_star_labels: bool = False
    """Whether each star is labelled with its row number, where there is room."""

    @property
    def integer_axes(self) -> tuple[bool, bool]:
        """Whether the x and the y axis have only integer values, and therefore integer ticks."""
        points = self.points
        return all(point.x % 1 == 0 for point in points), all(point.y % 1 == 0 for point in points)

    @property
    def points(self) -> list[ChartPoint]:
        """The points of all series."""
        return [
            *self.line,
            *self.dots,
            *self.stars,
            *(point for series in self.points_by_marker.values() for point in series),
        ]


def render_chart_lines(chart: Chart, width: int, height: int) -> list[str]:
    """Return `chart` as lines of text in `width` by `height` cells. Without an `x_label` it has no axes."""
    x_range, y_range = compute_axis_ranges(chart)
    if not chart.x_label:
        return _render_plot_area(chart, x_range, y_range, max(width, 1), max(height, 1))

    row_count = max(height - 2, 1)
    y_ticks = _compute_vertical_ticks(chart, y_range, row_count)
    axis_width = max(map(cell_len, y_ticks.values()), default=0) + 2
    column_count = max(width - axis_width, 1)
    label_by_row = {
        row_count - 1 - _to_cell_index(value, y_range, row_count, _DOTS_PER_ROW): label
        for value, label in y_ticks.items()
    }
    lines = []
    for row, plot_line in enumerate(_render_plot_area(chart, x_range, y_range, column_count, row_count)):
        axis_text = label_by_row[row] + " ┤" if row in label_by_row else "│"
        lines.append(" " * (axis_width - cell_len(axis_text)) + axis_text + plot_line)
    lines.append("└".rjust(axis_width) + "─" * column_count)

    x_ticks = compute_horizontal_ticks(*x_range, chart.x_categories, column_count, chart.integer_axes[0])
    tick_line = ""
    for value, label in x_ticks.items():
        center = axis_width + _to_cell_index(value, x_range, column_count, _DOTS_PER_COLUMN)
        start = center - cell_len(label) // 2
        if cell_len(tick_line) < start <= width - cell_len(label):
            tick_line += " " * (start - cell_len(tick_line)) + label
    lines.append(tick_line)
    return [line.rstrip() for line in lines]


def compute_axis_ranges(chart: Chart) -> tuple[AxisRange, AxisRange]:
    """Return the padded `(low, high)` of the x axis and of the y axis of `chart`."""
    x_values = [point.x for point in chart.points]
    y_values = [point.y for point in chart.points]
    return (
        _compute_padded_range([*x_values, *chart.x_limits]),
        _compute_padded_range([*y_values, *chart.y_limits]),
    )


def compute_ticks(
    low: float, high: float, categories: tuple[str, ...], max_count: int, is_integer: bool = False
) -> dict[float, str]:
    """Return up to about `max_count` round values from `low` to `high`, each mapped to its label.

    An axis with `categories` has ticks only at those.
    """
    min_step = (high - low) / max(max_count, 2)
    if categories:
        first = max(math.ceil(low), 1)
        last = min(math.floor(high), len(categories))
        return {
            number: truncate_middle(categories[number - 1], MAX_CATEGORY_WIDTH)
            for number in range(first, last + 1, math.ceil(min_step))
        }
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    step = next(magnitude * multiplier for multiplier in (1, 2, 5, 10) if magnitude * multiplier >= min_step)
    if is_integer:
        step = max(step, 1.0)
    return {
        multiple * step: format_exact(multiple * step)
        for multiple in range(math.ceil(low / step), math.floor(high / step) + 1)
    }


def compute_horizontal_ticks(
    low: float, high: float, categories: tuple[str, ...], width: int, is_integer: bool = False
) -> dict[float, str]:
    """Return as many ticks from `compute_ticks` as fit side by side in `width` characters."""
    label_width = max(map(len, compute_ticks(low, high, categories, MAX_TICK_COUNT).values()), default=1)
    return compute_ticks(low, high, categories, min(width // (label_width + 2), MAX_TICK_COUNT), is_integer)


def _compute_vertical_ticks(chart: Chart, y_range: AxisRange, row_count: int) -> dict[float, str]:
    """Return the y ticks for `row_count` rows. Logarithms are labelled with their powers of ten."""
    ticks = compute_ticks(*y_range, chart.y_categories, min(row_count, MAX_TICK_COUNT), chart.integer_axes[1])
    if chart.is_logarithmic:
        return {value: f"{float(f'{10**value:.2g}'):g}" for value in ticks}
    return ticks


def _render_plot_area(
    chart: Chart, x_range: AxisRange, y_range: AxisRange, column_count: int, row_count: int
) -> list[str]:
    """Return the series, star labels and limits of `chart` as `row_count` lines, from the top."""
    # Imported here because the labelling screen shows no plot in a small terminal.
    from plotille import Canvas

    left, right = x_range
    bottom, top = y_range
    canvas = Canvas(column_count, row_count, left, bottom, right, top)
    for start, end in pairwise(chart.line):
        canvas.line(start.x, start.y, end.x, end.y)
    series = (*chart.points_by_marker.items(), (DOT_MARKER, chart.dots), (STAR_MARKER, chart.stars))
    for marker, points in series:
        for point in points:
            canvas.point(point.x, point.y, marker=marker)
    lines = canvas.plot("\n").replace("\u2800", " ").split("\n")
    # Bottom row first, so that the row index increases with y.
    cells = [list(line) for line in reversed(lines)]
    if chart.has_star_labels:
        _draw_star_labels(cells, chart.stars, x_range, y_range)
    _draw_limits(cells, chart, x_range, y_range)
    return ["".join(row) for row in reversed(cells)]


def _draw_star_labels(
    cells: list[list[str]], stars: list[ChartPoint], x_range: AxisRange, y_range: AxisRange
) -> None:
    """Write each star's row number into empty `cells` on its right, or else on its left."""
    column_count = len(cells[0])
    for star in stars:
        row = cells[_to_cell_index(star.y, y_range, len(cells), _DOTS_PER_ROW)]
        column = _to_cell_index(star.x, x_range, column_count, _DOTS_PER_COLUMN)
        label = str(star.row)
        for start in (column + 1, column - len(label)):
            neighborhood = "".join(row[max(start - 1, 0) : start + len(label) + 1])
            if 0 <= start <= column_count - len(label) and neighborhood.strip() == STAR_MARKER == row[column]:
                row[start : start + len(label)] = label
                break


def _draw_limits(cells: list[list[str]], chart: Chart, x_range: AxisRange, y_range: AxisRange) -> None:
    """Draw a dashed line through the empty `cells` at each limit of `chart`."""
    for limit in chart.y_limits:
        row = cells[_to_cell_index(limit, y_range, len(cells), _DOTS_PER_ROW)]
        row[:] = "".join(row).replace(" ", HORIZONTAL_DASH)
    for limit in chart.x_limits:
        column = _to_cell_index(limit, x_range, len(cells[0]), _DOTS_PER_COLUMN)
        for row in cells:
            row[column] = row[column].replace(" ", VERTICAL_DASH)


def _to_cell_index(value: float, axis_range: AxisRange, cell_count: int, dots_per_cell: int) -> int:
    """Return the index of the cell in which the canvas draws `value`."""
    low, high = axis_range
    dot_index = round((value - low) / (high - low) * cell_count * dots_per_cell)
    return min(dot_index // dots_per_cell, cell_count - 1)


def _compute_padded_range(values: list[float]) -> AxisRange:
    """Return a range of nonzero width that contains `values`."""
    low = min(values)
    high = max(values)
    extent = max(high - low, 1e-6 * abs(high)) if high > low else abs(high)
    padding = AXIS_PADDING_FRACTION * extent or 1.0
    return low - padding, high + padding
