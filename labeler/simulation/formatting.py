"""Plain-text formatting of a simulation's results."""

from collections.abc import Sequence
from string import ascii_letters, digits
from textwrap import wrap

import numpy as np

from labeler.simulation.metrics import REGRET
from labeler.simulation.results import MeanEstimate, PairedDifference, Simulation
from labeler.utils.charts import Chart, ChartPoint, render_chart_lines
from labeler.utils.formatting import format_count, format_list, truncate_middle
from labeler.utils.text_layout import format_columns

PLOT_HEIGHT = 14
MAX_PLOT_WIDTH = 100
CRASH_MODE_DESCRIPTIONS = {
    "failed": "a run that went wrong",
    "infeasible": "a row that cannot work",
    "penalty": "a huge number",
}
SECONDARY_METRIC_TITLES = {
    "crashed": "runs that crash",
    "bias": "estimate's bias",
    "range_holds": "its range holds",
}


def describe(simulation: Simulation, width: int = 80) -> str:
    """Return a report of `simulation`: means, significant differences, per-table means and a plot."""
    sections = [
        _format_heading(simulation, width),
        _format_means(simulation),
        _format_secondary_metrics(simulation),
        _format_comparisons(simulation),
        _format_per_table_means(simulation, width),
        _format_plot(simulation, width),
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def _format_heading(simulation: Simulation, width: int) -> list[str]:
    """Return the lines that describe the metric and the settings, wrapped to `width`."""
    tables = simulation.tables
    metric = simulation.metric
    subject = truncate_middle(tables[0], 30) if len(tables) == 1 else format_count(len(tables), "table")
    batches = f", in batches of {simulation.batch}" if simulation.batch > 1 else ""
    lines = [f"Mean {metric.name} on {subject} over {format_count(len(simulation.seeds), 'repeat')}{batches}"]
    scale = metric.scale_description
    if simulation.holdout and metric == REGRET:
        lines.append("Holdout: of the rows that the tree ranks first in the half that it never saw.")
    elif simulation.holdout:
        scale = "Holdout: in the half that the study never saw."
    intervals = " In brackets: the 95% interval." if len(simulation.seeds) > 1 else ""
    return [
        part
        for line in (*lines, *_describe_faults(simulation), scale + intervals)
        for part in wrap(line, width)
    ]


def _describe_faults(simulation: Simulation) -> list[str]:
    """Return a description of each active fault of `simulation`."""
    faults = simulation.faults
    if simulation.metric == REGRET:
        noise_description = (
            f"Noise: {faults.noise:g}% of the gap between the best and the mean."
            " The regret is the declared winner's true one."
        )
    else:
        noise_description = f"Noise: {faults.noise:g}% of the deviation."
    crash_mode = CRASH_MODE_DESCRIPTIONS[faults.crash_as]
    descriptions = {
        "one-goal": "The study is told each row's regret, in place of its goals.",
        "noise": noise_description,
        "crash": f"About {faults.crash:g}% of the rows crash, each told as {crash_mode}."
        " A crash counts as a label.",
        "flaky": f"{faults.flaky:g}% of the runs go wrong at random, and cost no label.",
    }
    return [description for flag, description in descriptions.items() if flag in faults.active_flags]


def _format_secondary_metrics(simulation: Simulation) -> list[str]:
    """Return a table of each strategy's secondary metrics at the largest budget, if there are any."""
    budget = simulation.budgets[-1]
    metrics_by_strategy = {name: simulation.sides.get((name, budget), {}) for name in simulation.strategies}
    keys = [
        key
        for key in SECONDARY_METRIC_TITLES
        if any(key in metrics for metrics in metrics_by_strategy.values())
    ]
    if not keys:
        return []
    header = [f"With {format_count(budget, 'label')}", *(SECONDARY_METRIC_TITLES[key] for key in keys)]
    rows = [
        [name, *(f"{metrics[key]:.1f}%" if key in metrics else "" for key in keys)]
        for name, metrics in metrics_by_strategy.items()
    ]
    return format_columns([header, *rows])


def _format_means(simulation: Simulation) -> list[str]:
    """Return a table of each strategy's mean and interval at each budget, best first."""
    lines = []
    for budget in simulation.budgets:
        estimates = {name: simulation.figure(name, budget) for name in simulation.strategies}
        for rank, name in enumerate(sorted(estimates, key=lambda name: estimates[name].mean)):
            labels = "" if rank else format_count(budget, "label")
            lines.append([labels, name, f"{estimates[name].mean:.1f}%", _format_interval(estimates[name])])
    return format_columns(lines)


def _format_interval(estimate: MeanEstimate) -> str:
    """Return the confidence interval of `estimate`, or the empty string if it has none."""
    return "" if estimate.low is None else f"({estimate.low:.1f} to {estimate.high:.1f})"


def _format_comparisons(simulation: Simulation) -> list[str]:
    """Return the lines that state which differences are significant at each budget."""
    if len(simulation.strategies) < 2:
        return []
    if len(simulation.seeds) < 2:
        return ["One repeat cannot tell a real difference from luck."]
    differences = simulation.differences()
    lines = []
    for budget in simulation.budgets:
        lines.append(f"With {format_count(budget, 'label')}:")
        lines += _describe_differences(
            [difference for difference in differences if difference.budget == budget]
        )
    return lines


def _describe_differences(differences: list[PairedDifference]) -> list[str]:
    """Return a line for each strategy that is significantly better than others in `differences`."""
    worse_by_strategy: dict[str, list[str]] = {}
    for difference in differences:
        if difference.real:
            worse_by_strategy.setdefault(difference.better, []).append(difference.worse)
    lines = [
        f"  {name} is really better than {format_list(worse)}." for name, worse in worse_by_strategy.items()
    ]
    if not lines:
        return ["  No difference is beyond what luck could give."]
    return (
        lines
        if all(difference.real for difference in differences)
        else [*lines, "  Other differences may be luck."]
    )


def _format_per_table_means(simulation: Simulation, width: int) -> list[str]:
    """Return each strategy's mean on each table at the largest budget, if there are several tables."""
    if len(simulation.tables) < 2:
        return []
    name_width = max(width - 8 * len(simulation.strategies), 12)
    lines = [[f"With {format_count(simulation.budgets[-1], 'label')}", *simulation.strategies]]
    for table in simulation.tables:
        means = (simulation.figure(name, table=table).mean for name in simulation.strategies)
        lines.append([truncate_middle(table, name_width), *(f"{mean:.1f}%" for mean in means)])
    return format_columns(lines)


def _assign_markers(names: Sequence[str]) -> dict[str, str]:
    """Return a unique plot marker for each of `names`, preferring its own digits and then its letters."""
    markers: dict[str, str] = {}
    for name in names:
        characters = [*filter(str.isdigit, name), *name, *ascii_letters]
        unused_markers = (
            character
            for character in characters
            if character in ascii_letters + digits and character not in markers.values()
        )
        markers[name] = next(unused_markers, "?")
    return markers


def _format_plot(simulation: Simulation, width: int) -> list[str]:
    """Return a plot of the metric against the label count.

    Regret has a logarithmic scale, because strategies differ late in a study, when it is small.
    """
    curves = {name: simulation.compute_mean_curve(name) for name in simulation.strategies}
    label_counts = list(curves[simulation.strategies[0]])
    if len(label_counts) < 2:
        return []
    width = min(width, MAX_PLOT_WIDTH)
    markers = _assign_markers(simulation.strategies)
    x_values = np.linspace(label_counts[0], label_counts[-1], width).tolist()
    is_logarithmic = simulation.metric == REGRET
    points_by_marker = {}
    for name, curve in reversed(curves.items()):
        y_values = np.interp(x_values, label_counts, [*curve.values()])
        if is_logarithmic:
            y_values = np.log10(y_values.clip(0.1))
        points_by_marker[markers[name]] = list(map(ChartPoint, x_values, y_values, strict=True))
    title = f"{simulation.metric.name.capitalize()} in % against labels"
    if is_logarithmic:
        title += " (log scale, down to 0.1%)"
    chart = Chart(title, "labels", "", points_by_marker=points_by_marker, is_logarithmic=is_logarithmic)
    legend = "  ".join(f"{markers[name]} {name}" for name in curves)
    return [chart.title, *render_chart_lines(chart, width, PLOT_HEIGHT), legend]
