"""The report: a study as one self-contained HTML page.

This package renders what `presentation` decides. It may import `presentation`, `study` and the layers below.
"""

from datetime import date
from math import comb
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from labeler.errors import LabelerError
from labeler.goal_text import describe_goal
from labeler.presentation.charts import build_progress_charts, build_trade_off_chart
from labeler.presentation.entries import format_entry, format_local_time
from labeler.presentation.opinions import describe_goal_agreement
from labeler.presentation.result_table import ResultTableModel
from labeler.presentation.rows import format_cell, format_estimate, format_prediction, format_result_outcomes
from labeler.presentation.summaries import build_summary
from labeler.report.figures import ReportFigure, build_figure
from labeler.utils.atomic_write import write_atomically
from labeler.utils.formatting import format_stored_outcomes

if TYPE_CHECKING:
    from labeler.study.study import Study

MAX_HISTORY_ENTRIES = 5000
MAX_INPUT_COUNT = 40
MAX_TRADE_OFF_CHARTS = 3
TEMPLATE_GLOBALS: dict[str, Any] = {
    "ResultTableModel": ResultTableModel,
    "describe_goal": describe_goal,
    "describe_goal_agreement": describe_goal_agreement,
    "format_cell": format_cell,
    "format_entry": format_entry,
    "format_estimate": format_estimate,
    "format_local_time": format_local_time,
    "format_prediction": format_prediction,
    "format_result_outcomes": format_result_outcomes,
    "format_stored_outcomes": format_stored_outcomes,
}


def write_report(study: Study, path: Path, *, overwrite: bool) -> None:
    """Write the report of `study` atomically to `path`, which must end in .html or .htm."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise LabelerError(f"The report path {path} is not an HTML file name; end its name in .html.")
    with write_atomically(path.expanduser(), overwrite) as file:
        file.write(render_report(study).encode())


def render_report(study: Study) -> str:
    """Return the report of `study` as HTML."""
    status = study.status()
    settings = study.settings
    history = study.history(MAX_HISTORY_ENTRIES)
    figures = _build_figures(study)
    tree = study.tree()
    columns = settings.displayed_columns[:MAX_INPUT_COUNT]
    summary = build_summary(settings)
    template = _create_environment().get_template("page.html")
    return template.render(
        study_name=settings.origin.name,
        today=date.today(),
        status=status,
        summary=summary,
        conclusion=summary.build_conclusion(study),
        goal_names=[goal.name for goal in status.goals],
        tabular_column_names=[column.name for column in columns if column.type != "text"],
        text_column_names=[column.name for column in columns if column.type == "text"],
        omitted_column_count=len(settings.displayed_columns) - len(columns),
        starred_rows=status.non_dominated if len(status.non_dominated) > 1 else [],
        tree=tree,
        promising_results=[study.result(row) for row in tree.rule.promising] if tree.rule else [],
        effects=study.effects(),
        agreement=study.agreement(),
        main_figure=figures[0] if figures else None,
        other_figures=figures[1:],
        grouping=study.groups(),
        history=history,
        is_history_truncated=len(history) == MAX_HISTORY_ENTRIES,
    )


def _create_environment() -> Environment:
    """Return a Jinja environment with this package's templates and the functions that they call."""
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_integer"] = "{:,}".format
    environment.globals.update(TEMPLATE_GLOBALS)
    return environment


def _build_figures(study: Study) -> list[ReportFigure]:
    """Return the trade-off figures of `study` and then its progress figures, without the empty ones."""
    pair_count = min(comb(len(study.settings.goals), 2), MAX_TRADE_OFF_CHARTS)
    trade_off_charts = [build_trade_off_chart(study, pair_index) for pair_index in range(pair_count)]
    charts = [*trade_off_charts, *build_progress_charts(study)]
    return [build_figure(chart) for chart in charts if chart and chart.points]
