"""The layout of a chart as an SVG figure. All lengths are in pixels."""

from dataclasses import dataclass
from typing import NamedTuple

from labeler.utils.charts import (
    MAX_TICK_COUNT,
    Chart,
    compute_axis_ranges,
    compute_horizontal_ticks,
    compute_ticks,
)

FIGURE_WIDTH = 520
FIGURE_HEIGHT = 300
MIN_LEFT_MARGIN = 64
RIGHT_MARGIN = 8
TOP_MARGIN = 8
BOTTOM_MARGIN = 24
# The space that the left margin needs in addition to its widest tick label.
TICK_LABEL_PADDING = 10
CHARACTER_WIDTH = 7
LINE_HEIGHT = 12
STAR_SIZE = 9
MAX_STAR_LABELS = 50


class _RowMarker(NamedTuple):
    """The center of a star, or of its label."""

    x: float
    y: float
    row: int


@dataclass(frozen=True)
class FigureAxis:
    """A linear map from the values `low` to `high` onto the pixels `start_pixel` to `end_pixel`."""

    low: float
    high: float
    start_pixel: float
    end_pixel: float
    tick_labels: dict[float, str]

    def to_pixel(self, value: float) -> float:
        """Return the coordinate of `value`, rounded to a tenth of a pixel."""
        fraction = (value - self.low) / (self.high - self.low)
        return round(self.start_pixel + fraction * (self.end_pixel - self.start_pixel), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The coordinate and the label of each tick."""
        return [(self.to_pixel(value), label) for value, label in self.tick_labels.items()]


@dataclass(frozen=True)
class ReportFigure:
    """A chart with its axes laid out."""

    chart: Chart
    x_axis: FigureAxis
    y_axis: FigureAxis
    width: int = FIGURE_WIDTH
    height: int = FIGURE_HEIGHT

    @property
    def star_labels(self) -> list[_RowMarker]:
        """The positions of the stars' row numbers, best first. A label that cannot be placed is omitted."""
        if not self.chart.has_star_labels:
            return []
        stars = [
            _RowMarker(self.x_axis.to_pixel(star.x), self.y_axis.to_pixel(star.y), star.row)
            for star in self.chart.stars
        ]
        labels: list[_RowMarker] = []
        for star in stars[:MAX_STAR_LABELS]:
            if label := self._place_label(star, stars, labels):
                labels.append(label)
        return labels

    def _place_label(
        self, star: _RowMarker, stars: list[_RowMarker], labels: list[_RowMarker]
    ) -> _RowMarker | None:
        """Return the first position next to `star` that is in bounds and clear of `stars` and `labels`."""
        half_width = CHARACTER_WIDTH * len(str(star.row)) / 2
        # Each obstacle is a center and a half-width.
        obstacles = [(other, STAR_SIZE - 1.0) for other in stars]
        obstacles += [(label, CHARACTER_WIDTH * (len(str(label.row)) + 1) / 2) for label in labels]
        for y_offset in (0, -LINE_HEIGHT, LINE_HEIGHT):
            for direction in (1, -1):
                x = star.x + direction * (half_width + STAR_SIZE)
                y = star.y + y_offset
                is_clear = all(
                    abs(x - center.x) >= half_width + extent or abs(y - center.y) >= LINE_HEIGHT
                    for center, extent in obstacles
                )
                fits_horizontally = self.x_axis.start_pixel <= x - half_width and x + half_width <= self.width
                if is_clear and fits_horizontally and y > LINE_HEIGHT / 2:
                    return _RowMarker(x, y, star.row)
        return None


def build_figure(chart: Chart) -> ReportFigure:
    """Return the layout of `chart`, with margins wide enough for its tick labels."""
    x_range, y_range = compute_axis_ranges(chart)
    is_x_integer, is_y_integer = chart.integer_axes
    y_ticks = compute_ticks(*y_range, chart.y_categories, MAX_TICK_COUNT, is_y_integer)
    left = max(MIN_LEFT_MARGIN, TICK_LABEL_PADDING + _compute_max_label_width(y_ticks))
    character_count = (FIGURE_WIDTH - left) // CHARACTER_WIDTH
    x_ticks = compute_horizontal_ticks(*x_range, chart.x_categories, character_count, is_x_integer)
    right = FIGURE_WIDTH - RIGHT_MARGIN - _compute_max_label_width(x_ticks) // 2
    return ReportFigure(
        chart,
        x_axis=FigureAxis(*x_range, left, right, x_ticks),
        y_axis=FigureAxis(*y_range, FIGURE_HEIGHT - BOTTOM_MARGIN, TOP_MARGIN, y_ticks),
    )


def _compute_max_label_width(tick_labels: dict[float, str]) -> int:
    return CHARACTER_WIDTH * max(map(len, tick_labels.values()), default=0)
