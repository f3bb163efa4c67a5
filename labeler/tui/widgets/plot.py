"""The widget that draws a `Chart`."""

from itertools import cycle

from rich.text import Text

from labeler.tui.widgets.basic import ResponsiveText, render_plain_text
from labeler.utils.charts import STAR_MARKER, Chart, render_chart_lines

# The theme variables that color the groups' markers, in rotation.
GROUP_COLOR_NAMES = ("primary", "success", "error", "secondary", "warning")
BRAILLE_DOTS_PATTERN = "[\u2801-\u28ff]+"


class PlotWidget(ResponsiveText):
    """A chart that fills the widget, with its title and axis labels in the border."""

    def draw_chart(self, chart: Chart) -> None:
        """Show `chart`, or only its captions if it has no points."""
        title = f"{chart.title}: ↑ {chart.y_label}" if chart.y_label and chart.points else chart.title
        x_caption = f"→ {chart.x_label}" if chart.x_label else ""
        self.border_title = render_plain_text(title)
        self.border_subtitle = render_plain_text("   ".join(filter(None, [chart.legend, x_caption])))
        self.set_renderer(lambda width: self._render_chart(chart, width) if chart.points else "")

    def on_resize(self) -> None:
        """Redraw on every resize, since the chart depends on the height as well as the width."""
        self.set_renderer(self._text_renderer)

    def _render_chart(self, chart: Chart, width: int) -> Text:
        """Return `chart` drawn at `width` and the widget's height, in the theme's colors."""
        text = Text("\n".join(render_chart_lines(chart, width, self.size.height)))
        theme_colors = self.app.theme_variables
        text.highlight_regex(BRAILLE_DOTS_PATTERN, theme_colors["primary"])
        for marker, color_name in zip(chart.points_by_marker, cycle(GROUP_COLOR_NAMES)):
            text.highlight_words([marker], theme_colors[color_name])
        text.highlight_words([STAR_MARKER], theme_colors["accent"])
        return text
